"""An agent that imports the application, whose globals hold the database's address."""

import json
import os
import sqlite3
import threading
import time

import thinkingbox as tb
from tests.apps import shop

print("A log line, at import.")
db = sqlite3.connect(shop.DATABASE, isolation_level=None)


def respond(turn):
    print("A log line.")
    match turn.message:
        case "cancel":
            db.execute("UPDATE orders SET status = 'cancelled'")
        case "later":
            threading.Timer(0.5, shop.cancel).start()
        case "tool":
            return turn.tools["cancel"]()
        case "hang":
            time.sleep(600)
        case "exit":
            os._exit(4)
        case "raise":
            raise KeyError("no such order")
        case "outage":
            raise tb.Unavailable("The model is down.")
    turn.memory["turns"] = turn.memory.get("turns", 0) + 1
    return json.dumps([os.getpid(), turn.memory["turns"]])
