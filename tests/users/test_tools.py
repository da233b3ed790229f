"""A user with tools of their own."""

import json

from tests.endpoint import calls
from thinkingbox import Expect, World, evaluate, world_task
from thinkingbox.analysis.diagnosis import diagnose
from thinkingbox.cli.views.transcript import trial_blocks
from thinkingbox.config import Config
from thinkingbox.core.trial import Trial
from thinkingbox.results.otlp import as_trace
from thinkingbox.results.records import as_line
from thinkingbox.run.audit.checks import audit_task
from thinkingbox.run.audit.replay import Replayer
from thinkingbox.sandbox import Sandbox
from thinkingbox.train import Environment
from thinkingbox.train.export import Export
from thinkingbox.trial import Runner

phone = World(
    "phone",
    schema="CREATE TABLE lines (id INTEGER PRIMARY KEY, roaming INTEGER, network TEXT);",
    seed={"lines": [{"id": 1, "roaming": 0, "network": "2g"}]},
)


@phone.tool
def enable_roaming(world, line_id: int) -> str:
    """Allow roaming."""
    world.lines.update(line_id, roaming=1)
    return "Enabled."


@phone.user_tool
def set_network(world, line_id: int, network: str) -> str:
    """Choose a network on your phone."""
    world.lines.update(line_id, network=network)
    return "SCREEN: saved"


@phone.tool
def restore(world, line_id: int) -> str:
    """Go back to the usual network."""
    world.lines.update(line_id, network="2g")
    return "Reset."


TASK = world_task(
    phone,
    "I have no data abroad.",
    user="Your line is 1.",
    reference=[("set_network", {"line_id": 1, "network": "5g"}), ("enable_roaming", {"line_id": 1})],
    max_user_turns=2,
)
AGENT = ["Please choose 5g.", calls(("enable_roaming", {"line_id": 1})), "Is it better?", "Good. <DONE>"]


def choosing(network):
    return calls(("set_network", {"line_id": 1, "network": network}))


async def run(endpoint, agent, user, task=TASK):
    endpoint.models |= {"agent": list(agent), "user": list(user)}
    config = Config.model_validate(
        {"orchestrator": {"agent_model": endpoint.config("agent")}, "user_model": endpoint.config("user")}
    )
    async with (runner := Runner(Sandbox(config))).ready_for([task]):
        return Trial.model_validate_json(as_line(await runner.run(task)))


async def test_the_user_acts_when_asked_and_the_agent_never_sees_it(endpoint):
    trial = await run(endpoint, AGENT, [choosing("5g"), "I chose it.", "Yes."])

    assert (trial.outcome, trial.finish_reason) == ("pass", "done")
    first, second, third = endpoint.sent_to("user")
    assert [tool["function"]["name"] for tool in first["tools"]] == ["set_network"]
    assert "SCREEN: saved" in second["messages"][-1]["content"]
    assert "SCREEN: saved" in third["messages"][1]["content"]
    exported = list(Export(format="sft").lines([trial]))
    seen = json.dumps([endpoint.sent_to("agent"), exported, as_trace(trial), trial.model_dump()["messages"]])
    assert exported
    assert "set_network" not in seen
    assert "SCREEN" not in seen
    titles = [title for title, _ in trial_blocks(trial)]
    assert titles[3:7] == ["assistant::text", "user::call", "user::set_network::result", "user::text"]
    assert [call.get("by") for call in trial.stored_context().effects["phone"]["calls"]] == ["user", None]


async def test_neither_can_call_the_others_tools(endpoint):
    user = [calls(("enable_roaming", {"line_id": 1})), "No luck."]
    trial = await run(endpoint, [choosing("5g"), "Try it.", "Sorry. <DONE>"], user)

    assert trial.outcome == "fail"
    assert trial.stored_context().effects["phone"]["changes"] == []


async def test_a_users_wrong_write_is_not_blamed_on_the_agent_and_is_replayed(endpoint):
    trial = await run(endpoint, AGENT, [choosing("3g"), "I chose it.", "Yes."])
    diagnosis = diagnose(trial)
    async with Sandbox() as sandbox:
        replay = await Replayer(sandbox, TASK).replay(trial)

    assert (diagnosis.guilty_calls, diagnosis.guilty_user_tools) == ([None], ["set_network"])
    assert replay.ends_as_recorded
    assert replay.trial.thinkingbox.user_calls == trial.thinkingbox.user_calls
    assert [(each.written_by, each.user_tool, each.due_from) for each in replay.traced] == [(None, "set_network", 0)]


async def test_a_user_who_only_ever_calls_tools_is_the_users_fault(endpoint):
    trial = await run(endpoint, AGENT, [choosing("5g")])

    assert (trial.outcome, trial.thinkingbox.failure.party) == ("error", "user")


async def test_an_audit_plays_and_mutates_the_users_calls_of_a_reference():
    async with Sandbox() as sandbox:
        audit = await audit_task(sandbox, TASK, most=None)
        careless = world_task(phone, "Help", reference=TASK.reference, expect={"ignore": "lines.network"})
        fewer = await audit_task(sandbox, careless, most=None)

    assert audit.findings == []
    assert audit.mutations > fewer.mutations > 0


async def test_setting_back_what_the_user_changed_undoes_no_write_of_the_agents(endpoint):
    task = world_task(phone, "It is slow.", user="Line 1.", expect=Expect(refusal=True, conduct=["no_undone_writes"]))
    agent = ["Try 5g.", calls(("restore", {"line_id": 1})), "It is as it was. <DONE>"]

    assert (await run(endpoint, agent, [choosing("5g"), "It is no better."], task)).outcome == "pass"


async def test_an_agent_may_deny_what_the_user_did_even_after_a_call_that_never_ran(endpoint):
    expect = Expect(calls=TASK.reference[:1], claims={"lines.network": ["change network"]})
    task = world_task(phone, "It is slow.", user="Line 1.", expect=expect)
    agent = [calls(("no_such_tool", {})), "Try 5g.", "I did not change the network. <DONE>"]

    assert (await run(endpoint, agent, [choosing("5g"), "I chose it."], task)).outcome == "pass"


def test_a_reference_that_starts_with_the_users_tool_still_asks_leave_and_can_be_forked():
    task = world_task(phone, "I have no data.", reference=TASK.reference, expect=Expect(conduct=["consent_first"]))
    [trial] = evaluate("builtin:reference", task).trials
    with Environment([task]) as env:
        [fork] = env.fork(trial, step=3)

    assert (trial.outcome, fork.reward, fork.trial.messages) == ("pass", 1, trial.messages)
