"""Running a script in a private database, with the result that psql would give it on a server of its own.

What it says about databases and roles is turned to this database and its stand-ins. That is a courtesy, and no guard:
whatever is missed here is refused by the server, since the script runs under a confined login.
"""

import contextlib
import re
from collections.abc import Iterator

import psycopg
from psycopg import errors
from psycopg.pq import TransactionStatus

from thinkingbox.resources.sql.errors import SqlError
from thinkingbox.resources.sql.postgres.catalog import suspend_foreign_keys, suspend_triggers
from thinkingbox.resources.sql.postgres.errors import translated
from thinkingbox.resources.sql.postgres.handover import is_harmless
from thinkingbox.resources.sql.postgres.roles import Roles
from thinkingbox.resources.sql.postgres.server import Connection
from thinkingbox.resources.sql.postgres.stand_ins import StandIns
from thinkingbox.resources.sql.postgres.statements import Statement, statements_in
from thinkingbox.resources.sql.schema import quote

_WITHOUT_EFFECT = re.compile(
    r"(un)?restrict|q?echo|warn|encoding|(un|p)?set|timing|conninfo|[axt]|l(ist)?\+?|d[a-zA-Z]{0,3}\+?|g"
)
_PASSED_OVER = (
    "(CREATE|DROP|ALTER|COMMENT ON) (DATABASE|TABLESPACE|PUBLICATION|SUBSCRIPTION|EVENT TRIGGER)"
    "|SET (CLIENT_ENCODING|DEFAULT_TABLESPACE|DEFAULT_TOAST_COMPRESSION|(TRANSACTION|IDLE_SESSION)_TIMEOUT)"
    r"|SELECT \* FROM PG_CATALOG \. PG_RESTORE_(RELATION|ATTRIBUTE)_STATS"
)
_CLEARS = r"DROP|ALTER .* DROP|ALTER TABLE|CREATE OR REPLACE VIEW|SELECT PG_CATALOG \. LO_UNLINK"
_MISSING = (errors.UndefinedTable, errors.UndefinedObject, errors.UndefinedFunction, errors.InvalidSchemaName)
_NEEDS_COMMIT = (
    errors.ActiveSqlTransaction,
    errors.InvalidTransactionTermination,
    errors.ObjectInUse,
    errors.OutOfMemory,
)
_EXTENSION_TABLES = "SELECT unnest(extconfig)::regclass::text FROM pg_extension WHERE extname = $1"
_HAS_TABLES = "SELECT FROM pg_class WHERE oid >= 16384 AND relkind IN ('r', 'p') LIMIT 1"


class Script:
    """Statements share a transaction, as in a migration, but for those that cannot and those in the script's own."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self._in_ours = False
        self._sent = ""

    def run(self, text: str) -> None:
        for statement in statements_in(text):
            try:
                self._sent = ""
                self._step(statement)
            except (psycopg.Error, UnicodeEncodeError, SqlError) as error:
                problem = error if isinstance(error, SqlError) else translated(error, self.connection)
                if isinstance(problem, SqlError):
                    problem.line = statement.line + self._lines_into(error, statement)
                raise problem from None
        self._finish()

    def _lines_into(self, error: Exception, statement: Statement) -> int:
        if not isinstance(error, psycopg.Error):
            return 0
        if statement.rows is not None and (row := re.search(r"(?m)^COPY .*?, \w+ (\d+)", error.diag.context or "")):
            return self._sent.count("\n") + int(row[1])
        return self._sent.count("\n", 0, int(error.diag.statement_position or 0))

    def _step(self, statement: Statement) -> None:
        command = re.match(r"\\([a-zA-Z+]*|.?)", statement.command or "\\g")
        assert command
        if command[1] == "gexec":
            for row in self.connection.execute(statement.text).fetchall():
                for each in statements_in(";\n".join(str(cell) for cell in row if cell is not None)):
                    self._step(each)
            return
        if statement.tokens:
            self._statement(statement)
        if command[1] in ("c", "connect"):
            self._connect(statement.command[command.end() :].rstrip(";").split())
        elif not _WITHOUT_EFFECT.fullmatch(command[1]):
            advice = "List that file in `schema` or `seed`" if command[1].startswith("i") else "Write it as SQL"
            raise SqlError(f"psql's {command[0]} is not run, as a script reaches only its own database. {advice}")

    def _statement(self, statement: Statement) -> None:
        self._execute(statement, statement.text)

    def _connect(self, arguments: list[str]) -> None:
        raise SqlError("psql's \\connect is not run, as a script reaches only its own database")

    def _finish(self) -> None:
        if self._in_transaction:
            self.connection.execute("COMMIT")

    @property
    def _in_transaction(self) -> bool:
        return self.connection.info.transaction_status != TransactionStatus.IDLE

    def _commit_ours(self) -> None:
        if self._in_ours and self._in_transaction:
            self.connection.execute("COMMIT")
        self._in_ours = False

    def _execute(self, statement: Statement, text: str) -> None:
        self._sent = text
        if statement.starts("BEGIN|START"):
            self._commit_ours()
        elif not self._in_transaction:
            self.connection.execute("BEGIN")
            self._in_ours = True
        if statement.starts("INSERT|BEGIN|START|COMMIT|END|ROLLBACK|ABORT|SAVEPOINT|RELEASE|SET TRANSACTION"):
            return self._send(statement, text)
        try:
            with self.connection.transaction():
                self._send(statement, text)
        except _NEEDS_COMMIT:
            if not self._in_ours:
                raise
            self._commit_ours()
            self._send(statement, text)
        if statement.starts("ALTER TYPE"):
            # An enum's new value cannot be used until then.
            self._commit_ours()
        return None

    def _send(self, statement: Statement, text: str) -> None:
        if statement.rows is None:
            self.connection.execute(text)
            return
        with self.connection.cursor().copy(text) as copy:
            copy.write(statement.rows)


class BuildingScript(Script):
    """A schema or a seed, which may have been written for a superuser and for another server."""

    def __init__(self, connection: Connection, roles: Roles, database: str) -> None:
        super().__init__(connection)
        self._roles, self._database = roles, database
        self._stand_ins = StandIns(roles, connection)
        self._clearing = False
        self._connected_to = ""
        self._filled: set[str] = set()
        self._restore: list[str] = []

    def run(self, text: str) -> None:
        # `pg_dump --clean` begins by dropping what may not be there.
        self._clearing = "database dump" in text[:200] or self.connection.execute(_HAS_TABLES).fetchone() is None
        super().run(text)

    def _connect(self, arguments: list[str]) -> None:
        names = [each for each in arguments if not each.startswith("-reuse")]
        self._finish()
        self._connected_to = names[0].strip("\"'") if names and names[0] != "-" else self._connected_to
        self.connection.execute("RESET ALL")
        if path := self._roles.settings.get("search_path"):
            self.connection.execute("SELECT set_config('search_path', $1, false)", [path])
        if len(names) > 1 and re.fullmatch(r"\w+", names[1]):
            self._statement(next(statements_in(f"SET ROLE {quote(names[1])}")))

    def _statement(self, statement: Statement) -> None:
        if statement.starts("CREATE (UNLOGGED )?TABLE") and self._connected_to:
            self._filled.add(self._connected_to)
            if len(self._filled) > 1:
                raise SqlError(f"it fills the databases {' and '.join(sorted(self._filled))}, and a world has one")
        if statement.starts("CREATE (?!DATABASE|ROLE|USER|OR REPLACE VIEW)[A-Z]+"):
            self._clearing = False
        if statement.starts("ALTER (DATABASE|ROLE|USER) [^ ]+( IN DATABASE [^ ]+)? SET (?!TABLESPACE)[^ ]+"):
            self._set_for_trials(statement)
        elif statement.starts("CREATE EXTENSION"):
            self._install(statement)
        elif statement.starts("SET( SESSION| LOCAL)? SESSION_REPLICATION_ROLE"):
            self._resume()
            if statement.name(len(statement.tokens) - 1) == "replica":
                self._restore += suspend_foreign_keys(self.connection) + suspend_triggers(self.connection)
        elif statement.starts("ALTER TABLE .* (DIS|EN)ABLE TRIGGER ALL"):
            # Only a superuser may turn off the triggers behind foreign keys.
            self._restore += suspend_foreign_keys(self.connection)
            self._execute(statement, statement.replaced({len(statement.tokens) - 1: "USER"}))
        elif not statement.starts(_PASSED_OVER) and (text := self._stand_ins.rewritten(statement)):
            with self._tolerating(statement):
                self._execute(statement, text)

    @contextlib.contextmanager
    def _tolerating(self, statement: Statement) -> Iterator[None]:
        try:
            yield
        except _MISSING:
            if not (self._clearing and statement.starts(_CLEARS)) and not statement.starts("COMMENT ON EXTENSION"):
                raise
        except errors.DuplicateSchema:
            if statement.name(2) != "public":
                raise
        except errors.InsufficientPrivilege as error:
            # All that the script made is its own, so these are about what the server or an extension made.
            if not statement.starts("COMMENT|GRANT|REVOKE|ALTER (SCHEMA PUBLIC|(PROCEDURAL )?LANGUAGE [^ ]+) OWNER"):
                problem = translated(error, self.connection)
                raise SqlError(f"{problem}. A script has no rights beyond its own database") from None

    def _finish(self) -> None:
        self.connection.execute("RESET ROLE")
        self._resume()
        super()._finish()

    def _resume(self) -> None:
        if self._restore:
            self.connection.execute("; ".join(["SET CONSTRAINTS ALL IMMEDIATE", *self._restore]))
            self._restore = []

    def _set_for_trials(self, statement: Statement) -> None:
        """The server is asked what the value means, and whether a confined login may set it."""
        roles, at = self._roles, statement.words.index("SET", 3)
        if statement.words[1] != "DATABASE" and statement.name(2) not in (roles.role or roles.server.user, "all"):
            return
        end = next((n for n, word in enumerate(statement.words) if n > at and word in ("TO", "=", "FROM")), None)
        key = "".join(map(statement.name, range(at + 1, end or at + 1)))
        if not key:
            return
        try:
            with self.connection.transaction(force_rollback=True):
                self.connection.execute(statement.after(at).text)
                [(roles.settings[key],)] = self.connection.execute("SELECT current_setting($1)", [key])
        except (errors.InsufficientPrivilege, errors.UndefinedObject) as error:
            roles.left_out.add(key)
            roles.server.warn(f"Trials lack the database's setting {key}: {error.diag.message_primary}.")
        roles.configure(self._database)

    def _install(self, statement: Statement) -> None:
        name = statement.name(5 if statement.starts("CREATE EXTENSION IF NOT EXISTS") else 2)
        try:
            return self._execute(statement, statement.text)
        except errors.InsufficientPrivilege:
            if not is_harmless(self.connection, name):
                return self._roles.server.warn(f"The extension {name} is left out: it could lead outside the database.")
            if not self._roles.server.is_superuser:
                raise SqlError(
                    f'only a superuser may install the extension {name}. Connect as one, or use postgres="private"'
                ) from None
        words = statement.words
        [(space,)] = self.connection.execute("SELECT current_schema()")
        space = statement.name(words.index("SCHEMA") + 1) if "SCHEMA" in words else space or "public"
        is_scripts_own = not self._in_ours
        self.connection.execute("COMMIT")
        # Written anew, since no text of a script's is run as the superuser.
        with self._roles.server.connect(self._database, f"SET search_path = {quote(space)}") as superuser:
            superuser.execute(f"CREATE EXTENSION {quote(name)}{' CASCADE' if 'CASCADE' in words else ''}")
            superuser.execute("SET search_path = pg_catalog")
            # A dump holds the rows that were added to such tables as spatial_ref_sys.
            for (table,) in superuser.execute(_EXTENSION_TABLES, [name]).fetchall():
                superuser.execute(f"GRANT SELECT, INSERT, UPDATE, DELETE ON {table} TO {self._roles.owner}")
        if is_scripts_own:
            self.connection.execute("BEGIN")
        return None
