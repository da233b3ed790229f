"""Tools behind a session proxy, upstream's or ours.

A create or a tool call that may have arrived is never sent again. Reading is, since it changes nothing.
"""

import asyncio
import contextlib
import logging
import uuid
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from typing import Any, TypeVar

from thinkingbox.core import jsonio
from thinkingbox.core.errors import Fault
from thinkingbox.core.jsonio import Json
from thinkingbox.core.messages import ToolDef
from thinkingbox.core.secrets import redact
from thinkingbox.net.client import Http, unreached
from thinkingbox.net.errors import HttpError
from thinkingbox.net.masking import shown_url
from thinkingbox.net.settings import ProxySettings
from thinkingbox.resources.mcp.toolbox import SessionOptions, reports_error

log = logging.getLogger(__name__)

T = TypeVar("T")

NO_SESSION = "Session does not exist"
_PARTING_SECONDS = 5.0


class ProxyFault(Fault):
    def __init__(self, message: str, error: HttpError, *, retryable: bool = True, fatal: bool = False) -> None:
        super().__init__("tool_server", message, retryable=retryable and not fatal, fatal=fatal)
        self.status = error.status
        self.reached = error.reached
        self.text = _wording(error)
        """The proxy's own words."""


class ProxyToolbox:
    """One session, with a method for each route. A request that fails is a `ProxyFault`."""

    def __init__(self, settings: ProxySettings, http: Http, session_id: str | None = None) -> None:
        self.session_id = session_id or str(uuid.uuid4())
        self.tools: list[ToolDef] = []
        self.init_result: Json = {}
        self.search_engine: str | None = None
        """Known after `create`, if the proxy is ours and the servers search."""
        self._settings = settings
        self._http = http

    async def create(self, state: Mapping[str, Json], tools: Sequence[str]) -> Json:
        # Shorter than our own limit, so that the proxy names what was slow before we give up on it.
        seconds = max(0.9 * self._settings.timeout, self._settings.timeout - 30)
        options = {key: True for key in ("always_json_output", "geteffects_proxy_info") if getattr(self._settings, key)}
        body = {"server_config": dict(state), "available_tools": list(tools), "timeout": seconds, **options}

        def read(envelope: Any) -> Json:
            self.init_result, self.search_engine = _object(envelope), envelope.get("search_engine")
            return self.init_result

        return await self._post("session_create", body, read, unreached)

    async def list_tools(self) -> list[ToolDef]:
        return await self._post("list_tools", {}, _tools, _harmless)

    async def call(self, name: str, arguments: Json) -> str:
        return await self._post("call_tool", {"tool_name": name, "arguments": arguments}, _text, unreached)

    async def effects(self) -> Json:
        """Raises if a server could not report its state, which a test might otherwise read as no change."""
        effects = await self._post("get_effects", {}, _object, _harmless)
        for server, state in effects.items():
            if not isinstance(state, dict) or reports_error(state):
                said = redact(jsonio.dumps(state).decode())[:2000]
                raise Fault("tool_server", f"Server {server} could not report its state: {said}")
        return effects

    async def info(self, update: Json | None = None) -> Json:
        return await self._post("session_info", {"update": update or {}}, _object, _harmless)

    async def destroy(self) -> None:
        # Waiting for a proxy that is down would hold up a finished trial, and its sessions went with it.
        await self._post("session_destroy", {}, _text, lambda error: error.kind != "connect" and _harmless(error))

    async def destroy_all(self) -> None:
        await self._post("session_destroy_all", {}, _text, unreached)

    async def _post(self, route: str, body: Json, read: Callable[[Any], T], retry: Callable[[HttpError], bool]) -> T:
        url, body = self._settings.url_of(route), {"session_id": self.session_id, **body}
        try:
            result: T = await self._http.post(url, body, self._settings, may_retry=retry, read=read)
        except HttpError as error:
            raise self._explain(route, body.get("tool_name"), error) from None
        return result

    def _explain(self, route: str, tool: str | None, error: HttpError) -> ProxyFault:
        proxy, text = f"session proxy at {shown_url(self._settings.endpoint_url)}", _wording(error)
        if error.kind in ("dns", "connect"):
            advice = "Start it with `tb mcp-start`, or remove `mcp_proxy` from the config to run the tools here."
            return ProxyFault(f"Cannot reach the {proxy}. {text} {advice}", error, fatal=True)
        if error.kind in ("tls", "credential"):
            return ProxyFault(f"Cannot reach the {proxy}. {text}", error, fatal=True)
        if error.status == 401:
            advice = "Give its key in the config, as `mcp_proxy: {credential: {api_key: KEY}}`."
            return ProxyFault(f"The {proxy} refused access (401). {advice}", error, fatal=True)
        if error.status in (301, 302, 307, 308, 403, 404, 405):
            problem = f"The {proxy} answered /{route} with {error.status}: {text}"
            return ProxyFault(f"{problem.rstrip('.')}. Check `mcp_proxy.endpoint_url`.", error, fatal=True)
        if error.status == 400:
            lasting = text == "Invalid input" or (text.endswith("does not exist") and text != NO_SESSION)
            return ProxyFault(f"The {proxy} could not do {tool or route}: {text}", error, retryable=not lasting)
        problem = f"{tool or route} failed at the {proxy}{f' ({error.status})' if error.status else ''}: {text}"
        if tool and error.reached:
            problem = f"{problem.rstrip('.')}. It may have taken effect, so it was not sent again."
        if error.status == 504 or error.kind == "timeout":
            problem = f"{problem.rstrip('.')}. If it needs longer, raise `mcp_proxy.timeout`."
        return ProxyFault(problem, error, retryable=error.status != 413)


class ProxyHost:
    def __init__(self, settings: ProxySettings, http: Http, *, linger: bool = False) -> None:
        """With `linger`, a session that opened is left on the proxy for someone to inspect."""
        self._settings = settings
        self._http = http
        self._linger = linger

    @contextlib.asynccontextmanager
    async def open(
        self, state: Mapping[str, Json], tools: Sequence[str], options: SessionOptions | None = None
    ) -> AsyncIterator[ProxyToolbox]:
        toolbox = ProxyToolbox(self._settings, self._http, options.session_id if options else None)
        keep = False
        async with held_session(toolbox, state, tools, lambda: keep):
            toolbox.tools = await toolbox.list_tools()
            keep = self._linger
            yield toolbox


@contextlib.asynccontextmanager
async def held_session(
    toolbox: ProxyToolbox, state: Mapping[str, Json], tools: Sequence[str], keep: Callable[[], bool]
) -> AsyncIterator[None]:
    """Create the session. However the block ends, destroy it unless `keep` says so."""
    creating = asyncio.create_task(toolbox.create(state, tools))
    cancelled = False
    try:
        await asyncio.shield(creating)
        yield
    except asyncio.CancelledError:
        cancelled = True
        raise
    finally:
        if not keep():
            await _finish(asyncio.create_task(_destroy(toolbox, creating)), hurry=cancelled)


async def _destroy(toolbox: ProxyToolbox, creating: asyncio.Task[Json]) -> None:
    try:
        # A destroy that overtook its create would leave the session behind.
        await asyncio.wait_for(creating, _PARTING_SECONDS / 2)
    except TimeoutError:
        pass
    except ProxyFault as fault:
        if not fault.reached or (fault.status or 500) < 500:
            return
    try:
        await toolbox.destroy()
    except ProxyFault as fault:
        if fault.text != NO_SESSION:
            log.warning("Session %s may still be open. %s", toolbox.session_id, fault)


async def _finish(work: asyncio.Task[None], *, hurry: bool) -> None:
    """Wait for `work`, though only briefly once we are cancelled."""
    try:
        await asyncio.wait([work], timeout=_PARTING_SECONDS if hurry else None)
    except asyncio.CancelledError:
        if not hurry:
            await asyncio.wait([work], timeout=_PARTING_SECONDS)
        raise
    finally:
        work.cancel()


def _harmless(error: HttpError) -> bool:
    """For requests that change nothing. One that used up its time would only do so again."""
    return error.status != 504 and error.kind != "timeout"


def _wording(error: HttpError) -> str:
    content = error.body.get("content") if isinstance(error.body, dict) else None
    if isinstance(content, dict) and isinstance(content.get("value"), str):
        return redact(content["value"])[:6000] or "(no reason given)"
    return str(error)


def _value(envelope: Any, kind: type[T]) -> T:
    content = envelope.get("content") if isinstance(envelope, dict) and envelope.get("success") is True else None
    value = content.get("value") if isinstance(content, dict) else None
    if not isinstance(value, kind):
        raise ValueError("The reply is not a session proxy's.")
    return value


def _text(envelope: Any) -> str:
    return _value(envelope, str)


def _object(envelope: Any) -> Json:
    return _value(envelope, dict)


def _tools(envelope: Any) -> list[ToolDef]:
    try:
        return [
            ToolDef(name=name, description=tool.get("description") or "", input_schema=tool["inputSchema"])
            for name, tool in _object(envelope)["tools"].items()
        ]
    except (KeyError, TypeError, AttributeError):
        raise ValueError("The reply is not a list of tools.") from None
