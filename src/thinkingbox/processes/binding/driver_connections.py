"""A driver that is used with no framework connects to the trial's database, even if its address is in the code.

A program has one database of its own that is led there. If it opens a second, nothing tells which is which.
"""

from __future__ import annotations

import functools
import os
import sys
from typing import Any
from urllib.parse import quote, unquote

from .signals import held_back, held_back_in
from .trial import Database, Trial, current, replaced
from .variables import OPENED, REPORT, SIDE_FILES

_LARGEST_COPIED = 256 << 20
"""A larger SQLite file is there to look things up in, and the guard refuses writes to it."""
_opened: set[str] = set()
"""What it has opened as its main database with no framework, by the addresses that it gave."""


def patch(module: Any) -> None:
    patches = {
        "sqlite3": _patch_sqlite,
        "psycopg": _patch_psycopg,
        "psycopg2": _patch_psycopg2,
        "pymysql": _patch_pymysql,
    }
    patches[module.__name__.partition(".")[0]](module)


def _place(trial: Trial, old: Database, *, is_side_file: bool = False) -> Database | None:
    """Where to connect in place of `old`, if that is anywhere else."""
    new, main = trial.copy_of(old), trial.database
    if new and new.address == old.address:
        # A framework's connections come this way too.
        if trial.is_app and new == main and replaced <= _opened:
            _count(trial, old.address)
        return None
    if not new:
        if not (main and trial.is_app) or is_side_file or _is_given_both(old, main):
            return None
        _count(trial, old.address, *replaced)
        new = main
    if new.engine != old.engine or not new.name:
        trial.refuse(f"This trial has no {old.engine} database to use in place of {old.address}.")
    trial.note_bound(old)
    return new


def _count(trial: Trial, *addresses: str) -> None:
    if len(every := _opened.union(addresses)) > 1:
        trial.refuse(
            f"This program opens several databases ({', '.join(sorted(filter(None, every)))}), and only one can be "
            "the trial's. Open another SQLite file with mode=ro, or set TB_BINDING= in `env` to reach the real ones."
        )
    _opened.update(addresses)


def _is_given_both(old: Database, main: Database) -> bool:
    """On its command line, so that it can tell them apart."""
    words = " ".join(sys.argv[1:])
    return main.name in words and os.path.basename(old.name) in words


def _patch_sqlite(dbapi: Any) -> None:
    # Here, because it imports `sqlite3`.
    from .sqlite_files import copy_once, has_most, is_private, is_within, keeping_its_journal, tables

    original = dbapi.connect

    def own_copy(trial: Trial, path: str, *, is_read_only: bool) -> str:
        """Of a side file, so that no other trial sees what this one writes."""
        folder = trial.addresses.get("temp_path")
        if not folder or path.startswith("/dev/") or is_private(path, trial.addresses.values(), os.getcwd()):
            return path
        copy = os.path.join(folder, SIDE_FILES) + path
        if is_read_only or (os.path.exists(path) and os.path.getsize(path) > _LARGEST_COPIED):
            return copy if os.path.exists(copy) else path
        copy_once(path, copy, folder)
        return copy

    def is_side_file(trial: Trial, path: str, *, is_read_only: bool) -> bool:
        """An app may keep a cache, which has none of the world's tables. A migration's world has none to go by."""
        if path in _opened or not (trial.is_app and trial.database) or trial.copy_of(Database("sqlite", path)):
            return False
        if path.startswith("/dev/") or (is_read_only and (_opened or replaced)):
            return True
        if os.environ.get(REPORT):
            return is_read_only
        own = tables(trial.database.name) if trial.database.engine == "sqlite" else set()
        found = tables(path) if own else own
        return not has_most(found, own) or (is_read_only and not own <= found)

    @functools.wraps(original)
    def connect(database: Any, *args: Any, **options: Any) -> Any:
        text = os.fsdecode(database)
        query = text.partition("?")[2] if text.startswith("file:") else ""
        old = Database.named("sqlite", unquote(text) if text.startswith("file:") else text)
        if not old.is_in_memory and (trial := current()):
            is_read_only = "mode=ro" in query.split("&") or "immutable=1" in query
            is_side = is_side_file(trial, old.name, is_read_only=is_read_only)
            new = _place(trial, old, is_side_file=is_side)
            path = new.name if new else own_copy(trial, old.name, is_read_only=is_read_only) if is_side else old.name
            if trial.database and path == trial.database.name:
                trial.leave(OPENED)
            if path != old.name:
                database = f"file:{quote(path)}?{query}" if query else path
            if is_side and is_within(path, trial.addresses.get("temp_path") or os.devnull):
                return keeping_its_journal(original(database, *args, **options))
        return original(database, *args, **options)

    dbapi.connect = connect
    # It may have copied the name already.
    vars(sys.modules["sqlite3"])["connect"] = connect


def _led(engine: str, given: dict[str, Any]) -> dict[str, Any] | None:
    """A server driver's options for the trial's database, unless they may stay."""
    if not (trial := current()):
        return None
    name = given.get("dbname") or given.get("database") or given.get("db")
    old = Database.named(engine, name)
    # The server keeps the trial's own login from every other database.
    has_its_login = trial.database and given.get("user") == trial.database.user and not trial.copy_of(old)
    # With no name, libpq takes the trial's from the environment, unless a service has one.
    is_unnamed = engine == "postgresql" and not name and not given.get("service")
    gets_its_name = is_unnamed and trial.database and trial.database.engine == engine
    if has_its_login or gets_its_name or not (new := _place(trial, old)):
        return None
    place = {"host": new.host, "port": new.port, "user": new.user, "password": new.password}
    return new.kept(old, given) | place | {"dbname" if engine == "postgresql" else "database": new.name}


def _patch_psycopg(psycopg: Any) -> None:
    original, original_async = psycopg.Connection.connect.__func__, psycopg.AsyncConnection.connect.__func__

    def led(conninfo: str, options: dict[str, Any]) -> dict[str, Any]:
        given = psycopg.conninfo.conninfo_to_dict(conninfo) | options
        return _led("postgresql", given) or {"conninfo": conninfo, **options}

    @functools.wraps(original)
    def connect(kind: Any, /, conninfo: str = "", **options: Any) -> Any:
        with held_back():
            return original(kind, **led(conninfo, options))

    @functools.wraps(original_async)
    async def connect_async(kind: Any, /, conninfo: str = "", **options: Any) -> Any:
        return await held_back_in(original_async(kind, **led(conninfo, options)))

    psycopg.Connection.connect, psycopg.AsyncConnection.connect = classmethod(connect), classmethod(connect_async)
    psycopg.connect = psycopg.Connection.connect


def _patch_psycopg2(psycopg2: Any) -> None:
    original = psycopg2._connect

    def connect(dsn: str, *args: Any, **options: Any) -> Any:
        led = _led("postgresql", psycopg2.extensions.parse_dsn(dsn))
        with held_back():
            return original(psycopg2.extensions.make_dsn(**led) if led else dsn, *args, **options)

    psycopg2._connect = connect


def _patch_pymysql(connections: Any) -> None:
    original = connections.Connection.__init__

    @functools.wraps(original)
    def start(self: Any, *args: Any, **options: Any) -> None:
        original(self, *args, **(_led("mysql", options) or options))

    connections.Connection.__init__ = start
