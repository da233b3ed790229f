"""Worlds on PostgreSQL. An image is a template database, and a copy is a clone of it.

A copy holds a connection only while it is working, so live trials do not use up the server's.
"""

import contextlib
import re
import threading
import time
import weakref
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import psycopg
from psycopg.pq import TransactionStatus

from thinkingbox.core.errors import Fault
from thinkingbox.worlds.engine import Cells, Definitions, Delta, Result
from thinkingbox.worlds.errors import SqlError, Violation
from thinkingbox.worlds.postgres_catalog import (
    ADVANCE_SEQUENCES,
    defer_constraints,
    grants,
    read_definitions,
    read_schema,
    unforce_row_security,
)
from thinkingbox.worlds.postgres_server import Connection, Login, Server, server_at
from thinkingbox.worlds.postgres_source import PostgresSource
from thinkingbox.worlds.schema import Schema, Table
from thinkingbox.worlds.values import stored

_EMPTY_DATABASE_BYTES = 8 << 20
_TOKENS = re.compile(r"""'[^']*'|"[^"]*"|--[^\n]*|/\*.*?\*/|(\$\w*\$).*?\1|\?""", re.DOTALL)
_FIRST = re.compile(r"--[^\n\r]*|/\*|\*/|\w+")
_COMMENT_EDGE = re.compile(r"/\*|\*/")
_ENDINGS = ("commit", "end", "rollback", "abort", "prepare")
_NOT_LET_IN = re.compile(r"authenticat|pg_hba|no such user", re.IGNORECASE)
_MOVE = """
SELECT setval(seqrelid, (at + seqincrement * least($3::int, floor(room / abs(seqincrement) / 2)))::bigint)
FROM pg_attribute JOIN pg_type t ON t.oid = atttypid LEFT JOIN pg_attrdef d ON (adrelid, adnum) = (attrelid, attnum)
    JOIN pg_sequence ON seqrelid = pg_get_serial_sequence($1, $2)::regclass OR seqrelid IN (
        SELECT refobjid FROM pg_depend WHERE refclassid = 'pg_class'::regclass
            AND (classid, objid) IN (('pg_attrdef'::regclass, d.oid), ('pg_type'::regclass, t.oid))
    ),
    LATERAL (SELECT coalesce(pg_sequence_last_value(seqrelid), nextval(seqrelid))::numeric OFFSET 0) last (at),
    LATERAL (SELECT CASE coalesce(nullif(typbasetype, 0), atttypid)
        WHEN 'int2'::regtype THEN 32767 WHEN 'int4'::regtype THEN 2147483647 END) type (most),
    LATERAL (SELECT CASE WHEN seqincrement > 0 THEN least(seqmax, most) - at ELSE at - greatest(seqmin, -most) END)
        left_over (room)
WHERE attrelid = $1::text::regclass AND attname = $2::text AND room > 0
"""
_REJECTIONS = (
    psycopg.IntegrityError,
    psycopg.DataError,
    psycopg.errors.RaiseException,
    psycopg.errors.ProgramLimitExceeded,
    psycopg.errors.LockNotAvailable,
    UnicodeEncodeError,
)


def source(url: str, role: str | None = None) -> PostgresSource:
    server = server_at(url, keep_out=True)
    return PostgresSource(server, lambda pristine: PostgresCopy(server, None, pristine))


def start(url: str, role: str | None = None, *, copy_it: bool = False) -> "PostgresCopy":
    """An empty database on the server, or with `copy_it` a clone of the one that the URL names."""
    server = server_at(url, keep_out=copy_it)
    return PostgresCopy(server, None, server.database if copy_it else "template0")


class PostgresImage:
    def __init__(
        self, server: Server, name: str, schema: Schema, rows: dict[str, list[Cells]], definitions: Definitions
    ) -> None:
        self.definitions = definitions
        self.schema = schema
        self.rows = rows
        self.clock_ahead = server.clock_ahead()
        self.size = _EMPTY_DATABASE_BYTES + 200 * sum(map(len, rows.values()))
        self._server, self._name = server, name
        weakref.finalize(self, server.drop, name)

    def copy(self) -> "PostgresCopy":
        return PostgresCopy(self._server, self, self._name)


class PostgresCopy:
    def __init__(self, server: Server, image: PostgresImage | None, template: str) -> None:
        self._server, self._image = server, image
        self._name = server.clone(template)
        self._drop = weakref.finalize(self, server.drop, self._name)
        self._connection: Connection | None = None
        self._login: Login | None = None
        self._logs_in: bool | None = None
        """Whether the server lets the trial's role connect, once that is known."""
        self._loaded = False
        self._undo: list[str] = []
        """What puts the schema back as it was, before our own transaction commits."""

    @contextlib.contextmanager
    def _connected(self, *, for_tool: bool = False) -> Iterator[Connection]:
        outer = self._connection
        try:
            self._connection = outer or (self._connect_as_trial() if for_tool else self._server.connect(self._name))
            yield self._connection
        except (psycopg.Error, UnicodeEncodeError) as error:
            raise _translated(error) from None
        finally:
            if outer is None and self._connection:
                self._connection.close()
            self._connection = outer

    def _connect_as_trial(self) -> Connection:
        """By logging in, since the agent's SQL could undo a `SET ROLE`."""
        server, login = self._server, self._admitted()
        if login.role and self._logs_in is not False:
            try:
                connection = server.connect(self._name, login)
            except psycopg.OperationalError as error:
                if self._logs_in:
                    server.readmit(login)
                    return server.connect(self._name, login)
                if not _NOT_LET_IN.search(str(error)):
                    raise
                self._logs_in = False
                server.warn(
                    "PostgreSQL does not let a trial's role log in with a password, so tools use your login and "
                    "SET ROLE, which the agent's SQL can undo. Allow such logins in pg_hba.conf."
                )
            else:
                self._logs_in = True
                return connection
        connection = server.connect(self._name)
        if login.role:
            connection.execute(f"SET ROLE {login.role}")
        return connection

    def _admitted(self) -> Login:
        if self._login is None:
            with self._connected() as connection:
                login = self._server.admit(self._name)
                if login.role:
                    connection.execute("; ".join(grants(connection, login.role)))
            self._login = login
        return self._login

    @contextlib.contextmanager
    def transaction(self, *, read_only: bool = False, for_tool: bool = False) -> Iterator[None]:
        with self._connected(for_tool=for_tool) as connection, connection.transaction(force_rollback=read_only):
            if read_only:
                connection.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
            self._loaded, self._undo = False, [] if for_tool else unforce_row_security(connection)
            if read_only:
                connection.execute("SET TRANSACTION READ ONLY")
            yield
            if self._loaded:
                connection.execute(ADVANCE_SEQUENCES)
            if self._undo and not read_only:
                connection.execute("; ".join(["SET CONSTRAINTS ALL IMMEDIATE", *self._undo]))

    def execute(self, statement: str, parameters: Sequence[Any] = ()) -> Result:
        if _first_word(statement) in _ENDINGS:
            raise SqlError("each call is a transaction of its own, which a statement cannot end")
        # Under a savepoint, so that a tool may catch an error and carry on, as on SQLite.
        with self._connected() as connection, connection.transaction():
            # In a pipeline, as with parameters, the server takes only one statement.
            with connection.pipeline() if ";" in statement and not parameters else contextlib.nullcontext():
                cursor = connection.execute(
                    _numbered(statement) if parameters else statement, _bound(parameters) or None
                )
            return Result(
                [each.name for each in cursor.description or ()], cursor.fetchall() if cursor.description else []
            )

    def load(self, table: str, columns: str, rows: Sequence[Sequence[Any]]) -> None:
        marks = ", ".join(f"${number + 1}" for number in range(len(rows[0])))
        with self._connected() as connection:
            if not self._loaded:
                self._loaded = True
                self._undo += defer_constraints(connection)
            statement = f"INSERT INTO {table} ({columns}) OVERRIDING SYSTEM VALUE VALUES ({marks})"
            connection.cursor().executemany(statement, map(_bound, rows))

    def script(self, statements: str) -> None:
        with self._connected() as connection:
            try:
                connection.execute(statements)
            except psycopg.Error as error:
                problem, at = _translated(error), error.diag.statement_position
                if isinstance(problem, SqlError) and at:
                    problem.line = statements.count("\n", 0, int(at)) + 1
                raise problem from None
            if connection.info.transaction_status == TransactionStatus.INTRANS:
                connection.execute("COMMIT")
            with self.transaction():
                connection.execute(ADVANCE_SEQUENCES)

    def has_written(self) -> bool:
        return self.execute("SELECT txid_current_if_assigned()").rows[0][0] is not None

    def schema(self) -> Schema:
        with self._connected() as connection:
            return read_schema(connection)

    def watch_deletes(self) -> set[tuple[str, Any]]:
        """A sequence never gives a value twice."""
        return set()

    def delta(self, skip: Collection[str]) -> Delta:
        try:
            return self._delta(skip)
        except Violation:
            # The agent left a table locked. Ending its sessions undoes only what it never committed.
            self._server.disconnect(self._name)
            return self._delta(skip)

    def _delta(self, skip: Collection[str]) -> Delta:
        assert self._image
        image, delta = self._image, Delta()
        with self._connected() as connection:
            definitions = read_definitions(connection)
            with self.transaction(read_only=True):
                columns = {name: list(table.columns) for name, table in read_schema(connection).items()}
                delta.note_shapes(image.schema, columns, skip)
                delta.note_definitions(image.definitions, definitions, skip)
                try:
                    for name, table in image.schema.items():
                        if name not in skip and name not in delta.reshaped:
                            delta.note_rows(name, image.rows[name], _all_rows(connection, table))
                except psycopg.ProgrammingError as error:
                    # The image was read by the same statements, so only what was done to the copy can make them wrong.
                    return Delta(damage=str(_translated(error)))
        return delta

    def url(self) -> str:
        return self._admitted().url

    def activity(self) -> object | None:
        if self._login is None or not self._server.sessions_in(self._name):
            return None
        # A connection that was just closed is listed for a moment longer.
        time.sleep(0.01)
        return self._server.sessions_in(self._name) or None

    def move_counters(self, places: Sequence[tuple[str, str]]) -> None:
        assert self._image
        with self._connected() as connection:
            for number, (table, column) in enumerate(places):
                connection.execute(_MOVE, [self._image.schema[table].sql, column, 1000 * (number + 1) + 7])

    def freeze(self, schema: Schema) -> PostgresImage:
        with self._connected() as connection:
            definitions = read_definitions(connection)
            with self.transaction(read_only=True):
                rows = {name: _all_rows(connection, table) for name, table in schema.items()}
        self._server.seal(self._name)
        self._drop.detach()
        return PostgresImage(self._server, self._name, schema, rows, definitions)

    def interrupt(self) -> None:
        threading.Thread(target=self._drop, daemon=True).start()

    def close(self) -> None:
        self._drop()


def _all_rows(connection: Connection, table: Table) -> list[Cells]:
    # Row security would otherwise hide changes silently.
    connection.execute("SET row_security = off")
    rows = connection.execute(f"SELECT {table.column_list} FROM {table.sql}").fetchall()
    has_arrays = any(column.kind == "other" for column in table.columns.values())
    return list(map(_frozen, rows)) if has_arrays else rows


def _translated(error: Exception) -> Exception:
    about = getattr(error, "diag", None)
    message = ". ".join(filter(None, [about.message_primary, about.message_detail])) if about else ""
    message = (message or str(error)).rstrip(".")
    if isinstance(error, psycopg.errors.DiskFull | psycopg.errors.IoError):
        # No `SqlError`, which a tool may pass on as a refusal.
        return Fault("harness", f"PostgreSQL cannot use the disk: {message}.")
    return Violation(message) if isinstance(error, _REJECTIONS) else SqlError(message)


def _first_word(statement: str) -> str:
    """Comments nest."""
    depth = at = 0
    while found := (_COMMENT_EDGE if depth else _FIRST).search(statement, at):
        at = found.end()
        depth += (found[0] == "/*") - (found[0] == "*/" and depth > 0)
        if found[0][0] not in "-/*":
            return found[0].lower()
    return ""


def _numbered(statement: str) -> str:
    numbers = iter(range(1, len(statement) + 1))
    return _TOKENS.sub(lambda found: f"${next(numbers)}" if found[0] == "?" else found[0], statement)


def _bound(values: Sequence[Any]) -> list[Any]:
    """Scalars go as text of no stated type, which the server reads as whatever the column is."""
    return [_bindable(value) for value in values]


def _bindable(value: Any) -> Any:
    if isinstance(value, dict):
        return stored(value, "json")
    if isinstance(value, list | tuple):
        return _bound(value)
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return value if value is None or isinstance(value, bytes) else str(int(value) if isinstance(value, bool) else value)


def _frozen(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return tuple(map(_frozen, value))
    return value if value.__hash__ else str(value)
