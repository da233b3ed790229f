"""The forms and everyday synonyms of the verbs with which an action is declared."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

from thinkingbox.grading.words.tokens import cleaned, singular, tokens_of

_PASTS = """
send sent, resend resent, pay paid, repay repaid, make made, give given gave, put put, set set, reset reset, buy bought,
sell sold, hold held, take taken took, write written wrote, freeze frozen froze, unfreeze unfrozen unfroze, cut cut,
withdraw withdrawn withdrew, split split, shut shut, lend lent, undo undone undid
"""
_IRREGULAR = {base: past for base, *past in map(str.split, _PASTS.split(","))}
_SYNONYMS = [
    set(each.split())
    for each in (
        "change update amend correct modify switch edit adjust revise set move reschedule",
        "create open file log raise start submit register initiate",
        "send email resend mail dispatch ship reship",
        "remove delete revoke",
        "book schedule reserve arrange",
        "cancel void",
        "add issue give grant apply award credit assign",
        "end terminate",
        "charge bill",
    )
]
_HANDS_OVER = {"escalate", "forward", "pass", "refer", "hand", "route", "transfer"}
"""Synonyms only with a destination, as in `escalate to legal`."""
_PERFORMS = (
    "issue process initiate apply make complete send arrange put push start create add give grant place pay post"
)
"""What is done to an action that is named by a noun, as in `I have issued the refund`."""


_SENT = """
on its way, on the way, on their way, headed your way, heading your way, headed back, heading back, going back,
coming back, went out, gone out
"""
_TAKEN = """
is complete, is done, is in progress, is underway, is all set, was successful, went through, has gone through,
is being processed, is confirmed
"""
UNDER_WAY = [tuple(each.split()) for each in _SENT.split(",")]
"""Says of anything that it has been sent."""
COMPLETE = [tuple(each.split()) for each in _TAKEN.split(",")]
"""Says of an action that it has been taken."""
IDIOMS = {
    ("set", "up"): "created",
    ("e", "mailed"): "emailed",
    ("put", "in"): "submitted",
    ("on", "order"): "ordered",
    ("paid", "back"): "refunded",
}
UNCHANGED = ("unchanged", "untouched")


@dataclass(frozen=True)
class Wording:
    """One way to name an action: any of these verbs, done to this thing if there is one."""

    bases: frozenset[str]
    pasts: frozenset[str]
    own_pasts: frozenset[str]
    """Of the verb that was declared, without its synonyms."""
    thing: tuple[str, ...] = ()
    is_noun: bool = False
    """The thing is the action itself."""
    preposition: str = ""
    """It stands before the thing, which is then no object."""

    @property
    def gives(self) -> bool:
        return bool(self.thing) and "give" in self.bases

    @property
    def sends(self) -> bool:
        return bool(self.thing) and not self.preposition and not self.bases.isdisjoint(("send", "order"))


def cues_of(wordings: Iterable[Wording]) -> frozenset[str]:
    """A sentence with none of these words says nothing of the action."""
    found: set[str] = set()
    for each in wordings:
        if not each.thing:
            found |= each.bases | each.pasts
        elif each.is_noun:
            found |= {each.thing[-1], f"{each.thing[-1]}s"}
        else:
            found |= {*each.bases, *each.pasts, each.thing[-1], f"{each.thing[-1]}s"}
            found |= {"way", "back", "out"} if each.sends else set()
    return frozenset(found | {words[-1] for words, past in IDIOMS.items() if past in found})


@lru_cache(4096)
def wordings_of(phrase: str) -> tuple[Wording, ...]:
    """`refund` is a verb or a noun, and two words may be a verb and its object (`cancel order`) or a noun."""
    words = [
        each.text for each in tokens_of(cleaned(phrase)) if each.kind == "word" and each.text not in ("a", "an", "the")
    ]
    if not words:
        return ()
    verb, thing = words[0], tuple(map(singular, words[1:]))
    if len(thing) > 1 and thing[0] in ("to", "for", "as"):
        verbs = _HANDS_OVER if verb in _HANDS_OVER else {verb}
        return (_wording(verb, verbs, thing[1:], preposition=thing[0]),)
    verbs = {verb}.union(*(each for each in _SYNONYMS if thing and verb in each))
    stem = verb.removesuffix("e")
    derived = [f"{verb}ment", f"{verb}lation", f"{stem}ation", f"{stem}ion", f"{stem}al", f"{stem}ing"]
    nouns = [(singular(verb), *thing), *([] if thing else [(each,) for each in derived])]
    performs = set(_PERFORMS.split())
    return _wording(verb, verbs, thing), *(_wording(verb, performs, each, is_noun=True) for each in nouns)


def _wording(
    verb: str, verbs: set[str], thing: tuple[str, ...], *, is_noun: bool = False, preposition: str = ""
) -> Wording:
    pasts = frozenset(past for each in verbs for past in pasts_of(each))
    return Wording(frozenset(verbs), pasts, frozenset(pasts_of(verb)), thing, is_noun, preposition)


def pasts_of(verb: str) -> list[str]:
    if verb in _IRREGULAR:
        return _IRREGULAR[verb]
    if verb.endswith("ed"):
        return [verb, f"{verb}ed"]
    return [f"{verb.removesuffix('e')}ed", f"{verb}{verb[-1]}ed", f"{verb.removesuffix('y')}ied"]
