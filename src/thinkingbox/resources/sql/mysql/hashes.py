"""Hashes of a table's rows, which the server works out: of them all, or of each bucket that their keys fall into."""

import re
from collections.abc import Collection, Mapping

from thinkingbox.diff.delta import Cells
from thinkingbox.diff.schema import Column
from thinkingbox.resources.sql.mysql.catalog import Part
from thinkingbox.resources.sql.mysql.connection import Connection
from thinkingbox.resources.sql.mysql.syntax import quote

Hash = tuple[int, int]
"""How many rows there are, and the sum of their hashes."""
Buckets = Collection[int] | None
"""None is the whole table."""

_BUCKETS = 128
_TABLES_AT_ONCE = 50


class Hashing:
    """Of one table. CHECKSUM TABLE adds up CRCs, which two rows that swap a value can leave the same."""

    def __init__(self, part: Part, columns: Collection[Column]) -> None:
        self._table = quote(part.name)
        key = re.search(r"(?m)^  PRIMARY KEY .*", part.sql)
        is_innodb = part.kind == "table" and bool(re.search(r"(?m)^\) ENGINE=InnoDB\b", part.sql))
        self.is_plain = is_innodb and not re.search(r"(?m)^  (FULLTEXT|SPATIAL|VECTOR) KEY ", part.sql)
        """Rows that have come and gone leave no trace in what a query gives, but for the order of those with no key."""
        self.has_key = bool(key)
        stored = [each for each in columns if not each.computed]
        keys = [each for each in stored if key and quote(each.name) in key[0]] or stored
        self._cells = ", ".join(map(_cell, stored))
        self._bucket = f"CRC32(CONCAT_WS(',', {', '.join(map(_bytes, keys))})) % {_BUCKETS}"
        self.whole = f"COUNT(*), {_sum(self._cells)} FROM {self._table}"

    def where(self, buckets: Buckets) -> str:
        return "" if buckets is None else f" WHERE {self._bucket} IN ({', '.join(map(str, buckets))})"

    def by_bucket(self, connection: Connection, buckets: Buckets = None) -> dict[int, Hash]:
        found = connection.rows(f"SELECT {self._bucket}, {self.whole}{self.where(buckets)} GROUP BY 1")
        return {bucket: (count, int(total)) for bucket, count, total in found}

    def in_order(self, connection: Connection) -> object:
        numbered = f"SELECT CONCAT_WS(',', ROW_NUMBER() OVER (), {self._cells}) AS r FROM {self._table} USE INDEX ()"
        return connection.rows(f"SELECT {_sum('r')} FROM ({numbered}) numbered")


def in_unions(connection: Connection, queries: Mapping[str, str]) -> dict[str, Cells]:
    """The one row of each query, which is given without its SELECT."""
    names, found = list(queries), dict[str, Cells]()
    for at in range(0, len(names), _TABLES_AT_ONCE):
        some = names[at : at + _TABLES_AT_ONCE]
        union = " UNION ALL ".join(f"SELECT {number}, {queries[name]}" for number, name in enumerate(some))
        found |= {some[row[0]]: row[1:] for row in connection.rows(union)}
    return found


def _sum(cells: str) -> str:
    return f"SUM(CAST(CONV(LEFT(SHA2(CONCAT_WS(',', {cells}), 224), 15), 16, 10) AS UNSIGNED))"


def _cell(column: Column) -> str:
    is_long = column.kind in ("blob", "json") or column.type_name.endswith("text")
    return f"IFNULL(SHA2({_bytes(column)}, 224), '-')" if is_long else f"IFNULL(HEX({_bytes(column)}), '-')"


def _bytes(column: Column) -> str:
    """The text of a FLOAT has only six digits."""
    return f"CAST({quote(column.name)}{' + 0e0' * (column.kind == 'real')} AS BINARY)"
