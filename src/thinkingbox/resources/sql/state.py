"""The `world` that tools and checks are given: one trial's tables, its clock and its ids."""

import re
import uuid
from collections.abc import Mapping, Sequence
from datetime import date, datetime
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from thinkingbox.core.errors import InputError
from thinkingbox.diff.schema import Schema, Table, table_named
from thinkingbox.diff.values import loaded
from thinkingbox.resources.base import Instance
from thinkingbox.resources.sql.engine import Copy
from thinkingbox.resources.sql.errors import Refusal
from thinkingbox.resources.tables import Snapshot

if TYPE_CHECKING:
    from thinkingbox.resources.effects import Effects

_MOST_READS, _MOST_ROWS = 128, 100
_EXACT = {str, int, type(None)}
"""Filters of these types that are equal mean the same."""


class Row(dict[str, Any]):
    """A row whose columns are also attributes. Use `row["items"]` for a name that `dict` has taken."""

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(f"This row has no column {name!r}. It has {', '.join(self)}.") from None


class WorldState:
    """`world.orders` and `world["order lines"]` are tables."""

    def __init__(self, copy: Copy, schema: Schema, ids: Mapping[str, str], now: datetime) -> None:
        self.now = now
        """The task's clock, which stands still."""
        self._copy = copy
        self._schema = schema
        self._ids = ids
        self._issued: dict[str, int] = {}
        self._beside: Sequence[Instance] = ()

    @property
    def today(self) -> date:
        return self.now.date()

    @property
    def files_path(self) -> Path:
        return Path(self._address("files_path", "files=True"))

    @property
    def smtp_url(self) -> str:
        return self._address("smtp_url", "mail=True")

    @property
    def smtp_host(self) -> str:
        return self._address("smtp_host", "mail=True")

    @property
    def smtp_port(self) -> int:
        return int(self._address("smtp_port", "mail=True"))

    @property
    def http_url(self) -> str:
        return self._address("http_url", "http={...}")

    def _address(self, name: str, option: str) -> str:
        for each in self._beside:
            if name in each.addresses:
                return each.addresses[name]
        raise InputError(f"There is a `world.{name}` only in a trial of a World({option}).")

    def __getitem__(self, name: str) -> "Rows":
        for each in self._beside if name not in self._schema else ():
            if name in each.schema:
                return _Seen(self, each.schema[name], cast("Effects", each))
        return Rows(self, table_named(self._schema, name))

    def __getattr__(self, name: str) -> "Rows":
        if name.startswith("_"):
            raise AttributeError(name)
        return self[name]

    def sql(self, statement: str, *parameters: Any) -> list[Row]:
        """Run one statement, with `?` for each parameter. Values come back as the database stores them."""
        names, rows, _ = self._copy.execute(statement, list(map(self._copy.syntax.stored, parameters)))
        return [Row(zip(names, row, strict=True)) for row in rows]


class Rows:
    """One table. A key is a value, or a tuple for a composite key. A filter is a value, None, or a list of choices."""

    def __init__(self, world: WorldState, table: Table) -> None:
        self._world = world
        self._table = table
        self._syntax = world._copy.syntax

    def get(self, key: Any, /) -> Row:
        """The row, or a `Refusal` that says there is none."""
        return self._one(self.where(**self._keyed(key)), key)

    def find(self, key: Any, /) -> Row | None:
        return self.first(**self._keyed(key))

    def where(self, /, **filters: Any) -> list[Row]:
        """In the order of the key."""
        return self._select(filters, "")

    def first(self, /, **filters: Any) -> Row | None:
        return next(iter(self._select(filters, " LIMIT 1")), None)

    def count(self, /, **filters: Any) -> int:
        condition, values = self._condition(filters)
        return int(self._world._copy.execute(f"SELECT count(*) FROM {self._table.sql}{condition}", values).rows[0][0])

    def insert(self, /, **values: Any) -> Row:
        """A key that is left out is generated, and a column that defaults to the present gets the world's clock."""
        table = self._table
        if len(table.key) == 1 and values.get(table.key[0]) is None:
            values.pop(table.key[0], None)
            if (key := self._next_key()) is not None:
                values[table.key[0]] = key
        values = {name: self._world.now for name, column in table.columns.items() if column.stamped} | values
        content = f"({', '.join(map(self._syntax.quote, values))}) VALUES ({', '.join('?' * len(values))})"
        statement = f"INSERT INTO {table.sql} {content if values else self._syntax.no_values}"
        # A trigger or a rule may send the row to another table.
        return next(iter(self._write(statement, self._stored(values), None, values)), Row(values))

    def update(self, key: Any, /, **values: Any) -> Row:
        return self._one(self.update_where(self._keyed(key), **values), key)

    def update_where(self, filters: Mapping[str, Any], /, **values: Any) -> list[Row]:
        if not values:
            return self.where(**filters)
        condition, parameters = self._condition(filters)
        settings = ", ".join(f"{self._syntax.quote(name)} = ?" for name in values)
        statement = f"UPDATE {self._table.sql} SET {settings}{condition}"
        return self._write(statement, self._stored(values) + parameters, filters, values)

    def delete(self, key: Any, /) -> Row:
        return self._one(self.delete_where(**self._keyed(key)), key)

    def delete_where(self, /, **filters: Any) -> list[Row]:
        table, world = self._table, self._world
        if table.name in world._ids or (table.key and table.columns[table.key[0]].reused):
            # Or else a new row could take a deleted one's key, and pass for an update of it.
            world._issued[table.name] = self._highest()
        condition, parameters = self._condition(filters)
        return self._write(f"DELETE FROM {table.sql}{condition}", parameters, filters, None)

    def refresh(self) -> None:
        if not self._table.is_view:
            raise InputError(f"{self._table.name} is no materialized view, and cannot be refreshed.")
        self._world._copy.execute(f"REFRESH MATERIALIZED VIEW {self._table.sql}")

    def _skip_keys(self, many: int) -> None:
        """Where it is we who make this table's keys."""
        table, world = self._table, self._world
        column = table.columns[table.key[0]]
        if world._ids.get(table.name) == "uuid" or column.kind == "uuid":
            world._issued[table.name] = world._issued.get(table.name, 0) + many
        elif table.name in world._ids or column.reused:
            world._issued[table.name] = self._highest() + many

    def _next_key(self) -> Any:
        table, issued = self._table, self._world._issued
        pattern, column = self._world._ids.get(table.name), table.columns[table.key[0]]
        if pattern == "uuid" or (column.generated and column.kind == "uuid"):
            while True:
                issued[table.name] = issued.get(table.name, 0) + 1
                key = str(uuid.uuid5(uuid.NAMESPACE_OID, f"{table.name} {issued[table.name]}"))
                if self.find(key) is None:
                    return key
        if pattern is None and table.name not in issued:
            return None
        number = issued[table.name] = self._highest() + 1
        return pattern.format(number) if pattern else number

    def _highest(self) -> int:
        table, world = self._table, self._world
        key = self._syntax.quote(table.key[0])
        pattern, issued = world._ids.get(table.name), world._issued.get(table.name, 0)
        if pattern == "uuid":
            return issued
        if pattern is None:
            return max(issued, world._copy.execute(f"SELECT max({key}) FROM {table.sql}").rows[0][0] or 0)
        keys = world._copy.execute(f"SELECT {key} FROM {table.sql}").rows
        shape = _shape_of(pattern)
        return max([issued, *(int(found[1]) for (each,) in keys if (found := shape.fullmatch(str(each))))])

    def _keyed(self, key: Any) -> dict[str, Any]:
        names, parts = self._table.key, key if isinstance(key, tuple) else (key,)
        if len(parts) != len(names) or isinstance(key, list | set):
            has = f"the key ({', '.join(names)})" if names else "no key; use where, update_where or delete_where"
            raise InputError(f"{key!r} does not name one row: the table {self._table.name} has {has}.")
        return dict(zip(names, parts, strict=True))

    def _one(self, rows: list[Row], key: Any) -> Row:
        if not rows:
            wanted = " and ".join(f"{name} {value}" for name, value in self._keyed(key).items())
            raise Refusal(f"Not found: {self._table.name} has no record with {wanted}.")
        return rows[0]

    def _condition(self, filters: Mapping[str, Any]) -> tuple[str, list[Any]]:
        tests, values = [], []
        for name, wanted in filters.items():
            column = self._table.column(name)
            if type(wanted) in (str, int):
                tests.append(f"({self._syntax.quote(name)} IN (?))")
                values.append(self._syntax.stored(wanted, column))
                continue
            choices = list(wanted) if isinstance(wanted, list | tuple | set | frozenset) else [wanted]
            given = [self._syntax.stored(choice, column) for choice in choices if choice is not None]
            either = [f"{self._syntax.quote(name)} IN ({', '.join('?' * len(given))})"] if given else []
            either += [f"{self._syntax.quote(name)} IS NULL"] if len(given) < len(choices) else []
            tests.append(f"({' OR '.join(either) or '1 = 0'})")
            values += given
        return (" WHERE " + " AND ".join(tests) if tests else ""), values

    def _stored(self, values: Mapping[str, Any]) -> list[Any]:
        return [self._syntax.stored(value, self._table.column(name)) for name, value in values.items()]

    def _select(self, filters: Mapping[str, Any], limit: str) -> list[Row]:
        """A task's trials read much the same rows before they write, and SQL would be prepared anew for each."""
        table = self._table
        image = self._world._copy.unchanged_since(table.name)
        if image is None or not _EXACT.issuperset(map(type, filters.values())):
            return self._queried(filters, limit)
        known, key = _reads_of(image), (table.name, limit, *filters.items())
        if (rows := known.get(key)) is None:
            rows = self._queried(filters, limit)
            # A tool may modify what it is given, and only JSON can be modified inside a copy of its row.
            if len(known) >= _MOST_READS or len(rows) > _MOST_ROWS or any(k == "json" for _, k in table.converted):
                return rows
            known[key] = rows
        return list(map(Row, rows))

    def _queried(self, filters: Mapping[str, Any], limit: str) -> list[Row]:
        table, (condition, values) = self._table, self._condition(filters)
        order = f" ORDER BY {', '.join(map(self._syntax.quote, table.key))}" if table.key else ""
        return self._rows(f"SELECT {self._syntax.selected(table)} FROM {table.sql}{condition}{order}{limit}", values)

    def _write(
        self, statement: str, bound: Sequence[Any], filters: Mapping[str, Any] | None, values: Mapping[str, Any] | None
    ) -> list[Row]:
        """An insert has no filters, and a delete no values."""
        table, copy = self._table, self._world._copy
        if self._syntax.has_returning and not table.has_rules:
            return self._rows(f"{statement} RETURNING {self._syntax.selected(table)}", bound)
        chosen = [] if filters is None else self.where(**filters)
        if table.has_rules:
            before = set(map(repr, self.where()))
            copy.execute(statement, bound)
            return [row for row in self.where() if repr(row) not in before] or chosen
        new_key = copy.execute(statement, bound).new_key
        if values is None:
            return chosen
        keys = [{name: {**row, **values}[name] for name in table.key} for row in chosen]
        if filters is None:
            keys = [{name: new_key if table.columns[name].generated else values.get(name) for name in table.key}]
        return [row for key in keys for row in self.where(**key)]

    def _rows(self, statement: str, values: Sequence[Any]) -> list[Row]:
        table = self._table
        found = self._world._copy.execute(statement, values).rows
        rows = [Row(zip(table.columns, cells, strict=True)) for cells in found]
        for name, kind in table.converted:
            for row in rows:
                row[name] = loaded(row[name], kind)
        return rows


@lru_cache(32)
def _reads_of(image: object) -> dict[object, list[Row]]:
    return {}


@lru_cache(256)
def _shape_of(pattern: str) -> re.Pattern[str]:
    return re.compile(r"(\d+)".join(map(re.escape, re.split(r"\{[^}]*\}", pattern))))


class _Seen(Rows):
    """`@files`, `@mail` or `@http`. Mails and requests are in the order in which they came."""

    def __init__(self, world: WorldState, table: Table, instance: "Effects") -> None:
        super().__init__(world, table)
        self._instance = instance

    def count(self, /, **filters: Any) -> int:
        return len(self.where(**filters))

    def _select(self, filters: Mapping[str, Any], limit: str) -> list[Row]:
        table = self._table
        found = Snapshot(self._instance.read()).table(table.name).where(**filters)
        return [Row({name: loaded(row[name], table.columns[name].kind) for name in row}) for row in found]

    def _write(self, *statement: Any, **parts: Any) -> list[Row]:
        way = next(iter(self._instance.addresses))
        raise InputError(f"{self._table.name} can only be read. To change it, use `world.{way}`.")
