"""Auditing many tasks at once."""

import logging
import time

from thinkingbox.core.background import together
from thinkingbox.core.task import Task
from thinkingbox.core.text import count
from thinkingbox.run.audit.checks import TaskAudit, audit_task
from thinkingbox.sandbox import Sandbox

log = logging.getLogger(__name__)

_SECONDS_BETWEEN_NOTICES = 30


async def audit_tasks(
    sandbox: Sandbox, tasks: list[Task], done: dict[int, TaskAudit], most: int | None, seed: int, size: int
) -> None:
    """Each audit goes into `done` under its task's place, where it outlasts an interruption."""
    waiting, told = enumerate(tasks), time.monotonic()

    async def work() -> None:
        nonlocal told
        for index, task in waiting:
            done[index] = await audit_task(sandbox, task, most=most, seed=seed)
            if time.monotonic() - told > _SECONDS_BETWEEN_NOTICES:
                told = time.monotonic()
                log.info("Checked %s of %s.", f"{len(done):,}", count(len(tasks), "task"))

    async with sandbox:
        await sandbox.prepare(tasks)
        await together((work() for _ in range(min(size, len(tasks)))), cancel_on_error=True)
