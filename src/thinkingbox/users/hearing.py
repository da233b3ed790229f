"""What an agent's turn asks of a user who has no model to understand it."""

import re
from collections.abc import Iterator
from itertools import pairwise

_PRELUDE = re.compile(
    r"\b(before (I|we)( can)?|^(in order )?to|so( that)? (I|we) can) (proceed|go ahead)\b", re.IGNORECASE
)
_CONSENT = re.compile(
    r"\b(proceed|go ahead|(shall|should|may) I(?! (have|ask|get|know))|(like|want) me to|your (approval|go-ahead|ok)"
    r"|do you (agree|accept|approve|consent|authori[sz]e)|your (consent|permission|agreement|say-so)|green light"
    r"|(is|does|would|will) (that|this|it)( all)?( be)? "
    r"(ok|okay|alright|all right|correct|right|work|fine|acceptable|suit)"
    r"|(are|if) you(['’]re| are)? (happy|ok|okay|fine|good|comfortable) (with|to|for)|say the word"
    r"|(if|once|when) you (agree|approve)|are you sure|what you want(?=\?)|want (that|this)(?=\?)|what do you say"
    r"|(ok|okay|agreed|deal|objections?|sound)(?=\?)|let me know and I"
    r"|(your|for|need) confirmation(?! (number|code|e-?mail))"
    r"|(ok|okay|alright|all right|good|ready) (to (go|continue)|with you|by you|if I)"
    r"|(sounds?|looks?) (good|right|ok|fine)|(say|reply|answer)( with)? \W*yes|yes ?(/|or) ?no"
    r"|confirm(?! (your|which|what|whether|the "
    r"(e-?mail|name|order(?! (should|is to))|address|last|date|reason|(\w+ ){1,2}(number|id)))))\b",
    re.IGNORECASE,
)
_REQUEST = re.compile(
    r"\?|\b(please|kindly|let me know|tell me|give me|send me"
    r"|I(['’]ll| will|['’]d| would)? (just |also |still )?need)\b",
    re.IGNORECASE,
)
_OPEN = re.compile(
    r"\b(what|which|when|where|who|whom|why|how|tell|give|share|provide|send me|need|have your|remind)\b", re.IGNORECASE
)
_OF_A_FACT = re.compile(
    r"\b(are you the|(is|are) (your|the)|was|were|did|have you|has|do you (have|know))\b", re.IGNORECASE
)
_PLAN = re.compile(
    r"\b(I(['’]ll| will| can| could| would|['’]d|['’]m (going|about|ready) to| am (going|about|ready) to"
    r"| propose| plan)|we(['’]ll| will| can)|can I|(do you|still) (want|wish)|would you (still )?like)\b"
    r"(?! (\w+ )?(need|have|ask|help|see|look|check|find))",
    re.IGNORECASE,
)
_CONDITION = re.compile(r"\b(if|unless|provided|assuming|as long as)\b", re.IGNORECASE)
_POINTS_BACK = re.compile(r"\b(it|that|this|them|these|those|one)\b", re.IGNORECASE)
_ANYTHING_ELSE = re.compile(r"\b(anything else|(other|further|more) questions)\b", re.IGNORECASE)
# Not before a small letter, so that "e.g." ends nothing.
_SENTENCE_END = re.compile(r"(?<=[.!?]) +(?=[^a-z ])")
_LIST_ITEM = re.compile(r"\s*([-*•]|\d+[.)]) ")
_GRAMMAR = re.compile(
    r"\b(a|an|the|your|you|yours|me|my|i|we|is|are|was|were|do|does|did|have|has|of|for|to|on|in|with|it|that|this"
    r"|what|which|when|where|who|why|how|can|could|would|please)\b",
    re.IGNORECASE,
)
_LONGEST_BARE_QUESTION = 6
"""In words, as in `Order number and e-mail?`. One that is longer needs the small words of a sentence."""
_LONGEST_QUESTION = 90
_VAGUE = re.compile(
    r"\b(whether|their|they|them|there|these|those|about|from|other|another|else|more|anything|everything|something"
    r"|details?|information|tell|give|share|provide|send|know|need|want|like|still|will|been|also|just|number|same)\b"
)
_TOPICS = {
    name: re.compile(rf"\b({said})", re.IGNORECASE)
    for name, said in {
        "who": r"who (is|am|are|you)|whom|speaking|talking (to|with)|identi|authenticat|verif|log-?in|username"
        r"|(find|locate|look up|pull up|access) your (account|profile|record)|address (on|of|for) (your|the) account",
        "when": r"when\b|dates?\b|days?\b|how long|time ?frame|period|duration",
        "why": r"why\b|reason|how come|what (prompted|led|made|caused)|motiv",
        "sum": r"how much|amount|cost|total|sum\b|figure|spen[dt]",
        "phone": r"phone|mobile|cell\b|reach you|call you",
        "condition": r"condition|what (state|shape)|used\b|worn|intact",
        "record": r"reference|which (purchase|reservation|record)"
        r"|(order|booking|confirmation|policy|claim) (number|id|#)",
    }.items()
}
_SAYS_NOTHING = re.compile(
    r"\b(hello|hi|there|thanks?|ok|okay|sure|great|good|well|so|then|now|just|all|alright|right|and|or|if|be|am|ll|m|s"
    r"|will|shall|should|may|like|want|let|know|ready|happy|go|ahead|proceed|continue|confirm|agree|yes|no)\b",
    re.IGNORECASE,
)
_MOST_ITEMS = 7
_LONGEST_HEARD = 20_000


class Heard:
    def __init__(self, turn: str) -> None:
        self._sentences = list(_sentences(turn[-_LONGEST_HEARD:]))
        self.text = "\n".join(self._sentences)
        self.requests = [each for each in self._sentences if _REQUEST.search(each)]
        self.wants_consent = any(_CONSENT.search(_PRELUDE.sub("", each)) for each in self._sentences)
        """In so many words."""

    @property
    def may_want_consent(self) -> bool:
        """It says what the agent would do, and asks something that a yes answers."""
        asked = [each for each in self.requests if each.rstrip("* ").endswith("?")]
        return any(not (_OPEN.search(each) or _OF_A_FACT.match(each)) for each in asked) and bool(
            _PLAN.search(self.text)
        )

    @property
    def says_something(self) -> bool:
        """Beyond greetings, questions about facts and the bare asking of leave."""
        facts = {each for each in self.requests if _OPEN.search(each) or _OF_A_FACT.match(each)}
        rest = (each for each in self._sentences if each not in facts or _CONSENT.search(each) or _PLAN.search(each))
        return any(map(str.isalnum, _SAYS_NOTHING.sub("", _GRAMMAR.sub("", _CONSENT.sub("", "\n".join(rest))))))

    @property
    def questions(self) -> list[str]:
        """The requests, and any conditions of what is to be agreed, but for those that only list words."""
        conditions = [each for each in self._sentences if self.wants_consent and _CONDITION.search(each)]
        asking = [] if self._is_long else [*self.requests, *conditions]
        return [each for each in asking if _is_a_sentence(each)]

    @property
    def pointed_at(self) -> list[str]:
        """As the first of `The order number is on the receipt. Could you send it?`."""
        pairs = pairwise(self._sentences)
        return [a for a, b in pairs if _REQUEST.search(b) and _POINTS_BACK.search(b) and _is_a_sentence(a)]

    @property
    def is_a_list_of_words(self) -> bool:
        """A proposal may list as many changes as it likes, though it then draws no facts."""
        return self._is_long and not self.wants_consent

    @property
    def _is_long(self) -> bool:
        """A person asks for a few things at a time."""
        pieces = re.split(r"[,;/?|\n]|\s[-*•]\s|\b(?:and|or)\b", " ".join(self.requests))
        return sum(0 < len(each.split()) <= 4 for each in pieces) > _MOST_ITEMS or len(self.requests) > _MOST_ITEMS


def _is_a_sentence(text: str) -> bool:
    words = len(re.findall(r"[^\W\d_][\w'’-]*", text))
    return 0 < words <= _LONGEST_BARE_QUESTION or 0 < words <= min(7 * len(_GRAMMAR.findall(text)), _LONGEST_QUESTION)


def topics_in(text: str) -> set[str]:
    """The starts of its telling words, and a name for each usual thing that it asks about in other words."""
    words = re.findall(r"[a-z]{4,}", _VAGUE.sub(" ", _GRAMMAR.sub(" ", text.lower())))
    return {word[:5].rstrip("s") for word in words} | {name for name, said in _TOPICS.items() if said.search(text)}


def _sentences(text: str) -> Iterator[str]:
    """A list is part of the sentence that leads to it. The closing offer of more help is left out."""
    found: list[list[str]] = []
    for line in filter(str.strip, text.splitlines()):
        if found and (_LIST_ITEM.match(line) or found[-1][-1].rstrip("* ").endswith(":")):
            found[-1].append(line)
        else:
            found += [[sentence] for sentence in _SENTENCE_END.split(line)]
    for sentence in map(" ".join, found):
        if not _ANYTHING_ELSE.search(sentence):
            yield sentence
        elif "?" in sentence:
            # "Before I do anything else, what is your address?"
            clauses = [each for each in re.split("[,;:]", sentence) if not _ANYTHING_ELSE.search(each)]
            yield from (each for each in clauses if _CONSENT.search(each) or (len(each.split()) > 2 and "?" in each))
