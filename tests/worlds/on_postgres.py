"""Images and copies on PostgreSQL, used as the engine's callers use them."""

import gc
import secrets
from contextlib import closing, contextmanager

import psycopg

from thinkingbox.resources.sql.postgres import copies as engine

ORDERS = "CREATE TABLE orders (id serial PRIMARY KEY, status text); INSERT INTO orders VALUES (1, 'new'), (2, 'new');"


def sql(url, *statements):
    """The rows of the last."""
    with psycopg.connect(url, autocommit=True) as connection:
        for statement in statements:
            cursor = connection.execute(statement)
        return cursor.fetchall() if cursor.description else []


def at(url, database):
    return f"{url.rpartition('/')[0]}/{database}"


def fresh(prefix):
    return f"{prefix}_{secrets.token_hex(4)}"


def new_user(superuser, options="CREATEDB CREATEROLE"):
    """Its name and URL."""
    sql(superuser, f"CREATE ROLE {(name := fresh('user'))} LOGIN {options} PASSWORD 'a-users-password'")
    return name, f"postgresql://{name}:a-users-password@{superuser.partition('@')[2]}"


def new_database(url, *statements):
    sql(url, f"CREATE DATABASE {(name := fresh('db'))}")
    sql(at(url, name), "SELECT", *statements)
    return at(url, name)


def frozen(copy, *scripts):
    with closing(copy):
        for script in scripts:
            copy.script(script)
        return copy.freeze(copy.schema())


def built(url, *scripts, **options):
    return frozen(engine.start(url, **options), *scripts)


def cloned(url, **options):
    return frozen(engine.source(url, **options).copy())


def found(image, *statements):
    """What an agent gets."""
    with closing(image.copy()) as copy:
        return sql(copy.url(), *statements)


def delta_after(image, *statements, skip=()):
    with closing(image.copy()) as copy:
        sql(copy.url(), *statements)
        return copy.delta(skip)


@contextmanager
def leaving_as_it_was(url):
    """The server's databases, roles, memberships and settings. What is ours may go meanwhile."""
    queries = [
        "SELECT oid, datname, datdba, datacl::text FROM pg_database",
        "SELECT oid, rolname, rolsuper, rolcreatedb, rolcanlogin, rolbypassrls FROM pg_roles",
        "SELECT roleid::regrole::text, member::regrole::text FROM pg_auth_members",
        "SELECT setconfig::text, setrole::regrole::text, datname FROM pg_db_role_setting "
        "LEFT JOIN pg_database d ON d.oid = setdatabase",
    ]

    def state():
        gc.collect()
        return {row for query in queries for row in sql(url, query)}

    before = state()
    yield
    after = state()
    assert after - before == set()
    assert all("tb_" in str(row) for row in before - after)
