"""A time that is given by its distance from the present, and the cells that hold it."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime, time, timedelta, tzinfo
from typing import Any

from thinkingbox.core.errors import InputError
from thinkingbox.diff.clock import DAY, MINUTE, SLACK, Clock, read_time
from thinkingbox.diff.dates import days_in
from thinkingbox.diff.schema import Kind

UNITS = {"weeks": 7 * DAY, "days": DAY, "hours": 60 * MINUTE, "minutes": MINUTE, "seconds": 1}
_FURTHEST = 1000 * 365 * DAY
_OF_DAY = re.compile(r"([01]\d|2[0-3])(:[0-5]\d){1,2}")


@dataclass(frozen=True)
class FromNow:
    seconds: float
    within: float
    at: time | None = None
    """The time of day, on the day that is so far away."""

    @classmethod
    def parse(cls, written: Any) -> "FromNow":
        if written in (None, True, 0):
            written = {}
        ahead = _seconds(
            {k: v for k, v in written.items() if k not in ("within", "at")} if isinstance(written, Mapping) else written
        )
        if written.get("at") is not None:
            if ahead % DAY or written.get("within") is not None or not _OF_DAY.fullmatch(str(written["at"])):
                raise InputError('With `at`, $from_now takes whole days and a time in quotes: {days: 1, at: "09:00"}.')
            return cls(ahead, SLACK, time.fromisoformat(written["at"]))
        if written.get("within") is None:
            # An agent works out a later time from a present that it was told, perhaps to the minute.
            return cls(ahead, min(max(abs(ahead) / 20, SLACK), MINUTE))
        return cls(ahead, max(abs(_seconds(written["within"])), SLACK))

    def accepts(self, cell: Any, kind: Kind, clock: Clock) -> bool:
        """By the world's clock, or by the real one at any moment of the trial."""
        text, zone = str(cell), clock.zone or UTC
        if self.at:
            moment = local_time(text, zone)
            is_at = moment is not None and moment.time().replace(microsecond=0) == self.at
            return is_at and replace(self, at=None).accepts(str(moment)[:10], "date", clock)
        if written := days_in(text, _local(clock.began, zone).year):
            zones = {zone} if self.seconds else {zone, UTC}
            days = ([_local(end, z).date() for end in span] for span in self._spans(clock) for z in zones)
            return kind != "timestamp" and any(first <= each <= last for first, last in days for each in written)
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


def local_time(text: str, zone: tzinfo) -> datetime | None:
    """As a clock in that zone shows it. One with no zone of its own is taken as it is written."""
    reading = read_time(text) if len(text) < 70 else None
    if reading is None or reading.unit == "of day":
        return None
    with suppress(ValueError, OverflowError):
        return _local(reading.seconds, UTC if reading.is_naive else zone).replace(tzinfo=None)
    return None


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
