"""Adds a line to the run's log for each file, folder and variable that this process uses.

Files are seen by an audit hook: programs pickle, fake and inspect `open` and its like, and would notice a stand-in.
It calls `posix` and not `os`, which tests and gevent patch. A `sitecustomize` runs this file in the program's own
interpreter, so it imports only what Python 3.9 has loaded by then.
"""

from __future__ import annotations

import os
import posix
import sys
from _collections_abc import Callable

LOG = "TB_READS"
"""The log's path and identity."""
READER = "TB_READS_BY"
"""Set for a process whose files are to be told from the rest."""
READ, WROTE, LISTED, VARIABLE, LIBRARIES = "read", "wrote", "listed", "variable", "libraries"

_OURS = os.path.join(os.path.abspath(__file__).rsplit(os.sep, 3)[0], "")
_STANDARD = ("<frozen", os.path.join(os.path.dirname(os.__file__), ""))
_LIBRARIES = ("/site-packages", "/dist-packages")
_NOT_DATA = ("/proc/", "/sys/", "/dev/", *_STANDARD)


def _is_library(path: str) -> bool:
    return _LIBRARIES[0] in path or _LIBRARIES[1] in path


def _absolute(file: str | bytes) -> str:
    file = posix.fspath(file)
    path = file.decode(sys.getfilesystemencoding(), "surrogateescape") if isinstance(file, bytes) else file
    return path if path.startswith("/") else f"{posix.getcwd()}/{path}"


def _caller() -> str:
    """The file of the nearest frame outside the standard library. What an import looks through counts as ours."""
    frame = sys._getframe(1)
    while (file := frame.f_code.co_filename) == __file__ or (file.startswith(_STANDARD) and not _is_library(file)):
        if "/importlib/metadata" in file or frame.f_code.co_name == "_fill_cache":
            return _OURS
        if frame.f_back is None:
            break
        frame = frame.f_back
    return file


class Spies:
    """They say nothing until they are turned on."""

    def __init__(self, reader: str = "") -> None:
        self._log, self._identity, self._reader = -1, "", reader
        self._said: set[tuple[str, str, str]] = set()
        notes: dict[str, Callable[..., None]] = {}

        def hear(event: str, args: tuple[object, ...]) -> None:
            if event in notes:
                # Importing `contextlib` would slow every start.
                try:  # noqa: SIM105
                    notes[event](*args)
                except Exception:
                    pass

        self._notes = notes
        sys.addaudithook(hear)

    def turn_on(self, log: int) -> Callable[[], None]:
        """A new run has to be told everything again. Returns what turns them off, though the hook stays."""
        self._log, self._identity, self._said = log, identity_of(log), set()
        if self._notes:
            return lambda: None
        self._notes.update({"open": self._opening, "os.rename": self._moving})
        self._notes.update({"os.listdir": self._listing, "os.scandir": self._listing})
        environment = os._Environ
        look_up = environment.__getitem__

        def asked(mapping: os._Environ[str], name: str) -> str:
            try:  # noqa: SIM105
                self._asking(name)
            except Exception:
                pass
            return look_up(mapping, name)

        def turn_off() -> None:
            self._notes.clear()
            if environment.__getitem__ is asked:
                environment.__getitem__ = look_up  # type: ignore[method-assign]

        environment.__getitem__ = asked  # type: ignore[assignment]
        return turn_off

    def say(self, kind: str, name: str, stamp: str = "") -> None:
        if (kind, name, stamp) not in self._said:
            self._said.add((kind, name, stamp))
            # A program that has closed every descriptor may have a file of its own under this number.
            if identity_of(self._log) == self._identity:
                posix.write(self._log, f"{(kind, name, stamp, self._reader)!a}\n".encode())

    def _opening(self, file: str, mode: str | None, flags: int) -> None:
        path, writes = _absolute(file), flags & (posix.O_WRONLY | posix.O_RDWR)
        if path.startswith(_NOT_DATA) or path.endswith((".py", ".pyc")) or "/__pycache__/" in path or _is_library(path):
            return
        # Only `os.open` gives no mode, and its path may be from another folder's descriptor.
        if (writes or mode) and not _caller().startswith(_OURS):
            self.say(*((WROTE, path) if writes else (READ, path, stamp_of(posix.stat(path)))))

    def _moving(self, _: str, destination: str, *__: object) -> None:
        self._opening(destination, None, posix.O_WRONLY)

    def _listing(self, path: str | None) -> None:
        """Libraries look all over the working directory."""
        if not (caller := _caller()).startswith(_OURS) and not _is_library(caller):
            self.say(LISTED, _absolute(path or "."))

    def _asking(self, name: str) -> None:
        """Only if the user's code spells the name: copying the environment asks for every one."""
        frame, file = sys._getframe(1), ""
        for _ in range(6 if self._notes else 0):
            if not (frame := frame.f_back):  # type: ignore[assignment]
                return
            if name in frame.f_code.co_consts:
                file = frame.f_code.co_filename
                break
        if file and not file.startswith((_OURS, *_STANDARD)) and not _is_library(file):
            self.say(VARIABLE, str(name))


def stamp_of(file: os.stat_result) -> str:
    return f"{file.st_size} {file.st_mtime_ns}"


def library_folders() -> list[str]:
    return [os.path.abspath(each) for each in sys.path if each.endswith(_LIBRARIES)]


def identity_of(file: int | str) -> str:
    try:
        found = posix.stat(file)
    except OSError:
        return "gone"
    return f"{found.st_dev}:{found.st_ino}"


def join_the_run() -> None:
    """By the inherited descriptor, or else through /proc, which a process in a user namespace may not follow."""
    path, _, identity = os.environ.get(LOG, "0").partition(" ")
    if identity_of(log := int(os.path.basename(path))) != identity:
        # The run may be over, and its process id another's.
        if identity_of(path) != identity:
            return
        log = os.open(path, os.O_WRONLY | os.O_APPEND)
    spies = Spies(os.environ.get(READER, ""))
    spies.turn_on(log)
    for folder in library_folders():
        spies.say(LIBRARIES, folder)
