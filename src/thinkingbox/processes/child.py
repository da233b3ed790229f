"""Our end of a child process: its three streams and its exit."""

import asyncio
import contextlib
import fcntl
import logging
import os
import re
import signal
import termios
from collections.abc import Callable

from thinkingbox.core.background import see_out
from thinkingbox.core.secrets import redact

MAX_LINE_BYTES = 256 << 20
TAIL_BYTES = 4000
_COLOUR = re.compile(rb"\x1b\[[\d;]*m")

stderr_log = logging.getLogger("thinkingbox.stderr")
"""Everything that children write to stderr, at DEBUG."""


class Tail(asyncio.Protocol):
    """Drains a pipe, so that no amount of noise blocks its writer, and keeps the end."""

    def __init__(self) -> None:
        self._kept = b""
        self.closed = asyncio.Event()

    def data_received(self, data: bytes) -> None:
        # Twice what is shown, so that a secret cut by the window is never part of it.
        self._kept = (self._kept + data)[-2 * TAIL_BYTES :]
        if stderr_log.isEnabledFor(logging.DEBUG):
            stderr_log.debug("%s", data.decode(errors="replace").rstrip())

    def connection_lost(self, exc: Exception | None) -> None:
        self.closed.set()

    def text(self) -> str:
        return redact(_COLOUR.sub(b"", self._kept).decode(errors="replace"))[-TAIL_BYTES:].strip()


async def read_pipe(descriptor: int, protocol: asyncio.Protocol) -> asyncio.BaseTransport:
    transport, _ = await asyncio.get_running_loop().connect_read_pipe(lambda: protocol, os.fdopen(descriptor, "rb", 0))
    return transport


class Child:
    """A running process, in a group of its own. Whoever spawns one must `stop` it."""

    def __init__(self, pid: int, exited: asyncio.Future[int], kill: Callable[[], None]) -> None:
        self.pid = pid
        self.exited = exited
        self.stdout = asyncio.StreamReader(MAX_LINE_BYTES)
        self._kill = kill
        self._stderr = Tail()
        self._stdin: asyncio.WriteTransport
        self._readers: list[asyncio.BaseTransport] = []

    async def connect(self, stdin: int, stdout: int, stderr: int) -> None:
        loop = asyncio.get_running_loop()
        self._stdin, _ = await loop.connect_write_pipe(asyncio.Protocol, os.fdopen(stdin, "wb", 0))
        self._readers.append(await read_pipe(stdout, asyncio.StreamReaderProtocol(self.stdout)))
        self._readers.append(await read_pipe(stderr, self._stderr))

    def send(self, data: bytes) -> None:
        """Never blocks or fails: a dead child shows as the end of `stdout`."""
        if not self._stdin.is_closing():
            self._stdin.write(data)

    async def send_last(self, data: bytes) -> bool:
        """Send `data` and then the end of input. Whether the child read it all before it exited."""
        if self._stdin.is_closing():
            return False
        # The transport lets go of the pipe when the child does, and what is left in it must still be counted.
        pipe = os.dup(self._stdin.get_extra_info("pipe").fileno())
        try:
            self._stdin.write(data)
            if self._stdin.is_closing():
                return False
            while self._stdin.get_write_buffer_size() or any(fcntl.ioctl(pipe, termios.FIONREAD, bytes(4))):
                if self.exited.done():
                    return False
                await asyncio.wait([self.exited], timeout=0.01)
            return True
        finally:
            os.close(pipe)
            self._stdin.close()

    def stderr_tail(self) -> str:
        return self._stderr.text()

    async def stop(self, grace: float = 2.0) -> int:
        """Close its input, and kill it if it is still there after `grace` seconds. Return its exit status."""
        try:
            self._stdin.close()
            if grace and not self.exited.done():
                await asyncio.wait([self.exited], timeout=grace)
            self._kill()
            status = await asyncio.shield(self.exited)
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(1):
                    await self._stderr.closed.wait()
            return status
        except asyncio.CancelledError:
            self._kill()
            await see_out(self.exited)
            raise
        finally:
            self._kill()
            for transport in self._readers:
                transport.close()


def describe_exit(status: int) -> str:
    if status >= 0:
        return f"exited with status {status}"
    return f"was killed by signal {-status} ({signal.strsignal(-status)})"
