"""One episode as a trainer sees it, for any trainer. What goes in and what comes out can be pickled.

A fault ends its own rollout, with no reward. Only one that every rollout would meet, such as a wrong key, is raised.
"""

import copy
import inspect
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple, cast

from thinkingbox.core import jsonio
from thinkingbox.core.background import apart
from thinkingbox.core.errors import Fault, InputError
from thinkingbox.core.jsonio import Json
from thinkingbox.core.messages import MessageT
from thinkingbox.core.model import Model, Reply, Tokens
from thinkingbox.core.task import Task
from thinkingbox.core.trial import Failure, Fork, Trial
from thinkingbox.core.wording import warn_once
from thinkingbox.episode import Episode
from thinkingbox.forking.live import Move, inherit
from thinkingbox.models.chat import tool_schemas
from thinkingbox.models.factory import model_factory
from thinkingbox.models.settings import ChatSettings
from thinkingbox.sandbox import Sandbox
from thinkingbox.train.held_out import refuse_task
from thinkingbox.train.rewards import NATURAL_ENDS, check_partial_credit, flags_of, is_blamed_for_the_judge, reward_of
from thinkingbox.train.tokens import Row, check_count, check_tokens, extended
from thinkingbox.train.wire import Action, chat_messages, read_action
from thinkingbox.trial import OpenTrial
from thinkingbox.users.facts import brings_its_user

# With `top_logprobs` left out or null, vLLM sends no logprobs.
_ASK_FOR_TOKENS = {"return_token_ids": True, "logprobs": True, "top_logprobs": 0}


@dataclass(frozen=True)
class Rules:
    partial_credit: float = 0.0
    """The most that a failed rollout can earn for the state it left."""
    tokens: bool = False
    """Every reply must come with its token ids. The configured agent's server is asked for them."""
    merge_system_messages: bool = False
    """For chat templates that take only one."""
    allow_held_out: bool = False
    """Accept tasks that exist to measure models."""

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
    """The conversation, in the Chat Completions format, as are `tools`."""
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
    """Who broke it, if anybody did."""
    flags: list[str] = field(default_factory=list)
    """What is worth knowing of it, such as the rules that it broke."""
    trial: Trial | None = field(default=None, repr=False)
    """At the end, the record that `tb infer` would write."""
    fork: Fork | None = None
    """Which episode it was forked from, and after how many steps."""

    @property
    def done(self) -> bool:
        return self.terminated or self.truncated


Policy = Callable[[Rollout], Action | Awaitable[Action | None] | None]
"""Gives the next action, or None to stop and be graded. One that is not async is run on a thread of its own."""


async def roll_out(trial: OpenTrial, policy: Policy | None, rules: Rules) -> Rollout:
    """Play to the end. With no `policy`, the configured agent plays."""
    async with trial:
        play = Play(trial, rules)
        await play.start()
        await play.finish_with(policy)
    return play.rollout


class StartingPoint(NamedTuple):
    """Of an open episode's forks."""

    rows: list[Row]
    steps: int
    tools: list[Json]
    messages: list[MessageT]
    chat_messages: bytes
    """Each fork reads its own from this JSON, which is quicker than translating them again."""


class Play:
    """An open trial as a trainer sees it: actions go in, and a new `rollout` comes out."""

    rollout: Rollout

    def __init__(self, trial: OpenTrial, rules: Rules) -> None:
        task = trial.task
        trial.runner.sandbox.check_user(task)
        if task.user_context and not (trial.runner.sandbox.config.user_model or brings_its_user(task)):
            warn_once("Some tasks need a simulated user, and there is no user_model: the agent's question ends them.")
        self.trial, self._rules = trial, rules
        self._tools: list[Json] = []
        self._rows: list[Row] = []
        self._steps = 0
        self._point: StartingPoint | None = None

    async def start(self) -> None:
        async def start(episode: Episode) -> None:
            self._tools = copy.deepcopy(tool_schemas(episode.tools))
            await episode.start()

        await self._advance(start)

    def starting_point(self) -> StartingPoint:
        shown = jsonio.dumps(self._chat_messages())
        return StartingPoint(self._rows, self._steps, self._tools, list(self.trial.record.messages), shown)

    async def start_as_fork(self, move: Move, point: StartingPoint | None) -> None:
        """`move` brings the episode to the place of the fork. A stored trial has no `point`, and so no tokens."""

        async def start(episode: Episode) -> None:
            self._tools = list(point.tools) if point else copy.deepcopy(tool_schemas(episode.tools))
            await inherit(move, episode)
            self._rows, self._steps = (list(point.rows), point.steps) if point else ([], episode.state.replies)
            if self._steps:
                episode.state.counts_each_call = True

        self._point = point
        await self._advance(start)
        self._point = None

    def prepare(self, action: Action | None) -> Callable[[], Awaitable[None]]:
        """The step that takes `action`. One that is unusable is refused here, before anything has changed."""
        with suppress(Fault):
            if action is not None:
                action = read_action(action, self.trial.record.messages)
                self._tokens_of(action)
        return lambda: self._advance(lambda episode: self._take(episode, action))

    async def finish_with(self, policy: Policy | None) -> None:
        async def act(episode: Episode) -> None:
            if policy:
                await self._take(episode, await ask_policy(policy, self.rollout))
                return
            # The rollouts of a group are meant to differ, also when a script plays them.
            agent = configured_agent(self.trial.runner.sandbox, episode.task, self._rules, int(self.trial.id, 16))
            while not episode.done:
                await self._take(episode, await agent.reply(episode.messages, episode.tools))

        while not self.rollout.done:
            await self._advance(act)

    async def _take(self, episode: Episode, action: Action | None) -> None:
        if action is None:
            episode.end("agent_limit")
            return
        reply = read_action(action, episode.messages)
        if tokens := self._tokens_of(reply):
            self._rows = extended(self._rows, tokens)
        self._steps += 1
        episode.state.counts_each_call = True
        await episode.step(reply)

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

    async def _advance(self, move: Callable[[Episode], Awaitable[None]]) -> None:
        """Make the move, grade if that ended the conversation, and bring `rollout` up to date."""
        trial = self.trial
        await trial.advance(move)
        if ended := not trial.error and trial.episode is not None and trial.episode.done:
            await trial.finish()
        if isinstance(trial.error, PolicyError):
            raise trial.error.args[0]
        if isinstance(trial.error, InputError):
            raise trial.error
        if is_blamed_for_the_judge(trial.record):
            await trial.runner.sandbox.grader.check_judge(trial.task, is_needed=bool(trial.record.thinkingbox.failure))
        self.rollout = self.snapshot(ended=ended)
        if failure := self.rollout.failure:
            if failure.fatal:
                raise Fault(failure.party, failure.message, retryable=failure.retryable, fatal=True)
            outcome = "no reward" if self.rollout.reward is None else "a reward of 0"
            warn_once(f"A rollout has {outcome} ({failure.party}): {failure.message}")

    def _chat_messages(self) -> list[Json]:
        messages = self.trial.record.messages
        if self._point and self._point.messages == messages:
            return cast(list[Json], jsonio.loads(self._point.chat_messages))
        return chat_messages(messages, merge_system_messages=self._rules.merge_system_messages)

    def snapshot(self, *, ended: bool = False) -> Rollout:
        trial = self.trial.record
        over, natural = ended or trial.is_system_error, ended and trial.finish_reason in NATURAL_ENDS
        return Rollout(
            id=self.trial.id,
            uid=trial.uid,
            seed=trial.metadata["rollout_seed"],
            messages=self._chat_messages(),
            tools=self._tools,
            rows=self._rows,
            steps=self._steps,
            terminated=natural,
            truncated=over and not natural,
            reward=reward_of(trial, self._rules.partial_credit) if over else None,
            failure=trial.thinkingbox.failure,
            flags=flags_of(trial),
            trial=trial if over else None,
            fork=trial.thinkingbox.fork,
        )


def configured_agent(sandbox: Sandbox, task: Task, rules: Rules, script_seed: int) -> Model:
    settings = sandbox.config.agent_model
    if not isinstance(settings, ChatSettings):
        return sandbox.agent.model(task, script_seed)
    if settings.seed is not None:
        warn_once("The agent's model has a `seed`, so the rollouts of a group will be alike. Remove it.")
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
