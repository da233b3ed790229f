"""A signal can end a `connect` that the kernel is holding up for the guard, before it has begun.

Python and libpq take an interrupted one to be under way, and then fail to send. Other languages have it restarted.
"""

from __future__ import annotations

import signal
from collections.abc import Iterator
from contextlib import contextmanager

_ROUTINE = {signal.SIGCHLD, signal.SIGALRM, signal.SIGVTALRM, signal.SIGPROF, signal.SIGUSR1, signal.SIGUSR2}


@contextmanager
def held_back() -> Iterator[None]:
    already = signal.pthread_sigmask(signal.SIG_BLOCK, _ROUTINE)
    try:
        yield
    finally:
        # Not the old mask, since greenlets may leave in any order.
        signal.pthread_sigmask(signal.SIG_UNBLOCK, _ROUTINE.difference(already))
