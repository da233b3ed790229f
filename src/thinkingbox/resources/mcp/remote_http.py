"""MCP's two HTTP transports. A message is posted once, whatever becomes of it."""

import asyncio
import contextlib
from typing import Any

from yarl import URL

from thinkingbox.core import jsonio
from thinkingbox.core.errors import Fault
from thinkingbox.core.jsonio import Json
from thinkingbox.resources.mcp.remote_line import HttpTransport
from thinkingbox.resources.mcp.remote_routing import routing_headers
from thinkingbox.resources.mcp.servers import RemoteServer

_STREAM = "text/event-stream"


class StreamableTransport(HttpTransport):
    def __init__(self, name: str, entry: RemoteServer, token: str | None) -> None:
        super().__init__(name, entry, token)
        self._headers = {"accept": f"application/json, {_STREAM}"}
        self._exchange: asyncio.Task[None] | None = None
        self._schemas: Json = {}

    async def send(self, message: Json) -> None:
        if "method" in message and "id" in message:
            # Whoever waited for the last request has given up, and its failure must not be taken for this one's.
            if self._exchange:
                self._exchange.cancel()
            self.inbox = asyncio.Queue()
            self._exchange = self.read_in_background(self._ask(message))
        else:
            await self.post(self.url, self._headers, message)

    async def _ask(self, request: Json) -> None:
        response = await self.request(
            "POST", self.url, self._headers | routing_headers(request, self._schemas), request
        )
        if session := response.headers.get("Mcp-Session-Id"):
            self._headers["mcp-session-id"] = session
        if not response.ok or response.content_type != _STREAM:
            message = _message(body := await self.body(response))
            if not message or not (response.ok or (response.status == 400 and "error" in message)):
                raise self.refusal(response.status, body)
            # An error found before the request was read carries no id of ours.
            self._deliver(request, message | ({"id": request["id"]} if "error" in message else {}))
            return
        last_id, wait = None, 1.0
        while True:
            async for event in self.events(response):
                last_id, wait = event.id or last_id, event.retry_seconds or wait
                if (message := _message(event.data)) and self._deliver(request, message):
                    response.close()
                    return
            if last_id is None:
                raise self.fault(f"closed the connection before it answered {request['method']}.")
            # A server may hang up on a slow call. Asking for the rest of the stream repeats nothing.
            await asyncio.sleep(wait)
            response = await self.request("GET", self.url, self._headers | {"last-event-id": last_id})
            if not response.ok:
                raise self.refusal(response.status, await self.body(response))

    def _deliver(self, request: Json, message: Json) -> bool:
        """Whether this was the answer."""
        answers = "method" not in message and message.get("id") == request["id"]
        if answers and isinstance(result := message.get("result"), dict):
            if request["method"] == "initialize":
                self._headers["mcp-protocol-version"] = str(result.get("protocolVersion"))
            elif request["method"] == "tools/list" and isinstance(tools := result.get("tools"), list):
                self._schemas |= {str(t.get("name")): t.get("inputSchema") for t in tools if isinstance(t, dict)}
        self.inbox.put_nowait(message)
        return answers

    async def close(self, *, abruptly: bool = False) -> None:
        try:
            if "mcp-session-id" in self._headers:
                with contextlib.suppress(Fault, TimeoutError):
                    async with asyncio.timeout(1 if abruptly else 5):
                        (await self.request("DELETE", self.url, self._headers)).release()
        finally:
            await super().close()


class SseTransport(HttpTransport):
    def __init__(self, name: str, entry: RemoteServer, token: str | None) -> None:
        super().__init__(name, entry, token)
        self._address: asyncio.Future[URL] = asyncio.get_running_loop().create_future()
        self._listening = self.read_in_background(self._listen())

    async def _listen(self) -> None:
        response = await self.request("GET", self.url, {"accept": _STREAM})
        if not response.ok or response.content_type != _STREAM:
            raise self.refusal(response.status, await self.body(response))
        async for event in self.events(response):
            if event.name == "endpoint" and not self._address.done():
                address = response.url.join(URL(event.data.decode()))
                if address.origin() != response.url.origin():
                    raise self.fault("asks for its messages to go to another host.", retryable=False)
                self._address.set_result(address)
            elif message := _message(event.data):
                self.inbox.put_nowait(message)
        raise self.fault("closed the connection.")

    async def send(self, message: Json) -> None:
        either: list[asyncio.Future[Any]] = [self._address, self._listening]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        if self._listening.done():
            error = None if self._listening.cancelled() else self._listening.exception()
            raise error if isinstance(error, Fault) else self.fault("closed the connection.")
        await self.post(self._address.result(), {}, message)

    def last_words(self) -> str:
        return "" if self._address.done() else " It named no address for messages: check `transport` in servers.yaml."


def _message(data: bytes) -> Json | None:
    message = jsonio.loads_or(data)
    return message if isinstance(message, dict) and "jsonrpc" in message else None
