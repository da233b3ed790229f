"""A world's entry in a task's `world_state` or `init`: which world, its rows, clock and faults."""

from datetime import datetime
from typing import Any, Literal

from pydantic import Field

from thinkingbox.core.jsonio import Json
from thinkingbox.files.validation import Strict

FaultKind = Literal["transient", "empty", "timeout"]


class PlannedFault(Strict):
    tool: str
    kind: FaultKind
    call: int = Field(default=1, ge=1)
    """Which of the tool's accepted calls."""


class Faults(Strict):
    """Failures that the agent should recover from. The same calls always meet the same ones."""

    at: list[PlannedFault] = Field(default_factory=list)
    rate: float = Field(default=0, ge=0, le=1)
    seed: int | str = 0
    kinds: list[FaultKind] = Field(default=["transient", "empty", "timeout"])


class Entry(Strict):
    sql_world: str = ""
    rows: dict[str, list[Json]] = Field(default_factory=dict)
    now: datetime | None = None
    expect: Any = None
    faults: Faults | None = None
