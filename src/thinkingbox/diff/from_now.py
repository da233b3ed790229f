"""A time that is given by its distance from the present, and the cells that hold it."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

from thinkingbox.core.errors import InputError
from thinkingbox.diff.clock import DAY, MINUTE, SLACK, Clock, read_time
from thinkingbox.diff.schema import Kind

UNITS = {"weeks": 7 * DAY, "days": DAY, "hours": 60 * MINUTE, "minutes": MINUTE, "seconds": 1}
_FURTHEST = 1000 * 365 * DAY
_DATE = re.compile(r"\d{4}-\d\d-\d\d")


@dataclass(frozen=True)
class FromNow:
    seconds: float
    within: float

    @classmethod
    def parse(cls, written: Any) -> "FromNow":
        if written in (None, True, 0):
            written = {}
        ahead = _seconds(
            {k: v for k, v in written.items() if k != "within"} if isinstance(written, Mapping) else written
        )
        if written.get("within") is None:
            # An agent works out a later time from a present that it was told, perhaps to the minute.
            return cls(ahead, min(max(abs(ahead) / 20, SLACK), MINUTE))
        return cls(ahead, max(abs(_seconds(written["within"])), SLACK))

    def accepts(self, cell: Any, kind: Kind, clock: Clock) -> bool:
        """By the world's clock, or by the real one at any moment of the trial."""
        text, zone = str(cell), clock.zone or UTC
        if _DATE.fullmatch(text):
            zones = {zone} if self.seconds else {zone, UTC}
            days = ([str(_local(end, z).date()) for end in span] for span in self._spans(clock) for z in zones)
            return kind != "timestamp" and any(first <= text <= last for first, last in days)
        reading = read_time(text) if len(text) < 70 else None
        if reading is None or (reading.unit == "of day" and abs(self.seconds) >= DAY):
            return False
        if reading.unit == "of day":
            spans = [[_wall(end, zone) for end in span] for span in self._spans(clock)]
            return any(
                (reading.seconds - first + reading.step) % DAY <= last - first + reading.step for first, last in spans
            )
        # The database stamps the present in UTC. A later time in another zone than the application's is a wrong one.
        meanings = list(clock.meanings(reading))[-1 if self.seconds else 0 :]
        cut_off = MINUTE if reading.seconds % MINUTE == 0 else 0
        return any(first - cut_off <= each <= last for each in meanings for first, last in self._spans(clock))

    def _spans(self, clock: Clock) -> Iterator[tuple[float, float]]:
        now, length = clock.now.timestamp(), clock.ended - clock.began
        # A frozen clock may have been moved, and has then shown only its two ends.
        ends = [(end, end) for _, end in clock.spans]
        for began, ended in [(now, now), *((began, min(end, began + length)) for began, end in clock.spans), *ends]:
            for ahead in {self.seconds, self._by_the_calendar(began, clock)}:
                yield began + ahead - self.within, ended + ahead + self.within

    def _by_the_calendar(self, start: float, clock: Clock) -> float:
        """A week on may be an hour more or less, where the clocks change."""
        if clock.zone and self.seconds % DAY == 0:
            with suppress(OverflowError):
                return (_local(start, clock.zone) + timedelta(seconds=self.seconds)).timestamp() - start
        return self.seconds


def _local(seconds: float, zone: Any) -> datetime:
    return datetime.fromtimestamp(seconds, zone)


def _wall(seconds: float, zone: Any) -> float:
    return _local(seconds, zone).replace(tzinfo=UTC).timestamp()


def _seconds(written: Any) -> float:
    is_numbers = isinstance(written, Mapping) and all(
        k in UNITS and type(v) in (int, float) for k, v in written.items()
    )
    if is_numbers and abs(seconds := float(sum(UNITS[unit] * amount for unit, amount in written.items()))) < _FURTHEST:
        return seconds
    raise InputError(
        f"$from_now cannot use {written!r}. Give numbers of {', '.join(UNITS)}, up to 1,000 years, as in "
        "{$from_now: {days: 7}} or {$from_now: {days: 7, within: {hours: 1}}}."
    )
