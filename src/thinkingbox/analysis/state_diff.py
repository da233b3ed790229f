"""The row-and-column differences that a trial's effects hold or imply.

A server either lists its differences under `STATE_DIFF`, or gives its initial, resulting and golden states for `diff`
to compare. The verdict is never ours: where hashes differ over nothing that matters, `notes` says so.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from pydantic import ValidationError

from thinkingbox.core import jsonio
from thinkingbox.core.jsonio import Json
from thinkingbox.diff.compare import MOST_DIFFERENCES
from thinkingbox.diff.difference import GOLDEN_HASH, RESULT_HASH, STATE_DIFF, Difference
from thinkingbox.diff.schema import Place
from thinkingbox.diff.snapshots import Snapshots, rows_of

INITIAL, RESULT, GOLDEN = "initial_db_state", "result_db_state", "golden_db_state"

_CHANGE = {"table", "key", "before", "after"}
_PLACE = re.compile(r"\[(\d{1,9})\]\.([^.\[]+)(.*)", re.DOTALL)
_DEEPEST = 32


@dataclass
class StateDiff:
    differences: list[Difference] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """Why the hashes differ, when `differences` is empty."""
    changed: bool | None = None
    """Whether the trial changed anything, where the effects tell."""
    has_more: bool = False
    """There are more differences than these."""


def state_diff(effects: Mapping[str, Any]) -> StateDiff | None:
    """None when no server says what state it expected."""
    parts = [part for state in effects.values() if (part := _of_server(state))]
    if not parts:
        return None
    changes = [part.changed for part in parts]
    return StateDiff(
        [difference for part in parts for difference in part.differences],
        [note for part in parts for note in part.notes],
        True if any(changes) else None if None in changes else False,
        any(part.has_more for part in parts),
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


def as_listed(state: Any) -> Any:
    """One server's effects in a world's form, if it gives whole states. Any others are left as they are."""
    if listed_differences(state) is not None or not has_states(state):
        return state
    names = [name for name in state[GOLDEN] | state[RESULT] if _was_changed(name, state)]
    initial, actual, expected = (
        {name: as_hashed(state[which].get(name)) for name in names} for which in (INITIAL, RESULT, GOLDEN)
    )
    reported = _reported(state.get("diff"), names)
    unhashed = {
        (name, column)
        for name in (names if reported else ())
        if isinstance(actual[name], list) or name not in reported
        for column in _unreported(rows_of(actual[name]), rows_of(expected[name]), reported.get(name, []))
    }
    snapshots = Snapshots(initial, actual, expected, unhashed)
    passes = state.get(RESULT_HASH) is not None and state[RESULT_HASH] == state.get(GOLDEN_HASH)
    differences = [] if passes else snapshots.differences()
    notes = []
    if RESULT_HASH in state and not passes and not differences:
        notes = [f"generated ids are swapped in {name}" for name in snapshots.swapped()]
        notes = notes or _form_notes(state, reported or names, unhashed) or ["the states hold the same rows"]
    return {
        STATE_DIFF: differences[:MOST_DIFFERENCES],
        "more_differences": len(differences) > MOST_DIFFERENCES,
        "changes": [change.shown() for change in snapshots.made],
        "change_count": len(snapshots.made),
        "expected_changes": len(snapshots.due),
        "notes": notes,
    }


def as_hashed(table: Any) -> Any:
    """The published servers sort each list of scalars within a row before they hash it."""

    def in_order(value: Any, depth: int) -> Any:
        if depth > _DEEPEST or not isinstance(value, dict | list):
            return value
        if isinstance(value, dict):
            return value | {key: in_order(item, depth + 1) for key, item in value.items() if type(item) in (dict, list)}
        is_set = depth and not any(isinstance(item, dict | list) for item in value)
        return sorted(value, key=str) if is_set else [in_order(item, depth + 1) for item in value]

    return in_order(table, 0)


def _of_server(state: Any) -> StateDiff | None:
    listed = as_listed(state)
    if (differences := listed_differences(listed)) is None:
        return None
    found = StateDiff(differences, has_more=bool(listed.get("more_differences")))
    if listed is not state:
        found.notes, found.changed = listed["notes"], state[RESULT] != state[INITIAL]
    else:
        changes, wrote = listed_changes(state), any(each.kind != "missing" for each in differences)
        found.changed = wrote or (None if changes is None else bool(changes))
    return found


def _was_changed(name: str, state: Json) -> bool:
    # By its text, because 1, 1.0 and True are equal here and not to a hash.
    return len({jsonio.dumps(state[which].get(name)) for which in (INITIAL, RESULT, GOLDEN)}) > 1


def _reported(diff: Any, names: Collection[str]) -> dict[str, list[Json]]:
    """The entries of the server's own diff by table, with paths that start within it."""
    by_table: dict[str, list[Json]] = defaultdict(list)
    for entry in diff if isinstance(diff, list) else ():
        path = str(entry.get("path")) if isinstance(entry, dict) else ""
        if owners := [name for name in names if path and (path == name or path.startswith((f"{name}[", f"{name}.")))]:
            name = max(owners, key=len)
            by_table[name].append(entry | {"path": path[len(name) :]})
    return by_table


def _unreported(actual: list[Json], expected: list[Json], entries: list[Json]) -> set[str]:
    """Columns that the hashes leave out: they differ between rows in the same place, and the server is silent."""
    places = [(found, entry) for entry in entries if (found := _PLACE.fullmatch(entry["path"]))]
    quoted = [(int(at[1]), at[2], entry) for at, entry in places if not at[3] and entry.get("type") == "value mismatch"]

    def fit(pairs: list[tuple[Json, Json]]) -> int:
        return sum(
            [row.get(column) for row in pairs[index]] == [entry.get("result"), entry.get("golden")]
            for index, column, entry in quoted
            if index < len(pairs)
        )

    # The server may have put the rows in order of id first. The values that it quotes tell whether it did.
    by_id = [sorted(rows, key=lambda row: str(row.get("id", ""))) for rows in (actual, expected)]
    pairs = max(list(zip(*by_id, strict=False)), list(zip(actual, expected, strict=False)), key=fit)
    differing = {c for one, other in pairs if one != other for c in one | other if one.get(c) != other.get(c)}
    return differing - {at[2] for at, _ in places}


def _form_notes(state: Json, names: Collection[str], unhashed: Collection[Place]) -> list[str]:
    """For tables that hold the same rows, how they are written differently."""
    notes = []
    for name in (name for name in names if repr(state[RESULT].get(name)) != repr(state[GOLDEN].get(name))):
        actual, expected = (
            Counter((c, repr(cell)) for row in rows_of(as_hashed(state[which].get(name))) for c, cell in row.items())
            for which in (RESULT, GOLDEN)
        )
        if respelt := [column for column, _ in actual - expected if (name, column) not in unhashed]:
            notes.append(f"a value is spelt differently in {name}.{respelt[0]}")
        else:
            notes.append(f"rows or list items are in another order in {name}")
    return notes
