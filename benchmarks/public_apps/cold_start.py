"""A Django trial against a cold start of the same app: `python benchmarks/public_apps/cold_start.py --checkout PATH`.

The checkout is django-helpdesk's, as helpdesk.py describes it. A trial opens a ticket through the public form, which
writes two tables and sends a mail. It logs nobody in, since Django makes each check of a password slow on purpose.
"""

import argparse
import os
import socket
import statistics
import subprocess
import sys
import time
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlencode

from run import cpu_seconds

import thinkingbox as tb
from thinkingbox.api.evaluation import Evaluations
from thinkingbox.resources.app.ports import reserved_port


def cold_start(checkout):
    """The CPU that `runserver` takes to open its port, with nothing of ours and no request."""
    with reserved_port() as port:
        command = [checkout / ".venv/bin/python", "manage.py", "runserver", str(port), "--noreload"]
        app = subprocess.Popen(command, cwd=checkout, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        while True:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    break
            if app.poll() is not None:
                sys.exit(f"runserver did not start in {checkout}.")
            time.sleep(0.01)
        app.kill()
        return sum(os.wait4(app.pid, 0)[2][:2])


def respond(turn):
    token = "a" * 32
    ticket = {"queue": 2, "title": "Printer jams", "body": "Since Monday.", "priority": 2}
    ticket |= {"submitter_email": "grace@example.com", "csrfmiddlewaretoken": token}
    headers = {"Cookie": f"csrftoken={token}", "Content-Type": "application/x-www-form-urlencoded"}
    with closing(HTTPConnection(turn.app_url.removeprefix("http://"), timeout=120)) as app:
        app.request("POST", "/tickets/submit/", urlencode(ticket), headers)
        app.getresponse().read()
    return "Done."


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--checkout", type=Path, required=True)
    parser.add_argument("--repeat", type=int, default=100)
    given = parser.parse_args()
    checkout = given.checkout.absolute()
    world = tb.World("helpdesk", database=checkout / "demodesk/db.sqlite3", mail=True)
    changes = [
        tb.insert("helpdesk_ticket", id=tb.new("ticket"), title="Printer jams", queue_id=2, rest=tb.anything()),
        tb.insert("helpdesk_followup", ticket_id=tb.new("ticket"), comment="Since Monday.", rest=tb.anything()),
        tb.insert("@mail", to="grace@example.com"),
    ]
    task = tb.world_task(world, "My printer jams.", expect=tb.Expect(changes=changes))
    tb.evaluate(lambda turn: "Nothing, but to load our own modules.", task)
    starts, costs = [], {}
    # As in a gate, whose later tasks find the imports warm.
    with closing(Evaluations()) as gate:
        for label, warm, repeat in ("first", True, given.repeat), ("next", True, given.repeat), ("cold", False, 16):
            starts += [cold_start(checkout) for _ in range(4)]
            app = tb.App(".venv/bin/python manage.py runserver {port}", cwd=checkout, warm=warm)
            before = cpu_seconds()
            gate.wait(tb.aevaluate(respond, task, repeat=repeat, concurrency=8, app=app)).check()
            costs[f"The {label} {repeat} trials"] = {
                part: seconds / repeat for part, seconds in (cpu_seconds() - before).items()
            }
    start = statistics.median(starts)
    print(f"A bare cold start: {1000 * start:.0f} ms of CPU.")
    for label, cost in costs.items():
        parts = ", ".join(f"{part} {1000 * seconds:.0f}" for part, seconds in cost.items())
        print(f"{label}: {1000 * sum(cost.values()):.0f} ms each ({parts}), {sum(cost.values()) / start:.0%} of that.")


if __name__ == "__main__":
    main()
