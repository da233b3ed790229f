"""The run's side of one grading: it serves the test's judge and tool requests, and notes whose fault a failure is.

The first fault stands whatever the test goes on to do, because a check that could not run is never a verdict.
"""

import time
from collections.abc import Sequence

from pydantic import TypeAdapter, ValidationError

from thinkingbox.core.errors import Fault, ThinkingBoxError
from thinkingbox.core.jsonio import Json
from thinkingbox.core.messages import MessageField, MessageT
from thinkingbox.core.model import Model, ModelFactory, Usage
from thinkingbox.core.secrets import redact
from thinkingbox.core.toolbox import SERVER_TOOL, Toolbox
from thinkingbox.core.trial import Failure
from thinkingbox.core.wording import option
from thinkingbox.grading.judge import judge_fault

_MAX_JUDGE_REQUESTS = 1000
"""Per grading. Waiting for the judge stops the clock, so without this a looping test would spend without end."""

_MESSAGES = TypeAdapter(list[MessageField], config={"defer_build": True})


class Relay:
    def __init__(self, judge: ModelFactory | None, toolbox: Toolbox | None) -> None:
        self._make_judge = judge
        self.has_judge = judge is not None
        self._judge: Model | None = None
        self._toolbox = toolbox
        self.live_session = toolbox.session_id if toolbox else None
        self.started_at: float | None = None
        """When the process reached the test. Until then, neither its death nor its time is the test's."""
        self.failure: Failure | None = None
        self.usage: list[Usage] = []
        self.replies: list[str] = []
        self._requests = 0
        self._judging = 0
        self._judging_since = 0.0
        self._judged_for = 0.0

    def clock(self) -> float:
        """Seconds from an arbitrary start, standing still while the judge is being waited for."""
        return (self._judging_since if self._judging else time.monotonic()) - self._judged_for

    async def answer(self, request: Json) -> Json:
        """Never raises: an `error` in the answer is raised inside the test."""
        try:
            if request["kind"] == "judge":
                return await self.ask_judge(request)
            if request["kind"] == "tool" and self._toolbox:
                return {"text": await self._toolbox.call(SERVER_TOOL, request["target"])}
            self._note(Failure.model_validate(request["failure"]))
            return {}
        except Exception as error:
            self._note(failure := Failure.of(error))
            return {"error": failure.message}

    def _note(self, failure: Failure) -> None:
        if self.failure is None or (failure.fatal and not self.failure.fatal):
            self.failure = failure.model_copy(update={"message": redact(failure.message)})

    async def ask(self, messages: Sequence[MessageT]) -> str:
        return str((await self.ask_judge({"messages": messages}))["text"])

    async def ask_judge(self, request: Json) -> Json:
        if self._make_judge is None:
            advice = f"Pass {option('--judge-model')}, or add judge_model to the config file."
            raise Fault("judge", f"This test asks a judge, but none is set. {advice}", retryable=False)
        if self.failure:
            # The verdict is void already, so further answers would be paid for and thrown away.
            raise ThinkingBoxError(self.failure.message)
        self._requests += 1
        if self._requests > _MAX_JUDGE_REQUESTS:
            raise Fault("test", f"The test asked the judge more than {_MAX_JUDGE_REQUESTS:,} times.", retryable=False)
        try:
            messages = _MESSAGES.validate_python(request["messages"])
        except ValidationError:
            raise Fault("test", "The test sent the judge something other than messages.", retryable=False) from None
        if not self._judging:
            self._judging_since = time.monotonic()
        self._judging += 1
        try:
            if self._judge is None:
                self._judge = self._make_judge()
            reply = await self._judge.reply(messages)
        except Exception as error:
            raise judge_fault(error) from error
        finally:
            self._judging -= 1
            if not self._judging:
                self._judged_for += time.monotonic() - self._judging_since
        self.replies.append(redact(reply.text))
        if reply.usage:
            self.usage.append(reply.usage)
        if reply.cutoff in ("content_filter", "context_overflow"):
            cause = "a content filter" if reply.cutoff == "content_filter" else "the size of its context"
            raise Fault(
                "judge", f"The judge could not answer because of {cause}. {reply.detail}".strip(), retryable=False
            )
        return {"text": reply.text, "cutoff": reply.cutoff}
