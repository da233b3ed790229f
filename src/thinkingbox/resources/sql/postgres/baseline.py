"""What a PostgreSQL image holds, and how a copy differs from it. Making and closing copies is left to `copies`."""

from collections.abc import Callable, Collection, Mapping

import psycopg

from thinkingbox.diff.delta import Definitions, Delta
from thinkingbox.diff.schema import Schema
from thinkingbox.resources.sql.postgres.catalog import read_definitions
from thinkingbox.resources.sql.postgres.errors import translated
from thinkingbox.resources.sql.postgres.rows import Blocks, Opener, Rows, note_shapes
from thinkingbox.resources.sql.postgres.sequences import Sequences
from thinkingbox.resources.sql.postgres.server import Connection

_OWN_FILES = "SELECT relfilenode::text FROM pg_class WHERE oid >= 16384"


class Baseline:
    def __init__(
        self, connection: Connection, schema: Schema, definitions: Definitions, opened: Opener, *, has_files: bool
    ) -> None:
        self.schema, self.definitions = schema, definitions
        self.rows = Rows(connection, schema, opened, has_files=has_files)
        self.sequences = Sequences(connection)
        self._own_files = {number for (number,) in connection.execute(_OWN_FILES)}
        """Those that are not the catalog's."""

    def delta(
        self,
        reading: Opener,
        list_written: Callable[[], Mapping[str, Callable[[], Blocks]] | None],
        skip: Collection[str],
        moved_to: dict[str, int],
    ) -> Delta:
        """`reading` is a transaction on a connection to the copy, which outlasts it."""
        delta = Delta(dialect="postgres")
        with reading() as connection:
            # After the transaction's first query, so that it covers all that the transaction sees.
            written = list_written()
            is_same = written is not None and written.keys() <= self._own_files
            unread = {*skip} if is_same else note_shapes(connection, self.schema, delta, skip)
            graded = [name for name in self.schema if name not in unread]
            try:
                for name, *rows in self.rows.differing(connection, graded, written, has_same_catalog=is_same):
                    delta.note_rows(name, *rows)
                moved = written if is_same else None
                taken = list(self.sequences.collisions(connection, delta.rows, unread, moved_to, moved))
            except psycopg.ProgrammingError as error:
                # The image was read by the same statements, so only what was done to the copy can make them wrong.
                return Delta(damage=str(translated(error, connection)))
        if not is_same:
            delta.note_definitions(self.definitions, read_definitions(connection), skip)
        delta.redefined |= {(table, f"next value of {name}"): ("unused", "already used") for table, name in taken}
        return delta
