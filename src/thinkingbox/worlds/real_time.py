"""Where SQL reads the real clock. What it works out from that differs from one trial to the next."""

from collections.abc import Iterator
from typing import Any

from thinkingbox.worlds.sql_words import Words, dollar_quoted, is_word, parts, words_of

_KEYWORDS = ("current_timestamp", "localtimestamp", "current_date", "current_time", "localtime")
_FUNCTIONS = ("now", "timeofday", "clock_timestamp", "statement_timestamp", "transaction_timestamp")
_SQLITE_FUNCTIONS = ("date", "time", "datetime", "julianday", "unixepoch", "strftime", "timediff")
_TYPES = ("date", "time", "timetz", "timestamp", "timestamptz")
_MOMENTS = ("'now'", "'today'", "'tomorrow'", "'yesterday'")
_PRESENT = [words_of(each) for each in ("current_timestamp", "localtimestamp", "now()", "datetime('now')")]


def clock_reads(words: Words, *, in_cast: bool = False) -> Iterator[str]:
    """Each keyword, function or literal that reads it, spelt for a message."""
    for at, word in enumerate(words):
        before, after = _lowered(words[max(at - 3, 0) : at]), words[at + 1 : at + 4]
        if _is_a_name(before, after):
            continue
        if is_word(word, *_KEYWORDS):
            yield word
        elif after and isinstance(after[0], list) and _is_clock_call(word, after[0]):
            yield f"{word}({'...' if after[0] else ''})"
        elif (moment := named_moment(word)) and _is_taken_for_a_time(before, after, in_cast):
            yield moment
        elif isinstance(word, list):
            yield from clock_reads(word, in_cast=before[-1:] == ["cast"])
        elif before[-1:] == ["do"]:
            yield from clock_reads(words_of(dollar_quoted(word)))


def is_the_present(words: Words) -> bool:
    """Whether all that they take from the clock is the present instant, unchanged."""
    match words := _lowered(words):
        case ["coalesce", list(choices)]:
            return all(is_the_present(each) for each in parts(choices) if any(clock_reads(each)))
        case [*value, ":", ":", "timestamp" | "timestamptz"]:
            return is_the_present(value)
    return words in _PRESENT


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
    return not times or times[0] == ["'subsec'"] or any([now] in times for now in ("'now'", '"now"', ("now",)))


def _is_a_name(before: Words, after: Words) -> bool:
    """Whether the word between them names a table or column, or is the list of an insert's columns."""
    match before:
        case [*_, "into"] | [*_, "into", _]:
            return True
        case [*_, owner, "."]:
            return bool(owner != "pg_catalog")
        case [*_, "set" | ","] if after[:1] == ["="]:
            return True
    match _lowered(after):
        case [list(), "as", list()]:
            return True
    return False


def _is_taken_for_a_time(before: Words, after: Words, in_cast: bool) -> bool:
    match _lowered(after):
        case [":", ":", kind] if kind in _TYPES:
            return True
        case ["as", kind, *_] if in_cast and kind in _TYPES:
            return True
    match before:
        case [*_, "-" | "<" | ">" | "#" | "@", ">"]:
            return False
        # Nobody asks what text sorts before 'today'.
        case [*_, "<" | ">"] | [*_, "<" | ">", "="]:
            return True
    return bool(before) and before[-1] in _TYPES


def _lowered(words: Words) -> Words:
    return [
        _lowered(word) if isinstance(word, list) else word.lower() if isinstance(word, str) else word for word in words
    ]
