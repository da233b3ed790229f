"""Embeddings on disk, shared by every run on the machine.

The cache never fails a search: a damaged file is replaced, a damaged row is a miss, and where nothing can be
written, nothing is kept.
"""

import hashlib
import sqlite3
import zlib
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

_MAX_ROWS = 200_000
_SCHEMA = "CREATE TABLE IF NOT EXISTS vectors (key BLOB UNIQUE NOT NULL, data BLOB NOT NULL, checksum INT NOT NULL)"
_NOT_DAMAGE = (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED, sqlite3.SQLITE_FULL, sqlite3.SQLITE_READONLY)


class VectorCache:
    """Opens the file for each use, so that it follows another process's replacing it."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def get(self, model: str, texts: Iterable[str]) -> dict[str, bytes]:
        found = {}
        with self._forgiving(), closing(self._connect()) as db:
            db.execute(_SCHEMA)
            for text in texts:
                row = db.execute("SELECT data, checksum FROM vectors WHERE key = ?", [_key(model, text)]).fetchone()
                if row and isinstance(row[0], bytes) and zlib.crc32(row[0]) == row[1]:
                    found[text] = row[0]
        return found

    def put(self, model: str, vectors: dict[str, bytes]) -> None:
        rows = [(_key(model, text), data, zlib.crc32(data)) for text, data in vectors.items()]
        with self._forgiving(), closing(self._connect()) as db, db:
            db.execute(_SCHEMA)
            db.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?, ?)", rows)
            db.execute("DELETE FROM vectors WHERE rowid <= (SELECT max(rowid) FROM vectors) - ?", [_MAX_ROWS])

    def _connect(self) -> sqlite3.Connection:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        return sqlite3.connect(self._path, timeout=5)

    @contextmanager
    def _forgiving(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            if isinstance(error, sqlite3.Error) and getattr(error, "sqlite_errorcode", 0) & 0xFF not in _NOT_DAMAGE:
                for suffix in ("", "-journal"):
                    with suppress(OSError):
                        Path(f"{self._path}{suffix}").unlink()


def _key(model: str, text: str) -> bytes:
    return hashlib.sha256(f"{model}\0{text}".encode(errors="surrogatepass")).digest()
