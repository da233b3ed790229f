"""An app uses no server on this machine but its trial's, and those that it is given."""

import socketserver
import threading
from contextlib import ExitStack

import pytest

import thinkingbox as tb
from tests.apps.support import REFUSAL, SCHEMA, asked, replies, server, told, unbound
from thinkingbox.processes.guard.services import Services

pytestmark = pytest.mark.usefixtures("guarded")


@pytest.fixture
def store(tmp_path_factory):
    """Starts one of the developer's own, and gives its address. `heard` has what any of them was told."""

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            if said := self.request.recv(99):
                start.heard.append(said)
                self.request.sendall(b"OK")

    def start(is_a_file=False):
        address = str(tmp_path_factory.mktemp("s") / "redis.sock") if is_a_file else ("127.0.0.1", 0)
        kind = socketserver.UnixStreamServer if is_a_file else socketserver.TCPServer
        made = closing.enter_context(kind(address, Handler))
        threading.Thread(target=made.serve_forever, args=[0.01]).start()
        closing.callback(made.shutdown)
        return made.server_address

    start.heard = []
    with ExitStack() as closing:
        yield start


def test_the_developers_server_hears_nothing_until_it_is_allowed(store, quick):
    port, path = store(), store(is_a_file=True)
    lines = [f"say({port})", f"say({path!r})"]
    hosts = [f"localhost:{port[1]}", path]

    refused = replies(lines, app=unbound(), hosts="*", **quick)

    assert ([f"hosts={[host]}" in said for host, said in zip(hosts, refused, strict=True)], store.heard) == (
        [True] * 2,
        [],
    )
    assert replies(lines, app=unbound(), hosts=hosts, **quick) == ["OK"] * 2


def test_it_reaches_what_it_is_given_and_a_models_server_but_not_what_it_inherits(store, quick, monkeypatch):
    given, hooked, model, inherited = (store() for _ in range(4))
    monkeypatch.setenv("OPENAI_BASE_URL", f"http://127.0.0.1:{model[1]}/v1")
    monkeypatch.setenv("SEARCH_URL", f"http://127.0.0.1:{inherited[1]}")
    app = unbound(env={"REDIS_PORT": given[1], "QUEUE": f"unix://{(path := store(is_a_file=True))}?db=1"})
    lines = [
        f"{{say(each) for each in {[given, hooked, model, path]}}}",
        f"say({inherited}, b'POST /v1/chat/completions HTTP/1.1')",
        f"say({inherited}, b'POST /v1/chat/completions HTTP/1.1'), say({inherited}, b'DELETE /orders HTTP/1.1')",
    ]

    *reached, refused = replies(lines, app=app, setup=lambda _: {"jobs": f"127.0.0.1:{hooked[1]}"}, **quick)

    assert (reached, f"localhost:{inherited[1]}" in refused) == (["{'OK'}", "OK"], True)


def test_it_reaches_whatever_the_trials_own_processes_listen_on(tmp_path, quick):
    (tmp_path / "sibling.py").write_text("""
import os, select, socket
os.chdir(os.environ["AT"])
servers = socket.create_server(("127.0.0.1", 0)), socket.create_server("own.sock", family=socket.AF_UNIX)
print(servers[0].getsockname(), file=open("note", "w"), flush=True)
while True:
    (client := select.select(servers, [], [])[0][0].accept()[0]).recv(99) and client.sendall(b"OK")
""")
    options = {"cwd": tmp_path, "env": {"AT": "{temp_path}"}}
    apps = [unbound(**options), tb.App("sh -c 'python -I sibling.py & wait'", **options)]
    line = "os.chdir(os.environ['AT']) or say(eval(open('note').read())) + say('own.sock')"

    assert replies([line], app=apps, **quick) == ["OKOK"]


def test_an_agents_process_reaches_its_trials_tools_and_app_and_no_other_server(store, tmp_path, quick):
    (program := tmp_path / "own.py").write_text("""
import socket, urllib.parse
def respond(turn):
    for url in turn.mcp_url, turn.app_url, *turn.message.split()[1:]:
        with socket.create_connection(("127.0.0.1", urllib.parse.urlsplit(url).port)) as server:
            server.sendall(b"GET /health HTTP/1.0\\r\\n\\r\\n")
            server.recv(1)
    return "No."
""")
    world = tb.World(schema=SCHEMA)

    @world.tool
    def look(world):
        """Look."""

    tasks = [asked(each, REFUSAL, world) for each in ("own", f"also //localhost:{store()[1]}")]
    own, other = map(told, tb.evaluate(f"python:{program}:respond", tasks, process=True, app=server(), **quick).trials)

    assert (own, "tried to reach the server at" in other, store.heard) == ("pass", True, [])


@pytest.mark.parametrize(
    "text, is_allowed",
    [
        *((each, True) for each in ["Q=redis://localhost/0", "REDIS_HOST=127.0.0.1", "--redis-port=6379", "6379"]),
        *(
            (each, False)
            for each in ["Q=redis://localhost:6380", "REDIS_URL=", "Q=redis://cache.test:6379", "TIMEOUT=6379"]
        ),
        *((each, False) for each in ["Q=redis://localhost:{queue_port}", "REDIS_HOST=localhost REDIS_PORT={port}"]),
    ],
)
def test_a_port_may_be_given_in_several_ways(text, is_allowed):
    assert Services(text.split, list, {}).allows_port(6379) == is_allowed


def test_a_migration_reaches_only_a_server_that_it_is_given(store, tmp_path):
    (tmp_path / "make.py").write_text(f"""
import os, socket, sqlite3, sys
sqlite3.connect(sys.argv[1]).executescript({SCHEMA!r})
with socket.create_connection({(address := store())}) as cache:
    cache.sendall(b"FLUSHALL") or cache.recv(2)
""")

    def run(**env):
        world = tb.World(migrate=tb.Migrate("python make.py {database_path}", cwd=tmp_path, env=env))
        return tb.evaluate(lambda turn: "No.", asked("/", REFUSAL, world))

    with pytest.raises(tb.ThinkingBoxError, match=f"server at localhost:{address[1]}"):
        run()
    assert store.heard == []
    assert run(CACHE_PORT=str(address[1]))
    assert set(store.heard) == {b"FLUSHALL"}
