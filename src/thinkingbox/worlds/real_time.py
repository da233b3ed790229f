"""Where SQL reads the real clock. What it works out from that differs from one trial to the next."""

from collections.abc import Iterator
from typing import Any

from thinkingbox.worlds.sql_words import Words, is_word, parts, words_of

_KEYWORDS = ("current_timestamp", "localtimestamp", "current_date", "current_time", "localtime")
_FUNCTIONS = ("now", "timeofday", "clock_timestamp", "statement_timestamp", "transaction_timestamp")
_SQLITE_FUNCTIONS = ("date", "time", "datetime", "julianday", "unixepoch", "strftime", "timediff")
_TYPES = ("date", "time", "timetz", "timestamp", "timestamptz")
_MOMENTS = ("'now'", "'today'", "'tomorrow'", "'yesterday'")
_PRESENT = [words_of(each) for each in ("current_timestamp", "localtimestamp", "now()", "datetime('now')")]


def clock_reads(words: Words) -> Iterator[str]:
    """Each keyword, function or literal that reads it, spelt for a message."""
    for at, word in enumerate(words):
        before, after = words[at - 1] if at else None, words[at + 1 : at + 4]
        if is_word(word, *_KEYWORDS):
            yield word
        elif after and isinstance(after[0], list) and not is_word(before, "into") and _is_clock_call(word, after[0]):
            yield f"{word}({'...' if after[0] else ''})"
        elif (moment := named_moment(word)) and (is_word(before, *_TYPES) or _casts_to_time(after)):
            yield moment
        elif isinstance(word, list):
            yield from clock_reads(word)
        elif is_word(before, "do") and str(word).startswith("$$"):
            yield from clock_reads(words_of(word[2:-2]))


def is_the_present(words: Words) -> bool:
    """Whether they are the present instant and no more."""
    return _lowered(words) in _PRESENT


def named_moment(word: Any) -> str | None:
    """Text that PostgreSQL reads from the clock, if it takes it for a time."""
    if isinstance(word, list) and _lowered(word[1:]) == [":", ":", "text"]:
        word = word[0]
    return str(word) if is_word(word, *_MOMENTS) else None


def _is_clock_call(name: Any, inside: Words) -> bool:
    if is_word(name, *_FUNCTIONS):
        return not inside
    if is_word(name, "age"):
        return bool(inside) and "," not in inside
    if not is_word(name, *_SQLITE_FUNCTIONS):
        return False
    # With no time given, SQLite takes the present.
    times = _lowered(parts(inside)[is_word(name, "strftime") :])
    return not times or times[0] == ["'subsec'"] or ["'now'"] in times or [("now",)] in times


def _casts_to_time(after: Words) -> bool:
    return any(
        _lowered(after[: len(cast)]) == cast and is_word(after[len(cast)], *_TYPES)
        for cast in ([":", ":"], ["as"])
        if len(after) > len(cast)
    )


def _lowered(words: Words) -> Words:
    return [
        _lowered(word) if isinstance(word, list) else word.lower() if isinstance(word, str) else word for word in words
    ]
