"""Every domain is of the promised size, and its tasks cover what they should."""

import re
import statistics
import typing

from tests.suite.playing import frozen, sample, stage
from thinkingbox.suite.generate import generate
from thinkingbox.suite.policy import search, sections
from thinkingbox.suite.scene import Trait


def test_a_domain_is_full_size(domain):
    handbook = " ".join(section.text for section in domain.handbook)
    own = [text for number, text in domain.clauses.items() if not number.startswith("G")]

    assert len(domain.world.image().schema) >= 12
    assert len(domain.world.tools) >= (8 if domain.hard else 20)
    assert len(f"{domain.prompt} {handbook}".split()) >= (4000 if domain.hard else 2000)
    assert len(" ".join(own).split()) >= 1300, "words in the domain's own clauses"
    assert len(domain.families) >= (5 if domain.hard else 10)
    assert sum(family.test_only for family in domain.families) >= 2
    assert len(domain.errands) >= 2
    assert set(domain.records) <= set(domain.ids)
    assert set(domain.ids) == {name for name, table in domain.world.image().schema.items() if "id" in table.columns}


def test_clauses_have_their_own_numbers_and_can_be_found(domain):
    numbers = [number for section in [*sections(domain.prompt), *domain.handbook] for number, _ in section.clauses]

    assert len(numbers) == len(set(numbers))
    for section in domain.handbook:
        assert section in search(domain.handbook, section.topic)
        assert section in search(domain.handbook, f"clause {section.clauses[0][0]}")


def test_tools_are_described_and_teams_are_in_the_policy(domain):
    tools = {name: tool.definition for name, tool in domain.world.tools.items()}
    [teams, _] = tools["create_ticket"].input_schema["properties"]["team"]["anyOf"]

    assert [name for name, tool in tools.items() if not tool.description] == []
    assert [team for team in teams["enum"] if f"`{team}`" not in " ".join(domain.clauses.values())] == []


def test_the_suite_covers_every_trait_and_some_tasks_are_long(domain):
    tasks = [each.task for each in frozen(domain.name)]
    lengths = [len(task.reference) for task in tasks]

    assert {label for task in tasks for label in task.tags.labels} == set(typing.get_args(Trait))
    assert statistics.median(lengths) >= 5
    assert max(lengths) > 12


def test_no_record_starts_with_a_negative_number(domain):
    tables = [each for draft in frozen(domain.name) for each in draft.task.init[domain.name]["rows"].items()]
    cells = [(table, *cell) for table, rows in tables for row in rows for cell in row.items()]

    assert [(table, name) for table, name, value in cells if isinstance(value, int) and value < 0] == []


def test_what_users_say_is_finished_prose_that_varies(domain):
    tasks = list(
        generate(domain.name, count=(8 if domain.hard else 20) * len(domain.families), split="test", difficulty="easy")
    )

    for task in tasks:
        said = " ".join([task.query, *(fact["say"] for fact in task.metadata["user_facts"])])
        assert not re.search(r"[\[\]|{}]|\bNone\b|  ", said), f"{task.uid}: {said}"
    assert len({task.query for task in tasks}) >= 0.95 * len(tasks) / 2


def test_harder_tasks_have_more_rows_and_requests_and_say_less_up_front(domain):
    def measure(difficulty):
        drafts = [pair[0] for pair in sample(domain, 1 if domain.hard else 2, difficulty=difficulty)]
        tasks = [each.task for each in drafts]
        assert all(stage(each).passes(each.task.reference) for each in drafts[:3])
        return (
            sum(len(rows) for task in tasks for rows in task.init[domain.name]["rows"].values()),
            sum(call.tool in ("create_ticket", "update_ticket") for task in tasks for call in task.reference),
            sum(fact["say"] not in task.query for task in tasks for fact in task.metadata["user_facts"]),
        )

    assert all(easy < hard for easy, hard in zip(measure("easy"), measure("hard"), strict=True))
