"""`tb sbs`: two runs side by side, and a gate on the difference."""

import logging
import sys

import click

from thinkingbox.analysis.comparison import pairs
from thinkingbox.analysis.coverage import Coverage
from thinkingbox.analysis.gate import check_regression
from thinkingbox.analysis.summary import TrialCounts
from thinkingbox.analysis.tally import Tally
from thinkingbox.cli.options.common import Fraction, format_option
from thinkingbox.cli.options.results import RESULTS
from thinkingbox.cli.views import output
from thinkingbox.cli.views import sbs as sbs_view
from thinkingbox.cli.views.gating import account, conclude, listed
from thinkingbox.core.text import count
from thinkingbox.results.reader import planned_trials, read_trials

log = logging.getLogger(__name__)

_LEFT_OUT = {
    "only_in_baseline": "Only in the baseline",
    "only_in_candidate": "Only in the candidate",
    "never_graded": "Graded in neither run",
}


@click.command()
@click.option("-b", "--baseline", required=True, type=RESULTS, help="Results before the change.")
@click.option("-c", "--candidate", required=True, type=RESULTS, help="Results after it.")
@click.option("--pct-lift", type=Fraction(-1), default=0.03, show_default=True, help="The lift in the last column.")
@format_option("json", "csv", "markdown", "junit")
@click.option("--summary", is_flag=True, help="Leave out the row per task.")
@click.option("--gate", "gated", is_flag=True, help="Give one verdict. Exit 3 on a regression, 1 if undecided.")
@click.option("--max-drop", type=Fraction(), default=0.0, help="A fall in the pass rate that the gate accepts.")
@click.option("--allow-missing", is_flag=True, help="Let the gate pass on the trials that both runs graded.")
def command(
    baseline: str,
    candidate: str,
    pct_lift: float,
    output_format: str,
    summary: bool,
    gated: bool,
    max_drop: float,
    allow_missing: bool,
) -> None:
    """Compare two result files, task by task."""
    if not gated and (max_drop or allow_missing or output_format == "junit"):
        raise click.UsageError("--max-drop, --allow-missing and -f junit belong to the gate. Add --gate.")
    if baseline == candidate == "-":
        raise click.UsageError("Only one of --baseline and --candidate can be standard input.")
    old, new = _read(baseline), _read(candidate)
    rows = pairs(old, new, pct_lift)
    gate = check_regression(old, new, max_drop=max_drop, allow_missing=allow_missing) if gated else None
    if gate and gate.lacks_trials:
        gate.reasons.append("Finish or rerun those trials, or give --allow-missing to judge the rest.")
    counts = {"baseline": TrialCounts.of(old), "candidate": TrialCounts.of(new)}
    left_out = {
        "only_in_baseline": [uid for uid in old.tasks if uid not in new.tasks],
        "only_in_candidate": [uid for uid in new.tasks if uid not in old.tasks],
        "never_graded": sorted((old.tasks.keys() & new.tasks.keys()) - {row.uid for row in rows}),
    }
    notes = [line for role, trials in counts.items() for line in account(role.capitalize(), trials)]
    for key, uids in left_out.items():
        notes += [f"{_LEFT_OUT[key]}: {count(len(uids), 'task')}", *listed(uids)] if uids else []
    if old.until_fail or new.until_fail:
        notes.append("Rates of single tasks are withheld, because stopping at the first failure biases them.")

    if output_format == "json":
        document = {"per_test": rows, "pct_lift": pct_lift, **counts, **left_out}
        output.print_json(document | ({"gate": gate} if gate else {}))
    elif output_format == "csv":
        log.info("\n".join(notes))
        output.print_csv(sbs_view.PAIR_COLUMNS, (sbs_view.pair_record(row, counts) for row in rows))
    elif output_format == "junit" and gate:
        suite = "tb sbs (scripted agent)" if old.scripted or new.scripted else "tb sbs"
        output.print_junit(suite, list(sbs_view.gate_cases(gate)), notes)
    else:
        table = [] if summary else sbs_view.pair_table(rows, pct_lift)
        verdict = sbs_view.gate_blocks(gate) if gate else []
        if output_format == "markdown":
            output.print_markdown([*verdict, notes, table])
        else:
            output.print_text([table, notes, *reversed(verdict)])
    if gate:
        conclude(gate.verdict, gate.reasons, shown=output_format == "table" and sys.stdout.isatty())


def _read(source: str) -> Tally:
    tally, coverage = Tally(), Coverage(planned_trials(source))
    for trial in coverage.watching(read_trials(source)):
        tally.add(trial)
    return coverage.applied(tally)
