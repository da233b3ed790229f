import json
import resource
import signal
import threading
from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from tests.endpoint import Raw
from tests.run.project import PAID_TEN, failure, keys, passed, pays, wait_until
from thinkingbox.core.messages import Text
from thinkingbox.core.trial import Trial
from thinkingbox.results.journal import Journal

JUDGED = f"{PAID_TEN}; assert judge.yesno('Well?')"


def conversations(project):
    return sum(request["messages"][-1]["role"] == "user" for request in project.endpoint.sent_to("agent"))


def test_an_existing_output_is_moved_aside(project):
    project.infer()
    first = project.output.read_bytes()
    assert "kept as results.1.jsonl" in project.infer().stderr
    assert (project.folder / "results.1.jsonl").read_bytes() == first != project.output.read_bytes()
    assert (project.folder / "results.1_run_metadata.yaml").exists()


@pytest.mark.parametrize("how", [["--resume"], ["--previous-results-file", "./results.jsonl"]])
def test_resuming_matches_by_task_and_repetition_whatever_happened_to_the_file(project, how):
    project.task("a")
    project.task("b")
    project.infer("-r", 2)
    a0, _, b0, b1 = project.output.read_text().splitlines()
    a0 = json.dumps(json.loads(a0) | {"reviewed": {"by": "Ann"}, "outcome": None})
    project.output.write_text(f"{b0}\r\n\r\n{a0}\r\n{b1[:-9]}", encoding="utf-16")

    assert "cut short" in project.infer("-r", 3, *how).stderr

    assert keys(project.records()) == [(name, n) for name in "ab" for n in range(3)]
    kept = [json.loads(a0), json.loads(b0)]
    for record in kept:
        record["thinkingbox"]["plan"]["trials"] = 6
    assert [project.records()[at] for at in (0, 3)] == kept
    assert conversations(project) == 4 + 4


def test_errors_run_again_but_failures_and_crashed_tests_do_not(project):
    project.task("breaks")
    project.task("fails", check="assert False")
    project.task("crashes", check="1 / 0")
    project.endpoint.models["agent"] = [pays(crash=True), pays()]
    project.output = project.folder / "first.jsonl"
    assert "--resume" in project.infer("-b", 1).stderr
    first, project.output = project.records(), project.folder / "second.jsonl"
    project.infer("--previous-results-file", "first.jsonl")
    assert passed(project.records()[0]) and project.records()[1:] == first[1:]
    assert project.records("first.jsonl") == first


def test_a_smaller_plan_keeps_the_trials_that_it_leaves_out(project):
    project.infer("-r", 3)
    project.infer("-r", 2, "--resume")
    assert (len(project.records()), len(project.records("results.1.jsonl")), conversations(project)) == (2, 3, 3)


def test_a_test_listed_twice_has_two_trials(project):
    project.write("list.yaml", ["ledger.yaml:pay_ten"] * 2)
    words = [word.replace("dataset/test_case", "list.yaml") for word in project.command("--resume")]
    for _ in range(2):
        project.tb(*["--test-list" if word == "-i" else word for word in words])
    assert (len(project.records()), conversations(project)) == (2, 2)


CHANGES = {
    "the agent's model": lambda project: project.config["orchestrator"]["agent_model"].update(temperature=0.2),
    "the task or its scenario": lambda project: project.scenario.update(bot_instructions="Be rude."),
    "the test's code": lambda project: project.task(check="pass", user_context="Hi"),
    "the simulated user": lambda project: project.role("user", "Hello"),
    "the judge": lambda project: project.config["judge_model"].update(temperature=0.2),
}


@pytest.mark.parametrize("what", CHANGES)
def test_resuming_under_other_settings_is_refused_by_name(project, what):
    project.task(check=JUDGED, user_context="Hi")
    project.role("judge", "Yes")
    project.infer()
    before = project.output.read_bytes()
    CHANGES[what](project)
    refusal = project.infer("-r", 2, "--resume", code=1).stderr
    assert [name for name in CHANGES if f"  {name}" in refusal] == [what]
    assert project.output.read_bytes() == before
    project.infer("-r", 2, "--resume", "--allow-changes")
    assert conversations(project) == 2


def test_resuming_is_refused_after_an_edit_to_an_agents_file_or_a_tests_import(project):
    project.task(check="import rules; assert rules.PASSES")
    project.config["orchestrator"]["agent_model"] = {"type": "python", "function": "mine:agent"}
    for reply, passes in [("Done.", False), ("All done.", True)]:
        project.write("mine.py", f"def agent(turn):\n    return '{reply} <DONE>'\n")
        project.write("rules.py", f"PASSES = {passes}\n")
        said = project.infer("--resume", code=int(passes)).stderr
    assert "  the agent's source code" in said and "  the code that the test imports" in said

    project.tb("run-test", "-r", "results.jsonl", "--update")
    project.write("mine.py", "def agent(turn):\n    return 'Done. <DONE>'\n")
    assert passed(project.trial("--resume"))


def test_a_file_that_the_run_writes_does_not_prevent_resuming_and_one_that_it_reads_does(project):
    project.task(check="pass")
    project.config["orchestrator"]["agent_model"] = {"type": "python", "function": "mine:agent"}
    code = """
from pathlib import Path
SAID, turns = Path("transcript.json"), []
def agent(turn):
    turns.append(turn)
    if len(turns) == 2:
        SAID.write_text(SAID.read_text() + turn.message)
    return Path("data").joinpath("reply.txt").read_text()
"""
    for name, text in {"mine.py": code, "transcript.json": "", "data/reply.txt": "Done. <DONE>"}.items():
        project.write(name, text)
    project.output = project.folder / "data" / "first.jsonl"
    run = ["-o", project.output, "-b", 1, "--resume", "-r"]

    project.infer(*run, 2)
    project.infer(*run, 3)
    project.write("data/reply.txt", "All done. <DONE>")
    said = project.infer(*run, 4, code=1).stderr

    assert len(project.records()) == 3 and "the file data/reply.txt" in said and "transcript" not in said


def test_what_a_server_and_a_test_are_seen_to_use_is_compared_even_if_it_was_edited_during_the_run(project):
    project.task(check="assert open('li' + 'mit').read()")
    ledger = Path(__file__).with_name("ledger_server.py").read_text()
    project.write("servers/fees.py", "import os\nFEE = open(os.environ['REGION'] + '.rates').read()")
    project.write("servers/mine.py", f"import fees\n{ledger}")
    project.write("mine.yaml", {"servers": {"ledger": {"command": ["{python}", "servers/mine.py"]}}})
    for name in ("eu.rates", "us.rates", "limit"):
        project.write(name, "1")

    def reply(request):
        if conversations(project) == 2 and request["messages"][-1]["role"] == "user":
            project.write("eu.rates", "22")
        return pays()(request)

    project.endpoint.models["agent"] = reply
    run = ["--servers", "mine.yaml", "-b", 1, "--resume", "-r"]
    assert "cold" not in project.infer(*run, 2, env={"REGION": "eu"}).stderr
    project.write("limit", "2")
    said = project.infer(*run, 3, env={"REGION": "us"}, code=1).stderr

    changes = [line.strip() for line in said.splitlines() if line.startswith("  the ")]
    assert changes == ["the file eu.rates", "the test's file limit", "the variable REGION"]


def test_new_keys_time_limits_and_tasks_do_not_prevent_resuming(project):
    project.infer()
    project.config["orchestrator"]["agent_model"] |= {"timeout": 5, "credential": {"api_key": "another-key"}}
    project.task("new")
    project.infer("--resume")
    assert conversations(project) == 2


@pytest.mark.parametrize("status", [500, 403])
def test_after_a_judges_failure_only_the_grading_is_repeated(project, status):
    project.task(check=JUDGED)
    project.role("judge", Raw(status, {"error": "no"}), max_retries_server_error=0)
    assert failure(project.trial(code=1))[0] == "judge"
    project.endpoint.models["judge"] = "Yes"
    assert passed(project.trial("--resume")) and conversations(project) == 1


def test_ungraded_trials_are_graded_on_resume(project):
    assert project.trial("--no-test")["test_result"] is None
    assert passed(project.trial("--resume")) and conversations(project) == 1


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_run_keeps_finished_trials_and_ungraded_conversations(project, number):
    asked, release = threading.Event(), threading.Event()
    project.task("slow", check=JUDGED)
    project.task("quick")
    project.role("judge", lambda request: asked.set() or (release.wait(120) and "Yes"))
    with project.start() as run:
        wait_until(lambda: asked.is_set() and project.records())
        assert "another run is writing" in project.infer(code=1).stderr
        run.send_signal(number)
        said = run.communicate()[0]
    release.set()
    assert keys(project.records()) == [("quick", 0)]
    assert number == signal.SIGKILL or (run.returncode == 1 and "--resume" in said and "Traceback" not in said)
    wait_until(lambda: not project.processes(), 10)

    project.infer("--resume")

    assert keys(project.records()) == [("slow", 0), ("quick", 0)] and all(map(passed, project.records()))
    assert conversations(project) == 2
    assert not list(project.folder.glob(".*"))


def test_a_full_disk_stops_the_run_and_it_can_be_resumed(project):
    with project.start("-r", 30, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (20_000,) * 2)) as run:
        said = run.communicate()[0]
    assert run.returncode == 1 and "Cannot write results.jsonl" in said and "Traceback" not in said
    kept = project.records()
    assert kept and project.output.read_bytes().endswith(b"\n")
    project.infer("-r", 30, "--resume")
    assert keys(project.records()) == [("pay_ten", n) for n in range(30)]
    assert all(record in project.records() for record in kept)


@given(st.lists(st.text(max_size=20), min_size=1, max_size=4), st.data())
def test_a_journal_cut_at_any_byte_keeps_every_whole_record(tmp_path_factory, texts, data):
    path = tmp_path_factory.mktemp("journal") / "results.jsonl"
    trials = [Trial(uid=str(n), messages=[Text(role="user", content=text)]) for n, text in enumerate(texts)]
    with Journal(path) as journal:
        journal.begin()
        for slot in data.draw(st.permutations(range(len(trials)))):
            journal.append(slot, trials[slot])
    whole = path.read_bytes()
    cut = data.draw(st.integers(0, len(whole)))
    path.write_bytes(whole[:cut])
    with Journal(path) as journal:
        assert list(journal.earlier()) == trials[: whole[: cut + 1].count(b"\n")]


def test_run_test_regrades_a_whole_file_in_place(project):
    project.infer("-r", 3)
    project.task(check='assert x.effects["ledger"]["payments"] == [20]')
    project.save()
    assert "3 changed" in project.tb("run-test", "-r", "results.jsonl", "--update").stderr
    assert list(map(passed, project.records())) == [False] * 3
    project.infer("-r", 3, "--resume")
    assert conversations(project) == 3


def test_run_test_keeps_a_verdict_when_the_judge_is_down(project):
    project.task(check=JUDGED)
    project.role("judge", ["Yes", Raw(403)])
    before = project.trial()
    project.tb("run-test", "-c", "config.yaml", "-r", "results.jsonl", "--update", code=1)
    assert project.records() == [before]


def test_run_test_on_one_record_writes_its_verdict_or_keeps_its_format(project):
    project.output = project.folder / "one.yaml"
    project.infer()
    project.task("other", check="assert False")
    project.save()
    project.tb("run-test", "-r", "one.yaml", code=1)
    project.tb("run-test", "-r", "one.yaml", "-o", "one.yaml", code=1)
    shown = project.tb("run-test", "-r", "one.yaml", "-n", "ledger.yaml:other", "-o", "verdict.yaml", "-v").stdout
    verdict = yaml.safe_load((project.folder / "verdict.yaml").read_text())
    assert (list(verdict), verdict["test_result"]["result"], "Result: False" in shown) == (["test_result"], False, True)
    project.tb("run-test", "-r", "one.yaml", "--update")
    assert project.output.read_text().startswith("uid:")
