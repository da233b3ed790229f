"""What all trials of one task share: its seeded image and its acceptable end states."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from thinkingbox.core.errors import Fault, InputError, ThinkingBoxError
from thinkingbox.core.jsonio import Json
from thinkingbox.core.task import ReferenceCall
from thinkingbox.core.text import suggest
from thinkingbox.diff.changes import Ignored
from thinkingbox.diff.compare import MOST_DIFFERENCES
from thinkingbox.diff.difference import STATE_DIFF
from thinkingbox.resources.sql.entry import Entry, Expect, Outcome
from thinkingbox.resources.sql.expectation.judging import Expectation
from thinkingbox.resources.sql.expectation.reference import Reference
from thinkingbox.resources.sql.session import Session, clock_time, seeded
from thinkingbox.resources.sql.settling import settle
from thinkingbox.resources.sql.world import World

MOST_CHANGES = 500
LOOSENED = "loosened"
"""The key of a world's effects that says, for each column in which more than one value was accepted, which."""


class Setup:
    def __init__(
        self,
        world: World,
        config: Json,
        reference: Sequence[ReferenceCall] | None = None,
        history: Sequence[ReferenceCall] = (),
    ) -> None:
        """A task that cannot be set up is a `Fault` of the test."""
        self.world = world
        with self._blaming_the_test():
            entry = Entry.parse(config)
            expect = entry.expect or (None if reference is None else Expect())
            self.has_checks = bool(expect and expect.checks)
            self.now = clock_time(entry.now or world.now)
            self.image = seeded(world, entry.rows)
            self._source = world.source()
            self._faults = entry.faults
            self._ignored = Ignored.parse(self.image.schema, [*world.ignore, *(expect.ignore if expect else ())])
            for planned in entry.faults.at if entry.faults else ():
                if planned.tool not in world.tools:
                    raise InputError(f"`faults` names no tool: {planned.tool!r}. {suggest(planned.tool, world.tools)}")
            references = [
                Reference(world, self.image, self.now, history, outcome, self._ignored)
                for outcome in (_outcomes(expect, reference) if expect else ())
            ]
            self._expectation = Expectation(references) if references else None

    @contextmanager
    def _blaming_the_test(self) -> Iterator[None]:
        try:
            yield
        except ThinkingBoxError as error:
            if isinstance(error, Fault) and error.party in ("harness", "test"):
                raise
            if source := getattr(self, "_source", None):
                source.check()
            problem = f"The task cannot be set up in the world {self.world.name}. {error}"
            raise Fault("test", problem, retryable=False) from error

    def open(self) -> Session:
        if self._source:
            self._source.check()
        if self._expectation:
            with self._blaming_the_test():
                self._expectation.catch_up()
        return Session(self.world, self.image, self.now, self._faults)

    def effects(self, session: Session) -> Json:
        """Small, however large the database or the damage to it."""
        if session.is_shared:
            settle(session, self._ignored.tables)
        changes, delta = session.changes(self._ignored)
        if self._source:
            self._source.check()
        if delta.damage and not self._expectation:
            raise Fault("tool_server", f"The trial left its database unreadable: {delta.damage}.")
        effects: dict[str, Any] = {
            "changes": [change.shown() for change in changes[:MOST_CHANGES]],
            "change_count": len(changes),
            "calls": [dict(call) for call in session.calls],
        }
        if self._expectation:
            with self._blaming_the_test():
                differences, nearest = self._expectation.judge(session, changes, delta)
            effects[STATE_DIFF] = [each.model_dump() for each in differences[:MOST_DIFFERENCES]]
            effects["more_differences"] = len(differences) > MOST_DIFFERENCES
            effects["expected_changes"] = len(nearest.changes)
            if loosened := nearest.loosened:
                effects[LOOSENED] = loosened
        return effects


def _outcomes(expect: Expect, reference: Sequence[ReferenceCall] | None) -> list[Outcome]:
    first: list[Outcome] = [expect]
    if not expect.is_stated and reference is not None:
        first = [expect.model_copy(update={"calls": reference})]
    elif not expect.is_stated and not expect.refusal:
        if not expect.alternatives:
            raise InputError("`expect` needs `calls`, `sql`, `changes` or `refusal`, or the task a `reference`.")
        first = []
    return first + [each.model_copy(update={"match": expect.match | each.match}) for each in expect.alternatives]
