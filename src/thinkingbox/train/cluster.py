"""Rollouts on the nodes of a Ray cluster. The policy, the simulated user and the judge stay in this process.

A rollout whose worker is lost starts again on another, under a new id.
"""

import functools
from collections.abc import Iterable
from typing import Self, Unpack

from pydantic import BaseModel

from thinkingbox.core.background import together
from thinkingbox.core.errors import Fault, InputError
from thinkingbox.core.task import Task
from thinkingbox.run.cluster.link import Lost
from thinkingbox.run.cluster.node import Node
from thinkingbox.run.cluster.ray_site import RaySite
from thinkingbox.run.cluster.relay import Models
from thinkingbox.run.cluster.runner import adopt
from thinkingbox.run.cluster.workers import MOST_TRIES, Cluster, Handlers
from thinkingbox.train.environment import AsyncEnvironment, Environment, Options
from thinkingbox.train.rollouts import Play, Policy, PolicyError, Rollout, Rules, ask_policy, configured_agent, roll_out
from thinkingbox.train.wire import Action
from thinkingbox.trial import PlayedBy


class AsyncRayEnvironment(AsyncEnvironment):
    """`roll_out` runs on the cluster. `reset`, `step` and `fork` stay here, as a lost episode could not go on."""

    def __init__(self, tasks: Iterable[Task] = (), *, address: str = "auto", **options: Unpack[Options]) -> None:
        if not isinstance(address, str):
            raise InputError(f"`address` must be 'auto' or the HOST:PORT of the cluster's head, not {address!r:.60}.")
        super().__init__(tasks, **options)
        self._cluster = Cluster(RaySite(address, self._sandbox, self._known), self._sandbox)

    async def __aenter__(self) -> Self:
        await self._resources.enter_async_context(self._cluster)
        await self._resources.enter_async_context(self._sandbox)
        self._runner.fingerprints.settle(self._known)
        self._entered = True
        return self

    async def roll_out(
        self, policy: Policy | None = None, size: int = 1, task: Task | None = None, *, seed: int | None = None
    ) -> list[Rollout]:
        self._check_player(policy)
        task, seed = self._choose(size, task, seed)
        return await together((self._roll_out(task, n, policy, seed) for n in range(size)), cancel_on_error=True)

    async def _roll_out(self, task: Task, repetition: int, policy: Policy | None, seed: int) -> Rollout:
        raised: list[BaseException] = []

        async def act(rollout: Rollout) -> Action | None:
            assert policy
            try:
                action = await ask_policy(policy, rollout)
            except PolicyError as error:
                raised.append(error.args[0])
                raise
            # A node need not have the SDK that made it.
            return action.model_dump(exclude_none=True) if isinstance(action, BaseModel) else action

        agent = functools.partial(configured_agent, self._sandbox, task, self._rules, 0)
        played_by: PlayedBy = "policy" if policy else "agent"
        for _ in range(MOST_TRIES):
            models = Models(self._cluster.factories(agent, seed))
            handlers: Handlers = {"reply": models.reply, "act": act}
            try:
                rollout: Rollout = await self._cluster.run(
                    _play, task, repetition, played_by, seed, self._rules, handlers=handlers
                )
                assert rollout.trial
                adopt(self._runner, rollout.trial, task, models, played_by)
                return rollout
            except Lost as lost:
                problem = f"{lost} The rollout was started {MOST_TRIES} times."
            finally:
                if raised:
                    raise raised[0]
        trial = self._runner.open(task, repetition, played_by=played_by, seed=seed)
        trial.fail(Fault("harness", problem))
        return Play(trial, self._rules).snapshot()


class RayEnvironment(Environment):
    """`AsyncRayEnvironment` for blocking code."""

    def __init__(self, tasks: Iterable[Task] = (), *, address: str = "auto", **options: Unpack[Options]) -> None:
        self._open(AsyncRayEnvironment(tasks, address=address, **options))


async def _play(node: Node, task: Task, repetition: int, played_by: PlayedBy, seed: int, rules: Rules) -> Rollout:
    async def policy(rollout: Rollout) -> Action | None:
        action: Action | None = await node.ask("act", rollout)
        return action

    trial = node.runner().open(task, repetition, played_by=played_by, seed=seed)
    rollout = await roll_out(trial, policy if played_by == "policy" else None, rules)
    node.setup.for_driver(trial.record)
    return rollout
