"""Reading a SQLite database's tables, keys and links."""

import re
import sqlite3
from dataclasses import replace

from thinkingbox.core.jsonio import well_formed
from thinkingbox.diff.delta import Cells, Definitions
from thinkingbox.diff.schema import Schema, Table
from thinkingbox.resources.sql.schema import declared_column, quote

_TABLES = """
WITH list AS MATERIALIZED (SELECT * FROM pragma_table_list),
    master AS MATERIALIZED (SELECT rowid, * FROM sqlite_master)
SELECT list.name, list.wr, master.sql FROM master JOIN list USING (name)
WHERE master.type = 'table' AND list.schema = 'main' AND list.type IN ('table', 'virtual')
    AND list.name NOT LIKE 'sqlite!_%' ESCAPE '!'
ORDER BY master.rowid
"""
_COLUMNS = """SELECT name, type, "notnull", dflt_value, pk, hidden FROM pragma_table_xinfo(?, 'main') WHERE hidden != 1
"""
_DEFINITIONS = """
SELECT tbl_name, type, name, sql FROM sqlite_master WHERE sql IS NOT NULL AND name NOT LIKE 'sqlite!_%' ESCAPE '!'
    AND tbl_name NOT IN (SELECT name FROM pragma_table_list WHERE schema = 'main' AND type = 'shadow')
"""
_CONTENTLESS = re.compile(r"""\busing\s+fts5\s*\(.*\bcontent\s*=\s*(''|""|(?=[,)]))""", re.IGNORECASE | re.DOTALL)


def read_master(connection: sqlite3.Connection) -> list[Cells]:
    """Quick to read. While it is the same, so is every definition, and so is the page where each table starts."""
    return connection.execute("SELECT rootpage, name, sql FROM sqlite_master").fetchall()


def read_definitions(connection: sqlite3.Connection) -> Definitions:
    rows = connection.execute(_DEFINITIONS).fetchall()
    # A trigger may spell its table in another case.
    tables = {str(name).lower(): name for _, kind, name, _ in rows if kind in ("table", "view")}
    return {
        (str(tables.get(str(table).lower(), table)), "definition" if name == table else f"{kind} {name}"): well_formed(
            str(sql)
        )
        for table, kind, name, sql in rows
    }


def contentless(definitions: Definitions) -> set[str]:
    """The full-text tables that keep their words and not their text."""
    return {table for (table, what), sql in definitions.items() if what == "definition" and _CONTENTLESS.search(sql)}


def read_columns(connection: sqlite3.Connection) -> dict[str, list[str]]:
    names = [row[0] for row in connection.execute(_TABLES).fetchall()]
    return {name: [row[0] for row in _columns(connection, name)] for name in names}


def _columns(connection: sqlite3.Connection, name: str) -> list[Cells]:
    """None for an extension's virtual table. Its data is in ordinary tables, which are graded as they are."""
    try:
        return connection.execute(_COLUMNS, [name]).fetchall()
    except sqlite3.OperationalError as error:
        if not str(error).startswith("no such module"):
            raise
        return []


def read_schema(connection: sqlite3.Connection) -> Schema:
    tables = {row[0]: _table(connection, *row) for row in connection.execute(_TABLES).fetchall()}
    # A foreign key may spell its parent in another case, and may leave out the parent's columns.
    folded = {name.lower(): table for name, table in tables.items()}
    for name, table in tables.items():
        links = {}
        query = 'SELECT "table", "from", "to", seq FROM pragma_foreign_key_list(?)'
        for parent_name, column, target, position in connection.execute(query, [name]):
            if parent := folded.get(parent_name.lower()):
                wanted = target or (parent.key[position] if position < len(parent.key) else "")
                if found := next((each for each in parent.columns if each.lower() == wanted.lower()), None):
                    links[column] = parent.name, found
        tables[name] = replace(table, links=links)
    return tables


def _table(connection: sqlite3.Connection, name: str, without_rowid: bool, definition: str) -> Table:
    rows = _columns(connection, name)
    key = tuple(row[0] for row in sorted(rows, key=lambda row: row[4]) if row[4])
    columns = {}
    for column, declared, not_null, default, _, hidden in rows:
        serial = key == (column,) and declared.upper() == "INTEGER" and not without_rowid
        reused = serial and "AUTOINCREMENT" not in definition.upper()
        columns[column] = declared_column(column, declared, bool(not_null), default, serial=serial, reused=reused)
        if f"JSON_VALID({quote(column)})" in definition:
            columns[column] = replace(columns[column], json_text=True)
        if hidden:
            columns[column] = replace(columns[column], computed=True, required=False)
    if not key:
        query = 'SELECT name FROM pragma_index_list(?) WHERE "unique" AND NOT partial'
        for (index,) in connection.execute(query, [name]).fetchall():
            parts = tuple(row[0] for row in connection.execute("SELECT name FROM pragma_index_info(?)", [index]))
            if all(parts):
                key = parts
    return Table(name, quote(name), columns, key, constraints=definition)


def read_owners(connection: sqlite3.Connection) -> dict[int, str]:
    """The table or index of each page in use. Empty if this SQLite was built without `dbstat`, or a table hides it."""
    try:
        return dict(connection.execute("SELECT pageno, name FROM dbstat('main')"))
    except sqlite3.OperationalError:
        return {}


def read_roots(connection: sqlite3.Connection) -> dict[str, int]:
    """The page at which each table starts. A virtual table has none."""
    return dict(connection.execute("SELECT name, rootpage FROM sqlite_master WHERE type = 'table' AND rootpage"))
