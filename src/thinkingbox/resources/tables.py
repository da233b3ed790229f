"""An instance's state as plain tables, and how one such state differs from another."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

from thinkingbox.core.errors import InputError
from thinkingbox.core.jsonio import Json
from thinkingbox.diff import schema
from thinkingbox.diff.delta import Cells, Delta
from thinkingbox.diff.schema import Column, Kind, Place
from thinkingbox.diff.values import comparable, plain, stored


class Table(NamedTuple):
    columns: Sequence[str]
    rows: Sequence[Mapping[str, Any]]
    key: Sequence[str] = ()
    """The columns that tell a changed row from a deleted one and a new one."""
    kinds: Mapping[str, Kind] = {}
    """Of the columns that hold one sort of value, such as `"json"`."""
    paths: Collection[str] = ()
    """The columns in which `/` and `.` are never part of a random value."""


State = Mapping[str, Table]


class EditableRows(Protocol):
    """A filter is a value or a list of choices."""

    def where(self, /, **filters: Any) -> Sequence[Json]: ...

    def first(self, /, **filters: Any) -> Json | None: ...

    def insert(self, /, **values: Any) -> Json: ...

    def update_where(self, filters: Mapping[str, Any], /, **values: Any) -> Sequence[Json]: ...

    def delete_where(self, /, **filters: Any) -> Sequence[Json]: ...

    def refresh(self) -> None: ...


class Snapshot:
    def __init__(self, state: State) -> None:
        self.schema = {
            name: schema.Table(
                name,
                name,
                {
                    each: Column(
                        each, table.kinds.get(each, "other"), required=each in table.key, is_path=each in table.paths
                    )
                    for each in table.columns
                },
                tuple(table.key),
            )
            for name, table in state.items()
        }
        self._tables = {name: _Rows(self.schema[name], table.rows) for name, table in state.items()}

    def table(self, name: str) -> EditableRows:
        return self._tables[name]

    def column(self, place: Place) -> set[Any]:
        return {row[place[1]] for row in self._tables[place[0]].rows}

    def since(self, start: "Snapshot", skip: Collection[str]) -> Delta:
        delta = Delta()
        delta.note_shapes(start.schema, {name: list(table.columns) for name, table in self.schema.items()}, skip)
        for name in start.schema:
            if name not in skip and name not in delta.reshaped:
                delta.note_rows(name, start._tables[name].cells(), self._tables[name].cells())
        return delta


class _Rows:
    def __init__(self, table: schema.Table, rows: Sequence[Mapping[str, Any]]) -> None:
        self._table = table
        self.rows: list[Json] = []
        for row in rows:
            self.insert(**{name: row.get(name) for name in table.columns})

    def cells(self) -> list[Cells]:
        return [tuple(row.values()) for row in self.rows]

    def where(self, /, **filters: Any) -> list[Json]:
        wanted = {
            self._table.column(name).name: {_meaning(each) for each in (value if isinstance(value, list) else [value])}
            for name, value in filters.items()
        }
        return [row for row in self.rows if all(_meaning(row[name]) in choices for name, choices in wanted.items())]

    def first(self, /, **filters: Any) -> Json | None:
        return next(iter(self.where(**filters)), None)

    def insert(self, /, **values: Any) -> Json:
        for name in set(self._table.key) - values.keys():
            raise InputError(f"Only a database makes up keys. Give {self._table.name}.{name} a value, or anything().")
        self.rows.append({name: _cell(values.get(name), each.kind) for name, each in self._table.columns.items()})
        return self.rows[-1]

    def update_where(self, filters: Mapping[str, Any], /, **values: Any) -> list[Json]:
        for row in (found := self.where(**filters)):
            row.update({name: _cell(value, self._table.columns[name].kind) for name, value in values.items()})
        return found

    def delete_where(self, /, **filters: Any) -> list[Json]:
        found = {id(row): row for row in self.where(**filters)}
        self.rows = [row for row in self.rows if id(row) not in found]
        return list(found.values())

    def refresh(self) -> None:
        raise InputError(f"{self._table.name} is no materialized view, and cannot be refreshed.")


def _cell(value: Any, kind: Kind = "other") -> Any:
    value = sorted(value, key=str) if isinstance(value, set | frozenset) else value
    shown = value if isinstance(value, bytes) else plain(value)
    return stored(shown, "json") if kind == "json" or isinstance(shown, dict | list) else shown


def _meaning(value: Any) -> Any:
    return comparable(_cell(value), "other")
