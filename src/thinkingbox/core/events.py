"""What happens in a trial, as it happens. Observers only watch: they cannot change a trial, hold it up or lose it."""

import logging
from collections.abc import Callable
from dataclasses import dataclass

from thinkingbox.core.messages import MessageT, ToolCall, ToolResponse
from thinkingbox.core.trial import FinishReason, Outcome

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Event:
    pass


@dataclass(frozen=True)
class TrialStarted(Event):
    uid: str
    repetition: int


@dataclass(frozen=True)
class MessageAdded(Event):
    """Together, in their order, these are the transcript."""

    message: MessageT


@dataclass(frozen=True)
class ToolCalled(Event):
    call: ToolCall


@dataclass(frozen=True)
class ToolReturned(Event):
    response: ToolResponse


@dataclass(frozen=True)
class UserAsked(Event):
    """The simulated user has the turn, until the next message."""


@dataclass(frozen=True)
class ConversationEnded(Event):
    reason: FinishReason


@dataclass(frozen=True)
class TrialGraded(Event):
    outcome: Outcome


@dataclass(frozen=True)
class TrialClosed(Event):
    """The last event of every trial that started, also of one that broke, was cancelled or lost its worker."""


Observer = Callable[[str | None, Event], object]
"""Given the trial's id and the event, on the event loop. It must return at once, and modify nothing."""


class Observers(list[Observer]):
    def notify(self, trial_id: str | None, event: Event) -> None:
        for observer in tuple(self):
            try:
                observer(trial_id, event)
            except Exception as error:
                self.remove(observer)
                log.warning("An observer failed, and is told no more: %r", error)
