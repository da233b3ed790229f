"""`tb infer` as a function."""

from collections.abc import Callable, Coroutine, Iterable
from contextlib import closing
from pathlib import Path
from typing import Any, TypeVar, Unpack

from thinkingbox.api.arguments import Agent, Options, bound, check_arguments, check_path, listed
from thinkingbox.api.batches import open_batch, ready_to_run
from thinkingbox.api.results import Results
from thinkingbox.api.setup import make_sandbox, resolve_config
from thinkingbox.core.background import BackgroundLoop
from thinkingbox.core.errors import InputError, ThinkingBoxError
from thinkingbox.core.locate import folders_of, name_of
from thinkingbox.core.task import Task
from thinkingbox.core.trial import Trial
from thinkingbox.core.wording import called_from_python
from thinkingbox.models.cache.folder import Cache
from thinkingbox.models.outside import FunctionSettings, OutsideSettings
from thinkingbox.processes.trial_command import Commands, lasting
from thinkingbox.results.journal import is_yaml
from thinkingbox.run.notices import warn_of_gaps
from thinkingbox.run.plan import Plan
from thinkingbox.sandbox import Sandbox
from thinkingbox.trial import Runner

T = TypeVar("T")

_CLOSING_SECONDS = 30
_PATIENCE_SECONDS = 900


def evaluate(
    agent: Agent,
    tasks: Task | Iterable[Task],
    *,
    repeat: int = 1,
    output: str | Path | None = None,
    resume: bool = False,
    allow_changes: bool = False,
    **options: Unpack[Options],
) -> Results:
    """Run each task `repeat` times and grade it. This blocks, and works where a loop is running, as in a notebook.

    Args:
        agent: A function, any name that `tb infer --model` takes, or None for the config file's agent.
        output: A JSONL file, written as trials finish. An earlier one is moved aside, unless `resume` is set.
        allow_changes: Resume although models, prompts, tasks, code or its data have changed.
    """
    __tracebackhide__ = True
    with closing(Evaluations()) as evaluations:
        return evaluations.wait(
            aevaluate(
                agent,
                listed(tasks),
                repeat=repeat,
                output=output,
                resume=resume,
                allow_changes=allow_changes,
                **options,
            )
        )


class Evaluations:
    """Runs one after another, and keeps their apps' imports warm until it is closed."""

    def __init__(self) -> None:
        self._loop, self._commands = BackgroundLoop("thinkingbox-evaluation"), Commands()

    def wait(self, evaluation: Coroutine[Any, Any, T]) -> T:
        __tracebackhide__ = True

        async def sharing() -> T:
            lasting.set(self._commands)
            return await evaluation

        try:
            return self._loop.wait(sharing())
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._loop.finish(self._commands.close(), _CLOSING_SECONDS)


async def aevaluate(
    agent: Agent,
    tasks: Task | Iterable[Task],
    *,
    repeat: int = 1,
    output: str | Path | None = None,
    resume: bool = False,
    allow_changes: bool = False,
    **options: Unpack[Options],
) -> Results:
    """`evaluate`, to be awaited."""
    check_path("output", output)
    if resume and output is None:
        raise InputError("`resume` needs the `output` of the run to carry on.")
    if output is not None and is_yaml(Path(output)):
        raise InputError(f"{output}: give the output the suffix .jsonl.")
    path = Path(output) if output else None
    return await run_plan(agent, tasks, repeat, options, [], output=path, resume=resume, allow_changes=allow_changes)


async def run_plan(
    agent: Agent,
    tasks: Task | Iterable[Task],
    repeat: int,
    options: Options,
    finished: list[Trial],
    *,
    output: Path | None = None,
    resume: bool = False,
    allow_changes: bool = False,
    is_settled: Callable[[], bool] = lambda: False,
) -> Results:
    """Each trial is added to `finished` as it ends. Once the outcome `is_settled`, no more are started."""
    check_arguments(agent, repeat, options)
    with called_from_python():
        plan = Plan(bound(tasks, options), int(repeat))
        sandbox = sandbox_for(agent, plan.tasks[0], options)
        warn_of_gaps(sandbox.config, plan.tasks)
        size = int(options.get("concurrency", 5))
        patience = max(_PATIENCE_SECONDS, 1.5 * sandbox.config.limits.agent_seconds)
        with open_batch(Runner(sandbox), plan, output, size=size, patience=patience) as batch:

            def observe(trial: Trial, fresh: bool) -> None:
                finished.append(trial)
                if is_settled():
                    batch.only = set()

            batch.observers.append(observe)
            async with ready_to_run(batch, resume=resume, allow_changes=allow_changes, with_metadata=bool(output)):
                await batch.run()
    if batch.stopped:
        raise ThinkingBoxError(f"The run stopped early. {batch.stopped}")
    places = {task.uid: place for place, task in enumerate(plan.tasks)}
    return Results(sorted(finished, key=lambda trial: (places[trial.uid], trial.metadata.get("repetition", 0))))


def sandbox_for(agent: Agent, task: Task, options: Options) -> Sandbox:
    if callable(agent):
        label = getattr(agent, "__name__", type(agent).__name__)
        agent = f"python:{name_of(agent, getattr(agent, '__module__', None), label)}"
    cache = Cache.of(options.get("cache"), only=options.get("cache_only", False))
    config = resolve_config(
        options.get("config"),
        agent,
        user_model=options.get("user_model"),
        judge_model=options.get("judge_model"),
        need_keys=not options.get("cache_only"),
    )
    config.limits.agent_seconds = float(options.get("agent_seconds") or config.limits.agent_seconds)
    if isinstance(config.agent_model, OutsideSettings):
        config.agent_model.database = options.get("database", config.agent_model.database)
    if isinstance(config.agent_model, FunctionSettings):
        config.agent_model.process = options.get("process", config.agent_model.process)
    dataset = next(reversed(folders_of(task)), None)
    servers, python = options.get("servers"), options.get("servers_python")
    return make_sandbox(
        config, dataset, Path(servers) if servers else None, str(python) if python else None, cache=cache
    )
