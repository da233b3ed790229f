import itertools
import subprocess
import sys

import pytest

import thinkingbox as tb
from tests.agents.support import CANCEL, function, ordered
from tests.worlds.shop import shop
from thinkingbox.results.reader import read_trials


def test_the_package_imports_nothing_until_a_name_is_used():
    code = "import sys; before = set(sys.modules); import thinkingbox; print(*set(sys.modules) - before)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["thinkingbox"]


def test_the_public_names_are_these_and_type_checkers_see_the_same():
    names = "Expect Migrate Refusal Results Task ThinkingBoxError Tool Turn Unavailable World aevaluate delete evaluate"
    more = (
        "anything between changed contains from_now gate import_traces new nonempty one_of recorded_agent refresh regex"
    )
    more += " approved draft drafted_tasks explain load_tau2 text"
    assert dir(tb) == sorted([*names.split(), *more.split(), "App", "insert", "load_tasks", "update", "world_task"])
    with open(f"{tb.__file__}i") as file:
        source = file.read()
    for name in tb.__all__:
        assert f"from {getattr(tb, name).__module__} import {name} as {name}\n" in source


async def test_both_forms_work_inside_a_running_loop_as_in_a_notebook():
    task = ordered({"calls": [CANCEL]})
    assert tb.evaluate(function, task).passed == (await tb.aevaluate(function, task)).passed == 1


def test_a_threshold_applies_to_each_task():
    counter = itertools.count()

    def respond(turn):
        return "Done." if next(counter) == 0 else turn.tools["cancel_order"](order_id="A-1")

    results = tb.evaluate(respond, [ordered(uid="flaky"), ordered(uid="steady")], repeat=10, concurrency=1)

    assert (bool(results), results.pass_all(10), results.pass_all(11)) == (False, 0.5, None)
    assert results.check(0.9) is results
    with pytest.raises(AssertionError, match="flaky: 1 of 10 trials failed"):
        results.check(0.95)
    with pytest.raises(tb.ThinkingBoxError, match="share of trials"):
        results.check(90)


def test_resuming_runs_only_what_has_no_verdict(tmp_path):
    turns = []

    def respond(turn):
        turns.append(turn)
        if len(turns) == 2:
            raise tb.Unavailable
        return turn.tools["cancel_order"](order_id="A-1")

    options = {"repeat": 3, "concurrency": 1, "output": tmp_path / "out.jsonl"}
    assert tb.evaluate(respond, ordered(), **options).errored == 1
    assert tb.evaluate(respond, ordered(), **options, resume=True).passed == 3
    assert len(turns) == 4
    assert [trial.outcome for trial in read_trials(options["output"])] == ["pass"] * 3


def test_a_bare_model_or_script_can_be_the_agent():
    assert tb.evaluate("builtin:reference", ordered())
    assert not tb.evaluate("builtin:idle", ordered())


def test_an_agents_words_cannot_drive_the_terminal():
    assert "\x1b" not in str(tb.evaluate(lambda turn: "\x1b[2JDone \ud800", ordered()))


@pytest.mark.parametrize(
    ("tasks", "options", "said"),
    [
        ([], {}, "no tasks"),
        ([ordered(), ordered()], {}, "Give each a `uid`"),
        (tb.world_task(shop, "Hello."), {}, "nothing says what is right"),
        (function, {}, "Expected tasks"),
        (ordered(), {"repeat": 0}, "at least 1"),
        ({"cancel": ordered()}, {}, "Give its `.values"),
        (ordered(), {"agent_seconds": "5"}, "`agent_seconds` must be a number of seconds above 0, not '5'"),
        (ordered(), {"database": "no"}, "`database` must be True or False"),
        (ordered(), {"config": {"api_key": "secret"}}, "`config` must be a path, not a dict"),
        (ordered(), {"judge_model": function}, "`judge_model` must be a model's name"),
        (ordered(), {"resume": True}, "needs the `output`"),
        (ordered(), {"user_model": "command:true"}, "needs a model"),
    ],
)
def test_what_cannot_be_measured_is_refused(tasks, options, said):
    with pytest.raises(tb.ThinkingBoxError, match=said):
        tb.evaluate(function, tasks, **options)


@pytest.mark.parametrize(
    ("agent", "options", "said"),
    [
        (None, {}, "a model's name as `agent`, or a file as `config`"),
        ("gpt-5", {}, "openai/gpt-5 with its URL in OPENAI_BASE_URL"),
        ("anthropic/claude", {}, "or ANTHROPIC_BASE_URL for a server of your own"),
        ("azure/gpt-5", {}, "Set AZURE_OPENAI_ENDPOINT."),
        ("builtin:facts", {}, "Give it as `user_model`"),
        (function, {"judge_model": "builtin:idle"}, "`judge_model`: a builtin script"),
        (function, {"servers_python": "no-such-python"}, "`servers_python`: there is no interpreter"),
    ],
)
def test_errors_name_arguments_and_not_flags(agent, options, said, monkeypatch):
    for name in ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_BASE_URL", "AZURE_OPENAI_ENDPOINT"):
        monkeypatch.delenv(name, raising=False)

    with pytest.raises(tb.ThinkingBoxError) as caught:
        tb.evaluate(agent, ordered(), **options)

    assert said in str(caught.value) and "--" not in str(caught.value)


def test_advice_given_during_a_run_names_arguments_too(tmp_path, caplog):
    judged = {"test_code": "__tb_test_fn = lambda judge: judge.yesno('Is it?')", "user_context": "You are in a hurry."}
    task = ordered({"calls": [CANCEL]}).model_copy(update=judged)

    assert "Pass `judge_model`" in str(tb.evaluate(function, task, output=tmp_path / "out.jsonl"))
    assert "Pass `user_model`" in caplog.text
    with pytest.raises(tb.ThinkingBoxError, match="pass `allow_changes`"):
        tb.evaluate("builtin:idle", task, output=tmp_path / "out.jsonl", resume=True)
    mixed = tb.evaluate("builtin:idle", task, repeat=2, output=tmp_path / "out.jsonl", resume=True, allow_changes=True)
    assert len(mixed.trials) == 2 and "Mixing results" in caplog.text


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ({"agent": function}, "names a prompt in the dataset"),
        ({"test_list": ["loans.py:renew"]}, "Give a list of tests as `names`"),
        ({"dataset": __file__}, "this is a file"),
    ],
)
def test_load_tasks_says_what_its_arguments_are(arguments, said):
    with pytest.raises(tb.ThinkingBoxError, match=said):
        tb.load_tasks(**{"dataset": "dataset", "agent": "base"} | arguments)


def test_a_misspelt_option_is_refused():
    with pytest.raises(TypeError, match="no option 'treshold'"):
        tb.gate(function, ordered(), treshold=0.5)


def test_an_expectation_in_the_wrong_shape_says_how_to_write_it():
    notes, change = tb.World("notes", schema="CREATE TABLE notes (body TEXT)"), tb.insert("notes", body="milk")

    assert tb.Expect(changes=change).changes == [change]
    with pytest.raises(tb.ThinkingBoxError, match=r"expect=Expect\(changes="):
        tb.world_task(notes, "milk", expect=[change])
    with pytest.raises(tb.ThinkingBoxError, match="{'id': 1}"):
        tb.update("notes", 1, body="eggs")
