"""FastMCP does much on first use, which each fork would repeat. A throwaway server of ours does it ahead."""

from __future__ import annotations

import os
import random
import signal
import sys
from typing import Any

from .watch import Watch

_ROUNDS = 8
"""Python specialises a function once it has run this often."""
_SECONDS = 20


def warm_fastmcp(watch: Watch) -> None:
    if _is_harmless(watch):
        state = random.getstate()
        with watch.imports():
            for _ in range(_ROUNDS):
                _serve()
        random.setstate(state)


def _is_harmless(watch: Watch) -> bool:
    """A fork tries it first, so that no server is made cold by our doing."""
    pid = os.fork()
    if pid == 0:
        try:
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(_SECONDS)
            with watch.imports():
                _serve()
            os._exit(0)
        finally:
            os._exit(1)
    return os.waitpid(pid, 0)[1] == 0


def _serve() -> None:
    fastmcp, asyncio = sys.modules["fastmcp"], sys.modules["asyncio"]
    server = fastmcp.FastMCP("warm-up")

    async def echo(value: dict[str, Any]) -> str:
        """Repeat a value.

        Args:
            value: Any object.
        """
        return str(value)

    async def converse() -> None:
        async with fastmcp.Client(server) as client:
            await client.list_tools()
            await client.call_tool("echo", {"value": {}})

    server.tool(echo)
    # `asyncio.run` would leave the thread unable to make a loop on demand.
    loop = asyncio.new_event_loop()
    try:
        loop.run_until_complete(converse())
    finally:
        loop.close()
