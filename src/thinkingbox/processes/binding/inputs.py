"""What a Python process depended on: each file that it read, looked for or listed, in the state that it was in."""

from __future__ import annotations

import atexit
import contextlib
import functools
import glob
import importlib.util
import os
import stat
import sys
import traceback
from typing import Any

from ..forkserver.inputs import LISTED, READ, SOUGHT, noting_sought_paths
from .hooks import when_imported
from .trial import Database, current, report

_STARTS_A_PROCESS = ("subprocess.Popen", "os.system", "os.posix_spawn", "os.fork", "os.forkpty", "os.exec", "os.spawn")
_NATIVE_DRIVERS = ("psycopg", "psycopg2", "MySQLdb")
_NATIVE_READERS = ("duckdb", "polars", "pyarrow.csv", "pyarrow.dataset", "pyarrow.parquet")
"""These open connections and files with no audit event, which only a guard can see."""
_stat = os.stat


def state_of(use: str, path: str) -> str | None:
    try:
        if use == LISTED:
            return "/".join(sorted(name for name in os.listdir(path) if not _is_a_cache(name)))
        found = _stat(path)
    except (OSError, ValueError):
        return None
    if use == SOUGHT or stat.S_ISDIR(found.st_mode):
        return str(stat.S_IFMT(found.st_mode))
    # Unlike the time of modification, that of change cannot be put back by a copy or an archive. But it also
    # moves whenever uv links an installed file into another environment.
    is_linked = found.st_nlink > 1 and "/site-packages/" in path
    return f"{found.st_ino} {found.st_size} {found.st_mtime_ns} {is_linked or found.st_ctime_ns}"


def _is_a_cache(name: str) -> bool:
    return name in ("__pycache__", ".thinkingbox") or (name.startswith(".") and name.endswith("_cache"))


class Inputs:
    def __init__(self, report_file: str, database: Database | None = None) -> None:
        self._database = database or (trial.database if (trial := current()) else None)
        own = [report_file, *(each.name for each in [self._database] if each and each.engine == "sqlite")]
        self._ignored = ("/proc/", "/sys/", "/dev/", *map(os.path.dirname, own))
        self._states: dict[tuple[str, str], str | None] = {}
        self._made: set[str] = set()
        self._is_complete = True
        """False once it has depended on something that cannot be watched."""

    def watch(self) -> None:
        report({"started_as": [sys.executable, *getattr(sys, "argv", [])[:1]]})
        self._note(READ, sys.executable)
        for folder in sys.path:
            self._note(LISTED, folder)
            for path in glob.glob(os.path.join(glob.escape(folder), "*.pth")):
                self._note(READ, path)
        self._noting = noting_sought_paths(lambda path: self._note(SOUGHT, path))
        self._noting.__enter__()
        sys.addaudithook(self._audit)
        when_imported(dict.fromkeys(_NATIVE_DRIVERS, self._watch_driver))
        atexit.register(self._report)

    def _watch_driver(self, driver: Any) -> None:
        original = driver.connect

        @functools.wraps(original)
        def connect(*args: Any, **options: Any) -> Any:
            self._is_complete &= bool(self._database and self._database.name in repr((args, options)))
            return original(*args, **options)

        driver.connect = connect

    def states(self) -> list[tuple[str, str, str | None]]:
        return [(*key, state) for key, state in list(self._states.items())]

    def _report(self) -> None:
        is_complete = self._is_complete and sys.modules.keys().isdisjoint(_NATIVE_READERS)
        report({"inputs": self.states(), "is_complete": is_complete})

    def note_open(self, path: Any, flags: int) -> None:
        if flags & (os.O_TRUNC | os.O_EXCL):
            self._made.add(os.path.abspath(os.fsdecode(path)))
        elif not flags & os.O_WRONLY:
            self._note(LISTED if flags & os.O_DIRECTORY else READ, path)

    def _note(self, use: str, target: Any) -> None:
        if not isinstance(target, (str, bytes, os.PathLike)):
            return
        path = os.path.abspath(os.fsdecode(target))
        if path.endswith(".pyc"):
            with contextlib.suppress(ValueError):
                path = importlib.util.source_from_cache(path)
        is_ignored = path in self._made or path.startswith(self._ignored) or "/__pycache__" in path
        if (use, path) not in self._states and not is_ignored:
            # Listing a folder brings us back here.
            self._states[use, path] = None
            self._states[use, path] = state_of(use, path)

    def _audit(self, event: str, args: tuple[Any, ...]) -> None:
        if event == "open" and not isinstance(args[0], int):
            self.note_open(args[0], args[2] or 0)
        elif event in ("os.listdir", "os.scandir"):
            self._note(LISTED, args[0] or ".")
        elif event == "import":
            self._note(READ, args[1])
        elif event == "sqlite3.connect" and os.fsdecode(args[0]) not in ("", ":memory:"):
            self._is_complete &= bool(self._database and self._database.name in os.fsdecode(args[0]))
        elif event == "socket.connect":
            self._is_complete &= bool(self._database and args[1][1:2] == (self._database.port,))
        elif event in _STARTS_A_PROCESS:
            callers = {frame.f_globals.get("__name__") for frame, _ in traceback.walk_stack(sys._getframe())}
            # These two only ask the system about itself.
            self._is_complete &= bool(callers & {"ctypes.util", "platform"})
