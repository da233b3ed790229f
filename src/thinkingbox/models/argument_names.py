"""Arguments whose names a provider refuses, such as OData's `$filter`, go by another name on the wire."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from thinkingbox.core.errors import Fault
from thinkingbox.core.jsonio import Json
from thinkingbox.core.messages import ToolCall, ToolDef
from thinkingbox.models.wire import mapping

_LONGEST = 64


@dataclass(frozen=True)
class ArgumentNames:
    provider: str
    illegal: str
    """Matches each character that must be replaced."""

    def legal(self, name: str) -> str:
        return re.sub(self.illegal, lambda found: f"_x{ord(found[0]):02x}", name)[:_LONGEST]

    def schema(self, tool: ToolDef) -> Json:
        properties = mapping(tool.input_schema.get("properties"))
        if all(self.legal(name) == name for name in properties):
            return tool.input_schema
        schema = tool.input_schema | {
            "properties": {new: properties[old] for new, old in self._originals(tool).items()}
        }
        if isinstance(schema.get("required"), list):
            schema["required"] = [self.legal(str(name)) for name in schema["required"]]
        return schema

    def restore(self, call: ToolCall, tools: Sequence[ToolDef]) -> None:
        names = next((self._originals(tool) for tool in tools if tool.name == call.name), {})
        call.arguments = {names.get(name, name): value for name, value in call.arguments.items()}

    def _originals(self, tool: ToolDef) -> dict[str, str]:
        names: dict[str, str] = {}
        for name in mapping(tool.input_schema.get("properties")):
            if (other := names.setdefault(self.legal(name), name)) != name:
                clash = f"The arguments {other!r} and {name!r} of the tool {tool.name!r} get the same name"
                raise Fault("provider", f"{clash} for {self.provider}. Rename one.", retryable=False)
        return names
