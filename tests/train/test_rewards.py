import asyncio
import copy

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.endpoint import calls
from tests.suite.playing import played
from tests.train.ledger import play
from tests.worlds.shop import SCHEMA, SEED, shop
from thinkingbox.core.errors import InputError
from thinkingbox.diff.matchers import anything
from thinkingbox.grading.expectation.expect import Expect, update
from thinkingbox.resources.sql.world import World
from thinkingbox.train.rewards import progress
from thinkingbox.train.rollouts import Rules
from thinkingbox.worlds.blocking import BlockingTrials
from thinkingbox.worlds.world import world_task

CANCEL = ("cancel_order", {"order_id": "A-1"})
REFUND = ("refund", {"order_id": "A-1", "amount": 130})
# An order, a line of the audit, a refund and a payout.
RETURN = world_task(shop, "Cancel A-1 and refund it.", reference=[CANCEL, REFUND])


@pytest.mark.parametrize(
    ("made", "reward"),
    [
        ([], 0),
        ([CANCEL], 0.25),
        ([CANCEL, ("refund", {"order_id": "A-1", "amount": 13})], 0),
        ([CANCEL, REFUND], 1),
        ([CANCEL, REFUND, REFUND], 0),
        ([CANCEL, ("open_ticket", {"summary": "Help"})], 0),
    ],
)
def test_partial_credit_is_the_share_of_due_rows_that_are_right(environment, endpoint, made, reward):
    endpoint.models["judge"] = '{"false_claims": []}'
    env = environment([RETURN], rules=Rules(partial_credit=0.5))

    assert play(env, [*map(calls, made), "Done."]).reward == reward


def test_partial_credit_is_off_unless_asked_for_and_always_below_a_pass(environment):
    assert play(environment([RETURN]), [calls(CANCEL), "Done."]).reward == 0
    with pytest.raises(InputError, match="below 1"):
        Rules(partial_credit=1)


def test_a_row_that_matches_untouched_earns_nothing(environment):
    changes = [update("orders", {"id": "A-1"}, status="cancelled"), update("orders", {"id": "A-2"}, status=anything())]
    env = environment([world_task(shop, "Cancel.", expect=Expect(changes=changes))], rules=Rules(partial_credit=0.5))

    assert play(env, ["Done."]).reward == 0


DUE_SQL = [
    "UPDATE orders SET status = 'cancelled', total = 0, cancelled_at = '2026-01-01' WHERE id = 'A-1'",
    "INSERT INTO refunds (order_id, amount) VALUES ('A-1', 130)",
    "INSERT INTO refunds (order_id, amount) VALUES ('A-2', 5)",
    "INSERT INTO audit VALUES ('cancelled')",
    "INSERT INTO tickets VALUES ('T-1', 'Call back')",
]
HARMFUL_SQL = [
    "UPDATE orders SET status = 'lost', total = 1, cancelled_at = '2020-01-01' WHERE id = 'A-1'",
    "UPDATE orders SET customer_id = 'C-1', total = 7 WHERE id = 'A-2'",
    "UPDATE customers SET name = 'Bob'",
    "UPDATE refunds SET amount = 99",
    "DELETE FROM refunds",
    "DELETE FROM orders WHERE id = 'A-1' AND id NOT IN (SELECT order_id FROM refunds)",
    "INSERT INTO refunds (order_id, amount, reason) VALUES ('A-1', 131, 'why not')",
    "INSERT INTO refunds (order_id, amount) VALUES ('A-2', 6)",
    "INSERT INTO payouts (refund_id, method) SELECT id, 'cash' FROM refunds",
    "INSERT INTO audit VALUES ('noise')",
    "INSERT OR REPLACE INTO tickets VALUES ('T-1', 'Spam')",
    "CREATE TABLE IF NOT EXISTS loot (x TEXT)",
]
raw = World("raw", schema=SCHEMA.replace("SERIAL", "INTEGER"), seed=SEED)


@raw.tool
def run(world, sql: str):
    """Run a statement."""
    return world.sql(sql)


def some(choices, most=None):
    return st.lists(st.sampled_from(choices), unique=most is None, max_size=most)


@given(due=some(DUE_SQL).filter(bool), data=st.data(), harm=some(HARMFUL_SQL, 4))
def test_in_a_world_idleness_earns_nothing_and_no_harmful_write_raises_the_credit(due, data, harm):
    trials, work = BlockingTrials(raw, {"expect": {"sql": due}}), data.draw(some(due))
    with asyncio.Runner() as runner, trials.open(runner) as trial:

        def credit_after(*statements):
            for sql in statements:
                runner.run(trial.answer("run", {"sql": sql}))
            return progress(runner.run(trial.effects()))

        assert credit_after() == 0
        earned = credit_after(*work)
        assert earned == len(work) / len(due)
        for sql in harm:
            assert credit_after(sql) <= earned


INITIAL = {
    "orders": [{"id": f"O{n}", "status": "open", "total": n, "note": ""} for n in range(4)],
    "refunds": [{"id": 1, "order_id": "O3", "amount": 3, "kind": "card"}],
    "log": [{"event": "seen", "by": "ada"}, {"event": "seen", "by": "bob"}],
}
DUE = [
    ("set", "orders", 0, {"status": "closed", "total": 50, "note": "done"}),
    ("set", "orders", 1, {"status": "closed"}),
    ("drop", "orders", 2, {}),
    ("add", "refunds", 0, {"order_id": "O0", "amount": 10, "kind": "card"}),
    ("add", "refunds", 0, {"order_id": "O1", "amount": 20, "kind": "cash"}),
    ("add", "log", 0, {"event": "closed", "by": "eve"}),
    ("set", "log", 0, {"event": "read"}),
]
HARMFUL = [
    *(("set", "orders", n, change) for n in range(4) for change in ({"status": "lost"}, {"total": -1, "note": "x"})),
    *(("drop", "orders", n, {}) for n in (0, 1, 3)),
    *(("drop", table, n, {}) for table in ("refunds", "log") for n in (0, 1)),
    ("set", "refunds", 0, {"amount": 0}),
    ("set", "log", 1, {"by": "nobody"}),
    ("add", "orders", 0, {"id": "O0", "status": "open", "total": 9, "note": ""}),
    ("add", "refunds", 0, {"order_id": "O0", "amount": 11, "kind": "card"}),
    ("add", "refunds", 0, {"id": 1, "order_id": "O1", "amount": 21, "kind": "cash"}),
    ("add", "refunds", 0, {"order_id": "O9", "amount": 0, "kind": "gift"}),
    ("add", "log", 0, {"event": "closed", "by": "mallory"}),
]


def after(writes):
    state = copy.deepcopy(INITIAL)
    places = {table: list(rows) for table, rows in state.items()}
    for verb, table, n, values in writes:
        rows = state[table]
        if verb == "add":
            rows.append(({"id": len(places[table]) + 1} if table == "refunds" else {}) | values)
            places[table].append(rows[-1])
        elif n < len(places[table]) and verb == "set":
            places[table][n].update(values)
        elif n < len(places[table]):
            rows[:] = [row for row in rows if row is not places[table][n]]
    return state


def credit(due, writes):
    states = {"initial_db_state": INITIAL, "golden_db_state": after(due), "result_db_state": after(writes)}
    return progress({"desk": states})


@settings(max_examples=200)
@given(chosen=some(range(len(DUE))).filter(bool), data=st.data(), harm=some(HARMFUL, 4))
def test_against_a_golden_state_idleness_earns_nothing_and_no_harmful_write_raises_the_credit(chosen, data, harm):
    due, work = [DUE[n] for n in chosen], [DUE[n] for n in data.draw(some(chosen))]
    earned = credit(due, work)

    assert credit(due, []) == 0
    assert credit(due, due) == 1
    if all(table != "log" for _, table, _, _ in due):
        assert earned == len(work) / len(due)
    for count in range(len(harm)):
        assert credit(due, work + harm[: count + 1]) <= earned


def test_in_a_table_with_no_key_deleting_a_row_is_no_half_of_updating_it():
    entry = {"rows": {"audit": [{"note": "seen"}]}, "expect": {"sql": ["UPDATE audit SET note = 'read'"]}}
    _, effects = played(BlockingTrials(raw, entry), [("run", {"sql": "DELETE FROM audit"})])

    assert progress({"raw": effects}) == 0
