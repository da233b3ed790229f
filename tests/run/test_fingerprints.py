"""Which edits to a user's code are noticed. `test_resume` shows what a run does about them."""

import runpy
import shutil
from pathlib import Path

import pytest

from thinkingbox import App, Expect, World, world_task
from thinkingbox.config import Config
from thinkingbox.core.task import AgentConfig, ScenarioConfig, Task
from thinkingbox.core.trial import Trial
from thinkingbox.fingerprints.digests import Fingerprints
from thinkingbox.resources.app.app import with_app
from thinkingbox.resources.mcp.servers import load_servers
from thinkingbox.sandbox import Sandbox

FILES = {
    "servers/servers.yaml": """servers:
      script: {command: ["{python}", "{env[THINKINGBOX_DATA]}/servers/script.py"]}
      module: {command: ["{python}", -m, packaged]}
      node: {command: [node, index.js], cwd: servers}
      unused: {command: ["{python}", servers/unused.py]}
    """,
    "servers/script.py": "import beside_script",
    "servers/beside_script.py": "",
    "servers/index.js": "",
    "servers/unused.py": "",
    "servers/project/pyproject.toml": "",
    "servers/project/src/packaged/__main__.py": "",
    "my_agent.py": "import my_prompts",
    "my_prompts.py": "",
    "helpers.py": "",
    "my_fixtures.py": "",
    "dataset/test_case/beside_test.py": "",
}
NOTICED = {
    "servers/script.py": ["tool_code"],
    "servers/beside_script.py": ["tool_code"],
    "servers/index.js": ["tool_code"],
    "servers/project/src/packaged/__main__.py": ["tool_code"],
    "my_agent.py": ["agent_code"],
    "my_prompts.py": ["agent_code"],
    "helpers.py": ["test_imports"],
    "my_fixtures.py": ["test_imports"],
    "dataset/test_case/beside_test.py": ["test_imports"],
}


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    monkeypatch.delenv("THINKINGBOX_DATA", raising=False)
    for name, text in FILES.items():
        (file := tmp_path / "checkout" / name).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"{text}\n# {name}\n")
    monkeypatch.chdir(tmp_path / "checkout")


def settled():
    task = Task(
        uid="task",
        agent=AgentConfig(system_instructions="", builtin_tools=[]),
        scenario=ScenarioConfig(world_state={"script": {}, "module": {}}, tools=[]),
        init={"node": {}},
        query="Go.",
        test_code="import json, helpers\ndef test(x):\n    from beside_test import check",
        fixtures={"mine": {"type": "my_fixtures.Mine"}},
        metadata={"test_case_file": str(Path("dataset/test_case/tasks.py").absolute())},
    )
    config = Config.model_validate({"orchestrator": {"agent_model": {"type": "command", "command": "sh my_agent.py"}}})
    fingerprints = Fingerprints(Sandbox(config, load_servers(dataset=Path("dataset"))))
    fingerprints.settle([task])
    return fingerprints, task


def changed_since(earlier):
    fingerprints, task = settled()
    earlier[0].inputs.record_in(trial := Trial(uid="task", messages=[]))
    return fingerprints.changed(task, earlier[0].of(earlier[1])) + fingerprints.inputs.changed(
        [trial.thinkingbox.inputs]
    )


def test_an_edit_is_noticed_under_the_part_that_it_belongs_to(checkout):
    noticed = {}
    for name in FILES:
        earlier = settled()
        Path(name).write_text(Path(name).read_text() + "# Edited while the run went on.\n")
        noticed |= {name: changed} if (changed := changed_since(earlier)) else {}

    assert noticed == NOTICED


def test_moving_the_checkout_and_changing_its_line_endings_is_no_edit(checkout, tmp_path, monkeypatch):
    earlier = settled()
    monkeypatch.chdir(shutil.move(tmp_path / "checkout", tmp_path / "moved"))
    for name in FILES:
        Path(name).write_text(Path(name).read_text(), newline="\r\n")

    assert changed_since(earlier) == []


def test_installing_a_tests_imports_as_libraries_is_no_edit(checkout, tmp_path, monkeypatch):
    earlier = settled()
    (libraries := tmp_path / "site-packages").mkdir()
    monkeypatch.syspath_prepend(libraries)
    for name, parts in NOTICED.items():
        if parts == ["test_imports"]:
            shutil.move(name, libraries)

    fingerprints, task = settled()
    assert changed_since(earlier) == earlier[0].changed(earlier[1], fingerprints.of(task)) == []


def test_a_worlds_check_is_part_of_the_test():
    def strict(world):
        return False

    def lenient(world):
        return True

    world, fingerprints = World(schema="CREATE TABLE t (a)"), Fingerprints(Sandbox())
    one, other = (world_task(world, "Go.", expect=Expect(refusal=True, checks=[each])) for each in (strict, lenient))

    assert "test_imports" in fingerprints.changed(one, fingerprints.of(other))


READS = {
    "seed.json": 'json.load(open("seed.json"))',
    "data/orders.csv": 'HERE / "data" / "orders.csv"',
    "prompts/en.txt": 'open(f"prompts/{language}.txt")',
    "fixtures/deep/a.yaml": 'FIXTURES = HERE / "fixtures"',
}
WRITES = {
    "calls.txt": 'open("calls.txt", "a")',
    "server_log.txt": 'LOG = "server_log.txt"',
    "run.jsonl": 'evaluate(output="run.jsonl")',
    "notes/a.txt": 'row["notes"]',
}


def rewrite(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)


@pytest.mark.parametrize("code", ["servers/index.js", "my_prompts.py", "servers/beside_script.py", "helpers.py"])
def test_code_counts_with_the_data_that_it_names_since_a_native_library_may_read_it_unseen(checkout, code):
    rewrite(code, "\n".join((READS | WRITES).values()))
    for name in READS | WRITES:
        rewrite(name, '{"test_result": 1}')
    noticed = {}
    for name in READS | WRITES:
        earlier = settled()
        rewrite(name, '{"test_result": 2}')
        noticed |= {name: changed} if (changed := changed_since(earlier)) else {}

    whose = "the test's file" if code == "helpers.py" else "the file"
    assert noticed == {name: [f"{whose} {name}"] for name in READS}


@pytest.mark.parametrize(
    ("new", "noticed"),
    [
        ("--fee=2, --port, '1', --data, /a], env: {MODE: a, API_KEY: a, CRM: 'http://a'}", ["tool_settings"]),
        ("--fee=1, --port, '1', --data, /a], env: {MODE: b, API_KEY: a, CRM: 'http://a'}", ["tool_settings"]),
        ("--fee=1, --port, '2', --data, /b], env: {MODE: a, API_KEY: b, CRM: 'http://b'}", []),
    ],
)
def test_a_servers_variables_and_arguments_count_but_for_keys_and_addresses(checkout, new, noticed):
    old = "--fee=1, --port, '1', --data, /a], env: {MODE: a, API_KEY: a, CRM: 'http://a'}"
    rewrite("servers/servers.yaml", FILES["servers/servers.yaml"].replace("index.js]", f"index.js, {old}"))
    earlier = settled()
    rewrite("servers/servers.yaml", FILES["servers/servers.yaml"].replace("index.js]", f"index.js, {new}"))

    assert changed_since(earlier) == noticed


def test_what_javascript_imports_and_what_a_command_is_given_are_compared(checkout):
    rewrite("servers/servers.yaml", FILES["servers/servers.yaml"].replace("index.js]", "index.js, --seed=rows.json]"))
    rewrite("servers/index.js", "const fees = require('./lib/fees')")
    noticed = []
    for name in ("servers/lib/fees.js", "servers/rows.json"):
        rewrite(name, "1")
        earlier = settled()
        rewrite(name, "2")
        noticed += changed_since(earlier)

    assert noticed == ["helpers", "the file servers/rows.json"]


SCRIPT = """
from thinkingbox import Expect, World, world_task
import tempfile, time
LATE = 5
FEES, API_KEY, calls = {"late": LATE}, "k1", []
NOW, SCRATCH = time.time(), tempfile.mktemp()
def fee():
    return FEES["late"] + len(open("fees.txt").read())
def is_enough(cents):
    return cents > 0
def unused():
    return 1
world = World(schema="CREATE TABLE t (a)")
@world.tool
def charge(world):
    "Charge."
    calls.append([fee(), API_KEY, NOW, SCRATCH])
task = world_task(world, "Go.", expect=Expect(refusal=True, checks=[lambda x: is_enough(1)]))
"""


@pytest.mark.parametrize(
    ("old", "new", "noticed"),
    [
        ("= 5", "= 6", {"helpers"}),
        ("+ len", "- len", {"helpers"}),
        ("> 0", "> 1", {"test_data"}),
        ("ten", "two", {"the file fees.txt"}),
        ("return 1", "return 2", set()),
        ("k1", "k2", set()),
        (", []", ", [1]", set()),
    ],
)
def test_a_scripts_tools_and_checks_count_with_what_they_use(checkout, old, new, noticed):
    def digests(name, script, fees):
        rewrite(name, script)
        rewrite("fees.txt", fees)
        task, fingerprints = runpy.run_path(name, run_name="__main__")["task"], Fingerprints(Sandbox())
        fingerprints.settle([task])
        fingerprints.inputs.record_in(trial := Trial(uid="task", messages=[]))
        # In one process, two scripts' objects get different names, which the task holds.
        return {each for each in (fingerprints.of(task) | trial.thinkingbox.inputs).items() if each[0] != "task"}

    before, after = digests("a.py", SCRIPT, "ten"), digests("b.py", SCRIPT.replace(old, new), "ten".replace(old, new))

    assert {name for name, _ in before ^ after} == noticed


def test_an_app_may_move_and_get_new_keys_but_no_other_settings():
    task = world_task(World("shop", schema="CREATE TABLE t (a)"), "Hi", expect=Expect(refusal=True))

    def digest(home="/first", key="a", program="serve", fee="1"):
        app = App([program, f"{home}/app.ini", "--token", key], cwd=home, env={"API_KEY": key, "FEE": fee})
        return Fingerprints(Sandbox(Config())).of(with_app(task, app, None, None))["task"]

    assert digest("/second", "b") == digest() not in (digest(program="other"), digest(fee="2"))
