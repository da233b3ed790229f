"""`tb demo`."""

import logging
import shutil
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from thinkingbox.cli.options.common import PATH, batch_size_option, repeat_option
from thinkingbox.cli.options.models import model_options
from thinkingbox.core.errors import ThinkingBoxError
from thinkingbox.core.text import count, printable

if TYPE_CHECKING:
    from thinkingbox.core.task import Task
    from thinkingbox.core.trial import Trial

log = logging.getLogger(__name__)

# One under which the flaky script, among its mistakes, leaves out the request for a quiet room.
_SEED = 2
_CONFIRMATION = "You're all booked, and I have asked the hotel for a quiet room. Sleep well! <DONE>"


@click.command()
@model_options
@repeat_option(20)
@batch_size_option("Trials")
@click.option("-o", "--output", type=PATH, metavar="FILE", help="Keep the results in this file.")
def command(repeat: int, batch_size: int, output: Path | None, **models: Any) -> None:
    """Run a task from five bundled domains, and show an agent claiming a success that the database denies.

    Without --model the agent is a script that sometimes errs, so no key or network is needed.
    """
    from thinkingbox.api.batches import open_batch, ready_to_run
    from thinkingbox.api.setup import resolve_config
    from thinkingbox.cli.running import run
    from thinkingbox.cli.views.demo import show_failure, show_scores
    from thinkingbox.cli.views.progress import showing_progress
    from thinkingbox.run.plan import Plan
    from thinkingbox.sandbox import Sandbox
    from thinkingbox.trial import Runner

    if not models["model"] and not models["config"]:
        models["model"] = "builtin:flaky"
    config = resolve_config(**models)
    assert config.agent_model
    scripted = config.agent_model.type == "builtin"
    plan = Plan(_tasks(), repeat)
    agent = (
        f"builtin:{config.agent_model.name}, a scripted agent and not a model" if scripted else config.agent_model.name
    )
    click.echo(printable(f"Running {count(len(plan.tasks), 'task')}, {count(repeat, 'time')} each, with {agent}.\n"))
    failures: list[Trial] = []

    async def execute() -> None:
        async with ready_to_run(batch, with_metadata=bool(output)):
            with showing_progress(batch, lines=not scripted):
                await batch.run()

    with open_batch(Runner(Sandbox(config)), plan, output, size=batch_size) as batch:
        batch.observers.append(lambda trial, fresh: failures.append(trial) if trial.outcome == "fail" else None)
        run(execute())
        report = (
            _report(batch.journal.path, is_kept=bool(output))
            if batch.tally.trials and batch.journal.path.is_file()
            else None
        )
    if failures:
        show_failure(min(failures, key=lambda trial: _dullness(trial, first=plan.tasks[0].uid)))
    show_scores(batch)
    if report:
        click.echo(f"\nEvery trial is in the report. Open it in a browser:\n{report.absolute().as_uri()}")
    if batch.stopped or not batch.tally.graded:
        raise ThinkingBoxError(batch.stopped or "No trial was graded.")


def _tasks() -> "list[Task]":
    from thinkingbox.suite.frozen import STANDARD
    from thinkingbox.suite.generate import generate

    trips = generate("travel", seed=_SEED, difficulty="easy")
    booking = next(task for task in trips if task.metadata["family"] == "quiet_room")
    others = [next(generate(name, seed=_SEED, difficulty="easy")) for name in STANDARD if name != "travel"]
    return [booking.model_copy(update={"metadata": booking.metadata | {"scripted_reply": _CONFIRMATION}}), *others]


def _dullness(trial: "Trial", first: str) -> tuple[object, ...]:
    """The failure to show ended as if done, and did everything but one thing that it was asked to."""
    from thinkingbox.analysis.diagnosis import diagnose

    found = diagnose(trial)
    tables = [difference.table for difference in found.differences]
    is_smooth = found.silent and found.failed_call is None
    return not is_smooth, trial.uid != first, "tickets" in tables, len(tables), trial.metadata["repetition"]


def _report(results: Path, *, is_kept: bool) -> Path | None:
    """In the cache, where it replaces only the last demo's. Results that are not kept elsewhere go beside it."""
    from thinkingbox.core.paths import cache_dir
    from thinkingbox.report.page import write_report

    report = cache_dir("demo") / "report.html"
    try:
        report.parent.mkdir(parents=True, exist_ok=True)
        if not is_kept:
            results = Path(shutil.copyfile(results, report.with_name("results.jsonl")))
        write_report([results], report)
    except OSError as error:
        log.warning("Cannot write %s: %s. Set THINKINGBOX_CACHE to another folder.", report, error.strerror or error)
        return None
    return report
