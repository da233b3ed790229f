import json
import smtplib
import urllib.error
import urllib.request
from email.message import EmailMessage

import pytest

import thinkingbox as tb
from thinkingbox.sandbox import Sandbox


@pytest.fixture
async def sandbox():
    async with Sandbox() as opened:
        yield opened


def expecting(world, *changes, **options):
    return tb.world_task(world, "Do it.", expect=tb.Expect(changes=list(changes), refusal=not changes), **options)


async def graded(sandbox, task, act):
    """`act` is given the trial's addresses, and blocks the event loop."""
    async with sandbox.episode(task) as episode:
        act(await episode.toolbox.addresses())
        return await episode.grade()


async def found(sandbox, task, act):
    return differences(await graded(sandbox, task, act))


def differences(trial):
    assert trial.outcome != "error", trial.thinkingbox.failure
    first = next(iter(trial.stored_context().effects.values()))
    return [(each["kind"], each["table"], each["column"]) for each in first["state_diff"]]


async def rows(sandbox, world, act):
    """The rows that `act` makes."""
    trial = await graded(sandbox, expecting(world), act)
    assert trial.outcome != "error", trial.thinkingbox.failure
    return [each["after"] for each in trial.stored_context().effects[world.name]["changes"]]


def smtp(at):
    return smtplib.SMTP(at["smtp_host"], int(at["smtp_port"]), "localhost", timeout=20)


def send(at, to="ada@example.com", subject="Your reminder", body="Hello.", **headers):
    message = EmailMessage()
    for name, value in {"From": "Shop <shop@example.com>", "To": to, "Subject": subject, **headers}.items():
        message[name] = value
    message.set_content(body)
    with smtp(at) as client:
        client.send_message(message)


def request(at, route, body=None, headers=None):
    """The status, and the reply."""
    method, path = route.split()
    data = body if isinstance(body, bytes | None) else json.dumps(body).encode()
    made = urllib.request.Request(at["http_url"] + path, data, headers or {}, method=method)
    try:
        reply = urllib.request.build_opener(urllib.request.ProxyHandler({})).open(made, timeout=20)
    except urllib.error.HTTPError as error:
        reply = error
    with reply:
        text = reply.read()
        return reply.status, json.loads(text) if reply.headers.get_content_type() == "application/json" else text
