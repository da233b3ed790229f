"""Inserting seed rows, parents first. A row that is rejected is named by its file and line."""

import itertools
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from thinkingbox.core.errors import InputError
from thinkingbox.diff.schema import Column, Schema, Table, parents_first, table_named
from thinkingbox.files.scalars import Unquoted
from thinkingbox.resources.sql.engine import Copy
from thinkingbox.resources.sql.errors import SqlError
from thinkingbox.resources.sql.seeds.values import read_cell

Where = Callable[..., str]
"""Gives `file:line` of a row, or of the cell that it is passed the name of. Finding it may be slow."""


class SeedRow(NamedTuple):
    table: str
    cells: dict[str, Any]
    where: Where | None = None


def seed_row(schema: Schema, name: str, cells: Mapping[str, Any], where: Where | None = None) -> SeedRow:
    """A row of YAML, JSON or Python. A column that the database works out is left to it."""
    table = table_at(schema, name, where)
    read = {}
    for key, cell in cells.items():
        if (column := table.columns.get(key)) and _is_as_given(column, cell):
            read[key] = cell
            continue
        if where and isinstance(cell, bool):
            cell = Unquoted(str(cell).lower(), cell)
        try:
            if not (column := table.column(key)).computed:
                read[key] = read_cell(column, cell, partial(where, key) if where else lambda: name)
        except InputError as error:
            raise problem(where, str(error), key) from None
        except ValueError as error:
            raise problem(where, f"{str(cell)!r} in {name}.{key} {error}.", key) from None
    return SeedRow(name, read, where)


def _is_as_given(column: Column, cell: Any) -> bool:
    """Most cells are, and each task's own rows come this way."""
    if column.computed:
        return False
    return (
        column.kind not in ("bool", "date", "timestamp")
        if type(cell) is str
        else cell is None or type(cell) in (int, float)
    )


def table_at(schema: Schema, name: str, where: Where | None, advice: str = "") -> Table:
    try:
        return table_named(schema, name)
    except InputError as error:
        raise problem(where, f"{error}{advice}") from None


def problem(where: Where | None, message: str, *keys: str) -> InputError:
    return InputError(f"{where(*keys)}: {message}" if where else message)


def insert_rows(copy: Copy, schema: Schema, rows: Iterable[SeedRow]) -> None:
    by_table: dict[str, list[SeedRow]] = {}
    for row in rows:
        by_table.setdefault(row.table, []).append(row)
    batches = [
        list(batch)
        for name in parents_first(schema, by_table)
        for _, batch in itertools.groupby(by_table[name], lambda row: tuple(row.cells))
    ]
    done = 0
    try:
        with copy.transaction():
            for batch in batches:
                _insert(copy, schema, batch)
                done += 1
    except SqlError as error:
        advice = _unfilled(schema, batches[done:], error)
        if any(batch[0].where for batch in batches):
            with suppress(SqlError), copy.transaction():
                _find_culprit(copy, schema, batches, done, advice)
        what = f"A seed row of {batches[done][0].table} was" if done < len(batches) else "The seed rows were"
        raise InputError(f"{what} rejected: {error}.{advice}") from None


def _unfilled(schema: Schema, batches: Sequence[Sequence[SeedRow]], error: SqlError) -> str:
    """If the first batch was rejected for leaving a column out, all such columns, since a database names only one."""
    left_out = [
        [
            (row.table, name)
            for name, column in schema[row.table].columns.items()
            if column.required and not column.generated and name not in row.cells
        ]
        for row, *_ in batches
    ]
    if not left_out or not any(re.search(rf"\b{re.escape(name)}\b", str(error)) for _, name in left_out[0]):
        return ""
    places = dict.fromkeys(f"{table}.{name}" for each in left_out for table, name in each)
    return f" Give each row a value for {', '.join(places)}. Defaults in an application's code do not apply to seeds."


def _insert(copy: Copy, schema: Schema, rows: Sequence[SeedRow]) -> None:
    table, names = schema[rows[0].table], list(rows[0].cells)
    if not names:
        for _ in rows:
            copy.execute(f"INSERT INTO {table.sql} {copy.syntax.no_values}")
        return
    columns = [table.columns[name] for name in names]
    cells = [list(map(copy.syntax.stored, row.cells.values(), columns)) for row in rows]
    copy.load(table.sql, ", ".join(map(copy.syntax.quote, names)), cells)


def _find_culprit(copy: Copy, schema: Schema, batches: list[list[SeedRow]], done: int, advice: str) -> None:
    """Inserts them again, with the batch that failed one row at a time, and raises what names the row."""
    for batch in batches[:done]:
        _insert(copy, schema, batch)
    for row in batches[done] if done < len(batches) else ():
        try:
            _insert(copy, schema, [row])
        except SqlError as error:
            raise problem(row.where, f"A seed row of {row.table} was rejected: {error}.{advice}") from None
    # Foreign keys are checked only at the end.
    quote = copy.syntax.quote
    for name, group in itertools.groupby(batches, lambda batch: batch[0].table):
        rows = [row for batch in group for row in batch if row.where]
        for column, (parent, key) in schema[name].links.items():
            known = f"SELECT 1 FROM {schema[parent].sql} p WHERE p.{quote(key)} = c.{quote(column)}"
            found = copy.execute(f"SELECT c.{quote(column)} FROM {schema[name].sql} c WHERE NOT EXISTS ({known})")
            missing = {str(value) for (value,) in found.rows if value is not None}
            for row in rows:
                if (value := row.cells.get(column)) is not None and str(value) in missing:
                    message = f"{name}.{column} is {value!r}, and no row of {parent} has that {key}. Add one."
                    raise problem(row.where, message, column)
