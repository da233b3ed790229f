"""One server of `servers.yaml`, ready to be started once for each trial."""

import asyncio
import re
import sys
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass

from thinkingbox.core.errors import Fault
from thinkingbox.core.jsonio import Json
from thinkingbox.core.messages import ToolDef
from thinkingbox.processes.database_variables import NOWHERE
from thinkingbox.processes.launcher import Forks, Launcher, Packages
from thinkingbox.resources.mcp.client import McpClient, ToolResult, Transport
from thinkingbox.resources.mcp.schemas import SchemaError, simplify
from thinkingbox.resources.mcp.servers import ProcessServer
from thinkingbox.resources.mcp.stdio import StdioTransport

_CANNOT_IMPORT = re.compile(r"ModuleNotFoundError|ImportError|No module named")


@dataclass(frozen=True)
class Connection:
    client: McpClient
    tools: dict[str, ToolDef]
    init: ToolResult | None = None
    """Its reply to the trial's init, if it has had that already."""


class Pool(ABC):
    """Subclasses say how to reach the server."""

    needs_search = False

    def __init__(self, name: str, *, keep_siblings: bool) -> None:
        self.name = name
        self._keep_siblings = keep_siblings
        self._listed: list[Json] = []
        self.tools: dict[str, ToolDef] = {}
        self._preparing = asyncio.Lock()
        self._is_ready = False

    async def prepare(self, timeout: float) -> dict[str, ToolDef]:
        """Do the work that trials can share, once, and return the server's tools."""
        async with self._preparing:
            if not self._is_ready:
                await self._get_ready(timeout)
                self._is_ready = True
        return self.tools

    @abstractmethod
    async def _get_ready(self, timeout: float) -> None: ...

    @abstractmethod
    async def connect(self, timeout: float, addresses: Mapping[str, str], copies: Mapping[str, str], /) -> Connection:
        """A fresh server for one trial, which needs `addresses` or a prepared pool. The caller closes its transport."""

    @abstractmethod
    async def close(self) -> None: ...

    async def _open(self, opening: Callable[[], Awaitable[Transport]], timeout: float) -> Connection:
        transport = None
        try:
            async with asyncio.timeout(timeout):
                client = McpClient(self.name, transport := await opening())
                await client.handshake()
                return Connection(client, self._define(await client.list_tools()))
        except BaseException as error:
            if transport:
                await transport.close(abruptly=True)
            if isinstance(error, TimeoutError):
                said = transport.last_words() if transport else ""
                raise Fault("tool_server", f"Server {self.name} did not start in {timeout:g} seconds.{said}") from None
            raise

    def _define(self, listed: list[Json]) -> dict[str, ToolDef]:
        if listed != self._listed:
            tools: dict[str, ToolDef] = {}
            for tool in listed:
                name, schema = str(tool.get("name")), tool.get("inputSchema")
                if name in tools:
                    raise Fault("tool_server", f"Server {self.name} lists the tool {name} twice.", retryable=False)
                try:
                    schema = simplify(schema if isinstance(schema, dict) else {}, keep_siblings=self._keep_siblings)
                except SchemaError as error:
                    problem = f"Server {self.name} gives {name} an unusable input schema: {error}."
                    raise Fault("tool_server", problem, retryable=False) from None
                tools[name] = ToolDef(name=name, description=str(tool.get("description") or ""), input_schema=schema)
            self._listed, self.tools = listed, tools
        return self.tools


class ProcessPool(Pool):
    def __init__(
        self,
        name: str,
        entry: ProcessServer,
        environment: dict[str, str],
        *,
        python: str | None,
        build_python: Callable[[str], Awaitable[str]] | None,
        memory_mb: int | None,
        packages: Packages | None,
    ) -> None:
        """`build_python` supplies an interpreter when ours cannot import the server."""
        super().__init__(name, keep_siblings=entry.keep_ref_siblings)
        self._entry = entry
        self._environment = environment
        self._python = python or sys.executable
        self._build_python = build_python if entry.uses_our_python and not python else None
        self._memory_mb = memory_mb
        self._packages = packages
        self._launcher: Launcher | None = None
        self._addressed: dict[tuple[str, ...], Launcher] = {}
        """For trials that have other resources, by the variables that lead to those."""

    async def _get_ready(self, timeout: float) -> None:
        try:
            self._launcher = await self._warm_launcher(timeout)
        except Fault as fault:
            if not self._build_python or not _CANNOT_IMPORT.search(str(fault)):
                raise
            self._python, self._build_python = await self._build_python(self.name), None
            self._launcher = await self._warm_launcher(timeout)
        hinted = "typesense" in self._launcher.imports or any(k.startswith("TYPESENSE_") for k in self._entry.env)
        self.needs_search = hinted if self._entry.search is None else self._entry.search

    async def _warm_launcher(self, timeout: float) -> Launcher:
        """Start the server for no trial, so that its imports get warm, and check that warming changed nothing."""
        command, env = self._entry.words(self._python, self._environment), self._entry.environment(self._environment)
        launcher = Launcher(
            command,
            name=f"server {self.name}",
            env=env,
            cwd=self._entry.cwd,
            memory_mb=self._memory_mb,
            warm=self._entry.isolation == "warm",
            package=self._packages.server(command, env, self._entry.cwd) if self._packages else None,
        )
        try:
            try:
                tools = await self._start_and_list(launcher, timeout, warm_up=True)
                if launcher.is_warm and tools != await self._start_and_list(launcher, timeout, warm_up=False):
                    await launcher.go_cold("its tools differ once its imports are warm")
            except Fault:
                if not launcher.is_warm:
                    raise
                await launcher.go_cold()
                await self._start_and_list(launcher, timeout, warm_up=False)
                await launcher.go_cold("it does not start as a fork")
        except BaseException:
            await launcher.close()
            raise
        return launcher

    async def _start_and_list(self, launcher: Launcher, timeout: float, *, warm_up: bool) -> dict[str, ToolDef]:
        connection = await self._start(launcher, timeout, warm_up=warm_up)
        await connection.client.close()
        return connection.tools

    async def _start(
        self, launcher: Launcher, timeout: float, *, warm_up: bool = False, pausing_for: Forks | None = None
    ) -> Connection:
        async def spawn() -> Transport:
            return StdioTransport(self.name, await launcher.spawn(warm_up=warm_up, pausing_for=pausing_for))

        return await self._open(spawn, timeout)

    async def connect(self, timeout: float, addresses: Mapping[str, str], copies: Mapping[str, str], /) -> Connection:
        if addresses:
            return await self._open(lambda: self._spawn_with(addresses, copies), timeout)
        assert self._launcher
        return await self._start(self._launcher, timeout)

    async def start_for(self, forks: Forks, timeout: float) -> Connection | None:
        """A server that may be asked to pause. None if it starts cold."""
        assert self._launcher
        return await self._start(self._launcher, timeout, pausing_for=forks) if self._launcher.is_warm else None

    async def _spawn_with(self, addresses: Mapping[str, str], copies: Mapping[str, str], /) -> Transport:
        entry, inherited = self._entry, self._environment
        words, own = (
            entry.words(self._python, inherited, addresses),
            entry.own_environment(inherited, addresses, copies),
        )
        if (names := tuple(own)) not in self._addressed:
            self._addressed[names] = Launcher(
                words,
                name=f"server {self.name}",
                env=entry.environment(inherited) | dict.fromkeys(names, NOWHERE),
                cwd=entry.cwd,
                memory_mb=self._memory_mb,
                # Its imports could read an address in its arguments.
                warm=entry.isolation == "warm" and words == entry.words(self._python, inherited),
                own=names,
            )
        return StdioTransport(self.name, await self._addressed[names].spawn(env=own, words=words))

    async def close(self) -> None:
        await asyncio.gather(*(each.close() for each in [self._launcher, *self._addressed.values()] if each))
