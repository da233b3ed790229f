"""Ways to spoil a task's reference calls, in a seeded order that reaches every kind and write early."""

import functools
import itertools
import random
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from thinkingbox.analysis.calls import Exchange
from thinkingbox.core.jsonio import Json, Keys, field_of, leaves, map_leaves
from thinkingbox.core.messages import ToolDef
from thinkingbox.core.task import ReferenceCall
from thinkingbox.diff.rendering import show

Kind = Literal["drop", "alter", "double", "reorder"]

_SELECTORS = ("action", "table")
"""Arguments that choose what a tool does. Changing one is the same as dropping the call."""


@dataclass(frozen=True)
class Write:
    index: int
    """Its place among the reference calls."""
    exchange: Exchange
    tables: set[str]
    only_stamps: bool = False

    def __str__(self) -> str:
        return f"call {self.index + 1} ({self.exchange.operation})"


@dataclass(frozen=True)
class Mutation:
    kind: Kind
    write: Write
    calls: list[ReferenceCall]
    description: str


class Mutator:
    def __init__(
        self, calls: Sequence[ReferenceCall], tools: Sequence[ToolDef], tables: Json, seed: str, *, prose: bool
    ) -> None:
        """`tables` supplies plausible values. Without `prose`, free text is never altered."""
        self._calls = list(calls)
        self._schemas = {tool.name: tool.input_schema for tool in tools}
        self._tables = tables
        self._dice = random.Random(seed)
        self._prose = prose

    def mutations(self, writes: Sequence[Write]) -> Iterator[Mutation]:
        alterations = _in_turn([self._alterations(write) for write in self._shuffled(writes)])
        drops = (Mutation("drop", write, self._with(write), f"dropping {write}") for write in self._shuffled(writes))
        doubles = (
            Mutation("double", write, self._with(write, *[self._calls[write.index]] * 2), f"doubling {write}")
            for write in self._shuffled(writes)
        )
        return _in_turn([alterations, drops, doubles, self._reorderings(writes)])

    def _shuffled(self, items: Sequence[Any]) -> list[Any]:
        return self._dice.sample(items, len(items))

    def _with(self, write: Write, *calls: ReferenceCall) -> list[ReferenceCall]:
        return [*self._calls[: write.index], *calls, *self._calls[write.index + 1 :]]

    def _alterations(self, write: Write) -> Iterator[Mutation]:
        call = self._calls[write.index]
        for path, value in self._shuffled(list(leaves(call.arguments))):
            is_prose = isinstance(value, str) and len(value.split()) > 3
            if value is None or (len(path) == 1 and path[0] in _SELECTORS) or (is_prose and not self._prose):
                continue
            other = self._other_value(write, path, value)
            description = f"changing {'.'.join(map(str, path))} from {show(value)} to {show(other)} in {write}"
            yield Mutation("alter", write, self._with(write, altered(call, path, other)), description)

    def _other_value(self, write: Write, path: Keys, value: Any) -> Any:
        """One that the tool is likely to accept, since a refused call tests no more than a dropped one."""
        if not isinstance(value, str):
            return not value if isinstance(value, bool) else value + 1
        name = field_of(path)
        schema = self._schemas.get(self._calls[write.index].tool, {})
        allowed = [item for at, item in leaves(schema) if name in at and "enum" in at[-2:]]
        stored = (leaves(self._tables.get(table)) for table in sorted(write.tables))
        seen = allowed or [item for found in stored for at, item in found if name in at[-2:]]
        if others := sorted({item for item in seen if isinstance(item, str) and item != value}):
            return self._dice.choice(others)
        # The first number of a date is its year, which can go up by one and stay a date.
        raised = re.sub(r"[0-9]{1,18}", lambda digits: str(int(digits[0]) + 1).zfill(len(digits[0])), value, count=1)
        return raised if raised != value else f"{value}x"

    def _reorderings(self, writes: Sequence[Write]) -> Iterator[Mutation]:
        """Put a write off until after a later one. Writes to one table come first: they compete for ids and places."""
        pairs = [
            (first, last)
            for at, first in enumerate(writes)
            for last in itertools.takewhile(functools.partial(_independent, first), writes[at + 1 :])
        ]
        for first, last in sorted(self._shuffled(pairs), key=lambda pair: not pair[0].tables & pair[1].tables):
            calls = self._calls.copy()
            calls.insert(last.index, calls.pop(first.index))
            if calls != self._calls:
                yield Mutation("reorder", first, calls, f"making {first} after {last}")


def altered(call: ReferenceCall, path: Keys, value: Any) -> ReferenceCall:
    arguments = map_leaves(call.arguments, lambda keys, leaf: value if keys == path else leaf)
    return ReferenceCall(tool=call.tool, arguments=arguments)


def _independent(first: Write, later: Write) -> bool:
    """A guess that saves runs: the later call names no id that the first returned. The run itself decides."""
    returned = {value for path, value in leaves(first.exchange.data) if path and path[-1] == "id"}
    named = {value for path, value in leaves(later.exchange.call.arguments) if str(path[-1]).lower().endswith("id")}
    return not (
        returned & named and first.tables & later.tables and first.exchange.operation != later.exchange.operation
    )


def _in_turn(sources: Sequence[Iterator[Mutation]]) -> Iterator[Mutation]:
    while sources:
        live = []
        for source in sources:
            if (mutation := next(source, None)) is not None:
                live.append(source)
                yield mutation
        sources = live
