"""A world: a schema, seed data and tools. Nothing is read or built until a trial needs it."""

import inspect
import re
import sys
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from copy import copy as shallow_copy
from dataclasses import replace
from datetime import UTC, datetime, tzinfo
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar, overload
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from thinkingbox.core.errors import InputError
from thinkingbox.core.locate import name_of
from thinkingbox.diff.clock import DEFAULT_NOW
from thinkingbox.diff.schema import Schema, columns_named, table_named
from thinkingbox.diff.values import instant, loaded
from thinkingbox.net.masking import protect_login
from thinkingbox.resources.base import Owner
from thinkingbox.resources.kinds import brought
from thinkingbox.resources.sql.digest import Database, digest
from thinkingbox.resources.sql.engine import Copy, Image
from thinkingbox.resources.sql.engines import ENGINES, Engine, engine_at
from thinkingbox.resources.sql.migrate.commands import Built, CacheUnusable, Commands, Step, steps_of
from thinkingbox.resources.sql.seed_cache import load_once
from thinkingbox.resources.sql.seeds.loading import ScriptError, Seed, load_seeds, on_none, sources_of
from thinkingbox.resources.sql.source_guard import SourceGuard
from thinkingbox.resources.sql.tool import Tool

Function = TypeVar("Function", bound=Callable[..., Any])
_FILES = "@files/"


class World:
    def __init__(
        self,
        name: str = "world",
        *,
        schema: Seed | Sequence[Seed] = (),
        migrate: Commands = (),
        seed: Seed | Sequence[Seed] = (),
        database: str | Path | None = None,
        postgres: str | None = None,
        mysql: str | None = None,
        role: str | None = None,
        files: str | Path | bool = False,
        mail: bool = False,
        http: Mapping[str, Any] | None = None,
        include: Sequence["World"] = (),
        now: datetime | str = DEFAULT_NOW,
        timezone: str | None = None,
        ids: Mapping[str, str] | None = None,
        links: Mapping[str, str | None] | None = None,
        natural_keys: Sequence[str] = (),
        ignore: Sequence[str] = (),
        quick: bool = False,
    ) -> None:
        """Relative paths start at the file that makes the world.

        Args:
            schema: SQL, or files of it.
            migrate: The application's own commands that make its tables and rows, such as `"alembic upgrade head"`,
                or a `Migrate`. They run after `schema` and before `seed`.
            seed: SQL, `{table: rows}`, or files and folders of SQL, YAML, JSON and CSV.
            database: An existing SQLite file, or a PostgreSQL or MySQL URL, to start from. It is never written.
            postgres: The URL of a server on which to build the world, or `"private"` for a throwaway one. By default
                it is built on SQLite, unless only a server can read its scripts.
            mysql: The same, for MySQL or MariaDB.
            role: The PostgreSQL role that the application works as. By default, the user of the URL.
            files: Each trial has a folder of its own: a copy of this one, or with True an empty one.
            mail: Each trial has an SMTP listener of its own.
            http: Each trial has an HTTP stub of its own, with these replies: `{"POST /v1/refunds": {"id": "re_1"}}`.
            include: Worlds whose tables, seeds and tools this one has too. `other.without_data()` brings only tools.
            now: The clock that tools see. Default: 2026-01-15T12:00:00Z.
            timezone: In which the application writes times without saying so, such as `"Asia/Tokyo"`.
            ids: Table to the pattern of its generated keys, such as `"ORD-{:05d}"`, or `"uuid"`.
            links: Foreign keys that the schema does not declare, as `{"table.column": "parent"}`.
                None says that a column holds no keys.
            natural_keys: Tables whose integer key means something, so that a new row must have the expected one.
            ignore: Tables and `table.column`s that no task grades, and files such as `"@files/logs/*"`.
            quick: The tools and checks never block, so they may run on the event loop with no time limit.
        """
        caller = sys._getframe(1).f_globals
        self.name = name
        self.now = now
        self._module: str | None = caller.get("__name__")
        self._folder = Path(caller.get("__file__") or "_").absolute().parent
        self._schema, self._seed = _listed(schema), _listed(seed)
        self._migrate = migrate
        self.migrated = Built()
        """What its commands made, once they have run."""
        self._database, self._role, self._timezone = str(database) if database else None, role, timezone
        self._servers = {engine: url for engine, url in {"postgres": postgres, "mysql": mysql}.items() if url}
        for address in (database, *self._servers.values()):
            protect_login(str(address or ""))
        self._parts: list[World] = [*dict.fromkeys(part for each in include for part in each._parts), self]
        parts = self._parts[:-1]
        self.ids: dict[str, str] = {k: v for part in parts for k, v in part.ids.items()} | dict(ids or {})
        self.ignore: list[str] = [*(each for part in parts for each in part.ignore), *_listed(ignore)]
        self._links: dict[str, str | None] = {k: v for part in parts for k, v in part._links.items()} | dict(
            links or {}
        )
        self.natural_keys: set[str] = {*(each for part in parts for each in part.natural_keys), *_listed(natural_keys)}
        self._effects = {"@files": files, "@mail": mail, "@http": http}
        self._quick = quick
        self._awaits = False
        self._tools: dict[str, Tool] = {}
        self._image: Image | None = None
        self._source: SourceGuard | None = None
        self._building = threading.RLock()

    @overload
    def tool(self, function: Function, /) -> Function: ...

    @overload
    def tool(self, /, *, owner: Owner) -> Callable[[Function], Function]: ...

    def tool(self, function: Function | None = None, /, *, owner: Owner = "agent") -> Any:
        """Offer a function to the agent, or the user. It takes `world` first; its types and docstring describe it."""
        if owner not in ("agent", "user"):
            raise InputError(f'A tool\'s owner is "agent" or "user", and not {owner!r}.')

        def add(function: Function) -> Function:
            self._tools[function.__name__] = Tool(function, function.__name__, owner)
            self._awaits |= inspect.iscoroutinefunction(function)
            return function

        return add(function) if function else add

    def user_tool(self, function: Function, /) -> Function:
        """Offer a function to the simulated user. The agent sees neither it nor its calls."""
        return self.tool(owner="user")(function)

    @property
    def tools(self) -> dict[str, Tool]:
        """A world's own tool replaces an included one of the same name."""
        return {name: tool for part in self._parts for name, tool in part._tools.items()}

    def without_data(self) -> "World":
        """Its tools and options alone, to `include` in a world that has other tables and rows."""
        bare = shallow_copy(self)
        bare._schema, bare._migrate, bare._seed = [], (), []
        bare._parts = [*(part.without_data() for part in self._parts[:-1]), bare]
        return bare

    @property
    def quick(self) -> bool:
        return self._quick and not self._engine.is_a_server and not any(part._awaits for part in self._parts)

    @cached_property
    def brought(self) -> dict[str, list[Any]]:
        """The other kinds of resource that it has, and the settings of each."""
        unseen = [each.removeprefix(_FILES) for each in self.ignore if each.startswith(_FILES)]
        found: dict[str, list[Any]] = {}
        for part in self._parts:
            for kind, given in part._effects.items():
                if given is not None and given is not False:
                    found.setdefault(kind, []).append((part._folder, given, unseen) if kind == "@files" else given)
        return found

    @cached_property
    def source_address(self) -> str | None:
        """The file or URL of the user's own database, if the world starts from one."""
        if not self._database or self._engine.is_a_server:
            return self._database
        return str(self._folder / Path(self._database.removeprefix("sqlite:///")).expanduser())

    @cached_property
    def _engine(self) -> Engine:
        if len(given := [*["database"] * bool(self._database), *self._servers]) > 1:
            raise InputError(f"The world {self.name} has both `{given[0]}` and `{given[1]}`. Give only one.")
        engine = engine_at(self._database) if self._database else ENGINES[next(iter(self._servers), "sqlite")]
        if engine is None:
            raise InputError(
                f"The world {self.name}: `database` must be a SQLite file, or a postgresql:// or mysql:// URL."
            )
        return engine

    @cached_property
    def _steps(self) -> list[Step]:
        steps = [step for part in self._parts for step in steps_of(part._migrate, part._folder)]
        if steps and self._database:
            raise InputError(
                "`migrate` builds a database from nothing, so it cannot go with `database`. Give only one."
            )
        return steps

    @property
    def address(self) -> str:
        """What a task calls this world."""
        return name_of(self, self._module, self.name)

    @cached_property
    def zone(self) -> tzinfo | None:
        try:
            return None if self._timezone is None else UTC if self._timezone == "UTC" else ZoneInfo(self._timezone)
        except (ZoneInfoNotFoundError, ValueError, TypeError, OSError):
            raise InputError(
                f'The world {self.name}: there is no timezone {self._timezone!r}. Name one like "Europe/Paris".'
            ) from None

    @cached_property
    def fingerprint(self) -> str:
        """Of its options, data and tools."""
        ingredients: list[object] = [self.now, self.ids, self.ignore, self._links, sorted(self.natural_keys)]
        ingredients += [[self._role, self._timezone]] if self._role or self._timezone else []
        for part in self._parts:
            ingredients += [each for seed in part._schema + part._seed for each in sources_of(seed, part._folder)]
        ingredients += [[step.line, step.options.env] for step in self._steps]
        if self.source_address and not self._engine.is_a_server:
            ingredients.append(Database(Path(self.source_address)))
        ingredients += [each for kind, given in self.brought.items() for each in brought(kind, given).ingredients()]
        return digest([*ingredients, *self.tool_code])

    @cached_property
    def tool_code(self) -> list[object]:
        """The files that define the tools. Of a script or notebook, which holds much else, only the functions."""
        functions = [inspect.unwrap(tool.function) for tool in self.tools.values()]
        routes = [
            each for table in self.brought.get("@http", ()) if isinstance(table, Mapping) for each in table.values()
        ]
        functions += [each for route in routes for each in _listed(route)]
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
                    with suppress(CacheUnusable):
                        self._image = self._build_where_it_can_be_read()
                    self._image = self._image or self._build_where_it_can_be_read()
                except ScriptError as error:
                    raise InputError(f"The world {self.name}: {error}") from None
            return self._image

    def source(self) -> SourceGuard | None:
        """The user's own database, if the world starts from one."""
        with self._building:
            if self.source_address and self._source is None:
                source = self._engine.load().source(self.source_address, self._role, timezone=self._timezone or "UTC")
                self._source = SourceGuard(source)
            return self._source

    @property
    def content_digest(self) -> str:
        """Of what the `fingerprint` cannot see: its `database`, or what its commands make."""
        if self._steps:
            self.image()
        return guard.source.digest[:16] if (guard := self.source()) else self.migrated.digest

    def refresh(self) -> None:
        """Start again from the user's database, if they have changed it between two runs."""
        with self._building:
            if self._source and self._source.is_outdated():
                self._source = self._image = None
                vars(self).pop("fingerprint", None)
            if "@files" in self.brought:
                vars(self).pop("fingerprint", None)

    def _build_where_it_can_be_read(self) -> Image:
        try:
            return self._build(self._start(self._engine, next(iter(self._servers.values()), "")))
        except ScriptError as error:
            if self._servers or self._database or error.understood:
                raise
            first = error
        failures, absences = {self._engine.title: first}, ""
        servers = (each for each in ENGINES.values() if each.is_a_server)
        for engine in sorted(servers, key=lambda each: not each.has_marked(first.script)):
            try:
                copy = self._start(engine, "private")
            except InputError as error:
                absences += f" If it is written for {engine.title}: {error}" * (len(failures) == 1 and not absences)
                if engine.has_marked(first.script):
                    continue
                break
            try:
                image = self._build(copy)
            except ScriptError as error:
                failures[engine.title] = error
                if error.understood:
                    break
            else:
                self._quick = False
                return image
        raise ScriptError(f"{first}{absences}") if absences else on_none(failures)

    def _build(self, copy: Copy) -> Image:
        schemas = [(each, part._folder) for part in self._parts for each in part._schema]
        seeds = [(each, part._folder) for part in self._parts for each in part._seed]
        try:
            now = instant(loaded(str(self.now), "timestamp")) or DEFAULT_NOW
            if self._steps:
                from thinkingbox.resources.sql.migrate.template import migrate

                self.migrated = migrate(copy, self._steps, schemas, now, self.zone)
            load = load_seeds if self._steps or self._database else load_once
            load(copy, [[] if self._steps else schemas, seeds], now)
            return copy.freeze(self._annotated(copy.schema()))
        except BaseException as error:
            copy.close()
            if isinstance(error, InputError) and not isinstance(error, ScriptError):
                raise InputError(f"The world {self.name}: {error}") from None
            raise

    def _start(self, engine: Engine, server: str) -> Copy:
        _ = self.zone
        if self._role and not engine.has_roles:
            raise InputError(f"The world {self.name} has a `role`, which {engine.title} does not. Give it `postgres`.")
        if guard := self.source():
            return guard.source.copy()
        return engine.load().start(server, self._role, timezone=self._timezone or "UTC")

    def _annotated(self, found: Schema) -> Schema:
        schema = dict(found)
        is_stated = self._database or self._steps or any(part._schema for part in self._parts)
        if not schema and (is_stated or not self.brought):
            raise InputError("it has no tables. Give it a `schema`, `migrate` or a `database`.")
        for name, pattern in self.ids.items():
            if len(table_named(schema, name).key) != 1:
                raise InputError(f"`ids` names {name}, whose key is not one column.")
            if pattern != "uuid" and not re.fullmatch(r"[^{}]*\{(:0?\d*d?)?\}[^{}]*", pattern):
                raise InputError(f'`ids` gives {name} the pattern {pattern!r}. Write one like "ORD-{{:05d}}".')

        def mark(table: str, names: Iterable[str], **facts: Any) -> None:
            columns = schema[table].columns
            schema[table] = replace(
                schema[table], columns={**columns, **{n: replace(columns[n], **facts) for n in names}}
            )

        for name in self.ids:
            mark(name, schema[name].key, generated=True, is_issued=True)
        for name in self.natural_keys:
            mark(name, table_named(schema, name).key, generated=False, is_plain=True)
        for written, parent in self._links.items():
            if parent and len(key := table_named(schema, parent).key) != 1:
                raise InputError(f"`links` names {parent}, whose key is not one column.")
            for name, column in columns_named(schema, written):
                if not parent:
                    mark(name, [column], is_plain=True)
                elif (name, column) != (parent, key[0]):
                    schema[name] = replace(schema[name], links={**schema[name].links, column: (parent, key[0])})
        return schema


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]
