"""What `evaluate` and `gate` take, checked before anything runs."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral, Real
from os import PathLike
from pathlib import Path
from typing import TypedDict

from thinkingbox.agents.turn import AgentFunction
from thinkingbox.core.errors import InputError
from thinkingbox.core.task import Task
from thinkingbox.core.wording import option
from thinkingbox.resources.app.app import App, Hook, with_app

Agent = AgentFunction | str | None
"""A function, a name as `--model` takes, or None for the config file's agent."""


class Options(TypedDict, total=False):
    concurrency: int
    """Trials in flight. Default: 5."""
    user_model: str | None
    """Who plays the user, named as on the command line."""
    judge_model: str | None
    """The same for the judge."""
    config: str | Path | None
    """A config file."""
    agent_seconds: float | None
    """The limit on one turn, less time spent in the task's tools. Default: `limits.agent_seconds`."""
    database: bool
    """Give the agent the database even when the task has tools."""
    process: bool
    """Run a function in a process of its own for each trial."""
    app: App | Sequence[App] | None
    """Started for each trial, and bound to its resources."""
    setup: Hook | None
    """Called before each trial."""
    teardown: Hook | None
    """Called after each trial."""
    hosts: str | Sequence[str] | None
    """What apps, and an agent with `process`, may call for real: hosts, `"*"` for all, or `localhost:PORT`."""
    cache: str | Path | None
    """A folder of model replies to replay and add to."""
    cache_only: bool
    """A reply that is not in the cache is an error."""
    servers: str | Path | None
    """A servers.yaml. Default: servers/servers.yaml beside the dataset."""
    servers_python: str | Path | None
    """The interpreter, or environment, that `{python}` stands for."""


def listed(tasks: Task | Iterable[Task]) -> list[Task]:
    if isinstance(tasks, Mapping):
        raise InputError("The tasks are in a dict. Give its `.values()`.")
    found = list(tasks) if isinstance(tasks, Iterable) and not isinstance(tasks, Task) else [tasks]
    if not found:
        raise InputError("There are no tasks. Give at least one.")
    for task in found:
        if not isinstance(task, Task):
            advice = "`world_task` and `load_tasks` make them."
            raise InputError(f"Expected tasks after the agent, and got a {type(task).__name__}. {advice}")
        if not task.is_graded:
            missing = "an `expect` or a `reference`" if task.resources else "its `test_code`"
            raise InputError(f"{task.uid}: nothing says what is right. Give the task {missing}.")
    [(uid, times)] = Counter(task.uid for task in found).most_common(1)
    if times > 1:
        raise InputError(f"{times} tasks are called {uid!r}, so their trials would count as one's. Give each a `uid`.")
    return found


def bound(tasks: Task | Iterable[Task], options: Options) -> list[Task]:
    """With the app and the hooks, which are taken out of the `options`."""
    given = options.pop("app", None), options.pop("setup", None), options.pop("teardown", None)
    hosts = options.pop("hosts", None)
    return [with_app(task, *given, hosts) for task in listed(tasks)]


def check_arguments(agent: Agent, repeat: int, options: Options) -> None:
    if unknown := sorted(options.keys() - Options.__optional_keys__):
        raise TypeError(f"There is no option {unknown[0]!r}. There are {', '.join(Options.__annotations__)}.")
    if not (callable(agent) or isinstance(agent, str | None)):
        raise InputError(f"The agent is a {type(agent).__name__}. Give a function that takes a turn and runs it.")
    check_count("repeat", repeat)
    check_count("concurrency", options.get("concurrency", 1))
    seconds = options.get("agent_seconds")
    if seconds is not None and not (isinstance(seconds, Real) and 0 < seconds < math.inf):
        raise _not("agent_seconds", "a number of seconds above 0", seconds)
    for name in ("database", "process", "cache_only"):
        if not isinstance(flag := options.get(name, False), bool):
            raise _not(name, "True or False", flag)
    for name in ("user_model", "judge_model"):
        if not isinstance(model := options.get(name), str | None):
            raise _not(name, "a model's name, as 'PROVIDER/NAME'", model)
    for name in ("config", "cache", "servers", "servers_python"):
        check_path(name, options.get(name))


def check_count(name: str, number: object) -> None:
    if not isinstance(number, Integral) or number < 1:
        raise _not(name, "a whole number of at least 1", number)


def check_cost(max_cost: float | None) -> None:
    if max_cost is not None and not (isinstance(max_cost, Real) and max_cost > 0):
        raise InputError(f"{option('--max-cost')} must be more than 0 US dollars.")


def check_path(name: str, path: object) -> None:
    if not isinstance(path, str | PathLike | None):
        raise _not(name, "a path", path)


def check_threshold(threshold: object) -> None:
    if not isinstance(threshold, Real) or not 0 < float(threshold) <= 1:
        raise _not("threshold", "a share of trials, above 0 and at most 1", threshold)


def _not(name: str, wanted: str, value: object) -> InputError:
    # Anything larger, such as a config as a dict, may hold a key.
    given = repr(value) if isinstance(value, str | Real | None) else f"a {type(value).__name__}"
    return InputError(f"`{name}` must be {wanted}, not {given}.")
