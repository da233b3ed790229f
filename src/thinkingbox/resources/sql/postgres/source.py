"""A user's own PostgreSQL database: the copy taken of it at the start, and whether it still holds the same.

It is only ever read, and by a connection that is closed at once, since nobody can clone it while one is open.
"""

import hashlib
import weakref
from collections.abc import Callable
from datetime import UTC, datetime
from functools import cached_property
from typing import Any

import psycopg
from psycopg.sql import Literal

from thinkingbox.core.errors import Fault
from thinkingbox.core.secrets import redact
from thinkingbox.resources.sql.engine import Copy, Source
from thinkingbox.resources.sql.postgres.catalog import USERS, read_definitions, unforce_row_security
from thinkingbox.resources.sql.postgres.server import Connection, Server
from thinkingbox.resources.sql.schema import quote

Contents = dict[tuple[str, str], Any]

_TABLES = f"""
SELECT c.oid::regclass::text, has_schema_privilege(n.oid, 'USAGE') AND has_table_privilege(c.oid, 'SELECT')
        AND NOT row_security_active(c.oid),
    pg_stat_get_tuples_inserted(c.oid) + pg_stat_get_tuples_updated(c.oid) + pg_stat_get_tuples_deleted(c.oid),
    pg_relation_size(c.oid) = 0
FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE relkind IN ('r', 'm') AND relispopulated AND {USERS}
"""
_HASH = 'SELECT count(*), sum(hashtextextended(ROW(t.*)::text COLLATE "C", 0)) FROM ONLY {} t'
_LARGE_OBJECTS = """
SELECT count(*), sum(CASE WHEN pg_has_role(lomowner, 'USAGE') THEN hashtextextended(oid || md5(lo_get(oid)), 0) END)
FROM pg_largeobject_metadata
"""
_USE = """
SELECT ARRAY(SELECT coalesce(pid || ' ' || state || ' ' || state_change, 'unseen') FROM pg_stat_activity
        WHERE datname = {0} AND usename IS NOT NULL AND application_name !~ '^tb_[0-9a-f]{{12}}$' ORDER BY pid),
    current_setting('server_version_num')::int >= 150000 AND current_setting('track_counts')::bool
"""
_WRITES = "SELECT datid, tup_inserted, tup_updated, tup_deleted, stats_reset FROM pg_stat_database WHERE datname = {}"


class PostgresSource(Source):
    def __init__(self, server: Server, copy_of: Callable[[str], Copy]) -> None:
        super().__init__(server.address)
        self._server, self._copy_of = server, copy_of
        try:
            with server.turn_at_source():
                self._use = self._signs_of_use()
                self._pristine = server.clone(server.database)
                self._drop = weakref.finalize(self, server.drop, self._pristine)
                server.configure(self._pristine, server.settings_for(server.user))
                self._contents = self._read()
        except psycopg.Error as error:
            raise Fault("harness", redact(f"Cannot read {self.name}: {error}")) from None

    def copy(self) -> Copy:
        return self._copy_of(self._pristine)

    @cached_property
    def digest(self) -> str:
        contents = self._contents
        if any(kind == "writes" for _, kind in contents):
            with self._looking, self._server.connect(self._pristine) as connection:
                contents = contents_of(connection, may_alter=True)
        stable = sorted(item for item in contents.items() if item[0][1] != "writes")
        return hashlib.sha256(repr(stable).encode()).hexdigest()

    def _keep(self) -> str:
        original, stem = quote(self._server.database), self._server.database.encode()[:30].decode(errors="ignore")
        kept = f"{stem}_kept_{datetime.now(UTC):%Y%m%d_%H%M%S}_{self._pristine[-4:]}"
        self._server.keep(self._pristine, kept)
        self._drop.detach()
        self._pristine = kept
        return (
            f"The copy taken at the start is the database {quote(kept)} on the same server. To restore from it, "
            f"close the connections to {original} and run: ALTER DATABASE {original} RENAME TO "
            f"{quote(kept.replace('_kept_', '_changed_'))}; ALTER DATABASE {quote(kept)} RENAME TO "
            f"{original}; then grant CONNECT on it to the other roles that use it."
        )

    def _differs(self) -> bool:
        try:
            use = self._signs_of_use()
            if use is not None and use == self._use:
                return False
            with self._server.turn_at_source():
                differs = not self._server.has_database(self._server.database) or self._read() != self._contents
        except psycopg.Error as error:
            raise Fault("harness", redact(f"Cannot tell whether {self.name} has changed: {error}")) from None
        self._use = use
        return differs

    def _signs_of_use(self) -> object | None:
        """The same as before only if nothing has written since. None where the server cannot tell that at once.

        A connection's counts of rows written are published by the time it is gone, so connections are listed first.
        """
        name = Literal(self._server.database).as_string()
        [(connections, counts_at_once)] = self._server.run(_USE.format(name))
        if not counts_at_once or any(" idle " not in each for each in connections):
            return None
        return connections, self._server.run(_WRITES.format(name))

    def _read(self) -> Contents:
        with self._server.connect(self._server.database) as connection:
            connection.execute("SET default_transaction_read_only = on; SET lock_timeout = '30s'")
            return contents_of(connection)


def contents_of(connection: Connection, *, may_alter: bool = False) -> Contents:
    """Of a table that cannot be read in full, all there is to go by is the server's count of writes to it."""
    contents: Contents = dict(read_definitions(connection))
    with connection.transaction(force_rollback=True):
        connection.execute("SET LOCAL search_path = pg_catalog; SET LOCAL jit = off")
        if may_alter:
            unforce_row_security(connection)
        for name, is_readable, *writes in connection.execute(_TABLES).fetchall():
            if is_readable:
                contents[name, "rows"] = connection.execute(_HASH.format(name)).fetchone()
            else:
                contents[name, "writes"] = writes
        contents["pg_largeobject", "rows"] = connection.execute(_LARGE_OBJECTS).fetchone()
    return contents
