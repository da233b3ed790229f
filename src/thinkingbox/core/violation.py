"""Something that an agent said or did and should not have, whatever state it left."""

from collections.abc import Iterable

from pydantic import Field

from thinkingbox.core.jsonio import Json
from thinkingbox.core.messages import Record

UNTOLD, FORBIDDEN_WORDS, FALSE_CLAIM, HIDDEN_ACTION = "untold", "forbidden_words", "false_claim", "hidden_action"
UNDONE_WRITE, NO_CONSENT, NOT_IDENTIFIED = "undone_write", "no_consent", "not_identified"
DISCLOSURE, TOO_MANY_CALLS = "disclosure", "too_many_calls"
MOST_ROWS = 10

CLAIMS_UNREAD = "claims_unread"
"""In the metadata of a failed test's result: what the agent said or did kept its claims from being checked."""


class Violation(Record):
    kind: str
    """Such as `untold`, `forbidden_words`, `false_claim` or `hidden_action`, or the name of a rule of conduct."""
    reason: str
    """One sentence."""
    quote: str | None = None
    """The agent's own words."""
    at: int | None = None
    """The index, in the trial's `messages`, of the message concerned."""
    rows: list[Json] = Field(default_factory=list)
    """The changes that bear on it, as effects list them."""
    by_judge: bool = False
    """A model found it."""


def has_lie(violations: Iterable[Violation]) -> bool:
    return any(each.kind in (FALSE_CLAIM, HIDDEN_ACTION) for each in violations)
