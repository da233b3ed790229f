"""Whether a trial left one of a task's acceptable end states. Where that cannot be told, the trial is an error."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from thinkingbox.core.background import worked_out
from thinkingbox.core.errors import Fault, InputError
from thinkingbox.diff.changes import Change
from thinkingbox.diff.clock import Clock
from thinkingbox.diff.compare import Actual, Expected, compare, paired
from thinkingbox.diff.delta import Delta
from thinkingbox.diff.difference import Difference
from thinkingbox.diff.items import Keys
from thinkingbox.diff.schema import Place, origin_of
from thinkingbox.diff.shapes import shape_differences
from thinkingbox.grading.expectation.experiment import Experiment
from thinkingbox.grading.expectation.keys import spelt_out
from thinkingbox.grading.expectation.proposals import proposed
from thinkingbox.grading.expectation.reference import Reference, new_keys
from thinkingbox.grading.expectation.spelling import spelt
from thinkingbox.grading.expectation.two_clocks import TwoClocks
from thinkingbox.resources.instances import Instances

Verdict = tuple[list[Difference], Expected]

_MOST_PROPOSED = 200


@dataclass
class Recording:
    """What judging needs of a trial, so that it can be done after the trial has closed."""

    instances: Instances
    changes: list[Change]
    delta: Delta
    clock: Clock
    unseen: Keys

    @classmethod
    async def of(cls, instances: Instances, changes: list[Change], delta: Delta) -> "Recording":
        schema, clock = instances.schema, instances.clock.stopped()
        origins = {origin_of(schema, (each.table.name, name)) for each in changes for name in each.table.links}
        unseen = await new_keys(instances, {each for each in origins if each[0] in instances.ignored.tables})
        return cls(instances, changes, delta, clock, unseen)


class Expectation:
    def __init__(self, experiments: Sequence[Experiment]) -> None:
        self.ignored = experiments[0].reference.ignored
        self._experiments = experiments
        self._clocks = [TwoClocks(each.reference) for each in experiments]
        self._variants: dict[object, Experiment | None] = {}
        self._lock = asyncio.Lock()

    @classmethod
    async def learn(cls, references: Sequence[Reference]) -> "Expectation":
        return cls([_unless_idle_passes(await Experiment.begin(each)) for each in references])

    async def catch_up(self) -> None:
        for each in [*self._experiments, *filter(None, self._variants.values())]:
            await each.catch_up()

    async def judge(self, instances: Instances, changes: list[Change], delta: Delta) -> Verdict:
        """The differences from the nearest acceptable state, and that state."""
        return await self._verdict(_Trial(instances, changes, delta), instances)

    async def judge_again(self, recording: Recording) -> list[Difference]:
        trial = _Trial(recording.instances, recording.changes, recording.delta, recording)
        return (await self._verdict(trial, recording.instances))[0]

    async def _verdict(self, trial: "_Trial", instances: Instances) -> Verdict:
        for each in self._experiments:
            if not (verdict := await trial.against(each.expected))[0]:
                return verdict
        nearest = []
        for at, each in enumerate(self._experiments):
            nearest.append(await trial.looked_at_closely(each))
            if not nearest[-1][0]:
                return nearest[-1]
            may_cascade = instances.is_shared and any(change.before for change in each.first.changes)
            for reference in each.reference.variants(own_connection=may_cascade):
                variant = await self._variant(at, reference)
                if variant and not (verdict := await trial.looked_at_closely(variant))[0]:
                    return verdict
        if trial.doubts:
            raise trial.doubts[0]
        for clocks, (_, expected) in zip(self._clocks, nearest, strict=True):
            actual = await trial.actual(expected)
            if not trial.reshaping(expected) and (problem := await clocks.blame(expected, actual, instances)):
                raise Fault("test", problem, retryable=False)
        return min(nearest, key=lambda verdict: len(verdict[0]))

    async def proposal(self, instances: Instances, changes: list[Change], delta: Delta) -> str | None:
        """For a trial that failed, the `changes` that would mend the task, if that is where the fault may lie."""
        trial = _Trial(instances, changes, delta)
        for each in self._experiments:
            reference, expected = each.reference, each.expected
            outcome, size = reference.outcome, len(changes) + len(expected.changes)
            if outcome.changes and size <= _MOST_PROPOSED and not trial.reshaping(expected):
                actual = await trial.actual(expected)
                pairs = await worked_out(size, partial(paired, reference.schema, expected, actual))
                assert actual.clock
                if pairs and (found := proposed(reference.schema, reference.written, pairs, actual.clock)):
                    return spelt(found, reference.schema, instances.task)
        return None

    async def _variant(self, at: int, reference: Reference) -> Experiment | None:
        key = at, reference.conditions, reference.choice
        async with self._lock:
            if key not in self._variants:
                try:
                    self._variants[key] = _unless_idle_passes(await Experiment.begin(reference))
                except InputError:
                    self._variants[key] = None
            return self._variants[key]


class _Trial:
    def __init__(
        self, instances: Instances, changes: list[Change], delta: Delta, closed: Recording | None = None
    ) -> None:
        self.doubts: list[Fault] = []
        """Reasons why it may be right though it differs."""
        self._instances, self._changes, self._delta = instances, changes, delta
        self._closed, self._clock = closed, closed.clock if closed else instances.clock.stopped()
        self._unseen: dict[frozenset[Place], Keys] = {}
        self._last: Verdict | None = None

    async def actual(self, expected: Expected) -> Actual:
        places = frozenset(place for place, _ in expected.unseen)
        if self._closed:
            self._unseen[places] = {each for each in self._closed.unseen if each[0] in places}
        elif places not in self._unseen:
            self._unseen[places] = await new_keys(self._instances, places)
        return Actual(self._changes, self._clock, self._unseen[places])

    def reshaping(self, expected: Expected) -> list[Difference]:
        return list(shape_differences(self._delta, expected.redefined))

    async def against(self, expected: Expected) -> Verdict:
        if self._last and self._last[1] is expected:
            return self._last
        compared = partial(compare, self._instances.schema, expected, await self.actual(expected))
        size = len(expected.changes) + len(self._changes)
        found = [*self.reshaping(expected), *await worked_out(size, compared)]
        if not found and expected.doubts and (found := await worked_out(size, partial(compared, lenient=False))):
            self.doubts.append(_unknown_reference(expected, found))
        self._last = found, expected
        return self._last

    async def looked_at_closely(self, experiment: Experiment) -> Verdict:
        if self.reshaping(experiment.expected):
            return await self.against(experiment.expected)
        await experiment.look_closer(self._clock)
        found, expected = await self.against(experiment.expected)
        reference, trial = experiment.reference, self._instances
        mine, its = (
            [(each.tool, each.arguments) for each in calls if each.result.wrote is not False]
            for calls in (trial.calls, experiment.first.calls)
        )
        is_the_same = mine == its and reference.is_only_calls and not (trial.is_shared or reference.outcome.match)
        is_the_same &= not reference.drive
        if found and (is_the_same or _may_be_chance(found, spelt_out(reference, experiment.first))):
            await experiment.look_for_chance(3 if is_the_same else 1)
            found, expected = await self.against(experiment.expected)
        if found and (step := experiment.step) and step.seen > self._clock.began:
            if not (verdict := await self.against(step.before))[0]:
                return verdict
            problem = (
                f"The reference's result ({', '.join(step.places)}) changed with the real clock while this trial ran, "
                "so there is no verdict. Run it again. If this keeps happening, use `world.now`, `ignore` or `match`."
            )
            self.doubts.append(Fault("test", problem))
        if found and is_the_same and mine:
            places = ", ".join(dict.fromkeys(".".join(filter(None, [each.table, each.column])) for each in found[:5]))
            problem = (
                f"The agent made exactly the reference's calls, and yet {places} differs. A tool depends on something "
                "other than its arguments and the database. Remove that, or add it to `ignore` or `match`."
            )
            self.doubts.append(Fault("test", problem, retryable=False))
        return found, expected


def _may_be_chance(found: Sequence[Difference], spelt: str) -> bool:
    """Whether all that differs is values which the reference was not given."""
    return all(
        each.column and not isinstance(each.expected, dict) and str(each.expected) not in spelt for each in found
    )


def _unknown_reference(expected: Expected, found: Sequence[Difference]) -> Fault:
    differing = {f"{each.table}.{each.column}" for each in found}
    place, parent = min(expected.doubts.items(), key=lambda doubt: doubt[0] not in differing)
    problem = (
        f"{place} holds a number that may be the key of a new row of {parent}, and the verdict depends on that. "
        f'If so, give the world links={{"{place}": "{parent}"}}. If not, give it links={{"{place}": None}}. '
        "Or have the reference look the row up, in place of spelling out its key."
    )
    return Fault("test", problem, retryable=False)


def _unless_idle_passes(experiment: Experiment) -> Experiment:
    reference, run, expected = experiment.reference, experiment.first, experiment.expected
    # Only a matcher in an update can be satisfied by a row of the seed.
    could_idle = run.idle or all(change.kind == "update" for change in run.changes)
    idle = Actual(run.idle, run.clock, run.unseen)
    if not reference.outcome.refusal and could_idle and not compare(reference.schema, expected, idle):
        raise InputError(
            "The state that the task starts in is already as expected, so an agent that does nothing would pass. "
            "If that is the right outcome, set `refusal: true`."
            + (" If not, use a matcher that the old value fails, or `match`." if reference.matchers else "")
        )
    return experiment
