"""An ordinary MCP server over a database, which it connects to at the start. It has no reserved tools."""

import os
import sqlite3
import sys
import threading

sys.path.append(os.path.join(os.path.dirname(__file__), "../tools/programs"))
import wire

db = sqlite3.connect(sys.argv[1] if sys.argv[1:] else os.environ[os.environ.get("READ", "DATABASE_URL")][10:])


def open_ticket(title):
    with db:
        return str(db.execute("INSERT INTO tickets (title) VALUES (?)", [title]).lastrowid)


def query(sql):
    with db:
        return str(db.execute(sql).fetchall())


def wipe():
    path = db.execute("PRAGMA database_list").fetchone()[2]
    threading.Timer(0.1, lambda: sqlite3.connect(path).executescript("DELETE FROM tickets")).start()
    return "Queued."


wire.serve(
    {
        "open_ticket": open_ticket,
        "wipe": wipe,
        "query": query,
        "count_tickets": lambda: str(db.execute("SELECT count(*) FROM tickets").fetchone()),
    }
)
