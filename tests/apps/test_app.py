"""An app is started for each trial, bound to that trial's resources, and waited for."""

import json
import os
import select
import socket
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import pytest

import thinkingbox as tb
from tests.agents.support import only
from tests.apps.support import (
    CANCELLED,
    REFUSAL,
    SCHEMA,
    WORLD,
    asked,
    either_way,
    evaluating,
    get,
    outcomes,
    respond,
    server,
    unbound,
    worker,
)
from thinkingbox.processes.database_variables import NOWHERE
from thinkingbox.processes.mail_variables import leading_to_mailbox
from thinkingbox.processes.placeholders import filled, with_parts

HERE = Path(__file__).parent


def is_alive(pid):
    return Path(f"/proc/{pid}").exists()


def test_each_trial_has_its_own_app_on_its_own_copy_and_none_is_left(tmp_path, monkeypatch, quick):
    with closing(sqlite3.connect(source := tmp_path / "shop.db")) as db:
        db.executescript(SCHEMA)
    before, world = source.read_bytes(), tb.World(database=source)
    monkeypatch.setenv("DATABASE_URL", f"sqlite:///{source}")
    tasks = [asked("/cancel", world=world), asked("/health", REFUSAL, world)]

    results = tb.evaluate(respond, tasks, repeat=4, concurrency=8, app=server(ready="/health"), **quick)

    pids = {trial.messages[-1].content.split()[0] for trial in results.trials}
    assert (results.passed, len(pids), source.read_bytes()) == (8, 8, before)
    assert not any(map(is_alive, pids))


def test_an_app_that_reads_port_unasked_is_a_server(quick):
    assert outcomes(either_way("/cancel"), app=tb.App("python shop.py serve"), **quick) == ["pass", "fail"]


def test_an_app_that_was_taken_for_a_worker_and_then_listens_leaves_no_verdict():
    def agent(turn):
        with closing(sqlite3.connect(turn.database_path)) as db:
            return db.executescript("INSERT INTO jobs VALUES (1)") and str(turn.app_url)

    trial = only(agent, asked("/cancel"), app=tb.App("python shop.py dawdle"))

    assert (trial.outcome, '"PORT": "{port}"' in trial.thinkingbox.failure.message) == ("error", True)


def test_a_write_half_a_second_after_the_reply_counts_by_default():
    assert outcomes(either_way("/later"), app=server()) == ["pass", "fail"]


@pytest.mark.usefixtures("guarded")
def test_a_write_after_a_sleep_of_several_periods_counts(tmp_path):
    (config := tmp_path / "config.yaml").write_text("limits: {settle_seconds: 0.4}")
    cancel = "sqlite('$OWN', 'UPDATE orders SET status = \\'cancelled\\'')"
    waits = "time.sleep(2)", "threading.Event().wait(2)", "select.select([], [], [], 2)", "select.epoll().poll(2)"
    tasks = [asked(f"threading.Thread(target=lambda: ({each}, {cancel})).start()") for each in waits]
    app = unbound(env={"OWN": "{database_path}"})

    assert outcomes(tasks, evaluating, app=app, config=config) == ["pass"] * 4


def test_time_in_which_the_app_is_at_work_is_not_stillness(quick):
    assert outcomes(either_way("/busy"), app=server(), **quick) == ["pass", "fail"]


@pytest.mark.parametrize("idle", ["/idle", lambda trial: get(f"{trial.app_url}/idle")], ids=["route", "function"])
def test_an_apps_own_check_is_waited_for_however_long_it_is_still(idle, quick):
    assert outcomes(either_way("/queue"), app=[server(idle=idle), worker(0.6)], **quick) == ["pass", "fail"]


def test_an_app_that_never_settles_leaves_no_verdict(tmp_path):
    (config := tmp_path / "config.yaml").write_text("limits: {settle_seconds: 0.05}")
    trial = only(respond, asked("/for-ever"), app=server(), config=config)

    assert trial.outcome == "error"
    assert "still writing" in trial.thinkingbox.failure.message and "(orders)" in trial.thinkingbox.failure.message


def test_an_app_that_is_never_idle_leaves_no_verdict(tmp_path):
    (config := tmp_path / "config.yaml").write_text("limits: {app_seconds: 0.5}")
    trial = only(lambda turn: "No.", asked("/", REFUSAL), app=tb.App("sleep 60", idle=lambda _: False), config=config)

    assert (trial.outcome, "still at work" in trial.thinkingbox.failure.message) == ("error", True)


def test_what_an_app_writes_as_it_starts_is_nobodys_doing(quick):
    app = server(
        "INSERT INTO orders VALUES (2, 'demo'), (3, hex(randomblob(8)))", "CREATE INDEX by_status ON orders (status)"
    )
    dropped = tb.Expect(changes=[tb.delete("orders", id=2)])

    def agent(turn):
        with closing(sqlite3.connect(turn.database_path)) as db:
            return db.executescript(turn.message) and "I ran it."

    tasks = [
        asked("SELECT 1", REFUSAL),
        asked("DELETE FROM orders WHERE id = 2", dropped),
        asked("DELETE FROM orders WHERE id > 1", REFUSAL),
        asked("DROP INDEX by_status", REFUSAL),
    ]
    assert outcomes(tasks, agent, app=app, **quick) == ["pass", "pass", "fail", "fail"]


def test_an_app_that_makes_its_tables_as_it_starts_is_a_set_up_error():
    trial = only(respond, asked("/health", REFUSAL), app=server("CREATE TABLE notes (body)"))

    assert (trial.outcome, "altered notes" in trial.thinkingbox.failure.message) == ("error", True)


def test_a_worker_finishes_a_references_job_and_adds_nothing_to_declared_changes(quick):
    world = tb.World(schema=SCHEMA)

    @world.tool
    def queue(world):
        """Ask for the order to be cancelled."""
        world.jobs.insert(order_id=1)

    tasks = [
        tb.world_task(world, "by reference", reference=[("queue", {})]),
        tb.world_task(world, "declared", expect=tb.Expect(changes=[tb.insert("jobs", order_id=1)])),
    ]
    results = tb.evaluate(lambda turn: turn.tools["queue"]() and "Done.", tasks, app=worker(), **quick)

    assert [trial.outcome for trial in results.trials] == ["pass", "fail"]


@pytest.mark.parametrize(
    "app, seconds, said",
    [
        (server("no SQL"), 60, ["The app did not start: it exited with status 1", 'near "no": syntax error']),
        (tb.App("sleep 60", ready="/"), 0.3, ["after 0.3 seconds", "nothing listens on its port"]),
        (tb.App(["printf", r"\033[33mMissing\033[0m KEY"], ready="/"), 60, ["status 0.\nMissing KEY"]),
        (tb.App("no-such-program"), 60, ["there is no program no-such-program"]),
        (tb.App("true", cwd="nowhere"), 60, ["nowhere, which is no folder"]),
    ],
    ids=range(5),
)
def test_an_app_that_does_not_start_stops_the_run_and_says_why(tmp_path, app, seconds, said):
    (config := tmp_path / "config.yaml").write_text(f"limits: {{app_seconds: {seconds}}}")
    with pytest.raises(tb.ThinkingBoxError) as stop:
        tb.evaluate(respond, asked("/cancel"), repeat=5, app=app, config=config)

    assert [each for each in said if each not in str(stop.value)] == []


def test_an_app_that_dies_leaves_no_verdict():
    trial = only(respond, asked("/crash", REFUSAL), app=server())

    assert trial.outcome == "error"
    assert "status 3 during the trial" in trial.thinkingbox.failure.message
    assert "out of luck" in trial.thinkingbox.output["app"]


def test_its_output_is_kept_with_a_failed_trial_alone(quick):
    results = tb.evaluate(respond, either_way("/cancel"), app=server(), **quick)

    assert [bool(trial.thinkingbox.output) for trial in results.trials] == [False, True]
    assert "GET /cancel" in str(results)


def test_hooks_run_for_each_trial_and_can_add_addresses(quick):
    events = []

    def setup(trial):
        events.append(("up", trial.conversation_id))
        with closing(sqlite3.connect(trial.database_path)) as db:
            db.executescript("INSERT INTO orders VALUES (2, 'set up')")
        return {"queue_url": f"queue://{trial.conversation_id}"}

    async def teardown(trial):
        events.append(("down", trial.queue_url.removeprefix("queue://")))

    def agent(turn):
        assert respond(turn).split()[1] == turn.addresses["queue_url"] == f"queue://{turn.conversation_id}"
        return turn.conversation_id

    app = tb.App("python shop.py serve", cwd=HERE, ready="/health", env={"GIVEN": "{queue_url}"})
    results = tb.evaluate(agent, asked("/cancel"), repeat=2, app=app, setup=setup, teardown=teardown, **quick)

    assert results
    for trial in results.trials:
        assert [event for event, who in events if who == trial.messages[-1].content] == ["up", "down"]


def test_a_hook_that_raises_leaves_no_verdict():
    trial = only(lambda turn: "No.", asked("/", REFUSAL), setup=lambda trial: 1 / 0)

    assert (trial.outcome, "raised ZeroDivisionError" in trial.thinkingbox.failure.message) == ("error", True)


def test_a_command_agent_is_told_the_apps_address(quick):
    code = "import json, sys, urllib.request as r; r.urlopen(json.load(sys.stdin)['app_url'] + '/cancel'); print('Ok')"

    assert outcomes(asked("/"), f'command:{sys.executable} -c "{code}"', app=server(), **quick) == ["pass"]


def test_an_agent_with_tools_gets_the_app_and_not_the_database(quick):
    world = tb.World(schema=SCHEMA)

    @world.tool
    def look(world):
        """Look."""

    trial = only(lambda turn: json.dumps([*turn.addresses]), asked("/", REFUSAL, world), app=server(), **quick)

    assert json.loads(trial.messages[-1].content) == ["app_url", "app.app_url"]


@pytest.mark.parametrize(
    "text, wanted",
    [
        ("{database_url:postgresql+asyncpg}", "postgresql+asyncpg://a%40b:c@h:5/d"),
        ("{database_user}/{database_host}:{database_port}/{database_name}", "a@b/h:5/d"),
        ('{"json": {x}} ${HOME} ${port}', '{"json": {x}} ${HOME} ${port}'),
    ],
)
def test_placeholders(text, wanted):
    assert filled(text, with_parts({"database_url": "postgresql://a%40b:c@h:5/d"}), "the app") == wanted


@pytest.mark.parametrize("written", ["{smtp_url}", "{databse_url}", "{DATABASE_URL}"])
def test_an_address_that_the_trial_lacks_is_named(written):
    trial = only(respond, asked("/"), app=server(env={"X": written}))

    assert f"has {written}, and the trial has no such address. It has database_url" in trial.thinkingbox.failure.message


@pytest.mark.parametrize(
    "make, said",
    [
        (lambda: tb.App("cd api && npm start"), "no shell reads it"),
        (lambda: tb.App("DEBUG=1 npm start"), "no shell reads it"),
        (lambda: tb.App("npm 'start"), "No closing quotation"),
        (lambda: tb.App(""), "`command`"),
        (lambda: tb.App("npm start", ready="health"), "such as /health"),
        (lambda: tb.evaluate(respond, asked("/"), app="npm start"), "must be an App"),
        (lambda: tb.evaluate(respond, asked("/"), app=[server(name="a"), worker(name="a")]), "2 apps are called 'a'"),
    ],
    ids=range(7),
)
def test_a_miswritten_app_is_refused(make, said):
    with pytest.raises(tb.ThinkingBoxError, match=said):
        make()


KILLED = """
import os, thinkingbox as tb
from tests.apps.support import asked, respond

def agent(turn):
    print(respond(turn).split()[0], flush=True)
    os.kill(os.getpid(), 9)

tb.evaluate(agent, asked("/health"), app=tb.App("sh -c 'setsid python shop.py serve {port} & wait'", cwd="tests/apps"))
"""


def test_no_app_outlives_a_run_that_is_killed():
    pid = int(subprocess.run([sys.executable, "-c", KILLED], cwd=HERE.parents[1], stdout=subprocess.PIPE).stdout)

    deadline = time.monotonic() + 30
    while is_alive(pid) and time.monotonic() < deadline:
        time.sleep(0.02)
    assert not is_alive(pid)


def test_a_dataset_can_have_an_app(tmp_path, quick):
    entry = {
        "thinkingbox_resource": "app",
        "apps": [{"command": "python shop.py serve {port}", "cwd": os.fspath(HERE)}],
    }
    task = tb.world_task(WORLD, "/cancel", expect=CANCELLED, resources={"web": entry})

    assert outcomes(tb.Task.model_validate_json(task.model_dump_json()), **quick) == ["pass"]


@pytest.mark.parametrize("has_mailbox", [True, False])
def test_an_app_is_kept_from_the_users_mail_server(tmp_path, quick, has_mailbox):
    (tmp_path / ".env").write_text(
        "SMTP_HOST=mail.example.com\nSMTP_PORT=587\nSMTP_TLS=true\nMAIL_ADDRESS=a@example.com"
    )
    app = tb.App("sh -c 'echo $SMTP_HOST $SMTP_PORT $SMTP_TLS $MAIL_ADDRESS; exec sleep 60'", cwd=tmp_path)
    world = tb.World(schema=SCHEMA, mail=has_mailbox)

    trial = only(lambda turn: str(turn.addresses.get("smtp_port", 1)), asked("/", world=world), app=app, **quick)

    host = "127.0.0.1" if has_mailbox else NOWHERE
    assert trial.thinkingbox.output["app"] == f"{host} {trial.messages[-1].content} false"


MAILING = """
import smtplib, sys
from http.server import BaseHTTPRequestHandler, HTTPServer

class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        said = b"sent"
        try:
            for kind in (smtplib.SMTP, smtplib.SMTP_SSL):
                with kind("127.0.0.1", int(sys.argv[2]), timeout=5) as mail:
                    mail.starttls()
                    mail.login("shop", "secret")
                    mail.sendmail("shop@example.com", "ada@example.com", "Subject: Hello")
        except OSError as error:
            said = str(error).encode()
        self.send_response(200)
        self.end_headers()
        self.wfile.write(said)

HTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
"""


@pytest.mark.parametrize("has_mailbox", [True, False])
def test_a_mail_server_that_the_code_names_is_not_reached(tmp_path, quick, has_mailbox):
    (tmp_path / "mailing.py").write_text(MAILING)
    expect = tb.Expect(changes=2 * [tb.insert("@mail", to="ada@example.com")]) if has_mailbox else REFUSAL
    with socket.create_server(("127.0.0.1", 0)) as real:
        app = tb.App(f"python mailing.py {{port}} {real.getsockname()[1]}", cwd=tmp_path)

        trial = only(respond, asked("/", expect, tb.World(schema=SCHEMA, mail=has_mailbox)), app=app, **quick)

        assert not select.select([real], [], [], 0)[0]
    assert trial.outcome == "pass"
    assert ("sent" if has_mailbox else "mail=True") in trial.messages[-1].content


def test_a_command_agents_mail_goes_to_the_trials_mailbox(tmp_path, quick, monkeypatch):
    (script := tmp_path / "agent.py").write_text(
        "import os, smtplib\n"
        "smtplib.SMTP('127.0.0.1', int(os.environ['REAL']), timeout=5).sendmail('a@example.com', 'b@example.com', '')\n"
        "print(os.environ['SMTP_HOST'])"
    )
    with socket.create_server(("127.0.0.1", 0)) as real:
        monkeypatch.setenv("REAL", str(real.getsockname()[1]))
        monkeypatch.setenv("SMTP_HOST", "mail.example.com")
        task = asked("Mail.", tb.Expect(changes=[tb.insert("@mail")]), tb.World(schema=SCHEMA, mail=True))

        trial = only(f"command:{sys.executable} {script}", task, **quick)

    assert (trial.outcome, trial.messages[-1].content) == ("pass", "127.0.0.1")


def test_tls_is_turned_off_in_the_applications_own_spelling():
    given = {"MAIL_USE_TLS": "1", "MAIL_STARTTLS": "True", "MAIL_ENCRYPTION": "tls", "SMTP_SECURE": "true"}

    assert list(leading_to_mailbox(given, "smtp://127.0.0.1:25").values()) == ["0", "False", "null", "false"]


def test_a_migration_is_kept_from_the_users_mail_server(tmp_path):
    (tmp_path / ".env").write_text("SMTP_HOST=mail.example.com")
    world = tb.World(migrate=tb.Migrate("sh -c 'echo $SMTP_HOST; exit 1'", cwd=tmp_path))

    with pytest.raises(tb.ThinkingBoxError, match=NOWHERE):
        world.image()


def test_a_password_that_an_app_prints_from_its_dotenv_file_is_masked(tmp_path):
    (tmp_path / ".env").write_text("MAIL_PASSWORD=w7-kq2-zx9-hh4")

    with pytest.raises(tb.ThinkingBoxError, match=r"refused \*\*\*"):
        tb.evaluate(respond, asked("/"), app=tb.App("sh -c '. ./.env; echo refused $MAIL_PASSWORD'", cwd=tmp_path))


def test_a_row_that_an_app_makes_differently_at_each_start_can_be_changed(quick):
    world = tb.World(schema=SCHEMA.replace("status TEXT", "status TEXT, token TEXT").partition("INSERT")[0])
    app = server("INSERT INTO orders VALUES (1, 'pending', hex(randomblob(8)))")

    def also_the_token(turn):
        with closing(sqlite3.connect(turn.database_path, isolation_level=None)) as db:
            db.execute("UPDATE orders SET token = 'mine'")
        return respond(turn)

    # These two share their expectation, which is learnt for the first.
    tasks = [asked("/health", world=world), asked("/cancel", world=world)]
    assert outcomes(tasks, app=app, concurrency=1, **quick) == ["fail", "pass"]
    assert outcomes(asked("/cancel", world=world), also_the_token, app=app, **quick) == ["fail"]


@pytest.mark.parametrize("line", ["QUEUE=redis://localhost/0", "REDIS_HOST=localhost"])
def test_an_app_gets_the_users_broker_only_if_its_env_says_so(tmp_path, quick, line):
    (tmp_path / ".env").write_text(line)
    name, task = line.partition("=")[0], asked("/", REFUSAL)

    with pytest.raises(tb.ThinkingBoxError, match=f"would get {name} from"):
        tb.evaluate(lambda turn: "No.", task, app=tb.App("sleep 60", cwd=tmp_path))
    assert tb.evaluate(lambda turn: "No.", task, app=tb.App("sleep 60", cwd=tmp_path, env={name: ""}), **quick)


SERVICES = """
import os
CELERY_BROKER_URL = os.environ.get("QUEUE", "redis://localhost/0")
CACHES = {"default": {"BACKEND": "django.core.cache.backends.redis.RedisCache", "LOCATION": CELERY_BROKER_URL}}
"""
SHOWING = """
import time
from django.conf import settings
print(settings.CELERY_BROKER_URL, hasattr(settings, "CELERY_TASK_ALWAYS_EAGER"), settings.CACHES["default"]["LOCATION"])
time.sleep(60)
"""


@pytest.mark.parametrize(
    "env, shown", [({}, "memory:// True default"), ({"QUEUE": "redis://own"}, "redis://own False redis://own")]
)
def test_django_does_without_a_broker_and_a_cache_that_its_settings_name(tmp_path, quick, env, shown):
    (tmp_path / "settings.py").write_text(SERVICES)
    (tmp_path / "show.py").write_text(SHOWING)
    app = tb.App("python show.py", cwd=tmp_path, env={"DJANGO_SETTINGS_MODULE": "settings", **env}, warm=False)

    assert only(lambda turn: "No.", asked("/"), app=app, **quick).thinkingbox.output == {"app": shown}


def test_an_apps_hard_coded_file_is_led_to_the_trial_and_its_cache_to_a_copy(tmp_path, quick):
    with closing(sqlite3.connect(real := tmp_path / "shop.db")) as db:
        db.executescript(SCHEMA)
    (program := tmp_path / "own.py").write_text(f"""
import sqlite3
def respond(turn):
    sqlite3.connect("{tmp_path}/cache.db").execute("CREATE TABLE IF NOT EXISTS seen (a)")
    sqlite3.connect("{real}").executescript("UPDATE orders SET status = 'cancelled'")
    return "Done."
""")
    before = real.read_bytes()

    found = outcomes(either_way("cancel"), f"python:{program}:respond", process=True, database=True, **quick)

    assert (found, real.read_bytes() == before, (tmp_path / "cache.db").exists()) == (["pass", "fail"], True, False)


def test_flask_is_told_to_start_no_reloader_unless_the_app_asks(quick):
    command = ["sh", "-c", "GIVEN=$FLASK_RUN_RELOAD exec python shop.py serve {port}"]
    for env, given in (({}, "false"), ({"FLASK_RUN_RELOAD": "true"}, "true")):
        results = tb.evaluate(respond, asked("/cancel"), app=tb.App(command, cwd=HERE, env=env), **quick)
        assert results and results.trials[0].messages[-1].content.split()[-1] == given


def test_a_hard_coded_file_is_led_there_while_it_is_in_use_and_when_it_is_only_read(tmp_path, quick):
    (program := tmp_path / "own.py").write_text(f"""
import sqlite3
def respond(turn):
    [[status]] = sqlite3.connect("file:{tmp_path}/shop.db?mode=ro", uri=True).execute("SELECT max(status) FROM orders")
    if status != "real":
        sqlite3.connect("{tmp_path}/shop.db").executescript("UPDATE orders SET status = 'cancelled'")
    return "Done."
""")
    with closing(sqlite3.connect(tmp_path / "shop.db")) as db:
        # While it is open, its tables are in the log alone.
        db.executescript(f"PRAGMA journal_mode = WAL; {SCHEMA}; UPDATE orders SET status = 'real'")

        found = outcomes(either_way("cancel"), f"python:{program}:respond", process=True, database=True, **quick)

        assert (found, {*db.execute("SELECT status FROM orders")}) == (["pass", "fail"], {("real",)})


def test_postgres_is_not_reached_by_an_address_that_names_no_database(tmp_path, quick):
    (program := tmp_path / "own.py").write_text(f"""
import psycopg
def respond(turn):
    try:
        psycopg.connect("host={tmp_path} user=shop")
    except Exception as error:
        return str(error)
""")

    trial = only(f"python:{program}:respond", asked("cancel"), process=True, database=True, **quick)

    assert "This trial has no postgresql database" in trial.thinkingbox.failure.message
