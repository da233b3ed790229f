"""The headers in which MCP's stateless revision repeats parts of a request, for gateways to route by."""

import base64
import re
from collections.abc import Iterator, Mapping
from typing import Any

from thinkingbox.core.jsonio import Json
from thinkingbox.resources.mcp.client import STATELESS_VERSION


def routing_headers(request: Json, schemas: Mapping[str, Any]) -> dict[str, str]:
    """`schemas` holds each tool's input schema, which may mark arguments as headers too."""
    params = request["params"]
    if "_meta" not in params:
        return {}
    headers = {"mcp-protocol-version": STATELESS_VERSION, "mcp-method": request["method"]}
    if name := params.get("name"):
        headers["mcp-name"] = _encoded(name)
        headers |= _marked(schemas.get(name), params.get("arguments"))
    return headers


def _marked(schema: Any, value: Any) -> Iterator[tuple[str, str]]:
    if not isinstance(schema, dict):
        return
    if isinstance(value, dict) and isinstance(properties := schema.get("properties"), dict):
        for name, each in value.items():
            yield from _marked(properties.get(name), each)
    elif isinstance(value, str | int | float) and (header := schema.get("x-mcp-header")):
        yield f"mcp-param-{header}", _encoded(str(value).lower() if isinstance(value, bool) else str(value))


def _encoded(text: str) -> str:
    if text.isascii() and text.isprintable() and text == text.strip() and not re.fullmatch(r"=\?base64\?.*\?=", text):
        return text
    return f"=?base64?{base64.b64encode(text.encode(errors='replace')).decode()}?="
