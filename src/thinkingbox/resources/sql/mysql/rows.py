"""Writing to a copy on MySQL: parameters, seed rows, and the experiments that show how a reference behaves."""

import math
import re
from collections.abc import Sequence
from datetime import timedelta
from decimal import Decimal
from typing import Any

from thinkingbox.diff.schema import Table
from thinkingbox.resources.sql.errors import SqlError, Violation
from thinkingbox.resources.sql.mysql.catalog import ForeignKey, Part, read_foreign_keys
from thinkingbox.resources.sql.mysql.connection import Connection
from thinkingbox.resources.sql.mysql.statements import pieces_of
from thinkingbox.resources.sql.mysql.syntax import Utc, quote

_BATCH_CHARACTERS = 1 << 18
_BITS = {"tinyint": 8, "smallint": 16, "mediumint": 24, "int": 32}


def bound(connection: Connection, statement: str, parameters: Sequence[Any]) -> str:
    """The driver has no parameters of the server's, and escapes them as the session's mode requires."""
    if not parameters:
        return statement
    first, *rest = pieces_of(statement)
    if len(rest) != len(parameters):
        raise SqlError(f"the statement has {len(rest)} marks for {len(parameters)} parameters")
    return first + "".join(
        f"{literal(connection, value)} {piece}" for value, piece in zip(parameters, rest, strict=True)
    )


def literal(connection: Connection, value: Any) -> str:
    if isinstance(value, float | Decimal) and not math.isfinite(value):
        raise Violation(f"MySQL cannot store {value}")
    if isinstance(value, Utc):
        return f"CONVERT_TZ('{value}', '+00:00', @@session.time_zone)"
    return connection.literal(
        value if value is None or isinstance(value, int | float | Decimal | bytes) else str(value)
    )


def insert(connection: Connection, table: str, columns: str, rows: Sequence[str]) -> None:
    """Each row is a list of literals."""
    first, size = 0, 0
    for end, row in enumerate(rows, 1):
        size += len(row)
        if size > _BATCH_CHARACTERS or end == len(rows):
            connection.run(f"INSERT INTO {table} ({columns}) VALUES ({'), ('.join(rows[first:end])})")
            first, size = end, 0


class Seeding:
    """For one transaction. MySQL cannot put off foreign keys, so they are turned off and checked at the end."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._keys = [key for key in read_foreign_keys(connection) if key.parent]
        self._orphans: dict[int, int] = {}
        """For the keys of each table that was written, how many there were before."""
        modes = "CONCAT_WS(',', NULLIF(@@sql_mode, ''), 'STRICT_ALL_TABLES', 'NO_AUTO_VALUE_ON_ZERO')"
        connection.run(f"SET foreign_key_checks = 0, sql_mode = {modes}")

    def load(self, table: str, columns: str, rows: Sequence[Sequence[Any]]) -> None:
        for at, key in enumerate(self._keys):
            if quote(key.table) == table and at not in self._orphans:
                self._orphans[at] = self._count_orphans(key)
        written = [", ".join(literal(self._connection, value) for value in row) for row in rows]
        insert(self._connection, table, columns, written)

    def check_foreign_keys(self) -> None:
        for at, before in self._orphans.items():
            if self._count_orphans(key := self._keys[at]) > before:
                columns = ", ".join(own for own, _ in key.columns)
                raise Violation(f"a foreign key fails: {key.table} ({columns}) refers to no row of {key.parent}")

    def _count_orphans(self, key: ForeignKey) -> int:
        given = " AND ".join(f"c.{quote(own)} IS NOT NULL" for own, _ in key.columns)
        same = " AND ".join(f"c.{quote(own)} = p.{quote(its)}" for own, its in key.columns)
        parent = f"SELECT 1 FROM {quote(key.parent or '')} p WHERE {same}"
        orphans = f"SELECT COUNT(*) FROM {quote(key.table)} c WHERE {given} AND NOT EXISTS ({parent})"
        return int(self._connection.rows(orphans)[0][0])


def move_counter(connection: Connection, parts: list[Part], table: Table, name: str, at: int, jump: int) -> None:
    """By no more than half of the room that the column's type has left."""
    declared = table.columns[name].type_name
    most = 1 << (_BITS.get(re.split(r"\W", declared)[0], 64) - ("unsigned" not in declared))
    [sql] = [part.sql for part in parts if part.kind == "table" and part.name == table.name]
    line = next((each for each in sql.split("\n") if each.startswith(f"  {quote(name)} ")), "")
    if " AUTO_INCREMENT" in line:
        connection.run(f"ALTER TABLE {table.sql} AUTO_INCREMENT = {at + min(jump, (most - at) // 2)}")
    elif sequence := re.search(r"nextval\((`.+?`)\)", line):
        [(at,)] = connection.rows(f"SELECT NEXTVAL({sequence[1]})")
        connection.run(f"DO SETVAL({sequence[1]}, {at + min(jump, (most - at) // 2)})")


def shift_times(connection: Connection, table: Table, by: timedelta, days: timedelta) -> None:
    steps = {"timestamp": f"{by.total_seconds():.0f} SECOND", "date": f"{days.days} DAY"}
    # A zero date stays.
    moved = [
        f"{quote(name)} = COALESCE({quote(name)} + INTERVAL {steps[column.kind]}, {quote(name)})"
        for name, column in table.columns.items()
        if column.kind in steps and not column.computed
    ]
    if moved:
        connection.run(f"UPDATE {table.sql} SET {', '.join(moved)}")
