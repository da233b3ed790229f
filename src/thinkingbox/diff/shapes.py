"""Changes to a database other than to its rows, as differences."""

from collections.abc import Iterator

from thinkingbox.diff.definitions import same_sql
from thinkingbox.diff.delta import Delta, Redefined
from thinkingbox.diff.difference import Difference


def shape_differences(delta: Delta, allowed: Redefined) -> Iterator[Difference]:
    """What the reference redefines is `allowed`, and is not required."""
    if delta.damage:
        yield _extra("(database)", "(state)", "readable", delta.damage)
    for table, (before, after) in delta.reshaped.items():
        if before and after:
            yield _extra(table, "(columns)", before, after)
        else:
            yield _extra(table, None, *(None if names is None else {"columns": names} for names in (before, after)))
    for (table, what), (old, new) in delta.redefined.items():
        if (table, what) not in allowed or not same_sql(allowed[table, what][1], new, delta.dialect):
            yield _extra(table, f"({what})", old, new)


def _extra(table: str, column: str | None, old: object, new: object) -> Difference:
    change = "insert" if old is None else "delete" if new is None else "update"
    return Difference(kind="extra", change=change, table=table, column=column, actual=new, expected=old)
