"""A rollout's record is an evaluation's."""

import gc
import weakref

import pytest

from tests.endpoint import Raw
from tests.run.project import PAID_TEN, pays
from tests.train.ledger import SERVERS, pay, play, task
from tests.worlds.shop import shop
from thinkingbox import Expect, world_task
from thinkingbox.analysis.coverage import Coverage
from thinkingbox.analysis.tally import Tally
from thinkingbox.config import Config, Limits
from thinkingbox.models.settings import Price
from thinkingbox.sandbox import Sandbox
from thinkingbox.suite.generate import generate
from thinkingbox.train import AsyncEnvironment
from thinkingbox.trial import Runner

SCRIPT = Config.model_validate({"orchestrator": {"agent_model": {"type": "builtin", "name": "reference"}}})
JUDGED = task(
    query="Pay my bill.",
    user_context="The bill is for 10.",
    check=f'{PAID_TEN} and judge.text_yesno(x.response, "Paid?")',
)


def without_ids_and_timings(trial):
    record = trial.model_dump()
    record["thinkingbox"]["id"] = None
    record["metadata"].pop("rollout_seed", None)
    record["metadata"] |= {name: None for name in record["metadata"] if "time" in name}
    if context := trial.stored_context():
        record["thinkingbox"]["context"] = context.model_dump(exclude={"session_id"})
    return record


async def evaluated_and_trained(config, chosen):
    runner = Runner(Sandbox(config, SERVERS))
    async with runner.ready_for([chosen]):
        evaluated = [await runner.run(chosen, repetition) for repetition in range(2)]
    async with AsyncEnvironment([chosen], config=config, servers=SERVERS) as env:
        trained = [rollout.trial for rollout in await env.roll_out(size=2)]
    assert list(map(without_ids_and_timings, trained)) == list(map(without_ids_and_timings, evaluated))
    return trained[0]


async def test_a_models_rollout_has_the_record_of_its_evaluation(config, endpoint):
    def asks_then_pays(request):
        return pays()(request) if len(request["messages"]) > 2 else "How much?"

    endpoint.models |= {"agent": asks_then_pays, "user": "It is 10.", "judge": "Yes"}
    for settings in (config.agent_model, config.user_model, config.judge_model):
        settings.price = Price(input=1, output=2)

    trial = await evaluated_and_trained(config, JUDGED)

    details = trial.thinkingbox
    assert (trial.outcome, details.model, details.scripted) == ("pass", "agent", False)
    assert details.fingerprints.keys() >= {"model", "task", "test", "tool_code", "user", "judge"}
    assert all(details.spend[role].usd > 0 for role in ("agent", "user", "judge"))


async def test_a_scripts_rollout_says_that_it_was_one():
    config = Config.model_validate(SCRIPT.model_dump() | {"user_model": {"type": "builtin", "name": "facts"}})

    details = (await evaluated_and_trained(config, next(generate("retail")))).thinkingbox

    assert (details.model, details.scripted) == ("builtin:reference", True)


@pytest.mark.parametrize(
    ("agent", "check", "party"),
    [(Raw(400), PAID_TEN, "provider"), ("Done. <DONE>", "[][0]", "test")],
    ids=["provider", "test"],
)
async def test_a_rollout_that_breaks_has_the_record_of_an_evaluation_that_does(config, endpoint, agent, check, party):
    endpoint.models["agent"] = agent

    assert (await evaluated_and_trained(config, task(check=check))).thinkingbox.failure.party == party


def test_the_time_limit_covers_all_the_steps_and_blames_who_was_waited_for(environment, config):
    env = environment([task()], config=config.model_copy(update={"limits": Limits(trial_seconds=0.5)}))
    rollout = env.reset()
    while not rollout.done:
        rollout = env.step(rollout, pay(seconds=0.2))

    assert (rollout.failure.party, rollout.reward) == ("tool_server", 0) and rollout.steps <= 3


def test_a_policy_is_not_taken_for_the_configs_agent(environment):
    env = environment([task()], config=SCRIPT)
    by_script = env.roll_out()[0].trial.thinkingbox

    for rollout in (play(env, [pay(), "Paid. <DONE>"]), *env.roll_out(lambda _: "No. <DONE>")):
        details = rollout.trial.thinkingbox
        assert (details.model, details.scripted, details.spend["agent"].usd) == (None, False, None)
        assert {name for name, _ in details.fingerprints.items() ^ by_script.fingerprints.items()} == {"model"}


def test_a_gate_asks_no_plan_of_rollouts(environment):
    coverage = Coverage(None)
    coverage.add(environment([task()], config=SCRIPT).roll_out()[0].trial)

    assert coverage.applied(Tally()).doubt is None


async def test_fingerprints_keep_no_task_alive():
    fingerprints, fresh = Runner(Sandbox()).fingerprints, world_task(shop, "Wait.", expect=Expect(refusal=True))
    assert fingerprints.of(fresh)
    remembered = weakref.ref(fresh)
    del fresh
    gc.collect()

    assert remembered() is None
