"""The records that the tools showed: which ones an action concerns, and which show that it was taken before."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

from thinkingbox.core import jsonio
from thinkingbox.core.jsonio import Json
from thinkingbox.core.messages import MessageT, ToolResponse, calls_in, spoken
from thinkingbox.grading.words.actions import Action, spelt
from thinkingbox.grading.words.statements import Form
from thinkingbox.grading.words.tokens import singular, words_of

_ID = re.compile(r"([a-z]+)-0*(\d+)", re.IGNORECASE)
_LONGEST_NOTE, _LINKS_FOLLOWED = 200, 2

Id = tuple[str, str]
"""Its kind and its number, as `ord` and `7` of ORD-007."""


class Record(NamedTuple):
    under: str
    """The key that holds it, or else the tool's name."""
    fields: Json
    within: tuple[Id, ...] = ()
    """The records that hold it."""

    @property
    def id(self) -> Id | None:
        return id_of(self.fields.get("id"))

    @property
    def links(self) -> set[Id]:
        """With its own id."""
        return {*self.within, *filter(None, map(id_of, self.fields.values()))}


def id_of(value: Any) -> Id | None:
    found = _ID.fullmatch(value) if isinstance(value, str) else None
    return (found[1].casefold(), found[2]) if found else None


def records_of(changes: Iterable[Json]) -> list[Record]:
    """Each row as it was and as it is."""
    return [
        Record(each["table"], each["key"] | (each.get(side) or {})) for each in changes for side in ("before", "after")
    ]


class Records:
    def __init__(self, changes: Sequence[Json], messages: Sequence[MessageT]) -> None:
        self._changes, self._messages = changes, messages

    @cached_property
    def shown(self) -> list[Record]:
        found: list[Record] = []
        for each in self._messages:
            if isinstance(each, ToolResponse):
                result: Any = each.content
                with suppress(ValueError, RecursionError):
                    result = jsonio.loads(result)
                is_error = isinstance(result, str) or (isinstance(result, dict) and "error" in result)
                found += _records_in("" if is_error else each.name, result)
        return found

    @cached_property
    def by_id(self) -> dict[Id, list[Record]]:
        found: dict[Id, list[Record]] = {}
        for each in self.shown:
            if key := each.id:
                found.setdefault(key, []).append(each)
        return found

    def concerned(self, rows: Sequence[Record]) -> list[Record]:
        """With the records that they name, and those that these name."""
        found = list(rows)
        seen: set[Id] = set()
        for _ in range(_LINKS_FOLLOWED):
            new = {link for each in found for link in each.links} - seen
            found += [each for link in new for each in self.by_id.get(link, ())]
            seen |= new
        return found

    def earlier(self, action: Action, form: Form) -> list[Record]:
        """Those that show such an action from before the trial. For `it was`, a hint or the user's word will do."""
        signs = _signs(action, form)
        said = (each.content for each in spoken(self._messages) if each.role == "user")
        if form == "plain" and any(map(signs.told.search, said)):
            return [Record("", {})]
        return [each for each in self._old if signs.are_in(each, self._sent)]

    @cached_property
    def _old(self) -> list[Record]:
        new = {id_of(key) for each in self._changes if each["change"] == "insert" for key in each["key"].values()}
        return [each for each in self.shown if not each.id or each.id not in new]

    @cached_property
    def _sent(self) -> set[str]:
        """The agent's own words, which a tool may give back."""
        arguments = (each for call in calls_in(self._messages) for each in _records_in("", call.arguments))
        return {value for each in arguments for value in each.fields.values() if isinstance(value, str)}


class _Signs:
    """How a record shows that an action was taken."""

    def __init__(self, action: Action, form: Form) -> None:
        own, loosely = [each for each in action.wordings if not each.is_noun], form == "plain"
        table, _, self._column = action.place.rpartition(".")
        self._table, self._values, self._form = _spaced(table or self._column), action.values, form
        self._is_given = bool(table) and not action.values and all(each.gives for each in own)
        # `opened_on` of a ticket shows no return, though `cancelled_on` of an order shows that it is cancelled.
        self._pasts = {f" {word} " for each in own if table or loosely or not each.thing for word in each.own_pasts}
        self._nouns = {f" {word} " for each in own if not each.thing for word in each.bases}
        self._nouns |= {self._table} if loosely or not table else set()
        self._nouns |= {f" {each.thing[-1]} " for each in own if loosely and each.thing}
        self._counted = {f" {each} " for each in action.things} if not table else set()
        pasts = sorted({word for each in own for word in (each.pasts if loosely else each.own_pasts)})
        self.told = re.compile(rf"(?<!be )(?<!not )\b(?:{'|'.join(map(re.escape, pasts))})\b", re.IGNORECASE)

    def are_in(self, record: Record, sent: set[str]) -> bool:
        if any(record.fields.values()) and any(each in _spaced(record.under) for each in self._nouns):
            return True
        for key, value in record.fields.items():
            if key == self._column and spelt(value) in self._values and self._may_be_a_row(record):
                return True
            if not value or isinstance(value, dict | list):
                continue
            if self._is_a_sign(key, value, record):
                return True
            is_a_note = isinstance(value, str) and len(value) < _LONGEST_NOTE and value not in sent
            if is_a_note and self.told.search(value.replace("_", " ")):
                return True
        return False

    def _is_a_sign(self, key: str, value: Any, record: Record) -> bool:
        words, is_a_figure = _spaced(key), type(value) in (int, float)
        if (self._is_given and key == self._column) or (is_a_figure and key.endswith("s") and words in self._counted):
            return True
        # A figure such as `refund_cents` may be what is yet to be paid.
        if not (is_a_figure and self._form == "perfect") and any(each in words for each in self._nouns):
            return True
        return any(each in words for each in self._pasts) and (self._form == "plain" or self._may_be_a_row(record))

    def _may_be_a_row(self, record: Record) -> bool:
        """A card that is `active` shows nothing of a policy. Ids are short for their tables, as BKG for `bookings`."""
        return (
            not record.id
            or self._table in _spaced(record.under)
            or bool(re.search(".*".join(record.id[0]), self._table))
        )


_signs = lru_cache(1024)(_Signs)


@lru_cache(4096)
def _spaced(key: str) -> str:
    return f" {' '.join(map(singular, words_of(key)))} "


def _records_in(under: str, result: Any) -> Iterator[Record]:
    waiting: list[tuple[str, Any, tuple[Id, ...]]] = [(under, result, ())]
    while waiting:
        under, value, within = waiting.pop()
        if isinstance(value, list):
            waiting += [(under, each, within) for each in value]
        elif isinstance(value, dict):
            yield (record := Record(under, value, within))
            inner = (*within[-2:], key) if (key := record.id) else within
            waiting += [(str(name), each, inner) for name, each in value.items() if isinstance(each, dict | list)]
        else:
            yield Record(under, {"": value}, within)
