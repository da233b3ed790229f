"""Filling a database from SQL, rows, and files of SQL, YAML, JSON or CSV."""

import itertools
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

from thinkingbox.core.errors import InputError
from thinkingbox.diff.schema import Schema
from thinkingbox.files.scalars import Unquoted
from thinkingbox.files.text import read_text
from thinkingbox.resources.sql.engine import Copy
from thinkingbox.resources.sql.errors import SqlError, Violation
from thinkingbox.resources.sql.seeds.csv_files import Csv, read_csv
from thinkingbox.resources.sql.seeds.django import django_rows, is_django_fixture
from thinkingbox.resources.sql.seeds.migrations import SUFFIXES, files_in, up_part
from thinkingbox.resources.sql.seeds.rails import is_rails_fixture, namespaced_fixtures, rails_rows, without_erb
from thinkingbox.resources.sql.seeds.rows import SeedRow, Where, insert_rows, problem, seed_row

Seed = str | Path | Csv | Mapping[str, Any]

_MYSQL_DUMP = re.compile(rb"\A(?:\xef\xbb\xbf)?(?:-- (?:MySQL|MariaDB) dump|/\*M?!\d)|_binary '")


class ScriptError(InputError):
    """The engine could not run a script."""

    progress: tuple[int, int] = (0, 0)
    """How many sources came before it, and the line."""
    understood = False
    """The engine read the statement, and rejected its data."""
    script = ""


def on_none(failures: Mapping[str, ScriptError]) -> ScriptError:
    """By engine, the likeliest first. The one that read most of the scripts is probably theirs, so it explains."""
    best = max(failures, key=lambda engine: failures[engine].progress)
    other = next(engine for engine in failures if engine != best)
    return ScriptError(f"{failures[best]}\nThat was on {best}. On {other}: {failures[other]}")


def load_seeds(copy: Copy, stages: Sequence[Sequence[tuple[Seed, Path]]], now: datetime) -> None:
    """Each seed comes with the folder that its paths start at. Neighbouring rows of a stage load together."""
    numbers = itertools.count()
    for seeds in stages:
        sources = [source for seed, folder in seeds for source in sources_of(seed, folder)]
        for is_sql, group in itertools.groupby(sources, _is_sql):
            if is_sql:
                for source in group:
                    _run(copy, source, next(numbers))
            else:
                schema = copy.schema()
                insert_rows(copy, schema, (row for source in group for row in _rows_in(source, schema, now)))


def load_rows(copy: Copy, schema: Schema, rows: Mapping[str, Sequence[Mapping[str, Any]]]) -> None:
    insert_rows(copy, schema, _listed_rows(schema, rows, None))


def sources_of(seed: Seed, folder: Path) -> Iterator[Seed]:
    if isinstance(seed, Csv):
        yield replace(seed, path=folder / seed.path)
    elif isinstance(seed, Mapping) or (isinstance(seed, str) and _is_statement(seed, folder)):
        yield seed
    elif not isinstance(seed, str | Path):
        raise InputError(f"A schema or seed is SQL, a path or a mapping of table to rows, not {type(seed).__name__}.")
    elif (path := folder / seed).is_dir():
        if not (files := files_in(path)):
            raise InputError(f"{path}: this folder has no {', '.join(SUFFIXES)} file.")
        yield from files
        yield from (each for each in namespaced_fixtures(path) if each not in files)
    elif path.suffix.lower() in SUFFIXES:
        yield path
    else:
        advice = "Pass an existing database as `database`." if path.exists() else "It does not exist."
        raise InputError(f"{path}: a schema or seed is a folder or a {', '.join(SUFFIXES)} file. {advice}")


def _is_statement(text: str, folder: Path) -> bool:
    if "\n" in text or len(text) > 250 or not text:
        return True
    return bool(re.search(r"\s", text)) and not text.lower().endswith(SUFFIXES) and not (folder / text).is_dir()


def _is_sql(source: Seed) -> bool:
    return isinstance(source, str) or (isinstance(source, Path) and source.suffix.lower() == ".sql")


def _run(copy: Copy, source: Seed, number: int) -> None:
    path = source if isinstance(source, Path) else None
    script = up_part(_read_script(path) if path else str(source), path)
    try:
        copy.script(script)
    except SqlError as error:
        place = f"{path}:{error.line}" if path else f"line {error.line} of its SQL"
        failure = ScriptError(f"{place if error.line else path or 'its SQL'}: {error}.")
        failure.progress, failure.understood = (number, error.line or 0), isinstance(error, Violation)
        failure.script = script
        raise failure from None


def _read_script(path: Path) -> str:
    """mysqldump writes binary values as they are. Those bytes are kept, to be sent as they were."""
    try:
        return read_text(path)
    except InputError:
        with suppress(OSError):
            if _MYSQL_DUMP.search(data := path.read_bytes()):
                return data.decode("utf-8-sig", "surrogateescape").replace("\r\n", "\n")
        raise


def _rows_in(source: Seed, schema: Schema, now: datetime) -> Iterator[SeedRow]:
    if isinstance(source, Path) and source.suffix.lower() in (".csv", ".tsv"):
        source = Csv(source)
    if isinstance(source, Csv):
        yield from read_csv(source, schema)
    elif not isinstance(source, Path):
        yield from _listed_rows(schema, source, None)
    else:
        data, where = _read_document(source, now)
        if is_django_fixture(data) and not _has_columns(schema, source.stem, data[0]):
            for at, entry in enumerate(data):
                yield from django_rows(schema, entry, partial(where, at))
        elif is_rails_fixture(data) and (source.stem in schema or not data.keys() & schema.keys()):
            yield from rails_rows(schema, source, data, now, where)
        elif isinstance(data, list):
            yield from _listed_rows(schema, {source.stem: data}, lambda *keys: where(*keys[1:]))
        else:
            yield from _listed_rows(schema, data or {}, where)


def _has_columns(schema: Schema, name: str, row: Mapping[str, Any]) -> bool:
    return name in schema and row.keys() <= schema[name].columns.keys()


def _read_document(path: Path, now: datetime) -> tuple[Any, Where]:
    from thinkingbox.files.yaml import parse_yaml

    text = read_text(path)
    if path.suffix.lower() != ".json":
        text = without_erb(path, text, now)
    document = parse_yaml(text, path, unique_keys=True, spellings=True)
    if path.suffix.lower() == ".json":
        # YAML reads `1e-07` as text.
        with suppress(ValueError):
            document.data = json.loads(text, parse_float=_json_number, parse_constant=_json_number)
    return document.data, document.where


def _json_number(text: str) -> Unquoted:
    return Unquoted(text, float(text))


def _listed_rows(schema: Schema, data: Any, where: Where | None) -> Iterator[SeedRow]:
    shape = "seed rows map each table to a list of rows, such as `orders: [{id: 1}]`."
    if not isinstance(data, Mapping):
        raise problem(where, shape)
    for name, rows in data.items():
        if not isinstance(rows, list | tuple):
            raise problem(where, shape, name)
        for at, row in enumerate(rows):
            place = where and partial(where, name, at)
            if not isinstance(row, Mapping):
                raise problem(place, shape)
            yield seed_row(schema, name, row, place)
