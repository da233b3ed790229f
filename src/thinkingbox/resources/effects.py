"""What a folder, a mailbox and an HTTP stub share: one table each, of bounded size."""

import hashlib
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any, ClassVar

from thinkingbox.core.jsonio import Json
from thinkingbox.diff.delta import Delta
from thinkingbox.diff.matchers import anything
from thinkingbox.diff.schema import Kind
from thinkingbox.resources.base import Instance, Resource
from thinkingbox.resources.tables import State, Table

LONGEST_TEXT = 1 << 20
MOST_ROWS = 10_000
MOST_TEXT = 256 << 20
"""In all of a table's rows together."""


def content_of(data: bytes) -> str:
    """Text as it is. Anything else, and text past `LONGEST_TEXT`, as its digest."""
    if len(data) <= LONGEST_TEXT and b"\0" not in data:
        with suppress(UnicodeDecodeError):
            return data.decode()
    return digest_of([data])


def digest_of(chunks: Iterable[bytes]) -> str:
    digest, size = hashlib.sha256(), 0
    for chunk in chunks:
        digest.update(chunk)
        size += len(chunk)
    return f"({size} bytes, sha256 {digest.hexdigest()})"


class Brought(Resource):
    """Declared on worlds, and not by the task. All of a task's worlds share one of each kind."""

    def __init__(self, name: str, settings: Sequence[Any]) -> None:
        super().__init__(name)
        self.settings = settings

    def ingredients(self) -> Iterable[object]:
        """For its world's fingerprint."""
        return [self.name]


class Effects(Instance):
    table: ClassVar[str]
    columns: ClassVar[Mapping[str, Kind]]
    key: ClassVar[Sequence[str]] = ()
    paths: ClassVar[Sequence[str]] = ()
    unnamed: ClassVar[Json] = {}
    """What a declared insert expects of a column that it does not name, where that is not `anything()`."""

    excess: str | None = None
    """The limit that was passed. The table is then incomplete, and the trial cannot pass."""

    def rows(self) -> Sequence[Json]:
        raise NotImplementedError

    def read(self) -> State:
        """From any thread. It may block."""
        return {self.table: Table(list(self.columns), self.rows(), self.key, self.columns, self.paths)}

    async def state(self) -> State:
        return self.read()

    async def delta(self, skip: Collection[str]) -> Delta:
        if self.table in skip:
            return Delta()
        delta = await super().delta(skip)
        return Delta(damage=f"{self.table} has {self.excess}") if self.excess else delta

    def meant(self, table: str, values: Json, *, is_new: bool) -> Json:
        return {name: self.unnamed.get(name, anything()) for name in self.columns if is_new} | values
