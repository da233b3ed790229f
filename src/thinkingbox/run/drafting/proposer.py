"""One batch's conversation with the proposer, which may look at the data and try the tools before it proposes."""

from dataclasses import dataclass
from typing import Any

from thinkingbox.authoring.draft.excerpt import Excerpt
from thinkingbox.authoring.draft.proposals import TOOLS, Brief, Calls, references
from thinkingbox.core.errors import Fault, InputError
from thinkingbox.core.messages import MessageT, Text, ToolCall, ToolResponse, calls_in
from thinkingbox.core.model import ModelFactory
from thinkingbox.core.text import cut
from thinkingbox.resources.sql.world import World
from thinkingbox.run.audit.playback import play
from thinkingbox.sandbox import Sandbox
from thinkingbox.worlds.world import world_task

_MOST_TURNS = 12
_LONGEST_ANSWER = 3000
_NOW = "Hand in your tasks now, by calling `propose`."
_SHORTER = "Your reply was cut off. Call `propose` with half as many tasks."


@dataclass(frozen=True)
class Proposer:
    sandbox: Sandbox
    world: World
    excerpt: Excerpt
    make: ModelFactory
    instructions: str

    async def propose(self, brief: Brief) -> list[Any]:
        """The tasks as the model wrote them; none if it never handed any in."""
        model = self.make()
        messages: list[MessageT] = [
            Text(role="system", content=self.instructions),
            Text(role="user", content=brief.text()),
        ]
        for turns_left in reversed(range(_MOST_TURNS)):
            reply = await model.reply(messages, TOOLS)
            if reply.cutoff not in (None, "length"):
                break
            messages += reply.messages
            calls = calls_in(reply.messages)
            handed = [call.arguments.get("tasks") for call in calls if call.name == "propose"]
            if tasks := [task for each in handed if isinstance(each, list) for task in each]:
                return tasks[: 2 * brief.size]
            for call in calls:
                messages.append(ToolResponse(name=call.name, content=await self._answer(call), id=call.id))
            if reply.cutoff or not calls or turns_left <= 2:
                messages.append(Text(role="user", content=_SHORTER if reply.cutoff else _NOW))
        return []

    async def _answer(self, call: ToolCall) -> str:
        if error := call.metadata.get("error"):
            return str(error)
        if call.name == "query":
            return await self.excerpt.query(str(call.arguments.get("sql")))
        if call.name == "propose":
            return "Error: `tasks` must be a list of objects."
        if call.name != "try_calls":
            return "Error: you have `query`, `try_calls` and `propose`. Call the assistant's tools through `try_calls`."
        try:
            wanted = Calls.parse(call.arguments)
            task = world_task(self.world, "Try.", rows=wanted.rows or None)
            async with play(self.sandbox, task, references(wanted.calls)) as run:
                answers = ((each.call.name, self.excerpt.masked(each.result or "")) for each in run.exchanges)
                return "\n".join(f"{name}: {cut(answer, _LONGEST_ANSWER)}" for name, answer in answers)
        except (InputError, Fault) as error:
            if isinstance(error, Fault) and (error.fatal or error.party == "harness"):
                raise
            return f"Error: {error}"
