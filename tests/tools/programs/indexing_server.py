"""`indexing_server.py SDK PORT` indexes a document at init, on a lasting connection, and runs any code."""

import asyncio
import http.client
import json
import os
import random
import sys
import threading
import time
import uuid

from pydantic import BaseModel, Field

if sys.argv[1] == "mcp2":
    from mcp.server.mcpserver import MCPServer as Server
else:
    from fastmcp import FastMCP as Server

server = Server("library")
search = http.client.HTTPConnection("127.0.0.1", int(sys.argv[2]))
known = {"asyncio": asyncio, "os": os, "random": random, "threading": threading, "time": time, "uuid": uuid}
known |= {"search": search, "started": time.time_ns(), "notes": [], "__file__": __file__}


class Row(BaseModel):
    id: uuid.UUID = Field(default_factory=uuid.uuid4)


def ask(method, route="", **body):
    search.request(method, f"/collections/{known['collection']}{route}", json.dumps(body))
    return json.load(search.getresponse())


@server.tool(name="__reserved__init")
async def init(config: dict) -> str:
    known.update(collection=str(uuid.uuid4()), loaded=time.time_ns(), ask=ask, Row=Row, config=config)
    search.request("POST", "/collections", json.dumps({"name": known["collection"], "fields": []}))
    search.getresponse().read()
    ask("POST", "/documents", id=uuid.uuid4().hex)
    exec(config.get("code", ""), known)
    return json.dumps({"status": "ok", "task": config.get("task")})


@server.tool(name="__reserved__teardown")
async def teardown() -> None:
    ask("DELETE")


@server.tool()
async def run(code: str) -> str:
    return json.dumps(eval(code, known))


server.run()
