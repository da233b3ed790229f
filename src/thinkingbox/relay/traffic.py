"""What passed through the relay in one trial. It is kept beside the conversation, so it changes no verdict or limit."""

import asyncio
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

from thinkingbox.core.errors import Fault
from thinkingbox.core.messages import MessageT, Text, ToolCall, ToolResponse, calls_in
from thinkingbox.core.model import Usage
from thinkingbox.core.trial import ModelCall, Spend

if TYPE_CHECKING:
    from thinkingbox.models.cache.samples import Samples


@dataclass(eq=False)
class Request:
    model: str
    purpose: str
    """The same for every route that asks for a message."""
    at: int
    """The length of the conversation when it was made."""
    words: Sequence[str]
    """The text of each message that it sent. Let go once it is known not to matter."""
    task: asyncio.Task[Any] | None
    """None once it has ended."""
    heard: float = field(default_factory=time.monotonic)
    """When the provider last sent anything."""
    follows: Sequence["Request"] = ()
    """Those like it that had failed when it was made."""
    said: Sequence[MessageT] = ()
    results: dict[str, str] = field(default_factory=dict)
    usage: Usage | None = None
    spend: Spend = field(default_factory=lambda: Spend(usd=0.0))
    error: str | None = None


class Traffic:
    def __init__(self, address: "Callable[[Traffic], str]", samples: "Samples | None") -> None:
        self.samples = samples
        self.threads: dict[str, Any] = {}
        """With a cache, all that led to each response, which a later request may name in place of repeating it."""
        self._address = address
        self.conversation: Sequence[MessageT] = ()
        self.requests: list[Request] = []
        self.outages: dict[Request, Fault] = {}
        """Requests that the provider failed, and that the agent has not got through with since."""
        self.dropped: dict[Request, float] = {}
        """Those that the agent stopped waiting for, and after how many seconds of silence."""
        self.fault: Fault | None = None
        """Of our own, which nothing makes good."""
        self.refusal: str | None = None
        """Something was asked that a provider might have answered, and the relay does not."""
        self.is_closed = False

    @cached_property
    def url(self) -> str:
        return self._address(self)

    @property
    def is_waiting(self) -> bool:
        return any(each.task for each in self.requests)

    def close(self) -> None:
        self.is_closed = True
        for each in self.requests:
            if each.task:
                self.drop(each)
                each.task.cancel()
                each.task = None

    def begin(self, model: str, purpose: str, words: Sequence[str], results: Mapping[str, str]) -> Request:
        """A tool's result is seen when the agent sends it to the model."""
        waiting = dict(results)
        for earlier in reversed(self.requests) if waiting else ():
            for call in calls_in(earlier.said):
                if call.id in waiting:
                    earlier.results.setdefault(call.id, waiting.pop(call.id))
        request = Request(model, purpose, len(self.conversation), words, asyncio.current_task())
        request.follows = [each for each in self.requests if each.error and each.purpose == purpose]
        self.requests.append(request)
        return request

    def got_through(self, request: Request) -> None:
        """It makes good each failure in this turn whose last message it also held, on whatever model."""
        for failed in request.follows:
            is_same_turn = not any(map(_is_users, self.conversation[failed.at : request.at]))
            if is_same_turn and _holds(request.words, failed.words):
                self.outages.pop(failed, None)
                self.dropped.pop(failed, None)
        request.words = ()

    def drop(self, request: Request) -> None:
        request.error = request.error or "The agent did not wait for the whole reply."
        self.dropped.setdefault(request, time.monotonic() - request.heard)

    def check(self, agent_failure: str | None, agent_seconds: float) -> None:
        """Raise the `Fault` that denies the trial a verdict, if there is one."""
        if fault := self.fault or next(iter(self.outages.values()), None):
            raise fault
        if agent_failure is None:
            return
        self.close()
        if self.refusal:
            raise Fault("harness", f"{self.refusal} Then: {agent_failure.splitlines()[0]}", retryable=False)
        has_timed_out = any(word in agent_failure.partition("\n")[0].lower() for word in ("timeout", "timed out"))
        for request, silence in self.dropped.items():
            if silence > agent_seconds / 2 or (has_timed_out and silence > 1):
                raise Fault("provider", f"The model {request.model} sent nothing for {silence:.0f} s.")

    @property
    def spend(self) -> Spend:
        return sum((each.spend for each in self.requests), Spend(usd=0.0))

    def model_calls(self) -> list[ModelCall]:
        """Less the calls and the replies that the conversation already has."""
        made: list[ModelCall] = []
        ours = self._calls_to_our_tools()
        for request in self.requests:
            rest = self.conversation[request.at :]
            turn = rest[: next((n for n, each in enumerate(rest) if _is_users(each)), None)]
            replies = {each.content.strip() for each in turn if isinstance(each, Text)} | {""}
            messages: list[MessageT] = [
                Text(role="assistant", content=each.content, metadata={} if each.is_visible else {"tag": "think"})
                for each in request.said
                if isinstance(each, Text) and each.content.strip() not in replies
            ]
            for call in calls_in(request.said):
                if id(call) in ours:
                    continue
                error = {"error": call.metadata["error"]} if call.metadata.get("error") else {}
                messages.append(call.model_copy(update={"metadata": error}))
                if call.id in request.results:
                    messages.append(ToolResponse(name=call.name, content=request.results[call.id], id=call.id))
            made.append(
                ModelCall(
                    at=request.at, model=request.model, messages=messages, spend=request.spend, error=request.error
                )
            )
        return made

    def _calls_to_our_tools(self) -> set[int]:
        """For each call in the conversation, the likest that a model had asked for in that turn, by `id`."""
        found: set[int] = set()
        turn = 0
        for at, message in enumerate(self.conversation):
            turn = at if _is_users(message) else turn
            for made in calls_in([message]):
                asked = [
                    call for each in reversed(self.requests) if turn < each.at <= at for call in calls_in(each.said)
                ]
                scores = {id(c): n for c in asked if id(c) not in found and (n := _likeness(c, made)) is not None}
                if scores:
                    found.add(max(scores, key=scores.__getitem__))
        return found


def _is_users(message: MessageT) -> bool:
    return isinstance(message, Text) and message.role == "user"


def _holds(words: Sequence[str], earlier: Sequence[str]) -> bool:
    """Their last message with any letters, and the rest. Digits are left out, since a retry may bear a later time."""
    plain = str.maketrans("", "", "0123456789")
    last = max((at for at, each in enumerate(earlier) if any(map(str.isalpha, each))), default=0)
    return "".join(earlier[last:]).translate(plain) in "".join(words).translate(plain)


def _likeness(asked: ToolCall, made: ToolCall) -> int | None:
    """Frameworks put a server's name before its tools', and may add arguments of their own."""
    if asked.name != made.name and not asked.name.endswith((f"_{made.name}", f"-{made.name}")):
        return None
    return sum(made.arguments.get(name) == value for name, value in asked.arguments.items())
