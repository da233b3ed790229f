"""The files, other than databases, that an app writes or deletes. Each is the trial's, or holds nobody's data.

Where the kernel allows, `forkserver/overlay.py` makes the whole of the app's project the trial's.
"""

import os
import re
import secrets
import shutil
import tempfile
import threading
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from thinkingbox.core.jsonio import Json
from thinkingbox.processes.binding.sqlite_files import is_within, tables
from thinkingbox.processes.guard.calls import REMOVES

WRITABLE = "TB_WRITABLE"
"""Paths that the user lets an app write for real, with colons between."""

_HOLDS_NO_DATA = re.compile(
    r"(\.(log|pid|lock|sock|tsbuildinfo)([.-][\d.-]*(gz)?)?|-journal|-wal|-shm)$"
    r"|/(logs?|pids|__pycache__|node_modules|site-packages|\.?venv|hsperfdata_[^/]*|bootsnap|go-build\d*)/"
)
_BUILT = re.compile(r"/(\.next|\.nuxt|\.svelte-kit|\.turbo|\.gradle|_?build|dist|target|obj|bin)/")
_OF_A_TOOL = re.compile(
    r"/(\.cache/|\.config/|\.local/s\w+/|\.)?(p?npm|yarn|bun|deno|node\w*|nextjs-nodejs|configstore|prisma\w*|go|uv|pip"
    r"|pypoetry|m2|gradle|cargo|rustup|dotnet|nuget|aspnet|gem|bundle|matplotlib|fontconfig|huggingface|torch"
    r"|aws|azure|gcloud|docker|containers)/"
)
"""From the home folder."""
_TEMPORARY = re.compile(r"(?i)(?<![a-z])(te?mp|caches?)(?![a-z])|/tmp\w{8}")

_makers: dict[str, str] = {}
"""For each temporary file that a trial in flight has made among the user's, that trial's own folder."""
_leaving: set[str] = set()
"""Those that it has asked to remove. Once one has gone, its name is free."""
_claiming = threading.Lock()


class PlainFiles:
    def __init__(
        self,
        cwd: Path,
        addresses: Mapping[str, str],
        copies: Mapping[str, str],
        variables: Mapping[str, str],
        pids: Callable[[], Iterable[int]],
    ) -> None:
        """`copies` maps the user's folders to the trial's. `pids` are the trial's other processes."""
        self._cwd, self._home, self._trial = cwd.resolve(), Path.home().resolve(), addresses["temp_path"]
        repositories = (each for each in (self._cwd, *self._cwd.parents) if (each / ".git").exists())
        self._project = str(next((each for each in repositories if not self._home.is_relative_to(each)), self._cwd))
        given = [each.removeprefix("sqlite:///") for each in addresses.values()]
        given = [each for each in given if each.startswith("/") and not self._cwd.is_relative_to(each)]
        given += [str(cwd / os.path.expanduser(each)) for each in variables.get(WRITABLE, "").split(":") if each]
        self._given = set(map(os.path.realpath, given))
        self._copies, self._pids = copies, pids
        self._layer = Path(self._trial, f".overlay-{secrets.token_hex(4)}")
        self.refused: list[str] = []

    def overlay(self) -> Json:
        """For `overlay.enter`. An app that names the folder of which the trial has a copy gets that copy."""
        binds = {source: copy for source, copy in self._copies.items() if not self._cwd.is_relative_to(source)}
        # Node would start a tenth slower through a new overlay.
        real = [*self._given, f"{self._cwd}/node_modules", f"{self._project}/node_modules"]
        binds |= {each: each for each in real if is_within(each, self._project)}
        return {"root": self._project, "layer": str(self._layer), "binds": binds, "peers": list(self._pids())}

    def allows(self, given: str, flags: int, view: str) -> bool:
        """`flags` are those of `open`, and `view` is where we see the root folder as the program does."""
        if given.startswith(("/dev/", "/proc/", "/sys/")) or flags & os.O_DIRECTORY or is_within(given, self._trial):
            return True
        folder, name = os.path.split(given.rstrip("/"))
        path = os.path.join(os.path.realpath(folder), name) if flags & os.O_NOFOLLOW else os.path.realpath(given)
        source = next((each for each in self._copies if is_within(path, each)), None)
        is_harmless = self._holds_no_data(path, given) and (not source or self._cwd.is_relative_to(source))
        if is_harmless or any(is_within(path, each) for each in self._given):
            return True
        if source:
            is_allowed = os.path.samefile(view + source, self._copies[source])
        else:
            is_allowed = _is_private(path, view) or _changes_nothing(path, flags) or self._is_its_own(path, flags)
        if not (is_allowed or self.refused):
            self.refused.append(path)
        return is_allowed

    def close(self) -> None:
        """Leaves no file for the next trial to find, but the bytecode that each would otherwise compile again."""
        with _claiming:
            for path in [path for path, maker in _makers.items() if maker == self._trial]:
                del _makers[path]
                _leaving.discard(path)
                with suppress(OSError):
                    os.unlink(path)
        for made in (upper := self._layer / "upper").glob("**/__pycache__/*.pyc"):
            kept, source = self._project / made.relative_to(upper), f"{made.name.partition('.')[0]}.py"
            with suppress(OSError):
                if kept.parent.with_name(source).exists() and not made.parent.with_name(source).exists():
                    kept.parent.mkdir(exist_ok=True)
                    os.replace(shutil.copy(made, f"{kept}{self._layer.name}"), kept)

    def _holds_no_data(self, path: str, given: str) -> bool:
        """A log may be a link to the standard output."""
        if _HOLDS_NO_DATA.search(self._from_project(path)) or _HOLDS_NO_DATA.search(os.path.basename(given)):
            return True
        if is_within(path, self._project):
            return bool(_BUILT.search(self._from_project(path)))
        return is_within(path, str(self._home)) and bool(_OF_A_TOOL.match(path.removeprefix(str(self._home))))

    def _is_its_own(self, path: str, flags: int) -> bool:
        """A new file is, in a place for caches and temporary files, unless another trial has taken its name."""
        places = () if is_within(path, self._project) else ("/tmp/", f"{tempfile.gettempdir()}/", f"{self._home}/.")
        if not (path.startswith(places) or _TEMPORARY.search(self._from_project(path))):
            return False
        if os.path.isdir(path):
            return all(_makers.get(f"{at}/{name}") == self._trial for at, _, names in os.walk(path) for name in names)
        with _claiming:
            if not os.path.lexists(path) and (path in _leaving or path not in _makers):
                _makers[path] = self._trial
                _leaving.discard(path)
            if (is_own := _makers.get(path) == self._trial) and flags == REMOVES:
                _leaving.add(path)
        return is_own

    def _from_project(self, path: str) -> str:
        """So that the names of the folders above it say nothing."""
        return f"/{os.path.relpath(path, self._project)}"


def _is_private(path: str, view: str) -> bool:
    folder = next(each for each in Path(path).parents if each.is_dir())
    return not (os.path.isdir(f"{view}{folder}") and os.path.samefile(f"{view}{folder}", folder))


def _changes_nothing(path: str, flags: int) -> bool:
    if not os.path.lexists(path):
        return not (flags & os.O_CREAT and os.access(os.path.dirname(path), os.W_OK))
    if os.path.isdir(path) and not os.path.islink(path):
        return flags & REMOVES != REMOVES or not os.listdir(path)
    # A server replaces the socket that its last start left.
    if not (os.path.isfile(path) or os.path.islink(path)):
        return True
    # SQLite opens for writing a database that it only reads. `files.py` sees its writes.
    is_read = flags & (os.O_RDWR | os.O_TRUNC) == os.O_RDWR
    return bool(flags & os.O_EXCL or (is_read and tables(path)))
