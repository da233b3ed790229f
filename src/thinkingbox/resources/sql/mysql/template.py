"""MySQL cannot clone a database, so a copy is made from a template's statements and rows.

Making tables is the slow part. A database that a trial is done with is therefore kept, and in the next trial's hands
only what differs from the template is made again. One whose definitions were changed is dropped.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from thinkingbox.core.errors import Fault, InputError
from thinkingbox.diff.schema import Column
from thinkingbox.resources.sql.errors import SqlError
from thinkingbox.resources.sql.mysql.catalog import Part, read_columns, read_options, read_parts, read_table
from thinkingbox.resources.sql.mysql.connection import Connection
from thinkingbox.resources.sql.mysql.hashes import Buckets, Hash, Hashing, in_unions
from thinkingbox.resources.sql.mysql.server import EXACT, USE_PRIVATE, Database, Server
from thinkingbox.resources.sql.mysql.stamps import Stamps
from thinkingbox.resources.sql.mysql.syntax import quote
from thinkingbox.resources.sql.recent import RecentReads

Hashes = dict[str, Hash]

LARGEST_WHOLE = 1000
"""In rows. A larger table is compared and put back by buckets, and is quicker to make again than to empty."""
_MOST_SPARES = 64
_MOST_BUCKETS = 24
_NEEDS_SUPER = 1419


@dataclass(eq=False)
class Built:
    """A database, and its parts as the server gave them when they were new. MySQL spells them anew each time."""

    database: Database
    parts: list[Part] = field(default_factory=list)
    options: str = ""
    hashes: Hashes = field(default_factory=dict)
    stamps: Stamps = field(default_factory=Stamps)
    """From when it was last handed out, with those parts and hashes."""


class Blueprint:
    """How to make the parts of a database. Templates that differ only in their rows share one."""

    def __init__(self, connection: Connection, name: str, parts: list[Part]) -> None:
        """`name` is that of the database and of the definer in the statements."""
        self.name, self.parts = name, parts
        self.columns = read_columns(connection, parts)
        self.spares: list[Built] = []
        self.hashing = {part.name: Hashing(part, self.columns[part.name].values()) for part in parts if part.has_rows}
        self.exchangeable = _exchangeable(parts, self.columns)
        # The history of such a table is out of sight.
        self._is_reusable = not any("SYSTEM VERSIONING" in part.sql for part in parts)

    def hashes(self, connection: Connection, tables: Iterable[str] | None = None) -> Hashes:
        queries = {name: self.hashing[name].whole for name in (self.columns if tables is None else tables)}
        return {name: (count, int(total or 0)) for name, (count, total) in in_unions(connection, queries).items()}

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
        kept: Mapping[str, Buckets] | None = None,
    ) -> None:
        """Make these tables, with the rows that they have in `origin` and no triggers.

        Of those `kept`, the rows in these buckets are replaced instead.
        """
        where = {table: self.hashing[table].where(buckets) for table, buckets in (kept or {}).items()}
        with database.entered() as connection:
            for part in self.parts:
                if part.table in where:
                    connection.run(f"DROP TRIGGER {quote(part.name)}")
            for part in self.parts:
                if part.kind == "table" and part.name in where:
                    connection.run(f"DELETE FROM {quote(part.name)}{where[part.name]}")
                elif part.has_rows and part.name in tables:
                    connection.run(f"DROP TABLE IF EXISTS {quote(part.name)}")
                    connection.run(part.counting_from(counters.get(part.name)).replace(self.name, database.name))
        with database.server.as_user() as connection:
            # Or else reading would lock the rows.
            connection.run("SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED")
            for table in tables:
                names = ", ".join(quote(name) for name, column in self.columns[table].items() if not column.computed)
                rows = f"SELECT {names} FROM {quote(origin)}.{quote(table)} USE INDEX (){where.get(table, '')}"
                connection.run(f"INSERT INTO {database.name}.{quote(table)} ({names}) {rows}")


class Template:
    """A database that nobody writes to."""

    def __init__(self, database: Database, blueprint: Blueprint, counters: dict[str, int], hashes: Hashes) -> None:
        self.database, self.blueprint, self.counters, self.hashes = database, blueprint, counters, hashes
        self.server: Server = database.server
        self.reads = RecentReads(database.entered)

    def known(self, connection: Connection, built: Built, stamps: Stamps, tables: Iterable[str]) -> Hashes:
        """The hashes of those of these tables which need not be read."""
        return stamps.hashes(connection, built.stamps, built.hashes, set(tables) - self.blueprint.exchangeable)

    def differing(self, connection: Connection, known: Hashes, tables: Collection[str]) -> dict[str, Buckets]:
        """Where the rows of these tables are not the template's, in the database in use. Some hashes are `known`."""
        large = {name for name in tables if self.hashes[name][0] > LARGEST_WHOLE}
        hashes = known | self.blueprint.hashes(connection, [t for t in tables if t not in known and t not in large])
        found: dict[str, Buckets] = {}
        for name in (each for each in tables if hashes.get(each) != self.hashes[each]):
            if name not in large:
                found[name] = None
            elif others := self.blueprint.hashing[name].by_bucket(connection).items() ^ self._buckets(name).items():
                buckets = frozenset(bucket for bucket, _ in others)
                found[name] = buckets if len(buckets) <= _MOST_BUCKETS else None
        return found

    def _buckets(self, table: str) -> dict[int, Hash]:
        return self.reads.get(("buckets", table), self.blueprint.hashing[table].by_bucket)

    def copy(self) -> Built:
        with self.server.filling:
            while built := self._spare():
                with suppress(SqlError):
                    if self._restored(built):
                        return built
                built.database.drop()
            built = Built(Database(self.server, self.blueprint.parts[0].collation))
            try:
                with built.database.entered() as connection:
                    others = [part for part in self.blueprint.parts[1:] if not part.has_rows]
                    self._make(connection, built.database, self.hashes, others, {})
                    built.parts, _ = read_parts(connection)
                    built.options = read_options(connection, built.database.name)
                    built.hashes, built.stamps = self.hashes, Stamps(connection)
                return built
            except BaseException:
                built.database.drop()
                raise

    def _spare(self) -> Built | None:
        with suppress(IndexError):
            return self.blueprint.spares.pop()
        return None

    def _restored(self, built: Built) -> bool:
        database, hashing = built.database, self.blueprint.hashing
        with database.entered(f"{EXACT}, lock_wait_timeout = 2") as connection:
            _refuse_if_locked(connection, built.parts)
            stamps = Stamps(connection)
            parts, counters = stamps.parts(connection, built.stamps, built.parts)
            if (parts, read_options(connection, database.name)) != (built.parts, built.options):
                return False
            known = self.known(connection, built, stamps, self.hashes)
            stale = self._stale(connection, known, is_ours=built.hashes is self.hashes)
            kept = {
                name: buckets
                for name, buckets in stale.items()
                if hashing[name].is_plain and (buckets or self.hashes[name][0] <= LARGEST_WHOLE)
            }
            if stale:
                self._make(connection, database, stale, [p for p in self.blueprint.parts if p.table in stale], kept)
            moved = {name for name in self.hashes if counters.get(name) != self.counters.get(name)}
            for part in (each for each in parts if each.kind == "table" and (each.name in moved or each.name in stale)):
                if (wanted := (part, self.counters.get(part.name, 1))) != read_table(connection, part.name):
                    connection.run(f"ALTER TABLE {quote(part.name)} AUTO_INCREMENT = {wanted[1]}")
                    if read_table(connection, part.name) != wanted:
                        return False
            # What we have changed since has other stamps by now, and will be read again.
            built.hashes, built.stamps = self.hashes, stamps
            return True

    def _stale(self, connection: Connection, known: Hashes, *, is_ours: bool) -> dict[str, Buckets]:
        """What is to be put back, so that rows also come in the order in which a new copy gives them."""
        hashing = self.blueprint.hashing
        stale: dict[str, Buckets] = dict.fromkeys(t for t in self.hashes if not hashing[t].is_plain and t not in known)
        stale |= self.differing(connection, known, [name for name in self.hashes if name not in stale])
        for name in (each for each in self.hashes if not hashing[each].has_key):
            # Another template may have had the same rows in another order.
            order, is_unsure = hashing[name].in_order, self.hashes[name][0] > 1 and not (is_ours and name in known)
            if name in stale or (is_unsure and order(connection) != self.reads.get(("order", name), order)):
                stale[name] = None
        return stale

    def _make(
        self,
        connection: Connection,
        database: Database,
        tables: Collection[str],
        parts: list[Part],
        kept: Mapping[str, Buckets],
    ) -> None:
        self.blueprint.fill(database, self.database.name, self.counters, tables, kept)
        whole = self.blueprint.hashes(connection, [table for table in tables if not kept.get(table)])
        for table in tables:
            if buckets := kept.get(table):
                wanted = {bucket: found for bucket, found in self._buckets(table).items() if bucket in buckets}
                is_right = self.blueprint.hashing[table].by_bucket(connection, buckets) == wanted
            else:
                is_right = whole[table] == self.hashes[table]
            if not is_right:
                raise SqlError(f"the rows of {table} did not come out as they are in the world")
        define(connection, database, parts, self.blueprint.name)


def _exchangeable(parts: list[Part], columns: Mapping[str, Mapping[str, Column]]) -> set[str]:
    """EXCHANGE PARTITION gives a table the rows and the stamp of one with like columns, unless it has a foreign key."""
    shapes = {name: tuple(each.type_name for each in own.values()) for name, own in columns.items()}
    counts = Counter(shapes.values())
    linked = {part.name for part in parts if re.search(r"(?m)^  CONSTRAINT `[^`]+` FOREIGN KEY ", part.sql)}
    return {name for name, shape in shapes.items() if counts[shape] > 1} - linked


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
