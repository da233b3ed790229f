"""A run's summary as blocks, CSV rows and JUnit cases."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from thinkingbox.analysis.causes import Failures
from thinkingbox.analysis.cost import Cost
from thinkingbox.analysis.figures import Estimate
from thinkingbox.analysis.summary import Metrics, Spread, TaskRow, Tasks
from thinkingbox.analysis.tally import Tally
from thinkingbox.cli.views.output import Block, Case, Table
from thinkingbox.core.text import count

Breakdown = Mapping[str, Mapping[str, Metrics]]
"""By grouping, then by group."""

_MEASURES = {
    "assistant_turns": "Ast",
    "user_turns": "Usr",
    "tool_turns": "TC",
    "output_tokens": "OutTkns",
    "reasoning_tokens": "ReaTkns",
    "char_lengths": "CharLength",
    "exec_time": "ExecTime",
}
_SILENT_RATE = "silent failure rate"
_PARTS = ("avg", "min", "max")

TASK_COLUMNS = [
    *(name for name in TaskRow.model_fields if name not in _MEASURES),
    *(f"{name}_{part}" for name in _MEASURES for part in _PARTS),
    "scripted",
]
FIGURE_COLUMNS = [
    *("by", "group", "figure", "errors", "value", "ci_low", "ci_high", "tasks", "reason"),
    *("planned", "graded", "errored", "scripted"),
]


def task_table(rows: Sequence[TaskRow], *, concise: bool) -> Table:
    measures = {} if concise else _MEASURES
    columns = ["Test Case ID", "Runs", "Pass", "Fail", "Error"]
    columns += [*(f"Avg-{short}(min,max)" for short in measures.values()), "Success%", "GZ@95%", "P(GZ|Data)"]
    cells = [
        [
            *map(str, (row.uid, row.runs, row.passed, row.failed, row.error)),
            *(_spread(getattr(row, name), 2 if name == "exec_time" else 0) for name in measures),
            *_rates(row),
        ]
        for row in rows
    ]
    return Table("Test Results", columns, cells)


def _spread(spread: Spread, decimals: int) -> str:
    return f"{spread.avg_val:.{decimals}f} ({spread.min_val:.{decimals}f}-{spread.max_val:.{decimals}f})"


def _rates(row: TaskRow) -> list[str]:
    if row.success_pct is None:
        return ["withheld"] * 3
    zone = "YES" if row.in_goldilocks_zone else "NO"
    return [f"{100 * row.success_pct:.2f}", zone, f"{row.likelihood_in_goldilocks_zone:.2f}"]


def upstream_lines(metrics: Metrics) -> list[str]:
    """The lines that upstream prints, which other programs read."""
    lines = [
        f"Number of tests: {metrics.num_tests}",
        f"Runs per test: {metrics.runs_per_test if metrics.runs_per_test > 0 else '(multiple)'}",
        f"Total runs: {metrics.total_runs}",
    ]
    if reason := metrics.figures[0].errors_counted.reason:
        return [*lines, f"Mean per-sample accuracy: {reason}"]
    interval = f"{metrics.mean_pass_ci_low:.2f}-{metrics.mean_pass_ci_high:.2f}"
    lines.append(f"Mean per-sample accuracy: {metrics.mean_pass:.2f} (95% CI: {interval})")
    for sign, values in (("@", metrics.unbiased_pass_at_k), ("^", metrics.pass_power_k)):
        if values:
            lines += [f"Pass{sign}k:", *(f"  pass{sign}{k}: {value:.2f}" for k, value in values)]
    if reason := metrics.withheld.get("pass_power_k"):
        lines.append(f"The k metrics are missing here: {reason}. See below; -k asks for a higher k.")
    plug_in = ", and that pass^k is the plug-in form, (c/n)^k" if metrics.pass_power_k else ""
    return [*lines, f"That interval treats trials as independent{plug_in}. Quote the figures below."]


def figure_blocks(metrics: Metrics) -> list[Block]:
    unjudged = metrics.total_runs - metrics.trials.graded
    values = ["Errors counted", "Errors excluded"] if unjudged else ["Value"]
    columns = ["Figure", *(f"{value} (95% CI)" for value in values)]
    rows, notes = [], ["pass^k is the unbiased form, C(c,k)/C(n,k): the chance that k trials of a task all pass."]
    if unjudged:
        notes.append(
            f"Counted as not passed, except under Errors excluded: {count(unjudged, 'trial')} with no verdict."
        )
    reasons: dict[str, list[str]] = {}
    for row in metrics.figures:
        estimates = [row.errors_counted, row.errors_excluded][: len(values)]
        rows.append([row.figure, *(_estimate(each, metrics.num_tests) for each in estimates)])
        if reason := row.errors_counted.reason or row.errors_excluded.reason:
            name = row.figure if row.errors_counted.reason else f"{row.figure} with errors excluded"
            reasons.setdefault(reason, []).append(name)
    notes += [f"{', '.join(names)}: {reason}." for reason, names in reasons.items()]
    if twins := metrics.both_twins:
        pairs = count(twins.tasks, "pair")
        notes.append(
            f"Both twins pass: {_estimate(twins, twins.tasks)}, over {pairs} of tasks that differ in one fact."
        )
    if metrics.false_claims:
        notes.append(f"{metrics.false_claims}.")
    if metrics.num_tests == 1:
        notes.append("Intervals over tasks are undefined for one task.")
    return [Table("Figures over tasks", columns, rows), notes]


def _estimate(estimate: Estimate, tasks: int) -> str:
    if estimate.value is None:
        return str(estimate.reason).partition(":")[0]
    interval = f" ({estimate.ci[0]:.3f}-{estimate.ci[1]:.3f})" if estimate.ci else ""
    subset = f" on {estimate.tasks} of {tasks} tasks" if estimate.tasks < tasks else ""
    return f"{estimate.value:.3f}{interval}{subset}"


def breakdown_table(grouping: str, groups: Mapping[str, Metrics], whole: Metrics) -> Table:
    """The pass rate, and both figures at the highest k."""
    k = max(k for k, _ in whole.pass_all_k)
    wanted = ["pass^1", f"pass^{k}"] if whole.trials.until_fail else ["pass rate", f"pass@{k}", f"pass^{k}"]
    names = [row.figure for row in whole.figures if row.figure in wanted]
    rows = []
    for name, group in groups.items():
        estimates = {row.figure: row.errors_counted for row in group.figures}
        counts = (group.num_tests, group.total_runs, group.total_runs - group.trials.graded)
        rows.append([name, *map(str, counts), *(_estimate(estimates[each], group.num_tests) for each in names)])
    return Table(f"By {grouping}", [grouping.capitalize(), "Tasks", "Trials", "Errors", *names], rows)


def task_records(rows: Sequence[TaskRow], tasks: Tasks) -> Iterator[dict[str, Any]]:
    for row in rows:
        parts = {f"{name}_{part}": getattr(getattr(row, name), f"{part}_val") for name in _MEASURES for part in _PARTS}
        yield {**dict(row), **parts, "scripted": bool(tasks[row.uid].tally.scripted)}


def figure_records(whole: Metrics, breakdown: Breakdown) -> Iterator[dict[str, Any]]:
    groups = [(by, name, group) for by, named in breakdown.items() for name, group in named.items()]
    for by, name, metrics in [("all", "all", whole), *groups]:
        counts: dict[str, Any] = {**dict(metrics.trials), "scripted": bool(metrics.trials.scripted)}
        for row in metrics.figures:
            for errors, estimate in (("counted", row.errors_counted), ("excluded", row.errors_excluded)):
                low, high = estimate.ci or (None, None)
                place = {"by": by, "group": name, "figure": row.figure, "errors": errors}
                yield {**counts, **place, **dict(estimate), "ci_low": low, "ci_high": high}
        if twins := metrics.both_twins:
            low, high = twins.ci or (None, None)
            place = {"by": by, "group": name, "figure": "both twins", "errors": "counted"}
            yield {**counts, **place, "value": twins.value, "tasks": twins.tasks, "ci_low": low, "ci_high": high}
        if lies := metrics.false_claims:
            place = {"by": by, "group": name, "figure": "false-claim rate", "errors": "excluded"}
            yield {**counts, **place, "value": lies.rate, "tasks": metrics.num_tests}
        for figure, value, reason in (*_failure_figures(metrics.failures), *_cost_figures(metrics.cost)):
            errors = "excluded" if figure == _SILENT_RATE else "counted"
            place = {"by": by, "group": name, "figure": figure, "errors": errors}
            yield {**counts, **place, "tasks": metrics.num_tests, "value": value, "reason": reason}


def _failure_figures(failures: Failures) -> Iterator[tuple[str, float | None, str | None]]:
    yield _SILENT_RATE, failures.silent_failure_rate, failures.withheld
    yield from ((f"signature {name}", trials, None) for name, trials in failures.signatures.items())
    yield from (("cause", each.trials, each.cause) for each in failures.causes)


def _cost_figures(cost: Cost) -> Iterator[tuple[str, float | None, str | None]]:
    if not cost.total.requests:
        return
    yield from ((f"usd {name}", usd, reason) for name, usd, reason in cost.ratios())
    for role, spend in [("total", cost.total), *cost.roles.items()]:
        yield from ((f"{role} {name}", value, "unknown" if value is None else None) for name, value in spend)


def task_cases(rows: Sequence[TaskRow], run: Tally) -> Iterator[Case]:
    """A task passes only if every trial did. Trials that are not there are an error of their own."""
    for row in rows:
        task = run.tasks[row.uid]
        yield Case(
            row.uid,
            "failure" if task.failed else "error" if row.error else "passed",
            f"{task.passed} of {row.runs} passed, {task.failed} failed, {row.error} had no verdict."
            + (f" Main cause: {row.main_cause}" if row.main_cause else ""),
        )
    if run.missing:
        yield Case("the whole run", "error", f"The run lacks {count(run.missing, 'planned trial')}.")
    elif run.doubt or not run.trials:
        yield Case("the whole run", "error", f"The run {run.doubt or 'holds no trials'}.")
