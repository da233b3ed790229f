"""The proposal for a whole outcome, where several trials show what varies. It describes the first of them."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import groupby
from typing import Any

from thinkingbox.authoring.approve.cells import Cell
from thinkingbox.authoring.approve.secrets import Secrets, holds_a_secret
from thinkingbox.authoring.approve.texts import Key, Text, Texts, is_drawn, is_prose, may_be_drawn
from thinkingbox.authoring.approve.times import Calendar, Context, followed
from thinkingbox.core.jsonio import Json, dumps
from thinkingbox.diff.changes import Change
from thinkingbox.diff.clock import TIME
from thinkingbox.diff.dates import days_in
from thinkingbox.diff.matchers import FROM_NOW, Matcher, changed, labels_in, nonempty, one_of, test_of, text
from thinkingbox.diff.pieces import key_text
from thinkingbox.diff.schema import Place, Schema, origin_of, parents_first
from thinkingbox.diff.values import comparable, loaded, plain
from thinkingbox.grading.expectation.alignment import Versions
from thinkingbox.grading.expectation.approved import matcher_for
from thinkingbox.grading.expectation.expect import Declared
from thinkingbox.grading.expectation.proposals import Proposal, Source, given_in, is_random
from thinkingbox.grading.expectation.reference import Run

_ALWAYS_EMPTY = {("@files", "mode"), ("@mail", "cc"), ("@mail", "bcc")}
_MORE_THAN_A_TOKEN = re.compile(rf"{TIME}|[{{\[]|://|\w/[a-z]+/|\.\w{{2,4}}$")
_CODE = re.compile(r"(?i)(code|sku|number|(?<![a-z])no|ref(erence)?|slug|serial|isbn|zip|plate|flight|model)$")
_UNSEEN = "(a new row of an ignored table)"


@dataclass
class Known:
    """Of the task, besides what its trials changed."""

    schema: Schema
    seed: Callable[[Place], Collection[Any]]
    match: Mapping[str, Json]
    calendar: Calendar
    secrets: Secrets

    @cached_property
    def keys(self) -> set[str]:
        """The seed's, apart from integers; and its other codes, such as a flight's."""
        places = (
            (table.name, name)
            for table in self.schema.values()
            for name, column in table.columns.items()
            if table.name[0] != "@" and column.kind != "integer" and (table.key == (name,) or _CODE.search(name))
        )
        return {key_text(cell) for place in places for cell in self.seed(place)}


@dataclass
class Evidence:
    runs: Sequence[Run]
    rows: Sequence[Versions]
    has_moved: bool
    """In one of the runs, the counters were moved."""
    is_noise: bool
    """The agent made the same calls in each, and had no other way in."""


class Description(Proposal):
    def __init__(self, known: Known, seen: Evidence, kinds: Sequence[str]) -> None:
        """The changes come in the order of their `kinds`."""
        self.notes: dict[tuple[str, str], Texts] = {}
        """By column and reason, where more is accepted than was seen; and the wordings, if they are of interest."""
        self.disputes: list[tuple[str, Texts]] = []
        """Where the trials did different things: a column, and what each had there."""
        self._known, self._seen = known, seen
        self._versions = {id(row[0]): row for row in seen.rows}
        names = sorted({row[0].table.name for row in seen.rows}, key=lambda name: (name[0] == "@", name))
        tables = parents_first(known.schema, names)

        def place(made: Change) -> tuple[Any, ...]:
            table = tables.index(made.table.name)
            return kinds.index(made.kind), table if made.after else -table, self._rank(made)

        self._made = sorted((row[0] for row in seen.rows), key=place)
        # Rows that look alike follow their parents.
        rows = (made for made in self._made if made.after and len(made.table.key) == 1)
        at = {(made.table.name, (made.after or {}).get(made.table.key[0])): n for n, made in enumerate(rows)}

        def parents(made: Change) -> list[int]:
            return [at.get((to, (made.after or {}).get(name)), -1) for name, (to, _) in made.table.links.items()]

        self._made.sort(key=lambda made: (*place(made), parents(made)))
        super().__init__(known.schema, [], [(None, made, []) for made in self._made], seen.runs[0].clock)
        self._keys = [(source, self._key(source)) for sources in self._sources.values() for source in sources]
        self._echoes = sorted(self._free_texts(), key=lambda texts: sum(map(len, texts)))

    def whole(self, exact: Collection[str] = ()) -> list[Declared]:
        """In the `exact` columns a NULL is not left to the default, and no number can be taken for a new key."""
        self._changes = list(map(self._empty, self._made))
        self._numbers = {id(made): number for number, made in enumerate(self._made)}
        filled = list(zip(self._made, map(given_in, self._changes), strict=True))
        for made, given in filled:
            for name in () if made.table.is_view else self._written(made):
                if name not in given and not self._is_left_out(made, name, exact):
                    value = self._described(made, name)
                    given.setdefault(name, self._exactly(value) if f"{made.table.name}.{name}" in exact else value)
        for made, given in filled:
            ordered = {name: given.pop(name) for name in made.table.columns if name in given}
            given |= ordered
        views = sorted({made.table.name for made in self._made if made.table.is_view})
        changes = [each for each in self.changes() if each.table not in views and each.set != {}]
        return [*_merged(changes), *(Declared(refresh=name) for name in views)]

    def _exactly(self, value: Any) -> Any:
        if not (labels_in(value) or Matcher.parse(value)) and self._sources.keys() & re.findall(r"\d+", str(value)):
            return text(value) if isinstance(value, str) else one_of(value)
        return value

    def _cells(self, made: Change, name: str) -> list[Any]:
        return [(each.after or {})[name] for each in self._versions[id(made)]]

    def _written(self, made: Change) -> list[str]:
        names = {name for each in self._versions[id(made)] for name in each.written()}
        return [name for name in made.after or () if name in names]

    def _is_steady(self, made: Change, name: str) -> bool:
        return len({comparable(cell, made.table.columns[name].kind) for cell in self._cells(made, name)}) == 1

    def _rank(self, made: Change) -> list[Any]:
        """An order that is the same whichever order the agent chose, and on any day."""
        if row := made.before:
            return [(len(str(row.get(name))), str(row.get(name))) for name in made.table.key or row]
        cells = {name: str(cell) for name, cell in (made.after or {}).items() if not made.table.columns[name].generated}
        steady = [cell if self._is_steady(made, name) else "" for name, cell in cells.items()]
        return [*steady, *(re.sub(r"[\w-]*\d[\w-]*", "", cell) for cell in cells.values())]

    def _empty(self, made: Change) -> Declared:
        """A row whose key is a secret is chosen by its other columns."""
        table = made.table
        if made.before is None:
            return Declared(insert=table.name, values={})
        row = {
            name: cell if isinstance(cell, str) else plain(loaded(cell, table.columns[name].kind))
            for name, cell in made.before.items()
            if not holds_a_secret(name, cell, table.name) and not self._known.secrets.spans_in(str(cell))
        }
        is_keyed = table.key and row.keys() >= set(table.key)
        where = {name: row[name] for name in (table.key if is_keyed else row) if table.columns[name].kind != "json"}
        return (
            Declared(update=table.name, where=where, set={}) if made.after else Declared(delete=table.name, where=where)
        )

    def _is_left_out(self, made: Change, name: str, exact: Collection[str]) -> bool:
        place = made.table.name, name
        if made.table.columns[name].computed or made.before:
            return made.table.columns[name].computed
        if all(cell is None for cell in self._cells(made, name)):
            return place in _ALWAYS_EMPTY or not (".".join(place) in exact or made.table.name.startswith("@"))
        return self._is_generated(made, name)

    def _is_generated(self, made: Change, name: str) -> bool:
        """A key that stayed although its counter was moved is one that somebody chose."""
        table, column = made.table, made.table.columns[name]
        is_chosen = column.is_plain or (self._seen.has_moved and self._is_steady(made, name))
        return table.key == (name,) and column.generated and not (made.before or name in table.links or is_chosen)

    def _is_a_token(self, made: Change, name: str) -> bool:
        table, texts = made.table, [str(plain(cell)) for cell in self._cells(made, name)]
        if name in table.links or table.name.startswith("@") or (made.before and not table.key):
            return False
        if _MORE_THAN_A_TOKEN.search(texts[0]) or (texts[0].isdecimal() and len(texts[0]) < 4):
            return False
        if type(self._cells(made, name)[0]) is int and not may_be_drawn(name):
            return False
        return is_drawn(texts) and not self._is_a_choice(texts) if len(texts) > 2 else self._is_made_up(texts[0])

    def _is_a_choice(self, texts: Texts) -> bool:
        """They were there to choose from, or the agent gave them to a tool and they are not plainly random."""
        if not any(map(is_random, texts)) and all(map(_was_given, texts, self._seen.runs)):
            return True
        return all(each in self._known.calendar.words or key_text(each) in self._known.keys for each in texts)

    def _new_values(self) -> Iterator[Source]:
        for made in self._made:
            for name in self._written(made):
                if self._is_generated(made, name) or self._is_a_token(made, name):
                    yield made, name

    def _is_made_up(self, value: Any) -> bool:
        return isinstance(value, str) and is_random(value) and value not in self._known.calendar.words

    def _key(self, source: Source) -> Key:
        versions = [cell.hex() if isinstance(cell, bytes) else str(cell) for cell in self._cells(*source)]
        return Key(source[0].table.name, versions, partial(self._label, [source]), len(set(versions)) > 1)

    def _free_texts(self) -> Iterator[Texts]:
        for made in self._made:
            for name in self._written(made):
                texts = self._cells(made, name)
                if all(isinstance(each, str) and each.strip() for each in texts):
                    is_telling = len(set(texts)) > 1 or " " in texts[0]
                    if is_prose(texts) or (is_telling and matcher_for(self._known.match, made.table.name, name)):
                        yield texts

    def _described(self, made: Change, name: str) -> Any:
        if matcher := matcher_for(self._known.match, made.table.name, name):
            return matcher
        if name in made.table.links:
            return self._link(made, name)
        by_name = None if self._seen.has_moved else lambda value, called: self._scalar(value, made, called)
        cell = Cell(made.table, name, self._text(made, name), self._known.calendar.today, by_name)
        return cell.described(self._cells(made, name), (made.before or {}).get(name))

    def _link(self, made: Change, name: str) -> Any:
        origin, kind = origin_of(self._schema, (made.table.name, name)), made.table.columns[name].kind
        cells = self._cells(made, name)
        parents = [key for (row, own), key in self._keys if (row.table.name, own) == origin]

        def meant(at: int) -> int | str:
            if (origin, comparable(cells[at], kind)) in self._seen.runs[at].unseen:
                return _UNSEEN
            found = (n for n, key in enumerate(parents) if key_text(key.versions[at]) == key_text(cells[at]))
            return next(found, repr(cells[at]))

        first, *others = meanings = list(map(meant, range(len(cells))))
        if any(each != first for each in others):
            self.disputes.append((f"{made.table.name}.{name}", list(map(str, meanings))))
        if isinstance(first, int):
            return parents[first].label()
        is_hidden = first == _UNSEEN or holds_a_secret(origin[1], cells[0], origin[0])
        return (changed() if made.before else nonempty()) if is_hidden else plain(loaded(cells[0], kind))

    def _text(self, made: Change, name: str) -> Text:
        place, known = f"{made.table.name}.{name}", self._known
        old = (made.before or {}).get(name)
        context = Context(place, made.table.columns[name].stamped, old, partial(self._nearby, made))

        def note(reason: str, wordings: Texts) -> None:
            self.notes[place, reason] = wordings

        def dispute(texts: Texts) -> None:
            self.disputes.append((place, texts))

        def time(texts: Texts) -> Json | None:
            found = followed(texts, [run.clock for run in self._seen.runs], known.calendar, context)
            if found and test_of(found) != FROM_NOW:
                note("shows the present, of which only the shape is kept", ())
            elif found and len(set(texts)) == 1 and (found[FROM_NOW] or days_in(texts[0], known.calendar.today.year)):
                note(f"taken to count from the day of the trial, though it was {texts[0]} each time", ())
            return found

        keys = [key for source, key in self._keys if self._may_quote(made, name, source, key)]
        words, is_noise = known.calendar.words, self._seen.is_noise
        return Text(keys, self._echoes, known.secrets, words, is_noise, self._is_a_choice, time, note, dispute)

    def _may_quote(self, made: Change, name: str, source: Source, key: Key) -> bool:
        """A token is made in the first cell that has it, and no cell can be declared as its own row's generated key."""
        if key_text((made.after or {})[name]) != (value := key_text(key.versions[0])):
            return True
        if source[0] is made and made.table.columns[source[1]].generated:
            return False
        row, column = self._sources[value][0]
        return not (row is made and column == name)

    def _nearby(self, made: Change) -> Iterator[Any]:
        """What the changed rows held before, and the dates in the tables that this one refers to."""
        yield from (cell for each in self._made for cell in (each.before or {}).values())
        for table in {parent for parent, _ in made.table.links.values()} & self._schema.keys():
            for name, each in self._schema[table].columns.items():
                if each.kind in ("date", "timestamp"):
                    yield from self._known.seed((table, name))


def _was_given(value: str, run: Run) -> bool:
    """In a call's arguments, before any write had returned it."""
    for call in run.calls:
        if value in dumps(call.arguments).decode():
            return True
        if call.result.wrote is not False and value in call.result.text:
            break
    return False


def _merged(changes: Sequence[Declared]) -> list[Declared]:
    """Like changes to rows of one table become one, with a list of keys."""

    def likeness(change: Declared) -> object:
        is_simple = len(change.where or ()) == 1 and not labels_in(change.set)
        return (change.update, change.delete, change.set, *(change.where or ())) if is_simple else id(change)

    merged = []
    for _, run in groupby(changes, likeness):
        first, *others = like = list(run)
        if others:
            first.where = {name: [(each.where or {})[name] for each in like] for name in first.where or ()}
        merged.append(first)
    return merged
