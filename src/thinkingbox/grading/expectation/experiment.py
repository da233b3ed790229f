"""One acceptable end state, and the runs of its reference that it was learnt from.

The reference runs once, and again only when that is needed: when a trial differs, or when time has passed. Nothing
waits for the clock to move, because it has moved by the time a trial can differ for that reason.
"""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from thinkingbox.core.background import apart, worked_out
from thinkingbox.core.errors import InputError
from thinkingbox.diff import clock
from thinkingbox.diff.clock import MINUTE, QUARTER_HOUR, Clock
from thinkingbox.diff.compare import Actual, Expected, compare
from thinkingbox.grading.expectation.alignment import aligned
from thinkingbox.grading.expectation.expect import Outcome
from thinkingbox.grading.expectation.keys import counters_of, numbered
from thinkingbox.grading.expectation.reference import Reference, Run
from thinkingbox.grading.expectation.variation import learn, unexplained

_BURST = 5
"""So many runs in a row show the shape of what is random."""


@dataclass(frozen=True)
class Step:
    """The reference's result changed for good, as at midnight."""

    seen: float
    before: Expected
    places: list[str]


class Experiment:
    expected: Expected

    @classmethod
    async def begin(cls, reference: Reference) -> "Experiment":
        experiment = cls(reference, await reference.run())
        experiment.expected = await experiment._learnt([experiment.first])
        return experiment

    def __init__(self, reference: Reference, first: Run) -> None:
        self.reference, self.first = reference, first
        self._repeated: Run | None = None
        self.step: Step | None = None
        self._oldest = self.first
        """Of the runs since the last step."""
        self._is_studied = False
        self._latest = self.first.clock
        self._bursts = 0
        self._lock = asyncio.Lock()

    async def catch_up(self) -> None:
        """Before a trial. Dates and hours turn on the quarter hour in every zone."""
        async with self._lock:
            if not _same(QUARTER_HOUR if self._has_spanned(MINUTE) else MINUTE, self._latest.began, clock.real_time()):
                await self._run_again()

    async def look_closer(self, trial: Clock) -> None:
        """After a trial that differs."""
        async with self._lock:
            if not self._is_studied:
                await self._study()
            unit = MINUTE if self._has_spanned(1) else 1
            if self._latest.began // unit < trial.ended // unit:
                await self._run_again()

    async def look_for_chance(self, bursts: int) -> None:
        """A choice among few values can come out the same twice."""
        async with self._lock:
            if self._bursts < bursts:
                await self._burst(_BURST * bursts)
                self._bursts = bursts

    def _has_spanned(self, unit: int) -> bool:
        return self._oldest.clock.ended // unit < self._latest.began // unit

    async def _run_again(self) -> None:
        run = await self._run()
        actual = Actual(run.changes, run.clock, run.unseen)
        if await worked_out(len(run.changes), lambda: compare(self.reference.schema, self.expected, actual)):
            await self._burst(_BURST)

    async def _study(self) -> None:
        other, moved = await self._altered_run(self.first)
        expected = await self._learn([self.first, other], moved) if other else None
        if expected and not unexplained(expected):
            self.expected, self._is_studied = expected, True
        else:
            await self._burst(_BURST)

    async def _burst(self, size: int) -> None:
        """What varies between runs in a row is random. What differs only from earlier runs is the clock's doing."""
        runs = [await self._run() for _ in range(size)]
        if not _same(QUARTER_HOUR, runs[0].clock.began, runs[-1].clock.ended):
            runs = [await self._run() for _ in range(size)]
        other, moved = await self._altered_run(runs[0])
        runs += [other] if other else []
        narrow = await self._learnt(runs, moved)
        wide = await self._learn([self._oldest, *runs], moved)
        if wide and len(unexplained(wide)) <= len(unexplained(narrow)):
            self.expected = wide
        else:
            places = set(unexplained(wide)) - set(unexplained(narrow)) if wide else {"which rows change"}
            self.step = Step(runs[0].clock.began, self.expected, sorted(places))
            self.expected, self._oldest = narrow, runs[0]
        self._is_studied, self._bursts = True, max(self._bursts, 1)

    async def _altered_run(self, usual: Run) -> tuple[Run | None, Run | None]:
        """One with as much altered as leaves the same rows changed, and one with the counters moved."""
        counters, moved = counters_of(usual.changes), None
        for move in [counters, []] if counters else [[]]:
            for vary in [True, False] if self.reference.matchers else [False]:
                try:
                    run = await self._run(move, vary=vary)
                except InputError:
                    if move or vary:
                        continue
                    raise
                moved = run if move else moved
                if run.is_whole and await worked_out(len(run.changes), partial(aligned, [usual, run])) is not None:
                    return run, moved
        return None, moved

    async def _run(self, move: Sequence[tuple[str, str]] = (), *, vary: bool = False) -> Run:
        updated = {change.table.name for change in self.first.changes if change.kind == "update"}
        run = await self.reference.run(watch=updated, move=move, vary=vary, may_be_refused=bool(move))
        self._latest = run.clock
        return run

    async def _learn(self, runs: Sequence[Run], moved: Run | None) -> Expected | None:
        reference = self.reference
        if len(runs) > 1 and self._repeated is None and reference.outcome.calls and any(numbered(self.first.changes)):
            twice = Outcome(calls=reference.outcome.calls * 2)
            self._repeated = await replace(reference, outcome=twice).run(may_be_refused=True)
        work = partial(learn, reference, runs, moved, self._repeated)
        # From several runs, it may have to read the seed.
        return await (worked_out(len(runs[0].changes), work) if reference.is_quick or len(runs) == 1 else apart(work))

    async def _learnt(self, runs: Sequence[Run], moved: Run | None = None) -> Expected:
        if (expected := await self._learn(runs, moved)) is None:
            raise InputError(
                "The reference changes other rows each time it runs, so no one end state is right. Make its tools "
                "choose the same way each time, or `ignore` the table and test it in a check."
            )
        return expected


def _same(unit: int, one: float, other: float) -> bool:
    return one // unit == other // unit
