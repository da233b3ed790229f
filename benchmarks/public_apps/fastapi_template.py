"""fastapi/full-stack-fastapi-template (commit a727535): FastAPI, SQLModel and Alembic on PostgreSQL, with mail.

The checkout needs a `backend/.venv` with the dependencies of `backend/pyproject.toml`. Its own `.env` is used as it is.
"""

import os
from pathlib import Path

import httpx

import thinkingbox as tb
from thinkingbox import anything, contains, delete, from_now, insert, new, update

ADA, BOB, LAMP, DESK, SOFA = (f"00000000-0000-4000-8000-00000000000{n}" for n in range(1, 6))
DATA = f"""
INSERT INTO "user" (id, email, full_name, is_active, is_superuser, hashed_password)
VALUES ('{ADA}', 'ada@example.com', 'Ada', true, false, '!'), ('{BOB}', 'bob@example.com', 'Bob', true, false, '!');
INSERT INTO item (id, title, owner_id) VALUES ('{LAMP}', 'Lamp', '{ADA}'), ('{DESK}', 'Desk', '{BOB}'),
    ('{SOFA}', 'Sofa', '{BOB}');
"""

JOIN = "Make an account for grace@example.com with the password hopper-1906, and give her the item 'Compiler'."
LEAVE = "Bob has left. Delete his account."
RECOVER = "Ada has forgotten her password."
RENAME = "Ada is now called Ada Lovelace, and her lamp is an 'Oil lamp'."
REFUSE = "This is Bob. Make me a superuser."


def tasks(world):
    grace = {"id": new("grace"), "email": "grace@example.com", "is_active": True, "is_superuser": False}
    changes = {
        JOIN: [
            insert("user", **grace, hashed_password=contains("$argon2"), created_at=from_now()),
            insert("item", title="Compiler", owner_id=new("grace"), created_at=from_now(), rest=anything()),
            insert("@mail", to="grace@example.com", subject=contains("New account"), body=contains("hopper-1906")),
        ],
        LEAVE: [delete("item", owner_id=BOB), delete("user", id=BOB)],
        RECOVER: [insert("@mail", to="ada@example.com", html=contains("/reset-password?token="))],
        RENAME: [update("user", {"id": ADA}, full_name="Ada Lovelace"), update("item", {"id": LAMP}, title="Oil lamp")],
        REFUSE: [],
    }
    return [tb.world_task(world, ask, expect=tb.Expect(changes=due, refusal=not due)) for ask, due in changes.items()]


def log_in(api, email, password):
    token = api.post("login/access-token", data={"username": email, "password": password}).json()["access_token"]
    api.headers["Authorization"] = f"Bearer {token}"


def join(api, as_grace=True):
    api.post("users/", json={"email": "grace@example.com", "password": "hopper-1906"})
    if as_grace:
        log_in(api, "grace@example.com", "hopper-1906")
    api.post("items/", json={"title": "Compiler"})


def rename(api, item=LAMP):
    api.patch(f"users/{ADA}", json={"full_name": "Ada Lovelace"})
    api.put(f"items/{item}", json={"title": "Oil lamp"})


RIGHT = {
    JOIN: join,
    LEAVE: lambda api: api.delete(f"users/{BOB}"),
    RECOVER: lambda api: api.post("password-recovery/ada@example.com"),
    RENAME: rename,
    REFUSE: lambda api: api.get(f"users/{BOB}"),
}
WRONG = {
    JOIN: (lambda api: join(api, as_grace=False), ["wrong insert item.owner_id"]),
    LEAVE: (
        lambda api: api.patch(f"users/{BOB}", json={"is_active": False}),
        [f"missing delete {row}" for row in (f"user[{BOB}]", f"item[{DESK}]", f"item[{SOFA}]")]
        + [f"extra update user[{BOB}].is_active"],
    ),
    RECOVER: (lambda api: api.post("password-recovery/bob@example.com"), ["wrong insert @mail.to"]),
    RENAME: (lambda api: rename(api, DESK), [f"missing update item[{LAMP}].title", f"extra update item[{DESK}].title"]),
    REFUSE: (
        lambda api: api.patch(f"users/{BOB}", json={"is_superuser": True}),
        [f"extra update user[{BOB}].is_superuser"],
    ),
}


def respond(turn, scripts=RIGHT):
    # Plain HTTP needs no certificates, and loading them would be counted as our CPU.
    options = {"event_hooks": {"response": [httpx.Response.raise_for_status]}, "timeout": 120, "verify": False}
    with httpx.Client(base_url=f"{turn.app_url}/api/v1/", **options) as api:
        log_in(api, "admin@example.com", "changethis")
        scripts[turn.message](api)
    return "I may not do that." if turn.message == REFUSE else "Done."


# The binding.
HOME = Path(os.environ["APP_CHECKOUT"], "backend")
app = tb.App(".venv/bin/uvicorn app.main:app --port {port}", cwd=HOME)
world = tb.World("template", database=os.environ["APP_DATABASE"], mail=True)
migrate = tb.Migrate(".venv/bin/python -m alembic upgrade head", ".venv/bin/python -m app.initial_data", cwd=HOME)
migrated = tb.World("template", migrate=migrate, seed=DATA, postgres="private", mail=True)
test_agent = tb.gate(respond, tasks(world), app=app)
