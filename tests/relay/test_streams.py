"""A stored reply, streamed again, is the same to the official SDKs and to the relay."""

import json

import anthropic
import httpx2
import openai
import pytest
from pydantic import TypeAdapter

from tests.relay.provider import answer
from thinkingbox.relay.routes import ROUTES, results_in
from thinkingbox.relay.streams import ChatStream, MessagesStream, ResponsesStream

CALLS = ("find", {"name": "Zoë"}), ("count", {})


def streamed(kind, body, types):
    request = {"stream_options": {"include_usage": True}}
    again = kind(request)
    for event in json.loads(json.dumps(list(kind(request).events(body)))):
        TypeAdapter(types).validate_python(event)
        again.add(event)
    assert again.is_whole
    return again.body


def test_a_chat_completion():
    body = answer({"model": "m"}, "Hello", *CALLS).body
    body["choices"][0]["message"]["reasoning_content"] = "Hm."

    assert streamed(ChatStream, body, openai.types.chat.ChatCompletionChunk) == body


def test_a_response_with_reasoning_and_other_tools():
    body = answer({"model": "m", "input": ""}, "Hello", *CALLS).body
    body["output"][:0] = [
        {"type": "reasoning", "id": "rs_1", "summary": [{"type": "summary_text", "text": "Hm."}]},
        {"type": "custom_tool_call", "id": "c", "call_id": "call_c", "name": "sql", "input": "SELECT 1"},
    ]

    assert streamed(ResponsesStream, body, openai.types.responses.ResponseStreamEvent) == body
    assert ROUTES["responses"].read(body).messages[0].blocks() == [("assistant::call", 'sql(input="SELECT 1")')]
    assert results_in({"input": [{"type": "custom_tool_call_output", "call_id": "c", "output": "1"}]}) == {"c": "1"}


def test_a_message_with_thinking():
    body = answer({"model": "m", "max_tokens": 1}, "Hello", *CALLS).body
    body["content"][:0] = [
        {"type": "thinking", "thinking": "Hm.", "signature": "c2ln"},
        {"type": "redacted_thinking", "data": "eA=="},
    ]
    transport = httpx2.MockTransport(lambda request: httpx2.Response(200, content=MessagesStream({}).written(body)))
    client = anthropic.Anthropic(
        api_key="-", base_url="http://127.0.0.1", http_client=httpx2.Client(transport=transport)
    )

    with client.messages.stream(model="m", max_tokens=1, messages=[]) as stream:
        assert stream.get_final_message().model_dump(exclude_none=True)["content"] == body["content"]
    assert streamed(MessagesStream, body, anthropic.types.RawMessageStreamEvent).items() >= body.items()


@pytest.mark.parametrize("place", [{}, {"index": 0}])
def test_calls_that_are_not_numbered_apart_stay_apart(place):
    stream, calls = ChatStream({}), [{"id": n, "function": {"name": n, "arguments": "{}"}} for n in "ab"]
    for call in calls:
        stream.add({"choices": [{"delta": {"tool_calls": [call | place]}}]})

    assert stream.body["choices"][0]["message"]["tool_calls"] == calls
