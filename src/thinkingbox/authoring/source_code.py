"""The first task and its stand-in agent, as Python."""

import keyword

from thinkingbox.authoring.first_task import Edit
from thinkingbox.core.literals import literal

_DRIVERS = {
    "sqlite": {
        "driver": "import sqlite3",
        "opening": "",
        "connect": "sqlite3.connect(turn.database_path)",
        "execute": 'db.execute("PRAGMA foreign_keys = ON")\n        db.execute',
    },
    "postgres": {
        "driver": "\nimport psycopg",
        "opening": "",
        "connect": "psycopg.connect(turn.database_url)",
        "execute": "db.execute",
    },
    "mysql": {
        "driver": "from urllib.parse import urlsplit\n\nimport pymysql",
        "opening": "url = urlsplit(turn.database_url)\n    "
        'login = {"host": url.hostname, "port": url.port, "user": url.username, "password": url.password}\n    ',
        "connect": "pymysql.connect(**login, database=url.path[1:])",
        "execute": "db.cursor().execute",
    },
}


def task_fields(edit: Edit, engine: str) -> dict[str, str]:
    """For the templates."""
    statement = edit.statement("\0")
    statement = statement.replace("\0", "?") if engine == "sqlite" else statement.replace("%", "%%").replace("\0", "%s")
    return _DRIVERS[engine] | {
        "request": literal(edit.request),
        "change": _change(edit),
        "rows": f"rows = {literal(edit.rows)}\n" if edit.rows else "",
        "indented_rows": f"rows = {literal(edit.rows)}\n    " if edit.rows else "",
        "with_rows": ", rows=rows" if edit.rows else "",
        "statement": repr(statement),
        "parameters": literal(edit.parameters),
    }


def arguments(*values: object, **named: object) -> str:
    """Those of a call. Empty ones are left out."""
    return ", ".join([*map(literal, values), *_keywords({name: value for name, value in named.items() if value})])


def _change(edit: Edit) -> str:
    cells = edit.where if edit.kind == "delete" else edit.values
    given = [literal(edit.table.name), *([literal(edit.where)] if edit.kind == "update" else [])]
    return f"tb.{edit.kind}({', '.join([*given, *_keywords(cells)])})"


def _keywords(cells: dict[str, object]) -> list[str]:
    if all(name.isascii() and name.isidentifier() and not keyword.iskeyword(name) for name in cells):
        return [f"{name}={literal(value)}" for name, value in cells.items()]
    return [f"**{literal(cells)}"]
