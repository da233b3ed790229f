"""What an agent must leave, given what stayed and what varied between runs of the reference."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import groupby

from thinkingbox.core.errors import InputError
from thinkingbox.diff.changes import Change
from thinkingbox.diff.clock import DAY, MINUTE, TIME, Clock, read_time
from thinkingbox.diff.compare import Expected, split
from thinkingbox.diff.matchers import Matcher
from thinkingbox.diff.patterns import ANYTHING, Echo, Offset, Pattern, Shape, Slot, Time, Token, spellings
from thinkingbox.diff.pieces import NUMBER, UUID, pieces_of, text_of
from thinkingbox.diff.schema import Place, origin_of
from thinkingbox.diff.values import comparable
from thinkingbox.grading.expectation.alignment import Versions, aligned
from thinkingbox.grading.expectation.keys import NewKeys, spelt_out
from thinkingbox.grading.expectation.quotes import Quotes
from thinkingbox.grading.expectation.reference import Reference, Run

Part = str | Slot

_MAY_HOLD_A_TIME = re.compile(r"\d:\d\d|\d{7}|\d\d[-.]\d\d[-.]\d\d\b")
_SEPARATORS = ("", "?&,;:|()<>\"'", "=", "/")
"""Spaces first, and last what random text is likeliest to hold."""
_AFFIXED = re.compile(r"(\D*)(\d+)(\D*)")


def learn(
    reference: Reference, runs: Sequence[Run], moved: Run | None = None, repeated: Run | None = None
) -> Expected | None:
    """None if the runs changed different rows. From one run alone, no key is free."""
    first, freed = runs[0], {each for run in runs for each in run.freed}
    rows = aligned(runs) if len(runs) > 1 else [(change,) for change in split(first.changes, freed)]
    if rows is None:
        return None
    # There is no new key for the first call to name.
    later = replace(first, calls=first.calls[1:])
    keys = NewKeys(reference, rows, first, moved, repeated) if len(runs) > 1 else None
    cells = _Cells(reference, runs, keys, Quotes(reference, rows, keys, spelt_out(reference, later)) if keys else None)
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
        if isinstance(slot, Shape) and not slot.is_a_key and not change.table.columns[name].computed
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
        change = Change(first.table, first.before, dict(first.after), declared=first.declared)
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
        if is_token and (name in table.links or column.generated or place in self.runs[0].made_up):
            return None
        sorts, texts = zip(*(text_of((each.after or {})[name], column.kind) for each in row), strict=True)
        is_steady = len(set(texts)) == len(set(sorts)) == 1
        if is_steady and is_token:
            prefix = texts[0].rstrip("0123456789")
            return Pattern(sorts[0], [prefix, Shape(r"\d+", "a number", is_a_key=True)]) if prefix else None
        if is_steady and (first is None or value == self.reference.now):
            return None
        may_vary = (self.keys and self.keys.versions) or self._matched or _MAY_HOLD_A_TIME.search(texts[0])
        if is_steady and not may_vary:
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
        parts = [each for part in parts for each in (self._echoes(part) if isinstance(part, str) else [part])]
        if (is_any_key and not column.is_path) or all(isinstance(part, str) for part in parts):
            return None
        is_rewritten = bool(row[0].before and _shapes(parts)) and all(name in each.written() for each in row)
        return Pattern(sorts[0], parts, must_write=is_rewritten)

    @cached_property
    def _matched(self) -> list[tuple[Place, str]]:
        """A text that the expectation gives twice is not copied from one cell to the other."""
        matched = [(place, text) for place, texts in self.runs[0].matched.items() for text in texts]
        spelt = spelt_out(self.reference, self.runs[0]) if matched else ""
        return [
            (place, each) for place, text in matched if len(_whole(text).findall(spelt)) < 2 for each in spellings(text)
        ]

    def _echoes(self, text: str) -> list[Part]:
        for place, each in self._matched:
            if each in text and (found := _whole(each).search(text)):
                return [text[: found.start()], Echo(each, place), *self._echoes(text[found.end() :])]
        return [text]


def _whole(text: str) -> re.Pattern[str]:
    return re.compile(rf"(?<!\w){re.escape(text)}(?!\w)")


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
            parts = []
            self._extend(parts, cut, _SEPARATORS)
        joined = [["".join(map(str, run))] if is_text else list(run) for is_text, run in groupby(parts, _is_text)]
        return [part for run in joined for part in run]

    def _steady(self, pieces: Sequence[str]) -> list[Part]:
        whole = len(pieces) == 1
        return [self._same(piece, None if whole else pieces[max(at - 8, 0) : at]) for at, piece in enumerate(pieces)]

    def _extend(self, parts: list[Part], span: Sequence[list[str]], separators: Sequence[str]) -> None:
        """Word by word, then piece by piece, if each run has as many. Otherwise from both ends, around one shape."""
        for at, marks in enumerate(separators):
            words = [[list(word) for _, word in groupby(pieces, partial(_separates, marks))] for pieces in span]
            if len(set(map(len, words))) == 1 and len(words[0]) > 1:
                for word in zip(*words, strict=True):
                    self._extend(parts, word, separators[at + 1 :])
                return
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
        is_path = self.change.table.columns[self.name].is_path
        barred = "".join(mark for mark in "/." if is_path and mark not in "".join(texts))
        if any(not text or re.search(r"\s", text) for text in texts):
            return Shape((f"[^{barred}]" if barred else ".") + ("+" if all(texts) else "*"), "any text")
        return Shape(rf"[^\s{barred}]{{{(min(map(len, texts)) + 1) // 2},{2 * max(map(len, texts)) + 8}}}", "any word")


def _separates(marks: str, piece: str) -> bool:
    return piece.isspace() or (len(piece) == 1 and piece in marks)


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
    # Seconds may be rounded, and minutes are cut off.
    least = max(each - (c.ended - c.began) for each, c in zip(ahead, clocks, strict=True)) - step % MINUTE
    if least > (most := min(ahead) + step):
        return None
    if step == MINUTE and (whole := math.ceil(least / MINUTE) * MINUTE) < most:
        least = most = whole
    return Offset(readings[0]._replace(step=step), least, most)
