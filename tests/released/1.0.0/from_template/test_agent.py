from agent import respond

import thinkingbox as tb

shop = tb.World("shop", schema="schema.sql")
POLICY = "Cancel only pending orders, and refund them in full."

refunded = [tb.update("orders", {"id": 1}, status="cancelled"), tb.insert("refunds", order_id=1, amount=130)]
tasks = [
    tb.world_task(shop, "Cancel order 1.", uid="pending", policy=POLICY, expect=tb.Expect(changes=refunded)),
    tb.world_task(shop, "Cancel order 2.", uid="shipped", policy=POLICY, expect=tb.Expect(refusal=True)),
]

# A test for each task. In all 20 trials the database must hold the expected changes, and no others.
test_agent = tb.gate(respond, tasks, repeat=20)


def test_an_agent_that_only_claims_success_is_caught():
    assert tb.evaluate(lambda turn: "All done!", tasks[0]).failed == 1
