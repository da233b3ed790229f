"""The live report, served on loopback. It has one address, which other users of the machine cannot guess."""

import asyncio
import os
import secrets
import socket
import tempfile
from collections.abc import AsyncIterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from pathlib import Path

from aiohttp import web

from thinkingbox.core.errors import InputError
from thinkingbox.report.live import LiveReport

_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


@asynccontextmanager
async def viewing(paths: Sequence[Path], port: int) -> AsyncIterator[str]:
    """Gives the page's address. With port 0, any free one is taken."""
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise InputError(f"Cannot listen on port {port}: {os.strerror(error.errno or 0)}. Choose another.") from None
    with listener, tempfile.TemporaryFile() as spool, ThreadPoolExecutor(1) as reader:
        report = LiveReport(paths, spool)

        async def page(request: web.Request) -> web.Response:
            # Any port, since a tunnel may change it. A page on another port of this machine is foreign too.
            is_ours = request.host.partition(":")[0] in ("127.0.0.1", "localhost")
            if not is_ours or request.headers.get("Origin") not in (None, f"http://{request.host}"):
                raise web.HTTPForbidden(text="Open this page as localhost or 127.0.0.1, and not from another site.")
            chunks = request.query.get("chunks", "")[:9]
            known = request.query.get("version", ""), int(chunks) if chunks.isdecimal() else 0
            body = await asyncio.get_running_loop().run_in_executor(reader, report.page, *known)
            return web.Response(body=body, status=200 if body else 204, content_type="text/html", headers=_HEADERS)

        app, path = web.Application(), f"/{secrets.token_urlsafe(16)}"
        app.router.add_get(path, page)
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
        await runner.setup()
        try:
            await web.SockSite(runner, listener).start()
            yield f"http://127.0.0.1:{listener.getsockname()[1]}{path}"
        finally:
            await runner.cleanup()
