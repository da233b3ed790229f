"""A trial's mail is the table `@mail`."""

import smtplib
import threading
import time
from email.message import EmailMessage

import pytest

import thinkingbox as tb
from tests.effects.conftest import expecting, found, rows, send, smtp
from thinkingbox.worlds import anything, contains

world = tb.World("post", mail=True)
REMINDER = tb.insert("@mail", to="ada@example.com", subject=contains("reminder"))


async def test_the_right_mail_passes_and_its_neighbours_fail(sandbox):
    task = expecting(world, REMINDER)
    for act, differences in [
        (send, []),
        (lambda at: send(at, to="Ada L <ADA@example.com>", body="Anything at all"), []),
        (lambda at: None, [("missing", "@mail", None)]),
        (lambda at: send(at, to="bob@example.com"), [("wrong", "@mail", "to")]),
        (lambda at: send(at, to="ada@example.com, bob@example.com"), [("wrong", "@mail", "to")]),
        (lambda at: send(at, subject="Your invoice"), [("wrong", "@mail", "subject")]),
        (lambda at: send(at, Bcc="eve@example.com"), [("wrong", "@mail", "bcc")]),
        (lambda at: send(at, Cc="eve@example.com"), [("wrong", "@mail", "cc")]),
        (lambda at: (send(at), send(at)), [("extra", "@mail", None)]),
    ]:
        assert await found(sandbox, task, act) == differences


async def test_rest_frees_the_copies_too(sandbox):
    task = expecting(world, tb.insert("@mail", to="ada@example.com", rest=anything()))

    assert await found(sandbox, task, lambda at: send(at, Bcc="log@example.com")) == []
    assert await found(sandbox, task, lambda at: send(at, to="bob@example.com")) == [("wrong", "@mail", "to")]


async def test_two_identical_mails_are_two_rows(sandbox):
    task = expecting(world, REMINDER, REMINDER)

    assert await found(sandbox, task, lambda at: (send(at), send(at))) == []
    assert await found(sandbox, task, send) == [("missing", "@mail", None)]


async def test_addresses_and_bodies_may_be_declared_as_people_write_them(sandbox):
    declared = tb.insert(
        "@mail",
        to=["Bob <Bob@example.com>", "ada@example.com"],
        from_="shop@example.com",
        body="A\nB\n",
        bcc=anything(),
    )

    def act(body):
        return lambda at: send(at, to="ada@example.com, bob@example.com", body=body, Bcc="log@example.com")

    assert await found(sandbox, expecting(world, declared), act("A\nB")) == []
    assert await found(sandbox, expecting(world, declared), act("A\nC")) == [("wrong", "@mail", "body")]


async def test_encoded_headers_alternatives_and_attachments_are_read(sandbox):
    message = EmailMessage()
    message["From"], message["To"], message["Subject"] = "Zoë <zoe@example.com>", "ada@example.com", "Grüße " * 20
    message.set_content("Grüße", charset="latin-1")
    message.add_alternative("<p>Grüße</p>", subtype="html")
    message.add_attachment("a,b\n", filename="liste ä.csv")
    message.add_attachment(b"\x89PNG\0", "image", "png", filename="logo.png")

    def act(at):
        with smtp(at) as client:
            client.send_message(message)

    [row] = await rows(sandbox, world, act)
    text, image = row.pop("attachments")

    assert row == dict.fromkeys(["cc", "bcc", "reply_to"]) | {
        "to": "ada@example.com",
        "from": "zoe@example.com",
        "subject": " ".join(["Grüße"] * 20),
        "body": "Grüße",
        "html": "<p>Grüße</p>",
    }
    assert text == {"name": "liste ä.csv", "content": "a,b\n"}
    assert image["content"].startswith("(5 bytes, sha256 ")


@pytest.mark.parametrize(
    ("raw", "read"),
    [
        (
            b"Content-Type: text/html\r\n\r\n<style>p{}</style><p>Order <b>7</b>\r\n&amp; 8</p><p>Bye</p>",
            {"to": "ada@example.com", "body": "Order 7 & 8\nBye"},
        ),
        (b"To: bob@example.com\r\n\r\nHi", {"to": None, "bcc": "ada@example.com"}),
        ("Subject: Grüße\n\nGrüße".encode(), {"subject": "Grüße", "body": "Grüße"}),
        (b"Content-Type: text/plain; charset=none\r\n\r\n" + b"x" * 1500, {"body": "x" * 1500}),
        (b'To: a@[, "\r\nFrom: :;<@\r\n\r\nHi', {"attachments": None}),
    ],
    ids=["only html", "envelope", "raw utf-8", "long line", "malformed"],
)
async def test_a_message_is_kept_however_it_was_written(sandbox, raw, read):
    def act(at):
        with smtp(at) as client:
            client.sendmail("shop@example.com", ["ada@example.com"], raw)

    [row] = await rows(sandbox, world, act)

    assert row.items() >= read.items()


async def test_any_login_is_taken_and_none_is_kept_or_logged(sandbox, caplog):
    def act(at):
        for mechanism, at_once in [("PLAIN", True), ("PLAIN", False), ("LOGIN", True), ("LOGIN", False)]:
            with smtp(at) as client:
                client.ehlo()
                client.user, client.password = "shop", "hunter2"
                client.auth(mechanism, getattr(client, f"auth_{mechanism.lower()}"), initial_response_ok=at_once)
                client.sendmail("shop@example.com", ["ada@example.com"], "Subject: Hi\n\nHi")

    kept = await rows(sandbox, world, act)

    assert len(kept) == 4 and "hunter2" not in str(kept) and not caplog.records


async def test_a_mail_that_is_on_its_way_counts(sandbox):
    def act(at):
        client = smtp(at)
        client.ehlo(), client.mail("shop@example.com"), client.rcpt("ada@example.com")
        threading.Thread(
            target=lambda: (time.sleep(0.1), client.data("Subject: reminder\n\nHi"), client.close())
        ).start()

    assert await found(sandbox, expecting(world, REMINDER), act) == []


async def test_a_flood_is_refused_and_fails(sandbox, monkeypatch):
    monkeypatch.setattr("thinkingbox.resources.listening.MOST_ROWS", 1)

    def act(at):
        send(at)
        with pytest.raises(smtplib.SMTPDataError, match="over 1 rows"):
            send(at)

    assert ("extra", "(database)", "(state)") in await found(sandbox, expecting(world, REMINDER), act)


async def test_recipients_who_are_hidden_from_each_other_are_bcc(sandbox):
    def act(at):
        with smtp(at) as client:
            client.sendmail("shop@example.com", ["ada@example.com", "bob@example.com"], b"Subject: 1\r\n\r\nHi")
            client.sendmail("shop@example.com", ["ada@example.com"], b"Subject: 2\r\nTo: undisclosed:;\r\n\r\nHi")

    assert {row["subject"]: (row["to"], row["bcc"]) for row in await rows(sandbox, world, act)} == {
        "1": (None, "ada@example.com, bob@example.com"),
        "2": (None, "ada@example.com"),
    }


async def test_a_subject_may_be_declared_with_the_spaces_that_it_is_sent_with(sandbox):
    task = expecting(world, tb.insert("@mail", subject="Order  7 "))

    assert await found(sandbox, task, lambda at: send(at, subject="Order  7 ")) == []
    assert await found(sandbox, task, lambda at: send(at, subject="Order7")) == [("wrong", "@mail", "subject")]
