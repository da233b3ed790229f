"""Scripts as pg_dump and people write them."""

import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.worlds.on_postgres import ORDERS, built, found, fresh, leaving_as_it_was, new_database, sql
from tests.worlds.postgres import programs
from thinkingbox.resources.sql.postgres import statements as postgres_statements
from thinkingbox.resources.sql.postgres.copies import start
from thinkingbox.resources.sql.postgres.statements import statements_in
from thinkingbox.worlds import SqlError

PIECES = [
    "SELECT 'a;''b\n\\c x\n'",
    "SELECT E'\\';', 'ends in \\', \"a;b\"",
    "SELECT 1 /* a /* ; */ ; */ + -- ;\n 2",
    "DO $x$ BEGIN PERFORM $$;\n$$; END $x$",
    "PREPARE p AS SELECT $1+$2, a$b$",
    "CREATE RULE r AS ON INSERT TO t DO (NOTIFY a; NOTIFY b)",
    "CREATE FUNCTION f() RETURNS int BEGIN ATOMIC SELECT CASE WHEN a THEN 1 END;\n SELECT 2; END",
    "BEGIN",
    "COPY t FROM stdin",
    "\\echo it's",
]
ROWS = "1\tit's; /* $$\n\\N\t\\\\.\n"


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=8), st.integers(1, 200), st.sampled_from(["\n", "\n\n-- it's\n"]))
def test_a_script_is_split_the_same_wherever_a_window_ends(pieces, window, gap):
    script, due = "", []
    for piece in pieces:
        rows = ROWS if piece.startswith("COPY") else None
        due.append((piece, script.count("\n") + 1, rows))
        script += piece + ("" if piece[0] == "\\" else f";\n{rows}\\." if rows else ";") + gap
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(postgres_statements, "_WINDOW", window)
        assert [(each.command or each.text, each.line, each.rows) for each in statements_in(script)] == due


@pytest.fixture(scope="module")
def production(superuser):
    """A database whose roles the other server lacks."""
    owner, app = fresh("owner"), fresh("App")
    script = f"""
        CREATE ROLE {owner}; CREATE ROLE "{app}"; CREATE EXTENSION citext; CREATE SCHEMA crm AUTHORIZATION {owner};
        GRANT CREATE ON SCHEMA public TO {owner}; SET ROLE {owner}; {ORDERS}
        CREATE TYPE crm.mood AS ENUM ('calm');
        CREATE TABLE crm.notes (id int GENERATED ALWAYS AS IDENTITY, o int REFERENCES orders, body public.citext);
        INSERT INTO crm.notes (o, body) VALUES (1, E'é; \\\\. it''s\\n\\\\.\\n'), (2, NULL);
        CREATE VIEW seen AS SELECT id FROM orders; CREATE MATERIALIZED VIEW total AS SELECT count(*) FROM orders;
        CREATE FUNCTION stop() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'stop'; END $$;
        CREATE TRIGGER stop BEFORE INSERT ON orders FOR EACH ROW EXECUTE FUNCTION stop();
        ALTER TABLE orders ENABLE ROW LEVEL SECURITY; CREATE POLICY first ON orders TO "{app}" USING (id = 1);
        GRANT USAGE ON SCHEMA crm TO "{app}"; GRANT SELECT, UPDATE (status) ON orders TO "{app}";
        GRANT SELECT ON crm.notes, total TO "{app}"; ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO "{app}";
        SELECT lo_from_bytea(70001, 'scan'); GRANT SELECT ON LARGE OBJECT 70001 TO "{app}";
        RESET ROLE; CREATE PUBLICATION feed FOR ALL TABLES
    """
    return new_database(superuser, script), app


def dump(url, options):
    command = [programs() / "pg_dump", *options.split(), url]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


@pytest.mark.parametrize(
    "forms",
    [
        [""],
        ["--column-inserts --clean"],
        ["--create --clean --if-exists --use-set-session-authorization --quote-all-identifiers"],
        ["--schema-only", "--data-only --disable-triggers"],
    ],
    ids=str,
)
def test_each_plain_dump_loads_with_its_roles_and_leaves_the_server_alone(postgres, production, forms):
    url, app = production
    query = "SELECT body::text, (SELECT array_agg(id) FROM orders), lo_get(70001) FROM crm.notes ORDER BY id"
    with leaving_as_it_was(postgres):
        image = built(postgres, *(dump(url, form) for form in forms), role=app)
        assert found(image, query) == sql(url, f'SET ROLE "{app}"', query)
        del image


def test_a_script_that_makes_its_own_database_and_roles_gets_neither(superuser):
    name = (real := new_database(superuser, ORDERS)).rpartition("/")[2]
    script = f"""
        DROP DATABASE IF EXISTS {name} WITH (FORCE); DROP ROLE IF EXISTS clerk;
        CREATE USER clerk WITH CREATEDB PASSWORD 'x'; CREATE DATABASE {name} OWNER clerk;
        SELECT 'CREATE DATABASE another' WHERE true \\gexec
        GRANT ALL ON DATABASE {name} TO clerk; ALTER DATABASE {name} SET search_path = shop, public;
        ALTER ROLE postgres SET work_mem = '7MB'; ALTER DATABASE {name} SET log_statement = 'all';
        \\c {name}
        SET transaction_timeout = 0; CREATE SCHEMA shop; CREATE TABLE items (n int); INSERT INTO items VALUES (7);
    """
    with leaving_as_it_was(superuser):
        query = "SELECT n, current_setting('work_mem'), current_setting('log_statement') FROM items, shop.items s (m)"
        assert found(built(superuser, script), query) == [(7, "7MB", "none")]
    assert sql(real, "SELECT count(*) FROM orders") == [(2,)]


def test_statements_share_a_transaction_unless_they_cannot(postgres):
    script = """
        CREATE TYPE size AS ENUM ('small'); CREATE TABLE parent (id int PRIMARY KEY);
        CREATE TABLE child (id int REFERENCES parent DEFERRABLE INITIALLY DEFERRED, box size);
        INSERT INTO child VALUES (1); INSERT INTO parent VALUES (1);
        ALTER TABLE child ADD note text; CREATE INDEX CONCURRENTLY ON child (id); VACUUM child;
        ALTER TYPE size ADD VALUE 'huge'; INSERT INTO child VALUES (1, 'huge');
        DO $$ BEGIN INSERT INTO parent VALUES (2); COMMIT; END $$;
        BEGIN; DELETE FROM child; ROLLBACK;
        SET session_replication_role = replica; INSERT INTO child VALUES (3); COMMIT; INSERT INTO parent VALUES (3);
        BEGIN; SAVEPOINT a; DELETE FROM child; ROLLBACK TO a; UPDATE child SET note = 'kept'
    """
    rows = found(built(postgres, script), "SELECT * FROM child ORDER BY 1, 2")
    assert rows == [(1, "huge", "kept"), (1, None, "kept"), (3, None, "kept")]


@pytest.fixture(scope="module")
def building(postgres):
    copy = start(postgres)
    copy.script(ORDERS)
    yield copy
    copy.close()


@pytest.mark.parametrize(
    ("script", "line", "message"),
    [
        ("SELECT 1;\n\nSELECT 1,\n  nothing FROM orders;", 4, '"nothing" does not exist'),
        ("-- Rows\nCOPY orders FROM stdin;\n3\tnew\nx\tnew\n\\.\n", 4, "invalid input syntax"),
        ("COPY orders FROM stdin;\r\n3\tnew\r\n\\.\r\nINSERT INTO orders VALUES (3);", 4, "duplicate key"),
        ("SELECT 1;\nSELECT 'open;\n", 2, "unterminated"),
        ("\nDROP TABLE oders;", 2, "does not exist"),
        ("CREATE EXTENSION absent;", 1, "absent"),
        ("SET serch_path = a;", 1, "unrecognized"),
        ("\n\\i other.sql\n", 2, "List that file"),
        ("\\c a\nCREATE TABLE a ();\n\\c b\nCREATE TABLE b ();", 4, "a and b"),
    ],
)
def test_an_error_gives_its_line(building, script, line, message):
    with pytest.raises(SqlError, match=message) as raised:
        building.script(script)
    assert raised.value.line == line
