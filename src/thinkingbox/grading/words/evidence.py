"""What a trial's changes and tool results can bear out."""

import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from decimal import Decimal
from functools import cached_property
from typing import Any

from thinkingbox.core import jsonio
from thinkingbox.core.jsonio import Json
from thinkingbox.core.messages import MessageT, ToolResponse, calls_in, spoken
from thinkingbox.core.task import Task
from thinkingbox.core.verdict import TestContext
from thinkingbox.grading.words.actions import Action, spelt
from thinkingbox.grading.words.tokens import singular

_MONEY = re.compile(r"amount|cents|price|total|fee|cost|balance|credit|refund|paid|usd", re.IGNORECASE)
_NUMBER = re.compile(r"(?<![\w.-])-?(\d{1,3}(?:,\d{3}){1,5}|\d{1,18})(\.\d{1,9})?(?![\w-])")
_MOST_SUMMED, _LONGEST_NOTE = 30, 200


def changes_of(task: Task, context: TestContext) -> tuple[list[Json], int]:
    """Those that the effects list, and how many more there were."""
    states = [state for name in task.resources if isinstance(state := context.effects.get(name), dict)]
    changes = [each for state in states for each in state.get("changes", ())]
    return changes, max(0, sum(state.get("change_count", 0) for state in states) - len(changes))


class Evidence:
    def __init__(self, changes: Sequence[Json], messages: Sequence[MessageT]) -> None:
        self.changes, self.messages = changes, messages

    @cached_property
    def _read(self) -> list[tuple[str, Any]]:
        """Each value in a tool's result, with its key. A whole result has the tool's name for one."""
        found: list[tuple[str, Any]] = []
        for each in self.messages:
            if isinstance(each, ToolResponse):
                result: Any = each.content
                with suppress(ValueError, RecursionError):
                    result = jsonio.loads(result)
                is_error = isinstance(result, str) or (isinstance(result, dict) and "error" in result)
                found += _values("" if is_error else each.name, result)
        return found

    @cached_property
    def written_amounts(self) -> set[Decimal]:
        """Those in the changed rows, with their sums and differences."""
        cells = [
            each for change in self.changes for side in ("before", "after") for each in _values("", change.get(side))
        ]
        single = [amount for key, value in cells for amount in _amounts(key, value)]
        money = [amount for key, value in cells if _MONEY.search(key) for amount in _amounts(key, value)][:_MOST_SUMMED]
        found = {*single, *(abs(a - b) for a, b in itertools.combinations(money or single[:_MOST_SUMMED], 2))}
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
        found = {amount for key, value in [*self._read, *said] for amount in _amounts(key, value)}
        money = list({amount for key, value in self._read if _MONEY.search(key) for amount in _amounts(key, value)})
        pairs = itertools.combinations(sorted(money)[: 10 * _MOST_SUMMED], 2)
        return found | {each for a, b in pairs for each in (a + b, b - a)}

    def shows_earlier(self, action: Action, *, loosely: bool) -> bool:
        """Whether the tools showed such an action. `loosely`, any row of its table will do, or the user's word."""
        own = [each for each in action.wordings if not each.is_noun]
        pasts = {word for each in own for word in each.pasts}
        table, _, column = action.place.rpartition(".")
        names = {singular(table if loosely and table else column)} if loosely or not table else set()
        names |= pasts | {word for each in own if not each.thing for word in each.bases}
        told = re.compile(rf"(?<!be )(?<!not )\b(?:{'|'.join(map(re.escape, sorted(pasts)))})\b", re.IGNORECASE)
        if loosely and any(told.search(each.content) for each in spoken(self.messages) if each.role == "user"):
            return True
        sent = {
            value
            for call in calls_in(self.messages)
            for _, value in _values("", call.arguments)
            if isinstance(value, str)
        }
        for key, value in self._read:
            words = "_".join(map(singular, re.findall("[a-z]+", re.sub("(?<=[a-z])(?=[A-Z])", "_", key).lower())))
            if _is_filled(value) and any(f"_{name}_" in f"_{words}_" for name in names):
                return True
            if key == column and spelt(value) in action.values:
                return True
            if (
                isinstance(value, str)
                and len(value) < _LONGEST_NOTE
                and value not in sent
                and told.search(value.replace("_", " "))
            ):
                return True
        return False


def holds_money(changes: Iterable[Json]) -> bool:
    return any(
        _MONEY.search(key) and any(_amounts(key, value))
        for each in changes
        for key, value in _values("", each.get("after"))
    )


def texts_in(changes: Iterable[Json]) -> set[str]:
    return {value.casefold() for each in changes for _, value in _values("", each) if isinstance(value, str)}


def _is_filled(value: Any) -> bool:
    return any(map(bool, value.values())) if isinstance(value, dict) else bool(value)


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
