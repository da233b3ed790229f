"""Drawn applications: schemas, keys, clocks and host zones. Set TB_TEST_APPLICATIONS to draw more."""

import json
import os
import random
import secrets
import time
import uuid
from datetime import UTC, date, datetime, timedelta

from tests.suite.playing import played
from tests.worlds.engines import engine_of, on
from thinkingbox import World
from thinkingbox.core.task import ReferenceCall
from thinkingbox.worlds.blocking import BlockingTrials

ZONES = ["UTC0", "JST-9", "IST-5:30", "HST10", "LINT-14"]

KEYS = {
    "serial": ("SERIAL PRIMARY KEY", "INTEGER", None),
    "uuid": ("TEXT PRIMARY KEY", "TEXT", lambda world: str(uuid.uuid4())),
    "hex": ("CHAR(32) PRIMARY KEY", "CHAR(32)", lambda world: uuid.uuid4().hex),
    "prefixed": ("TEXT PRIMARY KEY", "TEXT", lambda world: f"tk_{secrets.token_urlsafe(12)}"),
    "snowflake": ("BIGINT PRIMARY KEY", "BIGINT", lambda world: time.time_ns() // 1000 << 10 | secrets.randbits(10)),
    "counted": ("TEXT PRIMARY KEY", "TEXT", lambda world: f"T-{world.tickets.count() + 1:04d}"),
    "default": ("TEXT PRIMARY KEY DEFAULT ({random})", "TEXT", None),
}
SQL = {
    "sqlite": {
        "random": "lower(hex(randomblob(8)))",
        "later": "datetime('now', ? || ' days')",
        "epoch": "strftime('%s', 'now')",
        "trigger": "CREATE TRIGGER logged AFTER INSERT ON tickets BEGIN INSERT INTO log VALUES ({line}); END",
    },
    "postgres": {
        "random": "md5(random()::text)",
        "later": "now() + ?::int * interval '1 day'",
        "epoch": "extract(epoch FROM now())",
        "trigger": "CREATE FUNCTION logged() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN"
        " INSERT INTO log VALUES ({line}); RETURN new; END $$;"
        " CREATE TRIGGER logged AFTER INSERT ON tickets FOR EACH ROW EXECUTE FUNCTION logged()",
    },
    "mysql": {
        "random": "sha2(rand(), 224)",
        "later": "now() + INTERVAL ? DAY",
        "epoch": "unix_timestamp()",
        "trigger": "CREATE TRIGGER logged AFTER INSERT ON tickets FOR EACH ROW INSERT INTO log VALUES ({line})",
    },
}


def later(days, zone=UTC):
    return datetime.now(zone) + timedelta(days=days)


TIMES = [
    ("TIMESTAMPTZ", later),
    ("TIMESTAMP", lambda days: later(days, None)),
    ("TEXT", lambda days: str(later(days).astimezone())),
    ("TEXT", lambda days: f"{later(days, None):%Y-%m-%d %H:%M}"),
    ("TEXT", lambda days: f"Due {later(days, None):%a, %d %b %Y %H:%M:%S}."),
    ("TEXT", lambda days: f"export-{later(days):%Y%m%d%H%M%S}.csv"),
    ("BIGINT", lambda days: int(later(days).timestamp())),
    ("BIGINT", lambda days: int(later(days).timestamp() * 1000)),
    ("DOUBLE PRECISION", lambda days: later(days).timestamp()),
    ("DATE", lambda days: date.today() + timedelta(days=days)),
    ("JSON", lambda days: {"due": [later(days).isoformat()], "made": time.time()}),
    ("TIMESTAMPTZ", None),
]
TITLES = [
    ("TEXT", lambda title: title),
    ("TEXT", lambda title: f"{title} ({secrets.token_urlsafe(9)})"),
    ("TEXT", lambda title: f"{uuid.uuid4()}/{title}/{secrets.randbelow(10**6)}"),
    ("JSON", lambda title: {"title": title, "trace": secrets.token_hex(8), "weight": random.random()}),
]
REFERENCES = [
    ("{key} REFERENCES tickets", lambda key: key),
    ("{key}", lambda key: key),
    ("TEXT", lambda key: f"Follows {key}, see there."),
    ("JSON", lambda key: {"about": [key]}),
]


def application(dice, server):
    sql = SQL[engine_of(server)]
    kind = dice.choice(sorted(KEYS))
    key, key_type, make_key = KEYS[kind]
    (time_type, due), (title_type, titled) = dice.choice(TIMES), dice.choice(TITLES)
    about_type, about = dice.choice(REFERENCES)
    made = dice.choice(["TIMESTAMP DEFAULT CURRENT_TIMESTAMP", f"BIGINT DEFAULT ({sql['epoch']})", "TEXT"])
    line = dice.choice(["'Opened ticket ' || new.id", "CURRENT_TIMESTAMP || ' ' || new.id", "'opened'"])
    schema = f"""
        CREATE TABLE tickets (
            id {key.format(**sql)}, owner TEXT, title {title_type}, due {time_type}, hours INTEGER, made {made}
        ) {"WITHOUT ROWID" if not server and kind != "serial" and dice.random() < 0.5 else ""};
        CREATE TABLE notes (id SERIAL PRIMARY KEY, about {about_type.format(key=key_type)}, body TEXT);
        CREATE TABLE log (line TEXT);
        {sql["trigger"].format(line=line)}
    """
    world = World(**on(server, schema))

    @world.tool
    def open_ticket(world, owner: str, title: str, days: int, hours: int):
        made = world.tickets.insert(
            id=make_key and make_key(world), owner=owner, title=titled(title), due=due and due(days), hours=hours
        )
        if due is None:
            world.sql(f"UPDATE tickets SET due = {sql['later']} WHERE id = ?", days, made.id)

    @world.tool
    def add_note(world, owner: str, body: str):
        ticket = world.tickets.first(owner=owner)
        world.notes.insert(about=ticket and about(ticket.id), body=body)

    return world


def calls_of(dice):
    owners = ["ada", "bob", "eve"][: dice.randint(2, 3)]
    opened = [
        (
            "open_ticket",
            {"owner": each, "title": dice.choice(["lift", "leak"]), "days": dice.randint(-3, 30), "hours": at},
        )
        for at, each in enumerate(owners, 1)
    ]
    return opened, [("add_note", {"owner": each, "body": f"ask {each}"}) for each in owners[: dice.randint(1, 2)]]


def with_one_change(calls):
    for at, (tool, arguments) in enumerate(calls):
        for name, value in arguments.items():
            other = value + 1 if isinstance(value, int) else {"ada": "bob", "bob": "ada"}.get(value, f"{value}s")
            yield [*calls[:at], (tool, arguments | {name: other}), *calls[at + 1 :]]


def differences(trials, calls):
    answers, effects = played(trials, calls)
    assert not any(each.failed for each in answers)
    return effects["state_diff"]


def test_the_references_own_calls_pass_in_any_order_and_one_changed_argument_fails(any_server, host_zone):
    drawn = []
    for seed in range(int(os.environ.get("TB_TEST_APPLICATIONS", 3 if any_server else 40))):
        dice = random.Random(f"{seed} {bool(any_server)}")
        world, (opened, noted), zone = application(dice, any_server), calls_of(dice), dice.choice(ZONES)
        host_zone(zone)
        reference = [ReferenceCall(tool=tool, arguments=arguments) for tool, arguments in opened + noted]
        trials = BlockingTrials(world, {}, reference)
        assert differences(trials, opened + noted) == []
        drawn.append((seed, dice, zone, opened, noted, trials))
    # So that a clock which counts whole seconds has moved.
    time.sleep(1)

    for seed, dice, zone, opened, noted, its_trials in drawn:
        host_zone(zone)
        wrong = list(with_one_change(opened + noted))
        trials = [(opened + noted, True), (opened[::-1] + noted[::-1], True)]
        trials += [(calls, False) for calls in (dice.sample(wrong, 4) if any_server else wrong)]
        for calls, is_right in dice.sample(trials, len(trials)):
            found = differences(its_trials, calls)
            assert (not found) == is_right, json.dumps([seed, calls, found])
