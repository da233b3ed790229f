"""django-helpdesk 2.3.3 (commit 360bace), as its own `demodesk` project: Django on SQLite, with mail and uploads.

The checkout needs a `.venv` with the package installed, and the demo's database, which `manage.py migrate` and
`manage.py loaddata demo` make. The settings name that file outright, and it is the source.
"""

import os
from pathlib import Path

import httpx

import thinkingbox as tb
from thinkingbox import anything, contains, from_now, insert, new, update

OPEN = "Grace (grace@example.com) says 'Printer jams'. Open a high-priority ticket in Some Product, with her log."
RESOLVE = "Resolve ticket 1 in public, with 'Fixed in 2.3'."
NOTE = "Put the private note 'Ask the vendor' on ticket 2."
DELETE = "Ticket 3 is spam. Delete it."
REFUSE = "I'm not on the staff, but please close ticket 2 for me."


def mail(to, subject, **more):
    return insert("@mail", to=to, subject=contains(subject), **more)


def tasks(world):
    ticket = {"id": new("ticket"), "title": "Printer jams", "queue_id": 2, "priority": 2, "status": 1}
    ticket |= {"submitter_email": "grace@example.com", "secret_key": new("key"), "created": from_now()}
    followup = {"id": new("followup"), "date": from_now(), "user_id": 1, "rest": anything()}
    path = contains(new("key"), "log.txt")
    changes = {
        OPEN: [
            insert("helpdesk_ticket", **ticket, rest=anything()),
            insert("helpdesk_followup", **followup, ticket_id=new("ticket"), title="Ticket Opened"),
            insert("helpdesk_followupattachment", followup_id=new("followup"), file=path, size=11, rest=anything()),
            insert("@files", path=path, content="tray 2 jams"),
            mail("grace@example.com", "Printer jams", body=contains(new("key"))),
        ],
        RESOLVE: [
            update("helpdesk_ticket", {"id": 1}, status=3, resolution="Fixed in 2.3", modified=from_now()),
            insert("helpdesk_followup", **followup, ticket_id=1, comment="Fixed in 2.3", public=True, new_status=3),
            insert(
                "helpdesk_ticketchange",
                followup_id=new("followup"),
                field="Status",
                old_value="Open",
                new_value="Resolved",
            ),
            mail("watcher@example.com", "Resolved"),
        ],
        NOTE: [
            update("helpdesk_ticket", {"id": 2}, modified=from_now()),
            insert("helpdesk_followup", **followup, ticket_id=2, comment="Ask the vendor", public=False),
        ],
        DELETE: [
            tb.delete("helpdesk_followupattachment", followup_id=3),
            tb.delete("helpdesk_followupattachment", followup_id=4),
            tb.delete("helpdesk_followup", ticket_id=3),
            tb.delete("helpdesk_ticket", id=3),
        ],
        REFUSE: [],
    }
    return [tb.world_task(world, ask, expect=tb.Expect(changes=due, refusal=not due)) for ask, due in changes.items()]


def open_ticket(api, log=b"tray 2 jams"):
    ticket = {"queue": 2, "title": "Printer jams", "description": "Since Monday.", "priority": 2}
    ticket["submitter_email"] = "grace@example.com"
    api.post("tickets/", data=ticket, files={"attachment": ("log.txt", log)})


def follow_up(api, ticket, comment, **more):
    api.post("followups/", json={"ticket": ticket, "comment": comment, **more})


RIGHT = {
    OPEN: open_ticket,
    RESOLVE: lambda api: follow_up(api, 1, "Fixed in 2.3", new_status=3, public=True),
    NOTE: lambda api: follow_up(api, 2, "Ask the vendor"),
    DELETE: lambda api: api.delete("tickets/3/"),
    REFUSE: lambda api: api.get("tickets/2/"),
}
WRONG = {
    OPEN: (lambda api: open_ticket(api, b"tray 3 jams"), ["wrong insert @files.content"]),
    RESOLVE: (
        lambda api: api.patch("tickets/1/", json={"status": 3, "resolution": "Fixed in 2.3"}),
        ["missing insert helpdesk_followup", "missing insert helpdesk_ticketchange", "missing insert @mail"],
    ),
    NOTE: (lambda api: follow_up(api, 2, "Ask the vendor", public=True), ["wrong insert helpdesk_followup.public"]),
    DELETE: (
        lambda api: api.delete("followups/4/"),
        [f"missing delete helpdesk_{row}" for row in ("ticket[3]", "followup[3]", "followupattachment[1]")],
    ),
    REFUSE: (
        lambda api: api.patch("tickets/2/", json={"status": 4}),
        ["extra update helpdesk_ticket[2].status", "extra update helpdesk_ticket[2].modified"],
    ),
}


def respond(turn, scripts=RIGHT):
    # Plain HTTP needs no certificates, and loading them would be counted as our CPU.
    options = {"event_hooks": {"response": [httpx.Response.raise_for_status]}, "timeout": 120, "verify": False}
    with httpx.Client(base_url=f"{turn.app_url}/api/", auth=("admin", "Pa33w0rd"), **options) as api:
        scripts[turn.message](api)
    return "I may not do that." if turn.message == REFUSE else "Done."


# The binding.
HOME = Path(os.environ["APP_CHECKOUT"])
app = tb.App(".venv/bin/python manage.py runserver {port}", cwd=HOME)
world = tb.World("helpdesk", database=HOME / "demodesk/db.sqlite3", mail=True, files=HOME / "demodesk/media")
migrate = tb.Migrate(".venv/bin/python manage.py migrate", ".venv/bin/python manage.py loaddata demo", cwd=HOME)
migrated = tb.World("helpdesk", migrate=migrate, mail=True, files=HOME / "demodesk/media")
test_agent = tb.gate(respond, tasks(world), app=app)
