"""`tb generate`."""

import logging
import shlex
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from thinkingbox.cli.options.common import PATH, count_option
from thinkingbox.core.text import count

log = logging.getLogger(__name__)


@click.command(context_settings={"show_default": True})
@click.option("--domain", "domains", multiple=True, metavar="NAME", help="Repeatable. Default: all of them, in turn.")
@count_option("--count", default=100, help="Tasks in all. Each two are twins.")
@click.option("--seed", type=int, metavar="N", default=0, help="The same seed gives the same files.")
@click.option("--split", type=click.Choice(["train", "test"]), default="train", help="They share no tasks.")
@click.option(
    "--difficulty",
    type=click.Choice(["easy", "medium", "hard", "mixed"]),
    default="mixed",
    help="Harder tasks have more look-alike records, withheld facts and extra requests.",
)
@click.option("--suite", metavar="NAME", help="Write a frozen suite instead, such as business-v2.")
@click.option("-o", "--output", type=PATH, metavar="DIR", required=True, help="A new or empty folder.")
@click.option("--force", is_flag=True, help="Replace what was generated there before.")
def command(suite: str | None, output: Path, force: bool, **choices: Any) -> None:
    """Write fresh tasks from the bundled business domains as a dataset."""
    from thinkingbox.core.task import Task
    from thinkingbox.suite.export import AGENT_NAME, TEST_LIST, write_dataset
    from thinkingbox.suite.frozen import load_suite
    from thinkingbox.suite.generate import generate

    source = click.get_current_context().get_parameter_source
    if suite is not None and any(source(name) != ParameterSource.DEFAULT for name in choices):
        raise click.UsageError(
            "A suite's tasks are fixed. Leave out --domain, --count, --seed, --split and --difficulty."
        )
    tasks: Iterable[Task] = generate(**choices) if suite is None else load_suite(suite)
    folder = output.expanduser()
    written = write_dataset(folder, tasks, replace=force)
    selection = shlex.join(["-d", str(folder), "-a", AGENT_NAME, "--test-list", str(folder / TEST_LIST)])
    log.info("Wrote %s to %s. To run them:", count(written, "task"), folder)
    log.info("  tb infer %s --model NAME -o results.jsonl", selection)
