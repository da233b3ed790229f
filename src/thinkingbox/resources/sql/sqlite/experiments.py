"""What is done to a copy on SQLite to learn how a reference or a seed behaves. No agent ever sees such a copy."""

import re
import sqlite3
from collections.abc import Iterable, Sequence
from contextlib import closing, suppress
from datetime import timedelta
from functools import partial
from typing import Any

from thinkingbox.diff.schema import Table
from thinkingbox.diff.values import shifted
from thinkingbox.resources.sql.schema import quote

_KEY_CLAUSE = re.compile(r"primary\s+key(\s*\([^)]*|(\s+asc)?(\s+on\s+conflict\s+\w+)?)", re.IGNORECASE)
_TIMES = {"date": 1, "time": 1, "datetime": 1, "julianday": 1, "unixepoch": 1, "strftime": 2, "timediff": 2}
"""With fewer arguments than this, each reads the clock."""
_RANDOM = ("random", "randomblob")
_OF_THIS_MACHINE = re.compile(r"(?i)now|subsec|localtime|utc")


def watch_deletes(connection: sqlite3.Connection, tables: Sequence[Table]) -> set[tuple[str, Any]]:
    deleted: set[tuple[str, Any]] = set()
    connection.create_function("tb_deleted", 2, lambda at, key: deleted.add((tables[at].name, key)))
    for at, table in enumerate(tables):
        if table.key and table.columns[table.key[0]].reused:
            action = f"SELECT tb_deleted({at}, old.{quote(table.key[0])})"
            connection.execute(f"CREATE TEMP TRIGGER tb_{at} AFTER DELETE ON main.{table.sql} BEGIN {action}; END")
    return deleted


def watch_chance(connection: sqlite3.Connection) -> set[str]:
    """Each such function is replaced by one that notes the call, and asks another connection for the answer."""
    used: set[str] = set()
    plain = sqlite3.connect(":memory:", check_same_thread=False, factory=_Unattended)

    def answer(name: str, *values: Any) -> Any:
        if name not in _TIMES or len(values) < _TIMES[name] or _OF_THIS_MACHINE.search(repr(values)):
            used.add(name)
        return plain.execute(f'SELECT "{name}"({", ".join("?" * len(values))})', values).fetchone()[0]

    for name in (*_TIMES, *_RANDOM, "current_date", "current_time", "current_timestamp"):
        connection.create_function(name, -1, partial(answer, name), deterministic=name not in _RANDOM)
    return used


class _Unattended(sqlite3.Connection):
    def __del__(self) -> None:
        self.close()


def move_counters(connection: sqlite3.Connection, columns: Sequence[tuple[Table, str, int]]) -> None:
    """A table without AUTOINCREMENT has no counter, and so is first given one."""
    connection.executescript("CREATE TABLE tb_counted (id INTEGER PRIMARY KEY AUTOINCREMENT); DROP TABLE tb_counted")
    connection.execute("PRAGMA writable_schema = ON")
    try:
        for table, name, jump in columns:
            if table.key != (name,) or table.columns[name].kind != "integer":
                continue
            if table.columns[name].reused:
                place = "WHERE type = 'table' AND name = ?"
                [(definition,)] = connection.execute(f"SELECT sql FROM sqlite_master {place}", [table.name])
                connection.execute(f"UPDATE sqlite_master SET sql = ? {place}", [_counted(definition), table.name])
            last = "coalesce((SELECT seq FROM sqlite_sequence WHERE name = ?), 0)"
            [(highest,)] = connection.execute(
                f"SELECT max(coalesce(max({quote(name)}), 0), {last}) FROM {table.sql}", [table.name]
            )
            if isinstance(highest, int) and highest < 1 << 62:
                connection.execute("DELETE FROM sqlite_sequence WHERE name = ?", [table.name])
                connection.execute("INSERT INTO sqlite_sequence VALUES (?, ?)", [table.name, highest + jump])
    finally:
        connection.execute("PRAGMA writable_schema = RESET")


def _counted(definition: str) -> str:
    """With AUTOINCREMENT, at the first place where SQLite itself takes it for that."""
    for clause in _KEY_CLAUSE.finditer(definition):
        counted = f"{definition[: clause.end()]} AUTOINCREMENT {definition[clause.end() :]}"
        with suppress(sqlite3.Error), closing(sqlite3.connect(":memory:")) as scratch:
            scratch.execute(counted)
            scratch.execute("SELECT * FROM sqlite_sequence")
            return counted
    return definition


def shift_times(connection: sqlite3.Connection, tables: Iterable[Table], by: timedelta, days: timedelta) -> None:
    connection.create_function("tb_shifted", 1, lambda cell: shifted(cell, by, days))
    for table in tables:
        if names := [quote(name) for name, column in table.columns.items() if not column.computed]:
            settings = ", ".join(f"{name} = tb_shifted({name})" for name in names)
            dated = " OR ".join(f"{name} GLOB '*[0-9]-[0-1][0-9]-[0-3][0-9]*'" for name in names)
            with suppress(sqlite3.Error):
                connection.execute(f"UPDATE {table.sql} SET {settings} WHERE {dated}")
