"""Declared changes are really made, so that defaults, triggers and cascades are expected too.

Where a change gives a matcher, another value stands in for the agent's.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple

from thinkingbox.core.errors import InputError
from thinkingbox.core.jsonio import Json
from thinkingbox.core.task import Task
from thinkingbox.diff.changes import Change, Ignored, meaning
from thinkingbox.diff.clock import Clock
from thinkingbox.diff.matchers import ANY, Matcher, anything, label_of, labels_in
from thinkingbox.diff.patterns import Scene, Token
from thinkingbox.diff.schema import Place, Schema, Table
from thinkingbox.diff.values import comparable, loaded, plain, stored
from thinkingbox.grading.expectation.expect import Declared, Outcome
from thinkingbox.grading.expectation.spelling import spelt
from thinkingbox.grading.expectation.stand_ins import LEFT_OUT, StandIns, blamed, made_up, write_any
from thinkingbox.resources.sql.errors import SqlError
from thinkingbox.resources.tables import EditableRows

RowsOf = Callable[[str], EditableRows]


class Stated(NamedTuple):
    """What a declared change says of its table's columns."""

    values: Json
    matchers: dict[str, Matcher]
    rest: list[str]
    """The columns that it leaves out, and which may hold anything."""


def stated_in(declared: Declared, table: Table) -> Stated:
    given = dict(declared.values or declared.set or {})
    has_rest = bool(declared.rest)
    if "rest" in given and "rest" not in table.columns:
        if declared.update:
            raise InputError(
                f"An update of {table.name} has no `rest`, which would let the agent overwrite the row. Name the "
                "columns that change, as in updated_at=from_now()."
            )
        if given.pop("rest") != anything():
            raise InputError(f"{table.name} has no column 'rest'. For its other columns, write rest=anything().")
        has_rest = True
    matchers = {table.column(name).name: found for name, value in given.items() if (found := Matcher.parse(value))}
    values = {table.column(name).name: value for name, value in given.items() if name not in matchers}
    rest = [name for name in table.columns if has_rest and name not in given and not _is_generated_key(table, name)]
    return Stated(values, matchers, rest)


class Declarations:
    def __init__(
        self,
        task: Task,
        outcome: Outcome,
        schema: Schema,
        ignored: Ignored,
        clock: Clock,
        stand_ins: StandIns,
        *,
        writes_all: bool,
    ) -> None:
        """Unless it `writes_all`, a cell that satisfies its matcher is left alone."""
        self.stated: set[tuple[Place, Any]] = set()
        self.made_up: set[Place] = set()
        self.issued: set[tuple[Place, Any]] = set()
        self._changes, self._schema, self._ignored, self._scene = outcome.changes, schema, ignored, Scene(clock)
        self._task, self._stand_ins, self._writes_all = task, stand_ins, writes_all
        self._uses = Counter(labels_in([outcome.match, *([c.values, c.set, c.where] for c in outcome.changes)]))
        self._labels: dict[str, Any] = {}
        self._tokens: dict[str, Token] = {}
        self._inserted: dict[str, list[Json]] = defaultdict(list)
        self._touched: list[tuple[int, Table, Json, dict[str, Matcher]]] = []

    def make(self, number: int, rows_of: RowsOf) -> None:
        declared = self._changes[number]
        table = self._schema[declared.table]
        if declared.refresh:
            rows_of(table.name).refresh()
            return
        values, matchers, rest = stated = stated_in(declared, table)
        where = {name: self._value(value) for name, value in (declared.where or {}).items()}
        if any(map(Matcher.parse, where.values())):
            raise InputError(f"A matcher cannot choose rows of {table.name}. In `where`, give values or lists of them.")
        if matchers and declared.update and not table.key:
            raise InputError(f"{table.name} has no key, so an update of it cannot hold a matcher. Use `match`.")
        labelled = self._new_labels(table, values) if declared.insert else self._issued_labels(table, values)
        touched: Sequence[Json]
        if declared.insert:
            try:
                touched = [self._insert(table, stated, labelled, rows_of)]
            except SqlError as error:
                raise self._explained(number, stated, error) from None
        elif declared.update:
            touched = self._update(table, where, stated, labelled, rows_of)
        else:
            touched = rows_of(table.name).delete_where(**where)
        if not touched:
            raise InputError(f"An expected change is to rows of {table.name} where {where}, and there are none.")
        self.stated |= {((table.name, n), _meaning(table, touched[0], n)) for n in values if n not in labelled}
        matchers = {name: self.bound(matcher) for name, matcher in matchers.items()} | dict.fromkeys(rest, ANY)
        self._touched += [(number, table, dict(row), matchers) for row in touched if not declared.delete]

    def bound(self, matcher: Matcher) -> Matcher:
        for label in matcher.labels:
            self._value({"$new": label})
        return replace(matcher, keys=self._tokens)

    def _new_labels(self, table: Table, values: Json) -> dict[str, str]:
        """Outside the key, a label that occurs only once is more likely a misspelt reference."""
        labels = {name: label_of(value) for name, value in values.items() if name not in table.links}
        first = {label: name for name, label in sorted(labels.items(), key=lambda each: each[0] in table.key)}
        return {
            name: label
            for label, name in first.items()
            if label and label not in self._labels and (name in table.key or self._uses[label] > 1)
        }

    def _issued_labels(self, table: Table, values: Json) -> dict[str, str]:
        """Of tokens that an update gives a row. A label that some new row has as its key stands for that."""
        inserts = ((self._schema[each.table], each.values) for each in self._changes if each.values)
        of_keys = {label_of(given.get(name)) for other, given in inserts for name in other.key}
        labelled = self._new_labels(table, values) if table.key else {}
        return {name: label for name, label in labelled.items() if name not in table.key and label not in of_keys}

    def _note_labels(self, table: Table, row: Json, labelled: dict[str, str]) -> None:
        for name, label in labelled.items():
            self._labels[label] = row[name]
            self._tokens[label] = Token(0, (table.name, name), _meaning(table, row, name))

    def _insert(self, table: Table, stated: Stated, labelled: dict[str, str], rows_of: RowsOf) -> Json:
        own = {name: label for name, value in stated.values.items() if (label := label_of(value)) in labelled.values()}
        values = {name: self._value(value) for name, value in stated.values.items() if name not in own}
        options: dict[str, Iterable[Any]] = {
            name: made_up(table.columns[name]) for name in labelled if not table.columns[name].generated
        }
        self.made_up |= {(table.name, name) for name in options}
        copies = {name: source for source in options for name in own if own[name] == own[source]}
        for name, matcher in (stated.matchers | dict.fromkeys(stated.rest, ANY)).items():
            column = table.columns[name]
            if _is_required(table, name):
                options[name] = self._options(table, name, matcher, values, rows_of)
            elif not (column.generated or column.computed):
                is_left = name in stated.rest and name not in table.key and not self._stand_ins.fills_all
                options[name] = chain([LEFT_OUT] * is_left, self._options(table, name, matcher, values, rows_of))
        for name in own.keys() - copies.keys() - labelled.keys():
            raise InputError(f"{table.name}.{name} is its own row's generated key. Write it in an update, afterwards.")
        rows = rows_of(table.name)
        row = write_any(
            table, options, lambda more: rows.insert(**values | more | {n: more[s] for n, s in copies.items()})
        )
        self._note_labels(table, row, labelled)
        self._inserted[table.name].append(row)
        return row

    def _explained(self, number: int, stated: Stated, error: SqlError) -> Exception:
        table, loose = self._schema[self._changes[number].table], [*stated.matchers, *stated.rest]
        required = [name for name in table.columns if _is_required(table, name) and name not in stated.values]
        if missing := [name for name in required if name not in loose]:
            changes = [_with_rest(each, self._schema[each.table]) for each in self._changes]
            return InputError(
                f"The database rejected a new row of {table.name}: {error}. Give {', '.join(missing)} a value, or "
                f"leave the other columns to the application:\n\n{spelt(changes, self._schema, self._task)}"
            )
        if not required:
            return error
        name = [*blamed(table, required, error), *required][0]
        return InputError(
            f"The database rejected a new row of {table.name}, whatever stood in for {', '.join(required)}: {error}. "
            f"If {name} is the cause, give the insert a value that it accepts, and the matcher as "
            f'match={{"{table.name}.{name}": ...}}.'
        )

    def _update(
        self, table: Table, where: Json, stated: Stated, labelled: dict[str, str], rows_of: RowsOf
    ) -> Sequence[Json]:
        sources = {label: name for name, label in labelled.items()}
        copies = {
            name: sources[label] for name, value in stated.values.items() if (label := label_of(value)) in sources
        }
        rows = rows_of(table.name)
        values = {name: self._value(value) for name, value in stated.values.items() if name not in copies}
        before = rows.where(**where) if stated.matchers else []

        def is_met(name: str, matcher: Matcher) -> bool:
            kind, bound = table.columns[name].kind, self.bound(matcher)
            return not matcher.must_write and all(
                bound.accepts(stored(r[name], kind), kind, self._scene) for r in before
            )

        options: dict[str, Iterable[Any]] = {
            name: chain(self._options(table, name, matcher, values, rows_of), [LEFT_OUT])
            for name, matcher in stated.matchers.items()
            if not ((column := table.columns[name]).generated or column.computed or name in table.key)
            if self._writes_all or not is_met(name, matcher)
        }
        options |= {name: made_up(table.columns[name]) for name in labelled}
        if labelled and len(rows.where(**where)) > 1:
            raise InputError(
                f"A label stands for one value, and several rows of {table.name} have {where}. Choose one."
            )
        touched = write_any(
            table,
            options,
            lambda more: rows.update_where(where, **values | more | {n: more[s] for n, s in copies.items()}),
        )
        for row in touched if labelled else ():
            self._note_labels(table, row, labelled)
            self.made_up |= {(table.name, name) for name in labelled}
            self.issued |= {((table.name, name), _meaning(table, row, name)) for name in labelled}
        return touched

    def _options(self, table: Table, name: str, matcher: Matcher, values: Json, rows_of: RowsOf) -> Iterator[Any]:
        matcher = replace(matcher, keys=self._tokens)
        if name not in table.links or matcher.test == "$one_of":
            yield from self._stand_ins.values(table, name, matcher, rows_of(table.name))
        else:
            yield from self._parent_keys(table, name, values, rows_of)

    def _parent_keys(self, table: Table, name: str, values: Json, rows_of: RowsOf) -> Iterator[Any]:
        """Only real ones, because a deferred foreign key complains too late. A new row is the likeliest parent."""
        parent, key = table.links[name]
        rows, own = rows_of(parent), rows_of(table.name)
        together = {to: each for each, (other, to) in table.links.items() if other == parent and to != key}
        filters = {to: values[each] for to, each in together.items() if each in values}
        likeliest = self._inserted[parent][-1] if self._inserted[parent] and not filters else rows.first(**filters)
        if likeliest is None and _is_required(table, name):
            if parent not in self._ignored.tables or parent == table.name:
                raise InputError(
                    f"{table.name}.{name} must refer to a row of {parent}, and there is none. Declare the insert into "
                    f'{parent} first, with {key}=new("{parent}"), and give this one {name}=new("{parent}").'
                )
            any_row = Declared(insert=parent, values={}, rest=anything())
            likeliest = self._insert(self._schema[parent], stated_in(any_row, self._schema[parent]), {}, rows_of)
        if likeliest is not None and (self._inserted[parent] or not self._stand_ins.choice):
            yield likeliest[key]
        keys = [row[key] for row in rows.where(**filters)]
        used = set() if together else {repr(row[name]) for row in own.where()}
        keys.sort(key=lambda each: (repr(each) in used, likeliest is not None and each == likeliest[key]))
        yield from keys[:3]
        if not _is_required(table, name):
            yield LEFT_OUT

    def _value(self, written: Any) -> Any:
        if (label := label_of(written)) is None:
            return written
        if label not in self._labels:
            raise InputError(f"No earlier insert has a key labelled {label!r}.")
        return self._labels[label]

    def place_matchers(self, changes: list[Change]) -> None:
        places: dict[Any, list[Change]] = defaultdict(list)
        for change in changes if self._touched else ():
            if change.after:
                places[_identity(change.table, change.after)].append(change)
        for number, table, row, matchers in self._touched:
            if table.name in self._ignored.tables:
                continue
            kept = [name for name in table.columns if (table.name, name) not in self._ignored.columns]
            cells: Json = {name: stored(row.get(name), table.columns[name].kind) for name in kept}
            if not (alike := places[_identity(table, cells)]):
                if not matchers:
                    continue
                if not table.key:
                    raise InputError(f"{table.name} has no key, and its new row is changed afterwards. Use `match`.")
                changes.append(Change(table, cells, dict(cells)))
                alike.append(changes[-1])
            assert alike[0].after is not None
            alike[0].after |= {name: matcher for name, matcher in matchers.items() if name in kept}
            alike[0].declared = number
            # Rows with no key may be alike, and each has a change of its own.
            alike.append(alike.pop(0))


def lacks_a_value(declared: Declared, table: Table) -> bool:
    """It is an insert that says nothing of a column which needs one."""
    given = {name for part in stated_in(declared, table) for name in part}
    return bool(declared.insert) and any(name not in given for name in table.columns if _is_required(table, name))


def _with_rest(declared: Declared, table: Table) -> Declared:
    return declared.model_copy(update={"rest": anything()}) if lacks_a_value(declared, table) else declared


def _is_generated_key(table: Table, name: str) -> bool:
    return table.key == (name,) and table.columns[name].generated and name not in table.links


def _is_required(table: Table, name: str) -> bool:
    column = table.columns[name]
    return column.required and not column.generated


def _meaning(table: Table, row: Json, name: str) -> Any:
    kind = table.columns[name].kind
    return comparable(stored(row.get(name), kind), kind)


def _identity(table: Table, row: Json) -> Any:
    if table.key and row.keys() >= set(table.key):
        return table.name, meaning(table, row, table.key)
    return table.name, repr(plain([loaded(cell, table.columns[name].kind) for name, cell in row.items()]))
