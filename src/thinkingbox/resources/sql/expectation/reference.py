"""One run of what a task expects: its reference calls, SQL and declared changes, on a private copy of the seed."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property, partial
from typing import Any

from thinkingbox.core.errors import Fault, InputError
from thinkingbox.core.task import ReferenceCall
from thinkingbox.diff.changes import Change, Ignored
from thinkingbox.diff.clock import Clock
from thinkingbox.diff.delta import Redefined
from thinkingbox.diff.items import Keys
from thinkingbox.diff.matchers import Matcher
from thinkingbox.diff.schema import Place, Schema, columns_named, origin_of
from thinkingbox.diff.values import comparable
from thinkingbox.resources.sql.engine import Image
from thinkingbox.resources.sql.entry import Outcome
from thinkingbox.resources.sql.errors import SqlError
from thinkingbox.resources.sql.expectation.declarations import Declarations, matchers_in
from thinkingbox.resources.sql.session import Call, Session
from thinkingbox.resources.sql.world import World

_MOST_CHOICES = 8


@dataclass
class Run:
    clock: Clock
    changes: list[Change] = field(default_factory=list)
    idle: list[Change] = field(default_factory=list)
    """What the task's history had already changed."""
    calls: list[Call] = field(default_factory=list)
    declared_keys: Keys = ()
    matched: dict[Place, set[str]] = field(default_factory=dict)
    """The texts for which `match` put a matcher."""
    freed: set[tuple[str, Any]] = field(default_factory=set)
    unseen: Keys = ()
    redefined: Redefined = field(default_factory=dict)
    has_other_stand_ins: bool = False
    is_whole: bool = True


@dataclass(frozen=True)
class Reference:
    world: World
    image: Image
    now: datetime
    history: Sequence[ReferenceCall]
    outcome: Outcome
    ignored: Ignored
    as_outsider: bool = False
    """With the settings that an agent's own connection starts with."""
    choice: int = 0
    """Of stand-ins for matchers. With any but the first, every cell that has a matcher is written."""

    @property
    def schema(self) -> Schema:
        return self.image.schema

    @cached_property
    def matchers(self) -> list[Matcher]:
        return [each for declared in self.outcome.changes for each in matchers_in(declared).values()]

    @property
    def is_only_calls(self) -> bool:
        return not (self.outcome.sql or self.outcome.changes)

    def variants(self, *, own_connection: bool) -> list["Reference"]:
        """The same under other conditions that an agent may rightly have had."""
        choices = 1
        if self.matchers and any(what.startswith(("trigger", "rule")) for _, what in self.image.definitions):
            choices = max(len(each.operand) + 1 if each.test == "$one_of" else 2 for each in self.matchers)
        may_differ = own_connection and self.image.outside_settings and any(t.links for t in self.schema.values())
        return [
            replace(self, as_outsider=as_outsider, choice=choice)
            for as_outsider in ((False, True) if may_differ else (False,))
            for choice in range(min(choices, _MOST_CHOICES))
        ][1:]

    def session(self) -> Session:
        return Session(self.world, self.image, self.now)

    def run(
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
        with self.session() as session:
            run = Run(session.clock, has_other_stand_ins=vary)
            if self.as_outsider:
                session.copy.execute(self.image.outside_settings)
            for call in self.history:
                session.call(call.tool, call.arguments)
            run.idle = session.changes(self.ignored)[0] if self.history else []
            session.move_counters(move)
            run.freed = session.copy.watch_deletes(watch)
            declarations = Declarations(session, self.choice + vary, writes_all=bool(self.choice))
            for step in self._steps(session, declarations):
                with _tolerant(run) if may_be_refused else _explained():
                    step()
            run.changes, delta = session.changes(self.ignored)
            if delta.damage:
                raise InputError(f"After the expected changes, the database cannot be read: {delta.damage}.")
            if delta.reshaped:
                tables = ", ".join(delta.reshaped)
                raise InputError(f"The expected changes make, drop or alter {tables}. Only rows can be graded.")
            run.clock, run.calls, run.redefined = session.clock.stopped(), session.made, delta.redefined
            run.declared_keys = declarations.keys
            self._place_matches(run)
            declarations.place_matchers(run.changes, self.ignored)
            run.unseen = self._unseen(session, run.changes)
        for change in run.changes:
            table = change.table
            if change.before and not change.after and table.key and table.columns[table.key[0]].reused:
                run.freed.add((table.name, change.before.get(table.key[0])))
        return run

    def _steps(self, session: Session, declarations: Declarations) -> Iterator[Callable[[], None]]:
        def call(number: int, tool: str, arguments: Any) -> None:
            if (answer := session.call(tool, arguments)).failed:
                raise InputError(f"Reference call {number}, {tool}, was refused: {answer.text}")

        def declare() -> None:
            with session.transaction():
                for declared in self.outcome.changes:
                    declarations.make(declared)

        for number, each in enumerate(self.outcome.calls or (), 1):
            assert isinstance(each, ReferenceCall)
            yield partial(call, number, each.tool, each.arguments)
        for statements in self.outcome.sql:
            yield partial(session.copy.script, statements)
        if self.outcome.changes:
            yield declare

    def _place_matches(self, run: Run) -> None:
        for written, test in self.outcome.match.items():
            if (matcher := Matcher.parse(test)) is None:
                raise InputError(f"`match` gives {written} a value. Give it a matcher, such as {{$contains: [word]}}.")
            places = columns_named(self.schema, written)
            for change in run.changes:
                for name in change.written():
                    if change.after and (place := (change.table.name, name)) in places:
                        if isinstance(text := change.after[name], str) and text:
                            run.matched.setdefault(place, set()).add(text)
                        change.after[name] = replace(matcher, must_write=matcher.test != "$any")

    def _unseen(self, session: Session, changes: Sequence[Change]) -> Keys:
        """The new keys in ignored tables to which the changes refer."""
        schema, ignored, referred = self.schema, self.ignored, {}
        for change in changes:
            for name in change.table.links:
                table, key = origin = origin_of(schema, (change.table.name, name))
                is_ignored = table in ignored.tables or origin in ignored.columns
                if is_ignored and schema[table].columns[key].generated and change.after and name in change.written():
                    referred[origin, comparable(change.after[name], change.table.columns[name].kind)] = change, name
        found = referred.keys() & new_keys(session, {origin for origin, _ in referred})
        for (table, key), value in found:
            if table not in ignored.tables:
                child, name = referred[(table, key), value]
                raise InputError(
                    f"{table}.{key} is ignored, so nothing tells which new row {child.table.name}.{name} refers to. "
                    "Take it out of `ignore`: generated keys may differ anyway."
                )
        return found


def new_keys(session: Session, places: Collection[Place]) -> Keys:
    """The values that these columns have gained. Their tables are read even if they are ignored."""
    if not places:
        return ()
    rows = session.copy.delta(session.schema.keys() - {table for table, _ in places}).rows
    found = set()
    for table, name in places:
        columns = session.schema[table].columns
        at, kind = list(columns).index(name), columns[name].kind
        went, came = ({comparable(cells[at], kind) for cells in side} for side in rows.get(table, ([], [])))
        found |= {((table, name), value) for value in came - went - {None}}
    return found


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except SqlError as error:
        raise InputError(f"The database rejected the expected changes: {error}.") from None


@contextmanager
def _tolerant(run: Run) -> Iterator[None]:
    try:
        yield
    except (InputError, SqlError, Fault) as error:
        if isinstance(error, Fault) and error.party == "harness":
            raise
        run.is_whole = False
