"""How a run is going: a bar on a terminal, and an occasional plain line anywhere else."""

import logging
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from thinkingbox.analysis.tally import party_of
from thinkingbox.core import events
from thinkingbox.core.text import count
from thinkingbox.core.trial import Trial
from thinkingbox.run.batch import Batch

log = logging.getLogger(__name__)

_LINE_SECONDS = 15
_ERRORS_SHOWN = 5
"""For each party. The rest are only counted."""
_STAGES: dict[type[events.Event], str] = {
    events.TrialStarted: "starting",
    events.MessageAdded: "with the agent",
    events.ToolCalled: "in a tool",
    events.UserAsked: "with the user",
    events.ConversationEnded: "being graded",
}


class _Activity:
    """What the trials in flight are waiting for. The bar's own thread reads it, so `_counts` never gains a key."""

    def __init__(self) -> None:
        self._stages: dict[str | None, str] = {}
        self._counts = dict.fromkeys(_STAGES.values(), 0)
        self._calls = 0

    def observe(self, trial_id: str | None, event: events.Event) -> None:
        self._calls += isinstance(event, events.ToolReturned)
        stage = _STAGES.get(type(event))
        if (stage or isinstance(event, events.TrialClosed)) and trial_id in self._stages:
            self._counts[self._stages.pop(trial_id)] -= 1
        if stage:
            self._stages[trial_id] = stage
            self._counts[stage] += 1

    def __rich__(self) -> str:
        now = ", ".join(f"{number} {stage}" for stage, number in self._counts.items() if number)
        return f"  {count(self._calls, 'tool call')} so far. In flight: {now or 'none'}"


class _Status:
    def __init__(self, batch: Batch) -> None:
        self._batch = batch
        self._began = time.monotonic()
        self._carried_over = self.done
        self._errors: Counter[str] = Counter()
        self._messages: set[str] = set()

    @property
    def done(self) -> int:
        return self._batch.tally.trials + self._batch.skipped

    def line(self) -> str:
        tally, total = self._batch.tally, len(self._batch.plan)
        rate = "-" if tally.pass_at_1 is None else f"{tally.pass_at_1:.0%}"
        left = "?"
        if made := self.done - self._carried_over:
            left = str(timedelta(seconds=round((time.monotonic() - self._began) / made * (total - self.done))))
        return f"{self.done}/{total} trials, pass rate {rate}, errors {tally.errored}, time left {left}"

    def report_error(self, trial: Trial) -> None:
        failure = trial.thinkingbox.failure
        # A fatal fault is said once, when the run stops.
        if not failure or failure.fatal or failure.message in self._messages:
            return
        self._errors[failure.party] += 1
        if self._errors[failure.party] <= _ERRORS_SHOWN:
            self._messages.add(failure.message)
            log.warning("%s: %s error. %s", trial.uid, party_of(trial).replace("_", " "), failure.message[:1500])


@contextmanager
def showing_progress(batch: Batch, *, bar: bool = True, lines: bool = True) -> Iterator[None]:
    status = _Status(batch)
    batch.observers.append(lambda trial, fresh: status.report_error(trial))
    if bar and sys.stderr.isatty():
        from rich.console import Console, Group
        from rich.live import Live
        from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn

        activity = _Activity()
        batch.runner.observers.append(activity.observe)
        console = Console(stderr=True, markup=False, highlight=False, emoji=False)
        shown = Progress(SpinnerColumn(), BarColumn(), TextColumn("{task.description}", markup=False), console=console)
        with Live(Group(shown, activity), console=console, transient=True, refresh_per_second=4, redirect_stdout=False):
            row = shown.add_task(status.line(), total=len(batch.plan), completed=status.done)
            batch.observers.append(lambda *_: shown.update(row, completed=status.done, description=status.line()))
            yield
        return
    due = time.monotonic()

    def print_line(trial: Trial, fresh: bool) -> None:
        nonlocal due
        if time.monotonic() >= due or status.done == len(batch.plan):
            due = time.monotonic() + _LINE_SECONDS
            log.info("%s", status.line())

    if lines:
        batch.observers.append(print_line)
    yield
