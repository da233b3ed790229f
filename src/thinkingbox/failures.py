"""Trials that get no verdict: cutting them short, and recording who failed and whether the agent provoked it."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from thinkingbox.core.errors import Fault, Party, ThinkingBoxError
from thinkingbox.core.trial import Failure, Grade, Trial
from thinkingbox.core.verdict import TestResult
from thinkingbox.episode import Episode


class Abandoned(ThinkingBoxError):
    pass


class _OutOfTime(Abandoned):
    pass


class TimeLimits:
    """Those of a run's trials in flight."""

    def __init__(self, seconds: float | None) -> None:
        self._seconds = seconds
        self._running: dict[asyncio.Timeout, str | None] = {}
        """Each with why it was abandoned, if it was."""

    @asynccontextmanager
    async def since(self, began: float) -> AsyncIterator[None]:
        """Raises `Abandoned` if the block is cut short."""
        seconds = self._seconds
        limit = asyncio.timeout(seconds and began + seconds - time.monotonic())
        try:
            async with limit:
                self._running[limit] = None
                yield
        except Exception:
            if limit.expired():
                if reason := self._running[limit]:
                    raise Abandoned(f"The trial was cancelled: {reason}.") from None
                raise _OutOfTime(f"The trial was cancelled: it ran past limits.trial_seconds ({seconds}).") from None
            raise
        finally:
            self._running.pop(limit, None)

    def abandon_all(self, reason: str) -> None:
        for limit in self._running:
            if not limit.expired():
                self._running[limit] = reason
                limit.reschedule(0)


def record_failure(trial: Trial, episode: Episode | None, error: Exception) -> Exception:
    """Returns the cause. A trial that was cut short is the fault of whoever it was waiting for."""
    party: Party = episode.state.waiting_on if episode else "tool_server"
    cause = Fault(party, str(error)) if isinstance(error, Abandoned) else error
    if party == "test":
        record_unfinished_grading(trial, cause)
    else:
        trial.record_error(cause)
        if isinstance(error, Abandoned):
            trial.metadata["error"]["type"] = "asyncio.CancelledError"
    failure = trial.thinkingbox.failure
    assert failure
    failure.provoked = episode is not None and _is_provoked(failure, episode, error)
    if episode and failure.provoked:
        trial.store_tools(episode.tools)
    return cause


def _is_provoked(failure: Failure, episode: Episode, error: Exception) -> bool:
    """An agent can stall from its first turn on, and break nothing else before it has replied."""
    if isinstance(error, Abandoned):
        return isinstance(error, _OutOfTime) and episode.state.opening > 0
    return failure.provoked and episode.state.replies > episode.state.inherited_replies


def record_unfinished_grading(trial: Trial, cause: Exception) -> None:
    """The conversation is whole, so a resumed run only has to grade it."""
    failure = Failure.of(cause).model_copy(update={"party": "harness"})
    result = TestResult(result=False, reward=0, is_system_error=True, tb=failure.message)
    trial.record_grade(Grade(result=result, failure=failure))
