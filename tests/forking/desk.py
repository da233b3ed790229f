"""A world with a folder, a mailbox and a stub, and with tools that read the real clock and draw ids."""

import random
import secrets
import uuid
from datetime import UTC, datetime, timedelta

from tests.effects.conftest import request, send
from thinkingbox import World

desk = World(
    "desk",
    schema="CREATE TABLE bookings (id TEXT PRIMARY KEY, room TEXT, token TEXT, made TEXT, until TEXT);",
    files=True,
    mail=True,
    http={"POST /charges": [{"id": f"ch_{number}"} for number in range(9)]},
)


@desk.tool
def note(world, text: str):
    with (world.files_path / "notes.txt").open("a") as file:
        file.write(text)
    return (world.files_path / "notes.txt").read_text()


@desk.tool
def mail(world, text: str):
    send({"smtp_host": world.smtp_host, "smtp_port": world.smtp_port}, subject=text)
    return world["@mail"].count()


@desk.tool
def charge(world, text: str):
    return request({"http_url": world.http_url}, "POST /charges", {}, {"Idempotency-Key": text})


@desk.tool
def attach(world):
    (path := world.files_path / "scan.txt").write_text("")
    return str(path)


@desk.tool
def append(world, path: str, text: str):
    with open(path, "a") as file:
        file.write(text)


@desk.tool
def book(world, room: str):
    now = datetime.now(UTC)
    times = {"made": now.isoformat(), "until": (now + timedelta(days=7)).isoformat()}
    made = world.bookings.insert(id=str(uuid.uuid4()), room=room, token=secrets.token_hex(16), **times)
    return {"id": made.id, **times}


@desk.tool
def move(world, booking_id: str, room: str):
    return world.bookings.update(booking_id, room=room).room


@desk.tool
def draw(world):
    world.bookings.insert(id="prize", room=str(random.SystemRandom().randrange(10**12, 10**13)))
    return world.bookings.get("prize").room


@desk.tool
def sql(world, statement: str):
    return world.sql(statement)
