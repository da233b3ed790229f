"""pytest's side of `thinkingbox.gate`: options, the closing score and the result file.

pytest loads this in every project of an environment, so it imports nothing of ours until a gate has run.
"""

import argparse
import sys
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from types import FrameType, FunctionType, MethodType
from typing import TYPE_CHECKING, Any, cast

import pytest

if TYPE_CHECKING:
    from thinkingbox.api.session import SessionResults
    from thinkingbox.core.trial import Trial

TRIALS: "pytest.StashKey[Sequence[Trial]]" = pytest.StashKey()

_PLANNED: "pytest.StashKey[int]" = pytest.StashKey()
_MADE = "thinkingbox_gate"
_ADVICE = (
    "Assign it to a name of its own in a test module or a `Test...` class, and not in a list or a dict. "
    "Inside a test, use `evaluate(...).check()`."
)


class Made:
    """A gate that pytest has yet to find. One that it never finds runs nothing, which would look like a pass."""

    def __init__(self, caller: FrameType, repeat: int) -> None:
        self.where = f"{caller.f_code.co_filename}:{caller.f_lineno}"
        self.repeat = repeat
        self.is_found = False
        while caller.f_code.co_name != "<module>" and caller.f_back:
            caller = caller.f_back
        self.module = Path(caller.f_code.co_filename).resolve()
        """The file whose top-level code was running."""
        self.names = caller.f_globals

    def attach(self, gate: Callable[..., None]) -> None:
        vars(gate)[_MADE] = self
        _made.append(self)

    @staticmethod
    def of(value: object) -> "Made | None":
        function = cast(MethodType, value).__func__ if type(value) in (MethodType, staticmethod) else value
        return vars(function).get(_MADE) if type(function) is FunctionType else None

    def is_excused(self, collected: Mapping[Path, object], *, is_partial: bool) -> bool:
        """It is in a second copy of a test module, or a helper offers it to modules that this session left out."""
        if self.module in collected:
            return vars(collected[self.module]) is not self.names
        return is_partial and self.module.name != "conftest.py" and self in _gates_in(self.names.values())


_made: list[Made] = []


def _gates_in(values: Iterable[object], seen: tuple[type, ...] = ()) -> Iterator[Made]:
    """Also those of the classes among them."""
    for value in list(values):
        if made := Made.of(value):
            yield made
        elif issubclass(type(value), type) and value not in seen:
            kind = cast(type, value)
            yield from _gates_in((each for base in kind.__mro__[:-1] for each in vars(base).values()), (*seen, kind))


class _Finder:
    """Fails the session, or the test in hand, for each gate that it made and pytest did not collect."""

    def __init__(self) -> None:
        self._modules: dict[Path, object] = {}
        self._unopened: dict[str, pytest.Class] = {}
        self._has_skipped = False

    @pytest.hookimpl(wrapper=True)
    def pytest_pycollect_makeitem(self, collector: pytest.Collector, obj: object) -> Generator[None, Any, Any]:
        found = yield
        if _made:
            if isinstance(collector, pytest.Module) and collector.obj not in self._modules.values():
                self._modules[collector.path.resolve()] = collector.obj
            if found and (made := Made.of(obj)):
                made.is_found = True
            elif isinstance(found, pytest.Class):
                self._unopened[found.nodeid] = found
        return found

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        earlier = len(_made)
        report = yield
        if report.passed and (made := _gate_in_a_test_case(collector)):
            advice = "pytest cannot run one in a unittest.TestCase. Move it to the module, or to a plain test class."
            _fail(report, made, advice)
        if report.passed:
            self._unopened.pop(collector.nodeid, None)
        else:
            self._has_skipped = True
            del _made[earlier:]
        return report

    def pytest_collection_modifyitems(self, session: pytest.Session, config: pytest.Config) -> None:
        if not _made:
            return
        # Naming one test leaves the classes beside it uncollected.
        left_out = set(_gates_in(each.obj for each in self._unopened.values()))
        narrowed = any(config.getoption(name, None) for name in ("file_or_dir", "ignore", "ignore_glob", "lf"))
        is_partial = narrowed or self._has_skipped or config.invocation_params.dir != config.rootpath
        lost = (made for made in _taken() if made not in left_out)
        lines = {made.where: made for made in lost if not made.is_excused(self._modules, is_partial=is_partial)}
        for where, made in lines.items():
            report = pytest.CollectReport(where, "passed", None, [])
            _fail(report, made, _ADVICE)
            session.ihook.pytest_collectreport(report=report)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        for made in _taken():
            if report.passed and not made.is_excused(self._modules, is_partial=True):
                _fail(report, made, _ADVICE)
        return report


def _taken() -> list[Made]:
    lost = [made for made in _made if not made.is_found]
    _made.clear()
    return lost


def _gate_in_a_test_case(collector: pytest.Collector) -> Made | None:
    unittest = sys.modules.get("unittest")
    if _made and unittest and isinstance(collector, pytest.Class) and issubclass(collector.obj, unittest.TestCase):
        return next(_gates_in([collector.obj]), None)
    return None


def _fail(report: pytest.CollectReport | pytest.TestReport, made: Made, advice: str) -> None:
    report.outcome, report.longrepr = "failed", f"{made.where}: this gate never runs. {advice}"


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("thinkingbox").addoption
    add("--tb-repeat", type=_positive, metavar="N", help="Trials of each task, instead of each gate's own number.")
    add("--tb-agent", metavar="NAME", help="Test this agent instead, named as for `tb infer --model`.")
    add("--tb-results", type=Path, metavar="FILE", help="Keep the gates' trials in a JSONL file, for `tb report`.")


def pytest_configure(config: pytest.Config) -> None:
    config.pluginmanager.register(_Finder(), "thinkingbox-finder")
    if not hasattr(config, "workerinput"):
        config.pluginmanager.register(_Recorder(config.getoption("tb_results")), "thinkingbox-recorder")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    if TRIALS in item.stash:
        from thinkingbox.results.records import as_line

        vars(report)["thinkingbox_trials"] = [as_line(trial).decode() for trial in item.stash[TRIALS]]
        vars(report)["thinkingbox_planned"] = _planned(item.session)
        del item.stash[TRIALS]
    return report


def _planned(session: pytest.Session) -> int:
    """The trials of the gates that were chosen."""
    if _PLANNED not in session.stash:
        gates = (Made.of(getattr(item, "function", None)) for item in session.items)
        repeat = session.config.getoption("tb_repeat")
        session.stash[_PLANNED] = sum(repeat or made.repeat for made in gates if made)
    return session.stash[_PLANNED]


class _Recorder:
    def __init__(self, path: Path | None) -> None:
        self._results = _opened(path.expanduser().absolute()) if path else None

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if records := vars(report).pop("thinkingbox_trials", None):
            self._results = self._results or _opened(None)
            self._results.add(report.nodeid, records, vars(report)["thinkingbox_planned"])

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
