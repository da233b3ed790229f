"""Values to write where a declared change leaves the value to the agent, such that the database accepts the row.

No constraint is read for its meaning. Likely values are tried, and a new complaint counts as progress.
"""

import random
import re
import string
import uuid
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from functools import cache
from itertools import chain, islice
from typing import Any, TypeVar

from thinkingbox.core.jsonio import Json
from thinkingbox.diff.clock import real_time
from thinkingbox.diff.matchers import Matcher
from thinkingbox.diff.schema import Column, Place, Table
from thinkingbox.resources.sql.errors import SqlError
from thinkingbox.resources.tables import EditableRows

T = TypeVar("T")

LEFT_OUT: Any = object()
_MOST_VALUES, _MOST_RETURNS, _MOST_TRIES = 24, 8, 1500
_LITERAL = re.compile(r"'((?:[^']|'')*)'|(?<![\w.])(-?\d{1,18}(?:\.\d+)?)(?![\w.])")
_VALUE_IN_COMPLAINT = re.compile(r"""\. .*|: ".*|'[^']*'(?= for )""", re.DOTALL)
_MISFIT = re.compile(r"invalid input|malformed|too long|out of range|overflow|truncated|incorrect", re.IGNORECASE)
_BY_TYPE = {
    r"\[\]|multirange": "{}",
    r"range": "empty",
    r"inet|cidr": "10.0.0.1",
    r"macaddr": "00:00:00:00:00:01",
    r"interval": "1 day",
    r"^time\b": "00:00:01",
    r"^point": "(0,0)",
    r"^bit|^year": "1",
}


class StandIns:
    def __init__(self, choice: int, *, fills_all: bool) -> None:
        """Each `choice` gives other values. It `fills_all` to show what triggers make of columns that may be empty."""
        self.choice, self.fills_all = choice, fills_all
        self._given: Counter[Place] = Counter()

    def values(self, table: Table, name: str, matcher: Matcher, rows: EditableRows) -> Iterator[Any]:
        """The likeliest first. Only that is meant to satisfy the matcher."""
        column, earlier = table.columns[name], self.choice + self._given[table.name, name]
        self._given[table.name, name] += 1
        example = matcher.example(column.kind, earlier)
        if matcher.test in ("$any", "$nonempty", "$changed"):
            example = _typical(column, example, earlier)
        yield example
        if not column.required:
            yield LEFT_OUT
        yield from (matcher.example(column.kind, earlier + more) for more in (1, 2))
        yield from (like := [row[name]] if (row := rows.first()) else [])
        yield from _unusual(column, like)
        yield from _from_constraints(table, column)


def made_up(column: Column) -> Iterator[Any]:
    """Keys that differ from run to run, as the application's do, and look like no time."""
    chance = random.SystemRandom()
    if column.kind in ("integer", "decimal", "real"):
        yield from (chance.randrange(10**8, 9 * 10**8), chance.randrange(10**4, 3 * 10**4))
    elif column.kind == "blob":
        yield chance.randbytes(16)
    elif column.kind != "uuid":
        yield from ("".join(chance.choices(string.ascii_lowercase, k=size)) for size in (16, 32, 8, 6, 4))
    yield str(uuid.uuid4())


def write_any(table: Table, options: Mapping[str, Iterable[Any]], write: Callable[[Json], T]) -> T:
    """With a value from each column's options. If none will do, raises the complaint that was made most often."""
    rest = {name: iter(values) for name, values in options.items()}
    start = {name: next(values) for name, values in rest.items()}
    others = cache(lambda name: list(islice(rest[name], _MOST_VALUES)))

    def neighbours(values: Json, names: Sequence[str], complaint: str) -> Iterator[tuple[Json, str]]:
        yield from ((values | {name: each}, complaint) for name in names for each in others(name))
        # Two columns may draw the same complaint, which then stays while either is wrong.
        for at in range(_MOST_VALUES) if names[1:] else ():
            yield values | {name: others(name)[at] for name in names if at < len(others(name))}, complaint

    errors: dict[str, SqlError] = {}
    blamed_before: dict[str, list[str]] = {}
    times: Counter[str] = Counter()
    returns: Counter[tuple[str, str]] = Counter()
    likely: list[Iterator[tuple[Json, str]]] = [iter([(start, "")])]
    unlikely: list[Iterator[tuple[Json, str]]] = []
    while (pending := likely or unlikely) and times.total() < _MOST_TRIES:
        if (step := next(pending[-1], None)) is None:
            pending.pop()
            continue
        values, earlier = step
        try:
            return write({name: value for name, value in values.items() if value is not LEFT_OUT})
        except SqlError as error:
            complaint = _VALUE_IN_COMPLAINT.sub("", str(error))
            # Types are checked before constraints, so this is a step back.
            if earlier and _MISFIT.search(complaint) and not _MISFIT.search(earlier):
                continue
            times[complaint] += 1
            if complaint not in errors:
                errors[complaint] = error
                named = blamed_before[complaint] = blamed(table, values, error)
                likely.append(neighbours(values, named, complaint))
                unlikely.append(neighbours(values, [name for name in values if name not in named], complaint))
            elif complaint != earlier and returns[earlier, complaint] < _MOST_RETURNS:
                # Mending one constraint may break another, which the other column in it can mend again.
                returns[earlier, complaint] += 1
                others_in_it = [name for name in blamed(table, values, error) if name not in blamed_before[earlier]]
                likely.append(neighbours(values, others_in_it, complaint))
    raise errors[times.most_common(1)[0][0]]


def blamed(table: Table, names: Iterable[str], error: SqlError) -> list[str]:
    """Those that the error names, or a constraint that it names."""
    text = str(error).partition("Failing row")[0]
    for name, definition in re.findall(r"CONSTRAINT\W+(\w+)(.*?)(?=CONSTRAINT|$)", table.constraints, re.DOTALL):
        text += definition if re.search(rf"\b{name}\b", text) else ""
    return [name for name in names if re.search(rf"(?<![^\W_]){re.escape(name)}(?![^\W_])", text)]


def _typical(column: Column, example: Any, earlier: int) -> Any:
    if choices := column.choices or re.findall(r"'([^']*)'", column.type_name):
        return choices[earlier % len(choices)]
    if column.kind == "json" or column.json_text:
        return {example: 1}
    return next((value for pattern, value in _BY_TYPE.items() if re.search(pattern, column.type_name)), example)


def _unusual(column: Column, like: list[Any]) -> list[Any]:
    """For a column that is unique, or is compared with another."""
    if column.kind in ("integer", "real", "decimal"):
        return [0, random.randrange(10**4, 3 * 10**4), random.randrange(10**8, 9 * 10**8), -1, 0.5]
    if column.kind in ("date", "timestamp"):
        now = datetime.fromtimestamp(real_time(), UTC)
        return [now, now + timedelta(days=400), now - timedelta(days=36_500)]
    if column.kind in ("uuid", "bool"):
        return [str(uuid.uuid4())] if column.kind == "uuid" else []
    word = "".join(random.choices(string.ascii_lowercase, k=8))
    texts = [each for each in like if isinstance(each, str)]
    edited = (each[:at] + other + each[at + 1 :] for each in texts for at in (0, len(each) - 1) for other in "q7")
    return [*column.choices[:6], word, f"{word}@example.com", *edited, []]


def _from_constraints(table: Table, column: Column) -> Iterator[Any]:
    """What is spelt out after the column's name in a CHECK, and values beside that."""
    if column.kind in ("uuid", "bool"):
        return
    checks = (each for each in re.split(r"(?i)(?=\bCHECK\b)", table.constraints)[1:] if column.name in each)
    after = (each[each.index(column.name) :] for each in chain(checks, [column.name + table.constraints]))
    for found in (found for each in after for found in islice(_LITERAL.finditer(each), 4)):
        text = found[2] or found[1].replace("''", "'")
        if column.kind in ("integer", "real", "decimal"):
            if re.fullmatch(r"-?\d+(\.\d+)?", text):
                yield from (float(text) + step if "." in text else int(text) + step for step in (0, 1, -1))
        elif found[2]:
            yield from ("x" * size for size in (int(float(text)), int(float(text)) + 1) if 0 < size < 1000)
        else:
            yield re.sub("[%]", random.choice(string.ascii_lowercase), text.strip("^$"))
