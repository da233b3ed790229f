"""What a run has to do, and how much of that earlier results have already done."""

import logging
import re
import unicodedata
import uuid
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from thinkingbox.core.errors import InputError
from thinkingbox.core.task import Task
from thinkingbox.core.text import count
from thinkingbox.core.trial import Trial
from thinkingbox.core.wording import option
from thinkingbox.fingerprints.digests import MEANINGS, OF_THE_TEST, Fingerprints
from thinkingbox.fingerprints.inputs import TEST_FILE
from thinkingbox.users.mistakes import mistakes_of

log = logging.getLogger(__name__)

_Take = Callable[[Trial], None]


@dataclass
class Plan:
    """Slot `s` is repetition `s % repeat` of task `s // repeat`."""

    tasks: Sequence[Task]
    repeat: int
    finished: set[int] = field(default_factory=set)
    ungraded: dict[int, str] = field(default_factory=dict)
    """Slots whose conversation is finished, with the id under which the journal holds it."""

    def __len__(self) -> int:
        return len(self.tasks) * self.repeat

    def at(self, slot: int) -> tuple[Task, int]:
        return self.tasks[slot // self.repeat], slot % self.repeat

    def remaining(self, *, in_rounds: bool) -> Iterator[int]:
        """Gradings first. With `in_rounds`, every task has one trial before any has two."""
        order: Iterable[int] = range(len(self))
        if in_rounds:
            order = (slot for repetition in range(self.repeat) for slot in range(repetition, len(self), self.repeat))
        first = dict(self.ungraded)
        yield from first
        yield from (slot for slot in order if slot not in self.finished and slot not in first)


def _composed(uid: str) -> str:
    """macOS may spell an accent in a file's name as two characters."""
    return unicodedata.normalize("NFC", uid)


def _repetition(trial: Trial) -> int | None:
    """A file that has been through a data frame may have `1.0` or `"1"`."""
    found = re.fullmatch(r"([0-9]{1,18})(\.0*)?", str(trial.metadata.get("repetition", 0)))
    return int(found[1]) if found else None


class Resumption:
    """Matches earlier trials to slots by task and repetition, in whatever order they come."""

    def __init__(
        self, plan: Plan, fingerprints: Fingerprints, *, grade: bool, redo_user_mistakes: bool = False
    ) -> None:
        self._plan = plan
        self._fingerprints = fingerprints
        self._grade, self._redo_user_mistakes = grade, redo_user_mistakes
        self.spoilt = 0
        """Trials that run again because their user erred. Passes do too, or the score could only go up."""
        self.stateless = 0
        """Finished conversations that must run again, because they lack both a verdict and an exact state."""
        self._positions: defaultdict[str, list[int]] = defaultdict(list)
        for position, task in enumerate(plan.tasks):
            self._positions[_composed(task.uid)].append(position)

    def survey(self, trials: Iterable[Trial], source: str, *, allow_changes: bool) -> int:
        """Refuse results that were made differently. Return how many belong to no slot."""
        changed: defaultdict[str, Counter[str]] = defaultdict(Counter)
        inputs: list[dict[str, str]] = []
        strays = kept = unchecked = 0

        def noted(trial: Trial) -> Trial:
            inputs.append(trial.thinkingbox.inputs)
            return trial

        # Even a trial that is left out may hold an input of those that are kept.
        for slot, trial in self._matched(map(noted, trials)):
            if slot is None:
                strays += 1
                continue
            kept += 1
            unchecked += not trial.thinkingbox.fingerprints
            for name in self._changes(slot, trial):
                changed[name][trial.uid] += 1
        if unchecked:
            log.warning(
                "%s: %s do not say what they ran with, so that is unchecked.", source, count(unchecked, "trial")
            )
        used = self._fingerprints.inputs.changed(inputs) if kept else []
        if changed or used:
            lines = "".join(
                f"\n  {MEANINGS.get(name, name)}: {count(uids.total(), 'trial')}, such as {next(iter(uids))}"
                for name, uids in changed.items()
            ) + "".join(f"\n  {name}" for name in used)
            if not allow_changes:
                is_grading = all(name.startswith((*OF_THE_TEST, "judge", TEST_FILE)) for name in [*changed, *used])
                regrade = " `tb run-test --update` grades them anew." if is_grading else ""
                advice = f"Undo that, choose another output, or pass {option('--allow-changes')} to mix the results."
                raise InputError(
                    f"{source} cannot be resumed, because these have changed since:{lines}\n{advice}{regrade}"
                )
            log.warning("Mixing results, although these have changed:%s", lines)
        return strays

    def adopt(self, trials: Iterable[Trial], hold: _Take, discard: _Take) -> Iterator[tuple[int, Trial]]:
        """Yield the finished trials, `hold` those that only need grading, and note both in the plan."""
        for slot, trial in self._matched(trials, discard):
            if slot is None:
                continue
            if self._needs_grading(slot, trial):
                self._plan.ungraded[slot] = trial.thinkingbox.id = trial.thinkingbox.id or uuid.uuid4().hex
                hold(trial)
            else:
                self._plan.finished.add(slot)
                yield slot, trial

    def _matched(
        self, trials: Iterable[Trial], discard: _Take = lambda trial: None
    ) -> Iterator[tuple[int | None, Trial]]:
        """Trials that must be run again go to `discard`."""
        taken: set[int] = set()
        seen: set[str | None] = set()
        self.stateless = self.spoilt = 0
        for trial in trials:
            if trial.thinkingbox.id and trial.thinkingbox.id in seen:
                continue
            if trial.is_system_error:
                discard(trial)
                continue
            seen.add(trial.thinkingbox.id)
            repetition, free = _repetition(trial), []
            if repetition is not None and repetition < self._plan.repeat:
                trial.metadata["repetition"] = repetition
                positions = self._positions.get(_composed(trial.uid), ())
                slots = (position * self._plan.repeat + repetition for position in positions)
                free = [slot for slot in slots if slot not in taken]
            # Files in different folders can give different tasks one uid.
            slot = min(free, key=lambda slot: len(self._changes(slot, trial)), default=None)
            if slot is not None:
                trial.uid = self._plan.at(slot)[0].uid
                if self._redo_user_mistakes and mistakes_of(trial):
                    self.spoilt += 1
                    discard(trial)
                    continue
                if self._needs_grading(slot, trial) and not trial.can_be_graded_again:
                    self.stateless += 1
                    discard(trial)
                    continue
                taken.add(slot)
            yield slot, trial

    def _needs_grading(self, slot: int, trial: Trial) -> bool:
        if not self._grade or not self._plan.at(slot)[0].is_graded:
            return False
        failure = trial.thinkingbox.failure
        return trial.test_result is None or (failure is not None and failure.party != "test")

    def _changes(self, slot: int, trial: Trial) -> list[str]:
        changes = self._fingerprints.changed(self._plan.at(slot)[0], trial.thinkingbox.fingerprints)
        return [name for name in changes if name not in OF_THE_TEST or not self._needs_grading(slot, trial)]
