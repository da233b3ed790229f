"""A reference that is a function."""

import asyncio
import uuid

import pytest

import thinkingbox as tb
from tests.apps.support import WORLD, get, respond, server
from thinkingbox.api.audits import audit_tasks
from thinkingbox.core.errors import InputError
from thinkingbox.sandbox import Sandbox

NOTES = tb.World("notes", schema="CREATE TABLE notes (id TEXT, body TEXT)")


@NOTES.tool
def add(world, body: str):
    world.notes.insert(id=str(uuid.uuid4()), body=body)


def note(turn):
    turn.tools["add"](body=turn.message)


async def note_later(turn):
    await turn.tools["add"].acall(body=turn.message)


def outcomes(agent, tasks, **options):
    return [trial.outcome for trial in tb.evaluate(agent, tasks, **options).trials]


def findings(*tasks):
    done = {}
    asyncio.run(audit_tasks(Sandbox(), list(tasks), done, 2, 0, 1))
    return [([finding.kind for finding in done[at].findings], done[at].mutations) for at in sorted(done)]


def test_what_it_does_to_the_app_is_expected(desk):
    tasks = [
        tb.world_task(WORLD, route, reference=lambda turn: get(f"{turn.app_url}/cancel"))
        for route in ("/cancel", "/health")
    ]

    assert outcomes(respond, tasks, app=server(), **desk.options) == ["pass", "fail"]
    assert outcomes("builtin:reference", tasks[1], app=server(), **desk.options) == ["pass"]


@pytest.mark.parametrize("reference", [note, note_later])
def test_one_function_serves_many_tasks_and_is_called_once_in_each(reference):
    tasks = [tb.world_task(NOTES, word, reference=reference, user=["Thanks."]) for word in ("milk", "tea")]

    assert outcomes("builtin:reference", tasks) == ["pass", "pass"]
    assert outcomes("builtin:idle", tasks) == ["fail", "fail"]
    assert outcomes(lambda turn: "" if turn.messages[1:] else turn.tools["add"](body="milk"), tasks) == ["pass", "fail"]


def test_one_that_raises_is_the_tests_error():
    [trial] = tb.evaluate(lambda turn: "Done.", tb.world_task(NOTES, "milk", reference=lambda turn: 1 / 0)).trials

    assert trial.outcome == "error" and "The reference raised ZeroDivisionError" in trial.thinkingbox.failure.message
    with pytest.raises(InputError, match="function of one argument"):
        tb.world_task(NOTES, "milk", reference=lambda: None)


def test_an_audit_runs_it_and_mutates_its_calls():
    def task(**expect):
        return tb.world_task(NOTES, "milk", reference=note, expect=expect or None)

    wrong = task(changes=[tb.insert("notes", body="tea", rest=tb.anything())])
    either = task(changes=[tb.insert("notes", body="milk", rest=tb.anything())], alternatives=[{"refusal": True}])

    assert findings(task(), wrong, either) == [([], 1), (["reference_fails"], 0), (["idle_passes"], 0)]
