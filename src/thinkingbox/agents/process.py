"""A Python function as the agent, in a process that its trial has to itself, so that what it imports binds to that."""

import asyncio
import json
import os
import sys
from collections.abc import AsyncIterator, Collection, Mapping
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from thinkingbox.agents.driver import Misbehaved, bad_reply, crashed
from thinkingbox.agents.turn import Turn, TurnOver, as_json
from thinkingbox.core import jsonio
from thinkingbox.core.errors import Fault, InputError
from thinkingbox.core.jsonio import Json
from thinkingbox.models.outside import FunctionSettings
from thinkingbox.net.masking import protect_environment
from thinkingbox.processes.child import describe_exit
from thinkingbox.processes.trial_command import Commands, lasting
from thinkingbox.resources.app.process import TrialProcess
from thinkingbox.resources.instances import Instances


class AgentProcesses:
    def __init__(self, settings: FunctionSettings, secrets: Collection[str]) -> None:
        if settings.function.startswith("memory:"):
            raise InputError(
                "An agent in a process of its own must be a top-level function of a module, not of __main__."
            )
        script, path = Path(__file__).with_name("in_process.py"), json.dumps([*map(os.path.abspath, sys.path)])
        self._own = Commands()
        self._command = (lasting.get() or self._own).get(
            [sys.executable, "-P", str(script), settings.function, path],
            name="the agent's process",
            cwd=Path(),
            secrets=secrets,
            is_app=True,
        )
        protect_environment(self._command.dotenv)

    @asynccontextmanager
    async def open(self, trial: Instances, addresses: Mapping[str, str]) -> AsyncIterator["ProcessDriver"]:
        process = TrialProcess(self._command, trial, "agent", talks=True)

        async def is_ready() -> bool | str:
            with suppress(TimeoutError):
                if await asyncio.wait_for(process.child.stdout.readline(), 1):
                    return True
            return "it was still importing"

        try:
            async with trial.starting("The agent's process"):
                await process.start(addresses, is_ready)
            trial.agent_activity = process.activity
            yield ProcessDriver(process)
        finally:
            await process.stop()

    async def close(self) -> None:
        await self._own.close()


class ProcessDriver:
    """Lines of JSON go each way: a turn, any calls and their results, and how the turn ended."""

    def __init__(self, process: TrialProcess) -> None:
        self._process = process

    async def answer(self, turn: Turn) -> str:
        child, calls = self._process.child, []

        async def call(request: Json) -> None:
            with suppress(TurnOver):
                text = await turn.tools[request["tool"]].acall(**request["arguments"])
                child.send(jsonio.dumps({"call": request["call"], "text": text}) + b"\n")

        child.send(jsonio.dumps(as_json(turn)) + b"\n")
        try:
            while (line := await child.stdout.readline()).endswith(b"\n") and "call" in (said := jsonio.loads(line)):
                calls.append(asyncio.create_task(call(said)))
        except (asyncio.CancelledError, ValueError) as error:
            await self._process.stop()
            if isinstance(error, ValueError):
                raise bad_reply("The agent's reply is far too long.") from None
            raise
        finally:
            for each in calls:
                each.cancel()
        if not line.endswith(b"\n"):
            await asyncio.wait([child.exited], timeout=1)
            raise crashed(f"The agent {describe_exit(await self._process.stop())}.\n{child.stderr_tail()}".rstrip())
        if "reply" in said:
            return str(said["reply"])
        raise Misbehaved(said["flag"], said["problem"]) if "flag" in said else Fault("provider", said["problem"])
