"""A private server's copy keeps a session between calls, and no call can tell."""

from contextlib import ExitStack, closing, suppress

import pytest

from tests.worlds.on_postgres import ORDERS, built, sql
from thinkingbox.resources.sql.errors import SqlError
from thinkingbox.resources.sql.postgres import sessions

STATE = """SELECT current_setting('app.tenant', true), current_setting('work_mem'), current_setting('TimeZone'),
    current_user::text, to_regclass('pg_temp.notes'), (SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'
    AND pid = pg_backend_pid()), random() = {first}"""


def call(copy, statement):
    with copy.transaction(for_tool=True):
        return copy.execute(statement).rows


def session_of(copy):
    return call(copy, "SELECT pg_backend_pid()")


@pytest.fixture(scope="module")
def image(superuser):
    return built(superuser, ORDERS, timezone="Asia/Tokyo")


@pytest.mark.parametrize(
    ("statement", "is_kept"),
    [
        ("SELECT 1 AS n INTO TEMP notes", True),
        ("SELECT pg_advisory_lock(7), nextval('orders_id_seq')", True),
        ("UPDATE pg_settings SET setting = '1234' WHERE name = 'work_mem'", True),
        ("UPDATE pg_settings SET setting = 'UTC' WHERE name = 'TimeZone'", True),
        ("SELECT 1 / 0", True),
        ("SELECT set_config('app.tenant', 'a', true)", False),
        ("SET app.tenant = 'a'", False),
        ("DO $$ BEGIN EXECUTE 'SET app' || '.tenant = 1'; END $$", False),
        ("SELECT setseed(0.5)", False),
    ],
)
def test_a_call_leaves_nothing_in_the_next_ones_session(superuser, image, statement, is_kept):
    [(first,)] = sql(superuser, "SELECT setseed(0.5)", "SELECT random()")
    with closing(image.copy()) as copy:
        session, fresh = session_of(copy), call(copy, STATE.format(first=first))
        with suppress(SqlError):
            call(copy, statement)

        assert call(copy, STATE.format(first=first)) == fresh
        assert (session_of(copy) == session) == is_kept
        with pytest.raises(SqlError, match="not yet defined"):
            call(copy, "SELECT lastval()")


def test_nor_does_a_function_of_the_worlds_or_one_that_a_fork_was_left(superuser, image):
    function = "CREATE FUNCTION f() RETURNS void LANGUAGE plpgsql AS 'BEGIN SET LOCAL app.tenant = 1; END'"
    with closing(built(superuser, function).copy()) as own, closing(image.copy()) as original:
        call(original, function)
        with closing(original.fork()) as fork:
            for copy in (own, fork):
                call(copy, "SELECT f()")
                assert call(copy, "SELECT current_setting('app.tenant', true)") == [(None,)]


def test_only_so_many_copies_keep_one_and_each_can_be_forked_and_graded(image, monkeypatch):
    monkeypatch.setattr(sessions, "_MOST_KEPT", len(sessions._kept) + 1)
    with ExitStack() as stack:
        copies = [stack.enter_context(closing(image.copy())) for _ in range(2)]
        assert [session_of(each) == session_of(each) for each in copies] == [True, False]
        for copy in copies:
            call(copy, "DELETE FROM orders WHERE id = 1")
            fork = stack.enter_context(closing(copy.fork()))
            assert copy.delta(()).rows == fork.delta(()).rows == {"orders": ([(1, "new")], [])}
