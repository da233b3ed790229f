"""`benchmarks/killed_runs.py` does the same at many moments, and on each kind of server."""

import subprocess
import sys
from pathlib import Path

SCRIPT = Path(__file__).parents[2] / "benchmarks/killed_runs.py"


def test_a_killed_run_leaves_nothing_behind_after_the_next():
    command = [sys.executable, SCRIPT, "--engines", "sqlite", "--kills", "1", "--seed", "1"]
    ended = subprocess.run(command, capture_output=True, text=True, timeout=300)

    assert (ended.returncode, ended.stdout.count(": nothing left")) == (0, 2), ended.stdout + ended.stderr
