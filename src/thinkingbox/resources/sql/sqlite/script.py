"""Running a script on SQLite, one statement at a time. It can reach no file but its own database.

What the sqlite3 shell prints for `.dump` and `.schema` loads, whichever version of the shell printed it.
"""

import re
import sqlite3
from collections import Counter, deque
from collections.abc import Callable, Iterator
from typing import Any

from thinkingbox.resources.sql.errors import SqlError, Violation
from thinkingbox.resources.sql.schema import quote

_BLANK = re.compile(r"(?:[\s\ufeff]+|--[^\n]*|/\*.*?\*/)*", re.DOTALL)
_INTERNAL = re.compile(r"(object name reserved for internal use|no such table): sqlite_(sequence|stat\d)")
_SHADOWS = ("config", "content", "data", "docsize", "idx", "node", "parent", "rowid", "segdir", "segments", "stat")
_NO_PARENT = re.compile(r"FOREIGN KEY constraint failed|no such table: main\.")
_ESCAPE = re.compile(r"\\(?:\\|u?([0-9a-fA-F]{4})|\+([0-9a-fA-F]{6})|U([0-9a-fA-F]{8}))")
_WHOLE_PROCESS = ("temp_store_directory", "data_store_directory", "hard_heap_limit", "soft_heap_limit")


def run_script(connection: sqlite3.Connection, text: str, translated: Callable[[Exception], Exception]) -> None:
    """An error has the line on which its statement starts."""
    script = _Script(connection)
    [(foreign_keys,)] = connection.execute("PRAGMA foreign_keys")
    if sqlite3.sqlite_version_info < (3, 50):
        connection.create_function("unistr", 1, _unistr)
    connection.set_authorizer(script.authorize)
    try:
        script.run(text)
    except (sqlite3.Error, SqlError, OverflowError, ValueError) as error:
        problem = error if isinstance(error, SqlError) else translated(error)
        if isinstance(problem, SqlError):
            problem.line = script.line
        raise problem from None
    finally:
        connection.set_authorizer(None)
        connection.rollback()
        if script.wrote_catalog:
            # A dump writes each virtual table straight into the catalogue, which must then be read again.
            connection.execute("PRAGMA writable_schema = RESET")
        # A dump turns them off.
        connection.execute(f"PRAGMA foreign_keys = {foreign_keys}")


class _Script:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self.line: int | None = None
        self.wrote_catalog = False
        self._connection = connection
        self._table = ""
        """The one into which the statement inserts."""
        self._virtual = ""
        self._early: dict[str, list[tuple[int | None, int | None]]] = {}
        """By table, the line and last row id of each insert that came before its parent row."""
        self._orphans: Counter[tuple[Any, ...]] = Counter()
        """Those from before any such insert."""

    def authorize(self, action: int, first: str | None, second: str | None, _: str | None, trigger: str | None) -> int:
        if action == sqlite3.SQLITE_INSERT and not trigger:
            self._table = first or ""
        elif action == sqlite3.SQLITE_CREATE_VTABLE:
            self._virtual = first or ""
        elif action == sqlite3.SQLITE_PRAGMA and first:
            self.wrote_catalog |= first.lower() == "writable_schema"
            if first.lower() in _WHOLE_PROCESS:
                return sqlite3.SQLITE_IGNORE
        # VACUUM attaches a database with no name, and VACUUM INTO its target.
        elif action == sqlite3.SQLITE_ATTACH and first not in ("", ":memory:"):
            return sqlite3.SQLITE_DENY
        return sqlite3.SQLITE_OK

    def run(self, text: str) -> None:
        if "\0" in text:
            self.line = text.count("\n", 0, text.index("\0")) + 1
            raise SqlError("there is a NUL character here. Remove it")
        for self.line, statement in _statements(text):
            self._execute(statement)
        self.line = None
        self._connection.commit()
        if self._early:
            for table, row, parent, _ in self._find_orphans() - self._orphans:
                inserts = self._early.get(table, [(None, None)])
                self.line = next((line for line, last in inserts if last == row), inserts[0][0])
                raise Violation(
                    f"FOREIGN KEY constraint failed: a row of {table} refers to one that {parent} does not have"
                )

    def _execute(self, statement: str) -> None:
        try:
            deque(self._connection.execute(statement), 0)
        except sqlite3.Error as error:
            message = str(error)
            if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_AUTH:
                raise SqlError("a script may reach no other file. Remove this ATTACH or VACUUM INTO") from None
            if statement.startswith("."):
                raise SqlError("this is a command of the sqlite3 shell, and not SQL. Remove it") from None
            if _NO_PARENT.match(message) and statement[:6].upper() == "INSERT":
                self._insert_early(statement)
            elif not _INTERNAL.fullmatch(message) and not self._settle_shadow(statement, message):
                raise

    def _settle_shadow(self, statement: str, message: str) -> bool:
        """`.schema` lists the tables that a virtual table makes for itself: after it, or once vacuumed before it."""
        query = "SELECT name, list.type, sql FROM pragma_table_list list JOIN sqlite_master USING (name)"
        tables = self._connection.execute(query).fetchall() if statement.startswith("CREATE") else []
        # A module puts the names of its tables in quotes.
        quoted = [(name, kind) for name, kind, sql in tables if sql.startswith(("CREATE TABLE '", 'CREATE TABLE "'))]
        if not statement.startswith("CREATE VIRTUAL"):
            taken = re.fullmatch("table .(.+). already exists", message)
            return bool(taken and (taken[1], "shadow") in quoted)
        own = {f"{self._virtual}_{suffix}" for suffix in _SHADOWS}
        early = [quote(name) for name, kind in quoted if kind == "table" and name in own and name not in statement]
        if not early or any(self._connection.execute(f"SELECT 1 FROM {name} LIMIT 1").fetchall() for name in early):
            return False
        for name in early:
            self._connection.execute(f"DROP TABLE {name}")
        self._execute(statement)
        return True

    def _insert_early(self, statement: str) -> None:
        """The shell checks no foreign key, so its scripts fill tables in any order. We check such rows at the end."""
        connection, was_open = self._connection, self._connection.in_transaction
        if not self._early:
            self._orphans = self._find_orphans()
        # The setting cannot change inside a transaction.
        connection.commit()
        connection.execute("PRAGMA foreign_keys = OFF")
        last = connection.execute(statement).lastrowid
        self._early.setdefault(self._table, []).append((self.line, last))
        connection.execute("PRAGMA foreign_keys = ON")
        if was_open:
            connection.execute("BEGIN")

    def _find_orphans(self) -> Counter[tuple[Any, ...]]:
        return Counter(self._connection.execute("PRAGMA foreign_key_check"))


def _statements(text: str) -> Iterator[tuple[int, str]]:
    """Each with its line. SQLite itself says which semicolon ends one."""
    line, counted, end = 1, 0, 0
    while (blank := _BLANK.match(text, end)) and (start := blank.end()) < len(text):
        pending, end = "", start
        while end < len(text) and not sqlite3.complete_statement(pending):
            # Inside a string, what came before no longer matters, and reading it again and again would be slow.
            if sqlite3.complete_statement(pending + "';"):
                pending = "'"
            at, end = end, text.find(";", end) + 1 or len(text)
            pending += text[at:end]
        line, counted = line + text.count("\n", counted, start), start
        yield line, text[start:end]


def _unistr(text: str) -> str:
    """From version 3.50, `.dump` writes text that has a line break with this function."""
    return _ESCAPE.sub(lambda found: chr(int(found[found.lastindex], 16)) if found.lastindex else "\\", text)
