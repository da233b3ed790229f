"""`tb infer`."""

import asyncio
import logging
import signal
import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from thinkingbox.cli.options.common import PATH, Fraction, count_option, repeat_option
from thinkingbox.cli.options.models import model_options, resolve_config
from thinkingbox.cli.options.results import refuse_to_replace
from thinkingbox.cli.options.sandbox import make_sandbox, sandbox_options
from thinkingbox.cli.options.tasks import select_tasks, selection_options
from thinkingbox.cli.views.streams import dispensable
from thinkingbox.core.errors import InputError, ThinkingBoxError
from thinkingbox.core.text import count, printable, suggest

if TYPE_CHECKING:
    from collections.abc import Callable

    from thinkingbox.core.trial import Trial
    from thinkingbox.run.batch import Batch
    from thinkingbox.sandbox import Sandbox
    from thinkingbox.trial import Runner, TrialOptions

log = logging.getLogger(__name__)

_HOW_TO_RESUME = "To carry on from here, run the same command with --resume."


@click.command()
@model_options
@selection_options
@click.option(
    "-o", "--output", type=PATH, metavar="FILE", required=True, help="Result file: JSONL, or .yaml for a single trial."
)
@repeat_option(1)
@click.option("-b", "--batch-size", type=int, metavar="N", default=5, show_default=True, help="Trials in flight.")
@sandbox_options
@count_option("--workers", default=1, help="Processes that run trials here.")
@click.option("--ray", metavar="ADDRESS", help="Run tools and tests on the nodes of this Ray cluster.")
@click.option("--resume", is_flag=True, help="Keep the output's finished trials, and do the rest.")
@click.option(
    "--previous-results-file", "previous", type=PATH, metavar="FILE", help="Take finished trials from this file."
)
@click.option("--allow-changes", is_flag=True, help="Resume although models, prompts, tasks or code have changed.")
@click.option("--until-fail", is_flag=True, help="Stop each task at its first failure, which settles its pass^n.")
@click.option("--max-cost", type=float, metavar="USD", help="Start no trial that may take the output's cost past this.")
@click.option("--estimate", is_flag=True, help="Run a pilot of up to 20 trials, and estimate the whole run's cost.")
@click.option(
    "--timeout",
    type=float,
    metavar="SECONDS",
    default=900.0,
    show_default=True,
    help="If no trial finishes for this long, record those in flight as errors. 0 waits for ever.",
)
@click.option(
    "--tool-faults",
    type=Fraction(),
    help="In SQL worlds, this share of calls fails, comes back empty, or commits and times out.",
)
@click.option("--no-test", is_flag=True, help="Do not grade. `tb run-test` can, later.")
@click.option("--skip-agent", is_flag=True, help="Grade the untouched state, with no conversation.")
@click.option("--dump", default="", metavar="PARTS", help="Also record any of: tools,testcontext,userllm,raw.")
@click.option("--debug-test", is_flag=True, help="Run the test from its file in this process, so breakpoint() works.")
@click.option("--linger-sessions", is_flag=True, help="Leave sessions alive on the mcp_proxy.")
@click.option(
    "--output-queue-size", type=int, metavar="N", default=-1, help="No effect: trials are written as they finish."
)
@click.option("-v", "--verbose", is_flag=True, help="Print each trial as `tb pp` does.")
def command(
    dataset: Path | None,
    agent: str | None,
    name: str | None,
    inputs: Path | None,
    test_list: Path | None,
    suite: str | None,
    output: Path,
    repeat: int,
    batch_size: int,
    servers: Path | None,
    servers_python: str | None,
    workers: int,
    ray: str | None,
    resume: bool,
    previous: Path | None,
    allow_changes: bool,
    until_fail: bool,
    max_cost: float | None,
    estimate: bool,
    timeout: float,
    tool_faults: float | None,
    no_test: bool,
    skip_agent: bool,
    dump: str,
    debug_test: bool,
    linger_sessions: bool,
    output_queue_size: int,
    verbose: bool,
    **models: Any,
) -> None:
    """Run tasks against an agent and grade what the tools' state holds afterwards.

    Give --suite; or --dataset and --agent with one of --name, --inputs and --test-list; or only --inputs, if that is
    JSONL. The agent's model comes from --model or --config.
    """
    from thinkingbox.cli.running import Interrupted, run
    from thinkingbox.cli.views.run_summary import RunSummary
    from thinkingbox.results.journal import Journal, is_yaml
    from thinkingbox.run.batch import Batch
    from thinkingbox.run.budget import Budget, Pilot
    from thinkingbox.run.notices import warn_of_gaps
    from thinkingbox.run.plan import Plan
    from thinkingbox.suite.faults import with_tool_faults
    from thinkingbox.trial import TrialOptions

    if batch_size < 1:
        raise InputError("--batch-size must be at least 1.")
    if 0 <= output_queue_size < batch_size:
        raise InputError("--output-queue-size cannot be less than --batch-size.")
    if debug_test and (name is None or repeat != 1):
        raise InputError("--debug-test runs one trial: give --name, and leave --repeat at 1.")
    if debug_test and (ray is not None or workers > 1):
        raise InputError("--debug-test runs in this process, so it cannot go with --workers or --ray.")
    if workers > 1 and ray is not None:
        raise InputError("--workers cannot go with --ray, where each node's CPUs decide the number of workers.")
    if workers > batch_size:
        raise InputError(f"--workers {workers} needs more trials in flight than {batch_size}. Raise --batch-size.")
    if until_fail and no_test:
        raise InputError("--until-fail needs verdicts, so it cannot go with --no-test.")
    if max_cost is not None and not max_cost > 0:
        raise InputError("--max-cost must be more than 0 US dollars.")
    refuse_to_replace(output, inputs, test_list, servers, models["config"])
    options = TrialOptions(not no_test, skip_agent, _dumps(dump), repeat if until_fail else None)
    tasks = select_tasks(dataset, agent, name, inputs, test_list, suite)
    plan = Plan([with_tool_faults(task, tool_faults) for task in tasks] if tool_faults else tasks, repeat)
    if is_yaml(output) and len(plan) > 1:
        raise InputError(f"{output} can hold one trial, and this run has {len(plan)}. Give it the suffix .jsonl.")
    config = resolve_config(**models, need_agent=not skip_agent)
    if debug_test:
        config.limits.trial_seconds, timeout = None, 0
    sandbox = make_sandbox(config, dataset, servers, servers_python, linger=linger_sessions, debug_test=debug_test)
    if not skip_agent:
        warn_of_gaps(config, plan.tasks)

    runner = _runner(sandbox, options, workers, ray)
    with Journal(output) as journal:
        batch = Batch(runner, plan, journal, size=batch_size, patience=timeout if timeout > 0 else None)
        summary = RunSummary(batch)
        if max_cost:
            Budget(batch, max_cost)
        pilot = Pilot(batch) if estimate else None

        def begin() -> None:
            if resume or previous:
                batch.resume(own=resume, previous=previous and previous.expanduser(), allow_changes=allow_changes)
            else:
                batch.start_afresh()

        try:
            run(_execute(batch, begin, journal.path, verbose=verbose, bar=not (verbose or debug_test)))
        except Interrupted as interruption:
            if not journal.has_begun:
                raise
            batch.stopped = str(interruption)
    with dispensable(sys.stdout):
        click.echo(printable("\n".join(summary.lines(output))))
    if batch.stopped:
        raise ThinkingBoxError(f"The run stopped early. {batch.stopped}\n{_HOW_TO_RESUME}")
    if pilot:
        click.echo("\n".join([*pilot.lines(), "To run the rest and keep the pilot, replace --estimate with --resume."]))
    elif summary.retryable:
        log.info("Trying again may mend %s. %s", count(summary.retryable, "error"), _HOW_TO_RESUME)
    if batch.tally.errored and not (batch.tally.graded or (no_test and batch.tally.ungraded)):
        raise ThinkingBoxError(f"No trial was graded. To see why, run: tb pp {output} --line 1")


def _runner(sandbox: "Sandbox", options: "TrialOptions", workers: int, ray: str | None) -> "Runner":
    if ray is None and workers == 1:
        from thinkingbox.trial import Runner

        return Runner(sandbox, options)
    from thinkingbox.run.cluster.local_site import LocalSite
    from thinkingbox.run.cluster.ray_site import RaySite
    from thinkingbox.run.cluster.runner import ClusterRunner

    return ClusterRunner(partial(LocalSite, workers) if ray is None else partial(RaySite, ray), sandbox, options)


async def _execute(batch: "Batch", begin: "Callable[[], None]", output: Path, *, verbose: bool, bar: bool) -> None:
    from thinkingbox.cli.views.progress import showing_progress
    from thinkingbox.cli.views.transcript import print_trial
    from thinkingbox.run.metadata import RunMetadata

    def show(trial: "Trial", fresh: bool) -> None:
        with dispensable(sys.stdout, lambda: batch.stop("Standard output can no longer be written.")):
            print_trial(trial)

    asyncio.get_running_loop().add_signal_handler(signal.SIGUSR1, batch.runner.abandon_running, "SIGUSR1 was sent")
    async with batch.runner.ready_for(batch.plan.tasks):
        metadata = RunMetadata(batch, output)
        begin()
        metadata.write()
        if verbose:
            batch.observers.append(show)
        try:
            with showing_progress(batch, bar=bar):
                await batch.run()
        finally:
            try:
                metadata.write()
            except ThinkingBoxError as error:
                log.warning("%s", error)


def _dumps(listed: str) -> frozenset[str]:
    from thinkingbox.trial import DUMPS

    parts = frozenset(filter(None, map(str.strip, listed.split(","))))
    if unknown := sorted(parts.difference(DUMPS)):
        raise InputError(f"--dump: there is no part {unknown[0]!r}. {suggest(unknown[0], DUMPS)}")
    return parts
