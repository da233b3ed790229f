"""The `judge` of a test function: yes-or-no questions put to a language model.

Every method blocks and may be called from several threads. A judge that fails, or twice gives no
readable verdict, raises `JudgeException`, and the grading then has no verdict even if the test catches it.
"""

import threading
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Protocol, TypeVar

from thinkingbox.core.errors import Fault, InputError, ThinkingBoxError
from thinkingbox.core.jsonio import Json
from thinkingbox.core.messages import MessageT, Text
from thinkingbox.core.secrets import redact
from thinkingbox.grading import link
from thinkingbox.grading.prompts import JudgePrompts
from thinkingbox.grading.replies import read_motivated, read_verdict

_JUDGE_TYPES = ("legacy", "motivation")

_REPEATS = "Does the first text repeat the information that the second text gives?"
# Asked the same thing again, a judge at temperature 0 would give the same reply.
_REMINDER = "\n\nYour reply must give a clear yes or no, in exactly the form that your instructions ask for."

_Verdict = TypeVar("_Verdict")


class JudgeException(ThinkingBoxError):
    """The judge gave no verdict."""


class BlockingModel(Protocol):
    def get_completion_sync(self, *, conversation: Any, update_conversation: bool) -> Sequence[MessageT]: ...


def safe_tag_encode(text: str) -> str:
    """Keep `text` from opening or closing the tags that a prompt puts around it."""
    if not isinstance(text, str):
        raise TypeError(f"The judge reads text, such as x.response or x.transcript(), not a {type(text).__name__}.")
    return text.replace("<", "&lt;").replace(">", "&gt;")


def check_judge_type(judge_type: str) -> str:
    if judge_type not in _JUDGE_TYPES:
        raise InputError(f"judge_type must be 'legacy' or 'motivation', not {judge_type!r}.")
    return judge_type


def prompts_in_use() -> JudgePrompts:
    return grading.prompts if (grading := link.current()) else JudgePrompts()


class Judge:
    def __init__(self, llm: BlockingModel, judge_type: str = "legacy") -> None:
        self.llm = llm
        self.judge_type = check_judge_type(judge_type)
        self._decisions: list[Json] = []
        self._lock = threading.Lock()

    def text_yesno(self, text: str, question: str) -> bool:
        """Answer a question about `text`, in the way that `judge_type` names."""
        if self.judge_type == "motivation":
            return bool(self.text_yesno_with_motivation(text, question)["answer"])
        return self.text_yesno_legacy(text, question)

    def text_yesno_legacy(self, text: str, question: str) -> bool:
        return self.evaluate_bool(*prompts_in_use().text_yesno.fill(text=safe_tag_encode(text), question=question))

    def text_yesno_with_motivation(self, text: str, question: str) -> Json:
        """`answer` and the judge's `motivation`, which also go into the test's result."""
        prompt = prompts_in_use().text_yesno_with_motivation
        decision = self._decide(read_motivated, *prompt.fill(text=safe_tag_encode(text), question=question))
        with self._lock:
            self._decisions.append(
                {"question": question, "answer": decision["answer"], "motivation": decision["motivation"]}
            )
        return decision

    def yesno(self, question: str) -> bool:
        return self.evaluate_bool(*prompts_in_use().yesno.fill(question=question))

    def compare_yesno(self, first: str, second: str, question: str) -> bool:
        texts = {"first": safe_tag_encode(first), "second": safe_tag_encode(second)}
        return self.evaluate_bool(*prompts_in_use().compare_yesno.fill(**texts, question=question))

    def no_repeat(self, first: str, second_list: Iterable[str]) -> bool:
        """Whether `first` repeats none of the other texts."""
        # Taken letter by letter, a single text would never be found repeated.
        others = [second_list] if isinstance(second_list, str) else second_list
        return not any(self.compare_yesno(first, second, _REPEATS) for second in others)

    def evaluate_bool(self, system: str, user: str) -> bool:
        """Send both prompts as they are, and read the reply as a yes or a no."""
        return self._decide(read_verdict, system, user)

    def drain_decisions(self) -> list[Json]:
        with self._lock:
            decisions, self._decisions = self._decisions, []
        return decisions

    def _decide(self, read: Callable[..., _Verdict | None], system: str, user: str) -> _Verdict:
        for request in (user, user + _REMINDER):
            reply = self._get_text_completion([Text(role="system", content=system), Text(role="user", content=request)])
            cut_short = bool(reply.metadata.get("cutoff"))
            if (verdict := read(reply.content, cut_short=cut_short)) is not None:
                return verdict
        advice = "It ran out of tokens: raise its max_completion_tokens." if cut_short else "Try another judge model."
        said = redact(reply.content)[:300]
        raise _failed(Fault("judge", f"The judge twice gave no clear yes or no; it last replied {said!r}. {advice}"))

    # Private by name, but published datasets call it.
    def _get_text_completion(self, messages: Sequence[MessageT]) -> Text:
        try:
            reply = self.llm.get_completion_sync(conversation=list(messages), update_conversation=False)
        except Exception as error:
            raise _failed(judge_fault(error)) from None if isinstance(error, ThinkingBoxError) else error
        last = reply[-1] if reply else None
        return last if isinstance(last, Text) and last.is_visible else Text(role="assistant", content="")


def judge_fault(error: Exception) -> Fault:
    if isinstance(error, Fault):
        return error.blaming("judge")
    if isinstance(error, ThinkingBoxError):
        return Fault("judge", str(error), retryable=False)
    return Fault("judge", f"The judge model failed: {type(error).__name__}: {error}")


def _failed(fault: Fault) -> JudgeException:
    link.report(fault)
    return JudgeException(str(fault))
