"""Adds a line to the run's log for each file, folder and variable that this process uses.

A `sitecustomize` runs this file in the program's own interpreter, so it imports only what Python 3.9 has loaded by
then. An audit hook would see more, but is called for every `id()`, which makes a deep copy several times as dear.
"""

from __future__ import annotations

import builtins
import io
import os
import sys
from _collections_abc import Callable

LOG = "TB_READS"
"""The log's path and inode."""
READER = "TB_READS_BY"
"""Set for a process whose files are to be told from the rest."""
READ, WROTE, LISTED, VARIABLE, LIBRARIES = "read", "wrote", "listed", "variable", "libraries"

_OURS = os.path.join(os.path.abspath(__file__).rsplit(os.sep, 3)[0], "")
_STANDARD = ("<frozen", os.path.join(os.path.dirname(os.__file__), ""))
_LIBRARIES = ("/site-packages", "/dist-packages")
_NOT_DATA = ("/proc/", "/sys/", "/dev/", *_STANDARD)
_stat = os.stat


class _Spy:
    """Unlike a function, it is not bound when a class keeps it, and it is found in `os.supports_fd` and the like."""

    def __init__(self, original: Callable[..., object], note: Callable[..., None]) -> None:
        self.__wrapped__, self.__module__, self._note = original, original.__module__, note

    def __call__(self, /, *args: object, **options: object) -> object:
        # Importing `contextlib` would slow every start.
        try:  # noqa: SIM105
            self._note(*args, **options)
        except Exception:
            pass
        try:
            return self.__wrapped__(*args, **options)
        except BaseException as error:
            # A traceback's last frame says whose fault it is.
            error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next
            raise

    def __eq__(self, other: object) -> bool:
        return other is self or other is self.__wrapped__

    def __hash__(self) -> int:
        return hash(self.__wrapped__)

    def __getattr__(self, name: str) -> object:
        return getattr(object.__getattribute__(self, "__wrapped__"), name)

    def __reduce__(self) -> str:
        return self.__wrapped__.__name__


def _is_library(path: str) -> bool:
    return _LIBRARIES[0] in path or _LIBRARIES[1] in path


def _caller() -> str:
    """The file of the nearest frame outside the standard library."""
    frame = sys._getframe(1)
    while (file := frame.f_code.co_filename) == __file__ or (file.startswith(_STANDARD) and not _is_library(file)):
        if frame.f_back is None:
            break
        frame = frame.f_back
    return file


class Spies:
    def __init__(self, log: int, reader: str = "") -> None:
        self._log, self._inode, self._reader = log, str(_stat(log).st_ino), reader
        self._said: set[tuple[str, str, str]] = set()

    def install(self) -> Callable[[], None]:
        """Returns what takes them out again."""
        look_up = type(os.environ).__getitem__

        def asked(mapping: os._Environ[str], name: str) -> str:
            self._asking(name)
            return look_up(mapping, name)

        opening = _Spy(io.open, self._opening)
        spies: list[tuple[object, str, object]] = [
            (io, "open", opening),
            (builtins, "open", opening if builtins.open is io.open else _Spy(builtins.open, self._opening)),
            *((os, name, _Spy(getattr(os, name), self._listing)) for name in ("listdir", "scandir")),
            *((os, name, _Spy(getattr(os, name), self._moving)) for name in ("rename", "replace")),
            (type(os.environ), "__getitem__", asked),
        ]
        originals = [getattr(owner, name) for owner, name, _ in spies]
        for each in spies:
            setattr(*each)

        def remove() -> None:
            for (owner, name, spy), original in zip(spies, originals):  # noqa: B905
                if getattr(owner, name) is spy:
                    setattr(owner, name, original)

        return remove

    def forget(self) -> None:
        """A new run has to be told everything."""
        self._said.clear()

    def say(self, kind: str, name: str, stamp: str = "") -> None:
        if (kind, name, stamp) not in self._said:
            self._said.add((kind, name, stamp))
            try:
                # A program that has closed every descriptor may have a file of its own under this number.
                if _has_inode(self._log, self._inode):
                    os.write(self._log, f"{(kind, name, stamp, self._reader)!a}\n".encode())
            except OSError:
                pass

    def _opening(self, file: str, mode: str = "r", *_: object, **__: object) -> None:
        path = os.path.abspath(os.fsdecode(file))
        if path.startswith(_NOT_DATA) or path.endswith((".py", ".pyc")) or _is_library(path):
            return
        if not _caller().startswith(_OURS):
            self.say(*((WROTE, path) if mode.strip("rbt") else (READ, path, stamp_of(_stat(path)))))

    def _moving(self, src: str, dst: str, **_: object) -> None:
        self._opening(dst, "w")

    def _listing(self, path: str = ".") -> None:
        """Libraries look all over the working directory."""
        if not (caller := _caller()).startswith(_OURS) and not _is_library(caller):
            self.say(LISTED, os.path.abspath(os.fsdecode(path)))

    def _asking(self, name: str) -> None:
        """Only if the user's code spells the name: copying the environment asks for every one."""
        frame, file = sys._getframe(1), ""
        for _ in range(6):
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


def _has_inode(file: int | str, inode: str) -> bool:
    try:
        return str(_stat(file).st_ino) == inode
    except OSError:
        return False


def join_the_run() -> None:
    """By the inherited descriptor, or else through /proc, which a process in a user namespace may not follow."""
    path, _, inode = os.environ.get(LOG, "0").partition(" ")
    if not _has_inode(log := int(os.path.basename(path)), inode):
        # The run may be over, and its process id another's.
        if not (_has_inode(path, inode) and os.access(path, os.W_OK)):
            return
        log = os.open(path, os.O_WRONLY | os.O_APPEND)
    spies = Spies(log, os.environ.get(READER, ""))
    for folder in library_folders():
        spies.say(LIBRARIES, folder)
    spies.install()
