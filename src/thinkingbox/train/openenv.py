"""Tasks as an OpenEnv server. Needs the `openenv` extra.

An action is an assistant message and an observation is the conversation, both in the Chat Completions format.
"""

import functools
from collections.abc import Collection
from typing import Any, Unpack

from fastapi import FastAPI
from openenv.core import env_server
from pydantic import ConfigDict

from thinkingbox.core.errors import InputError
from thinkingbox.core.jsonio import Json
from thinkingbox.core.task import Task
from thinkingbox.core.text import suggest
from thinkingbox.train.catalog import by_uid
from thinkingbox.train.environment import Environment, Options
from thinkingbox.train.rollouts import Rollout


class Message(env_server.Action):
    """An assistant message. With `stop`, the episode ends as truncated, and is graded as it stands."""

    model_config = ConfigDict(extra="allow")

    content: str | list[Json] | None = None
    tool_calls: list[Json] | None = None
    stop: bool = False


class Conversation(env_server.Observation):
    uid: str
    messages: list[Json]
    tools: list[Json]
    truncated: bool
    failure: str | None
    """Who broke the episode, and how. It then has no reward."""


class Session(env_server.Environment):
    """One client's episodes, one after another."""

    SUPPORTS_CONCURRENT_SESSIONS = True

    def __init__(self, environment: Environment, tasks: dict[str, Task]) -> None:
        super().__init__()
        self._environment, self._tasks = environment, tasks
        self._rollout: Rollout | None = None

    def reset(self, seed: int | None = None, episode_id: str | None = None, uid: str | None = None) -> Conversation:
        """The task is `uid`, or else the one that `seed` picks, so that a group shares it, or else the next."""
        if uid is None and seed is not None:
            uid = list(self._tasks)[seed % len(self._tasks)]
        if uid is not None and uid not in self._tasks:
            raise InputError(f"There is no task {uid!r}. {suggest(uid, self._tasks)}")
        self.close()
        return self._observe(self._environment.reset(None if uid is None else self._tasks[uid], seed=seed))

    def step(self, action: Message, timeout_s: float | None = None, **_: Any) -> Conversation:
        if self._rollout is None:
            raise InputError("No episode is open. Send `reset` first, on the same /ws connection.")
        message = None if action.stop else action.model_dump(exclude={"metadata", "stop"})
        return self._observe(self._environment.step(self._rollout, message))

    @property
    def state(self) -> env_server.State:
        rollout = self._rollout
        return env_server.State(episode_id=rollout.id, step_count=rollout.steps) if rollout else env_server.State()

    def close(self) -> None:
        rollout, self._rollout = self._rollout, None
        if rollout:
            self._environment.abandon(rollout)

    def _observe(self, rollout: Rollout) -> Conversation:
        self._rollout, failure = rollout, rollout.failure
        return Conversation(
            uid=rollout.uid,
            messages=rollout.messages,
            tools=rollout.tools,
            done=rollout.done,
            truncated=rollout.truncated,
            reward=rollout.reward,
            failure=failure and f"{failure.party}: {failure.message}",
        )


def create_app(tasks: Collection[Task], *, max_sessions: int = 64, **options: Unpack[Options]) -> FastAPI:
    """An app for uvicorn. The options are those of `Environment`."""
    named = by_uid(tasks)
    session = functools.partial(Session, Environment(named.values(), **options), named)
    app: FastAPI = env_server.create_fastapi_app(
        session, Message, Conversation, max_concurrent_envs=max_sessions, env_name="thinkingbox"
    )
    return app
