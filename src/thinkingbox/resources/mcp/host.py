"""Hosts tool servers inside our own process tree: a pool for each server, and search for those that need it."""

import asyncio
import sys
from collections.abc import AsyncIterator, Awaitable, Iterable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager, suppress
from typing import TYPE_CHECKING

from thinkingbox.core.background import together
from thinkingbox.core.errors import Fault
from thinkingbox.core.jsonio import Json
from thinkingbox.core.messages import ToolDef
from thinkingbox.processes.launcher import Packages
from thinkingbox.resources.mcp.checkpoints import Checkpoints
from thinkingbox.resources.mcp.environment import build_environment, find_packages
from thinkingbox.resources.mcp.pool import Connection, Pool, ProcessPool
from thinkingbox.resources.mcp.remote import RemotePool
from thinkingbox.resources.mcp.servers import ProcessServer, RemoteServer, Servers
from thinkingbox.resources.mcp.toolbox import LocalToolbox, SessionOptions

if TYPE_CHECKING:
    from thinkingbox.search.service import SearchService

_HEAD_START_SECONDS = 2


class LocalHost(AbstractAsyncContextManager["LocalHost"]):
    def __init__(
        self,
        servers: Servers,
        *,
        python: str | None = None,
        timeout: float = 120.0,
        memory_mb: int | None = None,
        search_model: str | None = None,
    ) -> None:
        self.servers = servers
        self.python = python
        self._timeout = timeout
        self._memory_mb = memory_mb
        self._search_model = search_model
        self._packages = find_packages(servers.file.parent) if servers.file else []
        self._pools: dict[str, Pool] = {}
        self._checkpoints: dict[str, Checkpoints] = {}
        self._imported = Packages()
        self._loaded: dict[frozenset[str], asyncio.Event] = {}
        self._built: str | None = None
        self._search: SearchService | None = None
        self._shared = asyncio.Lock()
        self._resources = AsyncExitStack()

    async def __aexit__(self, *error: object) -> None:
        await asyncio.gather(*(each.close() for each in self._checkpoints.values()))
        await asyncio.gather(*(pool.close() for pool in self._pools.values()))
        await self._imported.close()
        await self._resources.aclose()

    @property
    def search_engine(self) -> str | None:
        return self._search.engine if self._search else None

    async def prepare(self, names: Iterable[str]) -> dict[str, dict[str, ToolDef]]:
        """Get these servers ready to start quickly, and return each one's tools."""
        pools = [self._pool(name) for name in names]
        # A first start imports everything, however short the limit on a tool call.
        tools = await together(pool.prepare(max(self._timeout, 120)) for pool in pools)
        async with self._shared:
            if self._search is None and any(pool.needs_search for pool in pools):
                # Importing aiohttp is slow, and most runs have no search.
                from thinkingbox.search.service import search_service

                self._search = await self._resources.enter_async_context(search_service(model=self._search_model))
        return {pool.name: listed for pool, listed in zip(pools, tools, strict=True)}

    @asynccontextmanager
    async def open(
        self, state: Mapping[str, Json], tools: Sequence[str], options: SessionOptions | None = None
    ) -> AsyncIterator[LocalToolbox]:
        options = options or SessionOptions(timeout=self._timeout)
        addressed = [name for name in state if options.addresses and isinstance(self._pool(name), ProcessPool)]
        await self.prepare(name for name in state if name not in addressed)
        searching = [name for name in state if self._pools[name].needs_search]
        search = self._search if searching else None
        outages = search.outages if search else 0
        connections: dict[str, Connection] = {}

        async def connect(name: str) -> None:
            pool, timeout = self._pools[name], max(options.timeout, 30)
            # A fork has its own view of the index, which a second server would not see.
            if search and searching == [name] and isinstance(pool, ProcessPool) and not options.addresses:
                checkpoints = self._checkpoints.setdefault(name, Checkpoints(pool, search))
                connections[name] = await checkpoints.connect(state[name], timeout)
            else:
                connections[name] = await pool.connect(timeout, options.addresses, options.copies)

        def check_search() -> None:
            # Servers pass a failed search to the agent as ordinary text, and the agent would take the blame.
            if search and search.outages != outages:
                raise Fault("harness", "The search service failed during this trial.")

        abruptly, loaded = False, await self._after_the_first(state)
        try:
            await together(map(connect, state))
            servers = {name: connections[name] for name in state}
            if search:
                toolbox = LocalToolbox(servers, tools, options, search.engine, check_search, search.limits.timeout)
            else:
                toolbox = LocalToolbox(servers, tools, options)
            try:
                await toolbox.initialise(state)
                loaded.set()
                yield toolbox
            except asyncio.CancelledError:
                abruptly = True
                raise
            finally:
                await _briefly(toolbox.tear_down(), 2 if abruptly else None)
        finally:
            loaded.set()
            await together(each.client.close(abruptly=abruptly) for each in connections.values())

    async def _after_the_first(self, names: Iterable[str]) -> asyncio.Event:
        """Give the servers' first trial a head start: the libraries that loading a state imports are then warm."""
        ours = asyncio.Event()
        if (first := self._loaded.setdefault(frozenset(names), ours)) is not ours and not first.is_set():
            await _briefly(first.wait(), _HEAD_START_SECONDS)
        return ours

    def _pool(self, name: str) -> Pool:
        if name not in self._pools:
            entry = self.servers.entries.get(name)
            if entry is None:
                raise Fault("tool_server", f"Server {name} does not exist", retryable=False)
            if isinstance(entry, RemoteServer):
                return self._pools.setdefault(name, RemotePool(name, entry))
            self._pools[name] = ProcessPool(
                name,
                entry,
                self.servers.environment(),
                python=self.python,
                build_python=self._build if self._packages else None,
                memory_mb=self._memory_mb,
                packages=self._imported if self._shares_a_package(entry) else None,
            )
        return self._pools[name]

    def _shares_a_package(self, entry: ProcessServer) -> bool:
        def key(server: ProcessServer) -> str | None:
            return Packages.key(server.words(sys.executable, environment), server.env, server.cwd)

        environment = self.servers.environment()
        keys = [key(each) for each in self.servers.entries.values() if isinstance(each, ProcessServer)]
        return keys.count(key(entry)) > 1

    def sign_in(self) -> None:
        """Sign in to remote servers now, while someone is there to answer, rather than at their first use."""
        for pool in map(self._pool, self.servers.entries):
            if isinstance(pool, RemotePool):
                pool.sign_in()

    async def _build(self, server: str) -> str:
        async with self._shared:
            self._built = self._built or await build_environment(self._packages, server)
            return self._built


async def _briefly(work: Awaitable[object], seconds: float | None) -> None:
    with suppress(TimeoutError):
        await asyncio.wait_for(work, seconds)
