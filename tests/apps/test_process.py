"""A function agent in a process of its own imports the application afresh for each trial."""

import json

import pytest

import thinkingbox as tb
from tests.agents.support import only
from tests.apps.support import CANCELLED, REFUSAL, SCHEMA, asked, either_way, outcomes

AGENT = "python:tests.apps.importing:respond"


def test_its_globals_are_bound_to_its_trial(quick):
    tasks = [asked("cancel"), asked("nothing", REFUSAL), asked("nothing at all")]
    results = tb.evaluate(AGENT, tasks, repeat=2, process=True, **quick)

    assert [trial.outcome for trial in results.trials] == 4 * ["pass"] + 2 * ["fail"]
    assert len({json.loads(trial.messages[-1].content)[0] for trial in results.trials}) == 6
    assert results.trials[-1].thinkingbox.output == {"agent": "A log line, at import.\nA log line."}


def test_its_threads_are_waited_for():
    assert outcomes(either_way("later"), AGENT, process=True) == ["pass", "fail"]


def test_it_calls_the_tasks_tools(quick):
    world = tb.World(schema=SCHEMA)

    @world.tool
    def cancel(world):
        """Cancel the order."""
        return world.orders.update(1, status="cancelled")

    trial = only(AGENT, asked("tool", CANCELLED, world), process=True, database=True, **quick)

    assert (trial.outcome, json.loads(trial.messages[-1].content)["status"]) == ("pass", "cancelled")


def test_who_is_to_blame_is_as_for_any_function(quick):
    tasks = [asked(each, REFUSAL) for each in ("raise", "exit", "hang", "outage")]
    trials = tb.evaluate(AGENT, tasks, process=True, agent_seconds=3, **quick).trials

    assert [(trial.outcome, trial.thinkingbox.flags) for trial in trials] == [
        ("fail", ["agent_crashed"]),
        ("fail", ["agent_crashed"]),
        ("fail", ["agent_timed_out"]),
        ("error", []),
    ]
    assert "KeyError: 'no such order'" in trials[0].thinkingbox.agent_failure


@pytest.mark.parametrize(
    "agent, said", [(lambda turn: "No.", "top-level function"), (f"{AGENT}s", "(?s)did not start.*Did you mean")]
)
def test_one_that_cannot_be_imported_stops_the_run(agent, said):
    with pytest.raises(tb.ThinkingBoxError, match=said):
        tb.evaluate(agent, asked("cancel"), process=True)
