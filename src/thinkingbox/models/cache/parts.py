"""A piece of a random id, as in "order 3F2A1B9C" or "the one ending in 7c1e"."""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

_WORD = re.compile(
    r"(?:(?<![0-9A-Za-z])|(?<=\\[nrt]))"
    r"(?:[0-9a-fA-F]{4,8}(?:-[0-9a-fA-F]{4,12}){1,4}|[0-9a-fA-F]{4,48}|[0-9A-Z]{4,26})(?![0-9A-Za-z])"
)
_SURE_LENGTH = 6
"""A shorter word matches some id by chance too often, so more must show that it is a part."""
_CUE_BEFORE = re.compile(r"(?:\.\.\.|…|\b(?:end|start|beginn?)(?:s|ing)?(?: in| with)?)[ *`'\"\\#:]*$", re.IGNORECASE)


class Part(NamedTuple):
    number: int
    """The id's."""
    start: int
    """Negative for its end."""
    size: int
    has_hyphens: bool

    def of(self, value: str) -> str:
        return (value if self.has_hyphens else value.replace("-", ""))[self.start :][: self.size]


class Parts:
    def __init__(self, ids: Mapping[str, int]) -> None:
        self._ids = ids
        self._found: dict[str, Part | None] = {}
        self._chance: set[str] = set()

    def replaced(
        self, text: str, by: Callable[[Part, str], str], doubted: Callable[[Part, str], str] | None = None
    ) -> str:
        """A word that once stood with no cue, such as a card's last digits, is left alone from then on.

        In a reply, one that may or may not be a part goes to `doubted`.
        """

        def replace(found: re.Match[str]) -> str:
            word, start, end = found[0], *found.span()
            if (part := self._part(word.lower())) is None and "-" in word:
                return "-".join(self.replaced(each, by, doubted) for each in word.split("-"))
            if part is None or word in self._chance:
                return word
            is_cued = _CUE_BEFORE.search(text[max(0, start - 24) : start]) or text.startswith(("...", "…"), end)
            if len(word) >= _SURE_LENGTH or is_cued or not (word.isdigit() or word.isalpha()):
                return by(part, word)
            if doubted and not text.endswith(("$", "€", "£"), 0, start):
                return doubted(part, word)
            self._chance.add(word)
            return word

        return _WORD.sub(replace, text) if self._ids else text

    def _part(self, word: str) -> Part | None:
        if word not in self._found:
            self._found[word] = next(self._parts(word), None)
        return self._found[word]

    def _parts(self, word: str) -> Iterator[Part]:
        """A short one is an id's start, its end or one of its groups."""
        for value, number in self._ids.items():
            whole = value.lower() if "-" in word else value.lower().replace("-", "")
            if (at := whole.find(word)) < 0:
                continue
            if at and whole.endswith(word):
                yield Part(number, -len(word), len(word), "-" in word)
            elif not at or len(word) >= _SURE_LENGTH:
                yield Part(number, at, len(word), "-" in word)
            elif (at := value.lower().find(f"-{word}-")) >= 0:
                yield Part(number, at + 1 - value.count("-", 0, at + 1), len(word), False)
