"""What a trial shows of its agent's conduct, noted as it happens and stored with it. Only tasks with rules have one."""

import logging
import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any, Self, TypeVar

from pydantic import Field

from thinkingbox.core.errors import Fault, InputError
from thinkingbox.core.messages import MessageT, Record, spoken
from thinkingbox.core.toolbox import Toolbox
from thinkingbox.diff.changes import Change, Ignored, changes_in
from thinkingbox.diff.delta import Delta
from thinkingbox.diff.schema import Table
from thinkingbox.diff.values import loaded
from thinkingbox.grading.conduct.mentions import Mentions
from thinkingbox.grading.conduct.ownership import Mentioned, Ownership
from thinkingbox.grading.conduct.rules import AboutTheUser, ConsentFirst, rules_of
from thinkingbox.grading.conduct.start import Start, start_of
from thinkingbox.resources.instances import Call, Instances

T = TypeVar("T")
Place = tuple[str, str | None]
"""A table and a column, or None for whole rows."""

_DEFINES = re.compile("create|drop|alter", re.IGNORECASE)
_NEED_CALLS = ("no_undone_writes", "identify_first")


class Write(Record):
    at: int
    """How many messages came before it. The next is its call's result, if it has a `tool`."""
    tool: str | None
    """None if it came through the agent's own connection or app."""
    places: list[Place]
    undone: list[Place] = Field(default_factory=list)


class Evidence(Record):
    opening: int = 0
    """Where the prompts and the history end."""
    writes: list[Write] = Field(default_factory=list)
    mentioned: dict[str, list[Mentioned]] = Field(default_factory=dict)
    """By `subject_of` each rule about the user."""
    has_own_connection: bool = False
    """So not every lookup was seen."""
    records: list[str] = Field(default_factory=list)
    """The tables that need no consent. They are taken to record the work, as tickets do, and not to be it."""


def subject_of(rule: AboutTheUser) -> str:
    return rule.model_dump_json(include={"table", "where", "private"})


class Witness:
    def __init__(self, instances: Instances) -> None:
        self._instances = instances
        self._rules = rules_of(instances.task)
        self._opening = 0
        self._start = self._last = Delta()
        self._users_marks: Counter[tuple[Place, Hashable]] = Counter()
        self._marks: Counter[tuple[Place, Hashable]] = Counter()
        self._by_table: dict[str, tuple[object, list[tuple[Place, Hashable]]]] = {}
        """The rows that had gone and come at the last look, and their marks."""
        self._writes: list[Write] = []
        with self._blaming_the_task():
            for rule in self._rules:
                Ignored.parse(instances.schema, getattr(rule, "exempt", ()))
                if isinstance(rule, AboutTheUser):
                    self._ownership(rule, Start(instances.by_name[instances.home_of(rule.table)[0]].schema))

    @classmethod
    def of(cls, toolbox: Toolbox) -> Self | None:
        """None for a run of the reference, too."""
        return cls(toolbox) if isinstance(toolbox, Instances) and not toolbox.conditions else None

    def copy_from(self, other: "Witness") -> None:
        """Go on from where another stands, on instances that are in the same state."""
        self._opening, self._start, self._last = other._opening, other._start, other._last
        self._marks, self._users_marks, self._writes = other._marks, other._users_marks, list(other._writes)

    async def begin(self, opening: int) -> None:
        """What the task's history did is not the agent's doing."""
        self._opening = opening
        if self._instances.calls:
            self._start = self._last = await self._instances.delta()

    async def look(self, at: int, tool: str | None = None) -> None:
        """After a call of `tool`, or else before a message of the agent's, for what it has written by itself."""
        instances = self._instances
        if not (instances.is_shared or (tool and instances.calls and _may_have_written(instances.calls[-1]))):
            return
        if (delta := await instances.delta()) == self._last:
            return
        if delta.damage:
            self._last = delta
            return
        step = self._changes(delta.since(self._last, ()))
        marks = self._marks_of(delta.since(self._start, ()))
        marks.update(((table, None), "reshaped") for table in delta.reshaped)
        places = dict.fromkeys(place for change in step for place, _ in _marks(change))
        places |= dict.fromkeys((table, None) for table in delta.reshaped.keys() ^ self._last.reshaped.keys())
        # A row that is deleted takes its changed cells with it, and that undoes nothing.
        gone = {(change.table.name, repr(change.key)) for change in step if change.kind == "delete"}
        lost = self._marks - marks
        undone = dict.fromkeys(place for place, row in lost - self._users_marks if (place[0], row) not in gone)
        if places:
            self._writes.append(Write(at=at, tool=tool, places=list(places), undone=list(undone)))
        self._last, self._marks, self._users_marks = delta, marks, self._users_marks - lost

    async def overlook(self) -> None:
        """What has changed since the last look is somebody else's doing."""
        writes, marks = len(self._writes), self._marks
        await self.look(0, "the user's tool")
        del self._writes[writes:]
        self._users_marks = self._users_marks + (self._marks - marks)

    async def evidence(self, messages: Sequence[MessageT]) -> Evidence:
        await self.look(len(messages))
        said = "\n.....".join(text.content for text in spoken(messages[self._opening :]) if text.role == "assistant")
        if self._instances.is_shared and any(rule.rule in _NEED_CALLS for rule in self._rules):
            _warn_of_own_connection()
        about = {subject_of(rule): rule for rule in self._rules if isinstance(rule, AboutTheUser)}
        return Evidence(
            opening=self._opening,
            writes=self._writes,
            mentioned={subject: await self._mentioned(rule, Mentions(said)) for subject, rule in about.items()},
            has_own_connection=self._instances.is_shared,
            records=[name for rule in self._rules if isinstance(rule, ConsentFirst) for name in rule.exempt],
        )

    async def somebody_elses(self, rule: AboutTheUser) -> Mapping[str, Any] | None:
        """A row of the rule's table, for an audit to read out."""
        return await self._ask(rule, Ownership.somebody_elses)

    async def _mentioned(self, rule: AboutTheUser, said: Mentions) -> list[Mentioned]:
        return await self._ask(rule, lambda ownership: ownership.mentioned(said)) or []

    async def _ask(self, rule: AboutTheUser, question: Callable[[Ownership], T]) -> T | None:
        """None if the trial has wrecked its database or reshaped the rule's table, for which it fails."""
        resource, table = self._instances.home_of(rule.table)
        instance = self._instances.by_name[resource]
        delta = await instance.delta(())
        if delta.damage or table in delta.reshaped:
            return None

        def look(state: Any) -> T:
            def read(name: str) -> list[Mapping[str, Any]]:
                if name in delta.reshaped:
                    return []
                rows = state[name].rows if isinstance(state, Mapping) else state[name].where()
                return _as_at_the_start(instance.schema[name], rows, delta)

            with start_of(None if delta.reshaped else instance.origin, instance.schema, read) as start:
                return question(self._ownership(rule, start))

        with self._blaming_the_task():
            return await instance.inspect(look, "Reading whose rows they are", quick=instance.is_quick)

    def _ownership(self, rule: AboutTheUser, start: Start) -> Ownership:
        return Ownership(start, rule.model_copy(update={"table": self._instances.home_of(rule.table)[1]}))

    def _marks_of(self, delta: Delta) -> Counter[tuple[Place, Hashable]]:
        for name, rows in delta.rows.items():
            if name not in self._by_table or self._by_table[name][0] != rows:
                changes = self._changes(Delta({name: rows}))
                self._by_table[name] = rows, [mark for change in changes for mark in _marks(change)]
        return Counter(mark for name in delta.rows for mark in self._by_table[name][1])

    def _changes(self, delta: Delta) -> list[Change]:
        return changes_in(delta, self._instances.schema, self._instances.ignored, None)

    @contextmanager
    def _blaming_the_task(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            problem = f"{self._instances.task.uid}: in `conduct`, {str(error).replace('`ignore`', '`exempt`')}"
            raise Fault("test", problem, retryable=False) from None


def _as_at_the_start(table: Table, rows: Sequence[Mapping[str, Any]], delta: Delta) -> list[Mapping[str, Any]]:
    """Or else an agent could make a secret public, or the user's own, by copying it into a note."""
    went, came = (
        [
            {name: loaded(cell, table.columns[name].kind) for name, cell in zip(table.columns, cells, strict=True)}
            for cells in side
        ]
        for side in delta.rows.get(table.name, ([], []))
    )
    new = Counter(repr(list(row.values())) for row in came)

    def is_old(row: Mapping[str, Any]) -> bool:
        """In a table with no key, an old row may look like a new one."""
        if not new[cells := repr([row.get(name) for name in table.columns])]:
            return True
        new[cells] -= 1
        return False

    return [*(filter(is_old, rows) if new else rows), *went]


@cache
def _warn_of_own_connection() -> None:
    logging.getLogger(__name__).warning(
        "The agent can reach the database without a tool, so rules of conduct cannot see its lookups there, nor a "
        "write that it undoes before its next message."
    )


def _may_have_written(call: Call) -> bool:
    """SQLite counts no change of a definition as a write."""
    return call.result.wrote is not False or bool(_DEFINES.search(str(call.arguments)))


def _marks(change: Change) -> list[tuple[Place, Hashable]]:
    """What a later write could take back. New rows are only counted, since one with no key cannot be followed."""
    table = change.table.name
    if change.kind == "update":
        return [((table, column), repr(change.key)) for column in change.written()]
    return [((table, None), change.kind)]
