"""The client's side of MCP, as far as tools go, over any transport.

One request is in flight at a time. Time limits are the caller's: a reply that comes too late is passed over.
"""

import asyncio
import itertools
import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Protocol

from thinkingbox.core import jsonio
from thinkingbox.core.errors import Fault
from thinkingbox.core.jsonio import Json

HANDSHAKE_VERSIONS = ("2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05")
STATELESS_VERSION = "2026-07-28"
METHOD_NOT_FOUND = -32601
INVALID_PARAMS = -32602
UNSUPPORTED_VERSION = -32022
MAX_PAGES = 1000
MAX_ROUNDS = 100
_DISCOVERY_SECONDS = 10

_CLIENT = {"name": "thinkingbox", "version": "1"}
_STATELESS_META = {
    "io.modelcontextprotocol/protocolVersion": STATELESS_VERSION,
    "io.modelcontextprotocol/clientCapabilities": {},
    "io.modelcontextprotocol/clientInfo": _CLIENT,
}


class Transport(Protocol):
    """Carries JSON-RPC messages. A broken one raises a `Fault`."""

    async def send(self, message: Json) -> None: ...

    async def receive(self) -> Json: ...

    def last_words(self) -> str:
        """Anything that helps explain a silence, as a sentence to append."""

    async def close(self, *, abruptly: bool = False) -> None: ...


class Refused(Fault):
    """The server is there, and said no."""


class RpcError(Refused):
    def __init__(self, server: str, method: str, error: Any) -> None:
        fields = error if isinstance(error, dict) else {"message": error}
        self.code, self.text, self.data = fields.get("code"), str(fields.get("message")), fields.get("data")
        super().__init__("tool_server", f"Server {server} answered {method} with error {self.code}: {self.text}")


@dataclass(frozen=True)
class ToolResult:
    content: list[Json]
    structured: Any = None
    is_error: bool = False

    @property
    def text(self) -> str:
        if not self.content:
            return "" if self.structured is None else json.dumps(self.structured)
        # Direct responses and the reserved tools read a JSON object, however it is wrapped.
        text = _resource_in(self.content[0]).get("text")
        if len(self.content) == 1 and isinstance(text, str) and isinstance(jsonio.loads_or(text), dict):
            return text
        texts = list(map(_block_text, self.content))
        if self.structured is not None and not any(block.get("type") == "text" for block in self.content):
            texts.append(json.dumps(self.structured))
        return "\n".join(texts)

    @classmethod
    def of(cls, text: str, *, is_error: bool = False) -> "ToolResult":
        return cls([{"type": "text", "text": text}], is_error=is_error)


def _block_text(block: Json) -> str:
    if block.get("type") == "text":
        return str(block.get("text", ""))
    fields = block | _resource_in(block)
    details = ", ".join(
        str(fields[key]) for key in ("uri", "name", "title", "mimeType", "description") if fields.get(key)
    )
    label = f"[{block.get('type')}: {details}]" if details else f"[{block.get('type')}]"
    return f"{label}\n{fields['text']}" if isinstance(fields.get("text"), str) else label


def _resource_in(block: Json) -> Json:
    return block["resource"] if isinstance(block.get("resource"), dict) else {}


class McpClient:
    def __init__(self, name: str, transport: Transport, *, after: "McpClient | None" = None) -> None:
        """With `after`, the server is a fork of one that has had that client's handshake."""
        self.name = name
        self.transport = transport
        self._ids: Iterator[int] = after._ids if after else itertools.count(1)
        self._meta: Json = after._meta if after else {}

    async def close(self, *, abruptly: bool = False) -> None:
        await self.transport.close(abruptly=abruptly)

    async def handshake(self) -> None:
        try:
            await self.request(
                "initialize", {"protocolVersion": HANDSHAKE_VERSIONS[0], "capabilities": {}, "clientInfo": _CLIENT}
            )
        except Refused as refusal:
            self._meta = {"_meta": _STATELESS_META}
            offered = await self._versions(refusal)
            if not isinstance(offered, list) or STATELESS_VERSION not in offered:
                raise
        else:
            await self.transport.send({"jsonrpc": "2.0", "method": "notifications/initialized"})

    async def _versions(self, refusal: Refused) -> Any:
        """What a server speaks that refused the handshake. One with only the stateless revision may not know of any."""
        if isinstance(refusal, RpcError) and refusal.code == UNSUPPORTED_VERSION and isinstance(refusal.data, dict):
            return refusal.data.get("supported")
        try:
            async with asyncio.timeout(_DISCOVERY_SECONDS):
                return (await self.request("server/discover", {})).get("supportedVersions")
        except (Fault, TimeoutError):
            return None

    async def list_tools(self) -> list[Json]:
        tools: list[Json] = []
        cursor = None
        for _ in range(MAX_PAGES):
            page = await self.request("tools/list", {"cursor": cursor} if cursor else {})
            tools += self._objects(page, "tools")
            if not (cursor := page.get("nextCursor")):
                return tools
        raise self._nonsense(f"more than {MAX_PAGES} pages of tools")

    async def call(self, name: str, arguments: Json) -> ToolResult:
        try:
            result = await self._call(name, arguments)
        except RpcError as error:
            # Some SDKs report bad arguments this way. That is the caller's mistake, and theirs to read.
            if error.code != INVALID_PARAMS:
                raise
            return ToolResult.of(error.text, is_error=True)
        return ToolResult(
            self._objects(result, "content"), result.get("structuredContent"), bool(result.get("isError"))
        )

    async def _call(self, name: str, arguments: Json) -> Json:
        state: Json = {}
        for _ in range(MAX_ROUNDS):
            result = await self.request("tools/call", {"name": name, "arguments": arguments, **state})
            if result.get("resultType") != "input_required":
                return result
            if result.get("inputRequests") or "requestState" not in result:
                raise self._nonsense(f"a request for input from {name}, which a sandbox cannot give")
            # The server has done a part of the work, and goes on when it gets its state back.
            state = {"requestState": result["requestState"]}
            await asyncio.sleep(0.05)
        raise self._nonsense(f"no result for {name} in {MAX_ROUNDS} rounds")

    async def request(self, method: str, params: Json) -> Json:
        number = next(self._ids)
        await self.transport.send({"jsonrpc": "2.0", "id": number, "method": method, "params": params | self._meta})
        while True:
            message = await self.transport.receive()
            if "method" in message:
                await self._answer(message)
            elif "error" in message and message.get("id") in (number, None):
                raise RpcError(self.name, method, message["error"])
            elif message.get("id") == number:
                result = message.get("result")
                if not isinstance(result, dict):
                    raise self._nonsense(f"no result for {method}")
                return result

    async def _answer(self, request: Json) -> None:
        if "id" in request:
            refusal = {"error": {"code": METHOD_NOT_FOUND, "message": "Method not found"}}
            answer: Json = {"result": {}} if request["method"] == "ping" else refusal
            await self.transport.send({"jsonrpc": "2.0", "id": request["id"], **answer})

    def _objects(self, result: Json, key: str) -> list[Json]:
        items = result.get(key) or []
        if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
            raise self._nonsense(f"a result whose {key!r} is not a list of objects")
        return items

    def _nonsense(self, what: str) -> Fault:
        return Fault("tool_server", f"Server {self.name} sent {what}.", retryable=False)
