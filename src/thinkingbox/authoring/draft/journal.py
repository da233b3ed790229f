"""All that drafting has paid for or settled, one JSON line at a time, so that running again repeats none of it."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, Literal

from pydantic import Field

from thinkingbox.authoring.draft.proposals import Brief
from thinkingbox.authoring.draft.tasks import Drafted
from thinkingbox.core import jsonio
from thinkingbox.core.errors import InputError
from thinkingbox.core.messages import MessageField, Record
from thinkingbox.core.model import Cutoff
from thinkingbox.core.secrets import mask_within, redact
from thinkingbox.core.trial import Spend

Reason = Literal["malformed", "reference_fails", "mislabelled", "duplicate", "unfair", "audit", "disagreed"]

REASONS: dict[Reason, str] = {
    "malformed": "It is not in the form that was asked for",
    "reference_fails": "The reference does not run",
    "mislabelled": "The reference does not do what the task says",
    "duplicate": "Another task is the same",
    "unfair": "It needs what the agent cannot know, or gives the answer away",
    "audit": "The audit found something",
    "disagreed": "The second attempt did not reach the same state",
}


class Paid(Record):
    """A model's reply."""

    key: str
    role: str
    spend: Spend
    messages: list[MessageField]
    cutoff: Cutoff | None = None


class Batch(Record):
    number: int
    proposals: dict[str, Any]
    """By uid, as the model wrote them."""


class Verdict(Record):
    uid: str
    task: Drafted | None = None
    """If it is kept."""
    reason: Reason | None = None
    detail: str = ""


class Line(Record):
    brief: Brief | None = None
    paid: Paid | None = None
    batch: Batch | None = None
    verdict: Verdict | None = None
    written: list[str] = Field(default_factory=list)
    """Kept tasks that have gone into the file. If they are no longer there, its owner deleted them."""


class Journal:
    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self.briefs: dict[int, Brief] = {}
        self.replies: dict[str, Paid] = {}
        self.spend: dict[str, Spend] = {}
        self.batches: set[int] = set()
        self.proposals: dict[str, Any] = {}
        self.verdicts: dict[str, Verdict] = {}
        self.written: set[str] = set()

    @classmethod
    @contextmanager
    def open(cls, path: Path) -> Iterator["Journal"]:
        with path.open("a+b") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise InputError(f"{path.parent}: another `tb draft` is writing here. Wait for it to end.") from None
            journal, size = cls(file), 0
            file.seek(0)
            for number, line in enumerate(file, 1):
                if not line.endswith(b"\n"):
                    file.truncate(size)
                    break
                size += len(line)
                try:
                    journal._note(Line.model_validate(jsonio.loads(line.strip() or b"{}")))
                except (ValueError, RecursionError):
                    raise InputError(f"{path}:{number}: this line is damaged. Delete it, and run again.") from None
            yield journal

    def add(self, line: Line) -> None:
        self._file.write(jsonio.dumps(mask_within(line.model_dump(exclude_none=True), redact)) + b"\n")
        self._file.flush()
        self._note(line)

    def _note(self, line: Line) -> None:
        if brief := line.brief:
            self.briefs[brief.number] = brief
        if paid := line.paid:
            self.replies[paid.key] = paid
            self.spend[paid.role] = self.spend.get(paid.role, Spend(usd=0.0)) + paid.spend
        if batch := line.batch:
            self.batches.add(batch.number)
            self.proposals |= batch.proposals
        if verdict := line.verdict:
            self.verdicts[verdict.uid] = verdict
        self.written.update(line.written)

    @property
    def total(self) -> Spend:
        return sum(self.spend.values(), Spend(usd=0.0))
