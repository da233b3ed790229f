"""The Chat Completions format.

One assistant message becomes up to three of ours: reasoning, text and calls. Their `metadata["chat"]` holds
what it takes to send it back unchanged: `joins` (part of the message before), `fields` (where reasoning goes),
`extra` (keys that cannot be rebuilt), and for a call how its arguments were spelt.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from thinkingbox.core import jsonio
from thinkingbox.core.jsonio import Json, Repeated
from thinkingbox.core.messages import (
    MessageT,
    ParallelToolCall,
    Text,
    ToolCall,
    ToolDef,
    ToolResponse,
    calls_in,
    tools_as_json,
)
from thinkingbox.core.model import Cutoff, Reply, Tokens
from thinkingbox.models import gemini, reasoning
from thinkingbox.models.calls import Ids, read_call, spelling, write_arguments
from thinkingbox.models.settings import ChatSettings
from thinkingbox.models.wire import finished, mapping, note_of, objects, openai_schema, openai_usage, prepared, without

_KEY = "chat"
_CUTOFFS: dict[str, Cutoff] = {
    "length": "length",
    "content_filter": "content_filter",
    "model_length": "context_overflow",  # Mistral
    "sensitive": "content_filter",  # Z.ai
    "model_context_window_exceeded": "context_overflow",  # Z.ai
}
_BROKEN_OFF = ("error", "abort", "insufficient_system_resource", "network_error")
"""The server gave up part-way, so whatever it sent is not the model's answer."""


def encode(
    settings: ChatSettings, messages: Sequence[MessageT], tools: Sequence[ToolDef] = (), schema: Json | None = None
) -> Json:
    body: Json = {"model": settings.deployment} if settings.endpoint_url else {}
    messages = list(messages)
    # After a reply that held only reasoning, the model is asked again.
    while not settings.takes_prefill and messages and isinstance(last := messages[-1], Text) and not last.is_visible:
        messages.pop()
    body["messages"] = transcript(settings, messages)
    body["max_completion_tokens"] = settings.max_completion_tokens
    if settings.seed is not None or not settings.is_gemini:
        body["seed"] = settings.seed
    if tools and settings.is_gemini:
        body["tools"] = list(map(gemini.declaration, tools))
    elif tools:
        body["tools"] = _translated(tools_as_json(tools))
        body["parallel_tool_calls"] = settings.parallel_tool_calls
    if settings.is_reasoning and settings.reasoning_effort is not None:
        body["reasoning_effort"] = settings.reasoning_effort
    if schema is not None:
        described = {"name": "response_schema", "strict": True, "schema": schema}
        body["response_format"] = {"type": "json_schema", "json_schema": described}
    return finished(settings, body)


# The tasks of a scenario share their tools, so a run has few distinct lists.
@lru_cache(64)
def _translated(tools: bytes) -> list[Json]:
    return Repeated(tool_schemas([ToolDef.model_construct(**each) for each in jsonio.loads(tools)]))


def tool_schemas(tools: Sequence[ToolDef]) -> list[Json]:
    functions = (
        {"name": t.name, "description": t.description, "parameters": openai_schema(t.input_schema)} for t in tools
    )
    return [{"type": "function", "function": function} for function in functions]


def transcript(settings: ChatSettings, messages: Sequence[MessageT]) -> list[Json]:
    return _messages(prepared(settings, messages))


def _messages(messages: Sequence[MessageT]) -> list[Json]:
    result: list[Json] = []
    for message in messages:
        if isinstance(message, ToolResponse):
            result.append({"role": "tool", "tool_call_id": message.id, "content": message.content})
            continue
        note = note_of(message, _KEY)
        if not (note.get("joins") and result and result[-1]["role"] == "assistant"):
            result.append({"role": message.role if isinstance(message, Text) else "assistant"})
        if not isinstance(message, Text):
            result[-1]["tool_calls"] = [_call(call) for call in calls_in([message])]
        else:
            result[-1] |= dict.fromkeys(note.get("fields", ["content"]), message.content)
        result[-1] |= note.get("extra", {})
    for sent in result:
        if sent.get("content") is None and not sent.get("tool_calls"):
            sent["content"] = ""
    return result


def _call(call: ToolCall) -> Json:
    note = note_of(call, _KEY)
    function = {"name": call.name, "arguments": write_arguments(call, note), **note.get("function", {})}
    return {"id": call.id, "type": "function", "function": function, **note.get("extra", {})}


def decode(
    settings: ChatSettings, body: Json, earlier: Sequence[MessageT] = (), tools: Sequence[ToolDef] = ()
) -> Reply:
    """Raises `ValueError` if the body holds no completion."""
    choice = next(iter(objects(body.get("choices"))), {})
    reason = str(choice.get("finish_reason"))
    # Gemini adds its cause: `content_filter: RECITATION`.
    cutoff = _CUTOFFS.get(reason.partition(":")[0])
    if reason in _BROKEN_OFF or not (cutoff or isinstance(choice.get("message"), dict)):
        raise ValueError(f"The reply holds no completion: {jsonio.dumps(body).decode()}")
    sent = mapping(choice.get("message"))
    messages = _read(settings, sent, Ids(earlier), tools)
    detail = f"finish_reason: {reason}" if cutoff else ""
    if sent.get("refusal") and not messages:
        cutoff, detail = "content_filter", str(sent["refusal"])
    usage = openai_usage(body, "prompt", "completion")
    return Reply(reasoning.split(messages), usage, cutoff, detail, _tokens(body, choice))


def _tokens(body: Json, choice: Json) -> Tokens | None:
    """What `return_token_ids` adds, under vLLM's names or SGLang's. Whoever trains on it checks it."""
    prompt = body.get("prompt_token_ids") or choice.get("prompt_token_ids")
    sampled = choice.get("response_token_ids") or choice.get("token_ids") or []
    if not isinstance(prompt, list) or not isinstance(sampled, list):
        return None
    entries = objects(mapping(choice.get("logprobs")).get("content"))
    return Tokens(prompt, sampled, [entry["logprob"] for entry in entries if "logprob" in entry])


def _read(settings: ChatSettings, sent: Json, ids: Ids, tools: Sequence[ToolDef]) -> list[MessageT]:
    messages: list[MessageT] = []
    fields = [key for key in ("reasoning_content", "reasoning") if sent.get(key) and isinstance(sent[key], str)]
    if fields and settings.is_reasoning:
        thought = sent[fields[0]]
        note = {"fields": [key for key in fields if sent[key] == thought]}
        messages.append(Text(role="assistant", content=thought, metadata={"tag": "think", _KEY: note}))
    if text := _text(sent.get("content")):
        messages.append(Text(role="assistant", content=text, metadata={"tag": "text"} if settings.is_reasoning else {}))
    if calls := [_read_call(settings, item, ids, tools) for item in objects(sent.get("tool_calls"))]:
        messages.append(ParallelToolCall(tool_calls=calls))
    for message in messages[1:]:
        message.metadata[_KEY] = {"joins": True}
    if messages:
        [rebuilt] = _messages(messages)
        rest = without(sent, "role", "tool_calls") if sent.get("tool_calls") else without(sent, "role")
        if extra := {key: value for key, value in rest.items() if key not in rebuilt or rebuilt[key] != value}:
            messages[-1].metadata.setdefault(_KEY, {})["extra"] = extra
    return messages


def _text(content: Any) -> str:
    if isinstance(content, str):
        return content
    return "".join(str(part.get("text") or "") for part in objects(content) if part.get("type") == "text")


def _read_call(settings: ChatSettings, item: Json, ids: Ids, tools: Sequence[ToolDef]) -> ToolCall:
    function = mapping(item.get("function"))
    call = read_call(function.get("name"), function.get("arguments"), ids.claim(item.get("id")))
    if settings.is_gemini:
        gemini.ARGUMENTS.restore(call, tools)
    unknown = {"extra": without(item, "id", "type", "function"), "function": without(function, "name", "arguments")}
    if note := spelling(call, function.get("arguments")) | {key: value for key, value in unknown.items() if value}:
        call.metadata[_KEY] = note
    return call
