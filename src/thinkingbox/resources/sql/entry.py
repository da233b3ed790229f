"""A world's entry in a task's `world_state` or `init`: which world, its rows, clock and faults."""

from datetime import datetime
from typing import Any

from pydantic import Field

from thinkingbox.core.jsonio import Json
from thinkingbox.files.validation import Strict
from thinkingbox.resources.faults import Faults


class Entry(Strict):
    sql_world: str = ""
    rows: dict[str, list[Json]] = Field(default_factory=dict)
    now: datetime | None = None
    expect: Any = None
    faults: Faults | None = None
