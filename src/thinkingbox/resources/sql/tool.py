"""A typed Python function as a tool: its schema, and the checking of an agent's arguments."""

import asyncio
import inspect
import re
import typing
from collections.abc import Callable
from functools import cached_property
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, PydanticUserError, ValidationError, create_model
from pydantic.json_schema import GenerateJsonSchema

from thinkingbox.core.errors import InputError
from thinkingbox.core.jsonio import Json
from thinkingbox.core.messages import ToolDef
from thinkingbox.files.validation import dotted
from thinkingbox.resources import base
from thinkingbox.resources.base import Owner
from thinkingbox.resources.mcp.schemas import simplify
from thinkingbox.resources.sql.errors import Refusal
from thinkingbox.resources.sql.state import WorldState

_ARGS = re.compile(r"^Args:\n((?:[ \t]+.*\n?|\n)+)", re.MULTILINE)
_ARG = re.compile(r"^([ \t]+)(\w+)(?: \(.*?\))?: *(.*(?:\n\1[ \t]+.*)*)", re.MULTILINE)


class _Untitled(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def decimal_schema(self, schema: Any) -> dict[str, Any]:
        """A model needs to hear only of the number, and not of the pattern for its text."""
        return dict(super().decimal_schema(schema).get("anyOf", [{"type": "number"}])[0])


class Tool:
    def __init__(self, function: Callable[..., Any], name: str, owner: Owner = "agent") -> None:
        self.function = function
        self._owner = owner
        self.name = name
        parameters = list(inspect.signature(function).parameters.values())
        starred = any(each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD) for each in parameters)
        if starred or not parameters or parameters[0].name.strip("_") not in ("world", "db", ""):
            raise InputError(f"The tool {name} must take `world` first, and then only named arguments.")
        if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name) or name.startswith("__reserved__"):
            raise InputError(f"{name!r} cannot name a tool. Use up to 64 letters, digits, _ and -.")
        self._parameters = parameters[1:]

    @cached_property
    def offered(self) -> base.Tool:
        """With its schema as models take it."""
        schema = simplify(self.definition.input_schema, keep_siblings=True)
        return base.Tool(self.definition.model_copy(update={"input_schema": schema}), self._owner)

    @cached_property
    def definition(self) -> ToolDef:
        schema = self._arguments.model_json_schema(schema_generator=_Untitled)
        schema.pop("title", None)
        description = _ARGS.sub("", inspect.getdoc(self.function) or "").strip()
        return ToolDef(name=self.name, description=description, input_schema=schema)

    def run(self, world: WorldState, arguments: Json) -> Any:
        try:
            given = self._arguments.model_validate(arguments)
        except ValidationError as error:
            problems = (f"{dotted(each['loc'])}: {each['msg']}" for each in error.errors()[:10])
            raise Refusal(f"Invalid arguments. {'; '.join(problems)}") from None
        named = {each.name: getattr(given, f"a{at}") for at, each in enumerate(self._parameters)}
        return finished(self.function(world, **named))

    @cached_property
    def _arguments(self) -> type[BaseModel]:
        section = _ARGS.search(inspect.getdoc(self.function) or "")
        described = {found[2]: " ".join(found[3].split()) for found in _ARG.finditer(section[1] if section else "")}
        try:
            # Only the arguments' types: those of `world` and the result are often imported just for type checking.
            written = {each.name: each.annotation for each in self._parameters if each.annotation is not each.empty}
            scope = getattr(inspect.unwrap(self.function), "__globals__", {})
            hints = typing.get_type_hints(type("_", (), {"__annotations__": written}), {}, scope, include_extras=True)
            fields: dict[str, Any] = {}
            for at, each in enumerate(self._parameters):
                # Under an alias, an argument may be called `json` or `schema`.
                about: dict[str, Any] = {"description": described[each.name]} if each.name in described else {}
                hint = Annotated[hints.get(each.name, Any), Field(alias=each.name, **about)]  # type: ignore[valid-type]
                fields[f"a{at}"] = hint, ... if each.default is each.empty else each.default
            return create_model(self.name, __config__=ConfigDict(extra="forbid", allow_inf_nan=False), **fields)
        except (NameError, PydanticUserError) as error:
            raise InputError(f"The tool {self.name} has an argument whose type cannot be used: {error}") from None


def finished(result: Any) -> Any:
    """What a function returned, or what its coroutine does. An `async def` is never called on the event loop."""
    return asyncio.run(result) if inspect.iscoroutine(result) else result
