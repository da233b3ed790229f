"""Private temporary folders. Each is locked while it is in use, so those left by a crash can be told apart."""

import atexit
import fcntl
import functools
import os
import shutil
import tempfile
import weakref
from contextlib import suppress
from pathlib import Path

from thinkingbox.resources.sql.engine import is_signed, signed_name

_PREFIX = "tb_world"


class Folder:
    def __init__(self) -> None:
        parent, lock = Path(tempfile.gettempdir()), None
        _sweep_now_and_at_exit(parent)
        # Until it is locked, another run may sweep it away.
        while lock is None:
            self.path = parent / signed_name(_PREFIX)
            self.path.mkdir(0o700)
            lock = _locked(self.path)
        self.remove = weakref.finalize(self, _remove, self.path, lock, os.getpid())


def _locked(path: Path) -> int | None:
    """None if another has it, or has removed it."""
    with suppress(FileNotFoundError):
        lock = os.open(path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
        with suppress(BlockingIOError):
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if path.exists():
                return lock
        os.close(lock)
    return None


def _remove(path: Path, lock: int, owner: int) -> None:
    if os.getpid() == owner:
        shutil.rmtree(path, ignore_errors=True)
        # What a trial made read-only, as unpacking an archive can, is still there.
        for parent, names, _ in os.walk(path):
            for each in (Path(parent, name) for name in names):
                with suppress(OSError):
                    if not each.is_symlink():
                        each.chmod(0o700)
        shutil.rmtree(path, ignore_errors=True)
    os.close(lock)


@functools.cache
def _sweep_now_and_at_exit(parent: Path) -> None:
    """A run that was killed just now may have a server that is still writing."""
    _sweep(parent)
    atexit.register(_sweep, parent)


def _sweep(parent: Path) -> None:
    for path in parent.glob(f"{_PREFIX}_*"):
        with suppress(OSError):
            if is_signed(path.name) and path.lstat().st_uid == os.getuid() and (lock := _locked(path)) is not None:
                _remove(path, lock, os.getpid())
