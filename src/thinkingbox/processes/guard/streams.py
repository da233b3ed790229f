"""A connection that passes through us."""

import asyncio
import socket
from collections.abc import Awaitable
from contextlib import closing
from typing import NamedTuple

from thinkingbox.core.background import together


class Stream(NamedTuple):
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter

    async def read(self) -> bytes:
        return await self.reader.read(1 << 16)

    def has_read_all(self) -> bool:
        """Of an end that has hung up. If it had not, the kernel has reset the connection."""
        return not self.writer.get_extra_info("socket").getsockopt(socket.SOL_SOCKET, socket.SO_ERROR)

    async def pass_on(self, first: bytes, to: "Stream") -> None:
        """That, and all else that this end sends."""
        while first:
            to.writer.write(first)
            await to.writer.drain()
            first = await self.read()
        to.writer.write_eof()


async def both_ways(server: Stream, *directions: Awaitable[None]) -> None:
    with closing(server.writer):
        await together(directions, cancel_on_error=True)
