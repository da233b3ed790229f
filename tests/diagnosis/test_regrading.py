"""`tb run-test` and `tb replay` find the task that a trial ran, and notice when it is no longer the same."""

import json

import pytest

WORLD = """
from thinkingbox import World

notes = World("notes", schema="CREATE TABLE notes (body TEXT)")


@notes.tool
def add_note(world, body: str):
    "Save a note."
    return world.notes.insert(body=body)
"""


@pytest.fixture
def ask_for(tmp_path):
    def write(name, text):
        (tmp_path / "dataset" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "dataset" / name).write_text(text)

    def task(body, file="notes.yaml"):
        reference = [{"tool": "add_note", "arguments": {"body": body}}]
        case = {"uid": "note", "scenario": "notes", "query": "Note it.", "reference": reference}
        write(f"test_case/{file}", json.dumps({"test_cases": [case]}))

    write("notes.py", WORLD)
    write("agent/plain.yaml", "system_instructions: Help.\nbuiltin_tools: []\n")
    write("scenario/notes.yaml", 'world_state: {notes: {sql_world: "notes.py:notes"}}\ntools: [{name: add_note}]\n')
    return task


def infer(tb, *words):
    selection = ["-d", "dataset", "-a", "plain", "-i", "dataset/test_case"]
    tb("infer", "--model", "builtin:reference", *selection, "-o", "r.jsonl", *words)


def test_a_trial_of_an_earlier_version_of_its_task_is_not_graded_as_this_one(tb, tmp_path, ask_for):
    ask_for("milk")
    infer(tb, "-r", 2, "--tool-faults", 0.001)
    tb("run-test", "-r", "r.jsonl", "--update")
    before = (tmp_path / "r.jsonl").read_text()
    ask_for("eggs")

    assert "changed since the run in notes.yaml:note" in tb("run-test", "-r", "r.jsonl", "--update", code=1).stderr
    assert (tmp_path / "r.jsonl").read_text() == before
    assert "Regraded 2 trials" in tb("run-test", "-r", "r.jsonl", "-o", "new.jsonl", "--allow-changes").stderr
    assert "planned_trials: 2" in (tmp_path / "new_run_metadata.yaml").read_text()

    ask_for("milk")
    (tmp_path / "dataset/notes.py").write_text(WORLD.replace("body=body", "body=body.upper()"))
    assert "changed since the run" in tb("run-test", "-r", "r.jsonl", "--update", code=1).stderr


def test_tasks_that_share_a_uid_are_each_replayed_with_their_own_test(tb, ask_for):
    ask_for("milk")
    ask_for("eggs", "deep/down/notes.yaml")
    infer(tb)

    shown = tb("replay", "r.jsonl", "--all", "-f", "json").stdout

    assert [json.loads(line)["replayed"] for line in shown.splitlines()] == ["pass", "pass"]


def test_an_edit_that_breaks_the_test_is_pointed_out(tb, tmp_path, ask_for):
    ask_for("milk")
    infer(tb)
    file = tmp_path / "dataset/test_case/notes.yaml"
    [case] = json.loads(file.read_text())["test_cases"]
    file.write_text(json.dumps({"test_cases": [case | {"test_code": "__tb_test_fn = lambda x: x.effects['nots']"}]}))

    said = tb("run-test", "-r", "r.jsonl", "--update").stderr

    assert "The test broke on 1 trial" in said and "KeyError: 'nots'" in said
