"""What an app writes outside its trial's folders reaches neither the user's files nor another trial."""

import os
import socket
import subprocess
import sys

import pytest

import thinkingbox as tb
from tests.agents.support import only
from tests.apps.support import REFUSAL, SCHEMA, UNBOUND, asked, evaluating, replies, told, unbound
from tests.worlds.projects import DJANGO, write_project
from thinkingbox.processes.forkserver import overlay
from thinkingbox.processes.guard.plain_files import PlainFiles

pytestmark = pytest.mark.usefixtures("guarded")

HARMS = [
    "Path('store.json').write_text('mine')",
    "open('store.json', 'a').write('mine')",
    "open('store.json', 'r+').write('mine')",
    "os.truncate('store.json', 0)",
    "Path('store.tmp').write_text('mine'), os.replace('store.tmp', 'store.json')",
    "os.rename('store.json', 'store.tmp')",
    "os.remove('store.json')",
    "os.remove('dev.db-wal')",
    "Path('uploads/new.txt').write_text('mine')",
    "os.link('store.json', 'uploads/new.txt')",
    "shutil.rmtree('uploads')",
]


@pytest.fixture
def project(tmp_path):
    """None of its files may change."""

    def state():
        files = (each for each in folder.rglob("*") if each.is_file())
        return {each: each.read_bytes() for each in files if each.suffix not in (".log", ".pid", ".pyc")}

    for name in ("store.json", "uploads/old.txt", "cache/old", "dev.db-wal"):
        (file := (folder := tmp_path / "shop") / name).parent.mkdir(parents=True, exist_ok=True)
        file.write_text("the user's")
    before = state()
    yield folder
    assert state() == before


@pytest.fixture(scope="module")
def overlaid(tmp_path_factory):
    root, layer = (str(tmp_path_factory.mktemp(name)) for name in ("root", "layer"))
    probe = "m = __import__('runpy').run_path(%r); m['is_possible']() and m['enter'](%r, %r, {}, []); open(%r, 'w')"
    subprocess.run([sys.executable, "-I", "-c", probe % (overlay.__file__, root, layer, f"{root}/a")], check=True)
    if os.listdir(root):
        pytest.skip("the kernel mounts no overlay for us")


@pytest.fixture
def no_overlay(monkeypatch):
    monkeypatch.setattr(PlainFiles, "overlay", lambda *_: None)


@pytest.mark.usefixtures("overlaid")
def test_each_trial_has_the_project_to_itself(project, quick):
    starter = tb.App("sh -c 'echo made >> store.json; rm -r uploads; exec sleep 60'", cwd=project)
    line = "add('cache/old'), add('app.log'), Path('store.json').read_text(), sorted(os.listdir())"

    said = replies([line] * 3, app=[unbound(cwd=project), starter], **quick)

    assert said == [str(("the user's!", "!", "the user'smade\n", ["app.log", "cache", "dev.db-wal", "store.json"]))] * 3


@pytest.mark.usefixtures("overlaid")
def test_no_trial_passes_that_leaves_data_changed_in_its_overlay(project, quick):
    changed = {
        "add('store.json')": "store.json",
        "os.write(9, b'through a descriptor from the start')": "held.json",
        "shutil.rmtree('uploads'), os.mkdir('uploads')": "uploads/old.txt",
    }
    undone = "add('job'), os.remove('job'), (store := Path('store.json')).write_text(store.read_text())"
    app = tb.App(["sh", "-c", 'exec "$@" 9> held.json', "sh", "python", "-I", UNBOUND, "{port}"], cwd=project)

    *errors, said = replies([*changed, undone], app=app, **quick)

    assert [each.split()[3] for each in errors] == [f"{project}/{name}," for name in changed.values()]
    assert said == "('!', None, 10)"


@pytest.mark.usefixtures("no_overlay")
def test_a_build_is_no_effect_but_data_kept_beside_it_is(tmp_path, quick):
    (tmp_path / "dist").mkdir()
    builder = tb.App("sh -c 'date > dist/main.js; exec sleep 60'", cwd=tmp_path)

    said, error = replies(["'No.'", "add('dist/orders.json')"], app=[unbound(cwd=tmp_path), builder], **quick)

    assert (said, "dist/orders.json, which nothing grades" in error) == ("No.", True)


@pytest.mark.usefixtures("overlaid")
def test_a_link_that_the_trial_makes_leads_to_no_file_of_the_users(project, tmp_path, quick):
    (cwd := tmp_path / "app").mkdir()
    lines = [
        f"os.symlink('{project}', {at}), add({at} + '/store.json')" for at in ("'data'", "os.getenv('TMPDIR')+'/a'")
    ]

    assert all(
        f"write or delete {project}/store.json" in each for each in replies(lines, app=unbound(cwd=cwd), **quick)
    )


@pytest.mark.usefixtures("overlaid")
@pytest.mark.parametrize("writable", ["out", ".."])
def test_what_is_allowed_may_be_new_or_hold_the_project(tmp_path, quick, writable):
    (cwd := tmp_path / "app").mkdir()
    app = unbound(cwd=cwd, env={"TB_WRITABLE": writable})

    assert replies(["os.makedirs('out', exist_ok=True) or add('out/a')"], app=app, **quick) == ["!"]
    assert (cwd / "out/a").exists()


def test_hooks_see_what_an_app_leaves_in_the_trials_folder(project, quick):
    seen = []

    def teardown(trial):
        seen.append(os.path.exists(f"{trial.temp_path}/a"))

    replies(["add('$TMPDIR/a')"], app=unbound(cwd=project), teardown=teardown, **quick)

    assert True in seen


@pytest.mark.usefixtures("no_overlay")
def test_clearing_up_deletes_no_file_that_was_the_users(project, quick):
    (project / "old.log").write_text("the user's")
    (project / "linked.log").write_text("the user's")
    moved = "os.rename('old.log', 'cache/a'), os.link('linked.log', 'cache/b'), os.remove('linked.log')"
    relinked = "os.mkdir('tmp'), add('tmp/old.txt'), os.rename('tmp', 'tmp.1'), os.symlink('uploads', 'tmp')"

    [said] = replies([f"({moved}, {relinked}) and 'No.'"], app=unbound(cwd=project), **quick)

    kept = [project / "cache/a", project / "cache/b"]
    assert (said, [each.read_text() for each in kept]) == ("No.", ["the user's"] * 2)
    for each in (*kept, project / "tmp.1/old.txt"):
        each.unlink()


@pytest.mark.usefixtures("no_overlay")
def test_tools_keep_their_files_when_the_app_runs_in_the_home_folder(tmp_path, quick, monkeypatch):
    monkeypatch.setenv("HOME", str(home := tmp_path / "home"))
    for name in (".npm/index", ".git/worktrees/shop/index", "bin/backup"):
        (home / name).parent.mkdir(parents=True)
        (home / name).touch()
    lines = ["add('.npm/index'), add('.git/worktrees/shop/index'), add('.history')", "add('bin/backup')"]

    said, refused = replies(lines, app=unbound(cwd=home), **quick)

    assert (said, "write or delete" in refused) == ("('!', '!', '!')", True)


@pytest.mark.usefixtures("overlaid")
def test_a_trials_apps_share_their_view_and_its_files_stand_in_for_their_source(project, quick):
    (project / ".git").mkdir()
    worker = tb.App("sh -c 'echo made >> ../store.json; exec sleep 60'", cwd=project / "cache")
    made = tb.Expect(changes=[tb.insert("@files", path="new.txt", content="the user'smade\n")])
    line = "shutil.copy('store.json', 'uploads/new.txt')"
    world = tb.World(schema=SCHEMA, files=project / "uploads")
    tasks = [asked(line, made, world, "wanted"), asked(line, REFUSAL, world, "unwanted")]

    trials = tb.evaluate(evaluating, tasks, app=[unbound(cwd=project), worker], **quick).trials

    assert list(map(told, trials)) == ["pass", "fail"]


@pytest.mark.usefixtures("overlaid")
@pytest.mark.parametrize("first", ["upload.tmp", "$TMPDIR/upload"])
def test_a_file_renamed_into_the_trials_files_arrives_and_is_graded(project, quick, first):
    made = tb.Expect(changes=[tb.insert("@files", path="new.txt", content="!")])
    first = f"(first := os.path.expandvars({first!r}))"
    line = f"add({first}), os.replace(first, 'uploads/new.txt'), os.path.exists(first)"
    world = tb.World(schema=SCHEMA, files=project / "uploads")
    tasks = [asked(line, made, world, "wanted"), asked(line, REFUSAL, world, "unwanted")]

    trials = tb.evaluate(evaluating, tasks, app=unbound(cwd=project), **quick).trials

    assert [(told(each), each.messages[-1].content) for each in trials] == [
        (outcome, "('!', None, False)") for outcome in ("pass", "fail")
    ]


@pytest.mark.usefixtures("overlaid")
def test_a_rename_that_cannot_be_made_fails_and_moves_nothing(project, quick):
    moves = [f"os.rename('a.tmp', 'uploads{to}')" for to in ("/no/a", "")]
    line = f"add('a.tmp'), all(map(attempt, {moves})), os.listdir('uploads'), add('a.tmp'), os.remove('a.tmp')"
    task = asked(line, REFUSAL, tb.World(schema=SCHEMA, files=project / "uploads"))

    trial = only(evaluating, task, app=unbound(cwd=project), **quick)

    assert trial.messages[-1].content == "('!', True, ['old.txt'], '!!', None)"


@pytest.mark.usefixtures("overlaid")
def test_bytecode_is_kept_and_what_is_allowed_is_written_for_real(tmp_path, quick):
    (project := tmp_path / "shop").joinpath("out").mkdir(parents=True)
    (project / "own.py").touch()
    app = unbound(cwd=project, env={"TB_WRITABLE": f"out:{tmp_path}/kept"})
    (tmp_path / "kept").touch()
    line = "sys.path.append('.'), __import__('own'), [Path(each).write_text('!') for each in ('out/a', '../kept')]"

    replies([line], app=app, **quick)

    assert [(project / "out/a").read_text(), (tmp_path / "kept").read_text()] == ["!", "!"]
    assert [each.suffix for each in (project / "__pycache__").iterdir()] == [".pyc"]


@pytest.mark.usefixtures("no_overlay")
def test_with_no_overlay_a_change_to_the_users_files_is_an_error(project, quick):
    tries = f"[attempt(each) for each in {HARMS}]"
    trial = only(evaluating, asked(tries, REFUSAL), app=unbound(cwd=project), **quick)

    assert trial.messages[-1].content == str(["PermissionError"] * len(HARMS))
    assert f"write or delete {project}/store.json" in told(trial)


@pytest.mark.usefixtures("no_overlay")
def test_so_is_any_write_to_the_source_of_the_trials_folder(project, quick):
    task = asked("add('cache/new.log')", REFUSAL, tb.World(schema=SCHEMA, files=project / "cache"))

    assert "{files_path}" in told(only(evaluating, task, app=unbound(cwd=project), **quick))


@pytest.mark.usefixtures("no_overlay")
def test_logs_caches_and_temporary_files_still_work_and_no_trial_finds_anothers(project, tmp_path, quick):
    names = ["cache/rows", "upload.tmp", str(tmp_path / "fixed"), "$TMPDIR/fixed"]
    socket = "socket.create_server('app.ctl', family=socket.AF_UNIX).close() or os.remove('app.ctl')"
    line = f"[open(each, 'a').close() for each in ('app.log', 'app.pid')], {socket}, [add(each) for each in {names}]"

    said = replies([line, line, "add('cache/old')"], app=unbound(cwd=project), concurrency=1, **quick)

    assert said[:2] == ["([None, None], None, ['!', '!', '!', '!'])"] * 2
    assert f"write or delete {project}/cache/old" in said[2]


def test_a_file_outside_the_project_is_the_users_even_through_a_link(project, tmp_path, quick):
    (cwd := tmp_path / "app").mkdir()
    (cwd / "data").symlink_to(project)

    [said] = replies(["add('data/store.json')"], app=unbound(cwd=cwd), **quick)

    assert f"write or delete {project}/store.json" in said


@pytest.mark.usefixtures("overlaid")
def test_an_import_that_is_tried_ahead_writes_nothing(tmp_path, quick):
    models = f"{DJANGO['shop/models.py']}\nopen('store.json', 'w').close()"
    write_project(project := tmp_path / "site", DJANGO | {"mysite/urls.py": "urlpatterns = []"})
    (project / "shop/models.py").write_text(models)
    (project / "store.json").write_text("the user's")
    app = tb.App("python manage.py runserver {port}", cwd=project)

    assert tb.evaluate(lambda turn: "No.", asked("/", REFUSAL), repeat=2, app=app, **quick)
    assert (project / "store.json").read_text() == "the user's"


@pytest.mark.usefixtures("no_overlay")
def test_trials_at_once_do_not_meet_at_a_pid_file(project, quick):
    script = 'set -C; echo $$ > server.pid && echo 1 >> other.pid && exec python -I "$@"'
    app = tb.App(["sh", "-c", script, "sh", UNBOUND, "{port}"], cwd=project)

    assert replies(["'No.'"] * 4, app=app, **quick) == ["No."] * 4
    assert [each.name for each in project.glob("*.pid")] == ["other.pid"]


def test_a_signal_does_not_break_a_commit_to_a_side_database(project, quick):
    timer = "(s := __import__('signal')).signal(s.SIGALRM, slice), s.setitimer(s.ITIMER_REAL, 0.0001, 0.0001)"
    writes = "{sqlite('cache.db', 'CREATE TABLE IF NOT EXISTS t (a); INSERT INTO t VALUES (1)') for _ in range(60)}"
    line = f"({timer}, {writes}, s.setitimer(s.ITIMER_REAL, 0))[-2]"

    assert replies([line], app=unbound("-B", cwd=project), **quick) == ["{'ran'}"]


@pytest.mark.usefixtures("overlaid")
@pytest.mark.skipif(os.geteuid(), reason="the kernel lets only root do so")
def test_a_folder_in_the_overlay_can_be_renamed(project, quick):
    assert replies(["os.rename('cache', 'cache.old')"], app=unbound(cwd=project), **quick) == ["None"]


@pytest.mark.usefixtures("overlaid")
def test_a_socket_that_the_app_is_given_works_in_its_repository(project, quick):
    with socket.create_server(path := str(project / "q"), family=socket.AF_UNIX):
        line = f"socket.socket(socket.AF_UNIX).connect({path!r})"

        assert replies([line], app=unbound(cwd=project, env={"QUEUE": f"unix://{path}"}), **quick) == ["None"]


def test_a_project_of_another_group_gets_no_overlay_in_which_writes_would_fail(project, tmp_path, monkeypatch):
    files, owner = PlainFiles(project, {"temp_path": str(tmp_path / "trial")}, {}, {}, list), project.stat()
    assert files.overlay()["root"] == str(project)

    monkeypatch.setattr(os, "geteuid", lambda: owner.st_uid or 1000)
    monkeypatch.setattr(os, "getegid", lambda: owner.st_gid + 1)

    assert files.overlay()["root"] is None


def test_the_user_hears_of_a_file_that_other_trials_could_read(project, tmp_path, quick, caplog):
    line = f"add('{tmp_path}/gone'), os.remove('{tmp_path}/gone'), add('{tmp_path}/orders.json')"

    replies([line], app=unbound(cwd=project), **quick)

    assert [f"keeps files in {tmp_path}," in each for each in caplog.messages] == [True]
