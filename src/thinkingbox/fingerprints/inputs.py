"""The files, variables and libraries that a run's processes were seen to use, and which have changed since.

They are the run's and not one trial's: a fork server reads for all. What the run writes is its output, and no input.
"""

import os
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path

from thinkingbox.core.paths import cache_dir
from thinkingbox.core.text import printable
from thinkingbox.core.trial import Trial
from thinkingbox.fingerprints.contents import content_of, digest_of, is_dotenv, libraries_in, names_in, upgraded
from thinkingbox.fingerprints.data import may_be_input
from thinkingbox.fingerprints.variables import SECRET_FILE, deciding
from thinkingbox.processes.reading.log import Reads
from thinkingbox.processes.reading.spies import LIBRARIES, LISTED, READ, VARIABLE, WROTE, library_folders, stamp_of

FILE, TEST_FILE = "the file ", "the test's file "
_VARIABLE, _LIBRARIES, _BASE = "the variable ", "the libraries in ", "base"
_WRITTEN, _EDITED = "written", "edited"
"""In place of a digest. The second is of a file that changed again before we could read it as the trial had."""
_SYSTEM = ("/etc/", "/usr/lib", "/usr/share/", "/lib", "/run/", "/var/run/", "/var/cache/")
_FEW = 10
_set_by_runs: dict[tuple[str, str], str | None] = {}
"""By a variable's name and the value that a run in this process gave it, the value from before."""


class Inputs:
    def __init__(self, base: Path | None = None) -> None:
        """Files are named from `base`, so that a project may be moved, or another checkout be given in its place."""
        self._base = os.path.abspath(base or "")
        self._reads, self._homes, self._began = Reads(), {self._base, os.getcwd()}, time.time_ns()
        self._environment = {name: _set_by_runs.get((name, value), value) for name, value in os.environ.items()}
        self._first_stamps: dict[str, str] = {}
        self._digests: dict[str, str] = {}
        self._new: dict[str, str] = {}
        self._listed: set[str] = set()
        self._written: set[str] = set()
        self._records = 0

    @contextmanager
    def watching(self, *, us_too: bool = True) -> Iterator[None]:
        """Other processes are watched only if they start within the block. Ours keeps a slowing hook for good."""
        before = set(os.environ.items())
        try:
            with self._reads.listening(us_too=us_too):
                yield
        finally:
            _set_by_runs.update({each: self._environment.get(each[0]) for each in os.environ.items() - before})

    def add(self, files: Iterable[Path], *, by_a_test: bool = False) -> None:
        """Those that may be read where nobody can watch."""
        for file in files:
            with suppress(OSError):
                self._note(READ, os.path.abspath(file), stamp_of(file.stat()), "test" if by_a_test else "")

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
            trial.thinkingbox.inputs = {_BASE: digest_of(self._base)} | held | trial.thinkingbox.inputs | self._new
        self._new = {}

    def changed(self, records: Iterable[Mapping[str, str]]) -> list[str]:
        """Of the inputs that are still there. This run takes over the rest, since it may drop their records."""
        earlier = {(*each, inputs.get(_BASE, "")) for inputs in records for each in inputs.items() if each[0] != _BASE}
        written = {name for name, digest, _ in earlier if digest == _WRITTEN}
        self._catch_up()
        self._digests |= dict.fromkeys(written, _WRITTEN)
        # One folder of libraries may have taken another's place, as when the servers have been given another Python.
        in_use = {each for name, each in self._digests.items() if name.startswith(_LIBRARIES)}
        others = in_use - {digest for _, digest, _ in earlier}
        # A record keeps its base to itself, but that is likely to be above the program or the working directory.
        places = [Path(os.path.abspath(each)) for each in ("", *sys.path)]
        bases = {digest_of(str(each)): str(each) for place in places for each in (place, *place.parents)}
        changed: set[str] = set()
        for name, digest, base in earlier:
            then = bases.get(base, self._base)
            now = None if name in written else self._now(name, self._base) or self._now(name, then)
            if name.startswith(_LIBRARIES):
                successors = () if name in self._digests or digest in in_use else others
                changed.update(each for listed in (now or "", *successors) for each in upgraded(digest, listed))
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
            with suppress(OSError):
                self._note_file(name, stamp, TEST_FILE if reader else FILE)

    def _note_file(self, path: str, stamp: str, prefix: str) -> None:
        """One that was written has no stamp."""
        if stamp and not may_be_input(Path(path)):
            return
        file, folder = self._short(path), os.path.dirname(path)
        # Only files of its kind, since a folder may hold much else.
        alike = self._short(f"{folder}/*{os.path.splitext(path)[1]}")
        if stamp:
            first, is_edited = self._first_stamps.setdefault(file, stamp), stamp != stamp_of(os.stat(path))
            # One that keeps changing, and was never read as it was before the run, is written by another language.
            if not (is_edited or stamp != first) or int(first.split()[1]) <= self._began:
                self._set(prefix + file, is_edited=is_edited)
                if folder in self._listed:
                    self._set(prefix + alike)
                return
        self._written |= {file, alike}
        for each in {FILE + file, FILE + alike, TEST_FILE + file, TEST_FILE + alike} & self._digests.keys():
            self._set(each)

    def _set(self, name: str, *, is_edited: bool = False) -> None:
        is_written = _path_in(name) in self._written or self._digests.get(name) == _WRITTEN
        digest = _WRITTEN if is_written else _EDITED if is_edited else self._now(name, self._base)
        if digest and digest != self._digests.get(name):
            # Two versions were read, so no one state of it can be resumed.
            self._digests[name] = self._new[name] = _EDITED if name in self._digests and not is_written else digest

    def _now(self, name: str, base: str) -> str | None:
        if (variable := name.removeprefix(_VARIABLE)) != name:
            return digest_of(deciding({variable: self._environment.get(variable)}))
        path = Path(os.path.normpath(os.path.join(base, os.path.expanduser(_path_in(name)))))
        with suppress(OSError, ValueError):
            if name.startswith(_LIBRARIES):
                return libraries_in(path)
            return names_in(path.parent, path.name[1:]) if path.name.startswith("*") else content_of(path)
        return None

    def _short(self, path: str) -> str:
        """Without the name of the user's home."""
        home = os.path.join(os.path.expanduser("~"), "")
        is_in_home = path.startswith(home) and not f"{self._base}/".startswith(home)
        return f"~/{path.removeprefix(home)}" if is_in_home else os.path.relpath(path, self._base)


def forget_test_files(trial: Trial) -> None:
    details = trial.thinkingbox
    details.inputs = {name: each for name, each in details.inputs.items() if not name.startswith(TEST_FILE)}


def _path_in(name: str) -> str:
    return next((name.removeprefix(each) for each in (FILE, TEST_FILE, _LIBRARIES) if name.startswith(each)), "")


def _is_the_users(path: str, home: str) -> bool:
    """Not a trial's own, a secret, a tool's settings or cache, or the machine's, unless `home` is there too."""
    shared = os.path.commonpath([path, home])
    *folders, name = Path(path).relative_to(shared).parts or [""]
    is_hidden = any(each.startswith(".") for each in folders) or (name.startswith(".") and not is_dotenv(name))
    is_hidden |= bool(SECRET_FILE.search("/".join([*folders, name])))
    elsewhere = (*_SYSTEM, f"{cache_dir('')}/", *(f"{tempfile.gettempdir()}/{each}" for each in ("tb_", "tmp")))
    return not is_hidden and not any(path.startswith(each) and not shared.startswith(each) for each in elsewhere)
