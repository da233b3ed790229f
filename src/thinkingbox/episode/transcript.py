"""What has been said, and where the conversation stands. Whose turn it is, is decided elsewhere."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from thinkingbox.core.errors import Party
from thinkingbox.core.events import ConversationEnded, Event, MessageAdded, Observers
from thinkingbox.core.messages import (
    MessageT,
    ParallelToolCall,
    Text,
    ToolCall,
    ToolCallResponse,
    ToolResponse,
    calls_in,
)
from thinkingbox.core.task import UNLIMITED, Task
from thinkingbox.core.toolbox import Toolbox
from thinkingbox.core.trial import FinishReason, Trial
from thinkingbox.core.verdict import TestContext

if TYPE_CHECKING:
    from thinkingbox.grading.conduct.witness import Witness

_CLOCKS: dict[Party, str] = {"user": "time_user", "tool_server": "time_tool", "test": "time_test"}


@dataclass(slots=True)
class State:
    """Where a conversation stands: all that changes in an episode, other than its record."""

    actions_left: int
    counts_each_call: bool = False
    """As training does. Upstream, and so an evaluation, counts a message's calls as one action."""
    done: bool = False
    waiting_on: Party = "provider"
    """After an error, who was being waited for."""
    calls: list[ToolCallResponse] = field(default_factory=list)
    user_exchanges: list[list[MessageT]] = field(default_factory=list)
    user_turns: int = 0
    context: TestContext | None = None
    """What a test is given, once it has been read and until the conversation goes on."""
    replies: int = 0
    lines_said: int = 0
    """Of the user's script."""
    silent_replies: int = 0
    unmetered: bool = False
    """Some of the agent's work came without token counts."""
    opening: int = 0
    """Where the prompts and the history end. Like `turn_start` and `parted_at`, an index of the messages."""
    turn_start: int = 0
    parted_at: int | None = None
    parting_requests: int = 0
    """How many of the user's latest messages, in a row, came with the stop marker and were delivered."""
    inherited_replies: int = 0
    """In a fork, those that were another trial's doing."""
    inherited_exchanges: int = 0
    """And the exchanges with the user that it paid for."""
    began: float = field(default_factory=time.monotonic)
    asked: float = field(default_factory=time.monotonic)


class Transcript:
    def __init__(self, task: Task, toolbox: Toolbox, max_actions: int) -> None:
        self.task, self.toolbox = task, toolbox
        self.observers = Observers()
        clocks = dict.fromkeys(["time_agent", *_CLOCKS.values(), "time_agent_user_loop"], 0.0)
        self.trial = Trial(uid=task.uid, messages=[], test_tags=task.tags, usage=[], metadata=task.metadata | clocks)
        self.trial.thinkingbox.search_engine = toolbox.search_engine
        self.witness = _witness(toolbox) if task.conduct else None
        self.state = State(max_actions if task.max_agent_sim_turns == UNLIMITED else task.max_agent_sim_turns)

    @property
    def done(self) -> bool:
        return self.state.done

    @property
    def messages(self) -> list[MessageT]:
        return self.trial.messages

    def add(self, *messages: MessageT) -> None:
        """Put messages in the transcript, without acting on them."""
        for message in messages:
            self.trial.messages.append(message)
            self._emit(MessageAdded(message))

    def _emit(self, event: Event) -> None:
        if self.observers:
            self.observers.notify(self.trial.thinkingbox.id, event)

    def say(self, message: Text | str | None) -> None:
        """Open an agent's turn, even after the end, with a user's message or with none."""
        # Providers refuse a conversation that goes on past a call with no result, such as an end-turn tool's.
        turn = self.messages[max(self.state.turn_start, self.state.opening) :]
        for call in calls_in(turn)[sum(isinstance(each, ToolResponse) for each in turn) :]:
            self.add(ToolResponse(name=call.name, content="", id=call.id))
        if message is not None:
            self.add(Text(role="user", content=message) if isinstance(message, str) else message)
        self.state.done, self.state.context, self.state.silent_replies = False, None, 0
        self.state.turn_start, self.state.asked = len(self.messages), time.monotonic()

    def end(self, reason: FinishReason) -> None:
        self.state.done, self.trial.finish_reason = True, reason
        self._emit(ConversationEnded(reason))

    def flag(self, *flags: str) -> None:
        self.trial.thinkingbox.flags = list(dict.fromkeys([*self.trial.thinkingbox.flags, *flags]))

    @contextmanager
    def _waiting(self, party: Party) -> Iterator[None]:
        self.state.waiting_on, began = party, time.monotonic()
        try:
            yield
        finally:
            self.trial.metadata[_CLOCKS[party]] += time.monotonic() - began
        self.state.waiting_on = "provider"


def _witness(toolbox: Toolbox) -> "Witness | None":
    from thinkingbox.grading.conduct.witness import Witness

    return Witness.of(toolbox)


def grouped(messages: Sequence[MessageT]) -> list[MessageT]:
    """Neighbouring bare calls become one `ParallelToolCall`, and one without calls is dropped."""
    found: list[MessageT] = []
    bare: ParallelToolCall | None = None
    for message in messages:
        if isinstance(message, ToolCall):
            if bare is None:
                found.append(bare := ParallelToolCall(tool_calls=[]))
            bare.tool_calls.append(message)
        elif not isinstance(message, ParallelToolCall) or message.tool_calls:
            bare = None
            found.append(message)
    return found
