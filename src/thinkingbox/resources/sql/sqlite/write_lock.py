"""Makes this process's SQLite connections to one file refuse to write, such as an application's global one.

It covers the connections that are open, and those opened through `sqlite3.connect` while it lasts.
"""

import gc
import os
import sqlite3
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from types import ModuleType
from typing import Any

_WRITES = {
    getattr(sqlite3, f"SQLITE_{name}"): name.replace("_", " ")
    for name in ("INSERT", "UPDATE", "DELETE", "ALTER_TABLE", "DROP_TABLE", "DROP_INDEX", "DROP_VIEW", "DROP_TRIGGER")
}

_changing = threading.RLock()
_locks: list["_Lock"] = []
_connect = sqlite3.connect


class _Lock:
    def __init__(self, path: Path, refused: list[str]) -> None:
        self.path, self.refused = path, refused
        self.is_on = True

    def covers(self, connection: sqlite3.Connection) -> bool:
        # One that is closed, or tied to another thread, is of no use to a trial.
        with suppress(sqlite3.Error, OSError):
            cursor = sqlite3.Cursor(connection)
            file = cursor.execute("PRAGMA database_list").fetchone()[2]
            return bool(file) and os.path.samefile(file, self.path)
        return False

    def authorize(self, action: int, first: str | None, second: str | None, database: str | None, _: Any) -> int:
        database, name = (first, second) if action == sqlite3.SQLITE_ALTER_TABLE else (database, first)
        # SQLite asks about its catalogue also for what changes nothing, such as CREATE INDEX IF NOT EXISTS.
        if action not in _WRITES or not self.is_on or database != "main" or name == "sqlite_master":
            return sqlite3.SQLITE_OK
        self.refused.append(f"{_WRITES[action]} {name}")
        return sqlite3.SQLITE_DENY


@contextmanager
def write_locked(path: Path, refused: list[str]) -> Iterator[None]:
    """Each write that is refused is described in `refused`."""
    global _connect
    lock = _Lock(path, refused)
    with _changing:
        if not _locks:
            _connect = sqlite3.connect
            _swap(_connect, _locked_connect)
        _locks.append(lock)
    try:
        for each in gc.get_objects():
            if issubclass(type(each), sqlite3.Connection) and lock.covers(each):
                each.set_authorizer(lock.authorize)
        yield
    finally:
        with _changing:
            lock.is_on = False
            _locks.remove(lock)
            if not _locks:
                _swap(_locked_connect, _connect)


def _swap(old: object, new: object) -> None:
    """In every module that has imported it."""
    for name, module in list(sys.modules.items()):
        if type(module) is ModuleType and name != "_sqlite3" and vars(module).get("connect") is old:
            vars(module)["connect"] = new


def _locked_connect(*arguments: Any, **options: Any) -> sqlite3.Connection:
    connection: sqlite3.Connection = _connect(*arguments, **options)
    for lock in list(_locks):
        if lock.covers(connection):
            connection.set_authorizer(lock.authorize)
    return connection
