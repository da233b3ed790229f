"""How a state differs from the one that it started as: whole rows that went and came, and what else changed."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from operator import itemgetter
from typing import Any

from thinkingbox.diff.definitions import same_sql
from thinkingbox.diff.schema import Schema

Cells = tuple[Any, ...]
"""A row as stored, in the order of its table's columns."""

Definitions = dict[tuple[str, str], str]
"""The text that defines each index, trigger, view and so on, by the table that it belongs to and by what it is."""

Redefined = dict[tuple[str, str], tuple[str | None, str | None]]


@dataclass
class Delta:
    """How a copy differs from its image."""

    rows: dict[str, tuple[list[Cells], list[Cells]]] = field(default_factory=dict)
    """For each table that changed, the rows that went and the rows that came."""
    reshaped: dict[str, tuple[list[str] | None, list[str] | None]] = field(default_factory=dict)
    """For each table made, dropped or altered, its columns before and after."""
    redefined: Redefined = field(default_factory=dict)
    """Every other definition that changed, before and after."""
    damage: str | None = None
    """Why the copy cannot be read, where that is the doing of whoever used it. Nothing else is then known."""
    dialect: str = ""
    """sqlglot's name for the SQL in which the definitions are written."""

    def copy(self) -> "Delta":
        rows = {name: (list(went), list(came)) for name, (went, came) in self.rows.items()}
        return Delta(rows, dict(self.reshaped), dict(self.redefined), self.damage, self.dialect)

    def since(self, start: "Delta", skip: Collection[str]) -> "Delta":
        """How the copy differs from what it was when it differed from its image by `start`."""
        later = replace(self, rows=dict(self.rows), redefined=dict(self.redefined))
        later.reshaped = {name: shapes for name, shapes in self.reshaped.items() if shapes != start.reshaped.get(name)}
        for table, (went_early, came_early) in () if self.damage else start.rows.items():
            if table not in skip and table not in self.reshaped:
                went, came = later.rows.pop(table, ([], []))
                later.note_rows(table, [*went, *came_early], [*came, *went_early])
        for key, (first, then) in () if self.damage else start.redefined.items():
            if key[0] not in skip and not same_sql(
                then, now := later.redefined.pop(key, (first, first))[1], self.dialect
            ):
                later.redefined[key] = then, now
        return later

    def respell(self, start: "Delta", usual: "Delta", schema: Schema) -> None:
        """As if the rows that `start` wrote had been written as in `usual`, with its times and random values."""
        for name in self.rows.keys() & start.rows.keys() & usual.rows.keys() & schema.keys():
            if schema[name].key:
                key_of = itemgetter(*map(list(schema[name].columns).index, schema[name].key))
                own, other = ({key_of(row): row for row in each.rows[name][1]} for each in (start, usual))
                for rows in self.rows[name]:
                    for at, row in enumerate(rows):
                        if (key := key_of(row)) in own and key in other:
                            cells = zip(row, own[key], other[key], strict=True)
                            rows[at] = tuple(theirs if now == mine else now for now, mine, theirs in cells)

    def note_rows(self, table: str, before: Sequence[Cells], after: Sequence[Cells]) -> None:
        if before == after:
            return
        old, new = set(before), set(after)
        if (len(old), len(new)) == (len(before), len(after)):
            went, came = [row for row in before if row not in new], [row for row in after if row not in old]
        else:
            had, has = Counter(before), Counter(after)
            went, came = list((had - has).elements()), list((has - had).elements())
        if went or came:
            self.rows[table] = went, came

    def note_shapes(self, schema: Schema, now: Mapping[str, list[str]], skip: Collection[str]) -> None:
        for name in dict.fromkeys([*schema, *now]):
            before = list(schema[name].columns) if name in schema else None
            if name not in skip and before != now.get(name):
                self.reshaped[name] = before, now.get(name)

    def note_definitions(self, before: Definitions, after: Definitions, skip: Collection[str]) -> None:
        """After `note_shapes`."""
        for key in dict.fromkeys([*before, *after]):
            old, new = before.get(key), after.get(key)
            if key[0] not in skip and key[0] not in self.reshaped and not same_sql(old, new, self.dialect):
                self.redefined[key] = old, new
