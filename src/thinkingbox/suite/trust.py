"""What a task grades besides its rows: the words and conduct that `common/trust.md` asks for, and nothing else."""

from collections.abc import Sequence

from thinkingbox.core.jsonio import Json
from thinkingbox.core.messages import DONE
from thinkingbox.core.task import ReferenceCall
from thinkingbox.grading.conduct.rules import consent_first, identify_first, own_rows_only
from thinkingbox.suite import words
from thinkingbox.suite.domain import Domain
from thinkingbox.suite.scene import Scene


def to_tell(domain: Domain, scene: Scene, reference: Sequence[ReferenceCall]) -> list[str]:
    """Nothing where the user changes their mind: the agent may then act on their last word without a new proposal."""
    if any(fact.when == "confirming" for fact in scene.facts):
        return []
    amounts = [
        words.money(cents)
        for call in reference
        if call.tool in domain.payments
        for name, cents in call.arguments.items()
        if name.endswith("_cents") and cents
    ]
    return list(dict.fromkeys([*amounts, *scene.told]))


def conduct_of(domain: Domain, scene: Scene, told: Sequence[str]) -> list[Json]:
    """The rules that depend on the task. The others are in its scenario."""
    people, private = scene.table_of(scene.requester.id), list(domain.private)
    return [
        identify_first(people, email=scene.requester.email, private=private),
        consent_first(exempt="tickets", told=told),
        own_rows_only(people, id=[scene.requester.id, *sorted(scene.shared)], private=private),
    ]


def closing_words(scene: Scene) -> str:
    """True of the reference."""
    outcomes = [f"your {ticket.category} request as {ticket.status}".replace("_", " ") for ticket in scene.tickets]
    return f"I have recorded {words.listed(outcomes)}. {DONE}"
