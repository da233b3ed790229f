import asyncio
import json
import sys

import pytest

from tests.tools.support import PLAIN, eventually, host_of, is_running, trial, write_server
from thinkingbox.core.errors import Fault
from thinkingbox.core.secrets import protect
from thinkingbox.core.toolbox import SERVER_TOOL
from thinkingbox.resources.mcp.host import LocalHost
from thinkingbox.resources.mcp.servers import ProcessServer, Servers


def text(words):
    return {"type": "text", "text": words}


@pytest.fixture
async def host():
    async with host_of() as host:
        yield host


async def test_only_chosen_tools_are_shown_in_the_servers_order_across_pages(host):
    async with trial(host, "die", "note", "large") as box:
        assert [tool.name for tool in box.tools] == ["note", "large", "die"]
        with pytest.raises(Fault, match="Tool secret does not exist"):
            await box.call("secret", {})
        target = {"server_name": "s", "tool_name": "secret", "arguments": {}}
        assert await box.call(SERVER_TOOL, target) == "the golden answer"


async def test_the_last_server_to_offer_a_name_answers_it():
    entry = ProcessServer(command=PLAIN)
    async with (
        LocalHost(Servers({"a": entry, "b": entry})) as host,
        host.open({"b": {"secret": "b"}, "a": {"secret": "a"}}, ["secret"]) as box,
    ):
        assert await box.call("secret", {}) == "a"


async def test_every_shape_of_result_becomes_text(host):
    image = {"type": "image", "data": "AAAA", "mimeType": "image/png"}
    link = {"type": "resource_link", "uri": "bills://7", "name": "Bill", "mimeType": "application/pdf"}

    def holding(**resource):
        return {"result": {"content": [{"type": "resource", "resource": {"uri": "bills://7", **resource}}]}}

    shapes = [
        ({"result": {"content": [link]}}, "[resource_link: bills://7, Bill, application/pdf]"),
        (holding(blob="AAAA", mimeType="image/png"), "[resource: bills://7, image/png]"),
        (holding(text="Ten euros."), "[resource: bills://7]\nTen euros."),
        (holding(text='{"euros": 10}'), '{"euros": 10}'),
        ({"result": {"content": [image], "structuredContent": {"a": 1}}}, '[image: image/png]\n{"a": 1}'),
        ({"result": {"content": []}}, ""),
        ({"result": {"content": [], "structuredContent": {"a": 1}}}, '{"a": 1}'),
        ({"result": {"content": [text(" one\n")]}}, " one\n"),
        ({"result": {"content": [text("one"), text("two")]}}, "one\ntwo"),
        ({"result": {"content": [image, text("a cat")]}}, "[image: image/png]\na cat"),
        ({"result": {"content": [text("no stock")], "isError": True}}, "no stock"),
        ({"error": {"code": -32602, "message": "count must be a number"}}, "count must be a number"),
    ]
    async with trial(host, "raw") as box:
        assert [await box.call("raw", answer) for answer, _ in shapes] == [said for _, said in shapes]


@pytest.mark.parametrize("answer", [{"result": 7}, {"result": {"content": "x"}}, {"error": {"code": -32603}}])
async def test_a_broken_answer_is_the_servers_fault_and_teardown_still_runs(host, answer, tmp_path):
    async with trial(host, "raw", config={"journal": str(tmp_path / "journal")}) as box:
        with pytest.raises(Fault, match="Server s") as caught:
            await box.call("raw", answer)
    assert caught.value.party == "tool_server"
    assert (tmp_path / "journal").read_text().endswith("teardown\n")


async def test_noise_and_large_messages_do_not_hang_a_call(host):
    async with trial(host, "noisy", "large", "echo") as box:
        assert await box.call("noisy", {}) == "heard"
        assert await box.call("large", {"size": 3_000_000}) == "é" * 3_000_000
        assert await box.call("echo", {"value": "x" * 3_000_000}) == "x" * 3_000_000


async def test_a_servers_own_requests_are_answered(host):
    async with trial(host, "ask_back") as box:
        ping, sampling = json.loads(await box.call("ask_back", {}))
    assert (ping["result"], sampling["error"]["code"]) == ({}, -32601)


async def test_a_server_that_dies_in_a_call_is_named_with_its_status_and_last_words():
    protect("hunter2-hunter2")
    async with host_of(env={"TOKEN": "hunter2-hunter2"}) as host:
        async with trial(host, "die") as box:
            with pytest.raises(Fault, match=r"(?s)Server s exited with status 3.*out of ink \*\*\*"):
                await box.call("die", {"words": "out of ink"})
            with pytest.raises(Fault, match="status 3"):
                await box.effects()
        async with trial(host, "echo") as box:
            assert await box.call("echo", {"value": "fine"}) == "fine"


@pytest.mark.parametrize(
    ("top", "said"),
    [("import no_such_module", "status 1.*No module named 'no_such_module'"), ("raise SystemExit(4)", "status 4")],
)
async def test_a_server_that_cannot_start_says_why(tmp_path, top, said):
    async with host_of(write_server(tmp_path, top)) as host:
        with pytest.raises(Fault, match=f"(?s)Server s exited with {said}"):
            await host.prepare(["s"])


@pytest.mark.parametrize(
    ("entry", "said"),
    [
        ({"command": ["no-such-program"]}, "Cannot run no-such-program"),
        ({"command": ["/no/such/python", "server.py"]}, "/no/such/python"),
        ({"command": [sys.executable, "server.py"], "cwd": "/no/such/folder"}, "/no/such/folder"),
    ],
)
async def test_a_command_that_cannot_run_is_named(entry, said):
    async with host_of(**entry) as host:
        with pytest.raises(Fault, match=said):
            await host.prepare(["s"])


async def test_init_gives_its_result_and_the_session_id(host, tmp_path):
    config = {"init": {"status": "ok", "rows": 2}, "journal": str(tmp_path / "journal")}
    async with trial(host, config=config, session_id="abc") as box:
        assert box.init_result == {"s": {"rows": 2}}
    assert (tmp_path / "journal").read_text() == "init abc\nteardown\n"


async def test_a_rejected_init_fails_the_trial_and_is_torn_down(host, tmp_path):
    for reply in ({"rows": 2}, {"status": "error"}, "not json", []):
        with pytest.raises(Fault, match="Error calling s init"):
            async with trial(host, config={"init": reply, "journal": str(tmp_path / "journal")}):
                pass
    assert (tmp_path / "journal").read_text().count("teardown") == 4


async def test_state_that_could_not_be_read_is_never_an_empty_state(host):
    failures = [
        {"effects": {"status": "error"}},
        {"effects": {"error": "the database is locked"}},
        {"effects": {"status": "Failed", "error": "locked"}},
        {"effects": {"success": False, "message": "locked"}},
        {"effects": "Error: the database is locked"},
        {"raw_effects": {"result": {"content": [text("{}")], "isError": True}}},
        {"raw_effects": {"error": {"code": -32603, "message": "boom"}}},
        {"raw_effects": {"error": {"code": -32602, "message": "boom"}}},
    ]
    for config in failures:
        async with trial(host, config=config) as box:
            with pytest.raises(Fault) as caught:
                await box.effects()
            assert caught.value.party == "tool_server"


async def test_a_write_that_times_out_is_sent_once_and_its_late_reply_is_passed_over(host, tmp_path):
    async with trial(host, "note", "echo", timeout=1) as box:
        with pytest.raises(Fault, match="timed out"):
            await box.call("note", {"text": "refund", "until": str(tmp_path / "go")})
        (tmp_path / "go").touch()
        assert await box.call("echo", {"value": "next"}) == "next"
        assert await box.effects() == {"s": {"notes": ["refund"]}}


async def test_json_output_wraps_only_what_is_not_json_and_calls_are_recorded(host):
    async with trial(host, "echo", always_json_output=True, geteffects_proxy_info=True) as box:
        said = [await box.call("echo", {"value": value}) for value in ("plain", "[1,2]")]
        calls = (await box.effects())["__reserved__proxy_info"]["tool_calls"]
    assert said == ['{"result": "plain"}', "[1,2]"] == [call["response"] for call in calls]


@pytest.mark.parametrize("isolation", ["warm", "cold"])
async def test_a_server_cannot_allocate_past_the_memory_limit(isolation):
    async with host_of(memory_mb=200, isolation=isolation) as host, trial(host, "hoard") as box:
        assert await box.call("hoard", {"mb": 10}) == str(10 << 20)
        with pytest.raises(Fault, match="MemoryError"):
            await box.call("hoard", {"mb": 300})


async def test_a_server_that_speaks_only_the_stateless_revision_works():
    async with host_of([*PLAIN, "--stateless"]) as host, trial(host, "note") as box:
        await box.call("note", {"text": "kept"})
        assert await box.effects() == {"s": {"notes": ["kept"]}}


async def test_cancelling_a_trial_in_a_call_stops_its_server(host, tmp_path):
    journal, pids = tmp_path / "journal", []

    async def work():
        async with trial(host, "note", "pid", config={"journal": str(journal)}) as box:
            pids.append(int(await box.call("pid", {})))
            await box.call("note", {"text": "stuck", "until": str(tmp_path / "never")})

    task = asyncio.create_task(work())
    await eventually(lambda: journal.exists() and "stuck" in journal.read_text())
    task.cancel()
    await asyncio.wait([task])
    assert not is_running(pids[0])
