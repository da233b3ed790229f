"""A recorded conversation had again on fresh resources, a step at a time, with no model.

The agent and the user say what they said. Every tool must answer as it did, but for what `Renaming` allows.
"""

import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import cast

from thinkingbox.core import jsonio
from thinkingbox.core.errors import ForkError
from thinkingbox.core.jsonio import Json
from thinkingbox.core.messages import MessageT, Text, ToolResponse, calls_in
from thinkingbox.core.model import Reply
from thinkingbox.core.text import count, one_line, same_start
from thinkingbox.core.trial import ModelCall, Trial, UserCalls
from thinkingbox.episode import Episode
from thinkingbox.episode.user_turns import PARTING
from thinkingbox.forking.renaming import Renaming
from thinkingbox.resources.instances import Instances
from thinkingbox.users.simulated import UserTurn
from thinkingbox.users.tools import OwnTools


def forkable(episode: Episode) -> Instances:
    instances = cast(Instances, episode.toolbox)
    reasons = [each.unforkable for each in instances.by_name.values()]
    reasons.append("its agent can write without a tool, which nothing records" if instances.is_shared else None)
    if reason := next(filter(None, reasons), None):
        raise ForkError(f"{episode.task.uid} cannot be forked: {reason}.")
    return instances


class Replay:
    """It also plays the recorded user."""

    can_end = True

    def __init__(self, episode: Episode, recorded: Trial, renaming: Renaming) -> None:
        forkable(episode)
        self._episode, self._recorded, self._renaming = episode, recorded, renaming
        self._expected = _in_order(recorded)
        self._compared = 0
        episode.state.counts_each_call = "rollout_seed" in recorded.metadata

    @property
    def is_at_end(self) -> bool:
        return self._compared >= len(self._expected)

    async def start(self) -> None:
        with self._as_the_user():
            await self._episode.start()
        self._compare()

    async def step(self) -> None:
        """Give the agent's next reply. Past the last, it gives none, and the conversation ends as it did."""
        episode, recorded = self._episode, self._recorded
        if episode.done:
            raise self._diverged("the conversation ends here, and the recorded one went on")
        if self.is_at_end:
            episode.state.replies += 1
            episode.end(recorded.finish_reason)
            return
        rest = recorded.messages[len(episode.messages) :]
        # A script says the user's part too, within its own reply.
        said = list(itertools.takewhile(lambda each: _is_agents(each) or "scripted" in each.metadata, rest))
        own = [self._renamed(each) for each in itertools.takewhile(lambda each: "asks_user" not in each.metadata, said)]
        reply = Reply(own) if len(own) == len(said) else Reply([*own, *self._users_calls()], is_scripted=True)
        with self._as_the_user():
            await episode.step(reply)
        self._compare()
        if episode.done and self.is_at_end:
            episode.trial.finish_reason = recorded.finish_reason

    async def reply(self, messages: Sequence[MessageT], context: str, own: OwnTools) -> UserTurn:
        self._compare()
        if calls := self._users_calls(at=len(messages)):
            return UserTurn(Text(role="user", content=""), calls=calls)
        message = next(iter(self._recorded.messages[len(messages) :]), None)
        if not (isinstance(message, Text) and message.role == "user"):
            raise self._diverged("the user is asked to speak, and did not in the record")
        return UserTurn(cast(Text, self._renamed(message)), awaits_answer=PARTING in message.metadata)

    def check_changes(self, then: Sequence[Json], now: Sequence[Json], why: str) -> None:
        """The changed rows, in any order."""
        renaming, unmatched, others = self._renaming, [], Counter(jsonio.dumps(each).decode() for each in now)
        # Equal rows first, so that none is taken for a renaming of another.
        for text in (jsonio.dumps(each).decode() for each in then):
            if others[renamed := renaming.applied(text)]:
                others[renamed] -= 1
            else:
                unmatched.append(text)
        left = list(others.elements())
        for text in unmatched:
            if (found := next((other for other in left if renaming.matches(text, other)), None)) is None:
                raise self._diverged(f"it lacks the change {one_line(text, 200)}. {why}")
            left.remove(found)
        if left:
            raise self._diverged(f"the record lacks the change {one_line(left[0], 200)}. {why}")

    @contextmanager
    def _as_the_user(self) -> Iterator[None]:
        episode, recorded = self._episode, self._recorded
        speaks = any(each.metadata.get("is_user_llm") for each in recorded.messages[len(episode.messages) :])
        # A limit may have ended the conversation between the user's calls and its words.
        acts_last = any(each.at == len(recorded.messages) for each in recorded.thinkingbox.user_calls)
        user, episode.user = episode.user, self if speaks or acts_last else None
        try:
            yield
        finally:
            # No model was asked, so no tokens went uncounted.
            episode.user, episode.state.unmetered = user, False

    def _users_calls(self, at: int | None = None) -> list[MessageT]:
        made = len(self._episode.trial.thinkingbox.user_calls)
        following = [each for each in self._recorded.thinkingbox.user_calls[made : made + 1] if at in (None, each.at)]
        return [self._renamed(m) for each in following for m in each.messages if not isinstance(m, ToolResponse)]

    def _renamed(self, message: MessageT) -> MessageT:
        # A provider refuses reasoning that no longer fits its signature.
        if not self._renaming or (isinstance(message, Text) and not message.is_visible):
            return message.model_copy(deep=True)
        return type(message).model_validate(self._renaming.applied(message.model_dump()))

    def _compare(self) -> None:
        fresh = _in_order(self._episode.trial)[self._compared :]
        for then, now in itertools.zip_longest(self._expected[self._compared :][: len(fresh)], fresh):
            if then is None or type(then) is not type(now):
                raise self._diverged(f"the record has no such message as {one_line(' '.join(now.pp()), 200)}")
            if _is_agents(now) or now.metadata.get("is_user_llm") or not isinstance(now, Text | ToolResponse):
                continue
            was = cast(Text | ToolResponse, then).content
            if not self._renaming.matches(was, now.content):
                what = f"{now.name} answers" if isinstance(now, ToolResponse) else f"the {now.role}'s message is"
                start = max(0, same_start(self._renaming.applied(was), now.content) - 40)
                new, old = (repr("..." * bool(start) + one_line(text[start:], 120)) for text in (now.content, was))
                raise self._diverged(f"{what} {new}, and the record has {old}")
        self._compared += len(fresh)

    def _diverged(self, how: str) -> ForkError:
        after = count(self._episode.state.replies, "step")
        return ForkError(
            f"{self._recorded.uid} cannot be forked, since its replay diverges after {after}: {how.rstrip('.')}. "
            "A replay needs the task, tools and limits that the trial had, and tools that answer the same each time."
        )


def _is_agents(message: MessageT) -> bool:
    if isinstance(message, Text):
        return message.role == "assistant" and message.tag != "direct"
    return bool(calls_in([message]))


def _in_order(trial: Trial) -> list[MessageT]:
    """With the user's calls and their results."""
    found = (each for each in trial.timeline() if not isinstance(each, ModelCall))
    return [message for each in found for message in (each.messages if isinstance(each, UserCalls) else [each])]
