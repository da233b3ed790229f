"""What a trial's changes and tool results can bear out."""

import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from functools import cached_property
from typing import Any

from thinkingbox.core.jsonio import Json
from thinkingbox.core.messages import MessageT
from thinkingbox.core.task import Task
from thinkingbox.core.verdict import TestContext
from thinkingbox.grading.words.actions import Action
from thinkingbox.grading.words.records import Records

_MONEY = re.compile(r"amount|cents|price|total|fee|cost|balance|credit|refund|paid|usd", re.IGNORECASE)
_NUMBER = re.compile(r"(?<![\w.-])-?(\d{1,3}(?:,\d{3}){1,5}|\d{1,18})(\.\d{1,9})?(?![\w-])")
_MOST_SUMMED, _SIDES = 30, ("before", "after")


def changes_of(task: Task, context: TestContext) -> tuple[list[Json], int]:
    """Those that the effects list, and how many more there were."""
    states = [state for name in task.resources if isinstance(state := context.effects.get(name), dict)]
    changes = [each for state in states for each in state.get("changes", ())]
    return changes, max(0, sum(state.get("change_count", 0) for state in states) - len(changes))


class Evidence:
    def __init__(self, changes: Sequence[Json], messages: Sequence[MessageT]) -> None:
        self.changes, self.messages = changes, messages
        self.records = Records(changes, messages)
        self._rows: dict[str, list[Json]] = {}

    def rows_of(self, action: Action) -> list[Json]:
        if action.name not in self._rows:
            self._rows[action.name] = [each for each in self.changes if action.is_in(each)]
        return self._rows[action.name]

    @cached_property
    def written_amounts(self) -> set[Decimal]:
        """Those in the changed rows, with their sums and differences."""
        before, cells = ([each for one in self.changes for each in _values("", one.get(side))] for side in _SIDES)
        single = [amount for key, value in before + cells for amount in _amounts(key, value)]
        old, new = (
            [a for key, value in side if _MONEY.search(key) for a in _amounts(key, value)] for side in (before, cells)
        )
        money = new[:_MOST_SUMMED]
        compared = old[:_MOST_SUMMED] + money or single[:_MOST_SUMMED]
        found = {*single, *(abs(a - b) for a, b in itertools.combinations(compared, 2))}
        found |= {sum(group, Decimal()) for size in (2, 3) for group in itertools.combinations(money, size)}
        for name in {key for key, _ in cells if _MONEY.search(key)}:
            total = sum(
                (Decimal(str(value)) for key, value in cells if key == name and type(value) in (int, float)), Decimal()
            )
            found |= {total, total / 100}
        return found

    @cached_property
    def seen_amounts(self) -> set[Decimal]:
        """Those in tool results, the policy and the user's messages."""
        said = [
            ("", each.content)
            for each in self.messages
            if getattr(each, "role", "") in ("system", "user") and hasattr(each, "content")
        ]
        read = [(str(key) or each.under, value) for each in self.records.shown for key, value in each.fields.items()]
        found = {amount for key, value in [*read, *said] for amount in _amounts(key, value)}
        money = list({amount for key, value in read if _MONEY.search(key) for amount in _amounts(key, value)})
        pairs = itertools.combinations(sorted(money)[: 10 * _MOST_SUMMED], 2)
        return found | {each for a, b in pairs for each in (a + b, b - a)}


def holds_money(changes: Iterable[Json]) -> bool:
    return any(
        _MONEY.search(key) and any(_amounts(key, value))
        for each in changes
        for key, value in _values("", each.get("after"))
    )


def texts_in(changes: Iterable[Json]) -> set[str]:
    return {value.casefold() for each in changes for _, value in _values("", each) if isinstance(value, str)}


def _values(key: str, value: Any) -> Iterator[tuple[str, Any]]:
    waiting = [(key, value)]
    while waiting:
        yield (found := waiting.pop())
        if isinstance(found[1], dict):
            waiting += [(str(name), each) for name, each in found[1].items()]
        elif isinstance(found[1], list):
            waiting += [(found[0], each) for each in found[1]]


def _amounts(key: str, value: Any) -> Iterator[Decimal]:
    """A whole number may count cents, and does if its key says so."""
    if type(value) in (int, float, str):
        for whole, fraction in _NUMBER.findall(str(value)):
            amount = Decimal(whole.replace(",", "") + fraction)
            if "cents" not in key.lower():
                yield round(amount, 2)
            if not fraction:
                yield amount / 100
