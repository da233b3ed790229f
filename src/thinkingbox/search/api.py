"""The routes of Typesense's HTTP API that tool servers use. Any API key is accepted."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from typing import TYPE_CHECKING

from aiohttp import HttpVersion11, web
from aiohttp.typedefs import Handler

from thinkingbox.core.jsonio import Json
from thinkingbox.net.guards import Refusal, check_origin, json_response, read_object
from thinkingbox.search.protocol import MOST_MB, OURS_HEADER, VIEWS_PATH
from thinkingbox.search.query import Search
from thinkingbox.search.store import Store, Views, unsupported

if TYPE_CHECKING:
    from thinkingbox.search.ranking import Ranker

_MAX_SEARCHES = 50
_EMBEDDERS = 2
"""Each has at most half the cores, which the trials do not need while they wait for their first search."""
_BEAT_SECONDS = 1.0
_GAVE_UP = (
    "A tool server stopped waiting while its documents were first embedded. "
    "If this keeps happening, raise its Typesense client's connection_timeout_seconds."
)


class Api:
    def __init__(self, ranker: "asyncio.Future[Ranker]", announce: Callable[[str, str], None]) -> None:
        """`announce` tells the runs of an event, with its message."""
        self._ranker = ranker
        self._announce = announce
        self._views = Views()
        self._embedders = ThreadPoolExecutor(_EMBEDDERS)
        self._being_embedded: list[tuple[str, ...]] = []
        # Trials that post the same documents wait for the same work.
        self._embedded = lru_cache(32)(lambda ranker, texts: asyncio.create_task(self._embed(ranker, texts)))

    def application(self) -> web.Application:
        @web.middleware
        async def errors(request: web.Request, handler: Handler) -> web.StreamResponse:
            try:
                check_origin(request)
                if request.match_info.http_exception:
                    raise unsupported(f"{request.method} {request.path}", status=404)
                return await handler(request)
            except Refusal as refusal:
                return json_response({"message": str(refusal)}, refusal.status)
            except ConnectionError:
                raise
            except Exception as error:
                # Tool servers turn this reply into ordinary tool text, so the runs must hear of it from us.
                message = f"{type(error).__name__}: {error}"
                self._announce("outage", message)
                return json_response({"message": f"The embedded search failed. {message}"}, 500)

        app = web.Application(middlewares=[errors])
        app.router.add_get("/health", self._health)
        app.router.add_post("/collections", self._create)
        app.router.add_get("/collections/{name}", self._retrieve)
        app.router.add_delete("/collections/{name}", self._delete)
        app.router.add_post("/collections/{name}/documents{slash:/?}", self._add)
        app.router.add_get("/collections/{name}/documents/search", self._search)
        app.router.add_post("/multi_search", self._multi_search)
        app.router.add_post(VIEWS_PATH, self._open_view)
        app.router.add_get(VIEWS_PATH + "/{address}", self._list_view)
        app.router.add_delete(VIEWS_PATH + "/{address}", self._close_view)
        return app

    def _store(self, request: web.Request) -> Store:
        return self._views.seen_from(request.remote)

    async def _open_view(self, request: web.Request) -> web.Response:
        return json_response({"address": self._views.open(request.query.get("of"))}, 201)

    async def _list_view(self, request: web.Request) -> web.Response:
        return json_response({"names": self._views.named(request.match_info["address"]).names()})

    async def _close_view(self, request: web.Request) -> web.Response:
        self._views.close(request.match_info["address"])
        return json_response({})

    async def _health(self, request: web.Request) -> web.Response:
        response = json_response({"ok": True})
        response.headers[OURS_HEADER] = "1"
        return response

    async def _create(self, request: web.Request) -> web.Response:
        _accept_only(request)
        return json_response(self._store(request).create(await read_object(request, MOST_MB)).describe(), 201)

    async def _retrieve(self, request: web.Request) -> web.Response:
        return json_response(self._store(request).get(request.match_info["name"]).describe())

    async def _delete(self, request: web.Request) -> web.Response:
        return json_response(self._store(request).delete(request.match_info["name"]).describe())

    async def _add(self, request: web.Request) -> web.Response:
        _accept_only(request, "action")
        action = request.query.get("action", "create")
        if action not in ("create", "upsert"):
            raise unsupported(f"the action `{action}`", "Use create or upsert")
        document = await read_object(request, MOST_MB)
        collection = self._store(request).get(request.match_info["name"])
        return json_response(collection.add(document, replace=action == "upsert"), 201)

    async def _search(self, request: web.Request) -> web.Response:
        search = Search(self._store(request).for_search(request.match_info["name"]), dict(request.query))
        return json_response(await self._run(request, search))

    async def _multi_search(self, request: web.Request) -> web.Response:
        body = await read_object(request, MOST_MB)
        if body.get("union"):
            raise unsupported("`union`", "Leave it out")
        searches = body.get("searches")
        if not isinstance(searches, list) or not all(isinstance(each, dict) for each in searches):
            raise Refusal("Parameter `searches` must be a list of objects.")
        if len(searches) > _MAX_SEARCHES:
            raise Refusal(f"A request may hold at most {_MAX_SEARCHES} searches.")
        results = []
        for own in searches:
            parameters = dict(request.query) | own
            if not isinstance(parameters.get("collection"), str):
                raise Refusal("Parameter `collection` is required, and must be a string.")
            try:
                collection = self._store(request).for_search(parameters["collection"])
            except Refusal as refusal:
                results.append({"code": refusal.status, "error": str(refusal)})
                continue
            # Any other refusal fails the whole request: clients read an error among the results as "no hits".
            results.append(await self._run(request, Search(collection, parameters)))
        return json_response({"results": results})

    async def _run(self, request: web.Request, search: Search) -> Json:
        # Shielded, or a caller that hangs up would cancel for everyone the work that it was waiting for.
        ranker = await asyncio.shield(self._ranker)
        if texts := search.texts_to_embed:
            try:
                await _keep_waiting(request, self._embedded(ranker, texts))
            except asyncio.CancelledError:
                # Its tool server may now tell the agent that the search failed.
                if texts in self._being_embedded:
                    self._announce("outage", _GAVE_UP)
                raise
        return await asyncio.to_thread(search.run, ranker)

    async def _embed(self, ranker: "Ranker", texts: tuple[str, ...]) -> None:
        """Away from the ranking thread, so that no other search waits. What fails here fails again in the search."""
        loop, new = asyncio.get_running_loop(), await asyncio.to_thread(ranker.unembedded, texts)
        if not new:
            return
        if not self._being_embedded:
            self._announce("embedding", "")
        self._being_embedded.append(texts)
        work = (loop.run_in_executor(self._embedders, ranker.embed, text) for text in new)
        await asyncio.gather(*work, return_exceptions=True)
        self._being_embedded.remove(texts)
        if not self._being_embedded:
            self._announce("embedded", "")


async def _keep_waiting(request: web.Request, work: "asyncio.Task[None]") -> None:
    """A client's time limit is on silence, so interim replies keep it from giving up. `work` is never cancelled."""
    while not (await asyncio.wait([work], timeout=_BEAT_SECONDS))[0]:
        # 100 is the only such status that `http.client`, and so `requests`, reads past.
        if request.transport and request.version >= HttpVersion11:
            request.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")
    work.result()


def _accept_only(request: web.Request, *names: str) -> None:
    for name in request.query:
        if name not in (*names, "x-typesense-api-key"):
            raise unsupported(f"the parameter `{name}`", "Leave it out")
