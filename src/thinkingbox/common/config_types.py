"""The config file's classes and a dataset's, with the functions that merge their parts. All are mutable."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import ConfigDict, Field

from thinkingbox.common.tag_types import TestCaseTags
from thinkingbox.config import Config as ConfigFile
from thinkingbox.core import task
from thinkingbox.core.messages import ToolDef
from thinkingbox.core.task import AgentConfig, FixtureConfig
from thinkingbox.core.task import ScenarioTool as ToolDefOverride
from thinkingbox.datasets.definition import Fields
from thinkingbox.grading.rubrics import RubricConfig
from thinkingbox.models.settings import AnthropicSettings as AnthropicMessagesSessionConfig
from thinkingbox.models.settings import ChatSettings as AOAISessionConfig
from thinkingbox.models.settings import CustomSettings as CustomSessionConfig
from thinkingbox.models.settings import ResponsesSettings as AOAIResponsesSessionConfig
from thinkingbox.net.settings import ProxySettings as SessionProxyConfig
from thinkingbox.resources.presentation import overridden

__all__ = [
    "AOAIResponsesSessionConfig",
    "AOAISessionConfig",
    "AgentConfig",
    "AnthropicMessagesSessionConfig",
    "ConfigFile",
    "CustomSessionConfig",
    "FixtureConfig",
    "HydratedTestCase",
    "LLMSessionConfigT",
    "RubricConfig",
    "ScenarioConfig",
    "SessionProxyConfig",
    "TestCase",
    "ToolDefOverride",
    "format_string_or_none",
    "merge_bot_instructions",
    "merge_init_config",
    "update_tools_with_client_config",
]

LLMSessionConfigT = (
    AOAISessionConfig | AOAIResponsesSessionConfig | AnthropicMessagesSessionConfig | CustomSessionConfig
)


class ScenarioConfig(task.ScenarioConfig):
    tags: TestCaseTags = Field(default_factory=TestCaseTags)


class TestCase(Fields):
    """A test as written, which names its scenario."""

    __test__ = False

    uid: str
    test_code: str
    tags: TestCaseTags = Field(default_factory=TestCaseTags)


class HydratedTestCase(task.Task):
    """A task that its holder may change: it shares nothing with any other."""

    model_config = ConfigDict(frozen=False)

    scenario: ScenarioConfig
    tags: TestCaseTags = Field(default_factory=TestCaseTags)


def merge_init_config(
    scenario_world_state: Mapping[str, Any], test_case_init: Mapping[str, Any] | None = None
) -> dict[str, Any]:
    """Each server's starting state, as a copy."""
    return copy.deepcopy(task.merge_init(scenario_world_state, test_case_init or {}))


def merge_bot_instructions(
    scenario_instructions: str | None = None, testcase_instructions: str | None = None
) -> str | None:
    given = [text for text in (scenario_instructions, testcase_instructions) if text is not None]
    return "\n".join(given) if given else None


def format_string_or_none(value: str | None, format_values: Mapping[str, Any]) -> str | None:
    """Fill in `{init[server][key]}` from a session's `init_result`."""
    return None if value is None else value.format(init=format_values)


def update_tools_with_client_config(tools: Sequence[ToolDef], config_tools: Sequence[ToolDefOverride]) -> None:
    """Apply a scenario's overrides to the tools themselves."""
    entries = {entry.name: entry for entry in config_tools}
    for tool in tools:
        for name, value in overridden(tool, entries.get(tool.name)):
            setattr(tool, name, value)
