"""Finding the rows in which a copy differs from its image. Of a large table, only the blocks that differ are read."""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

from thinkingbox.diff.delta import Cells, Delta
from thinkingbox.diff.schema import Schema
from thinkingbox.resources.sql.postgres.catalog import LARGE_OBJECTS, read_schema
from thinkingbox.resources.sql.postgres.server import Connection
from thinkingbox.resources.sql.recent import RecentReads
from thinkingbox.resources.sql.schema import column_list

LARGEST_READ_AT_ONCE = 128 << 10
"""In bytes on disk."""
_MOST_BLOCKS = 512
_STORAGE = """
SELECT name, relkind = 'p', relispopulated, size, files, concat_ws(' ', ARRAY(
    SELECT (attnum, atttypid, attmissingval) FROM pg_attribute WHERE attrelid = ANY (parts) AND attnum > 0
        AND NOT attisdropped ORDER BY attrelid, attnum
), (SELECT md5(string_agg(oid || enumlabel, ',' ORDER BY oid)) FROM pg_enum), (
    SELECT md5(string_agg((attrelid, attnum, attisdropped)::text, ',' ORDER BY attrelid, attnum))
    FROM pg_attribute WHERE attrelid = ANY (ARRAY(
        SELECT typrelid FROM pg_type t, unnest(ARRAY[t.oid, typarray]) used WHERE typrelid >= 16384
            AND used IN (SELECT refobjid FROM pg_depend WHERE refclassid = 'pg_type'::regclass AND deptype = 'n')
    ))
))
FROM unnest($1::text[], $2::text[]) tables (name, sql) JOIN pg_class c ON c.oid = to_regclass(sql), LATERAL (
    SELECT array_agg(part), array_agg(concat(pg_relation_filenode(part)) ORDER BY part),
        sum(CASE WHEN $3 THEN pg_table_size(part) ELSE 0 END)
    FROM (SELECT c.oid UNION SELECT relid FROM pg_partition_tree(c.oid) WHERE relkind = 'p') tree (part)
) stored (parts, files, size)
"""
_BLOCK = "(ctid::text::point)[0]::bigint"
_VERSION = "sum(hashtidextended(ctid, (age(xmin) - (SELECT age('3'::xid)::bigint)) & 4294967295))"
"""A clone's rows keep their places and the transactions that wrote them, until they are written again."""

Blocks = frozenset[int] | None
"""None is all of them."""
Opener = Callable[[], AbstractContextManager[Connection]]


class _Storage(NamedTuple):
    """While it is the same, a row that was not written is in the same place, and reads the same."""

    is_populated: bool
    """A materialized view that has never been refreshed is not, and cannot be read."""
    files: list[str]
    layout: str
    """Its columns by number, and what enums and composite types there are."""


class Rows:
    """An image's. All is read with only pg_catalog on the search path."""

    def __init__(self, connection: Connection, schema: Schema, image: Opener, *, has_files: bool) -> None:
        self._schema, self._image = schema, RecentReads(image)
        self.own = {LARGE_OBJECTS.name: LARGE_OBJECTS.sql}
        """How a statement names each table's own rows."""
        self._storage: dict[str, _Storage] = {}
        self._small: dict[str, list[Cells]] = {}
        self._versions: dict[str, Any] = {}
        [(self._most_in_a_block,)] = connection.execute("SELECT current_setting('block_size')::int / 28")
        if LARGE_OBJECTS.name in schema:
            self._small[LARGE_OBJECTS.name] = self._read(connection, LARGE_OBJECTS.name)
        for name, is_partitioned, size, storage in self._stored(connection, schema, with_sizes=True):
            # The rows of a table that inherits from this one are its own.
            self.own[name] = schema[name].sql if is_partitioned else f"ONLY {schema[name].sql}"
            self._storage[name] = storage
            if size <= LARGEST_READ_AT_ONCE or not storage.is_populated:
                self._small[name] = self._read(connection, name) if storage.is_populated else []
            elif not has_files:
                self._versions[name] = self._version(connection, name)
        self.held = sum(map(len, self._small.values()))

    def differing(
        self,
        connection: Connection,
        names: Collection[str],
        written: Mapping[str, Callable[[], Blocks]] | None,
        *,
        has_same_catalog: bool,
    ) -> Iterator[tuple[str, list[Cells], list[Cells]]]:
        """For each table, rows of the image and of a copy that include all that differ.

        `written` has each relation whose files may differ, by its number. Without it, tables are scanned.
        """
        now = self._storage if has_same_catalog else {name: at for name, *_, at in self._stored(connection, names)}
        for name in names:
            if name == LARGE_OBJECTS.name:
                blocks: Blocks = frozenset() if has_same_catalog else None
            elif self._storage[name] != now.get(name):
                blocks = None
            elif written is None:
                blocks = None if name in self._small else self._scanned(connection, name)
            else:
                files = [written[file] for file in self._storage[name].files if file in written]
                blocks = None if files and name in self._small else _joined([find() for find in files])
            if blocks is None or blocks:
                blocks = blocks if blocks and len(blocks) <= _MOST_BLOCKS else None
                is_readable = name not in now or now[name].is_populated
                yield name, self._before(name, blocks), self._read(connection, name, blocks) if is_readable else []

    def _stored(
        self, connection: Connection, names: Collection[str], *, with_sizes: bool = False
    ) -> Iterator[tuple[str, bool, int, _Storage]]:
        tables = [name for name in names if name != LARGE_OBJECTS.name]
        found = connection.execute(_STORAGE, [tables, [self._schema[name].sql for name in tables], with_sizes])
        for name, is_partitioned, is_populated, size, files, layout in found.fetchall():
            yield name, is_partitioned, size, _Storage(is_populated, files, layout)

    def _version(self, connection: Connection, name: str) -> Any:
        return connection.execute(f"SELECT {_VERSION} FROM {self.own[name]}").fetchone()

    def _scanned(self, connection: Connection, name: str) -> frozenset[int]:
        if self._version(connection, name) == self._versions[name]:
            return frozenset()
        query = f"SELECT {_BLOCK}, {_VERSION} FROM {self.own[name]} GROUP BY 1"
        before = self._image.get(query, lambda image: image.execute(query).fetchall())
        return frozenset(block for block, _ in set(before) ^ set(connection.execute(query)))

    def _before(self, name: str, blocks: Blocks) -> list[Cells]:
        if name in self._small:
            return self._small[name]
        return self._image.get((name, blocks), lambda image: self._read(image, name, blocks))

    def _read(self, connection: Connection, name: str, blocks: Blocks = None) -> list[Cells]:
        table = self._schema[name]
        places = ",".join(
            f'"({block},{at + 1})"' for block in sorted(blocks or ()) for at in range(self._most_in_a_block)
        )
        where = f" WHERE ctid = ANY ('{{{places}}}')" if blocks else ""
        rows = connection.execute(f"SELECT {column_list(table)} FROM {self.own[name]}{where}").fetchall()
        has_arrays = any(column.kind == "other" for column in table.columns.values())
        return list(map(_frozen, rows)) if has_arrays else rows


def note_shapes(connection: Connection, before: Schema, delta: Delta, skip: Collection[str]) -> set[str]:
    """Returns the tables whose rows are not to be read."""
    schema = read_schema(connection)
    columns = {name: list(table.columns) for name, table in schema.items()}
    if LARGE_OBJECTS.name in before:
        columns[LARGE_OBJECTS.name] = list(LARGE_OBJECTS.columns)
    # A view that came, went or has other columns is a changed definition, which a reference may allow.
    views = {name for each in (before, schema) for name, table in each.items() if table.is_view}
    views = {name for name in views if name not in before or columns.get(name) != list(before[name].columns)}
    delta.note_shapes(before, columns, {*skip, *views})
    return {*skip, *views, *delta.reshaped}


def _joined(parts: list[Blocks]) -> Blocks:
    return None if None in parts else frozenset().union(*filter(None, parts))


def _frozen(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return tuple(map(_frozen, value))
    return value if value.__hash__ else str(value)
