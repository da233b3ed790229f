"""The one conversation loop. An episode is passive: the caller asks the agent, and hands the reply to `step`.

What the agent does wrong ends or spoils the conversation, and is graded. What anyone else does wrong is raised
as a `Fault`; `trial` then still holds the transcript so far. `observers` are told of each thing that happens.
"""

import logging
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

from thinkingbox.core.errors import Fault
from thinkingbox.core.events import ToolCalled, ToolReturned, TrialGraded
from thinkingbox.core.messages import (
    DONE,
    MessageT,
    ParallelToolCall,
    Text,
    ToolCall,
    ToolCallResponse,
    ToolResponse,
    calls_in,
    spoken,
)
from thinkingbox.core.model import CALL_CUT_SHORT, Reply
from thinkingbox.core.task import UNLIMITED, Task
from thinkingbox.core.toolbox import Toolbox
from thinkingbox.core.trial import Trial
from thinkingbox.core.verdict import CONDUCT, TestContext
from thinkingbox.episode.transcript import grouped
from thinkingbox.episode.user_turns import UserTurns
from thinkingbox.grading.grader import Grader
from thinkingbox.resources.presentation import fill_direct_response, present_tools
from thinkingbox.users.simulated import User

log = logging.getLogger(__name__)

MOST_SILENT_REPLIES = 8
"""Replies in a row that hold nothing but reasoning."""


@dataclass(frozen=True)
class Step:
    messages: Sequence[MessageT]
    """What the reply brought about: tool results, direct responses, the user's answer."""
    done: bool


class Episode(UserTurns):
    def __init__(
        self,
        task: Task,
        toolbox: Toolbox,
        *,
        user: User | None = None,
        grader: Grader | None = None,
        max_actions: int = UNLIMITED,
        scripted: bool = True,
    ) -> None:
        """`max_actions` applies to a task that sets no limit of its own. Only if `scripted` is its script said."""
        task = _with_query_formatted(task, toolbox) if task.format_query else task
        super().__init__(task, toolbox, user=user, max_actions=max_actions, scripted=scripted)
        self.tools = present_tools(task, toolbox.tools)
        self._by_name = {tool.name: tool for tool in self.tools}
        self._grader = grader

    async def start(self, *, ask: bool = True, examples: Sequence[MessageT] = ()) -> None:
        """Give the prompts and any `examples`, replay the history and, with `ask`, put the task's query."""
        task = self.task
        self.add(Text(role="system", content=task.agent.system_instructions))
        policies = [text for text in (task.scenario.bot_instructions, task.bot_instructions) if text is not None]
        if policy := "\n".join(policies):
            self.add(Text(role="system", content=policy))
        self.add(*(message.model_copy(deep=True) for message in (*examples, *(task.history or ()))))
        await self._replay(calls_in(task.history or ()))
        self.state.opening = len(self.messages)
        if self.witness:
            await self.witness.begin(self.state.opening)
        if self.state.actions_left <= 0:
            self.end("agent_limit")
        elif ask:
            self.say(task.query)

    def copy_from(self, original: "Episode") -> None:
        """In place of `start`, go on from where another stands. The two share its messages, which never change."""
        self.add(*original.messages)
        self.trial.thinkingbox.user_calls = list(original.trial.thinkingbox.user_calls)
        self.state.calls, self.state.user_exchanges = list(original.state.calls), list(original.state.user_exchanges)
        if warnings := original.trial.metadata.get("replay_warnings"):
            self.trial.metadata["replay_warnings"] = list(warnings)
        if self.witness and original.witness:
            self.witness.copy_from(original.witness)
        self.count_as(original)

    def count_as(self, original: "Episode") -> None:
        """Take the counters and flags of another that has had the same conversation."""
        own = ("calls", "user_exchanges", "context", "unmetered", "began", "asked")
        self.state = replace(original.state, **{name: getattr(self.state, name) for name in own})
        self.flag(*original.trial.thinkingbox.flags)
        self.trial.thinkingbox.cutoff = original.trial.thinkingbox.cutoff

    async def step(self, reply: Reply | Sequence[MessageT]) -> Step:
        """Take the agent's reply, run its calls and, if its turn is over, have the user answer."""
        if self.done:
            raise RuntimeError("This episode has ended. Check `done` before each step.")
        reply = reply if isinstance(reply, Reply) else Reply(reply)
        self.trial.metadata["time_agent"] += time.monotonic() - self.state.asked
        if reply.usage and self.trial.usage is not None:
            self.trial.usage.append(reply.usage)
        self.state.unmetered |= bool(reply.messages) and reply.usage is None
        self.state.context = None
        await self._note_writes()
        messages = grouped(reply.messages)
        wanted = self._users_tool_in(messages) if reply.is_scripted else None
        if wanted:
            request = Text(role="assistant", content=f"Please use {wanted}.", metadata={"asks_user": True})
            self.add(*spoken(messages), request)
        else:
            self.add(*messages)
        caused = len(self.messages)
        try:
            if wanted:
                await self.act_as_user([each for each in messages if not isinstance(each, Text)])
                self.say(Text(role="user", content="I have done that.", metadata={"scripted": True}))
            elif await self._act(messages, reply):
                await self._close_turn()
        finally:
            self.state.replies += 1
            self.state.asked = time.monotonic()
            self.trial.metadata["time_agent_user_loop"] = self.state.asked - self.state.began
        return Step(self.messages[caused:], self.done)

    async def _act(self, messages: list[MessageT], reply: Reply) -> bool:
        """Whether the agent's turn ended in the ordinary way."""
        acts = [m for m in messages if isinstance(m, ParallelToolCall) or (isinstance(m, Text) and m.is_visible)]
        if reply.cutoff:
            self._cut_off(reply, has_acted=bool(calls_in(acts) or any(text.content for text in spoken(acts))))
            if self.done:
                return False
        if not acts:
            return self._said_nothing(reasoned=bool(messages))
        self.state.silent_replies = 0
        calls: list[ToolCall] = []
        for act in acts:
            if isinstance(act, Text) and act.tag == "text" and act.content.rstrip().endswith(DONE):
                act.metadata["is_done"] = True
            elif isinstance(act, ParallelToolCall) and self.state.actions_left > 0:
                taken = act.tool_calls[: self.state.actions_left if self.state.counts_each_call else None]
                calls += taken
                self.state.actions_left -= (len(taken) - 1) * self.state.counts_each_call
            self.state.actions_left -= 1
        if self._ends_conversation(acts):
            return True
        await self._run(calls)
        return not calls or self.state.actions_left <= 0

    def _cut_off(self, reply: Reply, *, has_acted: bool) -> None:
        if reply.cutoff != "length" and not self.state.replies and not reply.messages and not reply.usage:
            problem = "does not fit the model's context" if reply.cutoff == "context_overflow" else "was filtered"
            # The agent has not yet said a word, so this is none of its doing.
            raise Fault("provider", f"The task's own prompt {problem}. {reply.detail}".strip(), retryable=False)
        self.flag(f"agent_{'cut_by_length' if reply.cutoff == 'length' else reply.cutoff}")
        if reply.detail:
            self.trial.thinkingbox.cutoff = reply.detail
        # Empty arguments mean `{}` only when the agent had the chance to write some.
        for call in calls_in(reply.messages[-1:])[-1:]:
            if not call.arguments and not call.metadata.get("error"):
                call.metadata["error"] = CALL_CUT_SHORT
        if not has_acted:
            self.end("agent_error")

    def _said_nothing(self, *, reasoned: bool) -> bool:
        if not reasoned:
            self.flag("agent_empty_reply")
            return True
        self.state.silent_replies += 1
        if self.state.silent_replies >= MOST_SILENT_REPLIES:
            self.flag("agent_only_reasoned")
            self.end("agent_limit")
        return False

    def _ends_conversation(self, acts: Sequence[MessageT]) -> bool:
        ended = False
        for group in (act for act in acts if isinstance(act, ParallelToolCall)):
            for call in group.tool_calls:
                if call.name in self._by_name and self._by_name[call.name].is_end_turn:
                    ended = call.metadata["is_end_turn_tool"] = group.metadata["is_end_turn_tool"] = True
                    response = ToolResponse(name=call.name, content="", id=call.id)
                    self.state.calls.append(ToolCallResponse(tool_call=call, tool_response=response))
        return ended

    async def _run(self, calls: list[ToolCall]) -> None:
        direct: list[Text] = []
        for call in calls:
            self._emit(ToolCalled(call))
            response = await self._answer(call, direct)
            self._emit(ToolReturned(response))
            self.add(response)
            self.state.calls.append(ToolCallResponse(tool_call=call, tool_response=response))
        self.add(*direct)
        self.state.actions_left -= len(direct)

    async def _answer(self, call: ToolCall, direct: list[Text]) -> ToolResponse:
        """What a tool says straight to the user is added to `direct`."""
        tool = self._by_name.get(call.name)
        if call.metadata.get("error"):
            content = str(call.metadata["error"])
        elif tool is None:
            content = f"Error: function '{call.name}' does not exist"
        elif tool in self.task.agent.builtin_tools:
            content = f"Error: function '{call.name}' has no implementation"
        else:
            with self._waiting("tool_server"):
                content = await self.toolbox.call(call.name, call.arguments)
            await self._note_writes(call.name)
            if tool.direct_response is not None:
                if (filled := fill_direct_response(tool.direct_response, content)) is None:
                    content = "Error in function execution"
                else:
                    direct.append(Text(role="assistant", content=filled, metadata={"tag": "direct"}))
        return ToolResponse(name=call.name, content=content, id=call.id)

    async def _note_writes(self, tool: str | None = None) -> None:
        if self.witness:
            with self._waiting("tool_server"):
                await self.witness.look(len(self.messages), tool)

    async def _replay(self, calls: list[ToolCall]) -> None:
        builtins = {tool.name for tool in self.task.agent.builtin_tools}
        for call in calls:
            if call.metadata.get("error") or call.name in builtins:
                continue
            try:
                with self._waiting("tool_server"):
                    await self.toolbox.call(call.name, call.arguments)
            except Fault as fault:
                # After a call that may or may not have run, nobody knows the starting state.
                if call.name in self._by_name:
                    raise
                warning = f"History replay: tool call {call.name}({call.arguments!r}) failed: {fault}"
                log.warning("%s: %s", self.task.uid, warning)
                self.trial.metadata.setdefault("replay_warnings", []).append(warning)

    async def context(self) -> TestContext:
        """What a test is given. It is stored in `trial` too, so that the trial can be graded again."""
        if self.state.context is None:
            with self._waiting("tool_server"):
                effects = await self.toolbox.effects()
                conduct = self.witness and await self.witness.evidence(self.messages)
            self.state.context = TestContext.model_construct(
                response=self._response(),
                tool_direct_responses=[text.content for text in spoken(self.messages) if text.tag == "direct"],
                effects=effects,
                tool_calls=list(self.state.calls),
                messages=list(self.messages),
                init_result=self.toolbox.init_result,
                session_id=self.toolbox.session_id,
                metadata={CONDUCT: conduct.model_dump()} if conduct else {},
            )
            self.trial.store_context(self.state.context)
            self.trial.store_tools(self.tools)
        return self.state.context

    def _response(self) -> str:
        def answers(messages: Sequence[MessageT]) -> list[str]:
            return [text.content for text in spoken(messages) if text.role == "assistant" and text.tag == "text"]

        parted = self.state.parted_at
        if parted is None or calls_in(self.messages[parted:]):
            return "".join(answers(self.messages[self.state.opening :])[-1:])
        # What followed may be no more than goodbyes, which must not take the place of the answer.
        return "\n\n".join(
            [*answers(self.messages[self.state.opening : parted])[-1:], *answers(self.messages[parted:])]
        )

    async def grade(self) -> Trial:
        """The trial with its verdict. A task with no test code and no expected state gets none."""
        context = await self.context()
        if self._grader and self.task.is_graded:
            with self._waiting("test"):
                scripted = self.trial.thinkingbox.scripted
                self.trial.record_grade(await self._grader.grade(self.task, context, self.toolbox, scripted=scripted))
            self._emit(TrialGraded(self.trial.outcome))
        return self.trial


def _with_query_formatted(task: Task, toolbox: Toolbox) -> Task:
    filled = {}
    for name in ("query", "user_context", "user_script", "bot_instructions"):
        try:
            if given := getattr(task, name):
                texts = [
                    text.format(init=toolbox.init_result) for text in ([given] if isinstance(given, str) else given)
                ]
                filled[name] = texts[0] if isinstance(given, str) else texts
        except (LookupError, ValueError, AttributeError, TypeError) as error:
            problem = f"{task.uid}: format_query cannot fill in `{name}` ({error!r}). Double any literal braces."
            raise Fault("test", problem, retryable=False) from None
    return task.model_copy(update=filled)
