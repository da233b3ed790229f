import json

import yaml

from tests.analysis.runs import write
from tests.docs.surroundings.common import AGENT, PASSES, PROGRAMS, WORLD, after_a_call, around, config, with_few_trials
from tests.worlds.projects import DJANGO
from thinkingbox.resources.mcp.servers import load_servers


def with_a_dataset(reader, server, effects):
    """Its server has the tool `note`, and reports those effects."""
    scenario = {"world_state": {server: {"effects": effects}}, "tools": [{"name": "note"}]}
    servers = {"servers": {server: {"command": ["{python}", str(PROGRAMS / "plain.py")]}}}
    files = {f"dataset/scenario/{server}.yaml": scenario, "servers/servers.yaml": servers}
    reader.write({"dataset/agent/base.yaml": AGENT} | {name: yaml.safe_dump(each) for name, each in files.items()})


@around("docs/reference/apps.md")
def _(reader):
    api = """
import os

async def app(scope, receive, send):
    if scope["type"] == "http":
        await send({"type": "http.response.start", "status": 200})
        await send({"type": "http.response.body", "body": os.environ["PAYMENTS_URL"].encode()})
"""
    reader.write({"shop/api.py": api, "shop/worker.py": "import time\ntime.sleep(300)"})
    (seen := reader.folder.parent / "seen").mkdir()
    reader.env["TB_WRITABLE"] = str(seen)
    reader.write({"worker": '#!/bin/sh\necho "$2" > "$TB_WRITABLE/queue"\nexec sleep 300\n'})
    (reader.folder / "worker").chmod(0o755)
    reader.env["PATH"] += f":{reader.folder}"
    reader.program += """
from urllib.request import urlopen

tasks = [tb.world_task(tb.World("shop", http={"GET /": {}}), "Hello.", expect=tb.Expect(refusal=True))]

def respond(turn):
    assert not turn.app_url or urlopen(turn.app_url).read().decode() == turn.http_url
    return "Hello."

def drop_queue(trial):
    open("dropped", "w").close()
"""
    reader.after["[api, worker]"] = "test_apps = test_agent"
    with_few_trials(reader)
    yield
    assert (seen / "queue").read_text().startswith("jobs-") and (reader.folder / "dropped").exists()
    test = {"uid": "hello", "scenario": "shop", "query": "Hello.", "init": {"shop": {"expect": {"refusal": True}}}}
    server = """
import os
from http.server import HTTPServer, SimpleHTTPRequestHandler
HTTPServer(("127.0.0.1", int(os.environ["PORT"])), SimpleHTTPRequestHandler).serve_forever()
"""
    reader.write({"web/server.py": server, "web/health": "", "dataset/hooks.py": "def setup(trial): pass"})
    reader.write({"dataset/shop.py": WORLD, "dataset/agent/base.yaml": AGENT})
    reader.write({"dataset/test_case/shop.yaml": yaml.safe_dump({"test_cases": [test]})})
    reader.run("tb infer --model builtin:idle -d dataset -a base -n shop.yaml:hello -o r.jsonl", PASSES)


@around("docs/reference/comparison.md")
def _(reader):
    reader.program += """
from datetime import datetime, timedelta
from uuid import uuid4

library = tb.World("library", schema="CREATE TABLE loans (id TEXT PRIMARY KEY, due TIMESTAMP)")
"""
    reader.after["def lend"] = """
task = tb.world_task(library, "Lend it.", reference=[("lend", {"days": 14})])
assert [tb.evaluate(lambda turn: turn.tools["lend"](days=days), task).passed for days in (14, 15)] == [1, 0]
"""
    yield


@around("docs/reference/configuration.md")
def _(reader):
    yield
    package = """
from thinkingbox.common.chat_types import Text
from thinkingbox.common.usage_types import Usage

class make_session:
    last_usage = Usage()
    add_tools = add_messages = lambda self, given: None

    def __init__(self, checkpoint):
        self.checkpoint = checkpoint

    async def get_completion(self):
        return [Text(role="assistant", content=f"I am {self.checkpoint}.")]
"""
    reader.write({"tasks.py": WORLD, "my_package.py": package})
    reader.env["AGENT_URL"], reader.endpoint.models["my-model"] = reader.endpoint.base_url, "I am served."
    for name, said in {"config": "I am served.", "custom": "I am step-900."}.items():
        reader.run(f"tb infer -c {name}.yaml --suite tasks.py -o {name}.jsonl -v", said)


@around("docs/reference/datasets.md")
def _(reader):
    with_a_dataset(reader, "library", {"loans": [{"renewals": 1}]})
    held = {"uid": "held", "scenario": "library", "query": "Hi.", "test_code": "", "history": "hold:0:u2"}
    reader.write({"dataset/test_case/holds.yaml": yaml.safe_dump({"test_cases": [held | {"tags": ["domain:hr"]}]})})
    write(reader.folder / "results.jsonl", {"loans.py:renew_once": "PF", "loans.yaml:renew_once": "PP"})
    yield
    listed = [yaml.safe_load((reader.folder / name).read_text()) for name in ("hr.yaml", "unreliable.yaml")]
    assert listed == [["holds.yaml:held"], ["loans.py:renew_once"]]
    reader.endpoint.models["MODEL"] = after_a_call("note", {"text": "Dune"})
    reader.write({"both.yaml": "[loans.py:renew_once, loans.yaml:renew_once]"})
    reader.run("tb infer --model openai/MODEL -d dataset -a base --test-list both.yaml -o r.jsonl", "(2 passed")
    reader.env["THINKINGBOX_TAXONOMY"] = "tag_taxonomy.yaml"
    reader.run("tb list", "Available: library.")


@around("docs/reference/grading.md")
def _(reader):
    yield
    with_a_dataset(reader, "notes", {"list.txt": "eggs\nmilk"})
    codes = {name: (reader.folder / f"{name}.py").read_text() for name in ("test_append", "check")}
    codes["both"] = "def both(rubrics, client):\n    assert client.call_tool('notes', 'note', {'text': 'a'})\n"
    tests = [
        {"uid": name, "scenario": "notes", "query": "Add milk.", "test_code": f"{code}__tb_test_fn = {name}"}
        for name, code in codes.items()
    ]
    reader.write({"dataset/test_case/notes.yaml": yaml.safe_dump({"test_cases": tests})})
    judging = {"judge_model": reader.endpoint.config("judge"), "prompts": {"judge": "prompts.yaml"}}
    reader.write({"config.yaml": config(reader, **judging)})
    reader.endpoint.models["judge"] = lambda request: "No" if "Promises a refund" in json.dumps(request) else "Yes"
    reader.run("tb infer -c config.yaml -d dataset -a base -i dataset/test_case -o r.jsonl", "(3 passed")
    assert "You audit support replies." in json.dumps(reader.endpoint.sent_to("judge"))


@around("docs/reference/proxy.md")
def _(reader):
    with_a_dataset(reader, "notes", {})
    reader.options["tb mcp-start"] = "--port 0"
    yield
    # Only read, since it names a remote server.
    assert {"shop", "crm"} <= load_servers(reader.folder / "servers.yaml").entries.keys()


@around("docs/reference/seeds.md")
def _(reader):
    schema = "CREATE TABLE users (name TEXT); CREATE TABLE orders (id INTEGER PRIMARY KEY, placed DATE)"
    files = {"db/migrations/1_shop.sql": schema, "fixtures/users.yaml": "[{name: Ada}]", "prisma/schema.prisma": ""}
    reader.write(DJANGO | files | {"export.csv": "id,placed\n7,02/03/2026"})
    reader.program += """
from thinkingbox.worlds import Session

def held(query):
    with Session.scratch(shop) as session:
        return [str(cell) for row in session.state.sql(query) for cell in row.values()]
"""
    reader.after = {
        "Csv(": 'assert held("SELECT name, placed FROM users, orders") == ["Ada", "2026-03-02"]',
        "loaddata": 'assert held("SELECT status FROM shop_order") == ["pending"]',
    }
    yield
