"""The row-and-column differences that a trial's effects hold or imply.

A server either lists its differences under `STATE_DIFF`, or gives its initial, resulting and golden states, from
which they are derived here. The verdict is never ours: where hashes differ over nothing that matters, `notes` says so.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from pydantic import ValidationError

from thinkingbox.analysis.tables import canonical, columns_of, in_order, key_of, refers_to, rows_of, same
from thinkingbox.core.jsonio import Json
from thinkingbox.diff.difference import STATE_DIFF, Difference

INITIAL, RESULT, GOLDEN = "initial_db_state", "result_db_state", "golden_db_state"
RESULT_HASH, GOLDEN_HASH = "result_db_hash", "golden_db_hash"

_MOST_PAIRS = 40_000
"""Beyond this many candidate pairs in a table, rows that differ are matched by key alone."""
_CHANGE = {"table", "key", "before", "after"}
_PLACE = re.compile(r"\[(\d{1,9})\]\.([^.\[]+)(.*)", re.DOTALL)

_Renames = dict[str, dict[Any, Any]]
"""By table, the golden id of each new row that was given another."""


@dataclass
class StateDiff:
    differences: list[Difference] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """Why the hashes differ, when `differences` is empty."""
    changed: bool | None = None
    """Whether the trial changed anything, where the effects tell."""


def state_diff(effects: Mapping[str, Any]) -> StateDiff | None:
    """None when no server says what state it expected."""
    parts = [part for state in effects.values() if isinstance(state, dict) and (part := _of_server(state))]
    if not parts:
        return None
    changes = [part.changed for part in parts]
    return StateDiff(
        [difference for part in parts for difference in part.differences],
        [note for part in parts for note in part.notes],
        True if any(changes) else None if None in changes else False,
    )


def has_states(state: Any) -> bool:
    return isinstance(state, dict) and all(isinstance(state.get(name), dict) for name in (INITIAL, RESULT, GOLDEN))


def listed_differences(state: Any) -> list[Difference] | None:
    """Those that one server lists itself, if it does."""
    listed = state.get(STATE_DIFF) if isinstance(state, dict) else None
    try:
        return [Difference.model_validate(each) for each in listed] if isinstance(listed, list) else None
    except ValidationError:
        return None


def listed_changes(state: Any) -> list[Json] | None:
    """The rows that changed, where a server lists them with their `table`, `key`, `before` and `after`."""
    listed = state.get("changes") if isinstance(state, dict) and STATE_DIFF in state else None
    if isinstance(listed, list) and all(isinstance(each, dict) and each.keys() >= _CHANGE for each in listed):
        return listed
    return None


def _of_server(state: Json) -> StateDiff | None:
    if (differences := listed_differences(state)) is not None:
        changes = listed_changes(state)
        wrote = any(each.kind != "missing" for each in differences)
        return StateDiff(differences, changed=wrote or (None if changes is None else bool(changes)))
    if not has_states(state):
        return None
    found = StateDiff(changed=state[RESULT] != state[INITIAL])
    if state.get(RESULT_HASH) is None or state[RESULT_HASH] != state.get(GOLDEN_HASH):
        _derive(state, found)
    return found


def _derive(state: Json, found: StateDiff) -> None:
    tables = list(_differing_tables(state, ()))
    if renames := {table.name: ids for table in tables if (ids := table.match({}))}:
        # Child rows are told apart by their parents' ids, and one that looks right may now have the wrong parent.
        tables = list(_differing_tables(state, renames))
        renames = {table.name: ids for table in tables if (ids := table.match(renames))}
    found.differences = [difference for table in tables for difference in table.differences(renames)]
    if found.differences:
        return
    for table in tables:
        ids = renames.get(table.name, {})
        if set(ids) != set(ids.values()):
            found.differences += table.wrong_ids()
        elif ids:
            found.notes.append(f"generated ids are swapped in {table.name}")
        elif column := table.respelt():
            found.notes.append(f"a number is spelt differently in {table.name}.{column}")
        elif not renames:
            found.notes.append(f"rows or list items are in another order in {table.name}")
    if found.differences or RESULT_HASH not in state:
        found.notes = []
    elif not found.notes:
        found.notes.append("the states hold the same rows")


def _differing_tables(state: Json, parents: Collection[str]) -> Iterator["_Table"]:
    listed = state.get("diff")
    entries = [each for each in listed if isinstance(each, dict)] if isinstance(listed, list) else []
    names = list(dict.fromkeys([*state[GOLDEN], *state[RESULT]]))
    by_table: dict[str, list[Json]] = defaultdict(list)
    for entry in entries:
        path = str(entry.get("path"))
        if owners := [name for name in names if path == name or path.startswith((f"{name}[", f"{name}."))]:
            name = max(owners, key=len)
            by_table[name].append(entry | {"path": path[len(name) :]})
    for name in names:
        versions = [state[which].get(name) for which in (INITIAL, RESULT, GOLDEN)]
        columns = columns_of(rows_of(versions[1])) if parents and versions[1] != versions[0] else []
        is_child = any(refers_to(column, parent) for column in columns for parent in parents)
        if is_child or name in by_table or (not by_table and repr(versions[1]) != repr(versions[2])):
            initial, actual, expected = map(rows_of, versions)
            positional = bool(by_table) and isinstance(versions[1], list)
            ignored = _unreported(actual, expected, by_table.get(name, [])) if positional else set()
            yield _Table(name, initial, actual, expected, ignored)


def _unreported(actual: list[Json], expected: list[Json], entries: list[Json]) -> set[str]:
    """Columns that the hashes leave out: they differ between rows in the same place, and the server is silent."""
    places = [(found, entry) for entry in entries if (found := _PLACE.fullmatch(entry["path"]))]
    stated = [(int(at[1]), at[2], entry) for at, entry in places if not at[3] and entry.get("type") == "value mismatch"]

    def fit(pairs: list[tuple[Json, Json]]) -> int:
        return sum(
            index < len(pairs)
            and same(pairs[index][0].get(column), entry.get("result"))
            and same(pairs[index][1].get(column), entry.get("golden"))
            for index, column, entry in stated
        )

    # The server may have put the rows in order of id first. The values that it quotes tell whether it did.
    by_id = [sorted(rows, key=lambda row: str(row.get("id", ""))) for rows in (actual, expected)]
    pairs = max(list(zip(*by_id, strict=False)), list(zip(actual, expected, strict=False)), key=fit)
    unequal = [(one, other) for one, other in pairs if one != other]
    differing = {c for one, other in unequal for c in one | other if not same(one.get(c), other.get(c))}
    return differing - {at[2] for at, _ in places}


class _Table:
    def __init__(
        self, name: str, initial: list[Json], actual: list[Json], expected: list[Json], ignored: set[str]
    ) -> None:
        self.name = name
        self._key = key = key_of(initial, actual, expected)
        self._columns = [column for column in columns_of([*expected, *actual]) if column not in ignored]
        self._generated = key if key and (key == "id" or refers_to(key, name)) else None
        self._initial = {self._identity(row): row for row in initial}
        self._copies = [Counter(map(self._identity, rows)) for rows in (initial, actual, expected)]
        self._actual, self._expected = actual, expected
        self._pairs: list[tuple[Json | None, Json | None]] = []

    def _identity(self, row: Json) -> Hashable:
        return row[self._key] if self._key else self._content(row)

    def _content(self, row: Json) -> Hashable:
        return tuple(canonical(row.get(column)) for column in self._columns)

    def _before(self, row: Json | None) -> Json | None:
        return None if row is None else self._initial.get(self._identity(row))

    def match(self, renames: _Renames) -> dict[Any, Any]:
        """Pair each row with its golden one: old rows by key, and the rest by content. Returns the changed ids."""
        waiting: dict[Hashable, list[Json]] = defaultdict(list)
        for row in self._expected:
            waiting[self._identity(row)].append(row)
        self._pairs, surplus = [], []
        for row in self._actual:
            twins = waiting[self._identity(row)]
            if twins and not (self._generated and self._before(row) is None):
                self._pairs.append((row, twins.pop()))
            else:
                surplus.append(row)
        self._pair_by_likeness(surplus, [row for rows in waiting.values() for row in rows], renames)
        if not (key := self._generated):
            return {}
        return {one[key]: other[key] for one, other in self._pairs if one and other and one[key] != other[key]}

    def _pair_by_likeness(self, surplus: list[Json], lacking: list[Json], renames: _Renames) -> None:
        key, ranked = self._key, []
        compared = len(self._columns) - (self._generated in self._columns)
        new = [[n for n, row in enumerate(rows) if not (key and self._before(row))] for rows in (surplus, lacking)]
        if len(new[0]) * len(new[1]) <= _MOST_PAIRS:
            candidates = [(i, j) for i in new[0] for j in new[1]]
        else:
            places = {self._identity(lacking[j]): j for j in new[1]}
            candidates = [(i, places[at]) for i in new[0] if (at := self._identity(surplus[i])) in places]
        for i, j in candidates:
            unlike = len(self._unlike(surplus[i], lacking[j], renames))
            same_key = bool(key and surplus[i][key] == lacking[j][key])
            if same_key or 2 * unlike <= compared:
                ranked.append((unlike, not same_key, i, j))
        left, right = dict(enumerate(surplus)), dict(enumerate(lacking))
        for _, _, i, j in sorted(ranked):
            if i in left and j in right:
                self._pairs.append((left.pop(i), right.pop(j)))
        self._pairs += [(row, None) for row in left.values()]
        self._pairs += [(None, row) for row in right.values()]

    def _unlike(self, actual: Json, expected: Json, renames: _Renames) -> list[str]:
        return [
            column
            for column in self._columns
            if column != self._generated and not _agree(column, actual.get(column), expected.get(column), renames)
        ]

    def differences(self, renames: _Renames) -> Iterator[Difference]:
        for actual, expected in self._pairs:
            if actual is not None and expected is not None:
                before = self._before(actual) or self._before(expected)
                for column in self._unlike(actual, expected, renames):
                    yield self._cell(column, before, actual, expected)
            else:
                yield self._whole_row(actual, expected)

    def _whole_row(self, actual: Json | None, expected: Json | None) -> Difference:
        row = actual or expected or {}
        identity = self._identity(row)
        # Without a key a row can have copies, so it is an old one only if the other side has fewer than at first.
        other_side = self._copies[2 if expected is None else 1]
        is_old = other_side[identity] < self._copies[0][identity]
        return Difference(
            kind="missing" if is_old == (expected is None) else "extra",
            change="delete" if is_old else "insert",
            table=self.name,
            key=self._key_of(row),
            actual=actual,
            expected=expected,
        )

    def _cell(self, column: str, before: Json | None, actual: Json, expected: Json) -> Difference:
        values = actual.get(column), expected.get(column)
        kind: Literal["wrong", "missing", "extra"] = "wrong"
        if before is not None:
            was = before.get(column)
            kind = "missing" if same(was, values[0]) else "extra" if same(was, values[1]) else "wrong"
        return Difference(
            kind=kind,
            change="insert" if before is None else "update",
            table=self.name,
            key=self._key_of(actual),
            column=column,
            actual=values[0],
            expected=values[1],
        )

    def _key_of(self, row: Json) -> Json:
        return {self._key: row[self._key]} if self._key else {}

    def wrong_ids(self) -> list[Difference]:
        key = self._generated or ""
        return [
            self._cell(key, None, one, other) for one, other in self._pairs if one and other and one[key] != other[key]
        ]

    def respelt(self) -> str | None:
        for actual, expected in self._pairs:
            if actual is None or expected is None:
                continue
            for column in self._columns:
                one, other = in_order(actual.get(column)), in_order(expected.get(column))
                if repr(one) != repr(other) and same(one, other):
                    return column
        return None


def _agree(column: str, actual: Any, expected: Any, renames: _Renames) -> bool:
    """Whether the values are the same, or are the two ids of one new row."""
    if renames and type(actual) in (str, int):
        for table, ids in renames.items():
            if actual in ids and refers_to(column, table):
                return bool(ids[actual] == expected)
        # A bare number could be anything, unless its column is named as an id.
        may_be_id = column.lower().endswith("id") or not str(actual).isdigit()
        if may_be_id and any(actual in ids and ids[actual] == expected for ids in renames.values()):
            return True
    return same(actual, expected)
