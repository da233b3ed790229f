"""A user's own MySQL database: the copy taken of it at the start, and whether it still holds the same."""

import hashlib
import os
import re
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from shlex import quote as shell_quote

from thinkingbox.core.errors import Fault, InputError
from thinkingbox.core.secrets import redact
from thinkingbox.resources.sql.engine import Copy, Source
from thinkingbox.resources.sql.errors import SqlError
from thinkingbox.resources.sql.mysql.catalog import Part, read_foreign_keys, read_parts
from thinkingbox.resources.sql.mysql.connection import Connection
from thinkingbox.resources.sql.mysql.server import USE_PRIVATE, Database, Server
from thinkingbox.resources.sql.mysql.statements import statement_of
from thinkingbox.resources.sql.mysql.syntax import quote
from thinkingbox.resources.sql.mysql.template import Blueprint, Template

LARGEST_ALWAYS_READ = 1000
"""In rows. A larger table is read again when the server's account of it has changed."""
_NEEDED = ("SELECT", "SHOW VIEW", "TRIGGER", "EXECUTE")
_GRANT = re.compile(r"GRANT (.+) ON (?:\*|`(.+)`)\.\* TO ")
_SELF_CONTAINED = re.compile(r"(?im)^\).*? ENGINE=(InnoDB|MyISAM|Aria|MEMORY|ARCHIVE|CSV|BLACKHOLE|RocksDB)\b")
_STAMPS = """
SELECT table_name, create_time, update_time, IFNULL(update_time < SYSDATE() - INTERVAL 2 SECOND, TRUE)
FROM information_schema.tables WHERE table_schema = DATABASE() AND engine = 'InnoDB'
    AND create_options NOT LIKE '%partitioned%'
"""
_UNKNOWN_DATABASE = 1049
_TRIES = 3


class MysqlSource(Source):
    def __init__(self, server: Server, copy_of: Callable[[Template], Copy]) -> None:
        if not server.database:
            raise InputError("The MySQL URL names no database. Write mysql://user:password@host/name.")
        super().__init__(server.address)
        self._server, self._copy_of = server, copy_of
        self._stamps: dict[str, object] = {}
        try:
            template = next(filter(None, (self._copied() for _ in range(_TRIES))), None)
        except SqlError as error:
            raise InputError(redact(f"Cannot copy {self.name}: {error}.")) from None
        if template is None:
            raise InputError(f"Cannot copy {self.name}: it keeps changing. Stop what writes to it, or {USE_PRIVATE}.")
        self._template = template

    @contextmanager
    def _reading(self) -> Iterator[Connection]:
        with self._server.as_user() as connection:
            connection.run("SET SESSION TRANSACTION READ ONLY")
            connection.run(f"USE {quote(self._server.database)}")
            if not self._server.is_mariadb:
                connection.run("SET information_schema_stats_expiry = 0")
            yield connection

    def _copied(self) -> Template | None:
        """None if it changed meanwhile. The copy holds only tables, so that it can be kept under another name."""
        with self._reading() as connection:
            self._parts, counters = read_parts(connection)
            self._refuse_what_cannot_be_copied(connection)
            database = Database(self._server, self._parts[0].collation)
            blueprint = Blueprint(connection, database.name, [self._moved(part, database) for part in self._parts])
            blueprint.fill(database, self._server.database, counters, blueprint.columns)
            hashes = blueprint.hashes(connection)
        with database.entered() as connection:
            return Template(database, blueprint, counters, hashes) if blueprint.hashes(connection) == hashes else None

    def _refuse_what_cannot_be_copied(self, connection: Connection) -> None:
        name, granted = connection.literal(self._server.database), ""
        for (grant,) in connection.texts("SHOW GRANTS"):
            found = _GRANT.match(grant)
            if found and connection.rows(f"SELECT {name} LIKE {connection.literal(found[2] or '%')}") == [(1,)]:
                granted += f"{found[1]}, "
        # Without these, the server would pass over its triggers and routines in silence.
        if "ALL PRIVILEGES" not in granted and (missing := [each for each in _NEEDED if each not in granted]):
            raise InputError(f"Cannot copy all of {self.name}. Grant {', '.join(missing)} on it to the user.")
        outward = {key.table for key in read_foreign_keys(connection) if key.parent is None}
        for part in self._parts:
            if part.kind == "table" and (part.name in outward or not _SELF_CONTAINED.search(part.sql)):
                how = "a foreign key" if part.name in outward else "its engine"
                raise InputError(f"Cannot copy {self.name}: through {how}, the table {part.name} leads outside it.")
            if not part.sql and part.kind != "view":
                raise InputError(
                    f"Cannot copy {self.name}: the user may not read the {part.kind} {part.name}. Connect as its "
                    f"definer or as an administrator, or {USE_PRIVATE}."
                )
        if connection.rows("SELECT 1 FROM information_schema.events WHERE event_schema = DATABASE()"):
            self._server.warn(f"The events of {self.name} are left out: they would change a copy on their own.")

    def _moved(self, part: Part, database: Database) -> Part:
        """With the copy's name and login, in place of the original's name and definer."""
        statement = statement_of(part.sql)
        qualifiers = statement.qualifiers([self._server.database], {each.name for each in self._parts})
        new = statement.definer(f"`{database.name}`@`{self._server.client_host}`")
        return part._replace(sql=statement.with_words(new | dict.fromkeys(qualifiers, f"`{database.name}`")))

    def copy(self) -> Copy:
        return self._copy_of(self._template)

    @property
    def digest(self) -> str:
        return hashlib.sha256(repr((self._parts, sorted(self._template.hashes.items()))).encode()).hexdigest()

    def _differs(self) -> bool:
        try:
            return self._holds_other_contents()
        except SqlError as error:
            if error.code == _UNKNOWN_DATABASE:
                return True
            raise Fault("harness", redact(f"Cannot tell whether {self.name} has changed: {error}")) from None

    def _holds_other_contents(self) -> bool:
        first, stamps = self._template.hashes, {}
        with self._reading() as connection:
            if read_parts(connection)[0] != self._parts:
                return True
            large = {table for table, (count, _) in first.items() if count > LARGEST_ALWAYS_READ}
            large -= self._template.blueprint.exchangeable
            for table, *times, is_past in connection.texts(_STAMPS) if large else ():
                # The server notes no time for TRUNCATE.
                if table in large and is_past == "1" and connection.rows(f"SELECT 1 FROM {quote(table)} LIMIT 1"):
                    stamps[table] = times
            unsure = [table for table in first if table not in stamps or stamps[table] != self._stamps.get(table)]
            self._stamps = dict(stamps)
            return any(first[t] != now for t, now in self._template.blueprint.hashes(connection, unsure).items())

    def _keep(self) -> str:
        first, original = self._template.database.name, shell_quote(self._server.database)
        kept = f"tb_kept_{datetime.now(UTC):%Y%m%d_%H%M%S}_{first[-4:]}"
        with self._server.as_user() as connection:
            connection.run(f"CREATE DATABASE {kept} {self._parts[0].sql}")
            moves = (f"{first}.{quote(table)} TO {kept}.{quote(table)}" for table in self._template.hashes)
            connection.run(f"RENAME TABLE {', '.join(moves)}")
        dump = "mysqldump" if self._server.is_mariadb else "mysqldump --set-gtid-purged=OFF"
        advice = (
            f"The copy taken at the start is the database {kept} on the same server. To restore from it, run, with "
            f"your options for logging in: {dump} {kept} | mysql {original}"
        )
        if not (others := [part for part in self._parts[1:] if part.sql and not part.has_rows]):
            return advice
        descriptor, path = tempfile.mkstemp(".sql", f"{kept}_")
        with os.fdopen(descriptor, "w", encoding="utf-8", errors="surrogateescape") as file:
            file.write("SET NAMES utf8mb4;\nDELIMITER ;;;\n")
            for part in others:
                file.write(f"SET sql_mode = '{part.sql_mode}', collation_connection = {part.collation};;;\n")
                file.write(f"DROP {part.kind} IF EXISTS {quote(part.name)};;;\n" * (part.kind != "view"))
                file.write(f"{part.sql.replace('CREATE', 'CREATE OR REPLACE', part.kind == 'view')}\n;;;\n")
        return f"{advice}; then, for its triggers, views and routines: mysql {original} < {shell_quote(path)}"
