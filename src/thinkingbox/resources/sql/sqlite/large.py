"""The files of a large world. A copy's changed pages tell what to compare, and are put back for the next trial.

The pages are learnt from the write-ahead log, or by comparing the files once anything has written to the copy's own.
Nothing is added to the database and no lock is held, so an application can neither see this nor turn it off.
"""

import fcntl
import os
import shutil
import signal
import sqlite3
import stat
import struct
import time
import weakref
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property, partial

from thinkingbox.resources.sql.folders import Folder
from thinkingbox.resources.sql.pages import differing_pages, restore_pages
from thinkingbox.resources.sql.sqlite.btree import Span, Trees
from thinkingbox.resources.sql.sqlite.files import FILE

_LOG_HEADER, _FRAME_HEADER = 32, 24
_MOST_LOGGED_BYTES = 64 << 20


class Original:
    """An image's file, in WAL mode and with no log."""

    def __init__(self, folder: Folder, page_size: int, roots: Mapping[str, int], parent: "Original | None") -> None:
        self.folder, self.page_size, self.roots = folder, page_size, roots
        self.descriptor = os.open(folder.path / FILE, os.O_RDONLY)
        weakref.finalize(self, os.close, self.descriptor)
        self.spares: list[WorkingFile] = parent.spares if parent else []
        """A world's images share them."""

    @cached_property
    def trees(self) -> Trees:
        return Trees(self.descriptor, self.page_size, set(self.roots.values()))

    def copy(self) -> "WorkingFile":
        with suppress(IndexError, OSError):
            return self.spares.pop().restored(self)
        folder = Folder()
        shutil.copyfile(self.folder.path / FILE, folder.path / FILE)
        return WorkingFile(folder, self)


class WorkingFile:
    def __init__(self, folder: Folder, original: Original, *, is_exact: bool = True) -> None:
        self.folder = folder
        self.descriptor = os.open(folder.path / FILE, os.O_RDWR)
        """It stays open, since closing it would drop the locks of this process's connections."""
        weakref.finalize(self, os.close, self.descriptor)
        self._mode = os.fstat(self.descriptor).st_mode
        self._copy_of = original.folder.path
        self._changed: set[int] = set()
        """Every page of the file itself that may differ, counting from 0, as long as it has its stamp."""
        self._stamp: tuple[int, ...] = ()
        if is_exact:
            self._stamp_now()

    def spans(self, original: Original) -> dict[str, list[Span]] | None:
        """For each table, the rowids at which it may differ, if that can be told. Ask in a transaction that has read.

        Until that ends, a checkpoint can write only pages that are in the log, which is why the log is read first.
        """
        with suppress(OSError, ValueError, IndexError, struct.error):
            if self._is_in_place():
                logged = self._logged(original.page_size)
                touched = original.trees.touched(page + 1 for page in self._note_changes(original, logged))
                versions = partial(self._versions, original.page_size, logged)
                return {name: [*original.trees.spans(root, touched, versions)] for name, root in original.roots.items()}
        return None

    def release(self, original: Original, connection: sqlite3.Connection, *, is_shared: bool) -> None:
        """Close our connection. The file is kept only if nobody can reach it any more."""
        used = self.folder
        with suppress(OSError, ValueError):
            if not is_shared:
                self._note_changes(original, self._logged(original.page_size))
                # Its checkpoint writes only those pages.
                connection.close()
                self._stamp_now()
            if self._is_in_place():
                is_stamped = self._stamp == self._signs()
                self.folder = Folder()
                os.rename(used.path / FILE, self.folder.path / FILE)
                self._stamp = self._signs() if is_stamped and self._stamp[1:] == self._signs()[1:] else ()
                if self._is_ours_alone(is_shared):
                    original.spares.append(self.restored(original))
        connection.close()
        used.remove()

    def restored(self, original: Original) -> "WorkingFile":
        if self._copy_of != original.folder.path:
            self._copy_of, self._stamp = original.folder.path, ()
        restore_pages(original.descriptor, self.descriptor, original.page_size, self._note_changes(original, {}))
        self._changed = set()
        self._stamp_now()
        return self

    def _note_changes(self, original: Original, logged: Mapping[int, object]) -> set[int]:
        if self._stamp != self._signs():
            self._stamp_now()
            stamp, self._stamp = self._stamp, ()
            self._changed = differing_pages(original.descriptor, self.descriptor, original.page_size)
            self._stamp = stamp
        self._changed.update(logged)
        return self._changed

    def _stamp_now(self) -> None:
        """Set its time back, so that any write moves it, however coarse the file system's clock."""
        earlier = time.clock_gettime_ns(time.CLOCK_REALTIME) - 5 * 10**9
        os.utime(self.descriptor, ns=(earlier, earlier))
        self._stamp = self._signs()

    def _signs(self) -> tuple[int, ...]:
        about = os.fstat(self.descriptor)
        return about.st_ctime_ns, about.st_mtime_ns, about.st_size

    def _logged(self, size: int) -> dict[int, list[bytes]]:
        """Every version of a page that the log has, committed or not."""
        found: dict[int, list[bytes]] = defaultdict(list)
        with suppress(FileNotFoundError), open(self.folder.path / f"{FILE}-wal", "rb") as log:
            if os.fstat(log.fileno()).st_size > _MOST_LOGGED_BYTES:
                raise ValueError("the log is too long to be worth reading")
            log.seek(_LOG_HEADER)
            while frame := log.read(_FRAME_HEADER + size):
                if number := int.from_bytes(frame[:4]):
                    found[number - 1].append(frame[_FRAME_HEADER:])
        return found

    def _versions(self, size: int, logged: Mapping[int, list[bytes]], page: int) -> list[bytes]:
        return [os.pread(self.descriptor, size, (page - 1) * size), *logged.get(page - 1, ())]

    def _is_in_place(self) -> bool:
        about = os.lstat(self.folder.path / FILE)
        return stat.S_ISREG(about.st_mode) and os.path.samestat(about, os.fstat(self.descriptor))

    def _is_ours_alone(self, is_shared: bool) -> bool:
        """Only Linux can tell: it refuses a lease on a file that anyone else has open or mapped."""
        about = os.fstat(self.descriptor)
        if (about.st_nlink, about.st_mode) != (1, self._mode):
            return False
        if not hasattr(fcntl, "F_SETLEASE"):
            return not is_shared
        # The usual signal for a broken lease would end this process.
        fcntl.fcntl(self.descriptor, fcntl.F_SETSIG, signal.SIGURG)
        try:
            fcntl.fcntl(self.descriptor, fcntl.F_SETLEASE, fcntl.F_WRLCK)
        except OSError as error:
            return not is_shared and not isinstance(error, BlockingIOError)
        fcntl.fcntl(self.descriptor, fcntl.F_SETLEASE, fcntl.F_UNLCK)
        return True
