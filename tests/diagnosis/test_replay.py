import json

import pytest

from tests.diagnosis.conftest import HASHES_MATCH
from tests.endpoint import calls

CREATE = ("create_ticket", {"subject": "vpn"})
SOLVE = ("update_ticket", {"id": "2", "status": "solved"})


@pytest.fixture
def record(tb, desk, endpoint):
    def run(*replies, more=()):
        endpoint.models["agent"] = [*replies, "Done. <DONE>"]
        tb("infer", *desk.selection, "--model", "openai/agent", "--base-url", endpoint.base_url, "-o", "r.jsonl", *more)
        endpoint.requests.clear()

    return run


@pytest.fixture
def replay(tb):
    return lambda *words: json.loads(tb("replay", "r.jsonl", "-d", "dataset", "-f", "json", *words).stdout)


def traced(result):
    return [(d["kind"], d["key"], d["column"], d["call"], d["reference_call"]) for d in result["differences"]]


def test_it_names_the_writer_among_parallel_calls_that_give_nothing_away(desk, record, replay, endpoint):
    desk.task("a", [CREATE, SOLVE])
    record(
        calls(CREATE), calls(("escalate", {"ticket": "2"}), ("escalate", {"ticket": "1"}), ("get_ticket", {"id": "1"}))
    )

    result = replay()

    assert (result["recorded"], result["replayed"]) == ("fail", "fail")
    assert traced(result) == [("wrong", {"id": "2"}, "status", 2, 2), ("extra", {"id": "1"}, "status", 3, None)]
    assert endpoint.requests == []


def test_it_names_the_reference_call_that_was_never_made(desk, record, tb):
    desk.task("a", [CREATE, SOLVE])
    record(calls(CREATE))

    shown = tb("replay", "r.jsonl", "-d", "dataset").stdout

    assert "missing  tickets[id=2].status is open, expected solved  <- due from reference call 2" in shown
    assert "1 result differed from the record, first that of call 1 (create_ticket)" in shown


def test_it_grades_with_the_test_as_it_is_now_and_gives_it_the_same_dialogue(desk, record, replay, endpoint):
    desk.task("a", [CREATE], "assert False", user_context="You want a VPN.")
    endpoint.models["user"] = "A VPN."
    record("For what?", calls(CREATE), more=["--user-model", "openai/user"])
    test = desk.root / "dataset/test_case/desk.py"
    said = r"User: Help me.\n\nAssistant: For what?\n\nUser: A VPN.\n\nAssistant: Done. <DONE>"
    test.write_text(test.read_text().replace("assert False", f"{HASHES_MATCH} and x.transcript() == '{said}'"))

    result = replay()

    assert (result["recorded"], result["replayed"]) == ("fail", "pass")


def test_calls_that_a_limit_stopped_are_not_run(desk, record, replay):
    desk.task("a", [CREATE], max_agent_sim_turns=1)
    record(calls(CREATE) | {"content": "One moment."})

    assert [(d["kind"], d["change"]) for d in replay()["differences"]] == [("missing", "insert")]


def test_with_no_judge_a_judged_test_gets_no_verdict(desk, record, replay):
    desk.task("a", [], "assert judge.yesno('Was it kind?')")
    record("Done. <DONE>", "No")

    result = replay()

    assert (result["recorded"], result["replayed"]) == ("fail", "ungraded")
    assert "--judge-model" in result["no_verdict"]


def test_a_server_with_no_expected_state_is_compared_with_the_reference(tb, example, endpoint):
    overwrite = ("upload_file", {"path": "file.txt", "text_content": "some more text", "overwrite": True})
    endpoint.models["agent"] = [calls(("list_files", {"prefix": ""}), overwrite), "Done. <DONE>"]
    task = ["-d", example, "-a", "think", "-n", "cloud_drive.py:test_append_some_more_text"]
    tb("infer", *task, "--model", "openai/agent", "--base-url", endpoint.base_url, "-o", "r.jsonl")

    result = json.loads(tb("replay", "r.jsonl", "-d", example, "-f", "json").stdout)

    assert [each["table"] for each in result["differences"]] == ["files", "effects"]
    assert traced(result)[0] == ("wrong", {"path": "file.txt"}, "text_content", 2, 2)
    assert "Missing --dataset" in tb("replay", "r.jsonl", code=2).stderr
