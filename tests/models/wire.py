"""Replies in each provider's format, and checks of both directions against the providers' own SDK types."""

import functools
import json
from collections.abc import Iterator

import anthropic.types
import openai.types.chat
import openai.types.responses
from anthropic.types.message_create_params import MessageCreateParamsNonStreaming
from openai.types.chat.completion_create_params import CompletionCreateParamsNonStreaming
from openai.types.responses.response_create_params import ResponseCreateParamsNonStreaming
from pydantic import TypeAdapter

from tests.endpoint import Raw
from thinkingbox.core.messages import Text, ToolDef
from thinkingbox.models.settings import LlmField

KINDS = ["aoai", "aoai_responses", "anthropic"]
ASK = [Text(role="system", content="Be brief."), Text(role="user", content="Where is order 7?")]
SCHEMA = {"type": "object", "properties": {"id": {"type": "integer"}}, "required": ["id"]}
TOOLS = [ToolDef(name="find_order", description="Look up an order.", input_schema=SCHEMA)]

_REQUESTS = dict(
    zip(
        KINDS,
        [CompletionCreateParamsNonStreaming, ResponseCreateParamsNonStreaming, MessageCreateParamsNonStreaming],
        strict=True,
    )
)
_adapter = functools.cache(TypeAdapter)
_SETTINGS = TypeAdapter(LlmField)


def settings_of(**fields):
    return _SETTINGS.validate_python(fields)


def check_request(kind, request):
    """The SDK's type accepts the request, and knows each of its top-level keys."""
    assert _drained(_adapter(_REQUESTS[kind]).validate_python(request)).keys() == request.keys()


def _drained(value):
    """Pydantic checks an `Iterable` only as it is read."""
    if isinstance(value, dict):
        return {key: _drained(item) for key, item in value.items()}
    return [_drained(item) for item in value] if isinstance(value, list | Iterator) else value


def chat_body(message, finish="stop"):
    choice = {"index": 0, "message": {"role": "assistant", **message}, "finish_reason": finish}
    usage = {"prompt_tokens": 30, "completion_tokens": 9, "total_tokens": 39}
    usage |= {"prompt_tokens_details": {"cached_tokens": 20}, "completion_tokens_details": {"reasoning_tokens": 4}}
    return {"id": "c", "object": "chat.completion", "created": 1, "model": "m", "choices": [choice], "usage": usage}


def responses_body(items, response_id="resp_1", **more):
    usage = {"input_tokens": 30, "output_tokens": 9, "total_tokens": 39}
    usage["input_tokens_details"] = {"cached_tokens": 20, "cache_write_tokens": 0}
    usage["output_tokens_details"] = {"reasoning_tokens": 4}
    fixed = {"object": "response", "created_at": 1, "model": "m", "parallel_tool_calls": False, "tool_choice": "auto"}
    return {"id": response_id, **fixed, "tools": [], "status": "completed", "output": items, "usage": usage, **more}


def anthropic_body(blocks, stop="end_turn"):
    usage = {"input_tokens": 30, "output_tokens": 9, "cache_read_input_tokens": 20}
    fixed = {"id": "a", "type": "message", "role": "assistant", "model": "m"}
    return {**fixed, "content": blocks, "stop_reason": stop, "usage": usage}


def message_item(*texts):
    parts = [{"type": "output_text", "text": text, "annotations": []} for text in texts]
    return {"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "content": parts}


def reasoning_item(*texts):
    summary = [{"type": "summary_text", "text": text} for text in texts]
    return {"type": "reasoning", "id": "rs_1", "summary": summary, "encrypted_content": "sealed"}


def said(kind, text=None, calls=(), thought=None, response_id="resp_1"):
    """One reply in any format. A call is an id and its arguments, as JSON text."""
    if kind == "aoai":
        made = [{"id": i, "type": "function", "function": {"name": "find_order", "arguments": a}} for i, a in calls]
        parts = {"reasoning_content": thought, "tool_calls": made}
        return Raw(200, chat_body({"content": text} | {key: value for key, value in parts.items() if value}))
    if kind == "aoai_responses":
        items = [reasoning_item(thought)] * bool(thought) + [message_item(text)] * bool(text)
        items += [{"type": "function_call", "call_id": i, "name": "find_order", "arguments": a} for i, a in calls]
        return Raw(200, responses_body(items, response_id))
    blocks = [{"type": "thinking", "thinking": thought, "signature": "signed"}] * bool(thought)
    blocks += [{"type": "text", "text": text}] * bool(text)
    blocks += [{"type": "tool_use", "id": i, "name": "find_order", "input": _parsed(a)} for i, a in calls]
    return Raw(200, anthropic_body(blocks))


def _parsed(text):
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text


def check_reply(kind, body):
    types = [openai.types.chat.ChatCompletion, openai.types.responses.Response, anthropic.types.Message]
    types[KINDS.index(kind)].model_validate(body)


def traffic(kind, request):
    """The calls of a request as (id, arguments), and the ids that its results name."""
    if kind == "aoai":
        made = [call for message in request["messages"] for call in message.get("tool_calls", ())]
        results = [message["tool_call_id"] for message in request["messages"] if message["role"] == "tool"]
        return [(call["id"], json.loads(call["function"]["arguments"])) for call in made], results
    if kind == "aoai_responses":
        made = [(item["call_id"], json.loads(item["arguments"])) for item in request["input"] if "arguments" in item]
        return made, [item["call_id"] for item in request["input"] if "output" in item]
    blocks = [block for message in request["messages"] for block in message["content"]]
    made = [(block["id"], block["input"]) for block in blocks if block["type"] == "tool_use"]
    return made, [block["tool_use_id"] for block in blocks if block["type"] == "tool_result"]
