"""A whole new kind of resource."""

import uuid
from contextlib import asynccontextmanager

from thinkingbox.resources import Instance, Resource, Table, Tool, ToolDef, ToolResult


class Cache(Resource):
    @asynccontextmanager
    async def open(self, task):
        yield CacheInstance(dict(task.state[self.name].get("entries", {"greeting": "hello"})))


class CacheInstance(Instance):
    tools = [Tool(ToolDef(name="remember", description="Store a value.", input_schema={"type": "object"}))]

    def __init__(self, entries):
        self.entries, self.versions = entries, dict.fromkeys(entries, "first")

    async def call(self, call):
        self.entries[call.arguments["key"]] = call.arguments["value"]
        self.versions[call.arguments["key"]] = str(uuid.uuid4())
        return ToolResult("OK")

    async def state(self):
        rows = [{"key": key, "value": value, "version": self.versions[key]} for key, value in self.entries.items()]
        return {"entries": Table(["key", "value", "version"], rows, key=["key"])}
