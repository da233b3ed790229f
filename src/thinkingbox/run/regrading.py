"""Grading stored trials again, with today's tests and judge, and no conversation."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Callable, Iterable

from thinkingbox.core.errors import InputError
from thinkingbox.core.task import Task
from thinkingbox.core.trial import Failure, Trial
from thinkingbox.trial import Runner


class Regrading:
    """An outage of the judge never replaces a verdict: that trial comes back as it was, and is counted."""

    def __init__(self, runner: Runner, task_of: Callable[[Trial], Task], *, size: int) -> None:
        self.regraded = self.changed = self.without_state = 0
        self.outages: list[Failure] = []
        self.test_errors: list[Failure] = []
        self._runner = runner
        self._task_of = task_of
        self._size = size

    async def run(self, trials: Iterable[Trial]) -> AsyncIterator[Trial]:
        """Every trial, in the order given."""
        window: deque[asyncio.Task[Trial]] = deque()
        try:
            for trial in trials:
                window.append(asyncio.create_task(self._regrade(trial)))
                if len(window) >= self._size:
                    yield await window.popleft()
            while window:
                yield await window.popleft()
        finally:
            for task in window:
                task.cancel()
            await asyncio.gather(*window, return_exceptions=True)

    async def _regrade(self, trial: Trial) -> Trial:
        if trial.is_altered and not trial.is_system_error:
            problem = f"{trial.uid} was stored with a password masked or a text shortened. Run it again."
            self.outages.append(Failure(party="harness", message=problem, retryable=False))
            return trial
        if not trial.can_be_graded_again:
            self.without_state += 1
            return trial
        task = self._task_of(trial)
        if not task.is_graded and trial.test_result is None:
            return trial
        try:
            fresh = await self._runner.regrade(task, trial.model_copy(deep=True))
        except InputError as damage:
            self.outages.append(Failure.of(damage))
            return trial
        failure = fresh.thinkingbox.failure
        if failure and failure.party != "test":
            self.outages.append(failure)
            return trial if trial.outcome in ("pass", "fail") else fresh
        if failure:
            self.test_errors.append(failure)
        self.regraded += 1
        self.changed += fresh.outcome != trial.outcome
        return fresh
