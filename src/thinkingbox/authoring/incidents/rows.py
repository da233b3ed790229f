"""A cut as a seed file: what is personal in its rows, and what a person must confirm about them."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from thinkingbox.authoring.incidents.cut import MOST_CHILDREN, Cut, Row
from thinkingbox.authoring.incidents.details import Details
from thinkingbox.authoring.incidents.draft import shown
from thinkingbox.authoring.incidents.mentions import parsed, texts_in
from thinkingbox.authoring.incidents.personal import Kind, capitalised, column_kinds
from thinkingbox.authoring.incidents.pseudonyms import Pseudonyms
from thinkingbox.authoring.incidents.rewind import Rewound
from thinkingbox.authoring.incidents.vocabulary import GENERIC, NOBODY, ORDINARY, folded
from thinkingbox.diff.schema import Column, Schema, columns_named
from thinkingbox.diff.values import plain

_MOST_LISTED = 12
_NO_NAMES = NOBODY | ORDINARY | GENERIC
"""Somebody in a large table is called each of these."""
_AFTER = (
    "rows.json was read after the incident, and must be the state before it. Undo there whatever else the agent, or "
    "anyone since, has changed."
)


class Seed:
    def __init__(self, schema: Schema, personal: Sequence[str], keep: Sequence[str]) -> None:
        """`personal` and `keep` name columns that hold details, and that do not, whatever their names suggest."""
        self._kinds: dict[str, dict[str, Kind]] = {name: column_kinds(schema, each) for name, each in schema.items()}
        self._blanked = {place for name in personal for place in columns_named(schema, name)}
        self._kept = {
            (table, column): self._kinds[table].pop(column, None)
            for table, column in {place for name in keep for place in columns_named(schema, name)}
            if self._kinds[table].get(column) != "secret"
        }

    def learn(self, details: Details, cut: Cut, texts: Iterable[str]) -> None:
        """From the rows, and from those of anyone else whom they or the texts name."""
        for row in cut.rows:
            self._learn(details, row.table.name, row.cells)
        texts = [*texts, *(text for row in cut.rows for text in self._free_text(row))]
        runs = {run for text in texts for run in capitalised(text)}
        parts = {" ".join(run.split()[at:end]) for run in runs for at in range(3) for end in range(at + 1, 4)}
        parts |= {word for run in runs for word in re.split("[ -]", run)}
        wanted = sorted(each for each in parts if each and folded(each) not in _NO_NAMES)
        spellings = [each for name in wanted for each in (name, name.title(), name.upper())]
        for table in cut.schema.values():
            for column, kind in self._kinds[table.name].items():
                if kind == "name" and table.columns[column].kind == "text":
                    for cells in cut.find(table, column, spellings, 200):
                        # The surnames of everyone with this first name would only take ordinary words with them.
                        others = {name for name, each in self._kinds[table.name].items() if each != "name"}
                        self._learn(
                            details, table.name, {name: cells[name] for name in cells if name in {column, *others}}
                        )
        for row in cut.rows:
            for name, value in row.cells.items():
                if (row.table.name, name) in self._kept:
                    details.forget(plain(value), self._kept[row.table.name, name])

    def _free_text(self, row: Row) -> Iterator[str]:
        return texts_in([value for name, value in row.cells.items() if name not in self._kinds[row.table.name]])

    def _learn(self, details: Details, table: str, cells: dict[str, Any]) -> None:
        cells = {name: plain(value) for name, value in cells.items() if not isinstance(value, bytes)}
        details.learn(cells, kinds=self._kinds[table])
        for name, value in cells.items():
            if (table, name) in self._blanked and value is not None:
                self._kinds[table][name] = "secret"
                details.learn(str(value).removesuffix(".0") if isinstance(value, float) else value, "secret")

    def cells(self, names: Pseudonyms, row: Row) -> dict[str, Any]:
        table = row.table
        cells = {name: plain(value) for name, value in row.cells.items() if not isinstance(value, bytes)}
        cells = names.apply(cells, kinds=self._kinds[table.name])
        for name, value in row.cells.items():
            if isinstance(value, bytes):
                # It could be a photograph or a document, unless it is a key.
                is_key = name in table.key or name in table.links or len(value) == 16
                cells[name] = plain(value if is_key and name not in self._kinds[table.name] else names.blob(value))
        return {name: _as_seeded(table.columns[name], cells[name]) for name in row.cells}

    def text(self, names: Pseudonyms, cut: Cut) -> str:
        """JSON with a row to a line."""
        tables = []
        for name in cut.schema:
            rows = sorted((row for row in cut.rows if row.table.name == name), key=_order)
            if rows:
                lines = ",\n".join(f"    {as_json(self.cells(names, row))}" for row in rows)
                tables.append(f"  {as_json(name)}: [\n{lines}\n  ]")
        return "{\n" + ",\n".join(tables) + "\n}\n"

    def points(self, names: Pseudonyms, cut: Cut, rewound: Rewound, named: int) -> Iterator[str]:
        def label(row: Row) -> str:
            cells = self.cells(names, row)
            return f"{row.table.name} {', '.join(f'{name}={shown(cells[name])}' for name in list(row.key)[:3])}"

        changes = [
            f"{label(row)}: {name} set back to {shown(self.cells(names, row)[name])}" for row, name in rewound.restored
        ]
        changes += [f"{label(row)}: left out, as made since the conversation began" for row in rewound.created]
        changes += [f"{label(row)}: put back, as deleted since" for row in rewound.deleted]
        changes[_MOST_LISTED:] = [f"and {len(changes) - _MOST_LISTED} more"] * (len(changes) > _MOST_LISTED)
        yield "\n".join([f"{_AFTER} Going by the trace, these were undone:", *changes]) if changes else _AFTER
        if not named:
            yield "No row that the conversation names was found. Check that it was this database, or add the rows."
        if cut.shortened:
            tables = ", ".join(sorted(cut.shortened))
            yield f"Of a row's {tables}, only the latest {MOST_CHILDREN} at most were taken. Totals over them differ."
        if cut.dangling:
            columns = ", ".join(map(".".join, sorted(cut.dangling)))
            yield f"{columns} referred to rows that the database lacks, and is NULL where it may be."


def as_json(value: Any, indent: int | None = None) -> str:
    """With the characters spelt out that YAML refuses, or that hide text from a reader."""
    text = json.dumps(value, ensure_ascii=False, indent=indent)
    return re.sub("[\x7f-\x9f\u2028-\u202e\u2066-\u2069\ufeff\ufffe\uffff]", lambda c: f"\\u{ord(c[0]):04x}", text)


def _order(row: Row) -> list[tuple[float, str]]:
    return [(value, "") if isinstance(value, int) else (0, str(value)) for value in row.key.values()]


def _as_seeded(column: Column, value: Any) -> Any:
    if column.type_name == "tsvector" and value:
        # It holds the stems of names, which nothing would match.
        return ""
    if column.kind == "json" and isinstance(value, str) and value[:1] not in '{["':
        scalar = (parsed(f"[{value}]") or [value])[0]
        return value if scalar is None and column.required else scalar
    return value
