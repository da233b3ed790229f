"""Starts a command many times: as warm forks where that is safe, and cold otherwise.

Either way the children belong to a fork server, which kills them and theirs when we go, `kill -9` included.
"""

import asyncio
import logging
import os
import re
import sys
from collections.abc import Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from typing import TYPE_CHECKING

from thinkingbox.core.background import see_out
from thinkingbox.core.errors import Fault
from thinkingbox.core.jsonio import Json
from thinkingbox.processes.binding.variables import BINDING, with_startup
from thinkingbox.processes.child import Child
from thinkingbox.processes.client import ForkServer, PackageServer, PausedServer

if TYPE_CHECKING:
    from thinkingbox.processes.guard.guard import Guard

log = logging.getLogger(__name__)

_PYTHON = re.compile(r"python[\d.]*")
_HARMLESS_FLAG = re.compile(r"-[uBOsEqP]+|-[XW].+")


class Packages:
    """Lets commands that run modules of one package, and are otherwise alike, import that package once."""

    def __init__(self) -> None:
        self._servers: dict[str, PackageServer] = {}

    @staticmethod
    def key(command: Sequence[str], env: Mapping[str, str], cwd: str | None) -> str | None:
        """The same for commands that can share."""
        start = _package_start(command)
        return start and repr([start, sorted(env.items()), cwd])

    def server(self, command: Sequence[str], env: Mapping[str, str], cwd: str | None) -> PackageServer | None:
        start, key = _package_start(command), self.key(command, env, cwd)
        return self._servers.setdefault(key, PackageServer(*start, env, cwd)) if start and key else None

    async def close(self) -> None:
        await asyncio.gather(*(package.close() for package in self._servers.values()))


class Launcher:
    def __init__(
        self,
        command: Sequence[str],
        *,
        name: str,
        env: Mapping[str, str] | None = None,
        cwd: str | None = None,
        memory_mb: int | None = None,
        warm: bool = True,
        package: PackageServer | None = None,
        own: Sequence[str] = (),
        is_application: bool = False,
    ) -> None:
        """`own` names the variables of which each child gets a value of its own.

        Of an application, which is started with other words each time, no more than is safe for that is warmed.
        """
        self._is_application = is_application
        self._own = list(own)
        self._command = list(command)
        self._name = name
        self._env = with_startup(os.environ if env is None else env) if BINDING in own else env
        self._cwd = cwd
        self._memory_mb = memory_mb
        self._python = _split_python(self._command) if warm else None
        self._package = package
        self._server: ForkServer | None = None
        self._retired: list[ForkServer] = []
        self._closed = False
        self.imports: set[str] = set()
        """The top-level modules that are warm."""

    @property
    def is_warm(self) -> bool:
        return self._python is not None

    async def spawn(
        self,
        *,
        warm_up: bool = False,
        env: Mapping[str, str] | None = None,
        linger: float = 0,
        words: Sequence[str] = (),
        logs_only: bool = False,
        pausing_for: "Forks | None" = None,
        guard: "Guard | None" = None,
    ) -> Child:
        """A `warm_up` child is one that no trial will use. What it imports is warmed, even the program's own modules.

        A child has not exited until what it started has too, or has gone on for `linger` seconds without it.
        An application, and one that starts cold, runs `words` in place of the command.
        With `logs_only`, its standard output goes where its errors do.
        With `pausing_for`, it is audited until it is asked to pause, and serves no trial itself.
        """
        if env and BINDING in self._own and "PYTHONPATH" in env:
            env = with_startup(env)
        request: Json = {"warm_up": warm_up, "env": env, "linger": linger, "words": list(words)}
        if guard and (channel := guard.channel()) is not None:
            request |= {"guarded": True, "with_reads": bool(guard.on_open)}
            if guard.plain_files and guard.services:
                request["overlay"] = guard.plain_files.overlay(guard.services.named_sockets())
            return await self._start(request, logs_only, None, [channel])
        return await self._start(request, logs_only, pausing_for)

    async def _start(
        self, request: Json, logs_only: bool, pausing_for: "Forks | None", channels: Sequence[int] = ()
    ) -> Child:
        control = [os.dup(pausing_for.server.descriptor)] if pausing_for else list(channels)
        # Shielded, because a child that started with nobody to stop it would run until we close.
        starting = asyncio.ensure_future(self._spawn(request | {"pauses": bool(pausing_for)}, logs_only, control))
        try:
            return await asyncio.shield(starting)
        except asyncio.CancelledError:
            stopping = asyncio.ensure_future(_stop_unwanted(starting))
            _stopping.add(stopping)
            stopping.add_done_callback(_stopping.discard)
            # One that has yet to serve is importing, which may never end.
            if self._server and self._server.has_served:
                await see_out(stopping)
            raise

    async def _spawn(self, request: Json, logs_only: bool, control: list[int]) -> Child:
        (stdin, to_child), (from_child, stdout), (errors, stderr) = os.pipe(), os.pipe(), os.pipe()
        try:
            server, pid, exited = await self._fork([stdin, stderr if logs_only else stdout, stderr, *control], request)
        except BaseException:
            for descriptor in (to_child, from_child, errors):
                os.close(descriptor)
            raise
        finally:
            for descriptor in (stdin, stdout, stderr, *control):
                os.close(descriptor)
        child = Child(pid, exited, lambda: server.kill(pid))
        await child.connect(to_child, from_child, errors)
        return child

    async def _fork(self, streams: list[int], request: Json) -> tuple[ForkServer, int, asyncio.Future[int]]:
        while not self._closed:
            server = self._current()
            try:
                answer = await server.request(streams, request)
            except OSError as error:
                raise Fault("tool_server", f"Cannot start {self._name}: {error}", retryable=False) from None
            if "pid" in answer:
                self.imports.update(answer.get("imports", ()))
                return server, answer["pid"], answer["exited"]
            if not answer and server.has_served:
                continue
            if not server.is_warm:
                raise Fault("harness", f"The process that starts {self._name} stopped. {server.output.text()}".strip())
            if server is self._server and answer.get("refused") == "stale" and server.has_served:
                await self._retire()
            elif server is self._server:
                await self.go_cold(answer.get("reason"))
        raise Fault("harness", f"Cannot start {self._name}: the sandbox is closed.")

    def _current(self) -> ForkServer:
        if self._server and self._server.is_gone:
            self._retired.append(self._server)
            self._server = None
        if self._server is None:
            interpreter, mode, words = self._python or ([sys.executable, "-I"], "exec", self._command)
            spec = {"mode": mode, "words": words, "memory_mb": self._memory_mb, "own": self._own}
            spec["is_application"] = self._is_application
            self._server = ForkServer(interpreter, spec, self._env, self._cwd, self._package if self._python else None)
        return self._server

    async def go_cold(self, reason: str | None = None) -> None:
        if reason:
            log.info("Starting %s cold for each trial, which is slower, because %s.", self._name, reason)
        self._python = None
        await self._retire()

    async def _retire(self) -> None:
        server, self._server = self._server, None
        if server:
            self._retired.append(server)
            # It may hold what a cold start needs, such as a port.
            if server.is_idle:
                await server.close()

    async def close(self) -> None:
        servers = [*self._retired, *filter(None, [self._server])]
        self._server, self._retired, self._closed = None, [], True
        await asyncio.gather(*(server.close() for server in servers))


class Forks(Launcher, AbstractAsyncContextManager["Forks"]):
    """Starts forks of a child that has paused at a checkpoint."""

    def __init__(self, name: str) -> None:
        super().__init__([], name=name, warm=False)
        self.server = self._server = PausedServer()

    async def __aexit__(self, *error: object) -> None:
        await self.close()

    async def spawn_fork(self, search: tuple[str, int], view: str, pausing_for: "Forks | None" = None) -> Child:
        """It may connect to `search` alone, and does so from the address `view`."""
        return await self._start({"search": search, "view": view}, False, pausing_for)

    async def _fork(self, streams: list[int], request: Json) -> tuple[ForkServer, int, asyncio.Future[int]]:
        if "pid" not in (answer := await self.server.request(streams, request)):
            raise Fault("harness", f"The checkpoint of {self._name} is gone or out of date.")
        return self.server, answer["pid"], answer["exited"]


_stopping: set[asyncio.Future[None]] = set()


async def _stop_unwanted(starting: asyncio.Future[Child]) -> None:
    await asyncio.wait([starting])
    if not starting.cancelled() and not starting.exception():
        await starting.result().stop(grace=0)


def _split_python(command: list[str]) -> tuple[list[str], str, list[str]] | None:
    """The interpreter with its flags, `module` or `script`, and the rest; None unless it is plain Python."""
    if not _PYTHON.fullmatch(os.path.basename(command[0])):
        return None
    at = 1
    while at < len(command) and (command[at] in ("-X", "-W") or _HARMLESS_FLAG.fullmatch(command[at])):
        at += 2 if command[at] in ("-X", "-W") else 1
    rest = command[at:]
    if len(rest) > 1 and rest[0] == "-m":
        return command[:at], "module", rest[1:]
    return (command[:at], "script", rest) if rest and not rest[0].startswith("-") else None


def _package_start(command: Sequence[str]) -> tuple[list[str], list[str]] | None:
    """For `python -m package.module arguments`: the interpreter, and the package with the arguments."""
    match _split_python(list(command)):
        case interpreter, "module", [module, *arguments] if "." in module:
            return interpreter, [module.partition(".")[0], *arguments]
    return None
