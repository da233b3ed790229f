"""Waiting for an agent's workers, whose writes may come just after its last reply."""

import time
from collections.abc import Callable, Collection

from thinkingbox.core.errors import Fault
from thinkingbox.resources.sql.session import Session

_MOST_ROUNDS = 10
_GLANCE_SECONDS = 0.02


def settle(session: Session, ignored_tables: Collection[str], has_workers: Callable[[], bool], seconds: float) -> None:
    """Until nothing of the agent's is connected or running, or else until the database has been still for a while."""

    def is_left_within(glances: int) -> bool:
        for _ in range(glances):
            if session.abandoned or not (has_workers() or session.copy.activity()):
                return True
            time.sleep(_GLANCE_SECONDS)
        return False

    if is_left_within(3):
        return
    state = session.copy.delta(ignored_tables)
    for _ in range(_MOST_ROUNDS):
        if is_left_within(round(seconds / _GLANCE_SECONDS)):
            return
        if state == (state := session.copy.delta(ignored_tables)):
            return
    raise Fault(
        "provider",
        f"Something of the agent's was still writing {_MOST_ROUNDS * seconds:g} seconds after its last "
        "reply, so there is no final state to grade. Raise limits.settle_seconds, or `ignore` tables that never rest.",
    )
