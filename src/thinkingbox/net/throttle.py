"""What a run has learnt about one model at one endpoint, and the gate that its requests pass.

The gate is wide open until the server says 429. Then every request pauses, half as many go at once,
and each success widens it a little.
"""

import asyncio
import math
import time
from collections import deque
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
        self._queue: deque[asyncio.Future[None]] = deque()
        self._timer: asyncio.TimerHandle | None = None

    @asynccontextmanager
    async def slot(self) -> AsyncIterator[None]:
        if self._queue or not self._has_room():
            turn = asyncio.get_running_loop().create_future()
            self._queue.append(turn)
            self._admit()
            try:
                await turn
            except asyncio.CancelledError:
                if not turn.cancelled():
                    self._leave()
                raise
        else:
            self._active += 1
        try:
            yield
        finally:
            self._leave()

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

    def _has_room(self) -> bool:
        return self._active + 1 <= self.width and time.monotonic() >= self._paused_until

    def _leave(self) -> None:
        self._active -= 1
        self._admit()

    def _admit(self) -> None:
        pause = self._paused_until - time.monotonic()
        while self._queue and self._has_room():
            if not (turn := self._queue.popleft()).done():
                self._active += 1
                turn.set_result(None)
        if self._timer:
            self._timer.cancel()
        self._timer = asyncio.get_running_loop().call_later(pause, self._admit) if self._queue and pause > 0 else None
