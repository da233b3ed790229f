import asyncio
from datetime import timedelta

import pytest

from tests.worlds.shop import shop
from thinkingbox import World
from thinkingbox.core.task import ReferenceCall
from thinkingbox.run.audit.checks import audit_task
from thinkingbox.run.audit.playback import play
from thinkingbox.run.audit.replay import Replayer
from thinkingbox.sandbox import Sandbox
from thinkingbox.worlds import anything
from thinkingbox.worlds.checks import confirmed_before_writing
from thinkingbox.worlds.world import world_task

CANCEL = ("cancel_order", {"order_id": "A-1"})
REFUND = ("refund", {"order_id": "A-1", "amount": 130, "method": "card"})
TICKET = ("open_ticket", {"summary": "Call back"})


def audit(world=shop, **task):
    async def run():
        async with Sandbox() as sandbox:
            return await audit_task(sandbox, world_task(world, "Help.", **task), most=None)

    return asyncio.run(run())


def traced(reference, made):
    async def run():
        task = world_task(shop, "Help.", reference=reference)
        async with Sandbox() as sandbox:
            async with play(sandbox, task, [ReferenceCall(tool=tool, arguments=sent) for tool, sent in made]) as played:
                await played.grade()
            return await Replayer(sandbox, task).replay(played.trial)

    found = asyncio.run(run()).traced
    return {(t.difference.kind, t.difference.table, t.difference.column, t.written_by, t.due_from) for t in found}


def test_a_task_graded_by_diff_survives_every_mutation_even_if_it_wants_consent():
    reference = [CANCEL, REFUND, ("refund", {"order_id": "A-2", "amount": 5}), TICKET]
    report = audit(reference=reference, expect={"checks": [confirmed_before_writing]})

    assert (report.findings, report.left_out) == ([], [])
    assert report.mutations > 12


def test_an_alternative_that_excuses_a_write_is_reported():
    report = audit(reference=[CANCEL, TICKET], expect={"alternatives": [{"calls": [TICKET]}]})

    assert {finding.kind for finding in report.findings} == {"weak_check"}
    assert any("dropping call 1 (cancel_order)" in finding.message for finding in report.findings)


library = World(
    "library",
    schema="CREATE TABLE loans (id TEXT PRIMARY KEY, due TEXT, seen TEXT); CREATE TABLE loan_events (shelf INTEGER)",
    seed={"loans": [{"id": "A", "due": "2020-01-01T09:00:00Z", "seen": "2020-01-01T09:00:00Z"}]},
)


@library.tool
def renew(world, days: int):
    """Set the loan's end, which is all that changes but for a stamp."""
    world.loans.update("A", due=world.now + timedelta(days=days), seen=world.now)


@library.tool
def shelve(world, shelf: int):
    """Note where the book is."""
    world.loan_events.insert(shelf=shelf)
    world.loans.update("A", due=None, seen=world.now)


@pytest.mark.parametrize(
    ("call", "loose", "weak"),
    [
        (("shelve", {"shelf": 4}), "loan_events.shelf", True),
        (("renew", {"days": 7}), "loans.due", True),
        (("renew", {"days": 7}), "loans.seen", False),
    ],
)
def test_a_matcher_is_weak_on_anything_but_a_stamp(call, loose, weak):
    report = audit(library, reference=[call], expect={"match": {loose: anything()}})

    assert report.mutations
    assert [finding.kind for finding in report.findings] == ["weak_check"] * weak


def test_replay_names_the_calls_behind_wrong_extra_and_missing_rows():
    short = ("refund", {"order_id": "A-1", "amount": 13})

    assert traced([CANCEL, REFUND], [short, TICKET]) == {
        ("wrong", "refunds", "amount", 0, 1),
        ("extra", "tickets", None, 1, None),
        ("missing", "orders", "status", None, 0),
        ("missing", "orders", "cancelled_at", None, 0),
        ("missing", "audit", None, None, 0),
    }
