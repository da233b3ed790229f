"""The relay's HTTP face. A request's path only chooses among fixed routes, so it cannot lead anywhere else."""

import asyncio
import logging
import re
import socket
from collections.abc import Mapping
from dataclasses import replace

from aiohttp import web

from thinkingbox.core.errors import Fault
from thinkingbox.models.providers import Providers
from thinkingbox.net.client import Http
from thinkingbox.net.guards import Access, Refusal, read_object
from thinkingbox.relay.forwarding import Forwarding, error_response
from thinkingbox.relay.routes import ROUTES
from thinkingbox.relay.traffic import Traffic

# OpenAI's SDK wants the version in the base URL, and Anthropic's adds it.
_PATH = re.compile(r"/(\w*)(?:/+v1)*/*(.*?)/*", re.DOTALL)


class Server:
    def __init__(self, listening: socket.socket, trials: Mapping[str, Traffic], providers: Providers, http: Http):
        self._trials, self._providers, self._http = trials, providers, http
        self._web = web.Server(self._handle, access_log=None, handler_cancellation=True)
        self._starting = asyncio.ensure_future(
            asyncio.get_running_loop().create_server(self._web, sock=listening, backlog=2048)
        )

    async def close(self) -> None:
        (await self._starting).close()
        self._web.pre_shutdown()
        await self._web.shutdown(1)

    async def _handle(self, request: web.BaseRequest) -> web.StreamResponse:
        found = _PATH.fullmatch(request.path)
        traffic = self._trials.get(found[1]) if found else None
        if not found or traffic is None or traffic.is_closed:
            return error_response(404, "There is no such trial, or it has ended.")
        try:
            Access().check_source(request)
            route, body = ROUTES.get(name := found[2]), await read_object(request)
            if route is None or route.method != request.method or body.get("background"):
                what = "background responses" if body.get("background") else f"{request.method} /{name[:80]}"
                traffic.refusal = f"The model relay does not serve {what}. Ask the provider directly."
                raise Refusal(traffic.refusal, 404)
            if name == "models" and "anthropic-version" in request.headers:
                route = replace(route, vendor="anthropic")
            return await Forwarding(request, body, name, route, traffic, self._providers, self._http).answer()
        except Refusal as refusal:
            return error_response(refusal.status, str(refusal))
        except Exception as error:
            logging.getLogger(__name__).debug("The model relay failed.", exc_info=True)
            fault = error if isinstance(error, Fault) else Fault("harness", f"The model relay failed: {error!r}")
            traffic.fault = traffic.fault or fault
            # With this status, no SDK tries again.
            return error_response(400, str(fault))
