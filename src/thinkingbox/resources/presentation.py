"""The tools as a scenario presents them: its descriptions, its direct responses and the agent's builtins."""

from collections.abc import Sequence

from thinkingbox.core import jsonio
from thinkingbox.core.errors import InputError
from thinkingbox.core.messages import EpisodeTools, ToolDef
from thinkingbox.core.task import ScenarioTool, Task
from thinkingbox.core.wording import warn_once


def present_tools(task: Task, listed: Sequence[ToolDef]) -> list[ToolDef]:
    entries = {entry.name: entry for entry in task.scenario.tools}
    if clash := next((tool.name for tool in task.agent.builtin_tools if tool.name in entries), None):
        raise InputError(f"{task.uid}: {clash} is both a builtin tool and a scenario's tool. Rename one.")
    return EpisodeTools([*task.agent.builtin_tools, *(overridden(each, entries.get(each.name)) for each in listed)])


def overridden(tool: ToolDef, entry: ScenarioTool | None) -> ToolDef:
    if entry is None or entry.model_fields_set == {"name"}:
        return tool
    schema = tool.input_schema
    if entry.override_arg_description:
        properties = dict(schema.get("properties") or {})
        for argument, text in entry.override_arg_description.items():
            if isinstance(properties.get(argument), dict):
                properties[argument] = properties[argument] | {"description": text}
                schema = schema | {"properties": properties}
            else:
                warn_once(f"override_arg_description names {argument!r}, which is not an argument of {tool.name}.")
    return ToolDef(
        name=tool.name,
        description=tool.description if entry.override_description is None else entry.override_description,
        input_schema=schema,
        direct_response=entry.direct_response,
        is_end_turn=entry.is_end_turn,
    )


def fill_direct_response(template: str, result: str) -> str | None:
    """None unless the result is a JSON object that has what the template asks for."""
    try:
        fields = jsonio.loads(result)
        return template.format(**fields) if isinstance(fields, dict) else None
    except (ValueError, LookupError, AttributeError, TypeError):
        return None
