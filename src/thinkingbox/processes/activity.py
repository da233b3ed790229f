"""Whether a process is at work, or is sleeping until it has some, so that neither passes for rest."""

import os
import struct
import time
from collections.abc import Iterator
from contextlib import suppress

_MILLISECONDS, _TIMEVAL, _TIMESPEC, _FUTEX, _CLOCK_NANOSLEEP = range(5)
_WAITS = (
    # A call's number on x86_64 and on aarch64, the form of its timeout, and which argument that is.
    (7, None, _MILLISECONDS, 2),  # poll
    (23, None, _TIMEVAL, 4),  # select
    (35, 101, _TIMESPEC, 0),  # nanosleep
    (202, 98, _FUTEX, 3),
    (230, 115, _CLOCK_NANOSLEEP, 2),
    (232, None, _MILLISECONDS, 3),  # epoll_wait
    (270, 72, _TIMESPEC, 4),  # pselect6
    (271, 73, _TIMESPEC, 2),  # ppoll
    (281, 22, _MILLISECONDS, 3),  # epoll_pwait
    (441, 441, _TIMESPEC, 3),  # epoll_pwait2
)
_TIMEOUTS = {{"x86_64": x86, "aarch64": arm}.get(os.uname().machine): (form, at) for x86, arm, form, at in _WAITS}
_FUTEX_WAIT_BITSET, _FUTEX_CLOCK_REALTIME, _TIMER_ABSTIME = 9, 256, 1


def is_working(pid: int) -> bool:
    """Whether a thread of it or of a descendant is running, is ready to run, or waits for the disk."""
    for thread in _threads(pid):
        with suppress(OSError):
            if _read(f"{thread}/stat").rpartition(b") ")[2][:1] in (b"R", b"D"):
                return True
    return False


def sleeps(pid: int) -> Iterator[float]:
    """For each such thread that waits with a timeout, the most seconds that may be left of that."""
    for thread in _threads(pid):
        with suppress(OSError, ValueError, KeyError, IndexError, OverflowError, struct.error):
            number, *arguments = (int(each, 0) for each in _read(f"{thread}/syscall").split())
            yield _seconds(thread, *_TIMEOUTS[number], arguments)


def _seconds(thread: str, form: int, at: int, arguments: list[int]) -> float:
    if form == _MILLISECONDS:
        return arguments[at] % 2**32 / 1000
    with open(f"{thread}/mem", "rb", buffering=0) as memory:
        whole, part = struct.unpack("qq", os.pread(memory.fileno(), 16, arguments[at]))
    seconds: float = whole + part / (1e6 if form == _TIMEVAL else 1e9)
    if form == _FUTEX and arguments[1] & 0x7F == _FUTEX_WAIT_BITSET:
        clock = time.CLOCK_REALTIME if arguments[1] & _FUTEX_CLOCK_REALTIME else time.CLOCK_MONOTONIC
        return seconds - time.clock_gettime(clock)
    is_a_moment = form == _CLOCK_NANOSLEEP and arguments[1] & _TIMER_ABSTIME
    return seconds - time.clock_gettime(arguments[0]) if is_a_moment else seconds


def family(pid: int) -> set[int]:
    """It and its descendants."""
    return {int(thread.split("/")[2]) for thread in _threads(pid)}


def _threads(pid: int) -> Iterator[str]:
    """The folder in /proc of each of its own and of its descendants'."""
    with suppress(OSError):
        for name in os.listdir(f"/proc/{pid}/task"):
            yield (thread := f"/proc/{pid}/task/{name}")
            with suppress(OSError):
                for child in _read(f"{thread}/children").split():
                    yield from _threads(int(child))


def _read(path: str) -> bytes:
    # `open` would double the cost of each glance at an app.
    file = os.open(path, os.O_RDONLY)
    try:
        return os.read(file, 1 << 14)
    finally:
        os.close(file)
