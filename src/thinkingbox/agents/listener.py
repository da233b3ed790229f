"""One loopback port on which each live trial has an MCP address of its own. The address is the only credential."""

import asyncio
import secrets
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from typing import cast

from aiohttp import web

from thinkingbox.agents.inbox import Inbox
from thinkingbox.agents.turn import TurnOver
from thinkingbox.core.jsonio import Json
from thinkingbox.core.messages import ToolDef
from thinkingbox.core.toolbox import Toolbox
from thinkingbox.net.guards import Access, Refusal
from thinkingbox.serve.mcp import McpFace

_GONE = "There is no such trial, or it has ended."


@dataclass(frozen=True)
class _Desk:
    """As much of a `Toolbox` as `McpFace` uses. It has no effects to give away."""

    tools: Sequence[ToolDef]
    inbox: Inbox

    async def call(self, name: str, arguments: Json) -> str:
        try:
            return await asyncio.wrap_future(self.inbox.submit(name, arguments))
        except TurnOver:
            raise Refusal("Your turn is over. Make no more calls.") from None


class Listener:
    def __init__(self) -> None:
        self._desks: dict[str, _Desk] = {}
        self._face = McpFace(self._find, name="thinkingbox")
        app = web.Application()
        app.router.add_route("*", "/{token}/mcp{slash:/?}", self._handle)
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)

    async def start(self) -> None:
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, backlog=2048).start()

    async def close(self) -> None:
        await self._runner.cleanup()

    @contextmanager
    def serving(self, tools: Sequence[ToolDef], inbox: Inbox) -> Iterator[str]:
        token = secrets.token_hex(24)
        self._desks[token] = _Desk(tools, inbox)
        try:
            yield f"http://127.0.0.1:{self._runner.addresses[0][1]}/{token}/mcp"
        finally:
            del self._desks[token]

    async def _handle(self, request: web.Request) -> web.Response:
        try:
            Access().check_source(request)
            self._find(request)
        except Refusal as refusal:
            return web.Response(status=refusal.status, text=str(refusal))
        return await self._face.handle(request)

    def _find(self, request: web.Request) -> AbstractContextManager[Toolbox]:
        if (desk := self._desks.get(request.match_info["token"])) is None:
            raise Refusal(_GONE, 404)
        return nullcontext(cast(Toolbox, desk))
