"""Replaying stored trials, and judging their claims. Only a fatal fault stops either; others are raised at the end."""

import logging
from collections.abc import Callable, Iterable
from contextlib import suppress

from thinkingbox.analysis.diagnosis import Diagnosis, diagnose
from thinkingbox.analysis.state_diff import as_listed, listed_changes
from thinkingbox.core.errors import Fault, InputError, ThinkingBoxError
from thinkingbox.core.jsonio import Json
from thinkingbox.core.messages import spoken
from thinkingbox.core.task import Task
from thinkingbox.core.text import count
from thinkingbox.core.trial import Trial
from thinkingbox.grading.relay import Relay
from thinkingbox.grading.words.judged import Case, judged
from thinkingbox.models.factory import model_factory
from thinkingbox.models.settings import LlmSettings
from thinkingbox.net.client import Http
from thinkingbox.run.audit.replay import Replay, Replayer
from thinkingbox.sandbox import Sandbox

log = logging.getLogger(__name__)


async def replay_trials(
    sandbox: Sandbox,
    tasks: list[Task],
    trials: Iterable[tuple[int, Trial, Task]],
    show: Callable[[int, Trial, Task, Replay], None],
) -> None:
    """Each trial comes with its line number and its task, which is one of `tasks`."""
    broken, replayer = 0, None
    async with sandbox:
        await sandbox.prepare(tasks)
        for number, trial, task in trials:
            if replayer is None or replayer.task is not task:
                replayer = Replayer(sandbox, task)
            try:
                show(number, trial, task, await replayer.replay(trial))
            except Fault as fault:
                if fault.fatal:
                    raise
                broken += 1
                log.warning("Line %d, %s: %s", number, trial.uid, fault)
    if broken:
        raise ThinkingBoxError(f"Could not replay {count(broken, 'trial')}.")


async def judge_claims(
    judge: LlmSettings,
    trials: Iterable[tuple[int, Trial]],
    show: Callable[[int, Trial, Diagnosis, list[Json] | None], None],
) -> None:
    """Each trial comes with its line number. Its claims are None if the judge gave no answer."""
    unanswered = 0
    async with Http() as http:
        make_judge = model_factory(judge, http, role="judge")
        for number, trial in trials:
            diagnosis, claims = diagnose(trial), None
            try:
                claims = (
                    await _untrue(Relay(make_judge, None), trial) if diagnosis.differences or diagnosis.silent else []
                )
            except Fault as fault:
                if fault.fatal:
                    raise
                unanswered += 1
                log.warning("Line %d: %s", number, fault)
            show(number, trial, diagnosis, claims)
    if unanswered:
        raise ThinkingBoxError(f"The judge gave no answer for {count(unanswered, 'trial')}.")


async def _untrue(relay: Relay, trial: Trial) -> list[Json]:
    """By the claim check of a run. Where the record lists no changes, it goes by the calls."""
    said = {at: t.content for at, each in enumerate(trial.messages) for t in spoken([each]) if t.role == "assistant"}
    states: list[Json] = []
    with suppress(InputError):
        effects = context.effects if (context := trial.stored_context()) else {}
        states = [state for state in map(as_listed, effects.values()) if listed_changes(state) is not None]
    changes = [each for state in states for each in state["changes"]]
    unlisted = max(0, sum(state.get("change_count", 0) for state in states) - len(changes))
    found = await judged(Case(trial.messages, said, changes if states else None, unlisted), relay.ask)
    return [{"quote": each.quote, "reason": each.reason.partition(": ")[2]} for each in found if each.quote]
