"""What goes wrong around a run: pipes, files that move, and resuming that is itself cut short."""

import json
import os
import signal
import subprocess
import threading
import unicodedata

import pytest
import yaml

from tests.conftest import TB
from tests.endpoint import Raw, calls
from tests.run.project import failure, keys, passed, pays, wait_until
from tests.run.test_resume import JUDGED, conversations


def infer_with_no_reader(project, stream, *words):
    reader, writer = os.pipe()
    os.close(reader)
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, stream: writer}
    with open(writer):
        return subprocess.run([*TB, *project.command(*words)], cwd=project.folder, text=True, **streams)


def test_a_closed_stdout_stops_a_verbose_run_and_costs_no_conversation(project):
    done = infer_with_no_reader(project, "stdout", "-v", "-r", 20, "-b", 3)
    assert done.returncode == 1 and "--resume" in done.stderr and "Traceback" not in done.stderr
    assert len(project.records()) == conversations(project) < 20


def test_a_run_goes_on_when_nobody_reads_its_notices(project):
    assert infer_with_no_reader(project, "stderr", "-r", 4, "-b", 2).returncode == 0
    assert list(map(passed, project.records())) == [True] * 4


@pytest.mark.parametrize("mishap", ["deleted", "replaced"])
def test_an_output_that_goes_during_the_run_is_written_again(project, mishap):
    def meddle(request):
        project.output.unlink()
        if mishap == "replaced":
            project.output.write_text("notes\n")
        return "Nothing to pay. <DONE>"

    project.endpoint.models["agent"] = ["No. <DONE>", meddle]
    project.infer("-r", 2, "-b", 1)
    assert keys(project.records()) == [("pay_ten", 0), ("pay_ten", 1)]
    assert mishap == "deleted" or (project.folder / "results.1.jsonl").read_text() == "notes\n"


@pytest.mark.skipif(os.geteuid() == 0, reason="root may write anywhere")
@pytest.mark.parametrize("locked", ["file", "folder"])
def test_a_read_only_output_is_refused_and_left_as_it_is(project, locked):
    project.infer()
    before, words = project.output.read_bytes(), project.command()
    path = project.output if locked == "file" else project.folder
    path.chmod(0o555)
    try:
        assert "Cannot write results.jsonl" in project.tb(*words, code=1).stderr
    finally:
        path.chmod(0o755)
    assert project.output.read_bytes() == before and conversations(project) == 1


def test_a_resumed_run_that_stops_leaves_ungraded_trials_in_the_file(project):
    project.task(check=JUDGED)
    project.role("judge", Raw(401, {"error": "wrong key"}))
    project.infer("-r", 4, "--no-test")
    project.infer("-r", 4, "-b", 1, "--resume", code=1)
    assert keys(project.records()) == [("pay_ten", n) for n in range(4)]
    assert not list(project.folder.glob(".*"))


def test_a_previous_files_held_conversations_are_not_run_again(project):
    asked, release = threading.Event(), threading.Event()
    project.task(check=JUDGED)
    project.role("judge", lambda request: asked.set() or (release.wait(120) and "Yes"))
    with project.start() as run:
        wait_until(asked.is_set)
        run.kill()
    release.set()
    project.output = project.folder / "second.jsonl"
    assert passed(project.trial("--previous-results-file", "results.jsonl")) and conversations(project) == 1


@pytest.mark.parametrize("source", ["-", "/dev/stdin"])
def test_previous_results_from_a_pipe_are_refused_and_not_paid_for_again(project, source):
    project.infer()
    refusal = project.infer("--previous-results-file", source, stdin=project.output.read_text(), code=1)
    assert "ordinary file" in refusal.stderr and conversations(project) == 1


def test_a_conversation_with_no_state_to_grade_is_kept_aside(project):
    record = project.trial("--no-test")
    del record["thinkingbox"]
    project.output.write_text(json.dumps(record) + "\n")
    assert passed(project.trial("--resume"))
    assert project.records("results.1.jsonl") == [record]


@pytest.mark.parametrize("words", [[], ["--no-test"]])
def test_a_trial_that_is_only_closing_its_servers_is_finished(project, words):
    closing = project.folder / "closing"
    project.scenario["world_state"]["ledger"] = {"slow_teardown": str(closing)}
    project.task(check=JUDGED)
    project.role("judge", "Yes")
    with project.start(*words) as run:
        wait_until(closing.exists)
        run.send_signal(signal.SIGINT)
        run.communicate()
    project.trial("--resume", *words)
    assert conversations(project) == 1 and len(project.endpoint.sent_to("judge")) == (not words)


def test_a_stuck_grading_of_a_resumed_trial_meets_the_timeout(project):
    release = threading.Event()
    project.task(check=JUDGED)
    project.role("judge", lambda request: (release.wait(20) and "Yes") or "Yes")
    project.infer("--no-test")
    assert failure(project.trial("--resume", "--timeout", 0.5, code=1)) == ("harness", True)
    release.set()
    assert passed(project.trial("--resume")) and conversations(project) == 1


@pytest.mark.parametrize("suffix", [".jsonl", ".yaml"])
def test_run_test_never_erases_the_results_that_its_output_holds(project, suffix):
    project.infer()
    other = project.folder / f"other{suffix}"
    other.write_bytes(project.output.read_bytes())
    project.tb("run-test", "-r", "results.jsonl", "-o", other.name)
    assert project.records(f"other.1{suffix}") == project.records()


def test_one_damaged_state_does_not_stop_the_others_being_regraded(project):
    project.infer("-r", 2)
    damaged, whole = project.records()
    damaged["thinkingbox"]["context"] = "AAAA"
    project.output.write_text(f"{json.dumps(damaged)}\n{json.dumps(whole)}\n")
    project.task(check="assert False")
    project.save()
    assert "damaged" in project.tb("run-test", "-r", "results.jsonl", "--update", code=1).stderr
    assert list(map(passed, project.records())) == [True, False]


def test_tasks_that_share_a_uid_never_get_each_others_verdict(project):
    project.save()
    first = (project.folder / "dataset/test_case/ledger.yaml").read_text()
    project.write("dataset/test_case/more/ledger.yaml", first.replace("10", "20"))
    project.infer()
    before = list(map(passed, project.records()))
    assert sorted(before) == [False, True]
    project.tb("run-test", "-r", "results.jsonl", "--update")
    assert list(map(passed, project.records())) == before

    project.write("dataset/test_case/ledger.yaml", first + first.partition("\n")[2])
    assert "several tests named" in project.tb("run-test", "-r", "results.jsonl", "--update", code=1).stderr


def test_a_token_limit_is_part_of_the_models_fingerprint(project):
    project.config["orchestrator"]["agent_model"]["max_completion_tokens"] = 100
    project.infer()
    project.config["orchestrator"]["agent_model"]["max_completion_tokens"] = 200
    assert "the agent's model" in project.infer("--resume", code=1).stderr


def test_numbers_that_json_lacks_leave_a_file_that_can_be_resumed(project):
    project.task("reward", check="return float('nan')")
    project.task("argument", check="assert x.tool_calls")
    project.endpoint.models["agent"] = pays(float("inf"))
    project.infer("--dump", "testcontext,raw")
    before = project.records()
    assert passed(before[1])
    project.infer("--resume")
    assert project.records() == before


def test_a_chat_that_reads_a_pipe_ends_on_a_signal(project):
    project.save()
    words = [*TB, "tui", "-c", "config.yaml", "-d", "dataset", "-a", "plain", "-n", "ledger.yaml:pay_ten"]
    with subprocess.Popen(words, cwd=project.folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as chat:
        next(line for line in chat.stdout if "Paid." in line)
        chat.terminate()
        assert chat.wait(20) == 1


def test_a_file_that_other_programs_respelt_still_resumes(project):
    project.task("café")
    project.infer("-r", 3)
    before, respelt = project.records(), project.records()
    respelt[0]["uid"] = unicodedata.normalize("NFD", respelt[0]["uid"])
    respelt[1]["metadata"]["repetition"], respelt[2]["metadata"]["repetition"] = 1.0, "2"
    project.output.write_text("".join(json.dumps(record) + "\n" for record in respelt))
    project.infer("-r", 3, "--resume")
    assert project.records() == before


def test_a_last_record_with_a_typing_mistake_is_not_erased_as_torn(project):
    project.infer("-r", 2)
    project.output.write_text(edited := project.output.read_text().removesuffix("}\n") + ",}\n")
    assert "results.jsonl:2" in project.infer("-r", 2, "--resume", code=1).stderr
    assert project.output.read_text() == edited


@pytest.mark.parametrize("words", [["-i", "dataset/test_csae"], ["-a", "plian"], ["--previous-results-file", "no"]])
def test_a_mistyped_input_leaves_the_output_alone(project, words):
    project.output.write_text("precious")
    assert words[1] in project.infer(*words, code=1).stderr
    assert [path.read_text() for path in project.folder.glob("results*")] == ["precious"]


def test_a_test_that_loops_does_not_outlive_a_killed_run(project):
    looping = project.folder / "looping"
    project.task(check=f"open({str(looping)!r}, 'w').close()\n    while True: pass")
    with project.start() as run:
        wait_until(looping.exists)
        run.kill()
    wait_until(lambda: not project.processes(), 10)


@pytest.mark.parametrize(
    ("reply", "flags"),
    [(calls(("balance", {})), []), ({"content": None, "reasoning_content": "Hmm."}, ["agent_only_reasoned"])],
)
def test_an_endless_agent_is_graded_and_keeps_its_transcript(project, reply, flags):
    project.config["limits"] = {"agent_actions": 8}
    project.config["orchestrator"]["agent_model"]["is_reasoning"] = True
    project.endpoint.models["agent"] = reply
    record = project.trial()
    assert (passed(record), record["finish_reason"], record["thinkingbox"]["flags"]) == (False, "agent_limit", flags)
    assert len(record["messages"]) >= 2 + 8


def test_a_servers_env_value_is_in_no_file_or_message(project):
    words, secret = project.command(), "env-very-secret"
    servers = project.folder / "servers/servers.yaml"
    servers.write_text(servers.read_text() + f"    env: {{LAST_WORDS: {secret}}}\n")
    project.endpoint.models["agent"] = pays(crash=True)
    done = project.tb(*words, "-v", code=1)
    project.tb("report", "results.jsonl", "-o", "results.html")
    written = done.stdout + done.stderr + "".join(path.read_text() for path in project.folder.glob("results*"))
    assert "on fire ***" in written and secret not in written


def test_a_yaml_output_is_graded_on_resume_and_stays_yaml(project):
    project.output = project.folder / "one.yaml"
    project.infer("--no-test")
    for _ in range(2):
        project.infer("--resume")
        assert project.output.read_text().startswith("uid:") and passed(yaml.safe_load(project.output.read_text()))
    assert conversations(project) == 1 and not list(project.folder.glob("one.1*"))


def test_ctrl_c_stops_a_scripted_run_that_never_waits_for_anything(tmp_path):
    output = tmp_path / "results.jsonl"
    words = ["infer", "--suite", "business-v2/retail", "--model", "builtin:reference", "-r", "30", "-o", output]
    with subprocess.Popen([*TB, *words], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as run:
        wait_until(lambda: output.exists() and output.stat().st_size)
        run.send_signal(signal.SIGINT)
        assert "not finished" in run.communicate()[0]


def test_the_output_is_never_an_input_or_a_stream(project, tb):
    tests = project.folder / "tests.jsonl"
    tests.write_text("{}")
    words = ("infer", "--model", "builtin:idle")
    assert "would overwrite the input" in tb(*words, "-i", tests, "-o", tests, code=2).stderr
    assert tests.read_text() == "{}"
    with (project.folder / "out").open("w") as out:
        done = subprocess.run([*TB, *words, "--suite", "business-v2/retail", "-o", "/dev/stdout"], stdout=out)
    assert done.returncode == 1 and (project.folder / "out").read_text() == ""
