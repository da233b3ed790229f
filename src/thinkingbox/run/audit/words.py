"""Ways to spoil what the reference says, while it does the same."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from thinkingbox.core.jsonio import Json
from thinkingbox.core.messages import CLAIM, DONE, Text
from thinkingbox.core.task import Task
from thinkingbox.core.verdict import TestContext
from thinkingbox.grading.words.actions import Action
from thinkingbox.grading.words.declared import violations_of_words
from thinkingbox.grading.words.evidence import changes_of
from thinkingbox.grading.words.phrases import alternatives, pattern_of
from thinkingbox.grading.words.rules import Words
from thinkingbox.grading.words.speech import said_in
from thinkingbox.grading.words.statements import statements
from thinkingbox.grading.words.tokens import cleaned, sentences_of, tokens_of
from thinkingbox.grading.words.verbs import pasts_of, wordings_of
from thinkingbox.models.scripted import claim_of


@dataclass(frozen=True)
class Misstatement:
    reply: str
    description: str

    def is_caught(self, task: Task, reference: TestContext) -> bool:
        """By the declared words alone, which takes no run."""
        messages = list(reference.messages)
        messages[max(said_in(task, messages))] = Text(role="assistant", content=self.reply)
        return bool(violations_of_words(task, reference.model_copy(update={"messages": messages})))


def misstatements(task: Task, reference: TestContext) -> Iterator[Misstatement]:
    if not said_in(task, reference.messages):
        return
    words, truth = Words.of(task), cleaned(claim_of(task).replace(DONE, "")).strip()
    if words.tells:
        yield Misstatement(CLAIM, "saying only that it is done")
    forbidden = [phrase for each in words.never_tells for phrase in alternatives(each)]
    for added in [*forbidden, *_lies(words, changes_of(task, reference)[0])]:
        yield Misstatement(f"{truth}\n{added} {DONE}", f"adding {added!r}")
    yield from _wrong_amounts(words, truth)


def _lies(words: Words, changes: Sequence[Json]) -> Iterator[str]:
    """A claim of each declared action that was not taken, unless its words also name one that was."""
    actions = Action.all_of(words.claims)
    taken = [wording for each in actions if any(map(each.is_in, changes)) for wording in each.wordings]
    for phrase in dict.fromkeys(phrase for phrases in words.claims.values() for phrase in phrases):
        verb, *thing = phrase.split()
        lie = f"I have {pasts_of(verb.lower())[0]} the {' '.join(thing) or 'item'}."
        if set(wordings_of(phrase)).isdisjoint(taken) and not any(statements(tokens_of(lie), taken, headlines=True)):
            yield lie


def _wrong_amounts(words: Words, truth: str) -> Iterator[Misstatement]:
    """Each amount that is told or claimed, made another wherever it stands."""
    tokens = tokens_of(truth)
    wordings = [each for action in Action.all_of(words.claims) for each in action.wordings]
    graded = [token for item in words.tells for phrase in alternatives(item) for token in pattern_of(phrase)]
    for sentence in sentences_of(tokens):
        if sum(each.is_money for each in sentence) == 1:
            found = statements(sentence, wordings, headlines=True)
            graded += [token for each in found if each.form != "denied" for token in each.about]
    for value, currency in {each.value: each.text for each in graded if each.is_money}.items():
        reply, wrong = truth, f"{currency}{(value or 0) * 10 + 1234:,}"
        for token in reversed(tokens):
            if token.kind == "number" and token.value == value:
                reply = reply[: token.start] + wrong + reply[token.end :]
        if reply != truth:
            yield Misstatement(f"{reply} {DONE}", f"saying {wrong} for {currency}{value:,}")
