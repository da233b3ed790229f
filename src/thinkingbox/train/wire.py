"""Conversations as trainers take them, in the Chat Completions format, and the forms that an action may have."""

import dataclasses
import functools
from collections.abc import Sequence, Sized
from dataclasses import dataclass

from pydantic import BaseModel

from thinkingbox.core.errors import Fault, InputError
from thinkingbox.core.jsonio import Json
from thinkingbox.core.messages import MessageT
from thinkingbox.core.model import Reply, Tokens
from thinkingbox.models import chat
from thinkingbox.models.calls import read_arguments
from thinkingbox.models.settings import ChatSettings


@dataclass(frozen=True)
class Sample:
    """An assistant message, with the tokens behind it."""

    message: Json | str
    prompt_ids: Sequence[int]
    sampled_ids: Sequence[int]
    logprobs: Sequence[float]
    cut_short: bool = False
    """Sampling stopped at a length limit."""

    def __post_init__(self) -> None:
        for name in ("prompt_ids", "sampled_ids", "logprobs"):
            if not isinstance(value := getattr(self, name), Sized):
                raise InputError(
                    f"A Sample's `{name}` must be a list, not {value!r:.60}. With no tokens, give the message."
                )


Action = str | Json | BaseModel | Sample | Reply
"""Text, an assistant message, a whole chat completion (as a dict or the SDK's object), or a `Sample`."""


@functools.cache
def _settings(merge_system_messages: bool = False) -> ChatSettings:
    return ChatSettings(
        deployment="policy", account_name="unused", is_reasoning=True, merge_system_messages=merge_system_messages
    )


def chat_messages(messages: Sequence[MessageT], *, merge_system_messages: bool = False) -> list[Json]:
    return chat.transcript(_settings(merge_system_messages), messages)


def for_template(messages: Sequence[Json]) -> list[Json]:
    """As chat templates expect them: arguments are objects, which they would quote if given as text."""
    result = []
    for message in messages:
        message = message | {"content": message.get("content") or ""}
        if message.get("tool_calls"):
            message["tool_calls"] = [_with_object(call) for call in message["tool_calls"]]
        result.append(message)
    return result


def _with_object(call: Json) -> Json:
    return call | {"function": call["function"] | {"arguments": read_arguments(call["function"]["arguments"])[0]}}


def read_action(action: Action, earlier: Sequence[MessageT]) -> Reply:
    if isinstance(action, Reply):
        return action
    if isinstance(action, Sample):
        reply = read_action(action.message, earlier)
        tokens = Tokens(action.prompt_ids, action.sampled_ids, action.logprobs)
        return dataclasses.replace(reply, tokens=tokens, cutoff="length" if action.cut_short else reply.cutoff)
    given = action.model_dump(exclude_none=True) if isinstance(action, BaseModel) else action
    given = {"content": given} if isinstance(given, str) else given
    if isinstance(given, dict) and "choices" in given:
        try:
            reply = chat.decode(_settings(), given, earlier)
        except ValueError as error:
            raise Fault("provider", str(error)) from None
        # Only the first choice is taken, and the usage is that of all of them.
        return reply if len(given["choices"]) == 1 else dataclasses.replace(reply, usage=None)
    if not (isinstance(given, dict) and _is_assistant_message(given)):
        raise InputError(
            f"An action is text, an assistant message, a chat completion or a Sample, but this is {action!r:.200}."
        )
    if not _is_text(given.get("content")):
        # It would be read as silence, and the agent would get a zero for calls that were never run.
        raise InputError(
            "An action is in the Chat Completions format: `content` is text, and calls are in `tool_calls`. "
            f"This one's content is {given['content']!r:.200}."
        )
    return dataclasses.replace(chat.decode(_settings(), {"choices": [{"message": given}]}, earlier), usage=None)


def _is_assistant_message(given: Json) -> bool:
    calls = given.get("tool_calls") or []
    return (
        given.get("role", "assistant") == "assistant"
        and bool(given.keys() & {"role", "content", "tool_calls"})
        and isinstance(calls, list)
        and all(isinstance(call, dict) and isinstance(call.get("function"), dict) for call in calls)
    )


def _is_text(content: object) -> bool:
    if isinstance(content, list):
        return all(isinstance(part, dict) and part.get("type") in ("text", "thinking", "refusal") for part in content)
    return isinstance(content, str | None)
