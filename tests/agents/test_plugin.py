import re
import subprocess
import sys
from importlib.metadata import entry_points
from xml.etree import ElementTree

import pytest

from thinkingbox.results.reader import read_trials

GATES = """
import itertools
import pytest
import thinkingbox as tb

notes = tb.World("notes", schema="CREATE TABLE notes (body TEXT)")
counters = {word: itertools.count() for word in ("steady", "flaky", "outage")}

@notes.tool
def add(world, body: str):
    "Save a note."
    world.notes.insert(body=body)

@pytest.fixture(autouse=True)
def _setting(monkeypatch):
    monkeypatch.setenv("BODY", "milk")

def respond(turn):
    import os
    is_first = next(counters[turn.message]) == 0
    if is_first and turn.message == "outage":
        raise tb.Unavailable("Overloaded.")
    return turn.tools["add"](body="silk" if is_first and turn.message == "flaky" else os.environ["BODY"])

tasks = [tb.world_task(notes, word, uid=word, reference=[("add", {"body": "milk"})]) for word in counters]
test_strict = tb.gate(respond, tasks[:2], repeat=4)
lenient = tb.gate(lambda turn: respond(turn), [tasks[0], tasks[2]], repeat=4, threshold=0.5)
"""


@pytest.fixture
def gates(tmp_path):
    (tmp_path / "test_gates.py").write_text(GATES)


def test_a_task_is_a_test_under_xdist_with_junit_and_kept_results(gates, run_pytest, tmp_path, tb):
    (tmp_path / "kept.jsonl").write_text("earlier\n")
    shown = run_pytest("-p", "xdist", "-n", 2, "--junitxml=junit.xml", "--tb-results=kept.jsonl", code=1)

    cases = {case.get("name"): case for case in ElementTree.parse(tmp_path / "junit.xml").iter("testcase")}
    failures = {name: case.findtext("failure") for name, case in cases.items()}
    assert failures["test_strict[steady]"] is failures["lenient[steady]"] is None
    assert '"silk"' in failures["test_strict[flaky]"]
    assert "none may error" in failures["lenient[outage]"] and "Overloaded." in failures["lenient[outage]"]
    counts = {each.get("name"): each.get("value") for each in cases["lenient[outage]"].iter("property")}
    assert counts == {"trials_passed": "3", "trials_failed": "0", "trials_errored": "1"}
    assert "thinkingbox: 14 of 16 trials passed, 1 errored; pass^4 50% over 4 tasks." in shown
    assert len(list(read_trials(tmp_path / "kept.jsonl"))) == 16
    assert (tmp_path / "kept.1.jsonl").read_text() == "earlier\n"
    assert "silk" in tb("pp", "kept.jsonl", "--first-failure").stdout


def test_tests_are_chosen_with_k_and_options_replace_the_gates_own(gates, run_pytest):
    shown = run_pytest("-k", "flaky", "--tb-repeat", 2, "--tb-agent", "builtin:reference")
    assert "2 of 2 trials passed" in shown and "1 passed, 3 deselected" in shown


def test_a_refusal_that_would_pass_a_lie_is_named(tmp_path, run_pytest):
    (tmp_path / "test_refusals.py").write_text("""
import thinkingbox as tb

shop = tb.World("shop", schema="CREATE TABLE refunds (cents INTEGER)")
rules = {"read": {"claims": {"refunds": ["refund"]}}, "told": {"tells": "no"}, "bare": {}, "other": {}}
tasks = [tb.world_task(shop, "Refund it.", uid=uid, expect=tb.Expect(refusal=True, **rules[uid])) for uid in rules]
test_agent = tb.gate(lambda turn: "No.", tasks, repeat=1)
""")
    assert "\ntest_agent[bare] and 1 more would also pass an agent that falsely says it acted." in run_pytest()


def test_a_set_up_error_fails_the_test_with_no_traceback(gates, run_pytest):
    shown = run_pytest("-k", "flaky", "--tb-model", "command:no-such-program", code=1)
    assert "there is no program no-such-program" in shown and "evaluation.py" not in shown


def test_a_result_file_that_cannot_be_written_is_refused_before_any_trial(gates, run_pytest):
    assert "there is no folder" in run_pytest("--tb-results", "missing/kept.jsonl", code=4)


def test_a_project_with_no_gate_pays_for_a_few_small_modules(tmp_path):
    assert entry_points(group="pytest11")["thinkingbox"].value == "thinkingbox.pytest_plugin"
    (tmp_path / "test_plain.py").write_text("def test_plain(): pass\n")

    def modules(*words):
        code = f"import pytest, sys; assert pytest.main({list(words)}) == 0; print(*sys.modules, file=sys.stderr)"
        done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True, check=True)
        return set(done.stderr.split())

    added = {name.removeprefix("thinkingbox.") for name in modules("-p", "thinkingbox") - modules()}
    assert added == {
        "thinkingbox",
        "api",
        "api.gates",
        "pytest_plugin",
        "pytest_plugin.approving",
        "pytest_plugin.collection",
        "pytest_plugin.progress",
    }


def test_a_gate_runs_in_a_test_class(run_pytest, tmp_path):
    in_class = "class TestNotes:\n    test_inside = tb.gate(lambda turn: 'No.', tasks[0], repeat=1)\n"
    (tmp_path / "test_gates.py").write_text(GATES + in_class)

    assert "missing insert" in run_pytest("-k", "inside", code=1)


@pytest.mark.parametrize(
    ("code", "status"),
    [
        ("tb.gate(respond, tasks)", 2),
        ("test_twice = tb.gate(respond, tasks); test_twice = tb.gate(respond, tasks[0])", 2),
        ("test_each = [tb.gate(respond, task) for task in tasks]", 2),
        ("test_each = {'all': tb.gate(respond, tasks)}", 2),
        ("class Notes: test_it = tb.gate(respond, tasks)", 2),
        ("class TestNotes: test_it = tb.gate(respond, tasks); __init__ = lambda self: None", 2),
        ("def test_inside(): assert tb.gate(respond, tasks)", 1),
        ("def test_inside(kept=[]): kept.append(tb.gate(respond, tasks))", 1),
    ],
)
def test_a_gate_that_would_never_run_is_a_failure(run_pytest, tmp_path, code, status):
    (tmp_path / "test_gates.py").write_text(GATES + code)

    line = GATES.count("\n") + 1
    assert f"test_gates.py:{line}: this gate never runs" in run_pytest("-k", "inside", code=status)


@pytest.mark.parametrize("name", ["test_inside", "inside"])
def test_a_gate_in_a_unittest_case_is_refused(run_pytest, tmp_path, name):
    case = f"import unittest\nclass Notes(unittest.TestCase): {name} = tb.gate(respond, tasks)"
    (tmp_path / "test_gates.py").write_text(GATES + case)

    line = GATES.count("\n") + 2
    assert f"test_gates.py:{line}: this gate never runs. pytest cannot run one in a unittest" in run_pytest(code=2)


def test_an_ordinary_unittest_case_is_left_alone(run_pytest, tmp_path):
    (tmp_path / "test_plain.py").write_text("import unittest\nclass Plain(unittest.TestCase):\n  def test_it(_): pass")

    assert "1 passed" in run_pytest("test_plain.py")


def test_the_gates_of_a_skipped_module_fail_no_other_test(run_pytest, tmp_path):
    (tmp_path / "test_gates.py").write_text(GATES + "pytest.importorskip('no_such_sdk')")
    (tmp_path / "test_other.py").write_text("import gc\ndef test_other(): gc.collect()")

    assert "1 passed, 1 skipped" in run_pytest()


def test_a_gate_in_a_list_fails_the_session_under_xdist(run_pytest, tmp_path):
    (tmp_path / "test_gates.py").write_text(GATES + "test_each = [tb.gate(respond, tasks)]")

    assert "this gate never runs" in run_pytest("-p", "xdist", "-n", 1, "-k", "strict and steady", code=1)


def test_a_gate_in_conftest_is_refused(run_pytest, tmp_path):
    (tmp_path / "conftest.py").write_text(GATES)
    (tmp_path / "test_plain.py").write_text("def test_plain(): pass")

    assert "this gate never runs" in run_pytest("test_plain.py", code=2)


def test_a_helpers_gate_must_be_imported_by_some_test_module(run_pytest, tmp_path):
    (tmp_path / "helper.py").write_text(GATES)
    (tmp_path / "test_one.py").write_text("from helper import test_strict")

    assert "this gate never runs" in run_pytest("--collect-only", code=2)
    (tmp_path / "test_two.py").write_text("from helper import lenient")
    assert "4 tests collected" in run_pytest("--collect-only")
    assert "2 tests collected" in run_pytest("--collect-only", "test_one.py")


def test_choosing_one_test_is_no_fault_of_the_gates_beside_it(run_pytest, tmp_path):
    classes = "class Base: test_it = tb.gate(respond, tasks)\nclass TestOuter:\n  class TestInner(Base): pass"
    (tmp_path / "test_gates.py").write_text(GATES + classes)

    assert "2 tests collected" in run_pytest("--collect-only", "test_gates.py::lenient")


def test_the_results_of_a_session_that_stopped_early_pass_no_floor(gates, run_pytest, tb):
    run_pytest("-x", "--tb-results=kept.jsonl", code=1)

    assert "lacks 8 planned trials" in tb("agg", "kept.jsonl", "--fail-under", "0.5", code=1).stderr


def test_a_second_copy_of_a_test_module_is_no_fault(gates, run_pytest, tmp_path):
    (tmp_path / "test_again.py").write_text("import runpy\ntasks = runpy.run_path('test_gates.py')['tasks']")

    assert "4 tests collected" in run_pytest("--collect-only")


@pytest.mark.parametrize("workers", [[], ["-p", "xdist", "-n", 1]])
def test_a_long_gate_shows_its_progress_and_the_report_is_written(gates, run_pytest, tmp_path, workers):
    (tmp_path / "conftest.py").write_text(
        "from thinkingbox.agents.workers import _busy_threads\n"
        "from thinkingbox.pytest_plugin import progress\n"
        "progress.SECONDS = 0.001\n"
        "before = set()\n"
        "def pytest_runtest_setup(): before.update(thread for thread, *_ in _busy_threads())\n"
        "def pytest_pyfunc_call(): assert {thread for thread, *_ in _busy_threads()} <= before\n"
    )
    shown = run_pytest(*workers, "-k", "strict and steady", "--tb-report=gate.html")

    assert "test_strict[steady]: 0/4 trials after 0 s, 0 passed, 0 failed, 0 errored" in shown
    assert f"Report: {tmp_path / 'gate.html'}" in shown
    assert "4 passed, 0 failed" in (tmp_path / "gate.html").read_text()
    assert not list(tmp_path.glob("*.jsonl"))


def test_the_report_never_takes_the_place_of_results(gates, run_pytest):
    assert "must be an .html file" in run_pytest("--tb-report=kept.jsonl", code=4)


UNNAMED = """
import os, sqlite3
import thinkingbox as tb

notes = tb.World("notes", schema=f"CREATE TABLE notes (body TEXT, made TEXT {os.environ['MADE']})")

def respond(turn):
    print(file=open("paid", "a"))
    with sqlite3.connect(turn.database_path) as db:
        db.execute("INSERT INTO notes VALUES (?, datetime())", [turn.message])
    return "Saved."

expect = tb.Expect(changes=[tb.insert("notes", body="milk")])
tasks = [tb.world_task(notes, word, uid=word, expect=expect) for word in ("milk", "silk")]
test_agent = tb.gate(respond, tasks, repeat=8, concurrency=1)
"""


def test_an_insert_that_lacks_a_required_column_is_refused_before_any_trial(tb, tmp_path):
    fine = 'tasks.insert(0, tb.world_task(notes, "rum", uid="fine", expect=tb.Expect(refusal=True)))\n'
    (tmp_path / "notes.py").write_text(UNNAMED.replace("test_agent =", f"{fine}test_agent ="))
    words = "infer", "--suite", "notes.py", "--model", "python:notes.py:respond", "-o", "r.jsonl"

    assert 'tb.insert("notes", body="milk", rest=tb.anything())' in tb(*words, env={"MADE": "NOT NULL"}, code=1).stderr
    assert not (tmp_path / "paid").exists()


def test_a_gate_stops_when_only_columns_that_the_task_does_not_name_differ(run_pytest, tmp_path):
    (tmp_path / "test_notes.py").write_text(UNNAMED)
    shown = run_pytest(code=1, env={"MADE": ""})

    assert "The gate stopped after 3 of 8 trials" in shown and "made=tb.from_now()" in shown
    assert "Every trial must pass. 0 of 8 trials passed" in shown
    assert len((tmp_path / "paid").read_text()) == 3 + 8


def test_an_approval_shows_its_progress(run_pytest, tmp_path):
    (tmp_path / "conftest.py").write_text("from thinkingbox.pytest_plugin import progress\nprogress.SECONDS = 0.05\n")
    (tmp_path / "test_notes.py").write_text(
        UNNAMED.replace("expect=expect", "expect=tb.approved()").replace(
            "    return", "    __import__('time').sleep(0.2)\n    return"
        )
    )
    shown = run_pytest("-k", "milk", "--tb-approve", "--tb-repeat", 3, env={"MADE": ""})

    assert re.search(r"test_agent\[milk\]: 2 trials after \d+ s, recording for approval", shown)
