"""A streamed reply put together as the body that the same request gets unstreamed, and such a body as a stream."""

import copy
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from thinkingbox.core import jsonio
from thinkingbox.core.jsonio import Json
from thinkingbox.models.wire import mapping, objects, without

_STATED_ONCE = ("role", "id", "type", "name", "format")
_EMPTIED: dict[str, Json] = {
    "message": {"content": []},
    "function_call": {"arguments": ""},
    "reasoning": {"summary": []},
}


class Stream:
    def __init__(self, request: Json) -> None:
        self.body: Json = {}
        self.is_ending = False
        """A client may take this for the end, and leave."""
        self.is_whole = False
        self.is_over = False
        """Nothing more will come."""

    def asking(self, request: Json) -> Json:
        """The request that makes the provider count its tokens."""
        return request

    def add(self, event: Json) -> bool:
        """Whether the client asked for this event."""
        raise NotImplementedError

    def events(self, body: Json) -> Iterator[Json]:
        raise NotImplementedError

    def written(self, body: Json) -> bytes:
        return b"".join(b"event: %s\ndata: %s\n\n" % (e["type"].encode(), jsonio.dumps(e)) for e in self.events(body))


class ChatStream(Stream):
    def __init__(self, request: Json) -> None:
        super().__init__(request)
        self._wants_usage = bool(mapping(request.get("stream_options")).get("include_usage"))
        self._choices: dict[str, Json] = {}
        self._calls: dict[str, dict[str, Json]] = {}

    def asking(self, request: Json) -> Json:
        return request | {"stream_options": mapping(request.get("stream_options")) | {"include_usage": True}}

    def add(self, event: Json) -> bool:
        self.body |= {key: value for key, value in without(event, "obfuscation").items() if value}
        for part in objects(event.get("choices")):
            new = {"index": part.get("index", 0), "message": {"role": "assistant", "content": None}}
            choice, delta = self._choices.setdefault(index := str(new["index"]), new), mapping(part.get("delta"))
            choice["finish_reason"] = part.get("finish_reason") or choice.get("finish_reason")
            _merge(choice, {"message": without(delta, "tool_calls"), "logprobs": part.get("logprobs")})
            calls = self._calls.setdefault(index, {})
            for call in objects(delta.get("tool_calls")):
                # Gemini numbers no call, or gives each the same number.
                place = str(call.get("index"))
                if place not in calls or (call.get("id") and calls[place].get("id") not in (None, call["id"])):
                    choice["message"].setdefault("tool_calls", []).append(fresh := Json())
                    calls[place] = fresh
                _merge(calls[place], without(call, "index"))
        self.body |= {"object": "chat.completion", "choices": list(self._choices.values())}
        reasons = [each["finish_reason"] for each in self._choices.values()]
        self.is_ending, self.is_whole = any(reasons), any(reasons) and all(reasons)
        return self._wants_usage or bool(event.get("choices")) or not event.get("usage")

    def events(self, body: Json) -> Iterator[Json]:
        head = without(body, "choices", "usage") | {"object": "chat.completion.chunk"}
        for index, choice in enumerate(objects(body.get("choices"))):
            delta = dict(mapping(choice.get("message")))
            if calls := objects(delta.get("tool_calls")):
                delta["tool_calls"] = [call | {"index": n} for n, call in enumerate(calls)]
            part = {"index": index, "delta": delta, "finish_reason": None}
            yield head | {"choices": [part | {"logprobs": choice.get("logprobs")}]}
            yield head | {"choices": [part | {"delta": {}, "finish_reason": choice.get("finish_reason") or "stop"}]}
        if self._wants_usage and body.get("usage"):
            yield head | {"choices": [], "usage": body["usage"]}

    def written(self, body: Json) -> bytes:
        return b"".join(b"data: %s\n\n" % data for data in [*map(jsonio.dumps, self.events(body)), b"[DONE]"])


def _merge(whole: Json, delta: Json) -> None:
    for key, value in delta.items():
        held: Any = whole.get(key)
        if isinstance(value, dict) and isinstance(held, dict):
            _merge(held, value)
        elif held and type(held) is type(value) and type(value) in (str, list):
            whole[key] = held if key in _STATED_ONCE else held + value
        elif value is not None:
            whole[key] = value


class ResponsesStream(Stream):
    def __init__(self, request: Json) -> None:
        super().__init__(request)
        self._items: list[Any] = []

    def add(self, event: Json) -> bool:
        if (kind := event.get("type")) == "response.output_item.done":
            self._items.append(event.get("item"))
        elif kind in ("response.completed", "response.incomplete", "response.failed"):
            response = mapping(event.get("response"))
            self.body = response | {"output": response.get("output") or self._items}
            self.is_ending = self.is_whole = self.is_over = True
        return True

    def events(self, body: Json) -> Iterator[Json]:
        begun: Json = body | {"status": "in_progress", "output": [], "usage": None}
        events: list[tuple[str, Json]] = [("created", {"response": begun}), ("in_progress", {"response": begun})]
        for index, item in enumerate(objects(body.get("output"))):
            place = {"output_index": index}
            events.append(("output_item.added", place | {"item": item | _EMPTIED.get(item.get("type", ""), {})}))
            events += [(kind, place | {"item_id": item.get("id")} | more) for kind, more in _item_events(item)]
            events.append(("output_item.done", place | {"item": item}))
        events.append(("incomplete" if body.get("status") == "incomplete" else "completed", {"response": body}))
        return ({"type": f"response.{kind}", "sequence_number": n, **more} for n, (kind, more) in enumerate(events))


def _item_events(item: Json) -> Iterator[tuple[str, Json]]:
    if item.get("type") == "function_call":
        yield "function_call_arguments.delta", {"delta": item.get("arguments")}
        yield "function_call_arguments.done", {"arguments": item.get("arguments"), "name": item.get("name")}
    is_message = item.get("type") == "message"
    field, holder = ("content", "content_part") if is_message else ("summary", "reasoning_summary_part")
    for index, part in enumerate(objects(item.get(field))):
        place, key = {f"{field}_index": index}, "refusal" if part.get("type") == "refusal" else "text"
        kind = str(part.get("type")) if is_message else "reasoning_summary_text"
        more: Json = {"logprobs": []} if kind == "output_text" else {}
        yield f"{holder}.added", place | {"part": part | {key: ""}}
        yield f"{kind}.delta", place | more | {"delta": part.get(key)}
        yield f"{kind}.done", place | more | {key: part.get(key)}
        yield f"{holder}.done", place | {"part": part}


class MessagesStream(Stream):
    def __init__(self, request: Json) -> None:
        super().__init__(request)
        self._blocks: dict[str, Json] = {}

    def add(self, event: Json) -> bool:
        kind, index, delta = event.get("type"), str(event.get("index")), mapping(event.get("delta"))
        block = self._blocks.get(index, {})
        if kind == "message_start":
            self.body = dict(mapping(event.get("message")))
        elif kind == "content_block_start":
            self._blocks[index] = mapping(event.get("content_block"))
        elif kind == "content_block_delta":
            _merge(block, {"citations": [delta["citation"]]} if "citation" in delta else without(delta, "type"))
        elif kind == "content_block_stop":
            # An input that the limit on tokens cut short stays empty.
            with suppress(ValueError):
                block["input"] = jsonio.loads(str(block.pop("partial_json", "")))
        elif kind == "message_delta":
            # These counts are totals, and replace those of the start.
            counts = {key: value for key, value in mapping(event.get("usage")).items() if value is not None}
            self.body |= delta | {"usage": mapping(self.body.get("usage")) | counts}
            self.is_ending = True
        elif kind == "message_stop":
            self.body["content"] = [*objects(self.body.get("content")), *self._blocks.values()]
            self.is_ending = self.is_whole = self.is_over = True
        return True

    def events(self, body: Json) -> Iterator[Json]:
        ending = {key: body.get(key) for key in ("stop_reason", "stop_sequence", "stop_details", "container")}
        usage = mapping(body.get("usage"))
        begun: Json = body | {"content": [], "stop_reason": None, "usage": usage | {"output_tokens": 0}}
        yield {"type": "message_start", "message": begun}
        for index, block in enumerate(copy.deepcopy(objects(body.get("content")))):
            deltas = [{"type": "citations_delta", "citation": each} for each in block.pop("citations", None) or ()]
            for key in ("text", "thinking", "signature"):
                if isinstance(block.get(key), str):
                    deltas.append({"type": f"{key}_delta", key: block[key]})
                    block[key] = ""
            if "input" in block:
                deltas.append({"type": "input_json_delta", "partial_json": jsonio.dumps(block["input"]).decode()})
                block["input"] = {}
            yield {"type": "content_block_start", "index": index, "content_block": block}
            yield from ({"type": "content_block_delta", "index": index, "delta": each} for each in deltas)
            yield {"type": "content_block_stop", "index": index}
        yield {"type": "message_delta", "delta": ending, "usage": usage}
        yield {"type": "message_stop"}
