"""One run of given calls on fresh tool servers, optionally with the state read after each call."""

import re
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass, field
from typing import Any, Literal, cast

from thinkingbox.analysis.calls import Exchange, exchanges_in
from thinkingbox.core.jsonio import Json
from thinkingbox.core.messages import Text, calls_in
from thinkingbox.core.task import ReferenceCall, Task
from thinkingbox.core.toolbox import Toolbox
from thinkingbox.core.trial import Trial
from thinkingbox.episode import Episode
from thinkingbox.models.scripted import ScriptedAgent
from thinkingbox.sandbox import Sandbox

Verdict = Literal["pass", "fail", "crash", "open"]
"""`open`: the test got as far as a check of the agent's words, which a script cannot settle."""

_READS_WORDS = re.compile(r"\.(?:response|transcript)\b")


@dataclass
class History:
    """The effects at the start, and after each call that reached a server."""

    start: Json = field(default_factory=dict)
    after: dict[int, Json] = field(default_factory=dict)
    """By the call's position in the transcript."""

    def steps(self) -> Iterator[tuple[int, Json, Json]]:
        """Each call's position, with the effects before and after it."""
        return zip(self.after, [self.start, *self.after.values()], self.after.values(), strict=False)


@dataclass
class Run:
    episode: Episode
    effects: Json
    history: History | None

    @property
    def trial(self) -> Trial:
        return self.episode.trial

    @property
    def exchanges(self) -> list[Exchange]:
        """Without the calls of the task's history."""
        return exchanges_in(self.trial.messages)[len(calls_in(self.episode.task.history or ())) :]

    async def grade(self) -> Verdict:
        trial = await self.episode.grade()
        if failure := trial.thinkingbox.failure:
            return "open" if failure.party == "judge" else "crash"
        if trial.test_result is None or trial.outcome == "pass":
            return "pass"
        return "open" if _READS_WORDS.search(trial.test_result.line_content) else "fail"


class _Watched:
    """A toolbox that reads the state after each call."""

    def __init__(self, episode: Episode, history: History) -> None:
        self._toolbox, self._messages, self._history = episode.toolbox, episode.messages, history

    def __getattr__(self, name: str) -> Any:
        return getattr(self._toolbox, name)

    async def call(self, name: str, arguments: Json) -> str:
        result = await self._toolbox.call(name, arguments)
        position = max(n for n, call in enumerate(calls_in(self._messages)) if call.arguments is arguments)
        self._history.after[position] = await self._toolbox.effects()
        return result


@contextmanager
def watching(episode: Episode, history: History | None) -> Iterator[None]:
    toolbox = episode.toolbox
    if history is not None:
        episode.toolbox = cast(Toolbox, _Watched(episode, history))
    try:
        yield
    finally:
        episode.toolbox = toolbox


def alone(task: Task) -> Task:
    """The task with no simulated user."""
    return task.model_copy(update={"user_context": None})


@asynccontextmanager
async def play(
    sandbox: Sandbox, task: Task, calls: Sequence[ReferenceCall], *, watch: bool = False, confirm: bool = False
) -> AsyncIterator[Run]:
    """Make the calls, with `confirm` after asking leave, and claim success. Grade the run inside the block."""
    async with sandbox.episode(alone(task)) as episode:
        agent = ScriptedAgent(task, calls)
        if confirm and not episode.done:
            episode.messages.append(Text(role="assistant", content="Shall I go ahead?"))
            episode.say("Yes, go ahead.")
        history = History(await episode.toolbox.effects()) if watch else None
        with watching(episode, history):
            while not episode.done:
                await episode.step(await agent.reply(episode.messages, episode.tools))
        yield Run(episode, (await episode.context()).effects, history)
