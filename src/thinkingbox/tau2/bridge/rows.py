"""A database, which is a pydantic model, as rows. Only those that changed need then be hashed or sent."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from pydantic import BaseModel
from pydantic_core import to_json

Place = tuple[str, str | int]
"""A table, and a row's key or index."""
Rows = dict[Place, list[Any] | None]
"""Each row in a list of its own, and None for one that was deleted."""


class Watched(dict[Any, Any]):
    """A table that notes which rows it has handed out, since no other can have changed.

    In a fork, merely reading a row copies its pages, so that reading them all would be most of a trial's cost.
    """

    def __init__(self, rows: Mapping[Any, Any]) -> None:
        super().__init__(rows)
        self.reached: set[Any] | None = set()
        """None stands for all."""

    def __iter__(self) -> Iterator[Any]:
        # With this defined, `dict(table)` and `**table` too go through `__getitem__`.
        return super().__iter__()


def _noting(name: str, *, by_key: bool) -> Callable[..., Any]:
    method = getattr(dict, name)

    def noted(table: Watched, *given: Any, **options: Any) -> Any:
        if not by_key:
            table.reached = None
        elif table.reached is not None:
            table.reached.add(given[0])
        return method(table, *given, **options)

    return noted


for _name in ("__getitem__", "__setitem__", "__delitem__", "get", "pop", "setdefault"):
    setattr(Watched, _name, _noting(_name, by_key=True))
for _name in ("values", "items", "copy", "clear", "update", "popitem", "__or__", "__ror__", "__ior__"):
    setattr(Watched, _name, _noting(_name, by_key=False))


def watched(db: BaseModel) -> BaseModel:
    for name, table in db:
        if type(table) is dict and table and all(isinstance(row, BaseModel) for row in table.values()):
            vars(db)[name] = Watched(table)
    return db


def _tables(dump: Mapping[str, Any]) -> Iterator[tuple[str, Mapping[Any, Any]]]:
    for name, table in dump.items():
        if isinstance(table, list):
            yield name, dict(enumerate(table))
        elif isinstance(table, dict) and table.keys() == {"data", "notes"}:
            yield name, table["data"]
            yield f"{name}.notes", {name: table["notes"]}
        elif isinstance(table, dict) and all(isinstance(row, dict) for row in table.values()):
            yield name, table
        else:
            yield name, {name: table}


def _text(row: Any) -> bytes:
    # Not `==`, to which 5 and 5.0 are alike. To τ²-bench's hash they are not.
    return to_json(row, fallback=str)


class Start:
    """A database as it was loaded."""

    def __init__(self, db: BaseModel | None = None) -> None:
        self._rows = dict(_tables(db.model_dump() if db else {}))
        self._texts = {name: {key: _text(row) for key, row in rows.items()} for name, rows in self._rows.items()}

    def row(self, place: Place) -> list[Any] | None:
        rows = self._rows.get(place[0], {})
        return [rows[place[1]]] if place[1] in rows else None

    def changed_in(self, db: BaseModel) -> Rows:
        """Also rows that are only written in another order."""
        reached = {name: each.reached for name, each in db if isinstance(each, Watched) and each.reached is not None}
        parts = {
            name: {key: vars(db)[name][key] for key in keys if key in vars(db)[name]} for name, keys in reached.items()
        }
        now = dict(_tables(db.model_copy(update=parts).model_dump()))
        changed: Rows = {}
        for name in now.keys() | self._texts.keys():
            rows, texts = now.get(name, {}), self._texts.get(name, {})
            changed |= {(name, key): [row] for key, row in rows.items() if _text(row) != texts.get(key)}
            changed |= {(name, key): None for key in reached.get(name, texts) if key in texts and key not in rows}
        return changed

    def tables(self, changed: Rows, places: Iterable[Place], prefix: str) -> dict[str, list[Any]]:
        """These places after those changes. Each row begins with its key."""
        tables: dict[str, list[Any]] = {}
        for place in places:
            name, key = place
            rows = tables.setdefault(prefix + name, [])
            for row in changed.get(place, self.row(place)) or ():
                columns = row if isinstance(row, dict) else {"value": row}
                if isinstance(key, str):
                    named = (column for column, cell in columns.items() if cell == key)
                    columns = {next(named, "key"): key} | columns
                rows.append(columns)
        return tables
