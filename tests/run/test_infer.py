import json
import os
import signal
import socket
import threading

import pytest
import yaml

from tests.endpoint import Raw, calls
from tests.run.project import failure, keys, passed, pays, wait_until

UPSTREAM_KEYS = "uid messages test_result test_context test_tags tools raw_messages user_llm_history usage metadata"


def test_the_state_decides_and_not_the_claim(project):
    project.task("pay_ten")
    project.task("pay_twenty", check='assert x.effects["ledger"]["payments"] == [20]')
    done = project.infer("-r", 3, "-b", 4)
    records = project.records()
    assert keys(records) == [(name, n) for name in ("pay_ten", "pay_twenty") for n in range(3)]
    assert list(map(passed, records)) == [True] * 3 + [False] * 3
    assert "[10] == [20]" in records[3]["test_result"]["tb"]
    assert list(records[0]) == [*UPSTREAM_KEYS.split(), "is_system_error", "finish_reason", "thinkingbox"]
    assert "6 planned, 6 graded (3 passed, 3 failed), 0 errored" in done.stdout
    assert "pass@1 50.0%, pass^3 50.0%" in done.stdout
    assert "6/6 trials, pass rate 50%, errors 0, time left" in done.stderr and "\x1b" not in done.stderr
    assert sorted(path.name for path in project.folder.iterdir() if "results" in path.name) == [
        "results.jsonl",
        "results_run_metadata.yaml",
    ]


def test_one_trial_goes_to_yaml_with_every_dump_and_several_are_refused(project):
    project.output = project.folder / "one.yaml"
    assert "suffix .jsonl" in project.infer("-r", 2, code=1).stderr
    shown = project.infer("--dump", "tools, testcontext,raw", "-v").stdout
    record = yaml.safe_load(project.output.read_text())
    assert project.output.read_text().startswith("uid: ledger.yaml:pay_ten\n")
    assert [tool["name"] for tool in record["tools"]] == ["balance", "pay"]
    assert record["test_context"]["effects"] == {"ledger": {"payments": [10]}}
    assert [message["role"] for message in record["raw_messages"]] == [
        "system",
        "user",
        "assistant",
        "tool",
        "assistant",
    ]
    assert "pay(amount=10)" in shown and "pay(amount=10)" in project.tb("pp", "one.yaml").stdout


def test_skip_agent_grades_the_untouched_state(project):
    record = project.trial("--skip-agent")
    assert (record["messages"], record["finish_reason"], passed(record)) == ([], "skipped", False)
    assert project.endpoint.requests == []


def test_with_a_model_name_alone_it_plays_every_part(project):
    project.task(user_context="You owe 10.", max_user_sim_turns=1, check="assert judge.yesno('Is it?')")
    project.endpoint.models["solo"] = "Yes"
    words = project.command("--model", "openai/solo", "--base-url", project.endpoint.base_url)
    done = project.tb(words[0], *words[3:], env={"OPENAI_API_KEY": "sk-from-the-environment"})
    assert "also plays the user and the judge" in done.stderr
    assert passed(project.records()[0]) and len(project.endpoint.sent_to("solo")) == 4
    assert project.endpoint.headers[0]["Authorization"] == "Bearer sk-from-the-environment"


@pytest.mark.parametrize(("name", "passes"), [("reference", {20}), ("idle", {0}), ("flaky", set(range(10, 20)))])
def test_scripted_agents_are_labelled_and_repeatable(project, name, passes):
    project.task(reference=[{"tool": "balance"}, {"tool": "pay", "arguments": {"amount": 10}}])
    runs = []
    for _ in range(1 + (name == "flaky")):
        assert "scripted" in project.infer("--model", f"builtin:{name}", "-r", 20).stdout
        runs.append(list(map(passed, project.records())))
    assert sum(runs[0]) in passes and runs[0] == runs[-1]
    assert project.records()[0]["thinkingbox"]["model"] == f"builtin:{name}"


def test_until_fail_stops_only_the_task_that_failed(project):
    project.task("good")
    project.task("bad", check="assert False")
    done = project.infer("-r", 4, "-b", 1, "--until-fail")
    assert keys(project.records()) == [("good", 0), ("good", 1), ("good", 2), ("good", 3), ("bad", 0)]
    assert "3 not needed" in done.stdout and "pass^4 50.0%" in done.stdout


@pytest.mark.parametrize(
    ("scenario", "advice"),
    [
        ({"tools": [{"name": "pai"}]}, "there is no tool 'pai' on ledger. Did you mean 'pay'?"),
        ({"world_state": {"leger": {}}}, "Did you mean 'ledger'?"),
    ],
)
def test_a_wrong_tool_or_server_is_refused_before_anything_is_spent_or_touched(project, scenario, advice):
    project.output.write_text("precious")
    project.scenario |= scenario
    assert advice in project.infer(code=1).stderr
    assert (project.output.read_text(), project.endpoint.requests) == ("precious", [])


def test_a_write_that_times_out_is_sent_once_and_is_the_servers_error(project):
    project.scenario["world_state"]["ledger"] = {"log": str(log := project.folder / "log")}
    project.config["limits"] = {"tool_seconds": 2}
    project.endpoint.models["agent"] = pays(seconds=600)
    record = project.trial(code=1)
    assert (failure(record), record["test_result"]) == (("tool_server", True), None)
    assert len(log.read_text().splitlines()) == 1


def test_a_server_that_dies_is_named_with_its_last_words(project):
    project.endpoint.models["agent"] = pays(crash=True)
    record = project.trial(code=1)
    assert record["metadata"]["error"]["message"] == (
        "Server ledger exited with status 3. Its stderr ends:\nthe ledger is on fire"
    )
    assert record["messages"][-1]["T"] == "ParallelToolCall"


@pytest.mark.parametrize("effects", [{"status": "error"}, {"error": "no database"}, "Error!", []])
def test_a_state_that_cannot_be_read_is_never_a_verdict(project, effects):
    project.scenario["world_state"]["ledger"] = {"effects": effects}
    project.task(check='assert not x.effects["ledger"].get("payments")')
    record = project.trial(code=1)
    assert (failure(record)[0], record["test_result"]) == ("tool_server", None)


def test_a_crashing_test_is_reported_apart_with_its_line(project):
    project.task("fine")
    project.task("crashes", check='assert x.effects["ledger"]["payments"][1]')
    done = project.infer()
    assert failure(project.records()[1]) == ("test", False)
    assert "Errors: test 1" in done.stdout and '["payments"][1]' in done.stdout


def test_bad_arguments_and_odd_text_are_recorded_and_graded(project):
    project.endpoint.models["agent"] = [calls(("pay", "[10]"), ("pay", "{oops")), "a\ud800b\0c\x1b[2J <DONE>"]
    done = project.infer("-v")
    (record,) = project.records()
    assert not passed(record)
    assert record["messages"][-1]["content"] == "a\ufffdb\0c\x1b[2J <DONE>"
    assert "\x1b" not in done.stdout


def test_a_wrong_key_stops_the_run_within_a_batch_and_is_written_nowhere(project):
    key = "sk-very-secret-key"
    project.config["orchestrator"]["agent_model"] |= {
        "credential": {"api_key": key},
        "headers": {"X-Org": "org-secret"},
    }
    project.endpoint.models["agent"] = Raw(401, {"error": {"message": f"Incorrect API key provided: {key}"}})
    done = project.infer("-r", 50, "-b", 3, code=1)
    assert len(project.records()) <= 3 and done.stderr.count("Incorrect API key") == 1
    written = done.stdout + done.stderr + "".join(path.read_text() for path in project.folder.glob("results*"))
    assert key not in written and "org-secret" not in written


def test_a_dead_endpoint_stops_the_run(project):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unused.getsockname()[1]}/v1/chat/completions"
        project.config["orchestrator"]["agent_model"]["endpoint_url"] = url
        assert "stopped early" in project.infer("-r", 50, "-b", 2, code=1).stderr
    assert [failure(record)[0] for record in project.records()] in (["provider"], ["provider"] * 2)


def test_a_set_up_that_never_works_is_not_paid_for_to_the_end(project):
    project.scenario["world_state"]["ledger"] = {"effects": {"status": "error"}}
    assert "in a row broke" in project.infer("-r", 200, "-b", 2, code=1).stderr
    assert len(project.records()) < 30


@pytest.mark.parametrize("way", ["--timeout", "trial_seconds", "SIGUSR1"])
def test_a_stuck_trial_is_cancelled_with_its_transcript_and_the_run_goes_on(project, way):
    stuck, release = threading.Event(), threading.Event()

    def hang(request):
        stuck.set()
        release.wait(120)
        return "Too late."

    project.endpoint.models["agent"] = [calls(("balance", {})), hang, pays()]
    project.config["limits"] = {"trial_seconds": 6} if way == "trial_seconds" else {}
    with project.start("-r", 2, "-b", 1, *(["--timeout", 6] if way == "--timeout" else [])) as run:
        if way == "SIGUSR1":
            wait_until(stuck.is_set)
            os.kill(run.pid, signal.SIGUSR1)
        said = run.communicate()[0]
    release.set()
    cancelled, finished = project.records()
    assert run.returncode == 0 and passed(finished), said
    assert (failure(cancelled), cancelled["metadata"]["error"]["type"]) == (
        ("provider", True),
        "asyncio.CancelledError",
    )
    assert cancelled["messages"][-1]["name"] == "balance" and cancelled["metadata"]["scenario"] == "ledger"


def test_dumped_tests_run_without_their_dataset(project):
    project.save()
    project.tb("dump-tests", "-d", "dataset", "-a", "plain", "-i", "dataset/test_case", "-o", "tests.jsonl")
    words = ["infer", "-c", "config.yaml", "-i", "tests.jsonl", "-o", "results.jsonl"]
    assert "--servers" in project.tb(*words, code=1).stderr
    project.tb(*words, "--servers", "servers/servers.yaml")
    assert passed(project.records()[0])


def test_the_demo_shows_a_claim_beside_the_state(tb, tmp_path):
    shown = tb("demo", "-o", "demo.jsonl", env={"COLUMNS": "120"}).stdout
    verdicts = [passed(json.loads(line)) for line in (tmp_path / "demo.jsonl").read_text().splitlines()]
    assert "scripted" in shown and "pass^20" in shown
    assert "Sleep well!" in shown and "special_requests" in shown and "add_special_request" not in shown
    assert 0 < sum(verdicts) < len(verdicts)
    assert f"{sum(verdicts) / len(verdicts):.0%}" in shown
    assert f"planned_trials: {len(verdicts)}" in (tmp_path / "demo_run_metadata.yaml").read_text()
