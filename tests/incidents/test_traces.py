"""Traces and logs, in each spelling, as conversations."""

import copy
import gzip
import json
import random

import pytest

from tests.endpoint import calls
from tests.incidents.conftest import RECORDED, chat, lines
from thinkingbox.authoring.incidents import traces
from thinkingbox.authoring.incidents.traces import read_conversations
from thinkingbox.core.errors import InputError

SAID = ["Hi, zoe here. Please cancel my lamp.", "It's ZMarch@fastmail.net, or ring 415.867.5309."]
SPANS = RECORDED / "openai-v2-2.4b0-span.jsonl"


def attributes(values):
    return [{"key": k, "value": {"stringValue": v if isinstance(v, str) else json.dumps(v)}} for k, v in values.items()]


def otlp(*spans):
    """Each span is its trace, its attributes, and then its events."""
    written = [
        {
            "traceId": trace,
            "spanId": f"{number:016x}",
            "startTimeUnixNano": str(1_800_000_000 * 10**9 + number * 10**6),
            "attributes": attributes(values),
            "events": [{"name": name, "attributes": attributes(inner)} for name, inner in events],
        }
        for number, (trace, values, *events) in enumerate(spans, 1)
    ]
    return {"resourceSpans": [{"scopeSpans": [{"spans": written}]}]}


def exchange(sent, answer, **more):
    return {"gen_ai.input.messages": sent, "gen_ai.output.messages": [answer]} | more


def user(text):
    return {"role": "user", "content": text}


def agent(reply):
    return {"role": "assistant", **({"content": reply} if isinstance(reply, str) else calls(reply))}


def outline(path, **options):
    return [(each.said, [(c.name, r) for c, r in each.calls]) for each in read_conversations([path], **options)]


@pytest.mark.parametrize("file", sorted(RECORDED.glob("*.jsonl")), ids=lambda file: file.stem)
def test_each_package_gives_the_same_conversation(file):
    [conversation] = read_conversations([file])

    assert (conversation.instructions, conversation.said) == ("You help customers of a shop.", SAID)
    assert [(call.name, call.arguments) for call, _ in conversation.calls] == [
        ("find_customer", {"email": "zmarch@fastmail.net"}),
        ("list_orders", {"customer_id": 1}),
        ("refund_order", {"order_id": 7}),
    ]
    assert json.loads(conversation.calls[-1][1]) == {"id": 1, "order_id": 7, "amount": 240.5}
    assert conversation.steps[-1].content == "Done, Ms Marchetti. Tariq will confirm."


def test_the_layout_of_the_files_does_not_matter(tmp_path):
    recorded = RECORDED / "openai-v2-2.4b0-default.jsonl"
    documents = list(map(json.loads, recorded.read_text().splitlines()))
    (tmp_path / "list.json").write_text(json.dumps(documents, indent=2), encoding="utf-16")
    (tmp_path / "twice.json").write_text("\r\n\r\n".join(json.dumps(each, indent=1) for each in documents * 2))
    apart = [lines(tmp_path / "logs.jsonl", documents[-1]), lines(tmp_path / "spans.jsonl", *documents[-2::-1])]

    for files in ([tmp_path / "list.json"], [tmp_path / "twice.json"], apart):
        assert read_conversations(files) == read_conversations([recorded])


def test_the_oldest_conventions_and_events_on_a_span_are_read(tmp_path):
    prompt = ("gen_ai.content.prompt", {"gen_ai.prompt": [user("One")]})
    completion = ("gen_ai.content.completion", {"gen_ai.completion": [agent(("a", {}))]})
    message = ("gen_ai.user.message", {"gen_ai.event.content": {"content": "Two"}})
    choice = ("gen_ai.choice", {"gen_ai.event.content": {"message": agent(("b", {}))}})

    found = outline(lines(tmp_path / "t.json", otlp(("1", {}, prompt, completion), ("2", {}, message, choice))))
    assert found == [(["One"], [("a", None)]), (["Two"], [("b", None)])]


def test_interleaved_conversations_are_kept_apart(tmp_path):
    hello = [user("Hi"), agent("Yes?")]
    spans = [("1", exchange(hello[:1], hello[1])), ("2", exchange(hello[:1], hello[1]))]
    spans += [(name, exchange([*hello, user(name)], agent((name, {})))) for name in "ab"]

    found = outline(lines(tmp_path / "t.json", otlp(*spans)))
    assert sorted(found) == [(["Hi", name], [(name, None)]) for name in "ab"]


def test_a_history_that_is_shortened_or_kept_by_the_provider_is_one_conversation(tmp_path):
    result, same = {"role": "tool", "content": "ok"}, {"gen_ai.conversation.id": "c"}
    first = [user("One"), agent(("a", {})), result]
    without_calls = otlp(
        ("1", exchange(first, agent("Done"))), ("2", exchange([first[0], agent("Done"), user("Two")], agent("Bye")))
    )
    only_the_latest = otlp(
        ("1", exchange(first[:1], first[1], **same)),
        ("1", exchange([result], agent("Done"), **same)),
        ("2", exchange([agent("Done"), user("Two")], agent("Bye"), **same)),
    )

    for trace in (without_calls, only_the_latest):
        assert outline(lines(tmp_path / "t.json", trace)) == [(["One", "Two"], [("a", "ok")])]


def test_tools_spans_give_the_calls_that_an_agents_span_lacks(tmp_path):
    tool = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "a", "gen_ai.tool.call.result": "ok"}
    whole = exchange([user("One")], agent("Done"), **{"gen_ai.operation.name": "invoke_agent"})

    assert outline(lines(tmp_path / "t.json", otlp(("1", whole), ("1", tool)))) == [(["One"], [("a", "ok")])]


def test_a_guardrails_request_is_no_conversation(tmp_path):
    guard = exchange([{"role": "system", "content": "Is this safe?"}, user("Text: One")], agent("Yes"))
    trace = otlp(("1", guard), ("1", exchange([user("One")], agent(("a", {})))))

    assert outline(lines(tmp_path / "t.json", trace)) == [(["One"], [("a", None)])]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (SPANS.read_bytes()[:-900], r"bad.json:2: this is not whole JSON \(Unterminated string"),
        (gzip.compress(SPANS.read_bytes()), "bad.json: this is compressed"),
        (b"\n\x12\n\x05chat", "bad.json:2: this is not whole JSON .* Give OTLP JSON"),
        (b"", "bad.json: nothing here has a user's message. Give OTLP JSON"),
        (b"[" * 100_000, "bad.json:1: this is nested too deeply"),
        (b'{"messages": []}\n{"level": "info"}', "bad.json:2: this has neither `resourceSpans` nor `messages`"),
        (b'{"resourceSpans": [3]}', "bad.json:1: `resourceSpans` is not a list of objects"),
        (otlp(("ab", {"gen_ai.input.messages": '[{"role": "us'})), "bad.json:1: span 0+1 of trace ab: .*LENGTH_LIMIT"),
        (otlp(("ab", {"gen_ai.prompt.3.content": "Hi"})), "bad.json:1: span .*COUNT_LIMIT"),
        (otlp(("ab", {"gen_ai.operation.name": "chat"})), "bad.json: .*CAPTURE_MESSAGE_CONTENT"),
    ],
    ids=range(10),
)
def test_a_damaged_trace_is_named(content, message, tmp_path):
    (tmp_path / "bad.json").write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())

    with pytest.raises(InputError, match=message):
        read_conversations([tmp_path / "bad.json"])


def test_another_conversations_damage_does_not_stop_the_chosen_one(tmp_path):
    trace = otlp(("aa", {"gen_ai.input.messages": "[{"}), ("bb", exchange([user("One")], agent("Done"))))

    assert outline(lines(tmp_path / "t.json", trace), match="BB") == [(["One"], [])]
    with pytest.raises(InputError, match="trace aa"):
        outline(tmp_path / "t.json", match="aa")


def test_an_oversized_trace_is_named(tmp_path):
    with (tmp_path / "big.json").open("wb") as file:
        file.truncate(traces.LARGEST_FILE + 1)
    with pytest.raises(InputError, match="big.json: this is over the limit of 128 MiB"):
        read_conversations([tmp_path / "big.json"])
    with pytest.raises(InputError, match="long.json: the conversation .* is over the limit of"):
        read_conversations([lines(tmp_path / "long.json", chat("x" * traces.LONGEST_CONVERSATION))])


def test_a_value_of_any_type_in_any_place_is_read_or_refused(tmp_path):
    def places(node):
        for key, item in node.items() if isinstance(node, dict) else enumerate(node) if isinstance(node, list) else ():
            yield node, key
            yield from places(item)

    dice, refused = random.Random(1), 0
    originals = [list(map(json.loads, file.read_text().splitlines())) for file in sorted(RECORDED.glob("*.jsonl"))]
    for _ in range(80):
        documents = copy.deepcopy(dice.choice(originals))
        node, key = dice.choice(list(places(documents)))
        node[key] = dice.choice([None, 7, -1e400, True, "", "{", "\ud800", [], [[]], [{}], {}, {"a": {}}])
        try:
            read_conversations([lines(tmp_path / "t.json", *documents)])
        except InputError as error:
            assert "t.json" in str(error)
            refused += 1
    assert 0 < refused < 80
