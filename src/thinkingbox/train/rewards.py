"""A trial's reward: its verdict, with optional partial credit for the state it left.

Somebody else's failure gives no reward at all, since a zero would teach the agent that it did something wrong.
"""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from numbers import Real
from typing import Any

from thinkingbox.analysis.state_diff import GOLDEN, INITIAL, RESULT, has_states, state_diff
from thinkingbox.analysis.tables import canonical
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
    for server, state in effects.items():
        if (found := state_diff({server: state})) is None:
            continue
        if state.get("more_differences") or any(difference.kind == "extra" for difference in found.differences):
            return 0.0
        right, wanted = (_compared if has_states(state) else _listed)(state, found.differences)
        done, due = done + right, due + wanted
    return done / due if due else 0.0


def _listed(state: Json, differences: list[Difference]) -> tuple[int, int]:
    """Rows that are right, and rows that are due, for a server that lists its differences as worlds do."""
    due, made = state.get("expected_changes"), state.get("change_count")
    if type(due) is not int or type(made) is not int:
        return 0, 0
    # A row can match what is expected of it without being touched.
    return max(0, min(due - _rows(differences).total(), made - _spoiled(differences).total())), due


def _compared(state: Json, differences: list[Difference]) -> tuple[int, int]:
    """Rows that are right, and rows that are due. A row counts only if the agent touched it."""
    due, made = (_rows(_changes(state[INITIAL], state[after])) for after in (GOLDEN, RESULT))
    keyless = {difference.table for difference in differences if not difference.key}
    right = (due - _rows(differences)) & (made - _spoiled(differences))
    return sum(number for (table, _), number in right.items() if table not in keyless), due.total()


def _changes(before: Json, after: Json) -> list[Difference]:
    found = state_diff({"": {INITIAL: before, RESULT: before, GOLDEN: after}})
    return found.differences if found else []


def _spoiled(differences: list[Difference]) -> Counter[tuple[str, Hashable]]:
    return _rows(each for each in differences if each.kind == "wrong")


def _rows(differences: Iterable[Difference]) -> Counter[tuple[str, Hashable]]:
    """Old rows by table and key. New rows are only counted, as their keys are generated."""
    rows: Counter[tuple[str, Hashable]] = Counter()
    seen = set()
    for each in differences:
        row = each.table, canonical(each.key)
        if each.column is None or not each.key or (row, each.change) not in seen:
            rows[(each.table, "new") if each.change == "insert" else row] += 1
        if each.column is not None:
            seen.add((row, each.change))
    return rows
