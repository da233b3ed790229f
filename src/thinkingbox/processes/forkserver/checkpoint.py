"""An MCP server that pauses between two requests, so that trials can be forks of it as it then stands.

All that it did before is audited as an import is. What its forks share besides, such as a reading of the clock or the
name of a search collection, can reach nothing of another trial's: each has its own view of the search service, and
exits with `NOT_ALONE` just before it would touch anything else outside itself.
"""

from __future__ import annotations

import contextlib
import gc
import json
import os
import socket
import sys
import traceback
from collections.abc import Callable
from typing import Any

from . import stdio
from .event_loop import descriptors_of, renew
from .program import Program
from .watch import EFFECTS, Impure, open_files

PAUSE = "thinkingbox/pause"
"""A parameter of `ping`, with the names that the server gave to what it indexed."""
NOT_ALONE = 113
_ONLY_COMPUTING = frozenset(
    (
        *("pydantic_core", "rpds", "yaml", "orjson", "jiter", "msgspec", "markupsafe", "regex", "charset_normalizer"),
        *("numpy", "scipy", "pandas", "cryptography", "_cffi_backend", "zstandard", "_brotli", "websockets"),
        *("aiohttp", "multidict", "yarl", "frozenlist", "propcache", "httptools", "watchfiles"),
    )
)
"""Any other native library might connect or write, for which there is no audit event."""

Serve = Callable[[int, Program], "tuple[dict[str, Any], list[int]]"]
"""Forks on request. Returns only in a fork, with its request and its descriptors."""


def _may_reach_outside(module: Any, file: object) -> bool:
    is_native = isinstance(file, str) and file.endswith(".so") and "/lib-dynload/" not in file
    # mypyc compiles Python, whose calls are audited as usual.
    return is_native and module.partition(".")[0] not in _ONLY_COMPUTING and not module.endswith("__mypyc")


class Checkpoint:
    def __init__(self, program: Program, serve: Serve) -> None:
        self.program, self.watch, self.serve = program, program.watch, serve
        self.auditing = contextlib.ExitStack()
        self.search: tuple[Any, ...] = ()
        self.view: str | None = None
        """In a fork, the address from which to connect to `search`."""

    def head_for(self, control: int) -> None:
        """Audit from now until the request to pause."""
        files = open_files()
        self.control, self.inherited = control, set(files)
        if not self.view:
            self.pipes = [files[number] for number in range(3)]
        self.watch.drawn = []
        # What came before is stamped already, and to look at it again would copy its pages. So would freeing it.
        self.modules, self.earlier_inputs, self.watch.inputs = len(sys.modules), self.watch.inputs, set()
        self.auditing.enter_context(self.watch.imports(self.renewable))
        stdio.intercept = self.intercept

    def renewable(self) -> set[int]:
        """The descriptors of which each fork gets its own."""
        streams = {number for number, file in open_files().items() if file in (*self.pipes, os.devnull)}
        return streams | descriptors_of(self.loop) | self.connections()

    def connections(self) -> set[int]:
        found = set()
        for number, file in open_files().items():
            if self.view and file.startswith("socket:") and number not in self.inherited:
                with contextlib.suppress(OSError), socket.socket(fileno=os.dup(number)) as copy:
                    if copy.getpeername() == self.search and copy.getsockname()[0] == self.view:
                        found.add(number)
        return found

    async def intercept(self, line: bytes) -> bool:
        request = json.loads(line)
        if request.get("method") != "ping" or PAUSE not in request["params"]:
            return False
        stdio.intercept = None
        self.loop = sys.modules["asyncio"].get_running_loop()
        resumed = self.loop.create_future()
        # Outside any task, which Python would forget in a fork.
        self.loop.call_soon(self.pause, request, resumed)
        await resumed
        return True

    def pause(self, request: dict[str, Any], resumed: Any) -> None:
        self.watch.listen_with(self.watch.audit)
        try:
            self.reply(request, self.objection(request["params"][PAUSE]))
            self.resume(*self.serve(self.control, self.program))
        except BaseException:
            traceback.print_exc()
            os._exit(NOT_ALONE)
        resumed.set_result(None)

    def objection(self, names: str) -> str | None:
        try:
            self.auditing.close()
        except Impure as impure:
            return impure.effect
        modules = [getattr(each, "__dict__", {}) for each in list(sys.modules.values())]
        native = {
            each["__name__"] for each in modules if _may_reach_outside(each.get("__name__"), each.get("__file__"))
        }
        if native := native | self.watch.libraries:
            return f"uses {min(native)}, which cannot be watched"
        drawn, self.watch.drawn = self.watch.drawn or (), None
        # A UUID ends with six of its bytes as they were drawn.
        if any(value[-6:].hex() not in names for value in drawn):
            return "draws a random value"
        # These were removed again, and a fork that makes one anew must be noticed.
        self.watch.made.clear()
        self.program.stamp_sources(self.modules)
        sys.stdout.flush()
        sys.stderr.flush()
        gc.freeze()
        self.streams = {n: self.pipes.index(file) for n, file in open_files().items() if file in self.pipes}
        self.connected = self.connections()
        return None

    def reply(self, request: dict[str, Any], objection: str | None) -> None:
        output = next(number for number, file in open_files().items() if file == self.pipes[1])
        answer = {"jsonrpc": "2.0", "id": request["id"], "result": {PAUSE: objection}}
        os.write(output, json.dumps(answer).encode() + b"\n")

    def resume(self, request: dict[str, Any], descriptors: list[int]) -> None:
        """In a fork."""
        self.search, self.view = tuple(request["search"]), request["view"]
        for number, stream in self.streams.items():
            os.dup2(descriptors[stream], number, os.get_inheritable(number))
        self.pipes = [os.readlink(f"/proc/self/fd/{number}") for number in descriptors[:3]]
        for number in descriptors[:3]:
            os.close(number)
        for number in self.connected:
            with socket.create_connection(self.search, source_address=(request["view"], 0)) as connection:
                connection.setblocking(os.get_blocking(number))
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                os.dup2(connection.fileno(), number, False)
        renew(self.loop)
        self.watch.listen_with(self.guard)
        if request["pauses"]:
            self.head_for(descriptors[3])

    def guard(self, event: str, args: tuple[Any, ...]) -> None:
        if (event == "import" and _may_reach_outside(*args[:2])) or (event == "ctypes.dlopen" and args[0]):
            os._exit(NOT_ALONE)
        if event not in EFFECTS:
            return
        if event == "socket.connect" and args[1] == self.search:
            args[0].bind((self.view, 0))
        elif self.watch.reaches_outside(event, args):
            os._exit(NOT_ALONE)
