"""`tb infer`."""

import asyncio
import logging
import signal
import sys
from pathlib import Path
from typing import Any

import click

from thinkingbox.cli.options.common import BATCH_SIZE, PATH, Fraction, count_option, repeat_option
from thinkingbox.cli.options.models import model_options
from thinkingbox.cli.options.results import refuse_to_replace
from thinkingbox.cli.options.sandbox import sandbox_options
from thinkingbox.cli.options.tasks import select_tasks, selection_options
from thinkingbox.cli.views.streams import dispensable
from thinkingbox.core.errors import InputError, ThinkingBoxError
from thinkingbox.core.text import count, printable, suggest

log = logging.getLogger(__name__)

_HOW_TO_RESUME = "To carry on from here, run the same command with --resume."


@click.command()
@model_options
@selection_options
@click.option(
    "-o", "--output", type=PATH, metavar="FILE", required=True, help="Result file: JSONL, or .yaml for a single trial."
)
@repeat_option(1)
@click.option(*BATCH_SIZE, type=int, metavar="N", default=5, show_default=True, help="Trials in flight.")
@sandbox_options
@count_option("--workers", default=1, help="Processes that run trials here.")
@click.option("--ray", metavar="ADDRESS", help="Run tools and tests on the nodes of this Ray cluster.")
@click.option("--resume", is_flag=True, help="Keep the output's finished trials, and do the rest.")
@click.option(
    "--previous-results-file", "previous", type=PATH, metavar="FILE", help="Take finished trials from this file."
)
@click.option("--allow-changes", is_flag=True, help="Resume although models, prompts, tasks or code have changed.")
@click.option(
    "--redo-user-mistakes", is_flag=True, help="Resume, and run again each trial in which the simulated user erred."
)
@click.option("--until-fail", is_flag=True, help="Stop each task at its first failure, which settles its pass^n.")
@click.option("--max-cost", type=float, metavar="USD", help="Start no trial that may take the output's cost past this.")
@click.option("--cache", type=PATH, metavar="DIR", help="Keep models' replies in this folder, and replay them.")
@click.option("--cache-only", is_flag=True, help="Ask no model: a reply that is not in the cache is an error.")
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
    help="In worlds, this share of tool and HTTP calls fails, comes back empty, or commits and times out.",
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
    redo_user_mistakes: bool,
    until_fail: bool,
    max_cost: float | None,
    cache: Path | None,
    cache_only: bool,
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
    from thinkingbox.api.batches import make_runner, open_batch, ready_to_run
    from thinkingbox.api.setup import make_sandbox, resolve_config
    from thinkingbox.cli.running import Interrupted, run
    from thinkingbox.cli.views.progress import showing_progress
    from thinkingbox.cli.views.run_summary import RunSummary
    from thinkingbox.cli.views.transcript import print_trial
    from thinkingbox.core.trial import Trial
    from thinkingbox.models.cache.folder import Cache
    from thinkingbox.run.budget import Budget, Pilot
    from thinkingbox.run.notices import warn_of_gaps
    from thinkingbox.run.plan import Plan
    from thinkingbox.run.process import suit_many_trials
    from thinkingbox.suite.faults import with_tool_faults
    from thinkingbox.trial import TrialOptions

    resume |= redo_user_mistakes and previous is None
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
    # Already, since reading tasks makes many objects and no garbage.
    suit_many_trials()
    tasks = select_tasks(dataset, agent, name, inputs, test_list, suite)
    plan = Plan([with_tool_faults(task, tool_faults) for task in tasks] if tool_faults else tasks, repeat)
    config = resolve_config(**models, need_agent=not skip_agent, need_keys=not cache_only)
    if debug_test:
        config.limits.trial_seconds, timeout = None, 0
    replies = Cache.of(cache, only=cache_only)
    sandbox = make_sandbox(
        config, dataset, servers, servers_python, linger=linger_sessions, debug_test=debug_test, cache=replies
    )
    if not skip_agent:
        warn_of_gaps(config, plan.tasks)

    def show(trial: Trial, fresh: bool) -> None:
        with dispensable(sys.stdout, lambda: batch.stop("Standard output can no longer be written.")):
            print_trial(trial)

    async def execute() -> None:
        asyncio.get_running_loop().add_signal_handler(signal.SIGUSR1, runner.abandon_running, "SIGUSR1 was sent")
        async with ready_to_run(
            batch, resume=resume, previous=previous, allow_changes=allow_changes, redo_user_mistakes=redo_user_mistakes
        ):
            if verbose:
                batch.observers.append(show)
            with showing_progress(batch, bar=not (verbose or debug_test)):
                await batch.run()

    runner = make_runner(sandbox, options, workers, ray)
    with open_batch(runner, plan, output, size=batch_size, patience=timeout if timeout > 0 else None) as batch:
        summary = RunSummary(batch)
        if max_cost:
            Budget(batch, max_cost)
        pilot = Pilot(batch) if estimate else None
        try:
            run(execute())
        except Interrupted as interruption:
            if not batch.journal.has_begun:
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
    if cache_only and batch.tally.errored:
        raise ThinkingBoxError(f"With --cache-only, every trial must replay, and {batch.tally.errored:,} did not.")


def _dumps(listed: str) -> frozenset[str]:
    from thinkingbox.trial import DUMPS

    parts = frozenset(filter(None, map(str.strip, listed.split(","))))
    if unknown := sorted(parts.difference(DUMPS)):
        raise InputError(f"--dump: there is no part {unknown[0]!r}. {suggest(unknown[0], DUMPS)}")
    return parts
