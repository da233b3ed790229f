"""The routes that are relayed, and what is read from their requests and replies."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from thinkingbox.core import jsonio
from thinkingbox.core.jsonio import Json
from thinkingbox.core.messages import MessageT, ToolCall
from thinkingbox.core.model import Reply
from thinkingbox.models import anthropic, chat, responses
from thinkingbox.models.providers import Vendor
from thinkingbox.models.settings import AnthropicSettings, ChatSettings, ResponsesSettings
from thinkingbox.models.wire import mapping, objects, openai_usage
from thinkingbox.relay.streams import ChatStream, MessagesStream, ResponsesStream, Stream


@dataclass(frozen=True)
class Route:
    vendor: Vendor
    read: Callable[[Json], Reply]
    """Raises `ValueError` if the body holds no reply."""
    stream: type[Stream] | None = None
    is_billed: bool = True
    method: str = "POST"


def _chat(body: Json) -> Reply:
    return chat.decode(ChatSettings.model_construct(deployment="", is_reasoning=True), body)


def _responses(body: Json) -> Reply:
    reply = responses.decode(ResponsesSettings.model_construct(deployment="", is_reasoning=True), body)
    others = [each for each in objects(body["output"]) if str(each.get("type")).endswith("_call")]
    return _with(reply, [_call(each) for each in others if each["type"] != "function_call"])


def _messages(body: Json) -> Reply:
    reply = anthropic.decode(AnthropicSettings.model_construct(deployment="", endpoint_url=""), body)
    return _with(reply, [_call(b) for b in objects(body["content"]) if str(b.get("type")).endswith("_tool_use")])


def _call(item: Json) -> ToolCall:
    """Of a tool that takes free text, or that the provider runs."""
    given = {key: item[key] for key in ("input", "arguments", "action", "queries", "code", "operation") if key in item}
    name = item.get("name") or item["type"].removesuffix("_call")
    arguments = given["input"] if isinstance(given.get("input"), dict) else given
    return ToolCall(name=str(name), arguments=arguments, id=str(item.get("call_id") or item.get("id")))


def _with(reply: Reply, calls: list[MessageT]) -> Reply:
    return replace(reply, messages=[*calls, *reply.messages])


def _counted(body: Json) -> Reply:
    words = ("prompt", "completion") if "prompt_tokens" in mapping(body.get("usage")) else ("input", "output")
    return Reply([], openai_usage(body, *words))


ROUTES = {
    "chat/completions": Route("openai", _chat, ChatStream),
    "responses": Route("openai", _responses, ResponsesStream),
    "messages": Route("anthropic", _messages, MessagesStream),
    "embeddings": Route("openai", _counted),
    "responses/compact": Route("openai", _counted),
    "responses/input_tokens": Route("openai", _counted, is_billed=False),
    "moderations": Route("openai", _counted, is_billed=False),
    "messages/count_tokens": Route("anthropic", _counted, is_billed=False),
    "models": Route("openai", _counted, is_billed=False, method="GET"),
}


def _entries(request: Json) -> list[Any]:
    given = request.get("messages") or request.get("input") or []
    return given if isinstance(given, list) else [given]


def words_of(request: Json) -> list[str]:
    """The text of each message, which is the same in every format."""
    return ["".join(_texts(each)) for each in _entries(request)]


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        for each in value if isinstance(value, list) else map(value.get, ("content", "text", "output")):
            yield from _texts(each)


def results_in(request: Json) -> dict[str, str]:
    """The latest result for each call's id."""
    found: dict[str, str] = {}
    for entry in objects(_entries(request)):
        for part in (entry, *objects(entry.get("content"))):
            answered = part.get("call_id") if "output" in part else part.get("tool_call_id") or part.get("tool_use_id")
            if isinstance(answered, str):
                result = part.get("output", part.get("content")) or ""
                found[answered] = "\n".join(_texts(result)) or (jsonio.dumps(result).decode() if result else "")
    return found
