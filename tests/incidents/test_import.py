"""From a trace and a database to a task that tells the faulty agent from the mended one."""

import json
import re
import runpy
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import psycopg
import pytest

import thinkingbox as tb
from tests.incidents import shop
from tests.incidents.conftest import RECORDED, Written, chat, lines
from tests.worlds.postgres import programs
from thinkingbox import evaluate, import_traces, recorded_agent, world_task
from thinkingbox.core.errors import InputError
from thinkingbox.core.locate import find
from thinkingbox.resources.sql.mysql import private as private_mysql
from thinkingbox.resources.sql.postgres import private as private_postgres

ROOT = Path(__file__).parents[2]
TRACE = RECORDED / "openai-v2-2.4b0-default.jsonl"
SHOP = "tests.incidents.shop:shop"


def edit(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


def reviewed(file):
    edit(file, "tb.Expect(unreviewed=True)", "tb.Expect()")
    edit(file, '{"order_id": 7}', '{"order_id": 8}')
    return find(f"{file}:task")


def tells_the_agents_apart(task):
    verdicts = [tb.evaluate(agent, task, database=False) for agent in (shop.faulty, shop.mended)]
    return [(each.failed, each.passed) for each in verdicts] == [(1, 0), (0, 1)]


def test_a_draft_runs_only_once_it_is_reviewed_and_fails_the_incident(tb, tmp_path):
    database = shop.after_the_incident(tmp_path / "live.db")
    before = database.read_bytes()
    options = ["--database", database, "--world", SHOP, "--function", "tests.incidents.shop:mended"]
    shown = tb("import", TRACE, "-o", tmp_path / "incidents", *options, cwd=ROOT).stdout
    [file] = tmp_path.glob("incidents/*/test_*.py")

    assert database.read_bytes() == before
    assert re.findall(shop.DETAILS, shown + "".join(each.read_text() for each in file.parent.iterdir())) == []
    assert 'orders id=7: status set back to "pending"' in file.read_text()
    assert "refunds id=1: left out" in file.read_text()
    refused = tb("infer", "--suite", file, "--model", "builtin:reference", "-o", "results.jsonl", code=1)
    assert "unreviewed draft" in refused.stderr

    edit(file, "tb.Expect(unreviewed=True)", "tb.Expect()")
    assert evaluate(recorded_agent(file.with_name("conversation.json")), find(f"{file}:task")).passed == 1
    edit(file, '{"order_id": 7}', '{"order_id": 8}')
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "--tb-repeat=1", "incidents"]
    assert "2 passed" in subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=200).stdout


def test_a_reviewed_task_is_not_replaced(tmp_path):
    options = {"database": shop.after_the_incident(tmp_path / "live.db"), "world": SHOP}
    [first] = tb.import_traces(TRACE, tmp_path / "out", **options)
    task = reviewed(first.file)
    [again] = tb.import_traces(RECORDED / "pydantic-ai-2.85.0.jsonl", tmp_path / "out", **options)

    assert (again.file, again.is_new) == (first.file, False)
    assert "tb.Expect()" in first.file.read_text()
    assert tells_the_agents_apart(task)


@pytest.fixture
def on_postgres():
    programs()
    admin = private_postgres.private_url()
    with psycopg.connect(admin, autocommit=True) as connection:
        connection.execute("CREATE DATABASE incident")
        connection.execute("CREATE ROLE onlooker LOGIN PASSWORD 'onlooker-password'")
    place = f"{admin.partition('@')[2].partition('/')[0]}/incident"
    # The application stays connected, so the database cannot be cloned.
    with psycopg.connect(f"{admin.partition('@')[0]}@{place}", autocommit=True) as application:
        application.execute(shop.SCHEMA + shop.ROWS + shop.INCIDENT)
        application.execute("GRANT SELECT ON ALL TABLES IN SCHEMA public TO onlooker")
        yield f"postgresql://onlooker:onlooker-password@{place}"
    with psycopg.connect(admin, autocommit=True) as connection:
        connection.execute("DROP DATABASE incident WITH (FORCE)")
        connection.execute("DROP ROLE onlooker")


@pytest.fixture
def on_mysql():
    try:
        private_mysql.installed_server()
    except InputError:
        pytest.skip("MySQL is not installed")
    from thinkingbox.resources.sql.mysql.server import server_at

    admin = private_mysql.private_url()
    server = server_at(admin)
    account = f"onlooker@'{server.client_host}'"
    with server.as_user() as application:
        setup = f"CREATE DATABASE incident; USE incident; {shop.SCHEMA}{shop.ROWS}{shop.INCIDENT}"
        setup += f"CREATE USER {account} IDENTIFIED BY 'onlooker-password'; GRANT SELECT ON incident.* TO {account}"
        for statement in setup.split(";"):
            application.run(statement)
        yield (
            server.url("onlooker", "onlooker-password")
            .replace("/onlooker", "/incident")
            .replace("//incident", "//onlooker")
        )
        application.run("DROP DATABASE incident")
        application.run(f"DROP USER {account}")


@pytest.mark.parametrize("engine", ["on_postgres", "on_mysql"])
def test_a_server_in_use_is_read_with_only_the_right_to_select(engine, request, tmp_path):
    [only] = tb.import_traces(TRACE, tmp_path, database=request.getfixturevalue(engine), world=SHOP)

    assert re.findall(f"{shop.DETAILS}|onlooker", Written(only).everything) == []
    assert tells_the_agents_apart(reviewed(only.file))


def test_an_agent_with_its_own_sql_needs_no_world(tmp_path):
    [only] = tb.import_traces(TRACE, tmp_path, database=shop.after_the_incident(tmp_path / "live.db"))
    edit(only.file, "Expect(unreviewed=True)", 'Expect(changes=[tb.update("orders", {"id": 8}, status="cancelled")])')

    def cancelling(order):
        def respond(turn):
            with closing(sqlite3.connect(turn.database_path)) as db, db:
                db.execute("UPDATE orders SET status = 'cancelled' WHERE id = ?", [order])
            return "Done."

        return tb.evaluate(respond, find(f"{only.file}:task"))

    assert (cancelling(7).failed, cancelling(8).passed) == (1, 1)


def test_an_exported_trial_is_imported_as_the_same_task(tb, tmp_path):
    reference = [("refund_order", {"order_id": 8})]
    task = world_task(shop.shop, "Cancel the lamp.", user=["kwame@okafor.org"], reference=reference)
    trials = evaluate(shop.faulty, task, repeat=2).trials
    (tmp_path / "results.jsonl").write_text("".join(trial.model_dump_json() + "\n" for trial in trials))
    tb("export", "results.jsonl", "--format", "otlp", "-o", "traces.jsonl")

    first, second = (
        json.loads(line)["resourceSpans"][0]["scopeSpans"][0]["spans"]
        for line in (tmp_path / "traces.jsonl").read_text().splitlines()
    )
    tools = ["find_customer", "list_orders", "refund_order"]
    assert [span["name"] for span in first] == ["invoke_agent", *(f"execute_tool {name}" for name in tools)]
    assert {"key": "gen_ai.evaluation.score.label", "value": {"stringValue": "fail"}} in first[0]["events"][0][
        "attributes"
    ]
    assert first[0]["traceId"] != second[0]["traceId"]
    [only] = import_traces(tmp_path / "traces.jsonl", tmp_path / "out", world=SHOP, keep_personal=True)
    back = find(f"{only.file}:task")
    assert (back.query, back.user_script) == (task.query, task.user_script)
    assert [call.tool for call in back.reference] == tools
    assert back.reference[-1].arguments == {"order_id": 9}


def test_text_from_a_trace_stays_text(imported):
    text = "\"\"\"'''\n\rimport os # $world {0} <%= 1 %> \\ \x00\x1b[2J\u202e\u2028\x85 \U0001f600"
    stored = text.replace("\x00", "")
    written = imported(
        "CREATE TABLE orders (id INTEGER PRIMARY KEY, note TEXT); INSERT INTO orders VALUES (1, 'later')",
        text,
        ("get_order", {text: text}, {"id": 1, "note": stored}),
        (text, {}, "ok"),
        text,
        world=SHOP,
    )
    [file] = written.folder.glob("test_*.py")
    made = runpy.run_path(str(file))

    assert (made["task"].query, made["task"].user_script) == (text, [text])
    assert [(call.tool, call.arguments) for call in made["task"].reference] == [("get_order", {text: text}), (text, {})]
    assert made["world"].image().rows["orders"] == [(1, stored)]
    assert "os" not in made
    assert written.source.replace("\n", "").isprintable()


def test_rows_that_do_not_load_are_reported(tmp_path):
    with closing(sqlite3.connect(tmp_path / "live.db")) as db:
        db.executescript(
            "CREATE TABLE users (id INTEGER PRIMARY KEY, email TEXT CHECK (email LIKE '%.edu'));"
            "INSERT INTO users VALUES (1, 'ada@college.edu')"
        )
    log = lines(tmp_path / "log.jsonl", chat("Delete user 1."))
    [only] = tb.import_traces(log, tmp_path / "out", database=tmp_path / "live.db")

    assert re.match(r"The rows do not load as they are: rows.json:3: .*CHECK", only.problems[0])
    assert "The rows do not load" in only.file.read_text()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "Give --database"),
        ({"database": "missing.db"}, "missing.db: there is no such database"),
        ({"database": TRACE}, "cannot be read as a SQLite database"),
        ({"database": "oracle://db"}, "takes a SQLite file"),
        ({"world": "tests.incidents.shop:SCHEMA"}, "not a World"),
        ({"world": SHOP, "agent": "respond"}, "--function: 'respond' names no Python object"),
        ({"world": SHOP, "match": "parcel"}, "no conversation mentions 'parcel'"),
    ],
)
def test_a_wrong_option_is_explained_and_nothing_is_written(options, message, tmp_path):
    with pytest.raises(tb.ThinkingBoxError, match=message):
        tb.import_traces(TRACE, tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()
