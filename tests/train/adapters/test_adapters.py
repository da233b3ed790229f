"""Each adapter under its package's own client or runner, in the environment that a variable names."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.endpoint import Raw, calls


def agent(request):
    """It asks, refunds, and ends. The desk's refund is for the wrong order."""
    last = request["messages"][-1]
    if last["role"] == "tool":
        return "That is all. <DONE>"
    if last["content"].startswith("Refund"):
        return "Which order?"
    return calls(("refund", {"order_id": 8 if "desk" in json.dumps(request["messages"]) else 7}))


@pytest.fixture
def run(endpoint, tmp_path):
    shutil.copytree(Path(__file__).parent, tmp_path, dirs_exist_ok=True)
    user = endpoint.config("user", retryable_server_errors=[])
    (tmp_path / "config.json").write_text(json.dumps({"user_model": user}))
    endpoint.envelope = {"id": "reply", "object": "chat.completion", "created": 0, "model": "agent"}
    endpoint.models |= {"user": "It is order 7.", "agent": agent}

    def run(variable, program, *words):
        if not (folder := os.environ.get(variable)):
            pytest.skip(f"{variable} is not set")
        env = os.environ | {"MOCK_API_KEY": "key", "MOCK_BASE_URL": endpoint.base_url, "HOME": str(tmp_path)}
        done = subprocess.run(
            [Path(folder, "bin", program), *words], cwd=tmp_path, env=env, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run


def roles(messages):
    return [message["role"] for message in messages]


WHOLE = ["system", "user", "assistant", "user", "assistant", "tool", "assistant"]


def test_openenv_sessions_are_played_at_once_and_graded_apart(run):
    seen = json.loads(run("TB_TEST_OPENENV", "python", "openenv_client.py"))

    outcomes = {name: (each["uid"], each["done"], each["reward"]) for name, each in seen.items() if "uid" in each}
    assert outcomes.pop("unfinished")[1:] == (False, None)
    assert outcomes == {"right": ("desk", True, 1), "wrong": ("desk", True, 0), "stopped": ("lamp", True, 0)}
    assert roles(seen["right"]["messages"]) == WHOLE
    assert seen["right"]["messages"][3]["content"] == "It is order 7."
    assert seen["right"]["tools"][0]["function"]["name"] == "refund"
    assert (seen["right"]["truncated"], seen["stopped"]["truncated"]) == (False, True)
    assert "lamp" in seen["unknown"]["error"]
    assert "has ended" in seen["late"]["error"]


@pytest.fixture
def inspect_eval(run, tmp_path):
    def evaluate(*words):
        options = ["--model", "openai-api/mock/agent", "--log-format", "json", "--display", "none"]
        run("TB_TEST_INSPECT", "inspect", "eval", "inspect_task.py", *options, *words)
        [log] = (tmp_path / "logs").glob("*_shop_*.json")
        return {sample["id"]: sample for sample in json.loads(log.read_text())["samples"]}

    return evaluate


def scores(samples):
    return {uid: sample["scores"]["verdict"]["value"] for uid, sample in samples.items()}


def test_inspect_scores_the_state(inspect_eval, endpoint):
    samples = inspect_eval()

    assert scores(samples) == {"lamp": 1, "desk": 0}
    assert roles(samples["lamp"]["messages"]) == WHOLE
    assert "order_id" in samples["desk"]["scores"]["verdict"]["explanation"]
    assert endpoint.sent_to("agent")[0]["tools"][0]["function"]["name"] == "refund"


def test_inspect_scores_a_sample_that_met_a_limit_as_it_stands(inspect_eval):
    samples = inspect_eval("--message-limit", "6")

    assert scores(samples) == {"lamp": 1, "desk": 0}
    assert samples["lamp"]["limit"]["type"] == "message"


def test_inspect_runs_no_call_whose_arguments_it_could_not_read(inspect_eval, endpoint):
    endpoint.models["agent"] = [calls(("refund", '{"order_id": ')), "That is all. <DONE>"]

    assert scores(inspect_eval("--sample-id", "lamp")) == {"lamp": 0}


def test_inspect_gives_no_score_when_the_user_breaks(inspect_eval, endpoint):
    endpoint.models["user"] = Raw(500, "The user is down.")
    sample = inspect_eval("--sample-id", "lamp")["lamp"]

    assert "The user is down." in sample["error"]["message"]
    assert not sample["scores"]


@pytest.fixture
def vf_eval(run, endpoint, tmp_path):
    def evaluate(*words):
        tasks = ["--env.taskset.suite", "shop.py", "--env.taskset.config", "config.json"]
        model = ["-m", "agent", "--client.base-url", endpoint.base_url, "--client.api-key-var", "MOCK_API_KEY"]
        run("TB_TEST_VERIFIERS", "vf-eval", "thinkingbox-verifiers", *tasks, *model, "--no-push", "--no-rich", *words)
        [file] = tmp_path.glob("outputs/*/traces.jsonl")
        traces = [trace for line in file.read_text().splitlines() for trace in json.loads(line)["traces"]]
        return sorted(traces, key=lambda trace: trace["task"]["data"]["id"])

    return evaluate


def rewards(traces):
    return [trace["rewards"]["verdict"]["score"] if trace["ok"] else None for trace in traces]


def test_verifiers_rewards_the_state_and_records_one_branch(vf_eval, endpoint):
    traces = vf_eval("-r", "2")

    assert rewards(traces) == [0, 0, 1, 1]
    assert [roles(node["message"] for node in trace["nodes"]) for trace in traces] == [WHOLE] * 4
    assert endpoint.sent_to("agent")[0]["tools"][0]["function"]["name"] == "refund"


def test_verifiers_grades_at_its_turn_limit_and_gives_no_reward_when_the_user_breaks(vf_eval, endpoint):
    endpoint.models["user"] = lambda request: Raw(500, "Down.") if "desk" in json.dumps(request) else "It is order 7."

    assert rewards(vf_eval("--env.agent.max-turns", "2")) == [None, 1]
