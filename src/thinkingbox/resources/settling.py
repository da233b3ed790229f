"""Waiting for an app or an agent's workers, whose effects may come just after the last reply."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable

from thinkingbox.core.errors import Fault
from thinkingbox.diff.delta import Delta
from thinkingbox.resources.base import Activity, Limits

_MOST_ROUNDS = 10
_GLANCE_SECONDS = 0.05


async def settle(
    activity: Callable[[], Awaitable[Activity]], delta: Callable[[], Awaitable[Delta]], limits: Limits
) -> Delta:
    """The state once nothing could change it any more, or else once it has been still for a while."""
    if await rest(activity, _GLANCE_SECONDS, limits):
        return await delta()
    state = await delta()
    for _ in range(_MOST_ROUNDS):
        if await rest(activity, limits.settle_seconds, limits):
            return await delta()
        before, state = state, await delta()
        if before == state:
            return state
    moving = [table for table in {**before.rows, **state.rows} if before.rows.get(table) != state.rows.get(table)]
    raise Fault(
        "provider",
        f"Something was still writing {_MOST_ROUNDS * limits.settle_seconds:g} seconds after the agent's last reply "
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
