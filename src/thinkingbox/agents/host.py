"""What an outside agent's trials share: the way to reach it, and the MCP listener."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager
from typing import TYPE_CHECKING, cast

from thinkingbox.agents.command import CommandDriver
from thinkingbox.agents.conversation import Conversation
from thinkingbox.agents.driver import Driver
from thinkingbox.agents.endpoint import EndpointDriver
from thinkingbox.agents.function import FunctionDriver
from thinkingbox.agents.workers import Workers
from thinkingbox.config import Config
from thinkingbox.core.errors import InputError
from thinkingbox.core.model import Model
from thinkingbox.core.task import Task
from thinkingbox.episode import Episode
from thinkingbox.models.outside import AgentSettings, CommandSettings, FunctionSettings
from thinkingbox.net.client import Http
from thinkingbox.net.settings import ApiKey
from thinkingbox.resources.instances import Instances

if TYPE_CHECKING:
    from thinkingbox.agents.listener import Listener


class OutsideAgent:
    def __init__(self, settings: AgentSettings, config: Config, http: Http) -> None:
        """A function that cannot be imported, or a program that does not exist, is refused here."""
        self._driver: Driver
        if isinstance(settings, FunctionSettings):
            self._driver = FunctionDriver(settings)
        elif isinstance(settings, CommandSettings):
            self._driver = CommandDriver(settings, _proxy_access(config), 3 * config.limits.settle_seconds)
        else:
            self._driver = EndpointDriver(settings, http)
        self._database = settings.database
        self._seconds = config.limits.agent_seconds
        self._workers = Workers()
        self._listener: Listener | None = None
        self._starting = asyncio.Lock()
        self._resources = AsyncExitStack()
        self._resources.push_async_callback(self._driver.close)

    @asynccontextmanager
    async def open(self, episode: Episode, repetition: int) -> AsyncIterator[Conversation]:
        episode.state.unmetered = True
        conversation = Conversation(episode, *await self._connect(episode), self._seconds)
        with ExitStack() as trial:
            if conversation.tools:
                serving = (await self._listening()).serving(conversation.tools, conversation.inbox)
                conversation.mcp_url = trial.enter_context(serving)
            yield conversation

    def model(self, task: Task, repetition: int = 0) -> Model:
        raise InputError("This needs a model. An agent with its own loop runs in `tb infer`, `evaluate` or pytest.")

    async def _connect(self, episode: Episode) -> tuple[Driver, str | None]:
        """The driver for this trial, and the URL of the trial's database if the agent may have it."""
        driver, toolbox = self._driver, cast(Instances, episode.toolbox)
        if isinstance(driver, CommandDriver):
            driver = driver.kept_from(tuple(toolbox.sources))
        elif isinstance(driver, FunctionDriver):
            toolbox.has_workers = self._workers.of_trial()
        # The database would be a way round the rules that a task's tools enforce.
        may_connect = (self._database or not toolbox.tools) and "database_url" in await toolbox.addresses()
        if may_connect and isinstance(driver, CommandDriver) and len(toolbox.task.resources) > 1:
            driver = driver.with_copies(toolbox.copies())
        return driver, await toolbox.database_url() if may_connect else None

    async def close(self) -> None:
        await self._resources.aclose()

    async def _listening(self) -> "Listener":
        from thinkingbox.agents.listener import Listener

        async with self._starting:
            if self._listener is None:
                listener = Listener()
                self._resources.push_async_callback(listener.close)
                await listener.start()
                self._listener = listener
        return self._listener


def _proxy_access(config: Config) -> set[str]:
    """The proxy would show any trial's effects to whoever had these."""
    if (proxy := config.mcp_proxy) is None:
        return set()
    values = [proxy.endpoint_url, *(proxy.headers or {}).values()]
    values += [proxy.credential.api_key] if isinstance(proxy.credential, ApiKey) else []
    return {form for value in values for form in (value, value.removeprefix("Bearer ")) if form}
