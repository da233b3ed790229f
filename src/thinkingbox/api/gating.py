"""Tasks as an ordinary parametrised pytest function, so that fixtures, marks, `-k`, xdist and JUnit all apply."""

import sys
from collections.abc import Callable, Iterable
from typing import Unpack

from thinkingbox.api.arguments import Agent, Options, bound, check_arguments, check_threshold, listed
from thinkingbox.api.evaluation import Evaluations, run_plan
from thinkingbox.api.gates import APPROVE, FINISHED, TRIALS, Gate
from thinkingbox.core.errors import ThinkingBoxError
from thinkingbox.core.secrets import redact
from thinkingbox.core.task import Task
from thinkingbox.core.text import printable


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
            if approve := vars(request.node).get(APPROVE):
                approve(evaluations, player, task, times, chosen)
                return
            finished = vars(request.node).get(FINISHED, [])
            results = evaluations.wait(run_plan(player, [task], times, chosen, finished))
            vars(request.node)[TRIALS] = results.trials
            request.node.user_properties += [
                (f"trials_{n}", getattr(results, n)) for n in ("passed", "failed", "errored")
            ]
            results.check(threshold)
        except (AssertionError, ThinkingBoxError) as error:
            raise pytest.fail.Exception(printable(redact(str(error))), pytrace=False) from None

    # Collected under any name: a gate that silently never ran would be worse than none.
    vars(test)["__test__"] = True
    vars(test).update(tasks=tasks, unbound_tasks=unbound)
    made.attach(test)
    return test
