"""JSON for the wire and the disk: fast, and always valid UTF-8."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any

import pydantic_core

Json = dict[str, Any]
Keys = tuple[Any, ...]
"""The keys and indexes that lead to a part of a JSON value."""

_DEEPEST = 100
_LARGE = 16 << 20
_SURROGATE = re.compile("[\ud800-\udfff]")


def dumps(value: Any) -> bytes:
    """Compact JSON. A lone surrogate, which no strict parser accepts, becomes U+FFFD."""
    try:
        return pydantic_core.to_json(value)
    except pydantic_core.PydanticSerializationError:
        text = json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=_plain)
        return well_formed(text).encode()


class Repeated(list[Any]):
    """The `tools` of many requests, serialised once."""

    @cached_property
    def json(self) -> bytes:
        return dumps_strict(self)


def dumps_strict(value: Any) -> bytes:
    """NaN and infinity become null, as providers need. Never use it for a state."""
    if isinstance(value, dict) and len(value) > 1 and isinstance(tools := value.get("tools"), Repeated):
        rest = dumps_strict({key: each for key, each in value.items() if key != "tools"})
        return b'%b,"tools":%b}' % (rest[:-1], tools.json)
    try:
        return pydantic_core.to_json(value, inf_nan_mode="null")
    except pydantic_core.PydanticSerializationError:
        return pydantic_core.to_json(loads(dumps(value)), inf_nan_mode="null")


def loads(data: str | bytes) -> Any:
    """Parse JSON or raise `ValueError`, also for nesting too deep to parse."""
    # The fast parser aborts the process if memory runs out, where the standard one raises.
    if len(data) < _LARGE:
        with suppress(ValueError, TypeError):
            return pydantic_core.from_json(data)
    # The standard parser also takes lone surrogates, and its messages are the ones users know.
    try:
        return json.loads(data)
    except RecursionError:
        raise ValueError("JSON is nested too deeply") from None


def loads_or(data: str | bytes, otherwise: Any = None) -> Any:
    try:
        return loads(data)
    except ValueError:
        return otherwise


def well_formed(text: str) -> str:
    return _SURROGATE.sub("\ufffd", text)


def leaves(value: Any, keys: Keys = ()) -> Iterator[tuple[Keys, Any]]:
    """Every scalar inside a JSON value."""
    if not isinstance(value, dict | list):
        yield keys, value
    elif len(keys) < _DEEPEST:
        for step, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(item, (*keys, step))


def map_leaves(value: Any, change: Callable[[Keys, Any], Any], keys: Keys = ()) -> Any:
    if isinstance(value, dict):
        return {key: map_leaves(item, change, (*keys, key)) for key, item in value.items()}
    if isinstance(value, list):
        return [map_leaves(item, change, (*keys, at)) for at, item in enumerate(value)]
    return change(keys, value)


def field_of(keys: Keys) -> str:
    """The innermost one that is no index."""
    return next((step for step in reversed(keys) if isinstance(step, str)), "")


def _plain(value: Any) -> Any:
    return value.model_dump() if hasattr(value, "model_dump") else pydantic_core.to_jsonable_python(value)
