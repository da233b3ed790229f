"""The MCP SDK's stdio transport, without the worker thread that it wakes three times for each request.

The SDK needs threads because its streams can be anything. A fork's are pipes, and we always drain its output.
"""

from __future__ import annotations

import contextlib
import functools
import io
import os
import stat
import sys
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any

_CHUNK_BYTES = 1 << 16

intercept: Callable[[bytes], Awaitable[bool]] | None = None
"""Sees each line first, and says whether it was for us and not the server."""


def serve_without_threads() -> None:
    sdk, anyio = sys.modules.get("mcp.server.stdio"), sys.modules.get("anyio")
    if sdk is None or anyio is None or not hasattr(anyio, "wait_readable") or hasattr(anyio.wrap_file, "__wrapped__"):
        return
    threaded = anyio.wrap_file

    @functools.wraps(threaded)
    def wrap_file(file: Any, **options: Any) -> Any:
        usual = threaded(file, **options)
        return _Pipe(usual) if sys._getframe(1).f_globals is vars(sdk) and _is_a_pipe(file) else usual

    vars(anyio)["wrap_file"] = wrap_file


def _is_a_pipe(file: Any) -> bool:
    with contextlib.suppress(AttributeError, OSError, ValueError):
        plain = type(file.buffer) in (io.BufferedReader, io.BufferedWriter, io.FileIO)
        return plain and stat.S_ISFIFO(os.fstat(file.fileno()).st_mode) and os.get_blocking(file.fileno())
    return False


class _Pipe:
    """Whatever the SDK does besides these three goes to anyio's own file."""

    def __init__(self, usual: Any) -> None:
        self.usual, self.file = usual, usual.wrapped

    def __getattr__(self, name: str) -> Any:
        return getattr(self.usual, name)

    async def write(self, text: str) -> Any:
        return self.file.write(text)

    async def flush(self) -> None:
        self.file.flush()

    async def __aiter__(self) -> AsyncIterator[str]:
        descriptor, data = self.file.fileno(), self.read_ahead()
        parts: list[bytes] = []
        while True:
            *ends, rest = data.split(b"\n")
            for end in ends:
                line, parts = b"".join([*parts, end, b"\n"]), []
                if not (intercept and await intercept(line)):
                    yield line.decode(self.file.encoding, self.file.errors)
            parts.append(rest)
            await sys.modules["anyio"].wait_readable(descriptor)
            # We send only whole lines, so nothing is left over.
            if not (data := os.read(descriptor, _CHUNK_BYTES)):
                return

    def read_ahead(self) -> bytes:
        """A server that peeked at its input has the first request in a buffer, and no longer in the pipe."""
        os.set_blocking(self.file.fileno(), False)
        try:
            return bytes(self.file.buffer.read() or b"")
        finally:
            os.set_blocking(self.file.fileno(), True)
