"""What the result files of τ-bench and τ²-bench state is kept."""

import json

import pytest

from thinkingbox.analysis.diagnosis import diagnose
from thinkingbox.results.reader import read_trials

BOOK = {"name": "book", "arguments": {"seat": 2, "day": 1}}


def turns(*calls, role="assistant"):
    """Each call with its result."""
    pairs = (
        [
            {"role": role, "tool_calls": [{"id": "1", "name": name, "arguments": arguments}]},
            {"role": "tool", "id": "1", "content": result, "requestor": role},
        ]
        for name, arguments, result in calls
    )
    return [turn for pair in pairs for turn in pair]


def read(tmp_path, document):
    (path := tmp_path / "results.json").write_text(json.dumps(document))
    return next(read_trials(path))


def simulation(tmp_path, **given):
    stated = {"task_id": "x", "termination_reason": "user_stop"} | given
    return read(tmp_path, {"info": {}, "tasks": [], "simulations": [stated]})


RIGHT = turns(("book", BOOK["arguments"], "ok"))
WRONG_STATE = {"db_check": {"db_match": False}, "action_checks": [{"action": BOOK, "action_match": False}]}


@pytest.mark.parametrize(
    ("messages", "reward", "signature", "cause"),
    [
        (turns(("get_seat", {}, "Error: none"), ("think", {}, "")), WRONG_STATE, "no_action", "book was not called"),
        (
            turns(("book", {"seat": 3, "day": 1}, "ok")),
            WRONG_STATE,
            "wrong_update",
            "book was called with the wrong seat",
        ),
        (
            RIGHT + turns(("cancel", {}, "ok")),
            WRONG_STATE,
            "wrong_update",
            "cancel was called, and should not have been",
        ),
        (turns(("book", {}, "Error: full")), WRONG_STATE, "tool_usage", "book failed: Error: full"),
        (
            turns(("reboot", {}, "ok"), role="user"),
            {"env_assertions": [{"met": False, "env_assertion": {"func_name": "has_signal"}}], "db_check": {}},
            "incomplete_resolution",
            "has_signal is not met",
        ),
        (
            RIGHT,
            {**WRONG_STATE, "reward_basis": ["COMMUNICATE"], "communicate_checks": [{"met": False, "info": "$5"}]},
            "incomplete_resolution",
            "the user was not told '$5'",
        ),
    ],
)
def test_a_failure_has_the_cause_that_its_reward_states(tmp_path, messages, reward, signature, cause):
    diagnosis = diagnose(simulation(tmp_path, messages=messages, reward_info={"reward": 0, **reward}))

    assert (diagnosis.signature, diagnosis.cause) == (signature, cause)
    assert diagnosis.silent == (signature != "tool_usage" and "told" not in cause)


def test_the_users_calls_and_both_costs_are_kept(tmp_path, tb):
    messages = [{"role": "assistant", "content": "Reboot."}, *turns(("reboot", {}, "on again"), role="user")]
    for message in messages[:2]:
        message["usage"] = {"prompt_tokens": 7, "completion_tokens": 1}
    simulation(tmp_path, messages=messages, agent_cost=0.5, user_cost=0.25, reward_info={"reward": 1})

    assert "[user::call]\nreboot()\n\n[user::reboot::result]\non again" in tb("pp", "results.json").stdout
    assert "Cost: $0.75" in tb("agg", "results.json").stdout


@pytest.mark.parametrize(
    ("graded", "cause", "silent"),
    [
        ({"info": {"r_actions": 0.0}}, "book was not called", True),
        ({"info": {"r_outputs": 1.0, "outputs": {"5": True}}}, "book was not called", True),
        ({"info": {"r_outputs": 0.0, "outputs": {"5": False}}}, "the user was not told '5'", None),
        (None, "the conversation was cut short: max_steps", False),
    ],
)
def test_tau_bench_states_its_causes_in_another_form(tmp_path, graded, cause, silent):
    actions = {"actions": [{"name": "book", "kwargs": {}}]}
    info = {"reward_info": graded and graded | actions, "user_cost": 0.25}
    trial = read(tmp_path, [{"task_id": 1, "reward": 0.0, "info": info, "traj": []}])

    assert (diagnose(trial).cause, diagnose(trial).silent, trial.spend("user").usd) == (cause, silent, 0.25)
