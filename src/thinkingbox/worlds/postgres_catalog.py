"""Reading a PostgreSQL database's tables, keys and links. A table outside `public` is called `schema.table`."""

from collections import defaultdict

from thinkingbox.worlds.engine import Definitions
from thinkingbox.worlds.postgres_server import Connection
from thinkingbox.worlds.schema import Column, Schema, Table, quote

USERS = "nspname !~ '^pg_' AND nspname != 'information_schema'"
_NAME = "CASE nspname WHEN 'public' THEN '' ELSE nspname || '.' END || {}"
_COLUMNS = f"""
SELECT c.oid, nspname, relname, attnum, attname, format_type(coalesce(nullif(typbasetype, 0), atttypid), NULL),
    typtype = 'e', attnotnull, coalesce(pg_get_expr(adbin, adrelid), pg_get_expr(typdefaultbin, 0)),
    attidentity != '', attgenerated != ''
FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace JOIN pg_attribute ON attrelid = c.oid
    JOIN pg_type t ON t.oid = atttypid LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
WHERE relkind IN ('r', 'p') AND NOT relispartition AND attnum > 0 AND NOT attisdropped AND {USERS}
ORDER BY c.oid, attnum
"""
_CONSTRAINTS = """
SELECT conrelid, contype, conkey, confrelid, confkey FROM pg_constraint
WHERE contype IN ('p', 'u', 'f') AND conrelid >= 16384 ORDER BY contype, oid
"""
_DEFINITIONS = f"""
WITH relations AS (
    SELECT c.*, {_NAME.format("root.relname")} AS name
    FROM pg_class c JOIN pg_class root ON root.oid = coalesce(pg_partition_root(c.oid), c.oid)
        JOIN pg_namespace n ON n.oid = root.relnamespace
    WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND {USERS}
)
SELECT name, CASE WHEN relispartition THEN relname || ' ' ELSE '' END || what, sql FROM relations r, LATERAL (
    SELECT 'definition', concat_ws(' ', relkind, relpersistence, pg_get_viewdef(r.oid),
        pg_get_expr(relpartbound, r.oid),
        CASE WHEN relrowsecurity THEN 'ROW SECURITY' END, CASE WHEN relforcerowsecurity THEN 'FORCED' END)
    UNION ALL SELECT 'column ' || attname, concat_ws(' ', format_type(atttypid, atttypmod),
        CASE WHEN attnotnull THEN 'NOT NULL' END, 'DEFAULT ' || pg_get_expr(adbin, adrelid),
        'IDENTITY ' || nullif(attidentity::text, ''), 'COLLATE ' || nullif(attcollation, 0)::regcollation)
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
UNION ALL SELECT {_NAME.format("proname")},
    'function' || coalesce(' of ' || nullif(pg_get_function_identity_arguments(p.oid), ''), ''),
    pg_get_functiondef(p.oid)
FROM pg_proc p JOIN pg_namespace n ON n.oid = pronamespace WHERE prokind != 'a' AND {USERS}
UNION ALL SELECT {_NAME.format("typname")}, 'enum', string_agg(quote_literal(enumlabel), ', ' ORDER BY enumsortorder)
FROM pg_enum JOIN pg_type t ON t.oid = enumtypid JOIN pg_namespace n ON n.oid = typnamespace WHERE {USERS} GROUP BY 1
"""
_FORCED = "SELECT oid::regclass::text FROM pg_class WHERE relforcerowsecurity AND pg_has_role(relowner, 'USAGE')"
_IMMEDIATE = """
SELECT format('ALTER TABLE %s ALTER CONSTRAINT %I', conrelid::regclass, conname)
FROM pg_constraint JOIN pg_class c ON c.oid = conrelid
WHERE contype = 'f' AND NOT condeferrable AND conparentid = 0 AND pg_has_role(relowner, 'USAGE')
"""
_PRIVATE_FUNCTIONS = f"""
SELECT p.oid::regprocedure::text FROM pg_proc p JOIN pg_namespace n ON n.oid = pronamespace
WHERE proacl IS NOT NULL AND pg_has_role(proowner, 'USAGE') AND {USERS}
    AND NOT EXISTS (SELECT FROM pg_depend WHERE (classid, objid, deptype) = ('pg_proc'::regclass, p.oid, 'e'))
"""

ADVANCE_SEQUENCES = r"""
DO $$ DECLARE fed record; highest numeric; last bigint; BEGIN
    FOR fed IN
        SELECT seqrelid::regclass AS counter, seqmax, attrelid::regclass AS owner, CASE
            WHEN is_integer AND prefix = '' THEN quote_ident(attname)
            ELSE format(
                'CASE WHEN starts_with(%1$I::text, %2$L) THEN substring(substr(%1$I::text, %3$s), %4$L)::numeric END',
                attname, prefix, length(prefix) + 1, '^[0-9]+'
            ) END AS number
        FROM (
            SELECT objid, refobjid, refobjsubid, '', true FROM pg_depend
                LEFT JOIN pg_attrdef ON (adrelid, adnum) = (refobjid, refobjsubid)
            WHERE classid = 'pg_class'::regclass AND deptype IN ('a', 'i')
                AND coalesce(pg_get_expr(adbin, adrelid), '') !~ '\|\|'
            UNION SELECT refobjid, adrelid, adnum, coalesce(shape[2], ''), false
            FROM pg_depend JOIN pg_attrdef d ON (classid, objid) = ('pg_attrdef'::regclass, d.oid),
                pg_get_expr(adbin, adrelid) written,
                regexp_match(written, '^\(*(''([^'']*)''::text \|\| )?\(*(lpad\(+)?nextval\(') shape
            WHERE refclassid = 'pg_class'::regclass AND shape IS NOT NULL AND written !~ 'nextval.*\|\| (?!''\D)'
        ) uses (counter, owner, place, prefix, is_owned)
            JOIN pg_sequence ON seqrelid = counter JOIN pg_class c ON c.oid = owner
            JOIN pg_attribute ON (attrelid, attnum) = (owner, place),
            LATERAL (SELECT atttypid IN ('int2'::regtype, 'int4'::regtype, 'int8'::regtype)) kind (is_integer)
        WHERE seqincrement > 0 AND relkind IN ('r', 'p') AND has_sequence_privilege(seqrelid, 'UPDATE')
            AND (is_integer OR NOT is_owned)
    LOOP
        EXECUTE format('SELECT max(%1$s) FROM %2$s WHERE %1$s <= %3$s', fed.number, fed.owner, fed.seqmax) INTO highest;
        EXECUTE format('SELECT last_value FROM %s', fed.counter) INTO last;
        IF highest >= last THEN PERFORM setval(fed.counter, highest::bigint); END IF;
    END LOOP;
END $$
"""
"""Seed rows state their keys, and a sequence would then give the same ones to new rows.

A sequence feeds the integer column that owns it, and each whose default is its next value, perhaps padded or after a
prefix. Where other digits are joined to that value, the keys do not tell how far it has got.
"""


def read_schema(connection: Connection) -> Schema:
    names: dict[int, tuple[str, str]] = {}
    columns: dict[int, dict[int, Column]] = defaultdict(dict)
    for table, space, name, number, *about in connection.execute(_COLUMNS):
        column, declared, is_enum, not_null, default, identity, computed = about
        names[table] = name if space == "public" else f"{space}.{name}", f"{quote(space)}.{quote(name)}"
        found = Column.declared(column, "text" if is_enum else declared, not_null, default, serial=identity)
        columns[table][number] = Column(column, found.kind, computed=True) if computed else found
    keys: dict[int, tuple[str, ...]] = {}
    links: dict[int, dict[str, tuple[str, str]]] = defaultdict(dict)
    for table, kind, own, parent, theirs in connection.execute(_CONSTRAINTS):
        if table in names and kind != "f":
            keys.setdefault(table, tuple(columns[table][number].name for number in own))
        elif table in names and parent in names:
            for mine, target in zip(own, theirs, strict=True):
                links[table][columns[table][mine].name] = names[parent][0], columns[parent][target].name
    return {
        name: Table(name, sql, {each.name: each for each in columns[table].values()}, keys.get(table, ()), links[table])
        for table, (name, sql) in names.items()
    }


def read_definitions(connection: Connection) -> Definitions:
    with connection.transaction(force_rollback=True):
        # Names are spelt according to the search path, and this query is too dear to compile.
        connection.execute("SET LOCAL search_path = pg_catalog; SET LOCAL jit = off")
        return {(table, what): sql for table, what, sql in connection.execute(_DEFINITIONS)}


def unforce_row_security(connection: Connection) -> list[str]:
    """Let the owner see every row. Returns the statements that undo this."""
    tables = [name for (name,) in connection.execute(_FORCED)]
    for name in tables:
        connection.execute(f"ALTER TABLE {name} NO FORCE ROW LEVEL SECURITY")
    return [f"ALTER TABLE {name} FORCE ROW LEVEL SECURITY" for name in tables]


def defer_constraints(connection: Connection) -> list[str]:
    """Let rows come before their parents, as on SQLite. Returns the statements that undo this."""
    keys = [start for (start,) in connection.execute(_IMMEDIATE)]
    connection.execute("".join(f"{start} DEFERRABLE; " for start in keys) + "SET CONSTRAINTS ALL DEFERRED")
    return [f"{start} NOT DEFERRABLE" for start in keys]


def grants(connection: Connection, role: str) -> list[str]:
    """What lets the role read and write every row, find names as the owner does, and alter no table."""
    spaces = [quote(name) for (name,) in connection.execute(f"SELECT nspname FROM pg_namespace WHERE {USERS}")]
    rights = ("USAGE ON", "SELECT, INSERT, UPDATE, DELETE, TRUNCATE ON ALL TABLES IN", "ALL ON ALL SEQUENCES IN")
    path = [quote(name) for (name,) in connection.execute("SELECT unnest(current_schemas(false))")]
    return [
        *(f"GRANT {right} SCHEMA {space} TO {role}" for space in spaces for right in rights),
        *(f"GRANT EXECUTE ON ROUTINE {name} TO {role}" for (name,) in connection.execute(_PRIVATE_FUNCTIONS)),
        f"ALTER ROLE {role} IN DATABASE {role} SET search_path = {', '.join(path) or repr('')}",
    ]
