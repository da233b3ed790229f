"""The SQL worlds that a run's tasks have under one name, and the seeded images that their trials share."""

import asyncio
import threading
from collections import OrderedDict
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import ExitStack, asynccontextmanager, closing
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial
from typing import Any

from thinkingbox.core.background import apart
from thinkingbox.core.errors import Fault, InputError, ThinkingBoxError
from thinkingbox.core.locate import find, folders_of
from thinkingbox.core.task import ALL_TOOLS, WORLD, Task
from thinkingbox.core.text import suggest
from thinkingbox.diff.values import content_digest
from thinkingbox.files.validation import refuse
from thinkingbox.resources.base import Resource
from thinkingbox.resources.sql.engine import Image
from thinkingbox.resources.sql.entry import Entry
from thinkingbox.resources.sql.instance import WorldInstance
from thinkingbox.resources.sql.orm_lock import orm_locked
from thinkingbox.resources.sql.session import clock_time, seeded
from thinkingbox.resources.sql.world import World

_MOST_TASKS = 1024
_MOST_BYTES = 192 << 20


@dataclass(frozen=True)
class _Start:
    """What a task's trials start from."""

    task: Task
    world: World
    entry: Entry
    rows_digest: bytes


class SqlWorlds(Resource):
    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._starts: dict[int, _Start] = {}
        self._images: OrderedDict[object, tuple[Image, datetime]] = OrderedDict()
        self._bytes = 0
        self._seeding = threading.RLock()
        self._begun: set[World] = set()
        self._beginning = asyncio.Lock()
        self._watches = ExitStack()

    def brings(self, task: Task) -> Mapping[str, Sequence[Any]]:
        try:
            return (start.world if (start := self._starts.get(id(task))) else world_of(task, self.name)).brought
        except ThinkingBoxError:
            # `prepare` and `open` explain it.
            return {}

    async def prepare(self, tasks: Sequence[Task]) -> None:
        """Build the tasks' worlds, and refuse a task that names a world, a key or a tool that does not exist."""
        problems: dict[str, str] = {}
        worlds: dict[World, None] = {}
        for task in tasks:
            try:
                worlds[world := world_of(task, self.name)] = None
                Entry.parse(task.state[self.name] | {"rows": {}})
                for name in task.tool_names if len(task.state) == 1 else ():
                    if name not in world.tools and name != ALL_TOOLS:
                        advice = suggest(name, world.tools)
                        raise InputError(f"there is no tool {name!r} in the world {world.name}. {advice}")
            except ThinkingBoxError as error:
                problems.setdefault(str(error), task.uid)
        refuse(f"{uid}: {problem}" for problem, uid in problems.items())
        for world in worlds:
            await self._begin(world)

    @asynccontextmanager
    async def open(self, task: Task) -> AsyncIterator[WorldInstance]:
        try:
            start = self._start_of(task)
        except ThinkingBoxError as error:
            raise Fault("test", f"{task.uid}: {error}", retryable=False) from error
        if start.world.source_address:
            await self._begin(start.world)
        instance = WorldInstance(self.name, start.world, partial(self._image, start))
        try:
            yield instance
        finally:
            await instance.close()

    async def close(self) -> None:
        # Dropping the last reference to an image drops its database.
        await apart(self._images.clear)
        await apart(self._watches.close)

    async def _begin(self, world: World) -> None:
        """Build it, and guard the database that it starts from until we close."""

        def begin() -> None:
            world.refresh()
            world.image()
            if source := world.source():
                self._watches.enter_context(source.watching())
            elif world.migrated.replaced:
                self._watches.enter_context(orm_locked(world.migrated.replaced))

        async with self._beginning:
            if world not in self._begun:
                await apart(begin)
                self._begun.add(world)

    def _start_of(self, task: Task) -> _Start:
        if id(task) not in self._starts:
            world, entry = world_of(task, self.name), Entry.parse(task.state[self.name])
            if "@files" in entry.rows and "@files" in world.brought:
                entry = entry.model_copy(update={"rows": {k: v for k, v in entry.rows.items() if k != "@files"}})
            if len(self._starts) >= _MOST_TASKS:
                self._starts.clear()
            self._starts[id(task)] = _Start(task, world, entry, content_digest(entry.rows))
        return self._starts[id(task)]

    def _image(self, start: _Start, shift: tuple[timedelta, timedelta] | None) -> tuple[Image, datetime]:
        """The world's, with the task's own rows; and the task's time. This blocks."""
        now = clock_time(start.entry.now or start.world.now)
        if not start.entry.rows and not shift:
            return start.world.image(), now
        key = start.world, start.rows_digest, now, shift
        with self._seeding:
            if key not in self._images:
                if shift:
                    self._images[key] = _shifted(*self._image(start, None), *shift)
                else:
                    self._images[key] = seeded(start.world, start.entry.rows), now
                self._bytes += self._images[key][0].size
            self._images.move_to_end(key)
            while len(self._images) > _MOST_TASKS or (self._bytes > _MOST_BYTES and len(self._images) > 4):
                self._bytes -= self._images.popitem(last=False)[1][0].size
            return self._images[key]


def _shifted(image: Image, now: datetime, by: timedelta, days: timedelta) -> tuple[Image, datetime]:
    with closing(image.copy()) as copy:
        copy.shift_times(by, days)
        return copy.freeze(image.schema), now + by


def world_of(task: Task, name: str) -> World:
    world = find(address := str(task.state[name].get(WORLD)), folders_of(task))
    if not isinstance(world, World):
        raise InputError(f"{address} is a {type(world).__name__}, not a World.")
    return world
