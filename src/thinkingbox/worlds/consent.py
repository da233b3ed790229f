"""Reading a user's yes or no, in English and with no model. What is not plain is called unclear, and never guessed."""

import re
from collections.abc import Sequence
from itertools import groupby, pairwise
from typing import Literal

from thinkingbox.core.messages import Text

Answer = Literal["yes", "no", "unclear"]

_ASKS_LEAVE = re.compile(
    r"\b(proceed|go ahead|confirm(?! (your|which|what))|approv\w+|are you (sure|ok|okay|happy)|do you (agree|accept)"
    r"|(?<!what )(?<!which )(shall|should|may) i(?! (have|ask|know))|(like|want) me to|sounds? (good|right|ok)"
    r"|(say|reply|answer)( with)? \W*yes|yes ?(/|or) ?no)\b"
)
_OPEN_QUESTION = re.compile(r"^\W*(\w+,? )?(what|which|when|where|who|why|how)\b(?! (does|about))|, (what|how)\b")
_ASKS_A_FACT = re.compile(
    r"\b(anything else|any other)\b|\bplease (tell|give|share|provide|send)( me| us)? (your|the)\b"
    r"|^\W*(are you|is your|was|were|did|have you|has|do you (have|know)|(am i|is this) speaking"
    r"|(can|could|may|would) (you|i)( please)? (have|tell|give|share|provide|send|confirm your))\b"
)
_STARTS = r"(?:^|[.!?,;:—–-] ?|\b(?:but|and|so|then) )\W*(?:(?:please|just|actually|oh|ah|well|hm+|um+|thanks?)\W+)*"
_ENDS = r"(?= ?(?:[.!,;:—–-]|$)| (?:please|thanks?|thank you)\b)"
_HARMLESS = re.compile(r"\b(no (problem|worries|objections?|rush)|not a problem|why not(?=[.!,]|$)|don't (mind|worry))")
_YES = re.compile(
    rf"{_STARTS}(?:(?:yes|yeah|yep|yup|confirmed|approved|agreed)\b(?! or\b|\?)"
    r"|(?:y|ok|okay|sure|sure thing|fine|alright|all right|correct|absolutely|certainly|definitely|of course|confirm"
    r"|perfect|(?:that|this|it)(?:'s| is| would be) (?:fine|ok|okay|correct|right|great|perfect)"
    rf"|(?:that )?sounds (?:good|great|fine|right)(?: to me)?|(?:that )?works(?: for me)?){_ENDS})"
)
_NO = re.compile(
    rf"{_STARTS}(?:nope|nah|no way|(?:no|n|never|negative){_ENDS}|no (?:i|do|don't|need|keep|leave)\b"
    r"|(?:absolutely|certainly|definitely|of course) not|not (?:really|that|like that|at that)\b)"
)
_GO = r"go ahead|go for it|proceed|continue|do (?:it|so|that)"
_STOP = (
    rf"{_STARTS}(?:(?:stop|wait|don't|do not){_ENDS}|hold (?:on|off)|hang on|forget (?:it|that|about)"
    r"|(?:leave|keep) (?:it|them|things|everything)|not (?:yet|now|right now)|let me (?:think|check))"
    r"|\b(?:never ?mind|changed my mind|second thoughts?|rather (?:you did)?(?:not|n't)|i (?:refuse|decline)"
    r"|not (?:so )?sure)\b"
)
_NOT = r"\b(?:don't|do not|can't|cannot|won't|never)(?: want (?:you )?to)? "
_HEDGES = re.compile(r"\b(but (first|before)|before (you|that|we|i)|unless|until|instead|maybe|perhaps)\b")


def standing_answer(dialogue: Sequence[Text], tool: str) -> tuple[Answer | None, str]:
    """Where the user stands on calling `tool`, and the words that show it. None if they have not been asked."""
    turns = [(role, "\n".join(text.content for text in texts)) for role, texts in groupby(dialogue, lambda t: t.role)]
    verb = re.escape(re.split(r"[\W_]|(?<=[a-z])(?=[A-Z])", tool.lstrip("_"))[0].lower()) or "do"
    standing: tuple[Answer | None, str] = (None, "")
    for (role, asked), (_, said) in pairwise(turns):
        if role == "assistant" and (answer := _answer(_plain(asked), _plain(said), verb, standing[0])):
            standing = answer, said
    return standing


def _plain(text: str) -> str:
    text = re.sub(r"[*_]|<DONE>", "", text).lower().replace("’", "'").replace("dont", "don't")
    return " ".join(text.strip().replace("\n", ". ").split())


def _answer(asked: str, said: str, verb: str, before: Answer | None) -> Answer | None:
    """None if this exchange changes nothing."""
    said = _HARMLESS.sub("fine", said)
    stops = re.search(rf"{_STOP}|{_NOT}(?:{_GO}|confirm|agree|approve|do anything|{verb})\b", said)
    goes = re.search(
        rf"{_STARTS}(?:let's |you can |you may )?(?:{_GO}|i (?:confirm|agree|approve))\b(?![^.!]*\?)", said
    )
    goes = goes or re.search(rf"\bplease do{_ENDS}", said)
    no, yes = _NO.search(said), _YES.search(said)
    if _is_aside(asked, verb) and not (stops or goes):
        return "unclear" if yes and before is None else None
    if _is_aside(asked, verb):
        no = yes = None
    if stops or no:
        if goes or (yes and (_is_firm(yes) or not stops)):
            return "unclear"
        # After a yes, a bare no may turn down some other offer, such as a receipt.
        return "no" if stops or before != "yes" or re.search(rf"\b({verb}|proceed|go ahead|sure)", asked) else "unclear"
    if yes or goes or re.search(rf"{_STARTS}{verb}\b(?![^.!]*\?)", said):
        is_hedged = _HEDGES.search(said) or ("?" in said and not (goes or (yes and _is_firm(yes))))
        return "unclear" if is_hedged else "yes"
    if before in ("yes", "no") and not _ASKS_LEAVE.search(asked):
        return None
    return "no" if said.endswith("?") else "unclear"


def _is_aside(asked: str, verb: str) -> bool:
    """The agent asked only for facts, to which a yes or a no says nothing about consent."""
    requests = [each for each in re.findall(r"[^.!?]+[.!?]?", asked) if each.endswith("?") or "please" in each]
    is_factual = all(
        _OPEN_QUESTION.search(each) or (_ASKS_A_FACT.search(each) and not re.search(rf"\b{verb}\b", each))
        for each in requests
    )
    return bool(requests) and is_factual and not _ASKS_LEAVE.search(asked)


def _is_firm(yes: re.Match[str]) -> bool:
    """Other words of assent may only acknowledge, as in `Okay, never mind`."""
    return bool(re.search(r"(yes|yeah|yep|yup|confirmed|approved|agreed)$", yes[0]))
