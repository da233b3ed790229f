"""One text as every trial wrote it, cut into what stayed and what stands for the rest.

Each method is given the versions of one stretch. A single version means that nothing is known of what varies in it.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations, groupby
from typing import Any

from thinkingbox.authoring.approve.secrets import Secrets
from thinkingbox.authoring.approve.times import spans_in
from thinkingbox.authoring.credentials import is_credential
from thinkingbox.core.jsonio import Json
from thinkingbox.core.text import same_start
from thinkingbox.diff.matchers import anything, nonempty, quotation, regex, text
from thinkingbox.diff.pieces import UUID, key_text
from thinkingbox.grading.expectation.names import is_a_serial_number, is_an_id, is_named_for
from thinkingbox.grading.expectation.proposals import is_random

Texts = Sequence[str]
Piece = str | Json
Spans = Sequence[tuple[int, int]]

RANDOM, SECRET, PROSE = "random, so only its shape is kept", "a secret, so any will do", "free text"
_SEPARATORS = (r"(\s+)", r"""([?&,;:|()<>\[\]{}"'])""")
_WORD = re.compile(r"[\u3040-\u9fff]|\S+")
_NUMBER = r"(?<![\w.])\d+(?:\.\d+)?(?![\w]|\.\d)"
_SAYABLE = r"(?!.*[^\W_aeiouyAEIOUY]{4})(?:[A-Z_-]+|[A-Za-z][a-z_-]+)"
_CODE = r"(?:[A-Za-z]{1,4}|\d[A-Z])[-_]?\d+[A-Za-z]?|\d+-?[A-Za-z]{1,3}"
_MEANINGFUL = re.compile(rf"[^\W\d][a-z]{{,8}}|{_SAYABLE}|{_CODE}|[\d.,:/+-]+|.*@.*")
"""Words, codes such as a flight's or a seat's, amounts, dates, phone numbers and addresses."""


@dataclass(frozen=True)
class Key:
    """A key or token that was made in each trial."""

    table: str
    versions: Texts
    label: Callable[[], Json | None]
    is_tested: bool
    """It has been seen to move, and so has whatever quotes it."""


@dataclass
class Text:
    keys: Sequence[Key]
    echoes: Sequence[Texts]
    """Free text of other cells, which this one may repeat."""
    secrets: Secrets
    words: str
    is_noise: bool
    """The agent made the same calls each time, so whatever varies is the tools' doing."""
    is_a_choice: Callable[[Texts], bool]
    """However random they look."""
    followed: Callable[[Texts], Json | None]
    note: Callable[[str, Texts], None]
    dispute: Callable[[Texts], None]

    def described(self, texts: Texts) -> Any:
        pieces: list[Piece] = []
        for is_text, run in groupby(filter(None, self._pieces(texts)), lambda piece: isinstance(piece, str)):
            like = list(run)
            pieces += ["".join(map(str, like))] if is_text else like
        if len(pieces) > 1:
            return text(*pieces)
        only = pieces[0] if pieces else ""
        if isinstance(only, dict) and (shape := only.get("$regex")):
            return regex(f"^(?:{shape})$" if "|" in shape else f"^{shape}$")
        # YAML would put such lines all on one.
        return text(only) if isinstance(only, str) and re.search(r"[ \t\r]\n", only) else only

    def whole(self, texts: Texts) -> Any:
        """Free text keeps only the numbers that every trial gave."""
        is_echo = any(echo != texts and all(map(str.__contains__, texts, echo)) for echo in self.echoes)
        if is_echo or not is_prose(texts):
            return self.described(texts)
        numbers = [self._numbers(each, at) for at, each in enumerate(texts)]
        if any(one - other and other - one for one, other in combinations(numbers, 2)):
            self.dispute([" ".join(sorted(each)) for each in numbers])
            numbers = numbers[:1]
        self.note(PROSE, texts)
        # 130 is in 130.00, but not in 130.50.
        kept = [rf"\b{re.escape(each)}\b(?!\.0*[1-9])" for each in sorted(set.intersection(*numbers))]
        return (
            nonempty()
            if not kept
            else regex(kept[0] if len(kept) == 1 else "(?s)" + "".join(f"(?=.*{n})" for n in kept))
        )

    def _numbers(self, prose: str, at: int) -> set[str]:
        prose = self.secrets.masked(prose)
        for start, end in reversed(spans_in(prose)):
            prose = f"{prose[:start]} {prose[end:]}"
        numbers = {re.sub(r"\.0+$", "", each) for each in re.findall(_NUMBER, prose)}
        return numbers - {key.versions[at] for key in self.keys}

    def _pieces(self, texts: Texts) -> list[Piece]:
        spans: list[Spans]
        for echo in self.echoes if len(texts) > 1 else ():
            if all(map(str.__contains__, texts, echo)):
                spans = [[(at := whole.index(part), at + len(part))] for whole, part in zip(texts, echo, strict=True)]
                return _cut(texts, spans, lambda _: [nonempty()], self._pieces)
        for key in self.keys:
            if not key.versions[0].isdecimal() and len(key.versions[0]) > 3:
                spans = [_quoted(whole, each) for whole, each in zip(texts, key.versions, strict=False)]
                if spans[0] and len(set(map(len, spans))) == 1 and (label := key.label()):
                    return _cut(texts, spans, lambda _: [label], self._pieces)
        return _cut(texts, list(map(self.secrets.spans_in, texts)), self._secret, self._in_the_open)

    def _secret(self, texts: Texts) -> list[Piece]:
        if label := self.label(texts):
            return [label]
        self.note(SECRET, ())
        return [nonempty() if any(re.search(r"\s", each) for each in texts) else regex(r"\S+")]

    def _in_the_open(self, texts: Texts) -> list[Piece]:
        if any(map(self.secrets.spans_in, texts)) and len(texts) > 1:
            return self._disputed(texts)
        return _cut(texts, list(map(spans_in, texts)), self._time, self._words)

    def _time(self, texts: Texts) -> list[Piece]:
        return [found] if (found := self.followed(texts)) else self._words(texts)

    def _words(self, texts: Texts, depth: int = 0) -> list[Piece]:
        if len(set(texts)) == 1:
            return self._steady(texts[0], is_tested=len(texts) > 1)
        if depth == len(_SEPARATORS):
            return self._word(texts)
        cut = [re.split(_SEPARATORS[depth], each) for each in texts]
        if len(set(map(len, cut))) > 1:
            return self._word(texts) if depth else self._disputed(texts)
        return [piece for each in zip(*cut, strict=True) for piece in self._words(each, depth + 1)]

    def _steady(self, whole: str, *, is_tested: bool) -> list[Piece]:
        """Where no experiment has told, the looks of a word do, or the word before it."""
        pieces: list[Piece] = []
        start = 0
        for found in re.finditer(rf"{UUID}|[\w-]{{8,}}|\d+", whole):
            lead, piece = whole[max(found.start() - 40, 0) : found.start()], None
            if found[0].isdecimal():
                keys = (
                    key
                    for key in self.keys
                    if not (is_tested and key.is_tested) and key.versions[0] == key_text(found[0])
                )
                named = next((key for key in keys if lead.endswith("#") or is_named_for(lead, key.table)), None)
                piece = named.label() if named and f"{lead[-8:]}{found[0]}" not in self.words else None
            elif not is_tested and is_random(found[0]) and found[0] not in self.words:
                piece = self._shape([found[0]])
            if piece:
                pieces, start = [*pieces, whole[start : found.start()], piece], found.end()
        return [*pieces, whole[start:]]

    def _word(self, texts: Texts) -> list[Piece]:
        if found := self.label(texts) or self.followed(texts):
            return [found]
        cut = [re.split("(/)", each) for each in texts]
        # Random text has slashes too, but nothing that stays between them.
        is_a_path = len(set(map(len, cut))) == 1 and any(
            len(set(each)) == 1 and len(each[0]) > 1 for each in zip(*cut, strict=True)
        )
        if is_a_path:
            return [piece for each in zip(*cut, strict=True) for piece in self._words(each, len(_SEPARATORS))]
        cut = [re.split(r"(\d+)", each) for each in texts]
        if len(set(map(len, cut))) == 1:
            parts = list(zip(*cut, strict=True))
            if all(len(set(each)) == 1 or self._key(each) or self.followed(each) for each in parts):
                return [
                    each[0] if len(set(each)) == 1 else self.label(each) or self.followed(each) or "" for each in parts
                ]
        # What they begin and end with counts only up to a mark, since random texts share letters by chance.
        head, tail = _shared(texts), _shared([each[::-1] for each in texts])[::-1]
        middles = [each[len(head) : max(len(each) - len(tail), len(head))] for each in texts]
        if found := self.label(middles):
            return [head, found, tail]
        if self.is_noise or (is_drawn(middles) and not any(map(self.is_a_choice, (texts, middles)))):
            return [head, self._shape(middles), tail]
        self.dispute(texts)
        return self._steady(texts[0], is_tested=True)

    def _shape(self, texts: Texts) -> Json:
        self.note(RANDOM, ())
        for pattern, shape in ((UUID, "[0-9a-fA-F-]{36}"), (r"\d+", r"\d+"), (r"-?[\d.]+", r"-?[\d.]+")):
            if all(re.fullmatch(pattern, each) for each in texts):
                return regex(shape)
        if not all(texts):
            return anything()
        if len(set(map(len, texts))) == 1 and all(re.fullmatch("[0-9a-f]{8,}", each) for each in texts):
            return regex(f"[0-9a-f]{{{len(texts[0])}}}")
        # A few that are as long as each other do not show that all are.
        return regex(rf"\S{{{min(map(len, texts)) // 4 * 2 or 1},}}".replace("{1,}", "+"))

    def _key(self, texts: Texts) -> Key | None:
        wanted = list(map(key_text, texts))
        return next((key for key in self.keys if list(map(key_text, key.versions))[: len(texts)] == wanted), None)

    def label(self, texts: Texts) -> Json | None:
        return key.label() if (key := self._key(texts)) else None

    def _disputed(self, texts: Texts) -> list[Piece]:
        if self.is_noise:
            self.note(RANDOM, ())
            return [nonempty() if all(map(str.strip, texts)) else anything()]
        self.dispute(texts)
        return self._pieces(texts[:1])


def _cut(
    texts: Texts,
    spans: Sequence[Spans],
    within: Callable[[Texts], list[Piece]],
    between: Callable[[Texts], list[Piece]],
) -> list[Piece]:
    """At the spans, if every version has as many."""
    if not spans[0] or len(set(map(len, spans))) > 1:
        return between(texts)
    edges = [[0, *(edge for span in own for edge in span), len(each)] for each, own in zip(texts, spans, strict=True)]
    pieces = []
    for at in range(len(edges[0]) - 1):
        stretch = [each[own[at] : own[at + 1]] for each, own in zip(texts, edges, strict=True)]
        pieces += (within if at % 2 else between)(stretch) if any(stretch) else []
    return pieces


def _quoted(whole: str, key: str) -> Spans:
    if key in whole:
        return [found.span() for found in re.finditer(rf"(?<![^\W_]){re.escape(key)}(?![^\W_])", whole)]
    return [found.span() for found in quotation(key_text(key)).finditer(whole)] if len(key) >= 32 else []


def _shared(texts: Texts) -> str:
    return re.sub(r"[^\W_]+$", "", texts[0][: min(same_start(texts[0], each) for each in texts)])


def is_drawn(texts: Texts) -> bool:
    """Whether they are random, and no choices of the agent's such as amounts, names or the keys of rows."""
    if len(set(texts)) < max(len(texts), 3) or any(len(each) < 4 or re.search(r"\s", each) for each in texts):
        return False
    if sum(map(is_random, texts)) * 2 >= len(texts):
        return True
    if all(each.isdecimal() for each in texts):
        numbers = list(map(int, texts))
        return max(map(len, texts)) > 4 and max(numbers) - min(numbers) > 500 and any(each % 10 for each in numbers)
    is_even = len(set(map(len, texts))) == 1 and not all(map(_MEANINGFUL.fullmatch, texts))
    return is_even and sum(len(set(each)) > 1 for each in zip(*texts, strict=True)) >= 4


def may_be_drawn(name: str) -> bool:
    """Of a number. Amounts in cents look as random as codes do, so its name has to tell."""
    return is_an_id(name) or is_a_serial_number(name) or is_credential(name)


def is_prose(texts: Texts) -> bool:
    """Whether most trials, or five, found words of their own, and did not just choose one word or another."""
    wordings = {tuple(_words_in(each)) for each in texts}
    if (
        len(wordings) < min(max(3, len(texts) // 2 + 1), 5)
        or sum(map(len, wordings)) < 3 * len(wordings)
        or () in wordings
    ):
        return False
    return len(set(map(len, wordings))) > 1 or sum(len(set(each)) > 1 for each in zip(*wordings, strict=True)) > 1


def _words_in(prose: str) -> Iterable[str]:
    return (
        word
        for word in _WORD.findall(prose)
        if re.fullmatch(r"\W?[^\W\d_]+(?:['’-][a-z]+)?\W{,2}", word) and not is_random(word)
    )
