import socket
import urllib.request
from pathlib import Path
from urllib.parse import urlsplit

import thinkingbox as tb

SCHEMA = """
CREATE TABLE orders (id INTEGER PRIMARY KEY, status TEXT);
CREATE TABLE jobs (order_id INTEGER);
INSERT INTO orders VALUES (1, 'pending');
"""
WORLD = tb.World("shop", schema=SCHEMA)
CANCELLED = tb.Expect(changes=[tb.update("orders", {"id": 1}, status="cancelled")])
REFUSAL = tb.Expect(refusal=True)
UNBOUND = Path(__file__).with_name("unbound.py")


def server(*statements, **options):
    return tb.App(["python", "shop.py", "serve", "{port}", *statements], **options)


def worker(pause=0, **options):
    return tb.App(f"python shop.py work {pause}", **options)


def asked(route, expect=CANCELLED, world=WORLD, uid=None):
    return tb.world_task(world, route, expect=expect, uid=uid)


def either_way(route):
    return [asked(route, uid="wanted"), asked(route, REFUSAL, uid="unwanted")]


def get(url):
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as response:
        return response.read().decode()


def respond(turn):
    return get(turn.app_url + turn.message)


def outcomes(tasks, agent=respond, **options):
    return [trial.outcome for trial in tb.evaluate(agent, tasks, **options).trials]


def told(trial):
    return trial.thinkingbox.failure.message if trial.outcome == "error" else trial.outcome


def unbound(*flags, **options):
    return tb.App(["python", *(flags or ["-I"]), UNBOUND, "{port}"], **options)


def evaluating(turn):
    with socket.create_connection(("127.0.0.1", urlsplit(turn.app_url).port)) as app, app.makefile() as replies:
        app.sendall(f"{turn.message}\n".encode())
        return replies.readline().strip()


def replies(lines, **options):
    trials = tb.evaluate(
        evaluating, [asked(each, REFUSAL, uid=str(at)) for at, each in enumerate(lines)], **options
    ).trials
    return [each.messages[-1].content if each.outcome == "pass" else told(each) for each in trials]
