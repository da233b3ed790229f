"""A process that lasts as long as its trial: an app, or an agent that imports one."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Mapping

from thinkingbox.core.errors import Fault
from thinkingbox.processes.activity import is_working
from thinkingbox.processes.child import Child, describe_exit
from thinkingbox.processes.outside_proxy import OutsideProxy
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
        self._proxy = OutsideProxy(trial.hosts)

    async def start(self, addresses: Mapping[str, str], is_ready: Callable[[], Awaitable[bool | str]]) -> None:
        """Returns once it is ready and has come to rest. `is_ready` gives True, or why not."""
        command, trial = self._command, self._trial
        async with command.starting():
            while True:
                was_warm = command.is_warm
                await self._proxy.open()
                self.child = await command.spawn(
                    addresses, trial.copies(), logs_only=not self._talks, proxy=self._proxy
                )
                self._is_running, trial.processes[self._name] = True, self.child
                if not (problem := await self._problem(is_ready)):
                    break
                await self.stop()
                self._check_hosts()
                if not was_warm:
                    said = self.child.stderr_tail() or "It printed nothing."
                    problem = f"{command.name.capitalize()} did not start: {problem}.\n{said}"
                    raise Fault("test", problem, retryable=command.has_started, fatal=not command.has_started)
                await command.go_cold(f"when it was forked, {problem}")
        await self.activity()

    async def _problem(self, is_ready: Callable[[], Awaitable[bool | str]]) -> str | None:
        seconds = self._trial.limits.app_seconds
        deadline, pause = time.monotonic() + seconds, 0.01
        while not self.child.exited.done():
            if (answer := await is_ready()) is True:
                # Of a worker, only its having stopped to wait shows that it has got through its imports.
                if not await rest(self._use_of_processor, _START_REST_SECONDS, self._trial.limits):
                    return None
            elif time.monotonic() > deadline:
                return f"after {seconds:g} seconds (limits.app_seconds), {answer}"
            await asyncio.wait([self.child.exited], timeout=(pause := min(1.2 * pause, 0.25)))
        return f"it {describe_exit(self.child.exited.result())}"

    async def _use_of_processor(self) -> Activity:
        if self.child.exited.done():
            return Activity.NONE
        return Activity.WORKING if is_working(self.child.pid) else Activity.WAITING

    def _check_hosts(self) -> None:
        """What it would have done with an answer is not known, so there can be no verdict."""
        if refused := self._proxy.refused:
            raise Fault(
                "test",
                f"{self._command.name.capitalize()} tried to reach {', '.join(refused)}, and was refused. Point it at "
                "{http_url} in a World(http=...), or turn that feature off in its `env`. To call it for real, pass "
                f"hosts={list(refused)}.",
                retryable=False,
            )

    async def activity(self) -> Activity:
        self._check_hosts()
        if not self._is_running:
            return Activity.NONE
        if not (found := await self._use_of_processor()):
            ending = describe_exit(await self.stop())
            problem = f"{self._command.name.capitalize()} {ending} during the trial. It must run until it is stopped."
            raise Fault("tool_server", f"{problem}\n{self.child.stderr_tail()}".strip())
        return found

    async def stop(self) -> int:
        self._proxy.close()
        if not self._is_running:
            return 0
        self._is_running = False
        return await self.child.stop(grace=0)
