"""The driver's workers: it keeps some on every live machine of a site, and sends each job to the least busy.

What to run, and whether to run it again after a worker is lost, is the caller's to decide.
"""

import asyncio
import contextlib
import functools
import itertools
import logging
import pickle
import zlib
from collections import Counter
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, Self

from thinkingbox.core.errors import ThinkingBoxError
from thinkingbox.core.model import ModelFactory
from thinkingbox.core.task import Task
from thinkingbox.core.text import count
from thinkingbox.core.trial import Role
from thinkingbox.run.cluster.link import Link, Lost
from thinkingbox.run.cluster.site import Machine, Pipe, Site
from thinkingbox.sandbox import Sandbox

log = logging.getLogger(__name__)

MOST_TRIES = 3
"""Workers that one job may lose. Also the starts in a row that may fail on a machine."""
_POLL_SECONDS = 1.0
_POLLS_A_PING = 20
_EMPTY_SECONDS = 10.0
_LEAVING_SECONDS = 5.0
_ABANDON_SECONDS = 30.0

Handlers = Mapping[str, Callable[..., Awaitable[Any]]]
_Place = tuple[str, int]


class _Worker:
    def __init__(self, place: _Place, machine: Machine, pipe: Pipe, handle: Callable[..., Awaitable[Any]]) -> None:
        self.place, self.pipe = place, pipe
        self.machine, self.cpus = machine.name, machine.cpus / machine.workers
        self.link = Link(self.pipe.write, handle)
        self.ready = False
        self.jobs: set[int] = set()


class Cluster:
    def __init__(self, site: Site, sandbox: Sandbox) -> None:
        """Each worker gets a sandbox like this one, whose own tools are never started."""
        self._site, self._sandbox = site, sandbox
        self._setup = zlib.compress(pickle.dumps(site.setup), 1)
        self._positions = {id(task): position for position, task in enumerate(site.setup.tasks)}
        self._workers: dict[_Worker, asyncio.Task[None]] = {}
        self._strikes: Counter[_Place] = Counter()
        self._refusal: str | None = None
        self._handlers: dict[int, Handlers] = {}
        self._numbers = itertools.count()
        self._changed = asyncio.Event()
        self._say = functools.cache(log.log)
        """Once, since every worker has the same notices to give."""
        self._is_open = False
        self._resources = contextlib.AsyncExitStack()

    async def __aenter__(self) -> Self:
        """Returns when the present machines are ready. If one of them cannot run the tasks, that is the error."""
        async with contextlib.AsyncExitStack() as resources:
            await resources.enter_async_context(self._site.joined())
            resources.push_async_callback(self._dismiss)
            self._staff(await self._site.machines())
            self._watching = asyncio.create_task(self._watch())
            resources.callback(self._watching.cancel)
            first = list(self._workers)
            while not self._refusal and any(not worker.ready for worker in first if worker in self._workers):
                await self._changed.wait()
            if self._refusal:
                raise ThinkingBoxError(self._refusal)
            await self._least_busy()
            self._is_open, self._resources = True, resources.pop_all()
        log.info("%s runs %s.", self._site.name, count(len(self._workers), "worker"))
        return self

    async def __aexit__(self, *error: object) -> None:
        self._is_open = False
        await self._resources.aclose()

    def factories(self, agent: ModelFactory, seed: int | None = None) -> dict[Role, ModelFactory]:
        """The models that one job may ask for."""
        made: dict[Role, ModelFactory | None] = {"user": self._sandbox.user_factory(seed), "judge": self._sandbox.judge}
        return {role: factory for role, factory in made.items() if factory} | {"agent": agent}

    async def run(self, work: Callable[..., Awaitable[Any]], task: Task, *words: Any, handlers: Handlers) -> Any:
        """Await `work(node, task, *words)` on a worker, or raise `Lost`. Its `node.ask` reaches `handlers`."""
        worker, number = await self._least_busy(), next(self._numbers)
        self._handlers[number] = handlers
        worker.jobs.add(number)
        try:
            return await worker.link.call("job", number, work, self._positions.get(id(task), task), *words)
        finally:
            worker.jobs.remove(number)
            del self._handlers[number]

    def abandon_running(self, reason: str) -> None:
        """Have the workers end their trials. One that cannot even do that is given up."""

        def give_up(worker: _Worker, jobs: set[int]) -> None:
            if jobs & worker.jobs and worker in self._workers:
                self._workers[worker].cancel()

        for worker in self._workers:
            if worker.jobs:
                worker.link.tell("abandon", reason)
                asyncio.get_running_loop().call_later(_ABANDON_SECONDS, give_up, worker, set(worker.jobs))

    async def _least_busy(self) -> _Worker:
        while not (ready := [worker for worker in self._workers if worker.ready]):
            try:
                await asyncio.wait_for(self._changed.wait(), None if self._workers else _EMPTY_SECONDS)
            except TimeoutError:
                if not (self._is_open or self._refusal):
                    raise ThinkingBoxError(f"{self._site.name} has no node with CPUs. Add one.") from None
                problem = f"{self._site.name} has no worker left that can run trials."
                raise ThinkingBoxError(f"{problem} {self._refusal or ''}".strip()) from None
        return min(ready, key=lambda worker: (len(worker.jobs) + 1) / worker.cpus)

    def _announce(self) -> None:
        self._changed.set()
        self._changed = asyncio.Event()

    async def _watch(self) -> None:
        for poll in itertools.count():
            await asyncio.sleep(_POLL_SECONDS)
            for worker in self._workers if poll % _POLLS_A_PING == 0 else ():
                worker.link.tell("ping")
            try:
                self._staff(await self._site.machines())
            except Exception as error:
                self._say(logging.WARNING, f"Cannot list the cluster's nodes: {error}")

    def _staff(self, machines: Mapping[str, Machine]) -> None:
        taken = {worker.place for worker in self._workers}
        for key, machine in machines.items():
            for place in ((key, index) for index in range(machine.workers)):
                if place not in taken and self._strikes[place] < MOST_TRIES:
                    worker = _Worker(place, machine, self._site.pipe(key), self._handle)
                    self._workers[worker] = asyncio.create_task(self._employ(worker))
                    self._announce()

    async def _employ(self, worker: _Worker) -> None:
        """One worker's whole life."""
        lost = f"A worker on {worker.machine} was lost."
        try:
            await worker.pipe.open()
            async with asyncio.TaskGroup() as group:
                group.create_task(self._start(worker))
                await worker.pipe.pump(worker.link.feed)
                worker.link.close(lost)
        except* ThinkingBoxError as errors:
            self._strikes[worker.place] = MOST_TRIES + 1
            lost = self._refusal = f"A worker on {worker.machine} cannot run these tasks. {errors.exceptions[0]}"
        except* Exception as errors:
            log.debug("%s", lost, exc_info=errors)
        finally:
            # A loop that winds down cancels all its tasks before we are closed, which is no loss.
            if self._is_open and not self._watching.cancelling():
                log.warning("%s%s", lost, f" Trials in flight there: {len(worker.jobs)}." if worker.jobs else "")
            worker.link.close(lost)
            self._strikes[worker.place] += not worker.ready
            if self._strikes[worker.place] == MOST_TRIES:
                self._refusal = f"No worker starts on {worker.machine}. {self._site.logs}"
            worker.ready = False
            try:
                await worker.pipe.close()
            finally:
                del self._workers[worker]
                self._announce()

    async def _start(self, worker: _Worker) -> None:
        await worker.link.call("start", self._setup)
        worker.ready, self._strikes[worker.place] = True, 0
        self._announce()
        if self._is_open:
            log.info("A worker on %s has joined.", worker.machine)

    async def _dismiss(self) -> None:
        for worker in self._workers:
            worker.link.tell("leave")
        if lives := list(self._workers.values()):
            await asyncio.wait(lives, timeout=_LEAVING_SECONDS)
            for life in lives:
                life.cancel()
            await asyncio.wait(lives)

    async def _handle(self, name: str, *words: Any) -> Any:
        if name == "files":
            return self._site.files
        if name == "log":
            return self._say(*words)
        number, handler, *rest = words
        if number not in self._handlers:
            raise Lost("The job has ended.")
        return await self._handlers[number][handler](*rest)
