"""A throwaway PostgreSQL server, run from the installed programs. It holds nothing of the user's, and ends with us."""

import os
import pwd
import re
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
import weakref
from contextlib import suppress
from glob import glob
from pathlib import Path
from typing import Any

from thinkingbox.core.errors import InputError
from thinkingbox.core.secrets import protect
from thinkingbox.resources.sql.folders import Folder

_USUAL_FOLDERS = (
    "/usr/lib/postgresql/*/bin",
    "/usr/pgsql-*/bin",
    "/usr/libexec/postgresql*",
    "/usr/lib/postgresql*/bin",
    "/usr/local/pgsql/bin",
    "/usr/local/opt/postgresql*/bin",
    "/opt/homebrew/opt/postgresql*/bin",
    "/Applications/Postgres.app/Contents/Versions/*/bin",
)
_SETTINGS = {
    "listen_addresses": "127.0.0.1",
    "unix_socket_directories": "",
    "max_connections": "400",
    "fsync": "off",
    "full_page_writes": "off",
    "timezone": "UTC",
    "log_min_messages": "fatal",
    # In the data folder, so that no crash leaves it behind.
    "dynamic_shared_memory_type": "mmap",
}
_WATCH = """
folder=$1; shift; exec 3<&0
"$@" 3<&- & server=$!
(read -r _ <&3; while kill -QUIT $server; do sleep 0.1; done) & watcher=$!
wait $server; kill $watcher 2>/dev/null; rm -rf -- "$folder" 2>/dev/null
"""
"""Stops the server when its input gets a line or closes, as it does when we are killed."""
_START_SECONDS = 120
_PORT_TRIES = 3

_starting = threading.Lock()
_shared: "PrivateServer | None" = None


def private_url() -> str:
    """A superuser's URL on this process's server, which starts at the first call."""
    global _shared
    with _starting:
        _shared = _shared or PrivateServer()
        return _shared.url


def is_private(url: str) -> bool:
    return _shared is not None and url == _shared.url


def installed_programs() -> Path:
    """The folder of the newest PostgreSQL server that is installed."""
    folders = [*os.get_exec_path(), str(Path(sys.executable).parent)]
    if pg_config := shutil.which("pg_config"):
        folders.append(_answer(pg_config, "--bindir"))
    folders += [each for pattern in _USUAL_FOLDERS for each in glob(pattern)]
    found = dict.fromkeys(
        Path(each, "initdb").resolve().parent for each in folders if shutil.which("initdb", path=each)
    )
    versions = {each: re.findall(r"\d+", _answer(each / "postgres", "--version"))[:2] for each in found}
    if not any(versions.values()):
        raise InputError(
            "A private PostgreSQL server needs the programs initdb and postgres, which were not found. Install them "
            "(apt install postgresql, dnf install postgresql-server or brew install postgresql), or put them on PATH."
        )
    return max(versions, key=lambda each: list(map(int, versions[each])))


class PrivateServer:
    """On loopback, with password logins only."""

    def __init__(self) -> None:
        programs, password = installed_programs(), secrets.token_hex(16)
        protect(password)
        problem = ""
        for _ in range(_PORT_TRIES):
            port = _free_port()
            if not (problem := self._start(programs, password, port)):
                self.url = f"postgresql://postgres:{password}@127.0.0.1:{port}/postgres"
                return
            if "could not create any TCP/IP sockets" not in problem:
                break
        needs = f" As root it runs as nobody, who must be let into {programs} and TMPDIR." if os.geteuid() == 0 else ""
        raise InputError(f"A private PostgreSQL server did not start: {' '.join(problem.split())[-500:]}.{needs}")

    def _start(self, programs: Path, password: str, port: int) -> str:
        """Returns what went wrong, if anything."""
        folder = Folder()
        home = folder.path / "server"
        home.mkdir(0o700)
        (home / "password").write_text(password)
        inherited = {name: os.environ[name] for name in ("PATH", "LD_LIBRARY_PATH") if name in os.environ}
        # In a session of its own, so that Ctrl-C leaves it there for our own tidying up.
        options: dict[str, Any] = {"cwd": home, "env": inherited, "start_new_session": True} | _leave_root(home)
        login = ["--username=postgres", "--pwfile=password", "--auth=scram-sha-256"]
        locale = "C.UTF-8" if re.search(r"(?im)^C\.utf-?8$", _answer("locale", "-a")) else "C"
        initdb = [programs / "initdb", "-D", "data", "--no-sync", "--encoding=UTF8", f"--locale={locale}", *login]
        server = [programs / "postgres", "-D", "data", "-p", port, *(f"--{k}={v}" for k, v in _SETTINGS.items())]
        with tempfile.TemporaryFile("w+", errors="replace") as log:
            options |= {"stdout": subprocess.DEVNULL, "stderr": log}
            try:
                if subprocess.run(list(map(str, initdb)), stdin=subprocess.DEVNULL, **options).returncode == 0:
                    (home / "password").unlink()
                    command = ["/bin/sh", "-c", _WATCH, "sh", folder.path, *server]
                    watch = subprocess.Popen(list(map(str, command)), stdin=subprocess.PIPE, bufsize=0, **options)
                    # At exit the latest finalizer runs first, so databases are dropped while the server is there.
                    self.stop = weakref.finalize(self, _stop, watch, folder, os.getpid())
                    if _becomes_ready(watch, home / "data" / "postmaster.pid"):
                        return ""
                    self.stop()
            except OSError as error:
                return str(error)
            log.seek(0)
            return log.read() or "it gave no reason"


def _leave_root(home: Path) -> dict[str, Any]:
    """PostgreSQL refuses to run as root. The user `postgres` could read the files of the machine's own server."""
    if os.geteuid() != 0:
        return {}
    nobody = pwd.getpwnam("nobody")
    home.parent.chmod(0o755)
    for path in (home, *home.iterdir()):
        os.chown(path, nobody.pw_uid, nobody.pw_gid)
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


def _becomes_ready(watch: "subprocess.Popen[Any]", status: Path) -> bool:
    deadline = time.monotonic() + _START_SECONDS
    while watch.poll() is None and time.monotonic() < deadline:
        with suppress(FileNotFoundError):
            if status.read_bytes().split()[-1:] == [b"ready"]:
                return True
        time.sleep(0.02)
    return False


def _stop(watch: "subprocess.Popen[Any]", folder: Folder, owner: int) -> None:
    if os.getpid() == owner:
        # A line, since a fork of ours may be holding the pipe open.
        watch.communicate(b"\n")
        folder.remove()


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def _answer(program: Path | str, question: str) -> str:
    try:
        return subprocess.run([program, question], capture_output=True, text=True, errors="replace").stdout.strip()
    except OSError:
        return ""
