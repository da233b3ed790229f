import json
import sys
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters

from thinkingbox.files.yaml import dump_yaml

REFERENCE = [
    {"tool": "cancel_order", "arguments": {"order_id": "A-9"}},
    {"tool": "refund", "arguments": {"order_id": "A-9", "amount": 20}},
]
ROWS = {"orders": [{"id": "A-9", "customer_id": "C-1", "total": 20}]}
# A user's file cannot import from the tests.
ON_SQLITE = "def on(server, schema): return {'schema': schema.replace('SERIAL', 'INTEGER')}"
SHOP = Path(__file__).with_name("shop.py").read_text().replace("from tests.worlds.engines import on", ON_SQLITE)
OWN_WORLD = """
from shop import shop
from thinkingbox.resources.sql.world import World

world = World("shop", include=[shop], schema="notes.sql", seed="notes.csv")
"""


def write_dataset(root, world, **test):
    files = {
        "agent/plain.yaml": {"system_instructions": "Help.", "builtin_tools": []},
        "scenario/shop.yaml": {"world_state": {"shop": world}, "tools": [{"name": "cancel_order"}, {"name": "refund"}]},
        "test_case/orders.yaml": {
            "test_cases": [
                {"uid": "cancel", "scenario": "shop", "query": "Cancel A-9.", "reference": REFERENCE}
                | {"init": {"shop": {"rows": ROWS}}}
                | test
            ]
        },
    }
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(dump_yaml(content))
    (root / "shop.py").write_text(SHOP)


@pytest.fixture
def infer(tb, tmp_path):
    def run(model, *more, code=0):
        output = tmp_path / f"{model}.jsonl"
        tests = ["-d", "data", "-a", "plain", "--inputs", "data/test_case"]
        done = tb("infer", *tests, "--model", f"builtin:{model}", "-o", output, *more, code=code)
        return done if code else [json.loads(line) for line in output.read_text().splitlines()]

    return run


def test_a_dataset_of_world_tasks_needs_no_servers_file_and_no_test_code(tb, infer, tmp_path):
    write_dataset(tmp_path / "data", {"sql_world": "shop.py:shop"})

    [first] = infer("reference")
    resumed = infer("reference", "-r", 2, "--resume")
    [idle] = infer("idle")

    assert resumed[0]["thinkingbox"]["id"] == first["thinkingbox"]["id"]
    assert [trial["test_result"]["result"] for trial in [*resumed, idle]] == [True, True, False]
    assert "missing update" in tb("pp", "idle.jsonl").stdout
    tb("check", "-d", "data", "-a", "plain", "--inputs", "data/test_case")


def test_resuming_is_refused_after_an_edit_to_a_worlds_file_but_not_after_a_move(infer, tmp_path):
    write_dataset(tmp_path / "data", {"sql_world": "mine/world.py:world"})
    files = {"world.py": OWN_WORLD, "notes.sql": "CREATE TABLE notes (text TEXT);\n", "notes.csv": "text\nHello\n"}
    files |= {"shop.py": (tmp_path / "data/shop.py").read_text() + "import rates\n", "rates.py": "VAT = 20\n"}
    (folder := tmp_path / "data/mine").mkdir()
    for name, text in files.items():
        (folder / name).write_text(text)
    infer("reference")

    world, tools = "the world's schema, seed data or tools", "the tools' source code"
    for name, what in {"notes.csv": world, "shop.py": world, "rates.py": tools}.items():
        before = (folder / name).read_text()
        (folder / name).write_text(before + "LIMIT = 3\n")
        assert what in infer("reference", "--resume", code=1).stderr
        (folder / name).write_text(before, newline="\r\n")
    (tmp_path / "data").rename(tmp_path / "moved")
    assert len(infer("reference", "-r", 2, "--resume", "-d", "moved", "--inputs", "moved/test_case")) == 2


@pytest.mark.parametrize(
    ("world", "words"),
    [
        ({"sql_world": "shop.py:shopp"}, "Did you mean 'shop'?"),
        ({"sql_world": "shop.py:shop", "expect": {"ignor": ["audit"]}}, "`expect.ignor` is not a known key"),
    ],
)
def test_a_mistake_in_a_worlds_entry_stops_the_run_before_it_starts(infer, tmp_path, world, words):
    write_dataset(tmp_path / "data", world)

    assert words in infer("reference", code=1).stderr


def test_the_same_world_runs_from_a_servers_file(infer, tmp_path):
    code = "def test(x, judge):\n    assert not x.effects['shop']['state_diff']\n__tb_test_fn = test\n"
    write_dataset(tmp_path / "data", {"expect": {"calls": REFERENCE}}, test_code=code)
    command = ["{python}", "-m", "thinkingbox.worlds", f"{tmp_path}/data/shop.py:shop"]
    (tmp_path / "servers.yaml").write_text(dump_yaml({"servers": {"shop": {"command": command}}}))

    trials = [*infer("reference", "--servers", "servers.yaml", "-r", 2), *infer("idle", "--servers", "servers.yaml")]
    assert [trial["test_result"]["result"] for trial in trials] == [True, True, False]


async def test_the_official_mcp_client_can_use_a_world_and_a_tools_bug_denies_a_verdict(tmp_path):
    (tmp_path / "buggy.py").write_text(f"{SHOP}\nprint('noise')\n@shop.tool\ndef broken(world):\n    1 / 0\n")
    server = StdioServerParameters(
        command=sys.executable, args=["-m", "thinkingbox.worlds", f"{tmp_path}/buggy.py:shop"]
    )
    async with Client(server) as client:
        assert "refund" in [tool.name for tool in (await client.list_tools()).tools]
        assert (await client.call_tool("cancel_order", {"order_id": "A-2"})).is_error
        await client.call_tool("open_ticket", {"summary": "Late"})
        assert json.loads((await client.call_tool("__reserved__geteffects", {})).content[0].text)["change_count"] == 1

        await client.call_tool("broken", {})
        assert (await client.call_tool("__reserved__geteffects", {})).is_error
