"""A loopback port for each trial, served on a thread of its own so that it answers while an agent blocks ours."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import Any, Self

from thinkingbox.core.background import BackgroundLoop, apart
from thinkingbox.core.errors import Fault
from thinkingbox.core.jsonio import Json
from thinkingbox.core.task import Task
from thinkingbox.resources.base import Setting
from thinkingbox.resources.effects import MOST_ROWS, MOST_TEXT, Brought, Effects

HOST = "127.0.0.1"
LARGEST_MESSAGE = 32 << 20
_TURNS_TO_ARRIVE = 12
"""Of the listener's loop, from a connection that the kernel has accepted to its first request."""
_GLANCE_SECONDS = 0.005


class Listener(Effects):
    """All but the methods of `Instance` run on the listener's loop."""

    def __init__(self, loop: BackgroundLoop) -> None:
        self._loop = loop
        self._rows: list[Json] = []
        self._size = 0

    def connection(self) -> asyncio.BaseProtocol:
        raise NotImplementedError

    def listening_on(self, port: int) -> None:
        raise NotImplementedError

    def is_busy(self, *, is_overdue: bool) -> bool:
        """Whether a message is on its way in. Once `is_overdue`, one that its sender has left unfinished is not."""
        raise NotImplementedError

    async def hang_up(self) -> None:
        raise NotImplementedError

    def record(self, row: Json) -> bool:
        """False if there is no room for it."""
        self._size += len(str(row))
        if len(self._rows) >= MOST_ROWS:
            self.excess = f"over {MOST_ROWS:,} rows"
        elif self._size > MOST_TEXT:
            self.excess = f"over {MOST_TEXT >> 20} MB of text"
        else:
            self._rows.append(row)
        return not self.excess

    async def join(self, trial: Setting) -> None:
        self._trial = trial
        await super().join(trial)

    def rows(self) -> Sequence[Json]:
        return list(self._rows)

    async def settle(self) -> None:
        await self._loop.run(self._drained())

    async def can_be_copied(self) -> bool:
        await self.settle()
        return True

    async def copy_from(self, original: Self) -> None:
        self._rows, self._size, self.excess = list(original._rows), original._size, original.excess

    async def _drained(self) -> None:
        loop = asyncio.get_running_loop()
        deadline = loop.time() + self._trial.limits.settle_seconds
        for _ in range(_TURNS_TO_ARRIVE):
            await asyncio.sleep(0)
        while self.is_busy(is_overdue=loop.time() > deadline):
            await asyncio.sleep(_GLANCE_SECONDS)
            if loop.time() > deadline + 2 * self._trial.limits.tool_seconds:
                raise Fault("provider", f"{self.table} never came to rest, so there is no final state to grade.")


class Listeners(Brought):
    def __init__(self, name: str, settings: Sequence[Any]) -> None:
        super().__init__(name, settings)
        self._loop = BackgroundLoop(f"thinkingbox-{name[1:]}")

    def listener(self) -> Listener:
        raise NotImplementedError

    @asynccontextmanager
    async def open(self, task: Task) -> AsyncIterator[Listener]:
        listener = self.listener()
        try:
            server = await self._loop.run(_start(listener))
        except OSError as error:
            raise Fault("harness", f"{self.name} cannot listen on {HOST}: {error}") from None
        try:
            yield listener
        finally:
            await asyncio.shield(self._loop.run(_stop(listener, server)))

    async def close(self) -> None:
        await apart(lambda: self._loop.finish(asyncio.sleep(0)))


async def _start(listener: Listener) -> asyncio.Server:
    server = await asyncio.get_running_loop().create_server(listener.connection, HOST, 0, backlog=1024)
    listener.listening_on(server.sockets[0].getsockname()[1])
    return server


async def _stop(listener: Listener, server: asyncio.Server) -> None:
    server.close()
    await listener.hang_up()
    # Transports close their sockets a turn later.
    await asyncio.sleep(0)
