"""Which recorded times follow the clock, and at what distance.

Trials are seconds apart, so a time with seconds shows by moving. A date or a minute does not. It is taken to follow the
clock if it lies at a distance that people choose, and nothing else explains it: the task's words, the seed, or the
world's own clock.
"""

import re
import time
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta
from functools import cached_property

from thinkingbox.core.errors import InputError
from thinkingbox.core.jsonio import Json
from thinkingbox.diff.clock import DAY, MINUTE, TIME, Clock, Reading, read_time
from thinkingbox.diff.dates import DATE, MONTH, days_in, month_in
from thinkingbox.diff.from_now import UNITS, FromNow, local_time
from thinkingbox.diff.matchers import FROM_NOW, regex
from thinkingbox.diff.pieces import UUID

_HOUR = 60 * MINUTE
_OF_DAY = r"(?:\d\d?(?::\d\d){0,2}\s?(?:[ap]\.m\.|[AaPp][Mm]\b)|noon\b|midnight\b|\d\d?(?::\d\d){1,2}(?![\d.]\d))"
_PERIOD = rf"(?:{MONTH}\.? 20\d\d|20\d\d(?:[-/][01]\d)?)(?![^\W_]|[.,]\d)"
_SPAN = re.compile(rf"({UUID})|(?<![^\W_])(?:{_OF_DAY}|{TIME}|{DATE}|{_PERIOD})")
_WRITTEN_DAY = re.compile(rf"(?<!\d)\d{{4}}-\d\d-\d\d|{DATE}", re.IGNORECASE)
_USUAL = {-90, -60, -30, -14, 35, 42, 45, 56, 60, 90, 100, 120, 180, *(365 * years for years in range(1, 11))}
_OF_TIMES = re.compile(r"(?i:_at$|time|date|due|expir|until|start|end|deadline)|At$")
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_A_PERIOD = r"(?:the |this |next |the next )?(?:month|quarter|year)"
_TERMS = (7, 14, 21, 28, 30, 31, 365, 366)


def spans_in(text: str) -> list[tuple[int, int]]:
    """Of whatever reads as a time, a date, a month or a year."""
    return [found.span() for found in _SPAN.finditer(text) if not found[1]]


def days_among(cells: Iterable[object], year: int) -> set[date]:
    return {day for cell in cells for text in _WRITTEN_DAY.findall(str(cell)) for day in days_in(text, year)}


@dataclass
class Calendar:
    """One trial's dates."""

    clock: Clock
    words: str
    """All that the task says."""
    of_the_world: Collection[date] = ()
    """Those that were seen to follow the world's clock, which is the same every day."""
    guessed: set[date] = field(default_factory=set)
    """Those that have been taken to follow the real one."""

    @cached_property
    def today(self) -> date:
        return datetime.fromtimestamp(self.clock.began, self.clock.zone or UTC).date()

    @cached_property
    def _stated(self) -> set[date]:
        return days_among([self.words], self.today.year)

    def follows(self, day: date, cell: "Context") -> bool:
        days = (day - self.today).days
        if days == 0 and cell.is_stamped:
            return True
        is_usual = -7 <= days <= 31 or days in _USUAL or (day.day == self.today.day and 0 < days < 3700)
        if not is_usual or day in self._stated or day in self.of_the_world:
            return False
        is_extended = any((day - old).days in _TERMS for old in days_among([cell.old], day.year))
        if days and ((is_extended and days not in _TERMS) or day in days_among(cell.nearby(), day.year)):
            return False
        self.guessed.add(day)
        return True

    def refuse_named_days(self) -> None:
        """A day that the task names by the calendar is at another distance tomorrow, which no matcher can say."""
        for day in sorted(self.guessed - {*self.of_the_world, self.today}):
            ways = [rf"(?:next|this|coming|last|on|by|until) {_WEEKDAYS[day.weekday()]}"]
            ways += [rf"(?:end|last day) of {_A_PERIOD}"] * ((day + timedelta(days=1)).day == 1)
            ways += [rf"(?:start|beginning|first|first day|1st) of {_A_PERIOD}"] * (day.day == 1)
            if found := re.search(rf"\b(?:{'|'.join(ways)})\b", self.words, re.IGNORECASE):
                raise InputError(
                    f'The trials wrote {day}, which the task calls "{found[0]}". That is at another distance each day, '
                    "so no approval would hold. Name the date in the task, or give its column a `match`."
                )


@dataclass
class Context:
    """Where a time was written."""

    place: str
    is_stamped: bool
    old: object
    nearby: Callable[[], Iterable[object]]
    """The seed's values that it may be a copy of."""


def followed(texts: Sequence[str], clocks: Sequence[Clock], calendar: Calendar, cell: Context) -> Json | None:
    """The matcher for a time that follows the clock. With one text, nothing is known of whether it moves."""

    def first_met(operands: Iterable[Json]) -> Json | None:
        for operand in operands:
            if all(FromNow.parse(operand).accepts(t, "other", c) for t, c in zip(texts, clocks, strict=False)):
                return {FROM_NOW: operand}
        return None

    text, clock, today = texts[0], clocks[0], calendar.today
    has_moved = len(set(texts)) > 1
    if days := [day for day in days_in(text, today.year) if calendar.follows(day, cell)]:
        return first_met(_operand(n * DAY) for n in [0, *((day - today).days for day in days)])
    if (reading := read_time(text) if len(text) < 70 else None) is None or reading.unit == "of day":
        return _worded(texts, clocks, calendar)
    moment = local_time(text, clock.zone or UTC)
    if has_moved or (len(texts) == 1 and reading.unit == "text" and reading.seconds % MINUTE):
        units = [DAY, _HOUR, 5 * MINUTE, MINUTE, 10]
    else:
        # Nobody chooses 19:23, and at 19:00 only a whole number of days can be told from a choice.
        is_timed = reading.unit == "text" and not reading.seconds % MINUTE and text not in calendar.words
        units = [
            DAY,
            *(unit for unit, odd in ((_HOUR, 30), (5 * MINUTE, 5)) if is_timed and reading.seconds / 60 % odd),
        ]
    middle = (clock.began + clock.ended) / 2
    ahead = [each - middle for each in reversed(list(clock.meanings(reading)))]
    distances = [0, *(round(each / unit) * unit for unit in units for each in ahead)]
    found = first_met(_operand(each) for each in distances if abs(each) < (100 if has_moved else 11) * 366 * DAY)
    if found and reading.is_naive and not clock.zone:
        _refuse_the_hosts_zone(reading, FromNow.parse(found[FROM_NOW]).seconds, cell)
    if found and (has_moved or not found[FROM_NOW] or text not in calendar.words):
        return found
    is_a_time = reading.unit == "text" or _OF_TIMES.search(cell.place.rpartition(".")[2])
    if not (is_a_time and moment and moment.second in (0, 59) and calendar.follows(moment.date(), cell)):
        return None
    at = moment.time().isoformat("seconds" if moment.second else "minutes")
    return first_met([_operand((moment.date() - today).days * DAY) | {"at": at}])


def _operand(seconds: int) -> Json:
    unit = next(name for name, size in UNITS.items() if seconds % size == 0 and name != "weeks")
    return {unit: seconds // UNITS[unit]} if seconds else {}


def _refuse_the_hosts_zone(reading: Reading, distance: float, cell: Context) -> None:
    if (offset := time.localtime().tm_gmtoff) and (distance - offset) % DAY == 0:
        raise InputError(
            f"{cell.place} holds this machine's local time, with no zone, and would be wrong on another. Tell the "
            'world which zone the application uses, as in World(..., timezone="Europe/Paris").'
        )


def _worded(texts: Sequence[str], clocks: Sequence[Clock], calendar: Calendar) -> Json | None:
    """The present time of day, month or year, of which only the shape is kept."""
    text, today = texts[0], calendar.today
    if re.search(rf"(?<![\w-]){re.escape(text)}(?![\w-])", calendar.words):
        return None
    if re.fullmatch(_PERIOD, text):
        year, *month = map(int, re.findall(r"\d+", text))
        if year != today.year or (month_in(text) or next(iter(month), today.month)) != today.month:
            return None
        return regex(r"\w+\.? \d{4}" if month_in(text) else re.sub(r"\d", r"\\d", text))
    if re.fullmatch(rf"{_OF_DAY}|\d\d?:[\d:.]+", text) and all(map(_is_the_present, texts, clocks)):
        return regex(r"[\d:.]+|noon|midnight|[\d:]+\s?[aApP]\.?[mM]\.?" if re.search("[a-zM]", text) else r"[\d:.]+")
    return None


def _is_the_present(text: str, clock: Clock) -> bool:
    """A round time is so only in UTC or in the world's zone, and any other in any zone."""
    hour, minute, *_ = [*map(int, re.findall(r"\d+", text) or [0]), 0]
    for second in range(int(clock.began) - 2, int(clock.ended) + 32, 30):
        for zone in (UTC, clock.zone or UTC):
            shown = datetime.fromtimestamp(min(second, clock.ended + 2), zone)
            if (shown.minute - minute) % 15 == 0 and (
                minute % 5 or (shown.hour % 12, shown.minute) == (hour % 12, minute)
            ):
                return True
    return False
