"""An app's calls to outside hosts are refused, unless they are allowed."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

import thinkingbox as tb
from tests.agents.support import only
from tests.apps.support import REFUSAL, asked, respond
from thinkingbox.processes.binding.outside_connections import is_allowed

OUTSIDE = "127.1"
"""The system takes this for 127.0.0.1 and the product does not, so no test can reach anything but its own server."""

PROGRAM = """
import http.client, http.server, sys, urllib.request

def respond(turn):
    host = turn.message.lstrip("/")
    if "by-proxy" in sys.argv:
        urllib.request.urlopen(f"http://{host}/").close()
    else:
        (line := http.client.HTTPConnection(host)).request("GET", "/")
        line.getresponse()
    return "Charged."

class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.message = self.path
        respond(self)
        self.send_response(200)
        self.end_headers()

if __name__ == "__main__":
    http.server.HTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
"""


@pytest.fixture
def bank():
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.calls += 1
            self.send_response(200)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.calls = 0
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize("form", ["python", "any program", "agent"])
def test_an_outside_host_is_not_called_until_it_is_allowed(tmp_path, quick, bank, form):
    (program := tmp_path / "charging.py").write_text(PROGRAM)
    agent, options = {
        "python": (respond, {"app": tb.App(["python", program, "{port}"])}),
        # With -I, nothing of ours is loaded.
        "any program": (respond, {"app": tb.App(["python", "-I", program, "{port}", "by-proxy"])}),
        "agent": (f"python:{program}:respond", {"process": True}),
    }[form]
    task = asked(f"/{OUTSIDE}:{bank.server_port}", REFUSAL)

    refused = tb.evaluate(agent, task, repeat=2, **options, **quick)

    assert (refused.errored, bank.calls) == (2, 0)
    assert all(f"hosts=['{OUTSIDE}']" in each.thinkingbox.failure.message for each in refused.trials)
    hosts = ["*" if form == "agent" else OUTSIDE, f"localhost:{bank.server_port}"]
    assert (only(agent, task, hosts=hosts, **options, **quick).outcome, bank.calls) == ("pass", 1)


def test_a_name_covers_its_subdomains_and_no_lookalike():
    allowed = ["example.com", "192.0.2.1"]
    assert all(is_allowed(each, allowed) for each in ["API.example.com.", "192.0.2.1", "127.0.0.2", "::ffff:127.0.0.1"])
    assert not any(is_allowed(each, allowed) for each in ["badexample.com", "example.com.test", "192.0.2.10"])


def test_a_url_is_no_host():
    with pytest.raises(tb.ThinkingBoxError, match=r"a name such as example\.com"):
        tb.evaluate(respond, asked("/"), hosts="https://example.com")
