"""`tb infer` as a function."""

import tempfile
from collections import Counter
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import TypedDict, Unpack

from thinkingbox.agents.turn import AgentFunction
from thinkingbox.api.results import Results
from thinkingbox.cli.model_options import resolve_config
from thinkingbox.cli.sandbox_options import make_sandbox
from thinkingbox.core.background import BackgroundLoop
from thinkingbox.core.errors import InputError, ThinkingBoxError
from thinkingbox.core.task import Task
from thinkingbox.core.trial import Trial
from thinkingbox.models.outside import OutsideSettings
from thinkingbox.results.journal import Journal, is_yaml
from thinkingbox.run.attempts import Attempts
from thinkingbox.run.batch import Batch
from thinkingbox.run.metadata import RunMetadata
from thinkingbox.run.notices import warn_of_gaps
from thinkingbox.run.plan import Plan
from thinkingbox.sandbox import Sandbox
from thinkingbox.worlds.host import folders_of
from thinkingbox.worlds.locate import name_of

Agent = AgentFunction | str | None
"""A function, a name as `--model` takes, or None for the config file's agent."""

_CLOSING_SECONDS = 30
_PATIENCE_SECONDS = 900


class Options(TypedDict, total=False):
    concurrency: int
    user_model: str | None
    judge_model: str | None
    config: str | Path | None
    agent_seconds: float
    database: bool
    servers: str | Path | None
    servers_python: str | None


def evaluate(
    agent: Agent,
    tasks: Task | Iterable[Task],
    *,
    repeat: int = 1,
    output: str | Path | None = None,
    resume: bool = False,
    **options: Unpack[Options],
) -> Results:
    """Run each task `repeat` times and grade it. This blocks, and works where a loop is running, as in a notebook."""
    __tracebackhide__ = True
    loop = BackgroundLoop("thinkingbox-evaluation")
    try:
        return loop.wait(aevaluate(agent, listed(tasks), repeat=repeat, output=output, resume=resume, **options))
    finally:
        loop.finish(_nothing(), _CLOSING_SECONDS)


async def aevaluate(
    agent: Agent,
    tasks: Task | Iterable[Task],
    *,
    repeat: int = 1,
    output: str | Path | None = None,
    resume: bool = False,
    **options: Unpack[Options],
) -> Results:
    """`evaluate`, to be awaited."""
    check_options(repeat, options)
    if resume and output is None:
        raise InputError("`resume` needs the `output` of the run to carry on.")
    if output is not None and is_yaml(Path(output)):
        raise InputError(f"{output}: give the output the suffix .jsonl.")
    plan = Plan(listed(tasks), repeat)
    sandbox = _sandbox(agent, plan.tasks[0], options)
    warn_of_gaps(sandbox.config, plan.tasks)
    trials: list[Trial] = []
    with ExitStack() as files:
        path = Path(output or f"{files.enter_context(tempfile.TemporaryDirectory())}/results.jsonl")
        journal = files.enter_context(Journal(path))
        patience = max(_PATIENCE_SECONDS, 1.5 * sandbox.config.limits.agent_seconds)
        batch = Batch(Attempts(sandbox), plan, journal, size=options.get("concurrency", 5), patience=patience)
        batch.observers.append(lambda trial, fresh: trials.append(trial))
        metadata = RunMetadata(batch, journal.path)
        async with batch.attempts.ready_for(plan.tasks):
            if resume:
                batch.resume(own=True, previous=None)
            else:
                batch.start_afresh()
            if output:
                metadata.write()
                files.callback(metadata.write)
            await batch.run()
    if batch.stopped:
        raise ThinkingBoxError(f"The run stopped early. {batch.stopped}")
    places = {task.uid: place for place, task in enumerate(plan.tasks)}
    return Results(sorted(trials, key=lambda trial: (places[trial.uid], trial.metadata.get("repetition", 0))))


def listed(tasks: Task | Iterable[Task]) -> list[Task]:
    found = list(tasks) if isinstance(tasks, Iterable) and not isinstance(tasks, Task) else [tasks]
    if not found:
        raise InputError("There are no tasks. Give at least one.")
    for task in found:
        if not isinstance(task, Task):
            raise InputError(f"Expected tasks after the agent, and got a {type(task).__name__}. See `world_task`.")
        if not task.is_graded:
            raise InputError(f"{task.uid}: nothing says what is right. Give the task an `expect` or a `reference`.")
    [(uid, times)] = Counter(task.uid for task in found).most_common(1)
    if times > 1:
        raise InputError(f"{times} tasks are called {uid!r}, so their trials would count as one's. Give each a `uid`.")
    return found


def check_options(repeat: int, options: Options) -> None:
    if unknown := sorted(options.keys() - Options.__optional_keys__):
        raise TypeError(f"There is no option {unknown[0]!r}. There are {', '.join(Options.__annotations__)}.")
    for name, number in {"repeat": repeat, "concurrency": options.get("concurrency", 1)}.items():
        if not isinstance(number, int) or number < 1:
            raise InputError(f"`{name}` must be a whole number of at least 1, not {number!r}.")
    if not 0 < options.get("agent_seconds", 1) < float("inf"):
        raise InputError("`agent_seconds` must be a number of seconds above 0.")


def _sandbox(agent: Agent, task: Task, options: Options) -> Sandbox:
    if callable(agent):
        label = getattr(agent, "__name__", type(agent).__name__)
        agent = f"python:{name_of(agent, getattr(agent, '__module__', None), label)}"
    elif not isinstance(agent, str | None):
        raise InputError(f"The agent is a {type(agent).__name__}. Give a function that takes a turn and runs it.")
    config = resolve_config(
        options.get("config"), agent, user_model=options.get("user_model"), judge_model=options.get("judge_model")
    )
    config.limits.agent_seconds = options.get("agent_seconds", config.limits.agent_seconds)
    if isinstance(config.agent_model, OutsideSettings):
        config.agent_model.database = options.get("database", config.agent_model.database)
    dataset, servers = next(reversed(folders_of(task)), None), options.get("servers")
    return make_sandbox(config, dataset, Path(servers) if servers else None, options.get("servers_python"))


async def _nothing() -> None:
    pass
