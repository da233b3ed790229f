"""One small server on any SDK: `sdk_server.py SDK` for stdio, or `sdk_server.py SDK http` to print a port."""

import json
import socket
import sys
from typing import Annotated

from pydantic import BaseModel, Field

if sys.argv[1] == "mcp1":
    from mcp.server.fastmcp import FastMCP as Server
elif sys.argv[1] == "mcp2":
    from mcp.server.mcpserver import MCPServer as Server
else:
    from fastmcp import FastMCP as Server

server = Server("shop")
items = []


class Item(BaseModel):
    name: str
    count: int


@server.tool(name="__reserved__init")
def init(config: dict) -> str:
    items.extend(config["items"])
    return json.dumps({"status": "ok", "loaded": len(config["items"])})


@server.tool(name="__reserved__geteffects")
def effects() -> str:
    return json.dumps({"items": items})


@server.tool(name="__reserved__teardown")
def teardown() -> None:
    items.clear()


@server.tool()
def add(item: Item) -> str:
    """Add an item."""
    items.append(item.name)
    return f"added {item.name}"


@server.tool()
def large(size: int) -> str:
    return "é" * size


@server.tool()
def route(region: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Region"})]) -> str:
    return region


@server.tool()
def refuse() -> str:
    raise ValueError("out of stock")


if sys.argv[2:] == ["http"]:
    import uvicorn

    streamable, sse = server.streamable_http_app(), server.sse_app()

    async def app(scope, receive, send):
        if scope.get("path") == "/stateless":
            scope |= {"path": "/mcp"}
            if b"mcp-method" not in dict(scope["headers"]):
                scope |= {"path": "/nowhere"}
        await (sse if scope.get("path", "").startswith(("/sse", "/messages")) else streamable)(scope, receive, send)

    listener = socket.create_server(("127.0.0.1", 0))
    print(listener.getsockname()[1], flush=True)
    uvicorn.Server(uvicorn.Config(app, log_level="error")).run([listener])
else:
    server.run()
