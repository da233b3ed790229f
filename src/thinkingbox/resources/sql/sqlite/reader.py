"""Reading a few rows of a SQLite file."""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from thinkingbox.core.errors import InputError, NotFoundError
from thinkingbox.resources.sql.reader import Reader
from thinkingbox.resources.sql.schema import quote
from thinkingbox.resources.sql.sqlite.catalog import read_definitions, read_schema
from thinkingbox.resources.sql.sqlite.files import FILE, connect, copy_of_source


@contextmanager
def reading(address: str) -> Iterator[Reader]:
    """From a copy, so that no writer has to wait for our queries."""
    if not (path := Path(address.removeprefix("sqlite:///")).expanduser()).is_file():
        raise NotFoundError(f"{path}: there is no such database. Check the path.")
    folder = None
    try:
        with closing(connect((folder := copy_of_source(path)).path / FILE)) as connection:
            schema, definitions = read_schema(connection), read_definitions(connection)
            virtual = [name for name, table in schema.items() if re.match(r"(?i)create\s+virtual", table.constraints)]
            # The triggers that keep a full-text index have to see the rows come.
            late = [
                sql
                for (_, what), sql in definitions.items()
                if what.startswith("trigger ") and not any(re.search(rf"(?i)\b{re.escape(v)}\b", sql) for v in virtual)
            ]
            yield Reader(
                {name: table for name, table in schema.items() if name not in virtual},
                "".join(f"{sql};\n" for sql in definitions.values() if sql not in late),
                "".join(f"{sql};\n" for sql in late),
                lambda statement, values: connection.execute(statement, values).fetchall(),
                quote,
                lambda column: quote(column.name),
            )
    except sqlite3.Error as error:
        raise InputError(f"{path}: this cannot be read as a SQLite database ({error}).") from None
    finally:
        if folder:
            folder.remove()
