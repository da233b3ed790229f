"""Whether a text holds a stored value, whatever its case, spacing and punctuation."""

import re
import unicodedata
from array import array
from bisect import bisect_right
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import accumulate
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

    def likely(self, values: "Values") -> Iterator[str]:
        """A quick sieve, which keeps each value that the text holds, or holds a part of that `telling_parts` gives."""
        pieces = self._pieces.split()
        whole, starts = "".join(pieces), values.by_start
        if len(starts) < len(pieces) * len(values.lengths):
            found = {start for start in starts if start in whole}
        else:
            places = accumulate(map(len, pieces), initial=0)
            found = starts.keys() & {whole[at : at + length] for at in places for length in values.lengths}
        return (value for start in found for value in starts[start])


class Values:
    """Stored ones, among which a text's are found in a time that does not grow with their number."""

    def __init__(self, values: Collection[str]) -> None:
        self.by_start: dict[str, list[str]] = {}
        for value, start in zip(values, _squashed(each.partition(",")[0] for each in values), strict=True):
            self.by_start.setdefault(start, []).append(value)
        self.lengths = set(map(len, self.by_start))


class Texts:
    """Many, which are searched as one."""

    def __init__(self, texts: Sequence[object]) -> None:
        squashed = _squashed(map(str, texts))
        self._texts, self._whole = texts, "\0".join(squashed)
        self._ends = array("q", accumulate(len(each) + 1 for each in squashed))

    def holding(self, value: str) -> Iterator[int]:
        """Their places."""
        [wanted], start = _squashed([value]), 0
        holds = lru_cache(1024)(lambda text: value in Mentions(text))
        while wanted and (start := self._whole.find(wanted, start)) >= 0:
            start = self._ends[at := bisect_right(self._ends, start)]
            if holds(str(self._texts[at])):
                yield at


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
