import csv
import io
import json

import pytest

from tests.analysis.conftest import tb  # noqa: F401
from tests.diagnosis.trials import failed, save, solved_instead_of_hold

CAUSE = "tickets.status is solved, expected hold"


def passed():
    trial = failed()
    trial.test_result.result, trial.test_result.reward = True, 1
    return trial


@pytest.fixture
def agg(tb, tmp_path):  # noqa: F811
    def run(*words, more=()):
        stopped = solved_instead_of_hold(finish_reason="agent_limit")
        trials = [*(solved_instead_of_hold(str(id)) for id in range(13)), stopped, *[passed()] * 6, *more]
        return tb("agg", save(tmp_path / "r.jsonl", trials), *words).stdout

    return run


@pytest.mark.parametrize("form", ["table", "markdown", "junit"])
def test_failures_on_different_rows_share_a_cause(agg, form):
    shown = agg("-f", form)

    assert f"14 of 20: {CAUSE}" in shown
    assert "Silent failure rate: 0.650 (13 trials" in shown


def test_json_and_csv_hold_the_same_figures(agg):
    failures = json.loads(agg("-f", "json"))["metrics"]["failures"]
    (task,) = csv.DictReader(io.StringIO(agg("-f", "csv")))
    figures = {row["figure"]: row for row in csv.DictReader(io.StringIO(agg("-f", "csv", "--summary")))}

    assert failures["causes"] == [{"cause": CAUSE, "trials": 14, "out_of": 20, "tasks": {"desk.py:test_a": 14}}]
    assert (failures["signatures"]["wrong_update"], failures["effects"]["wrong"]) == (14, 14)
    assert (task["silent_failures"], task["main_cause"]) == ("13", CAUSE)
    assert float(figures["silent failure rate"]["value"]) == failures["silent_failure_rate"] == 0.65
    assert (figures["cause"]["value"], figures["cause"]["reason"]) == ("14", CAUSE)


@pytest.mark.parametrize(
    ("trial", "reason"),
    [(failed(line=""), "say nothing about the state"), (failed(thinkingbox={"until_fail": 20}), "first failure")],
)
def test_the_rate_is_withheld_where_it_would_mislead(agg, trial, reason):
    failures = json.loads(agg("-f", "json", more=[trial]))["metrics"]["failures"]

    assert failures["silent_failure_rate"] is None and reason in failures["withheld"]


def test_a_cause_cannot_become_a_formula(agg):
    assert ",'=cmd()," in agg("-f", "csv", more=[failed(line="=cmd()", uid="b")])
