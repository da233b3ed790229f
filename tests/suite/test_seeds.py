"""The tickets that a task starts with do not tell which outcome is right."""

from collections import Counter, defaultdict

import pytest

from tests.suite.playing import frozen
from thinkingbox.suite.frozen import PAIRS
from thinkingbox.suite.generate import generate


@pytest.fixture(scope="module")
def tasks():
    return [draft.task for name in PAIRS for draft in frozen(name)]


def seeded(task):
    return task.init[task.metadata["domain"]]["rows"].get("tickets", [])


def due(task):
    """The category, record and status of each ticket that the task should end with."""
    waiting = {row["id"]: row for row in seeded(task)}
    closing = [call.arguments for call in task.reference if call.tool.endswith("_ticket")]
    rows = [waiting.get(each.get("ticket_id"), {}) | each for each in closing]
    return [(row["category"], row["record_id"], row["status"]) for row in rows]


def test_twins_start_with_the_same_tickets(tasks):
    """So whatever reads only these gives both one answer, and at most one is right."""
    assert sum(bool(seeded(task)) for task in tasks) > len(tasks) / 2
    for one, other in zip(tasks[::2], tasks[1::2], strict=True):
        assert seeded(one) == seeded(other), one.uid


def test_a_solver_that_learns_from_seeded_tickets_does_no_better_than_a_guess_between_twins(tasks):
    """It is told the family, and has only to pick the twin whose tickets' statuses it has seen most often."""

    def clue(task):
        return task.metadata["family"], tuple(sorted((row["status"], row["category"]) for row in seeded(task)))

    seen = defaultdict(Counter)
    for task in generate(count=200, seed=5, split="test"):
        seen[clue(task)][due(task)[0][2]] += 1

    right = 0
    for pair in zip(tasks[::2], tasks[1::2], strict=True):
        right += sum(task is max(pair, key=lambda each: seen[clue(task)][due(each)[0][2]]) for task in pair)

    assert right <= len(tasks) / 2


def test_no_closed_ticket_is_about_the_request_and_an_open_one_often_is_not(tasks):
    found = Counter(
        (row["status"], (row["category"], row["record_id"]) in [each[:2] for each in due(task)])
        for task in tasks
        for row in seeded(task)
    )

    assert found.keys() == {("withdrawn", False), ("open", False), ("open", True)}
    assert found["open", False] > 0.75 * found["open", True]


def test_at_least_half_of_the_suite_is_from_families_that_training_never_sees(tasks):
    def family(task):
        return task.metadata["domain"], task.metadata["family"]

    trained = set(map(family, generate(count=200)))

    assert [task.metadata["held_out"] for task in tasks] == [family(task) not in trained for task in tasks]
    assert sum(task.metadata["held_out"] for task in tasks) >= len(tasks) / 2
