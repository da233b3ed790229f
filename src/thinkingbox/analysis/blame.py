"""Which call wrote a wrong value, as far as the transcript tells. `tb replay` finds out for certain."""

import re
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

from thinkingbox.analysis.calls import Exchange
from thinkingbox.core.jsonio import field_of, leaves
from thinkingbox.diff.difference import Difference
from thinkingbox.diff.values import comparable


class _Write:
    def __init__(self, exchange: Exchange) -> None:
        self.position = exchange.position
        self.table = exchange.call.arguments.get("table")
        self.sent, self.received = _fields(exchange.call.arguments), _fields(exchange.data)
        self.sent_values, self.received_values = (
            {value for values in fields.values() for value in values} for fields in (self.sent, self.received)
        )

    def is_about(self, difference: Difference) -> bool:
        if isinstance(self.table, str) and self.table.lower() not in difference.table.lower():
            return False
        return all(self._names(difference.table, name, value) for name, value in difference.key.items())

    def _names(self, table: str, column: str, value: Any) -> bool:
        if not str(value).isdigit():
            return _values(value) <= self.sent_values | self.received_values
        # Many tables have a row 1, so a bare number counts only under a name that fits.
        return any(
            _values(value) <= values and (name == column.lower() or name.removesuffix("_id") in table.lower())
            for name, values in (*self.sent.items(), *self.received.items())
        )


def blame(
    differences: Sequence[Difference], exchanges: Sequence[Exchange], wrote: Mapping[int, bool | None]
) -> list[int | None]:
    """For each difference, the position of the call that made it. None if no call did, or when in doubt.

    `wrote` is what the trial noted of each call: None for one to a server whose writes nobody watched.
    """
    if not differences:
        return []
    if None in wrote.values():
        suspects = [each for each in exchanges if each.succeeded and wrote.get(each.position) is not False]
        return [_only_sender(each, suspects) for each in differences]
    senders = _writes(exchanges)
    writes = [_Write(each) for each in exchanges if wrote.get(each.position, each.looks_like_write)]
    return [_last_to_send(each, senders) if each.kind == "missing" else _writer(each, writes) for each in differences]


def last_to_send(difference: Difference, exchanges: Sequence[Exchange]) -> int | None:
    """The last call that gave this row's column a value, if that is why it is wrong."""
    return _last_to_send(difference, _writes(exchanges))


def was_due(exchange: Exchange, differences: Sequence[Difference]) -> bool:
    """Whether the call sent a value that is still missing."""
    sent = _fields(exchange.call.arguments)
    missing = (each for each in differences if each.kind == "missing" and each.column)
    return any(sent.get(str(each.column).lower()) == _values(each.expected) for each in missing)


def _writes(exchanges: Sequence[Exchange]) -> list[_Write]:
    return [_Write(exchange) for exchange in exchanges if exchange.looks_like_write]


def _last_to_send(difference: Difference, writes: list[_Write]) -> int | None:
    column, actual = (difference.column or "").lower(), _values(difference.actual)
    stating = [write for write in writes if column in write.sent and difference.key and write.is_about(difference)]
    if not stating or stating[-1].sent[column] == _values(difference.expected):
        return None
    # Some tools pass over a value that they cannot use, and reply with the row as it was.
    return stating[-1].position if actual in (stating[-1].sent[column], stating[-1].received.get(column)) else None


def _only_sender(difference: Difference, suspects: list[Exchange]) -> int | None:
    """Any call may have written, whatever its name, and a value may be a word in a statement that it was given."""
    key = [value for _, value in leaves(difference.key)]
    values = [value for _, value in leaves(difference.actual) if value is not None and value not in key]

    def sent(exchange: Exchange, value: Any) -> bool:
        word = re.compile(rf"(?<!\w){re.escape(str(value))}(?!\w)")
        return any(word.search(str(leaf)) for _, leaf in leaves(exchange.call.arguments))

    def fits(exchange: Exchange) -> bool:
        names_row = difference.change == "insert" or all(sent(exchange, value) for value in key)
        return names_row and (difference.change == "delete" or any(sent(exchange, value) for value in values))

    found = [each.position for each in suspects if difference.kind != "missing" and fits(each)]
    return found[0] if len(found) == 1 else None


def _writer(difference: Difference, writes: list[_Write]) -> int | None:
    about = [write for write in writes if write.is_about(difference)]
    if difference.column is None and difference.change == "insert":
        return _inserter(difference, about or writes)
    if difference.column is None:
        return about[-1].position if about and difference.key else None
    column, actual = difference.column.lower(), _values(difference.actual)
    if (sender := _last_to_send(difference, writes)) is not None:
        return sender
    for candidates in (about, writes):
        if naming := [write for write in candidates if write.sent.get(column) == actual]:
            return naming[-1].position
        if (found := _since([write.received.get(column) for write in candidates], actual)) is not None:
            return candidates[found].position
        sending = [write for write in candidates if actual and actual <= write.sent_values]
        if len(sending) == 1:
            return sending[0].position
        if len(candidates) == 1 and (difference.key or len(writes) == 1):
            return candidates[0].position
    return None


def _since(history: list[set[Hashable] | None], actual: set[Hashable]) -> int | None:
    """The first of the calls that show the final value with none showing another after them."""
    found = None
    for index, values in enumerate(history):
        if values and values != actual:
            found = None
        elif values and found is None:
            found = index
    return found


def _inserter(difference: Difference, writes: list[_Write]) -> int | None:
    key, row = _values(difference.key), _values(difference.actual)
    for write in writes:
        if key and key <= write.received_values and not key <= write.sent_values:
            return write.position
    # Of two like calls, the second is the one too many.
    best = max(reversed(writes), key=lambda write: len(row & write.sent_values), default=None)
    return best.position if best and row & best.sent_values else None


def _fields(value: Any) -> dict[str, set[Hashable]]:
    fields: dict[str, set[Hashable]] = {}
    for path, leaf in leaves(value):
        if leaf is not None:
            fields.setdefault(field_of(path).lower(), set()).add(_meaning(leaf))
    return fields


def _meaning(leaf: Any) -> Hashable:
    """A tool may be sent a number as text, or store as text one that it was sent."""
    return comparable(leaf, "decimal")


def _values(value: Any) -> set[Hashable]:
    return {_meaning(leaf) for _, leaf in leaves(value) if leaf is not None}
