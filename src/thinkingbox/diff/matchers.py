"""Stand-ins for a value that may be right in many ways. Each is plain data: `{"$contains": ["quiet"]}`."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from functools import cached_property
from typing import Any

from thinkingbox.core import jsonio
from thinkingbox.core.errors import InputError
from thinkingbox.core.jsonio import Json
from thinkingbox.core.text import suggest
from thinkingbox.diff.clock import DAY, MINUTE, TIME, real_time
from thinkingbox.diff.dates import DATE
from thinkingbox.diff.from_now import FromNow
from thinkingbox.diff.patterns import Renaming, Scene, Token
from thinkingbox.diff.pieces import NUMBER, key_text
from thinkingbox.diff.schema import Kind
from thinkingbox.diff.values import comparable, instant, loaded, plain, repeats_a_key, stored

NEW, REST, CHANGED, FROM_NOW, TEXT = "$new", "$rest", "$changed", "$from_now", "$text"
_TESTS = ("$any", "$nonempty", CHANGED, "$contains", "$regex", "$one_of", "$between", FROM_NOW, TEXT)
_PIECES = {"$any": ".*", "$nonempty": r"\s*\S.*", FROM_NOW: rf"{TIME}|{DATE}|{NUMBER}"}
_ANY_TEXT = ("$any", "$nonempty")
_WHOLE_TIME = rf"{TIME}|{DATE}|\d+(?:\.\d+)?"
_JSON = "json"
"""The test of a JSON value that has matchers among its parts."""
_WHOLE_CELL = "$changed compares a whole cell with what it held, and cannot be inside another value."


def anything() -> Json:
    """Any value, or none."""
    return {"$any": True}


def nonempty() -> Json:
    """Anything but NULL or blank."""
    return {"$nonempty": True}


def changed(to: Json | None = None) -> Json:
    """Neither empty nor what the cell held before, as a token that is issued anew. `to` is a matcher for it."""
    return {CHANGED: to or True}


def contains(*phrases: str | Json) -> Json:
    """Text with all of these in it, whatever their case and spacing. One may be a label made with `new`."""
    return {"$contains": list(phrases)}


def regex(pattern: str) -> Json:
    """Text in which the pattern is found."""
    return {"$regex": pattern}


def text(*pieces: str | Json) -> Json:
    """Just these, in order: text as it is, and `new`, `from_now`, `regex`, `nonempty` or `anything` for what varies."""
    return {TEXT: list(pieces)}


def one_of(*values: Any) -> Json:
    """One of these values or matchers."""
    return {"$one_of": plain(values)}


def between(low: Any, high: Any) -> Json:
    """A number or time, ends included."""
    return {"$between": plain([low, high])}


def from_now(
    *,
    weeks: float = 0,
    days: float = 0,
    hours: float = 0,
    minutes: float = 0,
    seconds: float = 0,
    within: timedelta | None = None,
    at: str | None = None,
) -> Json:
    """A time or date so far from the trial's present. It may be a minute off, or less if it is near, or `within`.

    With `at`, such as "09:00", it is that time on the day so far away.
    """
    if not isinstance(within, timedelta | None):
        raise InputError(f"from_now(within={within!r}): give a timedelta, as in within=timedelta(hours=1).")
    given = {"weeks": weeks, "days": days, "hours": hours, "minutes": minutes, "seconds": seconds}
    operand: Json = {unit: amount for unit, amount in given.items() if amount != 0}
    operand |= {} if within is None else {"within": {"seconds": within.total_seconds()}}
    operand |= {} if at is None else {"at": at}
    FromNow.parse(operand)
    return {FROM_NOW: operand}


def new(label: str) -> Json:
    """In declared changes, a key or token that is made up for a row. Later changes refer to it by its label."""
    return {NEW: label}


@dataclass(frozen=True, eq=False)
class Matcher:
    test: str
    operand: Any
    must_write: bool = False
    """The value that a row had before is not accepted."""
    keys: Mapping[str, Token] = field(default_factory=dict)
    """The reference's value for each label in it."""

    @classmethod
    def parse(cls, written: Any) -> "Matcher | None":
        """None for an ordinary value, and for a label that is all of a cell."""
        if not isinstance(written, Mapping) or len(written) != 1 or not str(*written).startswith("$"):
            return cls._of_json(written)
        [(test, operand)] = written.items()
        if test == NEW:
            return None
        if test == REST:
            return cls._of_json(written)
        if test not in _TESTS:
            raise InputError(f"There is no matcher {test}. {suggest(test, _TESTS)}")
        if test in ("$contains", "$one_of", "$between"):
            operand = operand if isinstance(operand, list) else [operand]
            if not operand or (test == "$between" and (len(operand) != 2 or None in map(_ordered, operand))):
                raise InputError(f"{test} needs {'two numbers or times' if test == '$between' else 'a value'}.")
            inner = [found for each in operand if (found := cls.parse(each))]
            if inner and test == "$contains":
                raise InputError("$contains takes phrases and labels, and no other matcher.")
            if any(each.must_write for each in inner):
                raise InputError(_WHOLE_CELL)
        elif test == "$regex":
            try:
                re.compile(operand)
            except (re.error, TypeError) as error:
                raise InputError(f"{operand!r} is not a regular expression: {error}.") from None
        elif test == TEXT:
            allowed = (NEW, "$regex", *_PIECES)
            if not isinstance(operand, list) or not all(type(x) is str or test_of(x) in allowed for x in operand):
                raise InputError(f"$text takes a list of texts, with numbers in quotes, and of {', '.join(allowed)}.")
            for piece in operand:
                cls.parse(piece)
            cls.parse(regex("".join(f"(?:{each['$regex']})" for each in operand if test_of(each) == "$regex")))
        elif test == FROM_NOW:
            FromNow.parse(operand)
        elif test == CHANGED and (shape := cls.parse(operand)):
            return replace(shape, must_write=True)
        elif operand is not True:
            raise InputError(f"Write {test} as {{{test}: true}}.")
        return cls(test, operand, must_write=test == CHANGED)

    @classmethod
    def _of_json(cls, written: Any) -> "Matcher | None":
        """A document's own `$ref` or `$oid` is no matcher."""
        if isinstance(written, Mapping) and written.get(REST, anything()) != anything():
            raise InputError(f'Write "{REST}": anything(), or in YAML {REST}: {{$any: true}}.')
        found = [each for each in _parts(written) if test_of(each)]
        for each in found:
            if test_of(each) == CHANGED:
                raise InputError(_WHOLE_CELL)
            cls.parse(each)
        return cls(_JSON, written) if found else None

    @cached_property
    def labels(self) -> list[str]:
        return labels_in(self.operand)

    @property
    def reads_the_clock(self) -> bool:
        return any(test_of(each) == FROM_NOW for each in _parts([self.written()]))

    def accepts(self, cell: Any, kind: Kind, scene: Scene, renaming: Renaming | None = None) -> bool:
        """With no renaming, any new key will do for a label."""
        if self.test == "$any":
            return True
        if self.test == "$one_of":
            return any(self._fits(each, cell, kind, scene, renaming) for each in self.operand)
        if cell is None:
            return False
        if self.test == FROM_NOW:
            return bool(scene.clock and FromNow.parse(self.operand).accepts(cell, kind, scene.clock))
        if self.test == _JSON:
            value = plain(loaded(cell, "json"))
            return not repeats_a_key(cell) and self._fits_json(self.operand, value, scene, renaming)
        if self.test == "$between":
            low, high, value = map(_ordered, [*self.operand, cell])
            is_text = isinstance(cell, str) and isinstance(value, Decimal)
            return type(value) is type(low) is type(high) and not is_text and bool(low <= value <= high)
        shown = plain(loaded(cell, kind))
        text = shown if isinstance(shown, str) else jsonio.dumps(shown).decode()
        if self.test == "$contains":
            return all(
                any(_quotes(text, key) for key in self._keys_for(label, scene, renaming))
                if (label := label_of(phrase))
                else _folded(str(phrase)) in _folded(text)
                for phrase in self.operand
            )
        if self.test == "$regex":
            return bool(re.search(self.operand, text))
        if self.test == TEXT:
            return self._is_made_of(cell if isinstance(cell, str) else text, scene, renaming)
        return bool(text.strip()) and cell != b"" and shown not in (None, [], {})

    def _is_made_of(self, whole: str, scene: Scene, renaming: Renaming | None) -> bool:
        def is_due(piece: Any, text: str) -> bool:
            return self._fits(piece, text, "text", scene, renaming)

        def pattern(at: int, piece: Any) -> str:
            # Any text beside it would take a part of the value, and leave the 12 of 112.
            before, after = (0 <= n < len(tests) and tests[n] in _ANY_TEXT for n in (at - 1, at + 1))
            if label := label_of(piece):
                keys = self._keys_for(label, scene, renaming)
                return f"(?i:{'|'.join(_apart(f'{_spelt(key)}-*', key, before, after) for key in keys)})"
            if tests[at] == FROM_NOW and (before or after):
                times = (each for each in set(re.findall(_WHOLE_TIME, whole)) if is_due(piece, each))
                return "|".join(_apart(re.escape(each), each, before, after) for each in times) or "(?!)"
            return _PIECES.get(test) or piece[test] if (test := tests[at]) else re.escape(piece)

        tests = [test_of(each) for each in self.operand]
        patterns = "".join(f"(?P<_{at}>{pattern(at, each)})" for at, each in enumerate(self.operand))
        found = re.fullmatch(patterns, whole, re.DOTALL)
        return found is not None and all(
            is_due(each, found[f"_{at}"]) for at, each in enumerate(self.operand) if tests[at] == FROM_NOW
        )

    def _fits(self, written: Any, cell: Any, kind: Kind, scene: Scene, renaming: Renaming | None) -> bool:
        if label := label_of(written):
            return cell is not None and key_text(cell) in self._keys_for(label, scene, renaming)
        if inner := self.parse(written):
            return replace(inner, keys=self.keys).accepts(cell, kind, scene, renaming)
        as_kind = "json" if isinstance(written, dict | list) and isinstance(cell, str) else kind
        return comparable(cell, kind) == comparable(stored(written, as_kind), kind)

    def _fits_json(self, written: Any, value: Any, scene: Scene, renaming: Renaming | None) -> bool:
        if test_of(written) or not isinstance(written, dict | list):
            if isinstance(value, dict | list):
                return bool(test_of(written)) and self._fits(written, stored(value, "json"), "json", scene, renaming)
            return self._fits(written, value, "other", scene, renaming)
        if isinstance(written, list):
            is_as_long = isinstance(value, list) and len(value) == len(written)
            return is_as_long and all(
                self._fits_json(*each, scene, renaming) for each in zip(written, value, strict=True)
            )
        if not isinstance(value, dict) or (REST not in written and value.keys() - written.keys()):
            return False
        return all(
            (name in value or test_of(each)) and self._fits_json(each, value.get(name), scene, renaming)
            for name, each in written.items()
        )

    def _keys_for(self, label: str, scene: Scene, renaming: Renaming | None) -> Collection[str]:
        if renaming is not None and self.keys[label] in renaming:
            return [key_text(renaming[self.keys[label]].value)]
        return [key_text(self.keys[label].value), *scene.keys]

    def example(self, kind: Kind, earlier: int = 0) -> Any:
        """Something for a column that cannot be left empty, and if possible unlike the `earlier` examples for it."""
        if self.test in ("$one_of", "$between"):
            choices = [each for each in self.operand if each is not None] or [None]
            return self._example_of(choices[earlier % len(choices)], kind, earlier)
        if self.test == _JSON:
            return self._example_of(self.operand, "text", earlier)
        if self.test == FROM_NOW:
            ahead = FromNow.parse(self.operand).seconds - earlier * (DAY if kind == "date" else 60 * MINUTE)
            moment = datetime.fromtimestamp(int(real_time() + ahead), UTC)
            is_a_number = kind in ("integer", "real", "decimal")
            return int(moment.timestamp()) if is_a_number else stored(moment, kind if kind == "date" else "text")
        text = "x"
        if self.test in ("$contains", TEXT):
            text = ("" if self.test == TEXT else " ").join(
                str(self._example_of(each, "text", 0)) for each in self.operand
            )
        if self.test == "$regex" and (start := re.match(r"\^?([\w -]+)", self.operand)):
            text = start[1]
        return {
            **dict.fromkeys(["integer", "real", "decimal"], 1 + earlier),
            **dict.fromkeys(["date", "timestamp"], f"{2000 + earlier}-01-01"),
            "bool": earlier % 2 == 0,
            "uuid": f"00000000-0000-0000-0000-{earlier:012d}",
        }.get(kind, f"{text}{earlier or ''}")

    def _example_of(self, written: Any, kind: Kind, earlier: int) -> Any:
        if label := label_of(written):
            return plain(self.keys[label].value) if label in self.keys else "x"
        if test_of(written) and (inner := self.parse(written)):
            return replace(inner, keys=self.keys).example(kind, earlier)
        if isinstance(written, dict):
            return {name: self._example_of(each, "text", earlier) for name, each in written.items() if name != REST}
        return [self._example_of(each, "text", earlier) for each in written] if isinstance(written, list) else written

    def written(self) -> Any:
        return self.operand if self.test == _JSON else {self.test: self.operand}


ANY = Matcher("$any", True)


def label_of(written: Any) -> str | None:
    return str(written[NEW]) if test_of(written) == NEW else None


def labels_in(written: Any) -> list[str]:
    return [label for each in _parts([written]) if (label := label_of(each))]


def test_of(written: Any) -> str | None:
    is_one = isinstance(written, Mapping) and len(written) == 1 and str(*written) in (*_TESTS, NEW)
    return str(*written) if is_one else None


def _parts(value: Any) -> Iterator[Any]:
    """Everything inside it, at any depth."""
    for item in value.values() if isinstance(value, Mapping) else value if isinstance(value, list | tuple) else ():
        yield item
        yield from _parts(item)


def _quotes(text: str, key: str) -> bool:
    return bool(key and quotation(key).search(text))


def quotation(key: str) -> re.Pattern[str]:
    """With any padding, dashes and case."""
    return re.compile(_apart(_spelt(key), key), re.IGNORECASE)


def _apart(pattern: str, value: str, before: bool = True, after: bool = True) -> str:
    """Not as a part of a longer number or word."""
    around = r"\d" if value.isdecimal() else "[0-9a-z]"
    return f"(?<!{around})" * before + pattern + f"(?!{around})" * after


def _spelt(key: str) -> str:
    return f"0*{key}" if key.isdecimal() else "-*".join(map(re.escape, key))


def _folded(text: str) -> str:
    return " ".join(text.casefold().split())


def _ordered(value: Any) -> Any:
    if moment := instant(comparable(value, "timestamp")):
        return moment
    try:
        number = Decimal(str(comparable(value, "other")))
    except ArithmeticError:
        return None
    return None if number.is_nan() else number
