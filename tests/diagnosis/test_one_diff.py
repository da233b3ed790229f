"""A verdict, and all that explains or rewards it, rest on one comparison."""

import asyncio
import io
import json
import re

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from thinkingbox import World, world_task
from thinkingbox.analysis.diagnosis import diagnose
from thinkingbox.core.task import ReferenceCall
from thinkingbox.diff.snapshots import Snapshots
from thinkingbox.report.store import Store
from thinkingbox.report.trials import trial_view
from thinkingbox.run.audit.playback import play
from thinkingbox.sandbox import Sandbox
from thinkingbox.train.rewards import reward_of

# Values in one group mean the same, and no others do.
CODES = [["7"], [7, 7.0], ["007"], [0.3, 0.1 + 0.2], [None], [""], ["2026-01-02T09:00:00Z", "2026-01-02T10:00+01:00"]]
DATA = [[[1, 2]], [[2, 1]], [["1", 2]], [[True, 2]], [{"a": 1, "b": 2}, {"b": 2.0, "a": 1}], [{"a": "1", "b": 2}]]
GROUPS = {"code": CODES, "data": DATA}
SEED = [{"id": id, "code": "old", "data": ["old"]} for id in "AB"]

shelf = World("shelf", schema="CREATE TABLE items (id TEXT PRIMARY KEY, code, data JSON)", seed={"items": SEED})


@shelf.tool
def put(world, id: str, column: str, value: str):
    """Set a cell to a value given as JSON."""
    world.items.update(id, **{column: json.loads(value)})


def calls(writes):
    return [("put", {"id": id, "column": name, "value": json.dumps(value)}) for (id, name), value in writes.items()]


def whole_state(writes):
    return {"items": [row | {name: v for (id, name), v in writes.items() if id == row["id"]} for row in SEED]}


def meanings(writes):
    return {
        cell: next(n for n, group in enumerate(GROUPS[cell[1]]) if repr(value) in map(repr, group))
        for cell, value in writes.items()
    }


def cells_of(differences):
    return {(each.key["id"], each.column) for each in differences}


@pytest.fixture(scope="module")
def trial_of():
    async def run(due, made):
        task = world_task(shelf, "Help.", reference=calls(due))
        async with play(sandbox, task, [ReferenceCall(tool=tool, arguments=sent) for tool, sent in calls(made)]) as run:
            await run.grade()
        return run.trial

    with asyncio.Runner() as runner:
        sandbox = runner.run(Sandbox().__aenter__())
        yield lambda due, made: runner.run(run(due, made))
        runner.run(sandbox.__aexit__(None, None, None))


@st.composite
def due_and_made(draw):
    """What is made is mostly what was due, in any spelling, so that many trials pass or come close."""
    due, made = {}, {}
    for cell in draw(st.permutations([(id, name) for id in "AB" for name in GROUPS])):
        group, other = (draw(st.sampled_from(GROUPS[cell[1]])) for _ in range(2))
        mine, theirs = draw(st.sampled_from([(group, group)] * 4 + [(group, other), (group, None), (None, other)]))
        if mine or not due:
            due[cell] = draw(st.sampled_from(group))
        if theirs:
            made[cell] = draw(st.sampled_from(theirs))
    return due, made


@given(due_and_made())
@example(({("A", "code"): 7, ("B", "code"): 7}, {("A", "code"): "7", ("B", "code"): 7.0}))
@example(({("A", "data"): [1, 2], ("B", "code"): 0.3}, {("A", "data"): [2, 1], ("B", "code"): 0.1 + 0.2}))
def test_a_verdict_its_diagnosis_its_report_and_its_credit_name_the_same_cells(trial_of, writes):
    due, made = map(meanings, writes)
    wrong = {cell for cell in due | made if due.get(cell) != made.get(cell)}
    trial = trial_of(*writes)
    diagnosis = diagnose(trial)
    shown = trial_view(trial, diagnosis, Store(io.BytesIO()))["differences"]
    rows, spoiled = {id for id, _ in due}, {id for id, _ in wrong}

    assert trial.outcome == ("fail" if wrong else "pass")
    assert set(re.findall(r"items +id=(\w) +(\w+)", trial.test_result.tb)) == wrong
    assert cells_of(diagnosis.differences) == wrong
    assert {(each["row"][-1], each["place"].removeprefix("items.")) for each in shown} == wrong
    assert all(each["actual"] != each["expected"] for each in shown)
    share = len(rows - spoiled) / len(rows) if made.items() <= due.items() else 0
    assert reward_of(trial, partial_credit=0.5) == (share / 2 if wrong else 1)
    # As an audit sees it, and a server that gives whole states.
    assert cells_of(Snapshots(*map(whole_state, ({}, writes[1], writes[0]))).differences()) == wrong
