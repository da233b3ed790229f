"""Worlds on MySQL and MariaDB. An image is a template database, and a copy is another that holds the same.

A copy holds a connection only while it is working, so live trials do not use up the server's. None is the user's own.
Tools and expectations get the server's settings, as the application does.
"""

import contextlib
import re
import threading
from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any

from thinkingbox.core.errors import Fault, InputError
from thinkingbox.diff.delta import Cells, Delta
from thinkingbox.diff.schema import Place, Schema, Table
from thinkingbox.resources.sql.engine import Copy, Result
from thinkingbox.resources.sql.errors import SqlError, Violation
from thinkingbox.resources.sql.mysql import dump
from thinkingbox.resources.sql.mysql.catalog import definitions_of, read_columns, read_options, read_parts, read_schema
from thinkingbox.resources.sql.mysql.connection import DEADLOCK, LOCK_TIMEOUT, Connection, outage
from thinkingbox.resources.sql.mysql.private import private_url
from thinkingbox.resources.sql.mysql.rows import Seeding, bound, move_counter, shift_times
from thinkingbox.resources.sql.mysql.script import BuildingScript, Script
from thinkingbox.resources.sql.mysql.server import EXACT, Database, Server, end_other_sessions, server_at
from thinkingbox.resources.sql.mysql.source import MysqlSource
from thinkingbox.resources.sql.mysql.stamps import Stamps
from thinkingbox.resources.sql.mysql.statements import ends_transaction
from thinkingbox.resources.sql.mysql.syntax import MysqlSyntax, quote
from thinkingbox.resources.sql.mysql.template import Blueprint, Built, Template
from thinkingbox.resources.sql.schema import Syntax

_EMPTY_DATABASE_BYTES = 8 << 20
_PATIENCE = "lock_wait_timeout = 2, innodb_lock_wait_timeout = 2"
_COUNTS = "SHOW SESSION STATUS WHERE Variable_name REGEXP '^(Com|Handler)_' AND Value > 0"
_OURS = re.compile(r"tb_[0-9a-f]{8}_[0-9a-f]{8}_[0-9a-f]{10}(@)?")
_TABLE_WAS_ALTERED = 1412


def source(url: str, role: str | None = None, *, timezone: str = "UTC") -> MysqlSource:
    server = server_at(url)
    return MysqlSource(server, lambda template: MysqlCopy(server, template))


def start(url: str, role: str | None = None, *, timezone: str = "UTC") -> "MysqlCopy":
    server = server_at(private_url(timezone) if url == "private" else url)
    server.ends_with_us |= url == "private"
    return MysqlCopy(server, None)


class MysqlImage:
    outside_settings = ""

    def __init__(self, template: Template, schema: Schema) -> None:
        self.schema, self.template = schema, template
        self.definitions = definitions_of(template.blueprint.parts)
        self.clock_ahead = template.server.clock_ahead()
        self.size = _EMPTY_DATABASE_BYTES + 200 * sum(count for count, _ in template.hashes.values())

    def copy(self) -> "MysqlCopy":
        return MysqlCopy(self.template.server, self.template, self)


class MysqlCopy(Copy):
    syntax: Syntax = MysqlSyntax()

    def __init__(self, server: Server, template: Template | None, image: MysqlImage | None = None) -> None:
        self._server, self._template, self._image = server, template, image
        self.version = f"MySQL {server.version}"
        self._outages = server.outages()
        try:
            self._built = template.copy() if template else Built(Database(server))
        except SqlError as error:
            if image:
                raise Fault("harness", f"MySQL could not prepare a trial's database: {error}") from None
            raise InputError(f"MySQL could not prepare a trial's database: {error}.") from None
        self._database = self._built.database
        self._connection: Connection | None = None
        self._seeding: Seeding | None = None
        self._names = {server.database} - {""} if template else set[str]()
        """By which scripts know the database."""
        self._is_shared = self._is_for_tool = False
        self._closing = threading.Lock()
        """Whoever takes it decides what becomes of the database."""
        self._deadlock: SqlError | None = None
        self._outage: Fault | None = None
        """Remembered, since a tool or an agent may catch the error and carry on without its write."""

    @contextlib.contextmanager
    def _connected(self, settings: str = "SET autocommit = 1", *, for_script: bool = False) -> Iterator[Connection]:
        outer = self._connection
        try:
            if outer is None:
                if self._closing.locked():
                    raise SqlError("the trial has ended")
                self._connection = self._database.connect(f"{settings}, {_PATIENCE}", for_script=for_script)
                self._connection.run(f"USE {self._database.name}")
            assert self._connection
            yield self._connection
        except Fault as fault:
            self._outage = self._outage or (fault if fault.party == "harness" else None)
            raise
        except SqlError as error:
            self._deadlock = error if error.code == DEADLOCK else self._deadlock
            error.args = (self._named(str(error)),)
            raise
        finally:
            if outer is None and self._connection:
                self._connection.close()
            self._connection = outer

    @contextlib.contextmanager
    def transaction(self, *, read_only: bool = False, for_tool: bool = False) -> Iterator[None]:
        """A statement that commits on its own, as DDL does, is followed by a new transaction."""
        with self._connected("SET autocommit = 0") as connection:
            self._seeding, self._deadlock, self._is_for_tool = None, None, for_tool
            if read_only:
                connection.run("SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
            try:
                yield
                if self._deadlock:
                    # The server undid all that came before it.
                    raise self._deadlock
                if self._seeding:
                    self._seeding.check_foreign_keys()
            except BaseException:
                with contextlib.suppress(SqlError, Fault):
                    connection.run("ROLLBACK")
                raise
            connection.run("ROLLBACK" if read_only else "COMMIT")

    def execute(self, statement: str, parameters: Sequence[Any] = ()) -> Result:
        if ends_transaction(statement):
            raise SqlError("each call is a transaction of its own, which a statement cannot end")
        with self._connected() as connection:
            result = connection.run(bound(connection, statement, parameters))
        # A declared change's rows are looked for in the delta.
        return result if self._is_for_tool else result._replace(rows=self._named_rows(result.rows))

    def load(self, table: str, columns: str, rows: Sequence[Sequence[Any]]) -> None:
        with self._connected() as connection:
            self._seeding = self._seeding or Seeding(connection)
            self._seeding.load(table, columns, rows)

    def script(self, statements: str) -> None:
        """Once the world is built, a script is something that an agent might run, and runs as an agent's would."""
        with self._connected(for_script=True) as connection:
            script = Script(connection) if self._image else BuildingScript(connection, self._database, self._names)
            script.run(statements)

    def has_written(self) -> bool:
        """A function or a procedure does not say how many rows it wrote."""
        with self._connected() as connection:
            if connection.affected:
                return True
            counted = {"_".join(name.split("_")[:2]) for name, _ in connection.texts(_COUNTS)}
        if counted & {"Com_create", "Com_alter", "Com_drop", "Com_truncate", "Com_rename"}:
            return True
        # A query's own temporary tables count as rows written too.
        ran = counted & {"Com_insert", "Com_update", "Com_delete", "Com_replace"}
        return bool(ran and counted & {"Handler_write", "Handler_update", "Handler_delete"})

    def schema(self) -> Schema:
        with self._connected(EXACT) as connection:
            return read_schema(connection, read_parts(connection)[0])

    def move_counters(self, jumps: Mapping[Place, int]) -> None:
        assert self._image
        with self._connected(EXACT) as connection:
            parts, counters = read_parts(connection)
            for (table, column), jump in jumps.items():
                move_counter(connection, parts, self._image.schema[table], column, counters.get(table, 1), jump)

    def shift_times(self, by: timedelta, days: timedelta) -> None:
        assert self._image
        with self._connected(EXACT) as connection:
            for table in self._image.schema.values():
                with contextlib.suppress(SqlError):
                    shift_times(connection, table, by, days)

    def delta(self, skip: Collection[str]) -> Delta:
        self._refuse_after_outage()
        try:
            return self._delta(skip)
        except Violation:
            # The agent left a table locked. Ending its sessions undoes only what it never committed.
            with self._database.connect() as connection:
                end_other_sessions(connection)
            return self._delta(skip)

    def _refuse_after_outage(self) -> None:
        """An agent's own connections are out of our sight, so the server is asked."""
        if not self._outage and self._server.outages() != self._outages:
            self._outage = outage("it was restarted, or ended its connections, during the trial")
        if self._outage:
            raise Fault("harness", str(self._outage))

    def _delta(self, skip: Collection[str]) -> Delta:
        assert self._image
        image, built, delta, now = self._image, self._built, Delta(dialect="mysql"), []
        with self._database.connect(f"{EXACT}, {_PATIENCE}") as connection:
            try:
                connection.run(f"USE {self._database.name}")
                connection.run("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
                connection.run("START TRANSACTION READ ONLY, WITH CONSISTENT SNAPSHOT")
                stamps = Stamps(connection)
                if (parts := stamps.parts(connection, built.stamps, built.parts)[0]) != built.parts:
                    columns = read_columns(connection, parts)
                    shapes = {part.name: list(columns[part.name]) for part in parts if part.kind == "table"}
                    delta.note_shapes(image.schema, shapes, skip)
                    delta.note_definitions(definitions_of(built.parts), definitions_of(parts), skip)
                if (options := read_options(connection, self._database.name)) != built.options:
                    delta.redefined["(database)", "options"] = built.options or None, options or None
                graded = [name for name in image.schema if name not in skip and name not in delta.reshaped]
                for name in (part.name for part in parts if part.kind == "sequence" and part in built.parts):
                    position = partial(_position, name)
                    if position(connection) < image.template.reads.get(("sequence", name), position):
                        delta.redefined[name, f"next value of {name}"] = "unused", "already used"
                known = image.template.known(connection, built, stamps, graded)
                for name, buckets in image.template.differing(connection, known, graded).items():
                    read = partial(_read, image.schema[name], image.template.blueprint.hashing[name].where(buckets))
                    now.append((name, buckets, read, read(connection)))
            except SqlError as error:
                if error.code in (LOCK_TIMEOUT, DEADLOCK, _TABLE_WAS_ALTERED):
                    raise Violation(str(error)) from None
                # A new copy was read by the same statements, so only what was done to it can make them wrong.
                return Delta(damage=self._named(str(error)))
        for name, buckets, read, rows in now:
            delta.note_rows(name, image.template.reads.get(("rows", name, buckets), read), rows)
        delta.rows = {
            name: (self._named_rows(went), self._named_rows(came)) for name, (went, came) in delta.rows.items()
        }
        delta.redefined = {
            key: (old and self._named(old), new and self._named(new)) for key, (old, new) in delta.redefined.items()
        }
        return delta

    def _named(self, text: str) -> str:
        """What `USER()` or `DATABASE()` wrote is graded as the name that the application would have."""
        if "tb_" not in text:
            return text
        return _OURS.sub(lambda found: f"{self._server.user}@" if found[1] else self._server.database or "world", text)

    def _named_rows(self, rows: list[Cells]) -> list[Cells]:
        return [tuple(self._named(cell) if type(cell) is str else cell for cell in row) for row in rows]

    def url(self) -> str:
        self._is_shared = True
        return self._database.url()

    @contextlib.contextmanager
    def lent(self) -> Iterator[str]:
        yield self.url()

    def contents(self) -> object:
        with self._connected(EXACT) as connection:
            parts, _ = read_parts(connection)
            return parts, Blueprint(connection, self._database.name, parts).hashes(connection)

    def save(self, file: Path) -> bool:
        with self._connected(EXACT) as connection:
            return dump.save(connection, self._database, file)

    def restore(self, file: Path) -> None:
        with self._connected(EXACT) as connection:
            dump.restore(connection, self._database, file)

    def activity(self) -> object | None:
        return (self._is_shared and self._database.sessions()) or None

    def can_fork(self) -> bool:
        """A sequence's cached values and a versioned table's history are out of sight."""
        with self._connected(EXACT) as connection:
            parts, _ = read_parts(connection)
        is_hidden = any(part.kind == "sequence" or "SYSTEM VERSIONING" in part.sql for part in parts)
        return parts == self._built.parts and not is_hidden

    def fork(self) -> "MysqlCopy":
        assert self._image
        self._refuse_after_outage()
        blueprint = self._image.template.blueprint
        with self._connected(EXACT) as connection:
            now = Template(self._database, blueprint, read_parts(connection)[1], blueprint.hashes(connection))
        return MysqlCopy(self._server, now, self._image)

    def freeze(self, schema: Schema) -> MysqlImage:
        self._database.lock_out()
        with self._connected(EXACT) as connection:
            parts, counters = read_parts(connection)
            if self._template and parts == self._built.parts:
                blueprint = self._template.blueprint
            else:
                blueprint = Blueprint(connection, self._database.name, parts)
            image = MysqlImage(Template(self._database, blueprint, counters, blueprint.hashes(connection)), schema)
        # A crash may have undone commits that were not yet on disk.
        self._refuse_after_outage()
        self._closing.acquire(blocking=False)
        return image

    def interrupt(self) -> None:
        if self._closing.acquire(blocking=False):
            threading.Thread(target=self._database.drop, daemon=True).start()

    def close(self) -> None:
        if not self._closing.acquire(blocking=False):
            return
        if self._image and not self._outage:
            self._image.template.blueprint.keep(self._built)
        else:
            self._database.drop()


def _read(table: Table, where: str, connection: Connection) -> list[Cells]:
    return connection.rows(f"SELECT {MysqlCopy.syntax.selected(table)} FROM {table.sql}{where}")


def _position(sequence: str, connection: Connection) -> int:
    """Only a restart lowers it. AUTO_INCREMENT needs no such check, as it cannot be set back over a key in use."""
    ahead = "IF(cycle_option, 0, next_not_cached_value) * IF(increment < 0, -1, 1)"
    return int(connection.texts(f"SELECT {ahead} FROM {quote(sequence)}")[0][0])
