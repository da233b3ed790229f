"""The proxy's open sessions: toolboxes that outlive a request, each held open by a task of its own."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Iterator, Mapping, Sequence

from thinkingbox.core.jsonio import Json
from thinkingbox.net.guards import Refusal
from thinkingbox.resources.mcp.host import LocalHost
from thinkingbox.resources.mcp.proxy_client import NO_SESSION
from thinkingbox.resources.mcp.toolbox import LocalToolbox, SessionOptions

log = logging.getLogger(__name__)


class Session:
    def __init__(self, opening: contextlib.AbstractAsyncContextManager[LocalToolbox], timeout: float) -> None:
        self.info: Json = {}
        self.timeout = timeout
        self.opened: asyncio.Future[LocalToolbox] = asyncio.get_running_loop().create_future()
        self._users = 0
        self._last_used = time.monotonic()
        self._ending = False
        self._over = asyncio.Event()
        self.task = asyncio.create_task(self._hold(opening))
        self.task.add_done_callback(self._finished)

    @property
    def toolbox(self) -> LocalToolbox:
        return self.opened.result()

    @property
    def is_open(self) -> bool:
        return self.opened.done() and not self.opened.exception()

    @property
    def idle_seconds(self) -> float | None:
        """None while anything is in flight."""
        return None if self._users or not self.is_open else time.monotonic() - self._last_used

    @contextlib.contextmanager
    def in_use(self) -> Iterator[LocalToolbox]:
        self._users += 1
        try:
            yield self.toolbox
        finally:
            self._users -= 1
            self._last_used = time.monotonic()
            if self._ending:
                self.end()

    def end(self) -> None:
        """Tear down, once the operations in flight have finished."""
        self._ending = True
        if not self._users:
            self._over.set()

    async def _hold(self, opening: contextlib.AbstractAsyncContextManager[LocalToolbox]) -> None:
        async with opening as toolbox:
            self._last_used = time.monotonic()
            self.opened.set_result(toolbox)
            await self._over.wait()

    def _finished(self, task: asyncio.Task[None]) -> None:
        error = None if task.cancelled() else task.exception()
        if not self.opened.done():
            self.opened.set_exception(error or Refusal("The proxy is shutting down.", 503))
        elif error:
            log.warning("A session did not close cleanly: %s", error)


class Sessions:
    def __init__(self, host: LocalHost, limit: int) -> None:
        self._host = host
        self._limit = limit
        self._named: dict[str, Session] = {}
        self._running: set[asyncio.Task[None]] = set()
        self._closed = False

    def __len__(self) -> int:
        return len(self._named)

    def find(self, session_id: str) -> Session | None:
        session = self._named.get(session_id)
        return session if session and session.is_open else None

    def __getitem__(self, session_id: str) -> Session:
        if (session := self.find(session_id)) is None:
            raise Refusal(NO_SESSION)
        return session

    async def create(self, state: Mapping[str, Json], tools: Sequence[str], options: SessionOptions) -> LocalToolbox:
        name = options.session_id
        if self._closed:
            raise Refusal("The proxy is shutting down.", 503)
        if name in self._named:
            raise Refusal("Session already exists")
        if len(self._running) >= self._limit:
            raise Refusal(f"Too many sessions: the limit is {self._limit}. Destroy some, or raise --max-sessions.", 429)
        session = self._named[name] = Session(self._host.open(state, tools, options), options.timeout)
        self._running.add(session.task)

        def forget(task: asyncio.Task[None]) -> None:
            self._running.discard(task)
            if self._named.get(name) is session:
                del self._named[name]

        session.task.add_done_callback(forget)
        return await asyncio.shield(session.opened)

    async def destroy(self, *names: str) -> None:
        if not all(name in self._named for name in names):
            raise Refusal(NO_SESSION)
        ended = [self._named.pop(name) for name in names]
        for session in ended:
            session.end()
        # One that is still opening may be warming a server for everyone, so it goes on, and then closes by itself.
        if closing := [session.task for session in ended if session.is_open]:
            await asyncio.wait(closing)

    async def destroy_all(self) -> None:
        await self.destroy(*self._named)

    async def collect(self, minutes: float) -> list[str]:
        idle = {name: session.idle_seconds for name, session in self._named.items()}
        names = [name for name, seconds in idle.items() if seconds is not None and seconds > minutes * 60]
        await self.destroy(*names)
        return names

    async def close(self) -> None:
        """Tear everything down in a hurry."""
        self._closed = True
        self._named.clear()
        for task in self._running:
            task.cancel()
        if self._running:
            await asyncio.wait(self._running)
