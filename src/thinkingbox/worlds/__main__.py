"""A world as an MCP server on stdio, with the reserved tools: `python -m thinkingbox.worlds shop.py:shop`."""

import asyncio
import contextlib
import sys

from thinkingbox.core import jsonio, stdio_server
from thinkingbox.core.errors import Fault, InputError, ThinkingBoxError
from thinkingbox.core.jsonio import Json
from thinkingbox.core.locate import find
from thinkingbox.core.toolbox import EFFECTS, INIT, SERVER_TOOL, TEARDOWN
from thinkingbox.resources.instances import Instances
from thinkingbox.resources.sql.instance import QUERY
from thinkingbox.resources.sql.world import World
from thinkingbox.worlds.blocking import BlockingTrials

_RESERVED = {
    INIT: ("Start afresh from a task's rows, clock and expectation.", {"config": {"type": "object"}}),
    EFFECTS: ("The rows that changed, and how they differ from those expected.", {}),
    QUERY: ("Read the database.", {"sql": {"type": "string"}, "parameters": {"type": "array"}}),
    TEARDOWN: ("Drop the database.", {}),
}
_OK = '{"status": "ok"}', False


class _Server:
    def __init__(self, world: World) -> None:
        self._world = world
        self._runner, self._closing = asyncio.Runner(), contextlib.ExitStack()
        self._trial: Instances | None = None
        self._bug: Fault | None = None

    def tools(self) -> list[Json]:
        own = [tool.definition for tool in self._world.tools.values()]
        return [
            {"name": each.name, "description": each.description, "inputSchema": each.input_schema} for each in own
        ] + [
            {"name": name, "description": text, "inputSchema": {"type": "object", "properties": properties}}
            for name, (text, properties) in _RESERVED.items()
        ]

    def call(self, name: str, arguments: Json) -> tuple[str, bool]:
        try:
            return self._answer(name, arguments)
        except ThinkingBoxError as error:
            if isinstance(error, Fault) and name not in _RESERVED:
                self._bug = error
            return jsonio.dumps({"status": "error", "error": str(error)}).decode(), True

    def _answer(self, name: str, arguments: Json) -> tuple[str, bool]:
        if name in (INIT, TEARDOWN):
            self.close()
        if name != TEARDOWN and self._trial is None:
            trials = BlockingTrials(self._world, (arguments.get("config") or {}) if name == INIT else {})
            self._trial = self._closing.enter_context(trials.open(self._runner))
        if name in (INIT, TEARDOWN) or self._trial is None:
            return _OK
        if name not in _RESERVED:
            return self._runner.run(self._trial.answer(name, arguments))[:2]
        # MCP cannot tell a crash from a refusal, so this is where a tool's bug denies the trial a verdict.
        if name == EFFECTS and self._bug:
            raise self._bug
        target = {"server_name": self._world.name, "tool_name": name, "arguments": arguments}
        return self._runner.run(self._trial.call(SERVER_TOOL, target)), False

    def close(self) -> None:
        self._closing.close()
        self._trial = self._bug = None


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
