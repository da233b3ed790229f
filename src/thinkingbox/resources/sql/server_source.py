"""What a user's databases on servers have in common, whatever the engine."""

import itertools
import threading
from abc import ABC, abstractmethod
from contextlib import AbstractContextManager, nullcontext


class ServerSource(ABC):
    def __init__(self, name: str) -> None:
        self.name = name
        self._looking = threading.Lock()
        self._ticks = itertools.count()
        """Not a clock, which an application's tests may freeze at a later time."""
        self._looked = 0
        self._changed = False

    @abstractmethod
    def _differs(self) -> bool:
        """From the copy taken at the start."""

    def write_locked(self, refused: list[str]) -> AbstractContextManager[None]:
        """It could be done only by altering the user's database, or by holding up everyone who uses it."""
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
