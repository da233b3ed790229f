"""A toolbox as an MCP server over streamable HTTP, for agents that we do not trust.

Only visible tools are offered, and never a reserved one: the effects hold the golden answer. Each request finds
its own toolbox, so the transport keeps no state, and serves both the handshake revisions and the stateless one.
"""

import uuid
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

from aiohttp import web

from thinkingbox.core import jsonio
from thinkingbox.core.errors import Fault
from thinkingbox.core.jsonio import Json
from thinkingbox.core.secrets import redact
from thinkingbox.core.toolbox import SERVER_TOOL, Toolbox
from thinkingbox.net.guards import Refusal, json_response, read_json
from thinkingbox.resources.mcp.client import (
    HANDSHAKE_VERSIONS,
    INVALID_PARAMS,
    METHOD_NOT_FOUND,
    STATELESS_VERSION,
    UNSUPPORTED_VERSION,
    ToolResult,
)
from thinkingbox.resources.mcp.toolbox import LocalToolbox

Finder = Callable[[web.BaseRequest], AbstractContextManager[Toolbox]]
"""Lends out the toolbox that a request is for, or raises `Refusal` with words for the client."""

_PARSE_ERROR, _INVALID_REQUEST = -32700, -32600
_RESERVED = "__reserved__"
_VERSION_KEY = "io.modelcontextprotocol/protocolVersion"
_CAPABILITIES = {"tools": {"listChanged": False}}
# A list of tools belongs to one trial.
_UNCACHED = {"ttlMs": 0, "cacheScope": "private"}


class McpFace:
    def __init__(self, find: Finder, *, name: str, allow_server_tool: bool = False) -> None:
        self._find = find
        self._about = {"name": name, "version": "1"}
        self._allow_server_tool = allow_server_tool

    async def handle(self, request: web.BaseRequest) -> web.Response:
        """Takes every HTTP method."""
        if request.method == "DELETE":
            return web.Response()
        if request.method != "POST":
            return web.Response(status=405, text="Method Not Allowed", headers={"Allow": "POST, DELETE"})
        try:
            message = await read_json(request)
        except Refusal as refusal:
            return _reply(None, _error(_PARSE_ERROR, str(refusal)), refusal.status)
        if not isinstance(message, dict) or message.get("jsonrpc") != "2.0":
            return _reply(None, _error(_INVALID_REQUEST, "Send one JSON-RPC 2.0 message in each request."), 400)
        if "id" not in message or "method" not in message:
            return web.Response(status=202)
        number, method, params = message["id"], message["method"], message.get("params") or {}
        if not isinstance(params, dict):
            return _reply(number, _error(INVALID_PARAMS, "params must be an object."), 400)
        version = meta.get(_VERSION_KEY) if isinstance(meta := params.get("_meta"), dict) else None
        if version not in (None, STATELESS_VERSION):
            data = {"supported": [STATELESS_VERSION, *HANDSHAKE_VERSIONS], "requested": version}
            return _reply(number, _error(UNSUPPORTED_VERSION, "Unsupported protocol version", data=data), 400)
        answer = await self._answer(request, method, params)
        if version and "result" in answer:
            answer["result"] |= {"resultType": "complete"} | ({} if method == "tools/call" else _UNCACHED)
        if "text/event-stream" in request.headers.get("Accept", ""):
            event = b"event: message\r\ndata: %b\r\n\r\n" % jsonio.dumps({"jsonrpc": "2.0", "id": number, **answer})
            response = web.Response(body=event, content_type="text/event-stream")
        else:
            response = _reply(number, answer)
        if method == "initialize":
            # We have no use for one, but clients written for upstream read it.
            response.headers["Mcp-Session-Id"] = uuid.uuid4().hex
        return response

    async def _answer(self, request: web.BaseRequest, method: Any, params: Json) -> Json:
        match method:
            case "initialize":
                asked = params.get("protocolVersion")
                version = asked if asked in HANDSHAKE_VERSIONS else HANDSHAKE_VERSIONS[0]
                return {
                    "result": {"protocolVersion": version, "capabilities": _CAPABILITIES, "serverInfo": self._about}
                }
            case "server/discover":
                about = {"io.modelcontextprotocol/serverInfo": self._about}
                versions = [STATELESS_VERSION]
                return {"result": {"supportedVersions": versions, "capabilities": _CAPABILITIES, "_meta": about}}
            case "ping":
                return {"result": {}}
            case "tools/list":
                return self._list(request)
            case "tools/call":
                name, arguments = params.get("name"), params.get("arguments")
                if not isinstance(name, str) or not isinstance(arguments, dict | None):
                    return _error(INVALID_PARAMS, "A call needs a name, and arguments that are an object.")
                return {"result": _on_the_wire(await self._call(request, name, arguments or {}))}
        return _error(METHOD_NOT_FOUND, "Method not found")

    def _list(self, request: web.BaseRequest) -> Json:
        try:
            with self._find(request) as toolbox:
                tools = [
                    {"name": tool.name, "description": tool.description, "inputSchema": tool.input_schema}
                    for tool in toolbox.tools
                    if not tool.name.startswith(_RESERVED)
                ]
        except Refusal as refusal:
            return _error(0, str(refusal))
        return {"result": {"tools": tools}}

    async def _call(self, request: web.BaseRequest, name: str, arguments: Json) -> ToolResult:
        try:
            with self._find(request) as toolbox:
                offered = not name.startswith(_RESERVED) and any(tool.name == name for tool in toolbox.tools)
                if not offered and not (name == SERVER_TOOL and self._allow_server_tool):
                    raise Refusal(f"Tool {name} does not exist")
                if isinstance(toolbox, LocalToolbox):
                    return await toolbox.call_result(name, arguments)
                return ToolResult.of(await toolbox.call(name, arguments))
        except (Refusal, Fault) as error:
            # A server's stderr may show its state.
            said = str(error).partition(" Its stderr ends:")[0]
            return ToolResult.of(redact(said), is_error=True)


def _on_the_wire(result: ToolResult) -> Json:
    structured = result.structured
    if structured is None:
        text = next((block.get("text") for block in result.content if block.get("type") == "text"), None)
        if isinstance(text, str) and text.lstrip().startswith("{"):
            structured = jsonio.loads_or(text)
    wire = {"content": result.content, "isError": result.is_error}
    if structured is not None:
        wire["structuredContent"] = structured if isinstance(structured, dict) else {"result": structured}
    return wire


def _error(code: int, message: str, **more: Any) -> Json:
    return {"error": {"code": code, "message": message, **more}}


def _reply(number: Any, answer: Json, status: int = 200) -> web.Response:
    return json_response({"jsonrpc": "2.0", "id": number, **answer}, status)
