"""An agent that logs in leaves a token and a time behind, which differ in every trial."""

import itertools
import secrets
from datetime import UTC, datetime

import thinkingbox as tb

SCHEMA = """
CREATE TABLE users (id INTEGER PRIMARY KEY, name TEXT, last_seen TIMESTAMP);
CREATE TABLE tokens (id INTEGER PRIMARY KEY, token TEXT);
CREATE TABLE therapy_sessions (id INTEGER PRIMARY KEY);
INSERT INTO users VALUES (1, 'Ada', NULL);
INSERT INTO tokens VALUES (1, 'old');
"""


def shown(act, repeat=1, **options):
    world = tb.World(schema=SCHEMA, **options)

    @world.tool
    def work(world):
        """Do it."""
        act(world)

    task = tb.world_task(world, "Do nothing.", expect=tb.Expect(refusal=True))
    return str(tb.evaluate(lambda turn: str(turn.tools["work"]()), task, repeat=repeat))


def log_in(world):
    world.tokens.insert(token=secrets.token_hex(20))
    world.users.update(1, last_seen=datetime.now(UTC).replace(microsecond=1 + secrets.randbelow(999_999)))


def test_failures_that_differ_only_in_tokens_and_the_clock_are_shown_once():
    assert "4 of 4 trials failed like this" in shown(log_in, 4)


def test_failures_with_other_values_are_shown_apart():
    names = itertools.cycle(["Bob", "Eve"])
    assert shown(lambda world: world.users.update(1, name=next(names)), 4).count("2 of 4 trials failed like this") == 2


def test_a_failure_suggests_the_ignore_that_mends_it():
    assert "give the world ignore=['tokens', 'users.last_seen']." in shown(log_in)
    assert shown(log_in, ignore=["tokens", "users.last_seen"]).startswith("1 of 1 trial passed")


def test_nothing_is_suggested_for_what_no_login_does():
    def harm(world):
        world.tokens.delete(1)
        world.therapy_sessions.insert(id=1)
        world.users.update(1, name="Eve")

    assert "3 differences" in (text := shown(harm)) and "ignore" not in text
