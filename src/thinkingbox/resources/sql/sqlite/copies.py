"""Worlds on SQLite. A small copy lives in memory until someone asks for its URL; a large one is a file."""

import contextlib
import json
import os
import shutil
import sqlite3
import threading
from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import timedelta
from pathlib import Path
from typing import Any

from thinkingbox.core.errors import Fault, InputError
from thinkingbox.diff.delta import Delta
from thinkingbox.diff.schema import Place, Schema
from thinkingbox.diff.values import plain
from thinkingbox.resources.sql.engine import Result
from thinkingbox.resources.sql.errors import SqlError, Violation
from thinkingbox.resources.sql.folders import Folder
from thinkingbox.resources.sql.schema import Syntax
from thinkingbox.resources.sql.sqlite.baseline import LARGEST_IN_MEMORY, Baseline
from thinkingbox.resources.sql.sqlite.catalog import read_schema
from thinkingbox.resources.sql.sqlite.experiments import move_counters, shift_times, watch_chance, watch_deletes
from thinkingbox.resources.sql.sqlite.files import FILE, connect, copied, error_code, is_open, written
from thinkingbox.resources.sql.sqlite.large import WorkingFile
from thinkingbox.resources.sql.sqlite.script import run_script
from thinkingbox.resources.sql.sqlite.small import Pages, Touched
from thinkingbox.resources.sql.sqlite.source import SqliteSource, contents_of

_BUILDING_KILOBYTES = 8 << 10
_LEAST_FREE_BYTES = 64 << 10
_OF_ROWS = ("SELECT ", "INSERT ", "UPDATE ", "DELETE ")
_BINDABLE = {str, int, float, bytes, bool, type(None)}
_FAILURES = (sqlite3.Error, OverflowError, UnicodeEncodeError)
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)
_OUTAGE = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR)


def start(server: str = "", role: str | None = None, *, timezone: str = "UTC") -> "SqliteCopy":
    return _in(None)


def source(address: str, role: str | None = None, *, timezone: str = "UTC") -> SqliteSource:
    return SqliteSource(Path(address), _in)


def _in(folder: Folder | None) -> "SqliteCopy":
    if sqlite3.sqlite_version_info < (3, 37):
        raise InputError(f"Worlds need SQLite 3.37 or later, and this Python has {sqlite3.sqlite_version}.")
    # A database with no name stays in memory only while it is small.
    connection = connect(folder.path / FILE if folder else "")
    connection.execute(f"PRAGMA cache_size = -{_BUILDING_KILOBYTES}")
    return SqliteCopy(None, connection, folder)


class SqliteImage(Baseline):
    clock_ahead = 0.0
    outside_settings = "PRAGMA foreign_keys = OFF"

    def copy(self) -> "SqliteCopy":
        if self.file:
            file = self.file.copy()
            return SqliteCopy(self, connect(file.folder.path / FILE), file.folder, file)
        connection = connect(":memory:")
        if self.pages:
            connection.deserialize(self.pages.data)
        copy = SqliteCopy(self, connection)
        copy._untouched = self.schema, 0
        return copy


class SqliteCopy:
    syntax = Syntax()
    version = f"SQLite {sqlite3.sqlite_version}"

    def __init__(
        self,
        image: SqliteImage | None,
        connection: sqlite3.Connection,
        folder: Folder | None = None,
        file: WorkingFile | None = None,
    ) -> None:
        self.connection = connection
        self._image = image
        self._folder, self._file = folder, file
        self._shared = False
        """Others may connect. We then keep no connection between operations, which would hold a lock and the file."""
        self._idle = False
        self._closing = threading.Lock()
        self._changes_before = 0
        self._last_read: tuple[Touched, set[str], Delta] | None = None
        self._is_plain = True
        """No statement has done more than read or write rows, so definitions and settings are as in a new copy."""
        self._untouched: tuple[Collection[str], int] = (), 0
        """The tables whose pages were the image's, when the connection had changed so many rows."""

    @contextlib.contextmanager
    def _reopened(self, *, read_only: bool) -> Iterator[bool]:
        """Yields whether the connection is to the file itself."""
        assert self._folder
        path, snapshot = self._folder.path / FILE, None
        try:
            self.connection = connect(path, create=False)
        except sqlite3.Error as error:
            if not read_only or error_code(error) != sqlite3.SQLITE_BUSY:
                raise
            # The agent has kept its lock. Opening a copy undoes what it never committed.
            snapshot = copied(path)
            self.connection = connect(snapshot.path / FILE)
        self._idle = False
        try:
            yield snapshot is None
        finally:
            self._rest()
            if snapshot:
                snapshot.remove()

    def _rest(self) -> None:
        with self._closing:
            self.connection.close()
        self._idle = True

    @contextlib.contextmanager
    def _woken(self, *, read_only: bool = False) -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            try:
                stack.enter_context(self._reopened(read_only=read_only))
            except sqlite3.Error as error:
                raise self._translated(error) from None
            yield

    @contextlib.contextmanager
    def transaction(self, *, read_only: bool = False, for_tool: bool = False) -> Iterator[None]:
        with self._woken(read_only=read_only) if self._idle else contextlib.nullcontext():
            self._changes_before = self.connection.total_changes
            if read_only:
                self._run("PRAGMA query_only = ON")
            self._run("BEGIN")
            attachable = self.connection.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0 if for_tool else -1)
            try:
                yield
                if self.connection.in_transaction:
                    self._run("COMMIT")
            finally:
                self.connection.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, attachable)
                self.connection.rollback()
                if read_only:
                    self._run("PRAGMA query_only = OFF")

    def execute(self, statement: str, parameters: Sequence[Any] = ()) -> Result:
        if self._idle:
            with self._woken():
                return self.execute(statement, parameters)
        self._is_plain &= statement.startswith(_OF_ROWS)
        return self._run(statement, parameters)

    def _run(self, statement: str, parameters: Sequence[Any] = ()) -> Result:
        try:
            cursor = self.connection.execute(statement, parameters and _bound(parameters))
            return Result([each[0] for each in cursor.description or ()], cursor.fetchall())
        except _FAILURES as error:
            raise self._translated(error) from None

    def load(self, table: str, columns: str, rows: Sequence[Sequence[Any]]) -> None:
        statement = f"INSERT INTO {table} ({columns}) VALUES ({', '.join('?' * len(rows[0]))})"
        try:
            self.connection.execute("PRAGMA defer_foreign_keys = ON")
            self.connection.executemany(statement, map(_bound, rows))
        except _FAILURES as error:
            raise self._translated(error) from None

    def script(self, statements: str) -> None:
        if self._idle:
            with self._woken():
                return self.script(statements)
        self._is_plain = False
        return run_script(self.connection, statements, self._translated)

    def unchanged_since(self, table: str) -> object | None:
        untouched, changes = self._untouched
        if self._image and self._is_plain and not self._folder and changes == self.connection.total_changes:
            return self._image.identity if table in untouched else None
        return None

    def has_written(self) -> bool:
        return self.connection.total_changes != self._changes_before

    def schema(self) -> Schema:
        try:
            return read_schema(self.connection)
        except sqlite3.Error as error:
            raise InputError(f"its tables cannot be read ({error}).") from None

    def watch_deletes(self, tables: Collection[str]) -> set[tuple[str, Any]]:
        assert self._image
        # Nothing can watch the connections of others.
        return set() if self._idle else watch_deletes(self.connection, [self._image.schema[name] for name in tables])

    def watch_chance(self) -> set[str]:
        return watch_chance(self.connection)

    def move_counters(self, jumps: Mapping[Place, int]) -> None:
        assert self._image
        self._is_plain = False
        with self._woken() if self._idle else contextlib.nullcontext():
            move_counters(
                self.connection, [(self._image.schema[table], name, jump) for (table, name), jump in jumps.items()]
            )

    def shift_times(self, by: timedelta, days: timedelta) -> None:
        assert self._image
        shift_times(self.connection, self._image.schema.values(), by, days)

    def delta(self, skip: Collection[str]) -> Delta:
        assert self._image
        if self._shared and self._folder:
            path = self._folder.path / FILE
            if shutil.disk_usage(self._folder.path.parent).free < _LEAST_FREE_BYTES:
                raise Fault(
                    "harness", f"The disk that holds {path.parent.parent} is full, so writes may have been lost."
                )
            if not path.is_file() or not os.access(path, os.R_OK):
                return Delta(damage="its file is gone or may not be read")
        try:
            if not self._folder and self._image.pages:
                return self._delta_in_memory(self._image, self._image.pages, skip)
            with self._reopened(read_only=True) if self._idle else contextlib.nullcontext(True) as is_the_file:
                return self._image.delta(self.connection, skip, self._file if is_the_file else None)
        except sqlite3.Error as error:
            # The image was read by the same statements, so only what was done to the copy can make them wrong.
            if error_code(error) in _DAMAGE:
                return Delta(damage=str(error))
            raise self._translated(error) from None

    def _delta_in_memory(self, image: Baseline, pages: Pages, skip: Collection[str]) -> Delta:
        """While its bytes are as they were at the last reading, so is the answer."""
        try:
            touched = pages.touched_in(self.connection.serialize())
        except sqlite3.Error:
            # Reading it says what is wrong.
            return image.delta(self.connection, skip)
        untouched = pages.untouched(touched)
        self._untouched = untouched, self.connection.total_changes
        if self._last_read and self._last_read[:2] == (touched, set(skip)):
            return self._last_read[2].copy()
        delta = image.delta(self.connection, skip, untouched=untouched)
        self._last_read = (touched, set(skip), delta.copy()) if len(touched.added) <= LARGEST_IN_MEMORY else None
        return delta

    def url(self) -> str:
        if self._folder is None:
            self._folder = written(self.connection)
            self.connection.close()
            self.connection = connect(self._folder.path / FILE)
        if not self._shared:
            # So that a transaction which the agent leaves open neither blocks our reading nor shows in it.
            self.execute("PRAGMA journal_mode = WAL")
            self._shared = True
            self._rest()
        return f"sqlite:///{self._folder.path / FILE}"

    @contextlib.contextmanager
    def lent(self) -> Iterator[str]:
        self._folder = self._folder or written(self.connection)
        self.connection.close()
        yield f"sqlite:///{self._folder.path / FILE}"
        try:
            self.connection = connect(self._folder.path / FILE)
            self.connection.execute("PRAGMA journal_mode = DELETE")
        except sqlite3.Error as error:
            raise InputError(f"its database cannot be read ({error}).") from None

    def contents(self) -> object:
        return contents_of(self.connection)

    def save(self, file: Path) -> bool:
        with contextlib.suppress(sqlite3.Error), contextlib.closing(connect(file)) as saved:
            self.connection.backup(saved)
            return True
        return False

    def restore(self, file: Path) -> None:
        with self.lent() as url:
            shutil.copyfile(file, url.removeprefix("sqlite:///"))

    def activity(self) -> object | None:
        ours = self._file.descriptor if self._file else None
        return (self._shared and self._folder and is_open(self._folder.path / FILE, ours)) or None

    def can_fork(self) -> bool:
        return not self._shared and not self.execute("SELECT 1 FROM temp.sqlite_master").rows

    def fork(self) -> "SqliteCopy":
        folder = Folder() if self._folder else None
        connection, original = connect(folder.path / FILE if folder else ":memory:"), self._image and self._image.file
        file = WorkingFile(folder, original, is_exact=False) if folder and original else None
        fork = SqliteCopy(self._image, connection, folder, file)
        fork._is_plain = self._is_plain
        try:
            self.connection.backup(fork.connection)
        except sqlite3.Error as error:
            fork.close()
            raise self._translated(error) from None
        return fork

    def freeze(self, schema: Schema) -> SqliteImage:
        image = SqliteImage(schema, self.connection, self._folder, self._image)
        if image.file:
            self._folder = self._file = None
        self.close()
        return image

    def interrupt(self) -> None:
        with self._closing, contextlib.suppress(sqlite3.Error):
            self.connection.interrupt()

    def close(self) -> None:
        file, self._file = self._file, None
        if file and self._image and self._image.file:
            file.release(self._image.file, self.connection, is_shared=self._shared)
        self.connection.close()
        if self._folder:
            self._folder.remove()

    def _translated(self, error: Exception) -> Exception:
        message = str(error)
        if error_code(error) in _OUTAGE:
            # No `SqlError`, which a tool may pass on as a refusal.
            return Fault("harness", f"SQLite cannot use the disk: {message}.")
        if message == "FOREIGN KEY constraint failed" and self.connection.in_transaction:
            with contextlib.suppress(sqlite3.Error):
                if broken := self.connection.execute("PRAGMA foreign_key_check").fetchone():
                    message += f": a row of {broken[0]} refers to one that {broken[2]} does not have"
        # Only the agent's own connection can be holding the lock.
        locked = self._shared and "database is locked" in message
        rejected = isinstance(error, sqlite3.IntegrityError | sqlite3.DataError | OverflowError | UnicodeEncodeError)
        return Violation(message) if rejected or locked else SqlError(message)


def _bound(values: Sequence[Any]) -> Sequence[Any]:
    if _BINDABLE.issuperset(map(type, values)):
        return values
    return [value if type(value) in _BINDABLE else _bindable(value) for value in values]


def _bindable(value: Any) -> Any:
    shown = plain(value)
    return json.dumps(shown, ensure_ascii=False) if isinstance(shown, dict | list) else shown
