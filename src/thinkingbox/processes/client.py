"""Our end of a fork server. `forkserver/server.py` is the other."""

import asyncio
import contextlib
import functools
import json
import os
import signal
import socket
import subprocess
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from thinkingbox.core.jsonio import Json
from thinkingbox.processes.child import Tail, read_pipe
from thinkingbox.processes.forkserver import descendants
from thinkingbox.processes.reading import log

FORKSERVER = str(Path(__file__).with_name("forkserver") / "__main__.py")


class ForkServer:
    """It starts at the first request, as a fork of the `package` if there is one that can be forked."""

    def __init__(
        self,
        interpreter: list[str],
        spec: Json,
        env: Mapping[str, str] | None,
        cwd: str | None,
        package: "PackageServer | None",
    ) -> None:
        self.is_warm = spec["mode"] != "exec"
        self.is_gone = False
        self.has_served = False
        self.output = Tail()
        self._interpreter, self._env, self._cwd, self._package = interpreter, env, cwd, package
        self._loop = asyncio.get_running_loop()
        self._answer: asyncio.Future[Json] | None = None
        self._running: dict[int, asyncio.Future[int]] = {}
        self._one_at_a_time = asyncio.Lock()
        self._process: tuple[int, Callable[[], bool]] | None = None
        """Its id, and a way to ask whether it has exited."""
        self._draining: list[asyncio.Task[asyncio.BaseTransport]] = []
        self._control, self._theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self._loop.add_reader(self._control, self._receive)
        self._send(spec)

    async def _start(self) -> None:
        # Pipes, like each child's, so that stream objects which imports keep hold of stay valid in the children.
        (no_input, closed), (said, stdout), (errors, stderr) = os.pipe(), os.pipe(), os.pipe()
        self._draining = [asyncio.create_task(read_pipe(ours, self.output)) for ours in (said, errors)]
        control = self._theirs.detach()
        try:
            if self._package and (fork := await self._package.fork([no_input, stdout, stderr, control])):
                self._process = fork["pid"], fork["exited"].done
            elif not self.is_gone:
                process = subprocess.Popen(
                    [*self._interpreter, FORKSERVER, str(control)],
                    stdin=no_input,
                    stdout=stdout,
                    stderr=stderr,
                    pass_fds=[control, *log.descriptors()],
                    env=log.watched(self._env),
                    cwd=self._cwd,
                    start_new_session=True,
                )
                self._process = process.pid, lambda: process.poll() is not None
        except OSError:
            self._hang_up()
            raise
        finally:
            for descriptor in (no_input, closed, stdout, stderr, control):
                os.close(descriptor)

    @property
    def is_idle(self) -> bool:
        return not self._running

    async def request(self, streams: list[int], request: Json) -> Json:
        """`pid` and `exited`, or `refused`, or nothing if the fork server is gone. `OSError` if it cannot start."""
        # One request in flight cannot fill the socket, so sending never blocks the loop.
        async with self._one_at_a_time:
            if not (self._draining or self.is_gone):
                await self._start()
            if self.is_gone:
                return {}
            self._answer = self._loop.create_future()
            self._send(request, streams)
            return await self._answer

    def kill(self, pid: int) -> None:
        if pid in self._running:
            descendants.kill(pid)

    def _send(self, request: Json, streams: Sequence[int] = ()) -> None:
        with contextlib.suppress(OSError):
            socket.send_fds(self._control, [json.dumps(request).encode()], streams)

    def _receive(self) -> None:
        try:
            event = json.loads(self._control.recv(1 << 16))
        except (OSError, ValueError):
            self._hang_up()
            return
        if "exited" in event:
            self._running.pop(event["exited"]).set_result(event["status"])
            return
        if "pid" in event:
            self.has_served = True
            event["exited"] = self._running[event["pid"]] = self._loop.create_future()
        self._resolve(event)

    def _resolve(self, answer: Json) -> None:
        if self._answer and not self._answer.done():
            self._answer.set_result(answer)

    def _hang_up(self) -> None:
        if self.is_gone:
            return
        self.is_gone = True
        self._loop.remove_reader(self._control)
        self._control.close()
        self._theirs.close()
        for pid, exited in self._running.items():
            descendants.kill(pid)
            exited.set_result(-signal.SIGKILL)
        self._running.clear()
        self._resolve({})

    async def close(self) -> None:
        self._hang_up()
        deadline = self._loop.time() + 2
        while self._process and not self._process[1]():
            if self._loop.time() > deadline:
                descendants.kill(self._process[0])
            await asyncio.sleep(0.005)
        for transport in await asyncio.gather(*self._draining):
            transport.close()


class PausedServer(ForkServer):
    """A child that is given `descriptor` as it starts, and serves once it has paused."""

    def __init__(self) -> None:
        super().__init__([], {"mode": "exec", "memory_mb": None}, None, None, None)
        self.descriptor = self._theirs.fileno()

    async def _start(self) -> None:
        # Only now, so that we hear of it if the child is gone.
        self._theirs.close()


class PackageServer:
    """A fork server that has imported a package. Its forks are the fork servers of that package's modules."""

    def __init__(self, interpreter: list[str], words: list[str], env: Mapping[str, str], cwd: str | None) -> None:
        spec = {"mode": "package", "words": words, "memory_mb": None}
        self._new_server = functools.partial(ForkServer, interpreter, spec, env, cwd, None)
        self._servers: list[ForkServer] = []
        self._is_usable = True

    async def fork(self, descriptors: list[int]) -> Json | None:
        """None if the package cannot be shared. Each module's own fork server then finds out why, and says so."""
        while self._is_usable:
            if not self._servers:
                self._servers.append(self._new_server())
            server = self._servers[-1]
            answer = await server.request(descriptors, {"warm_up": False})
            if "pid" in answer:
                return answer
            if server is self._servers[-1] and self._is_usable:
                self._is_usable = server.has_served
                if self._is_usable:
                    self._servers.append(self._new_server())
            # It may hold what another start needs, such as a port.
            if server.is_idle:
                await server.close()
        return None

    async def close(self) -> None:
        self._is_usable = False
        await asyncio.gather(*(server.close() for server in self._servers))
