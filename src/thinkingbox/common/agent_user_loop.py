"""One ungraded conversation on a proxy session that the caller holds. It runs in the caller's own task."""

from collections.abc import Callable, Iterable, Sequence

from thinkingbox.common._episodes import ContextToolbox, bare_task
from thinkingbox.common.agent_session import AgentSession
from thinkingbox.common.agent_session_base import AgentSessionBase
from thinkingbox.common.config_types import merge_bot_instructions
from thinkingbox.common.llm_session_base import LLMSessionBase
from thinkingbox.common.mcp_proxy_client import MCPProxyContext
from thinkingbox.common.user_simulated_answer import UserSimulator
from thinkingbox.config import Limits
from thinkingbox.core.errors import InputError
from thinkingbox.core.messages import MessageT, ToolDef
from thinkingbox.core.task import AgentConfig, Task
from thinkingbox.core.trial import Trial
from thinkingbox.episode import Episode

__all__ = ["replay_history_tool_calls", "run_agent_user_loop"]


async def run_agent_user_loop(
    tc: Task,
    agent_session_factory: Callable[..., AgentSessionBase],
    mcp_proxy: MCPProxyContext,
    user_model: LLMSessionBase | None = None,
    store_user_sim_history: bool = False,
    store_tool_definitions: bool = False,
    store_test_context: bool = False,
    user_can_end_conversation: bool = False,
    store_raw_messages: bool = False,
) -> Trial:
    """From the factory onwards, whatever goes wrong gives an error record that keeps the transcript."""
    # Never started. It presents the tools and fills in the query, for the factory to see.
    episode = Episode(tc, ContextToolbox(mcp_proxy, await mcp_proxy.list_tools()))
    task = episode.task
    try:
        session = agent_session_factory(
            config=task.agent,
            mcp_proxy=mcp_proxy,
            mcp_tools=episode.tools[len(task.agent.builtin_tools) :],
            bot_instructions=merge_bot_instructions(task.scenario.bot_instructions, task.bot_instructions),
            scenario_metadata=task.scenario.metadata,
        )
        if not isinstance(session, AgentSession) or type(session).decode_turn_iter is not AgentSession.decode_turn_iter:
            problem = f"{type(session).__name__} is not an AgentSession, or has a decode_turn_iter of its own."
            raise InputError(f"{problem} Return AgentSession.from_config(...), with your logic in its agent_model.")
        user = None if user_model is None else UserSimulator(user_model, user_can_end_conversation)._user()
        episode = session._open(task, user, Limits().agent_actions)
        await session._start(episode, ask=True)
        while not episode.done:
            await session._step(episode)
        if store_test_context:
            episode.trial.test_context = await episode.context()
        if store_raw_messages:
            episode.trial.raw_messages = session.get_raw_messages()
    except Exception as error:
        episode.trial.record_error(error)
    if store_tool_definitions:
        episode.trial.tools = episode.tools
    if store_user_sim_history:
        episode.trial.user_llm_history = episode.state.user_exchanges
    return episode.trial


async def replay_history_tool_calls(
    history: Sequence[MessageT], mcp_proxy: MCPProxyContext, builtin_tool_names: Iterable[str] | None = None
) -> list[str]:
    """Send a history's calls again, to rebuild the servers' state. Returns a warning for each one that failed."""
    builtins = [ToolDef(name=name, description="", input_schema={}) for name in builtin_tool_names or ()]
    task = bare_task(agent=AgentConfig(system_instructions="", builtin_tools=builtins), history=list(history))
    episode = Episode(task, ContextToolbox(mcp_proxy))
    await episode.start(ask=False)
    return list(episode.trial.metadata.get("replay_warnings", []))
