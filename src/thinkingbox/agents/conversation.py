"""An outside agent's part in one episode: each of its tool calls is a step, and so is each reply.

An agent that crashes, hangs or answers with nonsense ends the conversation. Its trial is graded, and cannot pass.
"""

import asyncio
import re
import time
from collections.abc import Sequence
from typing import Any

from thinkingbox.agents.driver import LONGEST_REPLY, Driver, Misbehaved, bad_reply
from thinkingbox.agents.inbox import Inbox
from thinkingbox.agents.turn import Tool, Turn
from thinkingbox.core import jsonio
from thinkingbox.core.errors import Fault
from thinkingbox.core.jsonio import Json
from thinkingbox.core.messages import MessageT, Text, ToolResponse, calls_in, spoken
from thinkingbox.core.secrets import MASK, redact
from thinkingbox.episode import Episode

_LONGEST_FAILURE = 16_000
_OUTAGE = re.compile(
    "disk I/O error|database or disk is full|No space left on device|too many clients|remaining connection slots"
    "|terminating connection due to administrator command"
)
"""Of these, only the connection that meets them is told."""


class Conversation:
    model = None

    def __init__(self, episode: Episode, driver: Driver, addresses: dict[str, str], seconds: float) -> None:
        self.inbox = Inbox()
        self.tools = [tool for tool in episode.tools if not tool.name.startswith("__reserved__")]
        self.mcp_url: str | None = None
        self.model_url = ""
        self.database_url = addresses.get("database_url")
        self._addresses = addresses
        self._episode = episode
        self._driver = driver
        self._seconds = seconds
        self._memory: dict[str, Any] = {}

    async def play(self) -> None:
        episode = self._episode
        try:
            while not episode.done:
                if (reply := await self._take_turn()) is None:
                    return
                if len(reply) > LONGEST_REPLY:
                    raise bad_reply(f"The agent's reply is over {LONGEST_REPLY:,} characters long.")
                await episode.step([Text(role="assistant", content=reply)] if reply.strip() else [])
        except Misbehaved as failure:
            if self.database_url and (found := _OUTAGE.search(str(failure))):
                raise Fault("harness", f"The database failed under the agent's SQL: {found[0]}.") from None
            episode.flag(failure.flag)
            episode.trial.thinkingbox.agent_failure = self._fit_to_keep(str(failure))
            episode.end("agent_error")

    async def _take_turn(self) -> str | None:
        """The reply, or None if a call ended the conversation. The agent's clock stops while a tool is working."""
        inbox, left = self.inbox, self._seconds
        inbox.open()
        answering = asyncio.ensure_future(self._driver.answer(self._turn()))
        answering.add_done_callback(lambda _: inbox.stirred.set())
        try:
            while not self._episode.done:
                inbox.stirred.clear()
                if call := inbox.first():
                    step = await self._episode.step([call])
                    if not self._episode.done:
                        inbox.settle_first(next(m.content for m in step.messages if isinstance(m, ToolResponse)))
                elif answering.done():
                    return answering.result()
                elif left <= 0:
                    break
                else:
                    left -= await _waited(inbox.stirred, left)
            else:
                return None
        finally:
            answering.cancel()
            inbox.close()
            [ending] = await asyncio.gather(answering, return_exceptions=True)
        if isinstance(ending, Fault):
            raise ending
        raise Misbehaved(
            "agent_timed_out", f"The agent gave no reply within {self._seconds:g} s (limits.agent_seconds)."
        )

    def _turn(self) -> Turn:
        task, messages = self._episode.task, self._episode.messages
        dialogue = [{"role": text.role, "content": text.content} for text in spoken(messages)]
        return Turn(
            conversation_id=self._episode.toolbox.session_id,
            message=next((each["content"] for each in reversed(dialogue) if each["role"] == "user"), ""),
            messages=dialogue,
            transcript=_transcript(messages),
            instructions=task.agent.system_instructions,
            policy="\n".join(filter(None, [task.scenario.bot_instructions, task.bot_instructions])),
            tools={tool.name: Tool(tool, self.inbox.submit) for tool in self.tools},
            mcp_url=self.mcp_url,
            model_url=self.model_url,
            addresses=dict(self._addresses),
            memory=self._memory,
        )

    def _fit_to_keep(self, text: str) -> str:
        for address in filter(None, [self.mcp_url, self.model_url, self.database_url]):
            text = text.replace(address, MASK)
        text, half = redact(text).rstrip(), _LONGEST_FAILURE // 2
        return text if len(text) <= _LONGEST_FAILURE else f"{text[:half]}\n...\n{text[-half:]}"


async def _waited(event: asyncio.Event, seconds: float) -> float:
    began, timer = time.monotonic(), asyncio.get_running_loop().call_later(seconds, event.set)
    try:
        await event.wait()
    finally:
        timer.cancel()
    return time.monotonic() - began


def _transcript(messages: Sequence[MessageT]) -> list[Json]:
    shown: list[Json] = []
    for message in messages:
        if isinstance(message, ToolResponse):
            shown.append({"role": "tool", "tool_call_id": message.id, "content": message.content})
        elif calls := calls_in([message]):
            made = [
                {
                    "id": c.id,
                    "type": "function",
                    "function": {"name": c.name, "arguments": jsonio.dumps(c.arguments).decode()},
                }
                for c in calls
            ]
            shown.append({"role": "assistant", "content": None, "tool_calls": made})
        else:
            shown += [{"role": text.role, "content": text.content} for text in spoken([message])]
    return shown
