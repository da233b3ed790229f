"""Stand-ins for a value that may be right in many ways. Each is plain data: `{"$contains": ["quiet"]}`."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from thinkingbox.core import jsonio
from thinkingbox.core.errors import InputError
from thinkingbox.core.jsonio import Json
from thinkingbox.core.text import suggest
from thinkingbox.diff.schema import Kind
from thinkingbox.diff.values import comparable, instant, loaded, plain, stored

NEW = "$new"
_TESTS = ("$any", "$nonempty", "$contains", "$regex", "$one_of", "$between")


def anything() -> Json:
    """Any value, or none."""
    return {"$any": True}


def nonempty() -> Json:
    return {"$nonempty": True}


def contains(*phrases: str) -> Json:
    """Text with all of these in it, whatever their case and spacing."""
    return {"$contains": list(phrases)}


def regex(pattern: str) -> Json:
    """Text in which the pattern is found."""
    return {"$regex": pattern}


def one_of(*values: Any) -> Json:
    return {"$one_of": plain(values)}


def between(low: Any, high: Any) -> Json:
    """A number or time, ends included."""
    return {"$between": plain([low, high])}


def new(label: str) -> Json:
    """In declared changes, the generated key of a new row, for later changes to refer to by the same label."""
    return {NEW: label}


@dataclass(frozen=True, eq=False)
class Matcher:
    test: str
    operand: Any
    must_write: bool = False
    """The value that a row had before is not accepted."""

    @classmethod
    def parse(cls, written: Any) -> "Matcher | None":
        """None for an ordinary value."""
        if not isinstance(written, Mapping) or len(written) != 1 or not str(*written).startswith("$"):
            _refuse_within(written)
            return None
        [(test, operand)] = written.items()
        if test == NEW:
            return None
        if test not in _TESTS:
            raise InputError(f"There is no matcher {test}. {suggest(test, _TESTS)}")
        if test in ("$contains", "$one_of", "$between"):
            operand = operand if isinstance(operand, list) else [operand]
            if not operand or (test == "$between" and (len(operand) != 2 or None in map(_ordered, operand))):
                raise InputError(f"{test} needs {'two numbers or times' if test == '$between' else 'a value'}.")
            _refuse_within([each for each in operand if test != "$one_of" or not cls.parse(each)])
        elif test == "$regex":
            try:
                re.compile(operand)
            except (re.error, TypeError) as error:
                raise InputError(f"{operand!r} is not a regular expression: {error}.") from None
        elif operand is not True:
            raise InputError(f"Write {test} as {{{test}: true}}.")
        return cls(test, operand)

    def accepts(self, cell: Any, kind: Kind) -> bool:
        if self.test == "$any":
            return True
        if self.test == "$one_of":
            return any(
                inner.accepts(cell, kind)
                if (inner := self.parse(each))
                else comparable(cell, kind) == comparable(stored(each, kind), kind)
                for each in self.operand
            )
        if cell is None:
            return False
        if self.test == "$between":
            low, high, value = map(_ordered, [*self.operand, cell])
            is_text = isinstance(cell, str) and isinstance(value, Decimal)
            return type(value) is type(low) is type(high) and not is_text and bool(low <= value <= high)
        shown = plain(loaded(cell, kind))
        text = shown if isinstance(shown, str) else jsonio.dumps(shown).decode()
        if self.test == "$contains":
            return all(_folded(str(phrase)) in _folded(text) for phrase in self.operand)
        if self.test == "$regex":
            return bool(re.search(self.operand, text))
        return bool(text.strip()) and cell != b"" and shown not in (None, [], {})

    def example(self, kind: Kind, earlier: int = 0) -> Any:
        """Something for a column that cannot be left empty, and if possible unlike the `earlier` examples for it."""
        if self.test in ("$one_of", "$between"):
            choices = [each for each in self.operand if each is not None] or [None]
            choice = choices[earlier % len(choices)]
            return inner.example(kind, earlier) if (inner := self.parse(choice)) else choice
        text = " ".join(map(str, self.operand)) if self.test == "$contains" else "x"
        if self.test == "$regex" and (start := re.match(r"\^?([\w -]+)", self.operand)):
            text = start[1]
        return {
            **dict.fromkeys(["integer", "real", "decimal"], 1 + earlier),
            **dict.fromkeys(["date", "timestamp"], f"{2000 + earlier}-01-01"),
            "bool": True,
            "uuid": f"00000000-0000-0000-0000-{earlier:012d}",
        }.get(kind, f"{text}{earlier or ''}")

    def written(self) -> Json:
        return {self.test: self.operand}


def _refuse_within(value: Any) -> None:
    for item in value.values() if isinstance(value, Mapping) else value if isinstance(value, list | tuple) else ():
        if isinstance(item, Mapping) and len(item) == 1 and str(*item) in (*_TESTS, NEW):
            raise InputError(
                f"{str(*item)} is inside another value, where it would be taken literally. It can stand only for a "
                "whole column: match the column's text, or give it `anything()` and test its parts in a check."
            )
        _refuse_within(item)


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
