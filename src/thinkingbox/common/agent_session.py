"""A model with its prompts and tools. The conversation itself is an `Episode`'s."""

from collections.abc import AsyncIterator
from typing import Any, Self

from thinkingbox.common._episodes import ContextToolbox, bare_task
from thinkingbox.common._sessions import model_of
from thinkingbox.common.agent_session_base import AgentSessionBase
from thinkingbox.common.llm_session_base import LLMSessionBase
from thinkingbox.common.mcp_proxy_client import MCPProxyContext
from thinkingbox.core.errors import InputError
from thinkingbox.core.jsonio import Json
from thinkingbox.core.messages import DONE, MessageT, Record, Text, ToolCall, ToolDef, ToolResponse
from thinkingbox.core.model import ShowsWireForm
from thinkingbox.core.task import UNLIMITED, AgentConfig, Task
from thinkingbox.episode import Episode
from thinkingbox.resources.presentation import fill_direct_response
from thinkingbox.users.simulated import SimulatedUser

__all__ = ["MESSAGE_CONFIG", "AgentSession", "make_empty_tool_response", "try_pop_direct_response"]


class MessageConfig(Record):
    tag_done: str = DONE

    def is_done(self, text: str) -> bool:
        return text.rstrip().endswith(self.tag_done)


MESSAGE_CONFIG = MessageConfig()


def make_empty_tool_response(tc: ToolCall) -> ToolResponse:
    return ToolResponse(name=tc.name, content="", id=tc.id)


def try_pop_direct_response(tc: ToolCall, response: str, direct_response: str, error_message: str) -> ToolResponse:
    """The result, with the filled template as `metadata["direct_response"]`; or the error, with None there."""
    filled = fill_direct_response(direct_response, response)
    content = error_message if filled is None else response
    return ToolResponse(name=tc.name, content=content, id=tc.id, metadata={"direct_response": filled})


class AgentSession(AgentSessionBase):
    def __init__(
        self,
        config: AgentConfig,
        mcp_proxy: MCPProxyContext,
        mcp_tools: list[ToolDef],
        bot_instructions: str | None,
        scenario_metadata: Json,
        agent_model: LLMSessionBase,
        system_instructions: str | None = None,
    ) -> None:
        if system_instructions is not None:
            config = config.model_copy(update={"system_instructions": system_instructions})
        super().__init__(config, mcp_proxy, mcp_tools, bot_instructions, scenario_metadata)
        prompts = [config.system_instructions, *filter(None, [bot_instructions])]
        self.conversation.messages = [Text(role="system", content=prompt) for prompt in prompts]
        self._prompts = len(prompts)
        self.llm = agent_model
        self._model = model_of(agent_model, "agent")
        self._episode: Episode | None = None

    @classmethod
    def from_config(
        cls,
        config: AgentConfig,
        mcp_proxy: MCPProxyContext,
        mcp_tools: list[ToolDef],
        bot_instructions: str | None,
        scenario_metadata: Json,
        agent_model: LLMSessionBase,
    ) -> Self:
        return cls(config, mcp_proxy, mcp_tools, bot_instructions, scenario_metadata, agent_model)

    def add_messages(self, messages: list[MessageT], add_to_llm: bool = True) -> None:
        if not add_to_llm:
            raise InputError("The model sees the whole conversation, so add_to_llm=False is not supported.")
        self.conversation.messages.extend(messages)

    def can_end_conversation(self) -> bool:
        return True

    async def decode_turn_iter(self, user_message: Text | None) -> AsyncIterator[MessageT]:
        """No limit applies, since the caller can stop iterating. A reply's calls run before it is yielded."""
        episode = self._episode or self._open(bare_task(), None, UNLIMITED)
        if not episode.messages:
            await self._start(episode, ask=False)
        episode.say(user_message)
        while not episode.done:
            seen = len(episode.messages)
            await self._step(episode)
            for message in episode.messages[seen:]:
                yield message

    def get_raw_messages(self) -> list[Any] | None:
        return self._model.wire_form(self.conversation.messages) if isinstance(self._model, ShowsWireForm) else None

    def _open(self, task: Task, user: SimulatedUser | None, max_actions: int) -> Episode:
        """The prompts and tools are this session's, which its factory may have changed, and not the task's."""
        own = {"agent": self.config, "scenario": bare_task().scenario, "bot_instructions": self.bot_instructions}
        task = task.model_copy(update=own | {"format_query": False})
        toolbox = ContextToolbox(self.mcp, self.tools)
        self._episode = Episode(task, toolbox, user=user, max_actions=max_actions)
        return self._episode

    async def _start(self, episode: Episode, *, ask: bool) -> None:
        await episode.start(ask=ask, examples=self.conversation.messages[self._prompts :])
        self.conversation.messages = episode.messages
        self.conversation.metadata |= {"usage": episode.trial.usage, "tool_calls": episode.state.calls}

    async def _step(self, episode: Episode) -> None:
        await episode.step(await self._model.reply(episode.messages, episode.tools))
