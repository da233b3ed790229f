"""Tools as Gemini takes them: a subset of OpenAPI, in which a value has one type.

What the subset cannot say goes into the description, where the model still reads it. The tool checks the arguments.
"""

import json
from typing import Any

from thinkingbox.core.jsonio import Json
from thinkingbox.core.messages import ToolDef
from thinkingbox.models.argument_names import ArgumentNames
from thinkingbox.models.wire import mapping, objects, openai_schema, without

ARGUMENTS = ArgumentNames("Gemini", r"^\d|[^a-zA-Z0-9_]")

_PLAIN = {
    *("type", "title", "description", "default", "nullable", "pattern", "minimum", "maximum"),
    *("minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties"),
}
_WIDEST_FIRST = ("array", "object", "string", "number", "integer", "boolean")
_JSON_TYPES = {str: "string", bool: "boolean", int: "integer", float: "number", list: "array", dict: "object"}


def declaration(tool: ToolDef) -> Json:
    schema = schema_of(openai_schema(ARGUMENTS.schema(tool)))
    parameters = {"parameters": schema} if schema.get("properties") else {}
    return {"type": "function", "function": {"name": tool.name, "description": tool.description, **parameters}}


def schema_of(schema: Any) -> Json:
    node = _with_one_type(mapping(schema))
    result: Json = {}
    told: Json = {}
    for key, value in node.items():
        if key == "properties":
            result[key] = {name: schema_of(each) for name, each in mapping(value).items()}
        elif key == "required" and isinstance(value, list):
            result[key] = [name for name in value if name in mapping(node.get("properties"))]
        elif _is_understood(key, value):
            result[key] = value
        elif not key.startswith(("$", "x-")) and key not in ("items", "definitions", "discriminator"):
            told[key] = value
    if result.get("type") == "array":
        result["items"] = schema_of(node.get("items") or {"anyOf": node.get("prefixItems")})
    if told:
        result["description"] = f"{result.get('description') or ''} {json.dumps(told, ensure_ascii=False)}".lstrip()
    return result


def _is_understood(key: str, value: Any) -> bool:
    if key == "enum":
        return isinstance(value, list) and all(each and isinstance(each, str) for each in value)
    return (
        key in _PLAIN
        or (key, value) == ("format", "date-time")
        or (key == "additionalProperties" and isinstance(value, bool))
    )


def _with_one_type(node: Json) -> Json:
    branches = _branches(node)
    kept = [branch for branch in branches if branch.get("type") != "null"] or [{}]
    widest = min(kept, key=_narrowness)
    alike = [branch for branch in kept if branch.get("type") == widest.get("type")]
    result = _either(alike) | ({"description": node["description"]} if "description" in node else {})
    if others := [without(branch, *node.keys() - {"type"}) for branch in kept if branch not in alike]:
        result["or"] = others
    return result | ({"nullable": True} if any(branch.get("type") == "null" for branch in branches) else {})


def _branches(node: Json) -> list[Json]:
    """The alternatives in a schema, however it spells them. Each has at most one type."""
    if "allOf" in node:
        parts = [*map(_with_one_type, objects(node["allOf"])), without(node, "allOf")]
        return _branches(_both(parts))
    for key in ("anyOf", "oneOf"):
        if key in node:
            rest = without(node, key)
            return [each for option in objects(node[key]) or [{}] for each in _branches(_both([rest, option]))]
    if "const" in node:
        node = without(node, "const") | {"enum": [node["const"]]}
    if "$ref" in node:
        # Only a cycle is left as a reference.
        node = {"type": "object"} | node
    values = node["enum"] if isinstance(node.get("enum"), list) else []
    kinds = node.get("type") or list(dict.fromkeys(_JSON_TYPES.get(type(value), "null") for value in values))
    if None in values:
        node = node | {"enum": [value for value in values if value is not None]}
    return [node | {"type": kind} for kind in (kinds if isinstance(kinds, list) else [kinds])] or [node]


def _narrowness(branch: Json) -> tuple[bool, int]:
    kind = branch.get("type")
    is_restricted = kind == "string" and bool(branch.keys() & {"enum", "pattern", "format"})
    return is_restricted, _WIDEST_FIRST.index(kind) if kind in _WIDEST_FIRST else -1


def _both(parts: list[Json]) -> Json:
    merged = {key: value for part in parts for key, value in part.items()}
    if "properties" in merged:
        merged["properties"] = {name: each for part in parts for name, each in mapping(part.get("properties")).items()}
    if "required" in merged:
        merged["required"] = list(dict.fromkeys(name for part in parts for name in _names(part)))
    return merged


def _either(branches: list[Json]) -> Json:
    """One schema that allows whatever any of these does. They have the same type."""
    first, *rest = branches
    if not rest:
        return dict(first)
    merged = {key: value for key, value in first.items() if all(other.get(key) == value for other in rest)}
    if all(isinstance(branch.get("enum"), list) for branch in branches):
        merged["enum"] = [value for branch in branches for value in branch["enum"]]
    if first.get("type") == "array":
        merged["items"] = {"anyOf": [mapping(branch.get("items")) for branch in branches]}
    if first.get("type") == "object":
        properties = [mapping(branch.get("properties")) for branch in branches]
        names = dict.fromkeys(name for each in properties for name in each)
        merged["properties"] = {name: {"anyOf": [each[name] for each in properties if name in each]} for name in names}
        merged["required"] = [name for name in _names(first) if all(name in _names(other) for other in rest)]
    return merged


def _names(schema: Json) -> list[Any]:
    return schema["required"] if isinstance(schema.get("required"), list) else []
