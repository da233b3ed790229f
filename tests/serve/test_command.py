import asyncio
import json
import signal
import socket

import pytest
import trustme

from tests.serve.support import start_proxy, write_servers
from tests.serve.test_mcp import call
from tests.tools.support import eventually, is_running
from thinkingbox.core.errors import Fault, InputError
from thinkingbox.core.toolbox import SERVER_TOOL
from thinkingbox.net.client import Http
from thinkingbox.net.settings import ProxySettings
from thinkingbox.resources.mcp.host import LocalHost
from thinkingbox.resources.mcp.proxy_client import ProxyHost
from thinkingbox.resources.mcp.servers import Servers, load_servers
from thinkingbox.serve.proxy import ProxyOptions, session_proxy

KEY = "proxy-key-0123456789"


async def test_a_key_and_tls_guard_the_proxy_and_servers_never_see_the_key(tmp_path):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(tmp_path / "proxy.pem")
    env = {"THINKINGBOX_SESSION_PROXY_KEY": f" {KEY}\n"}
    with start_proxy(tmp_path, "--require-auth", "--ssl-pem", "proxy.pem", env=env) as proxy:

        async def attempt(**settings):
            settings = ProxySettings(endpoint_url=f"https://127.0.0.1:{proxy.port}/mcp", **settings)
            async with Http() as http, ProxyHost(settings, http).open({"s": {}}, ["env"]) as box:
                return await box.call("env", {"name": "THINKINGBOX_SESSION_PROXY_KEY"})

        trust = {"trust_ca_path": str(tmp_path / "ca.pem")}
        assert await attempt(credential={"api_key": KEY}, **trust) == "[null]"
        for settings, said in (({}, "TLS"), (trust, "credential"), ({"credential": {"api_key": "no"}, **trust}, "401")):
            with pytest.raises(Fault, match=said) as caught:
                await attempt(**settings)
            assert caught.value.fatal
    assert KEY not in proxy.log.read_text()


def test_only_health_needs_no_key(tmp_path):
    with start_proxy(tmp_path, "--require-auth", "--api-key", KEY) as proxy:
        assert proxy.send("/health", method="GET") == (200, "OK")
        for path, given in (("/mcp", ""), ("/nope", KEY), ("/list_tools", f"bearer {KEY}"), ("/mcp/", "Bearer é")):
            answer = proxy.send(path, headers={"Authorization": given})
            assert answer == (401, {"success": False, "error": "Unauthorized"})


@pytest.mark.parametrize("flags", [["--require-auth"], ["--api-key", KEY], ["--servers-python", "/no/such/python"]])
def test_flags_that_cannot_work_are_usage_errors(tb, flags):
    assert flags[0] in tb("mcp-start", "--port", 0, *flags, code=2).stderr


def test_a_taken_port_and_a_bad_pem_are_explained(tb, tmp_path):
    (tmp_path / "bad.pem").write_text("nothing")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "already in use" in tb("mcp-start", "--port", taken.getsockname()[1], code=1).stderr
    assert "one PEM file" in tb("mcp-start", "--port", 0, "--ssl-pem", "bad.pem", code=1).stderr


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
async def test_a_signal_tears_sessions_down_even_with_a_call_stuck(tmp_path, number):
    idle, busy = tmp_path / "idle", tmp_path / "busy"
    with start_proxy(tmp_path) as proxy:
        for journal in (idle, busy):
            proxy.create(journal.name, "pid", "note", config={"journal": str(journal)})
        pids = [proxy.call(name, "pid")[1] for name in ("idle", "busy")]
        stuck = asyncio.create_task(asyncio.to_thread(proxy.call, "busy", "note", text="stuck", until="never"))
        await eventually(lambda: "stuck" in busy.read_text())
        proxy.process.send_signal(number)
        assert proxy.process.wait(60) == 0
        assert (await stuck)[0] == 400
    assert idle.read_text().endswith("teardown\n")
    assert not any(map(is_running, pids))
    assert "Traceback" not in proxy.log.read_text()


def test_the_session_limit_the_memory_limit_and_the_server_tool_switch(tmp_path):
    with start_proxy(tmp_path, "--max-sessions", "1", "--server-memory-mb", "200", "--mcp-allow-server-tool") as proxy:
        proxy.create("a", "hoard")
        status, said = proxy.create("b")
        assert (status, "--max-sessions" in said) == (429, True)
        reached = call(proxy, "a", SERVER_TOOL, server_name="s", tool_name="secret", arguments={})
        assert reached["content"][0]["text"] == "the golden answer"
        assert "MemoryError" in proxy.call("a", "hoard", mb=300)[1]
        proxy.post("session_destroy", session_id="a")
        assert proxy.create("b")[0] == 200


async def test_idle_sessions_are_collected(tmp_path):
    journal = tmp_path / "journal"
    with start_proxy(tmp_path, "--gc-enable", "--gc-minutes", "0.002") as proxy:
        proxy.create("a", config={"journal": str(journal)})
        await eventually(lambda: "teardown" in journal.read_text())
        assert proxy.post("list_tools", session_id="a")[0] == 400


@pytest.mark.parametrize(
    ("address", "key", "warned"), [("0.0.0.0", None, 1), ("0.0.0.0", KEY, 0), ("127.0.0.1", None, 0)]
)
async def test_listening_beyond_loopback_without_a_key_is_warned_of(caplog, address, key, warned):
    async with LocalHost(Servers({})) as host, session_proxy(host, ProxyOptions(address, 0, key)):
        assert caplog.text.count("NO AUTHENTICATION") == warned


@pytest.mark.parametrize(
    ("entry", "said"),
    [
        ({"command": ["{env[NO_SUCH_VARIABLE]}"]}, "NO_SUCH_VARIABLE"),
        ({"command": "python server.py"}, "command"),
        ({"endpoint": "localhost:8000/mcp"}, "http://"),
        ({"endpoint": "http://localhost/mcp", "transport": "ws"}, "transport"),
    ],
)
def test_a_bad_servers_file_is_refused_with_its_place(tmp_path, entry, said):
    write_servers(tmp_path).write_text(json.dumps({"servers": {"s": entry}}))
    with pytest.raises(InputError, match=f"(?s)servers.yaml:1.*{said}"):
        load_servers(tmp_path / "servers.yaml")
