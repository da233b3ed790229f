"""What a conversation needs from its tools."""

from collections.abc import Sequence
from typing import Protocol

from thinkingbox.core.jsonio import Json
from thinkingbox.core.messages import ToolDef

INIT, EFFECTS, TEARDOWN = "__reserved__init", "__reserved__geteffects", "__reserved__teardown"
SERVER_TOOL = "__reserved__server_tool"
"""Calls any tool of any server, hidden or not. Arguments: `server_name`, `tool_name`, `arguments`."""


class Toolbox(Protocol):
    """One trial's private tool servers. A failure is a `Fault` of the `tool_server`; no call is ever sent twice."""

    @property
    def session_id(self) -> str: ...

    @property
    def tools(self) -> Sequence[ToolDef]:
        """The visible tools, in the order that the model sees them. Shared between trials: never modify them."""

    @property
    def init_result(self) -> Json: ...

    @property
    def search_engine(self) -> str | None:
        """What answers the servers' searches, where they use a search service and it is known."""

    async def call(self, name: str, arguments: Json) -> str:
        """Run a visible tool or `SERVER_TOOL`. A tool's own error is returned as its text."""

    async def effects(self) -> Json:
        """Server name to its state."""
