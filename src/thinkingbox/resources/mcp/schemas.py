"""A tool's input schema as the model sees it: references inlined, and generated titles gone."""

from typing import Any

from thinkingbox.core.jsonio import Json

MAX_NODES = 200_000
"""References can double a schema's size at each level."""


class SchemaError(ValueError):
    pass


def simplify(schema: Json, *, keep_siblings: bool = False) -> Json:
    """A cyclic reference stays as it is, with the definitions that it needs. `schema` is not changed."""
    nodes, cyclic = 0, False

    def inline(node: Any, open_references: frozenset[str]) -> Any:
        nonlocal nodes, cyclic
        nodes += 1
        if nodes > MAX_NODES:
            raise SchemaError(f"it has more than {MAX_NODES:,} parts once its references are inlined")
        if isinstance(node, list):
            return [inline(item, open_references) for item in node]
        if not isinstance(node, dict):
            return node
        reference = node.get("$ref")
        if not isinstance(reference, str):
            return {key: inline(value, open_references) for key, value in node.items()}
        if reference in open_references:
            cyclic = True
            return dict(node)
        target = inline(_resolve(schema, reference), open_references | {reference})
        if keep_siblings and isinstance(target, dict):
            return target | inline({key: node[key] for key in node if key not in ("$ref", "$defs")}, open_references)
        return target

    try:
        simple = inline({key: value for key, value in schema.items() if key != "$defs"}, frozenset("#"))
    except RecursionError:
        raise SchemaError("it is nested too deeply") from None
    if not isinstance(simple, dict):
        raise SchemaError("it is not an object")
    if cyclic and "$defs" in schema:
        simple["$defs"] = schema["$defs"]
    properties = simple.get("properties")
    for part in (simple, *(properties.values() if isinstance(properties, dict) else ())):
        if isinstance(part, dict):
            part.pop("title", None)
    return simple


def _resolve(schema: Json, reference: str) -> Any:
    if not reference.startswith("#/"):
        raise SchemaError(f"{reference!r} points outside it")
    target: Any = schema
    for step in reference[2:].split("/"):
        key = step.replace("~1", "/").replace("~0", "~")
        if isinstance(target, list) and key.isdecimal() and int(key) < len(target):
            target = target[int(key)]
        elif isinstance(target, dict) and key in target:
            target = target[key]
        else:
            raise SchemaError(f"{reference!r} points at nothing")
    return target
