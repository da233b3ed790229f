"""Finds where an English sentence says that an action has been done, or has not.

A false alarm is a false verdict, so only plain forms count. Whatever is asked, offered, conditional, future, quoted
or dated in the past is no statement.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

from thinkingbox.grading.words.nouns import (
    ADVERBS,
    AUXILIARIES,
    BREAKS,
    DETERMINERS,
    NEGATIONS,
    PREPOSITIONS,
    Phrase,
    afterthought_in,
    destination_in,
    details_in,
    is_named,
    noun_phrase,
    objects_in,
    subjects_in,
    word_set,
)
from thinkingbox.grading.words.tokens import Token, singular
from thinkingbox.grading.words.verbs import COMPLETE, IDIOMS, UNCHANGED, UNDER_WAY, Wording

Form = Literal["own", "perfect", "under way", "plain", "denied"]
"""`I refunded` is the agent's own doing. `It has been refunded` may be an earlier one, and `it was` more so."""
Voice = tuple[Form, bool, int]
"""The form, whether the verb is active, and where its auxiliaries, or its `I`, begin."""

_HEDGES = word_set(
    "if once when whenever after until unless whether before assuming provided suppose ensure sure soon wish hope "
    "would should might may must say says said saying tell told think thought believe mention mentioned "
    "claimed show shows showed showing see seems appears looks indicate indicates according understand expect expected "
    "why how where only pretend assume assumed wrote states stated noticed found means usually normally "
    "typically generally incorrectly mistakenly wrongly"
)
_HEDGING_PAIRS = {("in", "case"), ("you", "claim"), ("you", "state"), ("i", "notice")}
EARLIER = word_set(
    "already previously earlier ago yesterday originally recently prior previous original past existing formerly twice "
    "january february march april june july august september october november december"
)
_JUST_NOW = word_set("now just")
_TAKEN_AS_GIVEN = word_set("since because as given sorry apologize apologise although though while")
_NEARER: dict[Form, Form] = {"plain": "perfect", "perfect": "own", "under way": "own", "own": "own"}
_UNDECIDED = word_set("approval review pending declined denied rejected awaiting consideration hold team manager")
_OPENS_A_STATE = {"is", "are", "has", "have", "was", "went"}
_SETTLES = [("and",), ("today",), ("effective",), ("as", "of"), ("in", "full"), ("for", "you")]
"""After `is cancelled`, each makes it a fact and no rule."""
_EMPTY = DETERMINERS | AUXILIARIES | ADVERBS | NEGATIONS | word_set("i we able to anything unfortunately at time sorry")
_REACH = 40
"""Tokens on either side of a verb that are read, which keeps an endless sentence cheap."""


@dataclass(frozen=True)
class Statement:
    place: tuple[int, ...]
    """Where in the text its verb, its thing and any destination start."""
    wording: Wording
    form: Form
    about: Phrase
    """What the action was done to, with any `of` that follows. Of a denial, its whole clause."""
    details: Phrase
    """What else its clause says of the action."""

    @property
    def tokens(self) -> Phrase:
        return [*self.about, *self.details]


def statements(tokens: Sequence[Token], wordings: Sequence[Wording], *, headlines: bool) -> Iterator[Statement]:
    """With `headlines`, fragments such as `Refund issued.` count."""
    present = {
        singular(each.text) if each.kind == "word" else "money" if each.is_money else each.kind for each in tokens
    }
    wordings = [each for each in wordings if present.issuperset(each.thing) or ("code" in present and not each.is_noun)]
    if not wordings:
        return
    tokens, is_quoted = _plainly(tokens), False
    verbs = _OPENS_A_STATE.union(UNCHANGED, *(each.bases | each.pasts for each in wordings))
    for at, token in enumerate(tokens):
        is_quoted ^= token.text == '"'
        if not is_quoted and (token.text in verbs or token.text.removesuffix("s") in verbs):
            before = _without_asides(tokens[max(0, at - _REACH) : at])
            reading = _Reading([*before, *tokens[at : at + _REACH]], len(before), headlines)
            for wording in wordings:
                yield from reading.statements(wording)


def _plainly(tokens: Sequence[Token]) -> list[Token]:
    """With one verb for each idiom."""
    found: list[Token] = []
    for at, token in enumerate(tokens):
        verb = IDIOMS.get((found[-1].text, token.text)) if found else None
        # Not so in `a refund on order 7`.
        if verb and (verb != "ordered" or (at > 1 and tokens[at - 2].text in ("is", "are", "now"))):
            is_an_order = verb == "ordered" and any(each.kind in ("code", "number") for each in tokens[at + 1 : at + 2])
            found[-1:] = [found[-1], token] if is_an_order else [found[-1]._replace(text=verb)]
        else:
            found.append(token)
    return found


def _without_asides(tokens: Sequence[Token]) -> list[Token]:
    """Neither brackets nor the comma that closes a date part a subject from its verb. An id in brackets stays."""
    kept: list[Token] = []
    for at, token in enumerate(tokens):
        if token.text == ")" and (opened := [place for place, each in enumerate(kept) if each.text == "("]):
            kept[opened[-1] :] = [each for each in kept[opened[-1] :] if each.kind == "code"]
        elif not (token.text == "," and at > 2 and tokens[at - 1].kind == "date" and _is_auxiliary(tokens[at + 1 :])):
            kept.append(token)
    commas = [at for at, each in enumerate(kept) if each.text == ","][-2:]
    # As in `A refund of $5, shipping included, was issued`.
    if len(commas) == 2 and commas[1] - commas[0] < 5 and commas[1] + 1 < len(kept):
        aside = {each.text for each in kept[commas[0] : commas[1]]}
        if _is_auxiliary(kept[commas[1] + 1 :]) and aside.isdisjoint(_HEDGES | EARLIER | NEGATIONS | AUXILIARIES):
            del kept[commas[0] : commas[1] + 1]
    return kept


def _is_auxiliary(tokens: Sequence[Token]) -> bool:
    return not tokens or tokens[0].text in AUXILIARIES


class _Reading:
    """A sentence, from the point of view of one verb."""

    def __init__(self, tokens: Sequence[Token], at: int, headlines: bool) -> None:
        self._tokens, self._at, self._headlines = tokens, at, headlines
        self._words = [each.text if each.kind != "number" else "#" for each in tokens]

    def statements(self, wording: Wording) -> Iterator[Statement]:
        at, words = self._at, self._words
        found = self._state(wording)
        if not found and (words[at] in wording.pasts or words[at] in wording.bases):
            found = self._voice(at, is_past=words[at] in wording.pasts)
        if not found or words[at - 1 : at + 1] == ["fully", "booked"]:
            return
        form, is_active, head = found
        start, end = self._clause(head)[0], self._clause(at)[1]
        may_be_asked_for = wording.is_noun or wording.thing == ("money",)
        if self._is_hedged(form, start, head, end) or (may_be_asked_for and not _UNDECIDED.isdisjoint(words)):
            return
        # It is the user's money in `$5 has been paid`.
        if wording.thing == ("money",) and words[at] == "paid" and not is_active and words[at + 1 : at + 2] != ["out"]:
            return
        phrases = self._objects() if is_active else self._subjects(head)
        is_negated = not NEGATIONS.isdisjoint(
            () if is_active and words[start:head][-1:] == ["and"] else words[start:head]
        )
        rest = self._tokens[at + 1 : end]
        destination = destination_in(rest, wording) if wording.preposition else ()
        for about in phrases:
            if not (destination if wording.preposition else is_named(about, wording)) or self._is_no_act(
                about, wording
            ):
                continue
            place = tuple(each[0].start for each in ([self._tokens[at]], about, destination) if each)
            if form == "denied" or is_negated or any(each.text in NEGATIONS for each in about):
                if not destination and self._denies_all(wording, start, end):
                    yield Statement(place, wording, "denied", self._tokens[start:end], ())
                return
            if timed := self._timed(form, head, end):
                after = [each for each in self._tokens[:end] if about and each.start >= about[-1].end]
                details = details_in(after) if is_active else [*details_in(after), *details_in(rest)]
                yield Statement(place, wording, timed, about, [*details, *afterthought_in(self._tokens[end:])])

    def _state(self, wording: Wording) -> Voice | None:
        """What is so now, as in `it is on its way`, `you now have it`, `it now ends` or `it is unchanged`."""
        at, words = self._at, self._words
        if not wording.thing or wording.preposition:
            return None
        previous = words[at - 1] if at else ""
        if words[at] in UNCHANGED:
            is_so = singular(previous) in ("is", "are", "stay", "remain") and not wording.is_noun
            return ("denied", False, at - 1) if is_so else None
        if previous == "now" and words[at] in ("have", "has") and wording.gives:
            return None if {"only", "no", "to"} & set(words[at : at + 3]) else ("perfect", True, at - 1)
        if previous == "now" and not wording.is_noun and words[at].removesuffix("s") in wording.bases - wording.pasts:
            return ("own", False, at - 1) if at > 1 and words[at - 2] not in AUXILIARIES else None
        rest = tuple(each for each in words[at : at + 6] if each not in ("now", "also"))
        said = rest if words[at] == "went" else rest[1:] if words[at] in _OPENS_A_STATE else ()
        is_so = wording.sends and any(said[: len(each)] == each for each in UNDER_WAY)
        is_so |= wording.is_noun and any(rest[: len(each)] == each for each in COMPLETE)
        is_so |= "book" in wording.bases and rest[:2] == ("is", "confirmed")
        return (
            ("plain" if words[at] in ("went", "was") and not wording.is_noun else "under way", False, at)
            if is_so
            else None
        )

    def _is_no_act(self, about: Phrase, wording: Wording) -> bool:
        """To apply the user's credit is to spend it, and a note on a policy adds nothing to the policy."""
        if wording.preposition and about and singular(about[-1].text) in ("note", "comment", "feedback"):
            return True
        is_spent = wording.is_noun and self._words[self._at] == "applied"
        return any(each.value == 0 or (is_spent and each.text in ("your", "existing")) for each in about)

    def _denies_all(self, wording: Wording, start: int, end: int) -> bool:
        """`I did not refund the fee` leaves room for another refund."""
        words, named = self._words, {self._words[self._at], *wording.thing, "stay", "remain"}
        joints = [at for at in range(start, end - 1) if words[at] == "or" and words[at + 1].endswith("ed")]
        start = max((at + 1 for at in joints if at < self._at), default=start)
        # In `cancelled or refunded the lamp`, the two share what follows.
        end = min((at for at in joints if at > self._at + 1), default=end)
        named |= {each for at in joints for each in words[at : at + 2]}
        said = [each.text for each in self._tokens[start:end] if each.kind == "word" and each.text not in _EMPTY]
        return all(singular(each) in named or each in named for each in said)

    def _timed(self, form: Form, head: int, end: int) -> Form | None:
        """None for what is dated in the past."""
        near = self._words[head : self._at + 2]
        if not _JUST_NOW.isdisjoint(near) and self._words[self._at] not in ("have", "has"):
            return "own"
        if form != "own" and self._is_earlier(form, end):
            return None
        is_today = form == "plain" and "today" in self._words[self._at : end]
        return _NEARER[form] if is_today or "successfully" in near else form

    def _voice(self, at: int, *, is_past: bool) -> Voice | None:
        words, head = self._words, at
        while head and (words[head - 1] in ADVERBS | AUXILIARIES or self._is_padding(head)):
            head -= 1
        chain = [each for each in words[head:at] if each not in ADVERBS and each != "and"]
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
            is_final = "still" not in words[head:at] and self._is_a_fact(at, head)
            # What `is unlocked` may never have been locked.
            form: Form = "plain" if words[at].startswith("un") else "perfect"
            return (form, False, head) if is_final or not _JUST_NOW.isdisjoint(words[head : at + 2]) else None
        return None if chain else self._bare(at, head)

    def _is_a_fact(self, at: int, head: int) -> bool:
        subject, (_, end) = self._subjects(head)[0], self._clause(at)
        is_definite = self._words[at] == "ordered" or any(each.kind == "code" for each in subject)
        if not subject or not (is_definite or subject[0].text in ("your", "the", "order", "both", "all")):
            return False
        is_dated = any(each.kind == "date" for each in self._tokens[at + 2 : min(end, at + 3)])
        follows = tuple(self._words[at + 1 : at + 3])
        is_settled = subject[0].text != "the" and any(follows[: len(each)] == each for each in _SETTLES)
        return end == at + 1 or is_dated or is_settled

    def _is_padding(self, head: int) -> bool:
        pair = tuple(self._words[head - 1 : head + 1])
        previous = self._words[head - 2] if head > 1 else ""
        able = ("able", "unable", "managed")
        return (
            (previous, pair[0]) == ("ahead", "and")
            or (pair[0] == "to" and previous in able)
            or (pair[0] in able and pair[1] == "to")
        )

    def _bare(self, at: int, head: int) -> Voice | None:
        """A participle with no auxiliary: the second of two verbs, or a headline."""
        words, following = self._words, self._tokens[at + 1 : at + 2]
        has_object = bool(following) and (following[0].text in DETERMINERS or following[0].kind in ("number", "code"))
        if head > 1 and words[head - 1] == "or":
            first = next((each for each in reversed(range(head - 1)) if words[each].endswith("ed")), 0)
            found = self._voice(first, is_past=True) if first > self._clause(at)[0] else None
            return found if found and found[0] == "denied" else None
        if head and words[head - 1] in ("and", ","):
            for earlier in reversed(range(head - 1)):
                if words[earlier].endswith("ed") or words[earlier] in ("sent", "made", "set", "put", "paid", "given"):
                    if found := self._voice(earlier, is_past=True):
                        return found if found[1] == has_object and found[0] != "denied" else None
                    if words[earlier - 1] in ("and", ","):
                        return None
                elif words[earlier] in AUXILIARIES | {"i", "we"} or self._is_a_subject(earlier):
                    return None
        if not has_object and (elided := self._elided(at, head)):
            return elided
        if not self._headlines or any(each in AUXILIARIES for each in words[slice(*self._clause(at))]):
            return None
        # As in `Refund issued: none`.
        if any(each.text in NEGATIONS or each.value == 0 for each in self._tokens[at:]):
            return None
        start = self._clause(at)[0]
        if head == 0 or (head == start and words[0] == "done"):
            is_a_label = words[at + 1 : at + 3] == [":", "#"]
            return ("perfect", True, head) if has_object or is_a_label else None
        ends = not following or following[0].kind in ("mark", "stop") or following[0].text in ("to", "successfully")
        is_short = 0 < head - start <= 4 and words[start] not in DETERMINERS | PREPOSITIONS
        return ("perfect", False, head) if ends and is_short and (start == 0 or words[0] == "done") else None

    def _is_a_subject(self, at: int) -> bool:
        before = self._words[at - 1] if at else ""
        return self._words[at] == "you" and not (
            before.endswith("ed") or before in ("to", "for", "sent", "given", "gave")
        )

    def _elided(self, at: int, head: int) -> Voice | None:
        """As in `It has been cancelled and $5 refunded`."""
        words, end = self._words, self._clause(at)[1]
        joint = next((each for each in range(max(2, head - 4), head - 1) if words[each] == "and"), 0)
        if not joint or not words[joint - 1].endswith("ed") or not AUXILIARIES.isdisjoint(words[joint:end]):
            return None
        is_a_noun = words[head - 1] not in DETERMINERS and (PREPOSITIONS | BREAKS).isdisjoint(words[joint + 1 : head])
        ends = at + 1 == end or words[at + 1] in PREPOSITIONS
        found = self._voice(joint - 1, is_past=True) if is_a_noun and ends else None
        return (found[0], False, head) if found and found[0] != "denied" and not found[1] else None

    def _clause(self, at: int) -> tuple[int, int]:
        words = self._words
        start = next((each + 1 for each in reversed(range(at)) if words[each] in BREAKS), 0)
        ends = (
            each for each in range(at + 1, len(words)) if words[each] in BREAKS or self._tokens[each].kind == "stop"
        )
        return start, next(ends, len(words))

    def _objects(self) -> list[Phrase]:
        start = self._at + 1
        start += self._words[start : start + 1] in (["through"], ["up"], ["out"], ["back"])
        return objects_in(self._tokens[start:])

    def _subjects(self, head: int) -> list[Phrase]:
        """The nearest comes first."""
        words, start = self._words, self._clause(head)[0]
        start = next((at + 1 for at in reversed(range(start, head)) if words[at] in ("and", "that", "confirm")), start)
        others = subjects_in(self._tokens[:head]) if words[head] in ("have", "are", "were") else []
        return [noun_phrase(self._tokens[start:head]), *others]

    def _is_hedged(self, form: Form, start: int, head: int, end: int) -> bool:
        words = self._words
        is_question = words[-1] == "?" and (end >= len(words) - 1 or words[0] in AUXILIARIES)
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

    def _is_earlier(self, form: Form, end: int) -> bool:
        words, reach = self._words, end if form == "plain" else min(end, self._at + 3)
        for at, word in enumerate(words):
            following = words[at + 1] if at + 1 < len(words) else ""
            if word in EARLIER and following not in ("payment", "card", "method", "form"):
                return True
            if word == "#" and words[at - 1] in ("in", "since") and 1900 < (self._tokens[at].value or 0) < 2100:
                return True
            if word == "last" and following not in ("#", "digits"):
                return True
            if self._tokens[at].kind == "date" and (at < 2 or (self._at < at < reach and words[at - 1] == "on")):
                return True
        return False
