"""The report of files that are still being written. The page asks for itself again, without the chunks that it has."""

import logging
import uuid
from collections.abc import Sequence
from pathlib import Path
from typing import IO

from thinkingbox.analysis.diagnosis import Diagnosis
from thinkingbox.core.errors import ThinkingBoxError
from thinkingbox.report.page import names_of, render
from thinkingbox.report.runs import Cell, Run
from thinkingbox.report.store import Store
from thinkingbox.report.trials import trial_view
from thinkingbox.results.explanations import folder_of
from thinkingbox.results.following import Follower
from thinkingbox.results.in_flight import is_running, read_in_flight, sizes_in_flight

log = logging.getLogger(__name__)


class _Followed:
    def __init__(self, name: str, path: Path, store: Store) -> None:
        self._path, self._store = path, store
        self._follower, self.run = Follower(path), Run(name, path, store)
        self._in_flight: dict[tuple[Path, int], Cell | None] = {}
        self._explained = self._explanations()

    def update(self) -> bool:
        """Whether anything changed. Trials in flight are read first, so none that ends meanwhile is missed."""
        before, in_flight = self.run.in_flight, self._read_in_flight()
        explained, self._explained = self._explained, self._explanations()
        if has_changed := self._follower.has_changed() or explained != self._explained:
            said = self.run.problem
            try:
                if explained != self._explained or not self._follower.only_grew():
                    self._follower = Follower(self._path)
                    self.run = Run(self.run.name, self._path, self._store)
                self.run.problem = ""
                self.run.add(self._follower.new_trials())
            except (ThinkingBoxError, OSError) as error:
                self.run.problem = str(error)
                if self.run.problem != said:
                    log.warning("%s", error)
        self.run.in_flight = in_flight
        return has_changed or in_flight != before

    def _explanations(self) -> dict[Path, int]:
        return {path: path.stat().st_mtime_ns for path in folder_of(self._path).glob("*.json")}

    def _read_in_flight(self) -> list[Cell] | None:
        if not is_running(self._path):
            return None
        self._in_flight = {
            each: self._in_flight.get(each) or self._cell(each[0]) for each in sizes_in_flight(self._path)
        }
        return list(filter(None, self._in_flight.values()))

    def _cell(self, path: Path) -> Cell | None:
        trial = read_in_flight(path)
        return Cell.of(trial, self._store.add(trial_view(trial, Diagnosis(), self._store))) if trial else None


class LiveReport:
    def __init__(self, paths: Sequence[Path], spool: IO[bytes]) -> None:
        self._store = Store(spool)
        self._files = [_Followed(name, path, self._store) for name, path in zip(names_of(paths), paths, strict=True)]
        self._session, self._changes = uuid.uuid4().hex, 0

    def page(self, version: str = "", chunks: int = 0) -> bytes | None:
        """For a reader who has that version, with so many chunks. None if nothing has changed since."""
        self._changes += sum(each.update() for each in self._files)
        now = f"{self._session}.{self._changes}"
        if version == now:
            return None
        known = chunks if version.startswith(self._session) else 0
        return b"".join(render([each.run for each in self._files], self._store, live=now, first_chunk=known))
