"""The session proxy as a running listener. Leaving it tears every session down."""

import asyncio
import contextlib
import logging
import os
import ssl
from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from pathlib import Path

from aiohttp import web

from thinkingbox.core.errors import InputError, ThinkingBoxError
from thinkingbox.core.hosts import is_loopback
from thinkingbox.net.guards import Access
from thinkingbox.resources.mcp.host import LocalHost
from thinkingbox.serve.routes import Routes
from thinkingbox.serve.sessions import Sessions

log = logging.getLogger(__name__)

_COUNT_SECONDS = 5.0
_COLLECT_SECONDS = 60.0


@dataclass(frozen=True)
class ProxyOptions:
    address: str = "127.0.0.1"
    port: int = 7111
    """0 takes any free port."""
    key: str | None = field(default=None, repr=False)
    ssl_pem: Path | None = None
    gc_minutes: float | None = None
    max_sessions: int = 1024
    mcp_allow_server_tool: bool = False
    """Whether clients of `/mcp` may call `SERVER_TOOL`."""


@contextlib.asynccontextmanager
async def session_proxy(host: LocalHost, options: ProxyOptions) -> AsyncIterator[str]:
    """Serve `host` while the block runs, and yield the URL."""
    tls = _tls(options.ssl_pem) if options.ssl_pem else None
    access = Access(is_loopback(options.address), options.key)
    sessions = Sessions(host, options.max_sessions)
    routes, app = Routes(sessions, access, allow_server_tool=options.mcp_allow_server_tool), web.Application()
    app.router.add_route("*", "/{path:.*}", routes.handle)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    await runner.setup()
    chores = [asyncio.create_task(_report_count(sessions))]
    if options.gc_minutes is not None:
        chores.append(asyncio.create_task(_collect(sessions, options.gc_minutes)))
    try:
        try:
            await web.TCPSite(runner, options.address, options.port, ssl_context=tls, backlog=2048).start()
        except OSError as error:
            reason = os.strerror(error.errno) if error.errno and error.errno > 0 else str(error)
            where = f"{options.address}:{options.port}"
            raise ThinkingBoxError(f"Cannot listen on {where}: {reason}. Choose another --host or --port.") from None
        if not access.loopback and not options.key:
            log.warning(
                "NO AUTHENTICATION on %s. Anyone who can reach this port can run your tool servers, and read or "
                "change what is graded. Add --require-auth.",
                options.address or "every address",
            )
        name = f"[{options.address}]" if ":" in options.address else options.address
        yield f"{'https' if tls else 'http'}://{name}:{runner.addresses[0][1]}"
    finally:
        for chore in chores:
            chore.cancel()
        await sessions.close()
        await runner.cleanup()


def _tls(pem: Path) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    try:
        # Without a password, OpenSSL would stop to ask for one.
        context.load_cert_chain(pem, password="")
    except OSError as error:
        raise InputError(f"{pem} must be one PEM file with a certificate and its unencrypted key: {error}") from None
    return context


async def _report_count(sessions: Sessions) -> None:
    reported = 0
    while True:
        await asyncio.sleep(_COUNT_SECONDS)
        if len(sessions) != reported:
            log.info("Open sessions: %d", reported := len(sessions))


async def _collect(sessions: Sessions, minutes: float) -> None:
    while True:
        await asyncio.sleep(max(min(_COLLECT_SECONDS, minutes * 60), 0.1))
        if names := await sessions.collect(minutes):
            log.info("Destroyed idle sessions: %s", ", ".join(names))
