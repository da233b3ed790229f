"""What an agent's cell must hold where the reference's holds a time, a new key or something random.

A pattern is the reference's text with a slot for each such piece. The rest must be the same, letter for letter.
"""

import json
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from functools import cached_property
from typing import Any

from thinkingbox.diff.clock import DAY, MINUTE, SLACK, TIME, Clock, Reading, read_cell, read_time
from thinkingbox.diff.pieces import NUMBER, UUID, key_text, text_of
from thinkingbox.diff.schema import Column, Place


@dataclass(frozen=True)
class Token:
    """A generated value that the seed did not have. Only what refers to it matters."""

    side: int
    origin: Place
    value: Any


Renaming = Mapping[Token, Token]


@dataclass(frozen=True)
class Scene:
    """What a slot may ask about the trial."""

    clock: Clock | None = None
    is_lenient: bool = True
    """Whether a number that may or may not be a key is right if it is so in either reading, and not only in both."""
    texts: Mapping[Place, Collection[str]] = field(default_factory=dict)
    """What the agent wrote in the columns that are echoed."""
    keys: Collection[str] = ()
    """The agent's new keys, as `key_text` gives them."""


@dataclass(frozen=True)
class Time:
    """A time that was not seen to move. One side may count it from the world's clock, and the other from the real."""

    reading: Reading
    text: str
    clock: Clock

    def accepts(self, actual: Reading, trial: Clock) -> bool:
        mine, now = self.reading, trial.now.timestamp()
        is_respelt = mine.unit == "text" and mine.seconds == actual.seconds
        if is_respelt or (self.clock.is_present(mine) and trial.is_present(actual)):
            return True
        ahead, theirs_ahead = mine.seconds - now, actual.seconds - now
        meanings = [actual.seconds] if mine.is_naive else trial.meanings(actual)
        return (_is_round(ahead) and any(trial.showed(each - ahead, actual.step) for each in meanings)) or (
            _is_round(theirs_ahead) and self.clock.showed(mine.seconds - theirs_ahead, mine.step)
        )


def _is_round(seconds: float) -> bool:
    return abs(seconds - round(seconds / MINUTE) * MINUTE) < 1e-3


@dataclass(frozen=True)
class Offset:
    """A time that moved with the real clock: ahead of it by between `least` and `most` seconds."""

    reading: Reading
    least: float
    most: float

    def accepts(self, actual: Reading, trial: Clock) -> bool:
        now, step = trial.now.timestamp(), self.reading.step
        near = 0 if step == MINUTE else SLACK
        in_any_zone = not self.reading.is_naive or self.least - SLACK <= 0 <= self.most + SLACK
        for seconds in trial.meanings(actual) if in_any_zone else [actual.seconds]:
            for began, ended in (trial.spans[0], (now, now)):
                earliest, latest = began + self.least - step - near, ended + self.most + near
                past = (seconds - earliest) % DAY if actual.unit == "of day" else seconds - earliest
                if 0 < past <= latest - earliest:
                    return True
        return False


@dataclass(frozen=True)
class Quote:
    """A new key. There are several `tokens` where rows of several tables got the same one."""

    text: str
    tokens: tuple[Token, ...]
    is_certain: bool = True

    def accepts(self, actual: str, scene: Scene, renaming: Renaming | None) -> bool:
        is_same, key = actual == self.text, key_text(actual)
        if renaming is None or any(token not in renaming for token in self.tokens):
            return is_same or key in scene.keys
        readings = [key_text(renaming[token].value) == key for token in self.tokens]
        return (any if scene.is_lenient else all)(readings if self.is_certain else [*readings, is_same])


@dataclass(frozen=True)
class Shape:
    """Something that varied for no reason that was found."""

    regex: str
    about: str
    is_a_key: bool = False


@dataclass(frozen=True)
class Echo:
    """A copy of what was written in a column that has a matcher."""

    text: str
    place: Place


def spellings(text: str) -> list[str]:
    """As it is, and inside JSON."""
    return [text, text_of(json.dumps([text]), "json")[1][3:-3]]


Slot = Time | Offset | Quote | Shape | Echo


@dataclass(frozen=True, eq=False)
class Pattern:
    sort: str | None
    """As `text_of` tells them. None for any."""
    parts: Sequence[str | Slot]
    must_write: bool = False
    """What the row held before may have the right shape, and is not accepted."""

    @cached_property
    def slots(self) -> list[Slot]:
        return [part for part in self.parts if not isinstance(part, str)]

    @cached_property
    def is_fixed(self) -> bool:
        """Whether nothing in it was seen to vary."""
        return all(isinstance(slot, Time | Echo) for slot in self.slots)

    @cached_property
    def _regex(self) -> re.Pattern[str]:
        parts = (re.escape(part) if isinstance(part, str) else f"({_regex_of(part)})" for part in self.parts)
        return re.compile("".join(parts), re.DOTALL)

    def accepts(self, cell: Any, column: Column, scene: Scene, renaming: Renaming | None) -> bool:
        """With no renaming, any key will do."""
        only = self.parts[0] if len(self.parts) == 1 else None
        if isinstance(only, Time | Offset) and column.kind == "timestamp":
            reading = read_cell(cell, column)
            return bool(reading and scene.clock and only.accepts(reading, scene.clock))
        sort, text = text_of(cell, column.kind)
        found = self._regex.fullmatch(text) if self.sort in (sort, None) else None
        return found is not None and all(
            _fills(slot, piece, scene, renaming) for slot, piece in zip(self.slots, found.groups(), strict=True)
        )

    @property
    def looseness(self) -> str | None:
        """What it accepts in place of the reference's value, if that is more than another spelling or name."""
        shapes = [slot.about for slot in self.slots if isinstance(slot, Shape) and not slot.is_a_key]
        times = ["as far from the trial's time" for slot in self.slots if isinstance(slot, Offset)]
        return ", ".join(dict.fromkeys([*shapes, *times])) or None

    def shown(self, renaming: Renaming) -> str:
        return "".join(part if isinstance(part, str) else _shown(part, renaming) for part in self.parts)


ANYTHING = Pattern(None, [Shape(".*", "anything")])


def _regex_of(slot: Slot) -> str:
    match slot:
        case Time(reading) | Offset(reading):
            return TIME if isinstance(reading.unit, str) and reading.unit != "julian" else NUMBER
        case Quote(text, tokens):
            return NUMBER if isinstance(tokens[0].value, int) else UUID if re.fullmatch(UUID, text) else r"\S{1,200}?"
        case Shape(regex):
            return regex
    return ".*"


def _fills(slot: Slot, piece: str, scene: Scene, renaming: Renaming | None) -> bool:
    match slot:
        case Time() | Offset():
            if isinstance(slot, Time) and piece == slot.text:
                return True
            actual = read_time(piece)
            return bool(
                actual and actual.unit == slot.reading.unit and scene.clock and slot.accepts(actual, scene.clock)
            )
        case Quote():
            return slot.accepts(piece, scene, renaming)
        case Echo():
            return piece == slot.text or piece in scene.texts.get(slot.place, ())
    return True


def _shown(slot: Slot, renaming: Renaming) -> str:
    match slot:
        case Offset(reading, least, most):
            ahead = round((least + most) / 2)
            ahead = ahead % DAY if reading.unit == "of day" else ahead
            return f"(now {'+' if ahead > 0 else '-'} {timedelta(seconds=abs(ahead))})" if ahead else "(now)"
        case Quote(text, tokens):
            return str(renaming[tokens[0]].value) if tokens[0] in renaming and slot.is_certain else text
        case Shape(_, about):
            return f"({about})"
    return slot.text
