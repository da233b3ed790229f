"""A throwaway database server, run from the installed programs. It holds nothing of the user's, and ends with us."""

import os
import pwd
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
import time
import weakref
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from glob import glob
from pathlib import Path
from typing import Any

from thinkingbox.core.errors import InputError
from thinkingbox.core.secrets import protect
from thinkingbox.resources.sql.folders import Folder

Command = Sequence[object]

_WATCH = """
folder=$1; signal=$2; shift 2; exec 3<&0
"$@" 3<&- & server=$!
(read -r _ <&3; while kill -$signal $server; do sleep 0.1; done) & watcher=$!
wait $server; kill $watcher 2>/dev/null; rm -rf -- "$folder" 2>/dev/null
"""
"""Stops the server when its input gets a line or closes, as it does when we are killed."""
_START_SECONDS = 120
_PORT_TRIES = 3


class ThrowawayServer(ABC):
    """On loopback, with password logins only."""

    title: str
    stop_signal: str
    port_is_taken: str
    """What it says then."""

    def __init__(self, programs: Path, variables: Mapping[str, str] | None = None) -> None:
        self.programs, self._password = programs, secrets.token_hex(16)
        protect(self._password)
        problem = ""
        for _ in range(_PORT_TRIES):
            self._port = _free_port()
            if not (problem := self._start(variables or {})):
                return
            if self.port_is_taken not in problem:
                break
        needs = f" As root it runs as nobody, who must be let into {programs} and TMPDIR." if os.geteuid() == 0 else ""
        raise InputError(f"A private {self.title} server did not start: {' '.join(problem.split())[-500:]}.{needs}")

    @abstractmethod
    def _commands(self, home: Path) -> tuple[Command, Command]:
        """The one that makes its data and the one that serves it. Both run in `home`, where this may put files."""

    @abstractmethod
    def _is_ready(self, home: Path) -> bool: ...

    def _start(self, variables: Mapping[str, str]) -> str:
        """Returns what went wrong, if anything."""
        folder = Folder()
        home = folder.path / "server"
        home.mkdir(0o700)
        setup, server = self._commands(home)
        inherited = {name: os.environ[name] for name in ("PATH", "LD_LIBRARY_PATH") if name in os.environ}
        # In a session of its own, so that Ctrl-C leaves it there for our own tidying up.
        options: dict[str, Any] = {"cwd": home, "env": {**inherited, **variables}, "start_new_session": True}
        with tempfile.TemporaryFile("w+", errors="replace") as log:
            options |= {"stdout": subprocess.DEVNULL, "stderr": log} | _leave_root(home)
            try:
                if subprocess.run(list(map(str, setup)), stdin=subprocess.DEVNULL, **options).returncode == 0:
                    command = ["/bin/sh", "-c", _WATCH, "sh", folder.path, self.stop_signal, *server]
                    watch = subprocess.Popen(list(map(str, command)), stdin=subprocess.PIPE, bufsize=0, **options)
                    # At exit the latest finalizer runs first, so databases are dropped while the server is there.
                    self.stop = weakref.finalize(self, _stop, watch, folder, os.getpid())
                    if self._becomes_ready(watch, home):
                        return ""
                    self.stop()
            except OSError as error:
                return str(error)
            log.seek(0)
            return log.read() or "it gave no reason"

    def _becomes_ready(self, watch: "subprocess.Popen[Any]", home: Path) -> bool:
        deadline = time.monotonic() + _START_SECONDS
        while watch.poll() is None and time.monotonic() < deadline:
            with suppress(FileNotFoundError):
                if self._is_ready(home):
                    return True
            time.sleep(0.02)
        return False


def installed(program: str, usual_folders: Iterable[str]) -> list[Path]:
    """Each one on PATH, beside Python, or in the folders that match these patterns."""
    folders = [*os.get_exec_path(), str(Path(sys.executable).parent)]
    folders += [each for pattern in usual_folders for each in glob(pattern)]
    return list(dict.fromkeys(Path(each, program).resolve() for each in folders if shutil.which(program, path=each)))


def answer(program: Path | str, question: str) -> str:
    try:
        return subprocess.run([program, question], capture_output=True, text=True, errors="replace").stdout.strip()
    except OSError:
        return ""


def _leave_root(home: Path) -> dict[str, Any]:
    """Servers refuse to run as root. The user `postgres` or `mysql` could read the files of the machine's own one."""
    if os.geteuid() != 0:
        return {}
    nobody = pwd.getpwnam("nobody")
    home.parent.chmod(0o755)
    for path in (home, *home.iterdir()):
        os.chown(path, nobody.pw_uid, nobody.pw_gid)
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


def _stop(watch: "subprocess.Popen[Any]", folder: Folder, owner: int) -> None:
    if os.getpid() == owner:
        # A line, since a fork of ours may be holding the pipe open.
        watch.communicate(b"\n")
        folder.remove()


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])
