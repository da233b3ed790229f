import json
import re

import pytest
from pydantic import ValidationError

from tests.endpoint import Raw
from tests.models.wire import (
    ASK,
    KINDS,
    SCHEMA,
    TOOLS,
    anthropic_body,
    chat_body,
    check_reply,
    check_request,
    message_item,
    reasoning_item,
    responses_body,
    said,
    settings_of,
    traffic,
)
from thinkingbox.core.errors import Fault
from thinkingbox.core.messages import ParallelToolCall, Text, ToolCall, ToolDef, ToolResponse, calls_in, spoken
from thinkingbox.core.model import ShowsWireForm

every_format = pytest.mark.parametrize("kind", KINDS)


async def turn(model, messages, tools=TOOLS):
    """The conversation after one reply and the results of its calls."""
    reply = await model.reply(messages, tools)
    results = [ToolResponse(name=call.name, content="shipped", id=call.id) for call in calls_in(reply.messages)]
    return [*messages, *reply.messages, *results]


@every_format
async def test_a_tool_round_trip_matches_the_official_types(model, endpoint, kind):
    replies = [said(kind, "Looking.", [("c1", '{"id":7}')], "Use the tool."), said(kind, "It has shipped.")]
    for raw in replies:
        check_reply(kind, raw.body)
    agent = model(replies, type=kind, is_reasoning=True, reasoning_effort="high")

    messages = await turn(agent, ASK)
    reply = await agent.reply(messages, TOOLS)

    thought, text, batch, _ = messages[2:]
    assert (thought.tag, thought.content, text.content) == ("think", "Use the tool.", "Looking.")
    assert [(call.name, call.arguments, call.id) for call in batch.tool_calls] == [("find_order", {"id": 7}, "c1")]
    assert (reply.text, reply.cutoff) == ("It has shipped.", None)
    usage = reply.usage
    assert (usage.input_tokens, usage.input_tokens_details.cached_tokens, usage.total_tokens) == (30, 20, 39)
    for request in endpoint.requests:
        check_request(kind, request)
    assert traffic(kind, endpoint.requests[1]) == ([("c1", {"id": 7})], ["c1"])
    assert isinstance(agent, ShowsWireForm)
    assert "Use the tool." in json.dumps(agent.wire_form(messages))
    assert "additionalProperties" not in TOOLS[0].input_schema


@every_format
async def test_the_official_types_notice_a_wrong_request(model, endpoint, kind):
    await model(said(kind, "Hello."), type=kind).reply(ASK)
    [request] = endpoint.requests
    request["input" if kind == "aoai_responses" else "messages"][-1]["content"] = 7

    with pytest.raises(ValidationError):
        check_request(kind, request)


async def test_a_chat_request_has_upstreams_defaults(model, endpoint):
    await model("Hello.").reply(ASK, TOOLS)

    closed = SCHEMA | {"additionalProperties": False}
    function = {"name": "find_order", "description": "Look up an order.", "parameters": closed}
    assert endpoint.requests == [
        {
            "model": "m",
            "messages": [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Where is order 7?"}],
            "temperature": 1.0,
            "max_completion_tokens": 4096,
            "seed": None,
            "tools": [{"type": "function", "function": function}],
            "parallel_tool_calls": False,
        }
    ]


def test_an_azure_account_gives_azures_urls():
    chat, responses = (settings_of(type=kind, deployment="d", account_name="acme") for kind in KINDS[:2])

    assert chat.url == "https://acme.openai.azure.com/openai/deployments/d/chat/completions?api-version=2024-10-21"
    assert responses.url == "https://acme.openai.azure.com/openai/responses?api-version=2024-10-21"


@every_format
async def test_parameters_can_be_removed_and_added(model, endpoint, kind):
    settings = {"temperature": 0.5, "disabled_params": ["temperature"], "extra_body": {"min_p": 0.1}}
    await model(said(kind, "Hello."), type=kind, **settings).reply(ASK)

    assert "temperature" not in endpoint.requests[0]
    assert endpoint.requests[0]["min_p"] == 0.1


@every_format
async def test_a_response_schema_is_sent_and_must_be_closed(model, endpoint, kind):
    agent = model(said(kind, '{"id": 7}'), type=kind)
    closed = SCHEMA | {"additionalProperties": False}

    assert (await agent.structured_reply(ASK, closed)).text == '{"id": 7}'
    check_request(kind, endpoint.requests[0])
    assert json.dumps(closed) in json.dumps(endpoint.requests[0])
    with pytest.raises(ValueError, match="additionalProperties"):
        await agent.structured_reply(ASK, SCHEMA)


@every_format
@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        ("", None),
        (" \n", None),
        ("null", None),
        ('{"id": 7', "Error: Expecting ',' delimiter: line 1 column 9 (char 8)"),
        ("[7]", "Error: tool arguments must be an object"),
        ("false", "Error: tool arguments must be an object"),
        ('{"id": NaN}', "Error: NaN is not a JSON number"),
        ('{"id": [-1e999]}', "Error: -Infinity is not a JSON number"),
        pytest.param('{"a":' * 80 + "1" + "}" * 80, "Error: arguments are nested more than 64 levels deep", id="deep"),
        pytest.param("[" * 100_000, "Error: arguments are nested more than 64 levels deep", id="deeper"),
    ],
)
async def test_unusable_arguments_become_empty_and_the_next_request_is_valid(model, endpoint, kind, arguments, error):
    agent = model([said(kind, calls=[("c1", arguments)]), said(kind, "Sorry.")], type=kind)

    [call] = calls_in(await turn(agent, await turn(agent, ASK)))

    assert (call.arguments, call.metadata.get("error")) == ({}, error)
    assert traffic(kind, endpoint.requests[1]) == ([("c1", {})], ["c1"])


@every_format
async def test_missing_and_repeated_ids_are_made_unique(model, endpoint, kind):
    ids = ["same", "same", None, "", "call00004"]
    agent = model(said(kind, calls=[(each, json.dumps({"id": n})) for n, each in enumerate(ids)]), type=kind)

    messages = await turn(agent, await turn(agent, ASK))
    await agent.reply(messages, TOOLS)

    calls, results = traffic(kind, endpoint.requests[2])
    assert [call_id for call_id, _ in calls] == results == [call.id for call in calls_in(messages)]
    assert len(set(results)) == 10
    assert results[0] == "same"
    check_request(kind, endpoint.requests[2])


@every_format
async def test_a_history_with_careless_ids_is_paired(model, endpoint, kind):
    def call(n, **fields):
        return ToolCall(name="find_order", arguments={"id": n}, **fields)

    def result(**fields):
        return ToolResponse(name="find_order", content="found", **fields)

    history = [call(0), result(), call(1, id="f:0"), result(id="f:0")]
    history += [ParallelToolCall(tool_calls=[call(2, id="f:0"), call(3, id="b")]), result(id="b"), result(id="f:0")]

    await model(said(kind, "Done."), type=kind).reply([*ASK, *history], TOOLS)

    calls, results = traffic(kind, endpoint.requests[0])
    assert [dict(calls)[call_id]["id"] for call_id in results] == [0, 1, 3, 2]
    assert kind != "anthropic" or all(re.fullmatch(r"[\w-]+", call_id) for call_id in results)


@every_format
@pytest.mark.parametrize(
    ("content", "speech"),
    [
        ("<think>\nprivate\n</think>\n\nHello.", ["Hello."]),
        ("private</think>Hello.", ["Hello."]),
        ("Hel<think>private</think>lo.<think>private too</think>", ["Hello."]),
        ("<think>private, and cut short", []),
        ("<think>private</think>", []),
        ("<think>\n\n</think>\n\nHello.", ["Hello."]),
        ("Close it with `</think>`.", ["Close it with `</think>`."]),
        ("It is 41. Models end with </think> as asked.", ["It is 41. Models end with </think> as asked."]),
        ("Write `<think>plan</think>` first.", ["Write `<think>plan</think>` first."]),
        ("<think>private </think> and so on", ["and so on"]),
        ("The <think> tag opens it.", ["The <think> tag opens it."]),
    ],
)
async def test_inline_reasoning_is_never_speech_and_goes_back_as_written(model, endpoint, kind, content, speech):
    agent = model(said(kind, content), type=kind)

    reply = await agent.reply(ASK)
    await agent.reply([*ASK, *reply.messages, ASK[1]])

    assert [text.content for text in spoken(reply.messages)] == speech
    assert "private" not in reply.text
    assert json.dumps(endpoint.requests[1]).count(json.dumps(content)) == 1


@pytest.mark.parametrize("shown", [True, False])
async def test_chat_reasoning_and_unknown_fields_go_back_but_are_stored_once(model, endpoint, shown):
    call = {"id": "c1", "type": "function", "function": {"name": "find_order", "arguments": '{"id":"unique"}'}}
    message = {"content": "Looking.", "reasoning": "private", "refusal": None, "reasoning_details": [{"data": "x"}]}
    message["tool_calls"] = [call | {"extra_content": {"google": {"thought_signature": "signed"}}}]
    agent = model([message, "Done."], is_reasoning=shown)

    messages = await turn(agent, await turn(agent, ASK))

    assert endpoint.requests[1]["messages"][2] == {"role": "assistant", **message}
    assert [text.content for text in spoken(messages[2:])] == ["Looking.", "Done."]
    stored = "".join(each.model_dump_json() for each in messages)
    assert [stored.count(word) for word in ("private", "Looking.", "unique")] == [1, 1, 1]


@pytest.mark.parametrize(("content", "texts"), [("All done.", ["All done."]), (None, []), ("", [])])
async def test_the_content_decides_whatever_the_finish_reason_says(model, endpoint, content, texts):
    reply = await model(Raw(200, chat_body({"content": content, "tool_calls": []}, "tool_calls"))).reply(ASK, TOOLS)

    assert ([message.content for message in reply.messages], reply.cutoff) == (texts, None)
    assert len(endpoint.requests) == 1


async def test_a_lone_surrogate_or_nul_survives_a_round_trip(model, endpoint):
    agent = model("a\ud800b\x00c")

    await turn(agent, await turn(agent, ASK))

    assert endpoint.requests[1]["messages"][2]["content"] == "a\ufffdb\x00c"


@every_format
@pytest.mark.parametrize("usage", [None, {}, {"input_tokens": None, "prompt_tokens": "?", "output_tokens_details": 1}])
async def test_missing_usage_counts_as_zero(model, kind, usage):
    reply = await model(Raw(200, said(kind, "Hello.").body | {"usage": usage}), type=kind).reply(ASK)

    assert (reply.text, reply.usage.input_tokens, reply.usage.output_tokens) == ("Hello.", 0, 0)


@every_format
async def test_system_messages_can_be_merged(model, endpoint, kind):
    messages = [ASK[0], Text(role="system", content="Be kind."), ASK[1], Text(role="system", content="Be quick.")]

    await model(said(kind, "Hello."), type=kind, merge_system_messages=True).reply(messages)

    sent = json.dumps(endpoint.requests[0])
    assert '"Be brief.\\nBe kind.\\nBe quick."' in sent
    assert sent.count('"system"') == 1


@pytest.mark.parametrize(
    ("source", "summary", "thought"),
    [("summary", ["a", "b"], "a\nb"), ("summary", [], "(hidden)"), ("content", ["a"], "raw"), ("none", ["a"], "")],
)
async def test_responses_reasoning_comes_from_the_chosen_source(model, endpoint, source, summary, thought):
    item = reasoning_item(*summary) | {"content": [{"type": "reasoning_text", "text": "raw"}]}
    items = [{"type": "novel"}, item, message_item("One.", "Two."), {"type": "novel", "n": 2}]
    agent = model(Raw(200, responses_body(items)), type="aoai_responses", is_reasoning=True, reasoning_source=source)

    messages = await turn(agent, ASK)
    await agent.reply(messages)

    assert [message.content for message in messages[2:]] == [thought, "One.\nTwo."]
    assert endpoint.requests[1]["input"][2:] == items
    assert endpoint.requests[1]["input"][0]["role"] == "developer"
    assert [entry["response_id"] for entry in agent.wire_form(messages)] == [None] * 2 + ["resp_1"] * 4


async def test_stateful_responses_send_what_the_server_lacks_or_has_wrong(model, endpoint):
    kind = "aoai_responses"
    calls = [("c1", '{"id":7}'), ("c1", '{"id":8}'), ("c3", '{"id":9}')]
    replies = [said(kind, calls=[call], response_id=f"resp_{n}") for n, call in enumerate(calls)]
    agent, messages = model(replies, type=kind, use_stateful_protocol=True), ASK
    for _ in range(4):
        messages = await turn(agent, messages)

    sent = [(request.get("previous_response_id"), len(request["input"])) for request in endpoint.requests]
    assert sent == [(None, 2), ("resp_0", 1), ("resp_0", 3), ("resp_2", 1)]
    check_request(kind, endpoint.requests[2])


async def test_responses_reasoning_that_was_cut_short_is_not_sent_back(model, endpoint):
    body = responses_body(
        [reasoning_item("so")], status="incomplete", incomplete_details={"reason": "max_output_tokens"}
    )
    agent = model(Raw(200, body), type="aoai_responses")

    await turn(agent, await turn(agent, ASK))

    assert endpoint.requests[1]["input"] == endpoint.requests[0]["input"]


async def test_anthropic_gets_its_headers_system_prompt_and_cache_marker(model, endpoint):
    settings = {"credential": {"api_key": "sk-ant-12345"}, "thinking": {"type": "adaptive"}}
    await model(said("anthropic", "Hello."), type="anthropic", **settings).reply([ASK[0], *ASK], TOOLS)
    await model(said("anthropic", "Hello."), type="anthropic", headers={"Anthropic-Version": "2099-01-01"}).reply(ASK)

    request, headers = endpoint.requests[0], endpoint.headers[0]
    check_request("anthropic", request)
    assert request["system"] == [
        {"type": "text", "text": "Be brief.\nBe brief.", "cache_control": {"type": "ephemeral"}}
    ]
    assert (request["cache_control"], request["thinking"]) == ({"type": "ephemeral"}, {"type": "adaptive"})
    assert request["tool_choice"] == {"type": "auto", "disable_parallel_tool_use": True}
    assert (headers["x-api-key"], headers["authorization"]) == ("sk-ant-12345", "Bearer sk-ant-12345")
    assert [each.get_all("anthropic-version") for each in endpoint.headers] == [["2023-06-01"], ["2099-01-01"]]


async def test_anthropic_thinking_alone_ends_with_a_dummy_that_is_never_sent(model, endpoint):
    blocks = [{"type": "thinking", "thinking": "", "signature": "signed"}, {"type": "redacted_thinking", "data": "x"}]
    agent = model(Raw(200, anthropic_body(blocks)), type="anthropic")

    messages = await turn(agent, ASK)
    await agent.reply([*messages, ASK[1]])

    assert messages[-1].is_dummy
    assert endpoint.requests[1]["messages"][1] == {"role": "assistant", "content": blocks}


async def test_argument_names_that_anthropic_refuses_are_rewritten_both_ways(model, endpoint):
    def tools(*names):
        schema = {"type": "object", "properties": {name: {} for name in names}, "required": list(names)}
        return [ToolDef(name="find_order", description="", input_schema=schema)]

    agent = model(said("anthropic", calls=[("c1", '{"_x24top": 3}')]), type="anthropic")

    messages = await turn(agent, await turn(agent, ASK, tools("$top")), tools("$top"))

    assert calls_in(messages)[0].arguments == {"$top": 3}
    assert endpoint.requests[0]["tools"][0]["input_schema"] == tools("_x24top")[0].input_schema
    assert traffic("anthropic", endpoint.requests[1])[0] == [("c1", {"_x24top": 3})]
    with pytest.raises(Fault, match=r"'\$top' and '_x24top' of the tool 'find_order'"):
        await agent.reply(ASK, tools("$top", "_x24top"))


async def test_a_late_system_message_for_anthropic_names_the_setting(model):
    with pytest.raises(Fault, match="merge_system_messages"):
        await model(said("anthropic", "Hello."), type="anthropic").reply([*ASK, ASK[0]])
