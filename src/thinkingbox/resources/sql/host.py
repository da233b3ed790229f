"""Opens a private world for each trial of a task that names one, and keeps what a task's trials share."""

import asyncio
import hashlib
from collections import OrderedDict
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import ExitStack, asynccontextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from thinkingbox.core import jsonio
from thinkingbox.core.background import Overdue, apart
from thinkingbox.core.errors import Fault, InputError, ThinkingBoxError
from thinkingbox.core.jsonio import Json
from thinkingbox.core.locate import find
from thinkingbox.core.messages import ToolDef, calls_in
from thinkingbox.core.task import WORLD, ReferenceCall, Task
from thinkingbox.core.text import suggest
from thinkingbox.diff.values import plain
from thinkingbox.files.validation import join_problems
from thinkingbox.resources.sql.digest import functions_digest
from thinkingbox.resources.sql.entry import Entry
from thinkingbox.resources.sql.setup import Setup
from thinkingbox.resources.sql.toolbox import SETUP_SECONDS, WorldToolbox
from thinkingbox.resources.sql.world import World

_MOST_SETUPS = 1024
_MOST_BYTES = 192 << 20


class _Recipe(NamedTuple):
    """What a task asks of its world. Tasks of one world with the same `digest` share a `Setup`."""

    task: Task
    server: str
    world: World
    config: Json
    tools: Sequence[ToolDef]
    history: Sequence[ReferenceCall]
    digest: bytes


class WorldHost:
    def __init__(self, timeout: float = 120.0, simplify: Callable[[Json], Json] = lambda schema: schema) -> None:
        """`simplify` rewrites each tool's schema for models."""
        self._timeout = timeout
        self._simplify = simplify
        self._definitions: dict[Any, ToolDef] = {}
        self._setups: OrderedDict[Any, Setup] = OrderedDict()
        self._recipes: dict[int, _Recipe] = {}
        self._bytes = 0
        self._begun: set[World] = set()
        self._beginning = asyncio.Lock()
        self._watches = ExitStack()
        self._pending: dict[Any, asyncio.Task[Setup]] = {}

    async def prepare(self, tasks: Sequence[Task]) -> None:
        """Build the tasks' worlds, and refuse a task that names a world, a key or a tool that does not exist."""
        problems: dict[str, str] = {}
        worlds = {}
        for task in tasks:
            try:
                _, world, config = _world_of(task)
                worlds[world] = self._visible(world, task)
                entry = Entry.parse(config | {"rows": {}})
                for check in entry.expect.checks if entry.expect else ():
                    find(str(check), folders_of(task))
            except ThinkingBoxError as error:
                problems.setdefault(str(error), task.uid)
        if problems:
            raise InputError(join_problems([f"{uid}: {problem}" for problem, uid in problems.items()]))
        for world in worlds:
            await self._begin(world)

    @asynccontextmanager
    async def open(self, task: Task) -> AsyncIterator[WorldToolbox]:
        recipe = self._recipe(task)
        if recipe.world.source_address:
            await self._begin(recipe.world)
        toolbox = WorldToolbox(recipe.server, await self._setup(recipe), recipe.tools, self._timeout)
        try:
            await toolbox.start()
            yield toolbox
        finally:
            await toolbox.close()

    async def close(self) -> None:
        # Dropping the last reference to an image drops its database.
        await apart(self._setups.clear)
        self._bytes = 0
        self._begun.clear()
        await apart(self._watches.close)

    async def _begin(self, world: World) -> None:
        """Build it, and guard the database that it starts from until we close."""

        def begin() -> None:
            world.refresh()
            world.image()
            if source := world.source():
                self._watches.enter_context(source.watching())

        async with self._beginning:
            if world not in self._begun:
                await apart(begin)
                self._begun.add(world)

    def _visible(self, world: World, task: Task) -> list[ToolDef]:
        tools, visible = world.tools, []
        for name in task.tool_names:
            if name not in tools:
                raise InputError(f"there is no tool {name!r} in the world {world.name}. {suggest(name, tools)}")
            if (tool := tools[name]) not in self._definitions:
                schema = self._simplify(tool.definition.input_schema)
                self._definitions[tool] = tool.definition.model_copy(update={"input_schema": schema})
            visible.append(self._definitions[tool])
        return visible

    def _recipe(self, task: Task) -> _Recipe:
        if id(task) in self._recipes:
            return self._recipes[id(task)]
        try:
            server, world, config = _world_of(task)
            tools = self._visible(world, task)
        except ThinkingBoxError as error:
            raise Fault("test", f"{task.uid}: {error}", retryable=False) from error
        earlier = [call for call in calls_in(task.history or ()) if not call.metadata.get("error")]
        history = [ReferenceCall(tool=call.name, arguments=call.arguments) for call in earlier]
        content = [config, task.reference, history]
        try:
            digest = hashlib.sha256(jsonio.dumps(content)).digest()
        except ValueError:
            digest = hashlib.sha256(jsonio.dumps(plain(content))).digest()
        if len(self._recipes) >= _MOST_SETUPS:
            self._recipes.clear()
        recipe = self._recipes[id(task)] = _Recipe(task, server, world, config, tools, history, digest)
        return recipe

    async def _setup(self, recipe: _Recipe) -> Setup:
        world = recipe.world
        key = world, recipe.digest
        if key in self._setups:
            self._setups.move_to_end(key)
            return self._setups[key]

        def build() -> Setup:
            return Setup(world, recipe.config, recipe.task.reference, recipe.history)

        if world.quick:
            return self._keep(key, build())
        if key not in self._pending:
            self._pending[key] = asyncio.create_task(self._build_apart(key, build))
        return await asyncio.shield(self._pending[key])

    async def _build_apart(self, key: Any, build: Callable[[], Setup]) -> Setup:
        seconds = max(self._timeout, SETUP_SECONDS)
        try:
            return self._keep(key, await apart(build, seconds))
        except Overdue:
            raise Fault("test", f"Seeding the world and running the reference took over {seconds:g} seconds.") from None
        finally:
            del self._pending[key]

    def _keep(self, key: Any, setup: Setup) -> Setup:
        self._setups[key] = setup
        self._bytes += _own_bytes(setup)
        while len(self._setups) > _MOST_SETUPS or (self._bytes > _MOST_BYTES and len(self._setups) > 4):
            self._bytes -= _own_bytes(self._setups.popitem(last=False)[1])
        return setup


def _own_bytes(setup: Setup) -> int:
    return 0 if setup.image is setup.world.image() else setup.image.size


def folders_of(task: Task) -> list[Path]:
    """Where a task's relative paths start: beside its test file, and then upwards to its dataset."""
    if not (file := task.metadata.get("test_case_file")):
        return []
    folders = list(Path(file).parents)
    top = next((at for at, folder in enumerate(folders) if folder.name == "test_case"), -1)
    return folders[: top + 2]


class Prints(NamedTuple):
    """What tells one version of a task's world from another."""

    world: str = ""
    checks: str = ""
    tool_files: Sequence[Path] = ()


def world_prints(task: Task) -> Prints:
    """Empty for what cannot be loaded here, and for what is ours, whose suite's version says what it is."""
    prints = Prints()
    with suppress(ThinkingBoxError):
        _, world, config = _world_of(task)
        if not _is_ours(config[WORLD]):
            files = [each for each in world.tool_code if isinstance(each, Path)]
            prints = Prints(world.fingerprint, tool_files=files)
        if isinstance(expect := config.get("expect"), dict) and isinstance(names := expect.get("checks"), list):
            checks = [find(str(name), folders_of(task)) for name in names if not _is_ours(name)]
            prints = prints._replace(checks=functions_digest(checks))
    return prints


def source_print(task: Task) -> str:
    """Of the content of the user's database that the task's world starts from, if there is one."""
    with suppress(ThinkingBoxError):
        if guard := _world_of(task)[1].source():
            return guard.source.digest[:16]
    return ""


def _is_ours(address: object) -> bool:
    return str(address).startswith("thinkingbox.")


def _world_of(task: Task) -> tuple[str, World, Json]:
    state = task.state
    if len(state) != 1:
        raise InputError(
            f"a task with a `{WORLD}` can have no other server, and this has {', '.join(state)}. "
            "Join worlds with `include`, or list the world in servers.yaml as an MCP server."
        )
    [(server, config)] = state.items()
    world = find(str(config[WORLD]), folders_of(task))
    if not isinstance(world, World):
        raise InputError(f"{config[WORLD]} is a {type(world).__name__}, not a World.")
    return server, world, config
