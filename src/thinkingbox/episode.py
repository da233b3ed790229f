"""The one conversation loop. An episode is passive: the caller asks the agent, and hands the reply to `step`.

What the agent does wrong ends or spoils the conversation, and is graded. What anyone else does wrong is raised
as a `Fault`; `trial` then still holds the transcript so far. `observers` are told of each thing that happens.
"""

import logging
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from thinkingbox.core.errors import Fault, Party
from thinkingbox.core.events import (
    ConversationEnded,
    Event,
    MessageAdded,
    Observers,
    ToolCalled,
    ToolReturned,
    TrialGraded,
    UserAsked,
)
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
from thinkingbox.core.trial import FinishReason, Trial, UserCalls
from thinkingbox.core.verdict import CONDUCT, TestContext
from thinkingbox.grading.grader import Grader
from thinkingbox.resources.presentation import fill_direct_response, present_tools
from thinkingbox.users.simulated import User, UserTurn
from thinkingbox.users.tools import MOST_IN_A_TURN, OwnTools, answer_user, user_tools_of

if TYPE_CHECKING:
    from thinkingbox.grading.conduct.witness import Witness

log = logging.getLogger(__name__)

MOST_SILENT_REPLIES = 8
"""Replies in a row that hold nothing but reasoning."""

PARTING = "is_parting"
"""In the metadata of a user's message that came with the stop marker, and was delivered without it."""

_CLOCKS: dict[Party, str] = {"user": "time_user", "tool_server": "time_tool", "test": "time_test"}


@dataclass(frozen=True)
class Step:
    messages: Sequence[MessageT]
    """What the reply brought about: tool results, direct responses, the user's answer."""
    done: bool


@dataclass(slots=True)
class State:
    """Where a conversation stands: all that changes in an episode, other than its record."""

    actions_left: int
    counts_each_call: bool = False
    """As training does. Upstream, and so an evaluation, counts a message's calls as one action."""
    done: bool = False
    waiting_on: Party = "provider"
    """After an error, who was being waited for."""
    calls: list[ToolCallResponse] = field(default_factory=list)
    user_exchanges: list[list[MessageT]] = field(default_factory=list)
    user_turns: int = 0
    context: TestContext | None = None
    """What a test is given, once it has been read and until the conversation goes on."""
    replies: int = 0
    lines_said: int = 0
    """Of the user's script."""
    silent_replies: int = 0
    unmetered: bool = False
    """Some of the agent's work came without token counts."""
    opening: int = 0
    """Where the prompts and the history end. Like `turn_start` and `parted_at`, an index of the messages."""
    turn_start: int = 0
    parted_at: int | None = None
    parting_requests: int = 0
    """How many of the user's latest messages, in a row, came with the stop marker and were delivered."""
    began: float = field(default_factory=time.monotonic)
    asked: float = field(default_factory=time.monotonic)


class Episode:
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
        self.task = _with_query_formatted(task, toolbox) if task.format_query else task
        self.toolbox = toolbox
        self.tools = present_tools(task, toolbox.tools)
        self.observers = Observers()
        clocks = dict.fromkeys(["time_agent", *_CLOCKS.values(), "time_agent_user_loop"], 0.0)
        self.trial = Trial(uid=task.uid, messages=[], test_tags=task.tags, usage=[], metadata=task.metadata | clocks)
        self.trial.thinkingbox.search_engine = toolbox.search_engine
        self.user = user
        self._script = (self.task.user_script or []) if scripted else []
        self._grader = grader
        self.witness = _witness(toolbox) if task.conduct else None
        self._by_name = {tool.name: tool for tool in self.tools}
        self.state = State(max_actions if task.max_agent_sim_turns == UNLIMITED else task.max_agent_sim_turns)

    @property
    def done(self) -> bool:
        return self.state.done

    @property
    def messages(self) -> list[MessageT]:
        return self.trial.messages

    def add(self, *messages: MessageT) -> None:
        """Put messages in the transcript, without acting on them."""
        for message in messages:
            self.trial.messages.append(message)
            self._emit(MessageAdded(message))

    def _emit(self, event: Event) -> None:
        if self.observers:
            self.observers.notify(self.trial.thinkingbox.id, event)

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

    def say(self, message: Text | str | None) -> None:
        """Open an agent's turn, even after the end, with a user's message or with none."""
        # Providers refuse a conversation that goes on past a call with no result, such as an end-turn tool's.
        turn = self.messages[max(self.state.turn_start, self.state.opening) :]
        for call in calls_in(turn)[sum(isinstance(each, ToolResponse) for each in turn) :]:
            self.add(ToolResponse(name=call.name, content="", id=call.id))
        if message is not None:
            self.add(Text(role="user", content=message) if isinstance(message, str) else message)
        self.state.done, self.state.context, self.state.silent_replies = False, None, 0
        self.state.turn_start, self.state.asked = len(self.messages), time.monotonic()

    def end(self, reason: FinishReason) -> None:
        self.state.done, self.trial.finish_reason = True, reason
        self._emit(ConversationEnded(reason))

    def flag(self, *flags: str) -> None:
        self.trial.thinkingbox.flags = list(dict.fromkeys([*self.trial.thinkingbox.flags, *flags]))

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
        messages = _grouped(reply.messages)
        theirs = {tool.name for tool in user_tools_of(self.toolbox)} if reply.is_scripted else ()
        wanted = [call.name for call in calls_in(messages) if call.name in theirs]
        if wanted:
            request = Text(role="assistant", content=f"Please use {wanted[0]}.", metadata={"asks_user": True})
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

    async def act_as_user(self, reply: Sequence[MessageT]) -> None:
        """Run the calls of a reply with the user's own tools. They go in the record, and not in `messages`."""
        made = UserCalls(at=len(self.messages), messages=_grouped(reply))
        self.trial.thinkingbox.user_calls.append(made)
        self.state.context = None
        for call in calls_in(made.messages):
            with self._waiting("tool_server"):
                made.messages.append(await self._answer_user(call))
                if self.witness:
                    await self.witness.overlook()

    async def _answer_user(self, call: ToolCall) -> ToolResponse:
        return await answer_user(self.toolbox, call)

    async def _close_turn(self) -> None:
        turn, task, user = self.messages[self.state.turn_start :], self.task, self.user
        said = spoken(turn)
        if any(message.metadata.get("is_end_turn_tool") for message in turn):
            self.end("end_turn_tool")
        elif self.state.lines_said < len(self._script):
            self._say_next_line()
        elif said and said[-1].metadata.get("is_done"):
            self.end("done")
        elif self.state.actions_left <= 0:
            self.end("agent_limit")
        elif user is None or not task.user_context:
            self.end("no_user_llm")
        elif self.state.parting_requests > (1 if said and "?" in said[-1].content else 0):
            # A user who was leaving stays for one question, such as a request to confirm.
            self.end("user_done")
        elif self.state.user_turns >= task.max_user_sim_turns + user.can_end:
            self.end("user_limit")
        else:
            await self.ask_user(user, task.user_context)

    def _say_next_line(self) -> None:
        """An agent that is done with one request cannot know that the user has another."""
        if self.state.actions_left <= 0:
            self.end("agent_limit")
        else:
            self.say(self._script[self.state.lines_said])
            self.state.lines_said += 1

    async def _user_reply(self, user: User, context: str) -> UserTurn:
        own = OwnTools(user_tools_of(self.toolbox), self.trial.thinkingbox.user_calls)
        with self._waiting("user"):
            turn = await (user.reply(self.messages, context, own) if any(own) else user.reply(self.messages, context))
        self.state.user_exchanges.append(turn.exchange)
        self.trial.thinkingbox.user_usage += filter(None, [turn.usage])
        self.flag(*turn.flags)
        return turn

    async def ask_user(self, user: User, context: str) -> None:
        self._emit(UserAsked())
        for _ in range(MOST_IN_A_TURN):
            if not (turn := await self._user_reply(user, context)).calls:
                break
            await self.act_as_user(turn.calls)
        else:
            raise Fault("user", f"The simulated user called its tools {MOST_IN_A_TURN} times without a word.")
        self.state.user_turns += 1
        message = turn.message
        if turn.awaits_answer:
            self.state.parted_at = self.state.parted_at or len(self.messages)
            metadata = {key: value for key, value in message.metadata.items() if key != "is_done"} | {PARTING: True}
            message = Text(role="user", content=message.content.removesuffix(DONE).rstrip(), metadata=metadata)
            self.state.parting_requests += 1
        elif not message.metadata.get("is_done"):
            self.state.parting_requests, self.state.parted_at = 0, None
        self.say(message)
        if message.metadata.get("is_done"):
            self.end("user_done")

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

    @contextmanager
    def _waiting(self, party: Party) -> Iterator[None]:
        self.state.waiting_on, began = party, time.monotonic()
        try:
            yield
        finally:
            self.trial.metadata[_CLOCKS[party]] += time.monotonic() - began
        self.state.waiting_on = "provider"


def _witness(toolbox: Toolbox) -> "Witness | None":
    from thinkingbox.grading.conduct.witness import Witness

    return Witness.of(toolbox)


def _grouped(messages: Sequence[MessageT]) -> list[MessageT]:
    """Neighbouring bare calls become one `ParallelToolCall`, and one without calls is dropped."""
    grouped: list[MessageT] = []
    bare: ParallelToolCall | None = None
    for message in messages:
        if isinstance(message, ToolCall):
            if bare is None:
                grouped.append(bare := ParallelToolCall(tool_calls=[]))
            bare.tool_calls.append(message)
        elif not isinstance(message, ParallelToolCall) or message.tool_calls:
            bare = None
            grouped.append(message)
    return grouped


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
