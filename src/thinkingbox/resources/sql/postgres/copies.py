"""Worlds on PostgreSQL. An image is a template database, and a copy is a clone of it.

Few copies hold a connection while they wait, so live trials do not use up the server's. None is the user's own.
"""

import contextlib
import re
import threading
import weakref
from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any

import psycopg

from thinkingbox.core.errors import InputError
from thinkingbox.diff.delta import Cells, Definitions, Delta
from thinkingbox.diff.schema import Schema
from thinkingbox.resources.sql.engine import Copy, Result
from thinkingbox.resources.sql.errors import SqlError, Violation
from thinkingbox.resources.sql.postgres.baseline import Baseline
from thinkingbox.resources.sql.postgres.catalog import (
    LARGE_OBJECTS,
    defer_constraints,
    lift_row_security,
    log_every_table,
    read_definitions,
    read_schema,
    unforce_row_security,
)
from thinkingbox.resources.sql.postgres.dump import dump
from thinkingbox.resources.sql.postgres.errors import administering
from thinkingbox.resources.sql.postgres.files import ImageFiles, vacuum
from thinkingbox.resources.sql.postgres.handover import grant_data_roles, hand_over
from thinkingbox.resources.sql.postgres.private import PrivateServer, private_server, private_url
from thinkingbox.resources.sql.postgres.roles import USE_PRIVATE, Roles
from thinkingbox.resources.sql.postgres.script import BuildingScript, Script
from thinkingbox.resources.sql.postgres.sequences import MOVE, advance_sequences
from thinkingbox.resources.sql.postgres.server import Connection, Server, server_at
from thinkingbox.resources.sql.postgres.sessions import Sessions, can_be_discarded
from thinkingbox.resources.sql.postgres.source import PostgresSource, contents_of
from thinkingbox.resources.sql.postgres.statements import bound, ends_transaction, numbered
from thinkingbox.resources.sql.schema import Syntax, quote

_EMPTY_DATABASE_BYTES = 8 << 20
_NOT_LET_IN = re.compile(r"authenticat|pg_hba|no such user", re.IGNORECASE)


def source(url: str, role: str | None = None, *, timezone: str = "UTC") -> PostgresSource:
    """Unless `role` names another, trials act as the URL's user."""
    server = server_at(url, keep_out=True)
    return PostgresSource(server, lambda pristine: _first_copy(server, pristine, role, timezone))


def start(url: str, role: str | None = None, *, timezone: str = "UTC") -> "PostgresCopy":
    """An empty database. Unless `role` names another, trials act as the owner of all that is made in it."""
    url = private_url() if url == "private" else url
    private = private_server(url)
    # A role's name is the whole server's, so only a world with a server to itself can keep the real ones.
    own = PrivateServer() if role and private else None
    server = Server(own.url, keep_out=False) if own else server_at(url, keep_out=False)
    if private:
        server.data = (own or private).data
    return _first_copy(server, None, role, timezone, own)


def _first_copy(
    server: Server, source: str | None, role: str | None, timezone: str, own: PrivateServer | None = None
) -> "PostgresCopy":
    roles = Roles(server, role or (server.user if source else None), timezone, own)
    if source:
        roles.settings = server.settings_for(role or server.user)
        # The application's sessions start by taking that role.
        roles.role = roles.settings["role"] if roles.settings.get("role", "none") != "none" else roles.role
    copy = PostgresCopy(roles, None, _Template(roles, source or "template0"))
    try:
        copy.take_over(is_empty=not source)
    except BaseException:
        copy.close()
        raise
    return copy


def _drop(roles: Roles, name: str) -> None:
    """A database's finalizer holds its world's roles, which cannot be dropped before it."""
    roles.server.drop(name)


class _Template:
    """A database to clone."""

    def __init__(self, roles: Roles, name: str) -> None:
        self._roles, self._name = roles, name
        self.files: ImageFiles | None = None
        self._reader: PostgresCopy | None = None

    def clone(self) -> str:
        return self.files.clone() if self.files else self._roles.server.clone(self._name)

    @contextlib.contextmanager
    def opened(self) -> Iterator[Connection]:
        """It cannot be cloned while anyone is in it, so this is a clone, which is kept. For one thread at a time."""
        reader, self._reader = self._reader or PostgresCopy(self._roles, None, self), None
        with reader.reading() as connection:
            yield connection
        self._reader = reader


class PostgresImage(Baseline):
    outside_settings = ""

    def __init__(
        self, roles: Roles, template: _Template, schema: Schema, definitions: Definitions, connection: Connection
    ) -> None:
        super().__init__(connection, schema, definitions, template.opened, has_files=bool(roles.server.data))
        self.template = template
        self.may_keep_sessions = bool(roles.server.data) and can_be_discarded(definitions.values())
        self.clock_ahead = roles.server.clock_ahead()
        self.size = _EMPTY_DATABASE_BYTES + 200 * self.rows.held
        self._roles = roles

    def copy(self) -> "PostgresCopy":
        return PostgresCopy(self._roles, self, self.template)


class PostgresCopy(Copy):
    syntax = Syntax()

    def __init__(self, roles: Roles, image: PostgresImage | None, template: _Template) -> None:
        self._roles, self._server, self._image = roles, roles.server, image
        self.version = f"PostgreSQL {roles.server.version}"
        self._name = template.clone()
        self._drop = weakref.finalize(self, _drop, roles, self._name)
        self._loaded = False
        self._undo: list[str] = []
        """What puts the schema back as it was, before our own transaction commits."""
        self._moved_to: dict[str, int] = {}
        self._is_empty = False
        try:
            with administering():
                roles.configure(self._name)
                self._sessions = Sessions(roles, self._name, may_keep=image is not None and image.may_keep_sessions)
        except BaseException:
            self._drop()
            raise

    def take_over(self, *, is_empty: bool) -> None:
        """Of a world's first copy."""
        roles, self._is_empty = self._roles, is_empty
        with administering():
            hand_over(roles, self._name, is_empty=is_empty)
            if is_empty and self._server.is_superuser:
                roles.bypass_row_security(roles.owner)
            try:
                roles.connect(self._name, roles.login).close()
            except psycopg.OperationalError as error:
                if not _NOT_LET_IN.search(str(error)):
                    raise
                raise InputError(
                    f"PostgreSQL does not let a trial's role log in: {' '.join(str(error).split())}. Allow password "
                    f"logins in pg_hba.conf, and connect to the server itself and not a pooler, or {USE_PRIVATE}."
                ) from None

    @contextlib.contextmanager
    def transaction(self, *, read_only: bool = False, for_tool: bool = False) -> Iterator[None]:
        """But for a tool's, it sees every row. Its writes are the application's, so that they get the same defaults."""
        with (
            self._sessions.connected(as_trial=for_tool) as connection,
            connection.transaction(force_rollback=read_only),
        ):
            self._loaded, self._undo = False, []
            if read_only:
                connection.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
                if not for_tool:
                    unforce_row_security(connection)
                connection.execute("SET TRANSACTION READ ONLY")
            elif not for_tool:
                self._undo = lift_row_security(connection)
                connection.execute(f"SET LOCAL ROLE {self._roles.app}")
            yield
            if self._loaded:
                advance_sequences(connection)
            if self._undo:
                ending = ["SET CONSTRAINTS ALL IMMEDIATE", f"SET LOCAL ROLE {self._roles.owner}", *self._undo]
                connection.execute("; ".join(ending))

    @contextlib.contextmanager
    def reading(self) -> Iterator[Connection]:
        with self._sessions.connected() as connection, self.transaction(read_only=True):
            # Row security would otherwise hide changes silently.
            connection.execute("SET LOCAL row_security = off; SET LOCAL search_path = pg_catalog; SET LOCAL jit = off")
            yield connection

    def execute(self, statement: str, parameters: Sequence[Any] = ()) -> Result:
        if ends_transaction(statement):
            raise SqlError("each call is a transaction of its own, which a statement cannot end")
        self._sessions.note(statement)
        # Under a savepoint, so that a tool may catch an error and carry on, as on SQLite.
        with self._sessions.connected() as connection, connection.transaction():
            # In a pipeline, as with parameters, the server takes only one statement.
            with connection.pipeline() if ";" in statement and not parameters else contextlib.nullcontext():
                cursor = connection.execute(numbered(statement) if parameters else statement, bound(parameters) or None)
            rows = cursor.fetchall() if cursor.description else []
            # A declared change's rows are looked for in the delta.
            rows = rows if self._sessions.is_trials else self._named(rows)
            return Result([each.name for each in cursor.description or ()], rows)

    def load(self, table: str, columns: str, rows: Sequence[Sequence[Any]]) -> None:
        marks = ", ".join(f"${number + 1}" for number in range(len(rows[0])))
        with self._sessions.connected() as connection:
            if not self._loaded:
                self._loaded = True
                connection.execute(f"SET LOCAL ROLE {self._roles.owner}")
                self._undo += defer_constraints(connection)
            statement = f"INSERT INTO {table} ({columns}) OVERRIDING SYSTEM VALUE VALUES ({marks})"
            connection.cursor().executemany(statement, map(bound, rows))

    def script(self, statements: str) -> None:
        """Once the world is built, a script is something that an agent might run, and runs as an agent's would."""
        if self._image:
            self._sessions.stop_keeping()
            with self._sessions.connected(as_trial=True) as connection:
                Script(connection).run(statements)
            return
        with self._sessions.connected() as connection:
            BuildingScript(connection, self._roles, self._name).run(statements)
        with self._sessions.connected() as connection, self.transaction():
            advance_sequences(connection)

    def has_written(self) -> bool:
        with self._sessions.connected() as connection:
            return connection.execute("SELECT txid_current_if_assigned()").fetchone() != (None,)

    def schema(self) -> Schema:
        with self._sessions.connected() as connection:
            return read_schema(connection)

    def delta(self, skip: Collection[str]) -> Delta:
        self._sessions.refuse_after_outage()
        try:
            return self._delta(skip)
        except Violation:
            # The agent left a table locked. Ending its sessions undoes only what it never committed.
            self._sessions.are_ended_by_us = True
            self._server.disconnect(self._name)
            return self._delta(skip)

    def _delta(self, skip: Collection[str]) -> Delta:
        assert self._image
        written = partial(files.written, self._name) if (files := self._image.template.files) else lambda: None
        with self._sessions.connected():
            delta = self._image.delta(self.reading, written, skip, self._moved_to)
        delta.rows = {name: (self._named(went), self._named(came)) for name, (went, came) in delta.rows.items()}
        delta.redefined = {
            key: (old and self._roles.named(old), new and self._roles.named(new))
            for key, (old, new) in delta.redefined.items()
            # Privileges that came or went with a view are no difference of their own.
            if key[1] != "privileges" or (old and new)
        }
        return delta

    def _named(self, rows: list[Cells]) -> list[Cells]:
        """What `current_user` or `session_user` wrote is graded as the name that the application would have."""
        return [tuple(self._roles.named(cell) if type(cell) is str else cell for cell in row) for row in rows]

    def url(self) -> str:
        return self._sessions.url()

    @contextlib.contextmanager
    def lent(self) -> Iterator[str]:
        yield self.url()
        with self._sessions.connected() as connection, self.transaction():
            advance_sequences(connection)

    def contents(self) -> object:
        with self._sessions.connected() as connection:
            return contents_of(connection, may_alter=True)

    def save(self, file: Path) -> bool:
        """A dump holds no roles or settings, and would bring materialized views up to date."""
        roles = self._roles
        if roles.stand_ins or roles.settings or self.execute("SELECT 1 FROM pg_matviews").rows:
            return False
        return dump(self._server.url(self._name, *roles.login), file)

    def restore(self, file: Path) -> None:
        self.script(file.read_bytes().decode())

    def activity(self) -> object | None:
        return self._sessions.of_others() or None

    def move_counters(self, jumps: Mapping[tuple[str, str], int]) -> None:
        assert self._image
        with self._sessions.connected() as connection:
            connection.execute("SET search_path = pg_catalog")
            for (table, column), jump in jumps.items():
                if table != LARGE_OBJECTS.name:
                    connection.execute(MOVE, [self._image.schema[table].sql, column, jump])
            self._moved_to = self._image.sequences.next_values(connection)

    def shift_times(self, by: timedelta, days: timedelta) -> None:
        assert self._image
        steps = {"timestamp": f"interval '{by.total_seconds()} s'", "date": str(days.days)}
        for table in self._image.schema.values():
            moved = [
                f"{quote(name)} = {quote(name)} + {steps[column.kind]}"
                for name, column in table.columns.items()
                if column.kind in steps and not column.computed
            ]
            if moved:
                with contextlib.suppress(SqlError), self.transaction():
                    self.execute(f"SET LOCAL ROLE {self._roles.owner}")
                    self.execute(f"UPDATE {self._image.rows.own[table.name]} SET {', '.join(moved)}")

    def can_fork(self) -> bool:
        return True

    def fork(self) -> "PostgresCopy":
        self._sessions.refuse_after_outage()
        self._sessions.close_idle()
        fork = PostgresCopy(self._roles, self._image, _Template(self._roles, self._name))
        # It has the functions that this one was given.
        if not self._sessions.may_keep:
            fork._sessions.stop_keeping()
        return fork

    def freeze(self, schema: Schema) -> PostgresImage:
        roles, server, template = self._roles, self._server, _Template(self._roles, self._name)
        self._sessions.stop_keeping()
        parent = self._image.template.files if self._image else None
        if self._image is None:
            with self._sessions.connected() as connection:
                log_every_table(connection)
                grant_data_roles(connection, roles)
                if self._is_empty:
                    roles.bypass_row_security(roles.owner, bypass=False)
                roles.settle(connection)
        if server.data:
            with administering():
                vacuum(server, self._name, parent)
        with self._sessions.connected() as connection:
            definitions = read_definitions(connection)
            roles.check_settings(definitions.values())
            with self.reading():
                image = PostgresImage(roles, template, schema, definitions, connection)
        with administering():
            server.seal(self._name)
            if server.data:
                # That ends our own last connection, if it is slow to go.
                self._sessions.are_ended_by_us = True
                template.files = ImageFiles(server, self._name, parent)
        # A crash may have undone commits that were not yet on disk.
        self._sessions.refuse_after_outage()
        self._drop.detach()
        weakref.finalize(image, _drop, roles, self._name)
        return image

    def interrupt(self) -> None:
        threading.Thread(target=self._drop, daemon=True).start()

    def close(self) -> None:
        self._sessions.stop_keeping()
        if self._drop.alive and self._image is None:
            # The world was never built.
            self._drop()
            self._roles.drop()
        elif self._drop.alive and self._image and self._image.template.files and not self._sessions.outage:
            self._image.template.files.take_back(self._name)
        self._drop()
