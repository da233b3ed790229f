"""A database's dump as rows, so that only those that changed need be hashed or sent."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from pydantic_core import to_json

Place = tuple[str, str | int]
"""A table, and a row's key or index."""
Rows = dict[Place, list[Any] | None]
"""Each row in a list of its own, and None for one that was deleted."""


def _tables(dump: Mapping[str, Any]) -> Iterator[tuple[str, Mapping[Any, Any]]]:
    for name, table in dump.items():
        if isinstance(table, list):
            yield name, dict(enumerate(table))
        elif isinstance(table, dict) and isinstance(table.get("data"), dict):
            yield name, table["data"]
            yield f"{name}.about", {name: {key: value for key, value in table.items() if key != "data"}}
        elif isinstance(table, dict) and all(isinstance(row, dict) for row in table.values()):
            yield name, table
        else:
            yield name, {name: table}


def _text(row: Any) -> bytes:
    # Not `==`, to which 5 and 5.0 are alike. To τ²-bench's hash they are not.
    return to_json(row, fallback=str)


class Start:
    """A database as it was loaded."""

    def __init__(self, dump: Mapping[str, Any]) -> None:
        self.rows = {(name, key): row for name, table in _tables(dump) for key, row in table.items()}
        self._texts = {place: _text(row) for place, row in self.rows.items()}

    def changed_in(self, dump: Mapping[str, Any]) -> Rows:
        """Also rows that are only written in another order."""
        now = {(name, key): row for name, table in _tables(dump) for key, row in table.items()}
        changed: Rows = {place: [row] for place, row in now.items() if _text(row) != self._texts.get(place)}
        return changed | dict.fromkeys(self._texts.keys() - now.keys())

    def tables(self, changed: Rows, places: Iterable[Place], prefix: str) -> dict[str, list[Any]]:
        """These places after those changes. Each row begins with its key."""
        tables: dict[str, list[Any]] = {}
        for place in places:
            name, key = place
            rows = tables.setdefault(prefix + name, [])
            for row in changed.get(place, [self.rows[place]] if place in self.rows else None) or ():
                columns = row if isinstance(row, dict) else {"value": row}
                if isinstance(key, str):
                    named = (column for column, cell in columns.items() if cell == key)
                    columns = {next(named, "key"): key} | columns
                rows.append(columns)
        return tables
