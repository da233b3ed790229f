"""Forks of a stored trial, at any of its steps.

A record does not show what its agent wrote without a tool. So before any fork, the whole of it is replayed once, and
must end in the recorded state.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from thinkingbox.core.errors import ForkError, InputError
from thinkingbox.core.jsonio import Json
from thinkingbox.core.task import Task
from thinkingbox.core.text import count
from thinkingbox.core.trial import Fork, Trial
from thinkingbox.diff.difference import STATE_DIFF
from thinkingbox.episode import Episode
from thinkingbox.forking.renaming import Renaming
from thinkingbox.forking.replay import Replay
from thinkingbox.suite.faults import TOOL_FAULTS, as_run
from thinkingbox.trial import Runner

_UNSEEN = "If the agent wrote to the database without a tool, no replay can"


@dataclass(frozen=True)
class Stored:
    """A record whose replay has been checked."""

    task: Task
    record: Trial
    ends: list[int]
    """How many messages there were at the start, and after each step."""

    @property
    def steps(self) -> int:
        return len(self.ends) - 1

    @classmethod
    async def checked(cls, runner: Runner, task: Task, record: Trial) -> "Stored":
        if record.is_altered:
            raise ForkError(f"{record.uid} cannot be forked: its record was shortened, or had a password masked.")
        if record.is_system_error:
            raise ForkError(f"{record.uid} cannot be forked: it broke, so there is no end to check a replay against.")
        context, ends = record.stored_context(), list[int]()
        if task.resources and not context:
            raise ForkError(f"{record.uid} cannot be forked: its record has no state to check a replay against.")

        async def whole(episode: Episode) -> None:
            replay = await _begun(episode, record)
            ends.append(len(episode.messages))
            while not (episode.done and replay.is_at_end):
                await replay.step()
                ends.append(len(episode.messages))
            if context and task.resources:
                then, now = context.effects, (await episode.context()).effects
                replay.check_changes(_changes(task, then), _changes(task, now), _UNSEEN)
                if _differences(task, then) != _differences(task, now):
                    why = "The task expects something else now, or a time that the agent gave has since passed."
                    raise ForkError(f"{record.uid} cannot be forked: its state is no longer judged as it was. {why}")

        async with runner.open(task, played_by="script") as trial:
            await trial.advance(whole)
        if trial.error:
            raise trial.error
        return cls(task, record, ends)

    def at(self, step: int) -> Fork:
        if not 0 <= step <= self.steps:
            raise ForkError(f"{self.record.uid} has {count(self.steps, 'step')}. Give a step from 0 to {self.steps}.")
        return Fork(of=self.record.thinkingbox.id, step=step)


def task_of(record: Trial, tasks: Sequence[Task]) -> Task:
    """The one among these that the record names, with the tool faults that it met."""
    found = [task for task in tasks if task.uid == record.uid]
    if len(found) != 1:
        raise InputError(f"{count(len(found), 'task')} given have the uid {record.uid!r}. Give the trial's own task.")
    # Giving a task its faults twice would tell the agent of them twice.
    return found[0] if found[0].metadata.get(TOOL_FAULTS) else as_run(found[0], record)


async def replay_to(record: Trial, step: int, episode: Episode) -> None:
    """The move that takes a new episode through the record's first steps."""
    replay = await _begun(episode, record)
    for _ in range(step):
        await replay.step()


async def _begun(episode: Episode, record: Trial) -> Replay:
    seconds = record.metadata.get("execution_time") or record.metadata.get("time_agent_user_loop")
    replay = Replay(episode, record, Renaming(seconds if isinstance(seconds, float | int) else 0))
    await replay.start()
    return replay


def _listed(task: Task, effects: Json, key: str) -> list[Json]:
    return [each for name in task.resources for each in effects.get(name, {}).get(key, ())]


def _changes(task: Task, effects: Json) -> list[Json]:
    counts = {name: effects.get(name, {}).get("change_count") for name in task.resources}
    return [*_listed(task, effects, "changes"), counts]


def _differences(task: Task, effects: Json) -> list[str]:
    return sorted(f"{each['kind']} {each['table']} {each.get('column')}" for each in _listed(task, effects, STATE_DIFF))
