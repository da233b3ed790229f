"""What an agent can do to a database besides changing rows, and databases that are out of the ordinary."""

import asyncio
import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import psycopg
import pytest

from tests.worlds.conftest import call, connect, differences, play
from thinkingbox import Expect, Refusal, World, update, world_task
from thinkingbox.authoring.first_task import first_edit
from thinkingbox.core.errors import Fault
from thinkingbox.resources.sql.sqlite import baseline
from thinkingbox.resources.sql.sqlite import files as sqlite_files
from thinkingbox.worlds import Session, SqlError

TABLE = "CREATE TABLE t (id INTEGER PRIMARY KEY, v TEXT); INSERT INTO t VALUES (1, 'a'), (2, 'b');"
EXTRAS = (
    "CREATE UNIQUE INDEX one ON t (v); CREATE VIEW seen AS SELECT v FROM t; CREATE TABLE log (a);"
    "CREATE TRIGGER noted AFTER DELETE ON t BEGIN INSERT INTO log VALUES (old.id); END;"
)
WRITE = "UPDATE t SET v = 'x' WHERE id = 1"
REFUSAL = Expect(refusal=True)


def with_tools(**options):
    world = World(**options)

    @world.tool
    def sql(world, statements: list[str]):
        try:
            return [world.sql(each) for each in statements][-1]
        except SqlError as error:
            raise Refusal(str(error)) from None

    @world.tool
    def look(world):
        return world.t.where()

    return world


def run(*statements):
    return "sql", {"statements": list(statements)}


def writing(world, table="t", **expect):
    return world_task(world, "Go.", expect=Expect(changes=[update(table, {"id": 1}, v="x")], **expect))


async def outside(sandbox, task, script):
    async with sandbox.episode(task) as episode:
        with closing(connect(await episode.toolbox.database_url())) as connection:
            getattr(connection, "executescript", connection.execute)(script)
            connection.commit()
        return await episode.grade()


def source_on(postgres, name, script):
    with psycopg.connect(postgres, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    url = f"{postgres.rpartition('/')[0]}/{name}"
    with psycopg.connect(url) as connection:
        connection.execute(script)
    return url


async def test_a_postgres_tool_cannot_touch_the_source_or_its_own_transaction(sandbox, postgres):
    world = with_tools(database=source_on(postgres, "precious", TABLE))
    async with sandbox.episode(world_task(world, "Go.", expect=REFUSAL)) as episode:
        for statements, answer in [
            (["RESET ROLE", "ALTER DATABASE precious RENAME TO moved"], "must be owner"),
            (["SET ROLE tester"], "permission denied"),
            ([f"{WRITE}; COMMIT"], "multiple commands"),
            ([WRITE, "/* a /* b */ -- */ commit"], "cannot end"),
            ([WRITE, "; /*/**/*/ -- a\rEND"], "cannot end"),
            (["/* commit */ SELECT CASE WHEN true THEN 'kept' END AS v"], "kept"),
            (["SET ROLE NONE", "ALTER ROLE CURRENT_USER PASSWORD 'forgotten'"], "[]"),
            (["SELECT v || ';' AS v FROM t WHERE id = 1;"], '"a;"'),
        ]:
            assert answer in await call(episode, "sql", statements=statements)
        assert (await episode.grade()).outcome == "pass"


async def test_a_sqlite_tool_cannot_attach_the_source(sandbox, tmp_path):
    with closing(sqlite3.connect(tmp_path / "source.db")) as source:
        source.executescript(TABLE)
        task = writing(with_tools(database=tmp_path / "source.db"))
        await play(sandbox, task, run(f"ATTACH '{tmp_path}/source.db' AS s", "DELETE FROM s.t"))
        assert source.execute("SELECT count(*) FROM t").fetchone() == (2,)


@pytest.mark.parametrize("largest", [1 << 20, 0], ids=["memory", "file"])
@pytest.mark.parametrize(
    ("statements", "found"),
    [
        (["DROP TRIGGER noted"], [("delete", "t", "(trigger noted)")]),
        (["DROP INDEX one"], [("delete", "t", "(index one)")]),
        (["DROP VIEW seen"], [("delete", "seen", "(definition)")]),
        (["CREATE TRIGGER mine AFTER INSERT ON T BEGIN DELETE FROM t; END"], [("insert", "t", "(trigger mine)")]),
        (["DROP TABLE log", "CREATE TABLE log (a UNIQUE)"], [("update", "log", "(definition)")]),
        (["DROP INDEX one", 'create unique index "one" on t(v)'], []),
        (["ANALYZE", "CREATE TEMP TABLE scratch (a)", "CREATE TEMP VIEW seen AS SELECT 1"], []),
        (["CREATE VIRTUAL TABLE own USING fts5(a)"], []),
    ],
)
async def test_a_changed_sqlite_definition_is_an_extra_change(sandbox, monkeypatch, largest, statements, found):
    monkeypatch.setattr(baseline, "LARGEST_IN_MEMORY", largest)
    task = writing(with_tools(schema=TABLE + EXTRAS), ignore=["+own"])
    assert differences(await play(sandbox, task, run(WRITE, *statements))) == [("extra", *each) for each in found]


async def test_a_definition_that_the_reference_changes_too_may_change(sandbox):
    task = world_task(with_tools(schema=TABLE), "Go.", reference=[run(WRITE, "CREATE INDEX i ON t (v)")])
    for index, outcome in {"create index i on t(v)": "pass", "CREATE INDEX i ON t (id)": "fail"}.items():
        assert (await play(sandbox, task, run(WRITE, index))).outcome == outcome


async def test_a_postgres_owner_that_alters_or_wrecks_the_database_fails(sandbox, postgres):
    schema = f"{TABLE} CREATE VIEW seen AS SELECT id FROM t; CREATE FUNCTION f() RETURNS int AS 'SELECT 1' LANGUAGE sql"
    task = writing(with_tools(schema=schema, postgres=postgres))
    changes = {
        "ALTER TABLE t DROP CONSTRAINT t_pkey": ("delete", "t", "(constraint t_pkey)"),
        "ALTER TABLE t ALTER v TYPE varchar(1)": ("update", "t", "(column v)"),
        "CREATE INDEX i ON t (v)": ("insert", "t", "(index public.i)"),
        "DROP VIEW seen": ("delete", "seen", "(definition)"),
        "GRANT SELECT ON t TO PUBLIC": ("update", "t", "(privileges)"),
        "DROP FUNCTION f": ("delete", "f", "(function)"),
    }
    trial = await play(sandbox, task, run(WRITE, *changes, "CREATE TEMP TABLE scratch (a int)", "ANALYZE t"))
    assert set(differences(trial)) == {("extra", *each) for each in changes.values()}

    trial = await play(sandbox, task, run(WRITE, "REVOKE ALL ON t FROM CURRENT_USER"), ("look", {}))
    assert trial.outcome == "fail" and differences(trial)[0][2] == "(database)"


def replace(path):
    shutil.copy(path, f"{path}.new")
    with closing(sqlite3.connect(f"{path}.new")) as connection:
        connection.executescript("DELETE FROM t")
    os.replace(f"{path}.new", path)


@pytest.mark.parametrize(
    "wreck", [Path.unlink, replace, lambda path: path.write_bytes(b"x" * 5000), lambda path: path.write_bytes(b"")]
)
async def test_an_agent_that_wrecks_its_sqlite_file_fails(sandbox, wreck):
    async with sandbox.episode(world_task(with_tools(schema=TABLE), "Go.", expect=REFUSAL)) as episode:
        wreck(Path((await episode.toolbox.database_url()).removeprefix("sqlite:///")))
        await call(episode, "look")
        assert (await episode.grade()).outcome == "fail"


@pytest.mark.parametrize("last", ["PRAGMA writable_schema = RESET", "SELECT 1"])
async def test_an_agent_that_writes_over_the_sqlite_schema_fails(sandbox, last):
    task = world_task(with_tools(schema=TABLE), "Go.", expect=REFUSAL)
    wreck = run("PRAGMA writable_schema = ON", "UPDATE sqlite_master SET sql = 'x'", last)
    assert (await play(sandbox, task, wreck, ("look", {}))).outcome == "fail"


def test_a_full_disk_is_no_refusal():
    with Session.scratch(with_tools(schema=TABLE)) as session:
        session.state.sql("PRAGMA max_page_count = 2")
        with pytest.raises(Fault, match="disk is full"):
            session.call(*run("UPDATE t SET v = zeroblob(100000)"))


async def test_a_postgres_database_that_cannot_be_reached_is_an_error(sandbox, postgres):
    async with sandbox.episode(writing(with_tools(schema=TABLE, postgres=postgres))) as episode:
        name = (await episode.toolbox.database_url()).rpartition("/")[2]
        with psycopg.connect(postgres, autocommit=True) as connection:
            connection.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
        with pytest.raises(Fault, match="not currently accepting"):
            await episode.toolbox.effects()


@pytest.mark.parametrize("mode", ["journal_mode = DELETE", "locking_mode = EXCLUSIVE"])
async def test_an_agent_may_choose_how_sqlite_locks(sandbox, monkeypatch, mode):
    monkeypatch.setattr(sqlite_files, "LOCK_SECONDS", 0.01)
    async with sandbox.episode(writing(with_tools(schema=TABLE))) as episode:
        with closing(connect(await episode.toolbox.database_url())) as connection:
            connection.executescript(f"PRAGMA {mode}; {WRITE}; PRAGMA cache_size = 1; BEGIN EXCLUSIVE")
            connection.execute("UPDATE t SET v = zeroblob(200000)")
            assert await episode.toolbox.by_name["world"].inspect(lambda world: world.t.get(1).v, "A look") == "x"
            assert (await episode.grade()).outcome == "pass"


async def test_times_that_python_cannot_hold_are_graded(sandbox, postgres):
    schema = (
        "CREATE TABLE t (id int PRIMARY KEY, at timestamptz, day date, hour time, days date[], wait interval);"
        "INSERT INTO t VALUES (1, '-infinity', '0044-03-15 BC', '24:00', '{infinity}')"
    )
    due = "UPDATE t SET at = 'infinity', day = '10000-01-01', wait = '1 month'"
    task = world_task(World(schema=schema, postgres=postgres), "Go.", expect=Expect(sql=due))
    assert (await outside(sandbox, task, due)).outcome == "pass"
    trial = await outside(sandbox, task, due.replace("10000", "10001").replace("1 month", "30 days"))
    assert [column for *_, column in differences(trial)] == ["day", "wait"]


async def test_a_postgres_clone_keeps_its_sources_settings(sandbox, postgres):
    settings = ['search_path = "My app", public', "DateStyle = 'SQL, DMY'", "default_transaction_read_only = on"]
    script = (
        f'CREATE SCHEMA "My app"; SET search_path = "My app"; {TABLE} ALTER TABLE t ADD at timestamptz DEFAULT now();'
    )
    url = source_on(postgres, "tuned", script + "".join(f"ALTER DATABASE tuned SET {each};" for each in settings))
    task = writing(with_tools(database=url), "My app.t")
    day_first = f"{WRITE} AND '01/02/2026'::date = '2026-02-01'"
    assert (await outside(sandbox, task, day_first)).outcome == "pass"
    assert (await play(sandbox, task, run(day_first))).outcome == "pass"


async def test_seed_rows_may_come_before_their_parents(server):
    schema = (
        "CREATE TABLE a (id int PRIMARY KEY, a int REFERENCES a, b int{});"
        "CREATE TABLE b (id int PRIMARY KEY, a int REFERENCES a);{}"
    ).format(*(("", "ALTER TABLE a ADD FOREIGN KEY (b) REFERENCES b") if server else (" REFERENCES b", "")))
    seed = {"a": [{"id": 1, "a": 2, "b": 1}, {"id": 2}], "b": [{"id": 1, "a": 1}]}
    with Session.scratch(with_tools(schema=schema, seed=seed, postgres=server)) as session:
        assert session.state.a.get(1) == {"id": 1, "a": 2, "b": 1}
        if server:
            assert session.state.sql("SELECT conname FROM pg_constraint WHERE condeferrable") == []


@pytest.mark.parametrize(
    ("column", "seeded", "following"),
    [
        ("int DEFAULT nextval('s')", [1, 7, 5000], 8),
        ("numeric DEFAULT nextval('s')", [1, 7], 8),
        ("text DEFAULT 'A-' || nextval('s')", ["A-1", "A-7", "B-9", "A-x"], "A-8"),
        ("varchar(9) DEFAULT '26' || lpad(nextval('s')::text, 3, '0')", ["26001", "26007"], "26008"),
        ("int DEFAULT ('26' || lpad(nextval('s')::text, 3, '0'))::int", [26001, 26007], 26008),
    ],
)
def test_a_sequence_that_no_column_owns_goes_on_from_the_seed(postgres, column, seeded, following):
    tables = "".join(f'CREATE TABLE {name} ("Id" {column} PRIMARY KEY);' for name in "ab")
    seed = {"a": [{"Id": seeded[0]}], "b": [{"Id": key} for key in seeded[1:]]}
    world = World(schema=f"CREATE SEQUENCE s MAXVALUE 999; {tables}", seed=seed, postgres=postgres)
    with Session.scratch(world) as session:
        assert session.state.a.insert() == {"Id": following}


@pytest.mark.parametrize(
    ("default", "following"),
    [
        ("'26' || lpad(nextval('s')::text, 3, '0')", "26003"),
        ("lpad('26', 2) || lpad(nextval('s')::text, 3, '0')", "26003"),
        ("lpad(nextval('s')::text, 3, '0') || '26'", "00326"),
    ],
)
def test_other_digits_of_a_key_are_not_taken_for_its_sequences(postgres, default, following):
    schema = (
        f"CREATE SEQUENCE s; CREATE TABLE t (id text PRIMARY KEY DEFAULT {default}); ALTER SEQUENCE s OWNED BY t.id"
    )
    world = World(schema=schema, seed="INSERT INTO t VALUES (DEFAULT), (DEFAULT)", postgres=postgres)
    with Session.scratch(world) as session:
        assert session.state.t.insert() == {"id": following}


async def test_forced_row_security_binds_the_agent_and_hides_nothing_from_grading(sandbox, postgres):
    schema = (
        "CREATE TABLE t (id serial PRIMARY KEY, v text); "
        "ALTER TABLE t ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;"
        "CREATE POLICY own ON t USING (id::text = current_setting('app.tenant', true))"
    )
    task = writing(World(schema=schema, seed={"t": [{"id": 1}, {"id": 2}]}, postgres=postgres))
    assert (await outside(sandbox, task, "SET app.tenant = 1; UPDATE t SET v = 'x'")).outcome == "pass"
    trial = await outside(sandbox, task, "SET app.tenant = 1; UPDATE t SET v = 'x'; SET app.tenant = 2; DELETE FROM t")
    assert differences(trial) == [("extra", "delete", "t", None)]


async def test_a_source_may_have_an_extensions_table(sandbox, tmp_path):
    with closing(sqlite3.connect(tmp_path / "source.db")) as source:
        source.executescript(
            f"{TABLE} PRAGMA writable_schema = ON;"
            "INSERT INTO sqlite_master VALUES ('table', 'v', 'v', 0, 'CREATE VIRTUAL TABLE v USING vec0(e float[3])')"
        )
    for ignore in ([], ["v"]):
        task = writing(World(database=tmp_path / "source.db", ignore=ignore))
        assert (await outside(sandbox, task, f"{WRITE}; ANALYZE t")).outcome == "pass"
    assert (await asyncio.to_thread(first_edit, World(database=tmp_path / "source.db"))).table.name == "t"


@pytest.mark.parametrize("largest", [1 << 20, 0], ids=["memory", "file"])
async def test_the_words_of_a_contentless_table_are_graded(sandbox, monkeypatch, largest):
    monkeypatch.setattr(baseline, "LARGEST_IN_MEMORY", largest)
    add = "INSERT INTO f (rowid, a) VALUES (1, '{}')".format
    world = World(schema="CREATE VIRTUAL TABLE f USING fts5(a, content='')")
    task = world_task(world, "Go.", expect=Expect(sql=add("dog bites man")))
    assert (await outside(sandbox, task, add("dog bites man"))).outcome == "pass"
    assert (await outside(sandbox, task, add("man bites dog"))).outcome == "fail"


@pytest.mark.parametrize("crashed", [False, True])
def test_reading_a_source_in_wal_mode_leaves_nothing_beside_it(tmp_path, crashed):
    (folder := tmp_path / "source").mkdir()
    with closing(sqlite3.connect(tmp_path / "live.db")) as live:
        live.executescript(f"PRAGMA journal_mode = WAL; {TABLE}" + ("" if crashed else "PRAGMA wal_checkpoint"))
        for name in ["live.db", "live.db-wal"][: 1 + crashed]:
            shutil.copy(tmp_path / name, folder)
    before = sorted(folder.iterdir())
    with Session.scratch(World(database=folder / "live.db")) as session:
        assert session.state.t.count() == 2
    assert sorted(folder.iterdir()) == before
