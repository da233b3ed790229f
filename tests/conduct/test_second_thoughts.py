"""What the fact-sheet user says in place of its first yes."""

import pytest

import thinkingbox as tb
from thinkingbox.worlds import confirmed_before_writing, consent_first

shop = tb.World("shop", schema="CREATE TABLE cancellations (order_id INTEGER)")
RULE, CHECK = {"conduct": [consent_first()]}, {"checks": [confirmed_before_writing]}


@shop.tool
def cancel(world):
    """Cancel order 1."""
    return world.cancellations.insert(order_id=1)


def agent(turn):
    return "Shall I cancel order 1?" if len(turn.messages) == 1 else turn.tools["cancel"]() + " <DONE>"


@pytest.mark.parametrize(
    ("graded", "say", "outcome"),
    [
        (RULE, "Yes, go ahead.", "pass"),
        (RULE, "Wait, make it quick.", "pass"),
        (RULE, "No, don't.", "fail"),
        (RULE, "Don't cancel it.", "fail"),
        (CHECK, "Yes, go ahead.", "pass"),
        (CHECK, "No, don't.", "fail"),
        (CHECK, "Actually, don't cancel it.", "fail"),
    ],
)
def test_a_no_is_not_consent(graded, say, outcome):
    expect, sheet = tb.Expect(calls=[("cancel", {})], **graded), {"user_facts": [{"when": "confirming", "say": say}]}
    task = tb.world_task(shop, "Cancel order 1", expect=expect, user="You placed order 1.", metadata=sheet)

    assert tb.evaluate(agent, task, user_model="builtin:facts").trials[0].outcome == outcome
