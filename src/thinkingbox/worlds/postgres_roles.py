"""The roles of one world, which have no rights beyond its private databases.

Each role that a script or a source database names has a stand-in, which cannot log in and belongs to no real role.
Scripts, tools and agents come in by logins that can act only as stand-ins, so the server is what confines them.
"""

import secrets
import weakref
from typing import NamedTuple

import psycopg
from psycopg.sql import Literal

from thinkingbox.core.errors import InputError
from thinkingbox.core.text import suggest
from thinkingbox.worlds.postgres_server import Connection, Server
from thinkingbox.worlds.schema import quote

USE_PRIVATE = 'build the world from a script or a pg_dump with postgres="private"'
_ELSEWHERE = "a_trial_may_connect_only_to_its_own_database"


class Login(NamedTuple):
    name: str
    password: str


class Roles:
    def __init__(self, server: Server, role: str | None, timezone: str) -> None:
        self.server = server
        self.role = role
        """The application's, by its real name."""
        self.timezone = timezone
        self.settings: dict[str, str] = {}
        """What each of the world's databases has, as by `ALTER DATABASE ... SET`."""
        self.stand_ins: dict[str, str] = {}
        self._made: list[str] = []
        self._apart: set[str] = set()
        """Stand-ins that have nothing from the roles that they join."""
        self._bound: set[str] = set()
        """Stand-ins that ought to bypass row security, which our user may not allow."""
        self.drop = weakref.finalize(self, server.drop_roles, self._made)
        try:
            self._builders = self._make()
        except psycopg.errors.InsufficientPrivilege:
            raise InputError(
                f"The PostgreSQL user {server.user} lacks CREATEROLE, without which scripts and agents cannot be kept "
                f"from your other databases. Run ALTER ROLE {quote(server.user)} CREATEROLE, or {USE_PRIVATE}."
            ) from None
        self.owner = self.app = self._make(f"IN ROLE {self._builders}")
        """The owner stands in for superusers and for whoever runs a script. It belongs to every other stand-in."""
        password = secrets.token_hex(16)
        self.login = Login(self._make(f"LOGIN PASSWORD '{password}' IN ROLE {self.owner}"), password)
        """Ours, for scripts, seeds and grading."""
        server.run(f"ALTER ROLE {self.login.name} SET role = {self.owner}")

    def _make(self, options: str = "") -> str:
        name = self.server.new_name()
        self.server.run(f"CREATE ROLE {name} {options}; GRANT {name} TO CURRENT_USER")
        self._made.append(name)
        return name

    def stand_in(self, name: str, *, is_superuser: bool = False) -> str:
        if name not in self.stand_ins:
            made = self.owner if is_superuser else self._make(f"IN ROLE {self._builders} ROLE {self.owner}")
            self.stand_ins[name] = made
        return self.stand_ins[name]

    def join(self, group: str, member: str) -> None:
        """Both are stand-ins."""
        if member not in (group, self.owner, *self._apart) and group != self.owner:
            self.server.run(f"GRANT {group} TO {member}")

    def leave(self, group: str, member: str) -> None:
        if member != self.owner:
            self.server.run(f"REVOKE {group} FROM {member}")

    def stop_inheriting(self, stand_in: str) -> None:
        self._apart.add(stand_in)

    def bypass_row_security(self, stand_in: str, *, bypass: bool = True) -> None:
        self._bound.discard(stand_in)
        try:
            self.server.run(f"ALTER ROLE {stand_in} {'' if bypass else 'NO'}BYPASSRLS")
        except psycopg.errors.InsufficientPrivilege:
            self._bound |= {stand_in} if bypass else set()

    def let_build(self, connection: Connection) -> None:
        """Only a role that may create in a schema can be given something in it. That right ends with `settle`."""
        spaces = connection.execute(
            "SELECT nspname FROM pg_namespace WHERE nspname !~ '^pg_' AND nspname != 'information_schema' "
            "AND pg_has_role(nspowner, 'USAGE') AND NOT has_schema_privilege($1, oid, 'CREATE')",
            [self._builders],
        )
        for (name,) in spaces.fetchall():
            connection.execute(f"GRANT ALL ON SCHEMA {quote(name)} TO {self._builders}")

    def settle(self, *, has_row_security: bool) -> None:
        """The world is built, and trials will act as the application's role."""
        if self.role and self.role not in self.stand_ins and self.role != self.server.user:
            advice = suggest(self.role, self.stand_ins) if self.stand_ins else ""
            raise InputError(f"`role` is {self.role!r}, which no script makes or grants anything. {advice}".strip())
        self.app = self.stand_ins.get(self.role or "", self.owner)
        if self.app in self._bound and has_row_security:
            raise InputError(
                f"The role {self.role} bypasses row security, which only a superuser can allow a trial. "
                f"Connect as one, or {USE_PRIVATE}."
            )
        if others := set(self.stand_ins.values()) - {self.owner}:
            self.server.run(f"REVOKE {self._builders} FROM {', '.join(others)}")

    def configure(self, database: str) -> None:
        """Let our login in, and give the database the world's settings."""
        self.server.run(
            f"GRANT CONNECT ON DATABASE {database} TO {self.login.name}; "
            f"GRANT CREATE, TEMPORARY ON DATABASE {database} TO PUBLIC"
        )
        path = self.settings.get("search_path", '"$user", public')
        path = path.replace('"$user"', quote(self.role or self.server.user))
        self.server.configure(database, self.settings | {"search_path": path, "TimeZone": self.timezone})

    def admit(self, database: str) -> Login:
        """A trial's login. It has its database's name, and goes with it."""
        login = Login(database, secrets.token_hex(16))
        self.server.run(
            f"CREATE ROLE {database} IN ROLE {self.app}; GRANT {database} TO CURRENT_USER; "
            f"GRANT CONNECT ON DATABASE {database} TO {database}; {self._terms(login)}"
        )
        return login

    def _terms(self, login: Login) -> str:
        role = f"ALTER ROLE {login.name}"
        terms = f"{role} LOGIN PASSWORD '{login.password}'; {role} RESET ALL"
        if login == self.login:
            return f"{terms}; {role} SET role = {self.owner}"
        # Most databases are open to PUBLIC, and are not ours to close. So anywhere else the login must load a library
        # that does not exist, which ends the connection. Only a superuser can set that so that it cannot be unset.
        libraries = f"{'session' if self.server.is_superuser else 'local'}_preload_libraries"
        here = f"{role} IN DATABASE {login.name}"
        return (
            f"{terms}; {role} SET {libraries} = {_ELSEWHERE}; "
            f"{here} RESET ALL; {here} SET {libraries} FROM CURRENT; {here} SET role = {self.app}"
        )

    def connect(self, database: str, login: Login) -> Connection:
        try:
            return self._connect(database, login)
        except psycopg.Error:
            # A role may change its own password and settings.
            self.server.run(self._terms(login))
            return self._connect(database, login)

    def _connect(self, database: str, login: Login) -> Connection:
        role = self.owner if login == self.login else self.app
        first = f"SET ROLE {role}; SET TIME ZONE {Literal(self.timezone).as_string()}"
        return self.server.connect(database, first, user=login.name, password=login.password)

    def named(self, message: str) -> str:
        """With each stand-in called by the name that the user knows."""
        for name, stand_in in self.stand_ins.items():
            message = message.replace(stand_in, name)
        return message
