"""Whether a process is at work, so that time in which a busy machine keeps it waiting does not pass for rest."""

import os
from contextlib import suppress


def is_working(pid: int) -> bool:
    """Whether a thread of it or of a descendant is running, is ready to run, or waits for the disk."""
    with suppress(OSError):
        for thread in os.listdir(f"/proc/{pid}/task"):
            with suppress(OSError):
                if _read(f"/proc/{pid}/task/{thread}/stat").rpartition(b") ")[2][:1] in (b"R", b"D"):
                    return True
                if any(map(is_working, map(int, _read(f"/proc/{pid}/task/{thread}/children").split()))):
                    return True
    return False


def _read(path: str) -> bytes:
    with open(path, "rb", buffering=0) as file:
        return file.read(1 << 14)
