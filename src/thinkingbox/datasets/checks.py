"""What would break every trial of a task, and can be seen without starting anything."""

from collections.abc import Iterator
from typing import Any

from thinkingbox.core.jsonio import Keys
from thinkingbox.core.task import AgentConfig, Task
from thinkingbox.files.validation import kind_of

Problem = tuple[Keys, str]
"""A place in the data, and what is wrong there."""


def agent_problems(agent: AgentConfig) -> Iterator[Problem]:
    for index, tool in enumerate(agent.builtin_tools):
        if not tool.is_end_turn:
            problem = f"no server runs the builtin tool {tool.name!r}, so it must have `is_end_turn: true`."
            yield ("agent", "builtin_tools", index), problem


def bare_tool_names(scenario: Any) -> Iterator[Problem]:
    """In a scenario file's data. The mistake is common enough to deserve its own fix."""
    tools = scenario.get("tools") if isinstance(scenario, dict) else None
    for index, tool in enumerate(tools if isinstance(tools, list) else ()):
        if isinstance(tool, str):
            yield ("tools", index), f"a tool's entry is a mapping. Write `- name: {tool}`."


def task_problems(task: Task) -> Iterator[Problem]:
    builtins = {tool.name for tool in task.agent.builtin_tools}
    for index, tool in enumerate(task.scenario.tools):
        if tool.name in builtins:
            problem = f"the agent has a builtin tool that is also called {tool.name!r}. Rename or remove one."
            yield ("scenario", "tools", index), problem
    for server, config in task.state.items():
        if not isinstance(config, dict):
            place = ("init", server) if server in task.init else ("scenario", "world_state", server)
            advice = f"For an empty one, write `{server}: {{}}`."
            if server not in task.scenario.world_state and config is not None:
                advice = (
                    f"The keys of `init` are servers, and the scenario has: {', '.join(task.scenario.world_state)}."
                )
            yield place, f"the config of server {server!r} must be a mapping, but it is {kind_of(config)}. {advice}"
