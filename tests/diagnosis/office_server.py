"""A server that states no expectation, and whose names mislead: `ledger` is its log, and `seen` its stamp."""

import json
from datetime import datetime, timedelta

from thinkingbox.core.stdio_server import serve

NOW = datetime(2026, 1, 5, 9)
room = {"id": "A", "state": "free", "seen": "2025-12-01T09:00:00", "updated_at": "2025-12-02T09:00:00"}
db = {"rooms": [room], "calendar_events": [], "ledger": []}


def set_state(state):
    room["state"] = state


def book(title):
    room["state"] = "booked"
    db["calendar_events"].append({"title": title})


def extend(days):
    room["updated_at"] = (NOW + timedelta(days=days)).isoformat()


TOOLS = {"set_state": set_state, "book": book, "extend": extend, "get_room": lambda: None}


def call(name, arguments):
    if name in TOOLS:
        TOOLS[name](**arguments)
        db["ledger"].append({"tool": name, "step": len(db["ledger"])})
        if name != "get_room":
            room["seen"] = (NOW + timedelta(seconds=len(db["ledger"]))).isoformat()
    return json.dumps(db if name == "__reserved__geteffects" else {}), False


if __name__ == "__main__":
    names = [*TOOLS, "__reserved__init", "__reserved__geteffects"]
    serve("desk", [{"name": name, "description": name, "inputSchema": {"type": "object"}} for name in names], call)
