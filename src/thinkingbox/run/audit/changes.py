"""What counts as a change of state, for any server's effects.

Stamps, values that differ between identical runs, the order of rows and the choice of generated ids do not count.
Stamps and logs are told by how the calls change them, and never by their names.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from datetime import datetime, timedelta
from functools import partial
from typing import Any

from thinkingbox.analysis.calls import Exchange
from thinkingbox.analysis.state_diff import RESULT, as_hashed, has_states, listed_changes
from thinkingbox.core.jsonio import Json, Keys, field_of, leaves, map_leaves
from thinkingbox.diff.difference import Difference
from thinkingbox.diff.snapshots import Snapshots, rows_of
from thinkingbox.diff.values import comparable
from thinkingbox.run.audit.playback import History, Run

STAMP = "(a time)"
_LONGEST_RUN = timedelta(hours=1)
"""By a server's own clock, which may be real, stand still, or tick with each write."""


def tables_in(effects: Json, *others: Json) -> Json:
    """Each server's tables, or else whatever its effects hold at the top.

    Of a server that lists only changed rows, they hold the rows that it changed here or in any of `others`.
    """
    return {
        prefix + name: table
        for server, prefix in _servers(effects).items()
        for name, table in _tables(effects[server], [other.get(server) for other in others]).items()
    }


def _servers(effects: Json) -> dict[str, str]:
    """Each with the prefix of its tables' names."""
    names = [name for name in effects if not name.startswith("__reserved__")]
    return {name: f"{name}." if len(names) > 1 else "" for name in names}


def _tables(state: Json, others: list[Any]) -> Json:
    if has_states(state):
        return dict(state[RESULT])
    if (changes := listed_changes(state)) is None:
        return state
    tables: dict[str, dict[str, Json]] = defaultdict(dict)
    for change in (each for listed in map(listed_changes, (state, *others)) for each in listed or ()):
        if change["before"] is not None:
            tables[change["table"]].setdefault(repr(change["key"] or change["before"]), dict(change["key"])).update(
                change["before"]
            )
    for number, change in enumerate(changes):
        rows, place = tables[change["table"]], repr(change["key"] or change["before"] or number)
        if change["after"] is None:
            rows.pop(place, None)
        else:
            rows[place] = rows.get(place, change["key"]) | change["after"]
    return {name: [rows[place] for place in sorted(rows)] for name, rows in tables.items()}


class Changes:
    def __init__(self, watched: Run, again: Run) -> None:
        """Two runs of the same calls, of which the first has its history."""
        self._history = watched.history or History()
        self._exchanges = watched.exchanges
        self._noise: dict[str, set[str]] = defaultdict(set)
        first, second = tables_in(watched.effects), tables_in(again.effects)
        for name in _unequal(first, second):
            values = dict(leaves(second.get(name)))
            self._noise[name] = {
                field_of(at) for at, value in leaves(first.get(name)) if values.get(at, value) != value
            }

    def tables_changed(self, before: Json, after: Json, *, stamps: bool = False) -> set[str]:
        _, one, other = self._steady(before, after, None if stamps else self._exchanges)
        return set(_unequal(one, other))

    def between(self, actual: Run, expected: Run) -> list[Difference]:
        states = self._steady(actual.effects, expected.effects, [*actual.exchanges, *expected.exchanges])
        if any(map(has_states, actual.effects.values())):
            states = [{name: as_hashed(table) for name, table in state.items()} for state in states]
        return Snapshots(states[0], states[1], states[2]).differences()

    def _steady(self, actual: Json, expected: Json, exchanges: Iterable[Exchange] | None) -> list[Json]:
        """The tables that differ, at the start and in each of these, without noise and, given the calls, stamps."""
        start = tables_in(self._history.start, actual, expected)
        one, other = tables_in(actual, expected), tables_in(expected, actual)
        given = {time for each in exchanges or () for times in _times(each.call.arguments).values() for time in times}
        states: list[Json] = [{}, {}, {}]
        for name in _unequal(one, other):
            tables = [each.get(name) for each in (start, one, other)]
            stamps = () if exchanges is None else _stamps(tables[0], tables[1:], given)
            for state, table in zip(states, tables, strict=True):
                state[name] = map_leaves(table, partial(_steadied, self._noise[name], stamps))
        return states


def logs_in(run: Run) -> set[str]:
    """The tables to which every write of a watched run added rows, and in which nothing else happened.

    A server that says what it expects has none: it leaves out what it does not grade.
    """
    history, writes = run.history or History(), {each.position for each in run.exchanges if each.looks_like_write}
    graded = [name for name, state in run.effects.items() if has_states(state) or listed_changes(state) is not None]
    logs = set(tables_in(run.effects | {name: {} for name in graded}))
    for position, before, after in history.steps():
        old, new = tables_in(before), tables_in(after)
        for name in list(logs) if old != new else ():
            was, now = rows_of(old.get(name)), rows_of(new.get(name))
            if now[: len(was)] != was or (position in writes and now == was):
                logs.remove(name)
    return logs


def _unequal(one: Json, other: Json) -> list[str]:
    return [name for name in one | other if one.get(name, []) != other.get(name, [])]


def _times(value: Any) -> Mapping[str, set[datetime]]:
    found = defaultdict(set)
    for path, leaf in leaves(value):
        if isinstance(time := comparable(leaf, "timestamp"), datetime):
            found[field_of(path)].add(time)
    return found


def _stamps(start: Any, ends: list[Any], given: set[datetime]) -> set[str]:
    """The fields whose new times could all be the server's present: they lie close, and no call gave one."""
    old = _times(start)
    written = {name: times - old.get(name, set()) for name, times in _times(ends).items()}
    return {name for name, new in written.items() if new and not new & given and max(new) - min(new) < _LONGEST_RUN}


def _steadied(noise: Collection[str], stamps: Collection[str], keys: Keys, value: Any) -> Any:
    if (name := field_of(keys)) in stamps and isinstance(comparable(value, "timestamp"), datetime):
        return STAMP
    return None if name in noise else value
