"""Filling a database from SQL, rows, and files of SQL, YAML, JSON or CSV."""

import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from thinkingbox.core import jsonio
from thinkingbox.core.errors import InputError
from thinkingbox.files.text import read_text
from thinkingbox.worlds.csv_seed import Csv, read_csv
from thinkingbox.worlds.engine import Copy
from thinkingbox.worlds.errors import SqlError
from thinkingbox.worlds.schema import Schema, Table, parents_first, quote, table_named
from thinkingbox.worlds.values import stored

Seed = str | Path | Csv | Mapping[str, Any]

_SUFFIXES = (".sql", ".yaml", ".yml", ".json", ".csv", ".tsv")


def load_seeds(copy: Copy, seeds: Sequence[tuple[Seed, Path]]) -> None:
    """Each seed comes with the folder that its paths start at. Neighbouring rows load together, parents first."""
    sources = [source for seed, folder in seeds for source in sources_of(seed, folder)]
    for is_sql, group in itertools.groupby(sources, _is_sql):
        if is_sql:
            for source in group:
                _run(copy, source)
            continue
        schema = copy.schema()
        rows: dict[str, list[Any]] = {}
        for source in group:
            for name, found in _rows_in(source, schema).items():
                rows.setdefault(name, []).extend(found)
        load_rows(copy, schema, rows)


def load_rows(copy: Copy, schema: Schema, rows: Mapping[str, Sequence[Mapping[str, Any]]]) -> None:
    try:
        with copy.transaction():
            for name in parents_first(schema, [table_named(schema, name).name for name in rows]):
                _load_table(copy, schema[name], rows[name])
    except SqlError as error:
        raise InputError(f"The seed rows were rejected: {error}.") from None


def _load_table(copy: Copy, table: Table, rows: Sequence[Mapping[str, Any]]) -> None:
    for names, group in itertools.groupby(rows, tuple):
        kinds = [table.column(name).kind for name in names]
        values = [list(map(stored, row.values(), kinds)) for row in group]
        try:
            copy.load(table.sql, ", ".join(map(quote, names)), values)
        except SqlError as error:
            raise InputError(f"A seed row of {table.name} was rejected: {error}.") from None


def sources_of(seed: Seed, folder: Path) -> Iterator[Seed]:
    if isinstance(seed, Csv):
        yield Csv(folder / seed.path, seed.table, seed.decimal, seed.dates)
    elif isinstance(seed, Mapping) or (isinstance(seed, str) and _is_statement(seed, folder)):
        yield seed
    elif not isinstance(seed, str | Path):
        raise InputError(f"A schema or seed is SQL, a path or a mapping of table to rows, not {type(seed).__name__}.")
    elif (path := folder / seed).is_dir():
        files = [
            each for each in sorted(path.iterdir()) if each.suffix.lower() in _SUFFIXES and each.name[0] not in ".~"
        ]
        if not files:
            raise InputError(f"{path}: this folder has no {', '.join(_SUFFIXES)} file.")
        yield from files
    elif path.suffix.lower() in _SUFFIXES:
        yield path
    else:
        advice = "Pass an existing database as `database`." if path.exists() else "It does not exist."
        raise InputError(f"{path}: a schema or seed is a folder or a {', '.join(_SUFFIXES)} file. {advice}")


def _is_statement(text: str, folder: Path) -> bool:
    if "\n" in text or len(text) > 250 or not text:
        return True
    return bool(re.search(r"\s", text)) and not text.lower().endswith(_SUFFIXES) and not (folder / text).is_dir()


def _is_sql(source: Seed) -> bool:
    return isinstance(source, str) or (isinstance(source, Path) and source.suffix.lower() == ".sql")


def _run(copy: Copy, source: Seed) -> None:
    try:
        copy.script(read_text(source) if isinstance(source, Path) else str(source))
    except SqlError as error:
        raise InputError(f"{source if isinstance(source, Path) else 'its SQL'} failed: {error}.") from None


def _rows_in(source: Seed, schema: Schema) -> Mapping[str, Any]:
    if isinstance(source, Path) and source.suffix.lower() in (".csv", ".tsv"):
        source = Csv(source)
    if isinstance(source, Csv):
        return read_csv(source, schema)
    data: Any = source
    if isinstance(source, Path):
        from thinkingbox.files.yaml import load_yaml

        document = load_yaml(source, unique_keys=True)
        if source.suffix.lower() == ".json":
            # YAML reads `1e-07` as text.
            with suppress(ValueError):
                document.data = jsonio.loads(document.text)
        document.warn_of_lookalikes()
        data = {source.stem: document.data} if isinstance(document.data, list) else document.data or {}
    where = f"{source}: " if isinstance(source, Path) else ""
    if not isinstance(data, Mapping) or not all(
        isinstance(rows, list | tuple) and all(isinstance(row, Mapping) for row in rows) for rows in data.values()
    ):
        raise InputError(f"{where}seed rows map each table to a list of rows, such as `orders: [{{id: 1}}]`.")
    try:
        for name, rows in data.items():
            for column in {column for row in rows for column in row}:
                table_named(schema, name).column(column)
    except InputError as error:
        raise InputError(f"{where}{error}") from None
    return data
