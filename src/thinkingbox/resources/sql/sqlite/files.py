"""Opening and copying SQLite files."""

import contextlib
import os
import shutil
import sqlite3
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from thinkingbox.resources.sql.folders import Folder

FILE = "world.db"
LOCK_SECONDS = 2.0

_WAL_VERSIONS = b"\2\2"
_held: dict[tuple[int, int], int] = {}
_reading = threading.Lock()


class OwnConnection(sqlite3.Connection):
    """One of ours, and not the application's."""


def connect(place: Path | str, *, create: bool = True) -> sqlite3.Connection:
    name = f"{place.as_uri()}?mode={'rwc' if create else 'rw'}" if isinstance(place, Path) else place
    connection = sqlite3.connect(
        name, isolation_level=None, check_same_thread=False, uri=True, timeout=LOCK_SECONDS, factory=OwnConnection
    )
    connection.execute("PRAGMA foreign_keys = ON")
    if isinstance(place, Path):
        # Whoever else writes to the file can store text that is not UTF-8.
        connection.text_factory = lambda data: data.decode(errors="surrogateescape")
        try:
            # This reads the schema, so it also finds out whether the file is locked or damaged.
            connection.execute("PRAGMA synchronous = OFF")
        except BaseException:
            connection.close()
            raise
    return connection


def error_code(error: Exception) -> int:
    """SQLite's primary result code, or 0 for an error of Python's."""
    return int(getattr(error, "sqlite_errorcode", 0)) & 0xFF


def is_open(path: Path, ours: int | None = None) -> bool:
    """A connection that has yet to read leaves no sign, and is seen only if it is in this process."""
    if os.path.exists(f"{path}-wal"):
        return True
    with contextlib.suppress(OSError):
        name = str(path.resolve())
        for descriptor in os.scandir("/proc/self/fd"):
            with contextlib.suppress(OSError):
                if descriptor.name != str(ours) and os.readlink(descriptor) == name:
                    return True
    return False


def written(connection: sqlite3.Connection) -> Folder:
    folder = Folder()
    with contextlib.closing(connect(folder.path / FILE)) as file:
        connection.backup(file)
    return folder


@contextlib.contextmanager
def held_open(path: Path) -> Iterator[BinaryIO]:
    """For reading a user's database. Closing a file drops every lock that the process's own connections have on it."""
    with _reading:
        about = path.stat()
        if (about.st_dev, about.st_ino) not in _held:
            _held[about.st_dev, about.st_ino] = os.open(path, os.O_RDONLY)
        with open(_held[about.st_dev, about.st_ino], "rb", closefd=False) as file:
            file.seek(0)
            yield file


def copied(path: Path, *, is_users: bool = False) -> Folder:
    """Byte for byte, with its journal, and heeding no lock."""
    folder = Folder()
    with held_open(path) if is_users else path.open("rb") as original, (folder.path / FILE).open("wb") as copy:
        shutil.copyfileobj(original, copy)
    for suffix in ("-wal", "-journal"):
        with contextlib.suppress(FileNotFoundError):
            shutil.copyfile(f"{path}{suffix}", folder.path / f"{FILE}{suffix}")
    return folder


def copy_of_source(source: Path) -> Folder:
    """Even a reader leaves files beside a database in WAL mode, so one that nobody has open is not opened."""
    source = source.resolve()
    index, modified = Path(f"{source}-shm"), source.stat().st_mtime_ns
    if not index.exists():
        with held_open(source) as file:
            is_wal = file.read(20)[18:] == _WAL_VERSIONS
        if is_wal:
            folder = copied(source, is_users=True)
            if not index.exists() and source.stat().st_mtime_ns == modified:
                return folder
    with contextlib.closing(sqlite3.connect(f"{source.as_uri()}?mode=ro", uri=True, factory=OwnConnection)) as original:
        # A backup would wait for a writer's lock for ever; a read gives up.
        original.executescript("BEGIN; SELECT count(*) FROM sqlite_master")
        return written(original)
