"""A server that runs elsewhere: a new MCP connection for each trial. Keeping trials apart is that server's job."""

import asyncio
from collections.abc import Mapping

from thinkingbox.resources.mcp.client import Transport
from thinkingbox.resources.mcp.pool import Connection, Pool
from thinkingbox.resources.mcp.remote_sign_in import SignIn
from thinkingbox.resources.mcp.servers import RemoteServer


class RemotePool(Pool):
    def __init__(self, name: str, entry: RemoteServer) -> None:
        super().__init__(name, keep_siblings=entry.keep_ref_siblings)
        self._entry = entry
        self._account = SignIn(name, entry.credential) if entry.credential else None

    def sign_in(self) -> None:
        if self._account:
            self._account.establish()

    async def _get_ready(self, timeout: float) -> None:
        await (await self.connect(timeout)).client.close()

    async def connect(self, timeout: float, *_: Mapping[str, str]) -> Connection:
        # Importing aiohttp is slow, and most runs have no remote server.
        from thinkingbox.resources.mcp.remote_http import SseTransport, StreamableTransport

        token = await asyncio.to_thread(self._account.token) if self._account else None

        async def reach() -> Transport:
            kind = SseTransport if self._entry.transport == "sse" else StreamableTransport
            return kind(self.name, self._entry, token)

        return await self._open(reach, timeout)

    async def close(self) -> None:
        """Connections belong to trials, so nothing is left."""
