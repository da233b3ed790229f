"""Each live trial's model address. The server behind it is not even imported until somebody connects."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import TYPE_CHECKING

from thinkingbox.models.providers import Providers, RelaySettings
from thinkingbox.net.client import Http
from thinkingbox.net.loopback import Loopback
from thinkingbox.relay.traffic import Traffic

if TYPE_CHECKING:
    from aiohttp import web

    from thinkingbox.models.cache.samples import Samples


class ModelRelay(Loopback):
    def __init__(self, settings: RelaySettings, http: Http) -> None:
        super().__init__()
        self._providers, self._http = Providers(settings), http

    @contextmanager
    def open(self, samples: "Samples | None") -> Iterator[Traffic]:
        def address(traffic: Traffic) -> str:
            return f"{ending.enter_context(self.serving(partial(self._answer, traffic)))}/v1"

        with ExitStack() as ending:
            ending.callback((traffic := Traffic(address, samples)).close)
            yield traffic

    async def _answer(self, traffic: Traffic, request: "web.BaseRequest", path: str) -> "web.StreamResponse":
        from thinkingbox.relay.server import answer

        return await answer(request, path, traffic, self._providers, self._http)
