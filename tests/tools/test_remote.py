import asyncio
import contextlib
import io
import json
from types import SimpleNamespace

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as Listener
from azure import identity

from tests.tools.support import trial
from thinkingbox.core.errors import Fault, InputError
from thinkingbox.resources.mcp import remote_sign_in
from thinkingbox.resources.mcp.host import LocalHost
from thinkingbox.resources.mcp.servers import load_servers

KEY = "remote-key-0123456789"


def result(message, **value):
    return {"jsonrpc": "2.0", "id": message["id"], "result": value}


@contextlib.asynccontextmanager
async def remote(misbehave=None):
    """A server that answers in plain JSON, unless `misbehave` answers first."""
    seen = []

    async def handle(request):
        message = await request.json() if request.method == "POST" else {}
        seen.append(SimpleNamespace(method=message.get("method", request.method), headers=request.headers))
        if misbehave and (response := await misbehave(request, message)) is not None:
            return response
        if "id" not in message:
            return web.Response(status=202)
        answer = result(
            message, protocolVersion="2025-06-18", tools=[{"name": "pay"}], content=[{"type": "text", "text": "paid"}]
        )
        return web.json_response(answer, headers={"Mcp-Session-Id": "theirs"})

    app = web.Application()
    app.router.add_route("*", "/mcp", handle)
    async with Listener(app) as listener:
        yield SimpleNamespace(url=str(listener.make_url("/mcp")), seen=seen)


@pytest.fixture
def host_for(tmp_path):
    def make(url, **entry):
        entry = {"endpoint": url, "headers": {"X-Key": KEY}, **entry}
        (tmp_path / "servers.yaml").write_text(json.dumps({"servers": {"s": entry}}))
        return LocalHost(load_servers(tmp_path / "servers.yaml"))

    return make


async def test_headers_session_and_version_go_with_each_request_and_the_session_is_ended(host_for):
    async with remote() as server, host_for(server.url) as host, trial(host, "pay") as box:
        assert await box.call("pay", {}) == "paid"
    call, last = server.seen[-2:]
    sent = [call.headers[name] for name in ("X-Key", "Mcp-Session-Id", "Mcp-Protocol-Version")]
    assert (sent, last.method) == ([KEY, "theirs", "2025-06-18"], "DELETE")


@pytest.mark.parametrize("failure", ["503", "html", "reset", "empty stream", "silence"])
async def test_a_call_that_fails_is_sent_once_and_the_next_works(host_for, failure):
    async def misbehave(request, message):
        if not message.get("params", {}).get("arguments"):
            return None
        if failure == "reset":
            request.transport.abort()
        if failure == "silence":
            await asyncio.Event().wait()
        if failure == "empty stream":
            return web.Response(text=": nothing\n\n", content_type="text/event-stream")
        return web.Response(status=503 if failure == "503" else 200, text=f"<html>{KEY}</html>")

    async with remote(misbehave) as server, host_for(server.url) as host, trial(host, "pay", timeout=1) as box:
        with pytest.raises(Fault) as caught:
            await box.call("pay", {"fail": True})
        assert await box.call("pay", {}) == "paid"
    assert KEY not in str(caught.value)
    assert [request.method for request in server.seen].count("tools/call") == 2


async def test_a_stream_that_the_server_closes_is_resumed_without_repeating_the_call(host_for):
    calls, polls = [], []

    async def misbehave(request, message):
        if request.method == "GET" and not polls:
            polls.append(request)
            return web.Response(text=": nothing yet\n\n", content_type="text/event-stream")
        if message.get("method") == "tools/call":
            calls.append(message)
            return web.Response(text="id: 7\nretry: 1\ndata:\n\n", content_type="text/event-stream")
        if request.headers.get("Last-Event-ID") == "7":
            answer = json.dumps(result(calls[0], content=[{"type": "text", "text": "late"}]))
            return web.Response(text=f"data: {answer}\n\n", content_type="text/event-stream")
        return None

    async with remote(misbehave) as server, host_for(server.url) as host, trial(host, "pay") as box:
        assert (await box.call("pay", {}), len(calls)) == ("late", 1)


async def test_a_stateless_server_gets_its_routing_headers(host_for):
    async def misbehave(request, message):
        error = {"code": -32022, "message": "No", "data": {"supported": ["2026-07-28"]}}
        refusal = web.json_response({"jsonrpc": "2.0", "id": None, "error": error}, status=400)
        return refusal if message.get("method") == "initialize" else None

    async with remote(misbehave) as server, host_for(server.url) as host, trial(host, "pay") as box:
        await box.call("pay", {})
        sent = [server.seen[-1].headers[name] for name in ("Mcp-Protocol-Version", "Mcp-Method", "Mcp-Name")]
    assert sent == ["2026-07-28", "tools/call", "pay"]


async def test_a_redirect_to_another_origin_is_followed_without_our_headers(host_for):
    async def misbehave(request, message):
        return web.Response(status=307, headers={"Location": other.url})

    async with remote() as other, remote(misbehave) as first, host_for(first.url) as host, trial(host, "pay") as box:
        assert await box.call("pay", {}) == "paid"
    assert not any("X-Key" in request.headers for request in other.seen)


async def test_the_network_proxy_is_read_as_for_models(host_for, monkeypatch):
    async with remote() as proxy:
        monkeypatch.setenv("http_proxy", proxy.url.removeprefix("http://").removesuffix("/mcp"))
        async with host_for("http://tools.test/mcp") as host, trial(host, "pay") as box:
            assert await box.call("pay", {}) == "paid"


async def test_a_server_that_is_gone_is_named(host_for):
    async with remote() as server:
        pass
    async with host_for(server.url) as host:
        with pytest.raises(Fault, match="Server s at .* cannot be reached"):
            await host.prepare(["s"])


@pytest.fixture
def browser(monkeypatch, tmp_path):
    """Stands in for Azure's sign-in, and lists the times that a browser was opened."""
    opened = []

    class Account:
        def __init__(self, authentication_record, **options):
            self.record, self.options = authentication_record, options

        def get_token(self, scope):
            if self.record is None:
                raise identity.AuthenticationRequiredError([scope])
            return SimpleNamespace(token=f"token-for-{scope}")

        def authenticate(self, scopes):
            opened.append(self.options["login_hint"])
            self.record = identity.AuthenticationRecord("tenant", "client", "authority", "account", "ada")
            return self.record

    monkeypatch.setattr(identity, "InteractiveBrowserCredential", Account)
    monkeypatch.setattr(remote_sign_in, "_has_keyring", lambda: False)
    monkeypatch.setenv("HOME", str(tmp_path))
    return opened


CREDENTIAL = {"type": "azure-interactive", "scope": "shop", "purpose": "My Shop", "account_hint": "ada"}


async def test_a_sign_in_is_asked_for_once_and_its_token_is_sent(host_for, browser, monkeypatch, tmp_path):
    monkeypatch.setattr("sys.stdin", io.StringIO("y\n"))
    for _ in range(2):
        async with remote() as server, host_for(server.url, credential=CREDENTIAL) as host:
            host.sign_in()
            await host.prepare(["s"])
        assert server.seen[0].headers["Authorization"] == "Bearer token-for-shop"
    assert browser == ["ada"]
    assert (tmp_path / ".local/share/ThinkingBox/AuthRecords/my_shop.json").exists()


@pytest.mark.parametrize("answer", ["n\n", ""])
async def test_no_browser_opens_without_a_yes(host_for, browser, monkeypatch, answer):
    monkeypatch.setattr("sys.stdin", io.StringIO(answer))
    async with remote() as server, host_for(server.url, credential=CREDENTIAL) as host:
        with pytest.raises(InputError, match="needs a sign-in"):
            await host.prepare(["s"])
    assert browser == server.seen == []


@pytest.mark.parametrize("status", [200, 400, 404])
@pytest.mark.parametrize("version", ["2026-07-28", "2099-01-01"])
async def test_a_server_that_knows_no_handshake_is_asked_what_it_speaks(host_for, status, version):
    async def misbehave(request, message):
        params = message.get("params", {})
        if "_meta" not in params:
            error = {"code": -32601, "message": "Method not found"}
            return web.json_response({"jsonrpc": "2.0", "id": message.get("id"), "error": error}, status=status)
        if message["method"] == "server/discover":
            return web.json_response(result(message, supportedVersions=[version]))
        if message["method"] == "tools/call" and params.get("requestState") != "half":
            return web.json_response(result(message, resultType="input_required", requestState="half"))
        return None

    async with remote(misbehave) as server, host_for(server.url) as host:
        if version == "2026-07-28":
            async with trial(host, "pay") as box:
                assert await box.call("pay", {}) == "paid"
        else:
            with pytest.raises(Fault, match="Method not found"):
                await host.prepare(["s"])


@pytest.mark.parametrize(
    ("entry", "said"),
    [("", "`servers.shop` must be a mapping"), ("{type: http}", "`servers.shop.type` must be one of 'mcp-process'")],
)
def test_a_server_of_no_known_kind_is_refused_in_the_files_own_words(tmp_path, entry, said):
    (tmp_path / "servers.yaml").write_text(f"servers:\n  shop: {entry}\n")

    with pytest.raises(InputError, match=f"servers.yaml:2: {said}"):
        load_servers(tmp_path / "servers.yaml")
