"""The database was read after the incident. This puts back what the trace shows to have been otherwise before it.

No tool is run. Each change is only likely, so each is listed for a person to confirm.
"""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, tzinfo
from typing import Any

from thinkingbox.authoring.incidents.cut import Cut, Row
from thinkingbox.authoring.incidents.mentions import Mention, singular, words_of
from thinkingbox.diff.schema import Column
from thinkingbox.diff.values import NUMERAL, comparable, epoch_unit, instant, plain, stored

_READS = re.compile(r"(^|_)(get|find|list|search|look_?up|read|fetch|show|view|query|check|describe|select)(_|$)")
_CREATES = re.compile(r"(^|_)(create|add|insert|new|issue|open|book|place|make|file|schedule|register|submit)(_|$)")
_CREATED = re.compile(r"(created?|inserted|creation)(_(at|on|date|time))?|date_(created|joined)")
_MASKED = re.compile(r"\*\*|\.\.\.|…|•|(?i:xxxx|redacted)")


@dataclass
class Rewound:
    restored: list[tuple[Row, str]] = field(default_factory=list)
    """Cells that have the value which a tool first showed."""
    deleted: list[Row] = field(default_factory=list)
    created: list[Row] = field(default_factory=list)


def rewind(cut: Cut, mentions: Sequence[Mention], start: datetime | None, zone: tzinfo | None) -> Rewound:
    done = Rewound()
    for table, mention in cut.gone:
        cells = cut.cells_of(table, mention)
        is_whole = all(name in cells for name, column in table.columns.items() if column.required)
        fits = all(value is None or _fits(table.columns[name], value) for name, value in cells.items())
        if _is_reading(mention) and is_whole and fits and len(cells) > len(table.key):
            row = cut.put(table, {name: stored(value, table.columns[name].kind) for name, value in cells.items()})
            done.deleted += [] if row in done.deleted else [row]
    for row in cut.rows:
        for name, value in _first_shown(cut, row):
            row.cells[name] = value
            done.restored.append((row, name))
    cut.close(cut.rows)

    new = {row for row in cut.rows if _is_new(row, mentions, start, zone)}
    while grown := {row for row in cut.rows if row not in new and not row.seen and new.intersection(row.parents)}:
        new |= grown
    while needed := {parent for row in cut.rows if row not in new for parent in row.parents if parent in new}:
        new -= needed
    done.created = [row for row in cut.rows if row in new]
    cut.drop(new)
    return done


def _is_reading(mention: Mention) -> bool:
    return mention.is_result and mention.is_exact and bool(_READS.search(words_of(mention.tool)))


def _first_shown(cut: Cut, row: Row) -> Iterator[tuple[str, Any]]:
    """A tool that may write shows the row as it left it, and so does every call after it."""
    shown: dict[str, Any] = {}
    for mention in row.seen:
        if mention.is_result and mention.is_exact and not _CREATES.search(words_of(mention.tool)):
            shown = cut.cells_of(row.table, mention) | shown
    for name, value in shown.items():
        column = row.table.columns[name]
        if name in row.cells and name not in row.table.key and _is_earlier(column, value, plain(row.cells[name])):
            yield name, stored(value, column.kind)


def _is_earlier(column: Column, shown: Any, held: Any) -> bool:
    """Not if it could be the same value as a tool presents it: a label, in other units, masked or cut short."""
    if shown is None or held is None:
        return (shown is None and held != "" and not column.required) or (
            shown not in (None, "") and _fits(column, shown)
        )
    if not _fits(column, shown) or comparable(stored(shown, column.kind), column.kind) == comparable(held, column.kind):
        return False
    if column.kind in ("integer", "real", "decimal") and NUMERAL.fullmatch(str(held)) and NUMERAL.fullmatch(str(shown)):
        ratio = abs(float(shown) / float(held)) if float(held) else 0
        return not any(math.isclose(ratio, unit, rel_tol=1e-3) for unit in (100, 0.01, 1000, 0.001))
    if column.kind in ("timestamp", "date"):
        return str(shown)[:10] != str(held)[:10] or (len(str(shown)) > 10 and str(shown)[11:16] != str(held)[11:16])
    return not (isinstance(shown, str) and words_of(shown) == words_of(str(held)))


def _fits(column: Column, value: Any) -> bool:
    if column.kind in ("integer", "bool"):
        return isinstance(value, int)
    if column.kind in ("real", "decimal"):
        return bool(NUMERAL.fullmatch(str(value)))
    if column.kind in ("timestamp", "date"):
        return bool(re.match(r"\d{4}-\d\d-\d\d", str(value)))
    if column.kind == "json":
        return isinstance(value, dict | list)
    is_text = isinstance(value, str) and column.kind in ("text", "uuid") and not _MASKED.search(value)
    return is_text and (not column.choices or value in column.choices)


def _is_new(row: Row, mentions: Sequence[Mention], start: datetime | None, zone: tzinfo | None) -> bool:
    """It says that it was made since the start, or it first shows as the result of a call that makes such rows."""
    first = row.seen[0] if row.seen else None
    if first and not first.is_result:
        first = first if _CREATES.search(words_of(first.tool)) and not row.table.links.keys() & row.key else None
        if not first:
            return False
    if (
        first
        and _READS.search(words_of(first.tool))
        and not any(_may_write(m) and m.call < first.call for m in mentions)
    ):
        return False
    made = (_moment(value, zone) for name, value in row.cells.items() if _CREATED.fullmatch(words_of(name)))
    if start and (moment := next(filter(None, made), None)):
        return moment >= start.replace(microsecond=0)
    if not first or _READS.search(tool := words_of(first.tool)):
        return False
    noun = singular(row.table.name).rpartition("_")[2]
    return tool.startswith(f"{noun}_") or (bool(_CREATES.search(tool)) and singular(tool).endswith(noun))


def _may_write(mention: Mention) -> bool:
    return mention.call >= 0 and not _READS.search(words_of(mention.tool))


def _moment(value: Any, zone: tzinfo | None) -> datetime | None:
    if isinstance(value, int | float) and (unit := epoch_unit(value)):
        return datetime.fromtimestamp(value / unit, UTC)
    moment = instant(value)
    has_zone = re.search(r"(Z|UTC|[+-]\d\d(:?\d\d)?)$", str(value)[16:])
    return moment if has_zone or not moment else moment.replace(tzinfo=zone or UTC)
