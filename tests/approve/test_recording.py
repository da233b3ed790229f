"""What is written for what an agent did: it accepts the same again, and nothing beside it."""

import itertools
import json
import secrets
import smtplib
import sqlite3
import time
import urllib.request
import uuid
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

import thinkingbox as tb
from thinkingbox.api.approving import Disagreement
from thinkingbox.core.errors import InputError

SCHEMA = """
CREATE TABLE users (id INTEGER PRIMARY KEY, name TEXT, password TEXT, api_key TEXT, modified TIMESTAMP);
CREATE TABLE tickets (id INTEGER PRIMARY KEY, user_id INTEGER REFERENCES users, title TEXT, link TEXT, code TEXT,
    amount INTEGER, due DATE, visit TEXT, opened INTEGER, tag TEXT DEFAULT 'new');
CREATE TABLE notes (id INTEGER PRIMARY KEY, ticket_id INTEGER REFERENCES tickets ON DELETE CASCADE,
    body TEXT, data JSON);
CREATE TABLE sessions (session_key TEXT PRIMARY KEY, name TEXT);
INSERT INTO users VALUES (1, 'Ada', 'old-horse-42', 'Zk3Qm8Lp2Xv7Rt5Yb9Nc', NULL), (2, 'Bob', NULL, NULL, NULL);
INSERT INTO tickets (id, user_id, title, amount) VALUES (1, 1, 'Old', 2), (2, 2, 'Older', 3);
INSERT INTO notes (ticket_id, body) VALUES (1, 'a'), (1, 'b');
INSERT INTO sessions VALUES ('p7Hs2Kd9Wq4Zx6Vb1Mn8', 'Ada');
"""
PLAIN = tb.World("desk", schema=SCHEMA)
WHOLE = tb.World("desk", schema=SCHEMA, mail=True, files=True, http={"POST /v1/refunds": {"ok": True}})


def sql(turn, statement, *values):
    with closing(sqlite3.connect(turn.database_path, isolation_level=None)) as db:
        return db.execute(statement, values).lastrowid


def doing(*statements):
    return lambda turn: str([sql(turn, each) for each in statements])


def in_turn(*agents):
    agents = itertools.cycle(agents)
    return lambda turn: next(agents)(turn)


def noting(body):
    return lambda turn: str(sql(turn, "INSERT INTO notes (ticket_id, body) VALUES (1, ?)", body))


def mail(turn, body):
    with smtplib.SMTP("127.0.0.1", int(turn.addresses["smtp_port"]), "localhost", timeout=30) as server:
        server.sendmail("desk@example.com", "ada@example.com", f"To: ada@example.com\nSubject: Hello\n\n{body}")


def opening(skip=0, **slips):
    def respond(turn):
        now, link = datetime.now(UTC), str(uuid.uuid4())
        right = {"user": 1, "amount": 130, "days": 7, "hour": 9, "hours": 2, "off": 0, "link": link, "more": ""}
        given = right | {"code": f"{secrets.randbelow(900_000) + 100_000}", "sku": "price_1NqX8z2eZvKYlo2C"} | slips
        due = now + timedelta(days=given["days"])
        visit = f"{now + timedelta(days=1):%Y-%m-%d} {given['hour']:02}:00"
        row = given["user"], link, given["code"], given["amount"], str(due.date()), visit, int(now.timestamp())
        key = "50" if skip else "NULL"
        ticket = sql(turn, f"INSERT INTO tickets VALUES ({key}, ?, 'Late', ?, ?, ?, ?, ?, ?, NULL)", *row)
        data = {"ticket": ticket, "until": (now + timedelta(hours=given["hours"])).isoformat(), "sku": given["sku"]}
        body = f"See T-{ticket + given['off']}, one of 3.{given['more']}"
        sql(turn, "INSERT INTO notes VALUES (NULL, ?, ?, ?)", ticket, body, json.dumps(data))
        told = now + timedelta(days=slips.get("told", 7))
        mail(
            turn,
            f"Open https://example.com/t?key={given['link']} by {told:%B %d, %Y}.\nSent at {now:%H:%M}, (c) {now.year}",
        )
        Path(turn.files_path, f"{link}.txt").write_text(f"Paid {slips.get('paid', 13)}")
        request = urllib.request.Request(f"{turn.http_url}/v1/refunds", f"ticket={ticket}&amount=130".encode())
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request).close()
        return "Done."

    return respond


def test_times_keys_and_tokens_become_matchers_and_every_neighbour_fails(desk):
    text = desk.begin(WHOLE).approve(opening())

    assert text == Path(__file__).with_name("opening.yaml").read_text()
    assert desk.outcome(opening()) == desk.outcome(opening(skip=1)) == "pass"
    slips = {"user": 2, "amount": 13, "days": 8, "hour": 10, "hours": 3, "off": -1, "link": uuid.uuid4(), "code": "x"}
    slips |= {"more": " Ha.", "sku": "price_1NqX8z2eZvKYlo2D", "told": 8, "paid": 130}
    agents = {name: opening(**{name: value}) for name, value in slips.items()}
    tasks = [desk.task.model_copy(update={"uid": name, "query": name}) for name in agents]
    results = tb.evaluate(lambda turn: agents[turn.message](turn), tasks, **desk.options)
    assert {trial.uid: trial.outcome for trial in results.trials} == dict.fromkeys(slips, "fail")
    assert "tickets.code: random" in desk.said and "tickets.due: taken to count from the day" in desk.said


def test_a_date_that_the_task_or_the_worlds_clock_explains_is_literal(desk):
    today = datetime.now(UTC).replace(hour=12, minute=0, second=0, microsecond=0)
    world = tb.World(
        schema="CREATE TABLE loans (asked DATE, due DATE, real DATE, far DATE)", now=today - timedelta(days=9)
    )
    asked = today + timedelta(days=3)

    @world.tool
    def lend(world):
        real = datetime.now(UTC).date() + timedelta(days=14)
        world.loans.insert(asked=asked.date(), due=world.today + timedelta(days=30), real=real, far="2099-12-31")

    text = desk.begin(world, f"From {asked:%B} {asked.day}.").approve(lambda turn: turn.tools["lend"]())

    lines = f"asked: '{asked.date()}'", f"due: '{today.date() + timedelta(days=21)}'", "real: {$from_now: {days: 14}}"
    assert [line.strip() for line in text.splitlines()[3:]] == [*lines, "far: '2099-12-31'"]


def test_no_password_or_token_is_written_or_shown(desk, monkeypatch):
    monkeypatch.setenv("PARTNER_TOKEN", "partner-value-7")

    def respond(turn, rotate=True):
        key = f", api_key = '{secrets.token_urlsafe(24)}'" * rotate
        sql(turn, f"UPDATE users SET password = 'correct battery'{key} WHERE id = 1")
        sql(turn, "DELETE FROM sessions")
        data = json.dumps({"auth": {"secret": "sesame"}, "url": "postgresql://app:s3cr3t@db/x"})
        body = "Was Zk3Qm8Lp2Xv7Rt5Yb9Nc and old-horse-42, with partner-value-7 for correct battery"
        sql(turn, "INSERT INTO notes VALUES (NULL, 1, ?, ?)", body, data)
        mail(turn, "Password: swordfish\nUse hopper-1906, or Bearer eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.c2lnbg")
        return "Done."

    text = desk.begin(WHOLE, "Set the password hopper-1906.").approve(respond)

    hidden = ["battery", "Zk3Qm8", "horse", "partner", "sesame", "s3cr3t", "swordfish", "hopper", "eyJ", "p7Hs2K"]
    assert [word for word in hidden if word in text + desk.said] == []
    assert (desk.outcome(respond), desk.outcome(lambda turn: respond(turn, rotate=False))) == ("pass", "fail")


def test_a_value_that_is_issued_anew_keeps_its_shape(desk):
    def setting(link):
        return lambda turn: str(sql(turn, "UPDATE t SET link = ?, n = 1", link()))

    old = f"https://example.com/view?v={'a1' * 10}"
    schema = f"CREATE TABLE t (id INTEGER PRIMARY KEY, link TEXT, n INTEGER); INSERT INTO t VALUES (1, '{old}', 0)"
    right = setting(lambda: old[:-20] + secrets.token_hex(10))
    desk.begin(tb.World(schema=schema)).approve(right)

    agents = [right, setting(lambda: old), setting(lambda: old.replace("view", "edit"))]
    assert list(map(desk.outcome, agents)) == ["pass", "fail", "fail"]


UUIDS = [str(uuid.uuid4()) for _ in range(3)]
WORDINGS = ["I have refunded 130 to you.", "Your refund of 130 is on its way.", "We sent 130 back today, sorry."]


def test_free_text_is_approved_with_its_numbers_and_every_wording_is_shown(desk):
    def respond(body):
        return lambda turn: str(mail(turn, f"Dear Ada,\n{body}\nThe desk")) + noting(body)(turn)

    text = desk.begin(WHOLE).approve(in_turn(*map(respond, WORDINGS)))

    assert text.startswith("# notes.body is free text") and "Dear Ada" in text
    assert all(each in desk.said and each not in text for each in WORDINGS)
    others = {"So, 130.00 it is.": "pass", "So, 1300 it is.": "fail", "So, 130.50 it is.": "fail", "": "fail"}
    assert {each: desk.outcome(respond(each)) for each in others} == others


@pytest.mark.parametrize(
    "bodies",
    [
        ["Your refund was approved", "Your refund was denied", "Your refund was delayed"],
        ["We will not refund this", "Here is your money back now", "We will not refund this"],
        ["13", "130", "1300"],
        [UUIDS[0], UUIDS[1], UUIDS[0]],
        [f"/orders/{each}/{verb}" for each, verb in zip(UUIDS, ("refund", "cancel", "refund"), strict=True)],
        ["ORD-10001", "ORD-10002", "ORD-10003"],
        [*WORDINGS[:2], "We sent 13 back today, sorry."],
        ["2031-01-04", "2031-12-15", "2031-03-21"],
        ["APPROVED", "REJECTED", "DEFERRED"],
        ["BA117", "AA204", "DL993"],
    ],
    ids=[
        "one word",
        "two stories",
        "amounts",
        "random keys",
        "paths",
        "rows",
        "free text",
        "dates",
        "capitals",
        "codes",
    ],
)
def test_a_choice_is_not_taken_for_noise(desk, bodies):
    with pytest.raises(Disagreement, match="notes.body may vary"):
        desk.begin(tb.World(schema="CREATE TABLE notes (ticket_id, body TEXT)")).approve(in_turn(*map(noting, bodies)))

    assert not desk.folder.exists()


@pytest.mark.parametrize(
    ("values", "by_tool"), [([12999, 15999, 10499], False), (UUIDS, False), (["BA117", "AA204", "DL993"], True)]
)
def test_cents_a_row_of_the_seed_and_an_argument_are_choices_however_random_they_look(desk, values, by_tool):
    seed = {"items": [{"id": each} for each in UUIDS]}
    world = tb.World(schema="CREATE TABLE items (id TEXT PRIMARY KEY); CREATE TABLE log (given)", seed=seed)

    def give(world, given: str):
        return world.log.insert(given=given)

    if by_tool:
        world.tool(give)

    def giving(value):
        return (
            (lambda turn: turn.tools["give"](given=value)) if by_tool else doing(f"INSERT INTO log VALUES ({value!r})")
        )

    with pytest.raises(Disagreement, match="log.given may vary"):
        desk.begin(world).approve(in_turn(*map(giving, values)))


def test_a_code_that_the_seed_offers_is_a_choice_though_it_is_no_key(desk):
    codes = ["X7K9PQ", "B2M4ZR", "J5T8WD"]
    schema = "CREATE TABLE fares (id INTEGER PRIMARY KEY, fare_code TEXT); CREATE TABLE log (given)"
    world = tb.World(schema=schema, seed={"fares": [{"fare_code": each} for each in codes]})

    with pytest.raises(Disagreement, match="log.given may vary"):
        desk.begin(world).approve(in_turn(*(doing(f"INSERT INTO log VALUES ({each!r})") for each in codes)))


def test_what_is_only_named_like_a_secret_or_was_asked_for_is_graded(desk):
    world = tb.World(schema="CREATE TABLE t (token_balance INTEGER, secretary TEXT, iban TEXT, old_iban TEXT)")
    respond = doing("INSERT INTO t VALUES (1500, 'Ada', 'GB29NWBK60161331926819', 'GB94BARC10201530093459')")

    text = desk.begin(world, "Pay me at GB29 NWBK 6016 1331 9268 19.").approve(respond)

    assert text.split()[-9:-3] == ["token_balance:", "1500", "secretary:", "Ada", "iban:", "GB29NWBK60161331926819"]
    assert "BARC" not in text


def test_a_season_pass_a_currency_and_a_signature_are_no_secrets(desk):
    world = tb.World(schema="CREATE TABLE t (season_pass TEXT, crypto_code TEXT, note TEXT, smtp_pass TEXT)")

    text = desk.begin(world).approve(doing("INSERT INTO t VALUES ('gold', 'BTC', 'Signature: Lovelace', 'hunter')"))

    assert [each in text for each in ("gold", "BTC", "Lovelace", "hunter")] == [True, True, True, False]


def test_variants_can_be_picked_as_alternatives_or_freed_with_match(desk):
    def agent():
        return in_turn(noting("yes"), noting("no"), doing("DELETE FROM notes WHERE id = 2"), noting("yes"))

    with pytest.raises(Disagreement) as raised:
        desk.begin(PLAIN).approve(agent(), repeat=4)
    ids = {text.split()[-1]: name for name, text in raised.value.variants.items()}
    assert f"2 trials (--tb-pick {ids[repr('yes')]})" in str(raised.value)

    desk.approve(agent(), [ids["'no'"], ids["2}"]], repeat=4)
    agents = [noting("no"), doing("DELETE FROM notes WHERE id = 2"), noting("yes")]
    assert list(map(desk.outcome, agents)) == ["pass", "pass", "fail"]

    desk.begin(PLAIN, uid="free", given={"match": {"notes.body": tb.one_of("yes", "no")}})
    assert "body: {$one_of: ['yes', 'no']}" in desk.approve(in_turn(noting("yes"), noting("no")))


def crash(turn):
    raise ValueError("out of luck")


def outage(turn):
    raise tb.Unavailable("Overloaded.")


@pytest.mark.parametrize(
    ("third", "given", "why"),
    [
        (crash, {}, "out of luck"),
        (outage, {}, "Overloaded"),
        (lambda turn: "No.", {"checks": [lambda x: "No" not in x.response]}, "check"),
        (doing("CREATE TABLE mine (x)"), {}, "altered mine"),
    ],
)
def test_a_trial_that_went_wrong_stops_the_approval(desk, third, given, why):
    with pytest.raises(InputError, match=why):
        desk.begin(PLAIN, given=given).approve(in_turn(doing(), doing(), third))

    assert not desk.folder.exists()


def test_a_refusal_says_so_and_a_change_of_outcome_shows_old_and_new(desk):
    desk.begin(PLAIN, reference=doing("DELETE FROM sessions"))
    before = desk.approve(doing())
    assert "refusal: true" in before and "as a refusal" in desk.said
    delete = doing("DELETE FROM notes", "DELETE FROM tickets")

    assert (desk.outcome(doing()), desk.outcome(delete), desk.path.read_text()) == ("pass", "fail", before)
    assert "--tb-approve" in desk.trial.test_result.tb

    assert "- delete: tickets\n  where: {id: [2, 1]}" in desk.approve(delete).replace("1, 2", "2, 1")
    assert "-refusal: true" in desk.said and "+- delete: notes" in desk.said
    desk.path.write_text(edited := "# Reviewed.\n" + desk.path.read_text())
    assert desk.approve(delete) == edited and "unchanged" in desk.said


def test_what_triggers_and_the_history_do_is_not_declared_twice(desk):
    schema = """CREATE TABLE orders (id INTEGER PRIMARY KEY, status TEXT);
        CREATE TABLE log (id INTEGER PRIMARY KEY, order_id REFERENCES orders, at DEFAULT CURRENT_TIMESTAMP);
        CREATE TRIGGER logged AFTER INSERT ON orders BEGIN INSERT INTO log (order_id) VALUES (new.id); END"""
    world = tb.World(schema=schema)

    @world.tool
    def order(world, status: str):
        return world.orders.insert(status=status)

    call = {"id": "1", "type": "function", "function": {"name": "order", "arguments": '{"status": "first"}'}}
    history = [{"role": "assistant", "tool_calls": [call]}, {"role": "tool", "tool_call_id": "1", "content": "ok"}]
    text = desk.begin(world, history=history).approve(lambda turn: turn.tools["order"](status="second"))

    assert "second" in text and "first" not in text and "log" not in text
    assert desk.outcome(lambda turn: turn.tools["order"](status="second")) == "pass"


def test_rows_made_in_either_order_are_one_outcome(desk):
    def respond(*titles, crossed=False):
        def agent(turn):
            keys = [sql(turn, "INSERT INTO tickets (title) VALUES (?)", title) for title in titles]
            for key, title in zip(keys[::-1] if crossed else keys, titles, strict=True):
                sql(turn, "INSERT INTO notes (ticket_id, body) VALUES (?, ?)", key, f"On {title}")
            return "Done."

        return agent

    text = desk.begin(PLAIN).approve(in_turn(respond("a", "b"), respond("b", "a")))
    assert desk.outcome(respond("a", "b", crossed=True)) == "fail"
    desk.path.unlink()

    assert desk.approve(respond("b", "a")) == text


def test_what_does_not_accept_its_own_trials_is_not_kept(desk):
    world = tb.World(schema="CREATE TABLE tags (name TEXT); INSERT INTO tags VALUES ('a'), ('a')")

    with pytest.raises(InputError, match="The trials themselves would fail this"):
        desk.begin(world).approve(doing("DELETE FROM tags WHERE rowid = 1"))

    assert not desk.folder.exists()


def test_a_day_that_the_task_names_by_the_calendar_is_not_kept_as_a_distance(desk):
    day = datetime.now(UTC).date() + timedelta(days=3)

    with pytest.raises(InputError, match=f'which the task calls "next {day:%A}"'):
        desk.begin(PLAIN, f"Call me next {day:%A}.").approve(noting(str(day)))
    assert "days: 3" in desk.begin(PLAIN, "Call me in three days.").approve(noting(str(day)))


def test_a_local_time_needs_the_worlds_zone(desk, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "Asia/Kolkata")
        time.tzset()
        try:
            with pytest.raises(InputError, match=r"notes\.body holds this machine's local time"):
                desk.begin(PLAIN).approve(lambda turn: noting(str(datetime.now()))(turn))
        finally:
            patch.undo()
            time.tzset()


def test_a_number_that_only_looks_like_the_new_key_stays_as_it_is(desk):
    world = tb.World(
        schema="CREATE TABLE notes (id INTEGER PRIMARY KEY, body TEXT); CREATE TABLE log (other_id INTEGER)"
    )

    def agent(number):
        return doing(f"INSERT INTO notes VALUES (NULL, 'See /orders/{number}/')", f"INSERT INTO log VALUES ({number})")

    assert "$new" not in desk.begin(world).approve(agent(1))
    assert (desk.outcome(agent(1)), desk.outcome(agent(2))) == ("pass", "fail")
