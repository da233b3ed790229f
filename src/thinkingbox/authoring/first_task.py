"""A first task for a database that we know nothing about: one change, found by trying candidates on a copy."""

import asyncio
import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any, cast
from uuid import UUID

from thinkingbox.authoring.credentials import has_credentials, is_credential, looks_secret
from thinkingbox.core.errors import InputError, ThinkingBoxError
from thinkingbox.core.jsonio import Json
from thinkingbox.diff.difference import STATE_DIFF
from thinkingbox.diff.matchers import Matcher, anything
from thinkingbox.diff.schema import Table
from thinkingbox.resources.sql.instance import WorldInstance
from thinkingbox.resources.sql.schema import column_list, quote
from thinkingbox.resources.sql.session import Session
from thinkingbox.resources.sql.world import World
from thinkingbox.worlds.blocking import BlockingTrials

_MOST_TRIES = 40
_BOOKKEEPING = re.compile(r"migration|schema_history|_version$|^ar_internal|^django_|^auth_(permission|group)")
_PEOPLE = ("customer", "user", "client", "account", "order")


@dataclass(frozen=True)
class Edit:
    """An update, or without `where` an insert, or without `values` a delete."""

    table: Table
    where: Json = field(default_factory=dict)
    values: Json = field(default_factory=dict)

    @property
    def kind(self) -> str:
        return "insert" if not self.where else "update" if self.values else "delete"

    @property
    def parameters(self) -> tuple[Any, ...]:
        return (*self.values.values(), *self.where.values())

    @property
    def request(self) -> str:
        row, values = (
            " and ".join(f"{name} {word} {value!r}" for name, value in cells.items())
            for cells, word in ((self.where, "is"), (self.values, "to"))
        )
        return {
            "update": f"In {self.table.name}, set {values} where {row}.",
            "insert": f"Add a row to {self.table.name}{f', setting {values}' if values else ''}.",
            "delete": f"Delete the row of {self.table.name} where {row}.",
        }[self.kind]

    def statement(self, mark: str = "?") -> str:
        names, where = list(map(quote, self.values)), " AND ".join(f"{quote(name)} = {mark}" for name in self.where)
        content = f"({', '.join(names)}) VALUES ({', '.join([mark] * len(names))})" if names else "DEFAULT VALUES"
        return {
            "update": f"UPDATE {self.table.sql} SET {', '.join(f'{name} = {mark}' for name in names)} WHERE {where}",
            "insert": f"INSERT INTO {self.table.sql} {content}",
            "delete": f"DELETE FROM {self.table.sql} WHERE {where}",
        }[self.kind]

    def declared(self) -> Json:
        rest = {"update": {"where": self.where, "set": self.values}, "insert": {"values": self.values}}
        return {self.kind: self.table.name, **rest.get(self.kind, {"where": self.where})}


def first_edit(world: World) -> Edit:
    """One whose statement passes its task, and whose task fails when nothing is done.

    It neither changes nor quotes a credential. A failure shows its row, so tables that hold none are tried first.
    """
    readable = [table for table in world.image().schema.values() if table.columns]
    tables = sorted(readable, key=_preference)
    with Session.scratch(world) as session:
        rows = [(table, _first_row(session, table)) for table in tables if not is_credential(table.name)]
    # In a table of settings, the name is one cell and the secret another.
    rows = [(table, row) for table, row in rows if not any(_names_a_credential(cell) for cell in row.values())]
    updates = (edit for table, row in rows for edit in itertools.islice(_updates(table, row), 3))
    inserts = (_insert(table) for table in sorted(tables, key=lambda table: (has_credentials(table), len(table.links))))
    deletes = (Edit(table, where) for table, row in rows if (where := _key_of(table, row)) and _is_public(table, row))
    for candidates in (updates, inserts, deletes):
        for edit in itertools.islice(candidates, _MOST_TRIES):
            if _works(world, edit):
                return edit
    raise InputError("The database accepts none of the changes tried for a first task. Add a row to it, and try again.")


def _preference(table: Table) -> tuple[bool, bool, bool]:
    name = table.name.lower()
    return bool(_BOOKKEEPING.search(name)), has_credentials(table), not any(word in name for word in _PEOPLE)


def _names_a_credential(cell: Any) -> bool:
    return isinstance(cell, str) and len(cell) < 80 and " " not in cell and "$" not in cell and is_credential(cell)


def _is_public(table: Table, row: Json) -> bool:
    return not has_credentials(table) and not any(map(looks_secret, row.values()))


def _first_row(session: Session, table: Table) -> Json:
    order = f" ORDER BY {', '.join(map(quote, table.key))}" if table.key else ""
    rows = session.state.sql(f"SELECT {column_list(table)} FROM {table.sql}{order} LIMIT 1")
    return dict(rows[0]) if rows else {}


def _key_of(table: Table, row: Json) -> Json:
    key = {name: str(value) if isinstance(value := row.get(name), UUID) else value for name in table.key}
    if any(is_credential(name) or (name != "id" and looks_secret(value)) for name, value in key.items()):
        return {}
    return key if all(isinstance(value, int | str) for value in key.values()) else {}


def _updates(table: Table, row: Json) -> Iterator[Edit]:
    if not (where := _key_of(table, row)):
        return
    free = [column for column in table.columns.values() if column.name not in (*table.key, *table.links)]
    for column in sorted(free, key=lambda column: column.kind != "text"):
        if column.computed or is_credential(column.name) or looks_secret(row[column.name]):
            continue
        if column.kind == "text":
            yield Edit(table, where, {column.name: "Updated" if row[column.name] != "Updated" else "Changed"})
        elif column.kind in ("integer", "real", "decimal"):
            old = row[column.name]
            yield Edit(table, where, {column.name: 2 if isinstance(old, int | float | Decimal) and old == 1 else 1})


def _insert(table: Table) -> Edit:
    matcher = Matcher.parse(anything())
    assert matcher
    needed = [
        each for each in table.columns.values() if each.required or (each.name in table.key and not each.generated)
    ]
    return Edit(
        table, values={each.name: "{}" if each.kind == "json" else matcher.example(each.kind) for each in needed}
    )


def _works(world: World, edit: Edit) -> bool:
    try:
        with (
            asyncio.Runner() as runner,
            BlockingTrials(world, {"expect": {"changes": [edit.declared()]}}).open(runner) as trial,
        ):
            was_due = runner.run(trial.effects())[world.name][STATE_DIFF]
            instance = cast(WorldInstance, trial.by_name[world.name])
            runner.run(instance.write(lambda state: state.sql(edit.statement(), *edit.parameters)))
            return bool(was_due) and not runner.run(trial.effects())[world.name][STATE_DIFF]
    except ThinkingBoxError:
        return False
