"""Reading the rows of a SQLite table: all of them, or those in which a copy differs from its image."""

import sqlite3

from thinkingbox.diff.delta import Cells
from thinkingbox.diff.schema import Table
from thinkingbox.resources.sql.schema import column_list, quote
from thinkingbox.resources.sql.sqlite.btree import ALL_ROWS, Span


def all_rows(connection: sqlite3.Connection, table: Table) -> list[Cells]:
    statement = f"SELECT {column_list(table)} FROM main.{table.sql}"
    try:
        return connection.execute(statement).fetchall()
    except sqlite3.OperationalError:
        connection.text_factory = lambda data: data.decode(errors="surrogateescape")
        return connection.execute(statement).fetchall()


def indexed_words(connection: sqlite3.Connection, table: Table) -> list[Cells]:
    """A contentless table's rows, with the words that were indexed in place of each text."""
    connection.execute(f"CREATE VIRTUAL TABLE temp.tb_words USING fts5vocab(main, {table.sql}, instance)")
    try:
        found = connection.execute("SELECT doc, col, term FROM temp.tb_words ORDER BY doc, offset, term").fetchall()
    finally:
        connection.execute("DROP TABLE temp.tb_words")
    rows: dict[int, dict[str, list[str]]] = {}
    for row, column, word in found:
        # With `detail=none`, the column is not recorded.
        rows.setdefault(row, {}).setdefault(column or next(iter(table.columns)), []).append(word)
    return [tuple(" ".join(row.get(name, ())) or None for name in table.columns) for row in rows.values()]


def differing_rows(connection: sqlite3.Connection, table: Table, spans: list[Span]) -> tuple[list[Cells], list[Cells]]:
    """Those of `tb_seed` and of `main` that the other lacks, found without bringing the rest into Python."""
    identity, tests = _identity(connection, "tb_seed", table), ["true"]
    bounds: list[tuple[int, ...]] = [()]
    if identity and identity == _identity(connection, "main", table):
        same = [f"b.{name} = a.{name}" for name in identity]
        same += [f"+b.{name} IS +a.{name} COLLATE BINARY" for name in map(quote, table.columns)]
        tests = [f"NOT EXISTS (SELECT 1 FROM {{}}.{table.sql} b WHERE {' AND '.join(same)})"]
        if spans != [ALL_ROWS]:
            tests, bounds = [*tests, f"a.{identity[0]} BETWEEN ? AND ?"], list(spans)
    old, new = (
        f"SELECT {column_list(table)} FROM {one}.{table.sql} a WHERE {' AND '.join(tests).replace('{}', other, 1)}"
        for one, other in (("tb_seed", "main"), ("main", "tb_seed"))
    )
    went, came = ([row for each in bounds for row in connection.execute(query, each)] for query in (old, new))
    return went, came


def _identity(connection: sqlite3.Connection, database: str, table: Table) -> list[str]:
    """What finds one row quickly, spelt as in a statement. Empty if the table's own columns hide the rowid."""
    if any(about[4] for about in connection.execute(f"PRAGMA {database}.table_list({table.sql})")):
        return list(map(quote, table.key))
    taken = {name.lower() for name in table.columns}
    return [name for name in ("rowid", "_rowid_", "oid") if name not in taken][:1]
