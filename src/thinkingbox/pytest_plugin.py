"""pytest's side of `thinkingbox.gate`: options, the closing score and the result file.

pytest loads this in every project of an environment, so it imports nothing of ours until a gate has run.
"""

import argparse
import sys
import weakref
from collections.abc import Callable, Generator, Sequence
from pathlib import Path
from types import FunctionType
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from thinkingbox.api.session import SessionResults
    from thinkingbox.core.trial import Trial

TRIALS: "pytest.StashKey[Sequence[Trial]]" = pytest.StashKey()

_WHERE = "thinkingbox_where"

_made: list[tuple[weakref.ref[Callable[..., None]], str]] = []
"""The gates made by the module or test in hand, and where."""


def expect_collection(gate: Callable[..., None], where: str) -> None:
    """A gate that nobody keeps runs nothing, which would look like a pass."""
    _made.append((weakref.ref(gate), where))
    vars(gate)[_WHERE] = where


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(
    collector: pytest.Collector,
) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
    _made.clear()
    report = yield
    _fail_if_a_gate_was_dropped(report)
    if report.passed and (where := _gate_in_a_test_case(collector)):
        advice = "pytest cannot run one in a unittest.TestCase. Move it to the module, or to a plain test class."
        _fail(report, where, advice)
    return report


def _gate_in_a_test_case(collector: pytest.Collector) -> str | None:
    unittest = sys.modules.get("unittest")
    if not (unittest and isinstance(collector, pytest.Class) and issubclass(collector.obj, unittest.TestCase)):
        return None
    members = (member for base in collector.obj.__mro__ for member in vars(base).values())
    return next((vars(each)[_WHERE] for each in members if type(each) is FunctionType and _WHERE in vars(each)), None)


def _fail_if_a_gate_was_dropped(report: pytest.CollectReport | pytest.TestReport) -> None:
    # Judged once, here: a skipped module's gates are freed whenever the collector next runs, in some other test.
    dropped = [where for gate, where in _made if gate() is None]
    _made.clear()
    if dropped and report.passed:
        advice = "Assign it to a name of its own in the module. Inside a test, use `evaluate(...).check()`."
        _fail(report, dropped[0], advice)


def _fail(report: pytest.CollectReport | pytest.TestReport, where: str, advice: str) -> None:
    report.outcome, report.longrepr = "failed", f"{where}: this gate never runs. {advice}"


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("thinkingbox").addoption
    add("--tb-repeat", type=_positive, metavar="N", help="Trials of each task, instead of each gate's own number.")
    add("--tb-agent", metavar="NAME", help="Test this agent instead, named as for `tb infer --model`.")
    add("--tb-results", type=Path, metavar="FILE", help="Keep the gates' trials in a JSONL file, for `tb report`.")


def pytest_configure(config: pytest.Config) -> None:
    if not hasattr(config, "workerinput"):
        config.pluginmanager.register(_Recorder(config.getoption("tb_results")), "thinkingbox-recorder")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    _fail_if_a_gate_was_dropped(report)
    if TRIALS in item.stash:
        from thinkingbox.results.records import as_line

        vars(report)["thinkingbox_trials"] = [as_line(trial).decode() for trial in item.stash[TRIALS]]
        del item.stash[TRIALS]
    return report


class _Recorder:
    def __init__(self, path: Path | None) -> None:
        self._results = _opened(path.expanduser().absolute()) if path else None

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if records := vars(report).pop("thinkingbox_trials", None):
            self._results = self._results or _opened(None)
            self._results.add(report.nodeid, records)

    def pytest_terminal_summary(self, terminalreporter: "pytest.TerminalReporter") -> None:
        for line in self._results.lines() if self._results else ():
            terminalreporter.line(line)

    def pytest_unconfigure(self) -> None:
        if self._results:
            self._results.close()


def _opened(path: Path | None) -> "SessionResults":
    from thinkingbox.api.session import SessionResults
    from thinkingbox.core.errors import ThinkingBoxError

    try:
        return SessionResults(path)
    except ThinkingBoxError as error:
        raise pytest.UsageError(f"--tb-results: {error}") from None


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError("give a whole number of at least 1")
    return int(text)
