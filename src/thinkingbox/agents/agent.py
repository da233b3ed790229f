"""The agent under test. Like a resource, it is prepared once for a run and opened for each trial."""

from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass
from functools import partial
from typing import Protocol

from thinkingbox.config import Config
from thinkingbox.core.errors import InputError
from thinkingbox.core.model import Model, ModelFactory
from thinkingbox.core.task import Task
from thinkingbox.episode import Episode
from thinkingbox.models.outside import OutsideSettings
from thinkingbox.models.scripted import runs_function, scripted_agent
from thinkingbox.models.settings import BuiltinSettings
from thinkingbox.net.client import Http


class Player(Protocol):
    """One trial's own agent."""

    @property
    def model(self) -> Model | None:
        """None if the agent asks its models itself."""

    async def play(self) -> None:
        """Take the episode to its end."""


class Agent(Protocol):
    def open(self, episode: Episode, repetition: int) -> AbstractAsyncContextManager[Player]:
        """For an episode that has started. It is closed after grading, and before the trial's resources."""

    def model(self, task: Task, repetition: int = 0) -> Model:
        """For one conversation whose loop is the caller's. Raises `InputError` if the agent has a loop of its own."""

    async def close(self) -> None: ...


@dataclass(frozen=True)
class ModelPlayer:
    episode: Episode
    model: Model

    async def play(self) -> None:
        episode = self.episode
        while not episode.done:
            await episode.step(await self.model.reply(episode.messages, episode.tools))


@dataclass(frozen=True)
class ModelAgent:
    """A model or a script, which gives one reply at a time."""

    make: Callable[[Task, int], Model]

    @asynccontextmanager
    async def open(self, episode: Episode, repetition: int) -> AsyncIterator[Player]:
        yield ModelPlayer(episode, self.model(episode.task, repetition))

    def model(self, task: Task, repetition: int = 0) -> Model:
        return self.make(task, repetition)

    async def close(self) -> None:
        pass


@dataclass(frozen=True)
class BuiltinAgent(ModelAgent):
    settings: BuiltinSettings
    seconds: float

    @asynccontextmanager
    async def open(self, episode: Episode, repetition: int) -> AsyncIterator[Player]:
        if runs_function(self.settings, episode.task, repetition):
            from thinkingbox.agents.reference import as_agent

            yield await as_agent(episode, self.seconds)
        else:
            yield ModelPlayer(episode, self.make(episode.task, repetition))

    def model(self, task: Task, repetition: int = 0) -> Model:
        if runs_function(self.settings, task, repetition):
            raise InputError(f"The reference of {task.uid} is a function. It runs in `tb infer`, `evaluate` or pytest.")
        return self.make(task, repetition)


def make_agent(config: Config, http: Http, models: Callable[..., ModelFactory]) -> Agent:
    match settings := config.agent_model:
        case None:
            return ModelAgent(_missing)
        case BuiltinSettings():
            return BuiltinAgent(partial(scripted_agent, settings), settings, config.limits.agent_seconds)
        case OutsideSettings():
            from thinkingbox.agents.host import OutsideAgent

            return OutsideAgent(settings, config, http)
    factory = models(settings, http)
    return ModelAgent(lambda task, repetition: factory())


def _missing(task: Task, repetition: int) -> Model:
    raise InputError("There is no agent. Pass --model, or set orchestrator.agent_model in the config.")
