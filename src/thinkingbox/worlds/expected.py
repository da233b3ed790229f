"""Working out an acceptable end state, by making its changes on a copy of the seed that no agent ever sees."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

from thinkingbox.core.errors import InputError
from thinkingbox.core.jsonio import Json
from thinkingbox.core.task import ReferenceCall
from thinkingbox.worlds.changes import Change, Ignored, meaning
from thinkingbox.worlds.compare import Expected, compare
from thinkingbox.worlds.entry import Declared, Outcome
from thinkingbox.worlds.errors import SqlError
from thinkingbox.worlds.items import Keys, Place, origin_of
from thinkingbox.worlds.matchers import NEW, Matcher
from thinkingbox.worlds.schema import Schema, Table, columns_named, table_named
from thinkingbox.worlds.session import Session
from thinkingbox.worlds.state import Row
from thinkingbox.worlds.stated import Stated
from thinkingbox.worlds.unlinked import borrowed_keys, refuse_unlinked
from thinkingbox.worlds.values import comparable, instant, stored
from thinkingbox.worlds.world import World


def work_out(session: Session, world: World, outcome: Outcome, ignored: Ignored) -> Expected:
    """The session has had the task's history. An outcome under which verdicts could be false is an `InputError`."""
    schema = session.schema
    idle = session.changes(ignored)[0] if session.calls else []
    freed = session.copy.watch_deletes() if outcome.sql or not world.quick else set()
    stated = session.state._stated = Stated(schema, world.ids)
    declarations = _Declarations(session)
    _make(session, outcome, stated, declarations)
    changes, delta = session.changes(ignored)
    if delta.damage:
        raise InputError(f"After the expected changes, the database cannot be read: {delta.damage}.")
    if reshaped := delta.reshaped:
        raise InputError(f"The expected changes make, drop or alter {', '.join(reshaped)}. Only rows can be graded.")
    pinned = declarations.pinned | stated.pinned(changes) | borrowed_keys(schema, changes)
    _place_matches(schema, outcome, changes)
    declarations.place_matchers(changes, ignored)
    for change in changes:
        table = change.table
        if change.before and not change.after and table.key and table.columns[table.key[0]].reused:
            freed.add((table.name, change.before.get(table.key[0])))
    expected = Expected(changes, pinned, freed, _unseen(session, changes, ignored), delta.redefined)
    # Only a matcher in an update can be satisfied by a row of the seed.
    could_idle = idle or all(change.kind == "update" for change in changes)
    if not outcome.refusal and could_idle and not compare(schema, expected, idle, expected.unseen):
        raise InputError(
            "The state that the task starts in is already as expected, so an agent that does nothing would pass. "
            "If that is the right outcome, set `refusal: true`."
            + (" If not, use a matcher that the old value fails, or `match`." if declarations.has_matchers else "")
        )
    refuse_unlinked(changes, pinned)
    _refuse_real_time(session, changes, stated)
    return expected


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


def _make(session: Session, outcome: Outcome, stated: Stated, declarations: "_Declarations") -> None:
    for number, call in enumerate(outcome.calls or (), 1):
        assert isinstance(call, ReferenceCall)
        stated.arguments = call.arguments
        if (answer := session.call(call.tool, call.arguments)).failed:
            raise InputError(f"Reference call {number}, {call.tool}, was refused: {answer.text}")
    stated.arguments = {}
    try:
        for statements in outcome.sql:
            session.copy.script(statements)
            if read := stated.note_script(statements):
                raise InputError(
                    f"The expected SQL reads the real clock with {read} other than for a column's value, so the rows "
                    f"that it changes may depend on when it runs. {_write_instead(session)}."
                )
        with session.transaction():
            for declared in outcome.changes:
                declarations.make(declared)
    except SqlError as error:
        raise InputError(f"The database rejected the expected changes: {error}.") from None


def _place_matches(schema: Schema, outcome: Outcome, changes: Sequence[Change]) -> None:
    for written, test in outcome.match.items():
        if (matcher := Matcher.parse(test)) is None:
            raise InputError(f"`match` gives {written} a value. Give it a matcher, such as {{$contains: [word]}}.")
        places = columns_named(schema, written)
        for change in changes:
            for name in change.written():
                if change.after and (change.table.name, name) in places:
                    change.after[name] = replace(matcher, must_write=matcher.test != "$any")


def _unseen(session: Session, changes: Sequence[Change], ignored: Ignored) -> Keys:
    schema, referred = session.schema, {}
    for change in changes:
        for name in change.table.links:
            table, key = origin = origin_of(schema, (change.table.name, name))
            is_ignored = table in ignored.tables or origin in ignored.columns
            if is_ignored and schema[table].columns[key].generated and change.after and name in change.written():
                referred[origin, comparable(change.after[name], change.table.columns[name].kind)] = change.table, name
    found = referred.keys() & new_keys(session, {origin for origin, _ in referred})
    for (table, key), value in found:
        if table not in ignored.tables:
            child, name = referred[(table, key), value]
            raise InputError(
                f"{table}.{key} is ignored, so nothing tells which new row {child.name}.{name} refers to. "
                "Take it out of `ignore`: generated keys may differ anyway."
            )
    return found


def _refuse_real_time(session: Session, changes: Sequence[Change], stated: Stated) -> None:
    """The present instant itself is no trouble: by now it has been read as the world's."""
    now = session.clock.now
    for change in changes:
        table = change.table
        for name, cell in (change.after or {}).items():
            column, read = table.columns[name], stated.clocked.get((table.name, name))
            by_default = column.clocked and not change.before and not stated.always_gives(table.name, name)
            if not (read or by_default) or isinstance(cell, Matcher) or name not in change.written():
                continue
            if cell is None or instant(cell) == now or (column.stamped and cell == str(now.date())):
                continue
            place = f"{table.name}.{name}"
            if read:
                raise InputError(
                    f"The expected {place} is worked out from the real time, with {read}, so it differs from trial to "
                    f"trial. {_write_instead(session)}, and in a tool use `world.now`. If the agent has only the real "
                    f'clock, add "{place}" to `ignore` or `match`.'
                )
            raise InputError(
                f"The default of {place} is worked out from the real time, so it differs from trial to trial. "
                f'Add "{place}" to `ignore`, or give it a value or a matcher.'
            )


def _write_instead(session: Session) -> str:
    return f"Write the world's time, '{stored(session.clock.now, 'timestamp')}', in its place"


class _Declarations:
    """Declared changes are really made, so that defaults, triggers and cascades are expected too."""

    def __init__(self, session: Session) -> None:
        self.pinned: set[str] = set()
        self._session = session
        self._labels: dict[str, Any] = {}
        self._loose: list[tuple[Table, Row, dict[str, Matcher]]] = []
        self._examples: Counter[Place] = Counter()

    @property
    def has_matchers(self) -> bool:
        return bool(self._loose)

    def make(self, declared: Declared) -> None:
        table = table_named(self._session.schema, declared.insert or declared.update or declared.delete or "")
        rows, given = self._session.state[table.name], declared.values or declared.set or {}
        matchers = {name: found for name, value in given.items() if (found := Matcher.parse(value))}
        columns = {name: table.column(name) for name in given}
        named = {name: label for name in table.key if (label := _label(given.get(name))) not in (None, *self._labels)}
        values = {name: self._value(value) for name, value in given.items() if name not in (*matchers, *named)}
        where = {name: self._value(value) for name, value in (declared.where or {}).items()}
        if any(map(Matcher.parse, where.values())):
            raise InputError(f"A matcher cannot choose rows of {table.name}. In `where`, give values or lists of them.")
        if declared.insert:
            if any(name in values and columns[name].generated for name in table.key):
                self.pinned.add(table.name)
            touched = [self._insert(table, values, matchers)]
            self._labels |= {str(label): touched[0][name] for name, label in named.items()}
        else:
            touched = rows.update_where(where, **values) if declared.update else rows.delete_where(**where)
        if not touched:
            raise InputError(f"An expected change is to rows of {table.name} where {where}, and there are none.")
        if matchers and declared.update and not table.key:
            raise InputError(f"{table.name} has no key, so an update of it cannot hold a matcher. Use `match`.")
        self._loose += [(table, row, matchers) for row in touched if matchers]

    def _insert(self, table: Table, values: Json, matchers: dict[str, Matcher]) -> Row:
        examples = {
            name: matcher.example(table.columns[name].kind, self._examples[table.name, name])
            for name, matcher in matchers.items()
            if table.columns[name].required
        }
        self._examples.update((table.name, name) for name in examples)
        try:
            return self._session.state[table.name].insert(**values, **examples)
        except SqlError as error:
            if not examples:
                raise
            raise InputError(
                f"The database rejected a new row of {table.name}, in which {examples} stood in for matchers: {error}. "
                f'Give the insert a value that it accepts, and the matcher as match={{"{table.name}.{min(examples)}": '
                "...}."
            ) from None

    def _value(self, written: Any) -> Any:
        if (label := _label(written)) is None:
            return written
        if label not in self._labels:
            raise InputError(f"No earlier insert has a key labelled {label!r}.")
        return self._labels[label]

    def place_matchers(self, changes: list[Change], ignored: Ignored) -> None:
        for table, row, matchers in self._loose:
            if table.name in ignored.tables:
                continue
            kept = [name for name in table.columns if (table.name, name) not in ignored.columns]
            cells: Json = {name: stored(row[name], table.columns[name].kind) for name in kept}
            names = table.key if table.key and set(table.key) <= set(kept) else kept
            mine = (change.after for change in changes if change.table is table and change.after)
            after = next((each for each in mine if meaning(table, each, names) == meaning(table, cells, names)), None)
            if after is None:
                changes.append(Change(table, cells, after := dict(cells)))
            after |= {name: matcher for name, matcher in matchers.items() if name in kept}


def _label(written: Any) -> str | None:
    return str(written[NEW]) if isinstance(written, dict) and written.keys() == {NEW} else None
