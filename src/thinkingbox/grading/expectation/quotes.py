"""Where new keys are quoted: in text, in JSON, or in a column that has no foreign key."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

from thinkingbox.diff.changes import Change
from thinkingbox.diff.matchers import Matcher
from thinkingbox.diff.patterns import Quote, Token
from thinkingbox.diff.pieces import key_text, pieces_of
from thinkingbox.diff.schema import Place, origin_of
from thinkingbox.diff.values import comparable
from thinkingbox.grading.expectation.alignment import Versions
from thinkingbox.grading.expectation.keys import NewKeys
from thinkingbox.grading.expectation.names import is_a_measure, is_an_id, is_named_for
from thinkingbox.grading.expectation.reference import Reference

_LONGEST_COMMON_NUMBER = 5


class Quotes:
    def __init__(self, reference: Reference, rows: Sequence[Versions], keys: NewKeys, spelt_out: str) -> None:
        self._reference, self._rows, self._keys, self._spelt_out = reference, rows, keys, spelt_out
        self._by_versions: dict[tuple[str, ...], list[Token]] = defaultdict(list)
        self._by_first: dict[str, list[Token]] = defaultdict(list)
        for token, texts in keys.versions.items():
            self._by_versions[tuple(map(key_text, texts))].append(token)
            self._by_first[key_text(texts[0])].append(token)
        self._texts = {text for texts in self._by_versions for text in texts}
        sizes = {len(pieces_of(text)) for texts in keys.versions.values() for text in texts}
        self._sizes = sorted(sizes - {1}, reverse=True)
        self._could_refer: dict[tuple[Place, Place], bool] = {}

    def pieces(self, text: str, *, is_a_key: bool) -> list[str]:
        """With each key as one piece, unless it is all of a cell that `is_a_key`."""
        pieces, joined, at = pieces_of(text), [], 0
        sizes = [size for size in self._sizes if size <= len(pieces)]
        # Short of a last dash, the cell would still read as its own key.
        own = key_text(text) if is_a_key else None
        while sizes and at < len(pieces):
            spans = ((n, key_text("".join(pieces[at : at + n]))) for n in sizes)
            size = next((n for n, key in spans if key in self._texts and key != own), 1)
            joined.append("".join(pieces[at : at + size]))
            at += size
        return joined or pieces

    def moved(self, texts: Sequence[str], own: Token | None) -> Quote | None:
        """A piece that changed from run to run as a key did."""
        tokens = [each for each in self._by_versions.get(tuple(map(key_text, texts)), ()) if each != own]
        return Quote(texts[0], tuple(tokens)) if tokens else None

    def steady(self, text: str, change: Change, name: str, before: str | None) -> Quote | None:
        """A piece that stayed the same quotes a key only if that stayed too, or if the expectation spells it out.

        `before` is the text that precedes it, and None if it is the whole cell.
        """
        table = change.table
        tokens = [
            token
            for token in self._by_first.get(key_text(text), ())
            if len(set(self._keys.versions[token])) == 1 or key_text(text) in self._spelt
            if token.origin != (table.name, name) or before is not None
        ]
        place = table.name, name
        if not tokens or table.columns[name].is_plain:
            return None
        if name in table.links:
            named = [each for each in tokens if each.origin == origin_of(self._reference.schema, place)]
            return Quote(text, tuple(named)) if named else None
        if not text.isdecimal() or len(text) > _LONGEST_COMMON_NUMBER:
            return Quote(text, tuple(tokens))
        if before is None and table.columns[name].kind not in ("integer", "text", "other"):
            return None
        lead = name if before is None else before[-40:]
        if named := [each for each in tokens if is_named_for(lead, each.origin[0])]:
            # "Order 2 pizzas" reads like a quotation, and so counts as one only if a tool or trigger wrote it.
            is_given = before is not None and f"{lead[-8:]}{text}" in self._spelt_out
            return Quote(text, tuple(named), is_certain=not is_given)
        if before is not None:
            return Quote(text, tuple(tokens), is_certain=False) if re.search(r"(#|/|\bid\W*)$", lead) else None
        if is_a_measure(name) or any(is_named_for(name, t) for t in self._reference.schema):
            return None
        # A reference to any of several tables has the table's name beside it.
        beside = [
            cell for cell in (change.after or {}).values() if isinstance(cell, str) and cell.replace("_", "").isalpha()
        ]
        kinds = {each for each in self._reference.schema for cell in beside if is_named_for(cell, each)}
        if kinds and is_an_id(name):
            named = [each for each in tokens if each.origin[0] in kinds]
            return Quote(text, tuple(named)) if named else None
        mine = {((table.name, key), comparable((change.after or {}).get(key), "other")) for key in table.key}
        others = [
            t
            for t in tokens
            if (t.origin, t.value) not in mine and (is_an_id(name) or self._may_refer(place, t.origin))
        ]
        return Quote(text, tuple(others), is_certain=False) if others and table.key != (name,) else None

    @cached_property
    def _spelt(self) -> set[str]:
        return set(map(key_text, self.pieces(self._spelt_out, is_a_key=False)))

    def _may_refer(self, place: Place, origin: Place) -> bool:
        """Whether every value of the column, old and new, is a key of that table."""
        if (place, origin) not in self._could_refer:
            values, keys = (
                self._written(each) | {str(cell) for cell in self._reference.seed(each) if cell is not None}
                for each in (place, origin)
            )
            self._could_refer[place, origin] = values <= keys
        return self._could_refer[place, origin]

    def _written(self, place: Place) -> set[str]:
        cells = (row[0].after.get(place[1]) for row in self._rows if row[0].table.name == place[0] and row[0].after)
        return {str(cell) for cell in cells if cell is not None and not isinstance(cell, Matcher)}
