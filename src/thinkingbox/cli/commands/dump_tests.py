"""`tb dump-tests`: tests as self-contained JSONL."""

import logging
from pathlib import Path

import click

from thinkingbox.cli.options.common import EXISTING_FILE, EXISTING_PATH, PATH
from thinkingbox.cli.options.results import refuse_to_erase
from thinkingbox.cli.options.tasks import (
    agent_option,
    agent_or_default,
    dataset_option,
    dataset_or_default,
    suite_option,
    suite_tasks,
)
from thinkingbox.core.text import count

log = logging.getLogger(__name__)


@click.command()
@dataset_option
@agent_option
@click.option("-i", "--inputs", type=EXISTING_PATH, help="A test file, or a folder of them. Default: every test.")
@click.option("--test-list", type=EXISTING_FILE, help="A YAML list of test names.")
@suite_option
@click.option("-o", "--output", type=PATH, metavar="FILE", required=True, help="The JSONL file to write.")
@click.option("-v", "--verbose", is_flag=True, help="Name each test.")
def command(
    dataset: Path | None,
    agent: str | None,
    inputs: Path | None,
    test_list: Path | None,
    suite: str | None,
    output: Path,
    verbose: bool,
) -> None:
    """Write tests as JSONL that `tb infer --inputs` runs with no dataset."""
    from thinkingbox.datasets.hydrated import write_hydrated
    from thinkingbox.datasets.select import load_tasks

    if inputs and test_list:
        raise click.UsageError("Choose tests with exactly one of --inputs and --test-list, or neither for all.")
    output = output.expanduser()
    refuse_to_erase(output, inputs, test_list)
    if suite is None:
        dataset = dataset_or_default(dataset)
        tasks = load_tasks(dataset=dataset, agent=agent_or_default(dataset, agent), inputs=inputs, test_list=test_list)
    else:
        tasks = suite_tasks(suite, None, dataset, agent, inputs, test_list)
    write_hydrated(output, tasks)
    if verbose:
        for task in tasks:
            log.info("%s", task.uid)
    log.info("Wrote %s to %s.", count(len(tasks), "test"), output)
