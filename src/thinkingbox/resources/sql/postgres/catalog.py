"""Reading a PostgreSQL database's tables, keys and links. A table outside `public` is called `schema.table`."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import replace

from psycopg.errors import InvalidTableDefinition

from thinkingbox.diff.delta import Definitions
from thinkingbox.diff.schema import Column, Schema, Table
from thinkingbox.resources.sql.postgres.server import Connection
from thinkingbox.resources.sql.schema import declared_column, quote

USERS = "nspname !~ '^pg_' AND nspname != 'information_schema'"
NAME = "CASE nspname WHEN 'public' THEN '' ELSE nspname || '.' END || {}"
_COLUMNS = f"""
SELECT c.oid, nspname, relname, attnum, attname, format_type(coalesce(nullif(typbasetype, 0), atttypid), NULL),
    ARRAY(SELECT enumlabel::text FROM pg_enum WHERE enumtypid IN (t.oid, typbasetype) ORDER BY enumsortorder),
    attnotnull OR typnotnull, coalesce(pg_get_expr(adbin, adrelid), pg_get_expr(typdefaultbin, 0)),
    attidentity != '', attgenerated != '',
    EXISTS (SELECT FROM pg_rewrite WHERE ev_class = c.oid AND is_instead AND ev_enabled != 'D'), relkind = 'm'
FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace JOIN pg_attribute ON attrelid = c.oid
    JOIN pg_type t ON t.oid = atttypid LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
WHERE relkind IN ('r', 'p', 'm') AND NOT relispartition AND attnum > 0 AND NOT attisdropped AND {USERS}
    -- An extension may keep tables to itself.
    AND (has_table_privilege(c.oid, 'SELECT') AND has_schema_privilege(n.oid, 'USAGE')
        OR pg_has_role(relowner, 'USAGE'))
ORDER BY c.oid, attnum
"""
_CONSTRAINTS = """
SELECT conrelid, contype, conkey, confrelid, confkey FROM pg_constraint
WHERE contype IN ('p', 'u', 'f') AND conrelid >= 16384 ORDER BY contype, oid
"""
_CHECKS = """
SELECT conrelid, 'CONSTRAINT ' || conname || ' ' || pg_get_constraintdef(oid)
FROM pg_constraint WHERE contype = 'c' AND conrelid >= 16384
UNION ALL SELECT attrelid, 'CONSTRAINT ' || conname || ' ' || replace(pg_get_constraintdef(k.oid), 'VALUE', attname)
FROM pg_constraint k JOIN pg_attribute ON atttypid = contypid WHERE contypid >= 16384
"""
_DEFINITIONS = f"""
WITH relations AS (
    SELECT c.*, {NAME.format("root.relname")} AS name
    FROM pg_class c JOIN pg_class root ON root.oid = coalesce(pg_partition_root(c.oid), c.oid)
        JOIN pg_namespace n ON n.oid = root.relnamespace
    WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f', 'S') AND {USERS}
)
SELECT name, CASE WHEN relispartition THEN relname || ' ' ELSE '' END || what, sql FROM relations r, LATERAL (
    SELECT 'definition', concat_ws(' ', relkind, relpersistence, pg_get_viewdef(r.oid),
        pg_get_expr(relpartbound, r.oid),
        CASE WHEN relrowsecurity THEN 'ROW SECURITY' END, CASE WHEN relforcerowsecurity THEN 'FORCED' END)
    UNION ALL SELECT 'privileges', concat_ws(' ', relowner::regrole, ARRAY(
        SELECT unnest(coalesce(relacl, acldefault('r', relowner)))::text ORDER BY 1
    )) WHERE relkind != 'S'
    UNION ALL SELECT 'sequence', concat_ws(' ', seqincrement, seqmin, seqmax, seqcycle) FROM pg_sequence
    WHERE seqrelid = r.oid
    UNION ALL SELECT 'column ' || attname, concat_ws(' ', format_type(atttypid, atttypmod),
        CASE WHEN attnotnull THEN 'NOT NULL' END, 'DEFAULT ' || pg_get_expr(adbin, adrelid),
        'IDENTITY ' || nullif(attidentity::text, ''), 'COLLATE ' || nullif(attcollation, 0)::regcollation,
        'GRANTED ' || nullif(attacl::text, '{{}}'))
    FROM pg_attribute LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
    WHERE attrelid = r.oid AND attnum > 0 AND NOT attisdropped AND relkind IN ('r', 'p') AND NOT relispartition
    UNION ALL SELECT 'constraint ' || conname, pg_get_constraintdef(oid) FROM pg_constraint WHERE conrelid = r.oid
    UNION ALL SELECT 'index ' || indexrelid::regclass, pg_get_indexdef(indexrelid) FROM pg_index
    WHERE indrelid = r.oid AND NOT EXISTS (SELECT FROM pg_constraint WHERE (conrelid, conindid) = (r.oid, indexrelid))
    UNION ALL SELECT 'trigger ' || tgname, concat_ws(' ', pg_get_triggerdef(oid), nullif(tgenabled::text, 'O'))
    FROM pg_trigger WHERE tgrelid = r.oid AND NOT tgisinternal
    UNION ALL SELECT 'rule ' || rulename, pg_get_ruledef(oid) FROM pg_rewrite
    WHERE ev_class = r.oid AND rulename != '_RETURN'
    UNION ALL SELECT 'policy ' || polname, concat_ws(' ', polcmd, polpermissive, polroles,
        pg_get_expr(polqual, r.oid), pg_get_expr(polwithcheck, r.oid)) FROM pg_policy WHERE polrelid = r.oid
) parts (what, sql)
UNION ALL SELECT {NAME.format("proname")},
    'function' || coalesce(' of ' || nullif(pg_get_function_identity_arguments(p.oid), ''), ''),
    pg_get_functiondef(p.oid) || coalesce(' GRANTED ' || nullif(proacl, acldefault('f', proowner))::text, '')
FROM pg_proc p JOIN pg_namespace n ON n.oid = pronamespace WHERE prokind != 'a' AND {USERS}
UNION ALL SELECT {NAME.format("typname")}, 'domain', concat_ws(' ', format_type(typbasetype, typtypmod),
    CASE WHEN typnotnull THEN 'NOT NULL' END, 'DEFAULT ' || pg_get_expr(typdefaultbin, 0),
    (SELECT string_agg(pg_get_constraintdef(oid), ' ' ORDER BY conname) FROM pg_constraint WHERE contypid = t.oid))
FROM pg_type t JOIN pg_namespace n ON n.oid = typnamespace WHERE typtype = 'd' AND {USERS}
UNION ALL SELECT {NAME.format("typname")}, 'enum', string_agg(quote_literal(enumlabel), ', ' ORDER BY enumsortorder)
FROM pg_enum JOIN pg_type t ON t.oid = enumtypid JOIN pg_namespace n ON n.oid = typnamespace WHERE {USERS} GROUP BY 1
"""
_FORCED = "SELECT oid::regclass::text FROM pg_class WHERE relforcerowsecurity AND pg_has_role(relowner, 'USAGE')"
_SECURED = "SELECT oid::regclass::text FROM pg_class WHERE relrowsecurity AND pg_has_role(relowner, 'USAGE')"
_UNLOGGED = """
SELECT format('ALTER %s %s SET LOGGED', CASE relkind WHEN 'S' THEN 'SEQUENCE' ELSE 'TABLE' END, oid::regclass)
FROM pg_class WHERE relpersistence = 'u' AND relkind IN ('r', 'S') AND pg_has_role(relowner, 'USAGE') ORDER BY oid
"""
_IMMEDIATE = """
SELECT format('ALTER TABLE %s ALTER CONSTRAINT %I', conrelid::regclass, conname)
FROM pg_constraint JOIN pg_class c ON c.oid = conrelid
WHERE contype = 'f' AND NOT condeferrable AND conparentid = 0 AND pg_has_role(relowner, 'USAGE')
"""
_FOREIGN_KEYS = """
SELECT format('ALTER TABLE %I.%I', nspname, relname), quote_ident(conname), pg_get_constraintdef(k.oid)
FROM pg_constraint k JOIN pg_class c ON c.oid = conrelid JOIN pg_namespace n ON n.oid = relnamespace
WHERE contype = 'f' AND conparentid = 0 AND pg_has_role(relowner, 'USAGE')
"""
_TRIGGERS = """
SELECT format('ALTER TABLE ONLY %I.%I', nspname, relname), quote_ident(tgname)
FROM pg_trigger JOIN pg_class c ON c.oid = tgrelid JOIN pg_namespace n ON n.oid = relnamespace
WHERE tgenabled = 'O' AND tgconstrrelid = 0 AND tgconstrindid = 0 AND relkind = 'r' AND pg_has_role(relowner, 'USAGE')
"""

LARGE_OBJECTS = Table(
    "pg_largeobject",
    "(SELECT oid, encode(sha256(lo_get(oid)), 'hex') AS sha256 FROM pg_largeobject_metadata) large_objects",
    {"oid": Column("oid", "integer", generated=True), "sha256": Column("sha256", "text", computed=True)},
    ("oid",),
)
"""Graded as a table, to which each column of the type `oid` refers."""


def read_schema(connection: Connection) -> Schema:
    tables: dict[int, Table] = {}
    columns: dict[int, dict[int, Column]] = defaultdict(dict)
    links: dict[int, dict[str, tuple[str, str]]] = defaultdict(dict)
    for table, space, name, number, *about in connection.execute(_COLUMNS):
        column, declared, labels, not_null, default, identity, computed, has_rules, is_view = about
        called, sql = name if space == "public" else f"{space}.{name}", f"{quote(space)}.{quote(name)}"
        tables[table] = Table(called, sql, {}, has_rules=has_rules and not is_view, is_view=is_view)
        type_name = "text" if labels else "integer" if declared == "oid" else declared
        found = replace(declared_column(column, type_name, not_null, default, serial=identity), choices=tuple(labels))
        columns[table][number] = Column(column, found.kind, computed=True) if computed else found
        if declared == "oid" and not is_view:
            links[table][column] = LARGE_OBJECTS.name, "oid"
    has_large_objects = links or connection.execute("SELECT 1 FROM pg_largeobject_metadata LIMIT 1").fetchone()
    keys: dict[int, tuple[str, ...]] = {}
    for table, kind, own, parent, theirs in connection.execute(_CONSTRAINTS):
        if table in tables and kind != "f":
            keys.setdefault(table, tuple(columns[table][number].name for number in own))
        elif table in tables and parent in tables:
            for mine, target in zip(own, theirs, strict=True):
                links[table][columns[table][mine].name] = tables[parent].name, columns[parent][target].name
    checks: dict[int, str] = defaultdict(str)
    for table, check in connection.execute(_CHECKS):
        checks[table] += f"{check}\n"
    schema = {}
    for at, bare in tables.items():
        named = {column.name: column for column in columns[at].values()}
        schema[bare.name] = replace(bare, columns=named, key=keys.get(at, ()), links=links[at], constraints=checks[at])
    return schema | ({LARGE_OBJECTS.name: LARGE_OBJECTS} if has_large_objects else {})


def read_definitions(connection: Connection) -> Definitions:
    with connection.transaction(force_rollback=True):
        # Names are spelt according to the search path, and this query is too dear to compile.
        connection.execute("SET LOCAL search_path = pg_catalog; SET LOCAL jit = off")
        return {(table, what): sql for table, what, sql in connection.execute(_DEFINITIONS)}


def unforce_row_security(connection: Connection) -> None:
    """Let the owner see every row, in a transaction that will be rolled back."""
    for (name,) in connection.execute(_FORCED).fetchall():
        connection.execute(f"ALTER TABLE {name} NO FORCE ROW LEVEL SECURITY")


def lift_row_security(connection: Connection) -> list[str]:
    """Let any role see every row. Returns the statements that undo this."""
    tables = [name for (name,) in connection.execute(_SECURED)]
    for name in tables:
        connection.execute(f"ALTER TABLE {name} DISABLE ROW LEVEL SECURITY")
    return [f"ALTER TABLE {name} ENABLE ROW LEVEL SECURITY" for name in tables]


def log_every_table(connection: Connection) -> None:
    """A crash of the server empties unlogged tables, and would leave the template unlike its image."""
    left, before = connection.execute(_UNLOGGED).fetchall(), None
    while left != before:
        for (statement,) in left:
            # It has to wait for the tables that it refers to.
            with suppress(InvalidTableDefinition):
                connection.execute(statement)
        left, before = connection.execute(_UNLOGGED).fetchall(), left


def defer_constraints(connection: Connection) -> list[str]:
    """Let rows come before their parents, as on SQLite. Returns the statements that undo this."""
    keys = [start for (start,) in connection.execute(_IMMEDIATE)]
    connection.execute("".join(f"{start} DEFERRABLE; " for start in keys) + "SET CONSTRAINTS ALL DEFERRED")
    return [f"{start} NOT DEFERRABLE" for start in keys]


def suspend_foreign_keys(connection: Connection) -> list[str]:
    """Returns the statements that undo this, and check the rows that came meanwhile."""
    with connection.transaction(force_rollback=True):
        connection.execute("SET LOCAL search_path = pg_catalog")
        keys = connection.execute(_FOREIGN_KEYS).fetchall()
    for table, name, _ in keys:
        connection.execute(f"SET CONSTRAINTS ALL IMMEDIATE; {table} DROP CONSTRAINT {name}")
    return [f"{table} ADD CONSTRAINT {name} {definition}" for table, name, definition in keys]


def suspend_triggers(connection: Connection) -> list[str]:
    """Returns the statements that undo this."""
    triggers = connection.execute(_TRIGGERS).fetchall()
    for table, name in triggers:
        connection.execute(f"{table} DISABLE TRIGGER {name}")
    return [f"{table} ENABLE TRIGGER {name}" for table, name in triggers]
