"""All that a PostgreSQL database holds is graded, unless an outage has put it in doubt."""

import os
import signal
import time
from contextlib import closing, suppress
from datetime import timedelta

import psycopg
import pytest

from tests.worlds.conftest import differences, play
from tests.worlds.on_postgres import ORDERS, built, delta_after, found, frozen, new_database, new_user, sql
from tests.worlds.test_engines import outside, run, with_tools
from thinkingbox import Expect, World, delete, insert, world_task
from thinkingbox.core.errors import Fault
from thinkingbox.resources.sql.postgres import copies as engine
from thinkingbox.resources.sql.postgres import rows as postgres_rows

END = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE {}"


@pytest.fixture(scope="module")
def counted(postgres):
    return built(
        postgres,
        f"{ORDERS} CREATE SEQUENCE invoices; SELECT setval('invoices', 9); CREATE TABLE lines (place serial);"
        "CREATE DOMAIN ident AS uuid DEFAULT gen_random_uuid();"
        "CREATE TABLE cards (id ident PRIMARY KEY, n int, twice int GENERATED ALWAYS AS (n * 2) STORED)",
    )


@pytest.mark.parametrize(
    ("statement", "table"),
    [
        ("SELECT nextval('orders_id_seq'), nextval('invoices')", None),
        ("TRUNCATE orders RESTART IDENTITY", None),
        ("INSERT INTO lines VALUES (1)", None),
        ("INSERT INTO orders VALUES (3); SELECT setval('orders_id_seq', 3)", None),
        ("INSERT INTO orders VALUES (3)", "orders"),
        ("INSERT INTO orders DEFAULT VALUES; SELECT setval('orders_id_seq', 2)", "orders"),
        ("DELETE FROM orders WHERE id = 1; ALTER SEQUENCE orders_id_seq RESTART", "orders"),
        ("SELECT setval('invoices', 8)", "invoices"),
        ("DROP SEQUENCE invoices", "invoices"),
        ("ALTER DOMAIN ident DROP DEFAULT", "ident"),
        ("GRANT UPDATE (n) ON cards TO PUBLIC", "cards"),
    ],
)
def test_a_sequence_left_to_collide_is_a_change_as_is_a_domain_or_a_grant(counted, statement, table):
    assert {name for name, _ in delta_after(counted, statement).redefined} == {table} - {None}


def test_moved_counters_give_other_keys_and_hide_no_collision(counted):
    with closing(counted.copy()) as copy:
        copy.move_counters({("orders", "id"): 1007})
        assert sql(copy.url(), "INSERT INTO orders DEFAULT VALUES RETURNING id")[0][0] > 1000
        assert not copy.delta(()).redefined
        copy.script("INSERT INTO orders VALUES (3)")
        assert copy.delta(()).redefined and not copy.delta(["orders"]).redefined


def test_generated_columns_and_a_domains_default_are_known(counted):
    columns = counted.schema["cards"].columns
    assert [(each.generated, each.computed) for each in columns.values()] == [(1, 0), (0, 0), (0, 1)]


def test_an_agents_open_connection_is_activity(counted):
    with closing(counted.copy()) as copy:
        assert copy.activity() is None
        with psycopg.connect(copy.url(), autocommit=True) as connection:
            idle = copy.activity()
            assert idle is not None and copy.activity() == idle
            connection.execute("SELECT")
            assert copy.activity() != idle


async def test_large_objects_are_graded_whatever_their_numbers(sandbox, postgres):
    schema = "CREATE TABLE scans (scan oid); INSERT INTO scans VALUES (lo_from_bytea(70001, 'old'))"
    add = "INSERT INTO scans VALUES (lo_from_bytea(0, '{}'))".format
    task = world_task(World(schema=schema, postgres=postgres), "Go.", expect=Expect(sql=add("new")))
    assert (await outside(sandbox, task, add("new"))).outcome == "pass"
    for wrong in (
        add("other"),
        f"{add('new')}; SELECT lo_put(70001, 0, 'x')",
        f"{add('new')}; SELECT lo_unlink(70001)",
    ):
        assert "pg_largeobject" in {table for _, _, table, _ in differences(await outside(sandbox, task, wrong))}


@pytest.mark.parametrize("largest", [1 << 20, -1], ids=["small", "large"])
def test_a_row_of_a_child_or_a_partition_is_counted_once(postgres, monkeypatch, largest):
    monkeypatch.setattr(postgres_rows, "LARGEST_READ_AT_ONCE", largest)
    script = """CREATE TABLE cars (n int); CREATE TABLE vans () INHERITS (cars); INSERT INTO vans VALUES (1), (5);
        CREATE TABLE log (n int) PARTITION BY LIST (n); CREATE TABLE rest PARTITION OF log DEFAULT;
        INSERT INTO log VALUES (1)"""
    image = built(postgres, script)
    delta = delta_after(image, "UPDATE cars SET n = 2 WHERE n = 1; TRUNCATE rest; INSERT INTO log VALUES (2)")
    assert delta.rows == {"vans": ([(1,)], [(2,)]), "log": ([(1,)], [(2,)])}
    assert bool(image.rows._image.found) == (largest < 0)


def test_tables_that_have_to_stay_unlogged_are_graded_and_put_back_on_a_private_server(superuser):
    script = """CREATE UNLOGGED TABLE a (n int UNIQUE); CREATE UNLOGGED TABLE b (n int UNIQUE REFERENCES a (n));
        ALTER TABLE a ADD m int REFERENCES b (n); INSERT INTO a VALUES (1)"""
    image = built(superuser, script)
    for n in (2, 3):
        assert delta_after(image, f"UPDATE a SET n = {n}").rows == {"a": ([(1, None)], [(n, None)])}


def test_a_private_server_plans_for_its_large_tables_and_tidies_up_after_trials(superuser, monkeypatch):
    monkeypatch.setattr("thinkingbox.resources.sql.postgres.files._DROPS_BETWEEN_VACUUMS", 1)
    script = """CREATE TABLE a AS SELECT generate_series(1, 9000) n; CREATE TABLE b AS TABLE a;
        CREATE FUNCTION g(n int) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT n';
        CREATE FUNCTION f(n int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN g(n); END';"""
    # From version 17, such an index cannot be made.
    script += "CREATE INDEX ON a (f(n))" * (int(sql(superuser, "SHOW server_version_num")[0][0]) < 170000)
    image, count = built(superuser, script), "SELECT pg_stat_get_vacuum_count('pg_shdepend'::regclass)"
    before = sql(superuser, count)
    assert found(image, "SELECT attname FROM pg_stats WHERE tablename = 'b'") == [("n",)]
    assert sql(superuser, count) > before


def test_a_crash_of_a_private_server_leaves_its_images_whole(superuser):
    # With a role, the world has the server to itself.
    image = built(superuser, f"{ORDERS} GRANT ALL ON orders TO app", role="app")
    assert delta_after(image, "DELETE FROM orders").rows
    with closing(image.copy()) as copy, closing(psycopg.connect(copy.url(), autocommit=True)) as agent:
        agent.execute("UPDATE orders SET status = 'lost'")
        os.kill(agent.info.backend_pid, signal.SIGKILL)
        with pytest.raises(Fault, match="outage"):
            while True:
                copy.delta(())
    for _ in range(2):
        assert delta_after(image, "DELETE FROM orders WHERE id = 1").rows == {"orders": ([(1, "new")], [])}


def test_each_time_is_shifted_once_whatever_the_role_may_write(postgres):
    script = """CREATE TABLE cars (day date); CREATE TABLE vans () INHERITS (cars);
        INSERT INTO vans VALUES ('2026-01-01'); GRANT SELECT ON cars TO reader"""
    with closing(built(postgres, script, role="reader").copy()) as copy:
        copy.shift_times(timedelta(days=2), timedelta(days=2))
        assert sql(copy.url(), "SELECT day::text FROM cars") == [("2026-01-03",)]


def test_a_large_table_that_is_ignored_is_never_read(postgres):
    image = built(postgres, f"{ORDERS} CREATE TABLE events AS SELECT generate_series(1, 10000) AS n")
    assert not delta_after(image, "DELETE FROM events WHERE n = 1", skip=["events"]).rows
    assert image.rows.held == 2 and not image.rows._image.found


async def test_changes_may_be_expected_of_a_table_with_rules(sandbox, postgres):
    schema = """CREATE TABLE t (id serial PRIMARY KEY, n int, gone bool); CREATE TABLE large (n int);
        INSERT INTO t VALUES (1, 1);
        CREATE RULE route AS ON INSERT TO t WHERE new.n > 9 DO INSTEAD INSERT INTO large VALUES (new.n);
        CREATE RULE keep AS ON DELETE TO t DO INSTEAD UPDATE t SET gone = true WHERE id = old.id"""
    due = Expect(changes=[insert("t", n=5), insert("t", n=50), delete("t", id=1)])
    task = world_task(with_tools(schema=schema, postgres=postgres), "Go.", expect=due)
    for n, outcome in {50: "pass", 51: "fail"}.items():
        work = run(f"INSERT INTO t (n) VALUES (5), ({n})", "DELETE FROM t WHERE id = 1")
        assert (await play(sandbox, task, work)).outcome == outcome


def test_an_outage_is_an_error_and_costs_only_the_trials_in_flight(superuser):
    user, url = new_user(superuser)
    unlogged = "CREATE UNLOGGED TABLE a (n int); CREATE UNLOGGED TABLE b (n serial UNIQUE);"
    image = built(url, f"{ORDERS} {unlogged} ALTER TABLE a ADD FOREIGN KEY (n) REFERENCES b (n)")
    assert not found(image, "SELECT FROM pg_class WHERE relpersistence = 'u'")
    with closing(image.copy()) as copy:
        with pytest.raises(Fault, match="outage"), copy.transaction(for_tool=True):
            [(pid,)] = copy.execute("SELECT pg_backend_pid()").rows
            sql(superuser, END.format(f"pid = {pid}"))
            while True:
                copy.execute("DELETE FROM orders")
        with pytest.raises(Fault, match="outage") as raised:
            copy.delta(())
        assert raised.value.party == "harness" and raised.value.retryable
    with closing(image.copy()) as copy:
        # As a restart does.
        while sql(superuser, END.format(f"usename = '{user}'")):
            pass
        with pytest.raises(Fault, match="restarted"):
            copy.delta(())
    assert delta_after(image, "DELETE FROM orders WHERE id = 1").rows


def test_an_agents_connection_that_the_server_ends_is_an_outage(postgres, counted):
    with closing(counted.copy()) as copy, closing(psycopg.connect(copy.url())) as connection:
        if connection.info.server_version < 150000:
            pytest.skip("The server counts such connections late, if at all")
        while sql(postgres, END.format(f"pid = {connection.info.backend_pid}")):
            pass
        with suppress(psycopg.OperationalError):
            connection.execute("DELETE FROM orders")
        with pytest.raises(Fault, match="ended a connection"):
            copy.delta(())


def test_a_source_is_watched_and_its_first_state_can_be_restored(postgres, monkeypatch):
    url = new_database(postgres, ORDERS, "SELECT lo_from_bytea(70001, 'old')")
    source, other = engine.source(url), engine.source(url)
    delta_after(frozen(source.copy()), "DELETE FROM orders")
    sql(url, "SELECT * FROM orders", "UPDATE orders SET status = status")
    with monkeypatch.context() as an_applications_test:
        # As freezegun does.
        an_applications_test.setattr(time, "monotonic", time.time)
        assert not source.has_changed() and source.digest == other.digest

    sql(url, "SELECT lo_put(70001, 0, 'new')")
    assert other.has_changed()
    sql(url, "DELETE FROM orders")
    assert source.has_changed() and engine.source(url).digest != source.digest
    sql(postgres, *source.keep().partition("run: ")[2].split("; ")[:2])
    assert sql(url, "SELECT count(*), min(tableowner) FROM orders, pg_tables WHERE tablename = 'orders'") == [
        (2, "tester")
    ]
