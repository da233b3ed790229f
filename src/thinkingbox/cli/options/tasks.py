"""The options that choose tests, for every command that runs some."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from thinkingbox.cli.options.common import EXISTING_PATH, PATH, together
from thinkingbox.core.errors import InputError
from thinkingbox.core.text import suggest

if TYPE_CHECKING:
    from thinkingbox.core.task import Task

_DATASET = "The folder that holds agent/, scenario/ and test_case/."
_AGENT = "The name of a file in the dataset's agent/ folder, without .yaml."

suite_option = click.option(
    "--suite",
    metavar="NAME|FILE.py",
    help="Bundled tasks (business-v2, business-v2/hard or business-v2/DOMAIN), those that a Python file makes, "
    "or tau2/DOMAIN with a checkout of τ²-bench as --dataset.",
)
selection_options = together(
    click.option("-d", "--dataset", type=PATH, metavar="DIR", help=_DATASET),
    click.option("-a", "--agent", metavar="NAME", help=_AGENT),
    click.option("-n", "--name", metavar="FILE:TEST", help="One test, or the uid of a suite's task."),
    click.option("-i", "--inputs", type=PATH, help="A test file, a folder of them, or JSONL from `tb dump-tests`."),
    click.option("--test-list", type=PATH, metavar="FILE", help="A YAML list of test names."),
    suite_option,
)
"""Their values are what `select_tasks` takes."""

dataset_option = click.option(
    "-d", "--dataset", type=EXISTING_PATH, metavar="DIR", help=f"{_DATASET} Default: ./dataset."
)
agent_option = click.option("-a", "--agent", metavar="NAME", help=f"{_AGENT} Default: its only one, or base.")
origin_options = together(
    dataset_option,
    click.option("-a", "--agent", metavar="NAME", help="The agent's file in the dataset. Default: the recorded one."),
    click.option("-i", "--inputs", type=EXISTING_PATH, help="Where the tests are, if not in the dataset's test_case/."),
    suite_option,
)
"""Where a stored trial's task is, for a command that runs it again."""


def dataset_or_default(dataset: Path | None) -> Path:
    if dataset is None and not Path("dataset").is_dir():
        raise _misuse(f"Missing --dataset: {_DATASET.lower()}")
    return dataset or Path("dataset")


def agent_or_default(dataset: Path, agent: str | None) -> str:
    from thinkingbox.datasets.dataset import Dataset

    if agent is not None:
        return agent
    agents = Dataset(dataset).agent_names()
    if len(agents) != 1 and "base" not in agents:
        raise _missing_agent(dataset, agents)
    return agents[0] if len(agents) == 1 else "base"


def select_tasks(
    dataset: Path | None,
    agent: str | None,
    name: str | None,
    inputs: Path | None,
    test_list: Path | None,
    suite: str | None = None,
) -> "list[Task]":
    """At least one task, all of them checked."""
    from thinkingbox.datasets.dataset import Dataset
    from thinkingbox.datasets.select import is_hydrated, load_tasks

    if suite is not None:
        return suite_tasks(suite, None if name is None else [name], dataset, agent, inputs, test_list)
    if sum(choice is not None for choice in (name, inputs, test_list)) != 1:
        advice = f"For all of them: --inputs {dataset / 'test_case'}" if dataset else "Or use --suite business-v2."
        raise _misuse(f"Choose tests with exactly one of --name, --inputs and --test-list. {advice}")
    if inputs is not None and is_hydrated(inputs):
        if dataset is not None or agent is not None:
            raise _misuse(f"{inputs} already holds its scenarios and agent. Leave out --dataset and --agent.")
    elif dataset is None:
        raise _misuse(f"Missing --dataset: {_DATASET.lower()}")
    elif agent is None:
        raise _missing_agent(dataset, Dataset(dataset).agent_names())
    elif inputs is not None and (inputs / "test_case").is_dir() and (inputs / "scenario").is_dir():
        raise InputError(f"{inputs} is a whole dataset. For its tests, give --inputs {inputs / 'test_case'}")
    tasks = load_tasks(
        dataset=dataset,
        agent=agent,
        names=None if name is None else [name],
        inputs=inputs and inputs.expanduser(),
        test_list=test_list and test_list.expanduser(),
    )
    if not tasks:
        advice = ' A Python test is a function whose docstring starts with """!' if dataset and inputs else ""
        raise InputError(f"{inputs or test_list}: there are no tests to run here.{advice}")
    return tasks


def suite_tasks(suite: str, names: Sequence[str] | None, dataset: Path | None, *conflicting: object) -> "list[Task]":
    """The suite's tasks, or those that are named. `conflicting` are the values of options that choose a dataset."""
    from thinkingbox.datasets.task_module import tasks_in_module
    from thinkingbox.suite.frozen import load_suite
    from thinkingbox.tau2.checkout import tasks_in

    is_tau2 = suite.partition("/")[0] == "tau2" and not suite.endswith(".py")
    if any(value is not None for value in (None if is_tau2 else dataset, *conflicting)):
        raise _misuse("--suite brings its own tasks and agent. Leave out the options that choose a dataset's.")
    if is_tau2:
        found = tasks_in(suite, dataset)
    else:
        found = tasks_in_module(Path(suite).expanduser()) if suite.endswith(".py") else load_suite(suite)
    tasks = {task.uid: task for task in found}
    if absent := [name for name in names or () if name not in tasks]:
        raise InputError(f"{suite} has no task {absent[0]!r}. {suggest(absent[0], tasks)}")
    return [tasks[name] for name in (tasks if names is None else names)]


def _missing_agent(dataset: Path, agents: list[str]) -> Exception:
    advice = f"Available: {', '.join(agents)}." if agents else f"Add one to {dataset / 'agent'}."
    return _misuse(f"Missing --agent. {advice}")


def _misuse(message: str) -> Exception:
    """A usage error, except in the two commands whose own checks of options exit 1 upstream."""
    context = click.get_current_context(silent=True)
    if context is None or context.info_name in ("infer", "run-test"):
        return InputError(message)
    return click.UsageError(message)
