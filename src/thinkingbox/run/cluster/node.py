"""A worker: a process with a sandbox of its own, which runs the driver's jobs until its stream ends."""

import asyncio
import contextlib
import gc
import logging
import os
import pickle
import select
import socket
import sys
import threading
import time
import zlib
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from typing import Any

from thinkingbox.core.events import Event
from thinkingbox.core.model import ModelFactory
from thinkingbox.core.secrets import redact
from thinkingbox.core.task import Task
from thinkingbox.core.trial import Role
from thinkingbox.fingerprints.inputs import Inputs
from thinkingbox.run.cluster.link import Link
from thinkingbox.run.cluster.relay import RelayedModel
from thinkingbox.run.cluster.setup import Setup
from thinkingbox.run.process import suit_many_trials
from thinkingbox.sandbox import Sandbox
from thinkingbox.trial import Runner, TrialOptions

_SILENT_SECONDS = 300.0
"""When a cluster's head dies, Ray ends the driver but leaves its actors, so the stream never closes."""
_LEAVING_SECONDS = 5
_EVENT_SECONDS = 0.1
"""A job's events are gathered for so long, since the driver pays for each message."""


class Node:
    sandbox: Sandbox
    setup: Setup
    inputs: Inputs

    def __init__(self, write: Callable[[bytes], object], leave: Callable[[], None]) -> None:
        self.link = Link(write, self._handle)
        self.resources = contextlib.AsyncExitStack()
        self._leave = leave
        self._job: ContextVar[int] = ContextVar("job")
        self._tasks: list[Task] = []
        self._runners: dict[tuple[TrialOptions | None, bool], Runner] = {}
        self._events: dict[int, list[tuple[str | None, Event]]] = {}

    async def ask(self, *words: Any) -> Any:
        """Call the driver's side of the current job."""
        return await self.link.call("job", self._job.get(), *words)

    def runner(self, options: TrialOptions | None = None, *, observed: bool = False) -> Runner:
        """The events of an `observed` one go to the driver's side of each job."""
        if (options, observed) not in self._runners:
            runner = self._runners[options, observed] = Runner(self.sandbox, options)
            runner.observers.extend([self._note_event] if observed else [])
        return self._runners[options, observed]

    def _note_event(self, trial_id: str | None, event: Event) -> None:
        if (job := self._job.get()) not in self._events:
            asyncio.get_running_loop().call_later(_EVENT_SECONDS, self.send_events)
        self._events.setdefault(job, []).append((trial_id, event))

    def send_events(self) -> None:
        """Those of the current job."""
        if events := self._events.pop(job := self._job.get(), None):
            self.link.tell("job", job, "events", events)

    async def _handle(self, name: str, *words: Any) -> Any:
        return await getattr(self, f"_on_{name}")(*words)

    async def _on_start(self, packed: bytes) -> None:
        self.setup = pickle.loads(zlib.decompress(packed))
        self.sandbox = await self.setup.sandbox_here(lambda: self.link.call("files"), models=self._factory)
        self.inputs = self.runner().fingerprints.inputs
        self.resources.enter_context(self.inputs.watching())
        await self.resources.enter_async_context(self.sandbox)
        self._tasks = list(map(self.setup.task_here, self.setup.tasks))
        await self.sandbox.prepare(self._tasks)
        gc.freeze()

    async def _on_job(self, job: int, work: Callable[..., Awaitable[Any]], task: int | Task, *words: Any) -> Any:
        self._job.set(job)
        if isinstance(task, int):
            return await work(self, self._tasks[task], *words)
        await self.sandbox.prepare([task := self.setup.task_here(task)])
        return await work(self, task, *words)

    async def _on_abandon(self, reason: str) -> None:
        for runner in self._runners.values():
            runner.abandon_running(reason)

    async def _on_ping(self) -> None:
        """Its arrival is all that counts."""

    async def _on_leave(self) -> None:
        self._leave()

    def _factory(self, settings: object, http: object, *, role: Role = "agent") -> ModelFactory:
        return lambda: RelayedModel(role, self.ask)


class _ToDriver(logging.Handler):
    def __init__(self, link: Link) -> None:
        super().__init__()
        self._link, self._loop = link, asyncio.get_running_loop()

    def emit(self, record: logging.LogRecord) -> None:
        with contextlib.suppress(RuntimeError):
            self._loop.call_soon_threadsafe(self._link.tell, "log", record.levelno, redact(self.format(record)))


async def serve(connection: socket.socket, patience: float = _SILENT_SECONDS) -> None:
    reader, writer = await asyncio.open_connection(sock=connection)

    def leave() -> None:
        writer.transport.pause_reading()  # type: ignore[attr-defined]
        reader.feed_eof()

    node = Node(writer.write, leave)
    ours = logging.getLogger("thinkingbox")
    ours.setLevel(logging.INFO)
    ours.addHandler(_ToDriver(node.link))
    async with node.resources:
        try:
            with contextlib.suppress(ConnectionError, TimeoutError):
                while data := await asyncio.wait_for(reader.read(1 << 20), patience):
                    node.link.feed(data)
        finally:
            await asyncio.gather(*node.link.close("The driver is gone."), return_exceptions=True)


def _never_outlive(stream: socket.socket) -> None:
    """A world's tool may hold the event loop for ever, and then `serve` cannot see that the driver is gone."""
    closing = select.poll()
    closing.register(stream, select.POLLRDHUP)
    closing.poll()
    time.sleep(_LEAVING_SECONDS)
    os._exit(1)


if __name__ == "__main__":
    # Tools and tests inherit our environment, and have no business with the cluster.
    os.environ.pop("RAY_AUTH_TOKEN", None)
    suit_many_trials()
    _stream = socket.socket(fileno=int(sys.argv[1]))
    _stream.set_inheritable(False)
    threading.Thread(target=_never_outlive, args=(_stream.dup(),), daemon=True).start()
    asyncio.run(serve(_stream))
