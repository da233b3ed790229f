"""A world's seed as a model may see it: a SQLite database of its own that never held the credentials.

Masking a query's result would not do, since SQL can rename a column or spell it out letter by letter.
"""

import sqlite3
from contextlib import closing, suppress
from typing import Any

from thinkingbox.authoring.credentials import is_credential, looks_secret, names_a_credential
from thinkingbox.core import jsonio
from thinkingbox.core.background import Overdue, apart
from thinkingbox.core.jsonio import Json
from thinkingbox.core.secrets import redact
from thinkingbox.core.text import cut
from thinkingbox.diff.schema import Table
from thinkingbox.diff.values import plain
from thinkingbox.resources.sql.schema import column_list, quote
from thinkingbox.resources.sql.session import Session
from thinkingbox.resources.sql.world import World

WITHHELD = "(withheld)"
MOST_ROWS = 10_000
"""Of each table."""
MOST_SHOWN = 50
_LONGEST_CELL = 1000
_LONGEST_ANSWER = 8000
_SHORTEST_SECRET = 6
_QUERY_SECONDS = 10.0


class Excerpt:
    def __init__(self, world: World) -> None:
        self._secrets: set[str] = set()
        self._keys: set[str] = set()
        self.outline = ""
        """Each table's columns, size and first rows."""
        with Session.scratch(world) as session, closing(sqlite3.connect(":memory:")) as own:
            syntax = session.copy.syntax
            self.schema = {name: table for name, table in session.schema.items() if table.columns}
            for table in self.schema.values():
                order = f" ORDER BY {', '.join(map(syntax.quote, table.key))}" if table.key else ""
                found = session.copy.execute(
                    f"SELECT {syntax.selected(table)} FROM {table.sql}{order} LIMIT {MOST_ROWS}"
                )
                rows = self._cleaned(table, found.rows)
                own.execute(f"CREATE TABLE {quote(table.name)} ({column_list(table)})")
                own.executemany(f"INSERT INTO {quote(table.name)} VALUES ({', '.join('?' * len(table.columns))})", rows)
                self.outline += _outlined(table, rows)
            own.commit()
            self._data = own.serialize() if self.schema else b""

    def _cleaned(self, table: Table, rows: list[Any]) -> list[list[Any]]:
        columns = list(table.columns.values())
        # `session_id` may be the number of a talk.
        keys = {each.name for each in columns if each.name in (*table.key, *table.links)}
        numbers = {name for name in keys if table.columns[name].kind == "integer"}
        self._keys |= numbers
        secret = {each.name for each in columns if is_credential(each.name) and each.kind != "bool"} - numbers
        secret -= {each.name for each in columns if each.kind in ("timestamp", "date")}
        is_vault, cleaned = is_credential(table.name), []
        for row in rows:
            cells = [None if isinstance(cell, bytes | memoryview) else plain(cell) for cell in row]
            # In a table of settings, the name is one cell and the secret another.
            labels = [cell for cell in cells if names_a_credential(cell) and "@" not in str(cell)]
            for at, (column, cell) in enumerate(zip(columns, cells, strict=True)):
                if cell is None:
                    continue
                if isinstance(cell, dict | list):
                    cell = jsonio.dumps(cell).decode()
                is_text = isinstance(cell, str) and column.kind not in ("timestamp", "date", "decimal")
                is_value = bool(labels) and cell not in labels and (len(columns) <= 4 or "val" in column.name.lower())
                is_odd = column.name not in keys and looks_secret(cell)
                if column.name in secret or (is_text and (is_vault or is_value or is_odd)):
                    is_word = column.name not in secret and not is_value and str(cell).replace(" ", "").isalpha()
                    if len(str(cell)) >= _SHORTEST_SECRET and not is_word:
                        self._secrets.add(str(cell))
                    cells[at] = WITHHELD
                elif isinstance(cell, str):
                    cells[at] = cut(jsonio.well_formed(self._without_fields(cell)), _LONGEST_CELL)
                elif isinstance(cell, int) and cell.bit_length() > 63:
                    cells[at] = str(cell)
            cleaned.append(cells)
        return cleaned

    def masked(self, text: str) -> str:
        """A tool's answer or an error, without the seed's credentials or fields that are named like one."""
        text = self._without_fields(text)
        for secret in sorted((each for each in self._secrets if each in text), key=len, reverse=True):
            text = text.replace(secret, WITHHELD)
        return redact(text)

    def _without_fields(self, text: str) -> str:
        try:
            data = jsonio.loads(text) if text.startswith(("{", "[")) else None
            return text if (bare := self._without(data)) == data else jsonio.dumps(bare).decode()
        except (ValueError, RecursionError):
            return text

    def _without(self, value: Any, name: str = "", *, in_vault: bool = False) -> Any:
        """In a field that is named like a credential, as in such a table, no text is shown at any depth."""
        is_named = name not in self._keys and is_credential(name)
        in_vault |= is_named
        if isinstance(value, dict):
            return {key: self._without(item, key, in_vault=in_vault) for key, item in value.items()}
        if isinstance(value, list):
            return [self._without(item, name, in_vault=in_vault) for item in value]
        if isinstance(value, str):
            return WITHHELD if in_vault or value in self._secrets else self._without_fields(value)
        return WITHHELD if is_named and type(value) is int else value

    async def query(self, sql: str) -> str:
        """The rows of one SELECT, or why there are none."""
        own = sqlite3.connect(":memory:", check_same_thread=False)
        if self._data:
            own.deserialize(self._data)
        own.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)
        own.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, 1 << 20)

        def run() -> Json:
            with closing(own):
                cursor = own.execute(f"SELECT * FROM (\n{sql.strip().rstrip(';')}\n)")
                rows = cursor.fetchmany(MOST_SHOWN + 1)
                found = {"columns": [each[0] for each in cursor.description], "rows": plain(rows[:MOST_SHOWN])}
                return found | ({"more": True} if len(rows) > MOST_SHOWN else {})

        try:
            return cut(redact(jsonio.dumps(await apart(run, _QUERY_SECONDS)).decode()), _LONGEST_ANSWER)
        except (sqlite3.Error, ValueError) as error:
            return f"Error: {error}. Give one SELECT, in SQLite's dialect."
        except Overdue:
            return f"Error: the query took over {_QUERY_SECONDS:g} seconds."
        finally:
            with suppress(sqlite3.Error):
                own.interrupt()


def _outlined(table: Table, rows: list[list[Any]]) -> str:
    columns = [
        f"{name} {column.type_name or column.kind}"
        + " key" * (name in table.key)
        + " required" * column.required
        + (f" -> {table.links[name][0]}" if name in table.links else "")
        + (f" ({' | '.join(column.choices)})" if column.choices else "")
        for name, column in table.columns.items()
    ]
    size = f"its first {MOST_ROWS:,} rows" if len(rows) == MOST_ROWS else f"{len(rows):,} rows"
    first = "".join(f"  {cut(redact(jsonio.dumps(row).decode()), 400)}\n" for row in rows[:2])
    return f"{table.name} ({size}): {', '.join(columns)}\n{first}"
