"""Making a fresh clone of a user's database private: stand-ins take over its objects, and its ways out are closed.

Object by object, since `REASSIGN OWNED` would take the user's other databases too. What stays unsafe is refused.
"""

import contextlib
import itertools
from collections.abc import Iterator

from psycopg.errors import InsufficientPrivilege

from thinkingbox.core.errors import InputError
from thinkingbox.resources.sql.postgres.catalog import USERS
from thinkingbox.resources.sql.postgres.roles import USE_PRIVATE, Roles
from thinkingbox.resources.sql.postgres.server import Connection
from thinkingbox.resources.sql.schema import quote

_HARMLESS = (
    "address_standardizer,address_standardizer_data_us,autoinc,bloom,earthdistance,file_fdw,h3,h3_postgis,hll,hypopg,"
    "insert_username,intagg,ip4r,moddatetime,pg_bigm,pg_hashids,pg_jsonschema,pg_stat_statements,pg_uuidv7,pgrouting,"
    "pgtap,postgis,postgis_raster,postgis_sfcgal,postgis_tiger_geocoder,postgis_topology,postgres_fdw,prefix,refint,"
    "roaringbitmap,rum,semver,vector,vectorscale"
)
"""Extensions that only a superuser may install, though nothing that they open to the public leaves the database."""

_EXTENSION = """(
    SELECT max(extname::text) FROM pg_depend JOIN pg_extension e ON e.oid = refobjid
    WHERE (classid, objid, deptype) = ({}, {}, 'e')
)"""
_LEADS_OUT = f"""
SELECT p.oid FROM pg_proc p JOIN pg_language l ON l.oid = prolang,
    LATERAL {_EXTENSION.format("p.tableoid", "p.oid")} part (extension)
WHERE p.oid >= 16384 AND NOT lanpltrusted AND prokind != 'a'
    -- A range type's constructors.
    AND NOT EXISTS (SELECT FROM pg_depend WHERE (classid, objid, deptype) = (p.tableoid, p.oid, 'i'))
    AND coalesce(extension, '') NOT IN (
        SELECT unnest('{{{_HARMLESS}}}'::text[])
        UNION ALL SELECT name FROM pg_available_extension_versions WHERE trusted
    )
"""
_OBJECTS = f"""
SELECT o.*, {_EXTENSION.format("class", "o.id")} AS extension FROM (
    SELECT tableoid, oid, 'SCHEMA', quote_ident(nspname), nspowner, nspacl, false FROM pg_namespace WHERE {USERS}
    UNION ALL SELECT c.tableoid, c.oid, CASE relkind WHEN 'S' THEN 'SEQUENCE' ELSE 'TABLE' END, c.oid::regclass::text,
        relowner, relacl, true
    FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE relkind IN ('r', 'p', 'v', 'm', 'S') AND {USERS}
    UNION ALL SELECT tableoid, oid, 'ROUTINE', oid::regprocedure::text, proowner, proacl,
        prosecdef AND (has_function_privilege($1::name, oid, 'EXECUTE') OR oid IN (
            SELECT tgfoid FROM pg_trigger UNION ALL SELECT evtfoid FROM pg_event_trigger
        ))
    FROM pg_proc WHERE oid >= 16384 AND oid NOT IN ({_LEADS_OUT})
    UNION ALL SELECT t.tableoid, t.oid, 'TYPE', t.oid::regtype::text, typowner, typacl, false
    FROM pg_type t JOIN pg_namespace n ON n.oid = typnamespace LEFT JOIN pg_class c ON c.oid = typrelid
    WHERE (typtype IN ('d', 'e', 'r') OR relkind = 'c') AND {USERS}
    UNION ALL SELECT tableoid, oid, 'LARGE OBJECT', oid::text, lomowner, lomacl, true FROM pg_largeobject_metadata
) o (class, id, kind, name, owner, acl, is_vital)
"""
_OWNERS = f"""
SELECT kind, name, pg_get_userbyid(owner), pg_has_role(owner, 'USAGE'), is_vital FROM ({_OBJECTS}) o
WHERE (extension IS NULL OR kind = 'ROUTINE' AND is_vital AND id NOT IN (SELECT evtfoid FROM pg_event_trigger))
    AND NOT (kind = 'SEQUENCE' AND EXISTS (
        SELECT FROM pg_depend WHERE (classid, objid, refclassid) = (class, id, class) AND deptype IN ('a', 'i')
    ))
ORDER BY kind != 'SCHEMA'
"""
_GRANTS = f"""
SELECT string_agg(privilege_type || columns, ', '), kind, name, pg_get_userbyid(grantee), is_grantable
FROM ({_OBJECTS}) o, LATERAL (
    SELECT '', acl UNION ALL SELECT format(' (%I)', attname), attacl FROM pg_attribute
    WHERE attrelid = id AND kind = 'TABLE' AND NOT attisdropped
) part (columns, items), aclexplode(items)
WHERE grantee NOT IN (0, owner) AND pg_has_role(owner, 'USAGE')
    -- What an extension keeps from the public may act on the whole server.
    AND NOT (kind = 'ROUTINE' AND (class, id) IN (SELECT classoid, objoid FROM pg_init_privs))
GROUP BY kind, name, grantee, is_grantable
"""
_POLICIES = """
SELECT format('ALTER POLICY %I ON %s', polname, polrelid::regclass),
    ARRAY(SELECT pg_get_userbyid(unnest(polroles))::text)
FROM pg_policy JOIN pg_class c ON c.oid = polrelid WHERE 0 != ALL (polroles) AND pg_has_role(relowner, 'USAGE')
"""
_WAYS_OUT = f"""
SELECT kind, name, is_open, pg_has_role(owner, 'USAGE') AND NOT is_attached FROM (
    SELECT 'ROUTINE', oid::regprocedure::text, proowner, has_function_privilege('public', oid, 'EXECUTE'),
        oid IN (SELECT tgfoid FROM pg_trigger WHERE tgenabled != 'D')
    FROM pg_proc WHERE oid IN ({_LEADS_OUT}) AND prorettype != 'event_trigger'::regtype
    UNION ALL SELECT 'TABLE', c.oid::regclass::text, relowner,
        has_any_column_privilege('public', c.oid, 'SELECT, INSERT, UPDATE')
            OR has_table_privilege('public', c.oid, 'DELETE, TRUNCATE'),
        c.oid IN (SELECT inhrelid FROM pg_inherits)
    FROM pg_class c WHERE relkind = 'f'
    UNION ALL SELECT 'FOREIGN SERVER', quote_ident(srvname), srvowner,
        has_server_privilege('public', oid, 'USAGE'), false
    FROM pg_foreign_server
    UNION ALL SELECT 'FOREIGN DATA WRAPPER', quote_ident(fdwname), fdwowner,
        has_foreign_data_wrapper_privilege('public', oid, 'USAGE'), false
    FROM pg_foreign_data_wrapper
) o (kind, name, owner, is_public, is_attached), LATERAL (SELECT is_public OR is_attached) _ (is_open)
"""
_SCHEMAS_LACKED = f"""
SELECT nspname, pg_get_userbyid(nspowner) FROM pg_namespace
WHERE {USERS} AND has_schema_privilege($1, oid, 'USAGE') AND NOT has_schema_privilege($2, oid, 'USAGE')
    AND NOT pg_has_role(nspowner, 'USAGE')
"""
_PLAIN_TABLES = f"""
SELECT c.oid::regclass::text, quote_ident(nspname), relkind = 'S'
FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
WHERE relkind IN ('r', 'p', 'v', 'm', 'S') AND pg_has_role(relowner, 'USAGE') AND {USERS}
"""
_DATA_ROLES = {"pg_read_all_data": ("SELECT", "SELECT"), "pg_write_all_data": ("INSERT, UPDATE, DELETE", "UPDATE")}


def is_harmless(connection: Connection, extension: str) -> bool:
    trusted = "SELECT FROM pg_available_extension_versions WHERE name = $1 AND (trusted OR NOT superuser)"
    return extension in _HARMLESS.split(",") or connection.execute(trusted, [extension]).fetchone() is not None


def hand_over(roles: Roles, database: str, *, is_empty: bool) -> None:
    """The only time that the user's own login changes a clone, and before any script or agent has been in it."""
    server = roles.server
    with server.connect(database, "SET search_path = pg_catalog; SET jit = off") as connection:
        if is_empty:
            # Before version 15, a superuser owns it and anyone may create in it.
            with contextlib.suppress(InsufficientPrivilege):
                connection.execute(f"ALTER SCHEMA public OWNER TO {roles.owner}")
            return
        if server.is_superuser:
            # They would run as the superuser, now and whenever it installs an extension.
            for (name,) in connection.execute("SELECT evtname FROM pg_event_trigger").fetchall():
                connection.execute(f"ALTER EVENT TRIGGER {quote(name)} DISABLE")
        _close_ways_out(connection, roles)
        statements = iter(list(_transfer(connection, roles)))
        roles.let_build(connection)
        # A transaction holds a lock for each object, and the server has only so many.
        while batch := list(itertools.islice(statements, 50)):
            connection.execute("; ".join(batch))


def _transfer(connection: Connection, roles: Roles) -> Iterator[str]:
    server = roles.server
    real = {
        name: (is_superuser, bypasses)
        for name, is_superuser, bypasses in connection.execute("SELECT rolname, rolsuper, rolbypassrls FROM pg_roles")
    }
    source = connection.execute("SELECT pg_get_userbyid(datdba) FROM pg_database WHERE datname = $1", [server.database])
    source_owner = next(source, (server.user,))[0]

    def stand_in(name: str) -> str:
        name = source_owner if name == "pg_database_owner" else name
        return roles.stand_in(name, is_superuser=real[name][0])

    app = roles.role or server.user
    if app not in real:
        raise InputError(f"`role` is {app!r}, and the PostgreSQL server has no such role.")
    if lacked := connection.execute(_SCHEMAS_LACKED, [app, stand_in(app)]).fetchone():
        raise _not_ours(f"The schema {lacked[0]}", lacked[1], roles)
    for kind, name, owner, is_ours, is_vital in connection.execute(_OWNERS, [app]).fetchall():
        if is_ours:
            yield f"ALTER {kind} {name} OWNER TO {stand_in(owner)}"
        elif is_vital:
            raise _not_ours(f"The {kind.lower().replace('routine', 'SECURITY DEFINER function')} {name}", owner, roles)
    for rights, kind, name, grantee, passes_on in connection.execute(_GRANTS, [app]).fetchall():
        yield f"GRANT {rights} ON {kind} {name} TO {stand_in(grantee)}{' WITH GRANT OPTION' if passes_on else ''}"
    for policy, names in connection.execute(_POLICIES).fetchall():
        yield f"{policy} TO {', '.join(map(stand_in, names))}"
    inherited = connection.execute(
        "SELECT parent, member FROM unnest($1::text[]) member, unnest($1::text[] || $2::text[]) parent "
        "WHERE pg_has_role(member, parent, 'USAGE')",
        [list(roles.stand_ins), [name for name in _DATA_ROLES if name in real]],
    )
    for parent, member in inherited.fetchall():
        roles.join(stand_in(parent), stand_in(member))
    for name, made in roles.stand_ins.items():
        if any(real[name]):
            roles.bypass_row_security(made)


def grant_data_roles(connection: Connection, roles: Roles) -> None:
    """The real `pg_read_all_data` and `pg_write_all_data` hold in every database. Their stand-ins need grants."""
    for role in _DATA_ROLES.keys() & roles.stand_ins.keys():
        for name, space, is_sequence in connection.execute(_PLAIN_TABLES).fetchall():
            rights, to = _DATA_ROLES[role][is_sequence], roles.stand_ins[role]
            connection.execute(f"GRANT USAGE ON SCHEMA {space} TO {to}; GRANT {rights} ON {name} TO {to}")


def _close_ways_out(connection: Connection, roles: Roles) -> None:
    """These keep their real owners, and stand-ins get no grants on them. That leaves only what PUBLIC may do."""
    closed = []
    for kind, name, is_open, can_close in connection.execute(_WAYS_OUT).fetchall():
        what = f"the {kind.lower().replace('routine', 'function').replace('table', 'foreign table')} {name}"
        if is_open and not can_close:
            raise InputError(
                f"A trial could reach outside its own database through {what}, which the user {roles.server.user} "
                "cannot close. Name a copy of the database without it. If it is no trigger or partition, it is enough "
                "to revoke its privileges from PUBLIC, or to connect as a superuser."
            )
        if is_open:
            connection.execute(f"REVOKE ALL ON {kind} {name} FROM PUBLIC CASCADE")
        if is_open or kind == "TABLE":
            closed.append(what)
    if closed:
        more = f" and {len(closed) - 3} more" if len(closed) > 3 else ""
        roles.server.warn(f"Trials are denied {', '.join(closed[:3])}{more}, which could lead outside their database.")


def _not_ours(what: str, owner: str, roles: Roles) -> InputError:
    return InputError(
        f"{what} belongs to {owner}, so the user {roles.server.user} cannot hand a copy of it over to trials. "
        f"Connect as its owner or as a superuser, with the application's role as `role`, or {USE_PRIVATE}."
    )
