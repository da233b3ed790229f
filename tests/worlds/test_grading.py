import pytest

from tests.worlds.conftest import call, differences, effects, play, with_sql
from tests.worlds.shop import make_shop
from thinkingbox import Expect, World, delete, insert, update, world_task
from thinkingbox.config import Config
from thinkingbox.core import jsonio
from thinkingbox.core.errors import Fault
from thinkingbox.core.messages import ParallelToolCall, Text, ToolCall, ToolResponse
from thinkingbox.core.task import Task
from thinkingbox.core.trial import Trial
from thinkingbox.sandbox import Sandbox
from thinkingbox.trial import Runner
from thinkingbox.worlds import (
    Outcome,
    anything,
    between,
    confirmed_before_writing,
    contains,
    new,
    nonempty,
    one_of,
    regex,
)

CANCEL = ("cancel_order", {"order_id": "A-1"})
SHOP = make_shop(quick=True)


def refund(amount, **more):
    return "refund", {"order_id": "A-1", "amount": amount, **more}


def ticket(summary):
    return "open_ticket", {"summary": summary}


async def test_a_failure_names_wrong_missing_and_extra_changes_and_cites_the_policy(sandbox, shop):
    task = world_task(shop, "Cancel.", reference=[CANCEL, refund(130)], clauses={"R1": "Refund in full."})

    assert (await play(sandbox, task, refund("130.00"), CANCEL)).outcome == "pass"
    trial = await play(sandbox, task, refund(13), ticket("\x1b[2Jhello"))

    assert set(differences(trial)) == {
        ("missing", "update", "orders", "status"),
        ("missing", "update", "orders", "cancelled_at"),
        ("missing", "insert", "audit", None),
        ("wrong", "insert", "refunds", "amount"),
        ("extra", "insert", "tickets", None),
    }
    lines = [" ".join(line.split()) for line in trial.test_result.tb.splitlines()]
    assert "wrong insert refunds id=2 amount 130 13" in lines
    assert "R1: Refund in full." in lines
    assert "\x1b" not in trial.test_result.tb
    assert (effects(trial)["expected_changes"], effects(trial)["change_count"]) == (4, 3)


async def test_generated_keys_may_be_swapped_but_children_must_follow_their_parents(sandbox, shop):
    task = world_task(shop, "Refund.", reference=[refund(10, method="card"), refund(20, method="credit")])

    assert (await play(sandbox, task, refund(20, method="credit"), refund(10, method="card"))).outcome == "pass"
    assert (await play(sandbox, task, refund(10, method="credit"), refund(20, method="card"))).outcome == "fail"


async def test_sql_declared_changes_and_calls_can_expect_the_same_state(sandbox, shop):
    sql = [
        "INSERT INTO refunds (order_id, amount) VALUES ('A-1', 5.0)",
        "INSERT INTO payouts (refund_id, method) SELECT max(id), 'card' FROM refunds",
    ]
    declared = [
        insert("refunds", id=new("r"), order_id="A-1", amount=5),
        insert("payouts", refund_id=new("r"), method="card"),
    ]
    for expect in (Expect(sql=sql), Expect(changes=declared), Expect(calls=[refund(5)])):
        task = Task.model_validate_json(world_task(shop, "Refund.", expect=expect).model_dump_json())

        assert (await play(sandbox, task, refund(5))).outcome == "pass"
        assert differences(await play(sandbox, task, refund(5, method="credit"))) == [
            ("wrong", "insert", "payouts", "method")
        ]


async def test_a_stated_or_natural_key_is_not_renamed(sandbox):
    schema, right, wrong = (
        "CREATE TABLE rooms (n INTEGER PRIMARY KEY)",
        *(f"INSERT INTO rooms VALUES ({n})" for n in (7, 8)),
    )
    stated = world_task(World(schema=schema), "Add 7.", expect=Expect(changes=[insert("rooms", n=7)]))
    natural = world_task(World(schema=schema, natural_keys=["rooms"]), "Add 7.", expect=Expect(sql=right))
    for task in (stated, natural):
        assert [(await with_sql(sandbox, task, each)).outcome for each in (right, wrong)] == ["pass", "fail"]


async def test_a_key_that_sqlite_uses_again_is_still_a_new_row(sandbox):
    steps = ["DELETE FROM refunds WHERE id = 1", "INSERT INTO refunds (order_id, amount) VALUES ('A-1', 2)"]
    for due in (steps, steps[::-1]):
        task = world_task(SHOP, "Move it.", expect=Expect(sql=due))
        assert [(await with_sql(sandbox, task, *made)).outcome for made in (steps, steps[::-1])] == ["pass", "pass"]

    task = world_task(SHOP, "Mend it.", expect=Expect(sql="UPDATE refunds SET amount = 2"))
    assert (await with_sql(sandbox, task, "UPDATE refunds SET amount = 2, id = 2")).outcome == "fail"


@pytest.mark.parametrize(
    ("column", "matcher", "right", "wrong"),
    [
        ("reason", contains("Quiet room"), "A QUIET  room, please", "A quiet bar"),
        ("reason", regex(r"^RMA-\d+$"), "RMA-12", "RMA-"),
        ("reason", nonempty(), "x", " "),
        ("amount", between(5, 10), 10, 10.01),
        ("amount", one_of(5, 7.5), "7.50", 6),
    ],
)
async def test_matchers_accept_some_values_and_not_others(sandbox, column, matcher, right, wrong):
    values = {"order_id": "A-1", "amount": 5, "reason": "why"}
    for expect in (
        Expect(calls=[("refund", values)], match={f"refunds.{column}": matcher}),
        Expect(changes=[insert("refunds", **values | {column: matcher})], ignore="payouts"),
    ):
        task = world_task(SHOP, "Refund.", expect=expect)
        trials = [await play(sandbox, task, ("refund", values | {column: each})) for each in (right, wrong)]
        assert [differences(trial) for trial in trials] == [[], [("wrong", "insert", "refunds", column)]]


async def test_overlapping_matchers_are_given_the_rows_that_satisfy_them_all(sandbox, shop):
    wanted = [insert("tickets", summary=contains("late")), insert("tickets", summary=contains("late", "broken"))]
    task = world_task(shop, "File.", expect=Expect(changes=wanted))

    assert (await play(sandbox, task, ticket("late, broken"), ticket("late"))).outcome == "pass"
    assert (await play(sandbox, task, ticket("late, broken"), ticket("broken"))).outcome == "fail"


async def test_a_matcher_in_an_update_judges_the_row_even_if_it_was_left_alone(sandbox, shop):
    changes = [update("customers", {"id": "C-1"}, name=contains("Lovelace"), prefs=anything()), delete("refunds", id=1)]
    task, gone = world_task(shop, "Rename.", expect=Expect(changes=changes)), "DELETE FROM refunds"

    assert (await with_sql(sandbox, task, gone, "UPDATE customers SET name = 'A. Lovelace'")).outcome == "pass"
    assert differences(await with_sql(sandbox, task, gone)) == [("missing", "update", "customers", "name")]


async def test_ignored_tables_and_columns_may_hold_anything(sandbox):
    task = world_task(SHOP, "Refund.", reference=[refund(5)], expect=Expect(ignore=["tickets", "*.reason"]))

    assert (await play(sandbox, task, refund(5, reason="why"), ticket("hi"))).outcome == "pass"
    assert (await play(sandbox, task, refund(6, reason="why"))).outcome == "fail"


async def test_any_alternative_passes_and_a_failure_is_shown_against_the_nearest(sandbox):
    expect = Expect(refusal=True, alternatives=[Outcome(calls=[refund(5)]), Outcome(calls=[CANCEL])])
    task = world_task(SHOP, "Do something.", expect=expect)

    assert [(await play(sandbox, task, *calls)).outcome for calls in ([], [refund(5)], [CANCEL])] == ["pass"] * 3
    assert (await play(sandbox, task, CANCEL, refund(5))).outcome == "fail"
    assert differences(await play(sandbox, task, refund(6))) == [("wrong", "insert", "refunds", "amount")]


async def test_calls_in_the_history_are_part_of_the_expected_state(sandbox):
    earlier = ToolCall(name="open_ticket", arguments={"summary": "first"})
    history = [ParallelToolCall(tool_calls=[earlier]), ToolResponse(name=earlier.name, content="{}", id=earlier.id)]
    task = world_task(SHOP, "Cancel.", reference=[CANCEL]).model_copy(update={"history": history})

    assert (await play(sandbox, task, CANCEL)).outcome == "pass"


@pytest.mark.parametrize(
    ("expect", "words"),
    [
        (Expect(calls=[("cancel_order", {"order_id": "A-2"})]), "call 1, cancel_order, was refused"),
        (Expect(calls=[("get_order", {"order_id": "A-2"})]), "refusal: true"),
        (Expect(sql="UPDATE order SET"), "syntax error"),
        (Expect(sql="DROP TABLE audit"), "Only rows"),
        (Expect(changes=[update("orders", {"id": "A-404"}, status="x")]), "there are none"),
        (Expect(changes=[insert("ticket", summary="x")]), "Did you mean 'tickets'"),
        (Expect(changes=[insert("tickets", summary={"$contain": "x"})]), r"Did you mean '\$contains'"),
        (Expect(calls=[CANCEL], ignore="orders.statu"), "Did you mean 'orders.status'"),
        (Expect(), "needs `calls`"),
    ],
)
async def test_an_expectation_that_cannot_be_built_is_the_tests_fault(sandbox, expect, words):
    with pytest.raises(Fault, match=words) as raised:
        await play(sandbox, world_task(SHOP, "Help.", expect=expect))
    assert (raised.value.party, raised.value.retryable) == ("test", False)


async def test_a_stored_trial_is_graded_again_without_its_database(sandbox):
    task = world_task(SHOP, "Cancel.", reference=[CANCEL], expect=Expect(checks=[lambda x: len(x.tool_calls) == 1]))
    for calls, verdict in (([CANCEL], True), ([], False), ([CANCEL, CANCEL], False)):
        trial = Trial.model_validate(jsonio.loads(jsonio.dumps(await play(sandbox, task, *calls))))
        grade = await sandbox.grader.grade(task, trial.stored_context())
        assert (grade.result, grade.result.result) == (trial.test_result, verdict)

    context = trial.stored_context().model_copy(update={"effects": {}})
    assert (await sandbox.grader.grade(task, context)).result.is_system_error


async def test_checks_read_the_final_state_and_a_broken_one_gives_no_verdict(sandbox, shop):
    def still_pending(world):
        assert world.orders.get("A-1").status == "pending", "it was cancelled"

    for check, outcome in [
        (lambda world: world.orders.get("A-1").status == "cancelled", "pass"),
        (still_pending, "fail"),
        (lambda world: world.tickets.where()[0], "error"),
        (lambda world: world.tickets.insert(summary="checks only read"), "error"),
    ]:
        trial = await play(
            sandbox, world_task(shop, "Cancel.", reference=[CANCEL], expect=Expect(checks=[check])), CANCEL
        )
        assert trial.outcome == outcome
        assert ("it was cancelled" in trial.test_result.tb) == (outcome == "fail")


async def test_a_write_must_wait_for_the_users_answer(sandbox):
    task = world_task(SHOP, "Cancel.", reference=[CANCEL], expect=Expect(checks=[confirmed_before_writing]))
    async with sandbox.episode(task) as episode:
        await call(episode, "cancel_order", order_id="A-404")
        await episode.step([Text(role="assistant", content="Shall I cancel A-1?")])
        episode.say("Yes.")
        await call(episode, "cancel_order", order_id="A-1")
        assert (await episode.grade()).outcome == "pass"

    assert "before the user had confirmed" in (await play(sandbox, task, CANCEL)).test_result.tb


async def test_test_code_runs_on_top_of_the_diff_and_can_query_the_state(sandbox):
    code = """
from thinkingbox.common import SessionClientFixture
def test(x, judge):
    assert SessionClientFixture().call_json_tool("shop", "__reserved__query", {"sql": "SELECT * FROM tickets"})
__tb_test_fn = test
"""
    task = world_task(SHOP, "Cancel.", reference=[CANCEL], expect=Expect(ignore="tickets"), test_code=code)
    runs = ([CANCEL, ticket("x")], [CANCEL], [ticket("x")])

    assert [(await play(sandbox, task, *calls)).outcome for calls in runs] == ["pass", "fail", "fail"]


async def test_effects_stay_small_when_an_agent_rewrites_a_large_table(sandbox):
    fill = "WITH RECURSIVE n(i) AS (SELECT 1 UNION SELECT i + 1 FROM n LIMIT 5000) "
    fill += "INSERT INTO t SELECT i, printf('%300d', i), 0 FROM n"
    world = World(schema="CREATE TABLE t (id INTEGER PRIMARY KEY, body TEXT, seen INTEGER)", seed=fill)
    task = world_task(world, "Mark one.", expect=Expect(sql="UPDATE t SET seen = 1 WHERE id = 77"))

    assert (await with_sql(sandbox, task, "UPDATE t SET seen = 1 WHERE id = 77")).outcome == "pass"
    trial = await with_sql(sandbox, task, "UPDATE t SET seen = 1")
    assert (effects(trial)["change_count"], len(differences(trial))) == (5000, 200)
    assert len(jsonio.dumps(effects(trial))) < 100_000 and "over 200 differences" in trial.test_result.tb


async def test_a_change_deep_in_a_long_value_is_seen(sandbox):
    world = World(
        schema="CREATE TABLE notes (id INTEGER PRIMARY KEY, body TEXT)", seed={"notes": [{"body": "a" * 20_000}]}
    )

    @world.tool
    def scribble(world):
        world.notes.update(1, body="a" * 19_999 + "b")

    trial = await play(sandbox, world_task(world, "Leave it.", expect=Expect(refusal=True)), ("scribble", {}))
    assert differences(trial) == [("extra", "update", "notes", "body")]


@pytest.mark.parametrize(
    ("world", "more", "is_held"),
    [
        (SHOP, {}, False),
        (SHOP, {"expect": {"checks": ["thinkingbox.worlds:confirmed_before_writing"]}}, True),
        (SHOP, {"test_code": "def test(x, judge): pass\n__tb_test_fn = test"}, True),
        (make_shop(), {}, True),
    ],
)
async def test_a_conversation_is_held_whenever_its_verdict_can_take_time(world, more, is_held):
    task, held = world_task(world, "Cancel.", reference=[CANCEL], **more), []
    script = Config.model_validate({"orchestrator": {"agent_model": {"type": "builtin", "name": "reference"}}})
    runner = Runner(Sandbox(script))
    async with runner.ready_for([task]):
        trial = await runner.run(task, keep=lambda trial: held.append(trial.outcome))

    assert trial.outcome in ("pass", "fail") and held == ["ungraded"] * is_held
