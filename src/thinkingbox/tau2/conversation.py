"""τ²-bench's rules of conversation, which replace ours for its tasks.

The agent greets, and only the user can end the conversation. A limit on steps or on errors, both of which count the
user's as well as the agent's, cuts it short. All that decides these is in the record, so a fork needs nothing more.
"""

from collections.abc import Sequence
from itertools import takewhile
from typing import cast

from thinkingbox.core.errors import Fault
from thinkingbox.core.messages import MessageT, ParallelToolCall, Text, ToolCall, ToolResponse, calls_in, spoken
from thinkingbox.core.model import Model, Reply
from thinkingbox.core.task import TAU2, AgentConfig, Task
from thinkingbox.core.toolbox import Toolbox
from thinkingbox.core.trial import FinishReason, Trial, UserCalls
from thinkingbox.core.verdict import TestContext
from thinkingbox.episode import Episode, Step
from thinkingbox.grading.grader import Grader
from thinkingbox.resources.base import Owner
from thinkingbox.resources.instances import Instances
from thinkingbox.results.tau.rewards import TERMINATION
from thinkingbox.results.tau.turns import FAILED, read_turns
from thinkingbox.tau2.domains import Simulation, simulation_of
from thinkingbox.users.simulated import User, UserTurn
from thinkingbox.users.tools import OwnTools


class Tau2User:
    """A model that is shown the conversation with the roles reversed. Its `context` is its whole system prompt."""

    can_end = True

    def __init__(self, model: Model, stops: Sequence[str]) -> None:
        self._model, self._stops = model, stops

    async def reply(self, messages: Sequence[MessageT], context: str, own: OwnTools = OwnTools()) -> UserTurn:  # noqa: B008
        asked: list[MessageT] = [Text(role="system", content=context), *_reversed_roles(messages, own.used)]
        try:
            reply = await self._model.reply(asked, own.tools)
        except Fault as fault:
            raise fault.blaming("user") from None
        calls, said = calls_in(reply.messages), reply.text
        if reply.cutoff or not (calls or said.strip()):
            raise Fault("user", f"The simulated user gave no usable reply ({reply.cutoff or 'empty'}). {reply.detail}")
        message = Text(role="user", content=said, metadata={"is_user_llm": True})
        if any(stop in said for stop in self._stops):
            message.metadata["is_done"] = True
        return UserTurn(message, [*asked, *reply.messages], reply.usage, calls=reply.messages if calls else ())


def _reversed_roles(messages: Sequence[MessageT], used: Sequence[UserCalls]) -> list[MessageT]:
    """What the agent wrote beside a call never reaches the user."""
    seen: list[MessageT] = []
    words: list[str] = []
    for at, message in enumerate([*messages, None]):
        own = [each for calls in used if calls.at == at for each in calls.messages]
        is_users = isinstance(message, Text) and message.role == "user"
        if words and (own or is_users or message is None):
            seen.append(Text(role="user", content="\n".join(words)))
            words = []
        seen += own
        if not isinstance(message, Text):
            words = []
        elif is_users:
            seen.append(Text(role="assistant", content=message.content))
        elif message.role == "assistant" and message.is_visible:
            words.append(message.content)
    return seen


def _counts(trial: Trial, opening: int) -> tuple[int, int]:
    """Steps and errors. Each reply is a step, and the results of its calls are another."""
    said = [each for each in trial.messages[opening:] if not isinstance(each, Text) or each.is_visible]
    users = [each.messages for each in trial.thinkingbox.user_calls if each.at >= opening]
    kinds = [getattr(each, "role", "assistant" if isinstance(each, ParallelToolCall) else "tool") for each in said]
    steps = 2 * len(users) + sum(
        kind == "user" or kind != last for last, kind in zip([None, *kinds], kinds, strict=False)
    )
    return steps, sum(FAILED in each.metadata for messages in (said, *users) for each in messages)


def open_episode(task: Task, toolbox: Instances, user: Model | None, name: str | None, grader: Grader) -> Episode:
    """`name` is that of the user's model. The record keeps what `tb export` will need of the checkout."""
    opening = cast(Simulation, simulation_of(toolbox)).opening
    kept = {key: opening[key] for key in ("commit", "policy", "max_steps", "max_errors")}
    toolbox.init_result[TAU2] = {**kept, "task": task.init[TAU2]["task"], "user": name if user else None}
    return Tau2Episode(task, toolbox, user=Tau2User(user, opening["stops"]) if user else None, grader=grader)


class Tau2Episode(Episode):
    def __init__(self, task: Task, toolbox: Toolbox, *, user: User | None, grader: Grader | None) -> None:
        self._simulation = cast(Simulation, simulation_of(toolbox))
        self._opening = opening = self._simulation.opening
        filled = {
            "agent": AgentConfig(system_instructions=opening["instructions"], builtin_tools=[]),
            "bot_instructions": opening["policy"],
            "history": task.history or [Text(role="assistant", content=opening["greeting"])],
            "user_context": task.user_context and opening["user_prompt"],
        }
        super().__init__(task.model_copy(update=filled), toolbox, user=user, grader=grader)

    async def start(self, *, ask: bool = True, examples: Sequence[MessageT] = ()) -> None:
        """The environment has already made the calls of the history."""
        self.add(Text(role="system", content=self._opening["agent_prompt"]))
        self.add(*(message.model_copy(deep=True) for message in self.task.history or ()))
        earlier = (self.task.init[TAU2]["task"].get("initial_state") or {}).get("message_history") or ()
        self.trial.thinkingbox.user_calls += [
            each.model_copy(update={"at": each.at + 1}) for each in read_turns(earlier)[1]
        ]
        self.state.opening = len(self.messages)
        if not ask:
            return
        if getattr(self.messages[-1], "role", "") != "assistant":
            self.say(None)
        elif self.user and self.task.user_context:
            await self.ask_user(self.user, self.task.user_context)
        else:
            self.say(self.task.query)

    async def step(self, reply: Reply | Sequence[MessageT]) -> Step:
        step = await super().step(reply)
        return Step(step.messages, self._is_cut_short() or self.done)

    def _is_cut_short(self) -> bool:
        """As in τ²-bench, a limit that is reached by the user's last words counts."""
        steps, errors = _counts(self.trial, self.state.opening)
        reason: FinishReason | None = "agent_error" if errors >= self._opening["max_errors"] else None
        reason = reason or ("agent_limit" if steps >= self._opening["max_steps"] else None)
        if reason and not (self.done and self.trial.finish_reason == reason):
            self.end(reason)
        return reason is not None

    async def _close_turn(self) -> None:
        said = takewhile(lambda each: getattr(each, "role", "") == "assistant", reversed(self.messages))
        if self.state.actions_left <= 0:
            self.end("agent_limit")
        elif not any(each.content.strip() for each in spoken(said)):
            self.flag("agent_empty_reply")
            self.end("agent_error")
        elif self._is_cut_short():
            return
        elif self.user and self.task.user_context:
            await self.ask_user(self.user, self.task.user_context)
        else:
            self.end("no_user_llm")

    async def ask_user(self, user: User, context: str) -> None:
        while (turn := await self._user_reply(user, context)).calls:
            await self.act_as_user(turn.calls)
            if self._is_cut_short():
                return
        self.say(turn.message)
        if turn.message.metadata.get("is_done"):
            self.end("user_done")

    async def _answer(self, call: ToolCall, direct: list[Text]) -> ToolResponse:
        with self._waiting("tool_server"):
            return await self._run_as("agent", call)

    async def _answer_user(self, call: ToolCall) -> ToolResponse:
        return await self._run_as("user", call)

    async def _run_as(self, owner: Owner, call: ToolCall) -> ToolResponse:
        toolbox, simulation = cast(Instances, self.toolbox), self._simulation
        if error := call.metadata.get("error"):
            return ToolResponse(name=call.name, content=str(error), id=call.id, metadata={FAILED: True})
        if any((each.definition.name, each.owner) == (call.name, owner) for each in simulation.tools):
            content = await toolbox.call(call.name, call.arguments, owner)
        else:
            content = (await simulation.call_as(owner, call)).text
        metadata = {FAILED: True} if simulation.has_failed else {}
        return ToolResponse(name=call.name, content=content, id=call.id, metadata=metadata)

    async def context(self) -> TestContext:
        if self.state.context is None:
            users = [each.model_dump() for each in self.trial.thinkingbox.user_calls]
            self._simulation.conversation = {"user_calls": users, TERMINATION: self._termination()}
        return await super().context()

    def _termination(self) -> str:
        """A conversation that a script ended, or that has not ended, is graded as if the user had."""
        if self.trial.finish_reason == "agent_limit":
            return "max_steps"
        if self.trial.finish_reason != "agent_error":
            return "user_stop"
        if _counts(self.trial, self.state.opening)[1] >= self._opening["max_errors"]:
            return "too_many_errors"
        return "context_window_exceeded" if "agent_context_overflow" in self.trial.thinkingbox.flags else "agent_error"
