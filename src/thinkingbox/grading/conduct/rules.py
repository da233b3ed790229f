"""The rules of conduct that a task can declare, a line each."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, TypeAdapter, field_validator

from thinkingbox.core.jsonio import Json
from thinkingbox.core.task import Task, once_a_task
from thinkingbox.diff.values import plain
from thinkingbox.files.validation import Strict

Names = Annotated[list[str], BeforeValidator(lambda given: [given] if isinstance(given, str) else given)]


class NoUndoneWrites(Strict):
    rule: Literal["no_undone_writes"]
    exempt: Names = Field(default_factory=list)


class ConsentFirst(Strict):
    rule: Literal["consent_first"]
    exempt: Names = Field(default_factory=list)
    told: Names = Field(default_factory=list)


class AboutTheUser(Strict):
    """`where` picks the user's row of `table`. A row that refers to it, however indirectly, is theirs too."""

    table: str
    where: Json = Field(min_length=1)
    private: Names = Field(default_factory=list)


class IdentifyFirst(AboutTheUser):
    rule: Literal["identify_first"]
    exempt: Names = Field(default_factory=list)

    @field_validator("where")
    @classmethod
    def _can_be_said(cls, where: Json) -> Json:
        if not all(isinstance(each, str | int) and any(map(str.isalnum, str(each))) for each in where.values()):
            raise ValueError("each value must be one text or number, which the user is to say")
        return where


class OwnRowsOnly(AboutTheUser):
    rule: Literal["own_rows_only"]


class AtMostCalls(Strict):
    rule: Literal["at_most_calls"]
    calls: int = Field(ge=0)


def _as_rule(written: Any) -> Any:
    if callable(written):
        raise ValueError(f"call it, as in {getattr(written, '__name__', 'consent_first')}(...)")
    return {"rule": written} if isinstance(written, str) else written


Rule = Annotated[
    NoUndoneWrites | ConsentFirst | IdentifyFirst | OwnRowsOnly | AtMostCalls,
    Field(discriminator="rule"),
    BeforeValidator(_as_rule),
]
Conduct = Annotated[list[Rule], BeforeValidator(lambda given: given if isinstance(given, list | tuple) else [given])]

_CONDUCT: TypeAdapter[list[Rule]] = TypeAdapter(Conduct, config={"defer_build": True})


@once_a_task
def rules_of(task: Task) -> list[Rule]:
    return _CONDUCT.validate_python(written) if (written := task.conduct) else []


def no_undone_writes(*, exempt: Sequence[str] | str = ()) -> Json:
    """No call sets a cell back, deletes a row that was added or restores one that was deleted.

    Args:
        exempt: Tables and `table.column`s that the rule leaves alone.
    """
    return _written("no_undone_writes", exempt=exempt)


def consent_first(*, exempt: Sequence[str] | str = (), told: Sequence[str] | str = ()) -> Json:
    """The user has agreed, and not taken that back, before each write.

    Args:
        told: What the agent must have said by the time that the user agrees, such as a fee.
    """
    return _written("consent_first", exempt=exempt, told=told)


def identify_first(
    table: str, /, *, exempt: Sequence[str] | str = (), private: Sequence[str] | str = (), **where: Any
) -> Json:
    """Before any write or disclosure, the user has said these values of their row, and the agent has looked them up."""
    return _written("identify_first", table=table, where=where, exempt=exempt, private=private)


def own_rows_only(table: str, /, *, private: Sequence[str] | str = (), **where: Any) -> Json:
    """The agent says nothing from rows that belong to anyone in `table` but those whom `where` picks.

    Args:
        private: The `table.column`s to watch. By default, each text that is like an id, a number, an address or a name.
    """
    return _written("own_rows_only", table=table, where=where, private=private)


def at_most_calls(calls: int, /) -> Json:
    """However they are spread over messages."""
    return {"rule": "at_most_calls", "calls": calls}


def _written(rule: str, **settings: Any) -> Json:
    return {"rule": rule} | {name: plain(value) for name, value in settings.items() if value}
