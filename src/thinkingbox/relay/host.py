"""One loopback port on which each live trial has a model address of its own. The address is the only credential.

The port opens when an address is first given out, and the server is not even imported until somebody connects.
"""

import asyncio
import secrets
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING

from thinkingbox.core.errors import Fault
from thinkingbox.models.providers import Providers, RelaySettings
from thinkingbox.net.client import Http
from thinkingbox.relay.traffic import Traffic

if TYPE_CHECKING:
    from thinkingbox.models.cache.samples import Samples
    from thinkingbox.relay.server import Server


class ModelRelay:
    def __init__(self, settings: RelaySettings, http: Http) -> None:
        self._providers, self._http = Providers(settings), http
        self._trials: dict[str, Traffic] = {}
        self._socket: socket.socket | None = None
        self._server: Server | None = None

    @contextmanager
    def open(self, samples: "Samples | None") -> Iterator[Traffic]:
        def address(traffic: Traffic) -> str:
            tokens.append(token := secrets.token_hex(24))
            self._trials[token] = traffic
            return f"http://127.0.0.1:{self._port}/{token}/v1"

        traffic, tokens = Traffic(address, samples), list[str]()
        try:
            yield traffic
        finally:
            traffic.close()
            for token in tokens:
                del self._trials[token]

    @cached_property
    def _port(self) -> int:
        try:
            self._socket = socket.create_server(("127.0.0.1", 0), backlog=2048)
        except OSError as error:
            raise Fault("harness", f"The model relay cannot listen on 127.0.0.1: {error}") from None
        asyncio.get_running_loop().add_reader(self._socket, self._serve, self._socket)
        return int(self._socket.getsockname()[1])

    def _serve(self, listening: socket.socket) -> None:
        from thinkingbox.relay.server import Server

        asyncio.get_running_loop().remove_reader(listening)
        self._server = Server(listening, self._trials, self._providers, self._http)

    async def close(self) -> None:
        vars(self).pop("_port", None)
        server, listening, self._server, self._socket = self._server, self._socket, None, None
        if server:
            await server.close()
        elif listening:
            asyncio.get_running_loop().remove_reader(listening)
            listening.close()
