"""Tells whether a replay's text is the recorded one but for the clock and fresh random ids, and renames those.

Any other difference is a divergence. So is an id that had been seen before it differed: it was not fresh.
"""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, date, datetime
from typing import Any

from thinkingbox.diff.clock import DAY, SLACK, TIME, Reading, read_time, real_time

_UUID = r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"
_DATE = r"\d{4}-\d\d-\d\d"
_WORD = re.compile(rf"(\\.|{_UUID}|{TIME}(?![A-Za-z])|{_DATE}|\d+\.\d+|[A-Za-z0-9]+)")
_SHORTEST_ID = 6


class Renaming:
    def __init__(self, seconds: float, *, age: float | None = None) -> None:
        """The recorded conversation took so many `seconds`. Its `age`, if unknown, shows at its first present time."""
        self._began, self._seconds = real_time(), seconds
        self._age = age
        self._ids: dict[str, str] = {}
        self._times: dict[str, str] = {}
        self._addresses: dict[str, str] = {}
        self._seen: list[str] = []

    def __bool__(self) -> bool:
        return bool(self._ids or self._times or self._addresses)

    def move(self, addresses: Iterable[tuple[str, str]]) -> None:
        """Each of the recorded trial's folders and URLs, with the replay's."""
        self._addresses |= dict(addresses)

    def matches(self, then: str, now: str) -> bool:
        """If so, what differed is renamed from here on."""
        if then == now and not self:
            self._seen.append(then)
            return True
        old, new = _WORD.split(self._moved(then)), _WORD.split(now)
        if old[::2] != new[::2]:
            return False
        pairs = [(a, b) for a, b in zip(old[1::2], new[1::2], strict=True) if self._ids.get(a, a) != b]
        times = {(a, b): shift for a, b in pairs if (shift := _shift(a, b))}
        fresh = {pair for pair in pairs if pair not in times}
        age = next((by for (_, b), (by, _) in times.items() if self._is_present(b)), None)
        age = age if self._age is None else self._age
        near = self._seconds + real_time() - self._began + SLACK
        if times and (age is None or any(by < 0 or abs(by - age) > near + step for by, step in times.values())):
            return False
        kept = {a for a, b in zip(old[1::2], new[1::2], strict=True) if a == b}
        is_one_to_one = len(fresh) == len(dict(fresh)) == len(set(dict(fresh).values()))
        if not (is_one_to_one and all(a not in kept and self._is_fresh_id(a, b) for a, b in fresh)):
            return False
        self._ids |= fresh
        self._times |= times.keys()
        # A date tells the age only to within a day.
        self._age = age if any(step < DAY for _, step in times.values()) else self._age
        self._seen += [then, now]
        return True

    def applied(self, value: Any) -> Any:
        """To every text in a JSON value."""
        if isinstance(value, dict):
            return {self.applied(key): self.applied(each) for key, each in value.items()}
        if isinstance(value, list):
            return [self.applied(each) for each in value]
        if isinstance(value, str):
            return _WORD.sub(
                lambda word: self._ids.get(word[0]) or self._times.get(word[0], word[0]), self._moved(value)
            )
        if type(value) in (int, float) and (time := self._times.get(str(value))):
            return float(time) if "." in time else int(time)
        return value

    def _moved(self, text: str) -> str:
        for then, now in self._addresses.items():
            text = text.replace(then, now)
        return text

    def _is_fresh_id(self, then: str, now: str) -> bool:
        """A counter's values share most of their characters, and words and numbers are never ids."""
        if len(then) != len(now) or len(then) < _SHORTEST_ID or not re.fullmatch(r"[\w-]+", both := then + now):
            return False
        is_mixed = any(map(str.isdigit, both)) and any(map(str.isalpha, both))
        differing = [(a, b) for a, b in zip(then, now, strict=True) if a != b]
        is_random = is_mixed and len(differing) >= 4 and any(a.isalpha() or b.isalpha() for a, b in differing)
        return is_random and not any(then in text or now in text for text in self._seen)

    def _is_present(self, text: str) -> bool:
        """A time with no zone may be UTC or this machine's."""
        reading = _read(text)
        assert reading
        local = datetime.now().astimezone().utcoffset()
        offsets = [0.0, local.total_seconds()] if reading.is_naive and local else [0.0]
        return any(self._began - SLACK - reading.step <= reading.seconds - by <= real_time() + SLACK for by in offsets)


def _read(text: str) -> Reading | None:
    if re.fullmatch(_DATE, text):
        with suppress(ValueError):
            midnight = datetime.combine(date.fromisoformat(text), datetime.min.time(), UTC)
            return Reading(midnight.timestamp(), "date", DAY, is_naive=True)
    reading = read_time(text)
    return reading if reading and reading.unit != "of day" else None


def _shift(then: str, now: str) -> tuple[float, float] | None:
    """If both are times: how much later the second is, and how much its spelling may have rounded away."""
    old, new = _read(then), _read(now)
    return (new.seconds - old.seconds, new.step) if old and new and old.unit == new.unit else None
