"""The databases and roles that we make on a PostgreSQL server, and the sweeping up of those left by a crash.

Each name holds its maker's mark, which is also the `application_name` of a connection that the maker keeps open.
"""

import contextlib
import functools
import logging
import os
import re
import secrets
import threading
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import psycopg
from psycopg.abc import AdaptContext, Buffer
from psycopg.adapt import Loader
from psycopg.conninfo import conninfo_to_dict
from psycopg.sql import Literal
from psycopg.types.string import TextLoader

from thinkingbox.core.errors import Fault, InputError
from thinkingbox.core.secrets import protect, redact
from thinkingbox.resources.sql.engine import clock_ahead, is_signed, signed_name
from thinkingbox.resources.sql.postgres.errors import outage
from thinkingbox.resources.sql.schema import quote

log = logging.getLogger(__name__)

Connection = psycopg.Connection[tuple[Any, ...]]

_LEFTOVERS = """
SELECT name, is_role FROM (
    SELECT datname, false FROM pg_database WHERE pg_get_userbyid(datdba) = current_user
    UNION SELECT rolname, true FROM pg_roles WHERE pg_has_role(oid, 'MEMBER')
) ours (name, is_role)
WHERE name LIKE 'tb\\_%' AND NOT EXISTS (SELECT FROM pg_stat_activity WHERE application_name = left(name, 15))
ORDER BY is_role
"""
_SETTINGS = """
SELECT setting FROM pg_db_role_setting, unnest(setconfig) setting
WHERE setdatabase IN (0, (SELECT oid FROM pg_database WHERE datname = {}))
    AND setrole IN (0, (SELECT oid FROM pg_roles WHERE rolname = {}))
ORDER BY setrole, setdatabase
"""
_RESTART_SECONDS = 15
"""How long after losing the server we wait for it, so that a restart costs only the trials in flight."""
_MONTHS = re.compile(rb"year|mon")
_NOT_INHERITED = ("default_transaction_read_only", "role", "session_authorization")
_SESSION = (
    "SET TIME ZONE 'UTC'; SET lock_timeout = '2s'; SET synchronous_commit = off; SET statement_timeout = 0; "
    "SET DateStyle = ISO; SET IntervalStyle = postgres; SET extra_float_digits = 1"
)
_servers: dict[tuple[int, str, bool], "Server"] = {}
_finding = threading.Lock()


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


def _never_idle(connection: Connection) -> str:
    return "SET idle_session_timeout = 0" if connection.info.server_version >= 140000 else ""


def server_at(url: str, *, keep_out: bool) -> "Server":
    """With `keep_out`, we never connect to the URL's own database: it could not be cloned while we were in it."""
    with _finding:
        key = os.getpid(), url, keep_out
        if key not in _servers:
            _servers[key] = Server(url, keep_out)
        return _servers[key]


class Server:
    data: Path | None = None
    """The folder of a private one."""

    def __init__(self, url: str, keep_out: bool) -> None:
        try:
            self._settings: dict[str, Any] = conninfo_to_dict(re.sub(r"^(postgres(?:ql)?)\+\w+:", r"\1:", url))
        except psycopg.Error:
            raise InputError("The PostgreSQL URL cannot be read. Write postgresql://user:password@host/name.") from None
        protect(str(self._settings.get("password") or ""))
        self.database = str(self._settings.get("dbname") or "postgres")
        self._home = self.database if not keep_out else "template1" if self.database == "postgres" else "postgres"
        self.mark = f"tb_{secrets.token_hex(6)}"
        self._pid = os.getpid()
        self._lock = threading.RLock()
        self._busy = False
        self.warn = functools.cache(log.warning)
        """Once for each message."""
        self._put_off: list[tuple[str, str]] = []
        self._refused: set[tuple[str, str]] = set()
        self._lost_at = 0.0
        self._outages = 0
        try:
            self._admin = self.connect(self._home)
        except psycopg.Error as error:
            raise InputError(redact(f"Cannot connect to PostgreSQL: {' '.join(str(error).split())}")) from None
        self._place = self._admin.info.host, self._admin.info.port
        self.version = self._admin.info.server_version
        if self.version < 130000:
            raise InputError(f"The PostgreSQL server is version {self.version // 10000}. Worlds need 13 or later.")
        [about] = self.run("SELECT user, rolsuper, current_setting('search_path') FROM pg_roles WHERE rolname = user")
        self.user: str = about[0]
        self.is_superuser: bool = about[1]
        self.search_path: str = about[2]
        for name, is_role in self.run(_LEFTOVERS):
            if is_signed(name):
                self._drop("ROLE" if is_role else "DATABASE", name)

    def connect(self, database: str, first: str = "", **login: str) -> Connection:
        """As the user, unless another login is given. `first` is run at once."""
        settings: dict[str, Any] = (
            {"connect_timeout": 10} | self._settings | {"dbname": database, "application_name": self.mark} | login
        )
        connection = psycopg.connect(
            **settings, autocommit=True, cursor_factory=psycopg.RawCursor, prepare_threshold=None
        )
        if "password" not in settings:
            # libpq may have found one in `.pgpass` or a service file.
            protect(connection.info.password, user=connection.info.user, public=[self.database])
        for name in ("json", "jsonb"):
            connection.adapters.register_loader(name, TextLoader)
        for name in ("date", "timestamp", "timestamptz", "time", "timetz", "interval"):
            connection.adapters.register_loader(name, _TimeLoader)
        try:
            connection.execute(_never_idle(connection) if database == self._home else f"{_SESSION}; {first}")
        except BaseException:
            connection.close()
            raise
        return connection

    def renew(self, connection: Connection, first: str) -> None:
        """Make a session much as `connect` did, to wait for its next use."""
        connection.execute("DISCARD ALL")
        connection.execute(f"{_SESSION}; {first}; {_never_idle(connection)}")

    def new_name(self) -> str:
        return signed_name(self.mark)

    def clone(self, template: str) -> str:
        name, by_files = self.new_name(), " STRATEGY FILE_COPY" * (bool(self.data) and self.version >= 150000)
        try:
            # Closed until the public has lost its right to connect.
            self.run(f"CREATE DATABASE {name} TEMPLATE {quote(template)} ALLOW_CONNECTIONS false{by_files}")
            self.run(f"REVOKE ALL ON DATABASE {name} FROM PUBLIC; ALTER DATABASE {name} ALLOW_CONNECTIONS true")
        except (psycopg.Error, Fault) as error:
            self.drop(name)
            if isinstance(error, Fault):
                raise
            problem = f"PostgreSQL could not copy the database {template}: {error.diag.message_primary or error}."
            if isinstance(error, psycopg.errors.ObjectInUse):
                raise InputError(f"{problem} Close its other connections, or name a copy of it.") from None
            if isinstance(error, psycopg.ProgrammingError) and not is_signed(template):
                raise InputError(f"{problem} It must exist, and the user needs CREATEDB and must own it.") from None
            raise Fault("harness", redact(problem)) from None
        return name

    def settings_for(self, role: str) -> dict[str, str]:
        """What `ALTER DATABASE` and `ALTER ROLE` have set for it in the URL's database. A clone inherits none."""
        found = self.run(_SETTINGS.format(Literal(self.database).as_string(), Literal(role).as_string()))
        settings = dict(setting.split("=", 1) for (setting,) in found)
        return settings | dict(re.findall(r"(?:-c ?|--)(search_path)=(\S+)", self._settings.get("options") or ""))

    def configure(self, name: str, settings: Mapping[str, str]) -> set[str]:
        """Returns the names of those that our user may not make."""
        for key, value in settings.items():
            if key in _NOT_INHERITED or (key, value) in self._refused:
                continue
            # `SET key = value` would read a list, such as a search path, as one name.
            now = f"SELECT pg_catalog.set_config({Literal(key).as_string()}, {Literal(value).as_string()}, true)"
            try:
                self.run(f"{now}; ALTER DATABASE {name} SET {quote(key)} FROM CURRENT")
            except (psycopg.ProgrammingError, psycopg.DataError, psycopg.errors.CantChangeRuntimeParam) as error:
                if key == "TimeZone":
                    raise InputError(f"PostgreSQL has no time zone {value!r}. Write one like Europe/Paris.") from None
                self._refused.add((key, value))
                self.warn(f"Trials lack the database's setting {key}: {error.diag.message_primary}.")
        return {key for key, value in settings.items() if (key, value) in self._refused}

    @property
    def address(self) -> str:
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
        return clock_ahead(lambda: self.run("SELECT extract(epoch FROM clock_timestamp())::float8")[0][0])

    def seal(self, name: str) -> None:
        self.run(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")

    def url(self, database: str, user: str, password: str) -> str:
        host, port = self._place
        options = {key: value for key, value in self._settings.items() if key in ("sslmode", "sslrootcert")}
        if host.startswith(("/", "@")):
            options |= {"host": host, "port": port}
        address = "" if "host" in options else f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
        return f"postgresql://{user}:{password}@{address}/{database}{'?' if options else ''}{urlencode(options)}"

    def outages(self) -> int:
        """How often our own connection, which stays open, has been lost. A restart or a crash is certain to end it."""
        self.run("SELECT")
        return self._outages

    def sessions_ended_in(self, name: str) -> int:
        """By an administrator. Version 13 keeps no count."""
        count = f"SELECT sessions_killed FROM pg_stat_database WHERE datname = '{name}'"
        return sum(ended for (ended,) in self.run(count)) if self.version >= 140000 else 0

    def sessions_in(self, name: str) -> list[tuple[Any, ...]]:
        """Those of others, with the time at which each last ran something."""
        return self.run(
            "SELECT pid, CASE state WHEN 'active' THEN clock_timestamp() ELSE state_change END FROM pg_stat_activity "
            f"WHERE datname = '{name}' AND usename IS NOT NULL AND application_name != '{self.mark}' ORDER BY pid"
        )

    def disconnect(self, name: str) -> None:
        clients = f"datname = '{name}' AND usename IS NOT NULL"
        with contextlib.suppress(psycopg.Error):
            self.run(f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE {clients}")

    def drop(self, name: str) -> None:
        """The database, and the login of that name."""
        self._drop("DATABASE", name)
        self._drop("ROLE", name)

    def drop_roles(self, names: list[str]) -> None:
        for name in reversed(names):
            self._drop("ROLE", name)

    def _drop(self, kind: str, name: str) -> None:
        if os.getpid() != self._pid:
            return
        with self._lock:
            self._put_off.append((kind, name))
            # The garbage collector can bring us here from the middle of another statement on the same connection.
            if not self._busy:
                self._tidy()

    def _tidy(self) -> None:
        """What an outage keeps from being dropped waits for the server's return, or else for the next run's sweep."""
        self._busy = True
        try:
            while self._put_off:
                kind, name = self._put_off[0]
                try:
                    self._send(f"DROP {kind} IF EXISTS {name}{' WITH (FORCE)' * (kind == 'DATABASE')}", patience=0)
                except Fault:
                    return
                except psycopg.Error as error:
                    log.warning("%s could not be dropped; the next run will try again. %s", name, redact(str(error)))
                del self._put_off[0]
        finally:
            self._busy = False

    def run(self, statement: str) -> list[tuple[Any, ...]]:
        """As the user, outside every world's databases. An outage is a `Fault`."""
        with self._lock:
            self._busy = True
            try:
                return self._send(statement, _RESTART_SECONDS)
            finally:
                self._tidy()

    def _send(self, statement: str, patience: float) -> list[tuple[Any, ...]]:
        # A second time, since the connection may have been lost long ago.
        for _ in range(2):
            if self._admin.closed:
                self._reconnect(patience)
            try:
                cursor = self._admin.execute(statement)
                return cursor.fetchall() if cursor.description else []
            except psycopg.Error as error:
                if not self._admin.closed:
                    raise
                self._outages, self._lost_at, cause = self._outages + 1, time.monotonic(), error
        raise outage(cause)

    def _reconnect(self, patience: float) -> None:
        while True:
            try:
                self._admin = self.connect(self._home)
                return
            except psycopg.Error as error:
                if time.monotonic() >= self._lost_at + patience:
                    raise outage(error) from None
                time.sleep(0.1)
