"""One file of the cache: a reply, and enough of its request to recognise it again."""

import asyncio
import fcntl
import json
import os
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from pathlib import Path
from typing import Literal, Self

from pydantic import Field, NonNegativeInt

from thinkingbox.core import jsonio
from thinkingbox.core.errors import Fault
from thinkingbox.core.jsonio import Json
from thinkingbox.core.messages import Record
from thinkingbox.files.atomic import atomic_write
from thinkingbox.models.cache.requests import Request, digest

LARGEST = 16 << 20
_GLANCE_SECONDS = 0.05


class Entry(Record):
    format: Literal[1]
    request: dict[str, str]
    fixed_times: str
    past_times: str
    moving_times: dict[NonNegativeInt, tuple[str, list[int]]] = Field(default_factory=dict)
    """By its place among the request's times, each that may have followed the clock, and at what distances."""
    echoes: dict[str, NonNegativeInt] = Field(default_factory=dict)
    reply: Json
    checksum: str = ""

    @classmethod
    def of(cls, request: Request, reply: Json) -> Self:
        moving = {n: (each.text, list(each.offsets)) for n, each in enumerate(request.times) if each.offsets}
        reply, echoes = request.echoes_in(reply)
        entry = cls(
            format=1,
            request=request.outline,
            fixed_times=request.fixed_times(moving),
            past_times=request.past_times,
            moving_times=moving,
            echoes=echoes,
            reply=reply,
        )
        entry.checksum = entry._sum()
        return entry

    def _sum(self) -> str:
        """Of the content, so that a formatter or Git's line endings do no harm."""
        return digest(json.dumps(self.model_dump(mode="json", exclude={"checksum"}), sort_keys=True), 12)

    def reply_to(self, request: Request) -> Json | None:
        """None if the request, which has the same key, differs in its times."""
        if self.request != request.outline or self.fixed_times != request.fixed_times(self.moving_times):
            return None
        moves = []
        for place, (text, offsets) in sorted(self.moving_times.items()):
            if (now := request.times[place]).text != text:
                if set(offsets).isdisjoint(now.offsets):
                    return None
                moves.append((text, now.text))
        if moves and self.past_times != request.past_times:
            return None
        return request.refitted(self.reply, self.echoes, moves)

    def as_bytes(self) -> bytes:
        fields = self.model_dump(mode="json", exclude_defaults=True)
        lines = (b"  %s: %s" % (jsonio.dumps(name), jsonio.dumps(value)) for name, value in fields.items())
        return b"{\n%s\n}\n" % b",\n".join(lines)

    @classmethod
    def read(cls, path: Path) -> Self | None:
        with _using(path):
            try:
                with path.open("rb") as file:
                    data = file.read(LARGEST + 1)
            except FileNotFoundError:
                return None
        problem = f"is over the limit of {LARGEST >> 20} MB"
        if len(data) <= LARGEST:
            problem = "is damaged"
            with suppress(ValueError):
                if (entry := cls.model_validate(jsonio.loads(data))).checksum == entry._sum():
                    return entry
        raise Fault("harness", f"The cache entry {path} {problem}. Delete it, and record it again.", retryable=False)


def write(path: Path, data: bytes) -> None:
    with _using(path), atomic_write(path) as file:
        file.write(data)


@asynccontextmanager
async def sole_writer(path: Path) -> AsyncIterator[None]:
    """Or else two processes would each carry on from a reply of their own, and only one's would be kept."""
    lock = path.with_name(f".{path.name}.lock")
    with _using(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        while (held := _locked(lock)) is None:
            await asyncio.sleep(_GLANCE_SECONDS)
    try:
        yield
    finally:
        with suppress(OSError):
            lock.unlink()
        os.close(held)


def _locked(lock: Path) -> int | None:
    held = os.open(lock, os.O_WRONLY | os.O_CREAT | os.O_NOFOLLOW, 0o666)
    try:
        fcntl.flock(held, fcntl.LOCK_EX | fcntl.LOCK_NB)
        # Its last holder may have removed it since it was opened.
        if os.path.samestat(os.fstat(held), lock.stat()):
            return held
    except (BlockingIOError, FileNotFoundError):
        pass
    except OSError:
        # Some network file systems have no locks.
        return held
    os.close(held)
    return None


@contextmanager
def _using(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        problem = f"The cache entry {path} cannot be used: {error.strerror or error}."
        raise Fault("harness", problem, retryable=False) from None
