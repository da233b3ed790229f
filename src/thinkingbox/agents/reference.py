"""A task's reference where it is a function. It is called once, with a turn, as an agent is."""

import inspect
from collections.abc import Awaitable
from itertools import chain
from typing import Any, cast

from thinkingbox.agents.conversation import Conversation
from thinkingbox.agents.function import FunctionDriver
from thinkingbox.agents.turn import Turn
from thinkingbox.agents.workers import Workers
from thinkingbox.core.background import apart
from thinkingbox.core.errors import InputError
from thinkingbox.core.locate import find, folders_of
from thinkingbox.core.task import Task
from thinkingbox.episode import Episode
from thinkingbox.models.scripted import Asides, claim_of
from thinkingbox.resources.instances import Instances


class _Driver(FunctionDriver):
    """The function need not reply. In later turns there is only the claim of success."""

    def __init__(self, task: Task) -> None:
        self._function = find(str(task.reference_function), folders_of(task))
        self._claim, self._is_done = claim_of(task), False

    async def answer(self, turn: Turn) -> str:
        async def replied(work: Awaitable[Any]) -> str:
            return self._words(await work)

        if self._is_done:
            return self._claim
        self._is_done = True
        reply, error = await apart(lambda: self.call(turn))
        return await self.reply_in((replied(reply) if inspect.isawaitable(reply) else self._words(reply), error))

    def _words(self, reply: object) -> str:
        return reply if isinstance(reply, str) else self._claim


async def as_agent(episode: Episode, seconds: float) -> Conversation:
    """For `builtin:reference` and audits. It is the author's own, and so is given the database too."""
    instances = cast(Instances, episode.toolbox)
    instances.agent_activity = Workers().of_trial()
    addresses = await instances.agents_addresses(with_databases=True)
    if not instances.conditions:
        episode.add(*chain(*Asides.of(episode.task)))
    return Conversation(episode, _Driver(episode.task), addresses, seconds)


async def drive(copy: Instances, *, seconds: float) -> None:
    """For an expectation, on instances on which the history's calls have been made."""
    episode = Episode(copy.task, copy, scripted=False)
    episode.add(*(copy.task.history or ()))
    episode.say(episode.task.query)
    await (await as_agent(episode, seconds)).play()
    if failure := episode.trial.thinkingbox.agent_failure:
        raise InputError(f"The reference {failure.removeprefix('The agent ')}")
