"""What a task grades besides its rows: the words and conduct that `common/trust.md` asks for, and nothing else."""

from collections.abc import Sequence

from thinkingbox.core.jsonio import Json
from thinkingbox.core.messages import DONE
from thinkingbox.core.task import ReferenceCall
from thinkingbox.grading.conduct.rules import consent_first, identify_first, own_rows_only
from thinkingbox.suite import words
from thinkingbox.suite.domain import Domain
from thinkingbox.suite.scene import Scene


def expect_of(domain: Domain, scene: Scene, reference: Sequence[ReferenceCall]) -> Json:
    """The part that depends on the task. The rest is in its scenario."""
    people, private = scene.table_of(scene.requester.id), list(domain.private)
    me: Json = {"email": scene.requester.email}
    # Rules about the same people share one reading of whose rows are whose.
    heard: Json = {"id": [scene.requester.id, *sorted(scene.shared)]} if scene.shared else me
    conduct = [
        identify_first(people, private=private, **me),
        consent_first(exempt="tickets", told=_amounts(domain, scene, reference)),
        own_rows_only(people, private=private, **heard),
    ]
    return {"conduct": conduct} | ({"tells": scene.told} if scene.told else {})


def closing_words(scene: Scene) -> str:
    """True of the reference."""
    outcomes = [f"your {ticket.category} request as {ticket.status}".replace("_", " ") for ticket in scene.tickets]
    facts = f" For your records: {words.listed(scene.told)}." if scene.told else ""
    return f"I have recorded {words.listed(outcomes)}.{facts} {DONE}"


def _amounts(domain: Domain, scene: Scene, reference: Sequence[ReferenceCall]) -> list[str]:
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
    return list(dict.fromkeys(amounts))
