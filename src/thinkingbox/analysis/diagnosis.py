"""Why a trial failed, from its record alone and with no model. docs/guides/diagnosis.md states the rules."""

import re
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Literal

from thinkingbox.analysis.blame import blame, was_due
from thinkingbox.analysis.calls import Exchange, all_exchanges, unrecovered, writes_noted
from thinkingbox.analysis.state_diff import StateDiff, state_diff
from thinkingbox.analysis.stated import stated_failure
from thinkingbox.core.errors import InputError
from thinkingbox.core.jsonio import leaves
from thinkingbox.core.messages import calls_in, spoken
from thinkingbox.core.text import one_line
from thinkingbox.core.trial import Trial
from thinkingbox.diff.difference import Difference
from thinkingbox.diff.rendering import show
from thinkingbox.diff.values import instant
from thinkingbox.users.mistakes import MISTAKES, mistakes_of

Signature = Literal["tool_usage", "no_action", "incomplete_resolution", "wrong_update"]

SIGNATURES: dict[Signature, str] = {
    "tool_usage": "tool usage",
    "no_action": "no state-changing action",
    "incomplete_resolution": "incomplete resolution",
    "wrong_update": "wrong state update",
}
"""In the order in which they are tried, with their names in prose."""

_LONGEST_CAUSE = 160
_CUT_SHORT = ("agent_error", "agent_limit", "user_limit", "skipped")
_ABOUT_WORDS = re.compile(r"judge|rubric|\.(?:response|transcript|messages|tool_calls|tool_direct_responses)\b", re.I)
_PARTICULARS = re.compile(r"[\w.+-]+@[\w.-]+|[\w-]*\d[\w-]*")


@dataclass(frozen=True)
class Diagnosis:
    """Positions are indexes into `calls_in(trial.messages)`. Only a failed trial has more than the defaults."""

    signature: Signature | None = None
    cause: str = ""
    """One line that names no particular row, so that like failures share it."""
    silent: bool | None = False
    """The trial ended as if done while the state was wrong. None if the record says nothing about the state."""
    differences: list[Difference] = field(default_factory=list)
    failed_call: int | None = None
    """The position of the call whose error was never made good."""
    notes: list[str] = field(default_factory=list)
    exchanges: list[Exchange] = field(default_factory=list, repr=False)
    """With those of the user's own tools."""
    wrote: dict[int, bool | None] = field(default_factory=dict, repr=False)

    @cached_property
    def _blamed(self) -> list[int | None]:
        return blame(self.differences, self.exchanges, self.wrote)

    @cached_property
    def guilty_calls(self) -> list[int | None]:
        """For each difference, the position of the agent's call that made it, where that can be told."""
        return [None if position is None or position < 0 else position for position in self._blamed]

    @cached_property
    def guilty_user_tools(self) -> list[str | None]:
        """For each difference that a call of the user's made, its tool."""
        names: dict[int | None, str] = {each.position: each.call.name for each in self.exchanges if each.is_users}
        return list(map(names.get, self._blamed))


def diagnose(trial: Trial) -> Diagnosis:
    """Unpacks the stored state only if the trial failed."""
    if trial.outcome != "fail":
        return Diagnosis()
    try:
        context, notes = trial.stored_context(), []
    except InputError:
        context, notes = None, ["The state stored with this trial is damaged."]
    notes += [f"The simulated user {MISTAKES[flag]}, which may be why." for flag in mistakes_of(trial)]
    state = state_diff(context.effects) if context else None
    differences = state.differences if state else []
    if state:
        notes += [f"The hashes differ, but only in form: {note}." for note in state.notes]
    if state and state.has_more:
        notes.append("There are more differences than these.")
    everyones = all_exchanges(trial)
    exchanges = [each for each in everyones if not each.is_users]
    wrong = _state_is_wrong(trial, state)
    errors = [] if state and not differences else unrecovered(exchanges)
    errors += [each for each in exchanges if each.error and not each.looks_like_read and was_due(each, differences)]
    failed = next((each for each in errors if not each.looks_like_read), errors[0] if errors else None)
    signature = "tool_usage" if failed else _signature(trial, state, exchanges, wrong)
    cause = None
    # Rows say more than a reward does, but only where they are what failed.
    if (stated := stated_failure(trial, everyones)) and not (stated.part == "DB" and differences):
        signature, failed, wrong = stated.signature, stated.failed, stated.is_state_wrong
        cause = None if failed else stated.cause
    return Diagnosis(
        signature=signature,
        cause=one_line(cause or _cause(trial, state, failed, signature), _LONGEST_CAUSE),
        silent=_ended_as_if_done(trial, exchanges) and wrong,
        differences=differences,
        failed_call=failed.position if failed else None,
        notes=notes,
        exchanges=everyones,
        wrote=writes_noted(context.effects, everyones) if context else {},
    )


def describe(difference: Difference, *, row: bool = True) -> str:
    """A difference as a phrase; without `row`, one that fits every row with the same fault."""
    known, whole = difference.key, difference.actual or difference.expected
    if not known and difference.table.startswith("@") and difference.column is None and isinstance(whole, dict):
        # A mail's recipient and subject, or a request's method and path.
        known = {name: value for name, value in list(whole.items())[:2] if isinstance(value, str)}
    key = ", ".join(f"{name}={show(value)}" for name, value in known.items()) if row else ""
    place = difference.table + (f"[{key}]" if key else "")
    if difference.column is not None:
        actual, expected = show(difference.actual), show(difference.expected)
        if actual == expected:
            actual, expected = repr(difference.actual), repr(difference.expected)
        still = "still " if difference.kind == "missing" and difference.change == "update" else ""
        return f"{place}.{difference.column} is {still}{actual}, expected {expected}"
    verb = {"insert": "added", "update": "changed", "delete": "deleted"}[difference.change]
    how = {"missing": f"was not {verb}", "extra": f"was {verb} that should not be", "wrong": f"was {verb} wrongly"}
    return f"{place}: a row {how[difference.kind]}"


def _state_is_wrong(trial: Trial, state: StateDiff | None) -> bool | None:
    if state is not None:
        return bool(state.differences)
    line = trial.test_result.line_content.strip() if trial.test_result else ""
    return not _ABOUT_WORDS.search(line) if line else None


def _signature(trial: Trial, state: StateDiff | None, exchanges: list[Exchange], wrong: bool | None) -> Signature:
    if state and state.notes and not state.differences:
        return "wrong_update"
    if wrong is False:
        return "incomplete_resolution"
    changed = state.changed if state else None
    if not (any(exchange.looks_like_write for exchange in exchanges) if changed is None else changed):
        return "no_action"
    if state:
        return "incomplete_resolution" if all(each.kind == "missing" for each in state.differences) else "wrong_update"
    return "incomplete_resolution" if trial.finish_reason in _CUT_SHORT else "wrong_update"


def _ended_as_if_done(trial: Trial, exchanges: list[Exchange]) -> bool:
    if trial.finish_reason in _CUT_SHORT or (exchanges and exchanges[-1].error):
        return False
    if trial.finish_reason != "no_user_llm":
        return True
    # With nobody to answer, a question ends the conversation as well.
    said = [text.content.strip() for text in spoken(trial.messages) if text.role == "assistant"]
    return bool(said and said[-1] and not said[-1].endswith("?"))


def _cause(trial: Trial, state: StateDiff | None, failed: Exchange | None, signature: Signature) -> str:
    if crash := trial.thinkingbox.agent_failure:
        return _PARTICULARS.sub("#", crash.partition("\n")[0][: 4 * _LONGEST_CAUSE])
    if failed and not failed.looks_like_read:
        return f"{failed.operation} failed: {_PARTICULARS.sub('#', (failed.error or '')[: 4 * _LONGEST_CAUSE])}"
    if state and state.differences:
        if signature == "no_action":
            return "nothing was changed"
        sent = {instant(leaf) for call in calls_in(trial.messages) for _, leaf in leaves(call.arguments)}
        return describe(min(state.differences, key=lambda each: _remoteness(each, sent)), row=False)
    if state and state.notes:
        return f"the hashes differ only in form: {state.notes[0]}"
    line = trial.test_result.line_content.strip() if trial.test_result else ""
    return line or "the test failed, and the record does not say why"


def _remoteness(difference: Difference, sent: set[datetime | None]) -> tuple[bool, ...]:
    """One mistake drags others after it. A whole row, then a value that was written, is the likeliest to be the first.

    The least likely is a time that no call sent, which a tool stamped or worked out.
    """
    times = {instant(difference.actual), instant(difference.expected)} - {None}
    return difference.column is not None, bool(times) and not times & sent, difference.kind == "missing"
