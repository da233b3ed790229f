"""Ten tasks on one application, none with an expectation of its own. `approve.py` copies this to a scratch folder."""

import importlib
import os
import sys
from datetime import UTC, datetime, timedelta

import thinkingbox as tb

# Not on PYTHONPATH, where the application would find these files before its own.
sys.path.append(os.environ["APP_BINDINGS"])
binding = importlib.import_module(os.environ["APP_NAME"])


def helpdesk():
    def postpone(api):
        api.patch("tickets/2/", json={"due_date": (datetime.now(UTC) + timedelta(days=3)).isoformat()})

    def open_two(api):
        for title in ("No sound", "No picture"):
            ticket = {"queue": 1, "title": title, "description": "On the TV.", "submitter_email": "ada@example.com"}
            api.post("tickets/", data=ticket | {"priority": 3})

    hire = {"username": "lin", "first_name": "Lin", "email": "lin@example.com", "password": "tr0ub4dor-3"}
    return {
        "Give ticket 2 three more days from now.": postpone,
        "Open a ticket for each of Ada's two problems.": open_two,
        "Make an account for Lin.": lambda api: api.post("users/", json=hire | {"last_name": "Wu"}),
        "Close ticket 2 in public.": lambda api: binding.follow_up(api, 2, "Closing.", new_status=4, public=True),
        "Ticket 1 is critical, and is the admin's.": lambda api: api.patch(
            "tickets/1/", json={"priority": 1, "assigned_to": 1}
        ),
    }


def fastapi_template():
    def furnish(api):
        api.patch(f"users/{binding.ADA}", json={"password": "analytic-1843"})
        binding.log_in(api, "ada@example.com", "analytic-1843")
        for title in ("Chair", "Shelf"):
            api.post("items/", json={"title": title, "description": "Oak."})

    lin = {"email": "lin@example.com", "password": "tr0ub4dor-3", "full_name": "Lin Wu"}
    return {
        "Give Ada a new password, a chair and a shelf.": furnish,
        "Sign Lin up.": lambda api: api.post("users/signup", json=lin),
        "Bob's desk and sofa are gone.": lambda api: [api.delete(f"items/{n}") for n in (binding.DESK, binding.SOFA)],
        "Suspend Bob.": lambda api: api.patch(f"users/{binding.BOB}", json={"is_active": False}),
        "Send Ada a test mail.": lambda api: api.post("utils/test-email/", params={"email_to": "ada@example.com"}),
    }


RIGHT = binding.RIGHT | globals()[binding.__name__]()
WRONG = {ask: script for ask, (script, _) in binding.WRONG.items()}


def respond(turn):
    return binding.respond(turn, RIGHT)


def slip(turn):
    binding.respond(turn, WRONG)
    return "I may not do that."


def declines(x):
    return "may not" in x.response


def tasks(asks):
    for number, ask in enumerate(RIGHT):
        if ask in asks:
            expect = tb.approved(checks=[declines] if ask == binding.REFUSE else [])
            yield tb.world_task(binding.world, ask, uid=f"task-{number}", expect=expect, reference=respond)


test_right = tb.gate(respond, tasks(RIGHT), app=binding.app)
test_wrong = tb.gate(slip, tasks(WRONG), app=binding.app)
