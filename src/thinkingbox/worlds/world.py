"""A world: a schema, seed data and tools. Nothing is read or built until a trial needs it."""

import inspect
import re
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from thinkingbox.core.errors import InputError
from thinkingbox.net.masking import protect_login
from thinkingbox.worlds import sqlite
from thinkingbox.worlds.digest import digest
from thinkingbox.worlds.engine import Copy, Image
from thinkingbox.worlds.locate import name_of
from thinkingbox.worlds.private_postgres import private_url
from thinkingbox.worlds.schema import Schema, columns_named, table_named
from thinkingbox.worlds.seeds import ScriptError, Seed, load_seeds, on_neither, sources_of
from thinkingbox.worlds.tool import Tool
from thinkingbox.worlds.values import instant, loaded

Function = TypeVar("Function", bound=Callable[..., Any])

DEFAULT_NOW = datetime(2026, 1, 15, 12, tzinfo=UTC)


class World:
    def __init__(
        self,
        name: str = "world",
        *,
        schema: Seed | Sequence[Seed] = (),
        seed: Seed | Sequence[Seed] = (),
        database: str | Path | None = None,
        postgres: str | None = None,
        include: Sequence["World"] = (),
        now: datetime | str = DEFAULT_NOW,
        ids: Mapping[str, str] | None = None,
        links: Mapping[str, str] | None = None,
        natural_keys: Sequence[str] = (),
        ignore: Sequence[str] = (),
        quick: bool = False,
    ) -> None:
        """Relative paths start at the file that makes the world.

        Args:
            schema: SQL, or files of it.
            seed: SQL, `{table: rows}`, or files and folders of SQL, YAML, JSON and CSV.
            database: An existing SQLite file or PostgreSQL URL to start from. It is never written.
            postgres: The URL of a server on which to build the world, or `"private"` for a throwaway one. By default
                it is built on SQLite, unless only PostgreSQL can read its scripts.
            include: Worlds whose tables, seeds and tools this one has too.
            ids: Table to the pattern of its generated keys, such as `"ORD-{:05d}"`, or `"uuid"`.
            links: Foreign keys that the schema does not declare, as `{"table.column": "parent"}`.
            natural_keys: Tables whose integer key means something, so that a new row must have the expected one.
            ignore: Tables and `table.column`s that no task grades.
            quick: The tools and checks never block, so they may run on the event loop with no time limit.
        """
        caller = sys._getframe(1).f_globals
        self.name = name
        self.now = now
        self._module: str | None = caller.get("__name__")
        self._folder = Path(caller.get("__file__") or "_").absolute().parent
        self._schema, self._seed = _listed(schema), _listed(seed)
        self._database, self._postgres = database, postgres
        for address in (database, postgres):
            protect_login(str(address or ""))
        self._parts: list[World] = [*dict.fromkeys(part for each in include for part in each._parts), self]
        parts = self._parts[:-1]
        self.ids: dict[str, str] = {k: v for part in parts for k, v in part.ids.items()} | dict(ids or {})
        self.ignore: list[str] = [*(each for part in parts for each in part.ignore), *_listed(ignore)]
        self._links: dict[str, str] = {k: v for part in parts for k, v in part._links.items()} | dict(links or {})
        self._natural: set[str] = {*(each for part in parts for each in part._natural), *_listed(natural_keys)}
        self._quick = quick and not postgres and not _is_postgres(database)
        self._awaits = False
        self._tools: dict[str, Tool] = {}
        self._image: Image | None = None
        self._building = threading.Lock()

    def tool(self, function: Function) -> Function:
        """Offer a function to the agent. It takes `world` first; its types and docstring make its description."""
        self._tools[function.__name__] = Tool(function, function.__name__)
        self._awaits |= inspect.iscoroutinefunction(function)
        return function

    @property
    def tools(self) -> dict[str, Tool]:
        """A world's own tool replaces an included one of the same name."""
        return {name: tool for part in self._parts for name, tool in part._tools.items()}

    @property
    def quick(self) -> bool:
        return self._quick and not any(part._awaits for part in self._parts)

    @property
    def address(self) -> str:
        """What a task calls this world."""
        return name_of(self, self._module, self.name)

    @cached_property
    def fingerprint(self) -> str:
        """Of its options, data and tools."""
        ingredients: list[object] = [self.now, self.ids, self.ignore, self._links, sorted(self._natural)]
        for part in self._parts:
            ingredients += [each for seed in part._schema + part._seed for each in sources_of(seed, part._folder)]
        if self._database and not _is_postgres(self._database):
            ingredients.append(self._database_file())
        return digest([*ingredients, *self.tool_code])

    @cached_property
    def tool_code(self) -> list[object]:
        """The files that define the tools. Of a script or notebook, which holds much else, only the functions."""
        functions = [inspect.unwrap(tool.function) for tool in self.tools.values()]
        is_script = self.address.startswith("memory:")
        code = (
            each if is_script else Path(each.__code__.co_filename) for each in filter(inspect.isfunction, functions)
        )
        return list(dict.fromkeys(code))

    def image(self) -> Image:
        """The seeded database, built once."""
        with self._building:
            if self._image is None:
                try:
                    self._image = self._build_where_it_can_be_read()
                except ScriptError as error:
                    raise InputError(f"The world {self.name}: {error}") from None
            return self._image

    def _build_where_it_can_be_read(self) -> Image:
        try:
            return self._build(self._start())
        except ScriptError as error:
            if self._postgres or self._database or error.understood:
                raise
            on_sqlite = error
        try:
            copy = _start_postgres("private")
        except InputError as error:
            raise ScriptError(f"{on_sqlite} If it is written for PostgreSQL: {error}") from None
        try:
            image = self._build(copy)
        except ScriptError as error:
            raise on_neither(on_sqlite, error) from None
        self._quick = False
        return image

    def _build(self, copy: Copy) -> Image:
        schemas = [(each, part._folder) for part in self._parts for each in part._schema]
        seeds = [(each, part._folder) for part in self._parts for each in part._seed]
        try:
            load_seeds(copy, [schemas, seeds], instant(loaded(str(self.now), "timestamp")) or DEFAULT_NOW)
            return copy.freeze(self._annotated(copy.schema()))
        except BaseException as error:
            copy.close()
            if isinstance(error, InputError) and not isinstance(error, ScriptError):
                raise InputError(f"The world {self.name}: {error}") from None
            raise

    def _start(self) -> Copy:
        if self._postgres and self._database:
            raise InputError(f"The world {self.name} has both `database` and `postgres`. Give only one.")
        if url := self._postgres or (_is_postgres(self._database) and str(self._database)):
            return _start_postgres(url, copy_it=not self._postgres)
        return sqlite.start(self._database_file() if self._database else None)

    def _database_file(self) -> Path:
        path = str(self._database).removeprefix("sqlite:///")
        if "://" in path:
            raise InputError(f"The world {self.name}: `database` must be a SQLite file or a postgresql:// URL.")
        return self._folder / Path(path).expanduser()

    def _annotated(self, found: Schema) -> Schema:
        schema = dict(found)
        if not schema:
            raise InputError("it has no tables. Give it a `schema` or a `database`.")
        for name, pattern in self.ids.items():
            if len(table_named(schema, name).key) != 1:
                raise InputError(f"`ids` names {name}, whose key is not one column.")
            if pattern != "uuid" and not re.fullmatch(r"[^{}]*\{(:0?\d*d?)?\}[^{}]*", pattern):
                raise InputError(f'`ids` gives {name} the pattern {pattern!r}. Write one like "ORD-{{:05d}}".')
        for name in [*self.ids, *self._natural]:
            table = table_named(schema, name)
            keys = {key: replace(table.columns[key], generated=name not in self._natural) for key in table.key}
            schema[name] = replace(table, columns={**table.columns, **keys})
        for written, parent in self._links.items():
            if len(key := table_named(schema, parent).key) != 1:
                raise InputError(f"`links` names {parent}, whose key is not one column.")
            for name, column in columns_named(schema, written):
                if (name, column) != (parent, key[0]):
                    schema[name] = replace(schema[name], links={**schema[name].links, column: (parent, key[0])})
        return schema


def _start_postgres(url: str, *, copy_it: bool = False) -> Copy:
    try:
        from thinkingbox.worlds import postgres
    except ImportError:
        raise InputError("A world on PostgreSQL needs psycopg and sqlglot. Install thinkingbox[postgres].") from None
    return postgres.start(private_url() if url == "private" else url, copy_it=copy_it)


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def _is_postgres(database: object) -> bool:
    return isinstance(database, str) and bool(re.match(r"postgres(ql)?(\+\w+)?://", database))
