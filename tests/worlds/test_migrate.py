"""Worlds built by the application's own commands."""

import json
import os
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

import thinkingbox as tb
from tests.worlds.postgres import programs
from tests.worlds.projects import ALEMBIC, DJANGO, write_project
from thinkingbox.core.errors import InputError
from thinkingbox.fingerprints.resources import digests_of
from thinkingbox.processes.binding.variables import binding, with_startup
from thinkingbox.resources.sql.migrate import cache

SEEDER = """
import os, sqlite3, sys
import helper

with open(sys.argv[2], "a") as runs:
    runs.write("x")
notes = [helper.NOTE, os.environ.get("NOTE", ""), *(open(f"notes/{each}").read() for each in os.listdir("notes"))]
notes += ["extra"] if os.path.exists("optional/extra") else []
with sqlite3.connect(sys.argv[1]) as db:
    db.execute("CREATE TABLE notes (text)")
    db.executemany("INSERT INTO notes VALUES (?)", [[note] for note in notes if note])
"""


def rows(world, query):
    with closing(world.image().copy()) as copy:
        return [tuple(row) for row in copy.execute(query).rows]


def test_django_builds_the_world_and_never_reaches_the_database_in_its_settings(tmp_path, postgres, caplog):
    real = write_project(tmp_path, DJANGO)
    commands = tb.Migrate(
        "python manage.py migrate", "python manage.py loaddata demo", cwd=tmp_path, env={"PYTHONDONTWRITEBYTECODE": ""}
    )
    caplog.set_level("INFO")

    for _ in range(2):
        world = tb.World(migrate=commands, seed="INSERT INTO shop_order (status) VALUES ('seeded')", postgres=postgres)

        assert rows(world, "SELECT * FROM shop_order ORDER BY id") == [(1, "pending"), (2, "seeded")]
        assert rows(world, "SELECT name FROM django_migrations") == [("0001_initial",)]
        assert world.migrated.replaced == [str(tmp_path / "real.db")]
    assert caplog.text.count("Running `python manage.py migrate`") == 1
    assert (tmp_path / "real.db").read_bytes() == real


def test_alembic_builds_the_world_and_never_reaches_the_database_in_its_ini(tmp_path):
    real = write_project(tmp_path, ALEMBIC)

    command = "sh -c 'PYTHONPATH=. alembic upgrade head'"

    world = tb.World(migrate=tb.Migrate(command, cwd=tmp_path))

    assert rows(world, "SELECT * FROM orders, alembic_version") == [(1, "pending", "first")]
    assert (tmp_path / "real.db").read_bytes() == real


def test_an_agent_with_the_projects_own_engine_gets_the_trials_database_and_keeps_its_memory(tmp_path, monkeypatch):
    agent = """
from sqlalchemy import create_engine, text

input()
with create_engine("sqlite:///real.db").begin() as shop, create_engine("sqlite:///memory.db").begin() as memory:
    shop.execute(text("UPDATE orders SET status = 'paid'"))
    memory.execute(text("CREATE TABLE IF NOT EXISTS said (text)"))
print("Done.")
"""
    real = write_project(tmp_path, ALEMBIC | {"agent.py": agent})
    monkeypatch.chdir(tmp_path)
    world = tb.World(migrate=tb.Migrate("alembic upgrade head", cwd=tmp_path))
    task = tb.world_task(world, "Pay.", expect=tb.Expect(changes=[tb.update("orders", {"id": 1}, status="paid")]))

    assert tb.evaluate(f"command:{sys.executable} agent.py", task, repeat=2).passed == 2
    assert (tmp_path / "real.db").read_bytes() == real and (tmp_path / "memory.db").exists()


def test_djangos_other_settings_lead_to_the_trial_and_another_sitecustomize_still_runs(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("MINE = True")
    program = """
import json, sitecustomize
from django.conf import settings

main = {"ENGINE": "django.contrib.gis.db.backends.postgis", "NAME": "shop", "OPTIONS": {"service": "a", "pool": True}}
settings.configure(
    DATABASES={"default": main, "replica": main | {"HOST": "replica"}, "archive": main | {"NAME": "archive"}},
    EMAIL_BACKEND="anymail.backends.sendgrid.EmailBackend", EMAIL_USE_TLS=True, STORAGES={"default": {"BACKEND": "s3"}},
)
print(json.dumps({"mine": sitecustomize.MINE, **vars(settings._wrapped)}, default=str))
"""
    addresses = {
        "database_url": "postgresql://u:p%40@127.0.0.1:1/t",
        "smtp_url": "smtp://127.0.0.1:2",
        "files_path": "/f",
    }
    env = with_startup({"PYTHONPATH": str(tmp_path)}) | binding(addresses, {})

    found = json.loads(subprocess.run([sys.executable, "-c", program], env=env, capture_output=True).stdout)

    default, replica, archive = found["DATABASES"].values()
    assert default == replica == {
        "ENGINE": "django.contrib.gis.db.backends.postgis", "NAME": "t", "HOST": "127.0.0.1", "PORT": "1",
        "USER": "u", "PASSWORD": "p@", "OPTIONS": {"pool": True},
    }  # fmt: skip
    assert archive["NAME"].startswith("/dev/null/")
    assert (found["EMAIL_PORT"], found["EMAIL_USE_TLS"], found["MEDIA_ROOT"], found["mine"]) == (2, False, "/f", True)
    assert "smtp" in found["EMAIL_BACKEND"] and "FileSystem" in found["STORAGES"]["default"]["BACKEND"]


@pytest.fixture
def seeder(tmp_path):
    """Builds a world anew, and gives its notes and how often the command has run."""
    project = tmp_path / "project"
    files = {"seed.py": SEEDER, "helper.py": "NOTE = 'a'", "notes/one": "b", "optional/.keep": "", "unread.py": ""}
    write_project(project, files)

    def build(command="python seed.py {database_path} ../runs", **options):
        world = tb.World(migrate=tb.Migrate(command, cwd=project, **options))
        return "".join(sorted(note for (note,) in rows(world, "SELECT * FROM notes"))), (
            tmp_path / "runs"
        ).stat().st_size

    build.project = project
    return build


def test_a_command_runs_again_only_when_something_that_it_depends_on_changes(seeder, monkeypatch):
    project = seeder.project
    with ThreadPoolExecutor() as pool:
        assert list(pool.map(lambda _: seeder(), range(3))) == [("ab", 1)] * 3
    (project / "unread.py").write_text("changed")
    monkeypatch.setenv("PYTEST_XDIST_WORKER", "another")
    assert seeder() == ("ab", 1)

    about = (project / "notes/one").stat()
    (project / "notes/one").write_text("c")
    os.utime(project / "notes/one", ns=(about.st_atime_ns, about.st_mtime_ns))
    assert seeder() == ("ac", 2)
    (project / "notes/two").write_text("d")
    assert seeder() == ("acd", 3)
    (project / "helper.py").write_text("NOTE = 'aa'")
    assert seeder() == ("aacd", 4)
    (project / "optional/extra").touch()
    assert seeder() == ("aacdextra", 5)
    monkeypatch.setenv("NOTE", "z")
    assert seeder() == seeder() == ("aacdextraz", 6)
    later = cache.real_time() + cache.FRESH_SECONDS
    monkeypatch.setattr(cache, "real_time", lambda: later)
    assert seeder()[1] == 7


def test_rows_that_count_from_the_present_are_kept_only_for_a_minute(seeder, monkeypatch):
    def runs(note):
        monkeypatch.setenv("NOTE", note)
        first, later = seeder()[1], cache.real_time() + 120
        at_once = seeder()[1]
        with monkeypatch.context() as patch:
            patch.setattr(cache, "real_time", lambda: later)
            return at_once - first, seeder()[1] - first

    assert runs(f"{datetime.now(UTC) + timedelta(minutes=10)}") == (0, 1)
    assert runs("2020-01-01 09:00:00") == (0, 0)


def test_the_digest_that_a_run_is_resumed_by_changes_with_the_fixtures_alone(tmp_path):
    load = "import sqlite3, sys\nsqlite3.connect(sys.argv[1]).executescript(open('rows.sql').read())"
    write_project(tmp_path, {"load.py": load, "rows.sql": "CREATE TABLE t (a); INSERT INTO t VALUES (random())"})

    def digest():
        world = tb.World(migrate=tb.Migrate("python load.py {database_path}", cwd=tmp_path))
        return digests_of(tb.world_task(world, ""), with_sources=True)[:2]

    first = digest()
    (tmp_path / "rows.sql").touch()
    assert digest() == first
    (tmp_path / "rows.sql").write_text("CREATE TABLE t (a); INSERT INTO t VALUES (2)")
    assert digest() != first


@pytest.mark.parametrize(
    ("edited", "inputs", "is_noticed"),
    [("load.py", (), True), ("db/seeders/1.js", (), True), ("rows/1.js", "rows", True), ("server.js", (), False)],
)
def test_a_run_is_resumed_by_the_seeds_of_a_program_that_cannot_be_watched(tmp_path, edited, inputs, is_noticed):
    load = "import os, sqlite3, sys\nos.system('true')\nsqlite3.connect(sys.argv[1]).execute('CREATE TABLE t (a)')\n"
    write_project(tmp_path, {edited: "", "load.py": load})

    def digest():
        return tb.World(
            migrate=tb.Migrate("python load.py {database_path}", cwd=tmp_path, inputs=inputs)
        ).content_digest

    first = digest()
    (tmp_path / edited).write_text(load + "# Edited.")
    assert (digest() != first) == is_noticed


def test_a_damaged_or_unwritable_cache_only_costs_a_run(seeder, tmp_path, monkeypatch):
    monkeypatch.setenv("THINKINGBOX_CACHE", str(tmp_path / "cache"))
    seeder()
    next((tmp_path / "cache/templates").glob("*.data")).write_bytes(b"")
    assert seeder() == ("ab", 2)
    monkeypatch.setenv("THINKINGBOX_CACHE", "/dev/null/cache")
    assert seeder() == ("ab", 3)


def test_what_cannot_be_watched_is_cached_only_by_the_inputs_that_are_named(seeder):
    command = "sh -c 'NOTE=$(cat unread.py) exec python seed.py {database_path} ../runs'"
    assert [seeder(command)[1], seeder(command)[1]] == [1, 2]
    assert seeder(command, inputs=".") == seeder(command, inputs=".") == ("ab", 3)
    (seeder.project / "unread.py").write_text("z")
    assert seeder(command, inputs=".") == ("abz", 4)

    (seeder.project / "helper.py").write_text("import os, sys\nos.system(f'{sys.executable} -c 0')\nNOTE = 'z'")
    assert [seeder(), seeder()] == [("bz", 5), ("bz", 6)]


def test_what_a_driver_reads_from_another_database_is_never_cached(tmp_path, postgres):
    script = """
import sys, psycopg
print(file=open("../runs", "a"))
for url in sys.argv[2:]:
    psycopg.connect(url).close()
with psycopg.connect(sys.argv[1]) as db:
    db.execute("CREATE TABLE t (a int)")
"""
    write_project(project := tmp_path / "project", {"seed.py": script})

    def runs(*others):
        command = tb.Migrate(" ".join(["python seed.py {database_url}", *others]), cwd=project)
        tb.World(migrate=command, postgres=postgres).image()
        return (tmp_path / "runs").stat().st_size

    assert [runs(), runs(), runs(postgres), runs(postgres)] == [1, 1, 2, 3]


@pytest.mark.usefixtures("guarded")
def test_a_file_that_native_code_reads_is_an_input(seeder):
    reading = "c = ctypes.CDLL(None); NOTE = os.read(c.open(b'unread.py', 0), 9).decode()"
    (seeder.project / "helper.py").write_text(f"import ctypes, os; {reading}")
    assert seeder() == seeder() == ("b", 1)

    (seeder.project / "unread.py").write_text("z")
    assert seeder() == ("bz", 2)


def test_a_command_that_imports_a_native_reader_of_files_is_not_cached(seeder):
    (seeder.project / "polars.py").touch()
    (seeder.project / "helper.py").write_text("import polars\nNOTE = 'a'")

    assert [seeder(), seeder()] == [("ab", 1), ("ab", 2)]


@pytest.mark.parametrize("options", [{"env": ["A=1"]}, {"inputs": None}, {"inputs": [1]}, {"cwd": None}])
def test_an_option_of_another_type_is_explained(options):
    with pytest.raises(InputError, match="Migrate takes"):
        tb.Migrate("true", **options)


def test_a_database_whose_dump_does_not_load_is_built_each_time(tmp_path, postgres):
    (tmp_path / "schema.sql").write_text("""
        CREATE TABLE z (n int); INSERT INTO z VALUES (1);
        CREATE FUNCTION known(n int) RETURNS bool LANGUAGE sql AS 'SELECT EXISTS (SELECT FROM z)';
        CREATE TABLE a (n int CHECK (known(n))); INSERT INTO a VALUES (1)
    """)
    command = tb.Migrate(f"{programs()}/psql -Xf schema.sql {{database_url}}", cwd=tmp_path, inputs="schema.sql")

    for _ in range(2):
        assert rows(tb.World(migrate=command, postgres=postgres), "SELECT * FROM a") == [(1,)]


def test_a_driver_with_an_address_in_its_code_builds_the_world(tmp_path, postgres, mysql):
    connect = {
        "postgres": "import psycopg; db = psycopg.connect('postgresql://me@%2Fdev%2Fnull/shop', autocommit=True)",
        "mysql": "import pymysql; db = pymysql.connect(unix_socket='/dev/null', user='me', database='shop')",
        None: "import sqlite3; db = sqlite3.connect('shop.db')",
    }
    for engine, url in [(None, None), ("postgres", postgres), ("mysql", mysql)]:
        (tmp_path / "own.py").write_text(f"{connect[engine]}; db.cursor().execute('CREATE TABLE t (a int)')")
        world = tb.World(migrate=tb.Migrate("python own.py", cwd=tmp_path), **({engine: url} if engine else {}))

        assert rows(world, "SELECT * FROM t") == [] and not (tmp_path / "shop.db").exists()


@pytest.mark.parametrize("opened", ["'old.db', 'shop.db'", "'old.db', given", "given, 'old.db'"])
def test_a_second_database_is_refused_unless_it_is_only_read(tmp_path, opened):
    with closing(sqlite3.connect(tmp_path / "old.db")) as db:
        db.executescript("CREATE TABLE t (a); INSERT INTO t VALUES (7)")

    def build(opened):
        (tmp_path / "own.py").write_text(f"""
import os, sqlite3
given = os.environ["DATABASE_URL"][10:]
old, new = (sqlite3.connect(each, uri=True) for each in ({opened}))
old.backup(new)
""")
        return rows(tb.World(migrate=tb.Migrate("python own.py", cwd=tmp_path)), "SELECT * FROM t")

    with pytest.raises(InputError, match="opens several databases"):
        build(opened)
    assert build("'file:old.db?mode=ro', 'shop.db'") == [(7,)]


def test_a_command_that_wrote_elsewhere_stops_the_build_at_once(tmp_path, server):
    (tmp_path / "own.py").write_text("open('own.db', 'w')")
    commands = tb.Migrate("python own.py", "touch later", cwd=tmp_path)

    with pytest.raises(InputError, match="`python own.py` succeeded, but wrote nothing to the world's database"):
        tb.World(schema="CREATE TABLE first (a int)", migrate=commands, postgres=server).image()
    assert not (tmp_path / "later").exists()


def test_a_failing_command_gives_its_output_without_the_password(postgres):
    with pytest.raises(InputError, match=r"exited with status 3.\nsaid\npostgresql://tb_\w+:\*\*\*@"):
        tb.World(migrate="sh -c 'echo said; echo $DATABASE_URL >&2; read a || exit 3'", postgres=postgres).image()


def test_a_command_can_be_given_each_part_of_the_address(postgres):
    parts = " ".join(f"{part}={{database_{part}}}" for part in ("host", "port", "user", "password"))
    script = "import os, psycopg; psycopg.connect(os.environ['OWN'], autocommit=True).execute('CREATE TABLE t (a int)')"
    command = tb.Migrate(f'python -c "{script}"', env={"OWN": parts + " dbname={database_name}"})

    assert rows(tb.World(migrate=command, postgres=postgres), "SELECT * FROM t") == []


def test_a_command_that_hangs_is_stopped_with_all_that_it_started(tmp_path):
    command = tb.Migrate("sh -c 'setsid sleep 60 & echo $! > pid; sleep 60'", cwd=tmp_path, timeout=1)

    with pytest.raises(InputError, match="was stopped after 1 s"):
        tb.World(migrate=command).image()
    assert not (tmp_path / "pid").exists() or not Path("/proc", (tmp_path / "pid").read_text().strip()).exists()


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"migrate": "a && b"}, "starts no shell"),
        ({"migrate": "a 'b"}, "no closing quotation"),
        ({"migrate": " "}, "empty command"),
        ({"migrate": [["a"]]}, "is text"),
        ({"migrate": "manage.py migrate"}, "Write python manage.py"),
        ({"migrate": "python -I manage.py migrate"}, "cannot be kept from your own database"),
        ({"migrate": tb.Migrate("true", cwd="absent")}, "not a folder"),
        ({"migrate": tb.Migrate("true", inputs="absent")}, "does not exist"),
        ({"migrate": "echo {database_host}"}, "no such address"),
        ({"migrate": tb.Migrate("true", timeout=0)}, "above 0"),
    ],
)
def test_a_mistake_in_migrate_is_explained(options, problem):
    with pytest.raises(InputError, match=problem):
        tb.World(**options).image()
