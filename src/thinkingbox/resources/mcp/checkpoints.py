"""Trials that start close together share the start of a server that searches, and those of one task its init too.

The server pauses at a checkpoint and each trial gets a fork of it; `processes/forkserver/checkpoint.py` says when that
is allowed. A fork that would touch anything outside itself is replaced by a fresh server, given the same calls.
"""

import asyncio
import hashlib
import logging
import time
from collections import Counter, deque
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from thinkingbox.core import jsonio
from thinkingbox.core.errors import Fault
from thinkingbox.core.jsonio import Json
from thinkingbox.core.messages import ToolDef
from thinkingbox.core.toolbox import INIT
from thinkingbox.processes.child import Child
from thinkingbox.processes.forkserver.checkpoint import NOT_ALONE, PAUSE
from thinkingbox.processes.launcher import Forks
from thinkingbox.resources.mcp.client import McpClient, ToolResult
from thinkingbox.resources.mcp.pool import Connection, ProcessPool
from thinkingbox.resources.mcp.stdio import StdioTransport

if TYPE_CHECKING:
    from thinkingbox.search.service import SearchService

log = logging.getLogger(__name__)

LIFE_SECONDS = 10.0
"""For new trials. It bounds how much older than its trial a server's reading of the clock can be."""
_PAUSE_SECONDS = 10
_REMEMBERED = 32
"""Starts of trials, from which to tell whether tasks repeat."""

_Call = tuple[str, Json, ToolResult]


@dataclass
class _Paused:
    client: McpClient
    tools: dict[str, ToolDef]
    forks: Forks
    view: str | None
    """Of the search service, with what its init indexed."""
    calls: list[_Call]
    leaves_nothing: bool = False


_Reach = Callable[[AsyncExitStack], Awaitable[_Paused | None]]
"""Starts a server and pauses it. The stack is closed when the checkpoint ends."""


class _Checkpoint:
    """It closes once it is retired and nothing uses it."""

    def __init__(self, reach: _Reach) -> None:
        self.users = 0
        self.is_retired = False
        self._expiry = asyncio.get_running_loop().call_later(LIFE_SECONDS, self.retire)
        self._paused: asyncio.Future[_Paused | None] = asyncio.get_running_loop().create_future()
        self.living = asyncio.create_task(self._live(reach))

    async def _live(self, reach: _Reach) -> None:
        async with AsyncExitStack() as held:
            try:
                # A fresh server will show the error, or else work.
                with suppress(Fault):
                    self._paused.set_result(await reach(held))
            finally:
                if not self._paused.done():
                    self._paused.set_result(None)
            if self._paused.result():
                await asyncio.Event().wait()

    async def use(self, held: AsyncExitStack) -> _Paused | None:
        self.users += 1
        held.callback(self._release)
        return await asyncio.shield(self._paused)

    def _release(self) -> None:
        self.users -= 1
        if self.is_retired:
            self.retire()

    def retire(self) -> None:
        self.is_retired = True
        self._expiry.cancel()
        if not self.users and not self.living.cancelling():
            self.living.cancel()


class _Stage:
    """The checkpoints of one kind. One is made only where it is likely to serve more than one trial."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.is_allowed = True
        self._current: dict[bytes, _Checkpoint] = {}
        self._living: dict[asyncio.Task[None], _Checkpoint] = {}
        self._asked: deque[tuple[bytes, float]] = deque(maxlen=_REMEMBERED)

    async def use(self, key: bytes, reach: _Reach, held: AsyncExitStack) -> _Paused | None:
        if not self.is_allowed:
            return None
        digest, now = hashlib.sha256(key).digest(), time.monotonic()
        self._asked.append((digest, now))
        if digest not in self._current or self._current[digest].is_retired:
            for checkpoint in self._current.values():
                if not checkpoint.users:
                    checkpoint.retire()
            self._current = {each: kept for each, kept in self._current.items() if not kept.is_retired}
            lately = Counter(each for each, asked in self._asked if now - asked < LIFE_SECONDS)
            # Its own trials have come close together, or those of another task.
            if max(lately.values()) < 2:
                return None
            made = self._current[digest] = _Checkpoint(reach)
            self._living[made.living] = made
            made.living.add_done_callback(self._living.pop)
        return await self._current[digest].use(held)

    async def close(self) -> None:
        self.is_allowed = False
        for checkpoint in self._living.values():
            checkpoint.retire()
        await asyncio.gather(*self._living, return_exceptions=True)


class Checkpoints:
    def __init__(self, pool: ProcessPool, search: "SearchService") -> None:
        self._pool, self._search = pool, search
        self._started, self._initialised = _Stage("start"), _Stage("init")

    async def connect(self, config: Json, timeout: float) -> Connection:
        """A server for one trial, which may already have had its init. The caller closes its transport."""
        with suppress(Fault):
            async with AsyncExitStack() as held:
                if paused := await self._latest(config, timeout, held):
                    view = await held.enter_async_context(self._search.view(paused.view))
                    child = await paused.forks.spawn_fork(self._search.address, view)
                    fork = _Fork(paused, child, held.pop_all(), partial(self._afresh, timeout))
                    return Connection(fork, paused.tools, paused.calls[0][2] if paused.calls else None)
        return await self._pool.connect(timeout, {}, {})

    async def _latest(self, config: Json, timeout: float, held: AsyncExitStack) -> _Paused | None:
        init = self._pool.tools.get(INIT)
        # With no view, a fork's indexing could not be taken back. A view would hide what goes by the session's id.
        if not self._search.has_views or (init and "session_id" in (init.input_schema.get("properties") or ())):
            return None
        started = partial(self._started.use, b"", partial(self._start, timeout))
        # An init that an outage may have spoilt is not used again.
        key = jsonio.dumps([self._search.outages, config])
        initialise = partial(self._initialise, started, config, timeout)
        return (await self._initialised.use(key, initialise, held) if init else None) or await started(held)

    async def _start(self, timeout: float, held: AsyncExitStack) -> _Paused | None:
        forks = await held.enter_async_context(Forks(self._pool.name))
        if connection := await self._pool.start_for(forks, timeout):
            held.push_async_callback(connection.client.close, abruptly=True)
            return await self._pause(self._started, _Paused(connection.client, connection.tools, forks, None, []))
        return None

    async def _initialise(self, started: _Reach, config: Json, timeout: float, held: AsyncExitStack) -> _Paused | None:
        if not (parent := await started(held)):
            return None
        view = await held.enter_async_context(self._search.view())
        forks = await held.enter_async_context(Forks(self._pool.name))
        child = await parent.forks.spawn_fork(self._search.address, view, pausing_for=forks)
        client = McpClient(self._pool.name, StdioTransport(self._pool.name, child), after=parent.client)
        held.push_async_callback(client.close, abruptly=True)
        try:
            async with self._search.limits.timeout(timeout):
                calls = [(INIT, arguments := {"config": config}, await client.call(INIT, arguments))]
        except (Fault, TimeoutError):
            self._forbid(self._initialised, "it fails, or reaches outside its process")
            return None
        paused = _Paused(client, parent.tools, forks, view, calls)
        return await self._pause(self._initialised, paused)

    async def _pause(self, stage: _Stage, paused: _Paused) -> _Paused | None:
        names = await self._search.names_in(paused.view) if paused.view else ""
        reply: Json = {}
        # A server that is not on the SDK gets the request itself, and may do anything with it.
        with suppress(Fault, TimeoutError):
            reply = await asyncio.wait_for(paused.client.request("ping", {PAUSE: names}), _PAUSE_SECONDS)
        if objection := reply.get(PAUSE, "cannot be paused"):
            self._forbid(stage, f"it {objection}")
        return None if objection else paused

    def _forbid(self, stage: _Stage, reason: str) -> None:
        if stage.is_allowed:
            log.debug("Trials do not share the %s of server %s, because %s.", stage.name, self._pool.name, reason)
        stage.is_allowed = False

    async def _afresh(self, timeout: float) -> Connection:
        for stage in (self._started, self._initialised):
            self._forbid(stage, "its tools reach outside its process")
        return await self._pool.connect(timeout, {}, {})

    async def close(self) -> None:
        await self._initialised.close()
        await self._started.close()


class _Fork(McpClient):
    """A trial's client of a fork, or of the fresh server that took its place."""

    def __init__(
        self, paused: _Paused, child: Child, held: AsyncExitStack, afresh: Callable[[], Awaitable[Connection]]
    ) -> None:
        super().__init__(paused.client.name, StdioTransport(paused.client.name, child), after=paused.client)
        self._child: Child | None = child
        """While the trial can still move to a fresh server."""
        self._paused, self._calls, self._held, self._afresh = paused, list(paused.calls), held, afresh

    async def call(self, name: str, arguments: Json) -> ToolResult:
        # A call that ends without a result could not be checked if it were made again, so the trial must then stay.
        child, self._child = self._child, None
        try:
            result = await super().call(name, arguments)
        except Fault:
            if not _was_stopped(child):
                raise
            if differing := await self._move():
                await super().close(abruptly=True)
                problem = f"had to start afresh during the trial, and then answered {differing[0]} otherwise"
                raise Fault("harness", f"Server {self.name} {problem}.") from None
            return await super().call(name, arguments)
        if child:
            self._child = child
            self._calls.append((name, arguments, result))
        return result

    async def close(self, *, abruptly: bool = False) -> None:
        """Once one fork has left without reaching outside, the others have nothing to clean up, and are killed."""
        async with self._held:
            await super().close(abruptly=abruptly or (self._child is not None and self._paused.leaves_nothing))
            if not abruptly and _was_stopped(self._child):
                with suppress(Fault):
                    await self._move()
                    await super().close()
            elif self._child and self._child.exited.result() == 0:
                self._paused.leaves_nothing = True

    async def _move(self) -> list[str]:
        """No call so far had an effect outside the fork, so each can be made again. Returns those that then differ."""
        self.transport = (await self._afresh()).client.transport
        self._held.push_async_callback(self.transport.close, abruptly=True)
        again = super().call
        return [name for name, arguments, result in self._calls if await again(name, arguments) != result]


def _was_stopped(fork: Child | None) -> bool:
    return fork is not None and fork.exited.done() and fork.exited.result() == NOT_ALONE
