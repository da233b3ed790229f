"""What a run's processes are seen to use. `test_resume` shows what a run does about a change."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from thinkingbox.core.trial import Trial
from thinkingbox.fingerprints.inputs import Inputs
from thinkingbox.processes.reading.log import descriptors, watched

PROGRAM = """
import glob, os, pathlib
def setting(name):
    return os.getenv(name)
setting("MODE"), os.environ.get("LEVEL"), os.environ.get("API_KEY"), dict(os.environ)
for name in ["se" + "ed", ".env", ".cache/a", "tally", "cache", *glob.glob("rules/*.md")]:
    pathlib.Path(name).read_text()
open("tally", "a").close()
open("draft", "w").close()
os.replace("draft", "cache")
"""
COPIED = "SHLVL"
FILES = dict.fromkeys(["seed", ".cache/a", "tally", "cache", "rules/a.md", "unread.json"], "1\n")
FILES[".env"] = "FEE=1\nAPI_KEY=a\n"


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text, newline="")


def recorded(inputs):
    inputs.record_in(trial := Trial(uid="task", messages=[]))
    return trial.thinkingbox.inputs


def in_a_child(code, **env):
    # Through a shell, which a command may be.
    subprocess.run(["sh", "-c", '"$0" -c "$1"', sys.executable, code], env=watched(os.environ | env), check=True)


def in_this_process(code):
    exec(compile(code, "agent.py", "exec"), {})


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")
    write(FILES)


def after(run, code=PROGRAM, base=None, **options):
    with (inputs := Inputs(base)).watching():
        run(code, **options)
    return [recorded(inputs)]


@pytest.mark.parametrize("run", [in_a_child, in_this_process])
def test_what_a_program_reads_is_compared_and_what_it_writes_is_not(run, monkeypatch):
    monkeypatch.setenv(COPIED, "1")
    records = after(run)
    write(dict.fromkeys([".cache/a", "tally", "cache", "unread.json", "rules/b.txt"], "2"))
    write({"seed": "1\r\n", ".env": "API_KEY=b\nFEE=1\n"})
    monkeypatch.setenv("API_KEY", "b")
    monkeypatch.setenv(COPIED, "77")
    assert Inputs().changed(records) == []

    write({"seed": "2\n", ".env": "FEE=2\n", "rules/b.md": ""})
    monkeypatch.setenv("MODE", "strict")
    monkeypatch.setenv("LEVEL", "")
    expected = ["file .env", "file rules/*.md", "file seed", "variable LEVEL", "variable MODE"]
    assert Inputs().changed(records) == [f"the {each}" for each in expected]


def test_an_edit_is_noticed_from_another_folder_and_in_a_moved_project(tmp_path, monkeypatch):
    records = after(in_this_process)
    write({"seed": "2"})
    monkeypatch.syspath_prepend(Path("tests").absolute())
    monkeypatch.chdir(tmp_path)
    assert Inputs().changed(records) == ["the file seed"]
    monkeypatch.chdir(shutil.move("project", "moved"))
    assert Inputs().changed(records) == ["the file seed"]


def test_another_checkout_is_compared_with_the_first():
    write({"first/seed": "1", "same/seed": "1", "other/seed": "2"})
    records = after(in_this_process, "open('first/seed').close()", base=Path("first"))

    assert [Inputs(Path(each)).changed(records) for each in ("same", "other")] == [[], ["the file seed"]]


@pytest.mark.parametrize("is_read_again", [False, True])
def test_an_edit_during_the_run_is_no_output(is_read_again):
    with (inputs := Inputs()).watching():
        in_this_process("open('seed').close()")
        records = [recorded(inputs)] if is_read_again else []
        subprocess.run("echo 22 > seed", shell=True, check=True)
        if is_read_again:
            in_this_process("open('seed').close()")
            subprocess.run("echo 1 > seed", shell=True, check=True)

    assert Inputs().changed([*records, recorded(inputs)]) == ["the file seed"]


def test_a_process_that_cannot_follow_proc_uses_the_descriptor_that_it_inherits():
    def in_a_namespace(code):
        env = watched(None)
        env["TB_READS"] = env["TB_READS"].replace("/proc/", "/hidden/")
        subprocess.run([sys.executable, "-c", code], env=env, pass_fds=descriptors(), check=True)

    assert "the file seed" in after(in_a_namespace, "open('seed').close()")[0]


def test_an_upgraded_library_counts_and_a_new_one_does_not():
    write({"old/site-packages/fees-1.0.dist-info/A": "", "new/site-packages/fees-3.0.dist-info/A": ""})
    records = after(in_a_child, "", PYTHONPATH="old/site-packages")
    write({"old/site-packages/other-1.0.dist-info/A": ""})
    assert Inputs().changed(records) == []

    with (inputs := Inputs()).watching():
        in_a_child("", PYTHONPATH="new/site-packages")
    assert inputs.changed(records) == ["the library fees (1.0, now 3.0)"]
    os.rename("old/site-packages/fees-1.0.dist-info", "old/site-packages/fees-2.0.dist-info")
    assert Inputs().changed(records) == ["the library fees (1.0, now 2.0)"]


def test_two_pythons_that_have_moved_are_not_compared_with_each_other():
    def installed(home, pip):
        write({f"{home}/{each}/site-packages/fees-{each}.dist-info/A": "" for each in "12"})
        write({f"{home}/1/site-packages/pip-{pip}.dist-info/A": ""})
        with (inputs := Inputs()).watching():
            for each in "12":
                in_a_child("", PYTHONPATH=f"{home}/{each}/site-packages")
        return inputs

    assert installed("second", pip=26).changed([recorded(installed("first", pip=25))]) == []


def test_a_record_gives_away_no_secret_and_no_path_of_the_users(tmp_path, monkeypatch):
    variables = ["DB_PASS", "ADMIN_PIN", "SMTP_CREDS", "DB"]
    files = ["db_password", "token.json", "secrets/db", "client.pem", "prod.env", ".env", "app.yaml", "app.json"]
    write({"reset_password.md": "Ask who they are."})
    files.append("reset_password.md")
    code = f"import os\nfor each in {files}: open(each).close()\n" + "".join(f"os.getenv({n!r})\n" for n in variables)

    def record(secret):
        write(dict.fromkeys(files[:4], secret) | dict.fromkeys(files[4:6], f"DB_PASS={secret}"))
        write({"app.yaml": f"db:\n  password: {secret}\n  url: mysql://app:{secret}@db/shop"})
        write({"app.json": f'{{"db":{{"apiKey":"{secret}"}},"token":1,"fee":1}}'})
        for name in variables:
            monkeypatch.setenv(name, f"host=db password={secret}" if name == "DB" else secret)
        return after(in_this_process, code)[0]

    assert (first := record("1234")) == record("9876") and tmp_path.name not in str(first)
    write({"app.json": Path("app.json").read_text().replace('"fee":1', '"fee":2'), "reset_password.md": ""})
    assert Inputs().changed([first]) == ["the file app.json", "the file reset_password.md"]


def test_a_file_in_the_home_folder_is_named_from_there(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "ada"))
    write({"../ada/rates": "1"})
    records = after(in_this_process, "open('../ada/rates').close()")
    write({"../ada/rates": "2"})

    assert Inputs().changed(records) == ["the file ~/rates"]


def test_another_job_on_a_fresh_checkout_has_changed_nothing(monkeypatch):
    names = ["GITHUB_RUN_ID", "CI_JOB_ID", "TMPDIR", "XDG_SESSION_ID", "MAX_TOKENS"]
    code = "import os\nopen('big').close()\n" + "".join(f"os.getenv({name!r})\n" for name in names)
    write({"big": "1"})
    os.truncate("big", 65 << 20)
    records = after(in_this_process, code)
    os.utime("big", (1, 1))
    for name in names[:-1]:
        monkeypatch.setenv(name, "2")
    assert Inputs().changed(records) == []

    monkeypatch.setenv("MAX_TOKENS", "2")
    with open("big", "r+b") as big:
        big.seek(-1, os.SEEK_END)
        big.write(b"2")
    assert Inputs().changed(records) == ["the file big", "the variable MAX_TOKENS"]


def test_a_variable_that_the_run_sets_for_itself_is_no_change(monkeypatch):
    monkeypatch.setenv("MODE", "")
    records = after(in_this_process, "import os; os.environ['MODE'] = os.environ['MODE'] or 'strict'")
    assert Inputs().changed(records) == []

    monkeypatch.setenv("MODE", "lax")
    assert Inputs().changed(records) == ["the variable MODE"]


def test_results_and_logs_are_no_inputs_of_a_tool_that_reads_their_folder():
    outputs = {"results.jsonl": '{"test_result": 1}\n', "results_run_metadata.yaml": "1", "run.log": "1"}
    write(outputs | dict.fromkeys(["orders.jsonl", "fees.yaml", "seeds/server.log"], "{}"))
    code = "import glob\nfor each in ['seed', 'seeds/server.log', *glob.glob('*.*')]: open(each).close()"
    records = after(in_this_process, code)
    write({name: text * 2 for name, text in outputs.items()} | {"out/a": ""})
    write({f"other_{name}": text for name, text in outputs.items()})
    assert Inputs().changed(records) == []

    write({"seeds/server.log": "2", "more.jsonl": "{}"})
    assert Inputs().changed(records) == ["the file *.jsonl", "the file seeds/server.log"]


def test_looking_for_a_module_or_its_version_lists_no_folder():
    code = "import importlib.metadata as m, json, sys; sys.path.insert(0, '.'); m.version('pytest'); open('seed')"
    records = after(in_a_child, code)
    write({"notes": ""})

    assert Inputs().changed(records) == []


def test_a_file_that_another_program_keeps_writing_for_the_run_is_an_output():
    with (inputs := Inputs()).watching():
        for _ in range(2):
            subprocess.run("sleep 0.02; echo 1 >> outbox", shell=True, check=True)
            in_this_process("open('outbox').close()")

    assert Inputs().changed([recorded(inputs)]) == []


def test_many_inputs_are_spread_over_the_records_and_outlive_the_first():
    write({f"seeds/{number}": "1" for number in range(50)})
    with (inputs := Inputs()).watching():
        in_this_process("for number in range(50): open(f'seeds/{number}').close()")
    records = [recorded(inputs) for _ in range(20)]
    write({"seeds/49": "2"})

    assert sum(len(each) > 1 for each in records) == 5
    assert Inputs().changed(records[10:]) == ["the file seeds/49"]


ORDINARY = """
import inspect, os, pickle, shutil, warnings
from unittest import mock
for each in (open, os.listdir, os.rename):
    assert pickle.loads(pickle.dumps(each)) is each and inspect.isbuiltin(each)
assert shutil.rmtree.avoids_symlink_attacks
with warnings.catch_warnings(record=True) as caught, mock.patch("os.getcwd") as cwd, mock.patch("os.write") as write:
    warnings.simplefilter("always")
    open("seed", "rb", buffering=1).close()
assert not (cwd.called or write.called) and not caught[0].filename.endswith("spies.py")
"""


@pytest.mark.parametrize("run", [in_a_child, in_this_process])
def test_a_watched_program_behaves_as_before(run):
    assert "the file seed" in after(run, ORDINARY)[0]


def test_the_users_own_sitecustomize_still_runs():
    write({"theirs/sitecustomize.py": "is_theirs = True"})

    assert after(in_a_child, "import sitecustomize; assert sitecustomize.is_theirs", PYTHONPATH="theirs")


def test_runs_that_overlap_each_see_all_and_the_last_to_end_takes_the_spies_out(monkeypatch):
    look_up = os._Environ.__getitem__
    with pytest.raises(KeyboardInterrupt), (first := Inputs()).watching():
        in_this_process("open('seed').close()")
        monkeypatch.setattr(os, "environ", dict(os.environ))
        assert "the file seed" in after(in_this_process, "open('seed').close()")[0]
        in_this_process("open('tally').close()")
        raise KeyboardInterrupt
    in_this_process("open('cache').close()")

    assert {name for name in recorded(first) if "file" in name} == {"the file seed", "the file tally"}
    assert os._Environ.__getitem__ is look_up
