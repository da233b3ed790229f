"""Work that runs beside other work: an event loop in a thread of its own, a blocking call, or several coroutines."""

import asyncio
import contextlib
import threading
from collections.abc import Awaitable, Callable, Collection, Coroutine, Iterable
from concurrent.futures import Future
from typing import Any, TypeVar

T = TypeVar("T")

_SEEING_OUT_SECONDS = 5


class BackgroundLoop:
    """Lets blocking code use our coroutines, even inside a running loop.

    Starts on first use. Any thread but its own may call it.
    """

    def __init__(self, name: str = "thinkingbox") -> None:
        self._name = name
        self._lock = threading.Lock()
        self._loop: asyncio.AbstractEventLoop | None = None

    @property
    def is_current(self) -> bool:
        """Whether the caller runs on this loop, and so would `wait` for ever."""
        return self._loop is not None and threading.current_thread() is self._thread

    def submit(self, work: Coroutine[Any, Any, T]) -> Future[T]:
        with self._lock:
            if self._loop is None:
                # Not the policy's loop: uvloop's would not be the one that our process handling is tested on.
                self._loop = asyncio.SelectorEventLoop()
                self._thread = threading.Thread(target=_serve, args=(self._loop,), name=self._name, daemon=True)
                self._thread.start()
            return asyncio.run_coroutine_threadsafe(work, self._loop)

    async def run(self, work: Coroutine[Any, Any, T]) -> T:
        """Await `work` from another loop."""
        return await asyncio.wrap_future(self.submit(work))

    def wait(self, work: Coroutine[Any, Any, T]) -> T:
        """Block until `work` is done. Ctrl-C cancels it."""
        future = self.submit(work)
        try:
            return future.result()
        finally:
            future.cancel()

    def finish(self, closing: Coroutine[Any, Any, object], seconds: float = 5) -> None:
        """Cancel whatever is running, run `closing`, and stop. A loop that never started runs nothing."""

        async def wind_down() -> None:
            await cancel_all(asyncio.all_tasks() - {asyncio.current_task()})
            await closing

        # A fork has the loop but not its thread.
        if (loop := self._loop) is None or not self._thread.is_alive():
            closing.close()
            return
        ending = self.submit(wind_down())
        self._loop = None
        ending.add_done_callback(lambda _: loop.call_soon_threadsafe(loop.stop))
        # The garbage collector may finalise the loop's owner in any thread, the loop's own included.
        if threading.current_thread() is not self._thread:
            with contextlib.suppress(TimeoutError):
                ending.result(seconds)


class Overdue(Exception):
    """The work is still running, and nobody waits for it any more. No `TimeoutError`, which the work may raise."""


async def apart(work: Callable[[], T], seconds: float | None = None) -> T:
    """Like `to_thread`, but on a thread of its own: a call that never returns fills no pool and holds up no exit."""
    loop = asyncio.get_running_loop()
    # An error travels as a value, because a future cannot hold `StopIteration`.
    outcome: asyncio.Future[tuple[Any, BaseException | None]] = loop.create_future()

    def run() -> None:
        try:
            result: tuple[Any, BaseException | None] = work(), None
        except BaseException as error:
            result = None, error
        with contextlib.suppress(RuntimeError):
            loop.call_soon_threadsafe(outcome.set_result, result)

    threading.Thread(target=run, name="thinkingbox-apart", daemon=True).start()
    await asyncio.wait([outcome], timeout=seconds)
    if not outcome.done():
        raise Overdue
    value: T
    value, error = outcome.result()
    if error:
        raise error
    return value


async def worked_out(size: int, work: Callable[[], T]) -> T:
    """Computing on a few rows is quicker than starting a thread, and on many would hold up the loop."""
    return work() if size <= 200 else await apart(work)


async def together(work: Iterable[Awaitable[T]], *, cancel_on_error: bool = False) -> list[T]:
    """Like `gather`, but nothing is still running when an error is raised: the rest finish, or are cancelled."""
    pending = list(work)
    if len(pending) == 1:
        return [await pending[0]]
    running = [asyncio.ensure_future(each) for each in pending]
    try:
        # A task that is cancelled before its first step runs none of its `finally` blocks.
        await asyncio.sleep(0)
        await asyncio.gather(*running, return_exceptions=not cancel_on_error)
    except BaseException:
        await cancel_all(running)
        raise
    return [each.result() for each in running]


async def cancel_all(work: Collection[asyncio.Future[Any]]) -> None:
    """Returns once they have ended."""
    for each in work:
        each.cancel()
    await asyncio.gather(*work, return_exceptions=True)


async def see_out(ending: asyncio.Future[Any]) -> None:
    """For work that was cancelled and is about to say so: wait for `ending`, deaf to being cancelled again."""
    loop = asyncio.get_running_loop()
    deadline = loop.time() + _SEEING_OUT_SECONDS
    while not ending.done() and loop.time() < deadline:
        with contextlib.suppress(asyncio.CancelledError):
            await asyncio.wait([ending], timeout=deadline - loop.time())


def _serve(loop: asyncio.AbstractEventLoop) -> None:
    with contextlib.closing(loop):
        loop.run_forever()
