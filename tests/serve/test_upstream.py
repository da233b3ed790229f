"""Our proxy and our client against upstream's proxy."""

import asyncio
import contextlib
import socket
import subprocess

import pytest

from tests.serve.support import start_proxy
from tests.serve.test_proxy_host import session
from tests.tools.drive_script import CALLS, STATE, TOOLS
from tests.tools.support import host_of
from thinkingbox.core.errors import Fault
from thinkingbox.core.toolbox import SERVER_TOOL
from thinkingbox.search.service import SearchService
from thinkingbox.serve.proxy import ProxyOptions, session_proxy


@pytest.fixture(scope="module")
def theirs(upstream_tb, tmp_path_factory):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with start_proxy(tmp_path_factory.mktemp("upstream"), tb=[upstream_tb], port=port) as proxy:
        yield proxy


def tour(proxy, tmp_path):
    def post(route, **body):
        return proxy.send(f"/{route}", {"session_id": "a", **body})

    options = {"always_json_output": True, "geteffects_proxy_info": True, "timeout": 5}
    yield post("session_create", server_config={"x": {}}, available_tools=[])
    yield post("session_create", server_config={"s": {}})
    yield proxy.create("a", "nope")
    yield proxy.create("a", config={"init": {"n": 1}})
    yield proxy.create("a", "note", config={"init": {"status": "ok", "n": 1}}, **options)
    yield proxy.create("a")
    yield post("list_tools")
    yield post("call_tool", tool_name="note", arguments={"text": "é"})
    yield post("call_tool", tool_name="note")
    yield proxy.call("a", "secret")
    yield proxy.call("a", SERVER_TOOL, server_name="s", tool_name="note", arguments={"text": "b"})
    yield proxy.call("a", SERVER_TOOL, server_name="s", tool_name="nope", arguments={})
    yield post("get_effects")
    yield proxy.call("a", "note", text="slow", until=str(tmp_path / str(proxy.port)))
    (tmp_path / str(proxy.port)).touch()
    yield post("session_info", update={"x": 1})
    yield post("garbage_collect", inactivity_minutes=0)
    yield post("session_destroy")
    yield post("session_create", server_config=STATE, available_tools=TOOLS)
    for name, arguments in CALLS:
        yield proxy.call("a", name, **arguments)
    yield post("get_effects")
    yield post("session_destroy_all")
    yield proxy.send("/nope")
    yield proxy.send("/call_tool", method="GET")


def test_the_same_requests_get_the_same_answers(theirs, proxy, tmp_path):
    pairs = zip(tour(proxy, tmp_path), tour(theirs, tmp_path), strict=True)
    assert [(ours, upstreams) for ours, upstreams in pairs if ours != upstreams] == []


async def test_our_client_works_with_upstreams_proxy(theirs):
    async with session(theirs.url, "note") as box:
        assert await box.call("note", {"text": "hi"}) == "noted hi"
        assert await box.effects() == {"s": {"notes": ["hi"]}}
        with pytest.raises(Fault, match="Tool secret does not exist"):
            await box.call("secret", {})
    assert theirs.post("list_tools", session_id=box.session_id)[0] == 400


CLIENT = """
import asyncio, sys
from thinkingbox.common.mcp_proxy_client import MCPProxyClient
async def main():
    async with MCPProxyClient.session_context(sys.argv[1], {"s": {}}, ["note"]) as box:
        print([tool.name for tool in await box.list_tools()], await box.call_tool("note", text="hi"))
asyncio.run(main())
"""


async def test_upstreams_client_works_with_our_proxy_when_it_names_a_search_engine(upstream_tb, monkeypatch):
    service = contextlib.nullcontext(SearchService("embedded:tiny"))
    monkeypatch.setattr("thinkingbox.search.service.search_service", lambda **_: service)
    async with host_of(search=True) as host, session_proxy(host, ProxyOptions(port=0)) as url:
        words = [upstream_tb.with_name("python"), "-I", "-c", CLIENT, url]
        assert await asyncio.to_thread(subprocess.check_output, words) == b"['note'] noted hi\n"
