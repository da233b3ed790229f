import json
from pathlib import Path
from xml.etree import ElementTree

import pytest

import thinkingbox as api
from tests.analysis.runs import record, records, save, write

notes = api.World("notes", schema="CREATE TABLE notes (body TEXT)")


def greets(turn):
    return "Hello."


def lines_of_a_run(folder, tasks=3, repeat=4, **options):
    quiet = [api.world_task(notes, "Hello.", uid=f"t{n}", expect=api.Expect(refusal=True)) for n in range(tasks)]
    api.evaluate(greets, quiet, repeat=repeat, output=folder / "run.jsonl", **options)
    return (folder / "run.jsonl").read_text().splitlines(keepends=True)


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    return [lines_of_a_run(tmp_path_factory.mktemp("run")) for _ in range(2)]


@pytest.mark.parametrize(
    ("pick", "options", "code", "says"),
    [
        (lambda a, b: a, [], 0, "12 planned"),
        (lambda a, b: a + b, [], 0, "24 planned"),
        (lambda a, b: a[:4], [], 1, "lacks 8 planned trials"),
        (lambda a, b: a[:4], ["--allow-missing"], 0, "on 4 of 12 planned trials"),
        (lambda a, b: a + b[:4], [], 1, "lacks 8 planned trials"),
        (lambda a, b: a[:4] * 3, ["--allow-missing"], 1, "repeat 8 trials"),
    ],
)
def test_records_carry_their_plan_wherever_they_go(tb, runs, pick, options, code, says):
    Path("alone.jsonl").write_text("".join(pick(*runs)))
    Path("whole.jsonl").write_text("".join(runs[1]))

    assert says in tb("agg", "alone.jsonl", "--fail-under", "0.9", *options, code=code).output
    tb("sbs", "-b", "whole.jsonl", "-c", "alone.jsonl", "--gate", *options, code=code)


def test_resuming_with_a_larger_plan_updates_the_records_that_it_keeps(tb, tmp_path):
    lines_of_a_run(tmp_path, repeat=1)
    Path("alone.jsonl").write_text(lines_of_a_run(tmp_path, repeat=2, resume=True)[0])

    assert "lacks 5 planned trials" in tb("agg", "alone.jsonl", "--fail-under", "0.9", code=1).output


@pytest.mark.parametrize(("tasks", "code"), [(["PPP", "F", "PF"], 0), (["PPP", "F"], 1)])
def test_trials_that_until_fail_made_needless_are_not_missing(tb, tasks, code):
    path = write("r.jsonl", tasks, until_fail=3, plan={"id": "a", "trials": 9})
    tb("agg", path, "--fail-under", "pass^3=0.3", code=code)


def test_a_run_whose_records_hold_no_plan_needs_its_metadata(tb):
    rows = records(["PP"], fingerprints={"task": "1"})

    assert "_run_metadata.yaml" in tb("agg", save("a.jsonl", rows), "--fail-under", "1", code=1).output
    tb("agg", "a.jsonl")
    tb("agg", "a.jsonl", "--fail-under", "1", "--allow-missing")
    tb("agg", save("b.jsonl", rows, planned=2), "--fail-under", "1")


def test_another_programs_file_is_unfinished_if_its_tasks_have_unequal_trials(tb):
    assert "seems unfinished" in tb("agg", write("r.jsonl", ["PPP", "P"]), "--fail-under", "1", code=1).output


@pytest.mark.parametrize("tasks", [["PP"], []])
def test_junit_is_not_green_on_too_little(tb, tasks):
    suite = ElementTree.fromstring(tb("agg", write("r.jsonl", tasks, planned=4), "-f", "junit").stdout)[0]
    assert suite.get("errors") == "1"


def test_a_test_that_returned_0_fails_gates_and_keeps_upstreams_keys(tb):
    path = save("r.jsonl", [record("t", "P", test_result={"result": True, "reward": 0})])

    shown = json.loads(tb("agg", path, "-f", "json", "--fail-under", "0.5", code=3).stdout)

    assert (shown["per_test"][0]["passed"], shown["metrics"]["mean_pass"]) == (1, 1)
    assert (shown["metrics"]["trials"]["failed"], shown["metrics"]["trials"]["returned_zero"]) == (1, 1)
    assert ElementTree.fromstring(tb("agg", path, "-f", "junit").stdout)[0].get("failures") == "1"


def test_a_test_that_returns_0_fails_an_evaluation():
    task = api.world_task(notes, "Hello.", expect=api.Expect(refusal=True), test_code="__tb_test_fn = lambda x: 0")

    with pytest.raises(AssertionError, match="The test returned 0"):
        api.evaluate(lambda turn: "Hello.", task).check()
