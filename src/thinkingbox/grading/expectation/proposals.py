"""The declared changes under which a failed trial would pass, where all that differs may be the application's doing.

That is a column which the task did not name, a time that follows the clock, a random value, or a row that records the
change. Nothing is proposed for a trial that also lacks a change, or has a wrong value where the task gave one.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import date
from typing import Any

from thinkingbox.core.jsonio import Json
from thinkingbox.diff.changes import Change
from thinkingbox.diff.clock import DAY, MINUTE, TIME, Clock, read_time
from thinkingbox.diff.compare import Pair
from thinkingbox.diff.from_now import UNITS, FromNow
from thinkingbox.diff.matchers import FROM_NOW, changed, contains, label_of, labels_in, new, nonempty, test_of
from thinkingbox.diff.pieces import UUID, key_text
from thinkingbox.diff.schema import Kind, Schema, origin_of
from thinkingbox.diff.values import loaded, plain
from thinkingbox.grading.expectation.expect import Declared
from thinkingbox.grading.expectation.names import is_an_id, is_named_for

_MOST_ROWS, _LONGEST_TEXT, _MOST_DAYS = 20, 200, 400
_WORD = rf"{UUID}|[\w-]{{8,}}"
_NOW: Json = {FROM_NOW: {}}

Source = tuple[Change, str]
"""A new row of the trial, and the column in which a key or token was made for it."""


def proposed(
    schema: Schema, declared: Sequence[Declared], pairs: Sequence[Pair], clock: Clock
) -> list[Declared] | None:
    views = {made.table.name: None for due, made, _ in pairs if made and not due and made.table.is_view}
    if views.keys() & {each.refresh for each in declared}:
        return None
    pairs = [(due, made, names) for due, made, names in pairs if not made or made.table.name not in views]
    if any(made is None for _, made, _ in pairs) or sum(bool(not due or names) for due, _, names in pairs) > _MOST_ROWS:
        return None
    proposal = Proposal(schema, declared, pairs, clock)
    return [*proposal.changes(), *(Declared(refresh=name) for name in views)] if proposal.mend() else None


class Proposal:
    def __init__(self, schema: Schema, declared: Sequence[Declared], pairs: Sequence[Pair], clock: Clock) -> None:
        self._schema, self._clock = schema, clock
        self._pairs = [(due, made, names) for due, made, names in pairs if made]
        self._changes = [each.model_copy(deep=True) for each in declared]
        self._numbers = {id(made): due.declared for due, made, _ in self._pairs if due}
        """Which of the changes each row of the trial is."""
        old = [made for _, made, _ in self._pairs if made.before]
        self._stated = key_text(plain([[each.model_dump() for each in declared], [made.key for made in old]]))
        self._old = {str(cell) for made in old for cell in (made.before or {}).values()}
        """A seed that the application builds has other tokens and times on each build, so copies are not spelt out."""
        self._sources: dict[str, list[Source]] = defaultdict(list)
        for source in sorted(self._new_values(), key=lambda each: each[0].table.key != (each[1],)):
            self._sources[key_text((source[0].after or {})[source[1]])].append(source)

    def mend(self) -> bool:
        inserted = {each.insert for each in self._changes}
        extra = [made for due, made, _ in self._pairs if due is None]
        if any(made.after is None or (made.before is None and made.table.name in inserted) for made in extra):
            return False
        for made in extra:
            self._numbers[id(made)] = len(self._changes)
            name = made.table.name
            self._changes += [
                Declared(update=name, where=made.key, set={}) if made.before else Declared(insert=name, values={})
            ]
        return all(map(self._add, extra)) and all(self._amend(made, names) for due, made, names in self._pairs if due)

    def changes(self) -> list[Declared]:
        """Each after the insert that makes its labels."""
        makers = {}
        for number, each in reversed(list(enumerate(self._changes))):
            for made, name in (source for sources in self._sources.values() for source in sources[:1]):
                if self._numbers.get(id(made)) == number and (label := label_of(given_in(each).get(name))):
                    makers[label] = number
        order: dict[int, None] = {}

        def place(number: int, seen: set[int]) -> None:
            for label in labels_in(given_in(self._changes[number])):
                if (maker := makers.get(label, number)) not in {*seen, number}:
                    place(maker, {*seen, number})
            order[number] = None

        for number in range(len(self._changes)):
            place(number, set())
        for given in map(given_in, self._changes):
            given |= {"rest": given.pop("rest")} if "rest" in given else {}
        return [self._changes[number] for number in order]

    def _add(self, made: Change) -> bool:
        """A row of history has the time or a new key in it. A row that was only touched has nothing else."""
        given, after = given_in(self._changes[self._numbers[id(made)] or 0]), made.after or {}
        for name in made.written():
            column = made.table.columns[name]
            is_left = column.computed or (column.generated and made.table.key == (name,)) or after[name] is None
            if name not in given and not (is_left and made.before is None):
                given.setdefault(name, self._described(made, name))
        if made.before:
            return all(value in (_NOW, changed()) for value in given.values())
        return _NOW in given.values() or bool(labels_in(given))

    def _amend(self, made: Change, names: Sequence[str]) -> bool:
        if (number := self._numbers[id(made)]) is None:
            return not names
        given = given_in(self._changes[number])
        like = [each for _, each, _ in self._pairs if self._numbers[id(each)] == number]
        for name in names:
            if not made.table.columns[name].computed and not self._is_a_source(made, name, given):
                value = self._described(made, name)
                if name in given and given[name] != value and not self._may_replace(made, name, given[name], value):
                    return False
                if f"{name}_" in given or any(self._described(each, name) != value for each in like):
                    return False
                given[name] = value
        return True

    def _is_a_source(self, made: Change, name: str, given: Json) -> bool:
        sources = self._sources.get(key_text((made.after or {})[name]), [])
        return bool(label_of(given.get(name))) and any(each is made and own == name for each, own in sources[:1])

    def _may_replace(self, made: Change, name: str, old: Any, value: Any) -> bool:
        """A time or a token that was copied from an earlier run."""
        if name not in made.written() or name in made.table.links or is_an_id(name) or not isinstance(old, str):
            return False
        if value == _NOW:
            return (reading := read_time(old)) is not None and reading.seconds % MINUTE != 0
        return value in (nonempty(), changed()) and len(old) >= 20 and is_random(old)

    def _new_values(self) -> Iterator[Source]:
        for _, made, _ in self._pairs:
            for name, cell in (made.after or {}).items() if made.before is None else ():
                is_generated = made.table.key == (name,) and made.table.columns[name].generated
                is_random = self._is_made_up(plain(cell)) and str(cell) not in self._old
                if name not in made.table.links and (is_generated or is_random):
                    yield made, name

    def _is_made_up(self, value: Any) -> bool:
        return isinstance(value, str) and is_random(value) and key_text(value) not in self._stated

    def _described(self, made: Change, name: str) -> Any:
        cell, table = (made.after or {})[name], made.table
        column = table.columns[name]
        sources = [each for each in self._sources.get(key_text(cell), []) if cell is not None]
        if name in table.links:
            origin = origin_of(self._schema, (table.name, name))
            parents = [(row, own) for row, own in sources if (row.table.name, own) == origin]
            return self._label(parents) or plain(loaded(cell, column.kind))
        is_json = column.kind == "json" or column.json_text or (isinstance(cell, str) and cell[:1] in ("{", "["))
        value = plain(loaded(cell, "json" if is_json else column.kind))
        if isinstance(value, dict | list):
            return self._json(value, made, name)
        if isinstance(cell, bytes) or self._is_made_up(value):
            is_own = not sources or (sources[0][0] is made and sources[0][1] == name)
            return (not is_own and self._label(sources)) or (changed() if made.before else nonempty())
        if str(cell) in self._old and (reading := read_time(str(cell))) and reading.seconds % MINUTE:
            return changed() if made.before else nonempty()
        return self._time(cell, column.kind) or self._scalar(value, made, name)

    def _json(self, value: Any, made: Change, name: str) -> Any:
        if isinstance(value, dict):
            return {key: self._json(each, made, key) for key, each in value.items()}
        if isinstance(value, list):
            return [self._json(each, made, name) for each in value]
        if self._is_made_up(value):
            return self._label(self._sources.get(key_text(value), [])) or nonempty()
        return self._time(value, "other") or self._scalar(value, made, name)

    def _scalar(self, value: Any, made: Change, name: str) -> Any:
        if str(value).isdecimal():
            others = [each for each in self._sources.get(key_text(value), []) if each[0] is not made]
            named = [each for each in others if is_named_for(name, each[0].table.name)]
            hint = f"{made.table.name} {made.after}".lower()
            hinted = [each for each in others if each[0].table.name.rpartition("_")[2].rstrip("s").lower() in hint]
            return self._label(named or (hinted if is_an_id(name) else [])) or value
        if not isinstance(value, str):
            return value
        phrases: list[Any] = []
        start = 0
        for found in re.finditer(f"{TIME}|{_WORD}", value):
            if self._is_made_up(found[0]) or self._time(found[0], "text"):
                phrases += [value[start : found.start()], self._label(self._sources.get(key_text(found[0]), []))]
                start = found.end()
        if not start and len(value) <= _LONGEST_TEXT:
            return value
        phrases = [
            each.strip()[:_LONGEST_TEXT] if isinstance(each, str) else each for each in [*phrases, value[start:]]
        ]
        phrases = [each for each in phrases if each and (isinstance(each, dict) or re.search(r"\w", each))]
        return contains(*phrases) if phrases else nonempty()

    def _label(self, sources: Sequence[Source]) -> Json | None:
        """Gives the first its label, unless the task spells its value out."""
        if not sources or (number := self._numbers.get(id(sources[0][0]))) is None:
            return None
        (made, name), given = sources[0], given_in(self._changes[number])
        if name in given and not test_of(given[name]):
            return None
        if not label_of(given.get(name)):
            stem = made.table.name.lstrip("@") if made.table.key == (name,) else name
            taken = labels_in([given_in(each) for each in self._changes])
            given[name] = new(next(each for n in range(1, 999) if (each := f"{stem}{n if n > 1 else ''}") not in taken))
        return new(str(label_of(given[name])))

    def _time(self, cell: Any, kind: Kind) -> Json | None:
        text, clock = str(cell), self._clock
        if isinstance(cell, bool) or len(text) > 70 or (len(text) > 9 and key_text(text) in self._stated):
            return None
        if re.fullmatch(r"\d{4}-\d\d-\d\d", text) and isinstance(day := loaded(text, "date"), date):
            days = (day - date(1970, 1, 1)).days - int(clock.began // DAY)
            distances = [each * DAY for each in (0, days, days - 1, days + 1) if 0 <= each <= _MOST_DAYS]
        elif reading := read_time(text):
            starts = (clock.began, clock.now.timestamp()) if reading.seconds % (5 * MINUTE) else ()
            ahead = [each - start for start in starts for each in clock.meanings(reading)]
            distances = [0, *(round(each / unit) * unit for unit in (DAY, 5 * MINUTE) for each in ahead)]
        else:
            return None
        for seconds in distances:
            unit = next(name for name, size in UNITS.items() if seconds % size == 0 and name != "weeks")
            operand = {unit: seconds // UNITS[unit]} if seconds else {}
            if abs(seconds) < 100 * 365 * DAY and FromNow.parse(operand).accepts(cell, kind, clock):
                return {FROM_NOW: operand}
        return None


def given_in(declared: Declared) -> Json:
    return next((each for each in (declared.values, declared.set) if each is not None), {})


def is_random(text: str) -> bool:
    """Whether it keeps changing between digits, capitals and small letters, as no word or serial number does."""
    if re.fullmatch(rf"{UUID}|[0-9a-f]{{20,}}", text):
        return not text.isdecimal()
    turns = len(re.findall(r"[a-z](?=[A-Z\d])|\d(?=[A-Za-z])|[A-Z](?=\d)|[A-Z]{2}(?=[a-z])", text))
    return len(text) >= 8 and turns >= max(3, len(text) / 8) and not re.search(rf"[\s@]|://|{TIME}", text)
