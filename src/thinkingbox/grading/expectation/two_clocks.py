"""Failures that are no fault of the agent's: the task keeps one clock or zone, and the application another.

Each is found by granting the other clock and seeing whether the trial is then right.
"""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta, timezone
from typing import Any

from thinkingbox.core.background import worked_out
from thinkingbox.core.errors import Fault, InputError
from thinkingbox.core.jsonio import map_leaves
from thinkingbox.core.task import ReferenceCall
from thinkingbox.diff.changes import Change, meaning
from thinkingbox.diff.clock import MINUTE, QUARTER_HOUR, TIME, Clock, read_time, to_the_present
from thinkingbox.diff.compare import Actual, Expected, compare
from thinkingbox.diff.matchers import Matcher
from thinkingbox.diff.values import plain, shifted
from thinkingbox.grading.expectation.expect import Outcome
from thinkingbox.grading.expectation.reference import Reference
from thinkingbox.grading.expectation.variation import learn
from thinkingbox.resources.base import Conditions
from thinkingbox.resources.instances import Instances

_HOUR = 60 * MINUTE
_ONE_ZONE = 'Say in which zone the application writes, as in World(timezone="Asia/Tokyo") or World(timezone="UTC").'
_ONE_CLOCK = "Use `world.now` in tools and the world's time in expectations, or give the world now=datetime.now(UTC)."


class TwoClocks:
    def __init__(self, reference: Reference) -> None:
        self._reference = reference
        self._shift = to_the_present(reference.now)
        self._sql_in_the_present: list[Actual | None] = []

    async def blame(self, expected: Expected, actual: Actual, trial: Instances) -> str | None:
        """Why a trial that differs cannot be graded, if it cannot."""
        reference, calls = self._reference, [each for each in trial.calls if each.result.fault != "transient"]
        if reference.is_only_calls and not trial.is_shared:
            return None

        def is_right(changes: list[Change], clock: Clock) -> bool:
            return not compare(reference.schema, expected, replace(actual, changes=changes, clock=clock))

        said, size = str(plain([call.arguments for call in calls])), len(actual.changes)
        if problem := await worked_out(
            size,
            lambda: (
                _zone(actual, said, is_right)
                or _date(expected, actual, said, is_right)
                or _hosts_zone(expected, actual, is_right)
            ),
        ):
            return problem
        if not expected.changes or abs(self._shift[0].total_seconds()) < _HOUR:
            return None
        if calls and not trial.is_shared:
            replay = Outcome(calls=[(call.tool, _each(call.arguments, *self._shift)) for call in calls])
            replayed = await self._in_the_present(replay, expected.changes)
            if replayed and replayed.clock and is_right(replayed.changes, replayed.clock):
                return f"The agent's calls are right by the world's time, but a tool reads the real clock. {_ONE_CLOCK}"
        if not self._sql_in_the_present and reference.outcome.sql:
            written = plain(reference.outcome.model_dump(include=set(Outcome.model_fields), exclude_none=True))
            self._sql_in_the_present = [await self._in_the_present(Outcome.parse(_each(written, *self._shift)), [])]
        for due in filter(None, self._sql_in_the_present):
            is_other = due.changes and _rows(due.changes) != _rows(expected.changes)
            if is_other and not compare(reference.schema, replace(expected, changes=due.changes), actual):
                return (
                    f"The agent is right by the world's time, but the expected SQL reads the real clock. {_ONE_CLOCK}"
                )
        return None

    async def _in_the_present(self, outcome: Outcome, known: Sequence[Change]) -> Actual | None:
        """What it changes where the two clocks agree, told in the world's time."""
        time, days = self._shift
        # A trial's own calls begin with those of the history.
        earlier = self._reference.history if outcome.sql else ()
        history = [ReferenceCall(tool=call.tool, arguments=_each(call.arguments, time, days)) for call in earlier]
        reference = replace(self._reference, conditions=Conditions(shift=self._shift), outcome=outcome, history=history)
        try:
            run = await reference.run(may_be_refused=not outcome.sql)
        except (InputError, Fault) as error:
            if isinstance(error, Fault) and error.party == "harness":
                raise
            return None
        seeded = {_key(change): change.before for change in known if change.before}
        for change in run.changes:
            written = {name: (change.after or {})[name] for name in change.written()}
            if change.before:
                change.before = _each(change.before, -time, -days)
                # A trigger may have stamped the row while its times were being moved.
                change.before = seeded.get(_key(change), change.before) if change.table.key else change.before
            change.after = change.after and (change.before or {}) | _each(written, -time, -days)
        spans = tuple((began - time.total_seconds(), ended - time.total_seconds()) for began, ended in run.clock.spans)
        run.clock = replace(run.clock, now=self._reference.now, spans=spans)
        learnt = learn(self._reference, [run]) if outcome.sql else None
        return Actual(learnt.changes if learnt else run.changes, run.clock, run.unseen)


def _rows(changes: Sequence[Change]) -> Counter[Any]:
    return Counter(map(_key, changes))


def _key(change: Change) -> Any:
    before = change.before or {}
    return change.table.name, meaning(change.table, before, [name for name in change.table.key if name in before])


def _each(value: Any, time: timedelta, days: timedelta) -> Any:
    return map_leaves(value, lambda _, leaf: leaf if isinstance(leaf, Matcher) else shifted(leaf, time, days))


def _zone(actual: Actual, said: str, is_right: Callable[[list[Change], Clock], bool]) -> str | None:
    clock = actual.clock
    assert clock
    offsets: dict[int, str] = {}
    for change in actual.changes if clock.zone is None else ():
        for name in change.written():
            for text in re.findall(TIME, str((change.after or {})[name])):
                if (reading := read_time(text)) and reading.is_naive and reading.unit == "text" and text not in said:
                    ahead = round((reading.seconds - (clock.began + clock.ended) / 2) / QUARTER_HOUR) * QUARTER_HOUR
                    if (
                        ahead
                        and -12 * _HOUR <= ahead <= 14 * _HOUR
                        and clock.showed(reading.seconds - ahead, reading.step)
                    ):
                        offsets.setdefault(ahead, f"{change.table.name}.{name}")
    for ahead, place in offsets.items():
        if is_right(actual.changes, replace(clock, zone=(zone := timezone(timedelta(seconds=ahead))))):
            return f"{place} holds a time with no zone, which is the present in {zone} and wrong in UTC. {_ONE_ZONE}"
    return None


def _hosts_zone(expected: Expected, actual: Actual, is_right: Callable[[list[Change], Clock], bool]) -> str | None:
    """A date or a later time does not show its zone as the present does, so the likeliest one is tried."""
    clock, zone = actual.clock, datetime.now().astimezone().tzinfo
    assert clock and zone
    places = [
        f"{change.table.name}.{name}"
        for change in expected.changes
        for name, cell in (change.after or {}).items()
        if isinstance(cell, Matcher) and cell.reads_the_clock
    ]
    if places and clock.zone is None and zone.utcoffset(None) and is_right(actual.changes, replace(clock, zone=zone)):
        return (
            f"{', '.join(dict.fromkeys(places))} is right in this machine's zone, {zone}, and wrong in UTC. {_ONE_ZONE}"
        )
    return None


def _date(expected: Expected, actual: Actual, said: str, is_right: Callable[[list[Change], Clock], bool]) -> str | None:
    clock = actual.clock
    assert clock
    days = (
        datetime.fromtimestamp(clock.began, clock.zone or UTC).date() - clock.now.astimezone(clock.zone or UTC).date()
    )
    due = {str(cell) for change in expected.changes for cell in (change.after or {}).values()}
    changes, places = [], []
    for change in actual.changes if days else ():
        after = change.after and dict(change.after)
        for name in change.written():
            with suppress(ValueError, OverflowError):
                is_unsaid = after and len(text := str(after[name])) == 10 and text not in said and text not in due
                if after and is_unsaid and (earlier := str(date.fromisoformat(text) - days)) in due:
                    after[name] = earlier
                    places.append(f"{change.table.name}.{name}")
        changes.append(Change(change.table, change.before, after))
    if places and is_right(changes, clock):
        return (
            f"{places[0]} holds a date counted from the real clock, and the task counts from the world's. {_ONE_CLOCK}"
        )
    return None
