"""The Responses format.

Each output item becomes a message or a call. Its `metadata["responses"]` holds the rest of the item, so that it
goes back unchanged: `item` (with lengths in place of its texts), `response` (the id of the response it came in),
and `before` or `after` (neighbouring items of kinds we do not know).
"""

from collections.abc import Sequence
from typing import Any

from thinkingbox.core import jsonio
from thinkingbox.core.jsonio import Json
from thinkingbox.core.messages import MessageT, ParallelToolCall, Text, ToolCall, ToolDef, ToolResponse, calls_in
from thinkingbox.core.model import Cutoff, Reply
from thinkingbox.models import reasoning
from thinkingbox.models.calls import Ids, read_call, spelling, write_arguments
from thinkingbox.models.settings import ResponsesSettings
from thinkingbox.models.wire import finished, mapping, note_of, objects, openai_schema, openai_usage, prepared, without

_KEY = "responses"


def encode(
    settings: ResponsesSettings, messages: Sequence[MessageT], tools: Sequence[ToolDef] = (), schema: Json | None = None
) -> Json:
    entries = _entries(settings, messages)
    body: Json = {"model": settings.deployment, "max_output_tokens": settings.max_completion_tokens, "store": True}
    if settings.use_stateful_protocol:
        # A response whose calls we mended differs from the server's copy, so it is sent again in full.
        stored = [n for n, (note, _) in enumerate(entries) if note.get("response") and not note.get("mended")]
        if stored:
            body["previous_response_id"] = entries[stored[-1]][0]["response"]
            entries = entries[stored[-1] + 1 :]
    body["input"] = [item for _, item in entries]
    if tools:
        body["tools"] = list(map(_tool, tools))
        body["parallel_tool_calls"] = settings.parallel_tool_calls
    asked = {"effort": settings.reasoning_effort} if settings.reasoning_effort else {}
    asked |= {"summary": "detailed"} if settings.reasoning_source == "summary" else {}
    if settings.is_reasoning and asked:
        body["reasoning"] = asked
    if schema is not None:
        body["text"] = {"format": {"type": "json_schema", "name": "response_schema", "strict": True, "schema": schema}}
    return finished(settings, body)


def _tool(tool: ToolDef) -> Json:
    described = {"name": tool.name, "description": tool.description, "parameters": openai_schema(tool.input_schema)}
    # Left to itself, the API makes a schema strict, and so every optional argument required.
    return {"type": "function", **described, "strict": False}


def transcript(settings: ResponsesSettings, messages: Sequence[MessageT]) -> list[Json]:
    return [{"response_id": note.get("response"), "message": item} for note, item in _entries(settings, messages)]


def _entries(settings: ResponsesSettings, messages: Sequence[MessageT]) -> list[tuple[Json, Json]]:
    """Each item to send, after the note of the message that it comes from."""
    entries: list[tuple[Json, Json]] = []
    for message in prepared(settings, messages):
        for part in [message] if isinstance(message, Text | ToolResponse) else calls_in([message]):
            note = note_of(part, _KEY)
            if (item := _item(settings, part, note)) is not None:
                entries += [(note, each) for each in (*note.get("before", ()), item, *note.get("after", ()))]
    return entries


def _item(settings: ResponsesSettings, part: Text | ToolCall | ToolResponse, note: Json) -> Json | None:
    if isinstance(part, ToolResponse):
        return {"type": "function_call_output", "call_id": part.id, "output": part.content}
    item = mapping(note.get("item"))
    if isinstance(part, ToolCall):
        known = {"call_id": part.id, "name": part.name, "arguments": write_arguments(part, note)}
        return {"type": "function_call", **known, **item}
    if item:
        return _filled(item, note.get("holds"), part.content)
    if not part.is_visible:
        return None
    role = "developer" if part.role == "system" and settings.is_reasoning else part.role
    return {"role": role, "content": part.content}


def _hollowed(item: Json, field: str, kind: str) -> tuple[list[str], Json]:
    """The texts of the parts of one kind, and a note whose item has their lengths instead."""
    texts, parts = [], []
    for part in objects(item.get(field)):
        if part.get("type") == kind and isinstance(part.get("text"), str):
            texts.append(part["text"])
            part = part | {"text": len(part["text"])}
        parts.append(without(part, "logprobs") if part.get("logprobs") is None else part)
    return texts, {"item": item | {field: parts}, "holds": field} if texts else {"item": item}


def _filled(item: Json, field: str | None, text: str) -> Json:
    if field is None:
        return item
    parts = [dict(part) for part in item[field]]
    *others, last = [part for part in parts if isinstance(part.get("text"), int)]
    for part in others:
        part["text"], text = text[: part["text"]], text[part["text"] + 1 :]
    last["text"] = text
    return item | {field: parts}


def decode(
    settings: ResponsesSettings, body: Json, earlier: Sequence[MessageT] = (), tools: Sequence[ToolDef] = ()
) -> Reply:
    """Raises `ValueError` if the body holds no finished response."""
    unfinished = body.get("status") in ("failed", "cancelled", "queued", "in_progress")
    if unfinished or not isinstance(body.get("output"), list):
        raise ValueError(f"The reply holds no response: {jsonio.dumps(body.get('error') or body).decode()}")
    items = objects(body["output"])
    cutoff, detail = _cutoff(body, items)
    parts = _read(settings, items, body.get("id"), Ids(earlier))
    if cutoff and all(isinstance(part, Text) and not part.is_visible for part in parts):
        # OpenAI refuses a reasoning item that comes back without the item it led to.
        for part in parts:
            del part.metadata[_KEY]
    usage = openai_usage(body, "input", "output")
    return Reply(reasoning.split(_grouped(parts)), usage, cutoff, detail)


def _cutoff(body: Json, items: list[Json]) -> tuple[Cutoff | None, str]:
    if body.get("status") == "incomplete":
        reason = mapping(body.get("incomplete_details")).get("reason")
        return "content_filter" if reason == "content_filter" else "length", f"incomplete: {reason}"
    for item in items:
        for part in objects(item.get("content")):
            if part.get("type") == "refusal":
                return "content_filter", str(part.get("refusal"))
    return None, ""


def _read(settings: ResponsesSettings, items: list[Json], response: Any, ids: Ids) -> list[Text | ToolCall]:
    parts: list[Text | ToolCall] = []
    unknown: list[Json] = []
    shared: Json = {"response": response} if isinstance(response, str) else {}
    part: Text | ToolCall
    for item in items:
        if item.get("type") == "function_call":
            part = read_call(item.get("name"), item.get("arguments"), ids.claim(item.get("call_id")))
            note = spelling(part, item.get("arguments")) | {
                "item": without(item, "type", "call_id", "name", "arguments")
            }
            ours = (part.id, part.name, write_arguments(part, note))
            if ours != (item.get("call_id"), item.get("name"), item.get("arguments")):
                shared["mended"] = True
        elif item.get("type") == "message":
            texts, note = _hollowed(item, "content", "output_text")
            tag = {"tag": "text"} if settings.is_reasoning else {}
            part = Text(role="assistant", content="\n".join(texts), metadata=tag)
        elif item.get("type") == "reasoning":
            thought, note = _thought(settings, item)
            part = Text(role="assistant", content=thought, metadata={"tag": "think"})
        else:
            unknown.append(item)
            continue
        part.metadata[_KEY] = note | {"before": unknown} if unknown else note
        parts.append(part)
        unknown = []
    if parts and unknown:
        parts[-1].metadata[_KEY]["after"] = unknown
    for part in parts:
        part.metadata[_KEY] |= shared
    return parts


def _thought(settings: ResponsesSettings, item: Json) -> tuple[str, Json]:
    if settings.reasoning_source == "summary":
        texts, note = _hollowed(item, "summary", "summary_text")
        return "\n".join(texts) if texts else "(hidden)", note
    if settings.reasoning_source == "content":
        texts, note = _hollowed(item, "content", "reasoning_text")
        return "\n".join(texts), note
    return "", {"item": item}


def _grouped(parts: list[Text | ToolCall]) -> list[MessageT]:
    messages: list[MessageT] = []
    for part in parts:
        if isinstance(part, Text):
            messages.append(part)
        elif messages and isinstance(messages[-1], ParallelToolCall):
            messages[-1].tool_calls.append(part)
        else:
            messages.append(ParallelToolCall(tool_calls=[part]))
    return messages
