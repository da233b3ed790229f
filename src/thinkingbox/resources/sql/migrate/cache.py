"""Templates that earlier runs built. One is used only while all that it was built from is as it was."""

import fcntl
import hashlib
import json
import os
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from thinkingbox.core.paths import cache_dir
from thinkingbox.diff.clock import DAY, read_time, real_time
from thinkingbox.processes.binding.inputs import state_of
from thinkingbox.resources.sql.engine import Copy
from thinkingbox.resources.sql.errors import SqlError
from thinkingbox.resources.sql.migrate.commands import Built, CacheUnusable
from thinkingbox.resources.sql.migrate.running import Input

FRESH_SECONDS = 3600
"""The clock is an input too: a seed may say "a month ago"."""
_TIMELY_SECONDS = 60
"""For rows that hold a time near the present. It is long enough for the processes of one run to share a build."""
_NEAR_SECONDS = 2 * DAY
_MOST_ROWS = 100_000
_TIME = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d|(?<![\w.])\d{10}(?:\d{3})*(?!\w)")
_HISTORY = re.compile(r"(?i)migration|schema_history|changelog|db_version")

_SWEPT_AFTER_SECONDS = 86_400


class Entry:
    """Held by one process at a time, so that the others wait for its result."""

    def __init__(self, stem: Path) -> None:
        self._data, self._facts = stem.with_suffix(".data"), stem.with_suffix(".json")
        self._unusable = stem.with_suffix(".unusable")
        self._began = real_time()

    def restore(self, copy: Copy, conditions: str) -> Built | None:
        """If it is still good, fill the copy from it."""
        try:
            facts = json.loads(self._facts.read_bytes())
            is_good = (
                facts["conditions"] == conditions
                and facts["began"] <= real_time() < facts["until"]
                and all(state_of(use, path) == state for use, path, state in facts["inputs"])
                and facts["digest"] == self._digest()
            )
            built = Built(*facts["built"])
        except (OSError, ValueError, KeyError, TypeError):
            return None
        if not is_good:
            return None
        try:
            copy.restore(self._data)
        except SqlError:
            # Not every dump loads: a constraint may depend on another table's rows.
            self._facts.replace(self._unusable)
            raise CacheUnusable from None
        return built

    def save(
        self, copy: Copy, conditions: str, inputs: Sequence[Input], built: Built, *, may_read_clock: bool = True
    ) -> None:
        with suppress(OSError):
            self._data.unlink(missing_ok=True)
            if not self._unusable.exists() and copy.save(self._data):
                facts = {"conditions": conditions, "began": self._began, "digest": self._digest()}
                is_timely = may_read_clock and _is_timely(copy)
                facts["until"] = real_time() + _TIMELY_SECONDS if is_timely else self._began + FRESH_SECONDS
                self._facts.write_text(json.dumps(facts | {"inputs": inputs, "built": built}))

    def _digest(self) -> str:
        with self._data.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()


def _is_timely(copy: Copy) -> bool:
    """Whether a seed may have said "expires in ten minutes". When a migration was applied is no such time."""
    now = real_time()
    for table in copy.schema().values():
        if table.is_view or _HISTORY.search(table.name):
            continue
        try:
            rows = copy.execute(f"SELECT * FROM {table.sql} LIMIT {_MOST_ROWS}").rows
        except SqlError:
            return True
        times = (read_time(text) for row in rows for cell in row for text in _TIME.findall(str(cell)))
        if len(rows) == _MOST_ROWS or any(each and abs(each.seconds - now) < _NEAR_SECONDS for each in times):
            return True
    return False


@contextmanager
def entry_for(key: str) -> Iterator[Entry | None]:
    """None where there can be no cache."""
    with ExitStack() as held:
        try:
            (folder := cache_dir("templates")).mkdir(0o700, parents=True, exist_ok=True)
            lock = held.enter_context((folder / f"{key}.lock").open("w"))
            fcntl.flock(lock, fcntl.LOCK_EX)
            # A fork would otherwise keep it.
            held.callback(fcntl.flock, lock, fcntl.LOCK_UN)
            _sweep(folder, key)
            entry = Entry(folder.absolute() / key)
        except OSError:
            entry = None
        yield entry


def _sweep(folder: Path, key: str) -> None:
    """A lock's time is that of its entry's last use."""
    for lock in folder.glob("*.lock"):
        with suppress(OSError):
            if lock.stem != key and time.time() - lock.stat().st_mtime > _SWEPT_AFTER_SECONDS:
                for suffix in (".json", ".data", ".unusable", ".lock"):
                    with suppress(FileNotFoundError):
                        os.remove(lock.with_suffix(suffix))
