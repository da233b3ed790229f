"""Names that only free text has: capitalised words that nothing shows to be the application's own."""

import re
from collections.abc import Collection, Iterator

from thinkingbox.authoring.incidents.personal import capitalised
from thinkingbox.authoring.incidents.vocabulary import GENERIC, NOBODY, ORDINARY, folded, tokens_of
from thinkingbox.diff.dates import MONTH

_PROSE = re.compile(r"(?i)note|comment|body|message|descr|reason|memo|subject|summary|text|content|instruct|remark")
_LONGEST_LABEL = 6
_STARTS = re.compile(r"(?:^|[.!?:\n])\W*$")
_OF_A_THING = re.compile(r"(?i)\b(?:an?|the|my|our|your) $")
_IS_SOMEBODY = re.compile(r"['’]s | (?:will|said|says|called|asked|told|wants|lives|works|signed|and I)\b")
_ADDRESSED = re.compile(r"\b(?i:ask|call|tell|phone|remind|speak to|spoke (?:to|with)) ([A-Z][^\W\d_]+)")
_GERMAN = re.compile(r"(?i)\b(?:der|das|und|ich|nicht|bitte|meine?|ist|eine?|für)\b")
"""There every noun has a capital."""


class Strangers:
    def __init__(self) -> None:
        self.own: set[str] = set()
        """Words of the policy and of labels, such as products and statuses."""
        self.people: set[str] = set()
        """Those that more than a capital shows to be names."""
        self._seen: set[str] = set()
        self._small: set[str] = set()

    def read(self, text: str, field: str = "note") -> None:
        words = tokens_of(text)
        is_a_choice = "reason" in field.lower() and text.istitle()
        if len(words) <= _LONGEST_LABEL and (is_a_choice or not _PROSE.search(field)):
            self.spare(text)
        elif len(_GERMAN.findall(text)) < 2:
            self.people.update(folded(word) for word in _ADDRESSED.findall(text) if folded(word) not in ORDINARY)
            self._small.update(
                folded(word) for word in re.findall(r"(?<!\S)[^\W\d_]+(?![^\s.,!?])(?!\.\w)", text) if word.islower()
            )
            self._seen.update(folded(part) for word in _named_in(text) for part in tokens_of(word) if part.istitle())

    def spare(self, text: str) -> None:
        self.own.update(map(folded, tokens_of(text)))

    def is_somebody(self, word: str) -> bool:
        """Even in small letters."""
        return word in self.people and word not in self.own

    def names(self, terms: Collection[str]) -> set[str]:
        seen = self._seen - (self._small - self.people)
        return {each for each in seen - self.own - NOBODY - GENERIC if len(each) > 2 and each not in terms}


def _named_in(text: str) -> Iterator[str]:
    """Any word may open a sentence, so there it takes a surname or what follows to tell. `the Oak Desk` is nobody."""
    at = 0
    for run in capitalised(text):
        start = text.index(run, at)
        at, words = start + len(run), run.split()
        before = text[max(0, start - 8) : start]
        if _OF_A_THING.search(before) or _OF_A_THING.match(f"{words[0]} "):
            continue
        if _STARTS.search(before):
            is_named = len(words) > 1 or _IS_SOMEBODY.match(text, at)
            words = words if is_named and folded(words[0]) not in ORDINARY else words[1:]
        yield from (word for word in words if not re.fullmatch(MONTH, word, re.IGNORECASE))
