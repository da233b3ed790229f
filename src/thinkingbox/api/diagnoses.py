"""Replaying stored trials, and judging their claims. Only a fatal fault stops either; others are raised at the end."""

import logging
from collections.abc import Callable, Iterable

from thinkingbox.analysis.claims import Claim, unsupported_claims
from thinkingbox.analysis.diagnosis import Diagnosis, diagnose
from thinkingbox.core.errors import Fault, ThinkingBoxError
from thinkingbox.core.task import Task
from thinkingbox.core.text import count
from thinkingbox.core.trial import Trial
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
    show: Callable[[int, Trial, Diagnosis, list[Claim] | None], None],
) -> None:
    """Each trial comes with its line number. Its claims are None if the judge gave no answer."""
    unanswered = 0
    async with Http() as http:
        make_judge = model_factory(judge, http, role="judge")
        for number, trial in trials:
            diagnosis, claims = diagnose(trial), None
            try:
                claims = await unsupported_claims(make_judge(), trial, diagnosis)
            except Fault as fault:
                if fault.fatal:
                    raise
                unanswered += 1
                log.warning("Line %d: %s", number, fault)
            show(number, trial, diagnosis, claims)
    if unanswered:
        raise ThinkingBoxError(f"The judge gave no answer for {count(unanswered, 'trial')}.")
