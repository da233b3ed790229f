import json
import os
import re
import shutil

import yaml

from tests.docs.pages import ROOT
from tests.docs.surroundings import shop
from tests.docs.surroundings.common import AGENT, PASSES, PROGRAMS, WORLD, after_a_call, around, config, with_few_trials
from tests.draft import conftest as drafting
from tests.tau2.conftest import write_checkout, write_stand_in


def with_the_benchmark(reader):
    """Its layout, around two tasks of our example dataset."""
    shutil.copytree(ROOT / "dataset", reader.folder / "../thinkingbox-data/dataset")
    names = ["cloud_drive.py:test_append_some_more_text", "cloud_drive.py:test_move_a_file"]
    test_list = "../thinkingbox-data/releases/thinkingbox_bench_v1/testlist_thinkingbox_bench_v1.yaml"
    reader.write({test_list: yaml.safe_dump(names)})
    upload = {"path": "file.txt", "text_content": "Parcel code: 7734-KX\nsome more text", "overwrite": True}
    return after_a_call("upload_file", upload)


def with_tau2(reader, domain, otherwise):
    """A checkout with none of its code, so a stand-in is named as its Python. One model plays every part."""
    write_checkout(reader.folder / "../tau2-bench", domain)
    reader.options["--suite tau2/"] = f"--servers-python {write_stand_in(reader.folder / 'stand-in')}"

    def reply(request):
        if request["messages"][0]["content"] == "USER PROMPT":
            return after_a_call("switch_on", {}, "It is on. #STOP#")(request)
        return "yes" if request["messages"][0]["content"] == "Was it kind?" else otherwise(request)

    return reply


@around("README.md")
def _(reader):
    reader.write(shop.PROJECT | {"agent.py": shop.AGENT.replace("ACTION", "mark")})
    reader.endpoint.models["MODEL"] = with_tau2(reader, "airline", with_the_benchmark(reader))
    reader.options["--suite business-v2"] = "--suite business-v2/retail"
    with_few_trials(reader)
    yield
    for said in ("40 graded (20 passed, 20 failed)", "2 graded (2 passed", "100 graded", "2 of 2 trials passed"):
        assert said in reader.shown


@around("docs/guides/your-app.md")
def _(reader):
    reader.write(shop.PROJECT | {"my_agent.py": shop.AGENT.replace("ACTION", "refund")})
    reader.program += """
import my_agent
world = tb.World("shop", migrate="python manage.py migrate", seed="seed.yaml", mail=True)
app = tb.App("python manage.py runserver {port}")
"""
    with_few_trials(reader)
    yield
    assert "1 of 1 trial passed" in reader.shown and "2 of 2 trials passed" in reader.shown


@around("docs/guides/benchmark.md")
def _(reader):
    reader.endpoint.models["MODEL"] = with_the_benchmark(reader)
    yield
    assert "40 graded (20 passed, 20 failed)" in reader.shown and (reader.folder / "report.html").exists()


@around("docs/guides/tau2.md")
def _(reader):
    reader.endpoint.models["gpt-4.1"] = with_tau2(reader, "retail", lambda request: "Switch it on.")
    yield
    exported = json.loads((reader.folder / "results.json").read_text())
    assert [each["reward_info"]["reward"] for each in exported["simulations"]] == [1] * 8


@around("docs/guides/draft.md")
def _(reader):
    agent = """
def respond(turn):
    if len(turn.messages) == 1:
        turn.tools["cancel_order"](order_id=int(turn.message.split()[-1]), reason="Asked.")
    return "Cancelled. <DONE>"
"""
    world = f"{drafting.WORLD}\nshop = desk\n"
    reader.write({"shop.py": world, "policy.md": drafting.POLICY, "agent.py": agent})
    numbers = iter(range(13, 40))

    def reply(request):
        if all(tool["function"]["name"] != "propose" for tool in request["tools"]):
            return drafting.solver(request)
        return drafting.propose(*(drafting.cancel(next(numbers)) for _ in range(5)))

    reader.endpoint.models["MODEL"] = reply
    with_few_trials(reader)
    yield
    assert "10 of 10 trials passed" in reader.shown


@around("docs/guides/trainers.md")
def _(reader):
    shutil.copytree(ROOT / "dataset", reader.folder / "dataset")
    settings = {"judge_model": reader.endpoint.config("judge"), "check_claims": False}
    reader.write({"tasks.py": WORLD, "config.yaml": yaml.safe_dump(settings)})
    reader.endpoint.envelope = {"id": "reply", "object": "chat.completion", "created": 0, "model": "MODEL"}
    reader.endpoint.models["judge"] = "No"
    reader.env["HOME"] = str(reader.folder)
    yield
    if os.environ.get("TB_TEST_VERIFIERS"):
        [file] = reader.folder.glob("outputs/*/traces.jsonl")
        traces = [trace for line in file.read_text().splitlines() for trace in json.loads(line)["traces"]]
        assert {trace["rewards"]["verdict"]["score"] for trace in traces} == {1}
    if os.environ.get("TB_TEST_OPENENV"):
        reader.run("python -c 'import server'", needs="OpenEnv")
    if os.environ.get("TB_TEST_INSPECT"):
        assert re.search(r"verdict.*mean\s+0\.000", reader.shown, re.S), reader.shown


@around("docs/guides/tutorial.md")
def _(reader):
    reader.endpoint.models["MODEL"] = after_a_call("renew", {"title": "Dune"})
    yield


@around("docs/guides/worlds.md")
def _(reader):
    reader.write({"shop.py": WORLD, "agent/base.yaml": AGENT})
    reader.program += '''
import httpx
from test_shop import shop
desk = tb.World("desk", seed={"users": [{"id": 7, "api_key": "old"}]}, schema="""
    CREATE TABLE tickets (id INTEGER PRIMARY KEY, title TEXT, due TIMESTAMP, token TEXT NOT NULL);
    CREATE TABLE comments (ticket_id INTEGER REFERENCES tickets, body TEXT);
    CREATE TABLE users (id INTEGER PRIMARY KEY, api_key TEXT, modified TIMESTAMP)""")

def opens(turn):
    import sqlite3
    sqlite3.connect(turn.database_path).executescript("""
        INSERT INTO tickets VALUES (41, 'Late', datetime('now', '7 days'), 'a-token');
        INSERT INTO comments VALUES (41, 'Follow it here.');
        UPDATE users SET api_key = 'new', modified = datetime()""")
    return "Opened."
'''
    reader.after = {
        "turn.app_url": "assert task.reference_function",
        'tb.new("t")': 'tb.evaluate(opens, tb.world_task(desk, "Hi", expect=tb.Expect(changes=changes))).check()',
        "history=earlier": 'test_turns = tb.gate("builtin:reference", task, repeat=1)',
    }
    yield
    reader.endpoint.models["MODEL"] = after_a_call("cancel_order", {"order_id": "A-9"})
    reader.run("tb infer --model openai/MODEL -d . -a base -n orders.yaml:cancel -o r.jsonl", PASSES)


@around("docs/guides/conduct.md")
def _(reader):
    yield
    reader.write({"test_facts.py": FACTS})
    reader.run("pytest test_facts.py")


FACTS = """
import yaml
import thinkingbox as tb

metadata = yaml.safe_load(open("facts.yaml"))
shop = tb.World("shop", schema="CREATE TABLE orders (id INTEGER)")
task = tb.world_task(shop, "Hello.", user="You are Ada.", metadata=metadata, expect=tb.Expect(refusal=True))

def test_it_answers():
    agent = lambda turn: "What is your e-mail?" if len(turn.messages) == 1 else "Thanks. <DONE>"
    [trial] = tb.evaluate(agent, task, user_model="builtin:facts").check().trials
    assert "It is ada@example.com." in [each.content for each in trial.messages]
"""


@around("docs/guides/effects.md")
def _(reader):
    reader.after["routes = {"] = """
import httpx

def respond(turn):
    with httpx.Client(base_url=turn.http_url, trust_env=False) as api:
        assert api.get("/v1/customers/7").json() == {"id": "7"} and api.post("/oauth/token").is_success
        assert [api.post("/v1/labels").status_code for _ in range(2)] == [503, 200]
    return "Labelled."

labelled = tb.Expect(changes=[tb.insert("@http", method="POST", path="/v1/labels")])
test_routes = tb.gate(respond, tb.world_task(tb.World("shop", http=routes), "Hi", expect=labelled), repeat=1)
"""
    yield


@around("docs/guides/incidents.md")
def _(reader):
    reader.write({"tasks.py": WORLD})
    reader.run("tb infer --suite tasks.py --model builtin:idle -o results.jsonl")
    yield
    assert "invoke_agent" in (reader.folder / "traces.jsonl").read_text()


@around("docs/guides/relay.md")
def _(reader):
    yield
    settings = yaml.safe_load((reader.folder / "config.yaml").read_text())
    settings["relay"]["openai"]["base_url"] = reader.endpoint.base_url
    reader.write({"here.yaml": yaml.safe_dump(settings)})
    reader.run("tb infer -c here.yaml --suite test_agent.py --model python:test_agent.py:respond -o r.jsonl", PASSES)
    assert reader.endpoint.headers[-1]["x-team"] == "support"


@around("docs/guides/results.md")
def _(reader):
    yield
    reader.write({"tasks.py": WORLD, "config.yaml": config(reader)})
    reader.run("tb infer -c config.yaml --suite tasks.py -r 20 -o baseline.jsonl")
    reader.env["GITHUB_STEP_SUMMARY"] = "summary.md"
    for step in yaml.safe_load((reader.folder / "steps.yaml").read_text()):
        reader.run(step["run"])
    assert "PASS" in (reader.folder / "summary.md").read_text()
    assert "<testsuite" in (reader.folder / "junit.xml").read_text()


@around("docs/guides/forking.md")
def _(reader):
    reader.program += """
from thinkingbox.suite.generate import generate
from thinkingbox.train import Environment

env = Environment(list(generate("retail", count=2)))
rollout = env.reset()
trial = env.reset()
while not trial.done:
    trial = env.step(trial, "What is your e-mail address?" if trial.steps < 3 else None)
actions = ["I cannot help with that. <DONE>"] * 8
"""
    reader.after["env.fork("] = "env.close()\nassert [(each.done, each.fork.step) for each in forks] == [(True, 3)] * 8"
    yield


@around("docs/guides/training.md")
def _(reader):
    reader.program += f"""
import sys
sys.path.append({str(ROOT / "tests/train")!r})
from letters import Letters, trained_on
from thinkingbox.train import ChatTemplate, Environment
tokenizer = Letters()

class engine:
    async def generate(prompt):
        return tokenizer.sample("Hello. <DONE>¶")
{WORLD}"""
    reader.after["template.sample("] = """
with Environment(tasks) as env:
    [rollout] = env.roll_out(policy)
assert (rollout.reward, trained_on(*rollout.rows)) == (1, "Hello. <DONE>¶")
"""
    yield


@around("docs/guides/resources.md")
def _(reader):
    yield
    crm = f"""
import os, sqlite3, sys
sys.path.append({str(PROGRAMS)!r})
import wire

def note():
    for path in (sys.argv[2], os.environ["LEDGER"].removeprefix("sqlite:///")):
        sqlite3.connect(path).executescript("INSERT INTO notes VALUES (1)")
    return "Noted."

wire.serve({{"note": note}})
"""
    test = """
import thinkingbox as tb

shop, billing = (tb.World(name, schema="CREATE TABLE notes (id INTEGER)") for name in ("shop", "billing"))
expect = tb.Expect(changes=[tb.insert("notes", id=1), tb.insert("billing.notes", id=1)])
task = tb.world_task([shop, billing], "Note it.", resources={"crm": {}}, expect=expect)
test_agent = tb.gate(lambda turn: turn.tools["note"](), task, servers="servers.yaml", repeat=1)
"""
    reader.write({"crm.py": crm, "test_crm.py": test})
    reader.run("pytest test_crm.py", "1 of 1 trial passed")
