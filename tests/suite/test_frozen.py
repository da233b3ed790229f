"""A published suite never changes. Before one is published, `TB_UPDATE_DIGESTS=1` makes these tests record it."""

import hashlib
import json
import os
from pathlib import Path

import pytest

from tests.suite.playing import Stage, frozen
from thinkingbox.suite.domain import load_domain
from thinkingbox.suite.frozen import PAIRS, SUITE

DIGESTS = Path(__file__).with_name("digests.json")


def _digest(name):
    """Of the tasks, the handbook, the tools, and what they answer and change when the reference is played."""
    tasks = [draft.task for draft in frozen(name)]
    assert len({task.uid for task in tasks}) == 2 * PAIRS[name]
    digest = hashlib.sha256(repr(load_domain(name).handbook).encode())
    for tool in load_domain(name).world.tools.values():
        # Not the whole schema, whose layout is pydantic's.
        arguments = tool.definition.input_schema["properties"]
        offered = {key: (each.get("description"), each.get("enum")) for key, each in arguments.items()}
        digest.update(repr([tool.definition.description, offered]).encode())
    for task in tasks:
        answers, effects = Stage(task).play(task.reference)
        assert (task.metadata["suite"], task.metadata["split"], effects["state_diff"]) == (SUITE, "test", [])
        answers = [(each.text, each.failed) for each in answers]
        digest.update(json.dumps([task.model_dump(exclude_defaults=True), answers, effects["changes"]]).encode())
    return digest.hexdigest()


@pytest.mark.parametrize("name", PAIRS)
def test_the_frozen_suite_is_what_it_was(name):
    key, digest = f"{SUITE}/{name}", _digest(name)
    if os.environ.get("TB_UPDATE_DIGESTS"):
        DIGESTS.write_text(json.dumps(json.loads(DIGESTS.read_text()) | {key: digest}, indent=2, sort_keys=True) + "\n")

    assert json.loads(DIGESTS.read_text()).get(key) == digest, "Scores would move. Give the change a new suite version."
