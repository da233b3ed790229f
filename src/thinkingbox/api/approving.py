"""Recording a task's trials, and keeping what they changed as its expectation."""

import asyncio
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, date, timedelta
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, cast

from thinkingbox.api.arguments import Agent, Options
from thinkingbox.api.evaluation import sandbox_for
from thinkingbox.api.results import Results
from thinkingbox.authoring.approve import showing
from thinkingbox.authoring.approve.description import Known
from thinkingbox.authoring.approve.secrets import Secrets
from thinkingbox.authoring.approve.times import Calendar, days_among
from thinkingbox.authoring.approve.variants import Recorded, Variants
from thinkingbox.authoring.credentials import is_credential
from thinkingbox.core.background import together
from thinkingbox.core.errors import Fault, InputError, ThinkingBoxError
from thinkingbox.core.jsonio import Json, field_of, leaves
from thinkingbox.core.messages import spoken
from thinkingbox.core.task import WORLD, Task
from thinkingbox.core.text import count
from thinkingbox.core.trial import Trial
from thinkingbox.core.wording import called_from_python
from thinkingbox.diff.changes import Change, changes_in
from thinkingbox.diff.delta import Delta
from thinkingbox.diff.difference import STATE_DIFF, Difference
from thinkingbox.diff.schema import Place, columns_named
from thinkingbox.diff.values import loaded, plain
from thinkingbox.episode import Episode
from thinkingbox.files.atomic import atomic_write
from thinkingbox.grading.expectation import approved
from thinkingbox.grading.expectation.expect import Expect
from thinkingbox.grading.expectation.judging import Expectation, Recording
from thinkingbox.grading.expectation.keys import counters_of
from thinkingbox.grading.expectation.reference import Run, altered
from thinkingbox.grading.expectation.spelling import with_alternatives
from thinkingbox.resources.instances import Instances
from thinkingbox.run.notices import warn_of_gaps
from thinkingbox.sandbox import Sandbox
from thinkingbox.trial import Runner

FEWEST_TRIALS, MOST_ROWS = 3, 500
_CUT_SHORT = ("agent_error", "agent_limit", "user_limit")


class Disagreement(ThinkingBoxError):
    def __init__(self, message: str, variants: Mapping[str, str]) -> None:
        super().__init__(message)
        self.variants = variants
        """The text of each that can be picked, by its id."""


class Kept(NamedTuple):
    said: str
    picked: Sequence[str] = ()


async def approve(
    agent: Agent, task: Task, repeat: int, picks: Sequence[str], options: Options, finished: list[Trial] | None = None
) -> Kept:
    """Run the agent, write the task's file and say what it holds. If that raises, nothing has been written.

    Each trial is added to `finished` as it ends.
    """
    with called_from_python():
        sandbox = sandbox_for(agent, task, options)
        warn_of_gaps(sandbox.config, [task])
        approval = _Approval(sandbox, task, max(repeat, FEWEST_TRIALS), int(options.get("concurrency", 5)))
        approval.finished = [] if finished is None else finished
        async with approval.runner.ready_for([approval.blank]):
            return await approval.run(picks)


def keep(task: Task, texts: Sequence[str], heading: str) -> str:
    """Several texts are kept as alternatives."""
    path, text = cast(Path, approved.file_of(task)), with_alternatives(texts)
    if len(data := text.encode()) > approved.LARGEST:
        raise InputError(f"{task.uid}: the changes are over {approved.LARGEST >> 20} MiB. `ignore` the long columns.")
    try:
        old = approved.text_of(path) if path.exists() else None
    except (ThinkingBoxError, OSError):
        old = ""
    try:
        path.parent.mkdir(exist_ok=True)
        with atomic_write(path) as file:
            file.write(data)
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}.") from None
    return showing.kept(task.uid, heading, path, old, text)


class _Approval:
    def __init__(self, sandbox: Sandbox, task: Task, repeat: int, size: int) -> None:
        self.runner, self._task, self._repeat, self._room = Runner(sandbox), task, repeat, asyncio.Semaphore(size)
        self._path, self._match = cast(Path, approved.file_of(task)), task.metadata[approved.APPROVAL]["match"]
        self._given = {name: task.expect[name] for name in approved.NOT_RECORDED if name in task.expect}
        self.blank = self._with(expect={"calls": [], "refusal": True, **self._given})
        """The task, expecting nothing."""
        self.finished: list[Trial] = []

    def _with(self, **entry: Any) -> Task:
        task, first = self._task, next(iter(self._task.resources))
        return task.model_copy(update={"init": task.init | {first: task.init[first] | entry}})

    async def run(self, picks: Sequence[str]) -> Kept:
        task, trials = self._task, await self._trials()
        heading = f"{count(len(trials), 'trial')} agreed"
        if "unapproved" not in task.expect and await self._all_pass(trials):
            return Kept(showing.unchanged(task.uid, len(trials), self._path))
        counters = counters_of([change for each in trials for change in each.run.changes])
        probe = (await self._record(self.blank, self._repeat, counters))[1] if counters else None
        known = self._known(trials)
        finder = Variants(known, self._check)
        variants = await finder.of(trials, probe)
        if days := await self._days_of_the_world(trials, known.calendar):
            known = replace(known, calendar=replace(known.calendar, of_the_world=days))
            variants = await Variants(known, self._check).of(trials, probe)
        known.calendar.refuse_named_days()
        picked: list[str] = []
        if len(variants) > 1 or variants[0].trials < len(trials):
            usable = {each.id(task.uid): each for each in variants if not each.problem}
            if not (picked := [each for each in dict.fromkeys(picks) if each in usable]):
                shown = showing.disagreement(task.uid, len(trials), variants, list(finder.disputed))
                raise Disagreement(
                    shown,
                    {name: each.text for name, each in usable.items()},
                )
            variants, heading = [usable[each] for each in picked], "picked"
        if variants[0].problem:
            raise InputError(showing.unusable(task.uid, variants[0]))
        said = keep(task, [each.text for each in variants], heading)
        return Kept(said + showing.notes(variants, known.secrets.masked), picked)

    async def _trials(self) -> list[Recorded]:
        """The first runs alone, so that the others have another second on the clock."""
        found = [await self._record(self.blank, 0)]
        if found[0][1]:
            if any(change.after for change in found[0][1].run.changes):
                await asyncio.sleep(1.05 - time.time() % 1)
            found += await together(self._record(self.blank, number) for number in range(1, self._repeat))
        if spoilt := [trial for trial, recorded in found if not recorded]:
            unpassed = Results(trial for trial, _ in found)
            why = f"A conversation was cut short ({spoilt[0].finish_reason})." if unpassed else repr(unpassed)
            raise InputError(f"{self._task.uid}: nothing was approved, since a trial did not end well. {why}")
        trials = [recorded for _, recorded in found if recorded]
        for each in trials:
            delta = each.recording.delta
            if what := delta.damage or ", ".join(dict.fromkeys([*delta.reshaped, *(t for t, _ in delta.redefined)])):
                raise InputError(f"{self._task.uid}: only changes to rows can be approved, and a trial altered {what}.")
            if len(each.run.changes) > MOST_ROWS:
                raise InputError(
                    f"{self._task.uid}: a trial changed {len(each.run.changes):,} rows, and the most is {MOST_ROWS}. "
                    "`ignore` the largest table, or write `sql` for it by hand."
                )
        return trials

    async def _record(self, task: Task, repetition: int, move: Sequence[Place] = ()) -> tuple[Trial, Recorded | None]:
        """Nothing is recorded of a trial that errors, crashes, meets a limit or fails a check."""
        found: list[Recorded] = []

        async def prepare(episode: Episode) -> None:
            async def judge(instances: Instances, changes: list[Change], delta: Delta) -> Json:
                # To be given a counter, a table of SQLite's is redefined.
                recording = await Recording.of(instances, changes, replace(delta, redefined={}) if move else delta)
                if start:
                    own = delta.since(start, instances.ignored.tables)
                    changes = changes_in(own, instances.schema, instances.ignored, recording.clock)
                run = Run(recording.clock, changes, calls=instances.calls[earlier:], unseen=recording.unseen)
                found[:] = [Recorded(recording, run, bool(move))]
                return {STATE_DIFF: []}

            await episode.start()
            copy = cast(Instances, episode.toolbox)
            start, earlier, copy.judge = await copy.delta() if task.history else None, len(copy.calls), judge
            if move:
                await altered(copy, move, ())

        async with self._room, self.runner.open(task, repetition) as trial:
            await trial.advance(prepare)
            await trial.advance(trial.play_agent)
            self.finished.append(record := await trial.finish())
        return record, found[0] if record.outcome == "pass" and record.finish_reason not in _CUT_SHORT else None

    async def _all_pass(self, trials: Sequence[Recorded]) -> bool:
        try:
            return not await self._judged(Expect.parse(self._task.expect), [each.recording for each in trials])
        except InputError:
            return False

    async def _check(self, text: str, recordings: Sequence[Recording]) -> list[Difference]:
        """As it will be read from its file."""
        expect = approved.parsed(text, self._path, self._match)
        return await self._judged(expect.model_copy(update={"ignore": self._given.get("ignore", [])}), recordings)

    async def _judged(self, expect: Expect, recordings: Sequence[Recording]) -> list[Difference]:
        try:
            expectation = await Expectation.learn(
                self.runner.sandbox.expectations.references(recordings[0].instances, expect)
            )
            for each in recordings:
                if differences := await expectation.judge_again(each):
                    return differences
        except Fault as fault:
            if fault.party == "harness":
                raise
            raise InputError(str(fault)) from None
        return []

    def _known(self, trials: Sequence[Recorded]) -> Known:
        task, like = self._task, trials[0].recording.instances
        for name in self._match:
            columns_named(like.schema, name)
        seed = cache(self.runner.sandbox.expectations.references(like, Expect(calls=[]))[0].seed)
        said = [task.query, task.user_context, *(task.user_script or ()), task.scenario.bot_instructions]
        words = "\n".join(filter(None, [*said, *(each.content for each in spoken(task.history or []))]))

        def seeded() -> Iterator[tuple[str, object]]:
            for table in like.schema.values():
                for name, column in table.columns.items() if not table.name.startswith("@") else ():
                    called = f"{table.name}_value" if name == "key" else name
                    if column.kind in ("text", "other", "uuid") and is_credential(called):
                        yield from ((called, cell) for cell in seed((table.name, name)))

        secrets = Secrets(words, [each for trial in trials for each in _named(trial.run)], seeded)
        return Known(like.schema, seed, self._match, Calendar(trials[0].run.clock, words), secrets)

    async def _days_of_the_world(self, trials: Sequence[Recorded], calendar: Calendar) -> set[date]:
        """Those that were taken to follow the real clock, and are gone when the world's is moved instead."""
        now, first = calendar.clock.now, next(iter(self._task.resources))
        is_apart = now.astimezone(calendar.clock.zone or UTC).date() != calendar.today
        if not (calendar.guessed and is_apart and trials[0].run.calls and WORLD in self._task.state[first]):
            return set()
        later = self._with(expect=self.blank.expect, now=plain(now + timedelta(days=3)))
        _, probe = await self._record(later, self._repeat + 1)
        if probe is None:
            return set()
        cells = [cell for change in probe.run.changes for cell in (change.after or {}).values()]
        moved = days_among(cells, calendar.today.year)
        return {day for day in calendar.guessed if day not in moved and day + timedelta(days=3) in moved}


def _named(run: Run) -> Iterator[tuple[str, object]]:
    rows = [row for change in run.changes for row in (change.before, change.after) if row]
    documents = [
        {name: loaded(cell, "json") if str(cell)[:1] in "{[" else cell for name, cell in row.items()} for row in rows
    ]
    for path, value in leaves([*documents, *(call.arguments for call in run.calls)]):
        yield field_of(path), value
