"""One schema on each engine, for the tests that hold on them all."""

import re
import sqlite3

import psycopg

from tests.worlds import on_mysql

_FOR_MYSQL = {
    r"\bSERIAL\b": "INTEGER AUTO_INCREMENT",
    r"\bTEXT\b": "VARCHAR(200)",
    r"\bTIMESTAMPTZ\b": "TIMESTAMP NULL",
    r"\bbytea\b": "blob",
    r"\b(DECIMAL|NUMERIC)\b(?!\()": "DECIMAL(30, 10)",
    r"(REFERENCES \w+)\b(?! \()": r"\1 (id)",
}


def engine_of(server):
    return "mysql" if (server or "").startswith("mysql") else "postgres" if server else "sqlite"


def on(server, schema):
    """A world's options for a schema that is written as for PostgreSQL."""
    engine = engine_of(server)
    for pattern, other in {"sqlite": {"SERIAL": "INTEGER"}, "mysql": _FOR_MYSQL}.get(engine, {}).items():
        schema = re.sub(pattern, other, schema)
    return {"schema": schema} | ({engine: server} if server else {})


def connect(url):
    """As an outside agent would."""
    if url.startswith("mysql"):
        return on_mysql.connect(url)
    return sqlite3.connect(url.removeprefix("sqlite:///")) if url.startswith("sqlite") else psycopg.connect(url)
