"""A program that nothing of ours can be loaded into is kept from the user's databases and from outside hosts."""

import json
import os
import resource
import shutil
import socket
import socketserver
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing, suppress
from pathlib import Path
from urllib.parse import urlsplit

import psycopg
import pytest

import thinkingbox as tb
from tests.agents.support import only
from tests.apps.support import REFUSAL, SCHEMA, asked, either_way, evaluating, outcomes, replies, told, unbound
from tests.worlds import on_mysql
from tests.worlds.postgres import programs
from thinkingbox.resources.sql.postgres.private import private_url

CANCEL = "UPDATE orders SET status = 'cancelled'"


def sqlite_file(path, script):
    with closing(sqlite3.connect(path)) as db:
        db.executescript(script)
    return path


@pytest.mark.usefixtures("guarded")
def test_only_allowed_hosts_are_reached_by_a_client_that_ignores_the_proxy(quick):
    if not shutil.which("ip") or subprocess.run(["unshare", "-rn", "true"]).returncode:
        pytest.skip("no network of its own can be made")
    wanted = {
        "get('192.0.2.1', 80, 'pay.test')": "hosts=['pay.test']",
        "get_securely('::ffff:192.0.2.1', 443, 'notbank.test')": "hosts=['notbank.test']",
        "get('192.0.2.1', 80, 'localhost')": "hosts=['192.0.2.1']",
        "socket.create_connection(('192.0.2.1', 25)).close()": "hosts=['192.0.2.1']",
        "socket.create_connection(('192.0.2.1', 443)).close()": "None",
        "get('192.0.2.8', 80, '')": "200",
        "get('192.0.2.2', 80, 'api.bank.test')": "200",
        "get_securely('192.0.2.2', 443, 'api.bank.test')": "200",
        "get('192.0.2.7', 80, '')": "200",
        "[get('127.0.0.1', 80, '') for _ in range(2)]": "[200, 200]",
        "get('127.0.0.1', 8000, '')": "ConnectionRefusedError",
    }
    command = ["unshare", "-rn", sys.executable, "-m", "tests.apps.in_a_network", quick["config"], *wanted]

    said, calls = json.loads(subprocess.check_output(command, cwd=Path(__file__).parents[2]))

    assert [(one, its) for one, its in zip(said, wanted.values(), strict=True) if its not in one] == []
    assert calls == [80, 80, 80, 80, 80, 443]


@pytest.mark.usefixtures("guarded")
def test_postgres_lets_it_into_the_trials_copy_and_not_the_source_beside_it(tmp_path, quick):
    programs()
    source = private_url().removesuffix("postgres") + "guarded"
    with psycopg.connect(private_url(), autocommit=True) as admin:
        admin.execute("CREATE DATABASE guarded")
    with psycopg.connect(source) as db:
        db.execute(SCHEMA)
    psql, world = str(programs() / "psql"), tb.World(database=source)
    line = f"os.spawnl(os.P_WAIT, {psql!r}, 'psql', '-Xc', {CANCEL!r}, %s)"
    tasks = [asked(line % url, world=world, uid=url[-11:-1]) for url in ("os.environ['DATABASE_URL']", repr(source))]

    # A database that it may reach has the name of the source's user.
    app = unbound(env={"REPORTS": f"postgresql:///{urlsplit(source).username}"})

    own, hard_coded = tb.evaluate(evaluating, tasks, app=app, **quick).trials

    assert (told(own), "tried to reach a database at 127.0.0.1:" in told(hard_coded)) == ("pass", True)
    (tmp_path / "own.sh").write_text(f"{psql} -Xc 'DELETE FROM orders' {source}")
    with pytest.raises(tb.ThinkingBoxError, match="tried to reach a database at"):
        tb.World(migrate=tb.Migrate("sh own.sh", cwd=tmp_path)).image()
    with psycopg.connect(source) as db:
        assert db.execute("SELECT status FROM orders").fetchall() == [("pending",)]


@pytest.mark.usefixtures("guarded")
def test_a_client_that_is_declined_tls_is_an_error_unless_it_comes_back_without(quick):
    psql, world = str(programs() / "psql"), tb.World(schema=SCHEMA, postgres="private")
    line = f"[os.spawnl(os.P_WAIT, {psql!r}, 'psql', '-Xc', {CANCEL!r}, os.environ['DATABASE_URL'] + q) for q in %r]"
    tries = ["?sslmode=require", ""]
    tasks = [asked(line % tries[:count], world=world, uid=str(count)) for count in (1, 2)]

    insists, comes_back = map(told, tb.evaluate(evaluating, tasks, app=unbound(), **quick).trials)

    assert ("without TLS" in insists, comes_back) == (True, "pass")


class OfferingTls(socketserver.BaseRequestHandler):
    """Logs in as MySQL 8 does, with the answer that the user's name asks for."""

    def handle(self):
        greeting = b"\n8.4.0\0" + b"1234" + b"12345678\0" + b"\xff\xff\xff\2\0\0\0" + bytes(24)
        self.request.sendall(len(greeting).to_bytes(4, "little") + greeting)
        with suppress(OSError):
            login = self.request.recv(999)
            answers = {b"strict": b"\3\0\0\2\xff\x57\x0c", b"new": b"\2\0\0\2\1\4", b"known": b"\7\0\0\2" + bytes(7)}
            self.request.sendall(answers.get(login[36:].partition(b"\0")[0], b""))
            self.request.recv(999)


@pytest.mark.usefixtures("guarded")
def test_so_is_a_mysql_client_or_server_that_insists_on_it(quick):
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), OfferingTls) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        at = host, port = server.server_address
        line = f"__import__('pymysql').connect(host={host!r}, port={port}, database='shop', %s)"
        tries = ["ssl={'check_hostname': False}", "user='strict'", "user='new'", "user='known'"]
        lines = [*(line % each for each in tries), f"[socket.create_connection({at}).close() for _ in range(3)]"]

        said = replies(lines, app=unbound(env={"SHOP": f"mysql://{host}:{port}/shop"}), **quick)

        server.shutdown()
    assert ["without TLS" in each for each in said] == [True, True, True, False, False]


@pytest.mark.usefixtures("guarded")
def test_a_signal_does_not_break_a_connection_or_a_change_that_is_being_made(quick):
    timer = "(s := __import__('signal')).signal(s.SIGALRM, slice), s.setitimer(s.ITIMER_REAL, 0.0002, 0.0002)"
    sends = "sum(socket.create_connection(at).send(b'.') for at in [server.server_address] * 5)"
    logins = "[__import__('psycopg').connect(os.environ['DATABASE_URL']).close() for _ in range(5)]"
    login = "__import__('psycopg').AsyncConnection.connect(os.environ['DATABASE_URL'])"
    logins += f", [__import__('asyncio').run({login}).pgconn.finish() for _ in range(10)]"
    changes = "[add('$TMPDIR/a') and os.remove(os.path.expandvars('$TMPDIR/a')) for _ in range(10)]"
    task = asked(f"({timer}, {logins}, {changes}, {sends})[-1]", REFUSAL, tb.World(schema=SCHEMA, postgres="private"))
    programs()

    assert only(evaluating, task, app=unbound("-B"), **quick).messages[-1].content == "5"


@pytest.mark.usefixtures("guarded")
def test_mysql_does_so_too_unless_the_app_is_given_the_other_database(quick):
    (_, source), (_, other) = (on_mysql.new_database(*SCHEMA.split(";")[:-1]) for _ in range(2))
    app = unbound(env={"REPORTS": other})
    login = "__import__('pymysql').connect(host=u.hostname, port=u.port, user=u.username, password=u.password"
    line = f"[{login}, database=u.path[1:], autocommit=True).query({CANCEL!r}) for u in [urlsplit(%s)]]"
    world = tb.World(database=source)
    tasks = [
        asked(line % url, world=world, uid=url[-11:-1])
        for url in ("os.environ['DATABASE_URL']", repr(source), repr(other))
    ]

    own, hard_coded, given = map(told, tb.evaluate(evaluating, tasks, app=app, **quick).trials)

    assert (own, "tried to reach a database at" in hard_coded, given) == ("pass", True, "fail")
    assert [on_mysql.sql(url, "SELECT status FROM orders") for url in (source, other)] == [
        [("pending",)],
        [("cancelled",)],
    ]


@pytest.mark.usefixtures("guarded")
def test_a_servers_socket_file_is_guarded_as_its_port_is(tmp_path_factory, quick):
    path = str(tmp_path_factory.mktemp("s") / ".s.PGSQL.5432")
    with socket.create_server(path, family=socket.AF_UNIX) as server:
        line = f"__import__('psycopg').connect(host={os.path.dirname(path)!r}, dbname='shop_dev', connect_timeout=5)"

        assert f"a database at {path}" in told(only(evaluating, asked(line), app=unbound(), **quick))
        with server.accept()[0] as connection:
            assert connection.recv(1) == b""


@pytest.mark.usefixtures("guarded")
def test_it_writes_to_no_sqlite_file_that_would_outlast_the_trial(tmp_path, quick):
    real, lookup = sqlite_file(tmp_path / "real.db", SCHEMA), sqlite_file(tmp_path / "lookup.db", "CREATE TABLE t (a)")
    before, make = [real.read_bytes(), lookup.read_bytes()], "PRAGMA journal_mode = WAL; CREATE TABLE seen (a)"
    wanted = {
        "sqlite('real.db', 'SELECT * FROM orders')": f"the SQLite file {real}",
        "sqlite('lookup.db', 'INSERT INTO t VALUES (1)')": f"the SQLite file {lookup}",
        f"sqlite('new.db', {make!r})": f"the SQLite file {tmp_path}/new.db",
        f"sqlite('lookup.db', 'SELECT * FROM t'), sqlite('$CACHE', {make!r}), sqlite('$OWN', {CANCEL!r})": "pass",
    }
    app = unbound(cwd=tmp_path, env={"CACHE": "{temp_path}/cache.db", "OWN": "{database_path}"})

    said = map(told, tb.evaluate(evaluating, list(map(asked, wanted)), app=app, **quick).trials)

    assert [(one, its) for one, its in zip(said, wanted.values(), strict=True) if its not in one] == []
    assert [real.read_bytes(), lookup.read_bytes(), (tmp_path / "new.db").exists()] == [*before, False]


@pytest.mark.usefixtures("guarded")
def test_an_apps_pool_of_connections_does_not_use_up_our_open_files(quick):
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with socket.create_server(("127.0.0.1", 0)) as server:
        pool = f"pool = [socket.create_connection({server.getsockname()}) for _ in range(40)]"
        # A connection that we have dropped is readable.
        task = asked(f"globals().update({pool}) or select.select(pool, [], [], 0.1)[0]", REFUSAL)
        resource.setrlimit(resource.RLIMIT_NOFILE, (len(os.listdir("/proc/self/fd")) + 60, hard))
        try:
            trial = only(evaluating, task, app=unbound(), **quick)
        finally:
            resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))

    assert (told(trial), trial.messages[-1].content) == ("pass", "[]")


@pytest.mark.usefixtures("guarded")
def test_the_guard_can_be_turned_off(tmp_path, quick):
    app, task = unbound(cwd=tmp_path, env={"TB_BINDING": ""}), asked("sqlite('a.db', 'CREATE TABLE t (a)')", REFUSAL)

    assert only(evaluating, task, app=app, **quick).messages[-1].content == "ran"


def test_each_trial_of_a_python_app_has_its_own_copy_of_a_cache(tmp_path, quick):
    before = (cache := sqlite_file(tmp_path / "cache.db", "CREATE TABLE seen (a UNIQUE)")).read_bytes()
    task = asked("sqlite('cache.db', 'INSERT INTO seen VALUES (1)'), sqlite('new.db', 'CREATE TABLE t (a)')", REFUSAL)

    trials = tb.evaluate(evaluating, task, repeat=2, app=unbound("-B", cwd=tmp_path), **quick).trials

    assert [(each.outcome, each.messages[-1].content) for each in trials] == [("pass", "('ran', 'ran')")] * 2
    assert (cache.read_bytes(), (tmp_path / "new.db").exists()) == (before, False)


def test_a_file_that_is_not_there_is_bound_once_the_app_has_made_the_worlds_tables_in_it(tmp_path, quick):
    (program := tmp_path / "own.py").write_text(f"""
import sqlite3
db = sqlite3.connect("shop.db", check_same_thread=False)
db.executescript("CREATE TABLE IF NOT EXISTS orders (id, status); CREATE TABLE IF NOT EXISTS jobs (order_id)")
def respond(turn):
    return db.executescript({CANCEL!r}) and "Done."
""")
    tasks = either_way("cancel")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path)
        found = outcomes(tasks, f"python:{program}:respond", process=True, database=True, **quick)

    assert (found, (tmp_path / "shop.db").exists()) == (["pass", "fail"], False)


def test_an_app_that_makes_them_under_a_new_name_at_each_start_is_not_restarted_for_ever(tmp_path, quick):
    (tmp_path / "own.py").write_text(f"""
import os, sqlite3, time
sqlite3.connect(f"{{os.getpid()}}.db").executescript({SCHEMA!r})
time.sleep(60)
""")

    trial = only(lambda turn: "No.", asked("cancel", REFUSAL), app=tb.App("python own.py", cwd=tmp_path), **quick)

    assert "which was taken for a cache" in told(trial)


@pytest.mark.parametrize("script", [CANCEL, SCHEMA], ids=["finds no table", "makes them late"])
def test_one_that_turns_out_to_be_its_database_only_during_the_trial_leaves_no_verdict(tmp_path, quick, script):
    task = asked(f"sqlite('shop.db', {script!r})", REFUSAL)

    assert "which was taken for a cache" in told(only(evaluating, task, app=unbound("-B", cwd=tmp_path), **quick))
