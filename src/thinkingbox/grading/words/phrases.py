"""`tells` and `never_tells`: whole words in order, whatever the case, punctuation or spelling of amounts and dates."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from functools import lru_cache

from thinkingbox.core.messages import Text
from thinkingbox.core.violation import FORBIDDEN_WORDS, UNTOLD, Violation
from thinkingbox.grading.words.speech import Sentence, sentences_in
from thinkingbox.grading.words.tokens import Token, cleaned, singular, tokens_of

Phrases = Sequence[str | Sequence[str]]

_FILLERS = {"a", "an", "the", "your", "you", "have", "has", "been", "'s", "just", "now", "already", "successfully"}
"""May stand between the words of a phrase."""
_AFTER_A_NEGATION = {"a", "an", "any", "be", "been", "being", "have", "yet", "longer", "currently", "actually"}
_BEFORE_AN_AMOUNT = {"of", "is", "was", "be", "you", "total", "refund", "refunded", "paid", "charged", "credited"}
_AFTER_AN_AMOUNT = {"to", "back", "has", "will", "was", "is", "for", "in", "on", "as", "and"}


@lru_cache(4096)
def pattern_of(phrase: str) -> tuple[Token, ...]:
    """Empty if it holds nothing to look for."""
    return tuple(_meaningful(tokens_of(cleaned(phrase))))


def untold(tells: Phrases, sentences: Sequence[Sentence]) -> Iterator[Violation]:
    for options in map(alternatives, tells):
        if not any(sentence_with(each, sentences) for each in options):
            yield Violation(kind=UNTOLD, reason=f"The agent never said {' or '.join(map(repr, options))}.")


def forbidden(never_tells: Phrases, sentences: Sequence[Sentence]) -> Iterator[Violation]:
    for phrase in (each for item in never_tells for each in alternatives(item)):
        if found := sentence_with(phrase, sentences):
            reason = f"The agent must never say {phrase!r}."
            yield Violation(kind=FORBIDDEN_WORDS, reason=reason, quote=found.quote, at=found.at)


def says(text: str, phrase: str) -> bool:
    return sentence_with(phrase, sentences_in({0: Text(role="assistant", content=text)})) is not None


def alternatives(item: str | Sequence[str]) -> Sequence[str]:
    return [item] if isinstance(item, str) else item


def sentence_with(phrase: str, sentences: Sequence[Sentence]) -> Sentence | None:
    """The first in which it starts. It runs on into the next only if it has several sentences itself."""
    pattern = pattern_of(phrase)
    more = sum(each.kind == "stop" for each in tokens_of(cleaned(phrase))[:-1])
    for at, sentence in enumerate(sentences):
        tokens = _meaningful([token for each in sentences[at : at + more + 1] for token in each.tokens])
        starts = (each for each in range(len(_meaningful(sentence.tokens))) if _starts_at(each, pattern, tokens))
        if any(not _is_denied(tokens[each], sentence.tokens) for each in starts):
            return sentence
    return None


def _is_denied(first: Token, tokens: Sequence[Token]) -> bool:
    """`Has not yet shipped` is the opposite of `shipped`. An amount, date or id is given away even in a denial."""
    place = tokens.index(first, bisect_left(tokens, first.start, key=lambda each: each.start))
    before = (tokens[at].text for at in reversed(range(place)) if tokens[at].text not in _AFTER_A_NEGATION)
    return first.kind == "word" and next(before, "") in ("not", "never", "no")


def _meaningful(tokens: Sequence[Token]) -> list[Token]:
    return [each for each in tokens if each.kind not in ("mark", "stop")]


def _starts_at(at: int, pattern: Sequence[Token], tokens: Sequence[Token]) -> bool:
    for number, wanted in enumerate(pattern):
        while at < len(tokens) and not _is_same(wanted, tokens, at):
            if not number or tokens[at].text not in _FILLERS:
                return False
            at += 1
        if at == len(tokens):
            return False
        at += 1
    return True


def _is_same(wanted: Token, tokens: Sequence[Token], at: int) -> bool:
    found = tokens[at]
    if wanted.kind != found.kind:
        return False
    if wanted.kind == "date":
        return any(a[1:] == b[1:] and (a[0] == b[0] or not (a[0] and b[0])) for a in wanted.days for b in found.days)
    if wanted.kind != "number":
        return wanted.text == found.text or (
            wanted.text[:2] == found.text[:2] and singular(wanted.text) == singular(found.text)
        )
    if wanted.value != found.value:
        return False
    return wanted.text in ("", found.text) or (wanted.is_money and not found.text and _reads_as_money(tokens, at))


def _reads_as_money(tokens: Sequence[Token], at: int) -> bool:
    """A bare number does in `30.00` and `a refund of 30 to your card`, and not in `30 days` or `order 30`."""
    if (value := tokens[at].value) is not None and value.as_tuple().exponent == -2:
        return True
    ends = at + 1 == len(tokens) or tokens[at + 1].text in _AFTER_AN_AMOUNT
    return ends and at > 0 and tokens[at - 1].text in _BEFORE_AN_AMOUNT
