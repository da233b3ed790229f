"""A warm server on the MCP SDK reads its requests without a thread, and loses none of them."""

import pytest

from tests.tools.support import host_of, python_with, trial

IMPORTS = {
    "mcp1": "from mcp.server.fastmcp import FastMCP as Server",
    "mcp2": "from mcp.server.mcpserver import MCPServer as Server",
    "fastmcp3": "from fastmcp import FastMCP as Server",
}

SERVER = """
import sys, threading
import anyio
{imports}

server = Server("s")

@server.tool()
async def threads() -> str:
    return str(threading.active_count())

@server.tool()
async def echo(text: str) -> str:
    return text

@server.tool()
async def wrapped() -> str:
    return type(anyio.wrap_file(sys.stdin)).__name__

{last}
server.run()
"""


@pytest.fixture
def serve(tmp_path):
    def host(sdk, last="", **entry):
        (tmp_path / "server.py").write_text(SERVER.format(imports=IMPORTS[sdk], last=last))
        command = [python_with(sdk), str(tmp_path / "server.py")]
        return host_of(command, env={"FASTMCP_CHECK_FOR_UPDATES": "off"}, **entry)

    return host


@pytest.mark.parametrize("sdk", IMPORTS)
async def test_a_warm_server_has_one_thread_and_takes_long_requests_whole(serve, sdk):
    text = "aé€😀\u2028\r\n" * 40_000
    async with serve(sdk) as host:
        await host.prepare(["s"])
        async with trial(host, "threads", "echo", "wrapped") as box:
            assert await box.call("echo", {"text": text}) == text
            assert await box.call("threads", {}) == "1"
            assert await box.call("wrapped", {}) == "AsyncFile"


async def test_a_cold_server_is_left_as_it_is(serve):
    async with serve("mcp1", isolation="cold") as host, trial(host, "threads") as box:
        assert int(await box.call("threads", {})) > 1


async def test_a_server_that_peeked_at_its_input_still_gets_the_first_request(serve):
    async with serve("mcp1", last="sys.stdin.buffer.peek(1)") as host:
        await host.prepare(["s"])
        async with trial(host, "threads") as box:
            assert await box.call("threads", {}) == "1"
