"""Times in a request that follow the clock, and what becomes of a reply's times when the clock has moved on.

A time follows the clock if it is the present, or a whole number of quarter hours or days from it. A fixed time can be
so by chance, and so a recorded time fits both itself and any time as far from the present as it was.
"""

import math
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from thinkingbox.diff.clock import DAY, MINUTE, QUARTER_HOUR, SLACK, TIME, Reading, read_time, real_time

_DATE = r"\d{4}-\d\d-\d\d"
PATTERN = rf"{TIME}|{_DATE}(?!\d)|[12]\d{{9}}(?:\d{{3}}){{0,3}}(?:\.\d+)?(?!\w)"

_TO_THE_SECOND = re.compile(rf"{_DATE}[T ]\d\d:\d\d:\d\d")
_FARTHEST = 366 * DAY
_LOADED = real_time()
"""A seed's rows are stamped when its world is built, which is before the trial."""


@dataclass(frozen=True)
class Time:
    text: str
    offsets: Collection[int] = ()
    """How many seconds from the present it may have been meant to be. None for a fixed time."""
    is_past: bool = False


def _read(text: str) -> Reading | None:
    if re.fullmatch(_DATE, text):
        return (midnight := read_time(f"{text} 00:00")) and midnight._replace(unit="date", step=DAY)
    return read_time(text)


def seen(text: str, began: float, now: float) -> Time:
    """In a trial that `began` then."""
    if (reading := _read(text)) is None:
        return Time(text)
    local = datetime.fromtimestamp(now, UTC).astimezone().utcoffset() or timedelta()
    zones = [local.total_seconds(), 0] if reading.is_naive else [0]
    unit = DAY if reading.step or reading.unit == "of day" else QUARTER_HOUR
    slack = 0 if reading.unit == "date" else SLACK
    offsets, is_recent = [], False
    for seconds in (reading.seconds - zone for zone in zones):
        offset = math.ceil((seconds - now - slack) / unit) * unit
        if seconds - offset + reading.step + slack >= began:
            offsets.append(0 if reading.unit == "of day" else offset)
        is_recent |= reading.unit != "date" and _LOADED - slack - reading.step <= seconds <= now
    # A time with no zone is in the one that makes it the rounder distance away.
    roundest = min(offsets, key=lambda each: each % DAY != 0, default=math.inf)
    found = {0} if is_recent else set()
    found |= {int(roundest)} if abs(roundest) <= _FARTHEST else set()
    is_past = reading.unit != "of day" and (0 in found or reading.seconds <= now)
    return Time(text, sorted(found), is_past)


def moved_on(text: str, moves: Sequence[tuple[str, str]]) -> str | None:
    """A reply's time, given what each of the request's was and now is. None if nobody can tell."""
    moves = moves[::-1]
    if exact := next((new for old, new in moves if old == text), None):
        return exact
    if (reading := _read(text)) is None:
        return text
    for old, new in moves:
        if ":" in old and (at := _plain(old).find(_plain(text.removesuffix("Z")))) in (0, 11):
            part = new[at : at + len(text.removesuffix("Z"))]
            return re.sub("[T ]", text[10:11], part, count=1) + "Z" * text.endswith("Z")
    readings = [(old, new, a, b) for old, new in moves if (a := _read(old)) and (b := _read(new))]
    is_round = reading.seconds % QUARTER_HOUR == 0
    for old, _, was, now in () if is_round else readings:
        step = MINUTE if reading.step or was.step else 1
        if was.unit != "date" and (reading.seconds // step - was.seconds // step) * step % QUARTER_HOUR == 0:
            # With no seconds to go by, one time in fifteen looks as if it was worked out from the present.
            if step > 1 or not (_TO_THE_SECOND.match(text) and _TO_THE_SECOND.match(old)):
                return None
            moment = datetime.fromisoformat(text[:19]) + timedelta(seconds=now.seconds // 1 - was.seconds // 1)
            return moment.isoformat(text[10]) + text[19:]
    # It may be "tomorrow at nine", or a day that the user named.
    is_same_day = all(was.seconds // DAY == now.seconds // DAY for *_, was, now in readings)
    return text if is_same_day or reading.unit == "of day" else None


def _plain(text: str) -> str:
    return text.replace("T", " ", 1)
