"""SQL worlds: a private database for each trial, tools over it, and grading by what changed in it.

The names that most worlds need, the matchers among them, are in `thinkingbox` itself.
"""

from thinkingbox.diff.matchers import anything, between, contains, new, nonempty, one_of, regex
from thinkingbox.grading.conduct.rules import (
    at_most_calls,
    consent_first,
    identify_first,
    no_undone_writes,
    own_rows_only,
)
from thinkingbox.grading.expectation.expect import Outcome
from thinkingbox.resources.faults import Faults
from thinkingbox.resources.sql.errors import SqlError
from thinkingbox.resources.sql.seeds.csv_files import Csv
from thinkingbox.resources.sql.session import Session
from thinkingbox.resources.sql.state import Row, Rows, WorldState
from thinkingbox.worlds.checks import confirmed_before_writing

__all__ = [
    "Csv",
    "Faults",
    "Outcome",
    "Row",
    "Rows",
    "Session",
    "SqlError",
    "WorldState",
    "anything",
    "at_most_calls",
    "between",
    "confirmed_before_writing",
    "consent_first",
    "contains",
    "identify_first",
    "new",
    "no_undone_writes",
    "nonempty",
    "one_of",
    "own_rows_only",
    "regex",
]
