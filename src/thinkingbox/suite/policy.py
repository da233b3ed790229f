"""A policy in Markdown: `## Sections` of clauses, each of which starts a line with its number, as in `**4.2** Text`."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

_CLAUSE = re.compile(r"^\*\*([A-Z]?\d+(?:\.\d+)?)\*\* ", re.MULTILINE)
_MOST_HITS = 3


@dataclass(frozen=True)
class Section:
    title: str
    text: str

    @property
    def topic(self) -> str:
        return self.title.lstrip("0123456789. ")

    @cached_property
    def clauses(self) -> list[tuple[str, str]]:
        parts = _CLAUSE.split(self.text)[1:]
        return [(number, " ".join(text.split())) for number, text in zip(parts[::2], parts[1::2], strict=True)]

    @cached_property
    def terms(self) -> Counter[str]:
        return Counter(_terms(self.text))

    @cached_property
    def weights(self) -> dict[str, float]:
        terms, topic = self.terms, _terms(self.topic)
        return {term: terms[term] / (terms[term] + 1) + 2 * (term in topic) for term in [*terms, *topic]}


def sections(markdown: str) -> list[Section]:
    parts = re.split(r"^## (.+)\n", markdown, flags=re.MULTILINE)[1:]
    return [Section(title, text.strip()) for title, text in zip(parts[::2], parts[1::2], strict=True)]


def search(handbook: Sequence[Section], query: str) -> list[Section]:
    """Whole sections, so that no rule is read without its exceptions. A number finds its section too."""
    numbers = re.findall(r"\d+\.\d+", query)
    scores = [10.0 * sum(number in numbers for number, _ in each.clauses) if numbers else 0.0 for each in handbook]
    if whole := re.fullmatch(r"\W*(?:section\W*)?(\d+)\W*", query, re.IGNORECASE):
        return [each for each in handbook if each.title.startswith(f"{whole[1]}.")]
    for term in dict.fromkeys(_terms(query)):
        rarity = math.log(1 + len(handbook) / (1 + sum(term in each.terms for each in handbook)))
        for at, each in enumerate(handbook):
            scores[at] += rarity * each.weights.get(term, 0.0)
    best = sorted(range(len(handbook)), key=lambda at: -scores[at])
    return [handbook[at] for at in best[:_MOST_HITS] if scores[at]]


def _terms(text: str) -> list[str]:
    return [re.sub(r"(?<=...)(ies|ing|ed|es|e|s|y)$", "", word)[:6] for word in re.findall(r"[a-z]{3,}", text.lower())]
