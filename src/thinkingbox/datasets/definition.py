"""A test as its author wrote it, before it meets a scenario and an agent."""

import warnings
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, ValidationError

from thinkingbox.core.messages import Record
from thinkingbox.core.tags import Tags
from thinkingbox.core.task import UNLIMITED, AgentTurns, ReferenceCall
from thinkingbox.datasets.history import HistoryRange
from thinkingbox.files.yaml import Document


class Fields(Record):
    """The keys that Python headers and YAML tests share."""

    scenario: str
    query: str
    user_context: str | None = None
    user_script: list[Annotated[str, Field(pattern=r"\S")]] | None = None
    bot_instructions: str | None = None
    max_user_sim_turns: int = 10
    max_agent_sim_turns: AgentTurns = UNLIMITED
    init: dict[str, Any] = Field(default_factory=dict)
    format_query: bool = False
    history: HistoryRange | None = None
    tags: Tags = Field(default_factory=Tags)
    metadata: dict[str, Any] = Field(default_factory=dict)
    reference: list[ReferenceCall] | None = None


@dataclass
class Definition(ABC):
    """Cheap to list: nothing is parsed or checked until it is asked for."""

    path: Path
    name: str

    @property
    def uid(self) -> str:
        return f"{self.path.name}:{self.name}"

    @abstractmethod
    def document(self) -> Document: ...

    @abstractmethod
    def fields(self, *, strict: bool) -> Fields:
        """Unless `strict`, a key that is not allowed gets only a warning."""

    @abstractmethod
    def code(self) -> str:
        """The `test_code`, known to compile."""

    def is_skipped(self) -> bool:
        """By its own tags. Nothing else is validated, since tests are often skipped for being unfinished."""
        try:
            return Tags.model_validate(self.document().data.get("tags", [])).skip
        except ValidationError:
            return False


def syntax_error(code: Any) -> tuple[int, str] | None:
    """The line and description of what stops `code`, text or a syntax tree, from compiling. Nothing is run."""
    try:
        with warnings.catch_warnings(action="ignore"):
            compile(code, "<test>", "exec", dont_inherit=True)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        return describe_syntax_error(error)
    return None


def describe_syntax_error(error: Exception) -> tuple[int, str]:
    if isinstance(error, SyntaxError):
        return error.lineno or 1, f"this is not valid Python ({error.msg}). Correct it."
    if isinstance(error, ValueError):
        return 1, f"this is not valid Python ({error}). Correct it."
    return 1, "the code is nested too deeply for Python. Flatten it."
