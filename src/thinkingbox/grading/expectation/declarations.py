"""Declared changes are really made, so that defaults, triggers and cascades are expected too.

Where a change gives a matcher, a value that it accepts stands in for the agent's.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from typing import Any

from thinkingbox.core.errors import InputError
from thinkingbox.core.jsonio import Json
from thinkingbox.diff.changes import Change, Ignored, meaning
from thinkingbox.diff.matchers import NEW, Matcher
from thinkingbox.diff.schema import Place, Schema, Table
from thinkingbox.diff.values import comparable, stored
from thinkingbox.grading.expectation.expect import Declared
from thinkingbox.resources.sql.errors import SqlError
from thinkingbox.resources.sql.state import Row
from thinkingbox.resources.tables import EditableRows


class Declarations:
    def __init__(self, schema: Schema, choice: int, *, writes_all: bool) -> None:
        """`choice` picks the stand-ins. Unless it `writes_all`, a cell that satisfies its matcher is left alone."""
        self.keys: set[tuple[Place, Any]] = set()
        """Those that were stated."""
        self._schema = schema
        self._choice, self._writes_all = choice, writes_all
        self._labels: dict[str, Any] = {}
        self._loose: list[tuple[Table, Json, dict[str, Matcher]]] = []
        self._examples: Counter[Place] = Counter()

    def make(self, declared: Declared, rows: EditableRows) -> None:
        table = self._schema[declared.table]
        given = declared.values or declared.set or {}
        matchers = matchers_in(declared)
        columns = {name: table.column(name) for name in given}
        named = {name: label for name in table.key if (label := _label(given.get(name))) not in (None, *self._labels)}
        values = {name: self._value(value) for name, value in given.items() if name not in (*matchers, *named)}
        where = {name: self._value(value) for name, value in (declared.where or {}).items()}
        if any(map(Matcher.parse, where.values())):
            raise InputError(f"A matcher cannot choose rows of {table.name}. In `where`, give values or lists of them.")
        if matchers and declared.update and not table.key:
            raise InputError(f"{table.name} has no key, so an update of it cannot hold a matcher. Use `match`.")
        touched: Sequence[Json]
        if declared.insert:
            touched = [self._insert(table, rows, values, matchers)]
            if not isinstance(touched[0], Row):
                for name in set(table.key) - values.keys() - matchers.keys():
                    raise InputError(f"Only a database makes up keys. Give {table.name}.{name} a value, or anything().")
            self._labels |= {str(label): touched[0][name] for name, label in named.items()}
        elif declared.update:
            touched = self._update(table, rows, where, values, matchers)
        else:
            touched = rows.delete_where(**where)
        if not touched:
            raise InputError(f"An expected change is to rows of {table.name} where {where}, and there are none.")
        for name in values.keys() & table.key:
            kind = columns[name].kind
            self.keys.add(((table.name, name), comparable(stored(touched[0][name], kind), kind)))
        self._loose += [(table, row, matchers) for row in touched if matchers]

    def _insert(self, table: Table, rows: EditableRows, values: Json, matchers: dict[str, Matcher]) -> Json:
        needed = {
            name: self._stand_in(table, name, matchers[name]) for name in matchers if table.columns[name].required
        }
        others = self._stand_ins(table, {name: matchers[name] for name in matchers if name not in needed}, [{}])
        try:
            return _with_any(others, lambda more: [rows.insert(**values, **needed, **more)])[0]
        except SqlError as error:
            if not needed:
                raise
            raise InputError(
                f"The database rejected a new row of {table.name}, in which {needed} stood in for matchers: {error}. "
                f'Give the insert a value that it accepts, and the matcher as match={{"{table.name}.{min(needed)}": '
                "...}."
            ) from None

    def _update(
        self, table: Table, rows: EditableRows, where: Json, values: Json, matchers: dict[str, Matcher]
    ) -> Sequence[Json]:
        stand_ins = self._stand_ins(table, matchers, list(rows.where(**where))) if matchers else {}
        return _with_any(stand_ins, lambda more: rows.update_where(where, **values, **more))

    def _stand_ins(self, table: Table, matchers: dict[str, Matcher], rows: list[Json]) -> Json:
        return {
            name: self._stand_in(table, name, matcher)
            for name, matcher in matchers.items()
            if not ((column := table.columns[name]).generated or column.computed or name in table.key)
            if self._writes_all or not all(matcher.accepts(stored(r.get(name), column.kind), column.kind) for r in rows)
        }

    def _stand_in(self, table: Table, name: str, matcher: Matcher) -> Any:
        self._examples[table.name, name] += 1
        return matcher.example(table.columns[name].kind, self._choice + self._examples[table.name, name] - 1)

    def _value(self, written: Any) -> Any:
        if (label := _label(written)) is None:
            return written
        if label not in self._labels:
            raise InputError(f"No earlier insert has a key labelled {label!r}.")
        return self._labels[label]

    def place_matchers(self, changes: list[Change], ignored: Ignored) -> None:
        places: dict[Any, list[Json]] = defaultdict(list)
        for change in changes if self._loose else ():
            if change.after:
                places[_identity(change.table, change.after)].append(change.after)
        for table, row, matchers in self._loose:
            if table.name in ignored.tables:
                continue
            kept = [name for name in table.columns if (table.name, name) not in ignored.columns]
            cells: Json = {name: stored(row[name], table.columns[name].kind) for name in kept}
            if not (alike := places[_identity(table, cells)]):
                changes.append(Change(table, cells, after := dict(cells)))
                alike.append(after)
            alike[0] |= {name: matcher for name, matcher in matchers.items() if name in kept}
            # Rows with no key may be alike, and each has a change of its own.
            alike.append(alike.pop(0))


def _identity(table: Table, row: Json) -> Any:
    names = table.key if table.key and row.keys() >= set(table.key) else row
    return table.name, meaning(table, row, [name for name in names if not isinstance(row[name], Matcher)])


def _label(written: Any) -> str | None:
    return str(written[NEW]) if isinstance(written, dict) and written.keys() == {NEW} else None


def matchers_in(declared: Declared) -> dict[str, Matcher]:
    given = declared.values or declared.set or {}
    return {name: found for name, value in given.items() if (found := Matcher.parse(value))}


def _with_any(stand_ins: Json, write: Callable[[Json], Sequence[Json]]) -> Sequence[Json]:
    """A constraint may reject a stand-in that the change can do without."""
    for left_out in [(), *((name,) for name in stand_ins)] if stand_ins else ():
        try:
            return write({name: value for name, value in stand_ins.items() if name not in left_out})
        except SqlError:
            continue
    return write({})
