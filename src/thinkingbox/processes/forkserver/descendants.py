"""Our descendants: finding them, and leaving none behind."""

from __future__ import annotations

import contextlib
import os
import signal
import time
from typing import NoReturn


def children() -> set[int]:
    me = os.getpid()
    with contextlib.suppress(OSError), open(f"/proc/{me}/task/{me}/children", "rb", 0) as listing:
        return set(map(int, listing.read().split()))
    found = set()
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError), open(f"/proc/{pid}/stat", "rb") as stat:
            if int(stat.read().rsplit(b")", 1)[1].split()[1]) == me:
                found.add(int(pid))
    return found


def kill(pid: int) -> None:
    # The process too, in case it has not made its group yet.
    for target in (-pid, pid):
        with contextlib.suppress(OSError):
            os.kill(target, signal.SIGKILL)


def outlast(seconds: float) -> None:
    """Returns in a fork. We exit as that does, once the processes that it left have ended or had so long."""
    if not (main := os.fork()):
        return
    os.closerange(0, 3)
    while (ended := os.wait())[0] != main:
        pass
    deadline = time.monotonic() + seconds
    with contextlib.suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0] or time.monotonic() < deadline:
            time.sleep(0.005)
    if (status := os.waitstatus_to_exitcode(ended[1])) < 0:
        with contextlib.suppress(OSError):
            signal.signal(-status, signal.SIG_DFL)
        os.kill(os.getpid(), -status)
    os._exit(status & 0xFF)


def shut_down() -> NoReturn:
    # Each round adopts the children of the last, since we are a subreaper.
    while remaining := children():
        for pid in remaining:
            kill(pid)
        for pid in remaining:
            with contextlib.suppress(ChildProcessError):
                os.waitpid(pid, 0)
    os._exit(0)
