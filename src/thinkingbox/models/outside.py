"""Config entries for agents that run their own loop. `thinkingbox.agents` plays them."""

import shlex
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BeforeValidator, Field, ValidationError, model_validator

from thinkingbox.core.errors import InputError
from thinkingbox.core.messages import Record
from thinkingbox.core.secrets import redact
from thinkingbox.net.masking import protect_command, shown_url
from thinkingbox.net.settings import HttpSettings, Url


def _words(command: Any) -> Any:
    return shlex.split(command) if isinstance(command, str) else command


class OutsideSettings(Record):
    database: bool = False
    """Give the agent its world's database even when the task has tools."""
    price: ClassVar[None] = None


class FunctionSettings(OutsideSettings):
    type: Literal["python"] = "python"
    function: str
    process: bool = False
    """Import and run it in a process for each trial, whose environment leads to that trial's resources."""

    @property
    def name(self) -> str:
        return f"python:{self.function}"


class CommandSettings(OutsideSettings):
    type: Literal["command"] = "command"
    command: Annotated[list[str], BeforeValidator(_words), Field(min_length=1)]

    @property
    def name(self) -> str:
        return f"command:{shlex.join(map(redact, self.command))}"

    @model_validator(mode="after")
    def _protect(self) -> Self:
        protect_command(self.command)
        return self


class EndpointSettings(OutsideSettings, HttpSettings):
    # A turn is never sent twice, so none may go out on a connection that the server is closing.
    keep_alive: ClassVar[float] = 0.5

    type: Literal["http"] = "http"
    endpoint_url: Url

    @property
    def name(self) -> str:
        return shown_url(self.endpoint_url)


AgentSettings = FunctionSettings | CommandSettings | EndpointSettings


def named_agent(name: str) -> AgentSettings | None:
    """None unless the name is `python:MODULE:FUNCTION`, `command:WORDS` or a URL."""
    form, _, rest = name.partition(":")
    try:
        if form == "python":
            return FunctionSettings(function=rest)
        if form == "command":
            return CommandSettings.model_validate({"command": rest})
        return EndpointSettings(endpoint_url=name) if form in ("http", "https") else None
    except ValidationError as error:
        reason = error.errors()[0]["msg"].removeprefix("Value error, ")
        example = "command:'python agent.py'" if form == "command" else "http://127.0.0.1:8000/turn"
        raise InputError(f"The agent's {form} form cannot be read: {reason}. Write it like {example}.") from None
