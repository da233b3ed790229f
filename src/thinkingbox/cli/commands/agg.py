"""`tb agg`: a run's figures, and a gate on them."""

import logging
import sys
from typing import Any

import click

from thinkingbox.analysis.coverage import Coverage
from thinkingbox.analysis.figures import PASS_RATE, Figure
from thinkingbox.analysis.floor import Floor, check_floor, worst
from thinkingbox.analysis.groups import GROUPINGS, split
from thinkingbox.analysis.summary import Metrics, TaskRow, metrics_of, summarise, tally_of, task_rows
from thinkingbox.cli.options.common import Fraction, format_option
from thinkingbox.cli.options.results import results_argument
from thinkingbox.cli.views import agg as agg_view
from thinkingbox.cli.views import output
from thinkingbox.cli.views.gating import JUNIT_STATUS, account, conclude
from thinkingbox.results.reader import planned_trials, read_trials

log = logging.getLogger(__name__)


def _parse_ks(ctx: click.Context, param: click.Parameter, values: tuple[str, ...]) -> list[int]:
    return sorted({click.IntRange(min=1)(k, param, ctx) for value in values for k in value.split(",")})


def _parse_floors(ctx: click.Context, param: click.Parameter, values: tuple[str, ...]) -> list[tuple[Figure, float]]:
    floors = []
    for value in values:
        name, _, floor = value.rpartition("=")
        try:
            floors.append((Figure.parse(name.strip()) if name else PASS_RATE, Fraction().convert(floor, param, ctx)))
        except ValueError as error:
            raise click.BadParameter(str(error)) from None
    return floors


@click.command()
@results_argument
@format_option("json", "csv", "markdown", "junit")
@click.option("-k", "ks", multiple=True, metavar="K[,K...]", callback=_parse_ks, help="The k of pass@k and pass^k.")
@click.option(
    "--by", "groupings", multiple=True, type=click.Choice(GROUPINGS), help="Break the figures down. Repeatable."
)
@click.option(
    "--aggregate-dataset-suffix",
    "suffixes",
    multiple=True,
    metavar="SUFFIX",
    help="Break down by dataset, pooling files whose names differ only by this suffix. Repeatable.",
)
@click.option("--concise/--show-details", default=None, help="Leave out the averages, or show them even if too wide.")
@click.option("--summary", is_flag=True, help="Leave out the row per task. In CSV, write the figures instead.")
@click.option(
    "--fail-under",
    "floors",
    multiple=True,
    metavar="[FIGURE=]FLOOR",
    callback=_parse_floors,
    help="Exit 3 if the pass rate is below this, like 0.8; or another figure, like pass^5=0.5. Repeatable.",
)
@click.option("--allow-missing", is_flag=True, help="Let --fail-under judge an unfinished run.")
def command(
    source: str,
    output_format: str,
    ks: list[int],
    groupings: tuple[str, ...],
    suffixes: tuple[str, ...],
    concise: bool | None,
    summary: bool,
    floors: list[tuple[Figure, float]],
    allow_missing: bool,
) -> None:
    """Summarise a result file: ours, upstream's, τ-bench's or τ²-bench's. RESULTS defaults to standard input."""
    if allow_missing and not floors:
        raise click.UsageError("--allow-missing belongs to the gate. Add --fail-under.")
    coverage = Coverage(planned_trials(source))
    tasks = summarise(coverage.watching(read_trials(source)))
    tally, planned = coverage.applied(tally_of(tasks)), coverage.planned
    rows, metrics = task_rows(tasks), metrics_of(tasks, ks, planned)
    shared_ks = [k for k, _ in metrics.pass_all_k]
    groups = {uid: task.groups for uid, task in tasks.items()}
    breakdown = {
        by: {
            name: metrics_of({uid: tasks[uid] for uid in uids}, shared_ks, finished=not metrics.trials.missing)
            for name, uids in split(groups, by, suffixes).items()
        }
        for by in (*groupings, *(["dataset"] if suffixes else []))
    }
    checks = [check_floor(tally, figure, floor, allow_missing=allow_missing) for figure, floor in floors]
    verdict = worst([check.verdict for check in checks])
    trials = account("Trials", metrics.trials)

    if output_format == "json":
        document: dict[str, Any] = {"per_test": rows, "metrics": metrics}
        document |= {"breakdown": breakdown} if breakdown else {}
        document |= {"gate": {"verdict": verdict, "floors": checks}} if checks else {}
        output.print_json(document)
    elif output_format == "csv":
        log.info("\n".join(trials + metrics.cost.lines()))
        if summary or breakdown:
            output.print_csv(agg_view.FIGURE_COLUMNS, agg_view.figure_records(metrics, breakdown))
        else:
            output.print_csv(agg_view.TASK_COLUMNS, agg_view.task_records(rows, tasks))
    elif output_format == "junit":
        cases = [output.Case(f"{c.figure} >= {c.floor:g}", JUNIT_STATUS[c.verdict], c.reason) for c in checks]
        suite = "tb agg (scripted agent)" if tally.scripted else "tb agg"
        output.print_junit(
            suite,
            cases or list(agg_view.task_cases(rows, tally)),
            trials + metrics.failures.lines() + metrics.cost.lines(),
        )
    elif not tasks:
        output.print_text([["No test results to display."], trials if planned else [], _gate_lines(checks)])
    elif output_format == "markdown":
        table: output.Block = [] if summary else agg_view.task_table(rows, concise=concise is not False)
        output.print_markdown([_gate_lines(checks) + trials, *_figures(metrics, breakdown), table])
    else:
        first: list[output.Block] = [] if summary else [_fitted(rows, concise), agg_view.upstream_lines(metrics)]
        output.print_text([*first, trials, *_figures(metrics, breakdown), _gate_lines(checks)])
    reasons = [check.reason for check in checks if check.verdict != "pass"]
    conclude(verdict, reasons, shown=output_format == "table" and sys.stdout.isatty())


def _fitted(rows: list[TaskRow], concise: bool | None) -> output.Table:
    table = agg_view.task_table(rows, concise=bool(concise))
    if concise is None and not output.fits_terminal(table):
        log.info("The averages do not fit this terminal. Add --show-details, or pipe the output.")
        return agg_view.task_table(rows, concise=True)
    return table


def _figures(metrics: Metrics, breakdown: agg_view.Breakdown) -> list[output.Block]:
    tables = [agg_view.breakdown_table(by, groups, metrics) for by, groups in breakdown.items()]
    return [*agg_view.figure_blocks(metrics), metrics.failures.lines(), metrics.cost.lines(), *tables]


def _gate_lines(checks: list[Floor]) -> list[str]:
    return [f"Gate: {check.verdict.upper()}. {check.reason}" for check in checks]
