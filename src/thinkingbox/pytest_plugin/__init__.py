"""pytest's side of `thinkingbox.gate`: options, progress, the closing score, the result file and the report.

pytest loads this in every project of an environment, so it imports almost nothing until a gate has run.
"""

import argparse
from collections.abc import Generator
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

from thinkingbox.api.gates import TRIALS, Gate
from thinkingbox.pytest_plugin.approving import Approver
from thinkingbox.pytest_plugin.collection import Finder
from thinkingbox.pytest_plugin.progress import Progress

if TYPE_CHECKING:
    from thinkingbox.pytest_plugin.session import SessionResults

_PLANNED: "pytest.StashKey[int]" = pytest.StashKey()


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("thinkingbox").addoption
    add("--tb-repeat", type=_positive, metavar="N", help="Trials of each task, instead of each gate's own number.")
    add("--tb-model", "--tb-agent", metavar="NAME", help="Test this agent instead, named as for `tb infer --model`.")
    add("--tb-cache", type=_absolute, metavar="DIR", help="Keep models' replies in this folder, and replay them.")
    add("--tb-cache-only", action="store_true", help="Ask no model: a reply that is not in the cache is an error.")
    add("--tb-results", type=_absolute, metavar="FILE", help="Keep the gates' trials in a JSONL file, for `tb report`.")
    add("--tb-report", type=_absolute, metavar="FILE", help="Write the gates' trials as an HTML report.")
    add("--tb-approve", action="store_true", help="Record what the agent does in tasks that expect `approved()`.")
    add("--tb-pick", action="append", default=[], metavar="ID", help="Approve this variant, of those that were shown.")


def pytest_configure(config: pytest.Config) -> None:
    config.pluginmanager.register(Finder(), "thinkingbox-finder")
    config.pluginmanager.register(Approver(config), "thinkingbox-approver")
    config.pluginmanager.register(Progress(config), "thinkingbox-progress")
    if not hasattr(config, "workerinput"):
        config.pluginmanager.register(_Recorder(config), "thinkingbox-recorder")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    if trials := vars(item).pop(TRIALS, None):
        from thinkingbox.pytest_plugin.session import would_pass_a_lie
        from thinkingbox.results.records import as_line

        vars(report)["thinkingbox_trials"] = [as_line(trial).decode() for trial in trials]
        vars(report)["thinkingbox_planned"] = _planned(item.session)
        task = vars(item)["callspec"].params["task"]
        vars(report)["thinkingbox_unread"] = would_pass_a_lie(task, trials)
    return report


def _planned(session: pytest.Session) -> int:
    """The trials of the gates that were chosen."""
    if _PLANNED not in session.stash:
        gates = (Gate.of(getattr(item, "function", None)) for item in session.items)
        repeat = session.config.getoption("tb_repeat")
        session.stash[_PLANNED] = sum(repeat or gate.repeat for gate in gates if gate)
    return session.stash[_PLANNED]


class _Recorder:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._results = self._opened() if config.getoption("tb_results") or config.getoption("tb_report") else None

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if records := vars(report).pop("thinkingbox_trials", None):
            self._results = self._results or self._opened()
            self._results.add(report.nodeid, records, vars(report)["thinkingbox_planned"])
            self._results.unread += [report.nodeid] * vars(report)["thinkingbox_unread"]

    def _opened(self) -> "SessionResults":
        from thinkingbox.pytest_plugin.session import SessionResults

        results = SessionResults(self._config.getoption("tb_results"), self._config.getoption("tb_report"))
        self._config.pluginmanager.register(results, "thinkingbox-results")
        return results


def _absolute(text: str) -> Path:
    """Tests may change the working directory."""
    return Path(text).expanduser().absolute()


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError("give a whole number of at least 1")
    return int(text)
