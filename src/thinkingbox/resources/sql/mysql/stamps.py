"""Telling which of a database's tables nobody has touched, without reading them.

MariaDB notes for each InnoDB table the second in which it was last defined or renamed, and that of the last commit
which wrote to it, be it through a trigger or a cascade. No login can set these. MySQL does not note every change of
definition, so there all tables are read.
"""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from thinkingbox.resources.sql.mysql.catalog import Part, read_parts
from thinkingbox.resources.sql.mysql.connection import Connection
from thinkingbox.resources.sql.mysql.hashes import Hash, in_unions
from thinkingbox.resources.sql.mysql.syntax import quote

_STAMPS = """
SELECT table_name, create_time, update_time, auto_increment, SYSDATE(6) - INTERVAL 1.1 SECOND
FROM information_schema.tables
WHERE table_schema = DATABASE() AND table_type = 'BASE TABLE' AND engine = 'InnoDB'
    AND create_options NOT LIKE '%partitioned%' AND @@version LIKE '%MariaDB%' AND @@version_compile_os LIKE '%linux%'
"""


class _Stamp(NamedTuple):
    """A time is empty if the server has forgotten it, or if another change could still get the same."""

    defined: str
    written: str
    counter: int


class Stamps:
    """A database's, at one time."""

    def __init__(self, connection: Connection | None = None) -> None:
        self._of = {
            table: _Stamp(defined * (defined < past), written * (written < past), int(counter or 1))
            for table, defined, written, counter, past in (connection.texts(_STAMPS) if connection else ())
        }

    def parts(self, connection: Connection, then: "Stamps", parts: list[Part]) -> tuple[list[Part], dict[str, int]]:
        """As `read_parts`, given what they were `then`."""
        same = self._defined_as(then)
        # A foreign key follows its parent to a new name.
        parents = [
            f"REFERENCES {quote(part.name)} (" for part in parts if part.kind == "table" and part.name not in same
        ]
        known = {
            part.name: (part, self._of[part.name].counter)
            for part in parts
            if part.kind == "table" and part.name in same and not any(each in part.sql for each in parents)
        }
        return read_parts(connection, known)

    def hashes(
        self, connection: Connection, then: "Stamps", hashes: Mapping[str, Hash], tables: Collection[str]
    ) -> dict[str, Hash]:
        """Of the `hashes` that these tables had `then`, those which certainly still hold."""
        same = self._defined_as(then).intersection(tables, hashes)
        unwritten = {name for name in same if self._of[name].written == then._of[name].written != ""}
        # TRUNCATE leaves no stamp, and a table that has always been empty has none.
        asked = [name for name in same if name in unwritten or not hashes[name][0]]
        has_rows = in_unions(connection, {name: f"EXISTS (SELECT 1 FROM {quote(name)})" for name in asked})
        return {name: hashes[name] for name, (found,) in has_rows.items() if bool(found) == bool(hashes[name][0])}

    def _defined_as(self, then: "Stamps") -> set[str]:
        return {name for name in self._of.keys() & then._of if self._of[name].defined == then._of[name].defined != ""}
