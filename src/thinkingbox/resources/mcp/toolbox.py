"""One trial's servers as a single set of tools, with the reserved tools that load and read their state."""

import asyncio
import json
import logging
import uuid
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field, replace
from typing import Any

from thinkingbox.core import jsonio
from thinkingbox.core.errors import Fault
from thinkingbox.core.jsonio import Json
from thinkingbox.core.task import ALL_TOOLS
from thinkingbox.core.toolbox import EFFECTS, INIT, SERVER_TOOL, TEARDOWN
from thinkingbox.resources.mcp.client import ToolResult
from thinkingbox.resources.mcp.pool import Connection

log = logging.getLogger(__name__)

PROXY_INFO = "__reserved__proxy_info"
_REPORT_KEYS = {"status", "success", "ok", "isError", "error", "errors", "message", "detail", "traceback", "tool"}


class ToolTimeout(Fault):
    def __init__(self, server: str, tool: str, seconds: float) -> None:
        super().__init__(
            "tool_server",
            f"{tool} on server {server} timed out after {seconds:g} seconds. It may have taken effect, so it was not "
            "sent again. If it needs longer, raise limits.tool_seconds.",
        )


@dataclass(frozen=True)
class SessionOptions:
    session_id: str = field(default_factory=lambda: str(uuid.uuid4()))
    timeout: float = 120.0
    """Bounds each single operation."""
    always_json_output: bool = False
    geteffects_proxy_info: bool = False
    addresses: Mapping[str, str] = field(default_factory=dict)
    """Of the trial's other resources."""
    copies: Mapping[str, str] = field(default_factory=dict)
    """The address of each of the user's own databases, and of the trial's copy."""


class LocalToolbox:
    """Operations run one after another, in the order asked."""

    def __init__(
        self,
        servers: Mapping[str, Connection],
        visible: Sequence[str],
        options: SessionOptions,
        search_engine: str | None = None,
        check_search: Callable[[], None] = lambda: None,
        time_limit: Callable[[float], AbstractAsyncContextManager[object]] = asyncio.timeout,
    ) -> None:
        self.session_id = options.session_id
        self.search_engine = search_engine
        self.init_result: Json = {}
        self._servers = servers
        self._options = options
        self._check_search = check_search
        self._time_limit = time_limit
        wanted = set(visible)
        if ALL_TOOLS in wanted:
            wanted |= {tool for each in servers.values() for tool in each.tools if not tool.startswith("__reserved__")}
        self._owners = {tool: name for name, server in servers.items() for tool in server.tools if tool in wanted}
        if missing := next((tool for tool in visible if tool not in self._owners and tool != ALL_TOOLS), None):
            raise Fault("tool_server", f"Tool {missing} does not exist", retryable=False)
        self.tools = [servers[server].tools[tool] for tool, server in self._owners.items()]
        self._initialised: list[str] = []
        self._stuck: set[str] = set()
        self._calls: list[Json] = []
        self._turn = asyncio.Lock()

    async def initialise(self, state: Mapping[str, Json]) -> None:
        for name, config in state.items():
            self._initialised.append(name)
            result = self._servers[name].init or await self._reserved(name, INIT, {"config": config})
            reply = jsonio.loads_or(result.text, _NOT_JSON) if result else {}
            if result and (result.is_error or not isinstance(reply, dict) or (reply and reply.get("status") != "ok")):
                raise Fault("tool_server", f"Error calling {name} init: {result.text}")
            self.init_result[name] = {key: value for key, value in reply.items() if key != "status"}

    def has_init(self, server: str) -> bool:
        return INIT in self._servers[server].tools

    async def call(self, name: str, arguments: Json) -> str:
        return (await self.call_result(name, arguments)).text

    async def call_result(self, name: str, arguments: Json) -> ToolResult:
        result = await self._send(*self._route(name, arguments))
        if self._options.always_json_output:
            value = jsonio.loads_or(text := result.text, _NOT_JSON)
            if value is _NOT_JSON:
                value = {"result": text}
                text = json.dumps(value)
            result = replace(ToolResult.of(text, is_error=result.is_error), structured=value)
        if self._options.geteffects_proxy_info:
            self._calls.append({"tool_name": name, "arguments": arguments, "response": result.text})
        return result

    def _route(self, name: str, arguments: Json) -> tuple[str, str, Json]:
        if name != SERVER_TOOL:
            if name not in self._owners:
                raise Fault("tool_server", f"Tool {name} does not exist", retryable=False)
            return self._owners[name], name, arguments
        server, tool, inner = (arguments.get(key) for key in ("server_name", "tool_name", "arguments"))
        if not (isinstance(server, str) and isinstance(tool, str) and isinstance(inner, dict)):
            raise Fault("tool_server", "Invalid input", retryable=False)
        if server not in self._servers or tool not in self._servers[server].tools:
            raise Fault("tool_server", f"Tool {server} > {tool} does not exist", retryable=False)
        return server, tool, inner

    async def effects(self) -> Json:
        effects = {name: _state_in(name, await self._reserved(name, EFFECTS, {})) for name in self._servers}
        self._check_search()
        if self._options.geteffects_proxy_info:
            effects[PROXY_INFO] = {"tool_calls": list(self._calls)}
        return effects

    async def tear_down(self) -> None:
        """Never fails: by now the trial has its result."""
        for name in self._initialised:
            try:
                # A server still busy with a call would only use up another time limit.
                if name not in self._stuck:
                    await self._reserved(name, TEARDOWN, {})
            except Fault as fault:
                log.warning("Teardown failed. %s", fault)

    async def _reserved(self, server: str, tool: str, arguments: Json) -> ToolResult | None:
        definition = self._servers[server].tools.get(tool)
        if definition is None:
            return None
        if "session_id" in (definition.input_schema.get("properties") or ()):
            arguments = arguments | {"session_id": self.session_id}
        return await self._send(server, tool, arguments)

    async def _send(self, server: str, tool: str, arguments: Json) -> ToolResult:
        async with self._turn:
            self._stuck.add(server)
            try:
                async with self._time_limit(self._options.timeout):
                    result = await self._servers[server].client.call(tool, arguments)
            except TimeoutError:
                raise ToolTimeout(server, tool, self._options.timeout) from None
            except Fault:
                self._stuck.discard(server)
                raise
            self._stuck.discard(server)
            return result


_NOT_JSON: Any = object()


def _state_in(server: str, result: ToolResult | None) -> Json:
    """Reading a failure as an empty state would let `assert not writes` pass."""
    if result is None:
        return {}
    state = jsonio.loads_or(result.text or "null", _NOT_JSON)
    if state is None and not result.is_error:
        return {}
    if result.is_error or not isinstance(state, dict) or reports_error(state):
        raise Fault("tool_server", f"Server {server} could not report its state: {result.text[:2000]}")
    return state


def reports_error(state: Json) -> bool:
    status = state["status"].lower() if isinstance(state.get("status"), str) else None
    has_failed = status in ("failed", "failure") or state.get("success") is False or state.get("ok") is False
    # A real state may well hold a failure, such as a job's, but it then holds more than the report of one.
    is_a_report = state.get("error") or state.get("isError") or (has_failed and len(state) > 1)
    return status == "error" or bool(is_a_report and state.keys() <= _REPORT_KEYS)
