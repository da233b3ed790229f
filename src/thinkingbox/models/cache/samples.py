"""One trial's part of the cache. Each of its requests has an entry to itself, so asking twice gives two samples."""

import itertools
import logging
import re
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from thinkingbox.core import jsonio
from thinkingbox.core.background import apart
from thinkingbox.core.errors import Fault
from thinkingbox.core.jsonio import Json
from thinkingbox.core.messages import Text, ToolResponse
from thinkingbox.core.secrets import mask_within, may_hold_password
from thinkingbox.core.task import Task
from thinkingbox.core.trial import Failure
from thinkingbox.diff.clock import real_time
from thinkingbox.models.cache.entries import LARGEST, Entry, sole_writer, write
from thinkingbox.models.cache.requests import Request, digest, varying_in

log = logging.getLogger(__name__)


@dataclass
class Sample:
    reply: Json | None = None
    """If there is none, ask the model and put its reply here to have it kept."""


class Samples:
    def __init__(self, folder: Path, task: Task, trial: str, *, only: bool) -> None:
        name = re.sub(r"[^A-Za-z0-9]+", "-", task.uid)[-60:].strip("-")
        self._folder = folder / f"{name or 'task'}-{digest(task.uid, 8)}"
        self._task, self._trial, self._only = task, trial, only
        self._began = real_time()
        self._taken: set[Path] = set()
        self._written: list[Path] = []

    @cached_property
    def _literal(self) -> set[str]:
        task = self._task
        texts = [task.query, task.user_context, task.user_script, task.bot_instructions, task.scenario.bot_instructions]
        texts += [each.content for each in task.history or () if isinstance(each, Text | ToolResponse)]
        return {found[0] for found in varying_in(jsonio.dumps([*texts, task.agent.system_instructions]).decode())}

    @asynccontextmanager
    async def take(self, role: str, body: Json) -> AsyncIterator[Sample]:
        request = Request(body, self._literal, self._began)
        for path in self._paths(role, request):
            if path in self._taken:
                continue
            if (entry := Entry.read(path)) is None:
                if self._only:
                    raise self._miss(role, request)
                self._taken.add(path)
                try:
                    async with sole_writer(path):
                        if (entry := Entry.read(path)) is None:
                            yield (sample := Sample())
                            await self._keep(path, request, sample.reply)
                            return
                finally:
                    # A request that failed leaves its place to the next attempt.
                    if entry is not None or not path.exists():
                        self._taken.discard(path)
            if (reply := entry.reply_to(request)) is not None:
                self._taken.add(path)
                yield Sample(reply)
                return

    def _paths(self, role: str, request: Request) -> Iterator[Path]:
        """For the same request again, and for requests that differ only in their times."""
        stem = f"{self._trial}-{role}-{request.key}"
        return (self._folder / f"{stem}{f'-{n}' if n > 1 else ''}.json" for n in itertools.count(1))

    async def _keep(self, path: Path, request: Request, reply: Json | None) -> None:
        if reply is None:
            return
        data = (entry := Entry.of(request, reply)).as_bytes()
        if len(data) > LARGEST:
            log.warning("%s: a reply of over %d MB is not cached.", self._task.uid, LARGEST >> 20)
        elif may_hold_password(data.decode()) and mask_within(entry.reply) != entry.reply:
            log.warning("%s: a reply that holds a key or a password is not cached.", self._task.uid)
        else:
            await apart(lambda: write(path, data))
            self._written.append(path)

    def forget_cause(self, failure: Failure | None) -> None:
        """A user's or a judge's reply that was of no use must not break every later attempt too."""
        if failure and failure.retryable and failure.party in ("user", "judge"):
            for path in self._written:
                if path.name.startswith(f"{self._trial}-{failure.party}-"):
                    with suppress(OSError):
                        path.unlink()

    def _miss(self, role: str, request: Request) -> Fault:
        differences = []
        for path in sorted(set(self._folder.glob(f"{self._trial}-{role}-*.json")) - self._taken):
            with suppress(Fault):
                if entry := Entry.read(path):
                    differences.append(_differences(entry.request, request.outline))
        why = "Nothing more was recorded for this trial."
        if differences:
            nearest = min(differences, key=lambda found: (len(found), [rank for rank, _ in found]))
            why = f"The nearest differs in {', '.join(name for _, name in nearest) or 'a date or a time'}."
        problem = f"The cache in {self._folder} has no reply to a request of the {role}. {why}"
        return Fault("harness", f"{problem} Record it in a run that may ask the model.", retryable=False)


def _differences(recorded: dict[str, str], asked: dict[str, str]) -> list[tuple[tuple[int, int], str]]:
    found = []
    for name in sorted(recorded.keys() | asked.keys()):
        if (old := recorded.get(name, "").split()) != (new := asked.get(name, "").split()):
            same = next(n for n, pair in enumerate(itertools.zip_longest(old, new)) if pair[0] != pair[1])
            place = f"[{same}]" if name in ("messages", "input") else ""
            found.append(((abs(len(old) - len(new)), -same), f"`{name}{place}`"))
    return found
