"""One connection pool and one warm grader for a whole process, usable from any event loop or thread.

Callers of the facade never close anything, and may use a new loop for each call. So what must last lives on
loops of our own, which start on first use, end at exit, and start afresh after a fork.
"""

import asyncio
import atexit
import os
from collections import Counter
from collections.abc import Coroutine
from typing import Any, TypeVar

from thinkingbox.core.background import BackgroundLoop
from thinkingbox.core.task import Task
from thinkingbox.core.toolbox import Toolbox
from thinkingbox.core.trial import Grade
from thinkingbox.core.verdict import TestContext
from thinkingbox.grading.grader import Grader
from thinkingbox.net.client import Http
from thinkingbox.net.throttle import Throttle
from thinkingbox.processes.launcher import Launcher

T = TypeVar("T")


class _Resources:
    def __init__(self) -> None:
        # Apart, because a user's judge runs on the second and may block it while waiting for the first.
        self.network = BackgroundLoop("thinkingbox-network")
        self.grading = BackgroundLoop("thinkingbox-grading")
        self.http = Http()
        self.warm: tuple[object, Launcher] | None = None
        self.in_use: Counter[Launcher] = Counter()

    async def close_unused(self) -> None:
        for launcher in list(self.in_use):
            if self.in_use.get(launcher) == 0 and not (self.warm and launcher is self.warm[1]):
                del self.in_use[launcher]
                await launcher.close()

    async def close_graders(self) -> None:
        await asyncio.gather(*(launcher.close() for launcher in self.in_use))


_resources = _Resources()


@atexit.register
def _close() -> None:
    _resources.grading.finish(_resources.close_graders())
    _resources.network.finish(_resources.http.close())


def _start_afresh() -> None:
    import ctypes

    global _resources
    # Never freed: their finalisers would take the parent's sockets out of the epoll set that the two share.
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(_resources))
    _resources = _Resources()


os.register_at_fork(after_in_child=_start_afresh)


def wait_for_network(work: Coroutine[Any, Any, T]) -> T:
    """Block until `work`, which must run none of the user's code, is done. The caller may be inside a loop."""
    return _resources.network.wait(work)


def wait_for_grading(work: Coroutine[Any, Any, T]) -> T:
    return _resources.grading.wait(work)


class SharedHttp(Http):
    """A handle on the process's pool. It holds nothing, so it needs no closing."""

    def throttle(self, url: str, name: str = "") -> Throttle:
        return _resources.http.throttle(url, name)

    async def post(self, *arguments: Any, **options: Any) -> Any:
        return await _resources.network.run(_resources.http.post(*arguments, **options))


class SharedGrader(Grader):
    """For one grading, forked from the process's warm grader. It needs no closing."""

    async def grade(
        self, task: Task, context: TestContext, toolbox: Toolbox | None = None, *, scripted: bool = False
    ) -> Grade:
        if self._in_process:
            return await super().grade(task, context, toolbox, scripted=scripted)
        return await _resources.grading.run(self._grade(task, context, toolbox, scripted))

    async def _grade(self, task: Task, context: TestContext, toolbox: Toolbox | None, scripted: bool) -> Grade:
        shared = _resources
        # A test sees the environment and folder of the moment, as it would in a process started for it.
        surroundings = (self._env, os.getcwd(), self._memory_mb)
        if shared.warm is None or shared.warm[0] != surroundings:
            shared.warm = surroundings, self._launcher
        launcher = self._launcher = shared.warm[1]
        shared.in_use[launcher] += 1
        try:
            return await super().grade(task, context, toolbox, scripted=scripted)
        finally:
            shared.in_use[launcher] -= 1
            await asyncio.shield(shared.close_unused())
