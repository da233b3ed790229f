"""The files, other than databases, that an app writes or deletes. Each is the trial's, or holds nobody's data.

Where the kernel allows, `forkserver/overlay.py` makes the whole of the app's project the trial's.
"""

import hashlib
import os
import re
import secrets
import shutil
import tempfile
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from thinkingbox.core.jsonio import Json
from thinkingbox.processes.activity import family
from thinkingbox.processes.binding.sqlite_files import is_within, tables
from thinkingbox.processes.guard.calls import REMOVES
from thinkingbox.processes.guard.new_files import NewFiles

WRITABLE = "TB_WRITABLE"
"""Paths that the user lets an app write for real, with colons between."""

_HOLDS_NO_DATA = re.compile(
    r"(\.(log|pid|lock|sock|tsbuildinfo)([.-][\d.-]*(gz)?)?|-journal|-wal|-shm)$"
    r"|/(logs?|pids|__pycache__|node_modules|site-packages|\.?venv|hsperfdata_[^/]*|bootsnap|go-build\d*)/"
    r"|/\.(next|nuxt|svelte-kit|turbo|gradle)/|/\.git/((worktrees|modules)/.*/)?index$"
)
"""Even `git status` writes its index."""
_BUILT = re.compile(r"/(_?build|dist|target|obj|bin)/")
"""A program that runs from one may also keep its data there."""
_OF_A_TOOL = re.compile(
    r"/(\.cache/|\.config/|\.local/s\w+/|\.)?(p?npm|yarn|bun|deno|node\w*|nextjs-nodejs|configstore|prisma\w*|go|uv|pip"
    r"|pypoetry|m2|gradle|cargo|rustup|dotnet|nuget|aspnet|gem|bundle|matplotlib|fontconfig|huggingface|torch"
    r"|aws|azure|gcloud|docker|containers)/"
)
"""From the home folder."""
_TEMPORARY = re.compile(r"(?i)(?<![a-z])(te?mp|caches?|flask_session|celerybeat)(?![a-z])|/tmp\w{8}")
_LARGEST_COMPARED = 1 << 20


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
        self._cwd, self._home = cwd.resolve(), Path.home().resolve()
        self._trial = os.path.realpath(addresses["temp_path"])
        repositories = (each for each in (self._cwd, *self._cwd.parents) if (each / ".git").exists())
        self._project = str(next((each for each in repositories if not self._home.is_relative_to(each)), self._cwd))
        given = [each.removeprefix("sqlite:///") for each in addresses.values()]
        given = [each for each in given if each.startswith("/") and not self._cwd.is_relative_to(each)]
        given += [str(cwd / os.path.expanduser(each)) for each in variables.get(WRITABLE, "").split(":") if each]
        self._given = set(map(os.path.realpath, given))
        self._copies, self._pids = copies, pids
        self._layer = Path(self._trial, f".overlay-{secrets.token_hex(4)}")
        self.new = NewFiles(self._trial)
        self._harmless: set[str] = set()
        self._ungraded: dict[str, object] = {}
        """The data that it has been allowed to write, and what each file held before."""
        self.refused: list[str] = []

    def overlay(self, sockets: Iterable[str] = ()) -> Json:
        """For `overlay.enter`. An app that names the folder of which the trial has a copy gets that copy."""
        binds = {source: copy for source, copy in self._copies.items() if not self._cwd.is_relative_to(source)}
        # Node would start a tenth slower through a new overlay.
        real = [*self._given, *sockets, f"{self._cwd}/node_modules", f"{self._project}/node_modules"]
        binds |= {each: each for each in real if is_within(each, self._project)}
        root = self._project if self._can_be_overlaid() else None
        return {"root": root, "layer": str(self._layer), "binds": binds, "peers": list(self._pids())}

    def allows(self, path: str, flags: int, view: str) -> bool:
        """`path` has no links, `flags` are those of `open`, and `view` is the root folder as the program sees it."""
        if path.startswith(("/dev/", "/proc/", "/sys/")) or flags & os.O_DIRECTORY or is_within(path, self._trial):
            return True
        source = next((each for each in self._copies if is_within(path, each)), None)
        # A journal that it has not opened may hold the user's last commits.
        is_anothers = flags == REMOVES and path.endswith(("-wal", "-journal")) and path not in self._harmless
        if self._holds_no_data(path) and not is_anothers and (not source or self._cwd.is_relative_to(source)):
            self._harmless.add(path)
            return True
        is_given = any(is_within(path, each) for each in self._given)
        if source:
            is_allowed = is_given or os.path.samefile(view + source, self._copies[source])
        elif is_allowed := _is_private(path, view) or (not is_given and self._is_built(path)):
            if path not in self._ungraded and not self._is_temporary(path):
                self._ungraded[path] = _content(view + path)
        else:
            is_allowed = is_given or _changes_nothing(path, flags)
            is_allowed = is_allowed or (self._is_temporary(path) and self.new.claim(path, removes=flags == REMOVES))
        if not (is_allowed or self.refused):
            self.refused.append(path)
        return is_allowed

    def is_mounted(self, path: str) -> bool:
        """Whether the trial's overlay may have put it on another mount than the user has it on."""
        return any(is_within(path, each) for each in (self._project, *self._copies))

    def remove_pid_files(self, pid: int) -> bool:
        """Those among the user's files that name that process or a descendant. True if there were any."""
        own, found = {b"%d" % each for each in family(pid)}, False
        for path in (Path(each) for each in list(self._harmless) if each.endswith(".pid")):
            with suppress(OSError):
                if path.is_file() and path.read_bytes().strip() in own:
                    path.unlink()
                    found = True
        return found

    def note_start(self, view: str) -> None:
        """What it has written so far is no effect of the agent's. It may have kept those files open."""
        self._ungraded = {path: _content(view + path) for path in list(self._ungraded) if not self._is_built(path)}

    def changed(self, view: str) -> str | None:
        """A file of data that it has changed since, and that nothing grades."""
        return next((path for path, was in list(self._ungraded.items()) if _content(view + path) != was), None)

    def close(self) -> None:
        """Leaves no file for the next trial to find, but the bytecode that each would otherwise compile again."""
        self.new.remove()
        for made in (upper := self._layer / "upper").glob("**/__pycache__/*.pyc"):
            kept, source = self._project / made.relative_to(upper), f"{made.name.partition('.')[0]}.py"
            with suppress(OSError):
                if kept.parent.with_name(source).exists() and not made.parent.with_name(source).exists():
                    kept.parent.mkdir(exist_ok=True)
                    os.replace(shutil.copy(made, f"{kept}{self._layer.name}"), kept)

    def _can_be_overlaid(self) -> bool:
        owner, project = os.stat(self._project), self._project
        # In a namespace of users, no file of another user or group can be copied up to be written.
        is_ours = not os.geteuid() or (owner.st_uid, owner.st_gid) == (os.geteuid(), os.getegid())
        # Only a folder that is there can be shown through an overlay, and still have its files replaced.
        is_in_the_way = any(
            is_within(project, each) or (is_within(each, project) and not os.path.isdir(each)) for each in self._given
        )
        return is_ours and not (is_in_the_way or self._home.is_relative_to(project))

    def _holds_no_data(self, path: str) -> bool:
        is_a_tools = is_within(path, str(self._home)) and _OF_A_TOOL.match(path.removeprefix(str(self._home)))
        return bool(_HOLDS_NO_DATA.search(self._from_project(path)) or (is_a_tools and not self._is_in_project(path)))

    def _is_built(self, path: str) -> bool:
        return self._is_in_project(path) and bool(_BUILT.search(self._from_project(path)))

    def _is_temporary(self, path: str) -> bool:
        places = () if self._is_in_project(path) else ("/tmp/", f"{tempfile.gettempdir()}/", f"{self._home}/.")
        return path.startswith(places) or bool(_TEMPORARY.search(self._from_project(path)))

    def _is_in_project(self, path: str) -> bool:
        """An app that runs in the home folder, or above it, has none."""
        return is_within(path, self._project) and not self._home.is_relative_to(self._project)

    def _from_project(self, path: str) -> str:
        """So that the names of the folders above it say nothing."""
        return f"/{os.path.relpath(path, self._project)}"


def _content(path: str) -> object:
    with suppress(OSError):
        if os.path.isfile(path):
            is_small = (status := os.stat(path)).st_size <= _LARGEST_COMPARED
            return hashlib.sha256(Path(path).read_bytes()).digest() if is_small else status.st_mtime_ns
        return sorted(os.listdir(path)) or None
    return None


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
