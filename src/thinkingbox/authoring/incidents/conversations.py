"""Requests to a model, joined into conversations.

A trace is no conversation: an instrumented client starts one for each request, and a batch job has many in one. A
request continues the conversation that its messages repeat, or else the one with its conversation's id.
"""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import accumulate

from thinkingbox.authoring.incidents.messages import Step
from thinkingbox.core import jsonio
from thinkingbox.core.messages import Text, ToolCall, ToolResponse


@dataclass
class Request:
    """What a model, or a whole agent, was sent and what it answered."""

    sent: list[Step]
    answer: list[Step]
    time: datetime | None = None
    trace: str = ""
    conversation: str = ""


@dataclass
class Execution:
    """A call, as the tool's own span has it."""

    call: ToolCall
    result: str | None
    trace: str


@dataclass
class Conversation:
    steps: list[Step] = field(default_factory=list)
    instructions: str = ""
    time: datetime | None = None
    """When it began."""
    id: str = ""
    traces: dict[str, None] = field(default_factory=dict)

    @property
    def said(self) -> list[str]:
        """By the user."""
        return [step.content for step in self.steps if isinstance(step, Text) and step.role == "user"]

    @property
    def calls(self) -> list[tuple[ToolCall, str | None]]:
        """With their results. Ids may be missing or used again, so a result goes to a call that still lacks one."""
        calls: list[tuple[ToolCall, str | None]] = []
        waiting: dict[int, str] = {}
        for step in self.steps:
            if isinstance(step, ToolCall):
                waiting[len(calls)] = step.id
                calls.append((step, None))
            elif isinstance(step, ToolResponse) and waiting:
                at = next((at for at, call_id in waiting.items() if call_id == step.id), next(iter(waiting)))
                calls[at] = calls[at][0], step.content
                del waiting[at]
            elif isinstance(step, Text) and step.role == "user":
                waiting.clear()
        return calls

    @property
    def digest(self) -> str:
        return _digests(self.steps)[-1].hex()

    def mentions(self, text: str) -> bool:
        words = [jsonio.dumps(s.arguments).decode() if isinstance(s, ToolCall) else s.content for s in self.steps]
        words += [call.name for call, _ in self.calls]
        return any(text.casefold() in each.casefold() for each in (self.id, *self.traces, *words))


def join(requests: Sequence[Request], executions: Iterable[Execution]) -> list[Conversation]:
    """Each distinct conversation once, in the order of their starts."""
    found: list[Conversation] = []
    ends: dict[tuple[str, bytes], list[Conversation]] = defaultdict(list)
    last_ends: dict[int, set[tuple[str, bytes]]] = {}
    latest: dict[tuple[str, str], Conversation] = {}
    for request in sorted(requests, key=_time) if all(each.time for each in requests) else requests:
        instructions = "\n\n".join(s.content for s in request.sent if isinstance(s, Text) and s.role == "system")
        sent = [step for step in request.sent if not (isinstance(step, Text) and step.role == "system")]
        if not sent:
            continue
        known, conversation = 0, None
        for at, digest in reversed(list(enumerate(_digests(sent)))):
            if at and (candidates := ends.get((request.conversation, digest))):
                known, conversation = at, next((c for c in candidates if request.trace in c.traces), candidates[-1])
                break
        # The application sends only the latest messages, or the provider keeps the earlier ones.
        is_resumed = request.conversation or not isinstance(sent[0], Text) or sent[0].role != "user"
        group = request.conversation or request.trace
        earlier = latest.get((group, instructions)) or (None if instructions else latest.get((group, "\0")))
        if conversation is None and is_resumed and group and earlier:
            known, conversation = _repeated(earlier.steps, sent), earlier
        if conversation is None:
            found.append(conversation := Conversation([], instructions, request.time, request.conversation))
        conversation.steps += [*sent[known:], *request.answer]
        conversation.traces[request.trace] = None
        latest[group, instructions] = latest[group, "\0"] = conversation

        for end in last_ends.get(id(conversation), ()):
            ends[end] = [each for each in ends[end] if each is not conversation]
        whole = [*sent, *request.answer]
        # Many applications leave the calls out of the history of later turns.
        spoken: list[Step] = [step for step in whole if isinstance(step, Text)]
        forms = [whole, spoken] if isinstance(whole[-1], Text) else [whole]
        last_ends[id(conversation)] = {(request.conversation, _digests(form)[-1]) for form in forms}
        for end in last_ends[id(conversation)]:
            ends[end].append(conversation)
    return _distinct(_without_asides(found, executions))


def _time(request: Request) -> float:
    return request.time.timestamp() if request.time else 0


def _mark(step: Step) -> bytes:
    """Ids and results are left out, since applications rewrite and shorten them."""
    if isinstance(step, ToolCall):
        return jsonio.dumps([step.name, sorted(step.arguments.items())])
    return f"{step.role}:{step.content.strip()}".encode() if isinstance(step, Text) else b"result"


def _digests(steps: Sequence[Step]) -> list[bytes]:
    """Of each start of them, from the empty one on."""
    return list(accumulate(steps, lambda before, step: hashlib.sha256(before + _mark(step)).digest(), initial=b""))


def _repeated(earlier: Sequence[Step], sent: Sequence[Step]) -> int:
    """How many of the steps sent are not new: those up to the last thing that the agent is known to have done."""
    own = {_mark(step) for step in earlier if _is_agents(step)}
    return max((at + 1 for at, step in enumerate(sent) if _is_agents(step) and _mark(step) in own), default=0)


def _is_agents(step: Step) -> bool:
    return isinstance(step, ToolCall) or (isinstance(step, Text) and step.role == "assistant")


def _without_asides(found: list[Conversation], executions: Iterable[Execution]) -> list[Conversation]:
    """Beside an agent that called tools, a request that called none is a guardrail's, or asks for a title."""
    by_trace: dict[str, list[Execution]] = defaultdict(list)
    for execution in executions:
        by_trace[execution.trace].append(execution)
    acting = {trace for each in found if each.calls for trace in each.traces if trace}
    agents = {(trace, each.instructions) for each in found if each.calls for trace in each.traces}
    kept = []
    for each in found:
        if each.said and not any(trace in acting and (trace, each.instructions) not in agents for trace in each.traces):
            own = [trace for trace in each.traces if each.calls or trace not in acting]
            _complete(each, [execution for trace in own for execution in by_trace[trace]])
            kept.append(each)
    return kept


def _complete(conversation: Conversation, executions: list[Execution]) -> None:
    """With the calls, or the last results, that only the tools' spans have."""
    steps, calls = conversation.steps, conversation.calls
    for execution in executions:
        call, result = execution.call, execution.result
        answer: list[Step] = [] if result is None else [ToolResponse(name="", id=call.id, content=result)]
        if not calls:
            at = len(steps) - (isinstance(steps[-1], Text) and steps[-1].role == "assistant")
            steps[at:at] = [call, *answer]
        elif any(given is None and (own.id, own.name) == (call.id, call.name) for own, given in calls):
            steps += answer


def _distinct(found: list[Conversation]) -> list[Conversation]:
    first: dict[str, Conversation] = {}
    for each in found:
        first.setdefault(each.digest, each).traces.update(each.traces)
    return list(first.values())
