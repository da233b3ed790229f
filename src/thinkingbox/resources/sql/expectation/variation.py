"""What an agent must leave, given what stayed and what varied between runs of the reference."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from thinkingbox.core.errors import InputError
from thinkingbox.diff.changes import Change
from thinkingbox.diff.clock import DAY, MINUTE, TIME, Clock, read_time
from thinkingbox.diff.compare import Expected, split
from thinkingbox.diff.matchers import Matcher
from thinkingbox.diff.patterns import ANYTHING, Echo, Offset, Pattern, Shape, Slot, Time, Token
from thinkingbox.diff.pieces import NUMBER, UUID, pieces_of, text_of
from thinkingbox.diff.schema import origin_of
from thinkingbox.diff.values import comparable
from thinkingbox.resources.sql.expectation.alignment import Versions, aligned
from thinkingbox.resources.sql.expectation.keys import NewKeys, spelt_out
from thinkingbox.resources.sql.expectation.quotes import Quotes
from thinkingbox.resources.sql.expectation.reference import Reference, Run

Part = str | Slot

_MAY_HOLD_A_TIME = re.compile(r"\d:\d\d|\d{7}|\d\d[-.]\d\d[-.]\d\d\b")
_AFFIXED = re.compile(r"(\D*)(\d+)(\D*)")


def learn(reference: Reference, runs: Sequence[Run], moved: Run | None = None) -> Expected | None:
    """None if the runs changed different rows. From one run alone, no key is free."""
    first, freed = runs[0], {each for run in runs for each in run.freed}
    rows = aligned(runs) if len(runs) > 1 else [(change,) for change in split(first.changes, freed)]
    if rows is None:
        return None
    keys = NewKeys(reference, rows, first, moved) if len(runs) > 1 else None
    cells = _Cells(reference, runs, keys, Quotes(reference, rows, keys, spelt_out(reference, first)) if keys else None)
    expected = Expected(
        [cells.expected(row) for row in rows], freed=freed, unseen=first.unseen, redefined=first.redefined
    )
    return replace(expected, free=keys.free) if keys else expected


def unexplained(expected: Expected) -> list[str]:
    """The column of each piece that varied and is neither a key nor a time."""
    return [
        f"{change.table.name}.{name}"
        for change in expected.changes
        for name, pattern in change.patterns.items()
        for slot in pattern.slots
        if isinstance(slot, Shape) and not change.table.columns[name].computed
    ]


@dataclass
class _Cells:
    reference: Reference
    runs: Sequence[Run]
    keys: NewKeys | None
    quotes: Quotes | None

    def expected(self, row: Versions) -> Change:
        first, clock = row[0], self.runs[0].clock
        if first.after is None:
            return first
        change = Change(first.table, first.before, dict(first.after))
        assert change.after is not None
        for name in dict.fromkeys(name for each in row for name in each.written()):
            column, cell = first.table.columns[name], first.after[name]
            if any(isinstance((each.after or {})[name], Matcher) for each in row):
                continue
            if column.stamped and ":" not in str(cell) and not isinstance(cell, int | float):
                change.after[name] = clock.settled(cell, column)
            if pattern := self._pattern(row, name):
                change.patterns[name] = pattern
        if any(isinstance(cell, Matcher) for cell in first.after.values()):
            change.patterns |= {name: ANYTHING for name in first.after if first.table.columns[name].computed}
        return change

    def _pattern(self, row: Versions, name: str) -> Pattern | None:
        table, first = row[0].table, (row[0].after or {})[name]
        column, place = table.columns[name], (table.name, name)
        value = comparable(first, column.kind)
        token = Token(0, origin_of(self.reference.schema, place), value)
        is_token = bool(self.keys and token in self.keys.versions) or (token.origin, value) in self.runs[0].unseen
        if is_token and (name in table.links or column.generated):
            return None
        sorts, texts = zip(*(text_of((each.after or {})[name], column.kind) for each in row), strict=True)
        is_steady = len(set(texts)) == len(set(sorts)) == 1
        if is_steady and (is_token or first is None or value == self.reference.now):
            return None
        if is_steady and (echo := self._echo(sorts[0], texts[0])):
            return echo
        if is_steady and not (self.keys and self.keys.versions) and not _MAY_HOLD_A_TIME.search(texts[0]):
            return None
        if len(set(sorts)) > 1:
            return ANYTHING
        text = _Text(self, row[0], name, token if is_token else None, [run.clock for run in self.runs])
        parts = text.parts(texts, is_number=sorts[0] == "number")
        if self.runs[-1].has_other_stand_ins and _shapes(parts):
            # What follows a stand-in is the database's doing, and may be anything that the agent's value leads to.
            usual = replace(text, clocks=text.clocks[:-1]).parts(texts[:-1], is_number=sorts[0] == "number")
            if _shapes(parts) > _shapes(usual):
                return ANYTHING
        is_any_key = is_token and self.keys and self.keys.is_key(place) and all(isinstance(p, Shape) for p in parts)
        return None if is_any_key or all(isinstance(part, str) for part in parts) else Pattern(sorts[0], parts)

    def _echo(self, sort: str, text: str) -> Pattern | None:
        for place, matched in self.runs[0].matched.items():
            for each in matched:
                if each in text and (found := re.search(rf"(?<!\w){re.escape(each)}(?!\w)", text)):
                    return Pattern(sort, [text[: found.start()], Echo(each, place), text[found.end() :]])
        return None


@dataclass
class _Text:
    """One cell's text in every run."""

    cells: _Cells
    change: Change
    name: str
    own: Token | None
    clocks: Sequence[Clock]

    def parts(self, texts: Sequence[str], *, is_number: bool) -> list[Part]:
        quotes = self.cells.quotes
        cut = [
            [t] if is_number else quotes.pieces(t, is_a_key=bool(self.own)) if quotes else pieces_of(t) for t in texts
        ]
        if len(set(texts)) == 1:
            parts = self._steady(cut[0])
        else:
            words = [[list(word) for _, word in groupby(pieces, str.isspace)] for pieces in cut]
            spans = zip(*words, strict=True) if len(set(map(len, words))) == 1 else [cut]
            parts = []
            for span in spans:
                self._extend(parts, span)
        joined = [["".join(map(str, run))] if is_text else list(run) for is_text, run in groupby(parts, _is_text)]
        return [part for run in joined for part in run]

    def _steady(self, pieces: Sequence[str]) -> list[Part]:
        whole = len(pieces) == 1
        return [self._same(piece, None if whole else pieces[max(at - 8, 0) : at]) for at, piece in enumerate(pieces)]

    def _extend(self, parts: list[Part], span: Sequence[list[str]]) -> None:
        """Piece by piece if each run has as many. Otherwise from both ends, with one shape for what is between."""
        if len(set(map(len, span))) == 1:
            for texts in zip(*span, strict=True):
                parts += self._explained(texts, parts) or [self._shape(texts)]
            return
        span, tail = [list(pieces) for pieces in span], list[Part]()
        while min(map(len, span)) > 1 and (found := self._explained([pieces[0] for pieces in span], parts)):
            parts += found
            span = [pieces[1:] for pieces in span]
        while min(map(len, span)) > 1 and (found := self._explained([pieces[-1] for pieces in span], [])):
            tail[:0] = found
            span = [pieces[:-1] for pieces in span]
        parts += [self._shape(["".join(pieces) for pieces in span]), *tail]

    def _explained(self, texts: Sequence[str], earlier: Sequence[Part]) -> list[Part] | None:
        if len(set(texts)) == 1:
            return [self._same(texts[0], [part for part in earlier[-8:] if isinstance(part, str)])]
        quotes = self.cells.quotes
        if found := (quotes and quotes.moved(texts, self.own)) or _offset(texts, self.clocks):
            return [found]
        affixed = [match.groups() for text in texts if (match := _AFFIXED.fullmatch(text))]
        is_numbered = len(affixed) == len(texts) and len({(head, tail) for head, _, tail in affixed}) == 1
        if quotes and is_numbered and (quoted := quotes.moved([digits for _, digits, _ in affixed], self.own)):
            return [affixed[0][0], quoted, affixed[0][2]]
        return None

    def _same(self, piece: str, before: Sequence[str] | None) -> Part:
        quotes = self.cells.quotes
        if quotes and (
            quoted := quotes.steady(piece, self.change, self.name, None if before is None else "".join(before))
        ):
            return quoted
        reading = read_time(piece) if piece[:1].isdigit() else None
        return Time(reading, piece, self.clocks[0]) if reading and reading.unit != "of day" else piece

    def _shape(self, texts: Sequence[str]) -> Shape:
        if all(re.fullmatch(NUMBER, text) for text in texts):
            numbers = [abs(float(text)) for text in texts]
            if len(set(texts)) > 2 and "." in "".join(texts) and max(numbers) - min(numbers) < min(numbers) / 1000:
                place = f"{self.change.table.name}.{self.name}"
                raise InputError(
                    f"{place} drifts with the real clock and is not a time, so a right value cannot be told from a "
                    f'wrong one. Work it out from `world.now`, or add "{place}" to `ignore` or `match`.'
                )
            return Shape(NUMBER, "any number")
        for regex, about in ((UUID, "any UUID"), (TIME, "any time")):
            if all(re.fullmatch(regex, text) for text in texts):
                return Shape(regex, about)
        if any(not text or re.search(r"\s", text) for text in texts):
            return Shape(".+" if all(texts) else ".*", "any text")
        return Shape(rf"\S{{{(min(map(len, texts)) + 1) // 2},{2 * max(map(len, texts)) + 8}}}", "any word")


def _is_text(part: Part) -> bool:
    return isinstance(part, str)


def _shapes(parts: Sequence[Part]) -> int:
    return sum(isinstance(part, Shape) for part in parts)


def _offset(texts: Sequence[str], clocks: Sequence[Clock]) -> Offset | None:
    """If one distance from the clock explains them all."""
    readings = [reading for text in texts if (reading := read_time(text))]
    if len(readings) < len(texts) or len({each.unit for each in readings}) > 1:
        return None
    step = next((size for size in (MINUTE, 1) if all(each.seconds % size == 0 for each in readings)), 0.01)
    ahead = [reading.seconds - clock.began for reading, clock in zip(readings, clocks, strict=True)]
    if readings[0].unit == "of day":
        ahead = [(each - ahead[0] + DAY / 2) % DAY - DAY / 2 + ahead[0] % DAY for each in ahead]
    least = max(each - (clock.ended - clock.began) - step for each, clock in zip(ahead, clocks, strict=True))
    most = min(ahead) + step
    return Offset(readings[0]._replace(step=step), least, most) if least <= most else None
