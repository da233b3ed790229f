"""`tb explain` as a function."""

from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import Unpack

from thinkingbox.api.arguments import Agent, Options, bound, check_arguments, check_cost, check_count, check_path
from thinkingbox.api.evaluation import Evaluations, sandbox_for
from thinkingbox.core.errors import ForkError, InputError, ThinkingBoxError
from thinkingbox.core.task import Task
from thinkingbox.core.trial import Trial
from thinkingbox.core.wording import called_from_python, option
from thinkingbox.forking.stored import Stored, task_of
from thinkingbox.models.outside import OutsideSettings
from thinkingbox.results.explanations import Explanation, forks_path
from thinkingbox.results.journal import Journal
from thinkingbox.results.reader import read_line
from thinkingbox.run.budget import require_prices
from thinkingbox.run.explain import Experiment
from thinkingbox.run.notices import warn_of_gaps
from thinkingbox.sandbox import Sandbox
from thinkingbox.trial import Runner


def explain(
    agent: Agent,
    tasks: Task | Iterable[Task],
    results: str | Path,
    *,
    line: int,
    max_trials: int = 100,
    max_cost: float | None = None,
    **options: Unpack[Options],
) -> Explanation:
    """Find the step at which the trial on that `line` of `results` was lost. Its task is one of `tasks`."""
    check_arguments(agent, 1, options)
    check_path("results", results)
    check_count("line", line)
    check_count("max_trials", max_trials)

    async def run() -> Explanation:
        with called_from_python():
            trial = read_line(path := Path(results).expanduser(), line)
            task = task_of(trial, bound(tasks, options))
            sandbox, size = sandbox_for(agent, task, options), int(options.get("concurrency", 4))
            return await explain_trial(sandbox, task, trial, path, max_trials=max_trials, max_cost=max_cost, size=size)

    with closing(Evaluations()) as evaluations:
        return evaluations.wait(run())


async def explain_trial(
    sandbox: Sandbox, task: Task, trial: Trial, results: Path, *, max_trials: int, max_cost: float | None, size: int
) -> Explanation:
    """`results` is only read. The explanation and its forks go in a folder beside it."""
    if trial.outcome != "fail":
        how = "passed" if trial.outcome == "pass" else "has no verdict"
        raise InputError(f"{trial.uid}: this trial {how}. Choose one that failed; `tb diagnose` lists them.")
    check_cost(max_cost)
    if isinstance(sandbox.config.agent_model, OutsideSettings):
        raise ForkError(
            "An agent with a loop of its own cannot finish a fork, since its memory is not in the record. "
            f"To see where the trial was lost for a model, give one as {option('--model')}."
        )
    runner = Runner(sandbox)
    if max_cost:
        require_prices(runner, [task])
    warn_of_gaps(sandbox.config, [task])
    async with runner.watched_for([task]):
        stored = await Stored.checked(runner, task, trial)
        if not stored.steps:
            raise InputError(f"{trial.uid}: the agent took no step in this trial, so there is none to name.")
        forks = forks_path(results, trial)
        try:
            forks.parent.mkdir(exist_ok=True)
        except OSError as error:
            advice = "Copy the results to a folder that can be written."
            raise ThinkingBoxError(f"Cannot make {forks.parent}: {error.strerror}. {advice}") from None
        with Journal(forks) as journal:
            return await Experiment(runner, stored, results, journal, max_trials, max_cost).run(size)
