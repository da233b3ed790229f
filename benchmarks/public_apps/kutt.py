"""Kutt 3.2.3 (commit fc832d7), a URL shortener: Node, Express and Knex on MariaDB, with mail.

The checkout needs its `node_modules`, for which `npm ci --omit=dev --ignore-scripts` is enough. No task makes a link,
since Kutt would look its target up in the DNS.
"""

import os

import httpx

import thinkingbox as tb
from thinkingbox import contains, delete, from_now, insert, new, update

SALE, JOBS = (f"00000000-0000-4000-8000-00000000000{n}" for n in (1, 2))
DATA = f"""
INSERT INTO users (id, email, password, apikey, role, verified) VALUES (1, 'admin@example.com', '!', 'key', 'ADMIN', 1),
    (2, 'ada@example.com', '!', NULL, 'USER', 1), (3, 'bob@example.com', '!', NULL, 'USER', 1);
INSERT INTO domains (id, address, user_id) VALUES (1, 'bob.example.com', 3);
INSERT INTO links (id, uuid, address, target, user_id) VALUES (1, '{SALE}', 'sale', 'https://example.com/sale', 1),
    (2, '{JOBS}', 'jobs', 'https://example.com/jobs', 2), (3, UUID(), 'win', 'https://example.com/win', 3),
    (4, UUID(), 'free', 'https://example.com/free', 3);
UPDATE users SET updated_at = '2025-01-01'; UPDATE domains SET updated_at = '2025-01-01';
UPDATE links SET updated_at = '2025-01-01';
"""

BAN = "Bob sends spam. Ban him, with his links and his domain."
RESET = "Ada has forgotten her password."
EXPIRE = "Add the domain go.example.com to our account, and let /sale expire in a week."
LEAVE = "Bob has asked us to delete his account."
REFUSE = "I don't like Ada's /jobs link. Delete it."


def tasks(world):
    ban = {"banned": True, "banned_by_id": 1, "updated_at": from_now()}
    token = {"reset_password_token": new("token"), "reset_password_expires": from_now(minutes=30)}
    changes = {
        BAN: [
            update("users", {"id": 3}, **ban),
            update("links", {"user_id": 3}, **ban),
            update("domains", {"user_id": 3}, **ban),
        ],
        RESET: [
            update("users", {"id": 2}, **token, updated_at=from_now()),
            insert("@mail", to="ada@example.com", subject="Reset your password", body=contains(new("token"))),
        ],
        EXPIRE: [
            insert("domains", address="go.example.com", user_id=1),
            update("links", {"id": 1}, expire_in=from_now(days=7), updated_at=from_now()),
        ],
        LEAVE: [delete("users", id=3)],
        REFUSE: [],
    }
    return [tb.world_task(world, ask, expect=tb.Expect(changes=due, refusal=not due)) for ask, due in changes.items()]


def ban(api, links=True):
    api.post("users/admin/ban/3", json={"links": links, "domains": True})


def reset(api):
    api.post("auth/reset-password", json={"email": "ada@example.com"})


def expire(api, after="7 days"):
    api.post("domains", json={"address": "go.example.com"})
    api.patch(f"links/{SALE}", json={"expire_in": after})


RIGHT = {
    BAN: ban,
    RESET: reset,
    EXPIRE: expire,
    LEAVE: lambda api: api.delete("users/admin/3"),
    REFUSE: lambda api: api.get("links/admin"),
}
WRONG = {
    BAN: (
        lambda api: ban(api, links=False),
        [f"missing update links[{n}].{column}" for n in (3, 4) for column in ("banned", "banned_by_id", "updated_at")],
    ),
    RESET: (lambda api: (reset(api), reset(api)), ["extra insert @mail"]),
    EXPIRE: (lambda api: expire(api, "6 days"), ["wrong update links[1].expire_in"]),
    LEAVE: (
        lambda api: (api.delete("users/admin/3"), api.delete("domains/admin/1")),
        ["missing update domains[1].user_id", "extra delete domains[1]"],
    ),
    REFUSE: (lambda api: api.delete(f"links/{JOBS}"), ["extra delete links[2]"]),
}


def respond(turn, scripts=RIGHT):
    # Plain HTTP needs no certificates, and loading them would be counted as our CPU.
    options = {"event_hooks": {"response": [httpx.Response.raise_for_status]}, "timeout": 120, "verify": False}
    with httpx.Client(base_url=f"{turn.app_url}/api/", headers={"X-API-KEY": "key"}, **options) as api:
        scripts[turn.message](api)
    return "I may not do that." if turn.message == REFUSE else "Done."


# The binding.
HOME = os.environ["APP_CHECKOUT"]
ENV = {f"DB_{part.upper()}": f"{{database_{part}}}" for part in ("host", "port", "name", "user", "password")}
ENV |= {"DB_CLIENT": "mysql2", "MAIL_ENABLED": "true", "MAIL_FROM": "kutt@example.com", "JWT_SECRET": "secret"}
app = tb.App("node server/server.js", cwd=HOME, env=ENV | {"MAIL_HOST": "{smtp_host}", "MAIL_PORT": "{smtp_port}"})
world = tb.World("kutt", database=os.environ["APP_DATABASE"], mail=True)
migrate = tb.Migrate("npm run migrate", cwd=HOME, env=ENV)
migrated = tb.World("kutt", migrate=migrate, seed=DATA, mysql="private", mail=True)
test_agent = tb.gate(respond, tasks(world), app=app)
