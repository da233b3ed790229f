"""A private database as a file of JSON, from which the same one can be made. It needs no program of MySQL's."""

import json
from pathlib import Path

from thinkingbox.resources.sql.mysql.catalog import Part, read_columns, read_parts
from thinkingbox.resources.sql.mysql.connection import Connection
from thinkingbox.resources.sql.mysql.rows import insert, literal
from thinkingbox.resources.sql.mysql.server import Database
from thinkingbox.resources.sql.mysql.syntax import quote, selected
from thinkingbox.resources.sql.mysql.template import define


def save(connection: Connection, database: Database, file: Path) -> bool:
    parts, counters = read_parts(connection)
    tables = {}
    for table, columns in read_columns(connection, parts).items():
        stored = [each for each in columns.values() if not each.computed]
        rows = connection.rows(f"SELECT {', '.join(map(selected, stored))} FROM {quote(table)}")
        names = ", ".join(quote(each.name) for each in stored)
        tables[table] = names, [", ".join(literal(connection, cell) for cell in row) for row in rows]
    saved = {"name": database.name, "host": database.server.client_host, "parts": parts, "counters": counters}
    file.write_text(json.dumps(saved | {"tables": tables}))
    return True


def restore(connection: Connection, database: Database, file: Path) -> None:
    saved = json.loads(file.read_text())
    origin, parts = saved["name"], [Part(*each) for each in saved["parts"]]
    connection.run(f"ALTER DATABASE {database.name} {parts[0].sql}")
    for part in parts:
        if part.has_rows:
            connection.run(part.counting_from(saved["counters"].get(part.name)).replace(origin, database.name))
            insert(connection, quote(part.name), *saved["tables"][part.name])
    old, new = (f"`{origin}`@`{host}`" for host in (saved["host"], database.server.client_host))
    others = [part._replace(sql=part.sql.replace(old, new)) for part in parts[1:] if not part.has_rows]
    define(connection, database, others, origin)
