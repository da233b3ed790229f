"""Asking an app on loopback whether it is there."""

import asyncio
import http.client
from contextlib import closing, suppress
from urllib.parse import quote

from thinkingbox.core.background import apart

_ANSWER_SECONDS = 30


async def listening_host(port: int) -> str | None:
    """As it is written in a URL. Node takes `localhost` for the second."""
    for host in ("127.0.0.1", "[::1]"):
        with suppress(OSError):
            _, connection = await asyncio.open_connection(host.strip("[]"), port)
            connection.close()
            return host
    return None


async def answers(origin: str, route: str) -> bool | str:
    """True for a success or a redirect, which is not followed; or else what happened."""

    def ask() -> bool | str:
        try:
            with closing(http.client.HTTPConnection(origin.removeprefix("http://"), timeout=_ANSWER_SECONDS)) as app:
                app.request("GET", quote(route, safe="/?&=%:"))
                with app.getresponse() as response:
                    response.read(1 << 20)
                    return response.status < 400 or f"GET {route} answered {response.status}"
        except (OSError, http.client.HTTPException) as error:
            return f"GET {route} failed ({error})"

    return await apart(ask)
