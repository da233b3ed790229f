"""The relay's HTTP face. A request's path only chooses among fixed routes, so it cannot lead anywhere else."""

import logging
import re
from dataclasses import replace

from aiohttp import web

from thinkingbox.core.errors import Fault
from thinkingbox.models.providers import Providers
from thinkingbox.net.client import Http
from thinkingbox.net.guards import Refusal, read_object
from thinkingbox.net.loopback import GONE
from thinkingbox.relay.forwarding import Forwarding
from thinkingbox.relay.routes import ROUTES
from thinkingbox.relay.traffic import Traffic

# OpenAI's SDK wants the version in the base URL, and Anthropic's adds it.
_VERSIONS = re.compile(r"\A(?:/*v1)*")


async def answer(
    request: web.BaseRequest, path: str, traffic: Traffic, providers: Providers, http: Http
) -> web.StreamResponse:
    if traffic.is_closed:
        raise Refusal(GONE, 404)
    try:
        route, body = ROUTES.get(name := _VERSIONS.sub("", path).strip("/")), await read_object(request)
        if route is None or route.method != request.method or body.get("background"):
            what = "background responses" if body.get("background") else f"{request.method} /{name[:80]}"
            traffic.refusal = f"The model relay does not serve {what}. Ask the provider directly."
            raise Refusal(traffic.refusal, 404)
        if name == "models" and "anthropic-version" in request.headers:
            route = replace(route, vendor="anthropic")
        return await Forwarding(request, body, name, route, traffic, providers, http).answer()
    except Refusal:
        raise
    except Exception as error:
        logging.getLogger(__name__).debug("The model relay failed.", exc_info=True)
        fault = error if isinstance(error, Fault) else Fault("harness", f"The model relay failed: {error!r}")
        traffic.fault = traffic.fault or fault
        # With this status, no SDK tries again.
        raise Refusal(str(fault), 400) from None
