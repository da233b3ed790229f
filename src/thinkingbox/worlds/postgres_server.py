"""The databases and roles that we make on a PostgreSQL server, and the sweeping up of those left by a crash.

Each name holds its maker's mark, which is also the `application_name` of a connection that the maker keeps open.
"""

import contextlib
import logging
import os
import re
import secrets
import threading
import time
from collections.abc import Iterator
from typing import Any, NamedTuple
from urllib.parse import quote as quote_url
from urllib.parse import urlencode

import psycopg
from psycopg.abc import AdaptContext, Buffer
from psycopg.adapt import Loader
from psycopg.conninfo import conninfo_to_dict
from psycopg.sql import Literal
from psycopg.types.string import TextLoader

from thinkingbox.core.errors import Fault, InputError
from thinkingbox.core.secrets import protect, redact
from thinkingbox.worlds.engine import is_signed, signed_name
from thinkingbox.worlds.schema import quote

log = logging.getLogger(__name__)

Connection = psycopg.Connection[tuple[Any, ...]]

_LEFTOVERS = """
SELECT name FROM (
    SELECT datname AS name FROM pg_database WHERE pg_get_userbyid(datdba) = current_user
    UNION SELECT rolname FROM pg_roles WHERE pg_has_role(oid, 'MEMBER')
) ours
WHERE name LIKE 'tb\\_%' AND NOT EXISTS (SELECT FROM pg_stat_activity WHERE application_name = left(name, 15))
"""
_SETTINGS = """
SELECT setting FROM pg_db_role_setting, unnest(setconfig) setting
WHERE setdatabase = (SELECT oid FROM pg_database WHERE datname = {})
    AND setrole IN (0, (SELECT oid FROM pg_roles WHERE rolname = session_user))
ORDER BY setrole
"""
_MONTHS = re.compile(rb"year|mon")
_NOT_INHERITED = ("default_transaction_read_only", "role", "session_authorization")
_SESSION = (
    "SET TIME ZONE 'UTC'; SET lock_timeout = '2s'; SET synchronous_commit = off; SET statement_timeout = 0; "
    "SET DateStyle = ISO; SET IntervalStyle = postgres; SET extra_float_digits = 1"
)
_servers: dict[tuple[int, str, bool], "Server"] = {}
_finding = threading.Lock()


class Login(NamedTuple):
    url: str
    role: str | None
    """None where we may not make one, and the URL holds our own login."""
    password: str


class _TimeLoader(Loader):
    """What Python's types cannot hold, such as `infinity`, a date BC, 24:00 or a month, stays text."""

    def __init__(self, oid: int, context: AdaptContext | None = None) -> None:
        super().__init__(oid, context)
        usual = psycopg.adapters.get_loader(oid, self.format)
        assert usual
        self._usual = usual(oid, context)

    def load(self, data: Buffer) -> Any:
        if _MONTHS.search(data):
            return bytes(data).decode()
        try:
            return self._usual.load(data)
        except psycopg.DataError:
            return bytes(data).decode()


def server_at(url: str, *, keep_out: bool) -> "Server":
    """With `keep_out`, we never connect to the URL's own database: it could not be cloned while we were in it."""
    with _finding:
        key = os.getpid(), url, keep_out
        if key not in _servers:
            _servers[key] = Server(url, keep_out)
        return _servers[key]


class Server:
    def __init__(self, url: str, keep_out: bool) -> None:
        try:
            self._settings: dict[str, Any] = conninfo_to_dict(re.sub(r"^(postgres(?:ql)?)\+\w+:", r"\1:", url))
        except psycopg.Error:
            raise InputError("The PostgreSQL URL cannot be read. Write postgresql://user:password@host/name.") from None
        protect(str(self._settings.get("password") or ""))
        self.database = str(self._settings.get("dbname") or "postgres")
        self._home = self.database if not keep_out else "template1" if self.database == "postgres" else "postgres"
        self._mark = f"tb_{secrets.token_hex(6)}"
        self._pid = os.getpid()
        self._lock = threading.RLock()
        self._admin: Connection | None = None
        self._busy = False
        self._warned: set[str] = set()
        self._put_off: list[str] = []
        try:
            leftovers = self.run(_LEFTOVERS)
        except psycopg.Error as error:
            raise InputError(redact(f"Cannot connect to PostgreSQL: {' '.join(str(error).split())}")) from None
        for (name,) in leftovers:
            if is_signed(name):
                self.drop(name)

    def connect(self, database: str, login: Login | None = None) -> Connection:
        settings: dict[str, Any] = (
            {"connect_timeout": 10} | self._settings | {"dbname": database, "application_name": self._mark}
        )
        if login and login.role:
            settings |= {"user": login.role, "password": login.password}
        connection = psycopg.connect(
            **settings, autocommit=True, cursor_factory=psycopg.RawCursor, prepare_threshold=None
        )
        for name in ("json", "jsonb"):
            connection.adapters.register_loader(name, TextLoader)
        for name in ("date", "timestamp", "timestamptz", "time", "timetz", "interval"):
            connection.adapters.register_loader(name, _TimeLoader)
        if database != self._home:
            connection.execute(_SESSION)
        return connection

    def clone(self, template: str) -> str:
        name = signed_name(self._mark)
        try:
            # Closed until the public has lost its right to connect.
            self.run(f"CREATE DATABASE {name} TEMPLATE {quote(template)} ALLOW_CONNECTIONS false")
            self.run(f"REVOKE ALL ON DATABASE {name} FROM PUBLIC; ALTER DATABASE {name} ALLOW_CONNECTIONS true")
            self._copy_settings(template, name)
        except psycopg.Error as error:
            self.drop(name)
            problem = f"PostgreSQL could not copy the database {template}: {error.diag.message_primary or error}."
            if isinstance(error, psycopg.errors.ObjectInUse):
                raise InputError(f"{problem} Close its other connections, or name a copy of it.") from None
            if isinstance(error, psycopg.ProgrammingError):
                raise InputError(f"{problem} It must exist, and the user needs CREATEDB and must own it.") from None
            raise Fault("harness", redact(problem)) from None
        return name

    def _copy_settings(self, template: str, name: str) -> None:
        """Those of `ALTER DATABASE ... SET`, which a clone does not inherit."""
        for (setting,) in self.run(_SETTINGS.format(Literal(template).as_string())):
            key, _, value = setting.partition("=")
            if key in _NOT_INHERITED:
                continue
            # `SET key = value` would read a list, such as a search path, as one name.
            now = f"SELECT set_config({Literal(key).as_string()}, {Literal(value).as_string()}, true)"
            try:
                self.run(f"{now}; ALTER DATABASE {name} SET {quote(key)} FROM CURRENT")
            except (psycopg.ProgrammingError, psycopg.DataError) as error:
                self.warn(f"Trials lack the database's setting {key}: {error.diag.message_primary}.")

    def warn(self, message: str) -> None:
        """Once."""
        if message not in self._warned:
            self._warned.add(message)
            log.warning("%s", message)

    @property
    def address(self) -> str:
        assert self._admin
        return f"the database {self.database} at {self._settings.get('host') or 'localhost'}"

    def has_database(self, name: str) -> bool:
        return bool(self.run(f"SELECT 1 FROM pg_database WHERE datname = {Literal(name).as_string()}"))

    @contextlib.contextmanager
    def turn_at_source(self) -> Iterator[None]:
        """Other processes clone it too, which they cannot while we read it."""
        with self.connect(self._home) as connection:
            connection.execute("SET lock_timeout = 0; SET statement_timeout = 0")
            connection.execute("SELECT pg_advisory_lock(hashtext('thinkingbox'), hashtext($1))", [self.database])
            yield

    def keep(self, name: str, new_name: str) -> None:
        self.run(f"ALTER DATABASE {name} RENAME TO {quote(new_name)}")

    def clock_ahead(self) -> float:
        before = time.clock_gettime(time.CLOCK_REALTIME)
        [(there,)] = self.run("SELECT extract(epoch FROM clock_timestamp())::float8")
        after = time.clock_gettime(time.CLOCK_REALTIME)
        # No more than the server's answer proves, however long it took.
        ahead = float(there - min(max(there, before), after))
        return ahead if abs(ahead) >= 0.2 else 0.0

    def seal(self, name: str) -> None:
        self.run(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")

    def admit(self, name: str) -> Login:
        """A role for the database, which can connect to none of our others."""
        user, password, role = name, secrets.token_hex(16), name
        try:
            self.run(
                f"CREATE ROLE {name} LOGIN PASSWORD '{password}'; GRANT {name} TO CURRENT_USER; "
                f"GRANT CONNECT, TEMPORARY ON DATABASE {name} TO {name}"
            )
        except psycopg.errors.InsufficientPrivilege:
            self.warn(
                "The PostgreSQL user lacks CREATEROLE, so agents and tools get its own login. "
                "The agent's SQL can then reach other trials and your databases."
            )
            role = ""
        assert self._admin
        about = self._admin.info
        if not role:
            user, password = about.user, about.password
        options = {key: value for key, value in self._settings.items() if key in ("sslmode", "sslrootcert")}
        host = f"[{about.host}]" if ":" in about.host else about.host
        if host.startswith(("/", "@")):
            options |= {"host": about.host, "port": about.port}
        address = "" if "host" in options else f"{host}:{about.port}"
        login = f"{quote_url(user, safe='')}:{quote_url(password, safe='')}"
        url = f"postgresql://{login}@{address}/{name}{'?' if options else ''}{urlencode(options)}"
        return Login(url, role or None, password)

    def readmit(self, login: Login) -> None:
        """A role may change its own password and settings."""
        self.run(f"ALTER ROLE {login.role} PASSWORD '{login.password}'; ALTER ROLE {login.role} RESET ALL")

    def sessions_in(self, name: str) -> list[tuple[Any, ...]]:
        """Those of others, with the time at which each last ran something."""
        return self.run(
            "SELECT pid, CASE state WHEN 'active' THEN clock_timestamp() ELSE state_change END FROM pg_stat_activity "
            f"WHERE datname = '{name}' AND usename IS NOT NULL AND application_name != '{self._mark}' ORDER BY pid"
        )

    def disconnect(self, name: str) -> None:
        clients = f"datname = '{name}' AND usename IS NOT NULL"
        with contextlib.suppress(psycopg.Error):
            self.run(f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE {clients}")

    def drop(self, name: str) -> None:
        if os.getpid() != self._pid:
            return
        with self._lock:
            # The garbage collector can bring us here from the middle of another statement on the same connection.
            if self._busy:
                self._put_off.append(name)
                return
        try:
            self.run(f"DROP DATABASE IF EXISTS {name} WITH (FORCE)")
            if self.run(f"SELECT 1 FROM pg_roles WHERE rolname = '{name}'"):
                self.run(f"DROP ROLE IF EXISTS {name}")
        except psycopg.Error as error:
            log.warning(
                "The database %s could not be dropped; the next run will try again. %s", name, redact(str(error))
            )

    def run(self, statement: str) -> list[tuple[Any, ...]]:
        with self._lock:
            self._busy = True
            try:
                if self._admin is None or self._admin.closed:
                    self._admin = self.connect(self._home)
                cursor = self._admin.execute(statement)
                return cursor.fetchall() if cursor.description else []
            finally:
                self._busy = False
                while self._put_off:
                    self.drop(self._put_off.pop())
