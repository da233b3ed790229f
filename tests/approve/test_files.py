"""The files themselves, and pytest's and the commands' use of them."""

import os

import pytest

import thinkingbox as tb
from thinkingbox.core.errors import InputError
from thinkingbox.grading.expectation.approved import LARGEST, file_name

WORLD = tb.World("notes", schema="CREATE TABLE notes (body TEXT)")
GOOD = "changes:\n- insert: notes\n  values: {body: milk}\n"
MODULE = """
import itertools, os
import thinkingbox as tb

notes = tb.World("notes", schema="CREATE TABLE notes (body TEXT)")
words = itertools.cycle(["tea", "tea", "rum"])

@notes.tool
def add(world, body: str):
    "Save a note."
    world.notes.insert(body=body)

def respond(turn):
    return turn.tools["add"](body=next(words) if turn.message == "either" else turn.message + os.getenv("MORE", ""))

asks = {"milk": "milk", "Milk": "cream", "../either": "either"}
tasks = [tb.world_task(notes, ask, uid=uid, expect=tb.approved()) for uid, ask in asks.items()]
test_agent = tb.gate(respond, tasks, repeat=3)
test_again = tb.gate(respond, tasks[0], repeat=1)
"""


def test_every_uid_has_a_portable_name_of_its_own():
    uids = [
        "refund",
        "Refund",
        "REFUND",
        "a/b",
        "a:b",
        "a-b",
        "../x",
        "..",
        ".x",
        "con",
        "é",
        "e\u0301",
        "x" * 300,
        "\0",
    ]

    names = [file_name(uid) for uid in uids]

    assert names[0] == "refund.yaml" and len({name.lower() for name in names}) == len(uids)
    assert all(name.isascii() and name[0].isalnum() and len(name) < 90 and not {*name} & {*"/:\0"} for name in names)
    assert "con.yaml" not in names


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        (b"", "neither `changes` nor"),
        (b"changes:\n- insert: notes\n", ":2: .*a change has"),
        (b"chnages: []\n", ":1: `chnages` is not a known key"),
        (b"changes: [\n", r":\d: "),
        (GOOD.replace("milk", "{$nonempy: true}").encode(), ":3: There is no matcher"),
        (f"<<<<<<< HEAD\n{GOOD}".encode(), ":1: this is a merge conflict"),
        (b"\x80\x81 milk", ":1: this is not UTF-8"),
        (b"#" * (LARGEST + 1), "over the limit"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_damaged_file_is_named_and_stops_only_its_own_task(desk, content, problem):
    desk.begin(WORLD).folder.mkdir()
    desk.path.write_bytes(content)
    task = desk.task

    with pytest.raises(InputError, match=f"task.yaml.*{problem}"):
        tb.evaluate(lambda turn: "Done.", task)


def test_a_file_that_no_longer_fits_the_schema_is_named_and_can_be_approved_anew(desk):
    desk.begin(WORLD).folder.mkdir()
    desk.path.write_text(GOOD.replace("body", "text"))

    assert desk.outcome(lambda turn: "Done.") == "error"
    assert str(desk.path) in desk.trial.thinkingbox.failure.message
    assert "refusal: true" in desk.approve(lambda turn: "No.")


def test_a_pipe_is_not_read(desk):
    path = desk.begin(WORLD).path
    desk.folder.mkdir()
    os.mkfifo(path)

    with pytest.raises(InputError, match="not a file"):
        desk.outcome(lambda turn: "Done.")


def test_approving_and_picking_under_xdist_and_then_the_commands(run_pytest, tmp_path, tb):
    (tmp_path / "test_notes.py").write_text(MODULE)
    folder = tmp_path / "approved"

    assert "nothing is approved yet" in run_pytest(code=1) and not folder.exists()
    shown = run_pytest("-p", "xdist", "-n", 2, "--tb-approve", code=1)
    assert "1 failed, 2 passed, 1 skipped" in shown and "    body: cream" in shown and len(list(folder.iterdir())) == 2
    rum = shown.split("1 trial (--tb-pick ")[1][:7]
    assert "body: rum" in run_pytest("-k", "either", "--tb-pick", rum)
    kept = {each: each.read_bytes() for each in folder.iterdir()}
    assert "0 of 2 trials passed" in run_pytest("-k", "milk and agent", "--tb-repeat=1", env={"MORE": "!"}, code=1)
    assert {each: each.read_bytes() for each in folder.iterdir()} == kept

    infer = ["infer", "--suite", "test_notes.py", "-n", "milk", "--model", "python:test_notes:respond", "-o", "r.jsonl"]
    tb(*infer, env={"MORE": "!"})
    assert "no findings" in tb("check", "--suite", "test_notes.py").stdout
    assert "milk!" in tb("replay", "r.jsonl", "--suite", "test_notes.py").stdout
    (folder / "milk.yaml").write_text(GOOD.replace("milk", "silk"))
    assert "the task or its scenario" in tb(*infer, "--resume", code=1).stderr


def test_a_variant_that_was_shown_is_picked_without_running_the_agent(run_pytest, tmp_path):
    (tmp_path / "test_notes.py").write_text(MODULE)
    cached = "-p", "cacheprovider", "-k", "either"
    rum = run_pytest(*cached, "--tb-approve", code=1).split("1 trial (--tb-pick ")[1][:7]
    (tmp_path / "test_notes.py").write_text(MODULE.replace("next(words)", "1 / 0"))

    shown = run_pytest(*cached, "--tb-pick", rum, "--tb-pick", "0000000", code=1)

    assert "1 passed" in shown and "--tb-pick 0000000: no such variant" in shown
    assert "body: rum" in (tmp_path / "approved" / file_name("../either")).read_text()


def test_two_tasks_cannot_share_a_file(run_pytest, tmp_path):
    (tmp_path / "test_notes.py").write_text(MODULE)
    (tmp_path / "test_other.py").write_text(MODULE.replace('"milk": "milk"', '"milk": "bread"'))

    assert "are different tasks" in run_pytest("--tb-approve", "-k", "other and again", code=1)
    assert not (tmp_path / "approved").exists()
