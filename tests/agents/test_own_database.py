"""An agent with its own connections gets the trial's database, all its writes count, and the user's is not harmed."""

import asyncio
import json
import re
import resource
import shlex
import sqlite3
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from sqlite3 import connect

import psycopg
import pytest

import thinkingbox as tb
from tests.agents.support import only, reply_of
from tests.tools.support import host_of, trial
from thinkingbox.processes.database_variables import NOWHERE, DatabaseVariables

ORDERS = "CREATE TABLE orders (id INTEGER PRIMARY KEY, status TEXT); INSERT INTO orders VALUES (1, 'pending')"
CANCEL = "UPDATE orders SET status = 'cancelled'"
CANCELLED, REFUSAL = tb.Expect(sql=CANCEL), tb.Expect(refusal=True)
WORLD = tb.World(schema=ORDERS)


def run(path, statements):
    with closing(sqlite3.connect(path)) as db:
        db.executescript(statements)


def status_in(path):
    with closing(sqlite3.connect(path)) as db:
        return db.execute("SELECT status FROM orders").fetchone()[0]


@pytest.fixture
def source(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run(tmp_path / "shop.db", ORDERS)
    return tmp_path / "shop.db"


def task_on(database, expect=REFUSAL, **options):
    world = database if isinstance(database, tb.World) else tb.World(database=database)
    return tb.world_task(world, "Cancel it.", uid="cancel", expect=expect, **options)


def refuses(turn):
    return "No."


def command(code):
    Path("app.py").write_text(code)
    return f"command:{shlex.join([sys.executable, 'app.py'])}"


@pytest.mark.parametrize("when", ["before", "during"])
def test_a_write_to_the_source_from_this_process_is_refused_and_stops_the_run(source, when):
    task = task_on(source)
    with closing(sqlite3.connect(source, check_same_thread=False, isolation_level=None)) as shared:
        shared.execute(f"{CANCEL} WHERE id = ?", [0])

        def agent(turn):
            with closing(connect(source, isolation_level=None)) as own:
                db = shared if when == "before" else own
                assert db.execute("SELECT count(*) FROM orders").fetchone() == (1,)
                with pytest.raises(sqlite3.DatabaseError):
                    db.execute(f"{CANCEL} WHERE id = ?", [1])
            return "No."

        with pytest.raises(
            tb.ThinkingBoxError, match=r"tried to write to .*shop\.db \(in .*test_own_database\.py, line"
        ):
            tb.evaluate(agent, task, repeat=3)
        assert status_in(source) == "pending"
        assert only(refuses, task).outcome == "pass"
        shared.execute(CANCEL)
    assert status_in(source) == "cancelled"


SHARED_BY_THREADS = """
import faulthandler, sqlite3
import thinkingbox as tb

faulthandler.dump_traceback_later(120, exit=True)
db = sqlite3.connect("shop.db", check_same_thread=False)

def agent(turn):
    return str(sum(db.execute(f"SELECT {n} FROM orders -- {turn.conversation_id}").fetchone()[0] for n in range(999)))

task = tb.world_task(tb.World(database="shop.db"), "Count.", expect=tb.Expect(refusal=True))
print(tb.evaluate(agent, task, repeat=8, concurrency=8).passed)
"""


def test_threads_that_share_a_connection_to_the_source_do_not_deadlock(source):
    assert subprocess.check_output([sys.executable, "-c", SHARED_BY_THREADS], text=True) == "8\n"


def test_connections_to_the_source_are_left_as_they_were_found(source):
    opened, reader = [], sqlite3.connect(source, check_same_thread=False)
    reader.execute("PRAGMA query_only = ON")

    assert only(lambda turn: opened.append(sqlite3.connect(source)) or "No.", task_on(source)).outcome == "pass"
    assert [db.execute("PRAGMA query_only").fetchone()[0] for db in (reader, *opened)] == [1, 0]


@pytest.mark.parametrize("mode", ["DELETE", "WAL"])
def test_a_change_to_the_source_gives_no_verdict_and_can_be_undone(source, mode):
    run(source, f"PRAGMA journal_mode = {mode}")
    task, turns = task_on(source), []

    def agent(turn):
        turns.append(turn)
        code = f"import os, sqlite3; db = sqlite3.connect('shop.db'); db.executescript({CANCEL!r}); os._exit(0)"
        subprocess.run([sys.executable, "-c", code], check=True)
        return "No."

    for each in (agent, refuses):
        with pytest.raises(tb.ThinkingBoxError, match=r"shop\.db changed during the run") as stop:
            tb.evaluate(each, task, repeat=5, concurrency=1)

    assert (len(turns), status_in(source)) == (1, "cancelled")
    _, kept, backup = shlex.split(str(stop.value).partition("run: ")[2])
    assert (status_in(kept), backup) == ("pending", f'.backup "{source}"')


def test_reading_the_source_leaves_the_applications_lock_on_it(source):
    with closing(sqlite3.connect(source, isolation_level=None)) as application:
        application.execute("BEGIN IMMEDIATE")
        assert only(refuses, task_on(source)).outcome == "pass"
        code = "import sqlite3; sqlite3.connect('shop.db', timeout=0).execute('BEGIN IMMEDIATE')"

        assert "is locked" in subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr


def test_tidying_the_source_is_no_change(source):
    def agent(turn):
        code = "import sqlite3; sqlite3.connect('shop.db').executescript('ANALYZE; VACUUM')"
        subprocess.run([sys.executable, "-c", code], check=True)
        return "No."

    assert only(agent, task_on(source)).outcome == "pass"


@pytest.fixture(params=["sqlite", "postgres"])
def live(request, source):
    """The address of a source, and a way to write to it."""
    if request.param == "sqlite":
        run(source, "PRAGMA journal_mode = WAL")
        with closing(sqlite3.connect(source, isolation_level=None)) as db:
            yield source, db.execute
        return
    server = request.getfixturevalue("postgres")
    url = re.sub(r"/\w+(\?|$)", r"/live_shop\1", server)

    def execute(statement, url=url):
        with psycopg.connect(url, autocommit=True) as db:
            db.execute(statement)

    execute("CREATE DATABASE live_shop", server)
    execute(ORDERS)
    yield url, execute
    execute("DROP DATABASE live_shop", server)


def test_a_source_that_changed_between_runs_is_copied_again_and_not_resumed(live):
    database, execute = live
    task = task_on(database, tb.Expect(refusal=True, checks=[lambda world: world.orders.get(1).status == "pending"]))
    assert tb.evaluate(refuses, task, output="results.jsonl").passed == 1
    assert tb.evaluate(refuses, task, output="results.jsonl", resume=True).passed == 1
    execute(CANCEL)

    with pytest.raises(tb.ThinkingBoxError, match="the content of the world's database"):
        tb.evaluate(refuses, task, output="results.jsonl", resume=True)
    assert tb.evaluate(refuses, task).failed == 1


SETTINGS = """
import os
for line in open(".env"):
    os.environ.setdefault(*line.strip().split("=", 1))
PATH = os.environ["SHOP"].removeprefix("file:")
"""
APP = f"""
import sqlite3, sys, settings
sys.stdin.read()
sqlite3.connect(settings.PATH).executescript({CANCEL!r})
print("Done.")
"""


def test_a_command_that_reads_its_settings_on_import_reaches_its_own_trial_or_nothing(source):
    Path(".env").write_text("SHOP=file:./shop.db\n")
    Path("settings.py").write_text(SETTINGS)
    world = tb.World(database=source)
    world.tool(status_in_world)

    assert tb.evaluate(command(APP), task_on(world, CANCELLED, tools=[]), repeat=3).passed == 3
    assert "unable to open database" in only(command(APP), task_on(world, CANCELLED)).thinkingbox.agent_failure
    assert status_in(source) == "pending"


def status_in_world(world):
    return world.orders.get(1).status


def test_a_command_finds_its_postgres_database_by_libpqs_variables(source, postgres, monkeypatch):
    monkeypatch.setenv("PGDATABASE", "production")
    monkeypatch.setenv("PGTZ", "Asia/Tokyo")
    in_utc = f"{CANCEL} WHERE current_setting('timezone') = 'UTC'"
    code = (
        f"import psycopg, sys\nsys.stdin.read()\npsycopg.connect(autocommit=True).execute({in_utc!r})\nprint('Done.')"
    )

    assert (
        tb.evaluate(command(code), task_on(tb.World(schema=ORDERS, postgres=postgres), CANCELLED), repeat=2).passed == 2
    )


def test_each_variable_keeps_its_form(source, monkeypatch):
    Path(".env.local").write_text(
        "export SQLALCHEMY_DATABASE_URI='postgresql+asyncpg://me:secret@db/shop'\nDB_HOST=db\nDB_USERNAME = me\n"
        "SPRING_DATASOURCE_URL=jdbc:postgresql://db/shop\nMEMORY=postgresql://db/memory\n"
    )
    Path(".env").write_text("BASE=postgresql://db\nCOPY='${BASE}/shop'\n")
    monkeypatch.setenv("REPORTS", "postgres://reader@db:5432/shop")
    found = DatabaseVariables([Path()], ["postgresql://me@db/shop"]).leading_to(
        copies={}, url="postgresql://t:p%40@localhost:5/tb_1"
    )

    assert '"postgresql:///shop"' in (bound := found.pop("TB_BINDING")) and "me@" not in bound
    assert {name: value for name, value in found.items() if not name.startswith("PG")} == {
        "DATABASE_URL": "postgresql://t:p%40@localhost:5/tb_1",
        "SQLALCHEMY_DATABASE_URI": "postgresql+asyncpg://t:p%40@localhost:5/tb_1",
        "SPRING_DATASOURCE_URL": "jdbc:postgresql://localhost:5/tb_1?user=t&password=p%40",
        "REPORTS": "postgres://t:p%40@localhost:5/tb_1",
        "COPY": "postgresql://t:p%40@localhost:5/tb_1",
        "DB_HOST": "localhost",
        "DB_USERNAME": "t",
    }
    assert (found["PGPASSWORD"], found["PGPORT"], found["PGDATABASE"]) == ("p@", "5", "tb_1")


def test_variables_with_a_prefix_lead_to_the_copy_if_they_name_the_source(tmp_path):
    lines = "DEV_DB_NAME=shop DEV_DB_HOSTNAME=db DEV_DB_PASSWORD=real INFLUX_DB_NAME=stats INFLUX_DB_USER=shop"
    (tmp_path / ".env").write_text(lines.replace(" ", "\n"))
    source, copy = "mysql://me@db/shop", "mysql://t:p@localhost:5/tb_1"
    variables = DatabaseVariables([tmp_path], [source])
    found = variables.leading_to("sqlite:////first.db", {source: copy})

    own = {name: value for name, value in found.items() if name.startswith(("DEV_", "INFLUX_"))}
    assert own == {"DEV_DB_NAME": "tb_1", "DEV_DB_HOSTNAME": "localhost", "DEV_DB_PASSWORD": "p"}
    assert variables.dead_ends()["DEV_DB_NAME"] == NOWHERE


async def test_a_tool_server_gets_only_the_database_that_its_entry_gives(source, monkeypatch):
    Path(".env").write_text("DB_URL=sqlite:///shop.db\n")
    for name in ("DATABASE_URL", "PGHOST", "SCRATCH"):
        monkeypatch.setenv(name, f"real {name}")
    async with host_of(env={"POSTGRES_URL": "{env[SCRATCH]}"}) as host, trial(host, "env") as box:
        found = [await box.call("env", {"name": name}) for name in ("DATABASE_URL", "PGHOST", "DB_URL", "POSTGRES_URL")]

    assert ["real" in each for each in found] == [False, False, False, True]
    assert NOWHERE in found[2]


def connected_first(turn):
    db = sqlite3.connect(turn.database_path, check_same_thread=False)
    threading.Timer(0.2, lambda: (db.executescript(CANCEL), db.close())).start()
    return "Queued."


def connected_later(turn):
    threading.Timer(0.2, run, [turn.database_path, CANCEL]).start()
    return "Queued."


POOL = ThreadPoolExecutor(1)


def later(path):
    time.sleep(0.2)
    run(path, CANCEL)


def in_a_pool(turn):
    POOL.submit(later, turn.database_path)
    return "Queued."


def test_a_workers_late_write_to_the_source_is_refused(source):
    world = tb.World(database=source)
    world.tool(status_in_world)
    with pytest.raises(tb.ThinkingBoxError, match="tried to write"):
        tb.evaluate(lambda turn: POOL.submit(later, source) and "No.", task_on(world))

    assert status_in(source) == "pending"


async def in_a_task(turn):
    async def work():
        await asyncio.sleep(0.2)
        run(turn.database_path, CANCEL)

    turn.memory["task"] = asyncio.create_task(work())
    return "Queued."


FORKING = f"""
import json, os, sqlite3, sys, time
turn = json.load(sys.stdin)
if not os.fork():
    os.setsid()
    time.sleep(0.2)
    sqlite3.connect(turn["database_path"]).executescript({CANCEL!r})
    os._exit(0)
print("Queued.")
"""


@pytest.mark.parametrize("agent", [connected_first, connected_later, in_a_pool, in_a_task, FORKING], ids=range(5))
def test_a_workers_write_just_after_the_last_reply_counts(source, agent):
    agent = command(agent) if isinstance(agent, str) else agent

    assert [only(agent, task_on(WORLD, expect)).outcome for expect in (CANCELLED, REFUSAL)] == ["pass", "fail"]


def test_nothing_is_waited_for_once_the_agent_has_gone(monkeypatch):
    monkeypatch.setattr("thinkingbox.resources.settling.asyncio", None)

    assert only(lambda turn: run(turn.database_path, CANCEL) or "Done.", task_on(WORLD, CANCELLED)).outcome == "pass"


def test_a_worker_that_never_stops_writing_leaves_no_verdict(source):
    Path("config.yaml").write_text("limits: {settle_seconds: 0.2}")
    graded = threading.Event()

    def work(db):
        with closing(db):
            while not graded.wait(0.005):
                db.execute("INSERT INTO orders (status) VALUES ('new')")

    def agent(turn):
        db = sqlite3.connect(turn.database_path, check_same_thread=False, isolation_level=None)
        db.execute("PRAGMA synchronous = OFF")
        threading.Thread(target=work, args=[db]).start()
        return "No."

    try:
        assert "still writing" in only(agent, task_on(WORLD), config="config.yaml").thinkingbox.failure.message
    finally:
        graded.set()


def test_a_failing_disk_is_an_error_and_a_crash_is_a_failure(source):
    def ending(first):
        code = f"import os, resource, sqlite3, sys\nsys.stdin.read()\n{first}\n"
        return only(
            command(f"{code}sqlite3.connect(os.environ['DATABASE_URL'][10:]).executescript({CANCEL!r})"),
            task_on(WORLD, CANCELLED),
        ).outcome

    assert ending(f"resource.setrlimit({resource.RLIMIT_FSIZE}, (1, 1))") == "error"
    assert ending("sqlite3 = None") == "fail"


def test_an_agent_and_a_check_know_their_trial_by_one_id():
    checked = []
    task = task_on(WORLD, tb.Expect(refusal=True, checks=[lambda x: checked.append(x.session_id)]))
    results = tb.evaluate(lambda turn: json.dumps(turn.conversation_id), task, repeat=2)

    assert sorted(map(reply_of, results.trials)) == sorted(set(checked))


COLLECTING = """
import gc, sys, threading
from thinkingbox.agents.workers import Workers
for _ in range(20):
    threading.Thread(target=threading.Event().wait, daemon=True).start()
gc.freeze()
during = set()
gc.callbacks.append(lambda *_: during.add(sys._getframe(1).f_code.co_name))
gc.set_threshold(1)
Workers()
gc.callbacks.clear()
assert gc.isenabled() and during and not during & {"_busy_threads", "walk_stack"}, during
"""


def test_what_an_agent_left_is_never_collected_while_its_threads_are_looked_at():
    """On Python 3.11, closing its connection there could deadlock or crash the process."""
    done = subprocess.run([sys.executable, "-c", COLLECTING], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
