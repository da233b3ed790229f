"""A MySQL server, and the databases that we make on it, each with a login of the same name that reaches nothing else.

Each name holds its maker's mark, which is also a lock that the maker holds, so those left by a crash can be told apart.
"""

import contextlib
import functools
import logging
import os
import re
import secrets
import ssl
import threading
import time
import weakref
from collections.abc import Iterator
from typing import Any
from urllib.parse import parse_qsl, unquote, urlencode

from thinkingbox.core.errors import Fault, InputError
from thinkingbox.core.secrets import protect, redact
from thinkingbox.resources.sql.engine import clock_ahead, is_signed, signed_name
from thinkingbox.resources.sql.errors import SqlError
from thinkingbox.resources.sql.mysql.connection import ACCESS_DENIED, LOCK_TIMEOUT, Connection, outage
from thinkingbox.resources.sql.mysql.syntax import quote

log = logging.getLogger(__name__)

USE_PRIVATE = 'use mysql="private" with a dump'
EXACT = (
    "SET sql_mode = 'NO_AUTO_VALUE_ON_ZERO,ALLOW_INVALID_DATES,NO_ENGINE_SUBSTITUTION', time_zone = '+00:00', "
    "foreign_key_checks = 0, sql_quote_show_create = 1, sql_select_limit = 18446744073709551615, autocommit = 1"
)
"""For copying and reading: every value that can be stored goes through as it is."""

_URL = re.compile(
    r"[\w+]+://(?:(?P<user>[^:/]*?)(?::(?P<password>.*))?@)?(?P<host>\[[\w:.]+\]|[^:/?@]*)(?::(?P<port>\d{1,5}))?"
    r"(?:/(?P<database>[^?@]*))?(?:\?(?P<query>[^@]*))?"
)
_OF_THE_LOGIN = re.compile("user|pass|pwd|key|cert$|identity|read_default", re.IGNORECASE)
"""The options of the user's URL that stay out of a trial's."""
_PRIVILEGES = (
    "SELECT, INSERT, UPDATE, DELETE, CREATE, DROP, REFERENCES, INDEX, ALTER, CREATE TEMPORARY TABLES, LOCK TABLES, "
    "EXECUTE, CREATE VIEW, SHOW VIEW, CREATE ROUTINE, ALTER ROUTINE, TRIGGER"
)
"""All but EVENT, by which a copy would change on its own."""
_OPEN_TO_ALL = ("information_schema", "performance_schema")
_RESTART_SECONDS = 15
"""How long after losing the server we wait for it, so that a restart costs only the trials in flight."""
_ENDING_SECONDS = 30
_servers: dict[tuple[int, str], "Server"] = {}
_finding = threading.Lock()


def server_at(url: str) -> "Server":
    with _finding:
        if (key := (os.getpid(), url)) not in _servers:
            _servers[key] = Server(url)
        return _servers[key]


class Server:
    ends_with_us = False

    def __init__(self, url: str, *, sweeps: bool = True) -> None:
        if not (parts := _URL.fullmatch(url.strip())):
            raise InputError("The MySQL URL cannot be read. Write mysql://user:password@host/name.")
        # What follows it would be taken for the host, and so be shown and be sent the login.
        if re.search(r"\?[\w-]+=", parts["password"] or ""):
            raise InputError("The MySQL URL has an @ in its query, or a ? in its password. Write them as %40 and %3F.")
        self._query = dict(parse_qsl(parts["query"] or ""))
        options = {re.sub("[-_]", "", name.lower()): value for name, value in self._query.items()}
        self.user = unquote(parts["user"] or "") or options.get("user", "root")
        self._password = unquote(parts["password"] or "") or options.get("password") or os.environ.get("MYSQL_PWD", "")
        self.database = unquote(parts["database"] or "")
        protect(self._password, user=self.user, public=[self.database])
        self._host, self._port = parts["host"] or "localhost", int(parts["port"] or 3306)
        self._socket = options.get("unixsocket") or options.get("socket") or options.get("socketpath")
        self.address = f"the database {self.database} at {self._host}"
        self.mark = f"tb_{secrets.token_hex(4)}"
        self.filling = threading.Semaphore(8)
        """Filling a database takes two connections, and a server may allow few."""
        self._pid, self._lock = os.getpid(), threading.Lock()
        self.warn = functools.cache(log.warning)
        """Once for each message."""
        self._put_off: list[str] = []
        self._outages, self._lost_at = 0, 0.0
        self._longest = Connection.longest
        try:
            self._holder: Connection | None = self._first_connection(options)
        except (SqlError, Fault, OSError, RuntimeError, OverflowError) as error:
            cause = str(error).removeprefix("MySQL had an outage: ")
            raise InputError(redact(f"Cannot connect to MySQL: {cause}")) from None
        [(version, user, longest)] = self._holder.texts("SELECT VERSION(), USER(), @@max_allowed_packet")
        self.version, self.is_mariadb, self._longest = version, "mariadb" in version.lower(), int(longest)
        if tuple(map(int, re.findall(r"\d+", version)[:3])) < ((10, 5) if self.is_mariadb else (8, 0, 19)):
            raise InputError(f"The server is version {version}. Worlds need MySQL 8.0.19 or MariaDB 10.5, or later.")
        # An anonymous account at localhost would hide one that may come from anywhere.
        self.client_host = "localhost" if user.endswith("@localhost") else "%"
        self._has_wildcards = ("partial_revokes", "ON") not in self._holder.texts("SHOW VARIABLES LIKE 'partial_rev%'")
        if sweeps:
            self._sweep(self._holder)

    def _first_connection(self, options: dict[str, str]) -> Connection:
        """Learns whether to use TLS. A context is slow to make, so all connections share one."""
        mode, authority = options.get("sslmode", "preferred").lower(), options.get("sslca")
        is_verified = bool(authority) or mode.startswith("verify") or options.get("sslaccept") == "strict"
        context = (
            ssl.create_default_context(cafile=authority) if is_verified else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        )
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        context.check_hostname = is_verified and not mode.endswith("ca")
        context.verify_mode = ssl.CERT_REQUIRED if is_verified else ssl.CERT_NONE
        if "sslkey" in options:
            context.load_cert_chain(options.get("sslcert", options["sslkey"]), options["sslkey"])
        with_tls, without = {"ssl": context}, {"ssl_disabled": True}
        # On this machine TLS hides nothing, and costs more than all else in a connection.
        is_local = bool(self._socket) or self._host in ("localhost", "127.0.0.1", "[::1]")
        choices: list[dict[str, Any]] = [without] if mode.startswith("disable") else [with_tls]
        if mode.startswith("prefer") and not is_verified and "sslkey" not in options:
            choices.insert(0 if is_local else 1, without)
        problems: list[Exception] = []
        for choice in choices:
            self._tls = choice
            try:
                return self._holding()
            except (Fault, SqlError) as error:
                problems.append(error)
                if not is_local and "SSL is required" not in str(error):
                    break
        raise min(problems, key=lambda each: "SSL is required" in str(each))

    def _holding(self) -> Connection:
        connection = self.as_user()
        connection.run("SET wait_timeout = 31536000")
        connection.run(f"DO GET_LOCK('{self.mark}', 0)")
        return connection

    def _sweep(self, connection: Connection) -> None:
        names = connection.texts("SHOW DATABASES LIKE 'tb_%'")
        with contextlib.suppress(SqlError):
            names += connection.texts("SELECT user FROM mysql.user WHERE user LIKE 'tb_%'")
        for (name,) in dict.fromkeys(names):
            is_ours = re.fullmatch(r"tb(_[0-9a-f]+){3}", name) and is_signed(name)
            if is_ours and connection.rows(f"SELECT IS_FREE_LOCK('{name[: len(self.mark)]}')") == [(1,)]:
                self.drop(name)

    def connect(self, user: str, password: str, first: str, *, for_script: bool = False) -> Connection:
        connection = Connection(
            for_script=for_script,
            host=self._host.strip("[]"),
            port=self._port,
            unix_socket=self._socket,
            user=user,
            password=password.encode(),
            init_command=first,
            **self._tls,
        )
        connection.longest = self._longest
        return connection

    def as_user(self) -> Connection:
        """It is sent only statements of our own making."""
        return self.connect(self.user, self._password, f"{EXACT}, lock_wait_timeout = 30")

    def outages(self) -> int:
        """How often our own connection, which stays open, has been lost. A restart or a crash is certain to end it."""
        with self._lock:
            while True:
                try:
                    self._holder = self._holder or self._holding()
                    self._holder.run("DO 0")
                    return self._outages
                except (Fault, SqlError) as error:
                    if self._holder:
                        self._holder, self._outages, self._lost_at = None, self._outages + 1, time.monotonic()
                    elif time.monotonic() >= self._lost_at + _RESTART_SECONDS:
                        raise error if isinstance(error, Fault) else outage(error) from None
                    else:
                        time.sleep(0.1)

    def clock_ahead(self) -> float:
        """With its time zone's offset, since `NOW()` gives the local time and does not say so."""
        with self.connect(self.user, self._password, "DO 0") as connection:
            now = "SELECT TIMESTAMPDIFF(MICROSECOND, '1970-01-01', NOW(6))"
            return clock_ahead(lambda: connection.rows(now)[0][0] / 1e6)

    def url(self, name: str, password: str) -> str:
        kept = {option: value for option, value in self._query.items() if not _OF_THE_LOGIN.search(option)}
        return f"mysql://{name}:{password}@{self._host}:{self._port}/{name}{'?' if kept else ''}{urlencode(kept)}"

    def create(self, name: str, collation: str | None, password: str) -> None:
        while self._put_off:
            self.drop(self._put_off.pop(), may_wait=False)
        account = f"{name}@'{self.client_host}'"
        # In a grant, `_` stands for any character.
        pattern = name.replace("_", "\\_") if self._has_wildcards else name
        with self.as_user() as connection:
            try:
                connection.run(f"CREATE DATABASE {name}{f' COLLATE {quote(collation)}' if collation else ''}")
                connection.run(f"CREATE USER {account} IDENTIFIED BY '{password}'")
                connection.run(f"GRANT {_PRIVILEGES} ON `{pattern}`.* TO {account}")
            except SqlError as error:
                raise InputError(
                    f"MySQL could not make a trial's database and login: {redact(str(error))}. The user needs CREATE "
                    f"USER ON *.*, and ALL ON `tb\\_%`.* WITH GRANT OPTION. Grant those, or {USE_PRIVATE}."
                ) from None

    def set_password(self, name: str) -> str:
        with self.as_user() as connection:
            connection.run(f"ALTER USER {name}@'{self.client_host}' IDENTIFIED BY '{(password := _password())}'")
        return password

    def drop(self, name: str, *, may_wait: bool = True) -> None:
        """The database and the login. What an outage keeps waits for the server's return, or for the next run."""
        if os.getpid() != self._pid:
            return
        accounts = f"DROP USER IF EXISTS {name}@'%', {name}@'localhost'"
        try:
            # A connection in a transaction would hold up the drop.
            with contextlib.suppress(SqlError), self.connect(name, self.set_password(name), "DO 0") as own:
                end_other_sessions(own)
            with self.as_user() as connection:
                # First, since a sweep may see only databases. MySQL may refuse while the login defines a view.
                with contextlib.suppress(SqlError):
                    connection.run(accounts)
                if not self.is_mariadb:
                    with contextlib.suppress(SqlError):
                        connection.run(f"ALTER DATABASE {name} READ ONLY = 0")
                # Its sessions have ended, so a row's lock is a prepared transaction's, which no wait will end.
                connection.run("SET innodb_lock_wait_timeout = 1")
                connection.run(f"DROP DATABASE IF EXISTS {name}")
                connection.run(accounts)
        except Fault:
            self._put_off += [name] * may_wait
        except SqlError as error:
            hint = ". Roll back what XA RECOVER lists for it." * (error.code == LOCK_TIMEOUT)
            log.warning("%s could not be dropped; the next run will try again. %s%s", name, redact(str(error)), hint)


class Database:
    """It is dropped, with its login, when nothing refers to it."""

    def __init__(self, server: Server, collation: str | None = None) -> None:
        self.server = server
        self.name = signed_name(server.mark, 4)
        """Within the 32 characters that MySQL allows a user."""
        self._password = _password()
        self._ours: set[int] = set()
        self.drop = weakref.finalize(self, server.drop, self.name)
        self.drop.atexit = not server.ends_with_us
        try:
            server.create(self.name, collation, self._password)
            self._refuse_wider_reach()
        except BaseException:
            self.drop()
            raise

    def _refuse_wider_reach(self) -> None:
        """Some servers let everyone into `test` and `test_*`, or give everyone a role."""
        with self.connect() as connection:
            seen = {name for (name,) in connection.texts("SHOW DATABASES")} - {self.name, *_OPEN_TO_ALL}
        if seen:
            raise InputError(
                f"This MySQL server lets every login into the database {min(seen)}, so trials cannot be kept out of "
                f"it. Revoke that, as mysql_secure_installation does for `test`, or {USE_PRIVATE}."
            )

    def connect(self, settings: str = EXACT, *, for_script: bool = False) -> Connection:
        """As its own login. It is for the caller to `USE` the database, which an agent may have dropped."""
        try:
            connection = self.server.connect(self.name, self._password, settings, for_script=for_script)
        except SqlError as error:
            if error.code != ACCESS_DENIED or not self.drop.alive:
                raise
            # Any login may change its own password.
            self._password = self.server.set_password(self.name)
            connection = self.server.connect(self.name, self._password, settings, for_script=for_script)
        self._ours.add(connection.id)
        return connection

    @contextlib.contextmanager
    def entered(self, settings: str = EXACT) -> Iterator[Connection]:
        with self.connect(settings) as connection:
            connection.run(f"USE {self.name}")
            yield connection

    def url(self) -> str:
        return self.server.url(self.name, self._password)

    def sessions(self) -> list[int]:
        """Those of others."""
        with self.connect() as connection:
            return [each for each in _other_sessions(connection) if each not in self._ours]

    def lock_out(self) -> None:
        """Nobody who had its URL gets in again."""
        self._password = self.server.set_password(self.name)
        with self.connect() as connection:
            end_other_sessions(connection)
        self._ours.clear()


def end_other_sessions(connection: Connection) -> None:
    """A login sees and may end its own, and no others."""
    deadline = time.monotonic() + _ENDING_SECONDS
    while sessions := _other_sessions(connection):
        if time.monotonic() > deadline:
            raise SqlError("a connection to it does not end")
        for each in sessions:
            with contextlib.suppress(SqlError):
                connection.run(f"KILL {each}")
        time.sleep(0.002)


def _other_sessions(connection: Connection) -> list[int]:
    return [int(row[0]) for row in connection.texts("SHOW PROCESSLIST") if int(row[0]) != connection.id]


def _password() -> str:
    """With each kind of character that a server's policy may ask for."""
    return f"Tb-1{secrets.token_hex(16)}"
