"""An OpenAI Agents SDK agent, which reaches the world's tools over MCP."""

import pytest
from agents import Agent, OpenAIProvider, RunConfig, Runner, set_default_openai_api
from agents.mcp import MCPServerStreamableHttp
from shop import MODEL, USE_RESPONSES, tasks

import thinkingbox as tb

set_default_openai_api("responses" if USE_RESPONSES else "chat_completions")


class Shop(MCPServerStreamableHttp):
    """The shop previews a change unless it is told to commit, which is this application's job and not the model's."""

    commits = True

    async def call_tool(self, tool_name, arguments, *more, **options):
        if tool_name == "cancel_order":
            arguments = {**arguments, "commit": self.commits}
        return await super().call_tool(tool_name, arguments, *more, **options)


async def respond(turn: tb.Turn) -> str:
    async with Shop({"url": turn.mcp_url, "timeout": 120}, client_session_timeout_seconds=120) as shop:
        agent = Agent("support", instructions=f"{turn.instructions}\n{turn.policy}", model=MODEL, mcp_servers=[shop])
        config = RunConfig(model_provider=OpenAIProvider(base_url=turn.model_url), tracing_disabled=True)
        result = await Runner.run(agent, turn.messages, run_config=config)
    return result.final_output


test_agent = tb.gate(respond, tasks(), repeat=20)


def test_forgetting_to_commit_is_caught(monkeypatch):
    monkeypatch.setattr(Shop, "commits", False)
    with pytest.raises(AssertionError, match="missing update") as caught:
        tb.evaluate(respond, tasks()[0]).check()
    print(caught.value)
