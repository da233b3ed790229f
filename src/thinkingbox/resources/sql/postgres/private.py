"""A throwaway PostgreSQL server."""

import re
import shutil
import threading
from pathlib import Path

from thinkingbox.core.errors import InputError
from thinkingbox.resources.sql.private import Command, ThrowawayServer, answer, installed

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
    # It would change a trial's database on its own, and look for the files of an image.
    "autovacuum": "off",
    "full_page_writes": "off",
    "timezone": "UTC",
    "log_min_messages": "fatal",
    # In the data folder, so that no crash leaves it behind.
    "dynamic_shared_memory_type": "mmap",
}

_starting = threading.Lock()
_shared: "PrivateServer | None" = None


def private_url() -> str:
    """A superuser's URL on this process's server, which starts at the first call."""
    global _shared
    with _starting:
        _shared = _shared or PrivateServer()
        return _shared.url


def private_server(url: str) -> "PrivateServer | None":
    return _shared if _shared and url == _shared.url else None


def installed_programs() -> Path:
    """The folder of the newest PostgreSQL server that is installed."""
    configured = [answer(pg_config, "--bindir")] if (pg_config := shutil.which("pg_config")) else []
    found = [each.parent for each in installed("initdb", [*configured, *_USUAL_FOLDERS])]
    versions = {each: re.findall(r"\d+", answer(each / "postgres", "--version"))[:2] for each in found}
    if not any(versions.values()):
        raise InputError(
            "A private PostgreSQL server needs the programs initdb and postgres, which were not found. Install them "
            "(apt install postgresql, dnf install postgresql-server or brew install postgresql), or put them on PATH."
        )
    return max(versions, key=lambda each: list(map(int, versions[each])))


class PrivateServer(ThrowawayServer):
    title, stop_signal, port_is_taken = "PostgreSQL", "QUIT", "could not create any TCP/IP sockets"

    def __init__(self) -> None:
        super().__init__(installed_programs())
        self.url = f"postgresql://postgres:{self._password}@127.0.0.1:{self._port}/postgres"

    def _commands(self, home: Path) -> tuple[Command, Command]:
        self.data = home / "data"
        (home / "password").write_text(self._password)
        login = ["--username=postgres", "--pwfile=password", "--auth=scram-sha-256"]
        locale = "C.UTF-8" if re.search(r"(?im)^C\.utf-?8$", answer("locale", "-a")) else "C"
        return (
            [self.programs / "initdb", "-D", "data", "--no-sync", "--encoding=UTF8", f"--locale={locale}", *login],
            [self.programs / "postgres", "-D", "data", "-p", self._port, *(f"--{k}={v}" for k, v in _SETTINGS.items())],
        )

    def _is_ready(self, home: Path) -> bool:
        (home / "password").unlink(missing_ok=True)
        return (home / "data" / "postmaster.pid").read_bytes().split()[-1:] == [b"ready"]
