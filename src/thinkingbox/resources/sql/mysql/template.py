"""MySQL cannot clone a database, so a copy is made from a template's statements and rows.

Making tables is the slow part. A database that a trial is done with is therefore kept, and in the next trial's hands
only its tables that differ from the template are made again. One whose definitions were changed is dropped.
"""

from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from thinkingbox.core.errors import Fault, InputError
from thinkingbox.diff.schema import Column
from thinkingbox.resources.sql.errors import SqlError
from thinkingbox.resources.sql.mysql.catalog import Part, read_columns, read_parts
from thinkingbox.resources.sql.mysql.connection import Connection
from thinkingbox.resources.sql.mysql.server import EXACT, USE_PRIVATE, Database, Server
from thinkingbox.resources.sql.mysql.syntax import quote

Hashes = dict[str, tuple[int, int]]
"""How many rows each table has, and the sum of their hashes."""

_MOST_SPARES = 32
_TABLES_AT_ONCE = 50
_MOST_DELETED = 1000
"""It is quicker to make a table again than to delete more rows than this."""
_NEEDS_SUPER = 1419


@dataclass(eq=False)
class Built:
    """A database, and its parts as the server gave them when they were new. MySQL spells them anew each time."""

    database: Database
    parts: list[Part] = field(default_factory=list)


class Blueprint:
    """How to make the parts of a database. Templates that differ only in their rows share one."""

    def __init__(self, connection: Connection, name: str, parts: list[Part]) -> None:
        """`name` is that of the database and of the definer in the statements."""
        self.name, self.parts = name, parts
        self.columns = read_columns(connection, parts)
        self.spares: list[Built] = []
        self._hashing = {table: _hashing(table, columns.values()) for table, columns in self.columns.items()}
        # The history of such a table is out of sight.
        self._is_reusable = not any("SYSTEM VERSIONING" in part.sql for part in parts)

    def hashes(self, connection: Connection, tables: Iterable[str] | None = None) -> Hashes:
        names = list(self.columns if tables is None else tables)
        found: Hashes = {}
        for at in range(0, len(names), _TABLES_AT_ONCE):
            some = names[at : at + _TABLES_AT_ONCE]
            query = " UNION ALL ".join(f"SELECT {n}, {self._hashing[name]}" for n, name in enumerate(some))
            found |= {some[n]: (count, int(total or 0)) for n, count, total in connection.rows(query)}
        return found

    def keep(self, built: Built) -> None:
        """For another trial."""
        if self._is_reusable and len(self.spares) < _MOST_SPARES:
            with suppress(SqlError, Fault):
                built.database.lock_out()
                self.spares.append(built)
                return
        built.database.drop()

    def fill(
        self,
        database: Database,
        origin: str,
        counters: Mapping[str, int],
        tables: Collection[str],
        kept: Collection[str] = (),
    ) -> None:
        """Make these tables, with the rows that they have in `origin` and no triggers. Those `kept` are emptied."""
        with database.connect() as connection:
            connection.run(f"USE {database.name}")
            for part in self.parts:
                if part.kind == "table" and part.name in kept:
                    connection.run(f"DELETE FROM {quote(part.name)}")
                elif part.has_rows and part.name in tables:
                    connection.run(f"DROP TABLE IF EXISTS {quote(part.name)}")
                    connection.run(part.counting_from(counters.get(part.name)).replace(self.name, database.name))
        with database.server.as_user() as connection:
            # Or else reading would lock the rows.
            connection.run("SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED")
            for table in tables:
                names = ", ".join(quote(name) for name, column in self.columns[table].items() if not column.computed)
                rows = f"SELECT {names} FROM {quote(origin)}.{quote(table)}"
                connection.run(f"INSERT INTO {database.name}.{quote(table)} ({names}) {rows}")


class Template:
    """A database that nobody writes to."""

    def __init__(self, database: Database, blueprint: Blueprint, counters: dict[str, int], hashes: Hashes) -> None:
        self.database, self.blueprint, self.counters, self.hashes = database, blueprint, counters, hashes
        self.server: Server = database.server

    def copy(self) -> Built:
        with self.server.filling:
            while built := self._spare():
                with suppress(SqlError):
                    if self._restored(built):
                        return built
                built.database.drop()
            built = Built(Database(self.server, self.blueprint.parts[0].collation))
            try:
                with built.database.connect() as connection:
                    connection.run(f"USE {built.database.name}")
                    others = [part for part in self.blueprint.parts[1:] if not part.has_rows]
                    self._make(connection, built.database, self.hashes, others)
                    built.parts, _ = read_parts(connection)
                return built
            except BaseException:
                built.database.drop()
                raise

    def _spare(self) -> Built | None:
        with suppress(IndexError):
            return self.blueprint.spares.pop()
        return None

    def _restored(self, built: Built) -> bool:
        with built.database.connect(f"{EXACT}, lock_wait_timeout = 2") as connection:
            connection.run(f"USE {built.database.name}")
            parts, counters = read_parts(connection)
            if parts != built.parts:
                return False
            _refuse_if_locked(connection, parts)
            hashes = self.blueprint.hashes(connection)
            if stale := [t for t in hashes if (hashes[t], counters.get(t)) != (self.hashes[t], self.counters.get(t))]:
                triggers = [part for part in self.blueprint.parts if part.table in stale]
                kept = {t for t in stale if counters.get(t) == self.counters.get(t) and hashes[t][0] <= _MOST_DELETED}
                self._make(connection, built.database, stale, triggers, kept - {each.table for each in triggers})
            return True

    def _make(
        self,
        connection: Connection,
        database: Database,
        tables: Collection[str],
        parts: list[Part],
        kept: Collection[str] = (),
    ) -> None:
        self.blueprint.fill(database, self.database.name, self.counters, tables, kept)
        for table, found in self.blueprint.hashes(connection, tables).items():
            if found != self.hashes[table]:
                raise SqlError(f"the rows of {table} did not come out as they are in the world")
        define(connection, database, parts, self.blueprint.name)


def _refuse_if_locked(connection: Connection, parts: list[Part]) -> None:
    """A prepared XA transaction outlives its session, with its locks. Nothing tells whose it is, so it is not ended."""
    if tables := ", ".join(f"{quote(part.name)} READ" for part in parts if part.kind == "table"):
        # Only within a transaction does InnoDB take part in LOCK TABLES.
        connection.run("SET autocommit = 0, innodb_table_locks = 1, innodb_lock_wait_timeout = 0")
        connection.run(f"LOCK TABLES {tables}")
        connection.run("UNLOCK TABLES")
        connection.run("SET autocommit = 1, innodb_lock_wait_timeout = DEFAULT")


def define(connection: Connection, database: Database, parts: list[Part], origin: str) -> None:
    """Make these views, routines and triggers, whose statements name `origin`. A view may need a later one."""
    while parts:
        failures: dict[Part, SqlError] = {}
        for part in parts:
            try:
                _define(connection, database, part._replace(sql=part.sql.replace(origin, database.name)))
            except SqlError as error:
                if part.kind != "view":
                    raise InputError(f"The {part.kind} {part.name} cannot be copied: {error}.") from None
                failures[part] = error
        if len(failures) == len(parts):
            for part in parts:
                database.server.warn(f"Trials lack the view {part.name}: it is broken, or reads another database.")
            break
        parts = list(failures)
    connection.run("SET NAMES utf8mb4")
    connection.run(EXACT)


def _define(connection: Connection, database: Database, part: Part) -> None:
    # With another character set, the server would misread the statement.
    collation = f", collation_connection = {quote(part.collation)}" if part.collation else ""
    settings = f"SET sql_mode = '{part.sql_mode}'{collation}"
    connection.run(settings)
    try:
        connection.run(part.sql)
    except SqlError as error:
        if error.code != _NEEDS_SUPER or not part.sql.startswith(f"CREATE DEFINER=`{database.name}`@"):
            raise
        # With a binary log, only an administrator may store it. It still runs with its definer's rights.
        with database.server.as_user() as administrator:
            try:
                for statement in (f"USE {database.name}", settings, part.sql):
                    administrator.run(statement)
            except SqlError:
                raise SqlError(f"{error}. Set that variable on the server, or {USE_PRIVATE}") from None


def _hashing(table: str, columns: Iterable[Column]) -> str:
    """CHECKSUM TABLE adds up CRCs, which two rows that swap a value can leave the same."""
    cells = []
    for column in (each for each in columns if not each.computed):
        # The text of a FLOAT has only six digits.
        value = f"CAST({quote(column.name)}{' + 0e0' * (column.kind == 'real')} AS BINARY)"
        is_long = column.kind in ("blob", "json") or column.type_name.endswith("text")
        cells.append(f"IFNULL(SHA2({value}, 224), '-')" if is_long else f"IFNULL(HEX({value}), '-')")
    row = f"LEFT(SHA2(CONCAT_WS(',', {', '.join(cells)}), 224), 15)"
    return f"COUNT(*), SUM(CAST(CONV({row}, 16, 10) AS UNSIGNED)) FROM {quote(table)}"
