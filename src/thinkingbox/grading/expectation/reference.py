"""One run of what a task expects: its reference calls, SQL and declared changes, on instances of its own."""

from collections.abc import Awaitable, Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property, partial
from itertools import groupby
from typing import Any

from thinkingbox.core.errors import Fault, InputError
from thinkingbox.core.task import ReferenceCall, Task
from thinkingbox.diff.changes import Change, Ignored
from thinkingbox.diff.clock import Clock
from thinkingbox.diff.delta import Redefined
from thinkingbox.diff.items import Keys
from thinkingbox.diff.matchers import ANY, Matcher
from thinkingbox.diff.schema import Place, Schema, columns_named, origin_of, table_named
from thinkingbox.diff.values import comparable
from thinkingbox.grading.expectation.declarations import Declarations, stated_in
from thinkingbox.grading.expectation.expect import Declared, Outcome
from thinkingbox.grading.expectation.stand_ins import StandIns
from thinkingbox.resources.base import Conditions
from thinkingbox.resources.instances import Call, Instances
from thinkingbox.resources.kinds import Resources
from thinkingbox.resources.tables import EditableRows

_MOST_CHOICES = 8

Drive = Callable[[Instances], Awaitable[None]]
"""Runs the function that is the task's reference."""


@dataclass
class Run:
    clock: Clock
    changes: list[Change] = field(default_factory=list)
    idle: list[Change] = field(default_factory=list)
    """What the task's history had already changed."""
    calls: list[Call] = field(default_factory=list)
    declared_keys: Keys = ()
    made_up: Collection[Place] = ()
    """The columns in which a label stands for a value that the application makes up."""
    issued: Keys = ()
    """Those values, where they went into a row that was there."""
    matched: dict[Place, set[str]] = field(default_factory=dict)
    """The texts for which `match` put a matcher."""
    freed: set[tuple[str, Any]] = field(default_factory=set)
    unseen: Keys = ()
    redefined: Redefined = field(default_factory=dict)
    has_other_stand_ins: bool = False
    is_whole: bool = True


@dataclass(frozen=True)
class Reference:
    resources: Resources
    task: Task
    history: Sequence[ReferenceCall]
    ignored: Ignored
    outcome: Outcome
    schema: Schema
    now: datetime
    seed: Callable[[Place], Collection[Any]]
    """A column's values at the start. It may block."""
    written: Sequence[Declared]
    """The declared changes, before their resources put them in the form of their tables."""
    is_quick: bool
    has_triggers: bool
    has_outside_settings: bool
    conditions: Conditions = field(default_factory=Conditions)
    choice: int = 0
    """Of stand-ins for matchers. With any but the first, every cell that has a matcher is written."""
    drive: Drive | None = None
    """In place of calls."""

    @classmethod
    def of(
        cls, resources: Resources, like: Instances, history: Sequence[ReferenceCall], ignored: Ignored, outcome: Outcome
    ) -> "Reference":
        """It outlives the trial that it is `like`."""
        instances = like.by_name.values()
        readers = {name: each.seed_reader() for name, each in like.by_name.items() if each.schema}
        homes = {name: like.home_of(name) for name in like.schema}
        written = outcome.changes
        outcome = outcome.model_copy(update={"changes": [_as_meant(each, like) for each in written]})
        return cls(
            *(resources, like.task, history, ignored, outcome, like.schema, like.clock.now),
            seed=lambda place: readers[homes[place[0]][0]]((homes[place[0]][1], place[1])),
            written=written,
            is_quick=like.is_quick,
            has_triggers=any(each.has_triggers for each in instances),
            has_outside_settings=any(each.has_outside_settings for each in instances),
        )

    @cached_property
    def matchers(self) -> list[Matcher]:
        stated = (stated_in(each, table_named(self.schema, each.table)) for each in self.outcome.changes)
        return [matcher for each in stated for matcher in [*each.matchers.values(), *[ANY] * bool(each.rest)]]

    @property
    def is_only_calls(self) -> bool:
        return not (self.outcome.sql or self.outcome.changes)

    def variants(self, *, own_connection: bool) -> list["Reference"]:
        """The same under other conditions that an agent may rightly have had."""
        choices = 1
        if self.matchers and self.has_triggers:
            choices = max(len(each.operand) + 1 if each.test == "$one_of" else 2 for each in self.matchers)
        return [
            replace(self, conditions=Conditions(as_outsider), choice=choice)
            for as_outsider in ((False, True) if own_connection and self.has_outside_settings else (False,))
            for choice in range(min(choices, _MOST_CHOICES))
        ][1:]

    async def run(
        self,
        *,
        watch: Collection[str] = (),
        move: Sequence[Place] = (),
        vary: bool = False,
        may_be_refused: bool = False,
    ) -> Run:
        """What cannot be done is an `InputError`.

        Args:
            watch: Tables in which to note deletes.
            move: Generated columns whose next values are to be far from the usual ones.
            vary: Use other stand-ins.
            may_be_refused: Skip a step that cannot be done.
        """
        async with self.resources.open(self.task, self.conditions) as copy:
            run, copy.ignored = Run(copy.clock, has_other_stand_ins=vary), self.ignored
            for call in self.history:
                await copy.answer(call.tool, call.arguments)
            run.idle = (await copy.changes())[0] if self.history else []
            freed = await altered(copy, move, watch) if move or watch else {}
            stand_ins = StandIns(self.choice + vary, fills_all=self.has_triggers and bool(self.choice + vary))
            declarations = Declarations(
                self.task, self.outcome, self.schema, self.ignored, copy.clock, stand_ins, writes_all=bool(self.choice)
            )
            for step in self._steps(copy, declarations):
                try:
                    await step()
                except (InputError, Fault) as error:
                    if not may_be_refused or (isinstance(error, Fault) and error.party == "harness"):
                        # A tool may have failed because it was stopped from writing to the user's own database.
                        await copy.delta(self.schema)
                        raise
                    run.is_whole = False
            run.changes, delta = await copy.changes()
            if delta.damage:
                raise InputError(f"After the expected changes, the database cannot be read: {delta.damage}.")
            if delta.reshaped:
                tables = ", ".join(delta.reshaped)
                raise InputError(f"The expected changes make, drop or alter {tables}. Only rows can be graded.")
            run.clock, run.calls, run.redefined = copy.clock.stopped(), copy.calls, delta.redefined
            run.freed = {(copy.name_of(name, table), key) for name, keys in freed.items() for table, key in keys}
            run.declared_keys, run.made_up, run.issued = declarations.stated, declarations.made_up, declarations.issued
            self._place_matches(run, declarations)
            declarations.place_matchers(run.changes)
            run.unseen = await self._unseen(copy, run.changes)
        for change in run.changes:
            table = change.table
            if change.before and not change.after and table.key and table.columns[table.key[0]].reused:
                run.freed.add((table.name, change.before.get(table.key[0])))
        return run

    def _steps(self, copy: Instances, declarations: Declarations) -> Iterator[Callable[[], Awaitable[None]]]:
        async def call(number: int, tool: str, arguments: Any) -> None:
            if (answer := await copy.answer(tool, arguments)).failed:
                raise InputError(f"Reference call {number}, {tool}, was refused: {answer.text}")

        def declare(numbers: list[int], rows_of: Callable[[str], EditableRows]) -> None:
            for number in numbers:
                declarations.make(number, lambda table: rows_of(copy.home_of(table)[1]))

        for number, each in enumerate(self.outcome.calls or (), 1):
            assert isinstance(each, ReferenceCall)
            yield partial(call, number, each.tool, each.arguments)
        if self.drive:
            yield partial(self.drive, copy)
        if not self.is_only_calls:
            # They are the whole of the outcome, to which no worker must add.
            yield copy.halt
        for statements in self.outcome.sql:
            yield partial(copy.by_name[copy.first].run_script, statements)
        homes = [copy.home_of(table_named(self.schema, each.table).name)[0] for each in self.outcome.changes]
        for name, numbers in groupby(range(len(homes)), homes.__getitem__):
            yield partial(copy.by_name[name].edit, partial(declare, list(numbers)))

    def _place_matches(self, run: Run, declarations: Declarations) -> None:
        for written, test in self.outcome.match.items():
            if (matcher := Matcher.parse(test)) is None:
                raise InputError(f"`match` gives {written} a value. Give it a matcher, such as {{$contains: [word]}}.")
            places = columns_named(self.schema, written)
            for change in run.changes:
                for name in change.written():
                    if change.after and (place := (change.table.name, name)) in places:
                        if isinstance(text := change.after[name], str) and text:
                            run.matched.setdefault(place, set()).add(text)
                        change.after[name] = replace(declarations.bound(matcher), must_write=matcher.test != "$any")

    async def _unseen(self, copy: Instances, changes: Sequence[Change]) -> Keys:
        """The new keys in ignored tables to which the changes refer."""
        schema, ignored, referred = self.schema, self.ignored, {}
        for change in changes:
            for name in change.table.links:
                table, key = origin = origin_of(schema, (change.table.name, name))
                is_ignored = table in ignored.tables or origin in ignored.columns
                if is_ignored and schema[table].columns[key].generated and change.after and name in change.written():
                    referred[origin, comparable(change.after[name], change.table.columns[name].kind)] = change, name
        found = referred.keys() & await new_keys(copy, {origin for origin, _ in referred})
        for (table, key), value in found:
            if table not in ignored.tables:
                child, name = referred[(table, key), value]
                raise InputError(
                    f"{table}.{key} is ignored, so nothing tells which new row {child.table.name}.{name} refers to. "
                    "Take it out of `ignore`: generated keys may differ anyway."
                )
        return found


def _as_meant(declared: Declared, like: Instances) -> Declared:
    resource, table = like.home_of(declared.table)
    part = "values" if declared.insert else "set"
    if (given := getattr(declared, part)) is None:
        return declared
    is_new = bool(declared.insert) and not declared.rest and "rest" not in given
    return declared.model_copy(update={part: like.by_name[resource].meant(table, given, is_new=is_new)})


async def new_keys(copy: Instances, places: Collection[Place]) -> Keys:
    """The values that these columns have gained. Their tables are read even if they are ignored."""
    if not places:
        return ()
    rows = (await copy.delta(copy.schema.keys() - {table for table, _ in places})).rows
    found = set()
    for table, name in places:
        columns = copy.schema[table].columns
        at, kind = list(columns).index(name), columns[name].kind
        went, came = ({comparable(cells[at], kind) for cells in side} for side in rows.get(table, ([], [])))
        found |= {((table, name), value) for value in came - went - {None}}
    return found


async def altered(copy: Instances, move: Sequence[Place], watch: Collection[str]) -> dict[str, set[tuple[str, Any]]]:
    """Each counter is moved by an amount of its own, whichever resource has it."""
    freed = {}
    for name, instance in copy.by_name.items():
        homes = ((copy.home_of(table), column) for table, column in move)
        jumps = {(home[1], column): 1000 * at + 7 for at, (home, column) in enumerate(homes, 1) if home[0] == name}
        freed[name] = await instance.experiment(jumps, [t for owner, t in map(copy.home_of, watch) if owner == name])
    return freed
