from agent import respond

import thinkingbox as tb

# Each trial gets a private copy. The source is never written.
world = tb.World("db", database="../shop.db")

tasks = [
    tb.world_task(
        world,
        "In orders, set status to 'Updated' where id is 1.",
        uid="first",
        expect=tb.Expect(changes=[tb.update("orders", {"id": 1}, status="Updated")]),
    ),
]

# A test for each task. In all 20 trials the database must hold the expected changes, and no others.
test_agent = tb.gate(respond, tasks, repeat=20)


def test_an_agent_that_only_claims_success_is_caught():
    assert tb.evaluate(lambda turn: "All done!", tasks[0]).failed == 1
