"""What happened to a database, as inserts, updates and deletes of the columns that are graded."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from thinkingbox.core.errors import InputError
from thinkingbox.core.jsonio import Json
from thinkingbox.core.text import same_start, suggest
from thinkingbox.diff.clock import Clock
from thinkingbox.diff.delta import Cells, Delta
from thinkingbox.diff.matchers import Matcher
from thinkingbox.diff.patterns import Pattern
from thinkingbox.diff.schema import Kind, Schema, Table, columns_named
from thinkingbox.diff.values import comparable, loaded, plain, repeats_a_key

LONGEST_SHOWN = 2000


@dataclass
class Change:
    """Cells are as stored. In an expected change, a `Matcher` may stand for one."""

    table: Table
    before: Json | None
    after: Json | None
    patterns: dict[str, Pattern] = field(default_factory=dict)
    """In an expected change, for the columns in which more than the reference's own value is right."""
    declared: int | None = None
    """In an expected change, which of the declared changes last touched the row."""

    @property
    def kind(self) -> Literal["insert", "update", "delete"]:
        return "insert" if self.before is None else "delete" if self.after is None else "update"

    @property
    def key(self) -> Json:
        row = self.before or self.after or {}
        return shown_row(self.table, {name: row[name] for name in self.table.key if name in row})

    def written(self) -> list[str]:
        """The columns that it gives a new value."""
        before, columns = self.before, self.table.columns
        return [
            name
            for name, cell in (self.after or {}).items()
            if before is None or isinstance(cell, Matcher) or _differ(cell, before[name], columns[name].kind)
        ]

    def settled(self, clock: Clock) -> Json:
        """The row afterwards, with the world's time wherever the present was written."""
        after, columns = self.after or {}, self.table.columns
        return after | {name: clock.settled(after[name], columns[name]) for name in self.written()}

    def shown(self) -> Json:
        names = self.written() if self.kind == "update" else list(self.after or self.before or ())
        before, after = (row and shown_row(self.table, {n: row[n] for n in names}) for row in (self.before, self.after))
        return {"change": self.kind, "table": self.table.name, "key": self.key, "before": before, "after": after}


def _differ(one: Any, other: Any, kind: Kind) -> bool:
    is_untouched = one is other or (type(one) is str and one == other)
    return not is_untouched and comparable(one, kind) != comparable(other, kind)


def shown_row(table: Table, row: Mapping[str, Any]) -> Json:
    return {name: shown_cell(table, name, cell) for name, cell in row.items()}


def shown_cell(table: Table, column: str, cell: Any, beside: Any = None) -> Any:
    """Of a long cell, the part in which it begins to differ from the one `beside` it."""
    if isinstance(cell, Matcher):
        return cell.written()
    if isinstance(cell, str | bytes) and len(cell) > LONGEST_SHOWN:
        same = same_start(cell, beside) if type(beside) is type(cell) else 0
        start = same - 100 if same > LONGEST_SHOWN - 100 and len(beside) > LONGEST_SHOWN else 0
        return f"{'...' * bool(start)}{plain(cell[start : start + LONGEST_SHOWN])}... ({len(cell):,} in all)"
    kind = table.columns[column].kind
    return plain(cell if kind == "json" and repeats_a_key(cell) else loaded(cell, kind))


@dataclass
class Ignored:
    tables: set[str] = field(default_factory=set)
    columns: set[tuple[str, str]] = field(default_factory=set)

    @classmethod
    def parse(cls, schema: Schema, names: Iterable[str]) -> "Ignored":
        """`+name` is a table that the agent may make for itself."""
        ignored = cls()
        for name in names:
            if name in schema or name.startswith("+"):
                ignored.tables.add(name if name in schema else name[1:])
            elif "." in name:
                ignored.columns.update(columns_named(schema, name))
            else:
                raise InputError(f"`ignore` names {name!r}, which is no table or table.column. {suggest(name, schema)}")
        return ignored


def changes_in(delta: Delta, schema: Schema, ignored: Ignored, clock: Clock | None) -> list[Change]:
    """Writing the real time over the world's is no change."""
    found = []
    for name, (went, came) in delta.rows.items():
        table = schema[name]
        kept = [(at, column) for at, column in enumerate(table.columns) if (name, column) not in ignored.columns]
        for change in _paired(table, *_uncancelled(table, kept, went, came)):
            if change.kind != "update" or not clock or Change(table, change.before, change.settled(clock)).written():
                found.append(change)
    return found


def _uncancelled(
    table: Table, kept: list[tuple[int, str]], went: list[Cells], came: list[Cells]
) -> tuple[list[Json], list[Json]]:
    """Without the rows that went and came back meaning the same."""
    old, new = ([{name: cells[at] for at, name in kept} for cells in rows] for rows in (went, came))
    if not old or not new:
        return old, new
    gone = defaultdict(list)
    for row in old:
        gone[meaning(table, row, row)].append(row)
    new = [row for row in new if not (same := gone.get(meaning(table, row, row))) or same.pop() is None]
    return [row for rows in gone.values() for row in rows], new


def _paired(table: Table, old: list[Json], new: list[Json]) -> list[Change]:
    """A key pairs two rows only where it is whole and unique. Other rows count as a delete and an insert."""
    groups: dict[Any, tuple[list[Json], list[Json]]] = defaultdict(lambda: ([], []))
    for side, rows in enumerate((old, new)):
        for row in rows:
            is_whole = table.key and all(row.get(name) is not None for name in table.key)
            groups[tuple(row[name] for name in table.key) if is_whole else None][side].append(row)
    changes = []
    for key, (before, after) in groups.items():
        if key is not None and len(before) == len(after) == 1:
            changes.append(Change(table, before[0], after[0]))
        else:
            changes += [Change(table, row, None) for row in before] + [Change(table, None, row) for row in after]
    return changes


def meaning(table: Table, row: Mapping[str, Any], names: Iterable[str]) -> tuple[Any, ...]:
    return tuple(comparable(row[name], table.columns[name].kind) for name in names)
