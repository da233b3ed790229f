"""One loopback port on which each live trial has an address of its own. The address is the only credential.

The port opens when an address is first given out, and aiohttp is not even imported until somebody connects.
"""

import asyncio
import secrets
import socket
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from thinkingbox.core.errors import Fault

if TYPE_CHECKING:
    from aiohttp import web

GONE = "There is no such trial, or it has ended."

Handler = Callable[["web.BaseRequest", str], Awaitable["web.StreamResponse"]]
"""Is also given the path after the trial's address. It may raise a `Refusal`."""


class Loopback:
    def __init__(self) -> None:
        self._handlers: dict[str, Handler] = {}
        self._socket: socket.socket | None = None
        self._server: tuple[web.Server, asyncio.Task[asyncio.Server]] | None = None

    @contextmanager
    def serving(self, handler: Handler) -> Iterator[str]:
        if self._socket is None:
            try:
                self._socket = socket.create_server(("127.0.0.1", 0), backlog=2048)
            except OSError as error:
                raise Fault("harness", f"Cannot listen for the agent's requests on 127.0.0.1: {error}") from None
            asyncio.get_running_loop().add_reader(self._socket, self._serve, self._socket)
        self._handlers[token := secrets.token_hex(24)] = handler
        try:
            yield f"http://127.0.0.1:{self._socket.getsockname()[1]}/{token}"
        finally:
            del self._handlers[token]

    def _serve(self, listening: socket.socket) -> None:
        from aiohttp import web

        (loop := asyncio.get_running_loop()).remove_reader(listening)
        server = web.Server(self._handle, access_log=None, handler_cancellation=True)
        self._server = server, loop.create_task(loop.create_server(server, sock=listening, backlog=2048))

    async def _handle(self, request: "web.BaseRequest") -> "web.StreamResponse":
        from thinkingbox.net.guards import Access, Refusal, error_response

        token, _, rest = request.path[1:].partition("/")
        try:
            if token not in self._handlers:
                raise Refusal(GONE, 404)
            Access().check_source(request)
            return await self._handlers[token](request, rest)
        except Refusal as refusal:
            return error_response(refusal.status, str(refusal))

    async def close(self) -> None:
        server, listening, self._server, self._socket = self._server, self._socket, None, None
        if server:
            (await server[1]).close()
            server[0].pre_shutdown()
            await server[0].shutdown(1)
        elif listening:
            asyncio.get_running_loop().remove_reader(listening)
            listening.close()
