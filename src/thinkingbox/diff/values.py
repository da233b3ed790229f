"""A cell's four forms: stored by the database, given to tools, shown as JSON, and compared.

A time without a zone is UTC throughout.
"""

import hashlib
import json
import math
import re
from collections.abc import Hashable, Mapping
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from functools import lru_cache
from typing import Any
from uuid import UUID

import pydantic_core

from thinkingbox.core.jsonio import dumps, well_formed
from thinkingbox.diff.schema import Kind

NUMERAL = re.compile(r"-?(?:0|[1-9][0-9]{0,40})(?:\.[0-9]{1,40})?")
_INSTANT = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:\d\d(\.\d{1,6}0*)?)?( ?(Z|[+-]\d\d(:?\d\d)?))?( UTC)?")
_DAY_OR_MINUTE = re.compile(r"(?<!\d)\d{4}-\d\d-\d\d(?:([T ])\d\d:\d\d)?")
_UNREAD: Any = object()
_SCALARS = {str, int, float, bool}


def instant(value: Any) -> datetime | None:
    """The moment that a datetime or its ISO text names."""
    try:
        if isinstance(value, str) and _INSTANT.fullmatch(value):
            value = datetime.fromisoformat(value[:11] + value[11:].removesuffix(" UTC").replace(" ", ""))
        if isinstance(value, datetime):
            return value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        pass
    return None


def epoch_unit(number: float) -> int | None:
    """How many of it make a second, if the number could count from 1970 to a time in this century."""
    return next((unit for unit in (1, 10**3, 10**6, 10**9) if 946_684_800 <= number / unit < 4_102_444_800), None)


def shifted(value: Any, by: timedelta, days: timedelta) -> Any:
    """With every time in it moved `by` so much, and every date by `days`. Text keeps its spelling."""

    def moved(found: re.Match[str]) -> str:
        try:
            moment = datetime.fromisoformat(found[0]) + (by if found[1] else days)
        except (ValueError, OverflowError):
            return found[0]
        return moment.isoformat(found[1] or "T")[: len(found[0])]

    if isinstance(value, date):
        return value + (by if isinstance(value, datetime) else days)
    return _DAY_OR_MINUTE.sub(moved, value) if isinstance(value, str) else value


def stored(value: Any, kind: Kind) -> Any:
    """What to bind to a statement. Both engines read decimals, times and JSON from text."""
    if value is None or (type(value) in _SCALARS and kind not in ("json", "blob")):
        return value
    if isinstance(value, Enum):
        value = value.value
    if kind == "json":
        is_json = isinstance(value, str) and value[:1] in '{["' and _json(value) is not _UNREAD
        return value if is_json else json.dumps(plain(value), ensure_ascii=False)
    if isinstance(value, str):
        # As `plain` shows a blob, and PostgreSQL writes one.
        is_hex = kind == "blob" and re.fullmatch(r"\\x([0-9a-fA-F]{2})*", value)
        return bytes.fromhex(value[2:]) if is_hex else value
    if isinstance(value, datetime):
        moment = instant(value) or value
        return moment.date().isoformat() if kind == "date" else moment.isoformat().replace("+00:00", "Z")
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, UUID):
        return str(value)
    return value


def loaded(value: Any, kind: Kind) -> Any:
    """The Python value for the column's declared type. SQLite lets in anything, and that is left as it is."""
    if value is None or kind in ("text", "integer"):
        return value
    if kind == "bool" and value in (0, 1):
        return bool(value)
    if kind == "decimal" and isinstance(value, int | float):
        return Decimal(_number(value)) if math.isfinite(value) else value
    if kind == "json" and isinstance(value, str):
        return value if (parsed := _json(value, float, None)) is _UNREAD else parsed
    if kind == "timestamp":
        return instant(value) or _midnight(value) or value
    if kind == "date" and isinstance(value, str) and (day := _midnight(value)):
        return day.date()
    return str(value) if isinstance(value, UUID) else value


def plain(value: Any) -> Any:
    """The value in JSON's types."""
    if (type(value) is str and value.isascii()) or value is None or isinstance(value, int):
        return value
    if isinstance(value, Enum):
        return plain(value.value)
    if isinstance(value, str):
        return value if value.isascii() else well_formed(value)
    if isinstance(value, float):
        return value if math.isfinite(value) else str(value)
    if isinstance(value, Decimal):
        if value.is_finite() and value == value.to_integral_value() and value.adjusted() < 30:
            return int(value)
        return float(value) if value.is_finite() and Decimal(repr(float(value))) == value else str(value)
    if isinstance(value, (date, time)):
        return stored(value, "text")
    if isinstance(value, (dict, Mapping)):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, bytes):
        return "\\x" + value.hex()
    if hasattr(value, "model_dump"):
        return plain(value.model_dump())
    return pydantic_core.to_jsonable_python(value, fallback=str)


def comparable(value: Any, kind: Kind) -> Hashable:
    """Equal for two stored values exactly when they mean the same."""
    if value is None:
        return None
    if isinstance(value, str):
        if kind == "decimal" and NUMERAL.fullmatch(value):
            return Decimal(value)
        # Most text is neither JSON nor a time, and its first characters say so.
        if kind != "json" and value[:1] not in "{[" and value[4:5] != "-":
            return value
        if (kind == "json" or value[:1] in ("{", "[")) and (parsed := _json(value)) is not _UNREAD:
            return "json", _comparable_json(parsed)
        return instant(value) or (kind in ("timestamp", "date") and _midnight(value)) or value
    if isinstance(value, bool) or (kind == "bool" and value in (0, 1)):
        return "bool", bool(value)
    if kind == "timestamp" and isinstance(value, int | float) and (unit := epoch_unit(value)):
        return datetime.fromtimestamp(value / unit, UTC)
    if isinstance(value, int | float | Decimal):
        return ("json", _number(value)) if kind == "json" else _number(value)
    if isinstance(value, date):
        return instant(value) or _midnight(value.isoformat())
    if isinstance(value, tuple):
        return "array", tuple(comparable(item, "other") for item in value)
    return value if isinstance(value, bytes) else str(value)


def _number(value: int | float | Decimal) -> Any:
    if value != value:
        return "number", "nan"
    if isinstance(value, float) and math.isfinite(value):
        # Binary arithmetic leaves noise in the last places, and which noise depends on the order of the sums.
        return int(value) if value.is_integer() else Decimal(f"{round(value, 9):.15g}")
    return value


def _comparable_json(value: Any) -> Any:
    if isinstance(value, dict):
        return "object", frozenset((key, _comparable_json(item)) for key, item in value.items())
    if isinstance(value, list):
        return "array", tuple(map(_comparable_json, value))
    if isinstance(value, tuple):
        first, last = map(_comparable_json, value)
        return last if first == last else ("repeated", first, last)
    if isinstance(value, bool):
        return "bool", value
    return _number(value) if isinstance(value, float) else value


def repeats_a_key(value: Any) -> bool:
    """Whether it is JSON text that parsing would lose a value of."""
    if not isinstance(value, str) or "{" not in value:
        return False
    return bool(_comparable_json(_json(value)) != _comparable_json(_json(value, Decimal, None)))


def _members(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """SQLite reads the first value of a repeated key, and most others the last. So both count, as a tuple."""
    last = dict(pairs)
    if len(last) == len(pairs):
        return last
    first = dict(reversed(pairs))
    return {key: (first[key], value) for key, value in last.items()}


def _json(text: str, number: Any = Decimal, members: Any = _members) -> Any:
    try:
        # This parser refuses deep nesting, which would overflow the stack of whatever walks the result.
        pydantic_core.from_json(text)
        return json.loads(text, parse_float=number, object_pairs_hook=members)
    except (ValueError, TypeError, ArithmeticError):
        return _UNREAD


def _midnight(value: Any) -> datetime | None:
    return _start_of(value) if isinstance(value, str) and len(value) == len("2026-01-15") else None


@lru_cache(4096)
def _start_of(day: str) -> datetime | None:
    return instant(f"{day}T00:00")


def content_digest(content: Any) -> bytes:
    try:
        return hashlib.sha256(dumps(content)).digest()
    except ValueError:
        return hashlib.sha256(dumps(plain(content))).digest()
