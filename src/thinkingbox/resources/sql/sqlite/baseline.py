"""What a SQLite image holds, and how a copy differs from it. Making, sharing and closing copies is left to `copies`."""

import contextlib
import sqlite3
from collections.abc import Collection

from thinkingbox.core.errors import InputError
from thinkingbox.diff.delta import Cells, Definitions, Delta
from thinkingbox.diff.schema import Schema, Table
from thinkingbox.resources.sql.folders import Folder
from thinkingbox.resources.sql.sqlite.btree import ALL_ROWS, Span
from thinkingbox.resources.sql.sqlite.catalog import (
    contentless,
    read_columns,
    read_definitions,
    read_master,
    read_owners,
    read_roots,
)
from thinkingbox.resources.sql.sqlite.files import FILE, connect, written
from thinkingbox.resources.sql.sqlite.large import Original, WorkingFile
from thinkingbox.resources.sql.sqlite.rows import all_rows, differing_rows, indexed_words
from thinkingbox.resources.sql.sqlite.small import Pages

LARGEST_IN_MEMORY = 1 << 20


class Baseline:
    def __init__(
        self, schema: Schema, connection: sqlite3.Connection, folder: Folder | None, parent: "Baseline | None"
    ) -> None:
        self.schema = schema
        self.identity = object()
        """Whoever holds it does not keep the image alive."""
        self.size = _size(connection)
        self.file: Original | None = None
        self.rows: dict[str, list[Cells]] = {}
        self.pages: Pages | None = None
        self.page_size: int = connection.execute("PRAGMA page_size").fetchone()[0]
        self.master: list[Cells] = read_master(connection)
        self.definitions: Definitions
        self.contentless: set[str]
        if parent and parent.master == self.master:
            self.master, self.definitions, self.contentless = parent.master, parent.definitions, parent.contentless
        else:
            self.definitions = read_definitions(connection)
            self.contentless = contentless(self.definitions)
        if folder:
            connection.execute("PRAGMA journal_mode = DELETE")
        is_small = self.size <= LARGEST_IN_MEMORY
        if is_small and self.size:
            data = connection.serialize()
            owners = read_owners(connection) or {page: name for page, name, _ in self.master if page}
            self.pages = Pages(data, self.page_size, owners)
        for name, table in schema.items():
            if table.columns and (is_small or name in self.contentless):
                try:
                    self.rows[name] = self._read(connection, table)
                except sqlite3.Error as error:
                    raise InputError(f"its table {name} cannot be read ({error}), so it cannot be graded.") from None
        if not is_small:
            folder = folder or written(connection)
            roots = read_roots(connection)
            connection.close()
            with contextlib.closing(connect(folder.path / FILE)) as file:
                file.execute("PRAGMA journal_mode = WAL")
            self.file = Original(folder, self.page_size, roots, parent.file if parent else None)

    def _read(self, connection: sqlite3.Connection, table: Table) -> list[Cells]:
        """The table's rows in this image or a copy of it."""
        return (indexed_words if table.name in self.contentless else all_rows)(connection, table)

    def delta(
        self,
        connection: sqlite3.Connection,
        skip: Collection[str],
        file: WorkingFile | None = None,
        untouched: set[str] | None = None,
    ) -> Delta:
        """Of a copy. Its `file`, or the tables known to be `untouched`, spare reading the rest."""
        delta = Delta(dialect="sqlite")
        if self.file:
            connection.execute("ATTACH ? AS tb_seed", [f"{(self.file.folder.path / FILE).as_uri()}?immutable=1"])
        try:
            connection.execute("BEGIN")
            master = self.master if untouched and "sqlite_schema" in untouched else read_master(connection)
            if master != self.master:
                delta.note_shapes(self.schema, read_columns(connection), skip)
                delta.note_definitions(self.definitions, read_definitions(connection), skip)
            elif untouched is not None:
                skip = {*skip, *untouched}
            elif self.pages and _size(connection) <= LARGEST_IN_MEMORY:
                skip = {*skip, *self.pages.untouched(self.pages.touched_in(connection.serialize()))}
            spans = self._spans(connection, file, master) if file else {}
            for name, table in self.schema.items():
                if name in skip or name in delta.reshaped or not table.columns or spans.get(name) == []:
                    continue
                if name in self.rows:
                    delta.note_rows(name, self.rows[name], self._read(connection, table))
                else:
                    delta.note_rows(name, *differing_rows(connection, table, spans.get(name, [ALL_ROWS])))
        finally:
            connection.rollback()
            if self.file:
                connection.execute("DETACH tb_seed")
        return delta

    def _spans(self, connection: sqlite3.Connection, file: WorkingFile, master: list[Cells]) -> dict[str, list[Span]]:
        """The rowids outside which each of these tables is certainly the same. Of the others nothing is known."""
        assert self.file
        if connection.execute("PRAGMA main.page_size").fetchone() != (self.page_size,):
            return {}
        moved = {name for _, name, _ in set(self.master).difference(master)} if master != self.master else set()
        spans = {name: found for name, found in (file.spans(self.file) or {}).items() if name not in moved}
        for name in self.schema.keys() - self.file.roots.keys():
            # A virtual table keeps its rows in tables named after it, unless its `content` is another's.
            stores = [each for each in self.file.roots if each.startswith(f"{name}_")]
            is_own = f"{name}_content" in stores or f"{name}_node" in stores
            if is_own and not moved and all(spans.get(each) == [] for each in stores):
                spans[name] = []
        return spans


def _size(connection: sqlite3.Connection) -> int:
    return int(
        connection.execute("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size").fetchone()[0]
    )
