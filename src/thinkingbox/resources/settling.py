"""Waiting for an app or an agent's workers, whose effects may come just after the last reply."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable, Collection

from thinkingbox.core.errors import Fault
from thinkingbox.diff.delta import Delta
from thinkingbox.processes.activity import sleeps
from thinkingbox.resources.base import Activity, Limits

_MOST_ROUNDS = 10
_GLANCE_SECONDS = 0.05
_LONGEST_SLEEP = 6
"""In periods. Job queues commonly poll every 5 seconds, and Node sets a timer of 8 for its own memory."""
_TICK_SECONDS = 1
"""Servers wake this often, or more, for no job."""


async def settle(
    activity: Callable[[], Awaitable[Activity]],
    delta: Callable[[], Awaitable[Delta]],
    limits: Limits,
    pids: Collection[int],
) -> Delta:
    """The state once nothing could change it any more, or else once it has been still for a while.

    That while lasts until the processes with these ids have woken from any short sleep.
    """

    def left_to_sleep() -> float:
        most = _LONGEST_SLEEP * limits.settle_seconds
        return max((each for pid in pids for each in sleeps(pid) if _TICK_SECONDS < each <= most), default=0)

    if await rest(activity, _GLANCE_SECONDS, limits):
        return await delta()
    state, began = await delta(), time.monotonic()
    for _ in range(_MOST_ROUNDS):
        at_first = left_to_sleep() - limits.settle_seconds
        if await rest(activity, limits.settle_seconds, limits):
            return await delta()
        if (left := max(at_first, left_to_sleep())) > 0 and await rest(activity, left + 2 * _GLANCE_SECONDS, limits):
            return await delta()
        before, state = state, await delta()
        if before == state:
            return state
    moving = [table for table in {**before.rows, **state.rows} if before.rows.get(table) != state.rows.get(table)]
    raise Fault(
        "provider",
        f"Something was still writing {time.monotonic() - began:.0f} seconds after the agent's last reply "
        f"({', '.join(moving) or 'to the schema'}), so there is no final state to grade. "
        "Raise limits.settle_seconds, or `ignore` tables that never rest.",
    )


async def rest(activity: Callable[[], Awaitable[Activity]], seconds: float, limits: Limits) -> bool:
    """Wait so long, not counting time in which something is at work. True as soon as nothing is left."""
    glances, deadline = math.ceil(seconds / _GLANCE_SECONDS), time.monotonic() + seconds + limits.app_seconds
    while now := await activity():
        if now is Activity.WAITING and (glances := glances - 1) < 0:
            return False
        if now is Activity.WORKING and time.monotonic() > deadline:
            raise Fault(
                "provider",
                f"The app was still at work after {limits.app_seconds:g} seconds, so there is no state to grade. "
                "Raise limits.app_seconds, or say when it is done with `idle`.",
            )
        await asyncio.sleep(_GLANCE_SECONDS)
    return True
