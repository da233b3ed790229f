"""A run summed up task by task, and the `per_test` and `metrics` of `tb agg -f json`.

Upstream's keys keep upstream's definitions, flaws included. Ours follow them.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

from pydantic import Field

from thinkingbox.analysis.beta import cred_int, prob_in_zone
from thinkingbox.analysis.causes import FailedTrial, Failures, failures_of
from thinkingbox.analysis.cost import Cost, Ledger
from thinkingbox.analysis.diagnosis import Diagnosis, diagnose
from thinkingbox.analysis.figures import (
    PASS_RATE,
    STANDARD_KS,
    STOPPED_EARLY,
    Estimate,
    Figure,
    default_ks,
    estimate,
    figures_for,
)
from thinkingbox.analysis.groups import Group, groups_of
from thinkingbox.analysis.tally import FalseClaims, Tally, any_of_k
from thinkingbox.analysis.twins import both_twins
from thinkingbox.core.messages import Record, Text, ToolResponse
from thinkingbox.core.trial import Trial
from thinkingbox.results.tau.reading import ORIGIN
from thinkingbox.users.mistakes import mistakes_of


class Spread(Record):
    avg_val: float
    min_val: float
    max_val: float
    count: int


@dataclass
class _Running:
    total: float = 0.0
    least: float = math.inf
    most: float = -math.inf

    def add(self, value: float) -> None:
        self.total += value
        self.least, self.most = min(self.least, value), max(self.most, value)


@dataclass
class TaskSummary:
    tally: Tally = field(default_factory=Tally)
    measures: dict[str, _Running] = field(default_factory=lambda: defaultdict(_Running))
    groups: set[Group] = field(default_factory=set)
    """From any trial: one that upstream cancelled has neither scenario nor tags."""
    imported: bool = False
    twin: str | None = None
    ledger: Ledger = field(default_factory=Ledger)
    failed: Counter[FailedTrial] = field(default_factory=Counter)

    def add(self, trial: Trial) -> Diagnosis:
        """Returns the diagnosis that it counted, which is dear to make again."""
        self.tally.add(trial)
        self.ledger += Ledger.of(trial)
        diagnosis = diagnose(trial)
        if diagnosis.signature:
            effects = frozenset(difference.kind for difference in diagnosis.differences)
            about = diagnosis.signature, diagnosis.cause, diagnosis.silent, effects, tuple(mistakes_of(trial))
            self.failed[FailedTrial(trial.uid, *about)] += 1
        for name, value in _measures(trial).items():
            self.measures[name].add(value)
        self.groups.update(groups_of(trial))
        self.imported |= ORIGIN in trial.metadata
        if isinstance(twin := trial.metadata.get("twin"), str):
            self.twin = twin
        return diagnosis


Tasks = Mapping[str, TaskSummary]


class TaskRow(Record):
    uid: str
    runs: int
    passed: int
    failed: int
    error: int
    """Ungraded trials too."""
    assistant_turns: Spread
    user_turns: Spread
    tool_turns: Spread
    output_tokens: Spread
    reasoning_tokens: Spread
    char_lengths: Spread
    exec_time: Spread
    success_pct: float | None = None
    in_goldilocks_zone: bool | None = None
    likelihood_in_goldilocks_zone: float | None = None
    cost_usd: float | None = None
    silent_failures: int = 0
    main_cause: str | None = None


class TrialCounts(Record):
    """Where every trial of a run went."""

    planned: int | None
    recorded: int
    missing: int
    graded: int
    passed: int
    failed: int
    errored: int
    ungraded: int
    returned_zero: int
    scripted: int
    until_fail: int | None
    errors_by_party: dict[str, int]
    test_errors: list[dict[str, Any]]

    @classmethod
    def of(cls, tally: Tally) -> "TrialCounts":
        crashes = [{**vars(where), "count": times} for where, times in tally.test_errors.most_common()]
        own = {"recorded": tally.trials, "test_errors": crashes}
        return cls(**{name: own[name] if name in own else getattr(tally, name) for name in cls.model_fields})


class FigureRow(Record):
    figure: str
    errors_counted: Estimate
    errors_excluded: Estimate


class Metrics(Record):
    num_tests: int
    runs_per_test: int
    total_runs: int
    mean_pass: float | None = 0.0
    mean_pass_ci_low: float | None = 0.0
    mean_pass_ci_high: float | None = 0.0
    unbiased_pass_at_k: list[tuple[int, float]] = Field(default_factory=list)
    pass_power_k: list[tuple[int, float]] = Field(default_factory=list)
    """The plug-in form, (c/n)^k."""
    pass_all_k: list[tuple[int, float | None]]
    """The unbiased pass^k, where every task has k trials."""
    mean_pass_task_ci: tuple[float, float] | None
    figures: list[FigureRow]
    trials: TrialCounts
    cost: Cost
    failures: Failures
    both_twins: Estimate | None = None
    """Its `tasks` are pairs."""
    false_claims: FalseClaims | None = None
    withheld: dict[str, str] = Field(default_factory=dict)
    """Why some of upstream's keys are empty."""


def summarise(trials: Iterable[Trial]) -> dict[str, TaskSummary]:
    """By uid, in order of first appearance."""
    tasks: dict[str, TaskSummary] = defaultdict(TaskSummary)
    for trial in trials:
        tasks[trial.uid].add(trial)
    return dict(tasks)


def tally_of(tasks: Tasks, planned: int | None = None) -> Tally:
    return Tally.merged((task.tally for task in tasks.values()), planned)


def task_rows(tasks: Tasks) -> list[TaskRow]:
    return [_task_row(uid, task) for uid, task in tasks.items()]


def _task_row(uid: str, task: TaskSummary) -> TaskRow:
    tally = task.tally
    n, c = tally.trials, tally.upstream_passed
    spreads = {
        name: Spread(avg_val=each.total / n, min_val=each.least, max_val=each.most, count=n)
        for name, each in task.measures.items()
    }
    row = TaskRow(uid=uid, runs=n, passed=c, failed=tally.graded - c, error=n - tally.graded, **spreads)
    row.cost_usd = task.ledger.total.usd
    failures = failures_of(list(task.failed.elements()), tally)
    row.silent_failures, row.main_cause = failures.silent, next((each.cause for each in failures.causes), None)
    if not tally.until_fail:
        row.success_pct = c / n
        row.likelihood_in_goldilocks_zone = likelihood = prob_in_zone(c, n)
        row.in_goldilocks_zone = likelihood >= 0.95
    return row


def metrics_of(tasks: Tasks, ks: Sequence[int] = (), planned: int | None = None, *, finished: bool = True) -> Metrics:
    """`finished` is for a part of a run, which cannot tell by itself that trials are missing."""
    tally = tally_of(tasks, planned)
    sizes = {task.trials for task in tally.tasks.values()}
    # τ-bench publishes every k up to n.
    our_ks = ks or default_ks(tally, every=any(task.imported for task in tasks.values()))
    ledger = sum((task.ledger for task in tasks.values()), Ledger())
    metrics = Metrics(
        num_tests=len(tasks),
        runs_per_test=min(sizes) if len(sizes) == 1 else -1,
        total_runs=tally.trials,
        pass_all_k=[(k, tally.pass_all_k(k)) for k in our_ks],
        mean_pass_task_ci=estimate(tally, PASS_RATE).ci,
        figures=[_figure_row(tally, figure) for figure in figures_for(our_ks)],
        trials=TrialCounts.of(tally),
        both_twins=both_twins(tally, {uid: task.twin for uid, task in tasks.items()}),
        false_claims=FalseClaims.of(tally),
        failures=failures_of([each for task in tasks.values() for each in task.failed.elements()], tally),
        cost=ledger.cost(tally, finished=finished and not tally.missing),
    )
    if tally.until_fail:
        metrics.mean_pass = metrics.mean_pass_ci_low = metrics.mean_pass_ci_high = None
        keys = ("mean_pass", "unbiased_pass_at_k", "pass_power_k", "success_pct", "in_goldilocks_zone")
        metrics.withheld = dict.fromkeys(keys, STOPPED_EARLY)
    elif tasks:
        metrics.mean_pass = tally.upstream_passed / tally.trials
        metrics.mean_pass_ci_low, metrics.mean_pass_ci_high = cred_int(tally.upstream_passed, tally.trials)
        n, passes = metrics.runs_per_test, [task.upstream_passed for task in tally.tasks.values()]
        their_ks = [k for k in ks or STANDARD_KS if k <= n]
        metrics.unbiased_pass_at_k = [(k, fmean(any_of_k(n, c, k) for c in passes)) for k in their_ks]
        metrics.pass_power_k = [(k, fmean((c / n) ** k for c in passes)) for k in their_ks]
        if len(sizes) > 1:
            reason = f"tasks have from {min(sizes)} to {max(sizes)} trials, and these need equal counts"
            metrics.withheld = dict.fromkeys(("unbiased_pass_at_k", "pass_power_k"), reason)
    return metrics


def _figure_row(tally: Tally, figure: Figure) -> FigureRow:
    counted = estimate(tally, figure)
    excluded = counted if tally.graded == tally.trials else estimate(tally, figure, count_errors=False)
    return FigureRow(figure=str(figure), errors_counted=counted, errors_excluded=excluded)


def _measures(trial: Trial) -> dict[str, float]:
    texts = [message for message in trial.messages if isinstance(message, Text)]
    return {
        "assistant_turns": sum(text.role == "assistant" for text in texts),
        "user_turns": sum(text.role == "user" for text in texts),
        "tool_turns": sum(isinstance(message, ToolResponse) for message in trial.messages),
        "output_tokens": sum(usage.output_tokens for usage in trial.usage or ()),
        "reasoning_tokens": sum(usage.output_tokens_details.reasoning_tokens for usage in trial.usage or ()),
        "char_lengths": sum(len(text.content) for text in texts),
        "exec_time": _seconds(trial.metadata.get("execution_time")),
    }


def _seconds(value: Any) -> float:
    try:
        return float(value) if math.isfinite(float(value)) else 0
    except (TypeError, ValueError, OverflowError):
        return 0
