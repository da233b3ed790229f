"""Tables and columns whose names say that they record a login. They are only suggested for `ignore`, never ignored."""

import re
from collections.abc import Iterable, Sequence

from thinkingbox.diff.difference import Difference
from thinkingbox.diff.schema import Schema

_TABLE = re.compile(
    r"(\w+\.)?((django|user|auth|authtoken|login|access|refresh|oauth2?)_?)*(session|token|login)s?", re.IGNORECASE
)
_COLUMN = re.compile(
    r"last_?(log(ged_?)?in|seen|sign(ed)?_?in|active|activity)(_?(at|on|ip|date|time))?", re.IGNORECASE
)


def logins_in(schema: Schema) -> list[str]:
    return _places((table.name, column) for table in schema.values() for column in table.columns)


def logins_among(differences: Sequence[Difference]) -> list[str]:
    """A login removes nothing, and no task expects it."""
    return _places(
        (each.table, each.column) for each in differences if each.kind == "extra" and each.change != "delete"
    )


def _places(cells: Iterable[tuple[str, str | None]]) -> list[str]:
    found = (
        table if _TABLE.fullmatch(table) else f"{table}.{column}"
        for table, column in cells
        if _TABLE.fullmatch(table) or _COLUMN.fullmatch(column or "")
    )
    return sorted(set(found))
