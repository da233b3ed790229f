"""What a reference states, leaves to the database or takes from the real clock. The rows alone do not tell."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from thinkingbox.core.jsonio import Json
from thinkingbox.worlds.changes import Change
from thinkingbox.worlds.real_time import clock_reads, is_the_present, named_moment
from thinkingbox.worlds.schema import Schema, Table
from thinkingbox.worlds.sql_words import Words, dollar_quoted, is_word, parts, unquoted, words_of

_WRITES = re.compile(r"\b(into|update)\b", re.IGNORECASE)


class Stated:
    def __init__(self, schema: Schema, ids: Collection[str]) -> None:
        self.arguments: Json = {}
        """Of the call being made. A key that a tool gives is stated only if it is among them: it may be made up."""
        self.clocked: dict[tuple[str, str], str] = {}
        """For each table and column that was given a value worked out from the real time, what read the clock."""
        self._reads_in_values: Counter[str] = Counter()
        self._schema, self._ids = schema, ids
        self._keys: set[tuple[str, str]] = set()
        self._tables: set[str] = set()
        self._given: dict[str, set[str]] = {}

    def pinned(self, changes: Sequence[Change]) -> set[str]:
        """The tables with a new row whose generated key was stated."""
        return self._tables | {
            change.table.name
            for change in (changes if self._keys else ())
            if change.after and not change.before
            if any(_key(change.table, change.after.get(name)) in self._keys for name in change.table.key)
        }

    def always_gives(self, table: str, column: str) -> bool:
        return column in self._given.get(table, ())

    def note_insert(self, table: Table, values: Mapping[str, Any]) -> None:
        self._given[table.name] = self._given.get(table.name, set(values)) & set(values)
        for name in _generated(table, values):
            if values[name] is not None and str(values[name]) in _leaves(self.arguments):
                self._keys.add(_key(table, values[name]))

    def note_update(self, table: Table, values: Mapping[str, Any]) -> None:
        self._keys.update(_key(table, values[name]) for name in _generated(table, values))

    def note_sql(self, statements: str, parameters: Sequence[Any] = ()) -> None:
        if _WRITES.search(statements):
            self._read(words_of(statements, parameters))

    def note_script(self, statements: str) -> str | None:
        """Also returns what reads the clock other than for a column's value, as in a `WHERE`, if anything does."""
        words = words_of(statements)
        self._reads_in_values.clear()
        self._read(words)
        return next(iter(Counter(clock_reads(words)) - self._reads_in_values), None)

    def _read(self, words: Words) -> None:
        for at, word in enumerate(words):
            if isinstance(word, list):
                self._read(word)
            elif at and is_word(words[at - 1], "do") and (body := dollar_quoted(word)):
                self._read(words_of(body))
            elif is_word(word, "into", "update"):
                rest = words[at + 1 : next((n for n in range(at, len(words)) if words[n] == ";"), None)]
                table, rest = self._table(rest)
                if table:
                    (self._read_insert if is_word(word, "into") else self._read_update)(table, rest)

    def _table(self, words: Words) -> tuple[Table | None, Words]:
        if words and is_word(words[0], "or", "only"):
            words = words[2 if is_word(words[0], "or") else 1 :]
        size = 3 if words[1:2] == ["."] else 1
        name = _spelt("".join(map(unquoted, words[:size])), self._schema)
        if size == 3 and name is None:
            name = _spelt(unquoted(words[2]), self._schema)
        return self._schema.get(name or ""), words[size:]

    def _read_insert(self, table: Table, words: Words) -> None:
        if upsert := next((at for at, word in enumerate(words) if is_word(word, "update")), None):
            self._note_clock(table, _assigned(table, words[upsert:]))
        start = next(
            (at for at, word in enumerate(words) if is_word(word, "values", "select", "with", "default")), None
        )
        if start is None or is_word(words[start], "default"):
            self.note_insert(table, {})
            return
        listed = next((word for word in words[:start] if isinstance(word, list)), None)
        names = [_spelt(unquoted(each[0]), table.columns) for each in parts(listed)] if listed else list(table.columns)
        if is_word(words[start], "values"):
            rows = [parts(each[0]) for each in parts(words[start + 1 :]) if isinstance(each[0], list)]
        else:
            start = next((at for at, word in enumerate(words) if is_word(word, "select")), start)
            unions = [at for at in range(start + 1, len(words)) if _is_joined_select(words, at)]
            rows = [parts(words[at + 1 :]) for at in (start, *unions)]
            rows = [[["*"]] * len(names) if any(each[-1] == "*" for each in row) else row for row in rows]
        for row in rows:
            cells = {
                name: cell for name, cell in zip(names, row, strict=False) if name and not is_word(cell[0], "default")
            }
            self.note_insert(
                table, {n: cell[0][0] if isinstance(cell[0], tuple) else None for n, cell in cells.items()}
            )
            self._note_clock(table, cells)
            # A statement has no way to ask for a key from `ids`, so it has to make one up.
            for name in _generated(table, cells) if table.name not in self._ids else ():
                if not is_word(cells[name][0], "null") and not any(isinstance(w, list | tuple) for w in cells[name]):
                    self._note_key(table, cells[name])

    def _read_update(self, table: Table, words: Words) -> None:
        cells = _assigned(table, words)
        self._note_clock(table, cells)
        for name in _generated(table, cells):
            self._note_key(table, cells[name])

    def _note_clock(self, table: Table, cells: Mapping[str, Words]) -> None:
        for name, words in cells.items():
            kind, reads = table.columns[name].kind, list(clock_reads(words))
            self._reads_in_values.update(reads)
            if kind in ("timestamp", "date") and len(words) == 1 and (moment := named_moment(words[0])):
                reads.append(moment)
            if reads and not (kind in ("timestamp", "text") and is_the_present(words)):
                self.clocked[table.name, name] = reads[0]

    def _note_key(self, table: Table, words: Words) -> None:
        word = words[0] if len(words) == 1 else None
        if isinstance(word, tuple):
            self._keys.add(_key(table, word[0]))
        elif isinstance(word, str) and (word.isdecimal() or word.startswith("'")):
            self._keys.add(_key(table, int(word) if word.isdecimal() else word[1:-1].replace("''", "'")))
        else:
            self._tables.add(table.name)


def _assigned(table: Table, words: Words) -> dict[str, Words]:
    """The columns after `SET`, and their values."""
    start = next((at for at, word in enumerate(words) if is_word(word, "set")), len(words))
    pairs: list[tuple[Any, Words]] = []
    for each in parts(words[start + 1 :]):
        match each:
            case [list(names), "=", list(values)] if len(parts(names)) == len(parts(values)):
                pairs += zip((name[0] for name in parts(names)), parts(values), strict=True)
            case _:
                pairs.append((each[0], each[2:]))
    return {name: value for written, value in pairs if (name := _spelt(unquoted(written), table.columns))}


def _is_joined_select(words: Words, at: int) -> bool:
    return is_word(words[at], "select") and is_word(words[at - 1], "union", "all")


def _key(table: Table, value: Any) -> tuple[str, str]:
    """PostgreSQL gives a UUID back in lower case."""
    return table.name, str(value).lower()


def _generated(table: Table, given: Collection[str]) -> list[str]:
    return [name for name in table.key if name in given and table.columns[name].generated]


def _leaves(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _leaves(item)
    else:
        yield str(value)


def _spelt(written: str, names: Collection[str]) -> str | None:
    return written if written in names else next((name for name in names if name.lower() == written.lower()), None)
