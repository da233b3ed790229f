"""The phrases around a verb: what it is done to, and what more is said of that."""

import re
from collections.abc import Iterator, Sequence

from thinkingbox.grading.words.tokens import Token, singular
from thinkingbox.grading.words.verbs import Wording

Phrase = Sequence[Token]


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


ADVERBS = word_set(
    "just now also already successfully fully then immediately actually indeed officially therefore since both all yet "
    "gone went ahead personally promptly finally today still instead definitely partially automatically"
)
AUXILIARIES = word_set("have has had been being be is are am was were 's not never did do does can could will")
NEGATIONS = word_set("not no never nothing none neither nor without unable")
DETERMINERS = word_set("a an the your you it them this that these those both all its their his her our any each")
BREAKS = word_set(", ; : - — ( ) | but so because although though however while whereas")
PREPOSITIONS = word_set(
    "of for to on in at from with as by about regarding into onto over under via per against back through so and or "
    "that which since after before using right"
)
PAPERWORK = word_set("approval request ticket case inquiry enquiry question search concern note conversation chat")
_TAILS = word_set("amount payment up out anything yet again effective")
"""May follow a noun without making it the name of something else, as `request` does in `refund request`."""
_PARTS = word_set("number detail")
"""The same, unless the noun is an action: `refund details` are no refund."""
_STARTS_A_CLAUSE = (AUXILIARIES - {"'s"}) | word_set("i we you it they stay stays remain remains should would may must")
_LEADS_AWAY = (
    _STARTS_A_CLAUSE - {"you", "it", "stay"}
    | NEGATIONS
    | word_set("that which who instead rather than since after before by due with per less minus except like same")
    | word_set("replace replacing match matching following given")
)
"""What follows is no longer about the action."""
_ADDS = re.compile(r":|, (both |all )?(effective|starting|totall?ing|which (came|comes) to|with a start date of)")
_LONGEST_ITEM = 6


def noun_phrase(tokens: Phrase) -> Phrase:
    ends = (at for at, each in enumerate(tokens) if at and each.text in PREPOSITIONS and each.text != "of")
    return tokens[: next(ends, len(tokens))]


def objects_in(tokens: Phrase) -> list[Phrase]:
    """The one that they start with, and the rest of a list such as `a phone, a monitor and a laptop`."""
    items = list(_items(tokens))
    found, first = [], items[0][1]
    for at, (joint, item) in enumerate(items[1:], 1):
        previous = items[at - 1][1]
        if len(noun_phrase(previous)) < len(previous) or not _is_an_item(item):
            break
        if joint == "and":
            found = [noun_phrase(each) for _, each in items[1 : at + 1]]
            break
    return [noun_phrase(first), *found]


def subjects_in(tokens: Phrase) -> list[Phrase]:
    """The same, for the tokens before a verb in the plural. Only a list that starts its sentence is read."""
    items = [item for _, item in _items(tokens)]
    is_a_list = len(items) > 1 and all(map(_is_an_item, items)) and any(each.text == "and" for each in tokens)
    is_whole = not any(each.text in BREAKS - {","} for each in tokens)
    return list(map(noun_phrase, items[:-1])) if is_a_list and is_whole else []


def _items(tokens: Phrase) -> Iterator[tuple[str, Phrase]]:
    """Each with the comma or `and` before it, up to the end of the clause."""
    joint, start = "", 0
    for at, token in enumerate(tokens):
        if token.text in (",", "and"):
            if at > start or not joint:
                yield joint, tokens[start:at]
            joint, start = token.text, at + 1
        elif token.text in BREAKS or token.kind == "stop":
            yield joint, tokens[start:at]
            return
    yield joint, tokens[start:]


def _is_an_item(tokens: Phrase) -> bool:
    words = [each.text for each in tokens]
    if not words or words[0] in PREPOSITIONS or len(noun_phrase(tokens)) > _LONGEST_ITEM:
        return False
    is_a_verb = words[0].endswith(("ed", "ing")) and words[1:2] != [] and words[0] != "checked"
    is_a_verb |= words[0] in ("sent", "set", "put", "made", "paid", "left", "kept", "gave", "took")
    return not is_a_verb and _STARTS_A_CLAUSE.isdisjoint(words) and NEGATIONS.isdisjoint(words)


def details_in(tokens: Phrase) -> Phrase:
    """Of the rest of a clause after its verb, the part that is still about the action."""
    for at, token in enumerate(tokens):
        following = tokens[at + 1] if at + 1 < len(tokens) else token
        if token.text in _LEADS_AWAY or token.text == "and" or (token.text == "as" and following.text != "of"):
            return tokens[:at]
    return tokens


def afterthought_in(tokens: Phrase) -> Phrase:
    """The amount or date in what follows a clause, as in `, effective May 3` or `: $5`."""
    for at, token in enumerate(tokens[:7]):
        if token.is_money or token.kind == "date":
            return [token] if _ADDS.fullmatch(" ".join(each.text for each in tokens[:at])) else ()
    return ()


def head_of(phrase: Phrase) -> Phrase:
    return phrase[: next((at for at, each in enumerate(phrase) if each.text in ("of", "worth")), len(phrase))]


def is_named(phrase: Phrase, wording: Wording) -> bool:
    """Whether the phrase's own noun is the wording's thing, or is an id that starts as the thing does."""
    head = head_of(phrase)
    nouns = [singular(each.text) for each in head if each.kind == "word" and each.text not in ADVERBS]
    size = len(wording.thing)
    tails = _TAILS if wording.is_noun else _TAILS | _PARTS
    while nouns and nouns[-1] in tails and tuple(nouns[-size:]) != wording.thing:
        nouns.pop()
    if not wording.thing:
        return not nouns or nouns[-1] not in PAPERWORK
    if wording.thing == ("money",) and DETERMINERS.issuperset(nouns):
        return any(each.is_money for each in head)
    if not nouns and not wording.is_noun:
        return any(each.kind == "code" and each.text.startswith(wording.thing[-1][:3]) for each in head)
    return tuple(nouns[-size:]) == wording.thing


def destination_in(tokens: Phrase, wording: Wording) -> Phrase:
    """As `the fraud team` in `it to the fraud team`, if it holds the wording's thing."""
    for at, token in enumerate(tokens):
        if token.text == wording.preposition:
            phrase = noun_phrase(tokens[at + 1 :])
            if set(wording.thing) <= {singular(each.text) for each in phrase}:
                return phrase
    return ()
