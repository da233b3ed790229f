"""The roles of one world, which have no rights beyond its private databases.

Each role that a script or a source database names has a stand-in, which cannot log in and belongs to no real role.
Scripts, tools and agents come in by logins that can act only as stand-ins, so the server is what confines them.
"""

import hashlib
import hmac
import re
import secrets
import weakref
from base64 import b64encode
from collections.abc import Collection
from typing import NamedTuple

import psycopg
from psycopg.sql import Literal

from thinkingbox.core.errors import InputError
from thinkingbox.core.text import suggest
from thinkingbox.resources.sql.postgres.private import PrivateServer
from thinkingbox.resources.sql.postgres.server import Connection, Server
from thinkingbox.resources.sql.schema import quote

USE_PRIVATE = 'build the world from a script or a pg_dump with postgres="private"'
_ELSEWHERE = "a_trial_may_connect_only_to_its_own_database"
_CHANGES_ROWS = ("session_replication_role", "lo_compat_privileges")
"""Of the settings that need a superuser, those that do more than log, count or limit."""
_BINDING = """
SELECT c.oid, r.oid FROM pg_class c JOIN pg_roles r ON rolname = $1
WHERE relrowsecurity AND NOT rolbypassrls AND (relforcerowsecurity OR NOT pg_has_role(r.oid, relowner, 'USAGE'))
"""
_POLICIES = f"""
SELECT polname, polrelid::regclass::text, concat_ws(' ', pg_get_expr(polqual, polrelid),
    pg_get_expr(polwithcheck, polrelid), (
        SELECT string_agg(prosrc, ' ') FROM pg_depend JOIN pg_proc f ON (f.tableoid, f.oid) = (refclassid, refobjid)
        WHERE (classid, objid) = (p.tableoid, p.oid)
    ))
FROM pg_policy p JOIN ({_BINDING}) bound (relation, app) ON relation = polrelid
WHERE EXISTS (SELECT FROM unnest(polroles) whom WHERE whom = 0 OR pg_has_role(app, whom, 'USAGE'))
"""
_ROLE_NAME = re.compile(r"""(?<![\w.'"])(current_user|current_role)\b(?![.(])|pg_has_role\(""", re.IGNORECASE)
_LOGIN_NAME = re.compile(r"""(?<![\w.'"])session_user\b(?![.(])""", re.IGNORECASE)


class Login(NamedTuple):
    name: str
    password: str


class Roles:
    def __init__(self, server: Server, role: str | None, timezone: str, own: PrivateServer | None = None) -> None:
        """On a server that is the world's `own`, stand-ins end up with the real names."""
        self.server, self._own = server, own
        self.role = role
        """The application's, by its real name."""
        self.timezone = timezone
        self.settings: dict[str, str] = {}
        """What each of the world's databases has, as by `ALTER DATABASE ... SET`."""
        self.left_out: set[str] = set()
        """The settings that trials ought to have, and which our user may not make."""
        self.stand_ins: dict[str, str] = {}
        self._made: list[str] = []
        self._on_settling: list[str] = []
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
        self.login = Login(self._make(f"LOGIN PASSWORD '{self._secret(password)}' IN ROLE {self.owner}"), password)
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
        if member not in (group, self.owner) and group != self.owner:
            self.server.run(f"GRANT {group} TO {member}")

    def leave(self, group: str, member: str) -> None:
        if member != self.owner:
            self.server.run(f"REVOKE {group} FROM {member}")

    def stop_inheriting(self, stand_in: str) -> None:
        if self.server.version >= 160000:
            self.server.run(f"ALTER ROLE {stand_in} NOINHERIT")
        else:
            # There it would also take away the right to build.
            self._on_settling.append(f"ALTER ROLE {stand_in} NOINHERIT")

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

    def settle(self, connection: Connection) -> None:
        """The world is built, and trials will act as the application's role."""
        if self.role and self.role not in self.stand_ins and self.role != self.server.user:
            advice = suggest(self.role, self.stand_ins) if self.stand_ins else ""
            raise InputError(f"`role` is {self.role!r}, which no script makes or grants anything. {advice}".strip())
        self.app = self.stand_ins.get(self.role or "", self.owner)
        if others := {name: made for name, made in self.stand_ins.items() if made != self.owner}:
            self.server.run(
                "; ".join([f"REVOKE {self._builders} FROM {', '.join(others.values())}", *self._on_settling])
            )
        named = {name: made for name, made in others.items() if self._own and not name.startswith("pg_")}
        self._check_policies(connection, has_real_name=self.role in named)
        for name, made in named.items():
            self.server.run(f"ALTER ROLE {made} RENAME TO {quote(name)}")
            self._made[self._made.index(made)] = self.stand_ins[name] = quote(name)
        self.app = self.stand_ins.get(self.role or "", self.owner)

    def _check_policies(self, connection: Connection, *, has_real_name: bool) -> None:
        """Refuse those that would hide rows from a trial which they show to the application."""
        if self.app in self._bound and connection.execute(_BINDING, [self.app]).fetchone():
            raise InputError(
                f"The role {self.role} bypasses row security, which only a superuser can allow a trial. "
                f"Connect as one, or {USE_PRIVATE}."
            )
        for policy, table, text in connection.execute(_POLICIES, [self.app]).fetchall():
            if _LOGIN_NAME.search(text):
                raise InputError(
                    f"The policy {policy} on {table} goes by session_user, and each trial has a login of its own. "
                    "Change it to current_user, with an ALTER POLICY in `seed`."
                )
            if _ROLE_NAME.search(text) and not has_real_name:
                raise InputError(
                    f"The policy {policy} on {table} goes by a role's name, which trials can have only on a private "
                    f"server. Give the application's `role`, and {USE_PRIVATE}."
                )

    def configure(self, database: str) -> None:
        """Let our login in, and give the database the world's settings."""
        self.server.run(
            f"GRANT CONNECT ON DATABASE {database} TO {self.login.name}; "
            f"GRANT CREATE, TEMPORARY ON DATABASE {database} TO PUBLIC"
        )
        path = self.settings.get("search_path", self.server.search_path)
        path = path.replace('"$user"', quote(self.role or self.server.user))
        self.left_out |= self.server.configure(
            database, self.settings | {"search_path": path, "TimeZone": self.timezone}
        )

    def check_settings(self, definitions: Collection[str]) -> None:
        """Refuse a world that would behave otherwise than the application's database, for want of a setting."""
        for key in sorted(each.lower() for each in self.left_out):
            is_read = re.compile(rf"'({re.escape(key)}|{re.escape(key.rpartition('.')[0])}\.)'", re.IGNORECASE).search
            if key in _CHANGES_ROWS or ("." in key and any(map(is_read, definitions))):
                grant = f"Have a superuser run GRANT SET ON PARAMETER {key} TO {quote(self.server.user)}"
                fix = f"{grant if self.server.version >= 150000 else 'Connect as a superuser'}, or {USE_PRIVATE}"
                fix = fix if key in map(str.lower, self.settings) else "A script may not make it, so take it out"
                raise InputError(f"The database depends on its setting {key}, which trials cannot be given. {fix}.")

    def admit(self, database: str) -> Login:
        """A trial's login. It has its database's name, and goes with it."""
        login = Login(database, secrets.token_hex(16))
        self.server.run(
            f"CREATE ROLE {database} IN ROLE {self.app}; GRANT {database} TO CURRENT_USER; "
            f"GRANT CONNECT ON DATABASE {database} TO {database}; {self._terms(login)}"
        )
        return login

    def _secret(self, password: str) -> str:
        """Hashing a password 4,096 times is most of what a connection costs us, and does nothing for a random one."""
        if not self.server.data:
            return password
        salted = hashlib.pbkdf2_hmac("sha256", password.encode(), salt := secrets.token_bytes(16), 1)
        client, server = (hmac.digest(salted, each, "sha256") for each in (b"Client Key", b"Server Key"))
        parts = (b64encode(each).decode() for each in (salt, hashlib.sha256(client).digest(), server))
        return "SCRAM-SHA-256$1:{}${}:{}".format(*parts)

    def hash_as_usual(self, login: Login) -> None:
        """Some drivers insist on it."""
        self.server.run(f"ALTER ROLE {login.name} PASSWORD '{login.password}'")

    def _terms(self, login: Login) -> str:
        role = f"ALTER ROLE {login.name}"
        terms = f"{role} LOGIN PASSWORD '{self._secret(login.password)}'; {role} RESET ALL"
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
            self.hash_as_usual(login)
            return self._connect(database, login)

    def _connect(self, database: str, login: Login) -> Connection:
        return self.server.connect(database, self._first(login.name), user=login.name, password=login.password)

    def renew(self, connection: Connection) -> None:
        self.server.renew(connection, self._first(connection.info.user))

    def _first(self, login: str) -> str:
        role = self.owner if login == self.login.name else self.app
        return f"SET ROLE {role}; SET TIME ZONE {Literal(self.timezone).as_string()}"

    def named(self, text: str) -> str:
        """With each of our roles called by the name that the user knows. A login stands for the application's."""
        if self.server.mark not in text:
            return text
        names = {made: name for name, made in reversed(self.stand_ins.items()) if made != self.app}
        if self.owner != self.app:
            names.setdefault(self.owner, self.server.user)
        app = self.role or self.server.user
        return re.sub(f"{self.server.mark}_[0-9a-f]{{20}}_[0-9a-f]{{10}}", lambda found: names.get(found[0], app), text)
