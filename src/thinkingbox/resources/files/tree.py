"""Reading and copying a folder. No symbolic link is followed, and nothing is opened but folders and plain files."""

import hashlib
import logging
import os
import shutil
import stat
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from typing import NamedTuple

from thinkingbox.resources.effects import LONGEST_TEXT, MOST_ROWS, MOST_TEXT, content_of, digest_of

MOST_BYTES = 2 << 30
_DEEPEST = 100
_A_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
_TICK_NS = 50_000_000
"""Writes this close together may leave a file's times the same."""


class TooLarge(Exception):
    pass


class Entry(NamedTuple):
    path: str
    about: os.stat_result
    parent: int
    """Its folder, which is open until the next entry."""
    name: str

    def is_empty(self) -> bool:
        with suppress(FileNotFoundError, NotADirectoryError):
            folder = os.open(self.name, _A_FOLDER, dir_fd=self.parent)
            try:
                return not os.listdir(folder)
            finally:
                os.close(folder)
        return False

    def chunks(self) -> Iterator[bytes]:
        with open(os.open(self.name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=self.parent), "rb") as file:
            if stat.S_ISREG(os.fstat(file.fileno()).st_mode):
                yield from iter(partial(file.read, LONGEST_TEXT), b"")


def walk(root: Path, ignored: Sequence[str] = ()) -> Iterator[Entry]:
    """Parents first. What goes while it is being read is left out."""
    count = size = 0
    for entry in _below(str(root), None, "", ignored):
        count, size = count + 1, size + entry.about.st_size
        if count > MOST_ROWS:
            raise TooLarge(f"over {MOST_ROWS:,} files and folders")
        if size > MOST_BYTES:
            raise TooLarge(f"over {MOST_BYTES >> 30} GB")
        yield entry


def _below(name: str, parent: int | None, prefix: str, ignored: Sequence[str]) -> Iterator[Entry]:
    if prefix.count("/") > _DEEPEST:
        raise TooLarge(f"folders over {_DEEPEST} deep")
    try:
        folder = os.open(name, _A_FOLDER, dir_fd=parent)
    except (FileNotFoundError, NotADirectoryError):
        return
    try:
        for each in sorted(os.listdir(folder)):
            if any(fnmatchcase(prefix + each, pattern) for pattern in ignored):
                continue
            try:
                about = os.stat(each, dir_fd=folder, follow_symlinks=False)
            except FileNotFoundError:
                continue
            yield Entry(prefix + each, about, folder, each)
            if stat.S_ISDIR(about.st_mode):
                yield from _below(each, folder, f"{prefix}{each}/", ignored)
    finally:
        os.close(folder)


class File(NamedTuple):
    content: str
    mode: int | None
    """The permissions of a plain file."""


class Reader:
    """A folder's rows. Reading it again costs only the files that have changed."""

    def __init__(self, root: Path, ignored: Sequence[str]) -> None:
        self._root, self._ignored = root, ignored
        self._known: dict[tuple[object, ...], str] = {}
        self._first_folders: dict[str, bool] | None = None
        """Whether each was empty."""

    def read(self) -> dict[str, File]:
        known: dict[tuple[object, ...], str] = {}
        found: dict[str, File] = {}
        folders, size = {}, 0
        for entry in walk(self._root, self._ignored):
            about = entry.about
            name = os.fsencode(entry.path).decode(errors="backslashreplace")
            if stat.S_ISDIR(about.st_mode):
                folders[entry.path] = entry.is_empty()
                found |= {f"{name}/": File("", None)} if self._is_a_row(entry, folders[entry.path]) else {}
                continue
            version = entry.path, about.st_ino, about.st_size, about.st_mtime_ns, about.st_ctime_ns
            # Some file systems keep only whole seconds.
            is_still = time.time_ns() - about.st_ctime_ns > (_TICK_NS if about.st_ctime_ns % 10**9 else 2 * 10**9)
            with suppress(FileNotFoundError):
                content = self._known[version] if version in self._known else _content(entry)
                mode = stat.S_IMODE(about.st_mode) if stat.S_ISREG(about.st_mode) else None
                found[name] = File(content, mode)
                known |= {version: content} if is_still else {}
                if (size := size + len(content)) > MOST_TEXT:
                    raise TooLarge(f"over {MOST_TEXT >> 20} MB of text")
        self._known = known
        self._first_folders = folders if self._first_folders is None else self._first_folders
        return found

    def _is_a_row(self, folder: Entry, is_empty: bool) -> bool:
        """A folder counts if it was empty at the start, or is new and empty. Of others, the files tell."""
        is_ignored = any(fnmatchcase(f"{folder.path}/", pattern) for pattern in self._ignored)
        return not is_ignored and (self._first_folders or {}).get(folder.path, is_empty)


def _content(entry: Entry) -> str:
    if stat.S_ISLNK(entry.about.st_mode):
        return f"(a link to {os.readlink(entry.name, dir_fd=entry.parent)})"
    if not stat.S_ISREG(entry.about.st_mode):
        return "(a pipe, socket or device)"
    return digest_of(entry.chunks()) if entry.about.st_size > LONGEST_TEXT else content_of(b"".join(entry.chunks()))


def copy(source: Path, target: Path) -> None:
    """The copy can be written, and has no link that leads out of it: a write there would reach the user's files."""
    for entry in walk(source):
        origin, place, mode = source / entry.path, target / entry.path, entry.about.st_mode
        if place.is_symlink() or place.is_file():
            place.unlink()
        if stat.S_ISDIR(mode):
            place.mkdir(exist_ok=True)
        elif stat.S_ISREG(mode):
            shutil.copyfile(origin, place, follow_symlinks=False)
            place.chmod(mode & 0o777 | 0o600)
            os.utime(place, ns=(entry.about.st_atime_ns, entry.about.st_mtime_ns))
        elif inner := _inner_link(source, entry):
            place.symlink_to(inner)
        else:
            what = "leads out of the folder" if stat.S_ISLNK(mode) else "is not a plain file"
            logging.getLogger(__name__).warning("Trials will not have %s, which %s.", origin, what)


def is_plain(root: Path) -> bool:
    """Whether it holds only folders and files with one name, so that a copy behaves the same and shares nothing."""
    with suppress(OSError, TooLarge):
        found = [root.lstat(), *(entry.about for entry in walk(root))]
        return all(stat.S_ISDIR(each.st_mode) or (stat.S_ISREG(each.st_mode) and each.st_nlink == 1) for each in found)
    return False


def _inner_link(root: Path, entry: Entry) -> str | None:
    place = root / entry.path
    is_inner = stat.S_ISLNK(entry.about.st_mode) and (end := Path(os.path.realpath(place))).is_relative_to(root)
    return os.path.relpath(end, place.parent) if is_inner else None


def fingerprint(root: Path) -> str:
    """Of what `copy` takes."""
    whole = hashlib.sha256()
    for entry in walk(root):
        content = digest_of(entry.chunks()) if stat.S_ISREG(entry.about.st_mode) else _inner_link(root, entry)
        whole.update(os.fsencode(f"{entry.path}\0{content}\0") if content or stat.S_ISDIR(entry.about.st_mode) else b"")
    return whole.hexdigest()
