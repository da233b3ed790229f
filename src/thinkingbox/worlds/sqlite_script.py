"""Running a script of SQL on SQLite."""

import sqlite3


def run_script(connection: sqlite3.Connection, statements: str) -> None:
    connection.executescript(statements)
    connection.commit()
