"""A result file that is still being written, read a little further each time."""

import os
from collections.abc import Iterator
from pathlib import Path

from thinkingbox.core.errors import InputError
from thinkingbox.core.trial import Trial
from thinkingbox.results.reader import RECORD_START, read_numbered, trial_in_line
from thinkingbox.results.records import LONGEST_LINE


class Follower:
    """A run only appends, until it resumes or ends and replaces the file. Other programs' files are read whole."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._seen: tuple[int, int, int] | None = None
        self._offset = self._lines = 0
        self._last_line = b""

    def has_changed(self) -> bool:
        return self._stamp() != self._seen

    def only_grew(self) -> bool:
        """Whether all that was read is still there."""
        if not self._seen:
            return True
        try:
            with self._path.open("rb") as file:
                last = os.pread(file.fileno(), len(self._last_line), self._offset - len(self._last_line))
                return bool(last) and last == self._last_line and os.fstat(file.fileno()).st_ino == self._seen[0]
        except OSError:
            return False

    def new_trials(self) -> Iterator[tuple[int, Trial]]:
        """With their line numbers. One that is half written, or that the caller raised at, comes again next time."""
        self._seen = self._stamp()
        if not self._seen:
            return
        with self._path.open("rb") as file:
            if not file.peek().startswith(RECORD_START.encode()):
                yield from read_numbered(self._path)
                return
            file.seek(self._offset)
            while line := file.readline(LONGEST_LINE + 2):
                try:
                    trial = trial_in_line(line, self._path, self._lines + 1) if line.strip() else None
                except InputError:
                    if line.endswith(b"\n") or len(line) > LONGEST_LINE:
                        raise
                    return
                if trial:
                    yield self._lines + 1, trial
                self._offset, self._last_line = self._offset + len(line), line
                self._lines += line.endswith(b"\n")

    def _stamp(self) -> tuple[int, int, int] | None:
        try:
            stat = self._path.stat()
        except FileNotFoundError:
            return None
        return stat.st_ino, stat.st_size, stat.st_mtime_ns
