"""Pausing the collector of cycles, which all threads share."""

import gc
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_lock = threading.RLock()
_pauses = 0
_was_on = False


@contextmanager
def no_garbage_collection() -> Iterator[None]:
    """It stays off until the last thread that wants it off has finished."""
    global _pauses, _was_on
    with _lock:
        if not _pauses:
            _was_on = gc.isenabled()
            gc.disable()
        _pauses += 1
    try:
        yield
    finally:
        with _lock:
            _pauses -= 1
            if _was_on and not _pauses:
                gc.enable()
