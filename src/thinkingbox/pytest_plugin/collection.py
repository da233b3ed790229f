"""Finding the gates that pytest did not collect."""

import sys
from collections.abc import Generator, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, cast

import pytest

from thinkingbox.api.gates import Gate, unchecked

_ADVICE = (
    "Assign it to a name of its own in a test module or a `Test...` class, and not in a list or a dict. "
    "Inside a test, use `evaluate(...).check()`."
)


def _is_excused(gate: Gate, collected: Mapping[Path, object], *, is_partial: bool) -> bool:
    """It is in a second copy of a test module, or a helper offers it to modules that this session left out."""
    if gate.module in collected:
        return vars(collected[gate.module]) is not gate.names
    return is_partial and gate.module.name != "conftest.py" and gate in _gates_in(gate.names.values())


def _gates_in(values: Iterable[object], seen: tuple[type, ...] = ()) -> Iterator[Gate]:
    """Also those of the classes among them."""
    for value in list(values):
        if gate := Gate.of(value):
            yield gate
        elif issubclass(type(value), type) and value not in seen:
            kind = cast(type, value)
            yield from _gates_in((each for base in kind.__mro__[:-1] for each in vars(base).values()), (*seen, kind))


class Finder:
    """Fails the session, or the test in hand, for each gate that it made and pytest did not collect."""

    def __init__(self) -> None:
        self._modules: dict[Path, object] = {}
        self._unopened: dict[str, pytest.Class] = {}
        self._has_skipped = False

    @pytest.hookimpl(wrapper=True)
    def pytest_pycollect_makeitem(self, collector: pytest.Collector, obj: object) -> Generator[None, Any, Any]:
        found = yield
        if unchecked:
            if isinstance(collector, pytest.Module) and collector.obj not in self._modules.values():
                self._modules[collector.path.resolve()] = collector.obj
            if found and (gate := Gate.of(obj)):
                gate.is_found = True
            elif isinstance(found, pytest.Class):
                self._unopened[found.nodeid] = found
        return found

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        earlier = len(unchecked)
        report = yield
        if report.passed and (gate := _gate_in_a_test_case(collector)):
            advice = "pytest cannot run one in a unittest.TestCase. Move it to the module, or to a plain test class."
            _fail(report, gate, advice)
        if report.passed:
            self._unopened.pop(collector.nodeid, None)
        else:
            self._has_skipped = True
            del unchecked[earlier:]
        return report

    def pytest_collection_modifyitems(self, session: pytest.Session, config: pytest.Config) -> None:
        if not unchecked:
            return
        # Naming one test leaves the classes beside it uncollected.
        left_out = set(_gates_in(each.obj for each in self._unopened.values()))
        narrowed = any(config.getoption(name, None) for name in ("file_or_dir", "ignore", "ignore_glob", "lf"))
        is_partial = narrowed or self._has_skipped or config.invocation_params.dir != config.rootpath
        lost = (gate for gate in _taken() if gate not in left_out)
        lines = {gate.where: gate for gate in lost if not _is_excused(gate, self._modules, is_partial=is_partial)}
        for where, gate in lines.items():
            report = pytest.CollectReport(where, "passed", None, [])
            _fail(report, gate, _ADVICE)
            session.ihook.pytest_collectreport(report=report)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        for gate in _taken():
            if report.passed and not _is_excused(gate, self._modules, is_partial=True):
                _fail(report, gate, _ADVICE)
        return report


def _taken() -> list[Gate]:
    lost = [gate for gate in unchecked if not gate.is_found]
    unchecked.clear()
    return lost


def _gate_in_a_test_case(collector: pytest.Collector) -> Gate | None:
    unittest = sys.modules.get("unittest")
    if unchecked and unittest and isinstance(collector, pytest.Class) and issubclass(collector.obj, unittest.TestCase):
        return next(_gates_in([collector.obj]), None)
    return None


def _fail(report: pytest.CollectReport | pytest.TestReport, gate: Gate, advice: str) -> None:
    report.outcome, report.longrepr = "failed", f"{gate.where}: this gate never runs. {advice}"
