"""Which of the reference's new keys an agent may have under other values.

A key is free if it changed between runs, or moved when the counter behind it was moved. One that the application
counts out for itself does neither, and is free if it is the next in line and the expectation does not state it.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from thinkingbox.core.jsonio import leaves
from thinkingbox.diff.changes import Change
from thinkingbox.diff.clock import TIME
from thinkingbox.diff.items import FreeKeys, key_of
from thinkingbox.diff.matchers import Matcher
from thinkingbox.diff.patterns import Token
from thinkingbox.diff.pieces import key_text, text_of
from thinkingbox.diff.schema import Place, Table
from thinkingbox.diff.values import comparable, plain
from thinkingbox.grading.expectation.alignment import Versions
from thinkingbox.grading.expectation.names import is_a_serial_number, is_named_for
from thinkingbox.grading.expectation.reference import Reference, Run

_NUMBERED = re.compile(r"(.*?)(\d+)")
_UNGUESSABLE = re.compile(r"\S{16,}|(?=\S*\d)\S{8,}")


def counters_of(changes: Sequence[Change]) -> list[Place]:
    """The generated columns that these changes may have drawn on. SQLite can make a new row look like an update."""
    places = (
        (change.table.name, name)
        for change in changes
        for name in change.after or ()
        if (column := change.table.columns[name]).generated and (not change.before or column.reused)
    )
    return list(dict.fromkeys(places))


def numbered(changes: Sequence[Change]) -> Iterator[Place]:
    """The columns whose new values the application may count out for itself, such as invoice numbers."""
    cells: dict[Place, list[re.Match[str] | None]] = defaultdict(list)
    tables = {change.table.name: change.table for change in changes}
    for change in changes:
        for name, cell in (change.after or {}).items() if change.before is None else ():
            if not change.table.columns[name].generated and name not in change.table.links:
                cells[change.table.name, name].append(_NUMBERED.fullmatch(str(cell)[-200:]))
    for (table, name), found in cells.items():
        numbers = sorted(int(each[2]) for each in found if each)
        if len(numbers) == len(found) and numbers == list(range(numbers[0], numbers[0] + len(numbers))):
            is_a_serial = name not in tables[table].key and len(numbers) > 1 and is_a_serial_number(name)
            if is_a_serial or tables[table].key == (name,):
                yield table, name


def _written(run: Run, place: Place) -> set[Any]:
    changes = (change for change in run.changes if change.table.name == place[0] and change.after)
    return {comparable((each.after or {})[place[1]], each.table.columns[place[1]].kind) for each in changes}


def spelt_out(reference: Reference, run: Run) -> str:
    """All the values that the expectation gives."""
    outcome = reference.outcome
    given = [[call.arguments for call in run.calls], [each.values or each.set for each in outcome.changes]]
    return " ".join([*outcome.sql, *(str(leaf) for _, leaf in leaves(plain(given)))])


class NewKeys:
    def __init__(
        self, reference: Reference, rows: Sequence[Versions], first: Run, moved: Run | None, repeated: Run | None
    ) -> None:
        """`moved` is a run with the counters moved, which is not among the `rows` if it could not be finished.

        In `repeated`, the calls were made twice.
        """
        self.versions: dict[Token, tuple[str, ...]] = {}
        """Each free key of the first run, and how it is written in every run."""
        self._reference, self._rows, self._first, self._moved = reference, rows, first, moved
        self._repeated = repeated
        self._targets = {target for table in reference.schema.values() for target in table.links.values()}
        cells = list(self._new_cells())
        self._note_varied(cells)
        is_numbered = set(numbered(first.changes))
        steady: dict[Place, list[Token]] = defaultdict(list)
        for token, texts in cells:
            if len(set(texts)) == 1 and (self.is_key(token.origin) or token.origin in is_numbered):
                steady[token.origin].append(token)
        for place, tokens in steady.items():
            self.versions |= {each: (_text(each.value),) * len(rows[0]) for each in self._counted_out(place, tokens)}
        places = {token.origin for token in self.versions}
        kept = {
            (token.origin, token.value) for token, _ in cells if token.origin in places and token not in self.versions
        }
        issued = {(row[0].table.name, key_of(row[0]), name) for row in rows for name in self._issued(row[0])}
        self.free = FreeKeys(places, kept, issued)

    def is_key(self, place: Place) -> bool:
        table = self._reference.schema[place[0]]
        is_referred_to = place in self._targets or place in self._first.made_up
        return table.key == (place[1],) or table.columns[place[1]].generated or is_referred_to

    def _new_cells(self) -> Iterator[tuple[Token, tuple[str, ...]]]:
        for row in self._rows:
            table = row[0].table
            for name in row[0].after or () if row[0].before is None else self._issued(row[0]):
                cells = [(each.after or {})[name] for each in row]
                if name not in table.links and not any(cell is None or isinstance(cell, Matcher) for cell in cells):
                    values = [comparable(cell, table.columns[name].kind) for cell in cells]
                    texts = (text_of(cell, table.columns[name].kind)[1] for cell in cells)
                    yield Token(0, (table.name, name), values[0]), tuple(texts)

    def _issued(self, change: Change) -> list[str]:
        table, after = change.table, change.after or {}
        return [
            name
            for name in (change.written() if self._first.issued and change.kind == "update" else ())
            if not isinstance(after[name], Matcher)
            if ((table.name, name), comparable(after[name], table.columns[name].kind)) in self._first.issued
        ]

    def _note_varied(self, cells: list[tuple[Token, tuple[str, ...]]]) -> None:
        """Where one value stands in several columns, the others quote the likeliest key."""

        def likelihood(cell: tuple[Token, tuple[str, ...]]) -> tuple[bool, ...]:
            table, name = self._reference.schema[cell[0].origin[0]], cell[0].origin[1]
            return not self.is_key(cell[0].origin), self._is_borrowed(table, name), not table.columns[name].generated

        origins: dict[tuple[str, ...], Place] = {}
        for token, texts in sorted((cell for cell in cells if len(set(cell[1])) > 1), key=likelihood):
            is_unguessable = isinstance(token.value, str | bytes) and len(set(texts)) == len(texts)
            is_unguessable = is_unguessable and all(_UNGUESSABLE.fullmatch(t) and not re.search(TIME, t) for t in texts)
            is_key = self.is_key(token.origin) or is_unguessable
            if is_key and origins.setdefault(tuple(map(key_text, texts)), token.origin) == token.origin:
                self.versions[token] = texts

    def _counted_out(self, place: Place, tokens: list[Token]) -> list[Token]:
        """Those of one column's keys that are free although they were the same in every whole run."""
        table = self._reference.schema[place[0]]
        column = table.columns[place[1]]
        if column.is_plain or self._is_borrowed(table, place[1]):
            return []
        tokens = [token for token in tokens if (place, token.value) not in self._first.declared_keys]
        if column.is_issued and self._reference.outcome.sql:
            return tokens
        stated = {token for token in tokens if self._is_stated(_text(token.value))}
        there = _written(self._moved, place) if self._moved and column.generated else None
        if gone := [token for token in tokens if there is not None and token.value not in there]:
            return gone if self._are_in_line(place, tokens) else [token for token in gone if token not in stated]
        if column.generated:
            is_counted = len(stated) < len(tokens)
        else:
            # A key that follows from the arguments comes out the same when the calls are made again.
            numbers = (found[2] for token in tokens if (found := _NUMBERED.fullmatch(_text(token.value))))
            is_counted = not stated and not any(
                self._is_stated(each) or self._is_stated(str(int(each))) for each in numbers
            )
            is_counted |= bool(self._repeated and len(_written(self._repeated, place)) >= 2 * len(tokens))
        is_renumbered = any(row[0].table.name == table.name and row[0].after is None for row in self._rows)
        return tokens if is_counted and not is_renumbered and self._are_in_line(place, tokens) else []

    def _is_stated(self, key: str) -> bool:
        """Whether the expectation gives it before any tool has."""
        is_in = re.compile(rf"(?<![\w.-]){re.escape(key)}(?![\w-]|\.\d)", re.IGNORECASE).search
        for call in self._first.calls:
            if any(is_in(str(leaf)) for _, leaf in leaves(plain(call.arguments))):
                return True
            if is_in(call.result.text):
                return False
        return any(map(is_in, self._reference.outcome.sql))

    def _are_in_line(self, place: Place, tokens: Sequence[Token]) -> bool:
        """Whether they end in the numbers that follow the highest in the seed."""
        new = [_NUMBERED.fullmatch(_text(token.value)) for token in tokens]
        prefixes = {found and found[1] for found in new}
        if len(prefixes) != 1 or None in prefixes or len(set(tokens)) < len(tokens):
            return False
        numbers = sorted(int(found[2]) for found in new if found)
        old = [_NUMBERED.fullmatch(str(key)) for key in self._reference.seed(place)]
        taken = [int(found[2]) for found in old if found and found[1] in prefixes]
        start = max(taken) + 1 if taken else numbers[0] if len(numbers) > 1 and prefixes != {""} else 1
        return numbers == list(range(start, start + len(numbers)))

    def _is_borrowed(self, table: Table, name: str) -> bool:
        """As `profiles.user_id` is."""
        return not is_named_for(name, table.name) and any(is_named_for(name, other) for other in self._reference.schema)


def _text(value: Any) -> str:
    return value.hex() if isinstance(value, bytes) else str(value)
