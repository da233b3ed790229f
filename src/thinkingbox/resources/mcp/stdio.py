"""JSON-RPC over a child's standard streams, one message a line, amid whatever else the child prints."""

import itertools
import re
from collections import deque

from thinkingbox.core import jsonio
from thinkingbox.core.errors import Fault
from thinkingbox.core.jsonio import Json
from thinkingbox.processes.child import MAX_LINE_BYTES, Child, describe_exit
from thinkingbox.resources.mcp.spool import Spool

_OPENING = re.compile(rb'\{\s*"(?:jsonrpc|id|result|error|method|params)"')
_MOST_OPENINGS = 64


def parse_line(line: bytes) -> Json | None:
    """The message in a line, even behind something printed without a newline."""
    if b'"jsonrpc"' not in line:
        return None
    for opening in itertools.islice(_OPENING.finditer(line), _MOST_OPENINGS):
        if isinstance(message := jsonio.loads_or(line[opening.start() :]), dict):
            return message if "jsonrpc" in message else None
    return None


class StdioTransport:
    def __init__(self, name: str, child: Child) -> None:
        self._name = name
        self._child = child
        self._lines: deque[bytes] = deque()
        self._unfinished = Spool()

    async def send(self, message: Json) -> None:
        self._child.send(jsonio.dumps(message) + b"\n")

    async def receive(self) -> Json:
        while True:
            while not self._lines:
                await self._read()
            if (message := parse_line(self._lines.popleft())) is not None:
                return message

    async def _read(self) -> None:
        chunk = await self._child.stdout.read(1 << 20)
        if not chunk and not self._unfinished.size:
            status = await self._child.stop(grace=1)
            raise Fault("tool_server", f"Server {self._name} {describe_exit(status)}.{self.last_words()}")
        *ended, rest = pieces = (chunk or b"\n").split(b"\n")
        if self._unfinished.size + len(pieces[0]) > MAX_LINE_BYTES:
            # Otherwise the rest of the reply would pile up unread.
            await self.close(abruptly=True)
            problem = f"Server {self._name} sent a reply of more than {MAX_LINE_BYTES >> 20} MB."
            raise Fault("tool_server", problem, retryable=False)
        self._lines += map(self._unfinished.take, ended)
        if rest:
            self._unfinished.add(rest)

    def last_words(self) -> str:
        tail = self._child.stderr_tail()
        return f" Its stderr ends:\n{tail}" if tail else ""

    async def close(self, *, abruptly: bool = False) -> None:
        self._unfinished.close()
        await self._child.stop(grace=0 if abruptly else 1)
