"""The stub: it answers from its routes, keeps each request that has an effect as a row, and stores no header."""

import asyncio
import inspect
import logging
import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from copy import deepcopy
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

from aiohttp import web

from thinkingbox.core import jsonio
from thinkingbox.core.background import BackgroundLoop, Overdue, apart
from thinkingbox.core.errors import Fault
from thinkingbox.core.jsonio import Json
from thinkingbox.core.secrets import redact
from thinkingbox.core.text import cut, printable, suggest
from thinkingbox.diff.delta import Delta
from thinkingbox.diff.matchers import between
from thinkingbox.diff.values import plain
from thinkingbox.resources.faults import UNAVAILABLE, emptied
from thinkingbox.resources.http.bodies import body_of, fields_of, without_credentials
from thinkingbox.resources.http.routes import Reply, Request, Route, routes_of
from thinkingbox.resources.listening import HOST, LARGEST_MESSAGE, Listener, Listeners

_KEYS = ("Idempotency-Key", "X-Idempotency-Key", "PayPal-Request-Id")
_MOST_WARNINGS = 20
_LONGEST_LINE = 1 << 16
_log = logging.getLogger(__name__)
_silent = logging.Logger("aiohttp", logging.CRITICAL)
"""aiohttp would log a malformed request with its headers."""


class Stub(Listener):
    table = "@http"
    columns = {"method": "text", "path": "text", "query": "json", "body": "json", "status": "integer", "host": "text"}
    paths = ["path"]
    # A payment that was refused is not the one that was due.
    unnamed = {"status": between(200, 399)}

    def __init__(self, loop: BackgroundLoop, routes: Sequence[Route], unknown: set[str]) -> None:
        """`unknown` holds the requests without a route that this run has warned of."""
        super().__init__(loop)
        self.routes = [each.name for each in routes]
        self._routes, self._unknown = routes, unknown
        self._served: Counter[Route] = Counter()
        self._keyed: dict[str, tuple[tuple[Any, ...], asyncio.Future[Reply]]] = {}
        self._arriving = self._answering = 0
        self._bug: Fault | None = None

    def listening_on(self, port: int) -> None:
        self.addresses = {"http_url": f"http://{HOST}:{port}"}
        self._server = web.Server(
            self._handle, access_log=None, logger=_silent, max_line_size=_LONGEST_LINE, max_field_size=_LONGEST_LINE
        )

    def connection(self) -> asyncio.BaseProtocol:
        return self._server()

    def is_busy(self, *, is_overdue: bool) -> bool:
        return bool(self._answering or (self._arriving and not is_overdue))

    async def hang_up(self) -> None:
        for each in self._server.connections:
            each.force_close()
        await self._server.shutdown(0.001)

    async def delta(self, skip: Collection[str]) -> Delta:
        if self._bug:
            raise self._bug
        return await super().delta(skip)

    async def copy_from(self, original: Self) -> None:
        await super().copy_from(original)
        self._served, self._keyed, self._bug = original._served.copy(), dict(original._keyed), original._bug

    def meant(self, table: str, values: Json, *, is_new: bool) -> Json:
        kept: Json = {name: self._masked(values[name]) for name in ("query", "body") if name in values}
        if kept.get("query") == {}:
            kept["query"] = None
        if isinstance(method := values.get("method"), str):
            kept["method"] = method.upper()
        return super().meant(table, values | kept, is_new=is_new)

    def _masked(self, fields: Any) -> Any:
        def is_stated(text: str) -> bool:
            spelt = re.escape(jsonio.dumps(text).decode()[1:-1])
            return bool(re.search(rf"(?:(?<!\w)|(?<=\\n)){spelt}(?!\w)", self._task_text))

        return without_credentials(fields, is_stated)

    @cached_property
    def _task_text(self) -> str:
        return self._trial.task.model_dump_json()

    async def _handle(self, incoming: web.BaseRequest) -> web.StreamResponse:
        self._arriving += 1
        try:
            data = await _read(incoming)
        finally:
            self._arriving -= 1
        self._answering += 1
        try:
            reply = await self._reply(incoming, data)
        finally:
            self._answering -= 1
        if reply is None and incoming.transport:
            incoming.transport.abort()
        response = _response(reply or Reply())
        if isinstance(data, Reply):
            response.force_close()
        return response

    async def _reply(self, incoming: web.BaseRequest, data: bytes | Reply) -> Reply | None:
        """None if the reply is to be lost."""
        method, is_direct = incoming.method, incoming.raw_path.startswith("/")
        path = incoming.raw_path.rpartition("@")[2] if method == "CONNECT" else incoming.path
        body = body_of(data if isinstance(data, bytes) else b"", incoming.headers.get("Content-Type", ""))
        request = Request(method, path, {}, fields_of(incoming.query.items()), body, incoming.headers, ())
        host = None if is_direct or method == "CONNECT" else incoming.url.host
        if isinstance(data, Reply):
            return self._kept(request, host, data)
        found = ((each, params) for each in self._routes if (params := each.params(method, path)) is not None)
        route, params = next(found, (None, {}))
        if route is None:
            return self._kept(request, host, self._not_found(f"{method} {path}"))
        # A tool meets faults of its own, and was not written to survive those of what it calls.
        fault = self.faults.draw(route.name, by_chance=not self._trial.running_tools) if self.faults else None
        if fault == "transient":
            return _error(503, UNAVAILABLE)
        reply = await self._once(route, replace(request, params=params, earlier=tuple(self._rows)), host)
        if self.faults:
            fault = self.faults.fitted(route.name, fault, failed=reply.status >= 400, wrote=reply.is_effect_of(method))
        return None if fault == "timeout" else replace(reply, body=emptied(reply.body)) if fault else reply

    async def _once(self, route: Route, request: Request, host: str | None) -> Reply:
        """A request that repeats an idempotency key gets the first one's reply, and has no effect."""
        in_body = request.body.get("idempotency_key") if isinstance(request.body, dict) else None
        key = next((str(each) for each in (*map(request.headers.get, _KEYS), in_body) if each), None)
        asked = host, request.method, request.path, request.query, request.body
        while key in self._keyed:
            first, answered = self._keyed[key]
            if (reply := await asyncio.shield(answered)).is_effect_of(first[1]):
                if first != asked:
                    return _error(400, "This idempotency key was first used for another request.")
                return replace(reply, headers={**reply.headers, "Idempotent-Replayed": "true"})
        answered = asyncio.get_running_loop().create_future()
        self._keyed |= {key: (asked, answered)} if key else {}
        reply = self._kept(request, host, await self._answer(route, request))
        if key and (self.excess or not reply.is_effect_of(request.method)):
            del self._keyed[key]
        answered.set_result(reply)
        return reply

    async def _answer(self, route: Route, request: Request) -> Reply:
        answer = route.answers[min(self._served[route], len(route.answers) - 1)]
        self._served[route] += 1
        seconds = self._trial.limits.tool_seconds
        try:
            given = await apart(lambda: _computed(answer, request), seconds) if callable(answer) else answer
            reply = given if isinstance(given, Reply) else Reply(given)
            return reply if isinstance(reply.body, bytes) else replace(reply, body=plain(reply.body))
        except Overdue:
            problem = f"took over {seconds:g} seconds. If it needs longer, raise limits.tool_seconds."
        except (Exception, SystemExit) as error:
            problem = f"raised {type(error).__name__}: {error}"
        self._bug = self._bug or Fault("tool_server", redact(f"The route {route.name} {problem}"))
        return _error(500, "The stub failed.")

    def _kept(self, request: Request, host: str | None, reply: Reply) -> Reply:
        if not reply.is_effect_of(request.method):
            return reply
        row = {"method": request.method, "path": request.path, "status": reply.status, "host": host}
        row |= {"query": self._masked(request.query) or None, "body": self._masked(request.body)}
        return reply if self.record(row) else _error(507, f"The stub has {self.excess}.")

    def _not_found(self, asked: str) -> Reply:
        problem = f"`http` has no route for {printable(cut(asked, 200))}."
        if asked not in self._unknown and len(self._unknown) < _MOST_WARNINGS:
            self._unknown.add(asked)
            _log.warning("%s It was answered with 404. %s", problem, suggest(asked, self.routes))
        return _error(404, problem)


class Stubs(Listeners):
    """Each setting is a world's routes."""

    def __init__(self, name: str, settings: Sequence[Any]) -> None:
        super().__init__(name, settings)
        self._unknown: set[str] = set()
        self._routes = routes_of(settings)

    def ingredients(self) -> Iterable[object]:
        return [self.name, *(each for route in self._routes for each in route.ingredients())]

    def listener(self) -> Stub:
        return Stub(self._loop, self._routes, self._unknown)


async def _read(incoming: web.BaseRequest) -> bytes | Reply:
    """Its body, or a refusal."""
    if incoming.method == "CONNECT":
        return _error(405, "This stub opens no tunnel. Use its http:// address.")
    if incoming.headers.get("Expect", "").lower() == "100-continue" and incoming.transport:
        incoming.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")
    data = bytearray()
    try:
        async for chunk in incoming.content.iter_chunked(1 << 16):
            data += chunk
            if len(data) > LARGEST_MESSAGE:
                return _error(413, f"The body is over {LARGEST_MESSAGE >> 20} MB.")
    except web.RequestPayloadError:
        return _error(400, "The body cannot be decoded.")
    return bytes(data)


class _Copies(Sequence[Json]):
    """Each row is copied only when it is read."""

    def __init__(self, rows: Sequence[Json]) -> None:
        self._rows = rows

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, at: Any) -> Any:
        return deepcopy(self._rows[at])


def _computed(function: Any, request: Request) -> Any:
    """The function may edit what it is given, as one that echoes a body with an id does. The rows must not follow."""
    query, body = deepcopy((request.query, request.body))
    given = function(replace(request, query=query, body=body, earlier=_Copies(request.earlier)))
    return asyncio.run(given) if inspect.iscoroutine(given) else given


def _error(status: int, message: str) -> Reply:
    return Reply({"error": {"message": message}}, status=status)


def _response(reply: Reply) -> web.Response:
    if isinstance(reply.body, bytes | None):
        data, kind = reply.body, "application/octet-stream"
    elif isinstance(reply.body, str):
        data, kind = reply.body.encode(), "text/plain; charset=utf-8"
    else:
        data, kind = jsonio.dumps(reply.body), "application/json"
    response = web.Response(body=data, status=reply.status, headers={"Content-Type": kind} if data else {})
    response.headers.update({name: str(value) for name, value in reply.headers.items()})
    return response
