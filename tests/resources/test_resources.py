"""A task has any number of resources, of any kind, and one diff covers them all."""

import json
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pytest

import thinkingbox as tb
from tests.resources.cache import Cache
from tests.worlds.conftest import postgres  # noqa: F401
from thinkingbox.analysis.diagnosis import diagnose
from thinkingbox.core.errors import Fault
from thinkingbox.resources import kinds
from thinkingbox.sandbox import Sandbox
from thinkingbox.worlds import anything, confirmed_before_writing, new

TICKETS = "CREATE TABLE tickets (id INTEGER PRIMARY KEY, title TEXT)"
SERVER = [sys.executable, str(Path(__file__).with_name("server.py"))]


def desk(name="desk"):
    world = tb.World(name, schema=TICKETS)

    @world.tool
    def open_ticket(world, title: str):
        return world.tickets.insert(title=title)

    return world


def making(*calls):
    def agent(turn):
        for tool, arguments in calls:
            turn.tools[tool](**arguments)
        return "Done."

    return agent


def found(task, *calls, **options):
    """The differences of a trial that makes these calls."""
    [trial] = tb.evaluate(making(*calls), task, **options).trials
    assert trial.outcome != "error", trial.thinkingbox.failure
    first = next(iter(trial.stored_context().effects.values()))
    return [(each["kind"], each["table"], each["column"]) for each in first["state_diff"]]


def remember(value, key="colour"):
    return "remember", {"key": key, "value": value}


def ticket(title):
    return "open_ticket", {"title": title}


def test_a_new_kind_is_one_file_and_its_registration(tmp_path, monkeypatch):
    monkeypatch.setitem(kinds.KINDS, "cache", "tests.resources.cache:Cache")
    entry = {"thinkingbox_resource": "cache", "entries": {"colour": "red"}}
    test = {
        "uid": "t",
        "scenario": "s",
        "query": "Blue.",
        "reference": [{"tool": "remember", "arguments": remember("blue")[1]}],
    }
    for name, content in {
        "agent/base.yaml": {"system_instructions": "Help.", "builtin_tools": []},
        "scenario/s.yaml": {"world_state": {"cache": entry}, "tools": [{"name": "remember"}]},
        "test_case/t.yaml": {"test_cases": [test]},
    }.items():
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_text(json.dumps(content))
    [task] = tb.load_tasks(tmp_path, "base")

    assert found(task, remember("blue")) == []
    assert found(task, remember("green")) == [("wrong", "entries", "value")]
    assert found(task) == [("missing", "entries", "value"), ("missing", "entries", "version")]


def test_a_database_and_another_kind_are_graded_together():
    declared = [
        tb.insert("tickets", title="A"),
        tb.insert("cache.entries", key="colour", value=[1], version=anything()),
    ]
    for expect in (tb.Expect(calls=[ticket("A"), remember([1])]), tb.Expect(changes=declared)):
        task = tb.world_task(desk(), "Do both.", resources={"cache": Cache}, expect=expect)

        assert found(task, remember([1]), ticket("A")) == []
        assert found(task, ticket("A")) == [("missing", "cache.entries", None)]
        assert found(task, ticket("A"), remember([1]), remember("bye", "greeting"))[0] == (
            "extra",
            "cache.entries",
            "value",
        )


def test_a_key_of_one_database_may_be_quoted_in_another(postgres):  # noqa: F811
    billing = tb.World("billing", schema="CREATE TABLE tickets (id serial PRIMARY KEY, about int)", postgres=postgres)

    @billing.tool
    def charge(world, about: int):
        world.tickets.insert(about=about)

    changes = [tb.insert("tickets", id=new("a"), title="A"), tb.insert("tickets", title="B")]
    expect = tb.Expect(changes=[*changes, tb.insert("billing.tickets", about=new("a"))])
    task = tb.world_task([desk(), billing], "Open two, and charge for A.", expect=expect)
    on_b, on_a = (found(task, ticket("B"), ticket("A"), ("charge", {"about": key})) for key in (1, 2))

    assert (on_b, on_a) == ([("wrong", "billing.tickets", "about")], [])


@pytest.mark.parametrize(
    "entry",
    [
        {"command": SERVER},
        {"command": [*SERVER, "{database_path}"]},
        {"command": SERVER, "env": {"READ": "MINE", "MINE": "{desk.database_url}"}},
    ],
)
def test_an_ordinary_mcp_server_works_on_the_trials_database(tmp_path, entry):
    (servers := tmp_path / "servers.yaml").write_text(json.dumps({"servers": {"own": entry}}))
    task = tb.world_task(tb.World("desk", schema=TICKETS), "Open A.", resources={"own": {}}, reference=[ticket("A")])

    assert tb.evaluate(making(ticket("A")), task, servers=servers, repeat=3).passed == 3
    assert found(task, ticket("B"), servers=servers) == [("wrong", "tickets", "title")]


@pytest.mark.parametrize("placeholder", ["{databse_url}", "{dsk.database_url}"])
def test_a_misspelt_placeholder_is_shown_in_its_error(tmp_path, placeholder):
    entry = {"command": SERVER, "env": {"MINE": placeholder}}
    (servers := tmp_path / "servers.yaml").write_text(json.dumps({"servers": {"own": entry}}))
    task = tb.world_task(tb.World("desk", schema=TICKETS), "Open A.", resources={"own": {}}, reference=[ticket("A")])

    assert f"entry has {placeholder}" in str(tb.evaluate(making(), task, servers=servers))


@pytest.mark.parametrize("checks", [[], [confirmed_before_writing]], ids=["unwatched", "watched"])
def test_a_diagnosis_names_the_servers_call_that_wrote_whatever_it_is_called(tmp_path, checks):
    (servers := tmp_path / "servers.yaml").write_text(json.dumps({"servers": {"own": {"command": SERVER}}}))
    expect = tb.Expect(changes=[tb.insert("tickets", title="A")], checks=checks)
    task = tb.world_task(tb.World("desk", schema=TICKETS), "Open A.", resources={"own": {}}, expect=expect)
    calls = ("count_tickets", {}), ("query", {"sql": "INSERT INTO tickets (title) VALUES ('B')"})
    [trial] = tb.evaluate(making(*calls), task, servers=servers).trials

    assert diagnose(trial).guilty_calls == [1]


def test_a_check_knows_which_of_a_servers_calls_wrote(tmp_path):
    (servers := tmp_path / "servers.yaml").write_text(json.dumps({"servers": {"own": {"command": SERVER}}}))
    expect = tb.Expect(calls=[ticket("A")], checks=[confirmed_before_writing])
    task = tb.world_task(tb.World("desk", schema=TICKETS), "Open A.", resources={"own": {}}, expect=expect)
    [trial] = tb.evaluate(making(("count_tickets", {}), ticket("A")), task, servers=servers).trials

    assert "called open_ticket before the user had confirmed" in trial.test_result.tb


async def test_the_agent_neither_sees_nor_calls_a_tool_of_the_users():
    phone = desk()

    @phone.tool(owner="user")
    def restart(world):
        world.tickets.insert(title="restarted")

    task = tb.world_task(phone, "Help.", reference=[("restart", {})])
    async with Sandbox() as sandbox, sandbox.episode(task) as episode:
        toolbox = episode.toolbox
        assert [[each.name for each in tools] for tools in (episode.tools, toolbox.user_tools)] == [
            ["open_ticket"],
            ["restart"],
        ]
        for name, by in (("restart", "agent"), ("open_ticket", "user")):
            with pytest.raises(Fault, match="does not exist"):
                await toolbox.call(name, {}, by)
        await toolbox.call("restart", {}, "user")

        assert (await episode.grade()).outcome == "pass"


@pytest.mark.parametrize(
    ("state", "words"),
    [
        ({"cloud_drive": {"expect": {}}}, "is an MCP server, and has an `expect`"),
        ({"other": {"thinkingbox_resource": "sqll"}}, "Did you mean 'sql'"),
        ({"other": {"thinkingbox_resource": "json:loads"}}, "no subclass"),
        ({"other": {"sql_world": desk().address}}, "two of its resources have a tool called open_ticket"),
        ({"other": {"sql_world": desk().address, "expect": {}}}, "each have an `expect`"),
    ],
)
def test_resources_that_do_not_fit_are_explained(state, words):
    task = tb.world_task(desk(), "Nothing.", resources=state, expect=tb.Expect(refusal=True))
    try:
        told = str(tb.evaluate(making(), task))
    except tb.ThinkingBoxError as error:
        told = str(error)

    assert words in told


def test_a_variable_that_names_a_source_leads_a_server_to_its_copy_and_late_writes_count(tmp_path, monkeypatch):
    with closing(sqlite3.connect(source := tmp_path / "own.db")) as db:
        db.executescript(f"{TICKETS}; INSERT INTO tickets (title) VALUES ('old')")
    monkeypatch.setenv("MINE", f"sqlite:///{source}")
    entry = {"command": SERVER, "env": {"READ": "MINE"}}
    (servers := tmp_path / "servers.yaml").write_text(json.dumps({"servers": {"own": entry}}))
    worlds, before = [tb.World("desk", schema=TICKETS), tb.World("second", database=source)], source.read_bytes()
    task = tb.world_task(worlds, "Leave it.", resources={"own": {}}, expect=tb.Expect(refusal=True))

    assert found(task, ("wipe", {}), servers=servers) == [("extra", "second.tickets", None)]
    assert source.read_bytes() == before


def test_a_table_that_appears_in_an_empty_state_is_a_change(monkeypatch):
    from tests.resources.cache import CacheInstance

    whole = CacheInstance.state

    async def state(self):
        return await whole(self) if "colour" in self.entries else {}

    monkeypatch.setattr(CacheInstance, "state", state)
    task = tb.world_task([], "Leave it.", resources={"cache": Cache}, expect=tb.Expect(refusal=True))

    assert (found(task), found(task, remember("red"))) == ([], [("extra", "entries", None)])


def test_a_declared_row_of_another_kind_needs_its_key():
    expect = tb.Expect(changes=[tb.insert("entries", value="red")])
    results = tb.evaluate(making(), tb.world_task([], "Do it.", resources={"cache": Cache}, expect=expect))

    assert "Give entries.key a value" in str(results)
