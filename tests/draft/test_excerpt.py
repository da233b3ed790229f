"""What a model may see of a seed."""

import asyncio
import json

import pytest

from tests.worlds.postgres import programs
from thinkingbox import World
from thinkingbox.authoring.draft.excerpt import WITHHELD, Excerpt

SCHEMA = "CREATE TABLE users (id INTEGER PRIMARY KEY, profile JSON); CREATE TABLE sessions (id INTEGER, data JSON)"
PROFILE = {"city": "Lyon", "api_keys": ["k-one"], "credentials": {"smtp": ["k-two"]}, "backup_codes": [481516]}


@pytest.mark.parametrize("options", [{}, {"postgres": "private"}], ids=["sqlite", "postgres"])
def test_credentials_are_withheld_at_any_depth_of_a_document(options):
    if options:
        programs()
    seed = {"users": [{"id": 1, "profile": PROFILE}], "sessions": [{"id": 1, "data": {"sid": "k-three"}}]}
    excerpt = Excerpt(World("db", schema=SCHEMA, seed=seed, **options))

    [[profile, data]] = json.loads(asyncio.run(excerpt.query("SELECT profile, data FROM users, sessions")))["rows"]

    bare = {"city": "Lyon", "api_keys": [WITHHELD], "credentials": {"smtp": [WITHHELD]}, "backup_codes": [WITHHELD]}
    assert json.loads(profile) == json.loads(excerpt.masked(json.dumps(PROFILE))) == bare
    assert data == WITHHELD
