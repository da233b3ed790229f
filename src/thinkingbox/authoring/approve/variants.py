"""From recorded trials to the outcomes that they had, each as a file that has been seen to accept its trials."""

import hashlib
import math
from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

from thinkingbox.authoring.approve.description import Description, Evidence, Known
from thinkingbox.authoring.approve.texts import PROSE, Texts
from thinkingbox.core.background import apart
from thinkingbox.core.errors import InputError
from thinkingbox.core.secrets import mask_within
from thinkingbox.diff.difference import Difference
from thinkingbox.diff.rendering import format_differences
from thinkingbox.grading.expectation.alignment import aligned
from thinkingbox.grading.expectation.expect import Declared
from thinkingbox.grading.expectation.judging import Recording
from thinkingbox.grading.expectation.reference import Run
from thinkingbox.grading.expectation.spelling import as_yaml

_ORDERS = (("insert", "update", "delete"), ("delete", "update", "insert"), ("update", "delete", "insert"))
"""Constraints and triggers decide in which of them the changes can be made."""
_MOST_VARIANTS, _MOST_REPAIRS = 5, 12

Check = Callable[[str, Sequence[Recording]], Awaitable[list[Difference]]]
"""What a file finds wrong with the first of these trials that it does not accept. It may raise `InputError`."""


@dataclass(eq=False)
class Recorded:
    recording: Recording
    run: Run
    """With only what the agent changed."""
    is_moved: bool = False


@dataclass
class Variant:
    trials: int
    text: str
    notes: dict[tuple[str, str], Texts] = field(default_factory=dict)
    problem: str | None = None
    """Why the text cannot be kept."""

    def id(self, uid: str) -> str:
        return hashlib.sha256(f"{uid}\n{self.text}".encode(errors="replace")).hexdigest()[:7]


@dataclass
class _Group:
    """Trials that did the same, and the others that changed the same rows, which help to show what varies."""

    own: list[Recorded]
    others: list[Recorded]


class Variants:
    def __init__(self, known: Known, check: Check) -> None:
        self._known, self._check = known, check
        self.disputed: dict[str, None] = {}
        """The columns in which trials that changed the same rows differ."""

    async def of(self, trials: Sequence[Recorded], probe: Recorded | None) -> list[Variant]:
        """The commonest first. The `probe` had its counters moved, and counts only if that made no other difference."""
        groups = await apart(partial(self._grouped, trials, probe))
        groups.sort(key=lambda group: -len(group.own))
        found: dict[str, Variant] = {}
        links = {f"{table.name}.{name}" for table in self._known.schema.values() for name in table.links}
        # Rows that differ only in their parents may have been paired wrongly.
        may_be_one, recordings = self.disputed and self.disputed.keys() <= links, [each.recording for each in trials]
        for group in groups[:_MOST_VARIANTS]:
            variant = await self._variant(group)
            if found.setdefault(variant.text, variant) is not variant:
                found[variant.text].trials += variant.trials
            elif may_be_one and not variant.problem and not await self._check(variant.text, recordings):
                return [Variant(len(trials), variant.text, variant.notes)]
        return list(found.values())

    def _grouped(self, trials: Sequence[Recorded], probe: Recorded | None) -> list[_Group]:
        alike: list[list[Recorded]] = []
        for trial in trials:
            if (like := next((each for each in alike if aligned([each[0].run, trial.run]) is not None), None)) is None:
                alike.append(like := [])
            like.append(trial)
        groups = []
        for like in alike:
            parts, places = self._split(like)
            if probe and aligned([like[0].run, probe.run]) is not None:
                more, _ = self._split([*like, probe])
                if len(more) == len(parts) and [probe] not in more:
                    parts, like = more, [*like, probe]
            self.disputed |= dict.fromkeys(places)
            groups += [_Group(part, [each for each in like if each not in part]) for part in parts]
        return groups

    def _split(self, like: Sequence[Recorded]) -> tuple[list[list[Recorded]], list[str]]:
        description = self._description(like, _ORDERS[0])
        description.whole()
        parts = defaultdict(list)
        for at, trial in enumerate(like):
            parts[tuple(texts[at] for _, texts in description.disputes)].append(trial)
        return list(parts.values()), [place for place, _ in description.disputes]

    def _description(self, trials: Sequence[Recorded], order: Sequence[str]) -> Description:
        runs, usual = [each.run for each in trials], [each.run for each in trials if not each.is_moved]
        calls = {repr([(c.tool, c.arguments) for c in run.calls if c.result.wrote is not False]) for run in usual}
        is_shared = any(each.recording.instances.is_shared for each in trials)
        is_noise = len(calls) == 1 and len(usual) > 1 and bool(usual[0].calls) and not is_shared
        return Description(self._known, Evidence(runs, aligned(runs) or [], len(usual) < len(runs), is_noise), order)

    async def _variant(self, group: _Group) -> Variant:
        recordings, size = [each.recording for each in group.own], sum(not each.is_moved for each in group.own)
        trials = group.own if len(group.own) > 2 else [*group.own, *group.others]
        first: Variant | None = None
        tried: list[list[Declared]] = []
        for order in _ORDERS:
            exact: set[str] = set()
            while True:
                description = self._description(trials, order)
                if (changes := await apart(partial(description.whole, exact))) in tried:
                    break
                tried.append(changes)
                write = partial(_text, notes=description.notes)
                changes, found = await self._repaired(changes, write, recordings)
                variant = Variant(size, write(changes), description.notes, _problem(found, self._known.secrets.masked))
                if not found:
                    return variant
                first = first or variant
                blamed = (
                    str(found).split() if isinstance(found, InputError) else (f"{d.table}.{d.column}" for d in found)
                )
                exact.update(blamed)
        assert first
        return first

    async def _repaired(
        self, changes: list[Declared], write: Callable[[list[Declared]], str], recordings: Sequence[Recording]
    ) -> tuple[list[Declared], list[Difference] | InputError]:
        """Without those that triggers and cascades make anyway, and which would otherwise be made twice."""

        async def wrong(changes: list[Declared]) -> list[Difference] | InputError:
            try:
                return await self._check(write(changes), recordings)
            except InputError as error:
                return error

        found, budget = await wrong(changes), _MOST_REPAIRS
        instances = recordings[0].instances.by_name.values()
        has_triggers = any(each.has_triggers for each in instances)
        for table in reversed(list(dict.fromkeys(each.table for each in changes))) if has_triggers else ():
            own = [each for each in changes if each.table == table]
            for dropped in [own, *([each] for each in own[1:] and own)]:
                is_suspect = isinstance(found, InputError) or any(d.table == table and d.kind != "extra" for d in found)
                fewer = [each for each in changes if all(each is not other for other in dropped)]
                if is_suspect and budget and 0 < len(fewer) < len(changes):
                    left, budget = await wrong(fewer), budget - 1
                    is_made = isinstance(left, list) and not any(d.table == table and d.kind == "extra" for d in left)
                    if is_made and _size(left) < _size(found):
                        changes, found = fewer, left
        return changes, found


def _size(found: list[Difference] | InputError) -> float:
    return len(found) if isinstance(found, list) else math.inf


def _text(changes: Sequence[Declared], notes: dict[tuple[str, str], Texts]) -> str:
    if not changes:
        return "# The agent changed nothing, and must change nothing.\nrefusal: true\n"
    free = sorted(place for place, reason in notes if reason == PROSE)
    return "".join(f"# {' '.join(each.split())} is free text: its wording is not graded.\n" for each in free) + as_yaml(
        changes
    )


def _problem(found: list[Difference] | InputError, mask: Callable[[str], str]) -> str | None:
    if isinstance(found, InputError):
        return f"These changes cannot be made again. {mask(str(found))}"
    found = [each.model_copy(update={"actual": mask_within(each.actual, mask)}) for each in found]
    return f"The trials themselves would fail this:\n\n{format_differences(found)}" if found else None
