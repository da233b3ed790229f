"""Files of OTLP JSON and of Chat Completions logs, as conversations. Nothing in them is trusted."""

import json
import logging
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from thinkingbox.authoring.incidents.conversations import Conversation, Execution, Request, join
from thinkingbox.authoring.incidents.messages import as_text, objects, read_messages
from thinkingbox.authoring.incidents.otlp import Spans, is_otlp
from thinkingbox.core.errors import InputError
from thinkingbox.core.jsonio import Json
from thinkingbox.diff.values import epoch_unit, instant
from thinkingbox.files.text import read_lines

log = logging.getLogger(__name__)

LARGEST_FILE = 128 << 20
LONGEST_CONVERSATION = 2 << 20

_BLANK = re.compile(r"[\s\ufeff]*")
_FORMATS = "Give OTLP JSON, as the collector's file exporter writes it, or Chat Completions requests with `messages`."
_NO_CONTENT = (
    "Instrumentation leaves out the messages unless told otherwise: set "
    "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT. If it writes them as events, give the file of logs too."
)


def read_conversations(files: Sequence[Path], match: str | None = None) -> list[Conversation]:
    """With `match`, those that mention it; and a damaged span that does not is passed over."""
    spans, requests = Spans(), []
    for file in files:
        for document, where in _documents(file):
            with _reading(where):
                for record in _records(document):
                    if is_otlp(record):
                        spans.add(record, where)
                    else:
                        requests.append(_logged(record))
    traced, executions = _traced(spans, match)
    names = ", ".join(map(str, files))
    if not (found := join([*requests, *traced], executions)):
        raise InputError(f"{names}: nothing here has a user's message. {_NO_CONTENT if list(spans) else _FORMATS}")
    if not (chosen := [each for each in found if not match or each.mentions(match)]):
        raise InputError(f"{names}: no conversation mentions {match!r}. Give a trace's id, or words that were said.")
    for each in chosen:
        if sum(len(step.model_dump_json()) for step in each.steps) + len(each.instructions) > LONGEST_CONVERSATION:
            raise InputError(
                f"{names}: the conversation of trace {next(iter(each.traces))[:32] or '(no id)'} is over the limit of "
                f"{LONGEST_CONVERSATION >> 20} MiB. Shorten its tools' results, or choose another with --match."
            )
    return chosen


def _traced(spans: Spans, match: str | None) -> tuple[list[Request], list[Execution]]:
    models: list[Request] = []
    agents: list[Request] = []
    executions = []
    for span in spans:
        try:
            with _reading(f"{span.where}: span {span.id[:16]} of trace {span.trace[:32]}"):
                if execution := span.execution():
                    executions.append(execution)
                elif request := span.request(spans.conversation_of(span)):
                    (agents if span.is_agents else models).append(request)
        except InputError as error:
            if not match or match.casefold() in f"{span.trace} {span.attributes} {span.events}".casefold():
                raise
            log.warning("Passed over: %s", error)
    # An agent's span repeats what its model's spans say, in less detail.
    detailed = {request.trace for request in models}
    return models + [request for request in agents if request.trace not in detailed], executions


@contextmanager
def _reading(where: str) -> Iterator[None]:
    try:
        yield
    except RecursionError:
        raise InputError(f"{where}: this is nested too deeply to be a trace.") from None
    except ValueError as error:
        raise InputError(f"{where}: {str(error).rstrip('.')}.") from None


def _documents(file: Path) -> Iterator[tuple[Any, str]]:
    """One JSON document, or many in a row, each with its `file:line`."""
    name = "standard input" if str(file) == "-" else file
    too_large = f"{name}: this is over the limit of {LARGEST_FILE >> 20} MiB. Export only the incident's traces."
    if file.is_file() and file.stat().st_size > LARGEST_FILE:
        raise InputError(too_large)
    lines, size = [], 0
    for line in read_lines(file, LARGEST_FILE):
        lines.append(line)
        if (size := size + len(line)) > LARGEST_FILE:
            raise InputError(too_large)
    text, decoder, end, number = "".join(lines), json.JSONDecoder(), 0, 1
    counted = 0
    while (blank := _BLANK.match(text, end)) and (start := blank.end()) < len(text):
        number, counted = number + text.count("\n", counted, start), start
        with _reading(f"{name}:{number}"):
            try:
                document, end = decoder.raw_decode(text, start)
            except json.JSONDecodeError as error:
                place = f"{error.msg.removesuffix(' at')} at line {error.lineno}, column {error.colno}"
                advice = "Mend or delete it, or export it again." if text[start] in "{[" else _FORMATS
                raise ValueError(f"this is not whole JSON ({place}). {advice}") from None
        yield document, f"{name}:{number}"


def _records(document: Any) -> list[Json]:
    records = document if isinstance(document, list) else [document]
    if not all(isinstance(each, dict) for each in records):
        raise ValueError(f"this is no trace or log. {_FORMATS}")
    return [{"messages": records}] if records and all("role" in each for each in records) else records


def _logged(record: Json) -> Request:
    """A request, alone or beside its response, under the names that gateways and batch files give them."""
    request = _part(record, "messages", ("request", "request_body", "body", "input", "kwargs"))
    if "messages" not in request:
        raise ValueError(f"this has neither `resourceSpans` nor `messages`. {_FORMATS}")
    response = _part(record, "choices", ("response", "response_body", "body", "output", "completion"))
    answer = [each.get("message") or {} for each in objects(response.get("choices"), "choices")[:1]]
    times = (response.get("created"), *map(record.get, ("timestamp", "time", "created", "created_at", "startTime")))
    return Request(
        read_messages([{"role": "system", "content": request.get("system")}]) + read_messages(request["messages"]),
        read_messages(answer, "assistant"),
        next(filter(None, map(_moment, times)), None),
        as_text(record.get("trace_id")),
        as_text(record.get("conversation_id") or record.get("session_id")),
    )


def _part(record: Json, wanted: str, names: Sequence[str]) -> Json:
    if wanted in record:
        return record
    for value in map(record.get, names):
        value = json.loads(value) if isinstance(value, str) and value.startswith('{"') else value
        if isinstance(value, dict) and (found := _part(value, wanted, names)):
            return found
    return {}


def _moment(value: Any) -> datetime | None:
    if isinstance(value, int | float) and 0 < value < 1e19 and (unit := epoch_unit(value)):
        return datetime.fromtimestamp(value / unit, UTC)
    return instant(value)
