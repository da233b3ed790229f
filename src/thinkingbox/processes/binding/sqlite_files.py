"""Telling an application's database from the other SQLite files that it keeps, such as a cache."""

from __future__ import annotations

import os
import sqlite3
import tempfile
from collections.abc import Collection, Iterable
from contextlib import closing, suppress
from urllib.parse import quote

_TABLES = "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT GLOB 'sqlite_*'"


def _reading(path: str) -> Iterable[sqlite3.Connection]:
    """Each way to open it, which `sqlite3.connect` would lead elsewhere."""
    # `immutable` takes no lock and makes no file, but passes over what is still in the write-ahead log.
    for query in ["mode=ro"] * os.path.exists(f"{path}-wal") + ["mode=ro&immutable=1"]:
        with suppress(sqlite3.Error), closing(sqlite3.Connection(f"file:{quote(path)}?{query}", uri=True)) as file:
            yield file


def tables(path: str) -> set[str]:
    for file in _reading(path):
        with suppress(sqlite3.Error):
            return {name for (name,) in file.execute(_TABLES)}
    return set()


def has_most(found: Collection[str], own: Collection[str]) -> bool:
    """Of the world's tables."""
    return 2 * sum(name in found for name in own) > len(own)


def copy_once(path: str, to: str, scratch: str) -> None:
    """Whichever of a trial's processes comes first makes the copy."""
    os.makedirs(os.path.dirname(to), exist_ok=True)
    for file in () if os.path.exists(to) else _reading(path):
        with suppress(sqlite3.Error, FileExistsError), tempfile.NamedTemporaryFile(dir=scratch) as made:
            with closing(sqlite3.Connection(made.name)) as copy:
                file.backup(copy)
            os.link(made.name, to)
            return


def keeping_its_journal(file: sqlite3.Connection) -> sqlite3.Connection:
    """A signal can end a deletion that the guard holds up, and SQLite would then fail the commit."""
    with suppress(sqlite3.Error):
        if not file.in_transaction and ("delete",) in sqlite3.Cursor(file).execute("PRAGMA journal_mode").fetchall():
            sqlite3.Cursor(file).execute("PRAGMA journal_mode = TRUNCATE").fetchall()
    return file


def is_private(path: str, addresses: Iterable[str], cwd: str) -> bool:
    """Whether the trial gave it, or the program made it up for the moment, as `mkstemp` and `mkdtemp` do."""
    given = (each.removeprefix("sqlite:///") for each in addresses)
    if any(is_within(path, os.path.realpath(each)) for each in given if each.startswith("/") and each != "/"):
        return True
    temporary = os.path.realpath(tempfile.gettempdir())
    top = os.path.join(temporary, os.path.relpath(path, temporary).partition("/")[0])
    with suppress(OSError):
        return is_within(path, temporary) and not is_within(cwd, top) and not os.stat(top).st_mode & 0o077
    return False


def is_within(path: str, folder: str) -> bool:
    return f"{path}/".startswith(f"{folder.rstrip('/')}/")
