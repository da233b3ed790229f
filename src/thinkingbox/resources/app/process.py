"""A process that lasts as long as its trial: an app, or an agent that imports one."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Mapping

from thinkingbox.core.errors import Fault
from thinkingbox.net.masking import protect_environment
from thinkingbox.processes.activity import is_working
from thinkingbox.processes.child import Child, describe_exit
from thinkingbox.processes.trial_command import TrialCommand
from thinkingbox.resources.base import Activity, Setting
from thinkingbox.resources.settling import rest

_START_REST_SECONDS = 0.1


class TrialProcess:
    child: Child

    def __init__(self, command: TrialCommand, trial: Setting, name: str, *, talks: bool = False) -> None:
        """One that `talks` keeps its standard output for us, and logs to stderr alone."""
        self._command, self._trial, self._name, self._talks = command, trial, name, talks
        self._is_running = False
        protect_environment(command.dotenv)

    async def start(self, addresses: Mapping[str, str], is_ready: Callable[[], Awaitable[bool | str]]) -> None:
        """Returns once it is ready and has come to rest. `is_ready` gives True, or why not."""
        command, trial = self._command, self._trial
        async with command.starting():
            while True:
                was_warm = command.is_warm
                self.child = await command.spawn(addresses, trial.copies(), logs_only=not self._talks)
                self._is_running, trial.logs[self._name] = True, self.child.stderr_tail
                if not (problem := await self._problem(is_ready)):
                    break
                await self.stop()
                if not was_warm:
                    said = self.child.stderr_tail() or "It printed nothing."
                    problem = f"{command.name.capitalize()} did not start: {problem}.\n{said}"
                    raise Fault("test", problem, retryable=command.has_started, fatal=not command.has_started)
                await command.go_cold(f"when it was forked, {problem}")
        await rest(self.activity, _START_REST_SECONDS, trial.limits)

    async def _problem(self, is_ready: Callable[[], Awaitable[bool | str]]) -> str | None:
        seconds = self._trial.limits.app_seconds
        deadline, rests, pause = time.monotonic() + seconds, 0, 0.01
        while not self.child.exited.done():
            if (answer := await is_ready()) is True:
                # Of a worker, only its having stopped to wait shows that it has got through its imports.
                rests = 0 if is_working(self.child.pid) else rests + 1
                while rests < 2 and time.monotonic() < deadline and not self.child.exited.done():
                    await asyncio.sleep(0.01)
                    rests = 0 if is_working(self.child.pid) else rests + 1
                if not self.child.exited.done():
                    return None
            elif time.monotonic() > deadline:
                return f"after {seconds:g} seconds (limits.app_seconds), {answer}"
            await asyncio.wait([self.child.exited], timeout=(pause := min(1.2 * pause, 0.25)))
        return f"it {describe_exit(self.child.exited.result())}"

    async def activity(self) -> Activity:
        if not self._is_running:
            return Activity.NONE
        if self.child.exited.done():
            ending = describe_exit(await self.stop())
            problem = f"{self._command.name.capitalize()} {ending} during the trial. It must run until it is stopped."
            raise Fault("tool_server", f"{problem}\n{self.child.stderr_tail()}".strip())
        return Activity.WORKING if is_working(self.child.pid) else Activity.WAITING

    async def stop(self) -> int:
        if not self._is_running:
            return 0
        self._is_running = False
        return await self.child.stop(grace=0)
