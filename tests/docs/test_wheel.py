import os
import subprocess
import sys
from pathlib import Path

import pytest
from uv import find_uv_bin

from tests.tools.support import borrow_bytecode

ROOT = Path(__file__).parents[2]


@pytest.mark.timeout(600)
def test_a_built_wheel_works_in_a_clean_environment(tmp_path):
    def run(*words, cwd=tmp_path):
        env = {name: value for name, value in os.environ.items() if not name.startswith(("PYTEST_", "PYTHONPATH"))}
        done = subprocess.run(list(map(str, words)), cwd=cwd, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    uv, programs = find_uv_bin(), tmp_path / "env/bin"
    run(uv, "build", "--wheel", "--python", sys.executable, "--out-dir", "dist", ROOT)
    run(uv, "venv", "--python", sys.executable, "env")
    run(uv, "pip", "install", "--python", "env", "-c", ROOT / "constraints.txt", *tmp_path.glob("dist/*.whl"), "pytest")
    borrow_bytecode(tmp_path / "env")

    assert "10 trials planned, 10 graded" in run(programs / "tb", "demo", "-r", 2)
    (example,) = tmp_path.glob("env/lib/*/site-packages/thinkingbox/example/dataset")
    task = ["-d", example, "-a", "think", "-n", "cloud_drive.py:test_append_some_more_text"]
    assert "1 passed" in run(programs / "tb", "infer", "--model", "builtin:reference", *task, "-o", "results.jsonl")
    run(programs / "tb", "init", "project")
    assert " passed" in run(programs / "pytest", cwd=tmp_path / "project")
