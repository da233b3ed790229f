"""What a seed's cell means in its column. It is stored as it was written, and nothing ambiguous is guessed.

Each function raises a `ValueError` that completes the sentence "This cell ...".
"""

import json
import logging
import re
from collections.abc import Callable, Sequence
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any

from thinkingbox.core.jsonio import map_leaves
from thinkingbox.diff.schema import Column
from thinkingbox.diff.values import instant
from thinkingbox.files.scalars import Unquoted

log = logging.getLogger(__name__)

NUMERIC = ("integer", "real", "decimal")
DATE_ORDERS = ("dmy", "mdy")

_TRUTH = dict.fromkeys(["true", "t", "yes", "y", "on", "1"], True)
_TRUTH |= dict.fromkeys(["false", "f", "no", "n", "off", "0"], False)
_JSON_LITERAL = re.compile(r"(?i:true|false)|-?(0|[1-9]\d*)(\.\d*)?([eE][+-]?\d+)?|-?\.\w+")
_DECIMAL = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
_ISO = re.compile(r"(\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?)?)(?: ?(Z|UTC|[+-]\d\d(?::?\d\d)?))?")
_LOCAL_DATE = re.compile(r"(\d{1,4})([./-])(\d\d?)\2(\d{1,4})(?:,? (\d\d?):(\d\d)(?::(\d\d))? ?([AP]M)?)?", re.I)
_STARTS_LOCAL = re.compile(r"\d\d?([./-])\d\d?\1\d|\d{4}([./])\d\d?\2\d")
_warned: set[tuple[str, str]] = set()


def read_cell(column: Column, cell: Any, where: Callable[[], str]) -> Any:
    """A cell of YAML, JSON or Python."""
    kind = column.kind
    if isinstance(cell, list | dict):
        as_text = "[]" in column.type_name and not column.type_name.startswith("json")
        return map_leaves(cell, lambda _, leaf: _untyped(leaf, where, as_text=as_text))
    if isinstance(cell, Unquoted):
        return _unquoted(column, cell, where)
    if isinstance(cell, str) and kind == "bool":
        return truth(cell)
    if isinstance(cell, str) and kind in ("date", "timestamp"):
        if _STARTS_LOCAL.match(cell):
            return read_time(column, cell, DATE_ORDERS, "Write it as YYYY-MM-DD")
        return _keeping_the_instant(column, cell)
    return cell


def truth(text: str) -> bool:
    if (value := _TRUTH.get(text.strip().lower())) is None:
        raise ValueError("is not true or false")
    return value


def read_time(column: Column, text: str, orders: Sequence[str], advice: str) -> str:
    return str(only({time_in(column, text, order) for order in orders}, "a date such as 2026-01-31", advice))


def time_in(column: Column, text: str, order: str) -> str | None:
    """ISO text is kept, so that SQLite compares it as it would in the database it came from."""
    moment = iso_time(text)
    if moment and column.kind == "timestamp":
        return _keeping_the_instant(column, text)
    if (moment := moment or _local_time(text, order)) is None:
        return None
    if column.kind == "date":
        return moment.date().isoformat() if moment.time() == time() else None
    return moment.isoformat(" ")


def iso_time(text: str) -> datetime | None:
    try:
        found = _ISO.fullmatch(text)
        return found and datetime.fromisoformat(found[1] + (found[2] or "").replace("UTC", "Z"))
    except ValueError:
        return None


def in_utc(text: str) -> str:
    """As Django and Rails store a time, and as SQLite writes one. Other text is left as it is."""
    moment = instant(iso_time(text))
    return moment.replace(tzinfo=None).isoformat(" ") if moment else text


def only(readings: set[Any], wanted: str, advice: str) -> Any:
    readings.discard(None)
    if len(readings) > 1:
        raise ValueError(f"is ambiguous: it could be {' or '.join(sorted(map(str, readings)))}. {advice}")
    if not readings:
        raise ValueError(f"is not {wanted}")
    return readings.pop()


def _keeping_the_instant(column: Column, text: str) -> str:
    """PostgreSQL would drop the offset of a time that goes into a column without one."""
    return in_utc(text) if column.type_name == "timestamp without time zone" else text


def _local_time(text: str, order: str) -> datetime | None:
    if not (found := _LOCAL_DATE.fullmatch(text)):
        return None
    first, _, second, third, hour, minute, seconds, half = found.groups()
    hours = int(hour or 0) if not half else int(hour) % 12 + 12 * (half.upper() == "PM")
    try:
        if len(first) == 4:
            day = date(int(first), int(second), int(third))
        elif len(third) == 4:
            day = date(int(third), *map(int, (second, first) if order == "dmy" else (first, second)))
        else:
            return None
        return datetime.combine(day, time(hours, int(minute or 0), int(seconds or 0)))
    except ValueError:
        return None


def _unquoted(column: Column, cell: Unquoted, where: Callable[[], str]) -> Any:
    text, kind = cell.text, column.kind
    if kind == "json" or (kind == "other" and not column.type_name):
        return _untyped(cell, where, as_text=False)
    if kind == "bool":
        return truth(text)
    if kind in NUMERIC:
        if ":" in text:
            raise ValueError("is not a number")
        if not _DECIMAL.fullmatch(text):
            # SQLite would store a float NaN as NULL.
            return cell.value if cell.value == cell.value else "NaN"
        # YAML reads 010 as 8.
        return int(text) if isinstance(cell.value, int) else Decimal(text) if kind == "decimal" else cell.value
    return text if kind in ("text", "uuid") or not _JSON_LITERAL.fullmatch(text) else cell.value


def _untyped(cell: Any, where: Callable[[], str], *, as_text: bool) -> Any:
    """Inside JSON, and in a column with no type, nothing says whether `NO` or `01234` is text."""
    if not isinstance(cell, Unquoted):
        return cell
    if not as_text and not _JSON_LITERAL.fullmatch(cell.text):
        place = where()
        if (once := (place.rpartition(":")[0], cell.text)) not in _warned:
            _warned.add(once)
            log.warning(
                "%s: YAML reads %s as %s. If it is text, put it in quotes.", place, cell, json.dumps(cell.value)
            )
    return cell.text if as_text else cell.value
