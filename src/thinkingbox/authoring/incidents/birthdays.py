"""A date of birth that is split over fields, as in `birth_month` and `birth_day`, or `dob: {day, month, year}`."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime
from typing import Any

from thinkingbox.authoring.incidents.mentions import words_of
from thinkingbox.authoring.incidents.personal import Kind

_PART = r"(.*?)(year|month|day|y+|m+|d+)(_of_birth)?"
_PARTS = {"y": "year", "m": "month", "d": "day"}
_NO_YEAR = 1904
"""It has February 29, and is before any real year of birth."""


@dataclass(frozen=True)
class SplitBirthday:
    born: date
    month: tuple[str, Any]
    """The field's name and value."""
    day: tuple[str, Any]
    month_form: str

    def moved(self, stand_ins: Mapping[str, str]) -> dict[str, Any]:
        """The two fields, as they are in the whole date's stand-in. With no year, any on that day will do."""
        year = r"\d{4}" if self.born.year == _NO_YEAR else self.born.year
        known = max((each for each in stand_ins if re.fullmatch(f"{year}-{self.born:%m-%d}", each)), default=None)
        with suppress(KeyError, ValueError):
            new = date.fromisoformat(stand_ins[known or ""])
            return dict([_respelt(*self.month, f"{new:{self.month_form}}"), _respelt(*self.day, f"{new:%d}")])
        return {}


def split_birthdays(fields: Mapping[str, Any], kinds: Sequence[Kind | None]) -> list[SplitBirthday]:
    """One for each person, as a row may have `birth_day` and `spouse_birth_day`."""
    people: dict[str, dict[str, tuple[str, Any]]] = {}
    for (name, value), kind in zip(fields.items(), kinds, strict=True):
        if kind == "birth" and (found := re.fullmatch(_PART, words_of(name))):
            people.setdefault(found[1].rstrip("_"), {})[_PARTS[found[2][0]]] = name, value
    birthdays = []
    for parts in people.values():
        said = {part: str(value).removesuffix(".0").strip() for part, (_, value) in parts.items()}
        year = said["year"] if re.fullmatch(r"(19|20)\d\d", said.get("year", "")) else _NO_YEAR
        for form in ("%m", "%B", "%b"):
            with suppress(KeyError, ValueError):
                born = datetime.strptime(f"{year} {said['month']} {said['day']}", f"%Y {form} %d").date()
                birthdays.append(SplitBirthday(born, parts["month"], parts["day"], form))
                break
    return birthdays


def _respelt(name: str, old: Any, new: str) -> tuple[str, Any]:
    return name, type(old)(new.lstrip("0") if len(str(old)) == 1 else new)
