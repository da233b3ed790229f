"""The tools that belong to the user, and what it has done with them. None of this reaches the agent."""

from collections.abc import Sequence
from typing import NamedTuple, cast

from thinkingbox.core.messages import MessageT, ToolCall, ToolDef, ToolResponse, calls_in
from thinkingbox.core.toolbox import Toolbox
from thinkingbox.core.trial import UserCalls
from thinkingbox.resources.instances import Instances

MOST_IN_A_TURN = 30
"""Replies in a row in which a user calls tools and says nothing."""


class OwnTools(NamedTuple):
    tools: Sequence[ToolDef] = ()
    used: Sequence[UserCalls] = ()

    def since(self, at: int) -> list[MessageT]:
        return [message for each in self.used if each.at >= at for message in each.messages]

    def summary(self, before: int) -> str:
        """Of the calls before this place in the transcript: a line for each, with its result."""
        earlier = [each.messages for each in self.used if each.at < before]
        return "\n".join(
            f"{call.blocks()[0][1]} -> {result.content}"
            for messages in earlier
            for call, result in zip(calls_in(messages), _results(messages), strict=False)
        )


def _results(messages: Sequence[MessageT]) -> list[ToolResponse]:
    return [message for message in messages if isinstance(message, ToolResponse)]


def user_tools_of(toolbox: Toolbox) -> Sequence[ToolDef]:
    return getattr(toolbox, "user_tools", ())


async def answer_user(toolbox: Toolbox, call: ToolCall) -> ToolResponse:
    """A call that cannot be run is answered as an agent's would be."""
    if call.metadata.get("error"):
        content = str(call.metadata["error"])
    elif all(tool.name != call.name for tool in user_tools_of(toolbox)):
        content = f"Error: function '{call.name}' does not exist"
    else:
        content = await cast(Instances, toolbox).call(call.name, call.arguments, "user")
    return ToolResponse(name=call.name, content=content, id=call.id)
