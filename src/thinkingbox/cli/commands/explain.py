"""`tb explain`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from thinkingbox.cli.options.common import BATCH_SIZE, count_option, format_option
from thinkingbox.cli.options.models import model_options
from thinkingbox.cli.options.results import StoredResults
from thinkingbox.cli.options.sandbox import sandbox_options
from thinkingbox.cli.options.tasks import origin_options
from thinkingbox.cli.views.output import Block, Table, print_json, print_text
from thinkingbox.core.errors import ThinkingBoxError
from thinkingbox.core.text import count, one_line

if TYPE_CHECKING:
    from thinkingbox.results.explanations import Explanation

_GO_ON = "The same command goes on from the forks that have run."


@click.command()
@click.argument("source", metavar="RESULTS", type=StoredResults())
@click.option("--line", metavar="N", type=click.IntRange(min=1), required=True, help="The failed trial's line.")
@model_options
@count_option("--max-trials", default=100, help="The most forks to run, with those of earlier runs.")
@click.option("--max-cost", type=float, metavar="USD", help="Start no fork that may take the forks' cost past this.")
@count_option(*BATCH_SIZE, default=4, help="Forks in flight, all from one step.")
@format_option("json")
@origin_options
@sandbox_options
def command(
    source: Path,
    line: int,
    max_trials: int,
    max_cost: float | None,
    batch_size: int,
    output_format: str,
    dataset: Path | None,
    agent: str | None,
    inputs: Path | None,
    suite: str | None,
    servers: Path | None,
    servers_python: str | None,
    **models: Any,
) -> None:
    """Find the step at which a trial was lost: fork it at chosen steps, and let the agent finish each fork.

    Give the models as `tb infer` had them. The forks are kept beside RESULTS, which is only read.
    """
    from thinkingbox.api.explaining import explain_trial
    from thinkingbox.api.setup import make_sandbox, resolve_config
    from thinkingbox.cli.options.origins import Origins
    from thinkingbox.cli.running import Interrupted, run
    from thinkingbox.results.explanations import forks_path
    from thinkingbox.results.reader import read_line

    trial = read_line(source, line)
    origins = Origins.like(trial, dataset, suite, agent=agent, inputs=inputs)
    task = origins.task_of(trial)
    sandbox = make_sandbox(resolve_config(**models), origins.folder, servers, servers_python)
    try:
        found = run(
            explain_trial(sandbox, task, trial, source, max_trials=max_trials, max_cost=max_cost, size=batch_size)
        )
    except Interrupted as interruption:
        raise Interrupted(f"{interruption} {_GO_ON}") from None
    forks = forks_path(source, trial)
    if output_format == "json":
        print_json({"line": line, **found.model_dump(), "trials": found.trials, "forks": str(forks)})
    else:
        print_text(_blocks(line, found, forks))
    if found.stopped:
        raise ThinkingBoxError(f"The experiment stopped early. {found.stopped}\n{_GO_ON}")


def _blocks(line: int, found: "Explanation", forks: Path) -> list[Block]:
    from thinkingbox.analysis.cost import dollars

    probes, rows = {probe.step: probe for probe in found.probes}, []
    for number, did in enumerate(["(the start)", *(step.summary for step in found.steps)]):
        shown = probe.shown if (probe := probes.get(number)) and probe.graded else ""
        errors = f"{probe.errored} errored" if probe and probe.errored else ""
        mark = "> " if number == found.step else ""
        rows.append([f"{mark}{number}", one_line(did, 44), ", ".join(filter(None, [shown, errors]))])
    table = Table(f"Line {line}, {found.uid}", ["Step", "The agent", "Forks after it (95% interval)"], rows)
    step = [f"  Step {found.step}: {found.steps[found.step - 1].summary}"] if found.step else []
    cost = f"{count(found.trials, 'fork')} by {found.agent}, cost {dollars(found.spend.usd)}. They are in {forks}."
    return [table, [found.conclusion, *step], [cost]]
