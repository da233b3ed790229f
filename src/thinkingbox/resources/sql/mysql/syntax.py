"""Where MySQL departs from the statements and values that other engines take."""

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from decimal import Decimal
from typing import Any
from uuid import UUID

from thinkingbox.diff.schema import Column, Table
from thinkingbox.diff.values import instant, stored
from thinkingbox.resources.sql.schema import Syntax

_HAS_ZONE = re.compile(r".{16}.*(Z|UTC|[+-]\d\d(:?\d\d)?)")


class Utc(str):
    """A time for a TIMESTAMP column, which would take it for one in the session's zone."""


class MysqlSyntax(Syntax):
    no_values = "() VALUES ()"
    has_returning = False

    def quote(self, name: str) -> str:
        return quote(name)

    def selected(self, table: Table) -> str:
        return ", ".join(map(selected, table.columns.values()))

    def stored(self, value: Any, column: Column | None = None) -> Any:
        """A time with a zone goes as UTC, since MySQL takes no `Z` and MariaDB no zone at all."""
        kind, declared = (column.kind, column.type_name) if column else ("other", "")
        if declared == "binary(16)" and isinstance(value, UUID | str) and len(str(value)) == 36:
            with suppress(ValueError):
                return UUID(str(value)).bytes
        if declared == "set" and isinstance(value, list | tuple | set | frozenset):
            return ",".join(str(stored(each, "text")) for each in value)
        is_time = kind == "timestamp" or (not column and isinstance(value, datetime))
        value = stored(value, "json") if isinstance(value, Mapping | list | tuple) else super().stored(value, column)
        if is_time and isinstance(value, str) and _HAS_ZONE.fullmatch(value) and (moment := instant(value)):
            text = moment.replace(tzinfo=None).isoformat(" ")
            return Utc(text) if declared.startswith("timestamp") else text
        if kind in ("text", "uuid") and isinstance(value, int | float | Decimal):
            # Compared with a number, all text that is none equals 0.
            return str(int(value) if isinstance(value, bool) else value)
        if kind == "integer" and isinstance(value, str) and re.fullmatch(r"-?[0-9]{1,20}", value):
            # As text, it would be its characters' bits in a BIT column.
            return int(value)
        return value


def quote(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


def selected(column: Column) -> str:
    name, declared = quote(column.name), column.type_name
    if declared.startswith("bit"):
        return f"{name} + 0"
    if declared.startswith("timestamp"):
        return f"COALESCE(CONVERT_TZ({name}, @@session.time_zone, '+00:00'), {name})"
    if declared == "float":
        # The server would send six digits, which two different values can share.
        short = f"CAST({name} AS CHAR)"
        return f"IF(CAST({short} AS FLOAT) = {name}, {short} + 0e0, {name} + 0e0)"
    return name
