"""Makes this process's SQLite connections to one file refuse to write, such as an application's global one.

It covers the connections that are open, and those opened through `sqlite3.connect` while it lasts. It uses no
authorizer: a Python callback on a connection that threads share deadlocks the whole process, signal handlers included.
"""

import gc
import os
import sqlite3
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

from thinkingbox.resources.sql.sqlite.files import OwnConnection

_REFUSAL = ("attempt to write a readonly database",)


@dataclass(eq=False)
class _Lock:
    path: Path
    refused: list[str]
    were_read_only: list[sqlite3.Connection]
    has_connections: bool


_changing = threading.RLock()
_locks: list[_Lock] = []
_connect = sqlite3.connect


@contextmanager
def write_locked(path: Path, refused: list[str]) -> Iterator[None]:
    """Each write that is refused is described in `refused`."""
    global _connect
    with _changing:
        found, twin = _connections_to(path), _lock_on(path)
        read_only = twin.were_read_only if twin else [each for each in found if _pragma(each, "query_only")[0]]
        lock = _Lock(path, refused, read_only, bool(found))
        if not _locks:
            _connect = sqlite3.connect
            _swap(_connect, _locked_connect)
            sqlite3.OperationalError.__init__ = _note_refusal  # type: ignore[method-assign, assignment]
        _locks.append(lock)
        while found:
            _pragma(found.pop(), "query_only = ON")
    try:
        yield
    finally:
        with _changing:
            _locks.remove(lock)
            if not _locks:
                _swap(_locked_connect, _connect)
                del sqlite3.OperationalError.__init__
            for each in _connections_to(path) if lock.has_connections and not _lock_on(path) else ():
                if each not in read_only:
                    _pragma(each, "query_only = OFF")


def _lock_on(path: Path) -> _Lock | None:
    return next((each for each in _locks if each.path == path), None)


def _connections_to(path: Path) -> list[sqlite3.Connection]:
    return [each for each in gc.get_objects() if issubclass(type(each), sqlite3.Connection) and _is_to(each, path)]


def _is_to(connection: sqlite3.Connection, path: Path) -> bool:
    with suppress(OSError, IndexError):
        return type(connection) is not OwnConnection and os.path.samefile(_pragma(connection, "database_list")[2], path)
    return False


def _pragma(connection: sqlite3.Connection, words: str) -> Any:
    # One that is closed, or tied to another thread, is of no use to a trial.
    with suppress(sqlite3.Error):
        return sqlite3.Cursor(connection).execute(f"PRAGMA {words}").fetchone()
    return ()


def _swap(old: object, new: object) -> None:
    """In every module that has imported it."""
    for name, module in list(sys.modules.items()):
        if type(module) is ModuleType and name != "_sqlite3" and vars(module).get("connect") is old:
            vars(module)["connect"] = new


def _locked_connect(*arguments: Any, **options: Any) -> sqlite3.Connection:
    connection: sqlite3.Connection = _connect(*arguments, **options)
    for lock in [each for each in _locks if _is_to(connection, each.path)]:
        if len(arguments) < 5:
            # So that the thread which ends the run can make it writable again.
            connection.close()
            options["check_same_thread"] = False
            connection = _connect(*arguments, **options)
        lock.has_connections = True
        _pragma(connection, "query_only = ON")
    return connection


def _note_refusal(error: sqlite3.OperationalError, *words: object) -> None:
    """The application may swallow the error, and a refusal task would then pass."""
    if words == _REFUSAL and not str((caller := sys._getframe(1)).f_globals.get("__name__")).startswith("thinkingbox."):
        for lock in list(_locks):
            if lock.has_connections:
                lock.refused.append(f"in {caller.f_code.co_filename}, line {caller.f_lineno}")
