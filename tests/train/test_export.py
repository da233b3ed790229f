import json

import pytest
from openai.types.chat import ChatCompletionFunctionToolParam, ChatCompletionMessageParam
from pydantic import TypeAdapter

from tests.endpoint import calls
from tests.run.project import Project
from tests.train.records import lines_of, paid, said, trial
from thinkingbox.core.errors import InputError
from thinkingbox.core.trial import Failure, RunPlan
from thinkingbox.core.verdict import TestContext, TestResult
from thinkingbox.core.violation import CLAIMS_UNREAD
from thinkingbox.train.export import Export


def check_with_openai(messages, tools):
    """The SDK's types drop keys that they do not know, so a round trip finds those too."""
    for kind, values in ((ChatCompletionMessageParam, messages), (ChatCompletionFunctionToolParam, tools)):
        adapter = TypeAdapter(kind)
        for value in values:
            known = json.loads(json.dumps(adapter.validate_python(value, strict=True), default=list))
            assert known == {key: item for key, item in value.items() if key != "weight"}


def amounts(messages):
    return [call["function"]["arguments"]["amount"] for each in messages for call in each.get("tool_calls", ())]


def test_an_ordinary_run_exports_in_every_format(tmp_path, endpoint, tb):
    project, attempts = Project(tmp_path, endpoint, tb), iter([10, 10, 9])

    def agent(request):
        if request["messages"][-1]["role"] == "tool":
            return "Paid. <DONE>"
        return calls(("pay", {"amount": next(attempts)})) | {"content": "<think>Hm.</think>Paying.", "signature": "x"}

    endpoint.models["agent"] = agent
    project.infer("-r", 3)

    done = tb("export", "results.jsonl", "--format", "sft", "--style", "openai", "-o", "sft.jsonl")
    tb("export", "-", "--format", "dpo", "--style", "openai", "-o", "dpo.jsonl", stdin=project.output.read_text())

    [example], [pair] = lines_of(tmp_path / "sft.jsonl"), lines_of(tmp_path / "dpo.jsonl")
    call = {"id": "call00001", "type": "function", "function": {"name": "pay", "arguments": '{"amount":10}'}}
    assert example == {
        "messages": [
            {"role": "system", "content": "Be brief."},
            {"role": "user", "content": "Pay 10."},
            {"role": "assistant", "content": "Paying.", "tool_calls": [call]},
            {"role": "tool", "tool_call_id": "call00001", "content": '{"status": "ok"}'},
            {"role": "assistant", "content": "Paid. <DONE>"},
        ],
        "tools": endpoint.requests[0]["tools"],
    }
    check_with_openai(example["messages"], example["tools"])
    assert pair["input"] == {"messages": example["messages"][:2], "tools": example["tools"]}
    assert pair["preferred_output"] == example["messages"][2:3]
    assert [each["tool_calls"][0]["function"]["arguments"] for each in pair["non_preferred_output"]] == ['{"amount":9}']
    assert "1 that repeat another" in done.stderr and "1 with a reward below 1" in done.stderr


def test_only_sound_trials_at_the_reward_asked_for_are_examples(export, caplog):
    trials = [
        trial(paid(1)),
        trial(paid(2), 0.6),
        trial(paid(3), 0),
        trial(paid(4), None),
        trial(paid(5), is_system_error=True),
        trial(paid(6, error="Error: not JSON")),
        trial(paid(7), tools=None),
        trial(paid(1), uid="b"),
        trial([]),
    ]

    assert [amounts(line["messages"]) for line in export(trials, "sft")] == [[1]]
    assert "1 with no tool schemas (upstream stores them with --dump tools)" in caplog.text
    loose = export(trials, "sft", "--min-reward", "0.5", "--keep-duplicates")
    assert [amounts(line["messages"]) for line in loose] == [[1], [2], [1]]


def test_a_reply_is_one_message_and_a_tools_words_are_not_the_agents(export):
    group, result, _ = paid(1)
    turn = [said("Hm.", tag="think"), said("One."), said("Two."), group, said("Three."), result]
    turn += [said("Receipt.", tag="direct"), said("Done."), said("Thanks!", "user")]

    [openai] = export([trial(turn)], "sft", "--style", "openai")
    [trl] = export([trial(turn)], "sft", "--keep-reasoning")

    check_with_openai(openai["messages"], openai["tools"])
    assert [(each["role"], each["content"], each.get("weight")) for each in openai["messages"][2:]] == [
        ("assistant", "One.\n\nTwo.\n\nThree.", None),
        ("tool", "ok", None),
        ("assistant", "Receipt.", 0),
        ("assistant", "Done.", None),
    ]
    assert (trl["messages"][2]["reasoning_content"], amounts(trl["messages"])) == ("Hm.", [1])
    assert "weight" not in json.dumps(trl)


def test_pairs_come_from_one_task_and_part_where_the_agent_does(export):
    asks = [said("How much?"), said("Ten.", "user")]
    trials = [
        trial(asks + paid(10)),
        trial(paid(20), 0, uid="b"),
        trial(paid(30), uid="c"),
        trial(asks + paid(11), 0),
        trial(asks + paid(10), uid="d"),
        trial([said("How much?"), said("Nine.", "user"), *paid(9)], 0, uid="d"),
        trial(asks + paid(12), 0),
    ]

    [pair] = export(trials, "dpo")

    assert [each["content"] for each in pair["prompt"]] == ["Be brief.", "Pay.", "How much?", "Ten."]
    assert (amounts(pair["chosen"]), amounts(pair["rejected"])) == ([10], [11])
    assert pair["tools"][0]["function"]["name"] == "pay"


def test_rollouts_carry_the_environments_rewards(export):
    broken = TestResult(result=False, reward=0, is_system_error=True)
    trials = [trial(paid(1)), trial(paid(2), 0, finish_reason="agent_limit")]
    for party in ("test", "judge"):
        trials.append(trial(paid(3), test_result=broken))
        trials[-1].thinkingbox.failure = Failure(party=party, message="", retryable=False)
    trials.append(trial(paid(4), 0))
    sizes = {"initial": 0, "result": 1, "golden": 2}
    states = {f"{name}_db_state": {"t": [{"id": n} for n in range(rows)]} for name, rows in sizes.items()}
    trials[-1].store_context(TestContext(effects={"ledger": states}))

    lines = export(trials, "rollouts", "--partial-credit", "0.5")

    assert [(line["reward"], line["truncated"], line["flags"]) for line in lines] == [
        (1, False, []),
        (0, True, []),
        (0, False, ["test_crashed"]),
        (0.25, False, []),
    ]


def test_a_failed_export_erases_nothing(export, tmp_path, tb):
    before = export([trial(paid(1))], "sft")
    with pytest.raises(InputError, match="nothing to export in 1 trial.\n  left out: 1 with a reward below 1"):
        export([trial(paid(1), 0)], "sft")
    with pytest.raises(InputError, match="test split"):
        export([trial(paid(2)), trial(paid(3), metadata={"suite": "retail", "split": "test"})], "sft")

    assert lines_of(tmp_path / "out.jsonl") == before
    assert "overwrite" in tb("export", "results.jsonl", "--format", "sft", "-o", "results.jsonl", code=2).stderr


def judged(amount, plan, reply=None):
    made = trial(
        paid(amount), test_result=TestResult(result=bool(reply), reward=bool(reply), is_system_error=not reply)
    )
    made.thinkingbox.plan, made.thinkingbox.judge_replies = RunPlan(id=plan, trials=2), [reply or "Hm."]
    if not reply:
        made.thinkingbox.failure = Failure(party="judge", message="No verdict.", retryable=False, provoked=True)
    return made


def test_a_judges_error_earns_zero_only_if_that_judge_can_answer(export):
    lines = export([judged(1, "a"), judged(2, "a", "Yes")], "rollouts")
    assert {(line["reward"], *line["flags"]) for line in lines} == {(0, "provoked_error"), (1,)}

    never_answers = [judged(1, "a", "Yes"), judged(2, "b")]
    for format in ("rollouts", "dpo"):
        with pytest.raises(InputError, match=r"a can give no reward.*No verdict.*tb run-test --update"):
            list(Export(format).lines(never_answers))
    assert len(export(never_answers, "sft")) == 1


def test_claims_that_too_many_changes_left_unread_blame_no_judge(export):
    unread = trial(paid(1), test_result=TestResult(result=False, reward=0, metadata={CLAIMS_UNREAD: True}))
    assert [line["reward"] for line in export([unread], "rollouts")] == [0]

    unread.thinkingbox.fingerprints["claims"] = "of a judge"
    with pytest.raises(InputError, match="left the claims unread"):
        list(Export("rollouts").lines([unread]))
