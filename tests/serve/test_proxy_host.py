import asyncio
import contextlib
from collections import Counter

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as Listener

from tests.tools.support import eventually, host_of
from thinkingbox.core.errors import Fault
from thinkingbox.net.client import Http
from thinkingbox.net.settings import ProxySettings
from thinkingbox.resources.mcp.proxy_client import ProxyHost
from thinkingbox.search.service import SearchService
from thinkingbox.serve.proxy import ProxyOptions, session_proxy


@contextlib.asynccontextmanager
async def session(url, *tools, config=None, linger=False, **settings):
    async with Http(backoff=0.001) as http:
        host = ProxyHost(ProxySettings(endpoint_url=url, **settings), http, linger=linger)
        async with host.open({"s": config or {}}, tools) as box:
            yield box


@contextlib.asynccontextmanager
async def failing(route, how, times=1000):
    """A proxy on which one route fails."""
    counts = Counter()
    values = {"session_create": {}, "list_tools": {"tools": {}}, "get_effects": {"s": {}}}

    async def handle(request):
        name = request.path[1:]
        counts[name] += 1
        if name != route or counts[name] > times:
            return web.json_response({"success": True, "content": {"value": values.get(name, "Ok")}})
        if how == "reset":
            request.transport.abort()
        if how == "silence":
            await asyncio.Event().wait()
        if isinstance(how, dict):
            return web.json_response({"success": True, "content": {"value": how}})
        return web.Response(status=how if isinstance(how, int) else 200, text="<html>")

    app = web.Application()
    app.router.add_post("/{route}", handle)
    async with Listener(app) as listener:
        yield str(listener.make_url("/")), counts


@pytest.mark.parametrize("linger", [False, True])
async def test_a_trial_through_our_proxy(proxy, linger):
    async with session(proxy.url, "note", linger=linger, always_json_output=True) as box:
        assert ([tool.name for tool in box.tools], box.init_result, box.search_engine) == (["note"], {"s": {}}, None)
        assert await box.call("note", {"text": "hi"}) == '{"result": "noted hi"}'
        assert await box.effects() == {"s": {"notes": ["hi"]}}
    assert (proxy.post("list_tools", session_id=box.session_id)[0] == 200) is linger


async def test_the_proxys_search_engine_is_reported(monkeypatch):
    service = contextlib.nullcontext(SearchService("embedded:tiny"))
    monkeypatch.setattr("thinkingbox.search.service.search_service", lambda **_: service)
    async with host_of(search=True) as host, session_proxy(host, ProxyOptions(port=0)) as url, session(url) as box:
        assert box.search_engine == "embedded:tiny"


@pytest.mark.parametrize("route", ["session_create", "call_tool"])
@pytest.mark.parametrize("how", [502, 504, "reset", "silence", "html"])
async def test_what_may_have_arrived_is_not_sent_again_and_the_session_is_destroyed(route, how):
    async with failing(route, how) as (url, counts):
        with pytest.raises(Fault) as caught:
            async with session(url, timeout=1) as box:
                await box.call("pay", {})
    assert (caught.value.party, caught.value.fatal) == ("tool_server", False)
    assert (counts[route], counts["session_destroy"]) == (1, 1)


@pytest.mark.parametrize(("route", "how"), [("get_effects", 503), ("get_effects", "reset"), ("session_create", 429)])
async def test_what_changed_nothing_is_tried_again(route, how):
    async with failing(route, how, times=2) as (url, counts), session(url) as box:
        assert await box.effects() == {"s": {}}
    assert counts[route] == 3


@pytest.mark.parametrize("how", [500, {"s": {"status": "error"}}, {"s": None}])
async def test_effects_that_could_not_be_read_are_a_fault(how):
    async with failing("get_effects", how) as (url, _), session(url) as box:
        with pytest.raises(Fault):
            await box.effects()


async def test_a_failing_destroy_only_warns(caplog):
    async with failing("session_destroy", 500) as (url, _), session(url):
        pass
    assert "may still be open" in caplog.text


async def test_an_absent_proxy_stops_the_run_with_the_fix():
    async with failing("none", 500) as (url, _):
        pass
    with pytest.raises(Fault, match="tb mcp-start") as caught:
        async with session(url):
            pass
    assert caught.value.fatal


@pytest.mark.parametrize("stage", ["init", "note"])
async def test_cancelling_destroys_the_session(proxy, tmp_path, stage):
    journal, gate = tmp_path / "journal", tmp_path / "go"
    config = {"journal": str(journal)} | ({"gate": str(gate)} if stage == "init" else {})

    async def work():
        async with session(proxy.url, "note", config=config) as box:
            await box.call("note", {"text": "slow", "until": str(gate)})

    task = asyncio.create_task(work())
    await eventually(lambda: journal.exists() and stage in journal.read_text())
    task.cancel()
    gate.touch()
    await asyncio.wait([task])
    assert task.cancelled()
    await eventually(lambda: "teardown" in journal.read_text())
