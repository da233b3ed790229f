"""Tasks as a taskset of verifiers, which finds its plugins only at the top level. Needs the `verifiers` extra.

The harness runs in this process. Its requests go through verifiers' own endpoint, which records them for training.
"""

from collections.abc import Iterator
from contextlib import AsyncExitStack
from contextvars import ContextVar
from functools import cached_property
from pathlib import Path
from typing import Any

import aiohttp
import verifiers.v1 as vf

from thinkingbox.cli.options.tasks import agent_or_default, select_tasks
from thinkingbox.core.jsonio import Json
from thinkingbox.core.task import Task
from thinkingbox.suite.generate import generate
from thinkingbox.train import AsyncEnvironment, Rollout, Rules
from thinkingbox.train.catalog import by_uid

__all__ = ["Env", "Harness", "Taskset"]

_PLAYING: ContextVar["Env"] = ContextVar("env")


class TasksetConfig(vf.TasksetConfig):
    suite: str | None = None
    """A Python file that makes tasks, or a bundled suite, as for `tb infer --suite`."""
    dataset: Path | None = None
    """A dataset's folder."""
    agent: str | None = None
    """The prompt in that dataset."""
    count: int = 1000
    """With neither a suite nor a dataset: how many business tasks to generate, of the train split."""
    seed: int = 0
    config: Path | None = None
    """The config file that names the simulated user, the judge and the limits."""
    partial_credit: float = 0.0
    allow_held_out: bool = False


class Taskset(vf.Taskset[vf.Task[vf.TaskData], TasksetConfig]):
    @cached_property
    def tasks(self) -> dict[str, Task]:
        config = self.config
        if config.suite:
            return by_uid(select_tasks(config.dataset, config.agent, None, None, None, config.suite))
        if config.dataset:
            agent = agent_or_default(config.dataset, config.agent)
            return by_uid(select_tasks(config.dataset, agent, None, config.dataset / "test_case", None))
        return by_uid(list(generate(count=config.count, seed=config.seed)))

    def load(self) -> Iterator[vf.Task[vf.TaskData]]:
        for uid, task in self.tasks.items():
            yield vf.Task(vf.TaskData(id=uid, name=uid, prompt=task.query), self.config.task)


class EnvConfig(vf.EnvConfig):
    agent: vf.AgentConfig = vf.AgentConfig(runtime=vf.SubprocessConfig())


class Env(vf.Env[EnvConfig]):
    def __init__(self, config: EnvConfig) -> None:
        super().__init__(config)
        chosen = self.taskset.config
        rules = Rules(partial_credit=chosen.partial_credit, allow_held_out=chosen.allow_held_out)
        self._environment = AsyncEnvironment(self.taskset.tasks.values(), config=chosen.config, rules=rules)
        self._resources = AsyncExitStack()

    async def start(self) -> None:
        await self._resources.enter_async_context(self._environment)
        self._http = await self._resources.enter_async_context(
            aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0), timeout=aiohttp.ClientTimeout())
        )

    async def stop(self) -> None:
        await self._resources.aclose()

    async def run(self, task: vf.Task[vf.TaskData], agents: vf.Agents) -> None:
        _PLAYING.set(self)
        trace = await agents.agent.run(task)
        if trace.ok and "rollout" not in trace.info and not trace.is_timeout:
            raise ValueError("These tasks need their own harness. Leave out --env.agent.harness.")

    async def play(self, uid: str, model: str, endpoint: str, secret: str) -> Rollout:
        async def policy(rollout: Rollout) -> Json | None:
            request = {"model": model, "messages": rollout.messages} | (
                {"tools": rollout.tools} if rollout.tools else {}
            )
            headers = {"Authorization": f"Bearer {secret}"}
            async with self._http.post(f"{endpoint}/chat/completions", json=request, headers=headers) as reply:
                # A limit of verifiers, or the model's context: the episode is graded as it stands.
                if reply.status == 400 and rollout.steps:
                    return None
                if not reply.ok:
                    raise vf.HarnessError(f"The model answered {reply.status}: {await reply.text()}")
                completion: Json = await reply.json()
                return completion

        return (await self._environment.roll_out(policy, task=self.taskset.tasks[uid]))[0]


class Harness(vf.Harness[vf.HarnessConfig]):
    EXECUTES_CODE = NEEDS_CONTAINER = False

    async def launch(
        self, ctx: vf.ModelContext, trace: vf.Trace, runtime: vf.Runtime, endpoint: str, secret: str, *_: Any, **__: Any
    ) -> vf.ProgramResult:
        if (env := _PLAYING.get(None)) is None:
            raise vf.HarnessError("These tasks need their own env. Leave out --env.id.")
        rollout = await env.play(trace.task.data.id, ctx.model, endpoint, secret)
        result = rollout.trial and rollout.trial.test_result
        if rollout.reward is None:
            raise vf.HarnessError(rollout.failure and f"{rollout.failure.party}: {rollout.failure.message}")
        trace.record_reward("verdict", rollout.reward)
        trace.info["rollout"] = {"explanation": result.tb if result else "", "flags": rollout.flags}
        return vf.ProgramResult(0, "", "")
