"""Grading a result file again. Its destination is replaced whole or not at all, and no run's trials are lost."""

import asyncio
import logging
import shutil
from collections import deque
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from pathlib import Path

from thinkingbox.core.background import cancel_all
from thinkingbox.core.errors import InputError
from thinkingbox.core.task import Task
from thinkingbox.core.text import count
from thinkingbox.core.trial import Failure, Trial
from thinkingbox.files.atomic import atomic_write
from thinkingbox.files.text import read_lines
from thinkingbox.files.yaml import dump_yaml
from thinkingbox.fingerprints.digests import Fingerprints
from thinkingbox.results.journal import Journal
from thinkingbox.results.reader import metadata_path, read_trials
from thinkingbox.results.records import as_line, masked
from thinkingbox.sandbox import Sandbox
from thinkingbox.trial import Runner

log = logging.getLogger(__name__)


class Regrading:
    """An outage of the judge never replaces a verdict: that trial stays as it was, and is counted."""

    def __init__(
        self, sandbox: Sandbox, source: Path, task_of: Callable[[Trial], Task], *, size: int, allow_changes: bool
    ) -> None:
        self.regraded = self.changed = self.without_state = 0
        self.outages: list[Failure] = []
        self.test_errors: list[Failure] = []
        self._runner = Runner(sandbox)
        self._source = source
        self._task_of = task_of
        self._size = size
        self._trials = _survey(source, task_of, None if allow_changes else self._runner.fingerprints)

    async def write(self, output: Path | None, observe: Callable[[Trial], None] | None) -> None:
        """With no `output`, the new verdicts go into the source."""
        encode = _encoder(self._source, output, is_single=self._trials == 1)
        with Journal(output or self._source) as destination:
            if output and not _is_a_verdict(destination.path) and (aside := destination.move_aside()):
                log.info("The earlier %s is kept as %s.", output, aside)
            with atomic_write(destination.path) as file, self._runner.fingerprints.inputs.watching():
                async with self._runner.sandbox:
                    async for trial in self._regraded():
                        file.write(encode(trial))
                        if observe:
                            observe(trial)
        if output and self._trials > 1:
            _copy_metadata(self._source, destination.path)

    async def _regraded(self) -> AsyncIterator[Trial]:
        """Every trial, in the order of the file."""
        window: deque[asyncio.Task[Trial]] = deque()
        try:
            for trial in read_trials(self._source):
                window.append(asyncio.create_task(self._regrade(trial)))
                if len(window) >= self._size:
                    yield await window.popleft()
            while window:
                yield await window.popleft()
        finally:
            await cancel_all(window)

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
        self._runner.fingerprints.inputs.record_in(fresh)
        self.regraded += 1
        self.changed += fresh.outcome != trial.outcome
        return fresh


def _survey(source: Path, task_of: Callable[[Trial], Task], fingerprints: Fingerprints | None) -> int:
    """Count the trials, and refuse before any is graded if one has lost its test or ran another task than today's."""
    trials = gradable = 0
    changed: dict[str, None] = {}
    for trial in read_trials(source):
        trials += 1
        if trial.can_be_graded_again:
            gradable += 1
            task = task_of(trial)
            # Applying another task's test with --name is deliberate.
            recorded = trial.thinkingbox.fingerprints if task.uid == trial.uid else {}
            if fingerprints and {"task", "world"}.intersection(fingerprints.changed(task, recorded)):
                changed[trial.uid] = None
    if not trials:
        raise InputError(f"{source} holds no trials. Give a file written by `tb infer`.")
    if not gradable:
        raise InputError(
            f"{source} holds no state to grade: its trials broke, were stored with a password masked or a text "
            "shortened, or upstream ran them without --dump testcontext."
        )
    if changed:
        others = f", and in {count(len(changed) - 1, 'other task')}" if len(changed) > 1 else ""
        raise InputError(
            f"The header, scenario or world has changed since the run in {next(iter(changed))}{others}. "
            "The stored trials, and any expected state that they hold, belong to the earlier task. "
            "Run it again, or pass --allow-changes to grade them as they are."
        )
    return trials


def _copy_metadata(source: Path, output: Path) -> None:
    """It holds the plan, without which a gate could not tell that the run is unfinished."""
    original, copy = metadata_path(source), metadata_path(output)
    if not original.is_file():
        copy.unlink(missing_ok=True)
    elif original.resolve() != copy.resolve():
        shutil.copyfile(original, copy)


def _is_a_verdict(path: Path) -> bool:
    """As an earlier `--output` wrote it. That alone may be replaced."""
    with suppress(FileNotFoundError), path.open("rb") as file:
        return file.readline(100).rstrip() == b"test_result:"
    return False


def _encoder(source: Path, output: Path | None, *, is_single: bool) -> Callable[[Trial], bytes]:
    if not is_single or (output and output.suffix == ".jsonl"):
        return as_line
    if output:
        return lambda trial: dump_yaml(masked(trial).model_dump(include={"test_result"})).encode()
    is_json = next(filter(str.strip, read_lines(source))).lstrip().startswith("{")
    return as_line if is_json else lambda trial: dump_yaml(masked(trial).model_dump()).encode()
