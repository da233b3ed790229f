"""Owns what trials share (tool pools or a proxy, graders, connections) and opens an episode for each.

```python
async with Sandbox(config, servers) as sandbox, sandbox.episode(task) as episode:
    while not episode.done:
        await episode.step(await model.reply(episode.messages, episode.tools))
    trial = await episode.grade()
```
"""

from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AbstractContextManager, AsyncExitStack, asynccontextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Self, cast

from thinkingbox.agents.agent import make_agent
from thinkingbox.config import Config
from thinkingbox.core.errors import InputError
from thinkingbox.core.model import ModelFactory
from thinkingbox.core.task import TAU2, UNLIMITED, Task
from thinkingbox.core.wording import option
from thinkingbox.episode import Episode
from thinkingbox.grading.grader import Grader
from thinkingbox.grading.prompts import load_judge_prompts
from thinkingbox.models.cache.current import current_samples
from thinkingbox.models.cache.folder import Cache
from thinkingbox.models.factory import model_factory
from thinkingbox.models.settings import BuiltinSettings, ChatSettings
from thinkingbox.net.client import Http
from thinkingbox.relay.host import ModelRelay
from thinkingbox.relay.traffic import Traffic
from thinkingbox.resources.base import Conditions, Limits
from thinkingbox.resources.instances import Instances
from thinkingbox.resources.kinds import Resources
from thinkingbox.resources.mcp.host import LocalHost
from thinkingbox.resources.mcp.proxy_client import ProxyHost
from thinkingbox.resources.mcp.resource import McpServers
from thinkingbox.resources.mcp.servers import Servers
from thinkingbox.users.facts import FactSheetUser, brings_its_user, sheet_of
from thinkingbox.users.prompts import load_user_prompts
from thinkingbox.users.simulated import SimulatedUser, User

if TYPE_CHECKING:
    from thinkingbox.grading.expectation.expectations import Expectations
    from thinkingbox.models.cache.samples import Samples
    from thinkingbox.tau2.domains import Domains


class Sandbox:
    def __init__(
        self,
        config: Config | None = None,
        servers: Servers | None = None,
        *,
        servers_python: str | None = None,
        linger: bool = False,
        debug_test: bool = False,
        http: Http | None = None,
        grader: type[Grader] = Grader,
        models: Callable[..., ModelFactory] = model_factory,
        cache: Cache | None = None,
    ) -> None:
        """With `mcp_proxy` in the config the tools are the proxy's, and `servers` is not used."""
        self.config = config = config or Config()
        self.user_prompts = load_user_prompts(config.prompts.user, can_end=config.user_can_end_conversation)
        self.judge_prompts = load_judge_prompts(config.prompts.judge)
        self.http = http = http or Http()
        self.cache = cache
        self.models = models = cache.before(models) if cache else models
        self.agent = make_agent(config, http, models)
        self._by_sheet = isinstance(config.user_model, BuiltinSettings)
        self._user = models(config.user_model, http, role="user") if config.user_model and not self._by_sheet else None
        self.judge = models(config.judge_model, http, role="judge") if config.judge_model else None
        self.grader = grader(
            self.judge,
            judge_type=config.judge_type,
            timeout=config.limits.grading_seconds,
            prompts=self.judge_prompts,
            memory_mb=config.limits.server_memory_mb,
            in_process=debug_test,
            check_claims=config.judges_claims,
        )
        self.host: LocalHost | ProxyHost
        if config.mcp_proxy:
            self.host = ProxyHost(config.mcp_proxy, http, linger=linger)
        else:
            self.host = LocalHost(
                servers or Servers(),
                python=servers_python,
                timeout=config.limits.tool_seconds,
                memory_mb=config.limits.server_memory_mb,
                search_model=config.search.model,
            )
        self.resources = Resources(
            McpServers(self.host),
            Limits(config.limits.tool_seconds, config.limits.settle_seconds, config.limits.app_seconds),
        )
        self._relay = ModelRelay(config.relay, http)
        self.resources.relay = self._traffic
        self._servers_python = servers_python
        self.resources.provided[TAU2] = self._tau2
        self.grader.evaluator = lambda task, *given: cast("Domains", self.resources.of(task)[TAU2]).evaluate(
            task, *given
        )
        self._closing = AsyncExitStack()

    async def __aenter__(self) -> Self:
        await self._closing.enter_async_context(self.http)
        self._closing.push_async_callback(self._relay.close)
        await self._closing.enter_async_context(self.grader)
        if isinstance(self.host, LocalHost):
            await self._closing.enter_async_context(self.host)
        self._closing.push_async_callback(self.resources.close)
        self._closing.push_async_callback(self.agent.close)
        return self

    async def __aexit__(self, *error: object) -> None:
        await self._closing.aclose()

    @cached_property
    def expectations(self) -> "Expectations":
        from thinkingbox.grading.expectation.expectations import Expectations

        async def drive(copy: Instances) -> None:
            from thinkingbox.agents import reference

            await reference.drive(copy, seconds=self.config.limits.agent_seconds)

        return Expectations(self.resources, drive)

    def _tau2(self) -> "Domains":
        from thinkingbox.tau2.domains import Domains

        return Domains(TAU2, python=self._servers_python, memory_mb=self.config.limits.server_memory_mb)

    def samples(self, task: Task, trial: int | str) -> "Samples | None":
        """One trial's part of the cache, if there is one."""
        return self.cache.samples(task, trial) if self.cache else None

    def _traffic(self, task: Task, conditions: Conditions | None) -> AbstractContextManager[Traffic]:
        return self._relay.open(self.samples(task, "reference") if conditions else current_samples.get())

    async def prepare(self, tasks: Sequence[Task]) -> None:
        """Start what the tasks' trials share, and refuse a task that could not run."""
        for task in tasks if self.config.agent_model else ():
            self.check_user(task)
        for task in tasks if self._by_sheet else ():
            if task.user_context:
                sheet_of(task)
        if graded := [task for task in tasks if task.resources]:
            self.expectations.check(graded)
        await self.resources.prepare(tasks)
        if graded:
            await self.expectations.try_inserts(graded)

    def check_user(self, task: Task) -> None:
        """Without a user, nobody would tell the agent what a τ²-bench task is. Only a script needs no telling."""
        if task.is_tau2 and not (self._user or isinstance(self.config.agent_model, BuiltinSettings)):
            raise InputError(
                f"In τ²-bench a model plays the user, who opens the conversation. Give {option('--user-model')} one."
            )

    def user(self, seed: int | None = None, task: Task | None = None) -> User | None:
        """The configured user, for one conversation. The fact-sheet user needs the `task`."""
        make, can_end = self.user_factory(seed), self.config.user_can_end_conversation
        if task and (self._by_sheet or (make is None and brings_its_user(task))):
            return FactSheetUser.of(task, can_end=can_end)
        return SimulatedUser(make(), self.user_prompts, can_end=can_end) if make else None

    def user_factory(self, seed: int | None = None) -> ModelFactory | None:
        """Only Chat Completions takes a `seed`."""
        if seed is not None and isinstance(settings := self.config.user_model, ChatSettings):
            return self.models(settings.model_copy(update={"seed": seed}), self.http, role="user")
        return self._user

    @asynccontextmanager
    async def episode(
        self, task: Task, *, start: bool = True, unattended: bool = True, seed: int | None = None
    ) -> AsyncIterator[Episode]:
        """An episode on private resources, which last until the block ends.

        One that is not `unattended` has no simulated or scripted user, and no default limit: the caller sees to both.
        """
        async with (self.expectations if task.resources else self.resources).open(task) as toolbox:
            has_user = task.user_context and unattended
            if task.is_tau2:
                from thinkingbox.tau2.conversation import open_episode

                make, settings = self.user_factory(seed) if has_user else None, self.config.user_model
                episode = open_episode(
                    task, toolbox, make() if make else None, settings.name if settings else None, self.grader
                )
            else:
                user = self.user(seed, task) if has_user else None
                limit = self.config.limits.agent_actions if unattended else UNLIMITED
                episode = Episode(task, toolbox, user=user, grader=self.grader, max_actions=limit, scripted=unattended)
            if start:
                await episode.start()
            yield episode
