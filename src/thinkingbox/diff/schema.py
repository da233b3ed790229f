"""What we know of a database's tables, whichever engine holds them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from thinkingbox.core.errors import InputError
from thinkingbox.core.text import suggest

Kind = Literal["bool", "integer", "real", "decimal", "timestamp", "date", "json", "blob", "uuid", "text", "other"]
Place = tuple[str, str]
"""A table and one of its columns."""


@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind
    required: bool = False
    """An insert must give it a value."""
    stamped: bool = False
    """Its default is the present time."""
    generated: bool = False
    """The database makes up its value."""
    reused: bool = False
    """A deleted row's value may be given to the next new row."""
    computed: bool = False
    """The database works it out from the row's other columns, and it cannot be written."""
    is_plain: bool = False
    """The task says that it holds no keys: neither another table's, nor ones that may be renamed."""
    is_issued: bool = False
    """It is we who make its values, and so a statement has to make one up."""
    is_path: bool = False
    """A `/` or a `.` in it means a folder or an extension, and does not come by chance."""
    type_name: str = ""
    """As the engine gives it, in lower case."""
    json_text: bool = False
    """Text that a constraint holds to JSON, as Django declares it on SQLite."""
    choices: tuple[str, ...] = ()
    """The labels of its enum."""


@dataclass(frozen=True)
class Table:
    name: str
    sql: str
    """The name as a statement spells it."""
    columns: Mapping[str, Column]
    key: tuple[str, ...] = ()
    """The primary key, or else a unique one, or else nothing."""
    links: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    """Column to the table and column that it refers to."""
    has_rules: bool = False
    """Only a look at the whole table tells which rows a write made, as when a rule does something in its place."""
    is_view: bool = False
    """A materialized one, whose rows change only when it is refreshed."""
    constraints: str = ""
    """SQL that includes its CHECKs, from which to take values that they may accept."""

    @cached_property
    def converted(self) -> list[tuple[str, Kind]]:
        """The columns whose stored values are not already what a tool is given."""
        return [(name, each.kind) for name, each in self.columns.items() if each.kind not in ("text", "integer")]

    def column(self, name: str) -> Column:
        if name not in self.columns:
            raise InputError(f"The table {self.name} has no column {name!r}. {suggest(str(name), self.columns)}")
        return self.columns[name]


Schema = Mapping[str, Table]


def table_named(schema: Schema, name: str) -> Table:
    if name not in schema:
        raise InputError(f"There is no table {name!r}. {suggest(str(name), schema)}")
    return schema[name]


def columns_named(schema: Schema, name: str) -> list[tuple[str, str]]:
    """The columns meant by `table.column` or `*.column`. Either name may itself hold a dot."""
    splits = [(name[:at], name[at + 1 :]) for at, mark in enumerate(name) if mark == "."]
    found = [(table, column) for table, column in splits if table in schema and column in schema[table].columns][-1:]
    if not found and name.startswith("*."):
        found = [(table.name, name[2:]) for table in schema.values() if name[2:] in table.columns]
    if found:
        return found
    known = [f"{table.name}.{column}" for table in schema.values() for column in table.columns]
    raise InputError(f"There is no column {name!r}. Write table.column or *.column. {suggest(name, known)}")


def origin_of(schema: Schema, place: Place) -> Place:
    """Where a chain of foreign keys ends."""
    seen = set()
    while place not in seen and place[0] in schema and place[1] in schema[place[0]].links:
        seen.add(place)
        place = schema[place[0]].links[place[1]]
    return place


def parents_first(schema: Schema, names: Iterable[str], quoted: Mapping[str, Iterable[str]] | None = None) -> list[str]:
    """The tables whose keys one has `quoted` count as its parents. A cycle is broken where it is met."""
    wanted, seen, order = list(names), set(), []

    def visit(name: str) -> None:
        if name not in seen and name in schema:
            seen.add(name)
            for parent in [*(parent for parent, _ in schema[name].links.values()), *(quoted or {}).get(name, ())]:
                visit(parent)
            order.append(name)

    for name in wanted:
        visit(name)
    return [name for name in order if name in wanted]
