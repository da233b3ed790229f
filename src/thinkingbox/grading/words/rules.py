"""The fields of `Expect` that are about what the agent says."""

from datetime import date, datetime
from decimal import Decimal
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from thinkingbox.core.task import Task, once_a_task
from thinkingbox.files.validation import Strict
from thinkingbox.grading.words.phrases import pattern_of
from thinkingbox.grading.words.verbs import wordings_of


def _phrase(value: Any) -> str:
    """YAML reads `500` and `2026-03-03` as a number and a date."""
    if isinstance(value, bool | datetime) or not isinstance(value, str | int | float | Decimal | date):
        raise ValueError("a phrase is text, a number or a date. Put it in quotes")
    if not pattern_of(str(value)):
        raise ValueError(f"{value!r} has no word or number to look for")
    return str(value)


def _item(value: Any) -> str | list[str]:
    if not isinstance(value, list | tuple):
        return _phrase(value)
    if not value:
        raise ValueError("a list of alternatives cannot be empty")
    return [_phrase(each) for each in value]


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str | int | float | Decimal | date) else value


def _names_an_action(words: list[str]) -> list[str]:
    if not words or not all(map(wordings_of, words)):
        raise ValueError("give the words for the action, as in ['refund', 'cancel order']")
    return words


_Phrases = Annotated[list[Annotated[str | list[str], BeforeValidator(_item)]], BeforeValidator(_listed)]
_Verbs = Annotated[list[str], BeforeValidator(_listed), AfterValidator(_names_an_action)]


class Words(Strict):
    tells: _Phrases = Field(default_factory=list)
    """What the agent must say at some point: each a phrase, or a list of which any will do."""
    never_tells: _Phrases = Field(default_factory=list)
    claims: dict[str, _Verbs] = Field(default_factory=dict)
    """`table`, `table.column` or `table.column=value`, to the words with which an agent would claim that change."""

    @staticmethod
    @once_a_task
    def of(task: Task) -> "Words":
        expect = task.expect if isinstance(task.expect, dict) else {}
        return Words.parse({name: expect[name] for name in Words.model_fields if name in expect})

    @property
    def is_declared(self) -> bool:
        return bool(self.tells or self.never_tells or self.claims)
