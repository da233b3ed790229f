"""What `tb agg` and `tb sbs` share: the account of a run's trials, and how a verdict ends the command."""

import logging
import sys
from collections.abc import Sequence
from typing import Literal

from thinkingbox.analysis.gate import Verdict
from thinkingbox.analysis.summary import TrialCounts
from thinkingbox.core.errors import ThinkingBoxError
from thinkingbox.core.text import count

log = logging.getLogger(__name__)

MOST_LISTED = 10
JUNIT_STATUS: dict[Verdict, Literal["passed", "failure", "error"]] = {
    "pass": "passed",
    "fail": "failure",
    "undecided": "error",
}


def account(label: str, trials: TrialCounts) -> list[str]:
    """Planned, graded and errored trials, and whatever else a reader must know before trusting a figure."""
    planned = "plan unknown" if trials.planned is None else f"{trials.planned:,} planned"
    line = (
        f"{label}: {planned}, {trials.recorded:,} recorded, {trials.graded:,} graded "
        f"({trials.passed:,} passed, {trials.failed:,} failed), {trials.errored:,} errored"
    )
    lines = [line + (f", {trials.ungraded:,} ungraded" if trials.ungraded else "")]
    if trials.scripted:
        lines.append(
            f"  Scripted agent in {count(trials.scripted, 'trial')}: these results say nothing about any model."
        )
    if trials.returned_zero:
        lines.append(
            f"  The test returned 0 in {count(trials.returned_zero, 'trial')}. That fails here and in gates, "
            "and passes in upstream's rows and lines."
        )
    if trials.missing:
        lines.append(f"  The run is unfinished: it lacks {count(trials.missing, 'planned trial')}.")
    if trials.until_fail:
        lines.append(f"  Tasks stopped at their first failure (--until-fail), or after {trials.until_fail} passes.")
    if trials.errors_by_party:
        parties = sorted(trials.errors_by_party.items(), key=lambda item: -item[1])
        lines.append("  Errors by party: " + ", ".join(f"{party} {times:,}" for party, times in parties))
    crashes = [
        f"Test error in {count(each['count'], 'trial')}: {each['uid']}"
        + (f", line {each['lineno']}: {each['line']}" if each["line"] else "")
        for each in trials.test_errors
    ]
    return lines + listed(crashes)


def listed(items: Sequence[str]) -> list[str]:
    rest = [f"and {len(items) - MOST_LISTED:,} more; -f json has them all"] if len(items) > MOST_LISTED else []
    return [f"  {item}" for item in (*items[:MOST_LISTED], *rest)]


def conclude(verdict: Verdict, reasons: Sequence[str], *, shown: bool) -> None:
    """Exit 3 on `fail` and 1 on `undecided`. The reasons go to stderr, for when the output went to a file."""
    if verdict == "undecided":
        raise ThinkingBoxError(" ".join(["The gate cannot decide.", *([] if shown else reasons)]))
    if verdict == "fail":
        if not shown:
            log.info("The gate failed. %s", " ".join(reasons))
        sys.exit(3)
