"""Why a trial of τ-bench or τ²-bench failed, from the parts of its reward and the calls that its task expected."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from pydantic import ValidationError

from thinkingbox.analysis.calls import Exchange, unrecovered
from thinkingbox.core.messages import ToolCall
from thinkingbox.core.trial import Trial
from thinkingbox.results.tau.rewards import REWARD, TERMINATION, Part, Reward

_CHANGE_NOTHING = ("think", "transfer_to_human_agents")
"""Tools of every domain whose names sound like writes."""


class Stated(NamedTuple):
    part: Part
    """The first that failed."""
    signature: Literal["tool_usage", "no_action", "incomplete_resolution", "wrong_update"]
    cause: str
    is_state_wrong: bool | None = True
    failed: Exchange | None = None


def stated_failure(trial: Trial, exchanges: Sequence[Exchange]) -> Stated | None:
    """None for any other trial, and for one whose record gives only a number."""
    metadata = trial.test_result.metadata if trial.test_result else {}
    if REWARD not in metadata:
        return None
    try:
        reward = Reward.model_validate(metadata[REWARD])
    except ValidationError:
        return None
    if not (failures := reward.failures(ending := str(metadata.get(TERMINATION) or ""))):
        return None
    part, line = failures[0]
    if part == "TERMINATION":
        return Stated(part, "tool_usage" if ending == "too_many_errors" else "incomplete_resolution", line, None)
    made = [each for each in exchanges if each.succeeded and _is_write(each)]
    extra, missing = _unmatched(made, reward)
    if part in ("COMMUNICATE", "NL_ASSERTION"):
        # τ-bench says nothing of the database once an answer is missing.
        is_known = reward.db_check or reward.env_assertions or not (extra or missing)
        return Stated(part, "incomplete_resolution", line, False if is_known else None)
    names = [each.name for each in missing]
    if failed := next((each for each in unrecovered(exchanges) if each.call.name in names and not each.is_users), None):
        return Stated(part, "tool_usage", line, failed=failed)
    if part != "DB":
        is_wrong = None if part == "ACTION" else True
        if any(each.call.name in names for each in extra):
            return Stated(part, "wrong_update", line, is_wrong)
        return Stated(part, "incomplete_resolution" if made else "no_action", line, is_wrong)
    if extra:
        return Stated(part, "wrong_update", _unexpected(extra[0].call, missing))
    if missing:
        return Stated(part, "incomplete_resolution" if made else "no_action", f"{names[0]} was not called")
    return Stated(part, "wrong_update", line)


def _is_write(exchange: Exchange) -> bool:
    return not exchange.looks_like_read and exchange.call.name not in _CHANGE_NOTHING


def _unmatched(made: Sequence[Exchange], reward: Reward) -> tuple[list[Exchange], list[ToolCall]]:
    """The writes that were not expected, and the expected ones that were not made."""
    missing = [
        call
        for each in reward.action_checks or ()
        if each.action and each.tool_type in (None, "write")
        if _is_write(Exchange(0, call := ToolCall(name=each.action.name, arguments=each.action.arguments, id="")))
    ]
    extra = []
    for exchange in made:
        if (call := ToolCall(name=exchange.call.name, arguments=exchange.call.arguments, id="")) in missing:
            missing.remove(call)
        else:
            extra.append(exchange)
    return extra, missing


def _unexpected(call: ToolCall, missing: Sequence[ToolCall]) -> str:
    sent = call.arguments
    differing = [
        [name for name in each.arguments | sent if each.arguments.get(name) != sent.get(name)]
        for each in missing
        if each.name == call.name
    ]
    if not differing:
        return f"{call.name} was called, and should not have been"
    nearest = min(differing, key=len)
    return f"{call.name} was called with the wrong {', '.join(nearest) or 'arguments'}"
