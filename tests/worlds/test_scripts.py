import shutil
import sqlite3
import subprocess
from contextlib import closing

import pytest

from tests.worlds.postgres import programs
from thinkingbox.core.errors import ThinkingBoxError
from thinkingbox.resources.sql.postgres import private as private_postgres
from thinkingbox.resources.sql.session import Session
from thinkingbox.resources.sql.world import World

APP = """
CREATE TABLE zones (id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT);
CREATE TABLE areas (id INTEGER PRIMARY KEY, zone INT REFERENCES zones);
CREATE INDEX by_name ON zones (name);
CREATE TRIGGER shout AFTER UPDATE ON zones BEGIN SELECT 'a;b'; SELECT 2; END;
INSERT INTO zones VALUES (7, 'it''s; -- two' || char(10) || 'lines'), (9, 'gone');
DELETE FROM zones WHERE id = 9;
INSERT INTO areas VALUES (1, 7);
ANALYZE;
"""
VIRTUAL = """
CREATE VIRTUAL TABLE notes USING fts5(body);
CREATE VIRTUAL TABLE old_notes USING fts4(body);
CREATE VIRTUAL TABLE boxes USING rtree(id, low, high);
INSERT INTO notes VALUES ('red kite');
"""
FAMILY = "CREATE TABLE a (id INTEGER PRIMARY KEY);\nCREATE TABLE b (a INT REFERENCES a ON DELETE CASCADE);\n"


def query(built, statement):
    with Session.scratch(built) as session:
        return [tuple(row.values()) for row in session.state.sql(statement)]


@pytest.fixture
def no_postgres(monkeypatch):
    def missing():
        raise private_postgres.InputError("Install it.")

    monkeypatch.setattr("thinkingbox.resources.sql.postgres.copies.private_url", missing)


@pytest.mark.parametrize("vacuum", ["", "VACUUM;"], ids=["fresh", "vacuumed"])
@pytest.mark.parametrize("command", [".dump", ".schema", "SELECT sql || ';' FROM sqlite_master WHERE sql NOT NULL"])
def test_what_the_shell_prints_loads_as_the_database_it_came_from(tmp_path, command, vacuum):
    shell = shutil.which("sqlite3") or pytest.skip("The sqlite3 shell is not installed")
    with closing(sqlite3.connect(tmp_path / "app.db")) as db:
        db.executescript(APP + VIRTUAL + vacuum)
    (tmp_path / "app.sql").write_bytes(subprocess.check_output([shell, tmp_path / "app.db", command]))
    built, original = World(schema=tmp_path / "app.sql"), World(database=tmp_path / "app.db")

    assert built.image().schema == original.image().schema
    if command == ".dump":
        for statement in ("SELECT * FROM zones", "SELECT * FROM sqlite_sequence", "SELECT * FROM notes('kite')"):
            assert query(built, statement) == query(original, statement) != []


def test_a_dump_by_python_loads_though_children_come_first():
    with closing(sqlite3.connect(":memory:")) as db:
        db.executescript(APP)
        built = World(schema="\n".join(db.iterdump()))

    assert query(built, "SELECT * FROM areas") == [(1, 7)]


def test_a_dump_by_a_newer_shell_loads():
    dump = r"""CREATE TABLE t (a); INSERT INTO t VALUES (unistr('a\u000ab\\u0041'));
    ANALYZE sqlite_schema; INSERT INTO sqlite_stat4 VALUES ('t', 'i', '1', '0', '0', X'00');
    DELETE FROM sqlite_sequence;"""

    assert query(World(schema=dump), "SELECT a FROM t") == [("a\nb\\u0041",)]


def test_a_row_may_come_before_its_parent_and_deletes_still_cascade():
    script = FAMILY + "INSERT INTO b VALUES (1), (2); INSERT INTO a VALUES (1), (2); DELETE FROM a WHERE id = 1"

    assert query(World(schema=script), "SELECT a FROM b") == [(2,)]


def test_semicolons_in_text_end_no_statement():
    text = "a;'';--;/*;" * 20_000

    [(stored,)] = query(World(schema=f"CREATE TABLE t (a); INSERT INTO t VALUES ('{text}'); -- ;'"), "SELECT a FROM t")
    assert stored == text.replace("''", "'")


@pytest.mark.parametrize(
    "statement", ["ATTACH '{}' AS other", "ATTACH '' || '{}' AS other", "ATTACH 'file:{}' AS other", "VACUUM INTO '{}'"]
)
def test_a_script_reaches_no_other_file(tmp_path, no_postgres, statement):
    with pytest.raises(ThinkingBoxError, match="line 2 of its SQL: a script may reach no other file"):
        World(schema="CREATE TABLE t (a); VACUUM;\n" + statement.format(tmp_path / "other.db")).image()
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("rest", "words"),
    [
        ("-- one;\n/* two;\n*/ CREATE TABL c (\nx);", 'app.sql:5: near "TABL"'),
        ("INSERT INTO a VALUES (1);\nINSERT INTO a VALUES (1);", "app.sql:4: UNIQUE"),
        ("INSERT INTO b VALUES (1);\nINSERT INTO b VALUES (2);\nINSERT INTO a VALUES (1)", "app.sql:4: .* b refers"),
        ("\nINSERT INTO a VALUES ('open);\n", "app.sql:4: unrecognized token"),
        ("CREATE TABLE 'c_d' (x);\nCREATE TABLE 'c_d' (x);", "app.sql:4: .* already exists"),
        (".mode csv\n", "app.sql:3: this is a command of the sqlite3 shell"),
        ("\n\0", "app.sql:4: there is a NUL"),
    ],
)
def test_an_error_gives_the_file_and_line(tmp_path, no_postgres, rest, words):
    (tmp_path / "app.sql").write_text(FAMILY + rest)

    with pytest.raises(ThinkingBoxError, match=words):
        World(schema=tmp_path).image()


def test_a_script_that_only_postgresql_reads_gets_a_private_server():
    programs()
    built = World(schema="CREATE TABLE t (a int[]); INSERT INTO t VALUES (ARRAY[1]::int[])", quick=True)

    assert query(built, "SELECT cardinality(a) FROM t") == [(1,)]
    assert not built.quick


def test_an_old_dump_may_claim_the_built_in_language():
    programs()
    language = "CREATE OR REPLACE PROCEDURAL LANGUAGE plpgsql; ALTER PROCEDURAL LANGUAGE plpgsql OWNER TO postgres"

    assert query(World(schema=f"{language}; CREATE TABLE t AS SELECT 1"), "TABLE t") == [(1,)]


def test_the_engine_that_read_further_explains_first():
    programs()
    with pytest.raises(ThinkingBoxError, match=r"world: line 2 .*\nThat was on PostgreSQL. On SQLite: line 1"):
        World(schema="CREATE SCHEMA s;\nCREATE TABL t (a int)").image()
    with pytest.raises(ThinkingBoxError, match=r"world: line 2 .*\nThat was on SQLite. On PostgreSQL: line 1"):
        World(schema="CREATE TABLE s (a);\nCREATE TABL t (a int)").image()


def test_without_postgresql_its_script_says_what_is_missing(no_postgres):
    with pytest.raises(ThinkingBoxError, match=r"syntax error\. If it is written for PostgreSQL: Install it"):
        World(schema="CREATE SCHEMA s").image()
