"""A reply past the limit is refused without having been held in memory."""

import contextlib
import tracemalloc

import pytest
from aiohttp import web

from tests.tools.support import host_of, trial, write_server
from tests.tools.test_remote import remote
from thinkingbox.core.errors import Fault
from thinkingbox.resources.mcp import remote_line, stdio
from thinkingbox.resources.mcp.host import LocalHost
from thinkingbox.resources.mcp.servers import RemoteServer, Servers

LIMIT = 48 << 20


@pytest.fixture(autouse=True)
def _lower_limit(monkeypatch):
    for module in (stdio, remote_line):
        monkeypatch.setattr(module, "MAX_LINE_BYTES", LIMIT)


async def peak_of_refusing(box, tool):
    tracemalloc.start()
    try:
        with pytest.raises(Fault, match="more than 48 MB") as caught:
            await box.call(tool, {})
        assert not caught.value.retryable
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


async def test_an_endless_line_on_stdio(tmp_path):
    command = write_server(tmp_path, "import os", "[os.write(1, b'x' * 65536) for _ in iter(int, 1)]")
    async with host_of(command) as host, trial(host, "probe") as box:
        assert await peak_of_refusing(box, "probe") < LIMIT / 3


async def test_a_reply_that_waited_on_disk_arrives_whole(tmp_path):
    async with host_of(write_server(tmp_path, probe="'0123456789' * 600_000")) as host, trial(host, "probe") as box:
        assert await box.call("probe", {}) == await box.call("probe", {}) == "0123456789" * 600_000


@pytest.mark.parametrize(
    ("kind", "ending", "compressed"),
    [
        ("application/json", b"", False),
        ("application/json", b"", True),
        ("text/event-stream", b"", False),
        ("text/event-stream", b"\n", False),
    ],
)
async def test_an_endless_reply_over_http(kind, ending, compressed):
    async def misbehave(request, message):
        if message.get("method") != "tools/call":
            return None
        response = web.StreamResponse(headers={"Content-Type": kind})
        if compressed:
            response.enable_compression(web.ContentCoding.gzip)
        await response.prepare(request)
        with contextlib.suppress(ConnectionError):
            for _ in range(1000):
                await response.write(b"data: " + b"x" * 65536 + ending)
        return response

    async with (
        remote(misbehave) as server,
        LocalHost(Servers({"s": RemoteServer(endpoint=server.url)})) as host,
        trial(host, "pay") as box,
    ):
        assert await peak_of_refusing(box, "pay") < LIMIT / 3
