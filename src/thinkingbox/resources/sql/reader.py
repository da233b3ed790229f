"""Reading a few rows of a user's database while it is in use. Unlike a `Source`, a reader copies and makes nothing."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from thinkingbox.diff.delta import Cells
from thinkingbox.diff.schema import Column, Schema, Table

LONGEST_SECONDS = 60
"""For one query on a server."""


@dataclass(frozen=True)
class Reader:
    """All its queries are in one read-only transaction."""

    schema: Schema
    before_rows: str
    """A script that makes the tables."""
    after_rows: str
    """One that makes what would act on the rows as they are loaded, such as triggers."""
    query: Callable[[str, Sequence[Any]], list[Cells]]
    quote: Callable[[str], str]
    selected: Callable[[Column], str]

    def rows(self, table: Table, where: Mapping[str, Sequence[Any]], most: int) -> list[dict[str, Any]]:
        """Those in which each of these columns has one of its values, from the highest key down."""
        columns = [column for column in table.columns.values() if not column.computed or column.name in table.key]
        tests = [f"{self.quote(name)} IN ({', '.join('?' * len(values))})" for name, values in where.items()]
        statement = f"SELECT {', '.join(map(self.selected, columns))} FROM {table.sql} t"
        statement += f" WHERE {' AND '.join(tests)}" if tests else ""
        statement += f" ORDER BY {', '.join(f't.{self.quote(name)} DESC' for name in table.key)}" if table.key else ""
        found = self.query(f"{statement} LIMIT {most}", [value for values in where.values() for value in values])
        return [{column.name: cell for column, cell in zip(columns, row, strict=True)} for row in found]
