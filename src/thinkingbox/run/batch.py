"""A run: a sliding window of trials, each journalled as it finishes, that stops early when going on is pointless."""

import asyncio
import itertools
import logging
import time
import uuid
from collections.abc import Awaitable, Callable, Iterator
from contextlib import suppress
from pathlib import Path

from thinkingbox.analysis.tally import Tally
from thinkingbox.core.errors import InputError, ThinkingBoxError
from thinkingbox.core.text import count
from thinkingbox.core.trial import RunPlan, Trial
from thinkingbox.core.wording import worded
from thinkingbox.results.journal import Journal, left_in
from thinkingbox.run.discards import Discards
from thinkingbox.run.plan import Plan, Resumption
from thinkingbox.trial import Runner

log = logging.getLogger(__name__)

HOPELESS_TRIALS, HOPELESS_TASKS = 25, 3
"""So many errors in a row, over so many tasks, stop a run."""


class Batch:
    def __init__(
        self, runner: Runner, plan: Plan, journal: Journal, *, size: int = 5, patience: float | None = None
    ) -> None:
        """If no trial finishes for `patience` seconds, those in flight are abandoned."""
        self.runner = runner
        self.plan = plan
        self.tally = Tally(planned=len(plan))
        self.stopped: str | None = None
        """Why the run ended before its plan did."""
        self.skipped = 0
        """Trials that `until_fail` made needless."""
        self.observers: list[Callable[[Trial, bool], None]] = []
        """Each is told of every trial in the file, and whether this run made it."""
        self.admit: Callable[[], Awaitable[None]] | None = None
        """Awaited before each trial starts. It may hold the trial back, or stop the run."""
        self.only: set[int] | None = None
        """The slots to run, if not all."""
        self.in_flight = 0
        self.search_engines: set[str] = set()
        self.discards = Discards()
        self.journal = journal
        self._id: str | None = None
        self._size = size
        self._patience = patience
        self._progressed = time.monotonic()
        self._first_failure: dict[int, int] = {}
        self._errors_in_a_row: list[str] = []

    def start_afresh(self) -> None:
        self._set_aside()
        self.journal.begin()

    def resume(
        self, *, own: bool, previous: Path | None, allow_changes: bool = False, redo_user_mistakes: bool = False
    ) -> None:
        """Carry over trials from the journal's own file, from a `previous` one, or from both."""
        path = self.journal.path
        if previous and previous.resolve() == path.resolve():
            own, previous = True, None
        # It is read twice, and a pipe would seem empty the second time.
        if previous and not previous.is_file():
            problem = "earlier results must be an ordinary file" if previous.exists() or str(previous) == "-" else None
            raise InputError(f"{previous}: {problem or 'there is no such file'}. Name the output of the earlier run.")

        def earlier() -> Iterator[Trial]:
            return itertools.chain(self.journal.earlier() if own else (), left_in(previous) if previous else ())

        resumption = Resumption(
            self.plan, self.runner.fingerprints, grade=self.runner.options.grade, redo_user_mistakes=redo_user_mistakes
        )
        strays = resumption.survey(earlier(), str(previous or path), allow_changes=allow_changes)
        if strays:
            log.warning("Leaving out %s that this run does not plan.", count(strays, "earlier trial"))
        if resumption.stateless:
            log.warning("Running %s again, for lack of a state to grade.", count(resumption.stateless, "trial"))
        if resumption.spoilt:
            log.info("Running %s again, in which the simulated user erred.", count(resumption.spoilt, "trial"))
        if strays or resumption.stateless or resumption.spoilt or not own:
            self._set_aside()

        for source in filter(None, [path if own else None, previous]):
            self.discards.recall(source)

        def kept() -> Iterator[tuple[int, Trial]]:
            for slot, trial in resumption.adopt(earlier(), self._hold, self.discards.add):
                trial.thinkingbox.until_fail = self.runner.options.until_fail
                self._count(slot, trial, fresh=False)
                yield slot, self._stamped(trial)

        self.journal.begin(kept())
        done, ungraded = len(self.plan.finished), len(self.plan.ungraded)
        log.info("Resuming: %d finished, %d to grade, %d to run.", done, ungraded, len(self.plan) - done - ungraded)

    def _stamped(self, trial: Trial) -> Trial:
        """Each record carries the plan, since a result file travels without its metadata. Resuming keeps the id."""
        details = trial.thinkingbox
        self._id = self._id or (details.plan.id if details.plan else uuid.uuid4().hex)
        details.plan = RunPlan(id=self._id, trials=len(self.plan))
        return trial

    def _hold(self, trial: Trial) -> None:
        self.runner.fingerprints.inputs.record_in(trial)
        self.journal.hold(self._stamped(trial))

    def _set_aside(self) -> None:
        if aside := self.journal.move_aside():
            log.info("The earlier %s is kept as %s.", self.journal.path, aside)

    def stop(self, reason: str) -> None:
        """Start no more trials. Those in flight are already paid for, so they finish."""
        self.stopped = self.stopped or reason

    async def run(self) -> None:
        # A run that may be cut short should have tried every task about equally.
        slots = self.plan.remaining(in_rounds=bool(self.runner.options.until_fail or self.admit))
        slots = (slot for slot in slots if self.only is None or slot in self.only)
        self._progressed = time.monotonic()
        watchdog = asyncio.create_task(self._watch())
        try:
            async with asyncio.TaskGroup() as workers:
                for _ in range(min(self._size, len(self.plan))):
                    workers.create_task(self._work(slots))
        except* ThinkingBoxError as errors:
            self.stopped = str(errors.exceptions[0])
        finally:
            watchdog.cancel()
            self._put_back()

    def _put_back(self) -> None:
        """Earlier trials that this run did not get to grade return to the file, which people copy on its own."""
        # On a full disk they stay held.
        with suppress(ThinkingBoxError, OSError):
            for slot, trial_id in self.plan.ungraded.items():
                self.journal.append(slot, self.journal.held(trial_id))

    async def _work(self, slots: Iterator[int]) -> None:
        while not self.stopped and (slot := next(slots, None)) is not None:
            task, repetition = self.plan.at(slot)
            if self.admit and not self._is_needless(slot):
                await self.admit()
            if self._is_needless(slot):
                self.skipped += 1
                continue
            if self.stopped:
                return
            self.in_flight += 1
            trial = await self._regraded(slot) if slot in self.plan.ungraded else None
            trial = trial or await self.runner.run(task, repetition, self._hold)
            self.in_flight -= 1
            self.runner.fingerprints.inputs.record_in(trial)
            self.journal.append(slot, self._stamped(trial))
            self.plan.ungraded.pop(slot, None)
            self._progressed = time.monotonic()
            self._count(slot, trial, fresh=True)
            self._weigh(trial)
            # A scripted agent on a quick world never waits, and Ctrl-C is heard only between tasks of the loop.
            await asyncio.sleep(0)

    def _is_needless(self, slot: int) -> bool:
        position, repetition = divmod(slot, self.plan.repeat)
        return slot not in self.plan.ungraded and repetition > self._first_failure.get(position, repetition)

    async def _regraded(self, slot: int) -> Trial | None:
        """None if only running the trial again can give it a verdict."""
        trial = self.journal.held(self.plan.ungraded[slot])
        trial.thinkingbox.until_fail = self.runner.options.until_fail
        if await self.runner.grade_held(self.plan.at(slot)[0], trial):
            return trial
        self.discards.add(trial)
        self.journal.release(trial)
        del self.plan.ungraded[slot]
        return None

    def _count(self, slot: int, trial: Trial, *, fresh: bool) -> None:
        self.tally.add(trial)
        self.search_engines.update(filter(None, [trial.thinkingbox.search_engine]))
        if self.runner.options.until_fail and trial.outcome == "fail":
            position, repetition = divmod(slot, self.plan.repeat)
            self._first_failure[position] = min(repetition, self._first_failure.get(position, repetition))
        for observe in self.observers:
            observe(trial, fresh)

    def _weigh(self, trial: Trial) -> None:
        failure = trial.thinkingbox.failure
        if failure and failure.fatal:
            self.stop(failure.message)
        # An outage, or a set-up that has never worked. One broken task or server must not hold up the others.
        is_outage = failure is not None and failure.retryable and failure.party in ("provider", "user")
        if failure and trial.is_system_error and (is_outage or not (self.tally.graded or self.tally.ungraded)):
            self._errors_in_a_row.append(trial.uid)
            tasks = min(HOPELESS_TASKS, len(self.plan.tasks))
            if len(self._errors_in_a_row) >= HOPELESS_TRIALS and len(set(self._errors_in_a_row)) >= tasks:
                self.stop(f"{len(self._errors_in_a_row)} trials in a row broke. The last: {failure.message}")
        else:
            self._errors_in_a_row.clear()

    async def _watch(self) -> None:
        while self._patience:
            await asyncio.sleep(self._progressed + self._patience - time.monotonic())
            if time.monotonic() - self._progressed >= self._patience:
                self._progressed = time.monotonic()
                limit = worded(" (--timeout)", python="")
                self.runner.abandon_running(f"no trial finished in {self._patience:g} seconds{limit}")
