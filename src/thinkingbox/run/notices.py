"""Warnings about a run that will work, but may not measure what its user expects."""

import logging
from collections.abc import Sequence

from thinkingbox.config import Config
from thinkingbox.core.task import Task
from thinkingbox.core.text import count
from thinkingbox.core.wording import option
from thinkingbox.models.settings import BuiltinSettings
from thinkingbox.users.facts import brings_its_user

log = logging.getLogger(__name__)


def warn_of_gaps(config: Config, tasks: Sequence[Task]) -> None:
    agent = config.agent_model
    if isinstance(agent, BuiltinSettings):
        log.info("builtin:%s is a scripted agent: its results say nothing about any model.", agent.name)
        unsolved = [task.uid for task in tasks if not task.has_reference]
        if unsolved and agent.name != "idle":
            log.warning(
                "No `reference` calls for %s, such as %s. There the script does nothing.",
                count(len(unsolved), "task"),
                unsolved[0],
            )
    elif config.user_model is None and (needy := [t.uid for t in tasks if t.user_context and not brings_its_user(t)]):
        log.warning(
            "There is no simulated user, which %s may need, such as %s: an agent that asks a question gets no "
            "answer. Pass %s, or set user_model in the config.",
            count(len(needy), "task"),
            needy[0],
            option("--user-model"),
        )
