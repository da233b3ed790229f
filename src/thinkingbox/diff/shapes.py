"""Changes to a database other than to its rows, as differences."""

from collections.abc import Iterator

from thinkingbox.diff.definitions import same_sql
from thinkingbox.diff.delta import Delta, Redefined
from thinkingbox.diff.difference import Difference


def shape_differences(delta: Delta, allowed: Redefined) -> Iterator[Difference]:
    """What the reference redefines is `allowed`, and is not required."""
    if delta.damage:
        yield Difference(
            kind="extra",
            change="update",
            table="(database)",
            column="(state)",
            actual=delta.damage,
            expected="readable",
        )
    for table, (before, after) in delta.reshaped.items():
        if before and after:
            yield Difference(
                kind="extra", change="update", table=table, column="(columns)", actual=after, expected=before
            )
        else:
            was, now = (None if columns is None else {"columns": columns} for columns in (before, after))
            yield Difference(
                kind="extra", change="delete" if now is None else "insert", table=table, actual=now, expected=was
            )
    for (table, what), (old, new) in delta.redefined.items():
        if (table, what) not in allowed or not same_sql(allowed[table, what][1], new, delta.dialect):
            yield Difference(
                kind="extra",
                change="insert" if old is None else "delete" if new is None else "update",
                table=table,
                column=f"({what})",
                actual=new,
                expected=old,
            )
