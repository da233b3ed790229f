"""The commands on tasks that a pytest module makes."""

import json

import pytest

MODULE = """
import sqlite3

import thinkingbox as tb

schema = "CREATE TABLE orders (id INTEGER PRIMARY KEY, status TEXT); INSERT INTO orders VALUES (1, 'new')"
shop = tb.World("shop", schema=schema)


@shop.tool
def set_status(world, status: str):
    "Set the order's status."
    return world.orders.update(1, status=status)


def by_tool(turn):
    return turn.tools["set_status"](status="lost")


def by_sql(turn):
    with sqlite3.connect(turn.database_path) as db:
        db.execute("UPDATE orders SET status = 'lost'")
    return "Done."


def task(uid):
    return tb.world_task(shop, "Ship it.", uid=uid, reference=[("set_status", {"status": "shipped"})])


test_tool = tb.gate(by_tool, task("tool"), repeat=1)
test_sql = tb.gate(by_sql, task("sql"), repeat=1, database=True)
spare = {"one": task("spare")}
"""


@pytest.mark.parametrize("package", [False, True])
def test_a_gates_trials_are_replayed_regraded_and_audited(tb, run_pytest, tmp_path, package):
    (tmp_path / "checks").mkdir()
    (tmp_path / "checks/test_shop.py").write_text(MODULE)
    if package:
        (tmp_path / "checks/__init__.py").touch()
    run_pytest("--tb-results", "results.jsonl", code=1)
    suite = ["--suite", "checks/test_shop.py"]

    assert "--suite FILE.py" in tb("replay", "results.jsonl", code=1).stderr
    tool, sql = map(json.loads, tb("replay", "results.jsonl", *suite, "-f", "json").stdout.splitlines())
    assert tool["ends_as_recorded"] and [(d["actual"], d["call"]) for d in tool["differences"]] == [("lost", 1)]
    assert not sql["ends_as_recorded"]
    assert "Regraded 2 trials; 0 changed" in tb("run-test", "results.jsonl", *suite, "--update").stderr
    assert "Checked 3 tasks" in tb("check", *suite).stdout


def test_a_task_that_a_gate_gives_an_app_is_taken_with_that_app(tb, tmp_path):
    gated = "test_app = tb.gate(by_tool, spare['one'], app=tb.App('false'))\n"
    (tmp_path / "with_app.py").write_text(MODULE + gated)

    run = tb("infer", "--suite", "with_app.py", "--model", "builtin:idle", "-o", "results.jsonl", code=1)
    assert "The app did not start" in run.stderr


def test_a_gate_in_a_class_is_not_left_out(tb, tmp_path):
    in_class = "class TestShop:\n    test_inside = tb.gate('builtin:idle', task('inside'))\n"
    (tmp_path / "in_class.py").write_text(MODULE + in_class)

    assert "Checked 4 tasks" in tb("check", "--suite", "in_class.py").stdout


@pytest.mark.parametrize(
    ("name", "text", "problem"),
    [
        ("tasks.py", "x = 1", "no top-level name holds a task"),
        ("tasks.py", "import nothing_here", "importing it failed. ModuleNotFoundError"),
        ("tasks.py", "import pytest; pytest.importorskip('no_sdk')", "Skipped: could not import 'no_sdk'"),
        ("tasks.py", MODULE + "twin = task('spare').model_copy(update={'query': 'Hi.'})", "two different tasks"),
        ("json.py", MODULE, "another module is already called json"),
    ],
    ids=["empty", "broken", "skipped", "one uid", "taken name"],
)
def test_an_unusable_file_is_explained(tb, tmp_path, name, text, problem):
    (tmp_path / "checks").mkdir()
    (tmp_path / "checks" / name).write_text(text)
    assert problem in tb("check", "--suite", f"checks/{name}", code=1).stderr


@pytest.mark.timeout(60)
def test_a_module_can_evaluate_while_it_is_imported(tb, tmp_path):
    task = 'task = tb.world_task(shop, "Lose it.", reference=[("set_status", {"status": "lost"})])'
    (tmp_path / "script.py").write_text(f"{MODULE}\n{task}\nprint(tb.evaluate(by_tool, task))")

    assert "1 of 1 trial passed" in tb("dump-tests", "--suite", "script.py", "-o", "tasks.jsonl").stdout
