import json
import sys
from pathlib import Path

import pytest

ACTIONS = [{"name": "get_lamp", "arguments": {}}, {"name": "switch_on", "arguments": {}, "requestor": "user"}]


def write_checkout(root, domain):
    """With the layout of τ²-bench, and none of its code."""
    (root / "src/tau2").mkdir(parents=True)
    (root / "pyproject.toml").write_text('[project]\nversion = "1.0.1"\n')
    (data := root / "data/tau2/domains" / domain).mkdir(parents=True)
    criteria = {"plain": {"actions": ACTIONS}, "judged": {"actions": ACTIONS, "nl_assertions": ["It is kind."]}}
    tasks = [{"id": name, "user_scenario": {}, "evaluation_criteria": each} for name, each in criteria.items()]
    files = {"db": {}, "tasks": tasks, "split_tasks": {"base": list(criteria), "train": ["plain"]}}
    for name, content in files.items():
        (data / f"{name}.json").write_text(json.dumps(content))
    return root


def write_stand_in(path):
    """Given as the servers' Python."""
    path.write_text(f"#!/bin/sh\nexec '{sys.executable}' -IS '{Path(__file__).with_name('stand_in.py')}'\n")
    path.chmod(0o755)
    return str(path)


@pytest.fixture
def checkout(tmp_path):
    return write_checkout(tmp_path / "checkout", "retail")


@pytest.fixture
def stand_in(tmp_path):
    return write_stand_in(tmp_path / "stand-in")
