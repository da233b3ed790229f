"""Anthropic's Messages format.

`metadata["anthropic"]` holds what we do not understand, so that it goes back unchanged: `extra` (keys of the
block), and `before` or `after` (neighbouring blocks of other kinds).
"""

import re
from collections.abc import Sequence
from itertools import groupby

from thinkingbox.core import jsonio
from thinkingbox.core.errors import Fault
from thinkingbox.core.jsonio import Json
from thinkingbox.core.messages import MessageT, ParallelToolCall, Text, ToolCall, ToolDef, ToolResponse, calls_in
from thinkingbox.core.model import CALL_CUT_SHORT, Cutoff, InputTokensDetails, OutputTokensDetails, Reply, Usage
from thinkingbox.models import reasoning
from thinkingbox.models.argument_names import ArgumentNames
from thinkingbox.models.calls import Ids, read_call
from thinkingbox.models.settings import AnthropicSettings
from thinkingbox.models.wire import as_object, finished, mapping, note_of, objects, prepared, tokens, without
from thinkingbox.net.settings import ApiKey

_KEY = "anthropic"
_ARGUMENTS = ArgumentNames("Anthropic", r"[^a-zA-Z0-9_.-]")
_KNOWN_KEYS = ("type", "text", "thinking", "signature", "data", "id", "name", "input")
_CUTOFFS: dict[str, Cutoff] = {
    "max_tokens": "length",
    "refusal": "content_filter",
    "model_context_window_exceeded": "context_overflow",
}


def headers(settings: AnthropicSettings) -> dict[str, str]:
    key = {"x-api-key": settings.credential.api_key} if isinstance(settings.credential, ApiKey) else {}
    return {"anthropic-version": "2023-06-01", **key}


def encode(
    settings: AnthropicSettings, messages: Sequence[MessageT], tools: Sequence[ToolDef] = (), schema: Json | None = None
) -> Json:
    system, turns = _conversation(settings, messages)
    body: Json = {"model": settings.deployment, "messages": turns, "max_tokens": settings.max_completion_tokens}
    body["cache_control"] = {"type": "ephemeral"}
    if system:
        body["system"] = [{"type": "text", "text": system}]
    for name in ("top_k", "top_p", "thinking", "output_config"):
        if (value := getattr(settings, name)) is not None:
            body[name] = value
    if settings.stop_sequences:
        body["stop_sequences"] = settings.stop_sequences
    if schema is not None:
        body["output_config"] = (settings.output_config or {}) | {"format": {"type": "json_schema", "schema": schema}}
    if tools:
        body["tools"] = list(map(_tool, tools))
        if not settings.parallel_tool_calls:
            body["tool_choice"] = {"type": "auto", "disable_parallel_tool_use": True}
    return finished(settings, body)


def _tool(tool: ToolDef) -> Json:
    schema = as_object(_ARGUMENTS.schema(tool))
    return {"type": "custom", "name": tool.name, "description": tool.description, "input_schema": schema}


def transcript(settings: AnthropicSettings, messages: Sequence[MessageT]) -> list[Json]:
    """One entry a message, before the system prompt is lifted out and neighbours are merged."""
    entries: list[Json] = []
    for message in prepared(settings, messages):
        blocks: list[Json] = []
        for part in [message] if isinstance(message, Text | ToolResponse) else calls_in([message]):
            note = note_of(part, _KEY)
            own = [block | note.get("extra", {})] if (block := _block(part)) else []
            blocks += [*note.get("before", ()), *own, *note.get("after", ())]
        other = "user" if isinstance(message, ToolResponse) else "assistant"
        if blocks:
            entries.append({"role": message.role if isinstance(message, Text) else other, "content": blocks})
    return entries


def _conversation(settings: AnthropicSettings, messages: Sequence[MessageT]) -> tuple[str, list[Json]]:
    runs = groupby(transcript(settings, messages), lambda entry: entry["role"])
    turns = [{"role": role, "content": [block for entry in run for block in entry["content"]]} for role, run in runs]
    prompts = turns.pop(0)["content"] if turns and turns[0]["role"] == "system" else []
    if any(turn["role"] == "system" for turn in turns):
        problem = "Anthropic takes system messages only at the start. Set `merge_system_messages: true`."
        raise Fault("provider", problem, retryable=False)
    return "\n".join(block["text"] for block in prompts), turns


def _block(part: Text | ToolCall | ToolResponse) -> Json | None:
    if isinstance(part, ToolResponse):
        return {"type": "tool_result", "tool_use_id": _legal_id(part.id), "content": _text_blocks(part.content)}
    if isinstance(part, ToolCall):
        arguments = {_ARGUMENTS.legal(name): value for name, value in part.arguments.items()}
        return {"type": "tool_use", "id": _legal_id(part.id), "name": part.name, "input": arguments}
    if "redacted_thinking" in part.metadata:
        return {"type": "redacted_thinking", "data": part.metadata["redacted_thinking"]}
    if (signature := part.metadata.get("thinking_signature")) is not None:
        return {"type": "thinking", "thinking": part.content, "signature": signature}
    # Reasoning with no signature, from a history, would be refused.
    return next(iter(_text_blocks(part.content)), None) if part.is_visible else None


def _text_blocks(text: str) -> list[Json]:
    # The API refuses a text block that is empty or all white space.
    return [{"type": "text", "text": text}] if text and not text.isspace() else []


def _legal_id(call_id: str) -> str:
    return re.sub(r"[^a-zA-Z0-9_-]", lambda found: f"_x{ord(found[0]):02x}", call_id)


def decode(
    settings: AnthropicSettings, body: Json, earlier: Sequence[MessageT] = (), tools: Sequence[ToolDef] = ()
) -> Reply:
    """Raises `ValueError` if the body holds no message."""
    if not isinstance(body.get("content"), list) or body.get("stop_reason") == "schema_enforcement_failed":
        raise ValueError(f"The reply holds no message: {jsonio.dumps(body).decode()}")
    parts = _read(objects(body["content"]), Ids(earlier), tools)
    messages = reasoning.split([part for part in parts if isinstance(part, Text)])
    if calls := [part for part in parts if isinstance(part, ToolCall)]:
        messages.append(ParallelToolCall(tool_calls=calls))
    elif messages and not any(isinstance(message, Text) and message.is_visible for message in messages):
        messages.append(Text(role="assistant", content="", metadata={"is_dummy": True}))
    cutoff = _CUTOFFS.get(reason := str(body.get("stop_reason")))
    # An unfinished input arrives as a valid object that lacks its last keys.
    if cutoff and parts and isinstance(parts[-1], ToolCall):
        parts[-1].metadata["error"] = CALL_CUT_SHORT
    return Reply(messages, _usage(mapping(body.get("usage"))), cutoff, f"stop_reason: {reason}" if cutoff else "")


def _usage(used: Json) -> Usage:
    cache = InputTokensDetails(
        cached_tokens=tokens(used, "cache_read_input_tokens"),
        cache_write_tokens=tokens(used, "cache_creation_input_tokens"),
        hour_cache_write_tokens=tokens(mapping(used.get("cache_creation")), "ephemeral_1h_input_tokens"),
        counted_apart=True,
    )
    read, written = tokens(used, "input_tokens"), tokens(used, "output_tokens")
    thinking = tokens(mapping(used.get("output_tokens_details")), "thinking_tokens")
    return Usage(
        input_tokens=read,
        input_tokens_details=cache,
        output_tokens=written,
        output_tokens_details=OutputTokensDetails(reasoning_tokens=thinking),
        total_tokens=read + written,
    )


def _read(blocks: list[Json], ids: Ids, tools: Sequence[ToolDef]) -> list[Text | ToolCall]:
    parts: list[Text | ToolCall] = []
    unknown: list[Json] = []
    for block in blocks:
        if block.get("type") not in ("text", "thinking", "redacted_thinking", "tool_use"):
            unknown.append(block)
        elif part := _call(block, ids, tools) if block["type"] == "tool_use" else _text(block):
            extra = {key: value for key, value in without(block, *_KNOWN_KEYS).items() if value is not None}
            if note := {key: value for key, value in (("extra", extra), ("before", unknown)) if value}:
                part.metadata[_KEY] = note
            parts.append(part)
            unknown = []
    if parts and unknown:
        parts[-1].metadata.setdefault(_KEY, {})["after"] = unknown
    return parts


def _text(block: Json) -> Text | None:
    if block["type"] == "redacted_thinking":
        return Text(role="assistant", content="", metadata={"tag": "think", "redacted_thinking": block.get("data")})
    content = str(block.get(block["type"]) or "")
    if block["type"] == "thinking" and (content or block.get("signature")):
        metadata = {"tag": "think", "thinking_signature": block.get("signature") or ""}
        return Text(role="assistant", content=content, metadata=metadata)
    return Text(role="assistant", content=content) if content else None


def _call(block: Json, ids: Ids, tools: Sequence[ToolDef]) -> ToolCall:
    call = read_call(block.get("name"), block.get("input"), ids.claim(block.get("id")))
    if call.metadata["error"] is None:
        del call.metadata["error"]
    _ARGUMENTS.restore(call, tools)
    return call
