"""What the kit needs from a database engine: frozen images, and private copies of them."""

import hashlib
import itertools
import secrets
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from datetime import timedelta
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from thinkingbox.diff.delta import Cells, Definitions, Delta
from thinkingbox.diff.schema import Place, Schema
from thinkingbox.resources.sql.schema import Syntax


class Result(NamedTuple):
    names: list[str]
    rows: list[Cells]
    new_key: int | None = None
    """That which an insert was given, where a write cannot return its rows."""


class Copy(Protocol):
    """Used by one thread at a time, but for `interrupt`. Statements mark parameters with `?`, and raise `SqlError`."""

    syntax: Syntax
    version: str
    """The engine and its version. What one has saved, another may not restore."""

    def transaction(self, *, read_only: bool = False, for_tool: bool = False) -> AbstractContextManager[None]:
        """A tool may run the agent's SQL, so it reaches no other database."""

    def execute(self, statement: str, parameters: Sequence[Any] = ()) -> Result: ...

    def load(self, table: str, columns: str, rows: Sequence[Sequence[Any]]) -> None:
        """Insert seed rows. The table and the list of columns are spelt as in a statement."""

    def script(self, statements: str) -> None:
        """Outside any transaction."""

    def unchanged_since(self, table: str) -> object | None:
        """If a query of the table is known to answer as in a new copy, what stands for their image.

        On a server, finding out would cost more than the query.
        """
        return None

    def has_written(self) -> bool:
        """In the transaction that is open."""

    def schema(self) -> Schema: ...

    def watch_deletes(self, tables: Collection[str]) -> set[tuple[str, Any]]:
        """A set that will gain the table and key of each deleted row whose key may be used again. No server's is."""
        return set()

    def watch_chance(self) -> set[str] | None:
        """A set that will gain each function that reads the clock or draws a random value. A server cannot tell."""
        return None

    def move_counters(self, jumps: Mapping[Place, int]) -> None:
        """Where it can, make the next value of each of these generated columns so much higher."""

    def shift_times(self, by: timedelta, days: timedelta) -> None:
        """Move every time `by` so much, and every date by `days`, in each table that lets it be done."""

    def delta(self, skip: Collection[str]) -> Delta:
        """What has been committed, by any connection, to tables other than these."""

    def url(self) -> str:
        """Let others connect."""

    def lent(self) -> AbstractContextManager[str]:
        """While the world is built: a URL for a program that has exited by the end."""

    def contents(self) -> object:
        """Equal at two times if no row or definition has changed between them."""

    def save(self, file: Path) -> bool:
        """Write the whole database to the file, if `restore` could make the same one from it."""

    def restore(self, file: Path) -> None:
        """Into an empty database."""

    def activity(self) -> object | None:
        """None unless one of them is connected."""

    def can_fork(self) -> bool:
        """Whether `fork` would take all that it now holds."""

    def fork(self) -> "Copy":
        """Another copy of the same image, with what has been committed to this one, and its counters."""

    def freeze(self, schema: Schema) -> "Image":
        """The copy can only be closed afterwards, which leaves the image as it is."""

    def interrupt(self) -> None: ...

    def close(self) -> None: ...


class Image(Protocol):
    """Never changes. Its storage is freed when nothing refers to it."""

    schema: Schema
    size: int
    definitions: Definitions
    clock_ahead: float
    """How far the engine's clock is ahead of this machine's, in seconds."""
    outside_settings: str
    """A statement that gives our connection the settings that others start with, if those differ."""

    def copy(self) -> Copy: ...


class Source(ABC):
    """A user's own database, of which a copy was taken at the start. It is only ever read."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._looking = threading.Lock()
        self._ticks = itertools.count()
        """Not a clock, which an application's tests may freeze at a later time."""
        self._looked = 0
        self._changed = False
        self._advice = ""

    @property
    @abstractmethod
    def digest(self) -> str:
        """Of the content at the start."""

    @abstractmethod
    def copy(self) -> Copy: ...

    @abstractmethod
    def _keep(self) -> str:
        """Make the first copy outlive us, and say how to restore from it."""

    @abstractmethod
    def _differs(self) -> bool:
        """From the copy taken at the start."""

    def write_locked(self, refused: list[str]) -> AbstractContextManager[None]:
        """Refuse what writes to it that can be refused, and describe each.

        On a server it could be done only by altering the user's database, or by holding up everyone who uses it.
        """
        return nullcontext()

    def has_changed(self) -> bool:
        asked = next(self._ticks)
        with self._looking:
            # One look answers every thread that was waiting when it began.
            if not self._changed and self._looked <= asked:
                began = next(self._ticks)
                self._changed = self._differs()
                self._looked = began
            return self._changed

    def keep(self) -> str:
        with self._looking:
            self._advice = self._advice or self._keep()
            return self._advice


def clock_ahead(read: Callable[[], float]) -> float:
    """Of a server's clock: no more than its answer proves, however long that took."""
    before = time.clock_gettime(time.CLOCK_REALTIME)
    there = read()
    ahead = there - min(max(there, before), time.clock_gettime(time.CLOCK_REALTIME))
    return ahead if abs(ahead) >= 0.2 else 0.0


def signed_name(prefix: str, random_bytes: int = 10) -> str:
    """An unguessable name that ends in its own checksum, so that a sweep can tell it from any name a user chose."""
    return _signed(f"{prefix}_{secrets.token_hex(random_bytes)}")


def is_signed(name: str) -> bool:
    return name == _signed(name.rpartition("_")[0])


def _signed(stem: str) -> str:
    return f"{stem}_{hashlib.sha256(stem.encode(errors='replace')).hexdigest()[:10]}"
