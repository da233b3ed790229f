"""How the state that a trial left differs from the expected one, by row and column."""

from typing import Any, Literal

from pydantic import Field

from thinkingbox.core.messages import Record

STATE_DIFF = "state_diff"
"""The key of a server's effects under which it may list `Difference`s itself. Empty means the state is right."""
RESULT_HASH, GOLDEN_HASH = "result_db_hash", "golden_db_hash"
"""The keys under which the published servers give the hashes that decide their verdicts."""


class Difference(Record):
    """A due change made with a `wrong` value, a due change that is `missing`, or an `extra` one."""

    kind: Literal["wrong", "missing", "extra"]
    change: Literal["insert", "update", "delete"]
    table: str
    key: dict[str, Any] = Field(default_factory=dict)
    """Identifies the row. Empty where the table has no unique key."""
    column: str | None = None
    """None when the difference is a whole row, which `actual` or `expected` then holds."""
    actual: Any = None
    expected: Any = None
