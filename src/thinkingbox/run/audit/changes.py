"""What counts as a change of state, for any server's effects.

Clocks, values that differ between identical runs, the order of rows and the choice of generated ids do not count.
Neither does a log of writes, except for a call that leaves no other trace.
"""

import re
from collections import defaultdict
from collections.abc import Collection
from typing import Any

from thinkingbox.analysis.calls import leaves
from thinkingbox.analysis.state_diff import GOLDEN, INITIAL, RESULT, has_states, listed_changes, state_diff
from thinkingbox.analysis.tables import is_clock
from thinkingbox.core.jsonio import Json
from thinkingbox.diff.difference import Difference

_LOG = re.compile(r"(?:^|[._])(?:effects|events|logs?|history|journal|audit|calls|writes|actions)$", re.I)


def tables_in(effects: Json, *others: Json) -> Json:
    """Each server's tables, or else whatever its effects hold at the top.

    Of a server that lists only changed rows, they hold the rows that it changed here or in any of `others`.
    """
    servers = {name: state for name, state in effects.items() if not name.startswith("__reserved__")}
    return {
        f"{server}.{name}" if len(servers) > 1 else name: table
        for server, state in servers.items()
        for name, table in _tables(state, [other.get(server) for other in others]).items()
    }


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


def is_log(table: str) -> bool:
    return bool(_LOG.search(table))


class Changes:
    def __init__(self, start: Json, once: Json, again: Json) -> None:
        """`once` and `again` are the effects of two identical runs."""
        self._start = start
        self._noise: dict[str, set[str]] = {}
        first, second = tables_in(once), tables_in(again)
        for name in _unequal(first, second):
            values = dict(leaves(second.get(name)))
            paths = [path for path, value in leaves(first.get(name)) if values.get(path, value) != value]
            self._noise[name] = {next((s for s in reversed(path) if isinstance(s, str)), "") for path in paths}

    def _steady(self, tables: Json, names: Collection[str]) -> Json:
        return {name: _without(tables.get(name), self._noise.get(name, ()), "") for name in names}

    def tables_changed(self, before: Json, after: Json) -> set[str]:
        one, other = tables_in(before, after), tables_in(after, before)
        names = _unequal(one, other)
        return set(_unequal(self._steady(one, names), self._steady(other, names)))

    def between(self, actual: Json, expected: Json, *, logs: bool = False) -> list[Difference]:
        one, other = tables_in(actual, expected), tables_in(expected, actual)
        names = [name for name in _unequal(one, other) if logs or not is_log(name)]
        states = {INITIAL: tables_in(self._start, actual, expected), RESULT: one, GOLDEN: other}
        found = state_diff({"": {which: self._steady(tables, names) for which, tables in states.items()}})
        return found.differences if found else []


def _unequal(one: Json, other: Json) -> list[str]:
    return [name for name in one | other if one.get(name, []) != other.get(name, [])]


def _without(value: Any, noise: Collection[str], name: str) -> Any:
    if isinstance(value, dict):
        kept = (key for key in value if not is_clock(key))
        return {key: _without(value[key], noise, key) for key in kept}
    if isinstance(value, list):
        return [_without(item, noise, name) for item in value]
    return None if name in noise else value
