"""The search process: `python -m thinkingbox.search.daemon MODEL [LISTENING_FD]`.

It serves from the start, loads the model meanwhile, and exits soon after its last lease closes.
Without a socket it only checks that the model loads.
"""

import asyncio
import os
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING

from aiohttp import web

from thinkingbox.core.errors import ThinkingBoxError
from thinkingbox.core.jsonio import dumps
from thinkingbox.core.paths import cache_dir
from thinkingbox.core.secrets import protect, redact
from thinkingbox.search.api import Api
from thinkingbox.search.libraries import provide
from thinkingbox.search.model_files import download, find
from thinkingbox.search.protocol import INSTALLING, LEASE_PATH

if TYPE_CHECKING:
    from thinkingbox.search.ranking import Ranker

_LINGER_SECONDS = 0.5
_FIRST_LEASE_SECONDS = 2.0


class _Leases:
    def __init__(self, model: str) -> None:
        self._model = model
        self._holders: set[asyncio.Queue[bytes]] = set()
        self._state = self._activity = b""
        self.held = asyncio.Event()
        self._exit = self._exit_in(_FIRST_LEASE_SECONDS)

    def announce(self, event: str, message: str = "") -> None:
        line = dumps({"event": event, "model": self._model, "message": redact(message)[:2000]}) + b"\n"
        if event in ("embedding", "embedded"):
            self._activity = line
        elif event != "outage":
            self._state = line
        for holder in self._holders:
            holder.put_nowait(line)

    async def hold(self, request: web.Request) -> web.StreamResponse:
        """Runs until the connection closes, which cancels it."""
        lines: asyncio.Queue[bytes] = asyncio.Queue()
        lines.put_nowait(self._state + self._activity)
        self._holders.add(lines)
        self._exit.cancel()
        self.held.set()
        try:
            response = web.StreamResponse()
            await response.prepare(request)
            while True:
                await response.write(await lines.get())
        finally:
            self._holders.remove(lines)
            if not self._holders:
                self._exit = self._exit_in(_LINGER_SECONDS)

    @staticmethod
    def _exit_in(seconds: float) -> asyncio.TimerHandle:
        # Abruptly: no lease can be granted halfway through, and a download or an embedding cannot hold us up.
        return asyncio.get_running_loop().call_later(seconds, os._exit, 0)


def _load(model: str) -> "Ranker":
    from thinkingbox.search.embedder import Embedder
    from thinkingbox.search.ranking import Ranker
    from thinkingbox.search.vectors import VectorCache

    return Ranker(Embedder(model), VectorCache(cache_dir("search") / "embeddings.sqlite"))


async def _serve(model: str, listener: socket.socket) -> None:
    loop = asyncio.get_running_loop()
    # One thread does all the ranking, so the indexes need no locks.
    loop.set_default_executor(ThreadPoolExecutor(1))
    ranker: asyncio.Future[Ranker] = loop.create_future()
    leases = _Leases(model)
    app = Api(ranker, leases.announce).application()
    app.router.add_get(LEASE_PATH, leases.hold, allow_head=False)
    runner = web.AppRunner(app, access_log=None, handler_cancellation=True)
    await runner.setup()
    await web.SockSite(runner, listener, backlog=1024).start()
    # A model can fail faster than a lease arrives, and then nobody would hear why.
    await leases.held.wait()
    try:
        await asyncio.to_thread(provide, on_install=lambda: loop.call_soon_threadsafe(leases.announce, "installing"))
        if await asyncio.to_thread(find, model) is None:
            leases.announce("downloading")
            await asyncio.to_thread(download, model)
        ranker.set_result(await asyncio.to_thread(_load, model))
    except Exception as error:
        known = isinstance(error, ThinkingBoxError)
        message = str(error) if known else f"The search service cannot start: {error!r}. Reinstall thinkingbox."
        # The port is freed first, so that a run with another model, or a second try, starts afresh.
        await next(iter(runner.sites)).stop()
        leases.announce("failed", message)
        await asyncio.sleep(_LINGER_SECONDS)
        os._exit(1)
    leases.announce("ready")
    await loop.create_future()


if __name__ == "__main__":
    protect(os.environ.get("HF_TOKEN", ""))
    if len(sys.argv) > 2:
        asyncio.run(_serve(sys.argv[1], socket.socket(fileno=int(sys.argv[2]))))
    else:
        provide(on_install=lambda: print(INSTALLING))
        _load(sys.argv[1])
        print("The model loads.")
