"""Reading a few rows of a PostgreSQL database. It takes only the right to select, and works on a standby."""

import os
import re
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from thinkingbox.core.errors import InputError
from thinkingbox.core.secrets import redact
from thinkingbox.diff.delta import Cells
from thinkingbox.diff.schema import Column
from thinkingbox.resources.sql.postgres.catalog import LARGE_OBJECTS, read_schema
from thinkingbox.resources.sql.postgres.dump import dump_programs
from thinkingbox.resources.sql.postgres.statements import numbered
from thinkingbox.resources.sql.reader import LONGEST_SECONDS, Reader
from thinkingbox.resources.sql.schema import quote

_SESSION = f"""
SET default_transaction_read_only = on; SET statement_timeout = '{LONGEST_SECONDS}s'; SET TIME ZONE 'UTC';
SET DateStyle = ISO; SET IntervalStyle = postgres; SET extra_float_digits = 1
"""
_LEFT_OUT = ("owner", "privileges", "comments", "publications", "subscriptions", "security-labels", "password")


@contextmanager
def reading(address: str) -> Iterator[Reader]:
    try:
        settings: dict[str, Any] = {"connect_timeout": 10}
        settings |= conninfo_to_dict(re.sub(r"^(postgres(?:ql)?)\+\w+:", r"\1:", address))
        with psycopg.connect(**settings, autocommit=True, cursor_factory=psycopg.RawCursor) as connection:
            connection.execute(_SESSION)
            scripts = _definitions(settings, "pre-data"), _definitions(settings, "post-data")
            connection.execute("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")

            def query(statement: str, values: Sequence[Any]) -> list[Cells]:
                return connection.execute(numbered(statement), values, prepare=False).fetchall()

            schema = {name: table for name, table in read_schema(connection).items() if table is not LARGE_OBJECTS}
            yield Reader(schema, *scripts, query, quote, _selected)
    except psycopg.Error as error:
        raise InputError(redact(f"Cannot read the PostgreSQL database: {' '.join(str(error).split())}")) from None


def _selected(column: Column) -> str:
    """As text, every type goes back in as it came out."""
    is_native = column.kind in ("bool", "integer", "real", "blob") or column.type_name == "numeric"
    return quote(column.name) if is_native else f"{quote(column.name)}::text"


def _definitions(settings: dict[str, Any], section: str) -> str:
    place = make_conninfo(**{name: value for name, value in settings.items() if name != "password"})
    options = [f"--section={section}", "--encoding=UTF8", f"--lock-wait-timeout={LONGEST_SECONDS}s"]
    options += [*(f"--no-{each}" for each in _LEFT_OUT), f"--dbname={place}"]
    env = os.environ | ({"PGPASSWORD": settings["password"]} if "password" in settings else {})
    problem = "it is not installed"
    for program in dump_programs():
        try:
            done = subprocess.run([program, *options], env=env, capture_output=True, timeout=10 * LONGEST_SECONDS)
        except (OSError, subprocess.TimeoutExpired) as error:
            problem = str(error)
            continue
        if not done.returncode:
            script = re.sub(r"(?m)^(--\n(--.*\n)+|\\(un)?restrict \w+\n)", "", done.stdout.decode())
            return re.sub(r"\n{3,}", "\n\n", script).strip() + "\n"
        problem = " ".join(done.stderr.decode(errors="replace").split())[:300]
    raise InputError(redact(f"The schema is read with pg_dump, of the server's version or later, and: {problem}"))
