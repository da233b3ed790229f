"""How SQL declares a column, and how a statement spells names."""

import re
from functools import lru_cache
from typing import Any

from thinkingbox.diff.pieces import UUID
from thinkingbox.diff.schema import Column, Kind, Table
from thinkingbox.diff.values import stored

_KINDS: tuple[tuple[str, Kind], ...] = (
    (r"\[\]|interval|point|range", "other"),
    (r"bool", "bool"),
    (r"json", "json"),
    (r"timestamp|datetime", "timestamp"),
    (r"^date\b", "date"),
    (r"uuid", "uuid"),
    (r"char|text|clob|string", "text"),
    (r"int", "integer"),
    (r"dec|numeric|money", "decimal"),
    (r"real|floa|doub", "real"),
    (r"blob|bytea|binary", "blob"),
)
_CLOCK = re.compile(
    r"\(*(current_(timestamp|date)|localtimestamp|now\(\)|date(time)?\('now'\))\)*(::[a-z ]+)?", re.IGNORECASE
)
_RANDOM = re.compile(r"(random\w*|uuid\w*|nextval)\(", re.IGNORECASE)


def declared_column(
    name: str, type_name: str, not_null: bool, default: str | None, *, serial: bool, reused: bool = False
) -> Column:
    kind = next((kind for pattern, kind in _KINDS if re.search(pattern, type_name.lower())), None) or "other"
    generated = serial or bool(_RANDOM.search(default or ""))
    required = not_null and default is None and not generated
    stamped = bool(_CLOCK.fullmatch(default or ""))
    return Column(name, kind, required, stamped, generated, reused, type_name=type_name.lower())


@lru_cache(4096)
def quote(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def column_list(table: Table) -> str:
    return _listed(tuple(table.columns))


@lru_cache(4096)
def _listed(names: tuple[str, ...]) -> str:
    return ", ".join(map(quote, names))


class Syntax:
    """How the statements that we write are spelt. This is the standard, from which an engine may depart."""

    no_values = "DEFAULT VALUES"
    has_returning = True

    def quote(self, name: str) -> str:
        return quote(name)

    def selected(self, table: Table) -> str:
        """What a query lists to get the table's cells."""
        return column_list(table)

    def stored(self, value: Any, column: Column | None = None) -> Any:
        """What to bind to a statement."""
        # Where there is no type for a UUID, Django and SQLAlchemy keep its digits, and there is room for no more.
        if column and column.type_name == "char(32)" and re.fullmatch(UUID, str(value)):
            return str(value).replace("-", "").lower()
        return stored(value, column.kind if column else "other")
