"""`tb tui`."""

from pathlib import Path
from typing import Any

import click

from thinkingbox.cli.options.models import model_options
from thinkingbox.cli.options.sandbox import sandbox_options
from thinkingbox.cli.options.tasks import (
    agent_option,
    agent_or_default,
    dataset_option,
    dataset_or_default,
    suite_option,
    suite_tasks,
)


@click.command()
@model_options
@dataset_option
@agent_option
@suite_option
@click.option("-n", "--name", metavar="FILE:TEST", help="Start from this test.")
@click.option("-s", "--scenario", metavar="NAME", help="Start from this scenario, with no test.")
@click.option("-q", "--query", default="", help="The first message, in place of the test's.")
@sandbox_options
def command(
    dataset: Path | None,
    suite: str | None,
    agent: str | None,
    name: str | None,
    scenario: str | None,
    query: str,
    servers: Path | None,
    servers_python: str | None,
    **models: Any,
) -> None:
    """Chat with the agent on a task's tools. Enter adds a line, Esc then Enter sends, and /help lists commands."""
    if suite is None and (name is None) == (scenario is None):
        raise click.UsageError("Give exactly one of --name and --scenario.")

    from thinkingbox.api.setup import make_sandbox, resolve_config
    from thinkingbox.cli.running import run
    from thinkingbox.cli.views.chat import chat
    from thinkingbox.core.task import UNLIMITED
    from thinkingbox.datasets.dataset import Dataset

    if suite is None:
        tests = Dataset(dataset := dataset_or_default(dataset))
        agent = agent_or_default(dataset, agent)
        task = tests.task(name, agent) if name else tests.scenario_task(scenario or "", agent)
    else:
        tests, task = None, suite_tasks(suite, None if name is None else [name], dataset, agent, scenario)[0]
    task = task.model_copy(update={"query": query or task.query, "max_agent_sim_turns": UNLIMITED})
    run(chat(make_sandbox(resolve_config(**models), dataset, servers, servers_python), tests, task))
