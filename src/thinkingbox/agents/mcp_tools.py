"""An outside agent's tools over MCP. The server is not even imported until somebody connects."""

import asyncio
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import TYPE_CHECKING, cast

from thinkingbox.agents.inbox import Inbox
from thinkingbox.agents.turn import TurnOver
from thinkingbox.core.jsonio import Json
from thinkingbox.core.messages import ToolDef
from thinkingbox.core.toolbox import Toolbox

if TYPE_CHECKING:
    from aiohttp import web


@dataclass(frozen=True)
class McpTools:
    """As much of a `Toolbox` as `McpFace` uses. It has no effects to give away."""

    tools: Sequence[ToolDef]
    inbox: Inbox

    async def call(self, name: str, arguments: Json) -> str:
        from thinkingbox.net.guards import Refusal

        try:
            return await asyncio.wrap_future(self.inbox.submit(name, arguments))
        except TurnOver:
            raise Refusal("Your turn is over. Make no more calls.") from None

    async def answer(self, request: "web.BaseRequest", path: str) -> "web.Response":
        from thinkingbox.serve.mcp import McpFace

        return await McpFace(lambda _: nullcontext(cast(Toolbox, self)), name="thinkingbox").handle(request)
