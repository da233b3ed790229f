"""A stand-in that needs no model and knows one request. Replace the body of `respond` with a call to your agent."""

from contextlib import closing
import sqlite3

import thinkingbox as tb


def respond(turn: tb.Turn) -> str:
    """Called each time the user speaks, with `turn.message`. It may be `async`. The database is this trial's copy."""
    with closing(sqlite3.connect(turn.database_path)) as db:
        db.execute("PRAGMA foreign_keys = ON")
        db.execute('UPDATE "orders" SET "status" = ? WHERE "id" = ?', ("Updated", 1))
        db.commit()  # Delete this line to see a silent failure caught.
    return "Done."
