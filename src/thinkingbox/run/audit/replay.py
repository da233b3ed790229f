"""A recorded trial run again with no model: the same words, the same calls, fresh tool servers.

The state is read after each of its calls, and of the reference calls, which shows the call that wrote each
wrong value and the call that should have written the right one.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from thinkingbox.analysis.blame import last_to_send
from thinkingbox.analysis.calls import Exchange, all_exchanges, exchanges_in
from thinkingbox.analysis.diagnosis import Diagnosis, diagnose
from thinkingbox.analysis.state_diff import as_hashed, listed_differences, state_diff
from thinkingbox.core.jsonio import Json, leaves
from thinkingbox.core.messages import MessageT, Text, ToolResponse, calls_in
from thinkingbox.core.task import UNLIMITED, Task
from thinkingbox.core.trial import Grade, ModelCall, Trial, UserCalls
from thinkingbox.diff.difference import Difference
from thinkingbox.diff.snapshots import rows_of
from thinkingbox.episode import Episode
from thinkingbox.grading.violations import failing
from thinkingbox.run.audit.changes import STAMP, Changes, logs_in, tables_in
from thinkingbox.run.audit.playback import History, Run, play, playing
from thinkingbox.sandbox import Sandbox


@dataclass(frozen=True)
class Traced:
    difference: Difference
    written_by: int | None = None
    """The position of the trial's call that made it, or that sent a wrong value for what is missing."""
    due_from: int | None = None
    """The index of the reference call that makes it right."""
    user_tool: str | None = None
    """With which the user made it."""


@dataclass(frozen=True)
class Replay:
    trial: Trial
    """As replayed and graded now."""
    diagnosis: Diagnosis
    diverged: list[int]
    """Positions of the calls whose results are not the recorded ones."""
    ends_as_recorded: bool
    """False if both runs have a verdict, and their states differ from the expected one in different places."""
    traced: list[Traced] = field(default_factory=list)
    against_reference: bool = False
    """The servers state no expectation, so the differences are from what the reference calls leave."""


class Replayer:
    """Replays the trials of one task, whose reference calls it runs at most once."""

    def __init__(self, sandbox: Sandbox, task: Task) -> None:
        self._sandbox, self.task = sandbox, task
        self._reference: Run | None = None

    async def replay(self, recorded: Trial) -> Replay:
        """A tool server's failure is raised as a `Fault`."""
        sandbox, task = self._sandbox, self.task
        # Some servers forget what they have reported, so a watched run is graded only where the state is a diff.
        earlier = diagnose(recorded).differences
        has_diff = bool(earlier)
        run = await _rerun(sandbox, task, recorded, watch=has_diff, grade=True)
        # No judge reads a replay's claims, and the words are the same as those that one has read.
        judged = [each for each in recorded.thinkingbox.violations if each.by_judge and task.is_failed_by_claims]
        if judged and (result := run.trial.test_result) and run.trial.outcome != "error":
            run.trial.record_grade(failing(Grade(result=result, violations=run.trial.thinkingbox.violations), judged))
        pairs = zip(exchanges_in(recorded.messages), exchanges_in(run.trial.messages), strict=False)
        diverged = [then.position for then, now in pairs if then.data != now.data]
        diagnosis, stated = diagnose(run.trial), state_diff(run.effects)
        is_comparable = {recorded.outcome, run.trial.outcome} <= {"pass", "fail"}
        as_recorded = not is_comparable or _places(earlier) == _places(diagnosis.differences)
        can_trace = stated.differences if stated else task.has_reference
        if run.trial.outcome == "pass" or not can_trace:
            return Replay(run.trial, diagnosis, diverged, as_recorded)

        watched = run if has_diff else await _rerun(sandbox, task, recorded, watch=True, grade=False)
        history, reference = watched.history or History(), await self._reference_run()
        if stated:
            differences = stated.differences
        else:
            logs = logs_in(reference)
            differences = sorted(Changes(watched, run).between(watched, reference), key=lambda each: each.table in logs)
        exchanges = all_exchanges(run.trial)
        traced = [_trace(difference, exchanges, history, reference) for difference in differences]
        return Replay(run.trial, diagnosis, diverged, as_recorded, traced, against_reference=stated is None)

    async def _reference_run(self) -> Run:
        if self._reference is None:
            calls = None if self.task.reference_function else self.task.reference or []
            async with play(self._sandbox, self.task, calls, watch=True) as run:
                self._reference = run
        return self._reference


def _places(differences: Sequence[Difference]) -> list[tuple[str, str, str | None]]:
    return [(each.kind, each.table, each.column) for each in differences]


async def _rerun(sandbox: Sandbox, task: Task, recorded: Trial, *, watch: bool, grade: bool) -> Run:
    async def script(episode: Episode) -> None:
        said = list(itertools.dropwhile(lambda message: getattr(message, "role", "") == "system", recorded.messages))
        opening = len(recorded.messages) - len(said) + len(episode.task.history or ())
        earlier = opening + len(episode.trial.thinkingbox.user_calls)
        await _converse(episode, [step for step in recorded.timeline() if not isinstance(step, ModelCall)][earlier:])
        episode.end(recorded.finish_reason)

    # The record already shows where a limit fell, and that limit may have been another.
    unbounded = task.model_copy(update={"max_agent_sim_turns": UNLIMITED - 1})
    async with playing(sandbox, unbounded, script, ask=False, watch=watch) as run:
        if grade:
            await run.grade()
        return run


async def _converse(episode: Episode, messages: Sequence[MessageT | UserCalls]) -> None:
    ending = {tool.name for tool in episode.tools if tool.is_end_turn}
    reply: list[MessageT] = []
    for message in [*messages, None]:
        is_direct = isinstance(message, Text) and message.tag == "direct"
        is_said_to_agent = isinstance(message, Text) and message.role != "assistant"
        if message and not (is_direct or is_said_to_agent or isinstance(message, ToolResponse | UserCalls)):
            reply.append(message.model_copy(deep=True))
            continue
        names = {call.name for call in calls_in(reply)}
        if names and not isinstance(message, ToolResponse) and not names & ending:
            # A limit stopped these calls, so they must not run now.
            episode.add(*reply)
        elif reply:
            if episode.done:
                episode.say(None)
            await episode.step(reply)
        reply = []
        if isinstance(message, Text) and is_said_to_agent:
            episode.say(message.model_copy(deep=True))
        elif isinstance(message, UserCalls):
            asked = [each.model_copy(deep=True) for each in message.messages if not isinstance(each, ToolResponse)]
            await episode.act_as_user(asked)


def _trace(difference: Difference, exchanges: list[Exchange], history: History, reference: Run) -> Traced:
    made, due = _Place(difference, history), _Place(difference, reference.history or History())
    calls, kind = reference.exchanges, difference.kind
    index = next((n for n, exchange in enumerate(calls) if exchange.position == due.writer), None)
    # The states alone cannot tell a wrong value from a call too few, or from one too many.
    if kind == "wrong" and index is not None:
        if made.last == due.previous and _times(calls[index], exchanges) < _times(calls[index], calls):
            kind = "missing"
        elif made.previous == due.last and made.writer is not None:
            kind = "extra"
    # A later call that sends a wrong value may change nothing, but it had the last word.
    suspects = [None if kind == "missing" else made.writer, last_to_send(difference, exchanges)]
    if kind == "missing" and difference.kind == "wrong":
        suspects = []
    writer = next((each for each in reversed(exchanges) if each.position in suspects), None)
    traced = Traced(difference.model_copy(update={"kind": kind}), due_from=None if kind == "extra" else index)
    if writer and writer.is_users:
        return replace(traced, user_tool=writer.call.name)
    return replace(traced, written_by=writer.position if writer else None)


def _times(like: Exchange, exchanges: list[Exchange]) -> int:
    return sum(each.succeeded and each.job == like.job for each in exchanges)


class _Place:
    """The last change that a run made where a difference lies: by which call, from what and to what."""

    def __init__(self, difference: Difference, history: History) -> None:
        self.writer: int | None = None
        self.previous = self.last = _read(difference, history.start)
        for position, effects in history.after.items():
            if (reading := _read(difference, effects)) != self.last:
                self.writer, self.previous, self.last = position, self.last, reading


def _read(difference: Difference, effects: Json) -> Any:
    """What the effects hold in the difference's place. Good only for comparing with another reading."""
    table, key, column = difference.table, difference.key, difference.column
    listed = [each for state in effects.values() for each in listed_differences(state) or ()]
    if any(listed_differences(state) is not None for state in effects.values()):
        here = [each for each in listed if each.table == table and each.key == key]
        if column is not None:
            return [(each.kind, repr(each.actual)) for each in here if each.column in (None, column)]
        # A row that is one too many may at first be taken for the due one, with wrong values.
        is_there = key and (difference.kind, difference.change) == ("extra", "insert")
        return any(each.kind != "missing" for each in here) if is_there else here.count(difference)
    tables = [rows for name, rows in tables_in(effects).items() if name == table or name.endswith(f".{table}")]
    rows = [row for each in tables for row in rows_of(each) if key.items() <= row.items()]
    if column is None:
        whole = difference.actual or difference.expected
        return len(rows) if key or not isinstance(whole, dict) else sum(_holds(row, whole) for row in rows)
    return [repr(row.get(column)) for row in rows]


def _holds(row: Json, values: Json) -> bool:
    held = dict(leaves(as_hashed(row)))
    return all(value in (None, STAMP) or held.get(path) == value for path, value in leaves(as_hashed(values)))
