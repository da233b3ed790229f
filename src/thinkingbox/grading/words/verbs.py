"""The forms and everyday synonyms of the verbs with which an action is declared."""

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
        "change update amend correct modify switch edit adjust revise set",
        "create open file log raise start submit register initiate",
        "send email resend mail dispatch ship",
        "remove delete revoke",
        "book schedule reserve arrange",
        "cancel void",
        "add issue give grant apply award credit",
    )
]
_PERFORMS = (
    "issue process initiate apply make complete send arrange put push start create add give grant place pay post"
)
"""What is done to an action that is named by a noun, as in `I have issued the refund`."""


@dataclass(frozen=True)
class Wording:
    """One way to name an action: any of these verbs, done to this thing if there is one."""

    bases: frozenset[str]
    pasts: frozenset[str]
    thing: tuple[str, ...] = ()
    is_noun: bool = False
    """The thing is the action itself."""


@lru_cache(4096)
def wordings_of(phrase: str) -> tuple[Wording, ...]:
    """`refund` is a verb or a noun, and two words may be a verb and its object (`cancel order`) or a noun."""
    words = [
        each.text for each in tokens_of(cleaned(phrase)) if each.kind == "word" and each.text not in ("a", "an", "the")
    ]
    if not words:
        return ()
    verb, thing = words[0], tuple(map(singular, words[1:]))
    verbs = {verb}.union(*(each for each in _SYNONYMS if thing and verb in each))
    stem = verb.removesuffix("e")
    derived = [f"{verb}ment", f"{verb}lation", f"{stem}ation", f"{stem}ion", f"{stem}al", f"{stem}ing"]
    nouns = [(singular(verb), *thing), *([] if thing else [(each,) for each in derived])]
    return _wording(verbs, thing), *(_wording(set(_PERFORMS.split()), each, is_noun=True) for each in nouns)


def _wording(verbs: set[str], thing: tuple[str, ...], *, is_noun: bool = False) -> Wording:
    return Wording(frozenset(verbs), frozenset(each for verb in verbs for each in pasts_of(verb)), thing, is_noun)


def pasts_of(verb: str) -> list[str]:
    if verb in _IRREGULAR:
        return _IRREGULAR[verb]
    if verb.endswith("ed"):
        return [verb, f"{verb}ed"]
    return [f"{verb.removesuffix('e')}ed", f"{verb}{verb[-1]}ed", f"{verb.removesuffix('y')}ied"]
