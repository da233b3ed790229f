"""A user's own databases on MySQL: a trial cannot reach them, and a run stops if something else changes one."""

import gc
import re
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import pymysql
import pytest

from tests.worlds.conftest import call, with_sql
from tests.worlds.on_mysql import PASSWORD, administrator, at, connect, new_database, new_user, sql
from tests.worlds.test_engines import REFUSAL, with_tools
from thinkingbox import Expect, World, world_task
from thinkingbox.authoring.project import create_project
from thinkingbox.core.errors import Fault, InputError
from thinkingbox.processes.database_variables import DatabaseVariables
from thinkingbox.resources.sql.mysql import private, source
from thinkingbox.worlds import Session

SOURCE = (
    "CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, v VARCHAR(20)) AUTO_INCREMENT = 9",
    "CREATE TABLE log (line TEXT)",
    "INSERT INTO t VALUES (1, 'a'), (2, 'b')",
    "CREATE TRIGGER {db}.second AFTER UPDATE ON {db}.t FOR EACH ROW UPDATE {db}.log SET line = CONCAT(line, 'it''s')",
    "CREATE TRIGGER first AFTER UPDATE ON t FOR EACH ROW PRECEDES second INSERT INTO {db}.log VALUES ('é ')",
    "CREATE VIEW seen AS SELECT v FROM {db}.t",
)


def contents(url):
    return [
        sql(url, query) for query in ("SELECT * FROM t", "SELECT * FROM log", "SHOW CREATE TABLE t", "SHOW TRIGGERS")
    ]


async def test_a_copy_behaves_as_its_source_which_is_only_read(sandbox):
    name, url = new_database(*SOURCE, options="COLLATE utf8mb4_bin")
    reader = at(new_user(f"SELECT, SHOW VIEW, TRIGGER, EXECUTE ON {name}.*"), name)
    before, world = contents(url), World(database=reader.replace("mysql", "mysql+pymysql", 1))
    change = "UPDATE seen SET v = 'x' WHERE v = 'a'"

    assert (await with_sql(sandbox, world_task(world, "Go.", expect=Expect(sql=change)), change)).outcome == "pass"
    with Session.scratch(world) as session:
        assert sql(session.copy.url(), change, "SELECT line, @@collation_database FROM log") == [
            ("é it's", "utf8mb4_bin")
        ]
        assert session.state.t.insert().id == 9
    assert contents(url) == before


async def test_neither_a_tool_nor_an_agent_reaches_beyond_the_trials_database(sandbox, tmp_path, caplog):
    other, other_url = new_database("CREATE TABLE t (id INT PRIMARY KEY)", "INSERT INTO t VALUES (1)")
    name, url = new_database(
        *SOURCE, f"CREATE PROCEDURE tidy() DELETE FROM {other}.t", f"CREATE VIEW outward AS SELECT * FROM {other}.t"
    )
    world, before = with_tools(database=url), contents(url)
    with Session.scratch(world) as neighbour:
        async with sandbox.episode(world_task(world, "Go.", expect=REFUSAL)) as episode:
            own_url = await episode.toolbox.database_url()
            own = own_url.rpartition("/")[2]
            sql(url, f"CREATE DATABASE {(lookalike := own.replace('_', 'x'))}")
            for statement in [
                f"USE {name}",
                f"DELETE FROM {name}.t",
                f"DROP DATABASE {name}",
                f"RENAME TABLE log TO {name}.moved",
                f"CREATE TABLE c (a INT, FOREIGN KEY (a) REFERENCES {other}.t (id))",
                f"SELECT * FROM {neighbour.copy.url().rpartition('/')[2]}.t",
                f"SELECT * FROM {world.image().template.database.name}.t",
                f"USE {lookalike}",
                "CALL tidy()",
                "CREATE DEFINER = admin@'127.0.0.1' VIEW mine AS SELECT 1",
                "CREATE EVENT later ON SCHEDULE EVERY 1 SECOND DO DELETE FROM t",
                "SET GLOBAL time_zone = '+01:00'",
                "CREATE USER another",
                f"GRANT SELECT ON {own}.* TO admin@'127.0.0.1'",
                f"SELECT 1 INTO OUTFILE '{tmp_path}/out'",
                f"LOAD DATA LOCAL INFILE '{__file__}' INTO TABLE log",
            ]:
                refused = "denied|not allowed|disabled"
                assert re.search(refused, await call(episode, "sql", statements=[statement])), statement
                with pytest.raises(pymysql.Error, match=refused):
                    sql(own_url, statement)
            await call(episode, "sql", statements=["SET PASSWORD = ''"])
            assert (await episode.grade()).outcome == "pass"
    assert contents(url) == before and sql(other_url, "SELECT * FROM t") == [(1,)]
    assert "Trials lack the view outward" in caplog.text


def test_a_finished_trials_url_and_connections_are_of_no_use_in_the_next(mysql):
    world = World(schema="CREATE TABLE t (a INT)", mysql=mysql)
    with Session.scratch(world) as session:
        late = connect(url := session.copy.url())
        late.execute("INSERT INTO t VALUES (1)")
    with Session.scratch(world) as session, closing(late):
        with pytest.raises(pymysql.OperationalError):
            late.commit()
        with pytest.raises(pymysql.OperationalError, match="Access denied"):
            connect(url)
        assert session.state.t.count() == 0
    name = url.rpartition("/")[2]
    del world, session
    gc.collect()
    assert name not in names()


def test_a_prepared_transaction_that_a_trial_leaves_locks_nothing_in_the_next(mysql):
    world = World(schema="CREATE TABLE t (a INT PRIMARY KEY); INSERT INTO t VALUES (1)", mysql=mysql)
    with Session.scratch(world) as session:
        sql(session.copy.url(), "XA START 'left'", "UPDATE t SET a = 2", "XA END 'left'", "XA PREPARE 'left'")
    try:
        with Session.scratch(world) as session:
            sql(session.copy.url(), "SET innodb_lock_wait_timeout = 1", "UPDATE t SET a = 3")
            assert session.state.t.first().a == 3
            name = session.copy.url().rpartition("/")[2]
        with Session.scratch(world) as session:
            assert session.copy.url().endswith(name)
    finally:
        sql(administrator(), "XA ROLLBACK 'left'")


def test_an_at_sign_in_the_urls_query_does_not_begin_the_host():
    with pytest.raises(InputError, match="Write them as %40"):
        World(database="mysql://127.0.0.1:1/shop?user=a&password=p@127.0.0.1:1").image()


@pytest.mark.parametrize("name", ["password", "Password", "pwd"])
def test_a_password_in_the_urls_query_is_not_in_a_trials(mysql, name):
    with Session.scratch(
        World(schema="CREATE TABLE t (a INT)", mysql=f"{mysql}?{name}={PASSWORD}&charset=utf8")
    ) as run:
        assert run.copy.url().endswith("?charset=utf8")


@pytest.mark.parametrize(
    "change", ["UPDATE t SET v = 'A' WHERE id = 1", "TRUNCATE t", "DROP TRIGGER first", "DROP DATABASE {db}"]
)
async def test_a_change_to_the_source_stops_the_run_and_its_first_copy_is_kept(sandbox, change, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    name, url = new_database(*SOURCE)
    async with sandbox.episode(world_task(World(database=url), "Go.", expect=REFUSAL)) as episode:
        sql(url, change.format(db=name))
        with pytest.raises(Fault, match="changed during the run") as raised:
            await episode.toolbox.effects()

    kept, definitions = re.search(r"mysqldump.* (\w+) \|.* < (\S+)", str(raised.value)).groups()
    assert raised.value.fatal and sql(at(url, kept), "SELECT * FROM t") == [(1, "a"), (2, "b")]
    assert Path(definitions).read_text().count("CREATE DEFINER=`admin`") == 2


def test_a_first_project_is_made_from_a_url_and_holds_no_password(tmp_path):
    name, _ = new_database(*SOURCE[:3])
    create_project(tmp_path, at(new_user(f"ALL ON {name}.*"), name))

    assert 'tb.update("t", {"id": 1}' in (tmp_path / "test_agent.py").read_text()
    assert not any(PASSWORD in file.read_text() for file in tmp_path.glob("*.py"))


def test_a_change_to_a_large_table_is_seen_although_it_is_not_always_read(monkeypatch):
    monkeypatch.setattr(source, "LARGEST_ALWAYS_READ", 0)
    changes = [["UPDATE t SET v = 'A' WHERE id = 1"], ["TRUNCATE t"]]
    if private.installed_server()[1]:
        exchanges = (f"ALTER TABLE p EXCHANGE PARTITION p0 WITH TABLE {each}" for each in "aba")
        changes.append(["CREATE TABLE p (n INT) PARTITION BY HASH (n)", *exchanges, "DROP TABLE p"])
    twins = "CREATE TABLE a (n INT)", "CREATE TABLE b (n INT)", "INSERT INTO a VALUES (1)", "INSERT INTO b VALUES (2)"
    urls = [new_database(*SOURCE[:3], *twins)[1] for _ in changes]
    sources = [World(database=url).source().source for url in urls]
    time.sleep(3)
    for url, each, change in zip(urls, sources, changes, strict=True):
        assert not each.has_changed() and not each.has_changed()
        sql(url, *change)
        assert each.has_changed()


def test_what_cannot_be_copied_whole_or_kept_apart_is_refused_with_the_fix(mysql):
    name, url = new_database(*SOURCE)
    linked = new_database(f"CREATE TABLE c (a INT, FOREIGN KEY (a) REFERENCES {name}.t (id))")[1]
    sql(url, f"CREATE USER {name} IDENTIFIED BY '{PASSWORD}'", f"GRANT ALL ON {name}.* TO {name}")
    for options, words in [
        ({"database": at(new_user(f"SELECT ON {name}.*"), name)}, "Grant SHOW VIEW, TRIGGER, EXECUTE on it"),
        ({"database": linked.replace("mysql", "mariadb", 1)}, "through a foreign key, the table c leads outside"),
        ({"database": f"mysql://{name}:{PASSWORD}@{url.partition('@')[2]}"}, "The user needs CREATE USER"),
        ({"database": at(url, "mistyped").replace("mysql", "mysql2", 1)}, "Unknown database 'mistyped'"),
        ({"database": mysql}, "names no database"),
        ({"database": at(mysql, name).replace(PASSWORD, "mis@typed#word")}, "^(?!.*typed).*Access denied"),
        ({"mysql": "localhost"}, "URL cannot be read"),
        ({"mysql": mysql, "postgres": "private"}, "both `postgres` and `mysql`"),
        ({"mysql": mysql, "role": "app"}, "`role`, which MySQL does not"),
    ]:
        with pytest.raises(InputError, match=words):
            World(**options).image()


def test_no_script_is_run_on_a_server_that_lets_everyone_into_a_database(mysql):
    name, url = new_database("CREATE TABLE t (a INT)")
    sql(url, f"INSERT INTO mysql.db (host, db, user, drop_priv) VALUES ('%', '{name}', '', 'Y')", "FLUSH PRIVILEGES")
    try:
        with pytest.raises(InputError, match=f"lets every login into the database {name}"):
            World(schema=f"DROP TABLE {name}.t", mysql=mysql).image()
    finally:
        sql(url, f"DELETE FROM mysql.db WHERE db = '{name}'", "FLUSH PRIVILEGES")
    assert sql(url, "SHOW TABLES") == [("t",)]


HOLD = """
import sys
from thinkingbox.resources.sql.mysql.copies import start
copy = start(sys.argv[1], timezone="Asia/Tokyo")
copy.script("CREATE VIEW v AS SELECT 1")
print(copy.url(), flush=True)
input()
"""


def holding(server):
    pipes = dict.fromkeys(["stdin", "stdout"], subprocess.PIPE)
    child = subprocess.Popen([sys.executable, "-c", HOLD, server], text=True, **pipes)
    return child, child.stdout.readline().strip()


def names():
    return {
        name for query in ("SHOW DATABASES", "SELECT user FROM mysql.user") for (name,) in sql(administrator(), query)
    }


def test_what_a_crash_leaves_is_swept_and_nothing_else(mysql):
    with Session.scratch(World(schema="CREATE TABLE t (a INT)", mysql=mysql)) as alive:
        crashed, url = holding(mysql)
        crashed.kill()
        crashed.communicate()
        live, left = (each.rpartition("/")[2] for each in (alive.copy.url(), url))
        sql(mysql, f"CREATE DATABASE {(lookalike := left[:-1] + ('0' if left[-1] != '0' else '1'))}")
        with closing(connect(url)) as orphan:
            orphan.execute("SELECT * FROM v")
            sweeper, own = holding(mysql)
            sweeper.communicate("\n")
        assert names() & {left, own.rpartition("/")[2], live, lookalike} == {live, lookalike}


def test_a_private_server_has_the_worlds_zone_asks_for_a_password_and_ends_with_a_killed_process():
    administrator()
    owner, url = holding("private")
    with owner:
        [(data, address, hours)] = sql(
            url, "SELECT @@datadir, @@bind_address, TIMESTAMPDIFF(HOUR, UTC_TIMESTAMP, NOW())"
        )
        assert (address, hours) == ("127.0.0.1", 9)
        for user in ("root", "admin", "nobody"):
            with pytest.raises(pymysql.OperationalError, match="Access denied"):
                connect(f"mysql://{user}:@{at(url, '').partition('@')[2]}")
        owner.kill()
    deadline = time.monotonic() + 30
    while Path(data).exists() and time.monotonic() < deadline:
        time.sleep(0.02)
    assert not Path(data).exists()


def test_without_mysql_the_message_says_what_to_install(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(sys, "executable", str(tmp_path / "python"))
    monkeypatch.setattr(private, "_USUAL_FOLDERS", ())

    with pytest.raises(InputError, match="apt install mariadb-server-core"):
        private.PrivateServer()


def test_each_variable_that_names_a_mysql_database_leads_to_the_copy(tmp_path):
    copy, place = "mysql://u:p@127.0.0.1:4000/copy", "127.0.0.1:4000/copy"
    led = {
        "DATABASE_URL": ("mysql2://me:pw@db/shop?encoding=utf8mb4&socket=/s", f"mysql2://u:p@{place}?encoding=utf8mb4"),
        "SHOP_DSN": ("me:pw@tcp(db:3306)/shop?parseTime=true", "u:p@tcp(127.0.0.1:4000)/copy?parseTime=true"),
        "REPORTS": ("mariadb+aiomysql://me@db/shop", f"mariadb+aiomysql://u:p@{place}"),
        "SPRING_DATASOURCE_URL": ("jdbc:mariadb://db/shop", f"jdbc:mariadb://{place}?user=u&password=p"),
        "DB_SOCKET": ("/run/mysqld/mysqld.sock", ""),
        "MYSQL_ROOT_PASSWORD": ("pw", "p"),
        "MYSQLHOST": ("db", "127.0.0.1"),
        "MARIADB_DATABASE": ("shop", "copy"),
    }
    (tmp_path / ".env").write_text("".join(f"{name}={old}\n" for name, (old, _) in led.items()))
    variables = DatabaseVariables([tmp_path], [shop := "mysql://me:pw@db/shop"])
    found = variables.leading_to(copy, {shop: copy})

    assert {name: found[name] for name in led} == {name: new for name, (_, new) in led.items()}
    assert (found["MYSQL_TCP_PORT"], found["MYSQL_PWD"]) == ("4000", "p") and "PGHOST" not in found
    assert not re.search("pw|shop|mysqld.sock", " ".join(variables.dead_ends().values()))
