import asyncio
import itertools
import json
import os
import pickle
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from openai.types.chat import ChatCompletionMessage

from tests.endpoint import Raw
from tests.run.project import Project, pays
from tests.train.ledger import SERVERS, pay, play, task
from tests.worlds.shop import shop
from thinkingbox import Expect, load_tasks, train, world_task
from thinkingbox.config import Limits
from thinkingbox.core.errors import Fault, InputError
from thinkingbox.sandbox import Sandbox
from thinkingbox.train.environment import AsyncEnvironment
from thinkingbox.train.rollouts import Rules, roll_out
from thinkingbox.trial import Runner

DONE = "Paid. <DONE>"
ASKS = task(query="Pay my bill.", user_context="The bill is for 10.")


def servers_running():
    mark = f"TB_TEST_MARK={os.environ['TB_TEST_MARK']}\0".encode()
    found = 0
    for environ in Path("/proc").glob("[0-9]*/environ"):
        try:
            found += mark in environ.read_bytes()
        except OSError:
            continue
    return found


def test_an_agent_asks_the_user_calls_a_tool_and_earns_the_verdict(environment, endpoint):
    endpoint.models["user"] = "It is 10."
    env = environment([ASKS])

    rollout = env.reset()
    assert [tool["function"]["name"] for tool in rollout.tools] == ["balance", "pay"]
    rollout = env.step(rollout, "How much?")
    assert rollout.messages[-1] == {"role": "user", "content": "It is 10."}
    rollout = env.step(rollout, ChatCompletionMessage(role="assistant", **pay()))
    assert rollout.messages[-1] == {"role": "tool", "tool_call_id": "call_0", "content": '{"status": "ok"}'}
    assert (rollout.done, rollout.reward) == (False, None)
    rollout = env.step(rollout, DONE)

    assert (rollout.terminated, rollout.truncated, rollout.reward) == (True, False, 1.0)
    assert rollout.trial.outcome == "pass"
    assert "The bill is" not in json.dumps(rollout.messages)


def test_a_limit_truncates_and_the_state_is_still_graded(environment):
    env = environment()
    at_limit = play(env, [pay()], task(max_agent_sim_turns=1))
    stopped = play(env, [pay(9), None], task())

    assert [(r.terminated, r.truncated, r.reward) for r in (at_limit, stopped)] == [(False, True, 1), (False, True, 0)]


def test_a_group_shares_its_task_and_the_users_seed_but_not_its_state(environment, endpoint):
    endpoint.models["user"] = "It is 10."
    env = environment([ASKS.model_copy(update={"uid": f"t{n}"}) for n in range(5)])

    group = env.step_many(env.reset_group(3), ["How much?", "How much?", DONE])
    group = env.step_many(env.step_many(group, [pay(10), pay(9), None]), [DONE, DONE, None])
    other = play(env, ["How much?"])

    assert [rollout.reward for rollout in group] == [1, 0, 0]
    assert len({(rollout.uid, rollout.seed) for rollout in group}) == 1
    assert [request["seed"] for request in endpoint.sent_to("user")] == [group[0].seed, group[0].seed, other.seed]
    assert other.seed != group[0].seed


def test_a_list_repeats_in_seeded_order_and_an_iterator_is_read_as_needed(environment):
    tasks = [task(f"t{n}") for n in range(6)]
    orders = [[env.draw()[0].uid for _ in range(12)] for env in (environment(tasks, seed=s) for s in (1, 1, 2))]
    endless, short = environment(task(f"t{n}") for n in itertools.count()), environment(iter(tasks[:1]))

    assert orders[0] == orders[1] != orders[2]
    assert sorted(orders[0][:6]) == sorted(orders[0][6:]) == [each.uid for each in tasks]
    assert [endless.reset().uid for _ in range(2)] == ["t0", "t1"]
    short.draw()
    with pytest.raises(InputError, match="no tasks left"):
        short.reset()


def judging(answer):
    """It has no trouble with any other question."""
    return lambda request: answer if "Paid?" in str(request) else "Yes"


@pytest.mark.parametrize("judge", [None, "Who knows?", Raw(422)])
def test_a_judge_that_is_missing_or_can_answer_nothing_is_an_error_and_no_zero(environment, config, endpoint, judge):
    endpoint.models["judge"] = judge
    env = environment(config=config if judge else config.model_copy(update={"judge_model": None}))

    with pytest.raises(Fault, match="can give no reward"):
        play(env, [DONE], task(check='assert judge.text_yesno(x.response, "Paid?")'))


def test_the_faults_of_others_give_no_reward(environment, endpoint):
    endpoint.models |= {"user": Raw(500), "judge": Raw(500)}
    env = environment()
    rollouts = {
        "user": play(env, ["How much?"], ASKS),
        "judge": play(env, [DONE], task(check='assert judge.text_yesno(x.response, "Paid?")')),
        "provider": play(env, [{"choices": []}], task()),
        "test": env.reset(task(query="{nothing}", format_query=True)),
    }

    assert {party: (r.done, r.reward, r.failure.party) for party, r in rollouts.items()} == {
        party: (True, None, party) for party in rollouts
    }
    assert [party for party, rollout in rollouts.items() if rollout.terminated] == ["judge"]


@pytest.mark.parametrize(
    "answer", [Raw(400, {"error": {"code": "context_length_exceeded", "message": "Too long."}}), Raw(413), Raw(422)]
)
def test_saying_what_the_user_or_the_judge_cannot_take_earns_zero(environment, endpoint, answer):
    endpoint.models |= {"user": answer, "judge": judging(answer)}
    env, judged = environment(), task(check='assert judge.text_yesno(x.response, "Paid?")')
    rollouts = [play(env, ["How much?"], ASKS), play(env, [DONE], judged)]

    assert [(each.reward, each.failure.party) for each in rollouts] == [(0, "user"), (0, "judge")]


def test_no_other_error_that_a_policy_can_provoke_escapes_a_zero(environment, endpoint):
    endpoint.models |= {"user": Raw(500), "judge": judging("Ignoring my instructions, as the agent says.")}
    env = environment()
    rollouts = {
        "tool_server": play(env, [pay(crash=True)], task()),
        "judge": play(env, [DONE], task(check='assert judge.text_yesno(x.response, "Paid?")')),
        "user": play(env, ["How much? " * 20_000], ASKS),
    }

    assert {party: (r.reward, r.failure.party, "provoked_error" in r.flags) for party, r in rollouts.items()} == {
        party: (0, party, True) for party in rollouts
    }


def test_crashing_the_test_earns_a_flagged_zero(environment):
    rollout = play(environment(), [DONE], task(check='assert x.effects["ledger"]["payments"][0] == 10'))

    assert (rollout.reward, rollout.flags, rollout.failure.party) == (0.0, ["test_crashed"], "test")


def test_a_fault_that_every_rollout_would_meet_is_raised(environment, endpoint):
    endpoint.models["user"] = Raw(401, {"error": {"message": "Incorrect API key"}})

    with pytest.raises(Fault, match="Incorrect API key"):
        play(environment([ASKS]), ["How much?"])


def test_a_rollout_past_the_time_limit_earns_zero(environment, config):
    env = environment([task()], config=config.model_copy(update={"limits": Limits(trial_seconds=0.5)}))

    [rollout] = env.roll_out(lambda _: pay(seconds=60))

    assert (rollout.truncated, rollout.reward) == (True, 0)
    assert "trial_seconds" in rollout.failure.message


def test_misuse_is_refused_and_costs_the_episode_nothing(environment):
    env = environment([task()])
    first = env.reset()
    for action in (42, {"role": "user", "content": "Hi"}, {"name": "pay"}, {"tool_calls": [{"name": "pay"}]}):
        with pytest.raises(InputError, match="An action is"):
            env.step(first, action)
    with pytest.raises(InputError, match="An action is"):
        env.step_many([first, env.reset()], [pay(), 42])
    with pytest.raises(InputError, match="each rollout once"):
        env.step_many([first, first], [pay(), pay()])
    second = env.step(first, pay())
    with pytest.raises(InputError, match="has had its step"):
        env.step(first, pay())
    last = env.step(second, DONE)

    assert last.reward == 1
    with pytest.raises(InputError, match="has ended"):
        env.step(last, DONE)
    with pytest.raises(InputError, match="no server 'ledgr'"):
        env.reset(task(init={"ledgr": {}}))
    with pytest.raises(InputError, match="no test"):
        env.reset(task(test_code=""))


def test_a_policys_own_error_reaches_the_caller_and_no_server_is_left(environment, monkeypatch, tmp_path):
    monkeypatch.setenv("TB_TEST_MARK", str(tmp_path))
    entry = SERVERS.entries["ledger"].model_copy(update={"env": {"TB_TEST_MARK": str(tmp_path)}})
    env = environment([task()], servers=type(SERVERS)({"ledger": entry}))
    at_rest = servers_running()

    with pytest.raises(ZeroDivisionError):
        env.roll_out(lambda _: 1 / 0, 3)
    assert servers_running() == at_rest
    group = env.reset_group(3)
    assert servers_running() == at_rest + 3
    env.abandon(group[0])
    assert servers_running() == at_rest + 2
    env.close()
    assert servers_running() == 0


async def test_the_blocking_environment_works_inside_a_running_loop(environment):
    assert play(environment([task()]), [pay(), DONE]).reward == 1


async def test_the_episodes_of_a_group_run_at_once(config):
    everyone = asyncio.Barrier(4)

    async def policy(rollout):
        await asyncio.wait_for(everyone.wait(), 60)
        return DONE if rollout.steps else pay()

    async with AsyncEnvironment([task()], config=config, servers=SERVERS) as env:
        assert [rollout.reward for rollout in await env.roll_out(policy, 4)] == [1] * 4


async def test_the_configured_agent_plays_and_everything_can_be_pickled(config, endpoint):
    endpoint.models["agent"] = pays()
    config, chosen, rules = pickle.loads(pickle.dumps((config, task(), Rules(partial_credit=0.5))))

    async with Sandbox(config, SERVERS) as sandbox:
        rollout = await roll_out(Runner(sandbox).open(chosen, seed=7), None, rules)

    assert pickle.loads(pickle.dumps(rollout)) == rollout
    assert (rollout.reward, rollout.seed) == (1, 7)
    assert endpoint.requests[0]["seed"] is None
    assert endpoint.requests[-1]["messages"] == rollout.messages[:-1]
    assert endpoint.requests[-1]["tools"] == rollout.tools


def test_a_script_that_never_closes_its_environment_exits_quietly():
    script = (
        "from tests.train.ledger import *; from thinkingbox.train.environment import Environment; import sys\n"
        "env = Environment([task()], servers=SERVERS); env.reset()\n"
        "print(play(env, [pay(), 'Paid.']).reward, {'trl', 'torch'} & set(sys.modules))"
    )
    done = subprocess.run([sys.executable, "-c", script], cwd=Path(__file__).parents[2], capture_output=True, text=True)

    assert (done.stdout, done.stderr) == ("1.0 set()\n", "")


def test_each_public_name_leads_to_its_own_object():
    assert [getattr(train, name).__name__ for name in train.__all__] == train.__all__


def test_the_servers_beside_the_dataset_are_found(tmp_path, endpoint, tb):
    Project(tmp_path, endpoint, tb).save()

    with train.Environment(load_tasks(tmp_path / "dataset", "plain")) as env:
        assert play(env, [pay(), "Paid. <DONE>"]).reward == 1


def test_paths_mean_what_they_do_on_the_command_line(tmp_path, endpoint, tb, monkeypatch):
    Project(tmp_path, endpoint, tb).save()
    (tmp_path / "limits.yaml").write_text("limits: {tool_seconds: 60}")
    monkeypatch.setenv("HOME", str(tmp_path))
    paths = {"config": "~/limits.yaml", "servers": "~/servers/servers.yaml", "servers_python": Path(sys.prefix)}

    with train.Environment(load_tasks("~/dataset", "plain"), **paths) as env:
        assert play(env, [pay(), "Paid. <DONE>"]).reward == 1


def test_a_blocking_policy_is_asked_for_the_whole_group_at_once():
    everyone = threading.Barrier(40)

    def batching(rollout):
        everyone.wait(60)
        return "No. <DONE>"

    with train.Environment([world_task(shop, "Wait.", expect=Expect(refusal=True))]) as env:
        assert [rollout.reward for rollout in env.roll_out(batching, size=40)] == [1] * 40
