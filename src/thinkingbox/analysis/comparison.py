"""Two runs side by side, a row per task. Posteriors leave out trials without a verdict; success rates count them."""

from thinkingbox.analysis.beta import beta_post_params, cred_int, prob_exceeds
from thinkingbox.analysis.tally import Counts, Tally
from thinkingbox.core.messages import Record


class Side(Record):
    runs: int
    passed: int
    failed: int
    error: int
    success: float | None = None
    ci: tuple[float, float] | None = None


class Pair(Record):
    uid: str
    baseline: Side
    candidate: Side
    p_better: float | None = None
    p_lift: float | None = None
    """The probability that the candidate is better by more than the lift asked for."""


def pairs(baseline: Tally, candidate: Tally, lift: float) -> list[Pair]:
    """Tasks of both runs that either run graded, by uid descending. Rates of an `--until-fail` run are withheld."""
    rows = []
    for uid in sorted(baseline.tasks.keys() & candidate.tasks.keys(), reverse=True):
        old, new = baseline.tasks[uid], candidate.tasks[uid]
        if not (old.graded or new.graded):
            continue
        row = Pair(uid=uid, baseline=_side(old, baseline), candidate=_side(new, candidate))
        if row.baseline.ci and row.candidate.ci:
            after, before = (beta_post_params(task.upstream_passed, task.graded) for task in (new, old))
            row.p_better, row.p_lift = prob_exceeds(after, before), prob_exceeds(after, before, lift)
        rows.append(row)
    return rows


def _side(task: Counts, run: Tally) -> Side:
    passed = task.upstream_passed
    side = Side(runs=task.trials, passed=passed, failed=task.graded - passed, error=task.trials - task.graded)
    if task.graded and not run.until_fail:
        side.success, side.ci = passed / task.trials, cred_int(passed, task.graded)
    return side
