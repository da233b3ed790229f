"""One run of given calls on fresh tool servers, optionally with the state read after each call."""

import asyncio
import re
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass, field
from typing import Any, Literal, cast

from thinkingbox.agents.agent import ModelPlayer
from thinkingbox.agents.reference import as_agent
from thinkingbox.analysis.calls import Exchange, all_exchanges
from thinkingbox.core.jsonio import Json
from thinkingbox.core.messages import Text, calls_in
from thinkingbox.core.task import ReferenceCall, Task
from thinkingbox.core.toolbox import Toolbox
from thinkingbox.core.trial import Trial
from thinkingbox.episode import Episode
from thinkingbox.models.scripted import Asides, ScriptedAgent
from thinkingbox.sandbox import Sandbox
from thinkingbox.trial import OpenTrial, Runner

Verdict = Literal["pass", "fail", "crash", "open"]
"""`open`: the test got as far as a check of the agent's words, which a script cannot settle."""

_READS_WORDS = re.compile(r"\.(?:response|transcript)\b")


@dataclass
class History:
    """The effects at the start, and after each call that reached a server."""

    start: Json = field(default_factory=dict)
    after: dict[int, Json] = field(default_factory=dict)
    """By the position of the call's exchange."""

    def steps(self) -> Iterator[tuple[int, Json, Json]]:
        """Each call's position, with the effects before and after it."""
        return zip(self.after, [self.start, *self.after.values()], self.after.values(), strict=False)


@dataclass
class Run:
    open_trial: OpenTrial
    episode: Episode
    effects: Json
    history: History | None

    @property
    def trial(self) -> Trial:
        return self.episode.trial

    @property
    def exchanges(self) -> list[Exchange]:
        """Without the calls of the task's history."""
        return all_exchanges(self.trial)[len(calls_in(self.episode.task.history or ())) :]

    async def grade(self) -> Verdict:
        trial = await self.open_trial.finish()
        if error := self.open_trial.error:
            raise error
        if failure := trial.thinkingbox.failure:
            return "open" if failure.party == "judge" else "crash"
        if trial.test_result is None or trial.outcome == "pass":
            return "pass"
        return "open" if _READS_WORDS.search(trial.test_result.line_content) else "fail"


class _Watched:
    """A toolbox that reads the state after each call."""

    def __init__(self, episode: Episode, history: History) -> None:
        self._toolbox, self._trial, self._history = episode.toolbox, episode.trial, history

    def __getattr__(self, name: str) -> Any:
        return getattr(self._toolbox, name)

    async def call(self, name: str, arguments: Json, *by: str) -> str:
        result = await self._toolbox.call(name, arguments, *by)
        position = next(each.position for each in all_exchanges(self._trial)[::-1] if each.call.arguments is arguments)
        self._history.after[position] = await self._toolbox.effects()
        return result


@asynccontextmanager
async def playing(
    sandbox: Sandbox, task: Task, script: Callable[[Episode], Awaitable[None]], *, ask: bool, watch: bool
) -> AsyncIterator[Run]:
    """A trial in which `script` has the conversation, with no simulated user. What breaks it is raised."""

    async def move(episode: Episode) -> None:
        await episode.start(ask=ask)
        toolbox, history = episode.toolbox, None
        if watch:
            history = History(await toolbox.effects())
            episode.toolbox = cast(Toolbox, _Watched(episode, history))
        await script(episode)
        episode.toolbox = toolbox
        runs.append(Run(trial, episode, (await episode.context()).effects, history))

    runs: list[Run] = []
    # A quick world never waits, so Ctrl-C would go unheard for a whole task's runs.
    await asyncio.sleep(0)
    async with Runner(sandbox).open(
        task.model_copy(update={"user_context": None, "user_script": None}), played_by="script"
    ) as trial:
        await trial.advance(move)
        if trial.error:
            raise trial.error
        yield runs[0]


def play(
    sandbox: Sandbox,
    task: Task,
    calls: Sequence[ReferenceCall] | None,
    *,
    watch: bool = False,
    confirm: bool = False,
    asides: Asides | None = None,
) -> AbstractAsyncContextManager[Run]:
    """Make the calls, with `confirm` after asking leave, and claim success. Grade the run inside the block.

    None stands for the function that is the task's reference.
    """

    async def script(episode: Episode) -> None:
        if confirm and not episode.done:
            episode.add(Text(role="assistant", content="Shall I go ahead?"))
            episode.say("Yes, go ahead.")
        if calls is None:
            await (await as_agent(episode, sandbox.config.limits.agent_seconds)).play()
        else:
            await ModelPlayer(episode, ScriptedAgent(task, calls, asides)).play()

    return playing(sandbox, task, script, ask=True, watch=watch)
