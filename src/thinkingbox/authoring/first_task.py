"""A first task for a database that we know nothing about: one change, found by trying candidates on a copy."""

import asyncio
import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import Any, cast
from uuid import UUID

from thinkingbox.authoring.credentials import has_credentials, is_credential, looks_secret, names_a_credential
from thinkingbox.core.errors import InputError, ThinkingBoxError
from thinkingbox.core.jsonio import Json
from thinkingbox.diff.difference import STATE_DIFF
from thinkingbox.diff.matchers import ANY
from thinkingbox.diff.schema import Column, Schema, Table
from thinkingbox.resources.sql.instance import WorldInstance
from thinkingbox.resources.sql.schema import Syntax
from thinkingbox.resources.sql.session import Session
from thinkingbox.resources.sql.world import World
from thinkingbox.worlds.blocking import BlockingTrials

_MOST_TRIES = 40
_BOOKKEEPING = re.compile(r"migration|schema_history|_version$|^ar_internal|^django_|^auth_(permission|group_|user_)")
_PEOPLE = ("customer", "user", "client", "account", "order")


@dataclass(frozen=True)
class Edit:
    """An update, or without `where` an insert, or without `values` a delete."""

    table: Table
    where: Json = field(default_factory=dict)
    values: Json = field(default_factory=dict)
    rows: dict[str, list[Json]] = field(default_factory=dict)
    """What the task must add to the seed first."""
    syntax: Syntax = field(default_factory=Syntax)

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
        quote = self.syntax.quote
        names, where = list(map(quote, self.values)), " AND ".join(f"{quote(name)} = {mark}" for name in self.where)
        content = f"({', '.join(names)}) VALUES ({', '.join([mark] * len(names))})" if names else self.syntax.no_values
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
    tables = sorted((table for table in world.image().schema.values() if table.columns), key=_preference)
    with Session.scratch(world) as session:
        syntax = session.copy.syntax
        first = {table.name: _first_row(session, table) for table in tables}
    for candidates in _candidates(tables, first):
        for edit in itertools.islice(candidates, _MOST_TRIES):
            if _works(world, edit := replace(edit, syntax=syntax)):
                return edit
    raise InputError("The database accepts none of the changes tried for a first task. Add a row to it, and try again.")


def _candidates(tables: list[Table], first: dict[str, Json]) -> Iterator[Iterator[Edit]]:
    """From the best kind to the worst. `first` has each table's first row."""
    schema = {table.name: table for table in tables}
    # In a table of settings, the name is one cell and the secret another.
    ordinary = [
        table
        for table in tables
        if not (_BOOKKEEPING.search(table.name.lower()) or is_credential(table.name))
        and not any(map(names_a_credential, first[table.name].values()))
    ]
    plain, guarded = ([table for table in ordinary if has_credentials(table) == has] for has in (False, True))

    def inserts(among: list[Table]) -> Iterator[Edit]:
        for table in sorted(
            among, key=lambda each: (each.name == "auth_group", len(each.links.keys() & _needed(each)))
        ):
            rows: dict[str, list[Json]] = {}
            yield Edit(table, values=_new_row(table, schema, first, rows), rows=rows)

    def updates(among: list[Table]) -> Iterator[Edit]:
        for table in among:
            rows: dict[str, list[Json]] = {}
            row = dict.fromkeys(table.columns) | _existing_row(table, schema, first, rows)
            yield from (replace(edit, rows=rows) for edit in itertools.islice(_updates(table, row), 3))

    yield updates([table for table in plain if first[table.name]])
    yield inserts(plain)
    keys = ((table, _key_of(table, first[table.name])) for table in plain)
    yield (Edit(table, key) for table, key in keys if key and not any(map(looks_secret, first[table.name].values())))
    yield updates(guarded)
    yield inserts([table for table in tables if table not in plain])


def _preference(table: Table) -> tuple[bool, bool, bool]:
    name = table.name.lower()
    return (
        has_credentials(table),
        bool(re.search("setting|config|preference", name)),
        not any(word in name for word in _PEOPLE),
    )


def _first_row(session: Session, table: Table) -> Json:
    syntax = session.copy.syntax
    order = f" ORDER BY {', '.join(map(syntax.quote, table.key))}" if table.key else ""
    rows = session.state.sql(f"SELECT {syntax.selected(table)} FROM {table.sql}{order} LIMIT 1")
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
    for column in sorted(free, key=lambda column: (column.kind != "text", column.name not in ("name", "title"))):
        if column.computed or is_credential(column.name) or looks_secret(row[column.name]):
            continue
        if column.kind == "text":
            yield Edit(table, where, {column.name: "Updated" if row[column.name] != "Updated" else "Changed"})
        elif column.kind in ("integer", "real", "decimal"):
            old = row[column.name]
            yield Edit(table, where, {column.name: 2 if isinstance(old, int | float | Decimal) and old == 1 else 1})


def _needed(table: Table) -> list[str]:
    return [name for name, each in table.columns.items() if each.required or (name in table.key and not each.generated)]


def _new_row(table: Table, schema: Schema, first: dict[str, Json], rows: dict[str, list[Json]]) -> Json:
    """The parents that it needs are added to `rows`."""
    row = {name: _example(table.columns[name]) for name in _needed(table)}
    for name in row.keys() & table.links.keys():
        parent, key = table.links[name]
        if parent in schema and not is_credential(parent):
            found = _key_of(schema[parent], _existing_row(schema[parent], schema, first, rows))
            row[name] = found.get(key, row[name])
    return row


def _existing_row(table: Table, schema: Schema, first: dict[str, Json], rows: dict[str, list[Json]]) -> Json:
    if not first[table.name] and table.name not in rows:
        # Before its parents are looked for, one of which may refer back to it.
        rows[table.name] = [{name: _example(table.columns[name]) for name in table.key}]
        rows[table.name][0] |= _new_row(table, schema, first, rows)
    return first[table.name] or rows[table.name][0]


def _example(column: Column) -> Any:
    if column.kind == "json" or column.json_text:
        return "{}"
    return column.choices[0] if column.choices else ANY.example(column.kind, column.kind in ("uuid", "bool"))


def _works(world: World, edit: Edit) -> bool:
    try:
        with (
            asyncio.Runner() as runner,
            BlockingTrials(world, {"expect": {"changes": [edit.declared()]}, "rows": edit.rows}).open(runner) as trial,
        ):
            was_due = runner.run(trial.effects())[world.name][STATE_DIFF]
            instance = cast(WorldInstance, trial.by_name[world.name])
            runner.run(instance.write(lambda state: state.sql(edit.statement(), *edit.parameters)))
            return bool(was_due) and not runner.run(trial.effects())[world.name][STATE_DIFF]
    except ThinkingBoxError:
        return False
