"""The files, variables and libraries that a run's processes were seen to use, and which have changed since.

They are the run's and not one trial's: a fork server reads for all. What the run writes is its output, and no input.
"""

import hashlib
import os
import re
import stat
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, suppress
from itertools import islice
from pathlib import Path

from thinkingbox.core.paths import cache_dir
from thinkingbox.core.text import printable
from thinkingbox.core.trial import Trial
from thinkingbox.fingerprints.variables import deciding
from thinkingbox.processes.reading.log import Reads
from thinkingbox.processes.reading.spies import LIBRARIES, LISTED, READ, VARIABLE, WROTE, library_folders, stamp_of

FILE, TEST_FILE = "the file ", "the test's file "
_VARIABLE, _LIBRARIES, _BASE = "the variable ", "the libraries in ", "base"
_WRITTEN, _EDITED = "written", "edited"
"""In place of a digest. The second is of a file that changed again before we could read it as the trial had."""
_SYSTEM = ("/etc/", "/usr/lib", "/usr/share/", "/lib", "/run/", "/var/run/", "/var/cache/")
_ASSIGNMENT = re.compile(r"^\s*(?:export )?(\w+)\s*=\s*(.*?)\s*$", re.MULTILINE)
_MOST_BYTES = 64 << 20
"""Past this, a file's size and time stand for it."""
_FEW = 10


class Inputs:
    def __init__(self, base: Path | None = None) -> None:
        """Files are named from `base`, so that a project may be moved, or another checkout be given in its place."""
        self._base = os.path.abspath(base or "")
        self._reads, self._environment, self._homes = Reads(), dict(os.environ), {self._base, os.getcwd()}
        self._digests: dict[str, str] = {}
        self._new: dict[str, str] = {}
        self._listed: set[str] = set()
        self._written: set[str] = set()
        self._records = 0

    def watching(self, *, us_too: bool = True) -> AbstractContextManager[None]:
        """Other processes are watched only if they start within the block. Ours keeps a slowing hook for good."""
        return self._reads.listening(us_too=us_too)

    def add(self, files: Iterable[Path]) -> None:
        """Those that were read where nobody could watch."""
        for file in files:
            with suppress(OSError):
                self._note(READ, os.path.abspath(file), stamp_of(file.stat()), "")

    def add_our_libraries(self) -> None:
        for folder in library_folders():
            self._note(LIBRARIES, folder, "", "")

    def record_in(self, trial: Trial) -> None:
        """It gets the new ones. So that lines may be deleted, the 1st, 2nd, 4th... get all, as do all if few."""
        self._catch_up()
        if trial.is_system_error or not self._digests:
            return
        self._records += 1
        few = dict(islice((each for each in self._digests.items() if not each[0].startswith(_LIBRARIES)), _FEW + 1))
        held = self._digests if self._records.bit_count() == 1 else few if len(few) <= _FEW else {}
        if held or self._new:
            trial.thinkingbox.inputs = {_BASE: self._base} | held | trial.thinkingbox.inputs | self._new
        self._new = {}

    def changed(self, records: Iterable[Mapping[str, str]]) -> list[str]:
        """Of the inputs that are still there. This run takes over the rest, since it may drop their records."""
        earlier = {(*each, inputs.get(_BASE, "")) for inputs in records for each in inputs.items() if each[0] != _BASE}
        written = {name for name, digest, _ in earlier if digest == _WRITTEN}
        self._catch_up()
        self._digests |= dict.fromkeys(written, _WRITTEN)
        # As when the servers have been given another Python.
        unknown = self._digests.keys() - {name for name, _, _ in earlier}
        others = [self._digests[name] for name in unknown if name.startswith(_LIBRARIES)]
        changed: set[str] = set()
        for name, digest, base in earlier:
            now = None if name in written else self._now(name, self._base) or self._now(name, base)
            if name.startswith(_LIBRARIES):
                changed.update(each for listed in (now or "", *others) for each in _upgraded(digest, listed))
            elif now == digest:
                self._digests.setdefault(name, digest)
            elif now:
                changed.add(name)
        return sorted(map(printable, changed))

    def _catch_up(self) -> None:
        for kind, name, stamp, reader in self._reads.news():
            self._note(kind, os.path.normpath(name), stamp, reader)

    def _note(self, kind: str, name: str, stamp: str, reader: str) -> None:
        if kind == VARIABLE and deciding({name: ""}):
            self._set(_VARIABLE + name)
        elif kind == LIBRARIES and not reader:
            self._set(_LIBRARIES + self._short(name))
        elif kind == LISTED:
            self._listed.add(name)
        elif kind in (READ, WROTE) and any(_is_the_users(name, home) for home in self._homes):
            file, folder = self._short(name), os.path.dirname(name)
            # Only files of its kind, since a folder may hold much else, such as the results.
            alike = self._short(f"{folder}/*{os.path.splitext(name)[1]}")
            if kind == WROTE:
                self._written |= {file, alike}
                for each in {FILE + file, FILE + alike, TEST_FILE + file, TEST_FILE + alike} & self._digests.keys():
                    self._set(each)
                return
            with suppress(OSError):
                self._set((TEST_FILE if reader else FILE) + file, is_edited=stamp != stamp_of(os.stat(name)))
            if folder in self._listed:
                self._set((TEST_FILE if reader else FILE) + alike)

    def _set(self, name: str, *, is_edited: bool = False) -> None:
        is_written = _path_in(name) in self._written or self._digests.get(name) == _WRITTEN
        digest = _WRITTEN if is_written else _EDITED if is_edited else self._now(name, self._base)
        if digest and digest != self._digests.get(name):
            # Two versions were read, so no one state of it can be resumed.
            self._digests[name] = self._new[name] = _EDITED if name in self._digests and not is_written else digest

    def _now(self, name: str, base: str) -> str | None:
        if (variable := name.removeprefix(_VARIABLE)) != name:
            return _digest(ascii(deciding({variable: self._environment.get(variable)})).encode())
        path = Path(os.path.normpath(os.path.join(base, _path_in(name))))
        with suppress(OSError, ValueError):
            if name.startswith(_LIBRARIES):
                return " ".join(sorted(each.stem for each in path.glob("*.dist-info")))
            if path.name.startswith("*"):
                alike = (each for each in os.listdir(path.parent) if os.path.splitext(each)[1] == path.name[1:])
                return _digest(ascii(sorted(each for each in alike if each[0] != ".")).encode())
            return _content_of(path)
        return None

    def _short(self, path: str) -> str:
        return os.path.relpath(path, self._base)


def forget_test_files(trial: Trial) -> None:
    details = trial.thinkingbox
    details.inputs = {name: each for name, each in details.inputs.items() if not name.startswith(TEST_FILE)}


def _path_in(name: str) -> str:
    return next((name.removeprefix(each) for each in (FILE, TEST_FILE, _LIBRARIES) if name.startswith(each)), "")


def _is_the_users(path: str, home: str) -> bool:
    """Not a trial's own, a tool's settings or cache, or the machine's, unless the project's `home` is there too."""
    shared = os.path.commonpath([path, home])
    *folders, name = Path(path).relative_to(shared).parts or [""]
    is_hidden = any(each.startswith(".") for each in folders) or (name.startswith(".") and not _is_dotenv(name))
    elsewhere = (*_SYSTEM, f"{cache_dir('')}/", *(f"{tempfile.gettempdir()}/{each}" for each in ("tb_", "tmp")))
    return not is_hidden and not any(path.startswith(each) and not shared.startswith(each) for each in elsewhere)


def _is_dotenv(name: str) -> bool:
    return name.startswith(".env")


def _content_of(file: Path) -> str | None:
    if not stat.S_ISREG((found := file.stat()).st_mode):
        return None
    if found.st_size > _MOST_BYTES:
        return stamp_of(found)
    if not found.st_size:
        # A record may name anything, and reading some of /proc never ends.
        return _digest(b"")
    if _is_dotenv(file.name):
        return _digest(ascii(deciding(dict(_ASSIGNMENT.findall(file.read_text(errors="replace"))))).encode())
    return _digest(file.read_bytes().replace(b"\r\n", b"\n"))


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


def _upgraded(before: str, now: str) -> Iterator[str]:
    """Installing or removing a library changes nothing that ran."""
    old, new = (dict(each.partition("-")[::2] for each in listed.split()) for listed in (before, now))
    for name, version in old.items():
        if new.get(name, version) != version and name != "thinkingbox":
            yield f"the library {name} ({version}, now {new[name]})"
