"""Time limits that stand still while the search service embeds new documents.

That work is ours, is done once on a machine and can take minutes, so it is not held against the call that waits for it.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager


class PausingLimits:
    def __init__(self) -> None:
        self._paused = False
        self._seconds_left: dict[asyncio.Timeout, float] = {}

    @asynccontextmanager
    async def timeout(self, seconds: float) -> AsyncIterator[None]:
        """Like `asyncio.timeout`, but time spent paused does not count."""
        async with asyncio.timeout(None if self._paused else seconds) as limit:
            self._seconds_left[limit] = seconds
            try:
                yield
            finally:
                del self._seconds_left[limit]

    def pause(self) -> None:
        self._paused, now = True, asyncio.get_running_loop().time()
        for limit in self._seconds_left:
            if (deadline := limit.when()) is not None and not limit.expired():
                self._seconds_left[limit] = deadline - now
                limit.reschedule(None)

    def resume(self) -> None:
        self._paused, now = False, asyncio.get_running_loop().time()
        for limit, seconds in self._seconds_left.items():
            if limit.when() is None:
                limit.reschedule(now + seconds)
