"""What the wire formats share. A format is a pair of pure functions: conversation to request, response to reply."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from thinkingbox.core.jsonio import Json, dumps_strict, loads
from thinkingbox.core.messages import MessageT, Text, ToolResponse
from thinkingbox.core.model import InputTokensDetails, OutputTokensDetails, Usage
from thinkingbox.models import reasoning
from thinkingbox.models.calls import paired
from thinkingbox.models.settings import HostedSettings


def prepared(settings: HostedSettings, messages: Sequence[MessageT]) -> list[MessageT]:
    """The conversation as the model should see it, before any format's own encoding."""
    result = [m for m in messages if not (isinstance(m, Text) and m.is_dummy)]
    result = paired(reasoning.rejoin(result if settings.takes_prefill else _without_prefill(result)))
    prompts = [m.content for m in result if isinstance(m, Text) and _is_system(m)]
    # Gemini reads only the last system message, without an error, and refuses an empty one.
    if prompts and (settings.merge_system_messages or settings.is_gemini):
        merged = Text(role="system", content="\n".join(filter(None, prompts)))
        others = [message for message in result if not _is_system(message)]
        return others if settings.is_gemini and not merged.content else [merged, *others]
    return result


def _without_prefill(messages: Sequence[MessageT]) -> list[MessageT]:
    """A direct response is told in the tool result before it. Words put in the user's mouth could pass for consent."""
    result: list[MessageT] = []
    for message in messages:
        if isinstance(message, Text) and message.tag == "direct" and result and isinstance(result[-1], ToolResponse):
            told = f"{result[-1].content}\n\n[Already sent to the user as your message: {message.content}]"
            result[-1] = result[-1].model_copy(update={"content": told})
        else:
            result.append(message)
    return result


def _is_system(message: MessageT) -> bool:
    return isinstance(message, Text) and message.role == "system"


def finished(settings: HostedSettings, body: Json) -> Json:
    if settings.temperature is not None:
        body["temperature"] = settings.temperature
    for name in settings.disabled_params:
        body.pop(name, None)
    return body | settings.extra_body


def as_object(schema: Json) -> Json:
    """A tool without arguments may leave out keys that providers insist on."""
    return schema | {key: value for key, value in (("type", "object"), ("properties", {})) if key not in schema}


def openai_schema(schema: Json) -> Json:
    """Every request holds every tool's, so the result is shared. Copy it before changing it."""
    return _openai_schema(dumps_strict(schema))


@lru_cache(1024)
def _openai_schema(schema: bytes) -> Json:
    return as_object(_with_items(loads(schema))) | {"additionalProperties": False}


def _with_items(schema: Any) -> Any:
    """OpenAI refuses an array that has no `items`, such as a tuple."""
    if isinstance(schema, list):
        return list(map(_with_items, schema))
    if not isinstance(schema, dict):
        return schema
    result = dict(schema)
    for key in schema.keys() & {"items", "prefixItems", "additionalProperties", "anyOf", "oneOf", "allOf"}:
        result[key] = _with_items(schema[key])
    for key in schema.keys() & {"properties", "$defs"}:
        result[key] = {name: _with_items(each) for name, each in mapping(schema[key]).items()}
    if "array" in (kinds if isinstance(kinds := schema.get("type"), list) else [kinds]):
        result.setdefault("items", {})
    return result


def note_of(message: MessageT, key: str) -> Json:
    """What a format stored on a message so that it can be sent back as it came."""
    return mapping(message.metadata.get(key))


def mapping(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def objects(value: Any) -> list[Json]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def without(item: Json, *keys: str) -> Json:
    return {key: value for key, value in item.items() if key not in keys}


def openai_usage(body: Json, read: str, written: str) -> Usage:
    """OpenAI's two formats differ only in their words for the tokens `read` and `written`."""
    used = mapping(body.get("usage"))
    inputs, outputs = mapping(used.get(f"{read}_tokens_details")), mapping(used.get(f"{written}_tokens_details"))
    usage = Usage(
        input_tokens=tokens(used, f"{read}_tokens"),
        input_tokens_details=InputTokensDetails(
            cached_tokens=tokens(inputs, "cached_tokens"), cache_write_tokens=tokens(inputs, "cache_write_tokens")
        ),
        output_tokens=tokens(used, f"{written}_tokens"),
        output_tokens_details=OutputTokensDetails(reasoning_tokens=tokens(outputs, "reasoning_tokens")),
        total_tokens=_count(used.get("total_tokens")),
    )
    # Gemini bills thinking as output, but counts it only in the total.
    thinking = (usage.total_tokens or 0) - usage.all_input_tokens - usage.output_tokens
    if usage.input_tokens and thinking > 0:
        usage.output_tokens += thinking
        usage.output_tokens_details.reasoning_tokens = usage.output_tokens_details.reasoning_tokens or thinking
    return usage


def tokens(counts: Json, key: str) -> int:
    """A count that is missing or no number is zero: a reply is worth more than its bill."""
    return _count(counts.get(key)) or 0


def _count(value: Any) -> int | None:
    return int(value) if isinstance(value, int | float) and 0 <= value < 1e15 else None
