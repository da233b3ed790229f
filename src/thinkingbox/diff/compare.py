"""The differences between the changes that were due and those that were made.

There are none exactly when the two end states are equal but for row order, the spelling of values, and the names of
newly generated keys. Rows are paired greedily, to explain; `renaming` has the last word when that leaves a difference.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from typing import Any, Literal

from thinkingbox.diff.changes import LONGEST_SHOWN, Change, meaning, shown_cell, shown_row
from thinkingbox.diff.clock import Clock
from thinkingbox.diff.delta import Redefined
from thinkingbox.diff.difference import Difference
from thinkingbox.diff.items import FreeKeys, Item, Keys, Quoters, colours, items_of
from thinkingbox.diff.matchers import Matcher
from thinkingbox.diff.patterns import Echo, Pattern, Quote, Scene, Token, spellings
from thinkingbox.diff.renaming import are_equivalent
from thinkingbox.diff.schema import Place, Schema, parents_first

MOST_DIFFERENCES = 200
_MOST_WEIGHED = 200

Pair = tuple[Change | None, Change | None, list[str]]
"""The change that was due, the one that was made, and the columns in which they disagree."""


@dataclass
class Expected:
    changes: list[Change]
    free: FreeKeys = field(default_factory=FreeKeys)
    freed: set[tuple[str, Any]] = field(default_factory=set)
    """Keys whose rows are deleted, and which the database may give to new rows."""
    unseen: Keys = ()
    """New keys in ignored tables to which the changes refer."""
    redefined: Redefined = field(default_factory=dict)

    @cached_property
    def loosened(self) -> dict[str, str]:
        """For each column in which the reference's own value varies, what is accepted."""
        return {place: about for place, pattern in self._patterns() if (about := pattern.looseness)}

    @cached_property
    def doubts(self) -> dict[str, str]:
        """For each column that may or may not quote a new key, that key's table."""
        quotes = ((place, s) for place, pattern in self._patterns() for s in pattern.slots if isinstance(s, Quote))
        return {place: each.tokens[0].origin[0] for place, each in quotes if not each.is_certain or each.tokens[1:]}

    def _patterns(self) -> Iterator[tuple[str, Pattern]]:
        return ((f"{c.table.name}.{name}", each) for c in self.changes for name, each in c.patterns.items())


@dataclass
class Actual:
    changes: list[Change]
    clock: Clock | None = None
    unseen: Keys = ()


def compare(schema: Schema, expected: Expected, actual: Actual, *, lenient: bool = True) -> list[Difference]:
    """At most `MOST_DIFFERENCES`, and one more if there are others. `lenient` is as in a `Scene`."""
    pairing = _nearest(schema, expected, actual, lenient)
    return pairing.differences if pairing else []


def paired(schema: Schema, expected: Expected, actual: Actual) -> list[Pair]:
    """Every change, as `compare` pairs them. None at all if nothing differs."""
    pairing = _nearest(schema, expected, actual, True)
    return list(pairing.pairs()) if pairing else []


def _nearest(schema: Schema, expected: Expected, actual: Actual, lenient: bool) -> "_Pairing | None":
    if not (expected.unseen or actual.unseen) and _are_identical(expected.changes, actual.changes):
        return None
    due, made = split(expected.changes, expected.freed), split(actual.changes, expected.freed)
    touched = {_row(change) for change in made if change.before}
    # A row left alone may yet satisfy a matcher, and is best explained column by column.
    made += [Change(c.table, c.before, c.before) for c in due if c.kind == "update" and _row(c) not in touched]
    scene = Scene(actual.clock, lenient, _echoed(due, made))
    wanted, found = items_of(schema, due, made, expected.free, (expected.unseen, actual.unseen), scene)
    if not (first := _Pairing(schema, wanted, found, {})).differences:
        return None
    if not any(item.tokens or item.tested for item in wanted):
        return first
    colour = colours([*wanted, *found])
    if are_equivalent(wanted, found, colour):
        return None
    return min(_Pairing(schema, wanted, found, colour), first, key=lambda each: len(each.differences))


def _are_identical(due: Sequence[Change], made: Sequence[Change]) -> bool:
    """Cell for cell and in order, as most right trials' are. By `repr`, since Python holds 1 and True to be equal."""
    return len(due) == len(made) and all(
        not one.patterns
        and (one.table.name, one.before, one.after) == (other.table.name, other.before, other.after)
        and repr([one.before, one.after]) == repr([other.before, other.after])
        and not any(isinstance(cell, Matcher) for cell in (one.after or {}).values())
        for one, other in zip(due, made, strict=True)
    )


def _row(change: Change) -> tuple[Any, ...]:
    assert change.before is not None
    return change.table.name, meaning(change.table, change.before, change.before)


def _echoed(due: Sequence[Change], made: Sequence[Change]) -> dict[Place, set[str]]:
    slots = (slot for change in due for pattern in change.patterns.values() for slot in pattern.slots)
    return {
        (table, name): {
            each for c in made if c.table.name == table and c.after for each in spellings(str(c.after[name]))
        }
        for table, name in {slot.place for slot in slots if isinstance(slot, Echo)}
    }


def split(changes: Sequence[Change], freed: Collection[tuple[str, Any]]) -> list[Change]:
    """An update under a key that was freed is really a delete and an insert."""
    found = []
    for change in changes:
        table = change.table
        if change.kind == "update" and change.before and (table.name, change.before[table.key[0]]) in freed:
            found += [Change(table, change.before, None), replace(change, before=None)]
        else:
            found.append(change)
    return found


class _Pairing:
    def __init__(self, schema: Schema, wanted: list[Item], found: list[Item], colour: Mapping[Token, int]) -> None:
        self._wanted, self._found, self._colour = wanted, found, colour
        self._partner: dict[Item, Item] = {}
        self._taken: set[Item] = set()
        self._renaming: dict[Token, Token] = {}
        self._names: dict[Token, Token] = {}
        tables: dict[str, tuple[list[Item], list[Item]]] = defaultdict(lambda: ([], []))
        for side, items in enumerate((wanted, found)):
            for item in items:
                tables[item.change.table.name][side].append(item)
        self._quoters = Quoters(found)
        quoted = {
            name: {token.origin[0] for item in mine for token in item.quoted} for name, (mine, _) in tables.items()
        }
        for name in parents_first(schema, tables, quoted):
            mine, theirs = tables[name]
            if mine and theirs:
                if colour:
                    self._pair_equal(mine, theirs, by_colour=True)
                self._pair_equal(mine, theirs, by_colour=False)
                self._pair_nearest(mine, theirs)

    def _pair_equal(self, wanted: list[Item], found: list[Item], *, by_colour: bool) -> None:
        def signature(item: Item) -> Any:
            return item.signature(self._names), by_colour and tuple(self._colour[item.cells[n]] for n in item.own)

        waiting = defaultdict(list)
        for item in reversed(found):
            if item not in self._taken:
                waiting[signature(item)].append(item)
        for item, mark in [(item, signature(item)) for item in wanted if item not in self._partner]:
            like = waiting[mark]
            while like and like[-1] in self._taken:
                like.pop()
            if (quoting := self._quoters.like(item, self._renaming) if item.quoted else None) is not None:
                like = [each for each in reversed(quoting) if signature(each) == signature(item)]
            for other in islice((each for each in reversed(like) if each not in self._taken), _MOST_WEIGHED):
                tested = (name for name in item.tested if name in item.cells)
                if all(
                    item.agrees(other, n, None if isinstance(item.cells[n], Token) else self._renaming) for n in tested
                ):
                    self._join(item, other)
                    break

    def _pair_nearest(self, wanted: list[Item], found: list[Item]) -> None:
        waiting = defaultdict(list)
        for item in found:
            if item not in self._taken:
                waiting[item.group].append(item)
        left = [item for item in wanted if item not in self._partner][: MOST_DIFFERENCES + 1]
        pairs = [(mine, theirs) for mine in left for theirs in waiting[mine.group][:_MOST_WEIGHED]]
        for mine, theirs in sorted(pairs, key=lambda pair: len(self._disagreements(*pair))):
            # A new row under another natural key is another row.
            is_other = set(mine.change.table.key) & set(self._disagreements(mine, theirs)) and not mine.before
            if mine not in self._partner and theirs not in self._taken and not is_other:
                self._join(mine, theirs)

    def _join(self, mine: Item, theirs: Item) -> None:
        self._partner[mine] = theirs
        self._taken.add(theirs)
        for name in mine.own:
            token, other = mine.cells[name], theirs.cells[name]
            if name in theirs.own and token not in self._names and other not in self._names:
                self._renaming[token], self._names[token], self._names[other] = other, token, token

    def _disagreements(self, mine: Item, theirs: Item, *, final: bool = False) -> list[str]:
        return [
            name
            for name in mine.cells
            if not mine.agrees(theirs, name, None if name in mine.own and not final else self._renaming)
        ]

    def pairs(self) -> Iterator[Pair]:
        for mine in self._wanted:
            if theirs := self._partner.get(mine):
                yield mine.change, theirs.change, self._disagreements(mine, theirs, final=True)
            else:
                yield mine.change, None, []
        yield from ((None, theirs.change, []) for theirs in self._found if theirs not in self._taken)

    @cached_property
    def differences(self) -> list[Difference]:
        return list(islice(self._differences(), MOST_DIFFERENCES + 1))

    def _differences(self) -> Iterator[Difference]:
        for mine in self._wanted:
            if theirs := self._partner.get(mine):
                for name in self._disagreements(mine, theirs, final=True):
                    yield self._of_cell(mine, theirs.change, name)
            else:
                yield from _of_row("missing", mine.change)
        for theirs in self._found:
            if theirs not in self._taken:
                yield from _of_row("extra", theirs.change)

    def _of_cell(self, mine: Item, made: Change, name: str) -> Difference:
        table, due = made.table, mine.change
        assert due.after is not None and made.after is not None
        expected, pattern = shown_cell(table, name, due.after[name], made.after[name]), due.patterns.get(name)
        if pattern and not pattern.is_fixed:
            expected = pattern.shown(self._renaming)[:LONGEST_SHOWN]
        elif isinstance(token := mine.cells[name], Token):
            renamed = self._renaming.get(token)
            about = "(a new value)" if due.before and name in mine.own else f"(a new row of {token.origin[0]})"
            expected = shown_cell(table, name, renamed.value) if renamed else about
        return Difference(
            kind="missing" if name not in made.written() else "wrong" if name in due.written() else "extra",
            change=made.kind,
            table=table.name,
            key=made.key,
            column=name,
            actual=shown_cell(table, name, made.after[name], due.after[name]),
            expected=expected,
        )


def _of_row(kind: Literal["missing", "extra"], change: Change) -> Iterator[Difference]:
    table = change.table
    about: dict[str, Any] = {"kind": kind, "change": change.kind, "table": table.name, "key": change.key}
    before, after = change.before, change.after
    for name in change.written() if before and after else [None]:
        if name and before and after:
            old, new = (shown_cell(table, name, a[name], b[name]) for a, b in ((before, after), (after, before)))
        else:
            old, new = (None if row is None else shown_row(table, row) for row in (before, after))
        actual, expected = (old, new) if kind == "missing" else (new, old)
        yield Difference(**about, column=name, actual=actual, expected=expected)
