import asyncio
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.grading.conftest import ScriptedJudge, one_liner, task_of
from thinkingbox.core.messages import Text
from thinkingbox.core.secrets import protect
from thinkingbox.core.verdict import TestContext
from thinkingbox.grading.grader import Grader


@pytest.mark.parametrize(
    ("body", "passed", "reward"),
    [
        ("pass", True, 1),
        ("return True", True, 1),
        ("return 0.25", True, 0.25),
        ("return '0.5'", True, 0.5),
        ("return False", False, 0),
        ("import numpy; return numpy.float64(1) > 2", False, 0),
        ("assert False", False, 0),
        ("raise AssertionError('no')", False, 0),
        ("import threading; t = threading.Thread(target=lambda: must(0)); t.start(); t.join()", False, 0),
        (
            "import threading, unittest as u; t = threading.Thread(target=u.TestCase().fail); t.start(); t.join()",
            False,
            0,
        ),
        ("import threading, time; threading.Thread(target=time.sleep, args=[600]).start()", True, 1),
    ],
)
def test_how_a_test_ends_decides_the_verdict(grade, body, passed, reward):
    graded = grade(task_of(f"def must(it): assert it\ndef check(x):\n    {body}"))

    assert (graded.result.result, graded.result.reward, graded.failure) == (passed, reward, None)
    assert not graded.result.is_system_error


def test_a_reward_of_zero_keeps_upstreams_result_and_says_why_it_failed(grade):
    result = grade(one_liner("return 0")).result
    assert (result.result, result.reward, result.tb) == (True, 0, "The test returned 0.\n")


@pytest.mark.parametrize(
    ("body", "lineno", "said"),
    [
        ("x.effects.get('refunds', [])[0]", 2, "IndexError"),
        ("raise SystemExit(0)", 2, "exit(0)"),
        ("raise KeyboardInterrupt", 2, "KeyboardInterrupt"),
        ("import os; os._exit(0)", 2, "os._exit(0)"),
        ("import ctypes; ctypes.string_at(0)", 2, "Segmentation fault"),
        ("import os; os.kill(os.getpid(), 9)", -1, "signal 9"),
        ("import os, time; os.fork() and os.kill(os.getpid(), 9); time.sleep(600)", -1, "signal 9"),
        ("check(x, judge)", 2, "RecursionError"),
        ("assert (", 2, "SyntaxError"),
        ("return 1.5", 1, "returned 1.5"),
        ("return float('nan')", 1, "returned nan"),
        ("return []", 1, "returned []"),
        ("yield", 1, "generator"),
        ("judge._get_text_completion(['hello'])", None, "other than messages"),
    ],
)
def test_a_broken_test_is_the_tests_error_with_its_line(grade, body, lineno, said):
    graded = grade(one_liner(body))

    assert (graded.failure.party, graded.failure.retryable) == ("test", False)
    assert said in graded.failure.message
    assert graded.result.is_system_error and not graded.result.result
    assert lineno in (None, graded.result.lineno)


def test_an_async_test_is_not_a_pass(grade):
    graded = grade(task_of("async def check(x):\n    assert False"))

    assert graded.failure.party == "test" and "async" in graded.failure.message


def test_code_that_binds_no_test_says_how_to(grade):
    graded = grade(one_liner("pass").model_copy(update={"test_code": "def check(x): pass"}))

    assert "__tb_test_fn = " in graded.failure.message


def test_a_failure_shows_the_tests_own_frames_and_source(grade):
    code = """
        def loans(x):
            '''A form feed \f and a line separator \u2028 do not end a line.'''
            try:
                return x.effects["library"]
            except KeyError:
                assert x.response == "Renewed.", "nothing was renewed"

        def check(x):
            print("looking", 1, sep="-", file=object())
            x.metadata["seen"] = {1, 1}
            x.metadata["odd"] = object()
            loans(x)
    """
    result = grade(task_of(code), context=TestContext(response="Sorry.")).result

    assert (result.lineno, result.prints) == (6, "looking-1\n")
    assert result.line_content == '        assert x.response == "Renewed.", "nothing was renewed"'
    assert 'File "/data/loans.py", line 12, in check\n    loans(x)' in result.tb
    assert "AssertionError: nothing was renewed\n  assert 'Sorry.' == 'Renewed.'" in result.tb
    assert "thinkingbox" not in result.tb
    assert result.metadata["seen"] == [1] and result.metadata["odd"].startswith("<object")
    assert result.metadata["judge_motivation"] is None


def test_gradings_share_nothing_with_each_other_or_the_caller(grade):
    context = TestContext(effects={"rows": [1], "ratio": float("inf")}, messages=[Text(role="user", content="\0hi")])
    code = """
        from __future__ import annotations
        import dataclasses, json

        @dataclasses.dataclass
        class Row:
            id: int

        def check(x):
            assert not hasattr(json, "touched") and x.effects == {"rows": [1], "ratio": float("inf")}
            assert x.query() == "\\0hi" and __name__ == "_tb_dbg_string"
            json.touched = x.metadata["touched"] = x.effects["rows"].pop()
    """
    assert [grade(task_of(code), context=context).result.tb for _ in range(2)] == ["", ""]
    assert context.effects["rows"] == [1] and not context.metadata


def test_nothing_a_test_prints_or_reads_reaches_the_protocol(grade):
    code = r"""
        import os, subprocess, sys

        def check(judge):
            forged = '{"kind": "report", "report": {"result": true, "reward": 1, "problem": null}}\n'
            sys.stdout.write(forged * 5000); sys.stdout.flush()
            os.write(1, forged.encode()); os.write(2, b"noise" * 100_000)
            subprocess.run(["sh", "-c", "cat; echo hello"], check=True)
            print(repr(sys.stdin.read()), os.read(0, 10), "\ud800", "long" * 400_000)
            assert judge.yesno("Is it?")
    """
    graded = grade(task_of(code), ScriptedJudge("No"))

    assert (graded.result.result, graded.failure, graded.result.lineno) == (False, None, 9)
    assert graded.result.prints.startswith("'' b'' \ufffd long") and graded.result.prints.endswith("dropped.)\n")


def test_a_tests_files_are_flushed_and_its_temporary_folders_removed(grade, tmp_path):
    code = f"""
        import json, tempfile
        log = open({str(tmp_path / "log")!r}, "w")
        def check(x):
            json.kept = tempfile.TemporaryDirectory(dir={str(tmp_path)!r})
            log.write("seen")
    """
    assert grade(task_of(code)).result.result
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"log": "seen"}


async def test_only_time_spent_outside_the_judge_counts_towards_the_limit():
    async def slow(_):
        await asyncio.sleep(2)
        return "Yes"

    bodies = ["print('began'); __import__('time').sleep(600)", "sum(range(10**15))", "assert judge.yesno('Is it?')"]
    async with Grader(ScriptedJudge(slow), timeout=1) as grader:
        asleep, busy, patient = await asyncio.gather(*(grader.grade(one_liner(b), TestContext()) for b in bodies))

    for late in (asleep, busy):
        assert (late.failure.party, late.failure.retryable, late.result.lineno) == ("test", False, 2)
        assert "time limit of 1 seconds" in late.failure.message
    assert asleep.result.prints == "began\n"
    assert patient.result.result


async def test_cancelling_a_grading_kills_its_process():
    asked = asyncio.Queue()

    async def never(question):
        asked.put_nowait(int(question))
        await asyncio.Event().wait()

    async with Grader(ScriptedJudge(never)) as grader:
        task = one_liner("import os; judge.yesno(str(os.getpid()))")
        grading = asyncio.create_task(grader.grade(task, TestContext()))
        pid = await asyncio.wait_for(asked.get(), 60)
        grading.cancel()
        with pytest.raises(asyncio.CancelledError):
            await grading
        with pytest.raises(ProcessLookupError):
            os.kill(pid, signal.SIGCONT)


async def test_a_test_past_the_memory_limit_is_the_tests_error():
    async with Grader(None, memory_mb=200) as grader:
        greedy = await grader.grade(one_liner("bytearray(1 << 30)"), TestContext())
        modest = await grader.grade(one_liner("bytearray(1 << 20)"), TestContext())

    assert greedy.failure.party == "test" and "MemoryError" in greedy.failure.message
    assert modest.result.result


async def test_keys_are_in_no_part_of_a_grade(monkeypatch):
    key = "sk-grading-" + "0123456789" * 5
    monkeypatch.setenv("OTHER_API_KEY", key)
    protect("configured-secret")
    code = """
        import os
        def check(x, judge):
            key = x.metadata["key"] = os.environ["OTHER_API_KEY"]
            print(key, x.response, judge.yesno("Is it?"))
            assert "a" * 270 + key + "b" * 500 == "a" * 270 + key[:3], key
    """
    async with Grader(ScriptedJudge(f"Yes, {key}")) as grader:
        graded = await grader.grade(task_of(code), TestContext(response="configured-secret"))

    assert graded.result.prints == "*** *** True\n" and graded.result.lineno == 5
    assert "sk-grading" not in graded.model_dump_json()


OPTIMISED = """
import asyncio, sys
from tests.grading.conftest import Grader, TestContext, one_liner

async def main():
    for in_process in (False, True):
        async with Grader(None, in_process=in_process) as grader:
            for body in ("assert False", "import checks; checks.same(1, 2)"):
                graded = await grader.grade(one_liner(body), TestContext())
                print(graded.result.result, graded.failure, "assert 1 == 2" in graded.result.tb)

asyncio.run(main())
"""


def test_asserts_run_under_pythonoptimize_also_in_imported_helpers(tmp_path):
    (tmp_path / "checks.py").write_text("def same(a, b):\n    assert a == b\n")
    env = os.environ | {"PYTHONOPTIMIZE": "1", "PYTHONPATH": str(Path(__file__).parents[2])}
    done = subprocess.run([sys.executable, "-c", OPTIMISED], cwd=tmp_path, env=env, capture_output=True, text=True)

    assert done.stdout == "False None False\nFalse None True\n" * 2, done.stderr


async def test_debugging_runs_the_real_file_here_with_a_working_judge_and_breakpoint(tmp_path, monkeypatch, capsys):
    file = tmp_path / "loans.py"
    file.write_text(
        "def check(x, judge):\n    breakpoint()\n    print(__file__)\n    x.metadata['a'] = 1\n"
        "    assert judge.yesno('Is it?')\n"
    )
    stops = []
    monkeypatch.setattr(sys, "breakpointhook", lambda: stops.append(sys._getframe(1).f_code.co_filename))
    context = TestContext()
    async with Grader(ScriptedJudge("No"), in_process=True) as grader:
        graded = await grader.grade(one_liner("pass", file=file), context)

    assert (graded.result.result, graded.failure, graded.result.lineno, graded.result.prints) == (False, None, 5, "")
    assert stops == [str(file)] and capsys.readouterr().out == f"{file}\n"
    assert graded.result.metadata["a"] == 1 and not context.metadata


def test_the_module_that_tests_import_loads_no_http_client():
    code = "import sys, thinkingbox.common; print(*{'aiohttp', 'asyncio', 'http.client', 'yaml'} & set(sys.modules))"

    assert subprocess.check_output([sys.executable, "-c", code]) == b"\n"


async def test_the_working_directory_is_importable_but_cannot_replace_the_grader(tmp_path, monkeypatch):
    (tmp_path / "thinkingbox").mkdir()
    for name in ("thinkingbox/__init__.py", "queue.py"):
        (tmp_path / name).write_text("raise SystemExit")
    (tmp_path / "limits.py").write_text("MOST = 3")
    monkeypatch.chdir(tmp_path)
    task = one_liner("import limits, os; assert limits.MOST == 3 and 'PYTHONSAFEPATH' not in os.environ")
    async with Grader(None) as grader:
        assert (await grader.grade(task, TestContext())).result.tb == ""


def test_a_helper_beside_the_test_is_told_where_to_go(grade, tmp_path):
    (tmp_path / "loan_helpers.py").touch()

    graded = grade(one_liner("import loan_helpers", file=tmp_path / "loans.py"))

    assert "use the working directory, or PYTHONPATH" in graded.failure.message


@pytest.mark.skipif(sys.version_info >= (3, 14), reason="There, pdb exits instead.")
def test_a_forgotten_breakpoint_is_named(grade):
    assert "stopped at a breakpoint" in grade(one_liner("import pdb; pdb.set_trace()")).failure.message
