"""`--tb-approve` and `--tb-pick`. Under xdist each test writes its own file, and its words travel in its report."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from thinkingbox.api.gates import APPROVE, Gate

if TYPE_CHECKING:
    from thinkingbox.api.arguments import Agent, Options
    from thinkingbox.api.evaluation import Evaluations
    from thinkingbox.core.task import Task
    from thinkingbox.core.trial import Trial

_SHOWN = "thinkingbox_approval"


class Approver:
    def __init__(self, config: pytest.Config) -> None:
        self._config, self._picks = config, list[str](config.getoption("tb_pick"))
        self._is_on = config.getoption("tb_approve") or bool(self._picks)
        self._shown: list[str] = []
        self._used: set[str] = set()
        self._clashes: dict[pytest.Item, str] = {}
        self._owners: dict[Path, pytest.Item] = {}

    @pytest.hookimpl(wrapper=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> Any:
        """Tasks that were left out by `-k` still own their files."""
        first: dict[Path, tuple[pytest.Item, Task]] = {}
        for item, task, path in _approved(items):
            other, its = first.setdefault(path, (item, task))
            if (its.query, its.init, list(its.scenario.world_state)[:1]) != (
                task.query,
                task.init,
                list(task.scenario.world_state)[:1],
            ):
                problem = f"{other.nodeid} and {item.nodeid} are different tasks, and both have {path}."
                self._clashes |= dict.fromkeys([other, item], f"{problem} Give each a `uid` of its own.")
        result = yield
        for item, _, path in _approved(items) if self._is_on else ():
            if (owner := self._owners.setdefault(path, item)) is item:
                vars(item)[APPROVE] = partial(self._approve, item)
            else:
                item.add_marker(pytest.mark.skip(f"{owner.nodeid} approves this task."))
        return result

    def pytest_runtest_call(self, item: pytest.Item) -> None:
        if item in self._clashes:
            pytest.fail(self._clashes[item], pytrace=False)

    def _approve(
        self,
        item: pytest.Item,
        on: "Evaluations",
        agent: "Agent",
        task: "Task",
        repeat: int,
        options: "Options",
        finished: "list[Trial]",
    ) -> None:
        """A variant that was shown is taken from pytest's cache, and otherwise has to turn up again."""
        from thinkingbox.api.approving import Disagreement, approve, keep
        from thinkingbox.core.text import printable
        from thinkingbox.grading.expectation.approved import file_of

        cache, key = getattr(self._config, "cache", None), f"thinkingbox/variants/{_digest(str(file_of(task)))}"
        shown = cache.get(key, {}) if cache else {}
        picked: Sequence[str]
        if picked := [each for each in dict.fromkeys(self._picks) if each in shown]:
            said = keep(task, [shown[each] for each in picked], "picked")
        elif not self._config.getoption("tb_approve") and cache:
            pytest.skip("No variant of this task was picked.")
        else:
            try:
                said, picked = on.wait(approve(agent, task, repeat, self._picks, options, finished))
            except Disagreement as error:
                if cache:
                    cache.set(key, error.variants)
                raise
        vars(item)[_SHOWN] = [printable(said), list(picked)]

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Any:
        report = yield
        if shown := vars(item).pop(_SHOWN, None):
            vars(report)[_SHOWN] = shown
        return report

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if shown := vars(report).get(_SHOWN):
            self._shown.append(shown[0])
            self._used.update(shown[1])

    def _unused(self) -> list[str]:
        return [] if hasattr(self._config, "workerinput") else [each for each in self._picks if each not in self._used]

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self._unused() and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: "pytest.TerminalReporter") -> None:
        if self._shown:
            terminalreporter.section("approved")
            terminalreporter.line("\n\n".join(sorted(self._shown)))
        for each in self._unused():
            terminalreporter.line(f"--tb-pick {each}: no such variant was kept. Run with --tb-approve to see them.")


def _approved(items: list[pytest.Item]) -> "list[tuple[pytest.Item, Task, Path]]":
    gated = [item for item in items if Gate.of(getattr(item, "function", None))]
    if not gated:
        return []
    from thinkingbox.grading.expectation.approved import file_of

    tasks = ((item, item.callspec.params["task"]) for item in gated)  # type: ignore[attr-defined]
    return [(item, task, path) for item, task in tasks if (path := file_of(task))]


def _digest(text: str) -> str:
    import hashlib

    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]
