"""The threads and tasks that a Python agent has started and left running."""

import asyncio
import contextvars
import threading
from collections.abc import Coroutine
from typing import Any

_OURS = ("thinkingbox", "asyncio_")

tasks_started: contextvars.ContextVar[list[asyncio.Task[Any]]] = contextvars.ContextVar("tasks_started")


class Workers:
    """From now on, for the coroutine that makes it. A thread has no known parent, so another trial's counts too."""

    def __init__(self) -> None:
        self._earlier = set(threading.enumerate())
        self._tasks: list[asyncio.Task[Any]] = []
        tasks_started.set(self._tasks)

    def are_running(self) -> bool:
        threads = set(threading.enumerate()) - self._earlier
        return any(not each.name.startswith(_OURS) for each in threads) or not all(each.done() for each in self._tasks)


def noted_task(loop: asyncio.AbstractEventLoop, work: Coroutine[Any, Any, Any], **options: Any) -> asyncio.Task[Any]:
    """A task factory for the loop on which agents run."""
    task = asyncio.Task(work, loop=loop, **options)
    tasks_started.get([]).append(task)
    return task
