"""An application that fills its own columns, as an ORM does, graded by declared changes alone and with no `ignore`."""

import json
import secrets
import smtplib
import uuid
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
import yaml

import thinkingbox as tb
from tests.worlds.conftest import differences, effects, play, with_sql
from thinkingbox.core.errors import Fault, InputError
from thinkingbox.diff.clock import DEFAULT_NOW, Clock
from thinkingbox.diff.matchers import Matcher
from thinkingbox.diff.patterns import Scene, Token

SCHEMA = """
CREATE TABLE users (
    id SERIAL PRIMARY KEY, name VARCHAR(20) NOT NULL, api_key VARCHAR(60) NOT NULL UNIQUE, modified TIMESTAMPTZ NOT NULL
);
CREATE TABLE tickets (
    id CHAR(32) NOT NULL PRIMARY KEY, title VARCHAR(40) NOT NULL, token VARCHAR(64) NOT NULL UNIQUE,
    user_id INTEGER NOT NULL REFERENCES users DEFERRABLE INITIALLY DEFERRED, created TIMESTAMPTZ NOT NULL,
    due TIMESTAMPTZ NOT NULL, status VARCHAR(6) NOT NULL, parent_id CHAR(32) REFERENCES tickets,
    CONSTRAINT known CHECK (status IN ('open', 'closed')), CONSTRAINT ordered CHECK (due > created)
);
CREATE TABLE comments (
    id SERIAL PRIMARY KEY, ticket_id CHAR(32) NOT NULL REFERENCES tickets DEFERRABLE INITIALLY DEFERRED,
    body TEXT NOT NULL
);
CREATE TABLE history (id SERIAL PRIMARY KEY, object_id TEXT NOT NULL, at TIMESTAMPTZ NOT NULL, data JSON NOT NULL);
CREATE TABLE profiles (
    id INTEGER NOT NULL UNIQUE, bio TEXT NOT NULL, user_id INTEGER NOT NULL UNIQUE REFERENCES users,
    low INTEGER NOT NULL CHECK (low >= 18), high INTEGER NOT NULL, code VARCHAR(6) NOT NULL UNIQUE,
    mail TEXT NOT NULL UNIQUE CHECK (mail LIKE '%@%'), phone TEXT, fax TEXT, is_on BOOLEAN NOT NULL,
    photo BYTEA NOT NULL, CHECK (length(code) = 6), CHECK (high > low), CHECK (phone IS NOT NULL OR fax IS NOT NULL)
);
CREATE TABLE shifts (id SERIAL PRIMARY KEY, rest INTEGER NOT NULL, who TEXT NOT NULL);
"""
USERS = [{"id": n, "name": f"user {n}", "api_key": f"key-{n}", "modified": "2025-01-01T00:00:00Z"} for n in (7, 8)]


def make(server, more="", **options):
    schema = SCHEMA if server else SCHEMA.replace("SERIAL", "INTEGER")
    world = tb.World(schema=schema + more, seed={"users": USERS}, postgres=server, **options)

    @world.tool
    def open_ticket(world, title: str, hours: int = 168, slip: str = ""):
        now, token = datetime.now(UTC), secrets.token_urlsafe(32)
        key = uuid.uuid4()
        world.tickets.insert(
            id=key.hex,
            title=title,
            token=token,
            user_id=8,
            created=now,
            due=now + timedelta(hours=hours),
            status="open",
        )
        first = world.sql("SELECT id FROM tickets ORDER BY created")[0].id
        link = f"Follow it at https://example.com/t/{secrets.token_urlsafe(32) if slip == 'token' else token}."
        world.comments.insert(ticket_id=first if slip == "parent" else key.hex, body=link)
        data = {"ticket": first if slip == "json" else str(key), "at": now.timestamp(), "fields": {"title": title}}
        world.history.insert(object_id=first if slip == "history" else str(key), at=now, data=data)
        world.users.update(8, modified=now)

    @world.tool
    def rename(world, name: str, rotate: bool = True):
        key = {"api_key": secrets.token_hex(20)} if rotate else {}
        world.users.update(7, name=name, modified=datetime.now(UTC), **key)

    @world.tool
    def issue(world, user: int, slip: str = ""):
        key = world.users.get(user).api_key if slip == "old" else str(uuid.uuid4())
        world.users.update(user, api_key=key)
        world.shifts.insert(rest=user, who=f"Your key is {uuid.uuid4() if slip == 'other' else key}.")

    return world


@pytest.fixture(scope="module")
def world(server):
    return make(server)


def task_of(world, *changes, **expect):
    return tb.world_task(world, "Do it.", expect=tb.Expect(changes=list(changes), **expect))


def opened(title, **more):
    return "open_ticket", {"title": title, **more}


def ticket(title):
    key, token = tb.new(title), tb.new(f"{title}'s token")
    return [
        tb.insert("tickets", id=key, title=title, token=token, due=tb.from_now(days=7), rest=tb.anything()),
        tb.insert("comments", ticket_id=key, body=tb.contains("follow it", token)),
        tb.insert("history", object_id=key, at=tb.from_now(), data={"ticket": key, "$rest": tb.anything()}),
    ]


async def test_keys_tokens_and_times_that_the_application_makes_are_tied_together(sandbox, server, world):
    task = task_of(world, *ticket("a"), *ticket("b"), tb.update("users", {"id": 8}, modified=tb.from_now()))
    wrong = {
        "tickets.due": [{"hours": 144}, {"hours": 169}],
        "comments.body": [{"slip": "token"}],
        "comments.ticket_id": [{"slip": "parent"}],
        "history.object_id": [{"slip": "history"}],
        "history.data": [{"slip": "json"}],
    }

    for first, second in ("ab", "ba"):
        assert differences(await play(sandbox, task, opened(first), opened(second))) == []
    for place, slips in list(wrong.items())[2:3] if server else wrong.items():
        for slip in slips:
            trial = await play(sandbox, task, opened("a"), opened("b", **slip))
            assert [found[2] for found in differences(trial)] == [place.split(".")[0]], (slip, differences(trial))
            assert "proposal" not in effects(trial)


async def test_a_labelled_row_and_an_unlabelled_one_may_share_a_table(sandbox):
    world = make(None)
    loose = [tb.insert(table, rest=tb.anything()) for table in ("tickets", "comments", "history")]
    task = task_of(world, *ticket("a"), *loose, ignore="users")

    assert (await play(sandbox, task, opened("z"), opened("a"))).outcome == "pass"
    assert (await play(sandbox, task, opened("z"), opened("a", slip="parent"))).outcome == "fail"
    assert (await play(sandbox, task, opened("a"))).outcome == "fail"


async def test_a_token_that_an_update_issues_is_tied_to_what_quotes_it(sandbox, world):
    def issued(user):
        key = tb.new(f"key {user}")
        return [tb.update("users", {"id": user}, api_key=key), tb.insert("shifts", rest=user, who=tb.contains(key))]

    async def wrong_tables(*calls):
        trial = await play(sandbox, task_of(world, *issued(7), *issued(8)), *(("issue", each) for each in calls))
        return sorted(found[2] for found in differences(trial))

    assert await wrong_tables({"user": 8}, {"user": 7}) == []
    assert await wrong_tables({"user": 7}, {"user": 8, "slip": "other"}) == ["shifts"]
    assert await wrong_tables({"user": 7}, {"user": 8, "slip": "old"}) == ["shifts", "users"]
    assert await wrong_tables({"user": 7}) == ["shifts", "users"]


async def test_a_label_in_an_update_frees_that_cell_alone(sandbox):
    world, key = make(None), tb.new("key")
    changes = [tb.update("users", {"id": 7}, api_key=key), tb.insert("shifts", rest=7, who=tb.contains(key))]
    stated = [tb.update("users", {"id": 8}, api_key="chosen"), tb.insert("shifts", rest=8, who=tb.anything())]

    trial = await play(sandbox, task_of(world, *changes, *stated), ("issue", {"user": 7}), ("issue", {"user": 8}))
    assert [found[2] for found in differences(trial)] == ["users"]
    with pytest.raises(Fault, match="several rows of users"):
        await play(sandbox, task_of(world, tb.update("users", {"id": [7, 8]}, api_key=key), changes[1]))


async def test_a_token_that_was_not_issued_anew_fails(sandbox, world):
    task = task_of(world, tb.update("users", {"id": 7}, name="Ada", api_key=tb.changed(), modified=tb.from_now()))

    assert (await play(sandbox, task, ("rename", {"name": "Ada"}))).outcome == "pass"
    stale = await play(sandbox, task, ("rename", {"name": "Ada", "rotate": False}))
    assert differences(stale) == [("missing", "update", "users", "api_key")]


def profile(user, bio):
    values = f"{user}, '{bio}', {user}, 20, 30, 'abcde{user}', '{user}@example.com', '555', NULL, true, 'photo'"
    return f"INSERT INTO profiles VALUES ({values})"


async def test_the_rest_may_be_required_unique_checked_and_foreign_keys(sandbox, world):
    task = task_of(world, *(tb.insert("profiles", bio=bio, rest=tb.anything()) for bio in "ab"))

    assert (await with_sql(sandbox, task, profile(8, "a"), profile(7, "b"))).outcome == "pass"
    assert (await with_sql(sandbox, task, profile(8, "a"), profile(7, "c"))).outcome == "fail"
    assert (await with_sql(sandbox, task, profile(8, "a"))).outcome == "fail"


async def test_the_rest_may_have_any_of_postgresqls_types(sandbox, postgres):
    types = "mood mood inet inet interval time date text[] jsonb uuid numeric(3,2) char(1) int4range percent tsvector"
    columns = ", ".join(f"c{at} {each} NOT NULL" for at, each in enumerate(types.split()))
    schema = f"""CREATE TYPE mood AS ENUM ('Up', 'Down'); CREATE DOMAIN percent AS int CHECK (VALUE > 50);
        CREATE TABLE things (name text, {columns})"""
    task = task_of(tb.World(schema=schema, postgres=postgres), tb.insert("things", name="a", rest=tb.anything()))
    values = "'Down', 'Up', '::1', '::1', '2h', '9:00', now(), '{a}', '1', gen_random_uuid(), 1, 'y', '[1,2)', 60, 'a'"

    trials = [await with_sql(sandbox, task, f"INSERT INTO things VALUES ('{name}', {values})") for name in "ab"]

    assert [each.outcome for each in trials] == ["pass", "fail"]


async def test_what_a_trigger_copies_from_the_rest_may_be_anything(sandbox):
    trigger = """CREATE TABLE log (bio TEXT, phone TEXT, fax TEXT, is_on BOOLEAN, user_id INTEGER);
        CREATE TRIGGER logged AFTER INSERT ON profiles
        BEGIN INSERT INTO log VALUES (new.bio, new.phone, new.fax, new.is_on, new.user_id); END"""
    task = task_of(make(None, trigger), tb.insert("profiles", bio="a", rest=tb.anything()))

    assert differences(await with_sql(sandbox, task, profile(8, "a"))) == []
    assert (await with_sql(sandbox, task, profile(8, "a"), "UPDATE log SET bio = 'b'")).outcome == "fail"


async def test_a_parent_that_only_the_trial_makes_is_declared_or_ignored(sandbox, world):
    comment = tb.insert("comments", rest=tb.anything())

    with pytest.raises(Fault, match="Declare the insert into tickets first"):
        await play(sandbox, task_of(world, comment))
    task = task_of(world, comment, ignore=["tickets", "history", "users"])
    assert (await play(sandbox, task, opened("a"))).outcome == "pass"


@pytest.mark.parametrize(
    ("change", "outcomes"),
    [
        (tb.insert("shifts", rest=30, who="Ada"), ["pass", "fail", "fail"]),
        (tb.insert("shifts", rest=tb.anything(), who="Ada"), ["pass", "pass", "fail"]),
        (tb.insert("shifts", {"rest": 30}, rest=tb.anything()), ["pass", "fail", "pass"]),
        ({"insert": "shifts", "values": {"rest": 30}, "rest": {"$any": True}}, ["pass", "fail", "pass"]),
    ],
)
async def test_a_column_may_be_called_rest(sandbox, change, outcomes):
    task = task_of(make(None), change)
    attempts = (f"INSERT INTO shifts (rest, who) VALUES ({each})" for each in ("30, 'Ada'", "5, 'Ada'", "30, 'Bob'"))

    assert [(await with_sql(sandbox, task, each)).outcome for each in attempts] == outcomes


def pasted(world, text):
    text = text[text.index("\nchanges") :]
    if text.startswith("\nchanges:"):
        return in_a_dataset(task_of(world, *yaml.safe_load(text)["changes"]))
    scope = {"tb": tb}
    exec(text, scope)
    return task_of(world, *scope["changes"])


def in_a_dataset(task):
    return task.model_copy(update={"metadata": {"test_case_file": "test_case/tickets.yaml"}})


@pytest.mark.parametrize("written", [lambda task: task, in_a_dataset], ids=["python", "yaml"])
async def test_pasting_what_a_failure_proposes_mends_it(sandbox, written):
    world = make(None)
    with pytest.raises(Fault, match="leave the other columns to the application") as refused:
        await play(sandbox, written(task_of(world, tb.insert("tickets", title="a", due=tb.from_now(days=7)))))
    failed = await play(sandbox, pasted(world, str(refused.value)), opened("a"))
    assert failed.outcome == "fail"

    mended = pasted(world, failed.test_result.tb)

    assert differences(await play(sandbox, mended, opened("a"))) == []
    for wrong in (opened("b"), opened("a", hours=144), opened("a", slip="token")):
        assert (await play(sandbox, mended, wrong)).outcome == "fail"


async def test_a_stamp_and_a_token_in_an_update_are_proposed_only_if_the_rest_is_right(sandbox, world):
    task = task_of(world, tb.update("users", {"id": 7}, name="Ada"))

    right, wrong = [await play(sandbox, task, ("rename", {"name": name})) for name in ("Ada", "Bob")]

    line = 'tb.update("users", {"id": 7}, name="Ada", api_key=tb.changed(), modified=tb.from_now()),'
    assert line in right.test_result.tb
    assert "tb.update" not in wrong.test_result.tb
    assert (await play(sandbox, pasted(world, right.test_result.tb), ("rename", {"name": "Ada"}))).outcome == "pass"


async def test_a_second_row_of_the_same_kind_is_not_proposed(sandbox):
    task = task_of(make(None), *ticket("a"), ignore="users")

    assert "proposal" not in effects(await play(sandbox, task, opened("a"), opened("a")))


def accepts(written, cell, kind="other", at=datetime(2031, 3, 27, 9, 41, 23, 250_000, UTC), zone=None):
    clock = Clock(DEFAULT_NOW, zone, ((at.timestamp() - 5, at.timestamp() + 5),) * 3)
    matcher = Matcher.parse(written)
    return Matcher(matcher.test, matcher.operand, keys={"k": Token(0, ("t", "id"), 12)}).accepts(
        cell, kind, Scene(clock)
    )


NOW = datetime(2031, 3, 27, 9, 41, 23, 250_000, UTC)
SPELLINGS = [
    lambda at: at,
    lambda at: at.isoformat(),
    lambda at: str(at.astimezone(ZoneInfo("Asia/Kolkata"))),
    lambda at: f"{at:%Y-%m-%d %H:%M:%S.%f}"[:-3] + " +00:00",
    lambda at: f"{at:%Y-%m-%d %H:%M}",
    lambda at: f"{at:%Y/%m/%d %H:%M:%S}",
    lambda at: f"{at:%Y%m%dT%H%M%SZ}",
    lambda at: at.timestamp(),
    lambda at: str(int(at.timestamp())),
    lambda at: int(at.timestamp() * 1000),
    lambda at: int(at.timestamp() * 10**9),
    lambda at: at.timestamp() / 86_400 + 2_440_587.5,
]


@pytest.mark.parametrize("spell", SPELLINGS)
@pytest.mark.parametrize("days", [0, 7, -30])
def test_a_time_from_now_is_read_in_any_spelling_and_its_neighbours_fail(spell, days):
    due, matcher = NOW + timedelta(days=days), tb.from_now(days=days)

    assert accepts(matcher, spell(due))
    assert accepts(matcher, spell(DEFAULT_NOW + timedelta(days=days)))
    for off in (timedelta(days=1), timedelta(hours=1), timedelta(minutes=3)):
        assert not accepts(matcher, spell(due + off))
        assert not accepts(matcher, spell(due - off))


@pytest.mark.parametrize(
    ("matcher", "zone", "right", "wrong"),
    [
        (tb.from_now(days=7), None, ["2031-04-03", (NOW + timedelta(days=7)).date()], ["2031-04-02", "09:41", None, 7]),
        (tb.from_now(hours=2), None, ["11:41", "11:41:30"], ["10:41", "2031-03-28", "soon"]),
        (tb.from_now(seconds=30), None, ["2031-03-27 09:41:53"], ["2031-03-27 09:41:23"]),
        (tb.from_now(days=7, within=timedelta(hours=2)), None, ["2031-04-03 11:00"], ["2031-04-03 12:00"]),
        (tb.from_now(), "Asia/Tokyo", ["2031-03-27 18:41:23", "2031-03-27 09:41:23"], ["2031-03-27 17:41:23"]),
        (tb.from_now(days=1), "Asia/Tokyo", ["2031-03-28 18:41:23"], ["2031-03-28 09:41:23"]),
        (tb.from_now(days=7), "Europe/Paris", ["2031-04-03 10:41:23", "2031-04-03T09:41:23Z"], ["2031-04-03 09:41:23"]),
        (tb.from_now(days=1), "Pacific/Honolulu", ["2031-03-27"], ["2031-03-28"]),
    ],
)
def test_dates_times_of_day_and_zones(matcher, zone, right, wrong):
    verdicts = [accepts(matcher, each, zone=zone and ZoneInfo(zone)) for each in [*right, *wrong]]

    assert verdicts == [True] * len(right) + [False] * len(wrong)


async def test_a_later_time_in_the_hosts_zone_is_an_error_with_the_fix(sandbox, host_zone):
    host_zone("JST-9")
    world = tb.World(schema="CREATE TABLE reminders (due TEXT)")
    task = task_of(world, tb.insert("reminders", due=tb.from_now(days=7)))

    with pytest.raises(Fault, match=r"World\(timezone="):
        await with_sql(sandbox, task, f"INSERT INTO reminders VALUES ('{datetime.now() + timedelta(days=7)}')")


@pytest.mark.parametrize(
    ("matcher", "right", "wrong"),
    [
        (
            {"n": 1, "id": tb.nonempty()},
            [{"id": "a", "n": 1.0}],
            [{"n": 1}, {"n": True, "id": 1}, {"n": 1, "id": 1, "x": 1}],
        ),
        ({"n": None, "$rest": tb.anything()}, [{"n": None, "x": 1}], [{}, [], "text"]),
        ({"note": tb.anything()}, [{}, {"note": [1]}], [{"other": 1}]),
        (
            [{"at": tb.from_now()}, "7"],
            [[{"at": NOW.isoformat()}, "7"]],
            [[{"at": NOW.isoformat()}, 7], [{"at": 1}, "7"], []],
        ),
        (
            {"$ref": tb.regex("^#"), "a": {"$oid": 1}},
            [{"$ref": "#/a", "a": {"$oid": 1}}],
            [{"$ref": "a", "a": {"$oid": 1}}],
        ),
        ({"a": tb.one_of({"b": tb.between(1, 2)}, [3])}, [{"a": {"b": 2}}, {"a": [3]}], [{"a": {"b": 3}}, {"a": 3}]),
        ({"id": tb.new("k"), "t": tb.contains(tb.new("k"))}, [{"id": "12", "t": "#012"}], [{"id": 12, "t": "#112"}]),
    ],
)
def test_matchers_inside_json(matcher, right, wrong):
    for kind in ("json", "text"):
        verdicts = [accepts(matcher, json.dumps(each), kind) for each in [*right, *wrong]]
        assert verdicts == [True] * len(right) + [False] * len(wrong)


async def test_a_history_row_that_copies_the_seed_is_proposed_without_its_secrets_or_todays_date(sandbox):
    key, secret, made = (
        uuid.uuid4().hex,
        secrets.token_urlsafe(32),
        str(datetime.now(UTC) - timedelta(hours=5, seconds=0.5)),
    )
    schema = f"""CREATE TABLE cards (id TEXT PRIMARY KEY, secret TEXT, made TIMESTAMP, cap INTEGER);
        CREATE TABLE past (card TEXT, secret TEXT, made TIMESTAMP, day DATE);
        INSERT INTO cards VALUES ('{key}', '{secret}', '{made[:17]}30.5', 1)"""
    task = task_of(tb.World(schema=schema), tb.update("cards", {"id": key}, cap=2))

    trial = await with_sql(
        sandbox, task, "UPDATE cards SET cap = 2", "INSERT INTO past SELECT id, secret, made, date('now') FROM cards"
    )

    line = f'tb.insert("past", card="{key}", secret=tb.nonempty(), made=tb.nonempty(), day=tb.from_now()),'
    assert line in effects(trial)["proposal"]


def test_a_mail_must_hold_the_token_that_was_stored():
    world = tb.World(schema="CREATE TABLE resets (token TEXT NOT NULL)", mail=True)

    @world.tool
    def reset(world, same: bool):
        token = world.resets.insert(token=secrets.token_urlsafe(24)).token
        link = f"https://example.com/reset?t={token if same else secrets.token_urlsafe(24)}"
        with smtplib.SMTP(world.smtp_host, int(world.smtp_port), "localhost", timeout=30) as server:
            server.sendmail("desk@example.com", "ada@example.com", f"To: ada@example.com\n\nOpen {link} today.")

    token = tb.new("token")
    task = task_of(
        world, tb.insert("resets", token=token), tb.insert("@mail", body=tb.contains(token), rest=tb.anything())
    )
    results = (tb.evaluate(lambda turn, same=same: turn.tools["reset"](same=same), task) for same in (True, False))

    assert [each.trials[0].outcome for each in results] == ["pass", "fail"]


def test_a_text_is_just_its_pieces():
    written = tb.text("T-", tb.new("k"), " (", tb.regex("[a-c]+"), ") is due on ", tb.from_now(days=7), ".")
    right = [
        "T-12 (ab) is due on 2031-04-03.",
        "T-0012 (c) is due on Thursday, April 3rd, 2031.",
        "T-12 (a) is due on 3/4/31.",
    ]
    wrong = [
        right[0].replace(*each) for each in [("12", "112"), ("ab", "ad"), ("03.", "04."), (".", ". Ha"), ("is", "IS")]
    ]

    assert [accepts(written, each) for each in right + wrong] == [True] * len(right) + [False] * len(wrong)
    with pytest.raises(InputError, match="numbers in quotes"):
        Matcher.parse(tb.text("T-", 12))


def test_a_key_or_a_date_amid_any_text_is_taken_whole():
    key, due = (tb.text(tb.anything(), each, tb.anything()) for each in (tb.new("k"), tb.from_now(days=7)))

    assert [accepts(key, f"See T-{each}.") for each in ("12", "012", "112", "120")] == [True, True, False, False]
    right, wrong = ["2031-04-03", "April 3rd, 2031", "3 April"], ["2031-04-04", "April 3, 2032", "13 April"]
    assert [accepts(due, f"Pay 5 by {each}, room 6.") for each in right + wrong] == [True] * 3 + [False] * 3


def test_a_time_of_day_on_a_later_day():
    cells = [
        "2031-03-28 09:00",
        "2031-03-28T08:00:00Z",
        "2031-03-28 09:01",
        "2031-03-29 09:00",
        "2031-03-28",
        "2031-03-28T09:00Z",
    ]

    found = [accepts(tb.from_now(days=1, at="09:00"), each, zone=ZoneInfo("Europe/Paris")) for each in cells]

    assert found == [True, True, False, False, False, False]
    with pytest.raises(InputError, match="whole days"):
        tb.from_now(hours=1, at="09:00")
