"""Transcripts for the page: numbered items in compressed chunks, which the browser unpacks only when it needs them.

An item is a long text or a trial. A trial names its long texts by number, and only ones that come before it, so a
search is one pass over the chunks. Finished chunks go to a file, so memory does not grow with the run.
assets/store.js reads this format.
"""

import base64
import hashlib
import os
import zlib
from collections import OrderedDict
from collections.abc import Iterator
from typing import IO, Any

from thinkingbox.core import jsonio

_CHUNK_BYTES = 1 << 19
_SHORTEST_SHARED = 120
_MOST_REMEMBERED = 50_000


class Store:
    def __init__(self, spool: IO[bytes]) -> None:
        self.starts: list[int] = []
        """The number of each chunk's first item."""
        self._spool = spool
        self._offsets: list[int] = []
        self._items = self._bytes = 0
        self._open: list[bytes] = []
        self._known: OrderedDict[bytes, int] = OrderedDict()

    def add(self, item: Any) -> int:
        if not self._open:
            self.starts.append(self._items)
        self._open.append(data := jsonio.dumps(item))
        self._items += 1
        self._bytes += len(data)
        if self._bytes >= _CHUNK_BYTES:
            self._flush()
        return self._items - 1

    def text(self, text: str) -> str | int:
        """A short text itself, or the number of a long one, which is stored once however often it comes."""
        if len(text) < _SHORTEST_SHARED:
            return text
        digest = hashlib.sha256(text.encode(errors="surrogatepass")).digest()
        if digest in self._known:
            self._known.move_to_end(digest)
        else:
            self._known[digest] = self.add(text)
            if len(self._known) > _MOST_REMEMBERED:
                self._known.popitem(last=False)
        return self._known[digest]

    def chunks(self, first: int = 0) -> Iterator[str]:
        """Each as base64 of a zlib-compressed JSON array. Read them all before adding more."""
        self._flush()
        for offset in self._offsets[first:]:
            self._spool.seek(offset)
            yield self._spool.readline().decode().rstrip()

    def _flush(self) -> None:
        if self._open:
            self._offsets.append(self._spool.seek(0, os.SEEK_END))
            self._spool.write(base64.b64encode(zlib.compress(b"[%b]" % b",".join(self._open), 5)) + b"\n")
        self._open, self._bytes = [], 0
