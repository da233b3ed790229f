"""How code inside a test reaches the run that is grading it.

A process runs one test at a time, so the link is a global: a test's own threads, and objects that it
builds itself, find it without being handed it.
"""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from thinkingbox.core.errors import Fault, ThinkingBoxError
from thinkingbox.core.jsonio import Json
from thinkingbox.core.messages import MessageT, Text
from thinkingbox.grading.prompts import JudgePrompts


@dataclass(frozen=True)
class Link:
    send: Callable[[Json], Json]
    """Blocks until the `Relay` has answered. Any thread may call it."""
    prompts: JudgePrompts
    session_id: str
    live_session: str | None
    """The session whose tools the run can still call."""

    def get_completion_sync(
        self, conversation: Sequence[MessageT], update_conversation: bool = False
    ) -> list[MessageT]:
        """Ask the run's judge model."""
        answer = self._ask({"kind": "judge", "messages": list(conversation)})
        metadata = {"cutoff": answer["cutoff"]} if answer["cutoff"] else {}
        return [Text(role="assistant", content=answer["text"], metadata=metadata)]

    def call_tool(self, target: Json) -> str:
        return str(self._ask({"kind": "tool", "target": target})["text"])

    def _ask(self, request: Json) -> Json:
        answer = self.send(request)
        if "error" in answer:
            raise ThinkingBoxError(answer["error"])
        return answer


_current: Link | None = None
_turn = threading.Lock()


def current() -> Link | None:
    return _current


@contextmanager
def connected(link: Link) -> Iterator[None]:
    global _current
    with _turn:
        _current = link
        try:
            yield
        finally:
            _current = None


def report(fault: Fault) -> None:
    """Void the verdict of the test being graded, if there is one, whatever it does with the exception."""
    if _current:
        failure = {"party": fault.party, "message": str(fault), "retryable": fault.retryable, "fatal": fault.fatal}
        _current.send({"kind": "fault", "failure": failure | {"provoked": fault.may_be_provoked}})
