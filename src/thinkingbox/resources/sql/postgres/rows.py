"""An image's rows. Those of a large table are read only once a trial has written to it and it is to be graded."""

import threading
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

from thinkingbox.diff.delta import Cells
from thinkingbox.diff.schema import Schema
from thinkingbox.resources.sql.postgres.catalog import LARGE_OBJECTS
from thinkingbox.resources.sql.postgres.server import Connection
from thinkingbox.resources.sql.schema import column_list

LARGEST_READ_AT_ONCE = 128 << 10
"""In bytes on disk."""
_SIZES = """
SELECT relkind = 'p', coalesce((SELECT sum(pg_table_size(relid)) FROM pg_partition_tree(c.oid)), pg_table_size(c.oid))
FROM unnest($1::text[]) WITH ORDINALITY tables (name, place) JOIN pg_class c ON c.oid = name::regclass ORDER BY place
"""
_IS_POPULATED = "SELECT relispopulated FROM pg_class WHERE oid = $1::regclass"
_VERSIONS = "SELECT count(*), sum(hashtextextended(concat(tableoid, ctid, xmin), 0)) FROM {}"
"""A clone's rows keep their places and the transactions that wrote them, until they are written again."""


class Rows:
    def __init__(self, connection: Connection, schema: Schema) -> None:
        self._schema = schema
        self.own: dict[str, str] = {}
        """How a statement names each table's own rows."""
        self._rows: dict[str, list[Cells]] = {}
        self._versions: dict[str, Any] = {}
        self._reading = threading.Lock()
        if LARGE_OBJECTS.name in schema:
            self.own[LARGE_OBJECTS.name] = LARGE_OBJECTS.sql
            self._rows[LARGE_OBJECTS.name] = self._read(LARGE_OBJECTS.name, connection)
        tables = [table for table in schema.values() if table.name not in self.own]
        sizes = connection.execute(_SIZES, [[table.sql for table in tables]]).fetchall()
        for table, (is_partitioned, size) in zip(tables, sizes, strict=True):
            # The rows of a table that inherits from this one are its own.
            self.own[table.name] = table.sql if is_partitioned else f"ONLY {table.sql}"
            if size > LARGEST_READ_AT_ONCE:
                self._versions[table.name] = self._version(table.name, connection)
            else:
                self._rows[table.name] = self._read(table.name, connection)
        self.held = sum(map(len, self._rows.values()))

    def then_and_now(
        self, name: str, connection: Connection, image: Callable[[], AbstractContextManager[Connection]]
    ) -> tuple[list[Cells], list[Cells]] | None:
        """The table's rows in the image and in a copy. None if it is known to be untouched."""
        if name in self._versions and self._versions[name] == self._version(name, connection):
            return None
        now = self._read(name, connection)
        with self._reading:
            if name not in self._rows:
                with image() as original:
                    self._rows[name] = self._read(name, original)
        return self._rows[name], now

    def _version(self, name: str, connection: Connection) -> Any:
        if not self._is_readable(name, connection):
            return None
        return connection.execute(_VERSIONS.format(self.own[name])).fetchone()

    def _is_readable(self, name: str, connection: Connection) -> bool:
        """A materialized view that has never been refreshed is not, and has no rows."""
        table = self._schema[name]
        return not table.is_view or connection.execute(_IS_POPULATED, [table.sql]).fetchone() == (True,)

    def _read(self, name: str, connection: Connection) -> list[Cells]:
        if not self._is_readable(name, connection):
            return []
        table = self._schema[name]
        rows = connection.execute(f"SELECT {column_list(table)} FROM {self.own[name]}").fetchall()
        has_arrays = any(column.kind == "other" for column in table.columns.values())
        return list(map(_frozen, rows)) if has_arrays else rows


def _frozen(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return tuple(map(_frozen, value))
    return value if value.__hash__ else str(value)
