import os
import re
import runpy
import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import urlsplit

import psycopg
import pytest

from tests.worlds.postgres import programs
from tests.worlds.projects import ALEMBIC, DJANGO, write_project
from tests.worlds.test_migrations import write
from thinkingbox.authoring.frameworks import project_in
from thinkingbox.authoring.project import create_project
from thinkingbox.core.errors import ThinkingBoxError
from thinkingbox.resources.sql.postgres.private import PrivateServer
from thinkingbox.resources.sql.session import Session
from thinkingbox.resources.sql.world import World

AWKWARD = """
CREATE TABLE "a ""b"" 100% $x" (
    "it's" TEXT, n INTEGER, state TEXT CHECK (state IN ('on', 'off')), "class" TEXT, PRIMARY KEY ("it's", n)
);
INSERT INTO "a ""b"" 100% $x" VALUES ('\\ "q" ''); import os #', 1, 'on', NULL);
"""


def database_from(server, name, script):
    with psycopg.connect(server, autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {name}")
    with psycopg.connect(url := server.removesuffix("postgres") + name) as db:
        db.execute(script)
    return url


@pytest.fixture
def proves_itself(run_pytest, tmp_path):
    """The project passes, and fails with a diff once its agent forgets to commit."""

    def check(folder="project", repeat=1):
        assert re.search(
            r"thinkingbox: (\d+) of \1 trials? passed", run_pytest("--tb-repeat", repeat, cwd=tmp_path / folder)
        )
        agent = tmp_path / folder / "agent.py"
        agent.write_text(re.sub(r" *db.commit\(\).*\n", "", agent.read_text()))
        assert re.search("missing (update|insert|delete)", run_pytest("--tb-repeat", 1, cwd=agent.parent, code=1))

    return check


def test_a_new_project_passes_and_catches_a_wrong_agent(tb, proves_itself):
    assert "cd project" in tb("init", "project").stdout
    proves_itself()


def test_a_sqlite_file_with_awkward_names_is_used_and_never_written(tmp_path, proves_itself):
    source = tmp_path / "my shop.db"
    with closing(sqlite3.connect(source)) as db:
        db.executescript(AWKWARD)
    before = source.read_bytes()
    create_project(tmp_path / "project", str(source))
    proves_itself()
    assert source.read_bytes() == before


@pytest.mark.parametrize(
    ("script", "change"),
    [
        ("CREATE TABLE notes (id INTEGER PRIMARY KEY, body TEXT NOT NULL, due DATE NOT NULL)", "tb.insert"),
        ("CREATE TABLE tags (name TEXT PRIMARY KEY CHECK (name = 'a')); INSERT INTO tags VALUES ('a')", "tb.delete"),
    ],
)
def test_a_script_with_nothing_to_update_still_gets_a_task(tmp_path, run_pytest, script, change):
    (tmp_path / "schema.sql").write_text(script, encoding="utf-16")
    create_project(tmp_path, str(tmp_path / "schema.sql"))
    assert change in (tmp_path / "test_agent.py").read_text()
    assert "2 passed" in run_pytest("--tb-repeat", 1)


def test_a_postgres_database_is_cloned_and_its_password_stays_out_of_git(tb, tmp_path, postgres, proves_itself):
    url = database_from(postgres, "source", AWKWARD)
    shown = tb("init", "project", "--from", url)
    proves_itself()

    files = [path for path in (tmp_path / "project").rglob("*") if path.is_file()]
    [holder] = [path for path in files if b"tester-password" in path.read_bytes()]
    assert (holder.with_name(".gitignore").read_text(), holder.stat().st_mode & 0o077) == ("*\n", 0)
    assert "tester-password" not in shown.stdout + shown.stderr
    with psycopg.connect(url) as db:
        assert db.execute('SELECT "class" FROM "a ""b"" 100% $x"').fetchall() == [(None,)]


def test_a_script_for_mysql_gets_a_private_server_and_the_parent_that_its_first_row_needs(tmp_path, proves_itself):
    (tmp_path / "dump.sql").write_text("""
        CREATE TABLE `users` (id INT AUTO_INCREMENT PRIMARY KEY, password TEXT NOT NULL) ENGINE=InnoDB;
        CREATE TABLE `or%der` (id INT AUTO_INCREMENT PRIMARY KEY, `by` INT NOT NULL, state ENUM('new') NOT NULL,
            FOREIGN KEY (`by`) REFERENCES users (id));
    """)
    if not shutil.which("mysqld", path=f"{os.environ['PATH']}:/usr/sbin"):
        pytest.skip("MySQL is not installed")
    create_project(tmp_path / "project", str(tmp_path / "dump.sql"))

    written = (tmp_path / "project/test_agent.py").read_text()
    assert 'mysql="private"' in written and 'tb.insert("or%der", by=1, state="new")' in written
    proves_itself()


def test_migrations_for_postgres_and_their_seeds_get_a_private_server(tb, tmp_path, run_pytest):
    programs()
    files = {
        "db/1_notes.up.sql": "CREATE TABLE notes (id SERIAL PRIMARY KEY, body TEXT)",
        "db/1_notes.down.sql": "DROP TABLE notes",
        "notes.csv": "id,body\n4,milk",
    }
    write(tmp_path, files)
    tb("init", ".", "--from", "db", "--from", "notes.csv")

    written = (tmp_path / "test_agent.py").read_text()
    assert 'schema="db", seed="notes.csv", postgres="private"' in written and '{"id": 4}' in written
    assert "2 passed" in run_pytest("--tb-repeat", 1)


@pytest.mark.parametrize(
    "table",
    [
        "users (id INTEGER PRIMARY KEY, password TEXT, name TEXT); INSERT INTO users VALUES (1, 'hunter2', 'Ada')",
        "users (id INTEGER PRIMARY KEY, apiKey TEXT, n INT); INSERT INTO users VALUES (1, 'hunter2', 5)",
        "users (id INTEGER PRIMARY KEY, a TEXT, n INT); INSERT INTO users VALUES (1, 'smtp://a:hunter2@b', 5)",
        "user_tokens (key TEXT PRIMARY KEY, note TEXT); INSERT INTO user_tokens VALUES ('hunter2', 'a')",
        "settings (name TEXT PRIMARY KEY, value TEXT); INSERT INTO settings VALUES ('smtp.password', 'hunter2')",
    ],
    ids=["password", "key", "url", "token-as-key", "setting"],
)
def test_the_first_task_neither_changes_nor_quotes_a_credential(tmp_path, table):
    with closing(sqlite3.connect(tmp_path / "site.db")) as db:
        db.executescript(f"CREATE TABLE {table}")
        create_project(tmp_path, str(tmp_path / "site.db"))
        assert "hunter2" not in (tmp_path / "test_agent.py").read_text() + (tmp_path / "agent.py").read_text()
        respond = runpy.run_path(str(tmp_path / "agent.py"))["respond"]
        respond(SimpleNamespace(database_path=tmp_path / "site.db"))
        assert "hunter2" in "".join(db.iterdump())


def test_a_django_project_is_bound_in_ten_lines_and_its_database_is_never_written(tb, tmp_path, run_pytest):
    conftest = "raise SystemExit('This opens the real database.')"
    real = write_project(tmp_path, DJANGO | {"conftest.py": conftest, "setup.cfg": "[tool:pytest]"})

    tb("init")

    written = (tmp_path / "agent_tests/test_agent.py").read_text()
    assert len(re.findall(r"(?m)^\w", written.partition("\ndef ")[0])) <= 10
    assert "loaddata shop/fixtures/demo.json" in written and 'tb.update("shop_order"' in written
    assert 'timezone="America/Chicago"' in written and 'ready="/health"' in written and "app=app" in written
    assert "sqlite3" not in (tmp_path / "agent_tests/agent.py").read_text()
    shown = run_pytest("--tb-repeat", 1, "--tb-results", "r.jsonl", cwd=tmp_path / "agent_tests")
    assert "2 passed" in shown and "answered with status 200" in (tmp_path / "agent_tests/r.jsonl").read_text()
    updated = 'changes=[tb.update("shop_order", {"id": 1}, status="Updated")]'
    (tmp_path / "agent_tests/test_agent.py").write_text(written.replace('refusal=True, tells=["answered"]', updated))
    orm = """
import os, sys
sys.path.insert(0, "..")
os.environ.setdefault("DJANGO_SETTINGS_MODULE", "mysite.settings")

def respond(turn):
    import django
    django.setup()
    from shop.models import Order
    return str(Order.objects.update(status="Updated"))
"""
    (tmp_path / "agent_tests/agent.py").write_text(orm)
    assert "2 passed" in run_pytest("--tb-repeat", 2, cwd=tmp_path / "agent_tests")
    assert (tmp_path / "real.db").read_bytes() == real


def test_an_alembic_project_gets_its_own_engine_and_a_task_that_leaves_credentials_alone(tmp_path, run_pytest, caplog):
    programs()
    tables = """
    op.execute("CREATE TABLE users (id serial PRIMARY KEY, password text NOT NULL, tags text[], name text)")
    op.execute("CREATE TABLE sessions (key text PRIMARY KEY)")
"""
    files = ALEMBIC | {
        "alembic.ini": ALEMBIC["alembic.ini"].replace(
            "sqlite:///real.db", "postgresql://me:hunter2@/shop?host=/dev/null"
        ),
        "db/env.py": ALEMBIC["db/env.py"].replace(', connect_args={"timeout": 5}', ""),
        "db/versions/first.py": ALEMBIC["db/versions/first.py"].partition("\n    op.")[0] + tables,
        "main.py": "app = FastAPI()",
    }
    write_project(tmp_path / "backend", files)

    create_project(tmp_path, str(tmp_path / "backend"))

    written = (tmp_path / "test_agent.py").read_text()
    assert 'postgres="private"' in written and 'tb.update("users", {"id": 1}, name="Updated")' in written
    assert "hunter2" not in written and "tb.App" not in written
    assert "main:app --port {port}` did not work" in caplog.text and "db::" not in caplog.text
    assert '\n# If your agent logs in, add ignore=["sessions"].\nworld = ' in written
    assert not (tmp_path / "pytest.ini").exists()
    assert "2 passed" in run_pytest("--tb-repeat", 1)


@pytest.mark.parametrize(
    ("requirements", "code", "servers"),
    [
        ("Flask==3.0.3", "app = create_app()", ["flask --app blog:app run", "flask run"]),
        ("", "site = flask.Flask(__name__)", ["flask --app blog:site run"]),
        ("flask", "def create_app(): ...", ["flask run"]),
        ("fastapi\n# via flask", "app = create_app()", ["uvicorn blog:app"]),
        ("fastapi\nflask", "app = create_app()", ["uvicorn blog:app", "flask run"]),
    ],
)
def test_an_alembic_project_is_served_by_its_own_framework(tmp_path, requirements, code, servers):
    write_project(tmp_path, ALEMBIC | {"requirements.txt": requirements, "blog.py": code})
    assert project_in(tmp_path).servers == [f"{each} --port {{port}}" for each in servers]


def test_a_project_that_cannot_be_migrated_says_why_and_gets_no_files(tmp_path):
    write_project(tmp_path, {"manage.py": "import django_absent"})

    with pytest.raises(ThinkingBoxError, match="(?s)nothing was written.*No module named 'django_absent'"):
        create_project(tmp_path / "tests", str(tmp_path))
    assert not (tmp_path / "tests").exists()


def test_a_checkout_without_the_saved_url_asks_for_the_variable(tmp_path, postgres, run_pytest):
    (tmp_path / "schema.sql").write_text("CREATE TABLE notes (id SERIAL PRIMARY KEY, body TEXT)")
    create_project(tmp_path, str(tmp_path / "schema.sql"), postgres=postgres)
    (tmp_path / ".thinkingbox/database.url").unlink()

    shown = run_pytest(code=2, env={"THINKINGBOX_DATABASE_URL": ""})
    assert "Set THINKINGBOX_DATABASE_URL to" in shown and "FileNotFoundError" not in shown
    assert "2 passed" in run_pytest("--tb-repeat", 1, env={"THINKINGBOX_DATABASE_URL": postgres})


@pytest.mark.parametrize("name", ["schema.sql", "agent.py", "test_agent.py"])
def test_no_file_is_replaced_and_none_is_added(tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(ThinkingBoxError, match=f"already has {name}"):
        create_project(tmp_path)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {name: "mine"}


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ("none.db", "no file"),
        ("text.db", "cannot be read"),
        ("empty.sql", "no tables"),
        ("host=db password=hunter2", "^--from: write the server's address as a URL[^=]*$"),
        ("oracle://x", "takes a SQLite"),
    ],
)
def test_a_source_that_cannot_be_used_leaves_nothing_behind(tmp_path, monkeypatch, source, said):
    monkeypatch.chdir(tmp_path)
    Path("text.db").write_text("Not a database. " * 20)
    Path("empty.sql").write_text("")
    with pytest.raises(ThinkingBoxError, match=said):
        create_project(Path("project"), source)
    assert sorted(os.listdir()) == ["empty.sql", "text.db"]


def published(variable, *names):
    """TB_TEST_CHINOOK is the DataSources folder of lerocha/chinook-database, and TB_TEST_SAKILA is jOOQ/sakila."""
    folder = os.environ.get(variable) or pytest.skip(f"{variable} is not set")
    return [Path(folder, name).absolute() for name in names]


def each_from(sources):
    return [word for source in sources for word in ("--from", source)]


@pytest.mark.parametrize("name", ["Chinook_Sqlite.sqlite", "Chinook_Sqlite.sql"])
def test_chinook_on_sqlite(tb, tmp_path, proves_itself, name):
    tb("init", "project", *each_from(published("TB_TEST_CHINOOK", name)))
    assert 'tb.update("Customer"' in (tmp_path / "project/test_agent.py").read_text()
    proves_itself(repeat=3)


def test_sakila_schema_on_sqlite(tb, proves_itself):
    tb("init", "project", *each_from(published("TB_TEST_SAKILA", "sqlite-sakila-db/sqlite-sakila-schema.sql")))
    proves_itself(repeat=3)


@pytest.fixture
def own_server():
    """A superuser's URL, on a server that nothing else uses."""
    programs()
    server = PrivateServer()
    yield server.url
    server.stop()


def psql(url, *words):
    return subprocess.check_output([programs() / "psql", "-XqAt", "-v", "ON_ERROR_STOP=1", url, *words], text=True)


def whole_server(url):
    """Its databases with their content, its roles and its settings."""
    environment = {"PGPASSWORD": urlsplit(url).password}
    dump = subprocess.check_output([programs() / "pg_dumpall", "-d", url], text=True, env=environment)
    settings = psql(url, "-c", "TABLE pg_file_settings", "-c", "SELECT oid, datname FROM pg_database ORDER BY 1")
    return re.sub(r"(?m)^\\(un)?restrict .*", "", dump).splitlines(), settings


@pytest.mark.timeout(600)
@pytest.mark.parametrize("server", ["private", "given"])
@pytest.mark.parametrize(
    "dump", [None, "--no-sync", "--create --clean --column-inserts"], ids=["script", "dump", "inserts"]
)
@pytest.mark.parametrize("name", ["chinook", "sakila"])
def test_a_published_database_loads_and_changes_nothing_on_the_server(
    tb, tmp_path, proves_itself, request, name, dump, server
):
    if name == "chinook":
        sources = published("TB_TEST_CHINOOK", "Chinook_PostgreSql.sql")
    else:
        parts = ("schema", "insert-data-using-copy")
        sources = published("TB_TEST_SAKILA", *(f"postgres-sakila-db/postgres-sakila-{part}.sql" for part in parts))
    admin = request.getfixturevalue("own_server")
    original = admin.removesuffix("postgres") + name
    psql(admin, "-c", f"CREATE DATABASE {name}")
    # Chinook's script drops and makes its own database.
    psql(admin if name == "chinook" else original, *(f"--file={each}" for each in sources))
    if dump:
        sources = [tmp_path / "dump.sql"]
        subprocess.run([programs() / "pg_dump", *dump.split(), "-f", sources[0], original], check=True)
    before = whole_server(admin)

    tb("init", "project", *each_from(sources), *(["--postgres", admin] if server == "given" else []))
    proves_itself(repeat=3)

    assert whole_server(admin) == before
    world = World(schema=sources)
    with Session.scratch(world) as session:
        for table in world.image().schema.values():
            count = f"SELECT count(*) AS n FROM {table.sql}"
            assert session.state.sql(count)[0].n == int(psql(original, "-c", count))
