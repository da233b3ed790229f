"""The trials of a whole pytest session. Under xdist they travel in test reports, and only the controller writes."""

import uuid
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from thinkingbox.analysis.tally import Tally
from thinkingbox.api.results import score_line
from thinkingbox.core import jsonio
from thinkingbox.core.errors import InputError, ThinkingBoxError
from thinkingbox.core.task import Task
from thinkingbox.core.text import printable
from thinkingbox.core.trial import RunPlan, Trial
from thinkingbox.grading.words.rules import Words
from thinkingbox.results.journal import Journal, is_yaml


def would_pass_a_lie(task: Task, trials: Iterable[Trial]) -> bool:
    """Nothing is to change and nothing read the replies, so an agent that only claims success passes."""
    expect = task.expect if isinstance(task.expect, dict) else {}
    if not expect.get("refusal") or expect.get("checks") or task.test_code or Words.of(task).is_declared:
        return False
    passed = (trial.thinkingbox for trial in trials if trial.outcome == "pass")
    return any(not (details.claims_checked or details.scripted) for details in passed)


class SessionResults:
    def __init__(self, path: Path | None, report: Path | None) -> None:
        """The file is locked at once, and an earlier one is moved aside only when there is a trial to write."""
        self._path, self._report, self._files = path, report, ExitStack()
        if report and (report.suffix.lower() not in (".html", ".htm") or report == path or not report.parent.is_dir()):
            raise pytest.UsageError(f"--tb-report: {report} must be an .html file of its own, in a folder that exists.")
        if report and not path:
            path = Path(self._files.enter_context(TemporaryDirectory()), "results.jsonl")
        try:
            if path and is_yaml(path):
                raise InputError(f"{path}: give the file the suffix .jsonl.")
            self._journal = self._files.enter_context(Journal(path)) if path else None
        except ThinkingBoxError as error:
            raise pytest.UsageError(f"--tb-results: {error}") from None
        self._id = uuid.uuid4().hex
        self._tally = Tally()
        self._owners: dict[str, str] = {}
        self._notes: list[str] = []
        self.unread: list[str] = []
        """The tests that would pass a lie."""

    def add(self, test: str, records: Iterable[str], planned: int) -> None:
        """`planned` counts the trials of every gate that the session is to run."""
        journal = self._journal
        if journal and not journal.has_begun:
            if aside := journal.move_aside():
                self._notes.append(f"The earlier {journal.path} is kept as {aside}.")
            journal.begin()
        for record in records:
            trial = Trial.model_validate(jsonio.loads(record))
            trial.thinkingbox.plan = RunPlan(id=self._id, trials=max(planned, 1))
            # One task in two gates is two measurements, perhaps of two agents.
            if self._owners.setdefault(trial.uid, test) != test:
                trial.uid = test
            if journal:
                journal.append(self._tally.trials, trial)
            self._tally.add(trial)

    def pytest_sessionfinish(self) -> None:
        if self._report and self._journal and self._tally.trials:
            from thinkingbox.report.page import write_report

            try:
                write_report([self._journal.path], self._report, unkept=None if self._path else "pytest")
                self._notes.append(f"Report: {self._report}")
            except (ThinkingBoxError, OSError) as error:
                self._notes.append(f"The report was not written. {error}")

    def pytest_terminal_summary(self, terminalreporter: "pytest.TerminalReporter") -> None:
        if self._tally.trials:
            kept = [f"Results: {self._path}"] if self._path else []
            for line in [f"thinkingbox: {score_line(self._tally)}", *self._unread_note(), *self._notes, *kept]:
                terminalreporter.line(line)

    def _unread_note(self) -> list[str]:
        if not self.unread:
            return []
        first, *others = (printable(test.partition("::")[2]) for test in self.unread)
        return [
            f"{first}{f' and {len(others):,} more' if others else ''} would also pass an agent that falsely says it "
            'acted. Give a refusal `claims`, as in claims={"refunds": ["refund"]}, or `tells`.'
        ]

    def pytest_unconfigure(self) -> None:
        self._files.close()
