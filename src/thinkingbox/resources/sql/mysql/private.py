"""A throwaway MySQL or MariaDB server."""

import shutil
import threading
from pathlib import Path

from thinkingbox.core.errors import InputError
from thinkingbox.resources.sql.private import Command, ThrowawayServer, answer, installed

_USUAL_FOLDERS = (
    "/usr/sbin",
    "/usr/libexec",
    "/usr/local/mysql/bin",
    "/usr/local/opt/mysql*/bin",
    "/usr/local/opt/mariadb*/bin",
    "/opt/homebrew/opt/mysql*/bin",
    "/opt/homebrew/opt/mariadb*/bin",
)
_SETTINGS = (
    "--character-set-server=utf8mb4",
    # The trials' copies fill any pool, and the system caches their file too.
    "--innodb-buffer-pool-size=48M",
    "--innodb-file-per-table=0",
    "--innodb-flush-log-at-trx-commit=0",
    "--innodb-doublewrite=0",
    "--innodb-flush-method=nosync",
    "--innodb-stats-persistent=0",
    "--innodb-use-native-aio=0",
    "--performance-schema=0",
    "--skip-name-resolve",
    "--skip-log-bin",
)
_SERVING = (
    "--bind-address=127.0.0.1",
    "--socket=socket",
    "--max-connections=400",
    "--max-allowed-packet=1G",
    "--local-infile=0",
)
_OF_MARIADB = ("--debug-no-sync", "--skip-sync-frm", "--innodb-log-file-size=16M")
_OF_MYSQL = ("--mysqlx=0", "--innodb-redo-log-capacity=32M")

_starting = threading.Lock()
_shared: dict[str, "PrivateServer"] = {}


def private_url(timezone: str = "UTC") -> str:
    """An administrator's URL on this process's server, which starts at the first call. A server has one time zone."""
    with _starting:
        if timezone not in _shared:
            _shared[timezone] = PrivateServer(timezone)
        return _shared[timezone].url


def installed_server() -> tuple[Path, str | None]:
    """The first server on PATH and, if it is MariaDB, the program that makes its data."""
    for server in [*installed("mysqld", _USUAL_FOLDERS), *installed("mariadbd", _USUAL_FOLDERS)]:
        if (version := answer(server, "--version")) and "mariadb" not in version.lower():
            return server, None
        beside = ":".join(str(server.parent.parent / folder) for folder in ("bin", "scripts"))
        installer = shutil.which("mariadb-install-db", path=beside)
        if version and installer and shutil.which("my_print_defaults", path=beside):
            return server, installer
    raise InputError(
        "A private MySQL server needs the programs of MySQL or MariaDB, which were not found. Install them (apt "
        "install mariadb-server-core mariadb-client-core, dnf install mariadb-server or brew install mysql), or put "
        "them on PATH."
    )


class PrivateServer(ThrowawayServer):
    title, stop_signal, port_is_taken = "MySQL", "KILL", "Bind on TCP/IP port"

    def __init__(self, timezone: str = "UTC") -> None:
        self._server, self._installer = installed_server()
        super().__init__(self._server.parent, {"TZ": timezone})
        self.url = f"mysql://admin:{self._password}@127.0.0.1:{self._port}/"

    def _commands(self, home: Path) -> tuple[Command, Command]:
        """The `root` that they make has an unknown password, or needs the socket, which is in a private folder."""
        (home / "init.sql").write_text(
            f"CREATE USER admin@'127.0.0.1' IDENTIFIED BY '{self._password}';\n"
            "GRANT ALL ON *.* TO admin@'127.0.0.1' WITH GRANT OPTION;\n"
        )
        # With no defaults, it knows nothing of the machine's own server.
        options = ["--no-defaults", f"--datadir={home}/data", f"--tmpdir={home}", *_SETTINGS]
        options += _OF_MARIADB if self._installer else [f"--loose{each[1:]}" for each in _OF_MYSQL]
        setup = [self._installer, *options, "--force", "--skip-test-db", "--auth-root-authentication-method=socket"]
        serving = [*_SERVING, f"--port={self._port}", f"--init-file={home}/init.sql", f"--pid-file={home}/pid"]
        return setup if self._installer else [self._server, *options, "--initialize"], [
            self._server,
            *options,
            *serving,
        ]

    def _is_ready(self, home: Path) -> bool:
        """It is listening by then, and answers once it has made the administrator."""
        return (home / "pid").exists()
