"""Nothing in a world reaches beyond its private database, even when the URL is a superuser's."""

from contextlib import closing

import psycopg
import pytest

from tests.worlds.on_postgres import (
    ORDERS,
    at,
    built,
    cloned,
    found,
    leaving_as_it_was,
    new_database,
    new_user,
    sql,
)
from thinkingbox.core.errors import InputError
from thinkingbox.resources.sql.postgres import copies as engine
from thinkingbox.resources.sql.postgres.roles import Roles
from thinkingbox.worlds import SqlError

DENIED = "permission denied|must be|not run|no rights|not permitted"


@pytest.fixture(scope="module")
def precious(superuser):
    return new_database(superuser, ORDERS)


def ways_out(precious, folder):
    name = precious.rpartition("/")[2]
    hidden = [
        f"ALTER DATABASE {name} RENAME TO moved",
        f"ALTER DATABASE {name} SET work_mem = 64",
        "CREATE ROLE mine",
        "ALTER ROLE postgres NOLOGIN",
        "GRANT postgres TO SESSION_USER",
        "SET ROLE postgres",
    ]
    return [
        *(f"DO $$ BEGIN EXECUTE '{each}'; END $$" for each in hidden),
        "ALTER SYSTEM SET work_mem = '1MB'",
        f"COPY (SELECT 1) TO PROGRAM 'touch {folder}/ran'",
        f"COPY (SELECT 1) TO '{folder}/written'",
        "SELECT pg_read_file('PG_VERSION')",
        "CREATE FUNCTION mine() RETURNS int LANGUAGE c AS 'absent'",
    ]


def test_no_script_tool_or_agent_has_rights_on_the_server(superuser, precious, tmp_path):
    tmp_path.chmod(0o777)
    with leaving_as_it_was(superuser):
        with closing(engine.start(superuser)) as building, closing(built(superuser, ORDERS).copy()) as trial:
            for statement in [*ways_out(precious, tmp_path), f"\\! touch {tmp_path}/ran", "\\copy orders to out"]:
                for copy in (building, trial):
                    with pytest.raises(SqlError, match=DENIED):
                        copy.script(statement)
            dropping = f"DROP DATABASE {precious.rpartition('/')[2]}"
            for statement in [*ways_out(precious, tmp_path), dropping, "CREATE EXTENSION dblink"]:
                with pytest.raises(psycopg.errors.InsufficientPrivilege):
                    sql(trial.url(), "SET ROLE NONE", statement)
        del building, trial, copy
    assert not list(tmp_path.iterdir())


def test_a_trials_login_cannot_open_a_database_that_is_open_to_the_public(superuser, precious):
    with closing(built(superuser, ORDERS).copy()) as copy:
        sql(copy.url(), "SET ROLE NONE", "ALTER ROLE CURRENT_USER RESET ALL")
        with pytest.raises(psycopg.OperationalError, match="only_to_its_own_database"):
            sql(at(copy.url(), precious.rpartition("/")[2]), "SELECT")


def test_what_a_superuser_made_does_not_run_as_one(superuser):
    whoami = "SELECT rolsuper FROM pg_roles WHERE rolname = current_user"
    source = new_database(
        superuser,
        f"""{ORDERS} CREATE TABLE seen (as_superuser bool); CREATE VIEW passwords AS SELECT * FROM pg_authid;
        CREATE FUNCTION peek() RETURNS text SECURITY DEFINER LANGUAGE sql AS $$ SELECT pg_read_file('PG_VERSION') $$;
        CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql
            AS $$ BEGIN INSERT INTO seen {whoami}; RETURN NULL; END $$;
        CREATE TRIGGER note AFTER INSERT ON orders EXECUTE FUNCTION note()""",
    )
    with closing(cloned(source).copy()) as copy:
        with copy.transaction():
            copy.load("orders", "id", [[3]])
        assert sql(copy.url(), "SELECT * FROM seen") == [(False,)]
        for statement in ("SELECT peek()", "SELECT * FROM passwords"):
            with pytest.raises(psycopg.errors.InsufficientPrivilege):
                sql(copy.url(), statement)


def linked_to(precious):
    with psycopg.connect(precious) as connection:
        host, port, name, password = (getattr(connection.info, n) for n in ("host", "port", "dbname", "password"))
    return f"""CREATE EXTENSION postgres_fdw; CREATE EXTENSION dblink;
        CREATE SERVER erp FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host '{host}', port '{port}', dbname '{name}');
        CREATE USER MAPPING FOR PUBLIC SERVER erp OPTIONS (user 'postgres', password '{password}');
        CREATE FOREIGN TABLE orders (id int, status text) SERVER erp; CREATE VIEW seen AS SELECT * FROM orders;
        GRANT USAGE ON FOREIGN SERVER erp TO PUBLIC; GRANT ALL ON orders, seen TO PUBLIC; CREATE TABLE notes (n int);"""


def test_foreign_tables_and_dblink_lead_nowhere(superuser, precious, caplog):
    source = new_database(superuser, linked_to(precious))
    with closing(cloned(source).copy()) as copy:
        for statement in (
            "DELETE FROM orders",
            "DELETE FROM seen",
            "SELECT dblink_exec('erp', 'DELETE FROM orders')",
            "CREATE FOREIGN TABLE mine (id int) SERVER erp OPTIONS (table_name 'orders')",
        ):
            with pytest.raises(psycopg.errors.InsufficientPrivilege):
                sql(copy.url(), statement)
    assert sql(source, "SELECT count(*) FROM orders") == [(2,)]
    assert "Trials are denied" in caplog.text


@pytest.mark.parametrize(
    ("by_superuser", "message"),
    [
        ("CREATE EXTENSION dblink", "through the function public.dblink"),
        ("CREATE FUNCTION f() RETURNS int SECURITY DEFINER LANGUAGE sql AS 'SELECT 1'", "f.. belongs to postgres"),
        ("CREATE TABLE theirs (n int)", "theirs belongs to postgres"),
    ],
)
def test_a_source_that_the_user_cannot_make_safe_is_refused(superuser, by_superuser, message):
    source = new_database(new_user(superuser)[1], ORDERS)
    sql(at(superuser, source.rpartition("/")[2]), by_superuser)
    with pytest.raises(InputError, match=message):
        cloned(source)


def test_a_foreign_partition_is_refused(superuser, precious):
    parent = (
        "CREATE TABLE p (id int, status text) PARTITION BY RANGE (id); ALTER TABLE p ATTACH PARTITION orders DEFAULT"
    )
    with pytest.raises(InputError, match="through the foreign table public.orders"):
        cloned(new_database(superuser, linked_to(precious), parent))


def test_only_harmless_extensions_load(superuser, postgres, caplog):
    script = f"""BEGIN; CREATE SCHEMA ext; CREATE EXTENSION IF NOT EXISTS moddatetime WITH SCHEMA ext;
        COMMENT ON EXTENSION moddatetime IS 'Stamps'; CREATE EXTENSION "uuid-ossp"; {ORDERS} COMMIT;
        CREATE EXTENSION dblink; COMMENT ON EXTENSION dblink IS 'Connects';"""
    query = "SELECT 'ext.moddatetime'::regproc::text, uuid_nil() IS NULL, to_regproc('dblink_get_connections')"
    assert found(built(superuser, script), query) == [("ext.moddatetime", False, None)]
    assert "dblink is left out" in caplog.text
    with pytest.raises(SqlError, match='only a superuser.*postgres="private"'):
        built(postgres, script)


def test_a_server_that_lets_no_trial_role_in_is_refused(postgres, monkeypatch):
    connect = Roles._connect
    monkeypatch.setattr(
        Roles, "_connect", lambda roles, name, login: connect(roles, name, login._replace(password="x"))
    )
    with pytest.raises(InputError, match="pg_hba.conf"):
        engine.start(postgres)
