"""Changes in the form in which they are compared: cells by meaning, and new generated keys as nameless tokens."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from thinkingbox.diff.changes import Change, meaning
from thinkingbox.diff.matchers import Matcher
from thinkingbox.diff.patterns import Quote, Renaming, Scene, Token
from thinkingbox.diff.pieces import key_text, pieces_of, text_of
from thinkingbox.diff.schema import Place, Schema, origin_of
from thinkingbox.diff.values import comparable

Keys = Collection[tuple[Place, Any]]


@dataclass(frozen=True)
class FreeKeys:
    """The new keys that may have other values on the two sides."""

    places: Collection[Place] = ()
    but: Keys = ()
    """Those that the expectation states."""
    issued: Collection[tuple[str, Any, str]] = ()
    """The cells, by table, key and column, in which a row that was there gets a new token."""


def key_of(change: Change) -> Any:
    return meaning(change.table, change.before or {}, change.table.key)


@dataclass(eq=False)
class Item:
    change: Change
    before: tuple[Any, ...] | None
    cells: dict[str, Any]
    """What the row holds afterwards: comparable values, tokens and matchers."""
    own: list[str]
    """The columns in which its tokens were made, as against referred to, or refer to rows that are ignored."""
    scene: Scene
    loose: Collection[str] = ()
    """The columns in which some expected row of the table has a matcher, or a pattern that is not a token's."""
    tested: Collection[str] = ()
    """Those, and the columns in which a token has a pattern."""

    @property
    def group(self) -> tuple[Any, ...]:
        """Only items of one group can be the same change."""
        return self.change.table.name, self.change.kind, self.before

    @property
    def tokens(self) -> list[Token]:
        return [cell for cell in self.cells.values() if isinstance(cell, Token)]

    @cached_property
    def quoted(self) -> list[Token]:
        slots = (slot for pattern in self.change.patterns.values() for slot in pattern.slots)
        labelled = (
            cell.keys[label] for cell in self.cells.values() if isinstance(cell, Matcher) for label in cell.labels
        )
        return [*(token for slot in slots if isinstance(slot, Quote) for token in slot.tokens), *labelled]

    def signature(self, names: Mapping[Token, Any]) -> tuple[Any, ...]:
        """Equal for items that can be the same change, given what their tokens are called."""
        cells = (cell for column, cell in self.cells.items() if column not in self.loose)
        return self.group, *(
            (Token, cell.origin, names.get(cell)) if isinstance(cell, Token) else cell for cell in cells
        )

    def agrees(self, actual: "Item", name: str, renaming: Renaming | None) -> bool:
        """With no renaming, any two tokens agree."""
        assert actual.change.after is not None
        mine, theirs, cell = self.cells[name], actual.cells[name], actual.change.after[name]
        column, scene = self.change.table.columns[name], actual.scene
        if isinstance(mine, Matcher) and isinstance(cell, Matcher):
            # Another run of the expectation, which has the same matchers.
            return bool(mine.written() == cell.written())
        if isinstance(mine, Matcher):
            is_written = name in actual.change.written()
            meanings = [cell, scene.clock.settled(cell, column)] if scene.clock and is_written else [cell]
            return (is_written or not mine.must_write) and any(
                mine.accepts(each, column.kind, scene, renaming) for each in meanings
            )
        pattern = self.change.patterns.get(name)
        if pattern and pattern.must_write and name not in actual.change.written():
            return False
        if pattern and not (pattern.is_fixed and mine == theirs) and not pattern.accepts(cell, column, scene, renaming):
            return False
        if isinstance(mine, Token):
            return isinstance(theirs, Token) if renaming is None else renaming.get(mine) == theirs
        return bool(pattern or mine == theirs)


def items_of(
    schema: Schema,
    expected: Sequence[Change],
    actual: Sequence[Change],
    free: FreeKeys,
    unseen: tuple[Keys, Keys],
    scene: Scene,
) -> tuple[list[Item], list[Item]]:
    """`unseen` is each side's new keys in ignored tables."""
    wanted, found = (
        _items(schema, expected, free, unseen[0], 0, Scene()),
        _items(schema, actual, free, unseen[1], 1, scene),
    )
    scene = replace(scene, keys={key_text(token.value) for item in found for token in item.tokens})
    kinds: dict[Place, set[str]] = defaultdict(set)
    for item in wanted:
        for name, cell in item.cells.items():
            if (pattern := item.change.patterns.get(name)) or isinstance(cell, Matcher):
                kind = "token" if isinstance(cell, Token) else "fixed" if pattern and pattern.is_fixed else "loose"
                kinds[item.change.table.name, name].add(kind)
    loose: dict[str, set[str]] = defaultdict(set)
    tested: dict[str, set[str]] = defaultdict(set)
    for (table, name), among in kinds.items():
        mine, theirs = (
            Counter(i.cells.get(name) for i in side if i.change.table.name == table) for side in (wanted, found)
        )
        # Where the agent wrote the reference's very values, they pair rows as any others do.
        if among != {"fixed"} or mine != theirs:
            tested[table].add(name)
            loose[table] |= {name} if among != {"token"} else set()
    for item in [*wanted, *found]:
        item.loose, item.tested, item.scene = loose[item.change.table.name], tested[item.change.table.name], scene
    return wanted, found


def _items(
    schema: Schema, changes: Sequence[Change], free: FreeKeys, unseen: Keys, side: int, scene: Scene
) -> list[Item]:
    items, made = [], set(unseen)
    for change in changes:
        table, after = change.table, change.after or {}
        cells = {}
        for name, cell in (change.settled(scene.clock) if scene.clock else after).items():
            # A key that is a time still tells rows apart.
            cell = (
                after[name]
                if cell is not after[name] and origin_of(schema, (table.name, name)) in free.places
                else cell
            )
            cells[name] = cell if isinstance(cell, Matcher) else comparable(cell, table.columns[name].kind)
        issued = change.written() if free.issued and change.kind == "update" else ()
        own = [
            name
            for name, cell in cells.items()
            if change.before is None or (name in issued and (table.name, key_of(change), name) in free.issued)
            if (table.name, name) in free.places and cell is not None
            if not isinstance(cell, Matcher) and ((table.name, name), cell) not in free.but
        ]
        made |= {((table.name, name), cells[name]) for name in own}
        before = None if change.before is None else meaning(table, change.before, change.before)
        items.append(Item(change, before, cells, own, scene))
    for item in items if made else ():
        table, written = item.change.table, item.change.written()
        for name in [*item.own, *(each for each in table.links if each in written)]:
            if (origin := origin_of(schema, (table.name, name)), item.cells[name]) in made:
                if (origin, item.cells[name]) in unseen:
                    item.own.append(name)
                item.cells[name] = Token(side, origin, item.cells[name])
    return items


class Quoters:
    """Finds the agent's rows that quote a key, among many that look alike."""

    def __init__(self, found: Sequence[Item]) -> None:
        self._found = found

    @cached_property
    def _by_word(self) -> dict[tuple[str, str], list[Item]]:
        index = defaultdict(list)
        for item in self._found:
            table, after = item.change.table, item.change.after or {}
            texts = (text_of(after[name], table.columns[name].kind)[1] for name in item.tested if name in after)
            for word in {word for text in texts for word in _words(text)}:
                index[table.name, word].append(item)
        return index

    def like(self, item: Item, renaming: Renaming) -> list[Item] | None:
        """All that could be this expected row. None if it quotes no key that has been renamed."""
        quotes = (slot for each in item.change.patterns.values() for slot in each.slots if isinstance(slot, Quote))
        keys = [
            renaming[q.tokens[0]].value for q in quotes if q.is_certain and not q.tokens[1:] and q.tokens[0] in renaming
        ]
        words = (word for key in keys for word in _words(key.hex() if isinstance(key, bytes) else str(key)))
        return min((self._by_word.get((item.change.table.name, word), []) for word in words), key=len, default=None)


def _words(text: str) -> set[str]:
    """Those of a key are among those of any text that quotes it, whatever its padding, case or affixes."""
    whole = {key_text(piece) for piece in pieces_of(text) if piece[-1].isalnum()}
    return whole | {key_text(digits) for each in whole if len(each) < 32 for digits in re.findall(r"\d+", each)}


def colours(items: Sequence[Item]) -> dict[Token, int]:
    """Tokens of different colours cannot stand for each other, because the rows around them differ."""
    colour: dict[Token, int] = {token: 0 for item in items for token in item.tokens}
    kinds = 0
    # A long chain of like rows would need as many rounds as it has rows; the search does not need them all.
    for _ in range(8):
        uses: dict[Token, Counter[Any]] = {token: Counter() for token in colour}
        for item in items:
            signature = item.signature(colour)
            for name, cell in item.cells.items():
                if isinstance(cell, Token) and name not in item.loose:
                    uses[cell][signature, name] += 1
        palette: dict[Any, int] = {}
        colour = {t: palette.setdefault((t.origin, frozenset(used.items())), len(palette)) for t, used in uses.items()}
        if len(palette) == kinds:
            break
        kinds = len(palette)
    return colour
