"""What `tb check` can find."""

from dataclasses import dataclass
from enum import Enum


class Kind(Enum):
    could_not_run = "A tool server or the grader broke"
    reference_fails = "The reference calls do not pass"
    reference_errors = "A reference write returns an error"
    lookup_errors = "A reference lookup returns an error"
    idle_passes = "An idle agent passes"
    needs_no_action = "An idle agent passes, and the reference changes nothing"
    weak_check = "The test passes although the state is not the reference's"
    weak_words = "The task passes although the agent's words are wrong"
    weak_conduct = "The task passes although the agent breaks one of its rules"
    test_crashes = "The test crashes instead of failing"
    verdict_varies = "The verdict varies between identical runs"
    order_matters = "The verdict depends on the order of independent writes"


@dataclass(frozen=True)
class Finding:
    uid: str
    kind: str
    """The name of a `Kind`."""
    message: str
    call: int | None = None
    """The reference call concerned, counting from 1."""
