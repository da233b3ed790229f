"""The temporary files that trials in flight have made among the user's. Each is removed when its trial ends."""

import ctypes
import os
import struct
import threading
import time
from contextlib import suppress

_CLOCK_OF_FILES = 5
"""CLOCK_REALTIME_COARSE."""
_AT_FDCWD, _AT_SYMLINK_NOFOLLOW, _STATX_BTIME = -100, 0x100, 0x800
_statx = getattr(ctypes.CDLL(None), "statx", None)

_makers: dict[str, str] = {}
"""For each, the trial's own folder."""
_leaving: dict[str, int] = {}
"""Those that it has asked to remove, and when each was made. Once one has gone, its name is free."""
_claiming = threading.Lock()


class NewFiles:
    def __init__(self, trial: str) -> None:
        self._trial, self._since = trial, time.clock_gettime_ns(_CLOCK_OF_FILES)
        self._claimed: set[str] = set()

    def claim(self, path: str, *, removes: bool) -> bool:
        """Whether it is the trial's. A name that is free becomes so."""
        if os.path.isdir(path):
            return all(_makers.get(f"{at}/{name}") == self._trial for at, _, names in os.walk(path) for name in names)
        with _claiming:
            if not os.path.lexists(path) and (path in _leaving or path not in _makers):
                _makers[path] = self._trial
                _leaving.pop(path, None)
                self._claimed.add(path)
            if (is_own := _makers.get(path) == self._trial) and removes:
                with suppress(OSError):
                    _leaving[path] = _birth(path)
        return is_own

    def left(self) -> list[str]:
        with _claiming:
            return [each for each in self._claimed if _makers.get(each) == self._trial and os.path.lexists(each)]

    def remove(self) -> None:
        with _claiming:
            for path in (each for each in self._claimed if _makers.get(each) == self._trial):
                with suppress(OSError):
                    # By now the name may lead to a file of the user's: one that was moved there, or through a link.
                    born = _birth(path)
                    if os.path.realpath(path) == path and _leaving.get(path, born) == born >= self._since:
                        os.unlink(path)
                del _makers[path]
                _leaving.pop(path, None)


def _birth(path: str) -> int:
    """Or its last change, where the file system keeps none."""
    found = ctypes.create_string_buffer(256)
    if _statx:
        _statx(_AT_FDCWD, os.fsencode(path), _AT_SYMLINK_NOFOLLOW, _STATX_BTIME, found)
    known, seconds, nanoseconds = struct.unpack_from("I76xqI", found)
    return int(seconds * 10**9 + nanoseconds) if known & _STATX_BTIME else os.lstat(path).st_mtime_ns
