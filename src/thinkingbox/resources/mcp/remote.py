"""A server that runs elsewhere: a new MCP connection for each trial. Keeping trials apart is that server's job."""

import asyncio
from collections.abc import Mapping

from thinkingbox.core.messages import ToolDef
from thinkingbox.resources.mcp.client import Transport
from thinkingbox.resources.mcp.pool import Connection, Pool
from thinkingbox.resources.mcp.remote_sign_in import SignIn
from thinkingbox.resources.mcp.servers import RemoteServer


class RemotePool(Pool):
    def __init__(self, name: str, entry: RemoteServer) -> None:
        super().__init__(name, keep_siblings=entry.keep_ref_siblings)
        self._entry = entry
        self._account = SignIn(name, entry.credential) if entry.credential else None
        self._prepared = False
        self._preparing = asyncio.Lock()

    def sign_in(self) -> None:
        if self._account:
            self._account.establish()

    async def prepare(self, timeout: float) -> dict[str, ToolDef]:
        async with self._preparing:
            if not self._prepared:
                await (await self.connect(timeout)).client.transport.close()
                self._prepared = True
        return self._tools

    async def connect(self, timeout: float, *_: Mapping[str, str]) -> Connection:
        # Importing aiohttp is slow, and most runs have no remote server.
        from thinkingbox.resources.mcp.remote_http import SseTransport, StreamableTransport
        from thinkingbox.resources.mcp.remote_line import Line

        token = await asyncio.to_thread(self._account.token) if self._account else None

        async def reach() -> Transport:
            line = Line(self.name, self._entry, token)
            return SseTransport(line) if self._entry.transport == "sse" else StreamableTransport(line)

        return await self._open(reach, timeout)

    async def close(self) -> None:
        """Connections belong to trials, so nothing is left."""
