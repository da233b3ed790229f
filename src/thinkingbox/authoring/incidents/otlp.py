"""The GenAI spans and events of OTLP JSON.

Messages are looked for in the order of the conventions' age: `gen_ai.input.messages` on a span or its event (1.37 on),
an event for each message (1.28 to 1.36), `gen_ai.prompt`, and OpenLLMetry's and OpenInference's numbered attributes.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from thinkingbox.authoring.incidents.conversations import Execution, Request
from thinkingbox.authoring.incidents.messages import Step, as_text, call_of, objects, read_messages
from thinkingbox.core import jsonio
from thinkingbox.core.jsonio import Json
from thinkingbox.core.messages import Text

_EVENT = re.compile(r"gen_ai\.(?:(system|user|assistant|tool)\.message|choice)")
_WRAPPERS = re.compile(r"\.(message|tool_call|message_content)(?=\.)")
_RENAMED = {"contents": "parts", "function_call_name": "tool_calls.0.name"}
_RENAMED["function_call_arguments_json"] = "tool_calls.0.arguments"


@dataclass
class Span:
    trace: str
    id: str
    where: str
    parent: str = ""
    time: datetime | None = None
    attributes: Json = field(default_factory=dict)
    events: dict[object, tuple[str, Json]] = field(default_factory=dict)
    """Those of single messages. A batch that was exported twice gives each once."""

    @property
    def is_agents(self) -> bool:
        return self.attributes.get("gen_ai.operation.name") in ("invoke_agent", "invoke_workflow")

    def request(self, conversation: str) -> Request | None:
        attributes = self.attributes
        events = [(name, _message(name, body)) for name, body in self.events.values()]
        sent = (
            read_messages(attributes.get("gen_ai.input.messages"))
            or read_messages([message for name, message in events if name != "gen_ai.choice"])
            or _prompt(attributes.get("gen_ai.prompt"), "user")
            or read_messages(_numbered(attributes, "gen_ai.prompt.") or _numbered(attributes, "llm.input_messages."))
        )
        if not sent:
            return None
        choices = _numbered(attributes, "gen_ai.completion.")[:1] or _numbered(attributes, "llm.output_messages.")
        answer = (
            read_messages(attributes.get("gen_ai.output.messages"), "assistant")
            or read_messages([message for name, message in events if name == "gen_ai.choice"][:1], "assistant")
            or _prompt(attributes.get("gen_ai.completion"), "assistant")
            or read_messages(choices, "assistant")
        )
        if instructions := as_text(_parsed(attributes.get("gen_ai.system_instructions")) or None):
            sent.insert(0, Text(role="system", content=instructions))
        return Request(sent, answer, self.time, self.trace, conversation)

    def execution(self) -> Execution | None:
        get = self.attributes.get
        if get("gen_ai.operation.name") == "execute_tool":
            call = call_of(get("gen_ai.tool.name"), get("gen_ai.tool.call.arguments"), get("gen_ai.tool.call.id"))
            result = get("gen_ai.tool.call.result")
            return Execution(call, None if result is None else as_text(result), self.trace)
        return None


class Spans:
    """A span's events may come in another document, or another file, as log records."""

    def __init__(self) -> None:
        self._spans: dict[tuple[str, str], Span] = {}

    def __iter__(self) -> Iterator[Span]:
        return iter(sorted(self._spans.values(), key=lambda span: span.time.timestamp() if span.time else 0))

    def add(self, document: Json, where: str) -> None:
        for written in _within(document, "Spans", "spans"):
            span = self._of(written, where)
            span.where, span.parent = where, as_text(_get(written, "parentSpanId")).lower()
            span.time = _time(_get(written, "startTimeUnixNano")) or span.time
            span.attributes |= _attributes(written.get("attributes"))
            for at, event in enumerate(objects(written.get("events"), "events")):
                _note(span, event.get("name"), _attributes(event.get("attributes")), None, at)
        for record in _within(document, "Logs", "logRecords"):
            attributes = _attributes(record.get("attributes"))
            name = as_text(_get(record, "eventName") or attributes.get("event.name"))
            if name.startswith("gen_ai."):
                span, time = (
                    self._of(record, where),
                    _time(_get(record, "timeUnixNano")) or _time(_get(record, "observedTimeUnixNano")),
                )
                span.time = span.time or time
                stamp = as_text([_get(record, "timeUnixNano"), _get(record, "observedTimeUnixNano")])
                _note(span, name, attributes, _value(record.get("body")), stamp if time else len(span.events))

    def conversation_of(self, span: Span) -> str:
        """The id that it, or the nearest span around it, gives."""
        at: Span | None = span
        for _ in range(64):
            if at is None:
                break
            if given := at.attributes.get("gen_ai.conversation.id") or at.attributes.get("session.id"):
                return as_text(given)
            at = self._spans.get((at.trace, at.parent))
        return ""

    def _of(self, written: Json, where: str) -> Span:
        trace, span = (as_text(_get(written, name)).lower() for name in ("traceId", "spanId"))
        span = span or f"#{len(self._spans)}"
        return self._spans.setdefault((trace, span), Span(trace, span, where))


def is_otlp(document: Json) -> bool:
    return any(_get(document, f"resource{kind}") is not None for kind in ("Spans", "Logs", "Metrics")) or (
        "batches" in document
    )


def _get(written: Json, name: str) -> Any:
    """Protobuf's JSON may also keep a field's own name."""
    return written[name] if name in written else written.get(re.sub("[A-Z]", r"_\g<0>", name).lower())


def _within(document: Json, kind: str, leaves: str) -> Iterator[Json]:
    # Tempo calls them batches.
    resources = _get(document, f"resource{kind}") or document.get("batches")
    for resource in objects(resources, f"resource{kind}"):
        scopes = _get(resource, f"scope{kind}") or _get(resource, f"instrumentationLibrary{kind}")
        for scope in objects(scopes, f"scope{kind}"):
            yield from objects(_get(scope, leaves), leaves)


def _attributes(written: Any) -> Json:
    return {as_text(each.get("key")): _value(each.get("value")) for each in objects(written, "attributes")}


def _value(written: Any) -> Any:
    if written is not None and not isinstance(written, dict):
        raise ValueError('a value is not an object such as {"stringValue": "..."}')
    for name, value in (written or {}).items():
        if name.startswith(("array", "kvlist")):
            items = objects([value], name)[0].get("values")
            return _attributes(items) if name[0] == "k" else [_value(each) for each in objects(items, "values")]
        return int(as_text(value)) if name.startswith("int") else value
    return None


def _time(nanoseconds: Any) -> datetime | None:
    try:
        return datetime.fromtimestamp(float(nanoseconds) / 1e9, UTC) if float(nanoseconds or 0) else None
    except (ValueError, TypeError, OverflowError, OSError):
        raise ValueError(f"{as_text(nanoseconds)[:40]!r} is not a time in nanoseconds") from None


def _note(span: Span, name: Any, attributes: Json, body: Any, stamp: object) -> None:
    if not _EVENT.fullmatch(name := as_text(name)):
        span.attributes |= {key: value for key, value in attributes.items() if key.startswith("gen_ai.")}
        return
    body = _parsed(body or attributes.get("gen_ai.event.content")) or attributes
    body = body if isinstance(body, dict) else {"content": body}
    span.events[name, stamp, jsonio.dumps(body)] = name, body


def _message(name: str, body: Json) -> Json:
    """A choice has its calls inside its message or, as some packages write it, beside it."""
    found = _EVENT.fullmatch(name)
    inner = _parsed(body.get("message"))
    message = body | inner if isinstance(inner, dict) else {"content": inner} | body
    return message | {"role": (found and found[1]) or "assistant", "tool_calls": _parsed(message.get("tool_calls"))}


def _parsed(value: Any) -> Any:
    return jsonio.loads_or(value, value) if isinstance(value, str) and value[:1] in "[{" else value


def _prompt(value: Any, role: str) -> list[Step]:
    value = _parsed(value)
    value = value.get("messages", [value]) if isinstance(value, dict) else value
    return read_messages([{"content": value}] if isinstance(value, str) else value, role)


def _numbered(attributes: Json, prefix: str) -> list[Json]:
    """`0.tool_calls.1.name` and its kin as the list that they spell."""
    tree: Json = {}
    for key, value in attributes.items():
        if key.startswith(prefix) and key[len(prefix) :][:1].isdecimal():
            path = ".".join(_RENAMED.get(part, part) for part in _WRAPPERS.sub("", key[len(prefix) :]).split("."))
            *branches, leaf = path.split(".")
            node = tree
            for branch in branches:
                if not isinstance(node := node.setdefault(branch, {}), dict):
                    raise ValueError(f"the attribute {key!r:.80} is inside another")
            # Content that was a list of parts is written as its JSON.
            parts = _parsed(value) if leaf == "content" else None
            is_parts = isinstance(parts, list) and parts and all(isinstance(p, dict) and "type" in p for p in parts)
            node[leaf] = parts if is_parts else value
    if tree and "0" not in tree:
        raise ValueError("its first messages are missing. Raise OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT and record it again")
    return list(_listed(tree))


def _listed(node: Any) -> Any:
    if not isinstance(node, dict):
        return node
    if all(key.isdecimal() for key in node):
        return [_listed(node[key]) for key in sorted(node, key=int)]
    return {key: _listed(value) for key, value in node.items()}
