"""What observers are told of a trial, here and on workers, and what the progress bar makes of it."""

import asyncio
import os
import pty
import subprocess
from functools import partial

import pytest

from tests.conftest import TB
from tests.endpoint import Raw
from tests.run.project import passed, pays
from tests.train.ledger import SERVERS, task
from thinkingbox import Expect, World, world_task
from thinkingbox.config import Config
from thinkingbox.core import events
from thinkingbox.run.cluster.local_site import LocalSite
from thinkingbox.run.cluster.runner import ClusterRunner
from thinkingbox.sandbox import Sandbox
from thinkingbox.trial import Runner

ASKS = task(query="Pay my bill.", user_context="The bill is for 10.")


@pytest.fixture
def sandbox(endpoint):
    def asks_then_pays(request):
        return pays()(request) if len(request["messages"]) > 2 else "How much?"

    endpoint.models |= {"agent": asks_then_pays, "user": "It is 10."}
    roles = {"orchestrator": {"agent_model": endpoint.config("agent")}, "user_model": endpoint.config("user")}
    return Sandbox(Config.model_validate(roles), SERVERS)


def watch(runner):
    seen = []
    runner.observers.append(lambda trial_id, event: seen.append((trial_id, event)))
    return seen


def story(seen):
    return [type(event).__name__ for _, event in seen if not isinstance(event, events.MessageAdded)]


@pytest.mark.parametrize("make", [Runner, partial(ClusterRunner, partial(LocalSite, 1))], ids=["here", "on a worker"])
async def test_the_events_tell_the_whole_trial_in_order(sandbox, make):
    runner = make(sandbox)
    seen = watch(runner)
    async with runner.ready_for([ASKS]):
        trial = await runner.run(ASKS, 3)

    call, response = trial.messages[-3].tool_calls[0], trial.messages[-2]
    assert [event for _, event in seen if not isinstance(event, events.MessageAdded)] == [
        events.TrialStarted(ASKS.uid, 3),
        events.UserAsked(),
        events.ToolCalled(call),
        events.ToolReturned(response),
        events.ConversationEnded("done"),
        events.TrialGraded("pass"),
        events.TrialClosed(),
    ]
    said = [event.message.blocks() for _, event in seen if isinstance(event, events.MessageAdded)]
    assert said == [message.blocks() for message in trial.messages]
    assert {trial_id for trial_id, _ in seen} == {trial.thinkingbox.id}


async def test_an_observer_that_raises_costs_no_trial_and_no_other_observer(sandbox, caplog):
    runner = Runner(sandbox)
    runner.observers.append(lambda _, event: isinstance(event, events.ToolCalled) and 1 / 0)
    seen = watch(runner)
    async with runner.ready_for([ASKS]):
        trials = [await runner.run(ASKS) for _ in range(2)]

    assert [trial.outcome for trial in trials] == ["pass", "pass"]
    assert story(seen).count("ToolCalled") == 2
    assert caplog.text.count("ZeroDivisionError") == 1


async def test_a_trial_that_breaks_or_is_cancelled_is_closed_too(sandbox, endpoint):
    runner = Runner(sandbox)
    seen = watch(runner)
    async with runner.ready_for([ASKS]):
        await runner.run(task(query="{nothing}", format_query=True))
        endpoint.models["user"] = Raw(400)
        await runner.run(ASKS)
        running = asyncio.create_task(runner.run(ASKS))
        runner.observers.append(lambda _, event: isinstance(event, events.UserAsked) and running.cancel())
        await asyncio.wait([running])

    assert running.cancelled()
    assert story(seen) == ["TrialStarted", "TrialClosed", *["TrialStarted", "UserAsked", "TrialClosed"] * 2]


async def test_a_finished_conversation_with_a_model_outlives_a_cancellation(sandbox, endpoint):
    endpoint.models["agent"] = "No. <DONE>"
    quick = world_task(World(schema="CREATE TABLE t (a)", quick=True), "Go.", expect=Expect(refusal=True))
    runner, kept = Runner(sandbox), []

    async def run():
        kept.append(await runner.run(quick, keep=kept.append))

    async with runner.ready_for([quick]):
        running = asyncio.create_task(run())
        runner.observers.append(lambda _, event: isinstance(event, events.ConversationEnded) and running.cancel())
        await asyncio.wait([running])

    assert [trial.outcome for trial in kept] == ["pass"]


async def test_a_trial_whose_worker_is_lost_is_closed_and_starts_again(sandbox, endpoint):
    runner, asked = ClusterRunner(partial(LocalSite, 1), sandbox), asyncio.Event()
    seen = watch(runner)
    runner.observers.append(lambda _, event: isinstance(event, events.ToolCalled) and asked.set())
    endpoint.models["agent"] = pays(seconds=600)
    async with runner.ready_for([ASKS]):
        running = asyncio.create_task(runner.run(ASKS))
        await asyncio.wait_for(asked.wait(), 90)
        endpoint.models["agent"] = pays()
        for life in runner._cluster._workers.values():
            life.cancel()
        trial = await running

    assert trial.outcome == "pass"
    assert story(seen)[:4] == ["TrialStarted", "ToolCalled", "TrialClosed", "TrialStarted"]
    assert story(seen).count("TrialClosed") == 2


@pytest.mark.parametrize("workers", [1, 2])
def test_the_bar_says_what_the_trials_in_flight_are_waiting_for(project, workers):
    go = project.folder / "go"
    project.task(check=f"import os, time\n    while not os.path.exists({str(go)!r}): time.sleep(0.02)")
    ours, theirs = pty.openpty()
    command = [*TB, *project.command("--repeat", 2, "--workers", workers)]
    env = os.environ | {"TERM": "xterm", "COLUMNS": "120"}
    with subprocess.Popen(command, cwd=project.folder, env=env, stdout=subprocess.DEVNULL, stderr=theirs) as run:
        os.close(theirs)
        with open(ours, "rb", buffering=0) as terminal:
            shown = b""
            try:
                while b"2 tool calls so far. In flight: 2 being graded" not in shown:
                    shown += terminal.read(1 << 16)
            finally:
                go.touch()
            with pytest.raises(OSError, match="Input/output"):
                while True:
                    shown += terminal.read(1 << 16)

    assert b"2/2 trials, pass rate 100%" in shown and b"In flight: none" in shown
    assert run.returncode == 0 and all(map(passed, project.records()))
