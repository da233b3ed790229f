import json
import resource
import subprocess

import pytest

import thinkingbox as api
from tests.analysis.runs import record
from tests.conftest import TB
from thinkingbox.core.errors import InputError
from thinkingbox.core.trial import SHORTENED, Trial
from thinkingbox.results import reader, records
from thinkingbox.results.reader import read_trials

LIMIT = 1 << 20


@pytest.fixture
def _low_limit(monkeypatch):
    monkeypatch.setattr(records, "LONGEST_LINE", LIMIT)
    monkeypatch.setattr(reader, "LONGEST_LINE", LIMIT)


@pytest.mark.parametrize("command", ["agg", "pp --line 2", "report"])
def test_a_huge_line_is_refused_within_little_memory(tmp_path, command):
    with open(tmp_path / "results.jsonl", "w") as file:
        file.write(json.dumps(record("t", "P")) + "\n")
        file.truncate(8 << 30)

    done = subprocess.run(
        [*TB, *command.split(), "results.jsonl"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (10**9, 10**9)),
    )

    assert (done.returncode, done.stderr) == (
        1,
        "Error: results.jsonl:2: this line is over the limit of 256 MiB. Delete it.\n",
    )


@pytest.mark.usefixtures("_low_limit")
def test_a_line_at_the_limit_is_read_and_a_longer_one_is_not(tmp_path):
    line = json.dumps(record("t", "P")).ljust(LIMIT)
    (tmp_path / "results.jsonl").write_text(f"{line}\n{line}\n{line} \n")
    trials = read_trials(tmp_path / "results.jsonl")

    assert [next(trials).uid, next(trials).uid] == ["t", "t"]
    with pytest.raises(InputError, match=r"results\.jsonl:3: this line is over"):
        next(trials)


store = api.World("store", schema="CREATE TABLE notes (body TEXT)")


@store.tool
def export(world):
    """Export everything."""
    return "start " + "x" * 2 * LIMIT + " end"


@pytest.mark.usefixtures("_low_limit")
def test_a_trial_too_long_to_store_keeps_its_verdict_and_is_not_run_again(tmp_path):
    task, turns = api.world_task(store, "Export.", expect=api.Expect(refusal=True)), []

    def agent(turn):
        turns.append(turn.tools["export"]())
        return "Exported."

    for resume in (False, True):
        assert api.evaluate(agent, task, output=tmp_path / "results.jsonl", resume=resume).passed == 1

    [trial] = read_trials(tmp_path / "results.jsonl")
    reply = trial.messages[-2].content
    assert reply.startswith("start ") and "more characters" in reply and reply.endswith(" end")
    assert (len(turns), trial.thinkingbox.flags, trial.can_be_graded_again) == (1, [SHORTENED], False)


@pytest.mark.usefixtures("_low_limit")
def test_a_record_of_very_many_small_parts_loses_only_the_bulkiest():
    said = [{"role": "user", "content": "Hello."}]
    trial = Trial.model_validate(record("t", "F", 3, messages=said, raw_messages=[{"a": "b" * 99}] * 20_000))

    stored = Trial.model_validate_json(records.as_line(trial))

    assert (stored.raw_messages, stored.messages, stored.outcome) == (None, trial.messages, "fail")
    assert stored.metadata == {"repetition": 3}
