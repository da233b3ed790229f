import json
import os
import random
import shutil
import sqlite3

import pytest

import thinkingbox as tb
from tests.endpoint import calls
from tests.forking.desk import desk
from tests.resources.cache import Cache
from tests.tools.test_remote import remote
from tests.train import ledger
from tests.users.test_tools import AGENT, TASK, choosing
from tests.worlds.shop import shop as sqlite_shop
from thinkingbox.analysis.tally import Tally
from thinkingbox.core.errors import InputError
from thinkingbox.core.trial import Trial
from thinkingbox.resources.app.app import with_app
from thinkingbox.resources.faults import Faults
from thinkingbox.resources.mcp.servers import RemoteServer, Servers
from thinkingbox.results.records import as_line
from thinkingbox.train import AsyncEnvironment, ForkError, Sample
from thinkingbox.worlds import consent_first, no_undone_writes

CASES = int(os.environ.get("TB_TEST_FORK_CASES", "0"))
DONE = "Done. <DONE>"
AT_THE_DESK = tb.world_task(desk, "Help me.", uid="desk", expect=tb.Expect(refusal=True))


def call(name, **arguments):
    return calls((name, arguments))


def go(env, rollout, actions):
    for action in actions:
        rollout = env.step(rollout, action)
    return rollout


def stored(rollout):
    return Trial.model_validate_json(as_line(rollout.trial))


def last(rollout):
    return rollout.messages[-1]["content"]


def record(rollout):
    """All but its own id, its timings, and what it spent itself."""
    trial = rollout.trial
    assert trial.outcome in ("pass", "fail"), trial.thinkingbox.failure
    whole = trial.model_dump(exclude={"thinkingbox": {"id", "fork", "context", "spend", "user_usage"}})
    whole["metadata"] = {k: v for k, v in trial.metadata.items() if "time" not in k and k != "repetition"}
    return whole, trial.stored_context().model_dump(exclude={"session_id"}), rollout.steps, rollout.reward


def check_property(env, task, draw, dice):
    """Three episodes write by turns. Each must end as one that was never forked, and had its actions alone."""
    before, after, other = ([draw(dice) for _ in range(dice.randint(least, 4))] for least in (1, 3, 3))
    original = go(env, env.reset(task, seed=1), before)
    rollouts = [original, *env.fork(original, 2)]
    scripts = [[*after[:3], DONE], [*after[:3], DONE], [*other[:3], DONE]]
    for actions in zip(*scripts, strict=True):
        rollouts = env.step_many(rollouts, actions)
    original, twin, stray = rollouts

    assert record(twin) == record(original)
    assert record(stray) == record(go(env, env.reset(task, seed=1), before + scripts[2]))
    step = dice.randint(0, original.steps)
    [replayed] = env.fork(stored(original), step=step, task=task)
    assert record(go(env, replayed, (before + scripts[0])[step:])) == record(original)


def in_the_shop(dice):
    order = dice.choice(["A-1", "A-2", "A-9"])
    return dice.choice(
        [
            call("refund", order_id=order, amount=dice.randint(0, 9)),
            call("refund", order_id="A-9", amount=1),
            calls(("open_ticket", {"summary": order}), ("refund", {"order_id": "A-1", "amount": 2})),
            call("cancel_order", order_id=order),
            call("get_order", order_id=order),
            f"Is it {order}?",
        ]
    )


def test_property_a_fork_goes_on_as_its_original_would_and_sees_no_other_s_writes(
    environment, endpoint, shop, any_server
):
    endpoint.models["user"] = lambda request: f"I said so {len(request['messages'][-1]['content'])} times."
    task = tb.world_task(
        shop,
        "Cancel A-1.",
        user="You are Ada.",
        reference=[("cancel_order", {"order_id": "A-1"})],
        expect=tb.Expect(conduct=[consent_first(), no_undone_writes()]),
        faults=Faults(rate=0.3),
    )
    env = environment([task])
    for seed in range(CASES or (1 if any_server else 12)):
        check_property(env, task, in_the_shop, random.Random(seed))


def test_property_holds_for_files_mail_and_a_stub(environment):
    env = environment()
    for seed in range(CASES or 4):
        check_property(
            env,
            AT_THE_DESK,
            lambda d: call(d.choice(["note", "mail", "charge"]), text=d.choice("ab")),
            random.Random(seed),
        )


def test_property_holds_for_a_server_which_replays_its_calls(environment):
    env = environment()
    for seed in range(CASES or 1):
        check_property(
            env, ledger.task(), lambda d: d.choice([ledger.pay(d.randint(1, 9)), call("balance")]), random.Random(seed)
        )


def test_a_counter_goes_on_past_a_value_that_no_row_holds(environment, shop):
    """A refused insert uses up a server's next key, so a fork that copied only rows would give another."""
    task = tb.world_task(shop, "Help.", expect=tb.Expect(refusal=True))
    env, refund = environment(), call("refund", order_id="A-1", amount=1)
    original = go(env, env.reset(task), [refund, call("refund", order_id="A-9", amount=1)])
    [fork] = env.fork(original)
    assert last(env.step(fork, refund)) == last(env.step(original, refund))


def test_a_new_kind_of_resource_is_replayed(environment):
    task = tb.world_task(sqlite_shop, "Help.", resources={"cache": Cache}, expect=tb.Expect(refusal=True))
    env = environment()
    [fork] = env.fork(env.step(env.reset(task), call("remember", key="k", value="v")))
    [change] = env.step(fork, DONE).trial.stored_context().effects["cache"]["changes"]
    assert change["after"]["value"] == "v"


def test_a_user_s_own_calls_are_kept_and_not_paid_for_twice(environment, endpoint):
    endpoint.models["user"] = [choosing("5g"), "I chose it.", "Yes.", "Yes.", "Yes."]
    env = environment([TASK])
    original = env.step(env.reset(), AGENT[0])
    [live] = env.fork(original)
    original = go(env, original, AGENT[1:])
    [replayed] = env.fork(stored(original), step=1)

    for fork in (go(env, each, AGENT[1:]) for each in (live, replayed)):
        assert record(fork) == record(original)
        assert (fork.reward, fork.trial.spend("user").requests) == (1, 1)


def test_a_user_who_was_leaving_still_leaves_a_stored_trial_s_fork(environment, endpoint, config):
    config.user_can_end_conversation = True
    endpoint.models["user"] = "Then cancel order A-1 for me, please. <DONE>"
    env = environment([tb.world_task(sqlite_shop, "Hello.", user="Ada", expect=tb.Expect(refusal=True))])
    original = go(env, env.reset(), ["What is it?", "I cannot."])
    [fork] = env.fork(original, step=1)
    assert env.step(fork, "I cannot.").trial.finish_reason == original.trial.finish_reason == "user_done"


def test_a_copy_keeps_random_values_and_a_replay_that_draws_another_is_an_error(environment):
    env = environment([AT_THE_DESK])
    original = env.step(env.reset(), call("draw"))
    [fork] = env.fork(original)
    assert last(original) in last(env.step(fork, call("sql", statement="SELECT room FROM bookings")))

    with pytest.raises(ForkError, match=r"diverges after 1 step: draw answers '\d+', and the record has"):
        env.fork(env.step(original, DONE), step=1)


def test_a_replay_renames_fresh_ids_and_times_throughout_the_conversation(environment):
    env = environment([AT_THE_DESK])
    original = env.step(env.reset(), call("book", room="a"))
    old = json.loads(last(original))
    original = go(env, original, [call("move", booking_id=old["id"], room="b"), DONE])

    [fork] = env.fork(stored(original), step=2)
    new = json.loads(fork.messages[-3]["content"])
    assert old["id"] not in json.dumps(fork.messages)
    assert new["until"] > old["until"]
    assert last(env.step(fork, call("move", booking_id=new["id"], room="c"))) == "c"


def test_a_fork_is_never_led_to_its_original_s_folder(environment):
    env = environment([AT_THE_DESK])
    original = env.step(env.reset(), call("attach"))
    [fork] = env.fork(original)
    fork = env.step(fork, call("append", path=last(fork), text="the fork's"))

    ended = [env.step(each, DONE).trial.stored_context().effects["desk"]["changes"] for each in (original, fork)]
    assert [change["after"]["content"] for [change] in ended] == ["", "the fork's"]


def test_what_a_copy_would_lose_is_replayed(environment):
    env = environment([AT_THE_DESK])
    [fork] = env.fork(env.step(env.reset(), call("sql", statement="CREATE TEMP TABLE basket AS SELECT 7 AS item")))
    assert json.loads(last(env.step(fork, call("sql", statement="SELECT * FROM basket")))) == [{"item": 7}]


def test_forks_carry_the_tokens_so_far_and_are_no_independent_trials(environment):
    env = environment([AT_THE_DESK])
    original = env.step(env.reset(), Sample(call("note", text="a"), [1], [2], [-0.1]))
    [fork] = env.fork(original)
    fork = env.step(fork, Sample(DONE, [1, 2, 3], [4], [-0.2]))

    assert ([row.completion_ids for row in fork.rows], original.rows[0].completion_ids) == ([[2, 3, 4]], [2])
    assert (fork.fork.of, fork.fork.step, fork.reward) == (original.id, 1, 0)
    with pytest.raises(InputError, match="no independent trial"):
        Tally().add(stored(fork))


def writes_by_itself(turn):
    with sqlite3.connect(turn.database_url.removeprefix("sqlite:///")) as database:
        database.execute("INSERT INTO audit VALUES ('unseen')")
    database.close()
    return DONE


def no_hook(turn):
    pass


def test_what_cannot_be_forked_faithfully_is_refused(environment):
    task = tb.world_task(sqlite_shop, "Help.", expect=tb.Expect(refusal=True))
    env = environment([task])
    [direct] = tb.evaluate(writes_by_itself, task, database=True).trials
    with pytest.raises(ForkError, match="lacks the change .*unseen.* without a tool"):
        env.fork(direct, step=0)

    ended = env.step(env.reset(), DONE)
    with pytest.raises(ForkError, match="the user's message is 'Help me"):
        env.fork(ended, step=0, task=task.model_copy(update={"query": "Help me."}))
    with pytest.raises(ForkError, match="no longer judged as it was"):
        env.fork(
            ended, step=0, task=tb.world_task(sqlite_shop, "Help.", uid=task.uid, expect={"sql": "DELETE FROM refunds"})
        )

    hooked = env.reset(with_app(task, None, no_hook, None))
    with pytest.raises(ForkError, match="it has an app"):
        env.fork(hooked)
    assert env.step(hooked, DONE).reward == 1


def test_misuse_is_explained_and_leaves_the_episode_open(environment):
    env = environment([AT_THE_DESK])
    first = env.reset()
    second = env.step(first, call("note", text="a"))
    for problem, arguments, options in [
        ("has had its step", [first], {}),
        ("`n` must be", [second, 0], {}),
        ("forked as it stands", [second], {"step": 0}),
        ("must be a rollout or a stored trial", [[second]], {}),
    ]:
        with pytest.raises(InputError, match=problem):
            env.fork(*arguments, **options)
    ended = env.step(second, None)
    with pytest.raises(InputError, match="after how many steps"):
        env.fork(ended)
    with pytest.raises(InputError, match="from 0 to 2"):
        env.fork(ended, step=3)


async def test_a_remote_server_with_no_state_of_each_trial_s_own_is_never_sent_a_call_again():
    paying = ledger.task(scenario={"world_state": {"s": {}}, "tools": [{"name": "pay"}]})
    async with (
        remote() as server,
        AsyncEnvironment([paying], servers=Servers({"s": RemoteServer(endpoint=server.url)})) as env,
    ):
        original = await env.step(await env.reset(), ledger.pay())
        with pytest.raises(ForkError, match="would repeat its writes"):
            await env.fork(original)
        with pytest.raises(ForkError, match="would repeat its writes"):
            await env.fork(await env.step(original, DONE), step=1)
    assert [each.method for each in server.seen].count("tools/call") == 1


def test_a_database_too_large_for_memory_is_copied_too(environment):
    rows = {"bookings": [{"id": "large", "room": "a", "token": "x" * (2 << 20)}]}
    env, rooms = environment(), call("sql", statement="SELECT room FROM bookings")
    task = tb.world_task(desk, "Help.", rows=rows, expect={"sql": "UPDATE bookings SET room = 'b'"})
    original = env.step(env.reset(task), call("move", booking_id="large", room="b"))
    [fork] = env.fork(original)
    env.step(original, call("move", booking_id="large", room="c"))
    fork = env.step(fork, rooms)
    assert (json.loads(last(fork)), env.step(fork, DONE).reward) == ([{"room": "b"}], 1)


def test_a_server_that_breaks_during_the_replay_is_not_held_against_the_policy(environment, tmp_path):
    (folder := tmp_path / "logs").mkdir()
    env = environment()
    original = env.step(env.reset(ledger.task(init={"ledger": {"log": str(folder / "paid")}})), ledger.pay())
    shutil.rmtree(folder)
    [fork] = env.fork(original)
    assert (fork.done, fork.reward) == (True, None)


def test_a_stored_trial_of_a_script_that_says_the_user_s_part_too_is_replayed(environment):
    expect = tb.Expect(conduct=[consent_first()])
    task = tb.world_task(sqlite_shop, "Cancel.", reference=[("cancel_order", {"order_id": "A-1"})], expect=expect)
    [trial] = tb.evaluate("builtin:reference", task).trials
    [fork] = environment([task]).fork(trial, step=2)
    assert any("scripted" in message.metadata for message in trial.messages)
    assert (fork.trial.messages, fork.reward) == (trial.messages, 1)
