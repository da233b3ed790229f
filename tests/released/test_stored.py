"""What users stored with a release opens whole. Each folder here was written by that release, with `record.py`."""

import base64
import hashlib
import json
import re
import shutil
import subprocess
import sys
import zlib

import pytest

from tests.released.record import HERE, PROJECT, REPEAT, RUNS, SCRIPT, move, serve_models
from tests.results.test_formats import leaves
from thinkingbox.results.reader import read_trials
from thinkingbox.results.records import as_line

DIGESTS = {"1.0.0": "db632407e0011bf7"}

RESULT_FILES = [*RUNS, "gate"]
GRADED_WITH = {
    "world": ["-d", "dataset"],
    "mcp": ["-d", "dataset"],
    "models": ["-d", "dataset", "-c", "config.yaml"],
    "function": ["--suite", "from_sqlite/test_agent.py"],
    "generated": ["-d", "generated"],
    "gate": ["--suite", "from_template/test_agent.py"],
}


@pytest.fixture(params=DIGESTS)
def project(request, tmp_path, endpoint, monkeypatch):
    """A copy, as if the release had written it where it now is."""
    shutil.copytree(HERE / request.param, tmp_path, dirs_exist_ok=True)
    move(tmp_path, PROJECT, str(tmp_path))
    for name, value in serve_models(endpoint).items():
        monkeypatch.setenv(name, value)
    return tmp_path


def records(text):
    return [json.loads(line) for line in text.splitlines()]


def outcomes(path):
    return {(trial.uid, trial.metadata["repetition"]): trial.outcome for trial in read_trials(path)}


def findings(diagnoses):
    """What each diagnosis found, apart from its wording."""
    facts = ("kind", "table", "key", "column", "actual", "expected", "call")
    return [
        (
            each["line"],
            each["signature"],
            each["silent"],
            [[cell[name] for name in facts] for cell in each["differences"]],
        )
        for each in diagnoses
    ]


@pytest.mark.parametrize("version", DIGESTS)
def test_the_files_are_as_the_release_wrote_them(version):
    files = sorted(file for file in (HERE / version).rglob("*") if file.is_file() and file.suffix != ".pyc")

    assert hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:16] == DIGESTS[version]


@pytest.mark.parametrize("name", RESULT_FILES)
def test_reading_results_drops_nothing(project, name):
    path = project / f"{name}.jsonl"

    for record, trial in zip(records(path.read_text()), read_trials(path), strict=True):
        assert leaves(record) - leaves(json.loads(as_line(trial))) == set()
        assert trial.stored_context().effects
        assert trial.stored_tools() is not None


@pytest.mark.parametrize("name", RESULT_FILES)
def test_results_aggregate_to_the_same_figures(project, in_process, name):
    def figures(text):
        return leaves(json.loads(text, parse_float=lambda number: round(float(number), 6)))

    now = in_process("agg", f"{name}.jsonl", "-f", "json").stdout

    assert figures((project / f"{name}_agg.json").read_text()) - figures(now) == set()


@pytest.mark.parametrize("name", ["world", "mcp", "suite"])
def test_failures_get_the_same_diagnosis(project, in_process, name):
    then = records((project / f"{name}_diagnose.jsonl").read_text())

    assert findings(records(in_process("diagnose", f"{name}.jsonl", "-f", "json").stdout)) == findings(then) != []


def test_a_report_holds_every_trial_and_its_differences(project, in_process):
    in_process("report", *(f"{name}.jsonl" for name in RESULT_FILES))

    chunks = re.findall(r">(eF[\w+/=]+)<", (project / "report.html").read_text())
    items = [item for chunk in chunks for item in json.loads(zlib.decompress(base64.b64decode(chunk)))]
    trials = [item for item in items if isinstance(item, dict)]
    assert len(trials) == sum(len(outcomes(project / f"{name}.jsonl")) for name in RESULT_FILES)
    places = [difference["place"] for trial in trials for difference in trial["differences"]]
    assert places == ["refunds.details", "customers.points"]


@pytest.mark.parametrize("name", GRADED_WITH)
def test_results_are_graded_again_alike(project, tb, name):
    then = outcomes(project / f"{name}.jsonl")

    done = tb("run-test", "-r", f"{name}.jsonl", "-o", "again.jsonl", *GRADED_WITH[name])

    assert f"Regraded {len(then)} trial" in done.stderr
    assert outcomes(project / "again.jsonl") == then


@pytest.mark.parametrize("name", [name for name in RUNS if name != "suite"])
def test_a_run_resumes_with_its_trials_kept(project, tb, name):
    path = project / f"{name}.jsonl"
    then = {trial.thinkingbox.id: trial.outcome for trial in read_trials(path)}

    done = tb("infer", *RUNS[name], "-r", REPEAT[name] + 1, "-o", path, "--resume")

    now = {trial.thinkingbox.id: trial.outcome for trial in read_trials(path)}
    assert "Warning" not in done.stderr
    assert then.items() < now.items()
    assert {now[id] for id in now.keys() - then.keys()} == {"pass"}


@pytest.mark.parametrize(
    "words", [["infer", *RUNS["suite"], "-o", "suite.jsonl", "--resume"], ["run-test", "-r", "suite.jsonl", "-o", "x"]]
)
def test_the_withdrawn_suite_says_how_to_go_on_and_leaves_its_results_alone(project, tb, words):
    then = (project / "suite.jsonl").read_bytes()

    said = " ".join(tb(*words, code=1).stderr.split())

    assert "business-v1 is withdrawn" in said and "Use business-v2" in said and "-d DIR" in said
    assert (project / "suite.jsonl").read_bytes() == then


@pytest.mark.parametrize("name", ["world", "mcp"])
def test_failures_replay_as_recorded(project, tb, name):
    [replay] = records(tb("replay", f"{name}.jsonl", "-f", "json").stdout)

    assert (replay["replayed"], replay["diverged_calls"], replay["ends_as_recorded"]) == ("fail", [], True)


def test_dumped_tasks_run_to_the_same_verdicts(project, tb):
    tb("infer", "-i", "dumped.jsonl", *SCRIPT, "-r", 3, "-o", "new.jsonl")

    then = outcomes(project / "world.jsonl") | outcomes(project / "mcp.jsonl")
    assert then.items() <= outcomes(project / "new.jsonl").items()


@pytest.mark.parametrize(("folder", "tests"), [("from_template", 3), ("from_sqlite", 2)])
def test_a_started_project_passes(project, folder, tests):
    words = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", "--tb-repeat", "2"]

    done = subprocess.run(words, cwd=project / folder, capture_output=True, text=True)

    assert f"= {tests} passed" in done.stdout, done.stdout
