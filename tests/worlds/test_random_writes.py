"""Whatever is written, by whatever route, the diff is that of a full comparison and the next trial starts clean.

TB_TEST_RANDOM_TRIALS sets how many trials each engine gets.
"""

import os
import random
import sqlite3
import subprocess
import sys
import time
from collections import Counter
from contextlib import closing, suppress
from pathlib import Path

import psycopg
import pymysql
import pytest

from tests.worlds.engines import connect
from tests.worlds.on_postgres import frozen
from thinkingbox.resources.sql.engines import ENGINES
from thinkingbox.resources.sql.errors import SqlError
from thinkingbox.resources.sql.mysql import template
from thinkingbox.resources.sql.postgres import rows
from thinkingbox.resources.sql.sqlite import baseline

TRIALS = int(os.environ.get("TB_TEST_RANDOM_TRIALS", 24))
ROWS = 1200
REFUSED = (SqlError, sqlite3.Error, psycopg.Error, pymysql.Error)

SCHEMA = """
CREATE TABLE parents (id {serial} PRIMARY KEY, n INTEGER, note TEXT);
CREATE TABLE children (
    id {serial} PRIMARY KEY, parent INTEGER, n INTEGER, note TEXT,
    FOREIGN KEY (parent) REFERENCES parents (id) ON DELETE CASCADE ON UPDATE SET NULL
);
CREATE TABLE keyless (id INTEGER, n INTEGER, note TEXT);
CREATE TABLE twin_a (id INTEGER PRIMARY KEY, n INTEGER, note TEXT);
CREATE TABLE twin_b (id INTEGER PRIMARY KEY, n INTEGER, note TEXT);
CREATE TABLE log (id {serial} PRIMARY KEY, n INTEGER, note TEXT);
CREATE INDEX by_n ON children (n);
INSERT INTO parents VALUES {rows};
INSERT INTO children SELECT id, id, n, note FROM parents;
INSERT INTO keyless SELECT * FROM parents WHERE id < 200;
INSERT INTO twin_a SELECT * FROM parents WHERE id < 300;
INSERT INTO twin_b SELECT id, n + 1, note FROM twin_a;
{own};
INSERT INTO odd SELECT * FROM parents WHERE id < 400;
DELETE FROM children WHERE id BETWEEN 500 AND 600
"""
NOTED = "INSERT INTO log (n) VALUES (new.id)"
OWN = {
    "sqlite": f"""CREATE TABLE odd (id INTEGER PRIMARY KEY, n INTEGER, note TEXT) WITHOUT ROWID;
        CREATE VIRTUAL TABLE words USING fts5(note); INSERT INTO words VALUES ('first');
        CREATE TRIGGER noted AFTER UPDATE ON parents BEGIN {NOTED}; END""",
    "postgres": f"""CREATE TABLE odd (id INTEGER, n INTEGER, note TEXT) PARTITION BY RANGE (id);
        CREATE TABLE low PARTITION OF odd FOR VALUES FROM (0) TO (200); CREATE TABLE high PARTITION OF odd DEFAULT;
        CREATE TYPE mood AS ENUM ('calm'); CREATE TABLE moods AS SELECT 'calm'::mood;
        CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN {NOTED}; RETURN NULL; END';
        CREATE TRIGGER noted AFTER UPDATE ON parents FOR EACH ROW EXECUTE FUNCTION note()""",
    "mysql": f"""CREATE TABLE odd (id INTEGER, n INTEGER, note TEXT) ENGINE=MyISAM;
        CREATE TRIGGER noted AFTER UPDATE ON parents FOR EACH ROW {NOTED}""",
}
SERIAL = {"sqlite": "INTEGER", "postgres": "SERIAL", "mysql": "INTEGER AUTO_INCREMENT"}

WRITES = [
    "UPDATE {table} SET n = {n} WHERE id = {id}",
    "UPDATE {table} SET note = '{text}' WHERE id BETWEEN {id} AND {id} + {few}",
    "UPDATE {table} SET note = replace(note, 'y', 'z') WHERE id = {long}",
    "UPDATE {table} SET id = {n} - 500 WHERE id = {id}",
    "UPDATE {table} SET n = n WHERE id = {id}",
    "UPDATE {table} SET n = -n WHERE id % 97 = {few}",
    "INSERT INTO {table} (n, note) VALUES ({n}, '{text}')",
    "INSERT INTO {table} (id, n, note) SELECT id + 5000, n, note FROM parents WHERE id < {few} * 9",
    "DELETE FROM {table} WHERE id = {id}",
    "DELETE FROM {table} WHERE id BETWEEN {id} AND {id} + {few} * 9",
    "DELETE FROM parents WHERE id = {id}",
    "DELETE FROM keyless WHERE id = 1; INSERT INTO keyless SELECT * FROM parents WHERE id = 1",
    "INSERT INTO log (n) VALUES (-1); DELETE FROM log WHERE n = -1",
]
SWAP = "ALTER TABLE twin_a RENAME TO t; ALTER TABLE twin_b RENAME TO twin_a; ALTER TABLE t RENAME TO twin_b"
RARE = [
    SWAP,
    "ALTER TABLE {table} DROP COLUMN note; ALTER TABLE {table} ADD COLUMN note TEXT",
    "ALTER TABLE {table} ADD COLUMN more INTEGER",
    "CREATE TABLE made (n INTEGER)",
    "DROP TABLE keyless",
    "DELETE FROM {table}",
]
RARE_ON = {
    "sqlite": [
        "VACUUM",
        "ANALYZE",
        "PRAGMA wal_checkpoint(TRUNCATE)",
        "PRAGMA journal_mode = DELETE",
        "PRAGMA journal_mode = DELETE; PRAGMA page_size = 1024; VACUUM",
        "PRAGMA user_version = 3",
        "INSERT INTO words VALUES ('second')",
        "DROP TRIGGER noted",
    ],
    "postgres": [
        "TRUNCATE {table} CASCADE",
        "TRUNCATE low",
        "DELETE FROM keyless WHERE id = 1; VACUUM FULL keyless",
        "DELETE FROM {table} WHERE id = {id}; VACUUM (FREEZE) {table}",
        "ALTER TABLE parents DISABLE TRIGGER noted; UPDATE parents SET n = 0 WHERE id = {id}",
        "ALTER TABLE {table} SET UNLOGGED; UPDATE {table} SET n = 0 WHERE id = {id}",
        "ALTER TYPE mood RENAME VALUE 'calm' TO 'cross'",
        "SELECT nextval('log_id_seq')",
        "SELECT setval('parents_id_seq', 5)",
        "CREATE TEMP TABLE scratch AS SELECT 1",
    ],
    "mysql": [
        "TRUNCATE twin_a",
        "TRUNCATE {table}",
        "TRUNCATE twin_b; INSERT INTO twin_b VALUES (1, 1, '')",
        "SET timestamp = 5; UPDATE {table} SET n = 0 WHERE id = {id}",
        "SET foreign_key_checks = 0; DELETE FROM parents WHERE id = {id}",
        "ALTER TABLE log AUTO_INCREMENT = 90",
        "OPTIMIZE TABLE {table}",
        "DROP TRIGGER noted",
    ],
}
DEFINITIONS = {
    "sqlite": "SELECT name, sql FROM sqlite_master UNION ALL SELECT 'version', * FROM pragma_user_version",
    "postgres": "SELECT relname, relpersistence FROM pg_class UNION SELECT tgname, tgenabled FROM pg_trigger",
    "mysql": "SELECT trigger_name FROM information_schema.triggers",
}
TABLES = ["parents", "children", "keyless", "twin_a", "twin_b", "log", "odd"]
IN_A_PROCESS = """
import os, sys
from urllib.parse import urlsplit
url, at = sys.argv[1], urlsplit(sys.argv[1])
if at.scheme == "sqlite":
    connection = __import__("sqlite3").connect(at.path[1:])
elif at.scheme == "postgresql":
    connection = __import__("psycopg").connect(url)
else:
    login = {"user": at.username, "password": at.password, "database": at.path[1:], "ssl_disabled": True}
    connection = __import__("pymysql").connect(host=at.hostname, port=at.port, **login)
connection.cursor().execute("UPDATE parents SET n = -7 WHERE id = 7")
connection.commit()
connection.cursor().execute("DELETE FROM children")
os._exit(0)
"""
"""It dies in the middle of its second transaction."""


@pytest.fixture(params=["sqlite", "postgres private", "postgres URL", "mysql"])
def engine(request, monkeypatch):
    """Its name, and an image in which most tables count as large."""
    monkeypatch.setattr(baseline, "LARGEST_IN_MEMORY", 0)
    monkeypatch.setattr(rows, "LARGEST_READ_AT_ONCE", 0)
    monkeypatch.setattr(template, "LARGEST_WHOLE", 250)
    name, fixture = request.param.split()[0], {"postgres private": "superuser", "postgres URL": "postgres"}
    server = "" if name == "sqlite" else request.getfixturevalue(fixture.get(request.param, name))
    seed = ", ".join(f"({n}, {n % 10}, '{'x' * 3000 + 'y' if n % 150 == 1 else 'x' * 40}')" for n in range(1, ROWS))
    script = SCHEMA.format(serial=SERIAL[name], rows=seed, own=OWN[name])
    # Small pages make deep trees.
    first = ["PRAGMA page_size = 512"] * (name == "sqlite")
    return name, frozen(ENGINES[name].load().start(server, None, timezone="UTC"), *first, script)


def contents(copy, names):
    """Each table's columns, and its rows in the order in which they come."""
    found = {}
    with copy.transaction(read_only=True):
        for name in names:
            with suppress(SqlError):
                found[name] = tuple(copy.execute(f"SELECT * FROM {name}")[:2])
    return found


def behaviour(copy, name, tables):
    """What it holds, and what the same few writes then make of it."""
    start = contents(copy, tables), sorted(copy.execute(DEFINITIONS[name]).rows, key=repr)
    with copy.transaction():
        for table in ("parents", "children", "keyless", "log", "odd"):
            copy.execute(f"INSERT INTO {table} ({'id' if table in ('keyless', 'odd') else 'n'}) VALUES (9000)")
        copy.execute("UPDATE parents SET n = 99 WHERE id = 2")
    return start, contents(copy, tables)


def outside(url):
    connection = connect(url)
    if url.startswith("postgres"):
        connection.autocommit = True
    elif url.startswith("mysql"):
        connection.autocommit(True)
    else:
        connection.isolation_level = None
        connection.executescript("PRAGMA foreign_keys = ON; PRAGMA synchronous = OFF; PRAGMA busy_timeout = 0")
    return connection


def assert_is_the_full_comparison(copy, before, done):
    delta, after = copy.delta(()), contents(copy, [*before, "made"])
    reshaped = {name for name in {*before, *after} if before.get(name, [None])[0] != after.get(name, [None])[0]}
    assert (delta.damage, delta.reshaped.keys()) == (None, reshaped), done
    for name in before.keys() - reshaped:
        old, new = Counter(before[name][1]), Counter(after[name][1])
        assert tuple(map(Counter, delta.rows.get(name, ((), ())))) == (old - new, new - old), (name, done)
    return delta


def test_the_diff_is_that_of_a_full_comparison_and_the_next_trial_starts_clean(engine):
    (name, image), chance = engine, random.Random(TRIALS)
    tables, rare = [*image.schema, "made"], [*RARE, *RARE_ON[name]]
    with closing(image.copy()) as copy:
        fresh = behaviour(copy, name, tables)
    before, is_reused = fresh[0][0], name != "postgres" or image.template.files
    for trial in range(TRIALS):
        steps = [*chance.choices(WRITES, k=chance.randrange(5)), *rare[trial % (len(rare) + 8) :][:1]]
        chance.shuffle(steps)
        with closing(image.copy()) as copy:
            is_outside = trial % 3 or any(each in rare for each in steps)
            agent, done = outside(copy.url()) if is_outside else None, []
            for step in steps:
                values = {"id": chance.randrange(1, chance.choice([200, ROWS])), "long": chance.choice([1, 151])}
                values |= {"n": chance.randrange(999), "few": chance.randrange(30), "table": chance.choice(TABLES)}
                done.append(step.format(**values, text="w" * chance.choice([1, 40, 900])))
                run = agent.execute if agent and (step in rare or chance.random() < 0.7) else copy.execute
                with suppress(*REFUSED):
                    for statement in done[-1].split("; "):
                        run(statement)
                if chance.random() < 0.2:
                    assert_is_the_full_comparison(copy, before, done)
            if agent and chance.random() < 0.5:
                agent.close()
            elif agent:
                with suppress(*REFUSED):
                    agent.execute("BEGIN")
                    agent.execute("DELETE FROM children WHERE id < 9")
            if trial == len(rare) - 1:
                agent.close()
                subprocess.run([sys.executable, "-c", IN_A_PROCESS, copy.url()], check=True)
            delta = assert_is_the_full_comparison(copy, before, done)
            assert delta.redefined or not any(word in "".join(done) for word in (" TRIGGER ", "setval")), done
        # What it still does is lost.
        with suppress(*REFUSED, AttributeError):
            agent.execute("COMMIT")
            agent.execute("DELETE FROM twin_b")
        with suppress(*REFUSED, AttributeError):
            agent.close()
        # A clone on the user's own server is always new.
        if is_reused or trial == TRIALS - 1:
            with closing(image.copy()) as copy:
                assert behaviour(copy, name, tables) == fresh, done


@pytest.mark.parametrize("engine", ["mysql"], indirect=True)
def test_what_is_done_to_a_table_that_had_long_been_left_alone_is_seen_and_undone(engine):
    """Only such a table goes unread, and only if it has a foreign key or no other has its columns."""
    linked = "ADD FOREIGN KEY (id) REFERENCES parents (id) ON DELETE CASCADE"
    image = frozen(
        engine[1].copy(),
        f"""ALTER TABLE parents ADD day DATE; ALTER TABLE keyless ADD hour TIME;
        ALTER TABLE twin_a {linked}; ALTER TABLE twin_b {linked};
        CREATE TABLE one (id INT); CREATE TABLE two (id INT); INSERT INTO one VALUES (1); INSERT INTO two VALUES (2)""",
    )
    exchanges = (f"ALTER TABLE p EXCHANGE PARTITION p0 WITH TABLE {each}" for each in ("one", "two", "one"))
    steps = [
        f"CREATE TABLE p (id INT) PARTITION BY HASH (id); {'; '.join(exchanges)}; DROP TABLE p",
        "DELETE FROM parents WHERE id = 3",
        "SET timestamp = 5; UPDATE parents SET n = 0 WHERE id = 3",
        "TRUNCATE twin_a",
        SWAP,
        "ALTER TABLE twin_a DROP COLUMN note; ALTER TABLE twin_a ADD COLUMN note TEXT",
        "XA START 'x'; DELETE FROM keyless WHERE id = 3; XA END 'x'; XA PREPARE 'x'; XA COMMIT 'x'",
    ]
    for copy in [image.copy() for _ in steps]:
        before = contents(copy, image.schema)
        copy.close()
    time.sleep(2.1)
    for step, copy in [(step, image.copy()) for step in steps]:
        with closing(copy), closing(outside(copy.url())) as agent:
            for statement in step.split("; "):
                agent.execute(statement)
            # By now the stamps that it moved are old too.
            time.sleep(2.1 * (step == steps[-1]))
            assert assert_is_the_full_comparison(copy, before, step).rows
    for copy in [image.copy() for _ in steps]:
        with closing(copy):
            assert contents(copy, image.schema) == before


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux tells whether a file is open")
@pytest.mark.parametrize("engine", ["sqlite"], indirect=True)
def test_a_sqlite_file_is_used_again_only_if_nobody_can_still_reach_it(engine, tmp_path):
    def is_used_again(use):
        with closing(engine[1].copy()) as copy:
            path = Path(copy.url().removeprefix("sqlite:///"))
            # Or else a new file could get its number.
            held, pin = use(path), os.open(path, os.O_PATH)
        with closing(engine[1].copy()) as copy:
            assert not path.exists()
            found = os.path.samestat(os.fstat(pin), os.stat(copy.url().removeprefix("sqlite:///")))
        os.close(pin)
        return found, held

    assert is_used_again(lambda path: sqlite3.connect(path).close())[0]
    assert not is_used_again(lambda path: os.link(path, tmp_path / "link"))[0]
    is_reused, connection = is_used_again(sqlite3.connect)
    connection.close()
    assert not is_reused
