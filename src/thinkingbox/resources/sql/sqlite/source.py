"""A user's own SQLite file: the copy taken of it at the start, and whether it still holds the same."""

import hashlib
import os
import shlex
import shutil
import sqlite3
import tempfile
from collections.abc import Callable
from contextlib import AbstractContextManager, closing, suppress
from functools import cached_property
from pathlib import Path

from thinkingbox.core.errors import InputError, NotFoundError
from thinkingbox.core.paths import cache_dir
from thinkingbox.diff import clock
from thinkingbox.resources.sql.engine import Copy, Source
from thinkingbox.resources.sql.folders import Folder
from thinkingbox.resources.sql.schema import quote
from thinkingbox.resources.sql.sqlite.files import FILE, connect, copied, copy_of_source, error_code
from thinkingbox.resources.sql.sqlite.write_lock import write_locked

_HEADER_BYTES = 100
_COARSEST_FILE_TIME = 0.05


class SqliteSource(Source):
    def __init__(self, path: Path, copy_in: Callable[[Folder], Copy]) -> None:
        if not path.is_file():
            raise NotFoundError(f"{path}: there is no such database. Check the path.")
        super().__init__(str(path))
        self.path = path.resolve()
        self._copy_in = copy_in
        self._signs = self._signs_of_use()
        try:
            self._pristine = self._copied()
        except (sqlite3.Error, PermissionError) as error:
            raise InputError(f"{path}: this cannot be read as a SQLite database ({error}).") from None

    def copy(self) -> Copy:
        return self._copy_in(copied(self._pristine.path / FILE))

    def write_locked(self, refused: list[str]) -> AbstractContextManager[None]:
        return write_locked(self.path, refused)

    @cached_property
    def digest(self) -> str:
        return _pages(self._pristine)

    def _differs(self) -> bool:
        if (signs := self._signs_of_use()) is not None and signs == self._signs:
            return False
        try:
            now = self._copied()
        except (sqlite3.Error, OSError) as error:
            if error_code(error) != sqlite3.SQLITE_BUSY:
                return True
            now = copied(self.path, is_users=True)
        try:
            if _pages(now) != self.digest and _rows(now) != _rows(self._pristine):
                return True
        finally:
            now.remove()
        self._signs = signs
        return False

    def _keep(self) -> str:
        (folder := cache_dir("kept")).mkdir(parents=True, exist_ok=True)
        kept = Path(tempfile.mkdtemp(dir=folder, prefix="")) / self.path.name
        shutil.copyfile(self._pristine.path / FILE, kept)
        restore = shlex.join(["sqlite3", str(kept), f".backup {quote(str(self.path))}"])
        return f"The copy taken at the start is {kept}. To restore from it, stop the application and run: {restore}"

    def _copied(self) -> Folder:
        """As one file, with nothing left in a journal."""
        folder = copy_of_source(self.path)
        with closing(connect(folder.path / FILE)) as connection:
            connection.execute("PRAGMA journal_mode = DELETE")
        return folder

    def _signs_of_use(self) -> object | None:
        """The same as before only if nothing has been written since. None if a write could still leave it the same."""
        found = []
        for path in (self.path, f"{self.path}-wal"):
            with suppress(OSError):
                if (about := os.stat(path)).st_size:
                    found.append((about.st_ctime, about.st_mtime_ns, about.st_size, about.st_ino))
        return None if any(abs(clock.real_time() - each[0]) < _COARSEST_FILE_TIME for each in found) else found


def _pages(folder: Folder) -> str:
    with (folder.path / FILE).open("rb") as file:
        file.seek(_HEADER_BYTES)
        return hashlib.file_digest(file, "sha256").hexdigest()


def _rows(folder: Folder) -> object:
    """The same after VACUUM or ANALYZE."""
    with closing(connect(folder.path / FILE)) as connection:
        return contents_of(connection)


def contents_of(connection: sqlite3.Connection) -> object:
    query = "SELECT name, sql, type = 'table' AND rootpage FROM sqlite_master WHERE name NOT GLOB 'sqlite_stat*'"
    return {
        (name, sql): has_rows and sum(hash(repr(row)) for row in connection.execute(f"SELECT * FROM {quote(name)}"))
        for name, sql, has_rows in connection.execute(query).fetchall()
    }
