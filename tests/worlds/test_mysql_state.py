"""What is graded on MySQL, and that each trial starts from the world whatever the last one did."""

import time
import uuid
from contextlib import closing
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest

from tests.worlds.conftest import call, differences, play, with_sql
from tests.worlds.on_mysql import administrator, connect, sql
from tests.worlds.test_engines import REFUSAL, run, with_tools
from tests.worlds.test_mysql_scripts import DUMPS, skip_unless_mariadb
from thinkingbox import Expect, World, insert, update, world_task
from thinkingbox.core.errors import Fault, InputError
from thinkingbox.resources.sql.mysql.copies import start
from thinkingbox.resources.sql.mysql.private import installed_server
from thinkingbox.worlds import Session, SqlError

SCHEMA = """
CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, v VARCHAR(20), f FLOAT);
CREATE TABLE child (t_id INT, FOREIGN KEY (t_id) REFERENCES t (id) ON DELETE CASCADE);
CREATE TABLE log (line TEXT) ENGINE=MyISAM;
INSERT INTO t VALUES (1, 'a', 1234567), (2, 'b', 0.1); INSERT INTO child VALUES (2); INSERT INTO log VALUES ('');
CREATE TRIGGER noted AFTER INSERT ON t FOR EACH ROW INSERT INTO log VALUES (CONCAT(NEW.id, ' ', DATABASE()));
CREATE VIEW seen AS SELECT id FROM t;
CREATE FUNCTION wipe() RETURNS INT BEGIN DELETE FROM child; RETURN 1; END;
"""


@pytest.fixture(scope="module")
def world(mysql):
    return with_tools(schema=SCHEMA, mysql=mysql)


def state_of(url):
    tables = [sql(url, f"SELECT * FROM {name}") for name in ("t", "child", "log", "seen")]
    return tables, sql(url, "SHOW CREATE TABLE t"), [row[0] for row in sql(url, "SHOW TRIGGERS")]


async def test_a_write_by_any_route_is_a_difference_and_reaches_no_later_trial(sandbox, world):
    task = world_task(world, "Go.", expect=REFUSAL)
    with Session.scratch(world) as session:
        first = state_of(session.copy.url())
    for statements, found in [
        (["UPDATE t SET v = 'A' WHERE id = 1"], ["update t v"]),
        (["UPDATE t SET v = 'a ' WHERE id = 1"], ["update t v"]),
        (["UPDATE t SET f = 1234568 WHERE id = 1"], ["update t f"]),
        (["UPDATE t SET v = IF(id = 1, 'b', 'a')"], ["update t v"]),
        (["UPDATE log SET line = NULL"], ["delete log None", "insert log None"]),
        (["DELETE FROM t WHERE id = 2"], ["delete child None", "delete t None"]),
        (["INSERT INTO t (v) VALUES ('c')", "ROLLBACK"], ["insert log None"]),
        (["SELECT wipe()"], ["delete child None"]),
        (["TRUNCATE child", "ROLLBACK"], ["delete child None"]),
        (["DELETE FROM child", "LOCK TABLES log READ", "ROLLBACK"], ["delete child None"]),
        (["ALTER TABLE t AUTO_INCREMENT = 90", "CREATE TEMPORARY TABLE u (a INT)", "OPTIMIZE TABLE log"], []),
        (["ALTER TABLE t MODIFY v CHAR(5), ADD INDEX i (v)"], ["insert t (index i)", "update t (column v)"]),
        (["DROP TRIGGER noted", "DROP VIEW seen"], ["delete seen (definition)", "delete t (trigger noted)"]),
        (
            ["DROP FUNCTION wipe", "RENAME TABLE log TO u"],
            ["delete log None", "delete wipe (function)", "insert u None"],
        ),
        (["ALTER DATABASE COLLATE utf8mb4_bin"], ["update (database) (database)"]),
        ([], []),
    ]:
        async with sandbox.episode(task) as episode:
            url = await episode.toolbox.database_url()
            assert state_of(url) == first
            sql(url, "SET autocommit = 0", *statements, "COMMIT")
            trial = await episode.grade()
        assert sorted({" ".join(map(str, each[1:])) for each in differences(trial)}) == found, statements


async def test_an_agent_that_drops_its_database_fails(sandbox, world):
    async with sandbox.episode(world_task(world, "Go.", expect=REFUSAL)) as episode:
        sql(url := await episode.toolbox.database_url(), f"DROP DATABASE {url.rpartition('/')[2]}")
        assert "Unknown database" in await call(episode, "look")
        assert differences(await episode.grade()) == [("extra", "update", "(database)", "(state)")]


async def test_a_lock_that_the_agent_leaves_does_not_stop_grading(sandbox, world, monkeypatch):
    monkeypatch.setattr("thinkingbox.resources.sql.mysql.copies._PATIENCE", "lock_wait_timeout = 0")
    with Session.scratch(world) as session, closing(connect(session.copy.url())) as agent:
        for statement in ("LOCK TABLES t WRITE", "UPDATE t SET v = 'x' WHERE id = 1", "COMMIT", "UPDATE t SET v = 'y'"):
            agent.execute(statement)
        assert session.copy.activity()
        assert session.copy.delta(()).rows == {"t": ([(1, "a", 1234567)], [(1, "x", 1234567)])}
        assert not session.copy.activity()


async def test_new_keys_and_the_databases_name_may_differ_from_the_references(sandbox, world):
    task = world_task(world, "Go.", expect=Expect(sql="INSERT INTO t (v) VALUES ('c')"))
    skip = "ALTER TABLE t AUTO_INCREMENT = 70"

    assert (await with_sql(sandbox, task, skip, "INSERT INTO t (v) VALUES ('c')")).outcome == "pass"
    assert (await with_sql(sandbox, task, skip, "INSERT INTO t (v) VALUES ('C')")).outcome == "fail"


def test_a_tool_has_one_transaction_and_knows_whether_it_wrote(world):
    with Session.scratch(world) as session:
        for statements, answer, wrote in [
            (["SELECT v, COUNT(*) AS n FROM t GROUP BY v ORDER BY v LIMIT 1"], '"n":1', False),
            (["DELETE FROM t WHERE id = 9"], "[]", False),
            (["DELETE FROM t", "/*!COMMIT*/"], "cannot end", False),
            (["DELETE FROM t; COMMIT"], "syntax", False),
            (["SELECT wipe() AS done"], "done", True),
        ]:
            result = session.call(*run(*statements))
            assert answer in result.text and result.wrote == wrote
        assert list(session.copy.delta(()).rows) == ["child"]
        with session.copy.transaction(read_only=True):
            for statement in ("DELETE FROM log", "DROP TABLE log"):
                with pytest.raises(SqlError, match="READ ONLY"):
                    session.state.sql(statement)


TYPES = """CREATE TABLE t (
    id BINARY(16) PRIMARY KEY, doc JSON, size ENUM('s', 'm') NOT NULL, tags SET('a', 'b'), flags BIT(8), bit BIT(1),
    live TINYINT(1), weight FLOAT, at DATETIME(6), stamp TIMESTAMP NULL, hour TIME, `se``lect?` VARCHAR(30),
    total DECIMAL(9, 2), twice DECIMAL(9, 2) AS (total * 2)
);
CREATE TABLE made_up (id CHAR(36) PRIMARY KEY DEFAULT (UUID()), n INT)"""
KEY, NOON = uuid.UUID(int=0xABCD << 100), datetime(2026, 7, 1, 12, tzinfo=UTC)
GIVEN = {
    "doc": {"b": 1, "a": [True]},
    "size": "m",
    "flags": 5,
    "bit": True,
    "live": False,
    "weight": 1.1,
    "at": NOON,
    "stamp": NOON,
    "hour": "09:30:00",
    "se`lect?": "\\' ? %s \0",
    "total": Decimal("1.25"),
}


@pytest.fixture(params=["SYSTEM", "+05:30"])
def server_zone(request):
    sql(administrator(), f"SET GLOBAL time_zone = '{request.param}'")
    yield
    sql(administrator(), "SET GLOBAL time_zone = 'SYSTEM'")


async def test_every_type_comes_back_as_it_was_given_and_is_graded(sandbox, mysql, server_zone):
    world = World(schema=TYPES, seed={"t": [{"id": str(KEY), "tags": ["b", "a"], **GIVEN}]}, mysql=mysql)
    with Session.scratch(world) as session:
        state = session.state
        assert state.t.get(KEY) == {"id": KEY.bytes, "tags": "a,b", **GIVEN, "twice": Decimal("2.5")}
        assert state.t.where(stamp=NOON, at=NOON) and not state.t.where(**{"se`lect?": 0})
        assert state.t.update(KEY, id=bytes(16), total=2).twice == state.t.delete(bytes(16)).twice == 4
        assert len({state.made_up.insert(n=1).id for _ in range(2)}) == 2
    task = world_task(world, "Go.", expect=Expect(changes=[update("t", {"id": KEY}, doc={"a": 1, "b": 2}, flags=6)]))
    right = """UPDATE t SET doc = '{"b":2,   "a":1}', flags = b'110'"""

    assert (await with_sql(sandbox, task, right)).outcome == "pass"
    trial = await with_sql(sandbox, task, f"{right}, bit = 0, tags = 'a', at = at + INTERVAL 1 MICROSECOND")
    assert {each[3] for each in differences(trial)} == {"bit", "tags", "at"}


async def test_times_that_the_server_writes_are_graded_in_its_zone(sandbox, mysql, server_zone):
    schema = """CREATE TABLE t (
        id INT PRIMARY KEY, v INT, due DATETIME, made DATETIME DEFAULT NOW(),
        touched TIMESTAMP DEFAULT CURRENT_TIMESTAMP ON UPDATE CURRENT_TIMESTAMP
    ); INSERT INTO t (id) VALUES (1)"""
    world = World(schema=schema, mysql=mysql)
    due = "INSERT INTO t (id, due) VALUES (2, NOW() + INTERVAL {} HOUR)".format
    tasks = {
        "UPDATE t SET v = {}".format: Expect(changes=[update("t", {"id": 1}, v=48)]),
        "INSERT INTO t (id, v) VALUES (2, {})".format: Expect(changes=[insert("t", id=2, v=48)]),
        due: Expect(sql=due(48)),
    }
    tasks = {statement: world_task(world, "Go.", expect=expect) for statement, expect in tasks.items()}
    for number, outcome in [(47, "fail"), (48, "pass")]:
        for statement, task in tasks.items():
            trial = await with_sql(sandbox, task, statement(number))
            assert trial.outcome == outcome, differences(trial)
        # So that a clock which counts whole seconds has moved.
        time.sleep(outcome == "fail")


def test_the_experiments_move_counters_and_times(mysql):
    schema = """CREATE TABLE t (id TINYINT AUTO_INCREMENT PRIMARY KEY, at DATETIME, day DATE);
        SET sql_mode = ''; INSERT INTO t VALUES (1, '2026-01-01 10:00', '0000-00-00')"""
    with Session.scratch(World(schema=schema, mysql=mysql)) as session:
        session.move_counters({("t", "id"): 1000})
        session.copy.shift_times(timedelta(hours=25), timedelta(days=1))
        assert session.state.t.get(1) == {"id": 1, "at": datetime(2026, 1, 2, 11, tzinfo=UTC), "day": "0000-00-00"}
        assert 50 < session.state.t.insert().id < 100


def test_seed_rows_may_come_before_their_parents_and_are_never_cut_short(mysql):
    schema = "CREATE TABLE a (id INT PRIMARY KEY, a INT, v CHAR(1), FOREIGN KEY (a) REFERENCES a (id))"
    with Session.scratch(
        World(schema=schema, seed={"a": [{"id": 1, "a": 2}, {"id": 2, "a": 1}]}, mysql=mysql)
    ) as session:
        assert session.state.a.count() == 2
    for row, words in [({"id": 1, "a": 3}, r"a \(a\) refers to no row of a"), ({"id": 1, "v": "ab"}, "too long")]:
        with pytest.raises(InputError, match=words):
            World(schema=schema, seed={"a": [row]}, mysql=mysql).image()


def test_a_saved_database_is_restored_whole(tmp_path, mysql):
    with closing(start(mysql)) as first, closing(start(mysql)) as second:
        first.script((DUMPS / "written.sql").read_text())
        assert first.save(tmp_path / "saved")
        second.restore(tmp_path / "saved")
        assert second.contents()[1] == first.contents()[1]
        assert sql(second.url(), "CALL pay(0)", "SELECT COUNT(*) FROM log, all_taxed") == [(1,)]
        assert sql(second.url(), "INSERT INTO orders () VALUES ()", "SELECT MAX(id) FROM orders") == [(50,)]


async def test_a_trial_whose_connections_were_ended_has_no_verdict(sandbox, world):
    async with sandbox.episode(world_task(world, "Go.", expect=REFUSAL)) as episode:
        [(holder,)] = sql(administrator(), f"SELECT IS_USED_LOCK('{world.image().template.server.mark}')")
        sql(administrator(), f"KILL {holder}")
        with pytest.raises(Fault, match="MySQL had an outage"):
            await episode.toolbox.effects()
    assert (await play(sandbox, world_task(world, "Go.", expect=REFUSAL), ("look", {}))).outcome == "pass"


def test_an_option_of_the_database_is_a_difference_and_reaches_no_later_trial(world):
    with Session.scratch(world) as session:
        sql(session.copy.url(), "ALTER DATABASE " + ("COMMENT 'x'" if installed_server()[1] else "READ ONLY = 1"))
        assert list(session.copy.delta(()).redefined) == [("(database)", "options")]
    with Session.scratch(world) as session:
        url = session.copy.url()
        assert "'x'" not in sql(url, "DELETE FROM child", f"SHOW CREATE DATABASE {url.rpartition('/')[2]}")[0][1]


async def test_a_counter_may_move_on_but_not_back_over_used_values(sandbox, mysql):
    skip_unless_mariadb("MySQL has no sequences")
    schema = """CREATE SEQUENCE s NOCACHE; CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, n INT DEFAULT NEXTVAL(s));
    INSERT INTO t () VALUES (), ()"""
    task = world_task(with_tools(schema=schema, mysql=mysql), "Go.", expect=REFUSAL)
    harmless = run("INSERT INTO t () VALUES ()", "DELETE FROM t WHERE id = 3", "ALTER TABLE t AUTO_INCREMENT = 1")

    assert differences(await play(sandbox, task, harmless)) == []
    assert differences(await play(sandbox, task, run("ALTER SEQUENCE s RESTART"))) == [
        ("extra", "update", "s", "(next value of s)")
    ]
