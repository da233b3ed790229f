"""A verdict for CI: did the candidate regress.

Missing data never yields `pass`. Where errors, absent tasks or an unfinished run could hide the answer, the verdict is
`undecided`, unless the caller allows for them.
"""

import math
from collections.abc import Mapping, Sequence
from statistics import NormalDist, fmean, variance
from typing import Literal, NamedTuple

from pydantic import Field

from thinkingbox.analysis.tally import Counts, Tally
from thinkingbox.core.messages import Record
from thinkingbox.core.text import count

Verdict = Literal["pass", "fail", "undecided"]

_MOST_UNJUDGED = 0.1
"""The share of a run's trials that may lack a verdict."""

# The interval's upper end spends 2.5% of the 5% allowed for false alarms, and single tasks share 2%.
_Z = NormalDist().inv_cdf(0.975)
_TASK_ALARMS = 0.02
ROUNDING = 1e-12


class _Paired(NamedTuple):
    """One task's passes and trials, before and after."""

    c0: int
    n0: int
    c1: int
    n1: int

    @property
    def change(self) -> float:
        return self.c1 / self.n1 - self.c0 / self.n0

    @property
    def noise(self) -> float:
        """The variance of `change` if the trials had been dealt to the two runs at random."""
        passes, trials = self.c0 + self.c1, self.n0 + self.n1
        return passes * (trials - passes) / (self.n0 * self.n1 * (trials - 1))

    @property
    def p_value(self) -> float:
        """The chance that such a deal leaves the candidate this few passes: Fisher's exact test, one-sided."""
        passes = self.c0 + self.c1
        deals = sum(math.comb(self.n1, c) * math.comb(self.n0, passes - c) for c in range(self.c1 + 1))
        return deals / math.comb(self.n0 + self.n1, passes)


class Drop(Record):
    uid: str
    baseline: tuple[int, int]
    """Passes and graded trials."""
    candidate: tuple[int, int]
    p_value: float
    beyond_chance: bool
    """Even allowing for the number of tasks looked at."""


class Gate(Record):
    verdict: Verdict = "undecided"
    reasons: list[str] = Field(default_factory=list)
    figure: str = "pass@1"
    paired_tasks: int = 0
    baseline: float | None = None
    candidate: float | None = None
    lift: float | None = None
    lift_ci: tuple[float, float] | None = None
    regressed_tasks: list[Drop] = Field(default_factory=list)
    """Strongest evidence first: every task that fell if the verdict is `fail`, else only those beyond chance."""
    unpaired_tasks: list[str] = Field(default_factory=list)
    """Tasks of the baseline that either run has no verdict for."""
    lacks_trials: bool = Field(default=False, exclude=True)
    """It would pass if allowed to overlook what is missing."""


def check_regression(baseline: Tally, candidate: Tally, *, max_drop: float = 0.0, allow_missing: bool = False) -> Gate:
    """Compare graded trials task by task; after `--until-fail`, whether each task passed all its repetitions."""
    old: Mapping[str, Counts] = baseline.tasks
    new: Mapping[str, Counts] = candidate.tasks
    k = 1
    if baseline.until_fail or candidate.until_fail:
        runs = (baseline, candidate)
        k = min(run.until_fail or max((task.trials for task in run.tasks.values()), default=1) for run in runs)
        old, new = ({uid: task.first(k) for uid, task in run.tasks.items()} for run in runs)
    shared = [uid for uid in old if uid in new and old[uid].graded and new[uid].graded]
    graded = {uid: _Paired(old[uid].passed, old[uid].graded, new[uid].passed, new[uid].graded) for uid in shared}
    gate = _judge(graded, max_drop)
    gate.figure = f"pass^{k}" if k > 1 else "pass@1"
    gate.unpaired_tasks = [uid for uid in old if uid not in graded]

    gaps = _gaps("baseline", baseline) + _gaps("candidate", candidate)
    if gate.unpaired_tasks:
        gaps.append(f"{count(len(gate.unpaired_tasks), 'task')} of the baseline could not be compared.")
    counted = {uid: _Paired(old[uid].passed, old[uid].trials, new[uid].passed, new[uid].trials) for uid in shared}
    if gate.verdict == "pass" and counted != graded and _judge(counted, max_drop).verdict == "fail":
        gaps.append("The candidate regressed if errors count as failures.")
    if gaps and gate.verdict == "pass" and not allow_missing:
        gate.verdict = "undecided"
        gate.reasons, gate.lacks_trials = gaps, True
    else:
        gate.reasons += gaps
    for role, run in (("baseline", baseline), ("candidate", candidate)):
        if run.doubled:
            gate.verdict, gate.lacks_trials = "undecided", False
            gate.reasons = [f"The {role} repeats {count(run.doubled, 'trial')}. Give each trial once."]
    return gate


def _gaps(role: str, run: Tally) -> list[str]:
    if not run.trials:
        return [f"The {role} holds no trials."]
    gaps = [f"The {role} lacks {count(run.missing, 'planned trial')}."] if run.missing else []
    if run.doubt:
        gaps.append(f"The {role} {run.doubt}.")
    if (unjudged := run.trials - run.graded) > _MOST_UNJUDGED * run.trials:
        gaps.append(f"The {role} has no verdict for {unjudged:,} of {count(run.trials, 'trial')}.")
    return gaps


def _judge(tasks: Mapping[str, _Paired], max_drop: float) -> Gate:
    if not tasks:
        return Gate(reasons=["No task was graded in both runs."])
    pairs = list(tasks.values())
    lift, (low, high) = _lift(pairs)
    drops = _drops(tasks)
    certain = [drop for drop in drops if drop.beyond_chance]
    fell = lift < -max_drop - ROUNDING
    limit = f"{-100 * max_drop:.1f} points" if max_drop else "zero"
    gate = Gate(
        verdict="fail",
        paired_tasks=len(pairs),
        baseline=fmean(pair.c0 / pair.n0 for pair in pairs),
        candidate=fmean(pair.c1 / pair.n1 for pair in pairs),
        lift=lift,
        lift_ci=(low, high),
        regressed_tasks=drops,
    )
    if high < -max_drop:
        gate.reasons = [f"The whole interval of the lift is below {limit}."]
    elif fell and certain:
        gate.reasons = [
            f"The lift is below {limit}, and {count(len(certain), 'task')} fell by more than chance can explain."
        ]
    else:
        gate.verdict, gate.regressed_tasks = "pass", certain
        beyond = f" beyond the {100 * max_drop:.1f} points allowed" if max_drop else ""
        gate.reasons = [f"No regression shows{beyond}. A drop of up to {-100 * low:.1f} points is not ruled out."]
        if low >= 0:
            gate.reasons = ["The candidate is better."]
        elif fell and _lift([pair._replace(c0=pair.n0, c1=0) for pair in pairs])[1][1] >= 0:
            gate.verdict = "undecided"
            gate.reasons = [
                "The candidate scored less, but no drop can be told from chance in so few trials. Run more."
            ]
    return gate


def _lift(pairs: Sequence[_Paired]) -> tuple[float, tuple[float, float]]:
    """The mean change. Its variance is that between tasks, but never less than the trials' own noise."""
    changes = [pair.change for pair in pairs]
    between = variance(changes) * len(pairs) if len(pairs) > 1 else 0.0
    # Tasks that always pass show no noise. Allowing for one more flipped trial keeps the interval from vanishing.
    within = sum(pair.noise for pair in pairs) + fmean(1 / min(pair.n0, pair.n1) ** 2 for pair in pairs)
    lift, margin = fmean(changes), _Z * math.sqrt(max(between, within)) / len(pairs)
    return lift, (max(lift - margin, -1.0), min(lift + margin, 1.0))


def _drops(tasks: Mapping[str, _Paired]) -> list[Drop]:
    fallen = sorted((pair.p_value, uid, pair) for uid, pair in tasks.items() if pair.change < 0)
    threshold = _TASK_ALARMS / len(tasks)
    return [
        Drop(uid=uid, baseline=(c0, n0), candidate=(c1, n1), p_value=p_value, beyond_chance=p_value <= threshold)
        for p_value, uid, (c0, n0, c1, n1) in fallen
    ]
