"""What an agent said in a trial, sentence by sentence."""

from collections.abc import Sequence
from typing import NamedTuple

from thinkingbox.core.messages import DONE, MessageT, Text
from thinkingbox.core.task import Task
from thinkingbox.core.text import one_line
from thinkingbox.grading.words.tokens import Token, cleaned, sentences_of, tokens_of

LONGEST_QUOTE = 400


class Sentence(NamedTuple):
    at: int
    """The index of its message."""
    quote: str
    tokens: list[Token]


def said_in(task: Task, messages: Sequence[MessageT]) -> dict[int, Text]:
    """What the user saw of the agent, by index. The task's history is its author's, and is left out."""
    given = sum(not _is_prompt(each) for each in task.history or ())
    later = [(at, each) for at, each in enumerate(messages) if not _is_prompt(each)][given:]
    return {
        at: each
        for at, each in later
        if isinstance(each, Text) and each.role == "assistant" and each.is_visible and not each.is_dummy
    }


def sentences_in(said: dict[int, Text]) -> list[Sentence]:
    found = []
    for at, message in said.items():
        text = cleaned(message.content.replace(DONE, " "))
        for tokens in sentences_of(tokens_of(text)):
            found.append(Sentence(at, one_line(text[tokens[0].start : tokens[-1].end], LONGEST_QUOTE), tokens))
    return found


def _is_prompt(message: MessageT) -> bool:
    return isinstance(message, Text) and message.role == "system"
