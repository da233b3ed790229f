"""A world as an MCP server on stdio, with the reserved tools: `python -m thinkingbox.worlds shop.py:shop`."""

import contextlib
import sys

from thinkingbox.core import jsonio, stdio_server
from thinkingbox.core.errors import Fault, InputError, ThinkingBoxError
from thinkingbox.core.jsonio import Json
from thinkingbox.core.locate import find
from thinkingbox.resources.sql.session import Answer, Session
from thinkingbox.resources.sql.setup import Setup
from thinkingbox.resources.sql.toolbox import EFFECTS, QUERY, query
from thinkingbox.resources.sql.world import World

_INIT, _TEARDOWN = "__reserved__init", "__reserved__teardown"
_RESERVED = {
    _INIT: ("Start afresh from a task's rows, clock and expectation.", {"config": {"type": "object"}}),
    EFFECTS: ("The rows that changed, and how they differ from those expected.", {}),
    QUERY: ("Read the database.", {"sql": {"type": "string"}, "parameters": {"type": "array"}}),
    _TEARDOWN: ("Drop the database.", {}),
}
_OK = Answer('{"status": "ok"}')


class _Server:
    def __init__(self, world: World) -> None:
        self._world = world
        self._open: tuple[Setup, Session] | None = None
        self._bug: Fault | None = None

    def tools(self) -> list[Json]:
        own = [tool.definition for tool in self._world.tools.values()]
        return [
            {"name": each.name, "description": each.description, "inputSchema": each.input_schema} for each in own
        ] + [
            {"name": name, "description": text, "inputSchema": {"type": "object", "properties": properties}}
            for name, (text, properties) in _RESERVED.items()
        ]

    def call(self, name: str, arguments: Json) -> Answer:
        try:
            return self._answer(name, arguments)
        except ThinkingBoxError as error:
            if isinstance(error, Fault) and name not in _RESERVED:
                self._bug = error
            return Answer(jsonio.dumps({"status": "error", "error": str(error)}).decode(), True)

    def _answer(self, name: str, arguments: Json) -> Answer:
        if name in (_INIT, _TEARDOWN):
            self.close()
        if name == _TEARDOWN:
            return _OK
        if self._open is None:
            setup = Setup(self._world, (arguments.get("config") or {}) if name == _INIT else {})
            self._open = setup, setup.open()
        setup, session = self._open
        if name == EFFECTS:
            # MCP cannot tell a crash from a refusal, so this is where a tool's bug denies the trial a verdict.
            if self._bug:
                raise self._bug
            return Answer(jsonio.dumps(setup.effects(session)).decode())
        return _OK if name == _INIT else query(session, arguments) if name == QUERY else session.call(name, arguments)

    def close(self) -> None:
        if self._open:
            self._open[1].copy.close()
        self._open = self._bug = None


def main(words: list[str]) -> None:
    try:
        with contextlib.redirect_stdout(sys.stderr):
            world = find(words[0]) if len(words) == 1 else None
        if not isinstance(world, World):
            raise InputError("Name one World: python -m thinkingbox.worlds shop.py:shop")
        with contextlib.closing(_Server(world)) as server:
            stdio_server.serve(world.name, server.tools(), server.call)
    except ThinkingBoxError as error:
        sys.exit(f"Error: {error}")


if __name__ == "__main__":
    main(sys.argv[1:])
