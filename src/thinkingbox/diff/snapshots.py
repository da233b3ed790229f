"""Whole states given as JSON, turned into tables and changes for `compare`.

JSON comes with no schema, so types, keys and references are worked out from the rows.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

from thinkingbox.core import jsonio
from thinkingbox.core.errors import Fault
from thinkingbox.core.jsonio import Json
from thinkingbox.diff.changes import Change, Ignored, changes_in
from thinkingbox.diff.compare import Actual, Expected, compare
from thinkingbox.diff.delta import Cells, Delta
from thinkingbox.diff.difference import Difference
from thinkingbox.diff.items import FreeKeys
from thinkingbox.diff.schema import Column, Kind, Place, Table
from thinkingbox.diff.values import NUMERAL


def rows_of(table: Any) -> list[Json]:
    """A list of rows, a mapping from key to row, or else one value."""
    if isinstance(table, list):
        return [row if isinstance(row, dict) else {"value": row} for row in table]
    if isinstance(table, dict):
        keyed = all(isinstance(row, dict) for row in table.values())
        return [{"key": key} | row for key, row in table.items()] if keyed else [table]
    return [] if table is None else [{"value": table}]


class Snapshots:
    """The state at the start, the one that a trial left and the one that was due, each a mapping of tables."""

    def __init__(self, initial: Json, actual: Json, expected: Json, ignored: Collection[Place] = ()) -> None:
        self._rows = {
            name: [rows_of(state.get(name)) for state in (initial, actual, expected)] for name in expected | actual
        }
        tables = [_table(name, versions) for name, versions in self._rows.items()]
        new_ids = {(each.name, each.key[0]): self._new_keys(each) for each in tables if _has_ids(each)}
        # Where one side has no new rows there is nothing to rename, and a reference to one is compared as it stands.
        self._new_ids = {place: (made, due) for place, (made, due) in new_ids.items() if made and due}
        self._ignored = set(ignored)
        self._schema = {each.name: replace(each, links=self._links(each)) for each in tables}
        self.made, self.due = self._changes()

    def differences(self) -> list[Difference]:
        """New rows are paired by content. Other ids than the due ones count only if nothing else differs."""
        swapped = [at for at, (made, due) in self._new_ids.items() if made == due or at in self._ignored]
        found = self._compare(self._new_ids)
        return found if found or len(swapped) == len(self._new_ids) else self._compare(swapped)

    def swapped(self) -> list[str]:
        """Where there are no differences, the tables whose new rows have each other's ids."""
        fixed = self._compare(self._new_ids.keys() & self._ignored)
        return list(dict.fromkeys(each.table for each in fixed if each.column not in self._schema[each.table].links))

    def _compare(self, free: Collection[Place]) -> list[Difference]:
        try:
            return compare(self._schema, Expected(self.due, FreeKeys(free)), Actual(self.made))
        except Fault:
            # Too many new rows look alike to search. No verdict rests on this, so their ids may pair them.
            return compare(self._schema, Expected(self.due), Actual(self.made))

    def _changes(self) -> tuple[list[Change], list[Change]]:
        made, due = Delta(), Delta()
        for name, table in self._schema.items():
            initial, actual, expected = (_stored(table, rows) for rows in self._rows[name])
            made.note_rows(name, initial, actual)
            due.note_rows(name, initial, expected)
        keys = {(table.name, name) for table in self._schema.values() for name in table.key}
        ignored = Ignored(columns=self._ignored - keys)
        return changes_in(made, self._schema, ignored, None), changes_in(due, self._schema, ignored, None)

    def _new_keys(self, table: Table) -> tuple[set[Any], set[Any]]:
        old, actual, expected = ({row[table.key[0]] for row in rows} for rows in self._rows[table.name])
        return actual - old, expected - old

    def _links(self, table: Table) -> dict[str, Place]:
        """A column refers to a table if it is named for it, or holds a new id of it that is more than a number."""
        links = {}
        for parent, (made, due) in self._new_ids.items():
            distinct = {each for each in made | due if not str(each).isdigit()}
            for name in table.columns:
                cells = (row.get(name) for rows in self._rows[table.name][1:] for row in rows)
                if _refers_to(name, parent[0]) or (distinct and any(type(c) is str and c in distinct for c in cells)):
                    links[name] = parent
        return {name: parent for name, parent in links.items() if not (name in table.key and _has_ids(table))}


def _table(name: str, versions: Sequence[Sequence[Json]]) -> Table:
    """Its key is `id`, or else the first column, provided that it is unique in every version."""
    rows = [row for each in versions for row in each]
    names = list(dict.fromkeys(column for row in rows for column in row))
    columns = {column: Column(column, _kind([row.get(column) for row in rows])) for column in names}
    keys = [each for each in ["id", *names[:1]] if each in columns and all(_is_key(each, v) for v in versions)]
    return Table(name, name, columns | {key: Column(key, "other") for key in keys[:1]}, tuple(keys[:1]))


def _is_key(column: str, rows: Sequence[Mapping[str, Any]]) -> bool:
    cells = [row.get(column) for row in rows]
    return all(type(cell) in (str, int) for cell in cells) and len(set(cells)) == len(cells)


def _kind(cells: Sequence[Any]) -> Kind:
    """JSON has no decimals, so servers give them as text. Booleans go as JSON, since Python's `True` equals 1."""
    if not {dict, list, bool}.isdisjoint(map(type, cells)):
        return "json"
    return "decimal" if any(type(c) is str and "." in c and NUMERAL.fullmatch(c) for c in set(cells)) else "other"


def _stored(table: Table, rows: Sequence[Json]) -> list[Cells]:
    as_json = [name for name, column in table.columns.items() if column.kind == "json"]
    texts = ({name: jsonio.dumps(row[name]).decode() for name in as_json if row.get(name) is not None} for row in rows)
    return [tuple(map((row | text).get, table.columns)) for row, text in zip(rows, texts, strict=True)]


def _has_ids(table: Table) -> bool:
    return any(name == "id" or _refers_to(name, table.name) for name in table.key)


def _refers_to(column: str, table: str) -> bool:
    """Whether the name is that of the table's ids, as `ticket_id` is for `helpdesk_tickets`."""
    stem, _, suffix = column.lower().rpartition("_")
    return suffix == "id" and bool(stem) and table.lower().endswith((stem, f"{stem}s", f"{stem}es", f"{stem[:-1]}ies"))
