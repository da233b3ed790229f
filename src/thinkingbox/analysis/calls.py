"""A transcript's tool calls, each with its result, and what can be told of them without running anything."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from thinkingbox.core import jsonio
from thinkingbox.core.jsonio import Json
from thinkingbox.core.messages import Message, MessageT, ToolCall, ToolResponse, calls_in
from thinkingbox.core.trial import Trial, UserCalls
from thinkingbox.diff.difference import STATE_DIFF

_ERROR_TEXT = re.compile(r"\s*(?:\w*error\b|unknown tool\b|(?:input |\d+ )validation error|refused\b)", re.IGNORECASE)
_READ_VERBS = "get list search find lookup look check read query calculate validate verify fetch view show describe"
_WRITE_VERBS = "create update delete add remove set cancel send upload insert modify"
_READS, _WRITES = frozenset(_READ_VERBS.split()), frozenset(_WRITE_VERBS.split())
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+")


@dataclass
class Exchange:
    position: int
    """The call's index in `calls_in(messages)`. The user's own calls count down from -1."""
    call: ToolCall
    result: str | None = None
    """None if the call was never run."""

    @property
    def is_users(self) -> bool:
        return self.position < 0

    @cached_property
    def data(self) -> Any:
        """The result, parsed if it is JSON."""
        return jsonio.loads_or(self.result or "null", self.result)

    @cached_property
    def error(self) -> str | None:
        data = self.data
        if isinstance(data, str):
            return data if _ERROR_TEXT.match(data) else None
        if isinstance(data, dict) and (data.get("error") or data.get("status") == "error"):
            return str(data.get("error") or data.get("message") or data.get("reason") or self.result)
        return None

    @property
    def succeeded(self) -> bool:
        return self.result is not None and self.error is None

    @property
    def operation(self) -> str:
        """The tool's name, with its `action` where one tool does many jobs."""
        action = self.call.arguments.get("action")
        return f"{self.call.name} {action}" if isinstance(action, str) else self.call.name

    @property
    def job(self) -> tuple[str, str]:
        """The operation, with the `table` where one tool serves many."""
        return self.operation, str(self.call.arguments.get("table"))

    @cached_property
    def looks_like_read(self) -> bool:
        """Going by the first known verb in its name."""
        words = (word.lower() for word in _WORD.findall(self.operation))
        return next((word in _READS for word in words if word in _READS or word in _WRITES), False)

    @property
    def looks_like_write(self) -> bool:
        return self.succeeded and not self.looks_like_read


def exchanges_in(messages: Iterable[MessageT]) -> list[Exchange]:
    """Ids may be missing or repeated, so a result goes to the first call of its own turn that fits it."""
    exchanges: list[Exchange] = []
    waiting: list[Exchange] = []
    answered = False
    for message in messages:
        if isinstance(message, ToolResponse) and waiting:
            same_id = (n for n, each in enumerate(waiting) if each.call.id == message.id)
            waiting.pop(next(same_id, 0)).result, answered = message.content, True
        elif calls := calls_in([message]):
            made = [Exchange(len(exchanges) + n, call) for n, call in enumerate(calls)]
            waiting = waiting + made if isinstance(message, ToolCall) and not answered else made
            exchanges += made
            answered = False
    return exchanges


def all_exchanges(trial: Trial) -> list[Exchange]:
    """The agent's and the user's, in the order in which they were made."""
    agents = exchanges_in(trial.messages)
    if not trial.thinkingbox.user_calls:
        return agents
    merged: list[Exchange] = []
    waiting, position = iter(agents), 0
    for step in trial.timeline():
        if isinstance(step, UserCalls):
            for each in exchanges_in(step.messages):
                merged.append(Exchange(position := position - 1, each.call, each.result))
        elif isinstance(step, Message):
            merged += [next(waiting) for _ in calls_in([step])]
    return merged


def writes_noted(effects: Json, exchanges: Sequence[Exchange]) -> dict[int, bool | None]:
    """By position, whether each call wrote, as a task's tables list it. None where nobody watched."""
    listed = [state.get("calls") for state in effects.values() if isinstance(state, dict) and STATE_DIFF in state]
    noted = [each for calls in listed if isinstance(calls, list) for each in calls if isinstance(each, dict)]
    found: dict[int, bool | None] = {}
    # The list lacks calls that were refused, and has those of the user's tools, so it is matched tool by tool.
    for tool in {each.call.name for each in exchanges}:
        ran = [each for each in exchanges if each.call.name == tool and not each.call.metadata.get("error")]
        flags = [each.get("wrote") for each in noted if each.get("tool") == tool]
        if len(flags) == len(ran):
            found |= {each.position: flag for each, flag in zip(ran, flags, strict=True)}
    return found


def unrecovered(exchanges: Sequence[Exchange]) -> list[Exchange]:
    """Failed calls that nothing made good: the same operation, for a write, or any lookup, for a lookup."""
    left: list[Exchange] = []
    later: set[tuple[str, str] | None] = set()
    for exchange in reversed(exchanges):
        job = None if exchange.looks_like_read else exchange.job
        if exchange.succeeded:
            later.add(job)
        elif exchange.error and job not in later:
            left.append(exchange)
    return left[::-1]
