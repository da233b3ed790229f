"""A trial's reward: its verdict, with optional partial credit for the state it left.

Somebody else's failure gives no reward at all, since a zero would teach the agent that it did something wrong.
"""

from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any

from thinkingbox.analysis.state_diff import as_listed, listed_changes, listed_differences
from thinkingbox.core.errors import InputError
from thinkingbox.core.jsonio import Json
from thinkingbox.core.trial import Trial
from thinkingbox.diff.difference import Difference

TEST_CRASHED = "test_crashed"
NATURAL_ENDS = ("done", "end_turn_tool", "user_done", "no_user_llm")
"""A conversation that ends so has terminated. Any other end is a truncation."""


def check_partial_credit(weight: float) -> None:
    if not (isinstance(weight, Real) and 0 <= float(weight) < 1):
        raise InputError(f"Partial credit is {weight!r}. Make it at least 0 and below 1, so that a pass is worth more.")


def crashed_the_test(trial: Trial) -> bool:
    failure = trial.thinkingbox.failure
    return not trial.is_system_error and failure is not None and failure.party == "test"


def reward_of(trial: Trial, partial_credit: float = 0.0) -> float | None:
    """A crashed test gives zero: a trainer drops a rollout with no reward, so crashing it would beat failing."""
    if crashed_the_test(trial):
        return 0.0
    if trial.test_result is None or trial.outcome == "error":
        return None
    verdict = trial.test_result.reward if trial.test_result.result else 0.0
    if verdict >= partial_credit or (context := trial.stored_context()) is None:
        return verdict
    return max(verdict, partial_credit * progress(context.effects))


def progress(effects: Mapping[str, Any]) -> float:
    """The share of the due changes that are exactly right, or zero if anything was changed that was not due.

    Subtracting for extra changes would not do: deleting a row makes one difference out of several.
    """
    done = due = 0
    for state in map(as_listed, effects.values()):
        if (differences := listed_differences(state)) is None:
            continue
        if state.get("more_differences") or any(difference.kind == "extra" for difference in differences):
            return 0.0
        right, wanted = _right_and_due(state, differences)
        done, due = done + right, due + wanted
    return done / due if due else 0.0


def _right_and_due(state: Json, differences: list[Difference]) -> tuple[int, int]:
    """In rows. One counts only if the agent touched it, since it can match what is expected without that."""
    due, made = state.get("expected_changes"), state.get("change_count")
    if type(due) is not int or type(made) is not int:
        return 0, 0
    # With no key an update is a delete and an insert, and the delete alone is no half of it.
    unfinished = {each.table for each in differences if each.change == "insert" and not each.key}
    lost = sum(change["table"] in unfinished and change["after"] is None for change in listed_changes(state) or ())
    spoiled = _rows(each for each in differences if each.kind == "wrong")
    return max(0, min(due - _rows(differences), made - spoiled - lost)), due


def _rows(differences: Iterable[Difference]) -> int:
    """How many rows they are about. Cells with no key to tell their row by count as one each."""
    places = [
        (each.table, each.change, repr(each.key)) if each.key and each.column is not None else at
        for at, each in enumerate(differences)
    ]
    return len(set(places))
