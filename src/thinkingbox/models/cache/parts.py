"""The start or the end of a random id, as in "order 3F2A1B9C" or "the one ending in 7c1e"."""

import re
from collections.abc import Callable, Mapping
from typing import NamedTuple

_WORD = re.compile(
    r"(?:(?<![0-9A-Za-z])|(?<=\\[nrt]))"
    r"(?:[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){1,3}(?:-[0-9a-fA-F]{12})?|[0-9a-fA-F]{4,48}|[0-9A-Z]{4,26})(?![0-9A-Za-z])"
)
_SURE_LENGTH = 6
"""A shorter word matches some id by chance too often, so the text must also say that it is a part."""
_CUE_BEFORE = re.compile(r"(?:\.\.\.|…|\b(?:end|start|beginn?)(?:s|ing)?(?: in| with)?)[ *`'\"\\#:]*$", re.IGNORECASE)


class Part(NamedTuple):
    number: int
    """The id's."""
    size: int
    """Negative for its end."""
    has_hyphens: bool

    def of(self, value: str) -> str:
        value = value if self.has_hyphens else value.replace("-", "")
        return value[: self.size] if self.size > 0 else value[self.size :]


class Parts:
    def __init__(self, ids: Mapping[str, int]) -> None:
        self._ids = ids
        self._found: dict[str, Part | None] = {}
        self._chance: set[str] = set()

    def replaced(self, text: str, by: Callable[[Part, str], str]) -> str:
        """A word that once stood with no cue, such as a card's last digits, is left alone from then on."""

        def replace(found: re.Match[str]) -> str:
            word, start, end = found[0], *found.span()
            if (part := self._part(word.lower())) is None or word in self._chance:
                return word
            is_cued = _CUE_BEFORE.search(text[max(0, start - 24) : start]) or text.startswith(("...", "…"), end)
            if len(word) < _SURE_LENGTH and not is_cued:
                self._chance.add(word)
                return word
            return by(part, word)

        return _WORD.sub(replace, text) if self._ids else text

    def _part(self, word: str) -> Part | None:
        if word not in self._found:
            sizes = (len(word), -len(word))
            parts = ((Part(n, size, "-" in word), value) for value, n in self._ids.items() for size in sizes)
            self._found[word] = next((part for part, value in parts if part.of(value).lower() == word), None)
        return self._found[word]
