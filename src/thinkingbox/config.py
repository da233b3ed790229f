"""The config file: models, the session proxy, limits and prompts. Every section is optional.

`${NAME}` and `${NAME:-default}` in a value are replaced from the environment, and `$${` stands for `${`.
"""

import logging
import os
import re
from collections.abc import Collection
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, ConfigDict, Field, field_validator, model_validator

from thinkingbox.core.errors import InputError, NotFoundError
from thinkingbox.core.jsonio import Json, Keys, map_leaves
from thinkingbox.core.messages import Record
from thinkingbox.files.yaml import Document, load_yaml
from thinkingbox.models.providers import RelaySettings
from thinkingbox.models.settings import BuiltinSettings, LlmField, LlmSettings
from thinkingbox.net.masking import is_secret_name, masked, protect_named
from thinkingbox.net.settings import ProxySettings

log = logging.getLogger(__name__)

_VARIABLE = re.compile(r"\$\$\{|\$\{([A-Za-z_]\w*)(?::-([^}]*))?\}", re.ASCII)


class Limits(Record):
    agent_actions: int = Field(default=200, gt=0)
    agent_seconds: float = Field(default=600.0, gt=0, allow_inf_nan=False)
    """For one turn of an agent that runs its own loop."""
    settle_seconds: float = Field(default=1.0, gt=0, le=60)
    """How long the database must be still while something of the agent's is connected or running."""
    app_seconds: float = Field(default=60.0, gt=0, allow_inf_nan=False)
    """For an app to start, and to finish its work after the last reply."""
    tool_seconds: float = Field(default=120.0, gt=0)
    grading_seconds: float = Field(default=120.0, gt=0)
    trial_seconds: float | None = Field(default=None, gt=0)
    server_memory_mb: int | None = Field(default=None, gt=0)


class Prompts(Record):
    """Files that replace our prompts. `load_config` makes the paths absolute."""

    user: Path | None = None
    judge: Path | None = None


class Search(Record):
    model: str | None = None


def _is_fact_sheet(settings: LlmSettings) -> bool:
    return isinstance(settings, BuiltinSettings) and settings.name == "facts"


def _not_the_user(settings: LlmSettings) -> LlmSettings:
    if _is_fact_sheet(settings):
        raise ValueError("builtin:facts can play only the user")
    return settings


_Agent = Annotated[LlmField, AfterValidator(_not_the_user)]


class Orchestrator(Record):
    type: Literal["thinkingbox"] = "thinkingbox"
    agent_model: _Agent


def _not_scripted(settings: LlmSettings) -> LlmSettings:
    if isinstance(settings, BuiltinSettings):
        raise ValueError("a builtin script can play only the agent; name a real model")
    return settings


_RealModel = Annotated[LlmField, AfterValidator(_not_scripted)]
_User = Annotated[LlmField, AfterValidator(lambda each: each if _is_fact_sheet(each) else _not_scripted(each))]


class Config(Record):
    model_config = ConfigDict(hide_input_in_errors=True)

    mcp_proxy: ProxySettings | None = None
    orchestrator: Orchestrator | None = None
    judge_model: _RealModel | None = None
    judge_type: Literal["legacy", "motivation"] = "legacy"
    check_claims: bool = True
    """The judge compares what the agent says with what it did, in world tasks and published benchmarks."""
    user_model: _User | None = None
    user_can_end_conversation: bool = False
    check_user: bool = False
    """The judge reads each conversation for mistakes of the simulated user."""
    relay: RelaySettings = Field(default_factory=RelaySettings)
    limits: Limits = Field(default_factory=Limits)
    prompts: Prompts = Field(default_factory=Prompts)
    search: Search = Field(default_factory=Search)

    deprecated_agent: _Agent | None = Field(default=None, validation_alias="agent_model", exclude=True, repr=False)
    mcp_proxy_timeout: float | None = Field(default=None, gt=0, exclude=True, repr=False)
    mcp_proxy_use_dns_cache: bool | None = Field(default=None, exclude=True, repr=False)

    @property
    def agent_model(self) -> LlmSettings | None:
        return self.orchestrator.agent_model if self.orchestrator else None

    @property
    def judges_claims(self) -> bool:
        return self.check_claims and self.judge_model is not None and not isinstance(self.agent_model, BuiltinSettings)

    def with_agent(self, settings: LlmSettings) -> Self:
        return self.model_copy(update={"orchestrator": Orchestrator(agent_model=settings), "deprecated_agent": None})

    def masked(self) -> Json:
        """The settings as plain JSON, fit to be stored with results."""
        shown: Json = masked(self.model_dump(mode="json", fallback=repr))
        return shown

    @field_validator("relay", "limits", "prompts", "search", mode="before")
    @classmethod
    def _section_may_be_empty(cls, value: Any) -> Any:
        return {} if value is None else value

    @model_validator(mode="after")
    def _apply_deprecated(self) -> Self:
        if self.deprecated_agent and self.deprecated_agent is not self.agent_model:
            if self.orchestrator:
                raise ValueError("`agent_model` and `orchestrator` are both given; keep only `orchestrator`")
            log.warning("The config key `agent_model` is deprecated. Move it under `orchestrator:`.")
            self.orchestrator = Orchestrator(agent_model=self.deprecated_agent)
        overrides = {"timeout": self.mcp_proxy_timeout, "use_dns_cache": self.mcp_proxy_use_dns_cache}
        if self.mcp_proxy and (given := {key: value for key, value in overrides.items() if value is not None}):
            self.mcp_proxy = self.mcp_proxy.model_copy(update=given)
        return self


def load_config(path: Path | str, *, without: Collection[str] = ()) -> Config:
    """Read a config file, less the top-level keys in `without`, whose variables then need not be set."""
    document = load_yaml(path)
    if isinstance(document.data, dict):
        kept = {key: value for key, value in document.data.items() if key not in without}
        missing: list[str] = []
        document.data = map_leaves(kept, partial(_substituted, document, missing))
        if missing:
            raise InputError("\n".join(missing))
    config = document.validate(Config)
    for role, written in config.prompts:
        if written is not None:
            file = Path(path).absolute().parent / os.path.expanduser(written)
            if not os.path.isfile(file):
                where = document.where("prompts", role)
                raise NotFoundError(f"{where}: there is no file {file}. The path is relative to the config file.")
            setattr(config.prompts, role, file)
    return config


def _substituted(document: Document, missing: list[str], keys: Keys, value: Any) -> Any:
    def replacement(found: re.Match[str]) -> str:
        name, default = found.groups()
        if name is None:
            return "${"
        if text := os.environ.get(name):
            if is_secret_name(name):
                protect_named(name, text)
            return text
        if default is None:
            state = "empty" if name in os.environ else "not set"
            advice = f"Export it, or give a default: ${{{name}:-VALUE}}."
            missing.append(f"{document.where(*keys)}: the environment variable {name} is {state}. {advice}")
        return default or ""

    return _VARIABLE.sub(replacement, value) if isinstance(value, str) else value
