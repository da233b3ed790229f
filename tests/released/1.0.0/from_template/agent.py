"""A stand-in that needs no model. Replace the body of `respond` with a call to your agent."""

import re
import sqlite3
from contextlib import closing

import thinkingbox as tb


def respond(turn: tb.Turn) -> str:
    """Called each time the user speaks. It may be `async`. The database is this trial's own copy."""
    order = int(re.search(r"\d+", turn.message)[0])
    with closing(sqlite3.connect(turn.database_path)) as db:
        total, status = db.execute("SELECT total, status FROM orders WHERE id = ?", (order,)).fetchone()
        if status != "pending":
            return f"Order {order} is {status}, so I cannot cancel it."
        db.execute("UPDATE orders SET status = 'cancelled' WHERE id = ?", (order,))
        db.execute("INSERT INTO refunds (order_id, amount) VALUES (?, ?)", (order, total))
        db.commit()  # Delete this line to see a silent failure caught.
    return f"Order {order} is cancelled and refunded."
