"""Whether a text holds a stored value, whatever its case, spacing and punctuation."""

import re
import unicodedata
from collections.abc import Iterable
from typing import Any

_PIECE = re.compile(r"\d|[^\W\d_]+")
_TIME = re.compile(r"\d{4}-\d\d-\d\d([T ].*)?|\d\d?:\d\d(:\d\d)?")
_NAME = re.compile(r"[A-Z][^\W\d]+([ '’-]+[A-Z][^\W\d]*)+")
_PUNCTUATION = {code: None for code in range(1, 128) if not chr(code).isalnum()}
_FEWEST_CHARACTERS = 5
_SHORTEST_SPACED = 7
"""A number with fewer digits is said whole. Broken up, they would be found in amounts and dates."""


class Mentions:
    """Digits are compared one by one, so that `(857) 555-0199` is `8575550199`, but never from within a number."""

    def __init__(self, text: str) -> None:
        self._text = unicodedata.normalize("NFKC", text).casefold()
        self._pieces = f" {' '.join(_PIECE.findall(self._text))} "

    def __contains__(self, value: Any) -> bool:
        written = unicodedata.normalize("NFKC", str(value)).casefold()
        pieces = _PIECE.findall(written)
        if not pieces or f" {' '.join(pieces)} " not in self._pieces:
            return False
        if written.isdigit() and len(written) < _SHORTEST_SPACED:
            return bool(re.search(rf"(?<![\d$€£])(?<!\d[.,/:-]){written}(?![.,/:-]?\d)", self._text))
        before, after = (r"(?<!\d)" if pieces[0].isdigit() else r"(?<![^\W_])"), r"(?![^\W_])"
        # An address that merely ends like another, as in ada.lee@ and lee@, is not that one.
        before += r"(?<![^\W_][.+_-])" if "@" in written else ""
        return bool(re.search(before + r"[\W_]{0,4}".join(map(re.escape, pieces)) + after, self._text))

    def likely(self, values: Iterable[str]) -> set[str]:
        """A quick sieve, which keeps each value that the text holds, or holds a part of that `telling_parts` gives."""
        whole, listed = self._pieces.replace(" ", ""), list(values)
        starts = _squashed(value.partition(",")[0] for value in listed)
        return {value for value, start in zip(listed, starts, strict=True) if start in whole}


def mentions_among(texts: Iterable[str], values: Iterable[str]) -> Mentions:
    """Of the texts, for asking only about these values. Those that hold none of them are left out quickly."""
    listed, wanted = list(texts), re.compile("|".join(_squashed(values)))
    kept = (text for text, squashed in zip(listed, _squashed(listed), strict=True) if wanted.search(squashed))
    return Mentions("\n.....".join(kept))


def _squashed(texts: Iterable[str]) -> list[str]:
    """The letters and digits of each. They are read together, which is much quicker."""
    joined = unicodedata.normalize("NFKC", "".join([text.replace("\0", " ") + "\0" for text in texts])).casefold()
    kept = joined.translate(_PUNCTUATION) if joined.isascii() else re.sub(r"[^\w\0]+|_", "", joined)
    return kept.split("\0")[:-1]


def telling_parts(value: Any) -> list[str]:
    """The value, and of an address its street, which gives away as much."""
    whole = str(value)
    street = whole.partition(",")[0]
    return [whole, street] if street != whole and re.fullmatch(r"\d+\w? \w+ \D+", street) else [whole]


def is_distinctive(value: Any) -> bool:
    """Whether saying it can hardly be chance: an id, a phone number, an address or a full name."""
    if not isinstance(value, str) or len(value) < _FEWEST_CHARACTERS or _TIME.fullmatch(value):
        return False
    return bool(re.search(r"[\d@]", value) or _NAME.fullmatch(value))
