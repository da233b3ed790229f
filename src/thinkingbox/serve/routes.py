"""The session proxy's HTTP routes, in upstream's envelope."""

import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import AbstractContextManager
from typing import Any

from aiohttp import web
from pydantic import Field, ValidationError

from thinkingbox.core.errors import ThinkingBoxError
from thinkingbox.core.jsonio import Json
from thinkingbox.core.messages import Record
from thinkingbox.core.secrets import redact
from thinkingbox.core.toolbox import Toolbox
from thinkingbox.net.guards import Access, Refusal, json_response, read_json
from thinkingbox.resources.mcp.toolbox import SessionOptions, ToolTimeout
from thinkingbox.serve.mcp import McpFace
from thinkingbox.serve.sessions import Sessions

log = logging.getLogger(__name__)

SESSION_HEADER = "X-TB-Session-Id"


class _Named(Record):
    session_id: str


class _Create(_Named):
    server_config: dict[str, Json]
    available_tools: list[str]
    timeout: float = Field(default=120.0, gt=0, allow_inf_nan=False)
    always_json_output: bool = False
    geteffects_proxy_info: bool = False


class _Call(_Named):
    tool_name: str
    arguments: Json


class _Info(_Named):
    update: Json = Field(default_factory=dict)


class _Collect(Record):
    inactivity_minutes: float


class Routes:
    def __init__(self, sessions: Sessions, access: Access, *, allow_server_tool: bool = False) -> None:
        self._sessions = sessions
        self._access = access
        self._mcp = McpFace(self._toolbox_for, name="SessionProxy", allow_server_tool=allow_server_tool)
        self._posts: dict[str, tuple[type[Record], Callable[[Any], Awaitable[web.Response]]]] = {
            "/session_create": (_Create, self._create),
            "/list_tools": (_Named, self._list_tools),
            "/call_tool": (_Call, self._call_tool),
            "/get_effects": (_Named, self._get_effects),
            "/session_info": (_Info, self._info),
            "/session_destroy": (_Named, self._destroy),
            "/session_destroy_all": (Record, self._destroy_all),
            "/garbage_collect": (_Collect, self._collect),
        }

    async def handle(self, request: web.Request) -> web.StreamResponse:
        started = time.monotonic()
        try:
            response = await self._dispatch(request)
        except Refusal as refusal:
            response = _failure(str(refusal), refusal.status)
            if refusal.status == 429:
                response.headers["Retry-After"] = "1"
        except ThinkingBoxError as error:
            log.warning("%s", error)
            response = _failure(str(error), 400)
        except Exception as error:
            log.exception("%s failed.", request.path)
            response = _failure(f"Internal error in the proxy: {type(error).__name__}. See its log.", 500)
        log.info(
            "%s %s %d %.3f s", request.method, request.rel_url.raw_path, response.status, time.monotonic() - started
        )
        return response

    async def _dispatch(self, request: web.Request) -> web.StreamResponse:
        path = request.path
        if path == "/health":
            return web.Response(text="OK") if request.method in ("GET", "HEAD") else _wrong_method("GET")
        self._access.check_source(request)
        if not self._access.admits(request):
            return json_response({"success": False, "error": "Unauthorized"}, 401)
        if path in ("/mcp", "/mcp/"):
            return await self._mcp.handle(request)
        if path not in self._posts:
            return web.Response(status=404, text="Not Found")
        if request.method != "POST":
            return _wrong_method("POST")
        shape, answer = self._posts[path]
        try:
            body = shape.model_validate(await read_json(request))
        except ValidationError:
            raise Refusal("Invalid input") from None
        return await answer(body)

    def _toolbox_for(self, request: web.BaseRequest) -> AbstractContextManager[Toolbox]:
        if not (session_id := request.headers.get(SESSION_HEADER)):
            raise Refusal(f"Missing {SESSION_HEADER} header")
        if (session := self._sessions.find(session_id)) is None:
            raise Refusal(f"Session not found: {session_id}")
        return session.in_use()

    async def _create(self, body: _Create) -> web.Response:
        options = SessionOptions(body.session_id, body.timeout, body.always_json_output, body.geteffects_proxy_info)
        toolbox = await self._sessions.create(body.server_config, body.available_tools, options)
        engine = toolbox.search_engine
        return _success(toolbox.init_result, **({"search_engine": engine} if engine else {}))

    async def _list_tools(self, body: _Named) -> web.Response:
        toolbox = self._sessions[body.session_id].toolbox
        tools = {t.name: {"description": t.description or None, "inputSchema": t.input_schema} for t in toolbox.tools}
        return _success({"tools": tools})

    async def _call_tool(self, body: _Call) -> web.Response:
        session = self._sessions[body.session_id]
        with session.in_use() as toolbox:
            try:
                return _success(await toolbox.call(body.tool_name, body.arguments))
            except ToolTimeout:
                raise Refusal(f"Tool call timed out after {session.timeout} seconds", 504) from None

    async def _get_effects(self, body: _Named) -> web.Response:
        with self._sessions[body.session_id].in_use() as toolbox:
            return _success(await toolbox.effects())

    async def _info(self, body: _Info) -> web.Response:
        info = self._sessions[body.session_id].info
        info.update(body.update)
        return _success(info)

    async def _destroy(self, body: _Named) -> web.Response:
        await self._sessions.destroy(body.session_id)
        return _success("Ok")

    async def _destroy_all(self, body: Record) -> web.Response:
        await self._sessions.destroy_all()
        return _success("Ok")

    async def _collect(self, body: _Collect) -> web.Response:
        names = await self._sessions.collect(body.inactivity_minutes)
        return _success({"count": len(names), "session_ids": names})


def _success(value: str | Json, **more: Any) -> web.Response:
    content = {"type": "string" if isinstance(value, str) else "object", "value": value}
    return json_response({"success": True, "content": content, **more})


def _failure(text: str, status: int) -> web.Response:
    return json_response({"success": False, "content": {"type": "string", "value": redact(text)}}, status)


def _wrong_method(allowed: str) -> web.Response:
    return web.Response(status=405, text="Method Not Allowed", headers={"Allow": allowed})
