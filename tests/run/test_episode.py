"""The conversation's rules, through a sandbox with a real server. Replies are handed straight to `step`."""

import sys
from pathlib import Path

import pytest
import pytest_asyncio

from thinkingbox.core.errors import Fault
from thinkingbox.core.messages import ParallelToolCall, Text, ToolCall, ToolDef, ToolResponse
from thinkingbox.core.model import Reply
from thinkingbox.core.task import AgentConfig, ScenarioConfig, Task
from thinkingbox.resources.mcp.servers import ProcessServer, Servers
from thinkingbox.sandbox import Sandbox

pytestmark = pytest.mark.asyncio(loop_scope="module")

GIVE_UP = ToolDef(name="give_up", description="Stop.", input_schema={}, is_end_turn=True)


@pytest.fixture(scope="module")
def ledger():
    return Servers(
        {"ledger": ProcessServer(command=[sys.executable, str(Path(__file__).with_name("ledger_server.py"))])}
    )


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def sandbox(ledger):
    async with Sandbox(servers=ledger) as opened:
        yield opened


def task(*, balance=None, policy=None, **fields):
    tools = [{"name": "pay"}, {"name": "balance", **(balance or {})}, {"name": "hang_up", "is_end_turn": True}]
    scenario = ScenarioConfig(world_state={"ledger": {}}, tools=tools, bot_instructions=policy)
    agent = AgentConfig(system_instructions="Be brief.", builtin_tools=[GIVE_UP])
    return Task(**{"uid": "a.py:t", "agent": agent, "scenario": scenario, "query": "Pay.", "test_code": "", **fields})


def says(text, **metadata):
    return Text(role="assistant", content=text, metadata=metadata)


def does(*pairs):
    return ParallelToolCall(tool_calls=[ToolCall(name=name, arguments=arguments) for name, arguments in pairs])


PAY = ("pay", {"amount": 10})


async def payments(episode):
    return (await episode.context()).effects["ledger"]["payments"]


async def test_the_agent_starts_with_prompts_query_and_tools_in_the_servers_order(sandbox):
    described = {"override_description": "", "override_arg_description": {"amount": "In cents."}}
    async with sandbox.episode(task(policy="Rule 1.", bot_instructions="Rule 2.", balance=described)) as episode:
        assert [(m.role, m.content) for m in episode.messages] == [
            ("system", "Be brief."),
            ("system", "Rule 1.\nRule 2."),
            ("user", "Pay."),
        ]
        assert [tool.name for tool in episode.tools] == ["give_up", "balance", "pay", "hang_up"]
        assert episode.tools[1].description == ""
        assert episode.tools[1].input_schema["properties"]["amount"]["description"] == "In cents."
    async with sandbox.episode(task()) as episode:
        assert episode.tools[1].input_schema["properties"]["amount"] == {"type": "number"}


@pytest.mark.parametrize(
    ("text", "reason"), [("Paid. <DONE>\n", "done"), ("<DONE>.", "no_user_llm"), ("Paid. <done>", "no_user_llm")]
)
async def test_only_a_closing_marker_means_done(sandbox, text, reason):
    async with sandbox.episode(task()) as episode:
        assert (await episode.step([says(text)])).done
        assert episode.trial.finish_reason == reason
        assert (await episode.context()).response == text


@pytest.mark.parametrize("order", [1, -1])
async def test_calls_run_whether_text_comes_before_or_after_them(sandbox, order):
    async with sandbox.episode(task()) as episode:
        assert not (await episode.step([says("Paying. <DONE>"), does(PAY)][::order])).done
        assert await payments(episode) == [10]


async def test_bad_calls_go_back_to_the_agent_unrun(sandbox):
    reach = {"server_name": "ledger", "tool_name": "pay", "arguments": {"amount": 1}}
    malformed = ToolCall(name="pay", arguments={}, metadata={"error": "Error: not JSON"})
    async with sandbox.episode(task()) as episode:
        group = does(("audit", {}), ("__reserved__geteffects", {}), ("__reserved__server_tool", reach))
        step = await episode.step([group, malformed])
        assert [message.content for message in step.messages] == [
            "Error: function 'audit' does not exist",
            "Error: function '__reserved__geteffects' does not exist",
            "Error: function '__reserved__server_tool' does not exist",
            "Error: not JSON",
        ]
        assert await payments(episode) == []


@pytest.mark.parametrize("name", ["give_up", "hang_up"])
async def test_an_end_turn_tool_ends_the_conversation_and_runs_none_of_its_siblings(sandbox, name):
    async with sandbox.episode(task()) as episode:
        step = await episode.step([does(PAY, (name, {}))])
        context = await episode.context()
        assert (step.messages, episode.trial.finish_reason) == ([], "end_turn_tool")
        assert [(each.tool_call.name, each.tool_response.content) for each in context.tool_calls] == [(name, "")]
        assert await payments(episode) == []


async def test_going_on_after_an_end_turn_tool_answers_its_call_first(sandbox):
    async with sandbox.episode(task()) as episode:
        await episode.step([does(PAY)])
        await episode.step([group := does(("hang_up", {}))])
        episode.say("Wait!")
        assert [episode.messages[-2].id, episode.messages[-1].content] == [group.tool_calls[0].id, "Wait!"]


async def test_every_direct_response_follows_the_results(sandbox):
    async with sandbox.episode(task(balance={"direct_response": "{left} left <DONE>"})) as episode:
        step = await episode.step([does(("balance", {}), PAY, ("balance", {}), ("balance", {"reply": "[1]"}))])
        assert not step.done
        assert [m.content for m in step.messages[3:]] == [
            "Error in function execution",
            "100 left <DONE>",
            "90 left <DONE>",
        ]
        context = await episode.context()
        assert (context.response, len(context.tool_direct_responses)) == ("", 2)


async def test_the_limit_keeps_every_result_and_runs_nothing_past_it(sandbox):
    async with sandbox.episode(task(max_agent_sim_turns=1)) as episode:
        assert len((await episode.step([does(PAY, PAY)])).messages) == 2
        assert episode.trial.finish_reason == "agent_limit"
    async with sandbox.episode(task(max_agent_sim_turns=1)) as episode:
        assert (await episode.step([says("Paying."), does(PAY)])).done
        assert await payments(episode) == []
    async with sandbox.episode(task(max_agent_sim_turns=0)) as episode:
        assert episode.done
        assert [message.role for message in episode.messages] == ["system"]


@pytest.mark.parametrize(("reply", "steps"), [(does(("balance", {})), 200), (says("Hmm.", tag="think"), 8)])
async def test_an_endless_agent_meets_a_default_limit(sandbox, reply, steps):
    async with sandbox.episode(task()) as episode:
        endings = [(await episode.step([reply])).done for _ in range(steps)]
        assert endings == [False] * (steps - 1) + [True]
        assert episode.trial.finish_reason == "agent_limit"


@pytest.mark.parametrize("cutoff", ["context_overflow", "content_filter", "length"])
async def test_an_agent_that_is_cut_off_is_graded_with_the_reason(sandbox, cutoff):
    code = "def check(x):\n    assert x.effects['ledger']['payments']\n__tb_test_fn = check\n"
    async with sandbox.episode(task(test_code=code)) as episode:
        await episode.step([does(PAY)])
        assert (await episode.step(Reply([], cutoff=cutoff, detail="too much"))).done
        trial = await episode.grade()
    assert (trial.outcome, trial.finish_reason, trial.thinkingbox.cutoff) == ("pass", "agent_error", "too much")
    assert cutoff in trial.thinkingbox.flags[0]


async def test_a_call_cut_off_before_its_arguments_is_not_run(sandbox):
    async with sandbox.episode(task()) as episode:
        step = await episode.step(Reply([does(PAY, ("pay", {}))], cutoff="length"))
        assert ["cut off" in message.content for message in step.messages] == [False, True]
        assert len(await payments(episode)) == 1


async def test_a_prompt_that_does_not_fit_is_not_held_against_the_agent(sandbox):
    async with sandbox.episode(task()) as episode:
        with pytest.raises(Fault, match="own prompt does not fit"):
            await episode.step(Reply([], cutoff="context_overflow"))


async def test_history_rebuilds_the_state_and_is_never_the_agents_answer(sandbox):
    old = does(PAY, ("gone", {}))
    results = [ToolResponse(name=call.name, content="recorded", id=call.id) for call in old.tool_calls]
    history = [Text(role="user", content="Hi"), old, *results, says("Paid. <DONE>", is_done=True)]
    async with sandbox.episode(task(history=history)) as episode:
        await episode.step([])
        context = await episode.context()
    assert episode.messages[1:-1] == history
    assert (context.effects["ledger"]["payments"], context.tool_calls, context.response) == ([10], [], "")
    assert episode.trial.finish_reason == "no_user_llm"
    assert "gone({}) failed" in episode.trial.metadata["replay_warnings"][0]


async def test_format_query_fills_in_what_init_returned(sandbox):
    async with sandbox.episode(task(query="Use {init[ledger][account]} {{now}}", format_query=True)) as episode:
        assert episode.messages[-1].content == "Use A-7 {now}"
    with pytest.raises(Fault, match="format_query cannot fill in `query`"):
        async with sandbox.episode(task(query="{init[bank]}", format_query=True)):
            pass
