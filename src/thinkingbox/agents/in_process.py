"""The program that `process.py` starts. The function runs on the main thread, where its imports made their globals."""

import asyncio
import dataclasses
import json
import os
import queue
import sys
import threading
import uuid
from concurrent.futures import Future
from typing import Any

from thinkingbox.agents.driver import Misbehaved
from thinkingbox.agents.function import FunctionDriver
from thinkingbox.agents.turn import Tool, Turn
from thinkingbox.core.errors import Fault, InputError
from thinkingbox.core.jsonio import Json
from thinkingbox.core.messages import ToolDef
from thinkingbox.models.outside import FunctionSettings


class _Harness:
    """Takes the standard input and output for itself, so that what the agent prints is a log."""

    def __init__(self) -> None:
        self.turns: queue.SimpleQueue[Json] = queue.SimpleQueue()
        self._hearing, self._saying = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "w")
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        sys.stdout = sys.stderr
        self._lock = threading.Lock()
        self._results: dict[str, Future[str]] = {}

    def say(self, **message: Any) -> None:
        with self._lock:
            print(json.dumps(message), file=self._saying, flush=True)

    def submit(self, tool: str, arguments: Json) -> Future[str]:
        result = self._results[call := uuid.uuid4().hex] = Future()
        result.set_running_or_notify_cancel()
        self.say(call=call, tool=tool, arguments=arguments)
        return result

    def listen(self) -> None:
        for message in map(json.loads, self._hearing):
            if "call" in message:
                self._results.pop(message["call"]).set_result(message["text"])
            else:
                self.turns.put(message)


def main() -> None:
    harness, memory = _Harness(), dict[str, Any]()
    sys.path[:] = json.loads(sys.argv[2])
    try:
        driver = FunctionDriver(FunctionSettings(function=sys.argv[1]))
    except InputError as error:
        sys.exit(str(error))
    threading.Thread(target=harness.listen, daemon=True).start()
    harness.say(ready=True)
    while given := harness.turns.get():
        tools = [
            ToolDef(name=t["name"], description=t["description"], input_schema=t["parameters"]) for t in given["tools"]
        ]
        given |= {"tools": {each.name: Tool(each, harness.submit) for each in tools}, "memory": memory}
        outcome = driver.call(Turn(**{each.name: given[each.name] for each in dataclasses.fields(Turn)}))
        try:
            harness.say(reply=asyncio.run(driver.reply_in(outcome)))
        except Misbehaved as error:
            harness.say(flag=error.flag, problem=str(error))
        except Fault as error:
            harness.say(problem=str(error))


if __name__ == "__main__":
    main()
