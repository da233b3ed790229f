"""Telling from its bytes which tables of a small database need no reading."""

from typing import NamedTuple

_HEADER = 100


class Touched(NamedTuple):
    """Equal for two copies of an image exactly when their bytes are."""

    header: bytes
    pages: dict[int, bytes]
    """Those that differ from the image's, by number. The file's header is no part of the first."""
    added: bytes


class Pages(NamedTuple):
    """A serialised image."""

    data: bytes
    size: int
    owners: dict[int, str]

    def touched_in(self, copy: bytes) -> Touched:
        own, size = self.data, self.size
        starts = range(size, len(own), size)
        pages = {at // size + 1: page for at in starts if (page := copy[at : at + size]) != own[at : at + size]}
        if copy[_HEADER:size] != own[_HEADER:size]:
            pages[1] = copy[_HEADER:size]
        return Touched(copy[:_HEADER], pages, copy[len(own) :])

    def untouched(self, touched: Touched) -> set[str]:
        """Tables that are certainly the same if the schema is. A page whose owner is unknown proves nothing."""
        if touched.pages.keys() - self.owners.keys():
            return set()
        return set(self.owners.values()).difference(map(self.owners.get, touched.pages))
