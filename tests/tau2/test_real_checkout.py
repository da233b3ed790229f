"""With τ²-bench itself. benchmarks/tau2_bench compares every task with its own runner."""

import asyncio
import json
import os
import subprocess
from pathlib import Path

import pytest

from thinkingbox.tau2.domains import python_for

CHECKOUT = Path(os.environ.get("TB_TEST_TAU2", "")).absolute()
pytestmark = pytest.mark.skipif(not os.environ.get("TB_TEST_TAU2"), reason="TB_TEST_TAU2 is not set")

REGRADE = """
import json, sys
from tau2.data_model.simulation import Results
from tau2.evaluator.evaluator import EvaluationType, evaluate_simulation
results = Results.load(sys.argv[1])
tasks = {task.id: task for task in results.tasks}
again = [evaluate_simulation(s, tasks[s.task_id], EvaluationType.ALL, False, "telecom") for s in results.simulations]
print(json.dumps([[s.reward_info.reward, each.reward] for s, each in zip(results.simulations, again)]))
"""


def test_its_own_models_read_an_export_and_its_evaluator_agrees(tb, tmp_path):
    suite = ["--suite", "tau2/telecom:small", "--dataset", CHECKOUT]
    done = tb("infer", *suite, "--model", "builtin:flaky", "--repeat", "2", "-o", "r.jsonl")
    tb("export", "r.jsonl", "--format", "tau2", "-o", "r.json")
    command = [asyncio.run(python_for(CHECKOUT)), "-c", REGRADE, tmp_path / "r.json"]
    env = os.environ | {"LITELLM_LOCAL_MODEL_COST_MAP": "True"}
    rewards = json.loads(subprocess.run(command, env=env, stdout=subprocess.PIPE, check=True).stdout)

    assert "cold" not in done.stderr
    assert {tuple(each) for each in rewards} == {(0, 0), (1, 1)}
