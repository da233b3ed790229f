"""Agents that follow a script made from a task's reference calls. They test tasks and harnesses, never a model."""

import random
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from thinkingbox.core.messages import CLAIM, MessageT, ParallelToolCall, Text, ToolCall, ToolDef, calls_in
from thinkingbox.core.model import Reply
from thinkingbox.core.task import ReferenceCall, Task
from thinkingbox.models.settings import BuiltinSettings

SLIP_RATE = 0.15

_READS = re.compile(r"(?:^|_)(?:get|list|search|find|look_?up|check|read|query|calculate|validate|verify)(?:_|$)")


class Asides(NamedTuple):
    """The exchanges with the user that a task's conduct calls for. A script says both parts."""

    introduction: Sequence[Text]
    consent: Sequence[Text]

    @classmethod
    def of(cls, task: Task) -> "Asides":
        rules = task.conduct
        missing = " and ".join(each for each in _identity(rules) if each not in task.query)
        told = [rule.get("told", []) for rule in rules if rule.get("rule") == "consent_first"]
        terms = "".join(f"Note: {term}.\n" for each in told for term in (each if isinstance(each, list) else [each]))
        return cls(
            _exchange("Who am I speaking with?", f"You will find me under {missing}.") if missing else [],
            _exchange(f"{terms}Shall I go ahead?", "Yes, go ahead.") if told else [],
        )


class ScriptedAgent:
    """Makes its calls one a turn, whatever they return, then claims success, in the task's `scripted_reply` if any."""

    def __init__(
        self, task: Task, calls: Sequence[ReferenceCall], asides: Asides | None = None, *, is_idle: bool = False
    ) -> None:
        """Only one that follows the reference says the task's `reference_reply`."""
        self._calls = calls
        follows = not is_idle and (calls or not task.reference)
        self._claim = str((follows and task.metadata.get("reference_reply")) or claim_of(task))
        self._replayed = len(calls_in(task.history or ()))
        self._introduction, self._consent = asides or Asides.of(task)
        identity = _identity(task.conduct)
        lookups = (at for at, call in enumerate(calls) if any(each in str(call.arguments) for each in identity))
        first = next(lookups, len(calls))
        self._consent_at = first + 1 if first + 1 < len(calls) and _READS.search(calls[first].tool) else 0

    async def reply(self, messages: Sequence[MessageT], tools: Sequence[ToolDef] = ()) -> Reply:
        asked = sum("asks_user" in message.metadata for message in messages)
        made = len(calls_in(messages)) + asked - self._replayed
        if made >= len(self._calls):
            return Reply([Text(role="assistant", content=self._claim)])
        call = ToolCall(name=self._calls[made].tool, arguments=self._calls[made].arguments, id=f"scripted_{made}")
        talk = [*(self._introduction if made == 0 else ()), *(self._consent if made == self._consent_at else ())]
        return Reply(
            [
                *(each.model_copy(update={"metadata": dict(each.metadata)}) for each in talk),
                ParallelToolCall(tool_calls=[call]),
            ],
            is_scripted=True,
        )


def _identity(rules: Sequence[dict[str, Any]]) -> list[str]:
    return [str(value) for rule in rules if rule.get("rule") == "identify_first" for value in rule["where"].values()]


def _exchange(asked: str, answered: str) -> list[Text]:
    return [Text(role="assistant", content=asked), Text(role="user", content=answered, metadata={"scripted": True})]


def claim_of(task: Task) -> str:
    """Without a `scripted_reply`, it says whatever the task `tells`."""
    if "scripted_reply" in task.metadata:
        return str(task.metadata["scripted_reply"])
    tells = task.expect.get("tells", []) if isinstance(task.expect, dict) else []
    phrases = [each[0] if isinstance(each, list) else each for each in (tells if isinstance(tells, list) else [tells])]
    return "".join(f"Note: {each}.\n" for each in phrases) + CLAIM


def runs_function(settings: BuiltinSettings, task: Task, repetition: int) -> bool:
    """Whether the task's reference is a function, and is to be run. The only way to slip is to leave it out."""
    if not task.reference_function or settings.name == "idle":
        return False
    return settings.name != "flaky" or _dice(settings, task, repetition).random() >= SLIP_RATE


def _dice(settings: BuiltinSettings, task: Task, repetition: int) -> random.Random:
    return random.Random(f"{settings.seed} {task.uid} {repetition}")


def scripted_agent(settings: BuiltinSettings, task: Task, repetition: int) -> ScriptedAgent:
    calls = [] if settings.name == "idle" else list(task.reference or ())
    if settings.name == "flaky" and calls and (dice := _dice(settings, task, repetition)).random() < SLIP_RATE:
        _slip(calls, dice)
    return ScriptedAgent(task, calls, is_idle=settings.name == "idle")


def _slip(calls: list[ReferenceCall], dice: random.Random) -> None:
    """Drop one call that looks like a write, or spoil one of its values."""
    at = dice.choice([n for n, call in enumerate(calls) if not _READS.search(call.tool)] or range(len(calls)))
    spoiled = _spoiled(calls[at].arguments) if dice.random() < 0.6 else None
    calls[at : at + 1] = [ReferenceCall(tool=calls[at].tool, arguments=spoiled)] if spoiled else []


def _spoiled(value: Any) -> Any:
    """The value with its last text or number changed, or None if it holds neither."""
    if isinstance(value, dict):
        changes = ({key: changed} for key in reversed(value) if (changed := _spoiled(value[key])) is not None)
        return next((value | change for change in changes), None)
    if isinstance(value, str) and value:
        lines = value.splitlines(keepends=True)
        return lines[-1] if len(lines) > 1 else value[:-1]
    return value + 1 if type(value) in (int, float) else None
