"""Every release reads the files of every earlier one. The samples in `formats/` are never edited."""

import json
import shutil
from pathlib import Path

import pytest
import yaml

from thinkingbox.core.trial import FORMAT
from thinkingbox.results.journal import left_in
from thinkingbox.results.reader import read_trials
from thinkingbox.results.records import as_line
from thinkingbox.run.discards import Discards

OUTCOMES = {
    "judged": "pass",
    "wrong": "fail",
    "crashed_test": "error",
    "provider_error": "error",
    "world": "pass",
    "world_wrong": "fail",
    "held": "ungraded",
}


@pytest.fixture(params=range(1, FORMAT + 1))
def sample(request, tmp_path):
    return shutil.copytree(Path(__file__).with_name("formats") / str(request.param), tmp_path, dirs_exist_ok=True)


def outcomes(trials):
    return {trial.uid.partition(":")[2]: trial.outcome for trial in trials}


def leaves(value, *place):
    """A later release may add keys, so only what was written is compared."""
    if not value or not isinstance(value, dict | list):
        return {(place, repr(value))}
    parts = value.items() if isinstance(value, dict) else enumerate(value)
    return set().union(*(leaves(part, *place, key) for key, part in parts))


def test_nothing_is_dropped(sample):
    files = [sample / "results.jsonl", *sample.glob(".results.jsonl.journal/*.json")]
    written = [json.loads(line) for file in files for line in file.read_text().splitlines()]
    written.append(yaml.safe_load((sample / "single.yaml").read_text()))
    trials = [*left_in(sample / "results.jsonl"), *read_trials(sample / "single.yaml")]

    assert outcomes(trials) == OUTCOMES
    for record, trial in zip(written, trials, strict=True):
        assert leaves(record) - leaves(json.loads(as_line(trial))) == set()
    assert trials[1].stored_context().effects == {"ledger": {"payments": [7]}}
    assert [tool.name for tool in trials[1].stored_tools()] == ["balance", "pay"]
    (discards := Discards()).recall(sample / "results.jsonl")
    assert discards.usd == pytest.approx(45e-6)


def test_it_aggregates(sample, tb):
    metrics = json.loads(tb("agg", "results.jsonl", "-f", "json").stdout)["metrics"]

    counted = {"planned": 7, "missing": 1, "passed": 2, "failed": 2, "errors_by_party": {"provider": 1, "test": 1}}
    assert {name: metrics["trials"][name] for name in counted} == counted
    assert {role: spend["requests"] for role, spend in metrics["cost"]["roles"].items()} == {
        "agent": 12,
        "user": 1,
        "judge": 1,
    }
    assert metrics["cost"]["total"]["usd"] == pytest.approx(14 * 45e-6)


def test_it_is_diagnosed(sample, tb):
    shown = tb("diagnose", "results.jsonl", "--uid", "ledger.yaml:world_wrong").stdout

    assert all(word in shown for word in ("payments", "amount", "10", "7"))


def test_it_is_graded_again(sample, tb, endpoint):
    endpoint.models["judge"] = lambda request: '{"false_claims": []}' if "false_claims" in str(request) else "No"
    judge = ["--judge-model", "vllm/judge", "--judge-base-url", endpoint.base_url]

    assert "Regraded 5 trials" in tb("run-test", "-r", "results.jsonl", "-o", "again.jsonl", *judge).stderr

    assert outcomes(read_trials(sample / "again.jsonl")) | {"held": "ungraded"} == OUTCOMES | {"judged": "fail"}
