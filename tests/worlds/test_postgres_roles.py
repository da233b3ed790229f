"""Trials and references work under the application's own conditions."""

import re
from contextlib import closing

import psycopg
import pytest

import thinkingbox as tb
from tests.worlds.on_postgres import (
    ORDERS,
    built,
    cloned,
    delta_after,
    found,
    fresh,
    leaving_as_it_was,
    new_database,
    new_user,
    sql,
)
from thinkingbox.core.errors import InputError

SECURED = f"{ORDERS} ALTER TABLE orders ENABLE ROW LEVEL SECURITY;"


def outcome(url, *statements):
    try:
        return sql(url, *statements)
    except psycopg.Error as error:
        return error.sqlstate


def test_a_trial_may_do_just_what_the_role_may_do_in_the_source(superuser):
    app, staff, owner = fresh("app"), fresh("staff"), fresh("owner")
    source = new_database(
        superuser,
        f"CREATE ROLE {owner}; CREATE ROLE {staff}; CREATE ROLE {app} IN ROLE {staff}",
        f"""{SECURED} CREATE TABLE secret (n int); CREATE SCHEMA {app} AUTHORIZATION {app}; CREATE TABLE {app}.own ();
        ALTER TABLE orders OWNER TO {owner}; ALTER TABLE {app}.own OWNER TO {app};
        GRANT SELECT, UPDATE (status) ON orders TO {staff}; CREATE POLICY first ON orders TO {staff} USING (id = 1);
        CREATE FUNCTION total() RETURNS bigint SECURITY DEFINER LANGUAGE sql AS 'SELECT count(*) FROM orders';
        CREATE FUNCTION closed() RETURNS int LANGUAGE sql AS 'SELECT 1'; REVOKE ALL ON FUNCTION closed FROM PUBLIC;
        ALTER ROLE {app} SET work_mem = '7MB'""",
    )
    statements = [
        "SELECT id FROM orders",
        "UPDATE orders SET status = status RETURNING id",
        "UPDATE orders SET id = id",
        "DELETE FROM orders",
        "ALTER TABLE orders DISABLE ROW LEVEL SECURITY",
        "SELECT * FROM secret",
        "SELECT total()",
        "SELECT closed()",
        "TRUNCATE own",
        "ALTER TABLE own ADD n int",
    ]
    with leaving_as_it_was(superuser):
        with closing(cloned(source, role=app).copy()) as copy:
            real = [outcome(source, f"SET ROLE {app}", each) for each in statements]
            assert [outcome(copy.url(), each) for each in statements] == real
            assert real[0] == [(1,)] and real[6] == [(2,)]
            assert sql(copy.url(), "SHOW work_mem") == [("7MB",)]
        del copy


def test_a_migration_may_make_its_roles_if_they_are_missing(postgres):
    first = f"""{SECURED} DO $$ BEGIN
        IF NOT EXISTS (SELECT FROM pg_roles WHERE rolname = 'modest') THEN
            CREATE ROLE modest NOLOGIN; GRANT SELECT ON orders TO modest;
        END IF; END $$; CREATE ROLE clerk LOGIN; GRANT modest TO clerk;"""
    second = """DO $$ BEGIN IF EXISTS (SELECT FROM pg_roles WHERE rolname = 'clerk') THEN
        CREATE POLICY second ON orders FOR SELECT TO clerk USING (id = 2); END IF; END $$"""
    assert found(built(postgres, first, second, role="clerk"), "SELECT id FROM orders") == [(2,)]
    with pytest.raises(InputError, match="'clerc'.*clerk"):
        built(postgres, first, role="clerc")


def test_names_that_the_database_writes_are_the_same_on_both_sides(postgres):
    script = """CREATE TABLE notes (author text DEFAULT current_user, login name DEFAULT session_user);
        GRANT INSERT ON notes TO clerk"""
    image, add = built(postgres, script, role="clerk"), "INSERT INTO notes DEFAULT VALUES"
    with closing(image.copy()) as copy:
        sql(copy.url(), add)
        copy.script(add)
        for for_tool in (True, False):
            with copy.transaction(for_tool=for_tool):
                copy.execute(add)
        assert copy.delta(()).rows == {"notes": ([], [("clerk", "clerk")] * 4)}


def test_a_policy_that_goes_by_name_needs_a_private_server(postgres, superuser):
    script = f"""{SECURED} UPDATE orders SET status = 'Clerk' WHERE id = 2; CREATE ROLE gate NOINHERIT;
        GRANT "Clerk" TO gate; GRANT SELECT ON orders TO "Clerk"; ALTER TABLE orders OWNER TO boss;
        CREATE POLICY own ON orders USING (status = current_user)"""
    with pytest.raises(InputError, match='policy own on orders.*postgres="private"'):
        built(postgres, script, role="Clerk")
    with closing(built(superuser, script, role="gate").copy()) as copy:
        assert outcome(copy.url(), "SELECT id FROM orders") == "42501"
        assert sql(copy.url(), 'SET ROLE "Clerk"', "SELECT id FROM orders") == [(2,)]


def test_a_role_that_bypasses_row_security_still_does_or_is_refused(superuser):
    _, url = new_user(superuser)
    source = new_database(url, SECURED)
    sql(superuser, f"CREATE ROLE {(app := fresh('app'))} BYPASSRLS")
    sql(source, f"GRANT SELECT ON orders TO {app}")
    with pytest.raises(InputError, match="bypasses row security"):
        cloned(source, role=app)
    as_superuser = f"{superuser.rpartition('/')[0]}/{source.rpartition('/')[2]}"
    assert found(cloned(as_superuser, role=app), "SELECT count(*) FROM orders") == [(2,)]


def test_a_trigger_may_refresh_its_owners_materialized_view(postgres):
    script = f"""{ORDERS} CREATE MATERIALIZED VIEW total AS SELECT count(*) FROM orders;
        CREATE FUNCTION recount() RETURNS trigger LANGUAGE plpgsql
            AS $$ BEGIN REFRESH MATERIALIZED VIEW total; RETURN NULL; END $$;
        CREATE TRIGGER recount AFTER DELETE ON orders EXECUTE FUNCTION recount()"""
    delta = delta_after(built(postgres, script), "DELETE FROM orders WHERE id = 1")
    assert (delta.rows, delta.redefined) == ({"orders": ([(1, "new")], []), "total": ([(2,)], [(1,)])}, {})


def test_a_setting_that_the_schema_reads_is_given_to_trials_or_the_world_is_refused(superuser):
    _, url = new_user(superuser)
    source = new_database(url, "CREATE TABLE notes (tenant text DEFAULT current_setting('shop.tenant', true))")
    name = source.rpartition("/")[2]
    sql(superuser, f"ALTER DATABASE {name} SET shop.tenant = 'acme'", f"ALTER DATABASE {name} SET shop.unread = 1")

    with pytest.raises(InputError, match=r"depends on its setting shop\.tenant") as refused:
        cloned(source)
    if grant := re.search(r"GRANT SET [^,]*", str(refused.value)):
        sql(superuser, grant[0])
        image = cloned(f"{source}?connect_timeout=9")
        assert found(image, "INSERT INTO notes DEFAULT VALUES RETURNING tenant") == [("acme",)]


def test_a_login_that_starts_as_another_role_has_that_roles_rights(superuser):
    (login, _), (worker, _) = new_user(superuser, "NOINHERIT"), new_user(superuser, "")
    source = new_database(superuser, ORDERS, f"GRANT SELECT ON orders TO {worker}; GRANT {worker} TO {login}")
    sql(superuser, f"ALTER ROLE {login} SET role = {worker}")

    assert found(cloned(source, role=login), "SELECT count(*) FROM orders") == [(2,)]


@pytest.mark.parametrize(("zone", "given"), [(None, "UTC"), ("Asia/Tokyo", "Asia/Tokyo")])
def test_a_jvm_is_told_the_worlds_time_zone(postgres, monkeypatch, zone, given):
    monkeypatch.setenv("JAVA_TOOL_OPTIONS", "-Xmx1g")
    task = tb.world_task(tb.World(schema=ORDERS, postgres=postgres, timezone=zone), "Hi.", expect={"refusal": True})

    [trial] = tb.evaluate("command:sh -c 'cat >/dev/null; echo $JAVA_TOOL_OPTIONS'", task).trials

    assert trial.messages[-1].content == f"-Xmx1g -Duser.timezone={given}"


def test_every_session_has_the_worlds_time_zone(postgres, monkeypatch):
    source = new_database(postgres, "CREATE TABLE zones (zone text DEFAULT current_setting('TimeZone'))")
    sql(postgres, f"ALTER DATABASE {source.rpartition('/')[2]} SET timezone = 'America/Lima'")
    add = "INSERT INTO zones DEFAULT VALUES"
    assert found(cloned(source), "SHOW TimeZone") == [("UTC",)]
    with closing(cloned(source, timezone="Asia/Tokyo").copy()) as copy:
        sql(copy.url(), add)
        monkeypatch.setenv("PGTZ", "Europe/Oslo")
        copy.script(add)
        with copy.transaction():
            copy.execute(add)
        assert copy.delta(()).rows["zones"][1] == [("Asia/Tokyo",)] * 3
    with pytest.raises(InputError, match="no time zone 'Asia/Nowhere'"):
        built(postgres, timezone="Asia/Nowhere")
