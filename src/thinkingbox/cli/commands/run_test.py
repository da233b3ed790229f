"""`tb run-test`."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from thinkingbox.cli.options.common import PATH, batch_size_option
from thinkingbox.cli.options.models import judge_options
from thinkingbox.cli.options.results import StoredResults
from thinkingbox.cli.options.tasks import dataset_option, dataset_or_default, suite_option, suite_tasks
from thinkingbox.core.errors import InputError, ThinkingBoxError
from thinkingbox.core.text import count

if TYPE_CHECKING:
    from collections.abc import Callable

    from thinkingbox.core.task import Task
    from thinkingbox.core.trial import Trial

log = logging.getLogger(__name__)


@click.command()
@click.argument("source", metavar="[RESULTS]", required=False, type=StoredResults())
@click.option("-r", "--results", "--resultfile", "named", type=StoredResults(), help="The same as RESULTS.")
@dataset_option
@suite_option
@click.option("-n", "--name", metavar="FILE:TEST", help="The test to apply. Default: each record's own.")
@judge_options
@click.option("--update", is_flag=True, help="Put the new verdicts in the result file.")
@click.option(
    "-o",
    "--output",
    type=PATH,
    metavar="FILE",
    help="Write here instead: one record's verdict as YAML, or whole records if there are several or this is .jsonl.",
)
@click.option("--allow-changes", is_flag=True, help="Grade trials although their tasks have changed since the run.")
@batch_size_option("Gradings")
@click.option("--debug-test", is_flag=True, help="Run the test from its file in this process, so breakpoint() works.")
@click.option("-v", "--verbose", is_flag=True, help="Print each verdict.")
def command(
    source: Path | None,
    named: Path | None,
    dataset: Path | None,
    suite: str | None,
    name: str | None,
    update: bool,
    output: Path | None,
    allow_changes: bool,
    batch_size: int,
    debug_test: bool,
    verbose: bool,
    **judge: Any,
) -> None:
    """Grade stored trials again with the dataset's current tests. No conversation is run."""
    from thinkingbox.api.regrading import Regrading
    from thinkingbox.api.setup import resolve_config
    from thinkingbox.cli.running import run
    from thinkingbox.sandbox import Sandbox

    if (source and named) or not (resultfile := source or named):
        raise click.UsageError("Name one result file, as RESULTS or with --results.")
    if update == (output is not None):
        raise InputError("Say where the verdicts go, with exactly one of --update and --output.")
    if output and output.expanduser().resolve() == resultfile.resolve():
        raise InputError(f"--output would replace {resultfile}. To change its verdicts, use --update.")
    sandbox = Sandbox(resolve_config(**judge, need_agent=False), debug_test=debug_test)
    task_of, size = _task_finder(dataset, suite, name), 1 if debug_test else batch_size
    regrading = Regrading(sandbox, resultfile, task_of, size=size, allow_changes=allow_changes)
    run(regrading.write(output, _print_verdict if verbose else None))
    kept = f" Left {regrading.without_state:,} with no state unchanged." if regrading.without_state else ""
    log.info("Regraded %s; %d changed outcome.%s", count(regrading.regraded, "trial"), regrading.changed, kept)
    if broken := regrading.test_errors:
        message = "The test broke on %s, leaving no verdict. Mend it and grade again. %s"
        log.warning(message, count(len(broken), "trial"), broken[0].message)
    if regrading.outages:
        problem = regrading.outages[0].message
        raise ThinkingBoxError(
            f"Could not regrade {count(len(regrading.outages), 'trial')}; no verdict is lost. {problem}"
        )


def _task_finder(dataset: Path | None, suite: str | None, name: str | None) -> "Callable[[Trial], Task]":
    from thinkingbox.cli.options.origins import Origins
    from thinkingbox.datasets.dataset import Dataset

    if name is None:
        return Origins(dataset, suite).task_of
    task = suite_tasks(suite, [name], dataset)[0] if suite else Dataset(dataset_or_default(dataset)).task(name)
    return lambda trial: task


def _print_verdict(trial: "Trial") -> None:
    from thinkingbox.cli.views.transcript import print_blocks

    if trial.test_result:
        print_blocks([("info", f"uid: {trial.uid}"), *trial.test_result.blocks()])
