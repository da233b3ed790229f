"""τ²-bench's rules of conversation, and what we make of its answers."""

import json

import pytest

from tests.endpoint import calls
from thinkingbox import load_tau2
from thinkingbox.analysis.diagnosis import diagnose
from thinkingbox.config import Config
from thinkingbox.core.errors import InputError
from thinkingbox.core.trial import Trial
from thinkingbox.results.reader import read_trials
from thinkingbox.results.records import as_line
from thinkingbox.results.tau.export import as_document
from thinkingbox.run.audit.checks import audit_task
from thinkingbox.run.audit.replay import Replayer
from thinkingbox.sandbox import Sandbox
from thinkingbox.train import AsyncEnvironment
from thinkingbox.trial import Runner

LOOK, SWITCH, UNKNOWN = calls(("get_lamp", {})), calls(("switch_on", {})), calls(("nothing", {}))
AGENT = [LOOK | {"content": "Let me look."}, "Switch it on.", "Good. <DONE>"]
USER = ["It is dark.", SWITCH, "I did.", "Bye. #STOP#"]


@pytest.fixture
def run(checkout, stand_in, endpoint):
    async def run(agent, user, judge=None, task=0):
        endpoint.models |= {"agent": list(agent), "user": list(user), "judge": judge}
        models = {"user_model": endpoint.config("user"), "judge_model": judge and endpoint.config("judge")}
        models["check_claims"] = False
        config = Config.model_validate({"orchestrator": {"agent_model": endpoint.config("agent")}, **models})
        chosen = load_tau2("tau2/retail", checkout)[task]
        async with Sandbox(config, servers_python=stand_in) as sandbox:
            return Trial.model_validate_json(as_line(await Runner(sandbox).run(chosen)))

    return run


def heard(request):
    return [(each["role"], each.get("content") or "(call)") for each in request["messages"]]


async def test_each_side_hears_only_its_own_part_and_only_the_user_ends_it(run, endpoint):
    trial = await run(AGENT, USER)

    assert (trial.outcome, trial.finish_reason) == ("pass", "user_done")
    assert heard(endpoint.sent_to("user")[-1]) == [
        ("system", "USER PROMPT"),
        ("user", "Hello."),
        ("assistant", "It is dark."),
        ("user", "Switch it on."),
        ("assistant", "(call)"),
        ("tool", "on: True"),
        ("assistant", "I did."),
        ("user", "Good. <DONE>"),
    ]
    assert heard(endpoint.sent_to("agent")[0]) == [
        ("system", "AGENT PROMPT"),
        ("assistant", "Hello."),
        ("user", "It is dark."),
    ]
    assert "switch_on" not in json.dumps(endpoint.sent_to("agent"))
    assert trial.spend("user").requests == 4


@pytest.mark.parametrize(
    ("agent", "user", "ending"),
    [
        ([UNKNOWN, *AGENT[1:]], USER, "user_stop"),
        ([UNKNOWN, UNKNOWN, *AGENT[1:]], USER, "too_many_errors"),
        ([SWITCH, *AGENT[1:]], ["It is dark.", LOOK, *USER[1:]], "too_many_errors"),
        ([calls(("get_lamp", "{")), UNKNOWN], USER, "too_many_errors"),
        ([LOOK, *AGENT], USER, "user_stop"),
        ([LOOK, LOOK, *AGENT], USER, "max_steps"),
        (["Switch it on."], ["It is dark.", SWITCH], "max_steps"),
        ([""], USER, "agent_error"),
    ],
)
async def test_both_sides_steps_and_errors_count_towards_the_limits(run, agent, user, ending):
    trial = await run(agent, user)

    assert trial.test_result.metadata["termination_reason"] == ending
    assert (trial.outcome, diagnose(trial).cause) == (
        ("pass", "") if ending == "user_stop" else ("fail", f"the conversation was cut short: {ending}")
    )


@pytest.mark.parametrize(
    ("agent", "user", "judge", "outcome"),
    [
        (AGENT, USER, "yes", "pass"),
        (AGENT, USER, "no", "fail"),
        (AGENT, USER, None, "judge"),
        (AGENT, [""], "yes", "user"),
        ([calls(("die", {}))], USER, "yes", "tool_server"),
    ],
)
async def test_our_judge_answers_for_its_and_a_breakdown_is_no_verdict(run, agent, user, judge, outcome):
    trial = await run(agent, user, judge, task=1)

    assert (trial.thinkingbox.failure.party if trial.outcome == "error" else trial.outcome) == outcome


async def test_a_stored_trial_is_diagnosed_replayed_and_graded_again(run, checkout, stand_in):
    passed, failed = await run(AGENT, USER), await run(["Oh."], ["It is dark.", "#STOP#"])
    task = load_tau2("tau2/retail", checkout)[0]
    async with Sandbox(servers_python=stand_in) as sandbox:
        [traced] = (await Replayer(sandbox, task).replay(failed)).traced
        again = await Runner(sandbox).regrade(task, passed.model_copy(update={"test_result": None}))
        audit = await audit_task(sandbox, task, most=None)

    assert [(each.table, each.column, each.kind) for each in diagnose(failed).differences] == [
        ("lamps", "on", "missing")
    ]
    assert (traced.due_from, again.outcome) == (1, "pass")
    assert (audit.findings, audit.mutations > 0) == ([], True)


async def test_an_export_reads_back_the_same(run, tmp_path):
    trials = [await run(AGENT, USER), await run([LOOK], USER), await run(AGENT, [""])]
    (path := tmp_path / "tau2.json").write_text(json.dumps(as_document(trials)))

    def meaning(trial):
        steps = [each.blocks() for each in trial.timeline() if getattr(each, "role", "") != "system"]
        return trial.uid, trial.outcome, diagnose(trial).cause, steps

    assert list(map(meaning, read_trials(path))) == list(map(meaning, trials))
    with pytest.raises(InputError, match="no trial of a run with --suite tau2"):
        as_document([Trial(uid="other", messages=[])])


async def test_an_episode_and_a_stored_trial_are_forked_with_the_users_calls(run, checkout, stand_in, endpoint):
    stored = [await run(AGENT, USER), await run(["Switch it on."], ["It is dark.", SWITCH])]
    endpoint.models["user"] = list(USER)
    config = Config.model_validate({"user_model": endpoint.config("user")})
    tasks = load_tau2("tau2/retail:train", checkout)
    async with AsyncEnvironment(tasks, config=config, servers_python=stand_in) as environment:
        rollout = await environment.reset()
        rollout = await environment.step(rollout, "Switch it on.")
        forks = [*await environment.fork(rollout), *await environment.fork(stored[0], step=2)]
        forks += await environment.fork(stored[1], step=0)
        ended = [await environment.step(fork, "Good.") for fork in forks]

    assert [each.trial.outcome for each in ended] == ["pass", "pass", "fail"]


def test_an_outside_agent_is_given_the_checkouts_prompts(tb, tmp_path, checkout, stand_in, endpoint):
    (tmp_path / "mine.py").write_text(
        "def respond(turn):\n"
        "    return f'{turn.instructions} {turn.policy} {list(turn.tools)} {turn.tools[\"get_lamp\"]()}'\n"
    )
    endpoint.models["user"] = list(USER)
    suite = ["--suite", "tau2/retail:train", "--dataset", checkout, "--servers-python", stand_in]
    models = ["--model", "python:mine.py:respond", "--user-model", "openai/user", "--user-base-url", endpoint.base_url]
    tb("infer", *suite, *models, "-o", "r.jsonl", env={"OPENAI_API_KEY": "sk-loopback"})
    [trial] = read_trials(tmp_path / "r.jsonl")

    assert trial.outcome == "pass"
    assert trial.messages[-2].content == "INSTRUCTIONS POLICY ['get_lamp'] on: True"
