"""All that an outside agent is given. It is made of copies, and holds no reference to the task or the episode."""

import asyncio
import copy
import functools
from collections.abc import Awaitable, Callable, Mapping
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any

from thinkingbox.core import jsonio
from thinkingbox.core.jsonio import Json
from thinkingbox.core.messages import ToolDef


class Unavailable(Exception):
    """Raise this from an agent whose model or service is down. The trial is then an error, and not a failure."""


class TurnOver(BaseException):
    """Like a cancellation, it passes `except Exception`, so that an agent's retry loop ends too."""


class Tool:
    """One of the trial's tools. Call it with keyword arguments, from any thread; it returns the result as text."""

    def __init__(self, definition: ToolDef, submit: Callable[[str, Json], Future[str]]) -> None:
        self.name = self.__name__ = definition.name
        self.description = self.__doc__ = definition.description
        self.parameters: Json = copy.deepcopy(definition.input_schema)
        self._submit = functools.partial(submit, definition.name)

    def _send(self, arguments: Json) -> Future[str]:
        return self._submit(jsonio.loads(jsonio.dumps(arguments)))

    def __call__(self, /, **arguments: Any) -> str:
        return self._send(arguments).result()

    async def acall(self, /, **arguments: Any) -> str:
        return await asyncio.wrap_future(self._send(arguments))

    def __repr__(self) -> str:
        return f"<Tool {self.name}>"


class _Address:
    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, turn: "Turn | None", owner: type) -> str | None:
        return None if turn is None else turn.addresses.get(self._name)


@dataclass(frozen=True, kw_only=True)
class Turn:
    """The user has spoken. The agent does its work, and returns what it says back."""

    conversation_id: str
    """The trial's id, which a check has as `x.session_id`."""
    message: str
    """What the user just said."""
    messages: list[dict[str, str]]
    """The dialogue so far, as `role` and `content`."""
    transcript: list[Json]
    """The same with tool calls and their results, as Chat Completions messages."""
    instructions: str
    """The general prompt, which explains `<DONE>`."""
    policy: str
    """The task's rules."""
    tools: Mapping[str, Tool]
    """By name."""
    mcp_url: str | None = field(repr=False)
    """The same tools over streamable HTTP, on loopback. None if there are none."""
    model_url: str = field(default="", repr=False)
    """A base URL for OpenAI's or Anthropic's SDK, through which the agent's requests are recorded."""
    addresses: Mapping[str, str] = field(repr=False)
    """Of the trial's resources, under the names that are placeholders in an app's command."""
    memory: dict[str, Any] = field(repr=False)
    """The agent's own, and the same in each turn of a conversation."""

    database_url = _Address()
    """The trial's database, if the task is on a world and has no tools, or `database` is set."""
    database_path = _Address()
    """The file, for a world on SQLite."""
    app_url = _Address()
    """The trial's app."""
    files_path = _Address()
    """Its folder."""
    smtp_url = _Address()
    """Its mailbox."""
    http_url = _Address()
    """Its HTTP stub."""


AgentFunction = Callable[[Turn], str | Awaitable[str]]


def as_json(turn: Turn) -> Json:
    tools = [{"name": t.name, "description": t.description, "parameters": t.parameters} for t in turn.tools.values()]
    fields = {name: value for name, value in vars(turn).items() if name != "memory"}
    named = {name: getattr(turn, name) for name, each in vars(Turn).items() if isinstance(each, _Address)}
    return fields | named | {"tools": tools}
