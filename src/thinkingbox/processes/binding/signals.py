"""A signal can end a call that the kernel is holding up for the guard, before it has begun. Other languages restart it.

Python and libpq take an interrupted `connect` to be under way, and `os` retries no change to a file.
"""

from __future__ import annotations

import functools
import signal
import types
from collections.abc import Coroutine, Generator, Iterator
from contextlib import contextmanager, suppress
from typing import Any

_ROUTINE = {signal.SIGCHLD, signal.SIGALRM, signal.SIGVTALRM, signal.SIGPROF, signal.SIGUSR1, signal.SIGUSR2}


@contextmanager
def held_back() -> Iterator[None]:
    already = signal.pthread_sigmask(signal.SIG_BLOCK, _ROUTINE)
    try:
        yield
    finally:
        # Not the old mask, since greenlets may leave in any order.
        signal.pthread_sigmask(signal.SIG_UNBLOCK, _ROUTINE.difference(already))


@types.coroutine
def held_back_in(coroutine: Coroutine[Any, Any, Any]) -> Generator[Any, Any, Any]:
    """While it runs, and not while it waits."""
    resume, value = coroutine.send, None
    while True:
        try:
            with held_back():
                awaited = resume(value)
        except StopIteration as done:
            return done.value
        try:
            resume, value = coroutine.send, (yield awaited)
        except BaseException as error:
            resume, value = coroutine.throw, error


class _Restarted:
    """Like the built-in function that it stands for, it becomes no method of a class that keeps it."""

    def __init__(self, original: Any) -> None:
        self._original = original
        functools.update_wrapper(self, original)

    def __call__(self, *args: Any, **options: Any) -> Any:
        while True:
            with suppress(InterruptedError):
                return self._original(*args, **options)


def patch(os: Any) -> None:
    for name in ("remove", "unlink", "rename", "replace", "link", "truncate", "rmdir"):
        setattr(os, name, _Restarted(original := getattr(os, name)))
        for supported in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks):
            supported.update([getattr(os, name)] if original in supported else [])
