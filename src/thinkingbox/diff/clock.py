"""Two clocks: the world's, which stands still, and the real one, which databases and applications read.

Times here are seconds since 1970. One with no zone is read as UTC, whatever the host's zone.
"""

import ctypes
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta, tzinfo
from functools import lru_cache
from typing import Any, NamedTuple

from thinkingbox.diff.schema import Column
from thinkingbox.diff.values import epoch_unit, stored

MINUTE, QUARTER_HOUR, DAY = 60, 900, 86_400
SLACK = 2.0
DEFAULT_NOW = datetime(2026, 1, 15, 12, tzinfo=UTC)

_ISO = (
    r"\d{4}[-/]\d\d[-/]\d\d[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?: ?(?:Z|[+-]\d\d(?::?\d\d)?)(?![\w:]))?"
    r"(?: UTC)?(?: m=[+-][\d.]+)?"
)
_COMPACT = r"(?:19|2\d)\d\d-?\d\d-?\d\d[T_-]?\d\d[-.]?\d\d[-.]?\d\d(?:\d{6}|\d{3})?Z?"
_OF_DAY = r"\d\d?:\d\d(?::\d\d(?:\.\d+)?)?"
TIME = rf"(?<!\d)(?:{_ISO}|{_COMPACT}|{_OF_DAY})(?!\d)"

_JULIAN_1970, _JULIAN_DAYS = 2_440_587.5, (2_451_545, 2_488_070)
_Timespec = ctypes.c_long * 2
_clock_gettime = ctypes.PyDLL(None).clock_gettime


def real_time() -> float:
    """From the system, because an application's tests may have frozen Python's clock."""
    moment = _Timespec()
    _clock_gettime(0, moment)
    return float(moment[0] + moment[1] / 1e9)


def to_the_present(now: datetime) -> tuple[timedelta, timedelta]:
    """How far the real clock is from this time, in whole minutes, and its date from this date."""
    real = datetime.fromtimestamp(real_time(), UTC)
    by = timedelta(minutes=round((real - now).total_seconds() / MINUTE))
    return by, (now + by).date() - now.date()


class Reading(NamedTuple):
    seconds: float
    unit: object
    """Only readings of one unit can stand for each other."""
    step: float = 0
    """How much its spelling may have rounded away."""
    is_naive: bool = False


@lru_cache(4096)
def read_time(text: str) -> Reading | None:
    """The time that text or a number could be. A time of day is read as one on the first of January 1970."""
    with suppress(ValueError, OverflowError):
        if re.fullmatch(_ISO, text):
            plain, _, _ = re.sub(r" (?=[Z+-])", "", text.replace("/", "-")).partition(" m=")
            moment = datetime.fromisoformat(plain.removesuffix(" UTC"))
            return _reading(moment, "text", has_seconds=text[16:17] == ":")
        if re.fullmatch(_COMPACT, text):
            digits = re.sub(r"\D", "", text)
            moment = datetime.fromisoformat(f"{digits[:8]}T{digits[8:14]}.{digits[14:] or 0}")
            return _reading(moment, "text", has_seconds=True)
        if re.fullmatch(_OF_DAY, text):
            moment = datetime.fromisoformat(f"1970-01-01T{'0' * (text[1] == ':')}{text}")
            return _reading(moment, "of day", has_seconds=text.count(":") > 1)
        if text.startswith("0"):
            return None
        if _JULIAN_DAYS[0] < (number := float(text)) < _JULIAN_DAYS[1] and "." in text:
            return Reading((number - _JULIAN_1970) * DAY, "julian")
        if unit := epoch_unit(number):
            return Reading(number / unit, unit)
    return None


def _reading(moment: datetime, unit: str, *, has_seconds: bool) -> Reading:
    seconds = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    return Reading(seconds, unit, 0 if has_seconds else MINUTE, moment.tzinfo is None)


def read_cell(cell: Any, column: Column) -> Reading | None:
    """The instant in a cell that holds nothing else. A number is one only in a column of times."""
    if isinstance(cell, str | datetime) or (column.kind == "timestamp" and cell is not None):
        reading = read_time(text) if 7 < len(text := str(cell)) < 70 and text[:4].isdigit() else None
        if reading and (reading.unit == "text" or (column.kind == "timestamp" and reading.unit != "of day")):
            return reading
    return None


@dataclass(frozen=True)
class Clock:
    """The clocks during one trial, or one run of its reference."""

    now: datetime
    zone: tzinfo | None
    """In which the application writes times without saying so, if that is known."""
    spans: tuple[tuple[float, float], ...]
    """From start to end: by the system's clock, by Python's and by the database server's."""
    server_ahead: float = 0

    @classmethod
    def start(cls, now: datetime, zone: tzinfo | None = None, server_ahead: float = 0) -> "Clock":
        return cls(now, zone, tuple((each, each) for each in _moments(server_ahead)), server_ahead)

    def restarted(self) -> "Clock":
        return self.start(self.now, self.zone, self.server_ahead)

    def stopped(self) -> "Clock":
        ends = _moments(self.server_ahead)
        return replace(self, spans=tuple((began, end) for (began, _), end in zip(self.spans, ends, strict=True)))

    @property
    def began(self) -> float:
        return self.spans[0][0]

    @property
    def ended(self) -> float:
        return self.spans[0][1]

    def showed(self, seconds: float, step: float = 0) -> bool:
        """Whether a real clock read so while this one ran."""
        near = SLACK + step
        # A frozen clock may have been moved, and has then shown only its two ends.
        longest = self.ended - self.began + near
        return any(
            began - near <= seconds <= min(end + near, began + longest) or abs(seconds - end) <= near
            for began, end in self.spans
        )

    def meanings(self, reading: Reading) -> Iterator[float]:
        """A time with no zone may be the application's local one, or the database's UTC."""
        yield reading.seconds
        if reading.is_naive and self.zone:
            with suppress(ValueError, OverflowError):
                yield datetime.fromtimestamp(reading.seconds, UTC).replace(tzinfo=self.zone).timestamp()

    def is_present(self, reading: Reading) -> bool:
        """By either clock."""
        now = self.now.timestamp()
        return any(abs(each - now) < 1e-3 or self.showed(each, reading.step) for each in self.meanings(reading))

    def settled(self, cell: Any, column: Column) -> Any:
        """The world's time for a cell that holds the present, and any other cell as it is."""
        if reading := read_cell(cell, column):
            return stored(self.now, column.kind) if self.is_present(reading) else cell
        if column.stamped and str(cell) in self._days():
            return stored(self.now, column.kind)
        return cell

    def _days(self) -> set[str]:
        moments = (each for span in self.spans for each in span)
        return {str(datetime.fromtimestamp(each, zone).date()) for each in moments for zone in (UTC, self.zone or UTC)}


def _moments(server_ahead: float) -> tuple[float, ...]:
    return (real := real_time()), time.time(), real + server_ahead
