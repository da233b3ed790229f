"""The rows that a trial started with. A large world's are read and indexed once, for all the trials that share them."""

import threading
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain
from typing import Any, TypeVar, cast
from weakref import WeakKeyDictionary

from thinkingbox.diff.schema import Schema

T = TypeVar("T")
Read = Callable[[str], Sequence[Mapping[str, Any]]]

_FEWEST_CELLS, _MOST_KEPT = 20_000, 4
"""Fewer are quick to read again, and a suite may have thousands of such starts."""


class Start:
    def __init__(self, schema: Schema) -> None:
        self.schema, self.size = schema, 0
        self.read: Read | None = None
        self.lock = threading.Lock()
        self._known: dict[Hashable, Any] = {}

    def once(self, key: Hashable, make: Callable[[], T]) -> T:
        if key not in self._known:
            self._known[key] = make()
        return cast(T, self._known[key])

    def cells(self, table: str) -> list[Any]:
        """Row after row."""

        def read() -> list[Any]:
            assert self.read
            columns = self.schema[table].columns
            found = list(chain.from_iterable(map(row.get, columns) for row in self.read(table)))
            self.size += len(found)
            return found

        return self.once(table, read)

    def column(self, table: str, name: str) -> list[Any]:
        columns = list(self.schema[table].columns)
        return self.cells(table)[columns.index(name) :: len(columns)]

    def row(self, table: str, at: int) -> dict[str, Any]:
        width = len(columns := self.schema[table].columns)
        return dict(zip(columns, self.cells(table)[at * width : (at + 1) * width], strict=True))


_kept: WeakKeyDictionary[object, Start] = WeakKeyDictionary()
_keeping = threading.Lock()


@contextmanager
def start_of(origin: object | None, schema: Schema, read: Read) -> Iterator[Start]:
    """Trials with the same `origin` take turns, and each reads only what none before it has."""
    with _keeping:
        start = Start(schema) if origin is None else _kept.setdefault(origin, Start(schema))
    with start.lock:
        start.read = read
        try:
            yield start
        finally:
            start.read = None
            with _keeping:
                if origin is not None:
                    _kept.pop(origin, None)
                if origin is not None and start.size >= _FEWEST_CELLS:
                    _kept[origin] = start
                    for old in [each for each, kept in _kept.items() if kept.size >= _FEWEST_CELLS][:-_MOST_KEPT]:
                        del _kept[old]
