"""One episode as a trainer sees it, for any trainer. What goes in and what comes out can be pickled.

A fault ends its own rollout, with no reward. Only one that every rollout would meet, such as a wrong key, is raised.
"""

import asyncio
import functools
import inspect
import logging
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, field

from thinkingbox.core.background import apart
from thinkingbox.core.errors import Fault, InputError
from thinkingbox.core.jsonio import Json
from thinkingbox.core.model import Model, Reply, Tokens
from thinkingbox.core.task import Task
from thinkingbox.core.trial import Failure, Trial
from thinkingbox.episode import Episode
from thinkingbox.models.chat import tool_schemas
from thinkingbox.models.factory import model_factory
from thinkingbox.models.settings import ChatSettings
from thinkingbox.sandbox import Sandbox
from thinkingbox.train.held_out import refuse_task
from thinkingbox.train.rewards import NATURAL_ENDS, TEST_CRASHED, check_partial_credit, crashed_the_test, reward_of
from thinkingbox.train.tokens import Row, check_count, check_tokens, extended
from thinkingbox.train.wire import Action, chat_messages, read_action

log = logging.getLogger(__name__)

# With `top_logprobs` left out or null, vLLM sends no logprobs.
_ASK_FOR_TOKENS = {"return_token_ids": True, "logprobs": True, "top_logprobs": 0}


@dataclass(frozen=True)
class Rules:
    partial_credit: float = 0.0
    """The most that a failed rollout can earn for the state it left."""
    tokens: bool = False
    """Every reply must come with its token ids. The configured agent's server is asked for them."""
    merge_system_messages: bool = False
    allow_held_out: bool = False

    def __post_init__(self) -> None:
        check_partial_credit(self.partial_credit)

    def admit(self, task: Task) -> None:
        if not isinstance(task, Task):
            raise InputError(f"Expected a task, and got {task!r:.60}. Pass one from `load_tasks` or `world_task`.")
        if not self.allow_held_out:
            refuse_task(task)
        if not task.is_graded:
            raise InputError(f"{task.uid} has no test, so it can give no reward.")


@dataclass(frozen=True)
class Rollout:
    """An episode so far. Each step gives a new one."""

    id: str
    uid: str
    seed: int
    messages: list[Json] = field(repr=False)
    tools: list[Json] = field(repr=False)
    rows: list[Row] = field(repr=False)
    """One, unless an earlier turn was rewritten. Empty if the actions came with no tokens."""
    steps: int
    terminated: bool = False
    """The agent or the user ended the conversation."""
    truncated: bool = False
    """A limit or a fault ended it."""
    reward: float | None = None
    """None until the end, and after a fault."""
    failure: Failure | None = None
    flags: list[str] = field(default_factory=list)
    trial: Trial | None = field(default=None, repr=False)
    """At the end, the record that `tb infer` would write."""

    @property
    def done(self) -> bool:
        return self.terminated or self.truncated


Policy = Callable[[Rollout], Action | Awaitable[Action | None] | None]
"""Gives the next action, or None to stop and be graded. One that is not async is run on a thread of its own."""


async def roll_out(
    sandbox: Sandbox, task: Task, policy: Policy | None = None, *, seed: int = 0, rules: Rules | None = None
) -> Rollout:
    """Play `task` to the end. With no `policy`, the sandbox's configured agent plays."""
    play = Play(sandbox, task, seed, rules or Rules())
    try:
        await play.start()
        await play.finish_with(policy)
    finally:
        await play.close()
    return play.rollout


class Play:
    """An open episode, and its latest `rollout`. It closes itself at the end."""

    rollout: Rollout
    _episode: Episode

    def __init__(self, sandbox: Sandbox, task: Task, seed: int, rules: Rules) -> None:
        rules.admit(task)
        if task.user_context and not sandbox.config.user_model:
            _warn_once("Some tasks need a simulated user, and there is no user_model: the agent's question ends them.")
        self.id = uuid.uuid4().hex
        self._sandbox, self._task, self._seed, self._rules = sandbox, task, seed, rules
        self._trial = Trial(uid=task.uid, messages=[], test_tags=task.tags, metadata=dict(task.metadata))
        self._tools: list[Json] = []
        self._rows: list[Row] = []
        self._steps = 0
        self._resources = AsyncExitStack()
        seconds = sandbox.config.limits.trial_seconds
        self._deadline = seconds and asyncio.get_running_loop().time() + seconds

    async def start(self) -> None:
        async with self._advancing():
            opening = self._sandbox.episode(self._task, start=False, seed=self._seed)
            self._episode = await self._resources.enter_async_context(opening)
            self._trial, self._tools = self._episode.trial, tool_schemas(self._episode.tools)
            await self._episode.start()

    def prepare(self, action: Action | None) -> Callable[[], Awaitable[None]]:
        """The step that takes `action`. One that is unusable is refused here, before anything has changed."""
        with suppress(Fault):
            if action is not None:
                action = read_action(action, self._episode.messages)
                self._tokens_of(action)

        async def step() -> None:
            async with self._advancing():
                await self._take(action)

        return step

    async def finish_with(self, policy: Policy | None) -> None:
        # The rollouts of a group are meant to differ, also when a script plays them.
        agent = None if policy else configured_agent(self._sandbox, self._task, self._rules, int(self.id, 16))
        while not self.rollout.done:
            async with self._advancing():
                if agent:
                    await self._take(await agent.reply(self._episode.messages, self._episode.tools))
                elif policy:
                    await self._take(await ask_policy(policy, self.rollout))

    async def close(self) -> None:
        try:
            await self._resources.aclose()
        except Exception as error:
            log.warning("%s: closing its tool servers failed. %s", self._task.uid, error)

    async def _take(self, action: Action | None) -> None:
        if action is None:
            self._episode.end("agent_limit")
            return
        reply = read_action(action, self._episode.messages)
        if tokens := self._tokens_of(reply):
            self._rows = extended(self._rows, tokens)
        self._steps += 1
        await self._episode.step(reply)

    def _tokens_of(self, reply: Reply) -> Tokens | None:
        tokens = reply.tokens if reply.tokens and len(reply.tokens.sampled_ids) else None
        if tokens:
            check_tokens(tokens)
        elif self._rules.tokens and reply.messages:
            raise InputError(
                "A reply came with no token ids. Return a Sample, or use a vLLM or SGLang server that knows "
                "`return_token_ids`."
            )
        if reply.tokens and reply.usage and (tokens or self._rows or self._rules.tokens):
            check_count(reply.tokens, reply.usage)
        return tokens

    @asynccontextmanager
    async def _advancing(self) -> AsyncIterator[None]:
        """Run the block, grade if that ended the conversation, and bring `rollout` up to date."""
        limit, ended = asyncio.timeout_at(self._deadline), False
        try:
            async with limit:
                yield
                if ended := self._episode.done:
                    await self._episode.grade()
        except InputError:
            raise
        except PolicyError as error:
            raise error.args[0] from error.args[0].__cause__
        except Exception as error:
            too_slow = Fault("harness", "The rollout ran past limits.trial_seconds.")
            self._trial.record_error(too_slow if limit.expired() else error)
        over = ended or self._trial.is_system_error
        if over:
            await self.close()
        self.rollout = self._snapshot(over, ended and self._trial.finish_reason in NATURAL_ENDS)
        if failure := self.rollout.failure:
            if failure.fatal:
                raise Fault(failure.party, failure.message, retryable=failure.retryable, fatal=True)
            outcome = "no reward" if self.rollout.reward is None else "a reward of 0"
            _warn_once(f"A rollout has {outcome} ({failure.party}): {failure.message}")

    def _snapshot(self, over: bool, natural: bool) -> Rollout:
        trial = self._trial
        trial.thinkingbox.id, trial.metadata["rollout_seed"] = self.id, self._seed
        if crashed_the_test(trial):
            self._episode.flag(TEST_CRASHED)
        return Rollout(
            id=self.id,
            uid=self._task.uid,
            seed=self._seed,
            messages=chat_messages(trial.messages, merge_system_messages=self._rules.merge_system_messages),
            tools=self._tools,
            rows=self._rows,
            steps=self._steps,
            terminated=natural,
            truncated=over and not natural,
            reward=reward_of(trial, self._rules.partial_credit) if over else None,
            failure=trial.thinkingbox.failure,
            flags=list(trial.thinkingbox.flags),
            trial=trial if over else None,
        )


def configured_agent(sandbox: Sandbox, task: Task, rules: Rules, script_seed: int) -> Model:
    settings = sandbox.config.agent_model
    if not isinstance(settings, ChatSettings):
        return sandbox.agent(task, script_seed)
    if settings.seed is not None:
        _warn_once("The agent's model has a `seed`, so the rollouts of a group will be alike. Remove it.")
    body = (_ASK_FOR_TOKENS if rules.tokens else {}) | settings.extra_body
    return model_factory(settings.model_copy(update={"extra_body": body}), sandbox.http)()


class PolicyError(Exception):
    """Carries an error of the caller's own code, which is theirs to see and not a rollout's failure."""


async def ask_policy(policy: Policy, rollout: Rollout) -> Action | None:
    try:
        # Not in the loop's pool, whose few threads would have a large group take turns.
        answer = policy(rollout) if inspect.iscoroutinefunction(policy) else await apart(lambda: policy(rollout))
        return await answer if inspect.isawaitable(answer) else answer
    except Fault:
        raise
    except Exception as error:
        raise PolicyError(error) from None


@functools.lru_cache(256)
def _warn_once(message: str) -> None:
    log.warning("%s", message)
