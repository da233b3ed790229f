"""Which rows of a SQLite file the changed pages can hold. The format is that of https://sqlite.org/fileformat.html.

A subtree whose pages are as they were, and to which the same keys lead, has the same rows. So only the original is
ever walked, and a changed page of a copy is trusted only where it agrees with it. Pages count from 1.
"""

import os
import struct
import threading
from array import array
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress

Span = tuple[int, int]
"""The least and the greatest rowid."""
Branch = tuple[int, Span]

ALL_ROWS: Span = -(1 << 63), (1 << 63) - 1
_INDEX_INTERIOR, _TABLE_INTERIOR, _INDEX_LEAF, _TABLE_LEAF = 2, 5, 10, 13
_INTERIOR = (_INDEX_INTERIOR, _TABLE_INTERIOR)
_KINDS = (*_INTERIOR, _INDEX_LEAF, _TABLE_LEAF)


class Trees:
    """Those of the tables in a file that never changes."""

    def __init__(self, file: int, page_size: int, roots: Collection[int]) -> None:
        self._file, self._size, self._roots = file, page_size, roots
        self._parents = array("I", [0]) * (os.fstat(file).st_size // page_size + 1)
        self._free = set(self._free_pages())
        self._knows_overflow = False
        self._learning = threading.Lock()
        for root in roots:
            level = [root]
            # All leaves are at the same depth.
            while self._page(level[0])[0] in _INTERIOR:
                below = [(child, each) for each in level for child in _children(self._page(each))]
                level = [child for child, parent in below if self._adopt(child, parent)]

    def touched(self, changed: Iterable[int]) -> set[int]:
        """These pages, and all that lead to them."""
        found: set[int] = set()
        for page in changed:
            if 1 < page < len(self._parents) and not self._parents[page] and self._may_be_overflow(page):
                self._learn_overflow()
            while 0 < page < len(self._parents) and page not in found:
                found.add(page)
                page = self._parents[page]
        return found

    def spans(
        self, page: int, touched: Collection[int], versions: Callable[[int], list[bytes]], span: Span = ALL_ROWS
    ) -> Iterator[Span]:
        """Outside these, the tree has the same rows in the copy. One of a page's `versions` is the copy's."""
        if page not in touched:
            return
        if not (branches := _branches(self._page(page), span)):
            yield span
            return
        same = set(branches).intersection(*(_branches(each, span) for each in set(versions(page))))
        for child, keys in branches:
            yield from self.spans(child, touched, versions, keys) if (child, keys) in same else [keys]

    def _page(self, number: int) -> bytes:
        return os.pread(self._file, self._size, (number - 1) * self._size)

    def _adopt(self, child: int, parent: int) -> bool:
        if self._parents[child] or child in self._roots:
            raise ValueError("a page is used twice")
        self._parents[child] = parent
        return True

    def _free_pages(self) -> Iterator[int]:
        trunk, count = struct.unpack_from(">II", self._page(1), 32)
        while trunk and count > 0:
            following, leaves = struct.unpack_from(">II", data := self._page(trunk))
            yield from (trunk, *struct.unpack_from(f">{leaves}I", data, 8))
            trunk, count = following, count - leaves - 1

    def _may_be_overflow(self, page: int) -> bool:
        """Such a page starts with the number of the next."""
        first = self._page(page)[0]
        return page not in self._free and (first not in _KINDS or first << 24 < len(self._parents))

    def _learn_overflow(self) -> None:
        """A long value may be overwritten without its row's page. Finding them all reads every row, once."""
        with self._learning:
            if self._knows_overflow:
                return
            usable = self._size - self._page(1)[20]
            for owner in [*self._roots, *(page for page, parent in enumerate(self._parents) if parent)]:
                for page in _overflows(self._page(owner), usable):
                    while page and self._adopt(page, owner):
                        page = int.from_bytes(self._page(page)[:4])
            self._knows_overflow = True


def _cells(data: bytes) -> tuple[int, ...]:
    return struct.unpack_from(f">{int.from_bytes(data[3:5])}H", data, 12 if data[0] in _INTERIOR else 8)


def _children(data: bytes) -> list[int]:
    return [int.from_bytes(data[at : at + 4]) for at in (*_cells(data), 8)]


def _branches(data: bytes, span: Span) -> list[Branch]:
    """None unless it is an interior page of a table with rowids."""
    with suppress(IndexError, struct.error):
        if data[0] == _TABLE_INTERIOR:
            keys = [_varint(data, at + 4)[0] for at in _cells(data)]
            spans = zip([span[0], *(key + 1 for key in keys)], [*keys, span[1]], strict=True)
            return list(zip(_children(data), spans, strict=True))
    return []


def _overflows(data: bytes, usable: int) -> Iterator[int]:
    """The first overflow page of each cell that has one."""
    kind = data[0]
    most = usable - 35 if kind == _TABLE_LEAF else (usable - 12) * 64 // 255 - 23
    least = (usable - 12) * 32 // 255 - 23
    for cell in () if kind == _TABLE_INTERIOR else _cells(data):
        length, at = _varint(data, cell + 4 * (kind == _INDEX_INTERIOR))
        if length > most:
            local = least + (length - least) % (usable - 4)
            at = (_varint(data, at)[1] if kind == _TABLE_LEAF else at) + (local if local <= most else least)
            yield int.from_bytes(data[at : at + 4])


def _varint(data: bytes, at: int) -> tuple[int, int]:
    """And where it ends."""
    value = 0
    for end in range(at, at + 8):
        value = value << 7 | data[end] & 0x7F
        if data[end] < 0x80:
            return value, end + 1
    value = value << 8 | data[at + 8]
    return value - (value >> 63 << 64), at + 9
