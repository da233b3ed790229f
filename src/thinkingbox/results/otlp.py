"""A trial as an OpenTelemetry trace in OTLP JSON, by the GenAI conventions.

It has an `invoke_agent` span with the conversation and the verdict, and inside it an `execute_tool` span for each
call and a `chat` span for each relayed request. A record has no time for each step, so those spans keep their order
and have no length.
"""

import hashlib
import time
from collections.abc import Iterator, Sequence
from typing import Any

from thinkingbox.core import jsonio
from thinkingbox.core.jsonio import Json
from thinkingbox.core.messages import MessageT, Text, ToolResponse, calls_in
from thinkingbox.core.trial import ModelCall, Trial, UserCalls
from thinkingbox.diff.values import instant

_INTERNAL, _CLIENT, _ERROR = 1, 3, 2


def as_trace(trial: Trial) -> Json:
    messages = list(_messages(trial))
    digest = hashlib.sha256(jsonio.dumps([trial.thinkingbox.id, trial.uid, trial.metadata, messages])).hexdigest()
    trace, root = digest[:32], digest[32:48]
    began, seconds = instant(trial.metadata.get("run_start_dt")), trial.metadata.get("execution_time")
    start = int(began.timestamp() * 1e9) if began else time.time_ns()
    length = int(seconds * 1e9) if isinstance(seconds, int | float) and 0 < seconds < 1e9 else 0

    def span(number: int, name: str, begin: int, end: int, attributes: Json) -> Json:
        place = {"traceId": trace, "spanId": f"{(int(root, 16) + number) % (1 << 64):016x}"}
        times = {"startTimeUnixNano": str(begin), "endTimeUnixNano": str(end)}
        parent = {"parentSpanId": root} if number else {}
        return place | parent | {"name": name, "kind": _INTERNAL, **times, "attributes": _attributes(attributes)}

    calls = []
    for number, (name, attributes, more) in enumerate(_steps(trial), 1):
        moment = start + 1000 * number
        calls.append(span(number, name, moment, moment, attributes) | more)

    answers = [messages.pop() | {"finish_reason": "stop"}] if messages and messages[-1]["role"] == "assistant" else []
    spend, failure, end = trial.spend("agent"), trial.thinkingbox.failure, start + max(length, 1000 * len(calls))
    tools = [
        {"type": "function", "name": tool.name, "description": tool.description, "parameters": tool.input_schema}
        for tool in trial.stored_tools() or ()
    ]
    attributes = {
        "gen_ai.operation.name": "invoke_agent",
        "gen_ai.provider.name": "thinkingbox",
        "gen_ai.request.model": trial.thinkingbox.model,
        "gen_ai.conversation.id": trial.thinkingbox.id or trace,
        "gen_ai.input.messages": messages,
        "gen_ai.output.messages": answers,
        "gen_ai.tool.definitions": tools or None,
        "gen_ai.usage.input_tokens": spend.input_tokens if spend.requests else None,
        "gen_ai.usage.output_tokens": spend.output_tokens if spend.requests else None,
        "error.type": (failure.party if failure else "_OTHER") if trial.outcome == "error" else None,
        "thinkingbox.task": trial.uid,
        "thinkingbox.outcome": trial.outcome,
    }
    agent = span(0, "invoke_agent", start, end, attributes)
    if trial.outcome == "error":
        agent["status"] = {"code": _ERROR, "message": failure.message if failure else ""}
    elif result := trial.test_result:
        verdict = {
            "gen_ai.evaluation.name": trial.uid,
            "gen_ai.evaluation.score.label": trial.outcome,
            "gen_ai.evaluation.score.value": float(result.reward),
            "gen_ai.evaluation.explanation": result.tb or None,
        }
        agent["events"] = [
            {"name": "gen_ai.evaluation.result", "timeUnixNano": str(end), "attributes": _attributes(verdict)}
        ]
    scope = {"scope": {"name": "thinkingbox"}, "spans": [agent, *calls]}
    resource = {"attributes": _attributes({"service.name": "thinkingbox"})}
    return {"resourceSpans": [{"resource": resource, "scopeSpans": [scope]}]}


def _steps(trial: Trial) -> Iterator[tuple[str, Json, Json]]:
    """The name, the attributes and any other fields of each inner span."""
    results = _results(trial.messages)
    for each in trial.timeline():
        if isinstance(each, UserCalls):
            continue
        if not isinstance(each, ModelCall):
            yield from _executions([each], results)
            continue
        attributes = {
            "gen_ai.operation.name": "chat",
            "gen_ai.request.model": each.model,
            "gen_ai.usage.input_tokens": each.spend.input_tokens if each.spend.requests else None,
            "gen_ai.usage.output_tokens": each.spend.output_tokens if each.spend.requests else None,
            "error.type": "_OTHER" if each.error else None,
        }
        status = {"status": {"code": _ERROR, "message": each.error}} if each.error else {}
        yield f"chat {each.model}", attributes, {"kind": _CLIENT, **status}
        yield from _executions(each.messages, _results(each.messages))


def _results(messages: Sequence[MessageT]) -> list[ToolResponse]:
    return [message for message in messages if isinstance(message, ToolResponse)]


def _executions(messages: Sequence[MessageT], results: list[ToolResponse]) -> Iterator[tuple[str, Json, Json]]:
    """Each call takes its result out of `results`, since ids may be used again."""
    for call in calls_in(messages):
        at = next((at for at, result in enumerate(results) if result.id == call.id), None)
        attributes: Json = {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": call.name,
            "gen_ai.tool.call.id": call.id,
            "gen_ai.tool.call.arguments": call.arguments,
            "gen_ai.tool.call.result": None if at is None else results.pop(at).content,
        }
        yield f"execute_tool {call.name}", attributes, {}


def _messages(trial: Trial) -> Iterator[Json]:
    for message in trial.messages:
        if isinstance(message, ToolResponse):
            part = {"type": "tool_call_response", "id": message.id, "response": message.content}
            yield {"role": "tool", "parts": [part]}
        elif not isinstance(message, Text):
            calls = calls_in([message])
            parts = [{"type": "tool_call", "id": c.id, "name": c.name, "arguments": c.arguments} for c in calls]
            yield {"role": "assistant", "parts": parts}
        elif not message.is_dummy:
            kind = "text" if message.is_visible else "reasoning"
            yield {"role": message.role, "parts": [{"type": kind, "content": message.content}]}


def _attributes(values: Json) -> list[Json]:
    return [{"key": key, "value": _value(value)} for key, value in values.items() if value is not None]


def _value(value: Any) -> Json:
    """What has a structure goes as JSON text, which every backend takes on a span."""
    if isinstance(value, int | float):
        return {"intValue": str(value)} if isinstance(value, int) else {"doubleValue": value}
    return {"stringValue": value if isinstance(value, str) else jsonio.dumps(value).decode()}
