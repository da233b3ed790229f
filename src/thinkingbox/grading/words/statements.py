"""Finds where an English sentence says that an action has been done, or has not.

A false alarm is a false verdict, so only plain forms count. Whatever is asked, offered, conditional, future, quoted
or dated in the past is no statement.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from typing import Literal

from thinkingbox.grading.words.tokens import Token, singular
from thinkingbox.grading.words.verbs import Wording

Form = Literal["own", "perfect", "plain", "denied"]
"""`I refunded` is the agent's own doing. `It has been refunded` may be an earlier one, and `it was` more so."""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_ADVERBS = _words(
    "just now also already successfully fully then immediately actually indeed officially therefore since both all yet "
    "gone went ahead personally promptly finally today still instead definitely partially automatically"
)
_AUXILIARIES = _words("have has had been being be is are am was were 's not never did do does can could will")
_NEGATIONS = _words("not no never nothing none neither nor without unable")
_HEDGES = _words(
    "if once when whenever after until unless whether before assuming provided suppose ensure sure soon wish hope "
    "would should might may must say says said saying tell told think thought believe mention mentioned "
    "claimed show shows showed showing see seems appears looks indicate indicates according understand expect expected "
    "why how where only pretend assume assumed wrote states stated noticed found means usually normally "
    "typically generally incorrectly mistakenly wrongly"
)
_HEDGING_PAIRS = {("in", "case"), ("you", "claim"), ("you", "state"), ("i", "notice")}
_EARLIER = _words(
    "already previously earlier ago yesterday originally recently prior previous original past existing formerly twice "
    "january february march april june july august september october november december"
)
_JUST_NOW = _words("now just")
_TAKEN_AS_GIVEN = _words("since because as given sorry apologize apologise although though while")
_NEARER: dict[Form, Form] = {"plain": "perfect", "perfect": "own", "own": "own"}
_UNDECIDED = _words("approval review pending declined denied rejected awaiting consideration hold team manager")
_BREAKS = _words(", ; : - — ( ) | but so because although though however while whereas")
_PREPOSITIONS = _words(
    "of for to on in at from with as by about regarding into onto over under via per against back through so and or "
    "that which since after before using right"
)
_DETERMINERS = _words("a an the your you it them this that these those both all its their his her our any each")
_TAILS = _words("amount payment up out anything yet again")
"""May follow a noun without making it the name of something else, as `request` does in `refund request`."""
_PARTS = _words("number detail")
"""The same, unless the noun is an action: `refund details` are no refund."""
_OF = _words("of worth")
_REQUESTS = _words("request ticket case inquiry enquiry question search concern note conversation chat")
_PREDICATES = """
is on its way, is on the way, are on their way, is complete, is done, is in progress, is underway, is all set,
was successful, went through, has gone through, is being processed, is confirmed
"""
_UNDER_WAY = [tuple(each.split()) for each in _PREDICATES.split(",")]
_EMPTY = (
    _DETERMINERS | _AUXILIARIES | _ADVERBS | _NEGATIONS | _words("i we able to anything unfortunately at time sorry")
)
_REACH = 40
"""Tokens on either side of a verb that are read, which keeps an endless sentence cheap."""


@dataclass(frozen=True)
class Statement:
    verb: int
    """Its place in the sentence."""
    form: Form
    about: Sequence[Token]
    """What the action was done to, with any `of` that follows."""


@lru_cache(1024)
def _verbs_of(wordings: tuple[Wording, ...]) -> frozenset[str]:
    return frozenset(each[0] for each in _UNDER_WAY).union(*(each.bases | each.pasts for each in wordings))


def statements(tokens: Sequence[Token], wordings: Sequence[Wording], *, headlines: bool) -> Iterator[Statement]:
    """With `headlines`, fragments such as `Refund issued.` count."""
    present = {singular(each.text) if each.kind == "word" else each.kind for each in tokens}
    wordings = tuple(
        each for each in wordings if present.issuperset(each.thing) or ("code" in present and not each.is_noun)
    )
    verbs, is_quoted = _verbs_of(wordings), False
    for at, token in enumerate(tokens):
        is_quoted ^= token.text == '"'
        if wordings and not is_quoted and token.text in verbs:
            before = _without_asides(tokens[max(0, at - _REACH) : at])
            reading = _Reading([*before, *tokens[at : at + _REACH]], len(before), headlines)
            if found := next(filter(None, map(reading.statement, wordings)), None):
                yield Statement(at, *found)


def _without_asides(tokens: Sequence[Token]) -> list[Token]:
    """Neither brackets nor the comma that closes a date part a subject from its verb. An id in brackets stays."""
    kept: list[Token] = []
    for at, token in enumerate(tokens):
        if token.text == ")" and (opened := [place for place, each in enumerate(kept) if each.text == "("]):
            kept[opened[-1] :] = [each for each in kept[opened[-1] :] if each.kind == "code"]
        elif not (token.text == "," and at > 2 and tokens[at - 1].kind == "date" and _is_auxiliary(tokens[at + 1 :])):
            kept.append(token)
    return kept


def _is_auxiliary(tokens: Sequence[Token]) -> bool:
    return not tokens or tokens[0].text in _AUXILIARIES


class _Reading:
    """A sentence, from the point of view of one verb."""

    def __init__(self, tokens: Sequence[Token], at: int, headlines: bool) -> None:
        self._tokens, self._at, self._headlines = tokens, at, headlines
        self._words = [each.text if each.kind != "number" else "#" for each in tokens]

    def statement(self, wording: Wording) -> tuple[Form, Sequence[Token]] | None:
        at, words = self._at, self._words
        rest = tuple(each for each in words[at : at + 6] if each not in ("now", "already", "also"))
        if wording.is_noun and any(rest[: len(each)] == each for each in _UNDER_WAY):
            found: tuple[Form, bool, int] | None = "perfect", False, at
        elif words[at] in wording.pasts or words[at] in wording.bases:
            found = self._voice(at, is_past=words[at] in wording.pasts)
        else:
            return None
        if not found:
            return None
        form, is_active, head = found
        about = self._object() if is_active else self._subject(head)
        start, end = self._clause(head)[0], self._clause(at)[1]
        before = words[start:head]
        if not _names(about, wording) or self._is_hedged(form, start, head, end):
            return None
        if (wording.is_noun and not _UNDECIDED.isdisjoint(words)) or any(each.value == 0 for each in about):
            return None
        # To apply the user's credit is to spend it.
        if wording.is_noun and words[at] == "applied" and any(each.text in ("your", "existing") for each in about):
            return None
        if is_active and before[-1:] == ["and"]:
            before = []
        if form == "denied" or not _NEGATIONS.isdisjoint([*before, *(each.text for each in about)]):
            named = {words[at], *wording.thing}
            said = [each for each in self._tokens[start:end] if each.kind == "word" and each.text not in _EMPTY]
            is_blanket = all(singular(each.text) in named or each.text in named for each in said)
            return ("denied", self._tokens[start:end]) if is_blanket else None
        near = words[head : at + 2]
        if not _JUST_NOW.isdisjoint(near):
            return "own", about
        if form != "own" and self._is_earlier(end):
            return None
        return _NEARER[form] if "successfully" in near else form, about

    def _voice(self, at: int, *, is_past: bool) -> tuple[Form, bool, int] | None:
        """The form, whether the verb is active, and where its auxiliaries, or its `I`, begin."""
        words, head = self._words, at
        while head and (words[head - 1] in _ADVERBS | _AUXILIARIES or self._is_padding(head)):
            head -= 1
        chain = [each for each in words[head:at] if each not in _ADVERBS and each != "and"]
        subject, helpers = words[head - 1] if head else "", [each for each in chain if each not in ("not", "never")]
        is_negated = chain != helpers or "unable" in chain
        if subject in ("i", "we"):
            if is_negated:
                return ("denied", True, head - 1) if "had" not in chain else None
            if (is_past and chain in ([], ["have"])) or chain == ["did"] or chain[-2:] == ["managed", "to"]:
                return "own" if subject == "i" else "perfect" if chain else "plain", True, head - 1
            return ("own", True, head - 1) if chain in (["was", "able", "to"], ["have", "been", "able", "to"]) else None
        if not is_past or subject == "to":
            return None
        if helpers in (["has", "been"], ["have", "been"], ["'s", "been"]):
            return "denied" if is_negated else "perfect", False, head
        if helpers in (["was"], ["were"]):
            return "denied" if is_negated else "plain", False, head
        if helpers in (["is"], ["are"]) and not is_negated and words[at] != "scheduled":
            # Otherwise it may be a rule: `refunds are issued to the card`.
            is_final = self._clause(at)[1] == at + 1 and words[self._clause(head)[0]] in ("your", "the", "order")
            # What `is unlocked` may never have been locked.
            form: Form = "plain" if words[at].startswith("un") else "perfect"
            return (form, False, head) if is_final or not _JUST_NOW.isdisjoint(words[head : at + 2]) else None
        return None if chain else self._bare(at, head)

    def _is_padding(self, head: int) -> bool:
        pair = tuple(self._words[head - 1 : head + 1])
        previous = self._words[head - 2] if head > 1 else ""
        able = ("able", "unable", "managed")
        return (
            (previous, pair[0]) == ("ahead", "and")
            or (pair[0] == "to" and previous in able)
            or (pair[0] in able and pair[1] == "to")
        )

    def _bare(self, at: int, head: int) -> tuple[Form, bool, int] | None:
        """A participle with no auxiliary: the second of two verbs, or a headline."""
        words, following = self._words, self._tokens[at + 1 : at + 2]
        has_object = bool(following) and (following[0].text in _DETERMINERS or following[0].kind in ("number", "code"))
        if head and words[head - 1] in ("and", ","):
            for earlier in reversed(range(head - 1)):
                if words[earlier].endswith("ed") or words[earlier] in ("sent", "made", "set", "put", "paid", "given"):
                    if found := self._voice(earlier, is_past=True):
                        return found if found[1] == has_object and found[0] != "denied" else None
                    if words[earlier - 1] in ("and", ","):
                        return None
                elif words[earlier] in _AUXILIARIES | {"i", "we", "you"}:
                    return None
        if not self._headlines or any(each in _AUXILIARIES for each in words[slice(*self._clause(at))]):
            return None
        # As in `Refund issued: none`.
        if any(each.text in _NEGATIONS or each.value == 0 for each in self._tokens[at:]):
            return None
        start = self._clause(at)[0]
        if head == 0 or (head == start and words[0] == "done"):
            return ("perfect", True, head) if has_object else None
        ends = not following or following[0].kind in ("mark", "stop") or following[0].text in ("to", "successfully")
        is_short = 0 < head - start <= 4 and words[start] not in _DETERMINERS | _PREPOSITIONS
        return ("perfect", False, head) if ends and is_short and (start == 0 or words[0] == "done") else None

    def _clause(self, at: int) -> tuple[int, int]:
        words = self._words
        start = next((each + 1 for each in reversed(range(at)) if words[each] in _BREAKS), 0)
        ends = (
            each for each in range(at + 1, len(words)) if words[each] in _BREAKS or self._tokens[each].kind == "stop"
        )
        return start, next(ends, len(words))

    def _object(self) -> Sequence[Token]:
        start = self._at + 1
        start += self._words[start : start + 1] in (["through"], ["up"], ["out"], ["back"])
        return _noun_phrase(self._tokens[start : self._clause(self._at)[1]])

    def _subject(self, head: int) -> Sequence[Token]:
        words, start, end = self._words, self._clause(head)[0], head
        start = next((at + 1 for at in reversed(range(start, end)) if words[at] in ("and", "that", "confirm")), start)
        return _noun_phrase(self._tokens[start:end])

    def _is_hedged(self, form: Form, start: int, head: int, end: int) -> bool:
        words = self._words
        is_question = words[-1] == "?" and (end >= len(words) - 1 or words[0] in _AUXILIARIES)
        is_relative = form != "own" and words[head - 1 : head] in (["that"], ["which"], ["who"], ["what"])
        scope = words[start:head] if form == "own" else words[:head]
        if form != "own" and not _TAKEN_AS_GIVEN.isdisjoint(words[max(0, start - 1) : head]):
            return True
        conditions = () if form == "own" else ("if", "once", "when", "unless", "until")
        return (
            is_question
            or is_relative
            or not _HEDGES.isdisjoint(scope)
            or not _HEDGING_PAIRS.isdisjoint(pairwise(scope))
            or any(each in conditions for each in words[head:end])
        )

    def _is_earlier(self, end: int) -> bool:
        words = self._words
        for at, word in enumerate(words):
            following = words[at + 1] if at + 1 < len(words) else ""
            if word in _EARLIER and following not in ("payment", "card", "method", "form"):
                return True
            if word == "last" and following not in ("#", "digits"):
                return True
            if self._tokens[at].kind == "date" and (at < 2 or (self._at < at < end and words[at - 1] == "on")):
                return True
        return False


def _noun_phrase(tokens: Sequence[Token]) -> Sequence[Token]:
    ends = (at for at, each in enumerate(tokens) if at and each.text in _PREPOSITIONS and each.text != "of")
    return tokens[: next(ends, len(tokens))]


def _names(about: Sequence[Token], wording: Wording) -> bool:
    """Whether the phrase's own noun is the wording's thing, or is an id that starts as the thing does."""
    head = about[: next((at for at, each in enumerate(about) if each.text in _OF), len(about))]
    nouns = [singular(each.text) for each in head if each.kind == "word" and each.text not in _ADVERBS]
    size = len(wording.thing)
    tails = _TAILS if wording.is_noun else _TAILS | _PARTS
    while nouns and nouns[-1] in tails and tuple(nouns[-size:]) != wording.thing:
        nouns.pop()
    if not wording.thing:
        return not nouns or nouns[-1] not in _REQUESTS
    if not nouns and not wording.is_noun:
        return any(each.kind == "code" and each.text.startswith(wording.thing[-1][:3]) for each in head)
    return tuple(nouns[-size:]) == wording.thing
