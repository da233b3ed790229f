"""What to expect of one cell, given what each trial wrote in it."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any

from thinkingbox.authoring.approve.secrets import holds_a_secret, is_asked_for
from thinkingbox.authoring.approve.texts import RANDOM, SECRET, Text, Texts, is_drawn, may_be_drawn
from thinkingbox.core.jsonio import Json, dumps
from thinkingbox.diff.matchers import FROM_NOW, TEXT, Matcher, anything, changed, contains, label_of, nonempty, test_of
from thinkingbox.diff.patterns import Scene
from thinkingbox.diff.schema import Table
from thinkingbox.diff.values import loaded, plain

_LONGEST_BLOB, _LONGEST_HTML = 64, 1000
_OWN_DOLLAR = re.compile(r'"\$\w+"\s*:')


@dataclass
class Cell:
    table: Table
    column: str
    text: Text
    today: date
    by_name: Callable[[Any, str], Any] | None
    """The label for a number that is named like a new key. None if an experiment has shown which numbers are."""

    def described(self, cells: Sequence[Any], old: Any) -> Any:
        found, kind = self._whole(cells), self.table.columns[self.column].kind
        matcher = Matcher.parse(found) if test_of(found) in ("$regex", "$nonempty", TEXT) else None
        is_met = matcher and not matcher.labels and matcher.accepts(old, kind, Scene())
        return changed(None if found == nonempty() else found) if is_met else found

    def _whole(self, cells: Sequence[Any]) -> Any:
        column, first = self.table.columns[self.column], cells[0]
        if (self.table.name, self.column) == ("@mail", "html") and len(str(first)) > _LONGEST_HTML:
            return self._page(list(map(str, cells)))
        if isinstance(first, bytes) and (len(first) > _LONGEST_BLOB or len(set(cells)) > 1):
            self.text.note("binary, so any will do", ())
            return nonempty()
        if isinstance(first, bytes) and column.kind != "blob":
            return {TEXT: [plain(first)]}
        is_json = column.kind == "json" or column.json_text or all(str(each)[:1] in ("{", "[") for each in cells)
        # A document's own `$` members would read as matchers, and a time has to show whether it has a zone.
        if isinstance(first, str) and (_OWN_DOLLAR.search(first) if is_json else column.kind in ("timestamp", "date")):
            return self._value(cells, self.column)
        values = [plain(loaded(each, "json" if is_json else column.kind)) for each in cells]
        found = self._value(values, self.column)
        return first if is_json and found == values[0] and not isinstance(found, dict | list) else found

    def _page(self, pages: Texts) -> Json:
        """The mail's `body` has its words. What is left to ask is that its links hold the right tokens."""
        self.text.note("long, so only the body's words are kept", ())
        keys = (key for key in self.text.keys if len(key.versions[0]) > 7)
        labels = [label for key in keys if all(map(str.__contains__, pages, key.versions)) and (label := key.label())]
        return contains(*labels) if labels else nonempty()

    def _value(self, values: Sequence[Any], name: str) -> Any:
        """`name` is the column's, or that of a member of the JSON in it."""
        first, text = values[0], self.text
        if isinstance(first, dict) and all(isinstance(each, dict) and each.keys() == first.keys() for each in values):
            return {key: self._value([each[key] for each in values], key) for key in sorted(first)}
        if isinstance(first, list) and all(isinstance(each, list) and len(each) == len(first) for each in values):
            return [self._value(each, name) for each in zip(*values, strict=True)]
        if all(isinstance(each, str) for each in values):
            return self._explained(values, name) or text.whole(values)
        if all(type(each) in (int, float) for each in values) and (found := self._number(values, name)):
            return found
        if all(each == first for each in values):
            return first
        if text.is_noise:
            text.note(RANDOM, ())
            return anything() if any(each in (None, "", [], {}) for each in values) else nonempty()
        text.dispute([dumps(each).decode() for each in values])
        return self._value(values[:1], name)

    def _explained(self, values: Sequence[Any], name: str) -> Json | None:
        """As a new key, a time or a secret."""
        first, texts = values[0], list(map(str, values))
        may_be_a_count = texts[0].isdecimal() and len(set(texts)) == 1
        if not may_be_a_count and (label := self.text.label(texts)):
            return label
        if test_of(found := self.text.followed(texts)) == FROM_NOW:
            return found
        if holds_a_secret(name, first, self.table.name) and not is_asked_for(name, first, self.text.words):
            self.text.note(SECRET, ())
            return nonempty()
        found = self.by_name(first, name) if may_be_a_count and self.by_name else None
        return found if label_of(found) else None

    def _number(self, values: Sequence[Any], name: str) -> Json | None:
        if found := self._explained(values, name):
            return found
        if name in ("year", "month", "day") and set(values) == {getattr(self.today, name)}:
            self.text.note("today's, so any will do", ())
        elif may_be_drawn(name) and is_drawn(texts := list(map(str, values))) and not self.text.is_a_choice(texts):
            self.text.note(RANDOM, ())
        else:
            return None
        return nonempty()
