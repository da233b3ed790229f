"""An earlier conversation as people write one down: our own messages, or those of Chat Completions."""

from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any

from pydantic import TypeAdapter, ValidationError

from thinkingbox.core import jsonio
from thinkingbox.core.errors import InputError
from thinkingbox.core.messages import (
    MessageField,
    MessageT,
    ParallelToolCall,
    Text,
    ToolCall,
    ToolResponse,
    calls_in,
)

_EXAMPLE = '[{"role": "user", "content": "Hello."}, {"role": "assistant", "content": "How can I help?"}]'


def read_history(written: Any) -> list[MessageT]:
    """Each call has its result, since providers refuse a conversation that goes on without one."""
    if not isinstance(written, list | tuple):
        raise InputError(f"`history` is a {type(written).__name__}. Write a list of messages, as in {_EXAMPLE}.")
    messages: list[MessageT] = []
    waiting: list[ToolCall] = []
    for number, each in enumerate(written, 1):
        try:
            found = list(_messages(each, waiting))
        except (ValidationError, LookupError, TypeError, ValueError, AttributeError):
            raise InputError(f"Message {number} of `history` cannot be read. Write each as in {_EXAMPLE}.") from None
        for message in found:
            if isinstance(message, ToolResponse):
                if not waiting:
                    raise InputError(f"Message {number} of `history` is a tool's result, and no call awaits one.")
                waiting.remove(call := _answered(message.id, waiting))
                message = message.model_copy(update={"id": call.id})
            elif waiting and isinstance(message, Text) and message.role == "user":
                raise _unanswered(waiting)
            for at, call in enumerate(calls_in([message])):
                # A made-up id would differ on each run, and resuming would take the task for another.
                call.id = call.id if "id" in call.model_fields_set else f"history_{number}_{at}"
                waiting.append(call)
            messages.append(message)
    if waiting:
        raise _unanswered(waiting)
    return messages


def _messages(written: Any, waiting: list[ToolCall]) -> Iterator[MessageT]:
    if not isinstance(written, Mapping) or "role" not in written or "T" in written:
        yield _ours().validate_python(written).model_copy(deep=True)
        return
    content, role = written.get("content"), written["role"]
    text = "".join(part["text"] for part in content) if isinstance(content, list) else content
    if role == "tool":
        call_id = str(written.get("tool_call_id", ""))
        yield ToolResponse(name=_answered(call_id, waiting).name if waiting else "", content=text, id=call_id)
        return
    if text or not written.get("tool_calls"):
        yield Text(role="system" if role == "developer" else role, content=text, metadata=written.get("metadata", {}))
    if written.get("tool_calls"):
        yield ParallelToolCall(tool_calls=[_call(each) for each in written["tool_calls"]])


def _call(written: Mapping[str, Any]) -> ToolCall:
    function = written.get("function", written)
    given = function.get("arguments", {})
    arguments = jsonio.loads(given or "{}") if isinstance(given, str) else given
    call = ToolCall(name=function["name"], arguments=arguments)
    return call.model_copy(update={"id": str(written["id"])}) if "id" in written else call


def _answered(call_id: str, waiting: list[ToolCall]) -> ToolCall:
    return next((call for call in waiting if call.id == call_id), waiting[0])


def _unanswered(waiting: list[ToolCall]) -> InputError:
    return InputError(
        f'`history` calls {waiting[0].name} and lacks its result. Add {{"role": "tool", "content": ...}}.'
    )


@cache
def _ours() -> TypeAdapter[MessageT]:
    return TypeAdapter(MessageField)
