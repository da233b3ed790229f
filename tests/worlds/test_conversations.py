"""Earlier conversations and scripted users: tests of several turns that need no model."""

import json
import sys

import pytest

import thinkingbox as tb
from tests.worlds.shop import shop
from thinkingbox.core.errors import InputError
from thinkingbox.core.messages import Text, ToolCall, spoken
from thinkingbox.datasets.hydrated import read_hydrated, write_hydrated
from thinkingbox.episode import Episode
from thinkingbox.users.simulated import UserTurn

CANCEL = ("cancel_order", {"order_id": "A-1"})
CALL = {"id": "c1", "type": "function", "function": {"name": "open_ticket", "arguments": '{"summary": "Late"}'}}
EARLIER = [
    {"role": "user", "content": "Order A-1 is late."},
    {"role": "assistant", "content": None, "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "c1", "content": '{"id": "T-001"}'},
    {"role": "assistant", "content": [{"type": "text", "text": "I have opened a ticket."}]},
]
LINES = ["Yes.", "Thanks."]


def cancelling(**more):
    return tb.world_task(shop, "Cancel it.", **{"reference": [CANCEL], "history": EARLIER, "user": LINES} | more)


def said(trial, role="user"):
    return [text.content for text in spoken(trial.messages) if text.role == role]


def respond(turn):
    if turn.message == "Yes.":
        turn.tools["cancel_order"](order_id=turn.messages[0]["content"].split()[1])
    return "Are you sure?" if turn.message == "Cancel it." else "That is done. <DONE>"


@pytest.mark.parametrize("agent", [respond, "builtin:reference"])
def test_every_line_is_said_though_the_agent_was_done(agent):
    [trial] = tb.evaluate(agent, cancelling(max_user_turns=0)).trials

    assert said(trial) == ["Order A-1 is late.", "Cancel it.", *LINES]
    assert (trial.outcome, trial.finish_reason) == ("pass", "done")


def test_a_question_after_the_last_line_gets_no_answer_and_the_trial_is_graded():
    [trial] = tb.evaluate(lambda turn: "Which one?", cancelling()).trials

    assert said(trial, "assistant").count("Which one?") == 3
    assert (trial.outcome, trial.finish_reason) == ("fail", "no_user_llm")


def test_an_agent_that_has_used_up_its_turns_hears_no_more():
    [trial] = tb.evaluate(lambda turn: "Done. <DONE>", cancelling(max_agent_turns=1)).trials

    assert (said(trial)[-1], trial.finish_reason) == ("Cancel it.", "agent_limit")


def test_one_trials_transcript_is_anothers_history():
    seen = []
    tb.evaluate(lambda turn: seen.append(turn.transcript) or "Hm.", cancelling(user=[]))

    assert cancelling(history=seen[0][:-1]).history == cancelling().history


async def test_a_simulated_user_goes_on_from_the_script_and_an_ending_tool_stops_it(sandbox):
    class Talker:
        can_end = False

        async def reply(self, messages, context, own):
            return UserTurn(Text(role="user", content=context))

    task = cancelling(user=["Yes."]).model_copy(update={"user_context": "More."})
    async with sandbox.episode(task, start=False) as opened:
        episode = Episode(task, opened.toolbox, user=Talker())
        heard = [(await episode.step([Text(role="assistant", content="So?")])).messages[0].content for _ in range(2)]
        assert heard == ["Yes.", "More."]

        ending = [tool.model_copy(update={"is_end_turn": True}) for tool in task.scenario.tools]
        task = task.model_copy(update={"scenario": task.scenario.model_copy(update={"tools": ending})})
        episode = Episode(task, opened.toolbox)
        assert (await episode.step([ToolCall(name="open_ticket", arguments={})])).done


def test_a_dataset_has_both_and_a_command_agent_hears_them(tmp_path):
    test = {
        "uid": "cancel",
        "scenario": "shop",
        "query": "Cancel it.",
        "history": EARLIER,
        "user_script": LINES,
        "init": {"shop": {"expect": {"changes": [{"update": "orders", "where": {"id": "A-1"}, "set": {"total": 0}}]}}},
    }
    files = {
        "agent/plain.yaml": {"system_instructions": "Help.", "builtin_tools": []},
        "scenario/shop.yaml": {
            "world_state": {"shop": {"sql_world": "tests.worlds.shop:shop"}},
            "tools": [{"name": "open_ticket"}],
        },
        "test_case/orders.yaml": {"test_cases": [test]},
    }
    for name, content in files.items():
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_text(json.dumps(content))
    (tmp_path / "bot.py").write_text(BOT)
    write_hydrated(tmp_path / "all.jsonl", tb.load_tasks(dataset=tmp_path, agent="plain"))

    [trial] = tb.evaluate(
        f"command:{sys.executable} {tmp_path}/bot.py", read_hydrated(tmp_path / "all.jsonl"), database=True
    ).trials

    assert said(trial, "assistant")[1:] == ["3 Cancel it.", "5 Yes.", "7 Thanks."]
    assert trial.outcome == "pass"


BOT = """
import json, sqlite3, sys
for line in sys.stdin:
    turn = json.loads(line)
    with sqlite3.connect(turn["database_path"]) as db:
        db.execute("UPDATE orders SET total = 0 WHERE id = 'A-1' AND ?", [turn["message"] == "Yes."])
    print(len(turn["messages"]), turn["message"])
"""


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"user": ["Yes.", 7]}, "a list of lines"),
        ({"user": [" "]}, "a list of lines"),
        ({"user": {"Yes.", "No."}}, "a list of lines"),
        ({"history": "Hello."}, "`history` is a str"),
        ({"history": ["Hello."]}, "Message 1 of `history` cannot be read"),
        ({"history": [EARLIER[0], {"role": "bot", "content": "Hi."}]}, "Message 2 of"),
        ({"history": [{"role": "assistant", "tool_calls": [{"name": "a", "arguments": "{"}]}]}, "Message 1 of"),
        ({"history": EARLIER[:2]}, "calls open_ticket and lacks its result"),
        ({"history": EARLIER[2:]}, "no call awaits one"),
    ],
)
def test_what_cannot_be_a_conversation_is_refused(given, words):
    with pytest.raises(InputError, match=words):
        cancelling(**given)


def test_calls_with_no_id_get_the_same_one_each_time():
    history = [{"tool_calls": [{"name": "get_order", "arguments": {}}]}, {"name": "get_order", "content": "{}"}]

    assert cancelling(history=history) == cancelling(history=history)
