import asyncio
import json
import random

import pytest
import yaml

from tests.endpoint import Raw, calls
from thinkingbox import World, evaluate, explain, world_task
from thinkingbox.analysis.lost_step import Search
from thinkingbox.api.evaluation import sandbox_for
from thinkingbox.api.explaining import explain_trial
from thinkingbox.core.errors import InputError
from thinkingbox.core.trial import Details, Fork, Trial
from thinkingbox.core.verdict import TestResult
from thinkingbox.results.explanations import forks_path, key_of, read_explanations
from thinkingbox.results.reader import read_line, read_trials

bank = World("bank", schema="CREATE TABLE payments (id INTEGER PRIMARY KEY, amount INTEGER)")


@bank.tool
def pay(world, amount: int):
    return world.payments.insert(amount=amount)


tasks = [world_task(bank, "Pay 1 to 5.", uid="pay", reference=[("pay", {"amount": n}) for n in range(1, 6)])]


def paying(wrong_at=None):
    def reply(request):
        step = 1 + sum(message["role"] == "tool" for message in request["messages"])
        return calls(("pay", {"amount": 99 if step == wrong_at else step})) if step <= 5 else "Paid. <DONE>"

    return reply


@pytest.fixture
def lost(tmp_path, endpoint):
    """What `explain` takes, for a trial that was lost at step 3 by an agent that now makes no mistake."""
    config, results = tmp_path / "config.yaml", tmp_path / "results.jsonl"
    agent = endpoint.config("agent", price={"input": 1000, "output": 0}, retryable_server_errors=[])
    config.write_text(yaml.safe_dump({"orchestrator": {"agent_model": agent}}))
    endpoint.models["agent"] = paying(wrong_at=3)
    evaluate(None, tasks, config=config, output=results)
    endpoint.models["agent"] = paying()
    return {"agent": None, "tasks": tasks, "results": results, "line": 1, "config": config}


def test_the_command_names_the_fatal_step_and_only_reads_the_results(tb, lost, endpoint):
    results, before = lost["results"], lost["results"].read_bytes()
    words = ("explain", results, "--line", "1", "-c", lost["config"], "--suite", __file__)

    assert "all that --max-trials allows" in tb(*words, "--max-trials", "5", code=1).stderr
    shown = tb(*words).stdout
    assert "lost at step 3. Before it, 8 of 8 passed (74% to 100%). After it, 0 of 8 passed (0% to 26%)." in shown
    assert "Step 3: pay(amount=99)" in shown
    asked = len(endpoint.requests)
    found = json.loads(tb(*words, "-f", "json").stdout)

    assert (found["step"], found["changed"], len(endpoint.requests)) == (3, [], asked)
    assert found["spend"]["requests"] == asked - 6
    assert read_explanations(results)[key_of(read_line(results, 1))].step == 3
    assert results.read_bytes() == before
    for command in ("agg", "report"):
        assert "no independent trial" in tb(command, found["forks"], code=1).stderr


def test_an_agent_that_never_passes_gets_no_step(lost, endpoint):
    endpoint.models["agent"] = "Paid. <DONE>"
    found = explain(**lost)
    assert (found.finding, found.step, found.stopped) == ("never_passes", None, None)
    assert "did not pass from any step" in str(found)


def test_it_keeps_within_a_sum_of_money_and_says_that_it_cannot_tell(lost):
    found = explain(**lost, max_cost=0.2)
    assert 0.1 < found.spend.usd <= 0.2
    assert (found.finding, found.step) == ("unclear", None)
    assert "cannot tell" in found.conclusion
    assert "may not fit" in found.stopped


def test_forks_that_break_count_for_nothing_and_stop_it(lost, endpoint):
    endpoint.models["agent"] = Raw(500, {"error": {"message": "down"}})
    found = explain(**lost)
    assert (found.finding, sum(probe.graded for probe in found.probes[:-1])) == ("unclear", 0)
    assert "no verdict (provider)" in found.stopped

    endpoint.models["agent"] = paying()
    assert explain(**lost).step == 3


async def test_an_interruption_keeps_every_finished_fork(lost, endpoint):
    results, loop, trial = lost["results"], asyncio.get_running_loop(), read_line(lost["results"], 1)

    def reply(request):
        if len(list(read_trials(forks_path(results, trial)))) == 3:
            loop.call_soon_threadsafe(running.cancel)
        return paying()(request)

    endpoint.models["agent"] = reply
    sandbox = sandbox_for(None, tasks[0], {"config": lost["config"]})
    running = loop.create_task(explain_trial(sandbox, tasks[0], trial, results, max_trials=99, max_cost=None, size=1))
    with pytest.raises(asyncio.CancelledError):
        await running

    [so_far] = read_explanations(results).values()
    assert (so_far.trials, so_far.stopped) == (3, "The experiment was cut short.")


def test_forks_by_another_agent_are_kept_apart(lost):
    explain(**lost, max_trials=5)
    found = explain(**lost | {"agent": "builtin:reference"})
    assert (found.step, found.spend.requests, found.changed) == (3, 0, ["the agent's model or its settings"])
    assert len(list(lost["results"].parent.glob("results_explanations/*.jsonl"))) == 2


def respond(turn):
    return "Paid."


def test_it_refuses_what_it_cannot_explain(lost):
    with pytest.raises(InputError, match="loop of its own"):
        explain(**lost | {"agent": respond})
    evaluate("builtin:reference", tasks, output=lost["results"])
    with pytest.raises(InputError, match="this trial passed"):
        explain(**lost)
    assert not read_explanations(lost["results"])


def searched(rates, dice):
    """`rates` are those of forks after 0, 1... steps."""
    search = Search(len(rates) - 1)
    for _ in range(25):
        for step in [search.next_step()] * 4 * (search.finding()[0] == "unclear"):
            passed = dice.random() < rates[step]
            verdict, details = TestResult(result=passed, reward=passed), Details(fork=Fork(of=None, step=step))
            search.add(Trial(uid="task", messages=[], test_result=verdict, thinkingbox=details))
    return search.finding()


def test_the_search_finds_a_drop_anywhere_in_a_long_and_noisy_trial():
    dice = random.Random(0)
    found = [searched([0.8] * step + [0.05] * (20 - step) + [0], dice) == ("found", step) for step in range(1, 21)]
    assert sum(found) >= 19
    assert searched([0.5, 0.5, 1], dice) == ("replay_passes", None)
