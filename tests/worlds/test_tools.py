import asyncio
import json
import threading
from datetime import UTC, datetime
from decimal import Decimal

import pytest

from tests.worlds.conftest import call, effects
from tests.worlds.shop import make_shop
from thinkingbox.config import Config
from thinkingbox.core.errors import Fault, InputError
from thinkingbox.resources.faults import Faults
from thinkingbox.resources.sql.errors import Refusal
from thinkingbox.resources.sql.session import Session
from thinkingbox.resources.sql.world import World
from thinkingbox.sandbox import Sandbox
from thinkingbox.worlds.world import world_task


async def test_refusals_bad_arguments_and_broken_constraints_go_to_the_agent_and_change_nothing(sandbox, shop):
    async with sandbox.episode(world_task(shop, "Help.")) as episode:
        for name, arguments, words in [
            ("cancel_order", {"order_id": "A-2"}, "only pending orders"),
            ("cancel_order", {"order_id": "x'; DROP TABLE orders; --"}, "not found"),
            ("cancel_order", {"order": "A-1"}, "order_id: field required"),
            ("refund", {"order_id": "A-1", "amount": "lots"}, "amount"),
            ("refund", {"order_id": "A-1", "amount": "NaN"}, "amount"),
            ("refund", {"order_id": "A-1", "amount": -5}, "constraint"),
            ("refund", {"order_id": "A-404", "amount": 5}, "foreign key"),
            ("open_ticket", {"summary": "\ud800"}, ""),
        ]:
            assert words in json.loads(await call(episode, name, **arguments))["error"].lower()

        assert (await episode.context()).effects["shop"]["changes"] == []


async def test_the_clock_and_ids_are_the_same_in_every_trial(sandbox, shop):
    task = world_task(
        shop, "Help.", now="2027-03-01T10:00:00+01:00", rows={"tickets": [{"id": "T-041", "summary": ""}]}
    )
    for _ in range(2):
        async with sandbox.episode(task) as episode:
            made = json.loads(await call(episode, "refund", order_id="A-1", amount=12.5))
            ticket = json.loads(await call(episode, "open_ticket", summary="Late"))

        assert made == {
            "id": 2,
            "order_id": "A-1",
            "amount": 12.5,
            "reason": None,
            "created_at": "2027-03-01T09:00:00Z",
        }
        assert ticket["id"] == "T-042"


def test_tables_give_the_same_python_values_on_both_engines(shop):
    with Session.scratch(shop) as session, session.transaction() as world:
        assert world.customers.get("C-1") == {"id": "C-1", "name": "Ada", "vip": True, "prefs": {"quiet": True}}
        assert world.orders.get("A-2").total == Decimal("19.99")
        assert world.refunds.get(1).created_at == datetime(2025, 1, 1, tzinfo=UTC)
        assert [row.id for row in world.orders.where(status=["pending", "shipped"], cancelled_at=None)] == [
            "A-1",
            "A-2",
        ]
        assert (world.orders.count(status=[]), world.orders.find("none"), world.customers.count(vip=True)) == (
            0,
            None,
            1,
        )
        assert world.sql("SELECT id, '?' AS mark FROM orders WHERE total > ?", Decimal(20)) == [
            {"id": "A-1", "mark": "?"}
        ]
        assert world.customers.update("C-1", prefs=[1, "7"]).prefs == [1, "7"]
        assert world.customers.update("C-1", prefs="7").prefs == "7"
        with pytest.raises(Refusal):
            world.orders.delete("A-2")
        world.refunds.delete(1)
        assert world.refunds.insert(order_id="A-1", amount=1).id == 2


async def test_a_bug_in_a_tool_is_the_tool_servers_fault(sandbox):
    world = make_shop()

    @world.tool
    def broken(world):
        return world.orders.get("A-1").totl

    async with sandbox.episode(world_task(world, "Help.")) as episode:
        with pytest.raises(Fault, match=r"no column 'totl'.*test_tools.py:\d+") as raised:
            await call(episode, "broken")
    assert raised.value.party == "tool_server"


async def test_a_hanging_tool_times_out_and_stalls_no_other_trial(any_server):
    world, entered, release = make_shop(any_server), threading.Event(), threading.Event()

    @world.tool
    def hang(world):
        world.audit.insert(note="late")
        entered.set()
        release.wait(60)

    task = world_task(world, "Help.")
    async with Sandbox(Config(limits={"tool_seconds": 1})) as hasty, Sandbox() as patient:
        async with hasty.episode(task) as stuck, patient.episode(task) as other:
            hanging = asyncio.create_task(call(stuck, "hang"))
            await asyncio.to_thread(entered.wait, 60)
            assert "A-1" in await call(other, "get_order", order_id="A-1")
            with pytest.raises(Fault, match="hang .* timed out after 1 seconds"):
                await hanging
            with pytest.raises(Fault, match="never finished"):
                await stuck.grade()
        release.set()


async def test_worlds_share_tables_and_tools_and_tools_may_be_async(sandbox):
    ticketing = World(
        "ticketing", schema="CREATE TABLE tickets (id TEXT PRIMARY KEY, json TEXT)", ids={"tickets": "uuid"}
    )

    @ticketing.tool
    async def file_ticket(world, json: str):
        return world.tickets.insert(json=json).id

    hotel = World("hotel", schema="CREATE TABLE rooms (number INTEGER)", include=[ticketing, ticketing], quick=True)
    ids = []
    for _ in range(2):
        async with sandbox.episode(world_task(hotel, "Help.")) as episode:
            ids += [await call(episode, "file_ticket", json="a"), await call(episode, "file_ticket", json="b")]
    assert ids[:2] == ids[2:] and len(set(ids)) == 2 and len(ids[0]) == 36


async def test_an_agent_reaches_no_hidden_or_reserved_tool(sandbox):
    task = world_task(make_shop(), "Help.", tools=["get_order"], reference=[("cancel_order", {"order_id": "A-1"})])
    async with sandbox.episode(task) as episode:
        for name in ("cancel_order", "__reserved__geteffects", "__reserved__query", "__reserved__server_tool"):
            assert "does not exist" in await call(episode, name)
        assert episode.toolbox.init_result == {"shop": {}}


def test_a_tool_that_does_not_take_the_world_is_refused():
    with pytest.raises(InputError, match="must take `world` first"):

        @World().tool
        def cancel(order_id: str): ...


async def test_planned_faults_lose_a_call_hide_a_result_and_commit_a_write(sandbox, shop):
    planned = [("get_order", "empty", 1), ("refund", "transient", 1), ("refund", "timeout", 2)]
    faults = Faults(at=[{"tool": tool, "kind": kind, "call": number} for tool, kind, number in planned])
    refund = {"order_id": "A-1", "amount": 5}
    async with sandbox.episode(world_task(shop, "Help.", reference=[("refund", refund)], faults=faults)) as episode:
        assert await call(episode, "get_order", order_id="A-1") == "{}"
        assert "unavailable" in await call(episode, "refund", **refund)
        assert "timed out" in await call(episode, "refund", **refund)
        trial = await episode.grade()
        assert trial.outcome == "pass"
        assert [each["fault"] for each in effects(trial)["calls"]] == ["empty", "transient", "timeout"]

        await call(episode, "refund", **refund)
        assert (await episode.grade()).outcome == "fail"


async def test_seeded_faults_repeat_and_never_strike_twice_running(sandbox):
    task, runs = world_task(make_shop(), "Help.", faults=Faults(rate=0.6, seed=3)), []
    for _ in range(2):
        async with sandbox.episode(task) as episode:
            runs.append(
                "".join(["." if "A-1" in await call(episode, "get_order", order_id="A-1") else "x" for _ in range(20)])
            )
    assert runs[0] == runs[1] and "x" in runs[0] and "xx" not in runs[0]


async def test_an_answer_past_the_limit_is_the_tools_fault(sandbox, monkeypatch):
    monkeypatch.setattr("thinkingbox.resources.sql.session.LONGEST_ANSWER", 50)
    async with sandbox.episode(world_task(make_shop(), "Look.", expect={"refusal": True})) as episode:
        with pytest.raises(Fault, match="get_order returned over"):
            await episode.toolbox.call("get_order", {"order_id": "A-1"})
