"""What follows the agent's turn: the end, the next line of a script, or the user's own calls and answer."""

from collections.abc import Sequence

from thinkingbox.core.errors import Fault
from thinkingbox.core.events import UserAsked
from thinkingbox.core.messages import DONE, MessageT, Text, ToolCall, ToolResponse, calls_in, spoken
from thinkingbox.core.task import Task
from thinkingbox.core.toolbox import Toolbox
from thinkingbox.core.trial import UserCalls
from thinkingbox.episode.transcript import Transcript, grouped
from thinkingbox.users.simulated import User, UserTurn
from thinkingbox.users.tools import MOST_IN_A_TURN, OwnTools, answer_user, user_tools_of

PARTING = "is_parting"
"""In the metadata of a user's message that came with the stop marker, and was delivered without it."""


class UserTurns(Transcript):
    def __init__(self, task: Task, toolbox: Toolbox, *, user: User | None, max_actions: int, scripted: bool) -> None:
        super().__init__(task, toolbox, max_actions)
        self.user = user
        self._script = (task.user_script or []) if scripted else []

    async def act_as_user(self, reply: Sequence[MessageT]) -> None:
        """Run the calls of a reply with the user's own tools. They go in the record, and not in `messages`."""
        made = UserCalls(at=len(self.messages), messages=grouped(reply))
        self.trial.thinkingbox.user_calls.append(made)
        self.state.context = None
        for call in calls_in(made.messages):
            with self._waiting("tool_server"):
                made.messages.append(await self._answer_user(call))
                if self.witness:
                    await self.witness.overlook()

    async def _answer_user(self, call: ToolCall) -> ToolResponse:
        return await answer_user(self.toolbox, call)

    def _users_tool_in(self, messages: Sequence[MessageT]) -> str | None:
        theirs = {tool.name for tool in user_tools_of(self.toolbox)}
        return next((call.name for call in calls_in(messages) if call.name in theirs), None) if theirs else None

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
            turn = await user.reply(self.messages, context, own)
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
