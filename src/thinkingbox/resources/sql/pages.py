"""Comparing a database's file with the one that it was copied from, and putting it back, a page at a time."""

import os
from collections.abc import Iterable

_AT_ONCE = 1 << 17
"""A multiple of every page size."""


def differing_pages(original: int, copy: int, size: int) -> set[int]:
    """Of two open files, counting from 0. A page that only one of them has differs."""
    shorter, longer = sorted(os.fstat(each).st_size for each in (original, copy))
    found = set(range(shorter // size, -(-longer // size)))
    old, new = bytearray(_AT_ONCE), bytearray(_AT_ONCE)
    for start in range(0, shorter, _AT_ONCE):
        length = min(os.preadv(original, [old], start), os.preadv(copy, [new], start))
        if old != new:
            starts = range(0, length, size)
            found.update((start + at) // size for at in starts if old[at : at + size] != new[at : at + size])
    return found


def restore_pages(original: int, copy: int, size: int, pages: Iterable[int]) -> None:
    os.ftruncate(copy, os.fstat(original).st_size)
    for page in pages:
        data = os.pread(original, size, page * size)
        if os.pwrite(copy, data, page * size) != len(data):
            raise OSError("a page was not written in full")
