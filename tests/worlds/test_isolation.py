import asyncio
import gc
import os
import sqlite3
import subprocess
import sys
import weakref
from pathlib import Path

import psycopg
import pytest

from tests.tools.support import eventually
from tests.worlds.conftest import call, connect, differences, play
from tests.worlds.shop import make_shop
from thinkingbox.core.errors import InputError
from thinkingbox.core.garbage import no_garbage_collection
from thinkingbox.grading.expectation.expect import Expect, update
from thinkingbox.resources.sql.world import World
from thinkingbox.sandbox import Sandbox
from thinkingbox.worlds.world import world_task

SHIP = "UPDATE orders SET status = 'shipped' WHERE id = 'A-1'"


def shipping(world):
    return world_task(
        world, "Ship it.", tools=[], expect=Expect(changes=[update("orders", {"id": "A-1"}, status="shipped")])
    )


def names_on(url):
    with psycopg.connect(url) as connection:
        return {
            name for (name,) in connection.execute("SELECT datname FROM pg_database UNION SELECT rolname FROM pg_roles")
        }


async def test_fifty_concurrent_trials_never_see_each_others_writes(sandbox, shop):
    task, written = world_task(shop, "Help."), asyncio.Barrier(50)

    async def trial(number):
        async with sandbox.episode(task) as episode:
            await call(episode, "open_ticket", summary=str(number))
            await written.wait()
            return await episode.toolbox.by_name["shop"].inspect(lambda world: world.tickets.where(), "A look")

    assert await asyncio.gather(*map(trial, range(50))) == [[{"id": "T-001", "summary": str(n)}] for n in range(50)]


async def test_only_what_an_outside_agent_commits_counts(sandbox, shop):
    async with sandbox.episode(shipping(shop)) as episode:
        connection = connect(await episode.toolbox.database_url())
        connection.execute(SHIP)
        assert differences(await episode.grade()) == [("missing", "update", "orders", "status")]

        connection.commit()
        connection.execute(
            "TRUNCATE payouts, refunds" if isinstance(connection, psycopg.Connection) else "DELETE FROM refunds"
        )
        episode.say(None)
        assert (await episode.grade()).outcome == "pass"
    connection.close()


async def test_a_sqlite_file_is_alone_in_its_folder_holds_no_answer_and_goes_with_the_trial(sandbox):
    task = world_task(make_shop(), "File.", reference=[("open_ticket", {"summary": "the golden answer"})])
    async with sandbox.episode(task) as episode:
        await call(episode, "cancel_order", order_id="A-1")
        url = await episode.toolbox.database_url()
        await episode.grade()
        folder = Path(url.removeprefix("sqlite:///")).parent

        assert connect(url).execute("SELECT note FROM audit").fetchall() == [("cancel A-1",)]
        assert all(file.name.startswith("world.db") for file in folder.iterdir())
        # In another process, because closing a file would release this one's locks on it.
        assert subprocess.run(["grep", "-rq", "golden", folder]).returncode == 1
    assert not folder.exists()


async def test_altering_the_schema_or_storing_junk_is_a_failure_and_not_an_error(sandbox):
    async with sandbox.episode(shipping(make_shop())) as episode:
        connect(await episode.toolbox.database_url()).executescript(
            f"{SHIP}; DROP TABLE audit; CREATE TABLE mine (a); ALTER TABLE tickets ADD more;"
            "UPDATE customers SET name = CAST(x'ff' AS TEXT), vip = x'00', prefs = printf('%.5000c', '[')"
        )
        trial = await episode.grade()

    assert trial.outcome == "fail"
    assert {table for _, _, table, _ in differences(trial)} == {"audit", "mine", "tickets", "customers"}


async def test_a_sqlite_source_is_never_written(sandbox, tmp_path):
    source = tmp_path / "my shop?.db"
    connection = sqlite3.connect(source)
    connection.executescript(
        "PRAGMA journal_mode = WAL; CREATE TABLE orders (id, status);INSERT INTO orders VALUES ('A-1', '')"
    )
    connection.close()
    before = source.read_bytes()
    async with sandbox.episode(shipping(World(database=source, seed={"orders": [{"id": "A-2"}]}))) as episode:
        connect(await episode.toolbox.database_url()).executescript(SHIP)
        assert (await episode.grade()).outcome == "pass"
    assert source.read_bytes() == before


async def test_a_postgres_source_is_cloned_and_everything_made_is_dropped(postgres):
    source = postgres.rpartition("/")[0] + "/mine"
    with psycopg.connect(postgres, autocommit=True) as connection:
        connection.execute("CREATE DATABASE mine")
    with psycopg.connect(source) as connection:
        connection.execute(
            "CREATE TABLE orders (id TEXT, status TEXT); INSERT INTO orders VALUES ('A-1', 'new'); CREATE SCHEMA crm;"
            "CREATE TYPE mood AS ENUM ('calm'); CREATE TABLE crm.notes (n INT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,"
            "u UUID DEFAULT gen_random_uuid(), tags TEXT[], m mood, wait INTERVAL,"
            "span INT4RANGE, at TIMESTAMP DEFAULT now())"
        )
    note = "INSERT INTO crm.notes (tags, m, wait, span) VALUES ('{a,b}', 'calm', '1 day', '[1,3)')"
    world = World(database=source, seed={"crm.notes": [{"n": 1, "tags": ["x"]}]})
    world.image()
    gc.collect()
    before = names_on(postgres)
    task = world_task(world, "Ship.", rows={"orders": [{"id": "A-2"}]}, expect=Expect(sql=[SHIP, note]))
    async with Sandbox() as sandbox, sandbox.episode(task) as episode:
        with connect(await episode.toolbox.database_url()) as connection:
            connection.execute(f"{SHIP}; {note}")
        assert differences(await episode.grade()) == []
    del episode
    gc.collect()

    assert names_on(postgres) <= before
    with psycopg.connect(source) as connection:
        assert connection.execute("SELECT status FROM orders").fetchall() == [("new",)]


async def test_a_trials_role_opens_no_other_database(sandbox, postgres):
    task = shipping(make_shop(postgres))
    async with sandbox.episode(task) as one, sandbox.episode(task) as other:
        mine, theirs = await one.toolbox.database_url(), await other.toolbox.database_url()
        login, _, own = mine.rpartition("/")
        with psycopg.connect(postgres) as connection:
            others = {name for (name,) in connection.execute("SELECT datname FROM pg_database")} - {own}

        assert "tester" not in mine and theirs.rpartition("/")[2] in others and "postgres" in others
        for name in others:
            with pytest.raises(psycopg.OperationalError, match="permission denied|not currently accepting|only_to_its"):
                psycopg.connect(f"{login}/{name}")


def test_a_postgres_user_who_cannot_make_roles_is_refused(postgres):
    with pytest.raises(InputError, match='lacks CREATEROLE.*postgres="private"'):
        make_shop(postgres.replace("tester:", "modest:")).image()


def test_a_wrong_postgres_password_is_explained_and_not_shown(postgres):
    with pytest.raises(InputError, match="password authentication failed") as raised:
        make_shop(postgres.replace("tester-password", "mistyped-password")).image()
    assert "mistyped" not in str(raised.value)


HOLD = """
import sys
import weakref
from tests.worlds.shop import make_shop
from thinkingbox.resources.sql.session import Session
session = Session.scratch(make_shop(sys.argv[1] or None))
print(session.copy.url(), flush=True)
sys.stdin.read()
"""


async def test_what_a_crash_leaves_is_swept_and_nothing_else(sandbox, server, tmp_path):
    def start():
        options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "cwd": Path(__file__).parents[2]}
        child = subprocess.Popen(
            [sys.executable, "-c", HOLD, server or ""], env=os.environ | {"TMPDIR": str(tmp_path)}, **options
        )
        return child, child.stdout.readline().strip().removesuffix("/world.db").rpartition("/")[2]

    def there():
        return names_on(server) if server else {path.name for path in tmp_path.iterdir()}

    (alive, live), (crashed, left) = start(), start()
    crashed.kill()
    crashed.communicate()
    lookalike = left[:-1] + ("0" if left[-1] != "0" else "1")
    if server:
        with psycopg.connect(server, autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {lookalike}")
    else:
        (tmp_path / lookalike).mkdir()
    assert left in there()

    sweeper, own = start()
    sweeper.communicate()
    assert there() & {left, own, live, lookalike} == {live, lookalike}
    alive.communicate()
    assert live not in there()
    if server:
        with psycopg.connect(server, autocommit=True) as connection:
            connection.execute(f"DROP DATABASE {lookalike}")


async def test_a_tasks_own_rows_reach_no_other_task(sandbox, shop):
    rows = {"orders": [{"id": "A-9", "customer_id": "C-1", "total": 1}]}
    cancel = ("cancel_order", {"order_id": "A-9"})

    assert (await play(sandbox, world_task(shop, "Cancel.", rows=rows, reference=[cancel]), cancel)).outcome == "pass"
    async with sandbox.episode(world_task(shop, "Cancel.")) as episode:
        assert "Not found" in await call(episode, "get_order", order_id="A-9")


async def test_a_closed_trial_is_freed_without_the_garbage_collector(sandbox):
    with no_garbage_collection():
        async with sandbox.episode(world_task(make_shop(), "Help.")) as episode:
            await call(episode, "open_ticket", summary="Late")
            parts = [weakref.ref(each) for each in (episode.toolbox, episode.toolbox.relay)]
        del episode

        # A call that ran in a thread has returned just before that thread lets go.
        await eventually(lambda: [each() for each in parts] == [None, None], seconds=5)
