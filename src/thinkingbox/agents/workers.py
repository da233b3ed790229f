"""Whether threads and tasks are at work that a Python agent may have set going."""

import asyncio
import contextvars
import sys
import threading
import traceback
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any

from thinkingbox.core.garbage import no_garbage_collection
from thinkingbox.resources.base import Activity

_QUEUES = {("queue", "get"): "self", ("concurrent.futures.thread", "_worker"): "work_queue"}
"""The functions in which a thread waits for a job, and what each calls its queue."""

_tasks_started: contextvars.ContextVar[list[asyncio.Task[Any]]] = contextvars.ContextVar("tasks_started")


class Workers:
    """A thread has no known parent, so each is at work unless it waits for a job or is where it was at the start."""

    def __init__(self) -> None:
        self._at_the_start = _busy_threads()

    def of_trial(self) -> Callable[[], Awaitable[Activity]]:
        """For the coroutine that plays it."""
        tasks: list[asyncio.Task[Any]] = []
        _tasks_started.set(tasks)

        async def activity() -> Activity:
            has_workers = _busy_threads() - self._at_the_start or not all(each.done() for each in tasks)
            return Activity.WAITING if has_workers else Activity.NONE

        return activity


@no_garbage_collection()
def _busy_threads() -> set[tuple[Any, ...]]:
    """Python 3.11 may collect while it makes another thread's frame. A finalizer that then lets threads run, as closing
    a forgotten connection does, deadlocks or crashes the process: https://github.com/python/cpython/issues/106883
    """
    frames, busy = sys._current_frames(), set[tuple[Any, ...]]()
    for thread in threading.enumerate():
        if thread is not threading.main_thread() and not thread.name.startswith("thinkingbox"):
            stack = traceback.walk_stack(frame) if (frame := frames.get(thread.ident or 0)) else ()
            own = [each for each, _ in stack if each.f_globals.get("__name__") not in ("threading", "selectors")]
            calls = [(str(each.f_globals.get("__name__")), each.f_code.co_name) for each in own]
            jobs = own[0].f_locals.get(_QUEUES[calls[0]]) if calls and calls[0] in _QUEUES else None
            # A job that was just given may not have been picked up.
            if jobs is None or not jobs.empty():
                busy.add((thread, *calls))
    return busy


def noted_task(loop: asyncio.AbstractEventLoop, work: Coroutine[Any, Any, Any], **options: Any) -> asyncio.Task[Any]:
    """A task factory for the loop on which agents run."""
    task = asyncio.Task(work, loop=loop, **options)
    _tasks_started.get([]).append(task)
    return task
