"""Store what a release writes: `python -m tests.released.record VERSION BIN`, where BIN holds its `tb` and `pytest`.

First give the folder VERSION what a user would have written: dataset/, servers/ and config.yaml.
"""

import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from tests.endpoint import Endpoint, calls

HERE = Path(__file__).parent
PROJECT = "/project"
"""Stands for the folder in which the files were written."""

SCRIPT = ["--model", "builtin:flaky"]
RUNS = {
    "world": ["-d", "dataset", "-a", "plain", "-i", "dataset/test_case/shop.yaml", *SCRIPT],
    "mcp": ["-d", "dataset", "-a", "plain", "-i", "dataset/test_case/drive.py", *SCRIPT],
    "models": ["-d", "dataset", "-a", "plain", "-i", "dataset/test_case/ledger.py", "-c", "config.yaml"],
    "generated": ["-d", "generated", "-a", "think", "--test-list", "generated/tests.yaml", *SCRIPT],
    "suite": ["--suite", "business-v1/retail", "-n", "retail.yaml:redeem_points-test-mixed-20261225-40b", *SCRIPT],
    "function": ["--suite", "from_sqlite/test_agent.py", "--model", "python:from_sqlite/agent.py:respond"],
}
REPEAT = dict.fromkeys(RUNS, 1) | {"world": 3, "mcp": 2}
"""Enough for the script to fail once."""


def serve_models(endpoint):
    """Returns the variables that config.yaml needs."""
    agent = ["How much is it?", calls(("pay", {"amount": 10})), "Paid. <DONE>"]
    endpoint.models["agent"] = lambda request: agent[sum(each["role"] == "assistant" for each in request["messages"])]
    endpoint.models |= {"user": "It is 10.", "judge": "Yes"}
    return {"MODEL_URL": endpoint.base_url}


def record(folder, programs):
    def run(program, *words, cwd=folder):
        done = subprocess.run([programs / program, *words], cwd=cwd, check=True, stdout=subprocess.PIPE, text=True)
        return done.stdout

    run("tb", "generate", "--domain", "retail", "--count", "2", "--difficulty", "easy", "-o", "generated")
    run("tb", "dump-tests", "-d", "dataset", "--test-list", "dataset/scripted.yaml", "-o", "dumped.jsonl")

    run("tb", "init", "from_template")
    with closing(sqlite3.connect(folder / "shop.db")) as database:
        database.executescript("PRAGMA page_size = 512;" + (folder / "from_template/schema.sql").read_text())
    run("tb", "init", "from_sqlite", "--from", "shop.db")
    options = ["-p", "no:cacheprovider", "--tb-repeat", "2", "--tb-results", "../gate.jsonl"]
    run("pytest", *options, cwd=folder / "from_template")

    for name, words in RUNS.items():
        run("tb", "infer", *words, "-r", str(REPEAT[name]), "-o", f"{name}.jsonl")
    for name in [*RUNS, "gate"]:
        (folder / f"{name}_agg.json").write_text(run("tb", "agg", f"{name}.jsonl", "-f", "json"))
        (folder / f"{name}_diagnose.jsonl").write_text(run("tb", "diagnose", f"{name}.jsonl", "-f", "json"))


def move(folder, old, new):
    """Rewrite the paths in the files that hold any."""
    for file in [*folder.glob("*.jsonl"), *folder.glob("*.yaml")]:
        file.write_text(file.read_text().replace(old, new))


if __name__ == "__main__":
    stored = HERE / sys.argv[1]
    with tempfile.TemporaryDirectory() as temporary, Endpoint() as endpoint:
        os.environ.update(serve_models(endpoint))
        shutil.copytree(stored, temporary, dirs_exist_ok=True)
        record(Path(temporary), Path(sys.argv[2]).absolute())
        move(Path(temporary), temporary, PROJECT)
        shutil.copytree(temporary, stored, ignore=shutil.ignore_patterns("__pycache__"), dirs_exist_ok=True)
