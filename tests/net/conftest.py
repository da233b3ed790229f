import logging
import socket

import pytest
from aiohttp import web

from thinkingbox.core import secrets
from thinkingbox.net.client import Http


@pytest.fixture(autouse=True)
def _fresh_process(monkeypatch):
    """Undo what earlier tests left behind: registered secrets, and the command line's own log handler."""
    monkeypatch.setattr(logging.getLogger("thinkingbox"), "propagate", True)
    monkeypatch.setattr(secrets, "_passwords", {})
    monkeypatch.setattr(secrets, "_settings", {})


@pytest.fixture
async def http():
    async with Http(backoff=0.001) as client:
        yield client


@pytest.fixture
async def serve():
    """Start a loopback server with an aiohttp handler, and return its URL."""
    runners = []

    async def start(handler, tls=None, port=0):
        runner = web.ServerRunner(web.Server(handler, handler_cancellation=True), shutdown_timeout=0.1)
        runners.append(runner)
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", port, ssl_context=tls).start()
        return f"{'https' if tls else 'http'}://127.0.0.1:{runner.addresses[0][1]}"

    start.runners = runners
    yield start
    for runner in runners:
        await runner.cleanup()


@pytest.fixture
def closed_port():
    """A port of ours on which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]
