"""The kinds of resource, and the resources of one run."""

import logging
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import AbstractContextManager, AsyncExitStack, asynccontextmanager
from typing import Any

from thinkingbox.core.errors import Fault, InputError, ThinkingBoxError
from thinkingbox.core.locate import find, folders_of
from thinkingbox.core.task import Task
from thinkingbox.core.text import suggest
from thinkingbox.resources.base import Conditions, Limits, Relayed, Resource
from thinkingbox.resources.instances import Instances

KINDS = {"sql": "thinkingbox.resources.sql.resource:SqlWorlds", "app": "thinkingbox.resources.app.resource:Apps"}
"""A task may also name a class that is not listed here, as `file.py:Name` or `package.module:Name`."""
_BROUGHT = {
    "@files": "thinkingbox.resources.files.resource:Folders",
    "@mail": "thinkingbox.resources.mail.resource:Mailboxes",
    "@http": "thinkingbox.resources.http.resource:Stubs",
}


def brought(kind: str, settings: Sequence[Any]) -> Any:
    """A resource that a world declares."""
    return find(_BROUGHT[kind])(kind, settings)


class Resources:
    def __init__(self, servers: Resource | None = None, limits: Limits = Limits()) -> None:  # noqa: B008
        """`servers` stands for every entry of a task that names no kind."""
        self._servers, self._limits = servers, limits
        self.relay: Callable[[Task, Conditions | None], AbstractContextManager[Relayed]] | None = None
        self.provided: dict[str, Callable[[], Resource]] = {}
        """By kind, what makes a resource that needs the run's own settings."""
        self._made: dict[tuple[object, ...], Resource] = {}

    def of(self, task: Task) -> Mapping[str, Resource]:
        """In the order in which they are opened. Servers come last, since they are given the others' addresses."""
        found = {name: self._resource(kind, name, task) for name, kind in task.resources.items()}
        found = dict(sorted(found.items(), key=lambda each: each[1].needs_addresses))
        settings: dict[str, list[Any]] = defaultdict(list)
        for resource in found.values():
            for kind, given in resource.brings(task).items():
                settings[kind] += given
        if settings:
            # Straight after the first, so that the others can be given their addresses.
            found = dict([next(iter(found.items()))]) | {k: self._brought(k, v) for k, v in settings.items()} | found
        return found | {"": self._servers} if self._servers and (task.servers or not found) else found

    def _brought(self, kind: str, settings: Sequence[Any]) -> Resource:
        if (key := (kind, *map(id, settings))) not in self._made:
            self._made[key] = brought(kind, settings)
        return self._made[key]

    def _resource(self, kind: str, name: str, task: Task) -> Resource:
        if kind in self.provided:
            if (kind,) not in self._made:
                self._made[kind,] = self.provided[kind]()
            return self._made[kind,]
        if kind in KINDS and (known := self._made.get((KINDS[kind], name))):
            return known
        if kind not in KINDS and ":" not in kind:
            raise InputError(f"{name} is a resource of the kind {kind!r}, and there is none. {suggest(kind, KINDS)}")
        made = find(KINDS.get(kind, kind), folders_of(task) if kind not in KINDS else ())
        if not (isinstance(made, type) and issubclass(made, Resource)):
            raise InputError(f"{kind} is no subclass of thinkingbox.resources.Resource.")
        if (key := (KINDS.get(kind, made), name)) not in self._made:
            self._made[key] = made(name)
        return self._made[key]

    async def prepare(self, tasks: Sequence[Task]) -> None:
        users: dict[Resource, list[Task]] = defaultdict(list)
        for task in tasks:
            for resource in self.of(task).values():
                users[resource].append(task)
        for resource, its_tasks in users.items():
            await resource.prepare(its_tasks)

    @asynccontextmanager
    async def open(self, task: Task, conditions: Conditions | None = None) -> AsyncIterator[Instances]:
        """For a trial, or with `conditions` for a run of its reference."""
        try:
            resources = self.of(task)
        except ThinkingBoxError as error:
            raise Fault("test", f"{task.uid}: {error}", retryable=False) from error
        trial = Instances(task, self._limits, conditions)
        async with AsyncExitStack() as opened:
            trial.relay = opened.enter_context(self.relay(task, conditions)) if self.relay else None
            for name, resource in resources.items():
                await trial.add(name, await opened.enter_async_context(resource.open(task)))
            trial.begin()
            yield trial

    async def close(self) -> None:
        made, self._made = self._made, {}
        for resource in made.values():
            try:
                await resource.close()
            except Exception as error:
                logging.getLogger(__name__).warning("Closing the resource %s failed. %r", resource.name, error)
