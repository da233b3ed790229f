"""Private temporary folders. Each is locked while it is in use, so those left by a crash can be told apart."""

import contextlib
import fcntl
import functools
import os
import shutil
import tempfile
import time
import weakref
from pathlib import Path

from thinkingbox.resources.sql.engine import is_signed, signed_name

_PREFIX = "tb_world"
_SETTLING_SECONDS = 10
"""A folder younger than this may be about to be locked."""


class Folder:
    def __init__(self) -> None:
        parent = Path(tempfile.gettempdir())
        _sweep(parent)
        self.path = parent / signed_name(_PREFIX)
        self.path.mkdir(0o700)
        lock = os.open(self.path, os.O_RDONLY)
        fcntl.flock(lock, fcntl.LOCK_EX)
        self.remove = weakref.finalize(self, _remove, self.path, lock, os.getpid())


def _remove(path: Path, lock: int, owner: int) -> None:
    if os.getpid() == owner:
        shutil.rmtree(path, ignore_errors=True)
    os.close(lock)


@functools.cache
def _sweep(parent: Path) -> None:
    for path in parent.glob(f"{_PREFIX}_*"):
        with contextlib.suppress(OSError):
            about = path.lstat()
            if (
                is_signed(path.name)
                and about.st_uid == os.getuid()
                and time.time() - about.st_mtime > _SETTLING_SECONDS
            ):
                lock = os.open(path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
                try:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    shutil.rmtree(path)
                finally:
                    os.close(lock)
