"""Messages as traces and logs spell them: with `parts` (GenAI conventions), or as Chat Completions has them.

Whatever has the wrong shape raises `ValueError`, and the caller says where it was.
"""

from collections.abc import Iterator
from typing import Any

from thinkingbox.core import jsonio
from thinkingbox.core.jsonio import Json, well_formed
from thinkingbox.core.messages import Text, ToolCall, ToolResponse
from thinkingbox.models.calls import read_call

Step = Text | ToolCall | ToolResponse

ATTACHMENT = "[attachment]"
"""Stands for an image, a recording or a file."""

_ROLES = {"developer": "system", "human": "user", "ai": "assistant", "model": "assistant", "function": "tool"}
_TEXTS = ("text", "input_text", "output_text", "refusal")
_MEDIA = ("blob", "file", "uri", "image", "image_url", "input_image", "input_audio", "input_file", "document", "binary")


def read_messages(given: Any, role: str = "user") -> list[Step]:
    """`given` is a list, or its JSON. `role` is that of a message which names none."""
    if isinstance(given, str):
        try:
            given = jsonio.loads(given)
        except ValueError:
            raise ValueError(
                "its messages are not whole JSON. If the exporter cut them short, raise "
                "OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT and record them again"
            ) from None
    return [step for message in objects(given, "messages") for step in _steps(message, role)]


def objects(given: Any, what: str) -> list[Json]:
    if given is not None and not (isinstance(given, list) and all(isinstance(each, dict) for each in given)):
        raise ValueError(f"`{what}` is not a list of objects")
    return given or []


def as_text(value: Any) -> str:
    if isinstance(value, list) and value and all(isinstance(p, dict) and p.get("type") in _TEXTS for p in value):
        return "\n".join(map(_words, value))
    return "" if value is None else well_formed(value) if isinstance(value, str) else jsonio.dumps(value).decode()


def call_of(name: Any, arguments: Any, call_id: Any) -> ToolCall:
    return read_call(as_text(name), as_text(arguments), as_text(call_id))


def _steps(message: Json, usual_role: str) -> Iterator[Step]:
    role = as_text(message.get("role") or usual_role).lower()
    role = _ROLES.get(role, role)
    content = message.get("parts", message.get("content"))
    if role == "tool" and "parts" not in message:
        yield _result(message.get("tool_call_id") or message.get("id"), content)
        return
    given = content if isinstance(content, list) else [as_text(content or message.get("refusal"))]
    parts: list[Json] = [part if isinstance(part, dict) else {"type": "text", "text": part} for part in given]
    for part in parts:
        if part.get("type") in ("tool_call_response", "tool_result"):
            result = next((part[key] for key in ("response", "result", "content") if key in part), None)
            yield _result(part.get("id") or part.get("tool_use_id"), result)
    if (words := "\n".join(filter(None, map(_words, parts)))).strip():
        if role == "tool":
            yield _result(None, words)
        elif role in ("system", "user", "assistant"):
            yield Text.model_validate({"role": role, "content": words})
    calls = [part for part in parts if part.get("type") in ("tool_call", "tool_use")]
    calls += objects(message.get("tool_calls"), "tool_calls")
    calls += objects([message["function_call"]], "function_call") if message.get("function_call") else []
    for call in calls:
        function = call["function"] if isinstance(call.get("function"), dict) else call
        yield call_of(function.get("name"), function.get("arguments", function.get("input")), call.get("id"))


def _words(part: Json) -> str:
    if part.get("type", "text") in _TEXTS:
        return as_text(part.get("content") or part.get("text") or part.get("refusal"))
    return ATTACHMENT if part["type"] in _MEDIA else ""


def _result(call_id: Any, content: Any) -> ToolResponse:
    return ToolResponse(name="", id=as_text(call_id), content=as_text(content))
