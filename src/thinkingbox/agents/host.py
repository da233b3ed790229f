"""What an outside agent's trials share: the way to reach it, and the MCP listener."""

from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from typing import cast

from thinkingbox.agents.command import CommandDriver
from thinkingbox.agents.conversation import Conversation
from thinkingbox.agents.driver import Driver
from thinkingbox.agents.endpoint import EndpointDriver
from thinkingbox.agents.function import FunctionDriver
from thinkingbox.agents.mcp_tools import McpTools
from thinkingbox.agents.process import AgentProcesses
from thinkingbox.agents.workers import Workers
from thinkingbox.config import Config
from thinkingbox.core.errors import InputError
from thinkingbox.core.model import Model
from thinkingbox.core.task import Task
from thinkingbox.episode import Episode
from thinkingbox.models.outside import AgentSettings, CommandSettings, FunctionSettings
from thinkingbox.net.client import Http
from thinkingbox.net.loopback import Loopback
from thinkingbox.net.settings import ApiKey
from thinkingbox.processes.trial_command import TrialCommand
from thinkingbox.resources.instances import Instances


class OutsideAgent:
    def __init__(self, settings: AgentSettings, config: Config, http: Http) -> None:
        """A function that cannot be imported, or a program that does not exist, is refused here."""
        self._resources = AsyncExitStack()
        self._agent: Driver | TrialCommand | AgentProcesses
        if isinstance(settings, CommandSettings):
            self._agent = TrialCommand(settings.command, name=settings.name, cwd=Path(), secrets=_proxy_access(config))
            self._resources.push_async_callback(self._agent.close)
        elif not isinstance(settings, FunctionSettings):
            self._agent = EndpointDriver(settings, http)
        elif settings.process:
            self._agent = AgentProcesses(settings, _proxy_access(config))
            self._resources.push_async_callback(self._agent.close)
        else:
            self._agent = FunctionDriver(settings)
        self._database = settings.database
        self._seconds = config.limits.agent_seconds
        self._workers = Workers()
        self._loopback = Loopback()

    @asynccontextmanager
    async def open(self, episode: Episode, repetition: int) -> AsyncIterator[Conversation]:
        episode.state.unmetered = True
        toolbox = cast(Instances, episode.toolbox)
        # The database would be a way round the rules that a task's tools enforce.
        addresses = await toolbox.agents_addresses(with_databases=self._database or not toolbox.tools)
        async with AsyncExitStack() as trial:
            conversation = Conversation(
                episode, await self._driver(toolbox, addresses, trial), addresses, self._seconds
            )
            conversation.model_url = toolbox.relay.url if toolbox.relay else ""
            if conversation.tools:
                serving = self._loopback.serving(McpTools(conversation.tools, conversation.inbox).answer)
                conversation.mcp_url = f"{trial.enter_context(serving)}/mcp"
                toolbox.urls.append(conversation.mcp_url)
            yield conversation

    def model(self, task: Task, repetition: int = 0) -> Model:
        raise InputError("This needs a model. An agent with its own loop runs in `tb infer`, `evaluate` or pytest.")

    async def _driver(self, toolbox: Instances, addresses: Mapping[str, str], trial: AsyncExitStack) -> Driver:
        if isinstance(agent := self._agent, TrialCommand):
            return CommandDriver(agent, toolbox.copies(), 3 * toolbox.limits.settle_seconds)
        if isinstance(agent, AgentProcesses):
            return await trial.enter_async_context(agent.open(toolbox, addresses))
        if isinstance(agent, FunctionDriver):
            toolbox.agent_activity = self._workers.of_trial()
        return agent

    async def close(self) -> None:
        await self._loopback.close()
        await self._resources.aclose()


def _proxy_access(config: Config) -> set[str]:
    """The proxy would show any trial's effects to whoever had these."""
    if (proxy := config.mcp_proxy) is None:
        return set()
    values = [proxy.endpoint_url, *(proxy.headers or {}).values()]
    values += [proxy.credential.api_key] if isinstance(proxy.credential, ApiKey) else []
    return {form for value in values for form in (value, value.removeprefix("Bearer ")) if form}
