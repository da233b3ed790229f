"""What a run has learnt about one model at one endpoint, and the gate that its requests pass.

The gate is wide open until the server says 429. Then every request pauses, half as many go at once,
and each success widens it a little.
"""

import asyncio
import math
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager


class Throttle:
    def __init__(self) -> None:
        self.last_success: float | None = None
        self.failures = 0
        """Requests given up because of the server's own errors."""
        self.width = math.inf
        self._active = 0
        self._paused_until = 0.0
        self._narrowed_at = -math.inf
        self._queue = asyncio.Lock()
        """Held by the request that is next. The others follow in the order in which they came."""
        self._left = asyncio.Event()

    @asynccontextmanager
    async def slot(self) -> AsyncIterator[None]:
        async with self._queue:
            while (pause := self._paused_until - time.monotonic()) > 0 or self._active + 1 > self.width:
                self._left.clear()
                await (asyncio.sleep(pause) if pause > 0 else self._left.wait())
            self._active += 1
        try:
            yield
        finally:
            self._active -= 1
            self._left.set()

    def succeeded(self) -> None:
        self.last_success = time.monotonic()
        self.width += max(1 / self.width, 0.1)

    def limited(self, sent_at: float, pause: float) -> None:
        """Call this while still holding the slot, so that no other request slips in ahead of the pause."""
        now = time.monotonic()
        self._paused_until = max(self._paused_until, now + pause)
        # Requests already under way at the last halving report the same overload.
        if sent_at > self._narrowed_at:
            self.width = max(1.0, min(self.width, self._active) / 2)
            self._narrowed_at = now
