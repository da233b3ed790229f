"""Tasks as an ordinary parametrised pytest function, so that fixtures, marks, `-k`, xdist and JUnit all apply."""

import sys
from collections.abc import Callable, Iterable
from functools import partial
from typing import Unpack

from thinkingbox.api.arguments import Agent, Options, bound, check_arguments, check_threshold, listed
from thinkingbox.api.evaluation import Evaluations, run_plan
from thinkingbox.api.gates import APPROVE, FINISHED, TRIALS, Gate
from thinkingbox.core.errors import ThinkingBoxError
from thinkingbox.core.secrets import redact
from thinkingbox.core.task import Task
from thinkingbox.core.text import printable
from thinkingbox.core.trial import Trial

_ALIKE = 3
_STOPPED = "The gate stopped after {} of {} trials: the first ones differed only in what the task does not name."


def gate(
    agent: Agent, tasks: Task | Iterable[Task], *, repeat: int = 20, threshold: float = 1.0, **options: Unpack[Options]
) -> Callable[..., None]:
    """Assign the result to a name in a test module or class: each task is then a test of `repeat` trials.

    It passes if at least `threshold` of them pass and none errors.
    """
    import pytest

    __tracebackhide__ = True
    check_arguments(agent, repeat, options)
    check_threshold(threshold)
    unbound = listed(tasks)
    tasks, made = bound(unbound, options), Gate(sys._getframe(1), int(repeat))
    evaluations = Evaluations()

    @pytest.mark.parametrize("task", tasks, ids=lambda task: task.uid)
    def test(pytestconfig: object, request: pytest.FixtureRequest, task: Task) -> None:
        # In a test class, the first parameter is given the instance instead of its fixture.
        made.is_found = True
        given = request.config.getoption
        request.node.parent.addfinalizer(evaluations.close)
        try:
            player, times = given("tb_model", None) or agent, given("tb_repeat", None) or repeat
            chosen = options.copy()
            chosen["cache"] = given("tb_cache", None) or options.get("cache")
            chosen["cache_only"] = given("tb_cache_only", False) or options.get("cache_only", False)
            finished = vars(request.node).get(FINISHED, [])
            if approve := vars(request.node).get(APPROVE):
                approve(evaluations, player, task, times, chosen, finished)
                return
            is_settled = partial(_is_the_task_to_mend, finished, times, threshold)
            results = evaluations.wait(run_plan(player, [task], times, chosen, finished, is_settled=is_settled))
            vars(request.node)[TRIALS] = results.trials
            request.node.user_properties += [
                (f"trials_{n}", getattr(results, n)) for n in ("passed", "failed", "errored")
            ]
            if len(finished) < times:
                raise AssertionError(f"{_STOPPED.format(len(finished), times)} {results}")
            results.check(threshold)
        except (AssertionError, ThinkingBoxError) as error:
            raise pytest.fail.Exception(printable(redact(str(error))), pytrace=False) from None

    # Collected under any name: a gate that silently never ran would be worse than none.
    vars(test)["__test__"] = True
    vars(test).update(tasks=tasks, unbound_tasks=unbound)
    made.attach(test)
    return test


def _is_the_task_to_mend(finished: list[Trial], repeat: int, threshold: float) -> bool:
    """The gate can no longer pass, and each trial's failure ends with the `changes` that would accept it."""
    from thinkingbox.grading.expectation.expectations import PROPOSAL

    def has_a_proposal(trial: Trial) -> bool:
        context = trial.stored_context() if trial.outcome == "fail" else None
        return any(
            isinstance(each, dict) and PROPOSAL in each for each in (context.effects if context else {}).values()
        )

    is_lost = len(finished) >= _ALIKE and (repeat - len(finished)) / repeat < threshold
    return is_lost and all(map(has_a_proposal, finished))
