import subprocess

import pytest

from tests.tools.support import PROGRAMS, host_of, python_with, trial
from thinkingbox.core.errors import Fault
from thinkingbox.resources.mcp.host import LocalHost
from thinkingbox.resources.mcp.servers import RemoteServer, Servers

SERVER = str(PROGRAMS / "sdk_server.py")


async def shop_in(host, item):
    async with trial(host, "add", "large", "refuse", config={"items": ["nail"]}) as box:
        add = box.tools[0]
        assert box.init_result == {"s": {"loaded": 1}}
        assert add.description == "Add an item."
        assert list(add.input_schema["properties"]["item"]["properties"]) == ["name", "count"]
        assert await box.call("add", {"item": {"name": item, "count": 1}}) == f"added {item}"
        assert "count" in await box.call("add", {"item": {"name": "unsized"}})
        assert "refuse" in await box.call("refuse", {})
        assert await box.call("large", {"size": 300_000}) == "é" * 300_000
        assert await box.effects() == {"s": {"items": ["nail", item]}}


@pytest.mark.parametrize("sdk", ["mcp1", "mcp2", "fastmcp3", "fastmcp4"])
async def test_a_stdio_server_on_each_sdk_runs_warm_and_private(sdk, caplog):
    caplog.set_level("INFO")
    async with host_of([python_with(sdk), SERVER, sdk], env={"FASTMCP_CHECK_FOR_UPDATES": "off"}) as host:
        async with trial(host, config={"items": ["bystander"]}) as other:
            await shop_in(host, "saw")
            assert await other.effects() == {"s": {"items": ["bystander"]}}
        await shop_in(host, "drill")
    assert "cold" not in caplog.text


@pytest.mark.parametrize("sdk", ["mcp1", "mcp2"])
async def test_a_remote_server_on_each_sdk_works_over_both_transports(sdk):
    with subprocess.Popen([python_with(sdk), SERVER, sdk, "http"], stdout=subprocess.PIPE) as process:
        try:
            url = f"http://127.0.0.1:{int(process.stdout.readline())}"

            def host(path, transport):
                return LocalHost(Servers({"s": RemoteServer(endpoint=url + path, transport=transport)}))

            for path, transport in (("/mcp", "streamable-http"), ("/mcp/", "streamable-http"), ("/sse", "sse")):
                async with host(path, transport) as reached:
                    await shop_in(reached, "saw")
            if sdk == "mcp2":
                async with (
                    host("/stateless", "streamable-http") as reached,
                    trial(reached, "route", config={"items": []}) as box,
                ):
                    assert await box.call("route", {"region": "Zürich"}) == "Zürich"
            async with host("/sse", "streamable-http") as mistaken:
                with pytest.raises(Fault, match="Check its `endpoint` and `transport`"):
                    await mistaken.prepare(["s"])
            async with host("/sse", "sse") as reached, trial(reached, config={"items": []}) as box:
                process.kill()
                process.wait()
                with pytest.raises(Fault, match="Server s at"):
                    await box.effects()
        finally:
            process.kill()
