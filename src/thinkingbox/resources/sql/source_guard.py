"""Keeps trials from writing to the user's own database, and stops the run if something does so all the same."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from thinkingbox.core.errors import Fault
from thinkingbox.resources.sql.engine import Source

log = logging.getLogger(__name__)

_ADVICE = "An agent must connect to `turn.database_url`, and a tool must use `world`."


class SourceGuard:
    def __init__(self, source: Source) -> None:
        self.source = source
        self._lock = threading.Lock()
        self._runs = 0
        self._refused: list[str] = []
        self._damage: str | None = None
        """Once set it stays, so that no later run starts from what was left."""

    @contextmanager
    def watching(self) -> Iterator[None]:
        """For the length of a run."""
        with self._lock:
            self._runs += 1
        try:
            with self.source.write_locked(self._refused):
                yield
        finally:
            if not self._damage:
                with suppress(Fault):
                    self.check()
                if self._damage:
                    log.error("%s", self._damage)
            with self._lock:
                self._runs -= 1
                if not self._runs:
                    self._refused.clear()

    def check(self) -> None:
        if not self._damage and self.source.has_changed():
            self._damage = (
                f"{self.source.name} changed during the run, so there is no verdict. {_ADVICE} If the change was "
                f"not theirs, run again. {self.source.keep()}"
            )
        if self._damage:
            raise Fault("harness", self._damage, fatal=True)
        if self._refused:
            problem = f"Something in this process tried to write to {self.source.name} ({self._refused[0]})"
            raise Fault("harness", f"{problem}, and was stopped. The database is as it was. {_ADVICE}", fatal=True)

    def is_outdated(self) -> bool:
        """Whether it has changed while no run was going on."""
        return not self._runs and not self._damage and self.source.has_changed()
