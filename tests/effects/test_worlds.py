"""A folder, a mailbox and a stub come with their world, and are graded with its database."""

import subprocess
import sys
import uuid
from datetime import UTC, datetime

import pytest

import thinkingbox as tb
from tests.effects.conftest import differences, expecting, found, request, send
from tests.resources.cache import Cache
from tests.worlds.conftest import call, play
from thinkingbox.analysis.diagnosis import describe, diagnose
from thinkingbox.resources.http import Reply
from thinkingbox.suite.faults import with_tool_faults
from thinkingbox.worlds import Faults, confirmed_before_writing

shop = tb.World(
    "shop",
    schema="CREATE TABLE refunds (id INTEGER PRIMARY KEY, amount INT, charge TEXT)",
    files=True,
    mail=True,
    http={"POST /v1/refunds/{id}": lambda request: {"id": f"re_{uuid.uuid4().hex}"}},
)


def addresses(world):
    return {"smtp_host": world.smtp_host, "smtp_port": world.smtp_port, "http_url": world.http_url}


@shop.tool
def refund(world, amount: int, quoting: int = 0):
    made = world.refunds.insert(amount=amount)
    number, at = quoting or made.id, addresses(world)
    _, paid = request(at, f"POST /v1/refunds/{number}", {"amount": amount, "at": datetime.now(UTC).isoformat()})
    world.refunds.update(made.id, charge=paid["id"])
    send(at, subject=f"Refund {number}", body=f"We paid {amount}. Your code is {uuid.uuid4()}.")
    (world.files_path / f"refund-{number}.txt").write_text(f"{amount} as {paid['id']}")


@shop.tool
def write_to(world, to: str):
    send(addresses(world), to=to)


def refunding(amount, **more):
    return "refund", {"amount": amount, **more}


async def test_keys_times_and_random_values_are_learnt_in_mails_paths_and_bodies(sandbox):
    task = tb.world_task(shop, "Refund 5 and 6.", reference=[refunding(5), refunding(6)])
    crossed = differences(await play(sandbox, task, refunding(5, quoting=2), refunding(6, quoting=1)))

    assert differences(await play(sandbox, task, refunding(5), refunding(6))) == []
    assert differences(await play(sandbox, task, refunding(6), refunding(5))) == []
    assert {table for _, table, _ in crossed} == {"@files", "@mail", "@http"}
    assert differences(await play(sandbox, task, refunding(5), refunding(7)))


async def test_a_check_reads_effects_and_knows_that_a_mail_is_a_write(sandbox):
    def paid_once(world):
        assert [row.body["amount"] for row in world["@http"].where(method="POST")] == [5]
        assert world["@mail"].count() == 1 and world["@files"].get("refund-1.txt").content.startswith("5 as")
        assert (world.files_path / "refund-1.txt").exists()

    task = tb.world_task(shop, "Refund.", expect=tb.Expect(calls=[refunding(5)], checks=[paid_once]))
    assert (await play(sandbox, task, refunding(5))).outcome == "pass"

    mail = "write_to", {"to": "ada@example.com"}
    task = tb.world_task(shop, "Write.", expect=tb.Expect(calls=[mail], checks=[confirmed_before_writing]))
    assert "called write_to before the user had confirmed" in (await play(sandbox, task, mail)).test_result.tb


async def test_the_references_calls_and_a_mail_of_the_agents_own_fail(sandbox):
    for is_first in (True, False):
        async with sandbox.episode(tb.world_task(shop, "Refund.", reference=[refunding(5)])) as episode:
            at = await episode.toolbox.addresses()
            is_first and send(at)
            await call(episode, "refund", amount=5)
            is_first or send(at)

            assert differences(await episode.grade()) == [("extra", "@mail", None)]


async def test_a_diagnosis_names_the_request(sandbox):
    diagnosis = diagnose(await play(sandbox, expecting(shop), refunding(5)))
    [paid] = [each for each in diagnosis.differences if each.table == "@http"]

    assert describe(paid).startswith("@http[method=POST, path=/v1/refunds/1]: a row was added")


async def test_included_and_neighbouring_worlds_share_one_of_each(sandbox):
    sms = tb.World("sms", http={"POST /sms": "OK"}, mail=True)
    changes = [tb.insert("@http", path="/sms"), tb.insert("@http", path="/v1/refunds/1"), tb.insert("@mail")]

    def act(at):
        request(at, "POST /sms"), request(at, "POST /v1/refunds/1"), send(at)

    for worlds in (tb.World(include=[shop, sms]), [sms, shop]):
        assert await found(sandbox, expecting(worlds, *changes), act) == []


async def test_a_tool_that_meets_a_transient_fault_has_sent_nothing(sandbox):
    faults = Faults(at=[{"tool": "refund", "kind": "transient"}, {"tool": "refund", "kind": "timeout", "call": 2}])
    async with sandbox.episode(tb.world_task(shop, "Refund.", reference=[refunding(5)], faults=faults)) as episode:
        assert "unavailable" in await call(episode, "refund", amount=5)
        assert "timed out" in await call(episode, "refund", amount=5)
        assert (await episode.grade()).outcome == "pass"


async def test_faults_by_chance_strike_tools_and_routes_but_not_a_route_within_a_tool(sandbox):
    async with sandbox.episode(with_tool_faults(expecting(shop), 1)) as episode:
        assert ["error" in await call(episode, "refund", amount=5) for _ in range(4)] == [True, False] * 2
        at, answers = await episode.toolbox.addresses(), []
        for _ in range(12):
            try:
                answers.append(request(at, "POST /v1/refunds/1")[0])
            except ConnectionError:
                answers.append("lost")

    assert set(answers[::2]) == {503, "lost"} and set(answers[1::2]) == {200}


@pytest.mark.parametrize("worlds", [[], [shop]])
async def test_the_tools_of_any_resource_meet_faults(sandbox, worlds):
    faults = Faults(at=[{"tool": "remember", "kind": "transient"}, {"tool": "remember", "kind": "timeout", "call": 2}])
    arguments = {"key": "colour", "value": "blue"}
    task = tb.world_task(
        worlds, "Blue.", resources={"cache": Cache}, reference=[("remember", arguments)], faults=faults
    )
    async with sandbox.episode(task) as episode:
        assert "unavailable" in await call(episode, "remember", key="other", value=1)
        assert "timed out" in await call(episode, "remember", **arguments)
        assert (await episode.grade()).outcome == "pass"


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"files": "nowhere"}, "nowhere, which does not exist"),
        ({"files": __file__}, "which is not a folder"),
        ({"files": ["a"]}, "Name one folder"),
        ({"files": ""}, "Name one folder"),
        ({"mail": "smtp://localhost"}, "`mail` is True or False"),
        ({"http": True}, "`http` maps routes to replies"),
        ({"http": {"/v1/refunds": {}}}, "Write a method and a path"),
        ({"http": {"GET /a": [Reply(), {}]}}, "Make each a Reply"),
        ({"http": {"POST /b": {}}}, "`faults` names no tool: 'POST /a'. Did you mean 'POST /b'"),
        ({"http": {"POST /a": {}}}, "no table '@mail'"),
        ({"http": {"POST /a": {}}, "mail": True}, "no column 'subjekt'. Did you mean 'subject'"),
    ],
)
def test_a_mistake_is_explained(options, words):
    faults = Faults(at=[{"tool": "POST /a", "kind": "timeout"}])
    try:
        told = str(
            tb.evaluate(lambda turn: "", expecting(tb.World(**options), tb.insert("@mail", subjekt="x"), faults=faults))
        )
    except tb.ThinkingBoxError as error:
        told = str(error)

    assert words in " ".join(told.split())


def test_each_is_in_the_worlds_fingerprint(tmp_path):
    def fingerprints():
        options = [{"files": tmp_path}, {"files": True}, {"mail": True}, {"http": {}}, {"http": {"GET /": 1}}]
        options += [{"http": {"GET /": Reply(1, status=201)}}, {"http": {"GET /": addresses}}, {}]
        return [tb.World(**each).fingerprint for each in options]

    (tmp_path / "a").write_text("1")
    first = fingerprints()
    (tmp_path / "a").write_text("2")

    assert len(set(first)) == len(first)
    assert [one == other for one, other in zip(first, fingerprints(), strict=True)] == [False, *[True] * 7]


def test_a_world_without_them_imports_none_of_them():
    script = """
import sys, thinkingbox as tb
tb.evaluate(lambda turn: "", tb.world_task(tb.World(schema="CREATE TABLE t (a)"), "No.", expect={"refusal": True}))
print([name for name in sys.modules if name.endswith(("aiosmtpd", "resources.effects", "resources.http"))])
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=100).stdout.strip() == b"[]"
