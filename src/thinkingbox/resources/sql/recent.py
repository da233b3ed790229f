"""What was lately read from an image. The trials of a task ask for much the same."""

import threading
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, Generic, TypeVar

Connection = TypeVar("Connection")
T = TypeVar("T")

_MOST = 512


class RecentReads(Generic[Connection]):
    def __init__(self, connect: Callable[[], AbstractContextManager[Connection]]) -> None:
        self._connect = connect
        self.found: dict[object, Any] = {}
        self._reading = threading.Lock()

    def get(self, key: object, read: Callable[[Connection], T]) -> T:
        with self._reading:
            if key not in self.found:
                with self._connect() as connection:
                    self.found[key] = read(connection)
            found: T = self.found.pop(key)
            self.found[key] = found
            if len(self.found) > _MOST:
                del self.found[next(iter(self.found))]
            return found
