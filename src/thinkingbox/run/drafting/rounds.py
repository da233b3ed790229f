"""Drafting in rounds: batches are proposed at the same time, each task is vetted, and the next round fills the gaps."""

import asyncio
import difflib
import itertools
import logging
import math
from collections import Counter
from collections.abc import Awaitable, Sequence
from pathlib import Path
from typing import Any

from thinkingbox.authoring.draft.journal import Batch, Line
from thinkingbox.authoring.draft.proposals import Brief, slug
from thinkingbox.authoring.draft.tasks import Drafted, add_drafted, read_drafted
from thinkingbox.core.background import together
from thinkingbox.core.errors import Fault
from thinkingbox.core.task import Task
from thinkingbox.core.text import count, one_line
from thinkingbox.run.audit.coverage import Reach, gaps
from thinkingbox.run.drafting.proposer import Proposer
from thinkingbox.run.drafting.purse import Purse
from thinkingbox.run.drafting.vetting import Vetter

log = logging.getLogger(__name__)

BATCH = 10
_FIRST_GUESS = 0.85
"""Of the yield."""
_MOST_BARREN_ROUNDS = 2
_MOST_PER_TASK = 4
"""Proposals asked for in one run, for each task wanted."""
_MOST_LISTED = 150
_TWIN_LIKENESS = 0.5


class Rounds:
    def __init__(self, proposer: Proposer, vetter: Vetter, purse: Purse, file: Path, concurrency: int) -> None:
        self._proposer, self._vetter, self._purse, self._file = proposer, vetter, purse, file
        self._journal, self._concurrency = purse.journal, concurrency
        self._slots = asyncio.Semaphore(concurrency)
        self._requests: dict[str, str] = {}
        self._fault: Fault | None = None

    @property
    def tasks(self) -> list[Drafted]:
        return read_drafted(self._file) if self._file.exists() else []

    @property
    def gaps(self) -> Reach:
        return gaps(self._vetter.coverage.values()).get(self._vetter.world.name, Reach())

    async def run(self, wanted: int, existing: Sequence[Task], *, pilot: bool) -> str | None:
        """Why it stopped short, if it did. A `pilot` is one batch, or none if the journal has one."""
        vetter, journal = self._vetter, self._journal
        self._write()
        for task in [*existing, *(each.task(vetter.world, vetter.policy) for each in self.tasks)]:
            await vetter.know(task)
            self._requests[task.uid] = task.query
        barren, allowed = 0, _MOST_PER_TASK * max(wanted - len(self.tasks), BATCH)
        await self._round()
        while not self._fault and (short := wanted - (had := len(self.tasks))) > 0 and not (pilot and journal.verdicts):
            if barren == _MOST_BARREN_ROUNDS or allowed <= 0:
                return f"Too few proposals are being kept to reach {wanted}. See why, or try a more capable model."
            kept = sum(each.task is not None for each in journal.verdicts.values())
            rate = max(kept / len(journal.verdicts), 0.5) if journal.verdicts else _FIRST_GUESS
            size = min(math.ceil(short / rate), BATCH * (1 if pilot else self._concurrency))
            for brief in self._briefs(size):
                journal.add(Line(brief=brief))
            log.info("Asking for %s.", count(size, "task"))
            await self._round()
            barren, allowed = barren + 1 if len(self.tasks) == had else 0, allowed - size
        return (self._purse.stopped or str(self._fault)) if self._fault else None

    async def _round(self) -> None:
        """Settle all that the journal has left open."""
        journal = self._journal
        work = [self._vet(uid) for uid in journal.proposals if uid not in journal.verdicts]
        work += [self._batch(brief) for number, brief in journal.briefs.items() if number not in journal.batches]
        try:
            await together(map(self._noting_faults, work), cancel_on_error=True)
        finally:
            self._write()

    async def _noting_faults(self, work: Awaitable[None]) -> None:
        """An outage ends the run only after the rest of the round, whose replies may be on their way."""
        try:
            await work
        except Fault as fault:
            self._fault = self._fault or fault

    async def _batch(self, brief: Brief) -> None:
        async with self._slots:
            written = await self._proposer.propose(brief)
        proposals = self._named(written)
        self._journal.add(Line(batch=Batch(number=brief.number, proposals=proposals)))
        if not proposals:
            log.warning("The model proposed nothing for batch %d.", brief.number)
        await together((self._noting_faults(self._vet(uid)) for uid in proposals), cancel_on_error=True)

    def _named(self, written: list[Any]) -> dict[str, Any]:
        proposals: dict[str, Any] = {}
        uids: dict[str, str] = {}
        for each in written:
            name = slug(each.get("name", "") if isinstance(each, dict) else "")
            taken = proposals.keys() | self._journal.proposals.keys() | self._requests.keys()
            uid = next(uid for n in itertools.count(1) if (uid := f"{name}_{n}" if n > 1 else name) not in taken)
            proposals[uid] = each
            uids.setdefault(name, uid)
        for each in proposals.values():
            if isinstance(each, dict) and each.get("twin_of"):
                each["twin_of"] = uids.get(slug(each["twin_of"]))
        return proposals

    async def _vet(self, uid: str) -> None:
        async with self._slots:
            verdict = await self._vetter.vet(uid, self._journal.proposals[uid])
        self._journal.add(Line(verdict=verdict))
        if verdict.task:
            self._requests[uid] = verdict.task.request
        log.info("%s %s.", f"Dropped ({verdict.reason})" if verdict.reason else "Kept", uid)

    def _write(self) -> None:
        journal = self._journal
        verdicts = (journal.verdicts.get(uid) for uid in journal.proposals)
        kept = {each.uid: each.task for each in verdicts if each and each.task}
        if new := [task for uid, task in kept.items() if uid not in journal.written]:
            for task in new:
                if not _are_twins(task, kept.get(task.twin_of or "")):
                    task.twin_of = None
            add_drafted(self._file, new)
            journal.add(Line(written=[task.uid for task in new]))

    def _briefs(self, size: int) -> list[Brief]:
        """What is least exercised is dealt out among them."""
        coverage, batches = self._vetter.coverage.values(), math.ceil(size / BATCH)
        own = [each for each in coverage if each.scenario == self._vetter.world.name]
        aims: list[list[str]] = [[] for _ in range(batches)]
        for part, aim in {"clauses": "clause {}", "tools": "the tool {}", "tables": "a change to the table {}"}.items():
            uses = Counter(name for each in own for name in set(getattr(each.exercised, part)))
            names = list(dict.fromkeys(name for each in own for name in getattr(each.offered, part)))
            least = [name for name in names if not uses[name]]
            if part == "clauses" and not least:
                least = sorted(names, key=uses.__getitem__)[: 3 * batches]
            for at, name in enumerate(least[: BATCH * batches]):
                aims[at % batches].append(aim.format(name))
        written = [one_line(self._vetter.excerpt.masked(each), 160) for each in self._requests.values() if each]
        dropped = [f"{each.uid}: {each.detail}" for each in self._journal.verdicts.values() if each.reason]
        first = max(self._journal.briefs, default=0) + 1
        return [
            Brief(
                number=first + at,
                size=len(range(at, size, batches)),
                aims=aims[at],
                written=written[-_MOST_LISTED:],
                dropped=dropped[-BATCH:],
            )
            for at in range(batches)
        ]


def _are_twins(task: Drafted, other: Drafted | None) -> bool:
    if other is None or other is task or (task.expect.get("refusal") and other.expect.get("refusal")):
        return False
    return difflib.SequenceMatcher(None, task.request.split(), other.request.split()).ratio() >= _TWIN_LIKENESS
