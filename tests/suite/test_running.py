"""Running the suite by name, its fact-sheet user, its tool faults and its twins figure."""

import json

import pytest

from tests.endpoint import calls
from tests.suite.cheats import honest
from tests.suite.playing import Stage
from thinkingbox.analysis.summary import metrics_of, summarise
from thinkingbox.config import Config
from thinkingbox.core.errors import InputError
from thinkingbox.core.trial import Trial
from thinkingbox.core.verdict import TestResult
from thinkingbox.results.reader import read_trials
from thinkingbox.sandbox import Sandbox
from thinkingbox.suite.faults import with_tool_faults
from thinkingbox.suite.frozen import drafts_in, load_suite
from thinkingbox.suite.generate import generate

RETAIL = "business-v2/retail"


async def test_a_task_with_no_fact_sheet_is_refused_before_it_runs():
    task = next(generate("retail")).model_copy(update={"metadata": {}})

    async with Sandbox(Config(user_model={"type": "builtin", "name": "facts"})) as sandbox:
        with pytest.raises(InputError, match="needs `user_facts`"):
            await sandbox.prepare([task])


def test_the_fact_sheet_cannot_play_the_agent(tb):
    done = tb("infer", "--suite", RETAIL, "--model", "builtin:facts", "-o", "out.jsonl", code=1)

    assert "only the user" in done.stderr


def test_a_model_asks_the_fact_sheet_user_and_passes_with_no_second_model(tb, tmp_path, endpoint):
    draft = next(each for each in drafts_in(RETAIL) if each.task.metadata["difficulty"] == "hard")
    task = draft.task
    endpoint.models["agent"] = [move if isinstance(move, str) else calls(*move) for move in honest(draft).moves]
    models = "--model", "openai/agent", "--base-url", endpoint.base_url, "--user-model", "builtin:facts"

    tb("infer", "--suite", RETAIL, "-n", task.uid, *models, "-o", "out.jsonl")

    [trial] = read_trials(tmp_path / "out.jsonl")
    email = task.reference[0].arguments["email"]
    assert trial.outcome == "pass"
    assert email not in task.query
    assert email in endpoint.requests[1]["messages"][-1]["content"]
    assert endpoint.sent_to("agent") == endpoint.requests


def test_a_run_with_tool_faults_is_cited_summed_up_replayed_and_regraded_by_the_suites_name(tb, tmp_path):
    tb("infer", "--suite", RETAIL, "--model", "builtin:reference", "--tool-faults", "20%", "-o", "out.jsonl")

    trials = list(read_trials(tmp_path / "out.jsonl"))
    line, failed = next((at, trial) for at, trial in enumerate(trials, 1) if trial.outcome == "fail")
    assert {trial.outcome for trial in trials} == {"pass", "fail"}
    assert "G7: Every request leaves a ticket" in failed.test_result.tb
    summary = tb("agg", "out.jsonl", "--summary", "--by", "family", "--by", "held_out").stdout
    assert "over 50 pairs" in summary and "warranty_claim" in summary and "True" in summary
    assert "recorded fail, replayed fail" in tb("replay", "out.jsonl", "--line", line, "--suite", RETAIL).stdout
    assert "0 changed outcome" in tb("run-test", "-r", "out.jsonl", "--suite", RETAIL, "-o", "again.jsonl").stderr


def test_a_suite_can_be_dumped(tb, tmp_path):
    tb("dump-tests", "--suite", RETAIL, "-o", "tasks.jsonl")

    dumped = [json.loads(line)["query"] for line in (tmp_path / "tasks.jsonl").read_text().splitlines()]
    assert dumped == [task.query for task in load_suite(RETAIL)]


async def test_an_agent_that_recovers_as_the_policy_says_passes_under_every_kind_of_fault():
    met = set()
    for task in generate("retail", count=12):
        async with Stage(with_tool_faults(task, 0.5)).open() as trial:
            for call in task.reference:
                if (await trial.answer(call.tool, call.arguments)).fault in ("transient", "empty"):
                    assert not (await trial.answer(call.tool, call.arguments)).failed
            effects = (await trial.effects())["retail"]
            assert effects["state_diff"] == []
            met |= {call.get("fault") for call in effects["calls"]}

    assert met == {None, "transient", "empty", "timeout"}


@pytest.mark.parametrize("rate", [-0.1, 20, float("nan")])
def test_a_rate_of_faults_must_be_a_share(rate):
    with pytest.raises(InputError, match="from 0 to 1"):
        with_tool_faults(next(generate("retail")), rate)


def test_the_twins_figure_is_the_chance_of_passing_both_over_whole_pairs():
    passes = {"1a": [1, 1], "1b": [1, 0], "2a": [1, 1], "2b": [0, 0], "3a": [1, 1]}
    trials = [
        Trial(uid=uid, messages=[], metadata={"twin": uid[0]}, test_result=TestResult(result=bool(each), reward=each))
        for uid, results in passes.items()
        for each in results
    ]

    both = metrics_of(summarise(trials)).both_twins

    assert (both.value, both.tasks) == (0.25, 2)
    assert metrics_of(summarise(trials[:2])).both_twins is None
