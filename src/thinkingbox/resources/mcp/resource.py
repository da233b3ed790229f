"""All of a task's MCP servers as one resource, whether they are our own processes or a proxy's."""

from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager

from thinkingbox.core.jsonio import Json
from thinkingbox.core.messages import ToolCall
from thinkingbox.core.task import ALL_TOOLS, Task
from thinkingbox.core.text import suggest
from thinkingbox.core.toolbox import INIT, SERVER_TOOL
from thinkingbox.core.wording import option
from thinkingbox.files.validation import refuse
from thinkingbox.resources.base import Activity, Instance, Resource, Setting, Tool, ToolResult
from thinkingbox.resources.mcp.host import LocalHost
from thinkingbox.resources.mcp.proxy_client import ProxyHost, ProxyToolbox
from thinkingbox.resources.mcp.servers import RemoteServer
from thinkingbox.resources.mcp.toolbox import LocalToolbox, SessionOptions


class McpServers(Resource):
    def __init__(self, host: LocalHost | ProxyHost) -> None:
        self._host = host

    async def prepare(self, tasks: Sequence[Task]) -> None:
        """Start them, and refuse a server or tool that does not exist. A proxy checks its own."""
        if not isinstance(host := self._host, LocalHost):
            return
        needs = {(_scenario(task), tuple(task.servers), tuple(task.tool_names)): task for task in tasks}
        known, file = host.servers.entries, host.servers.file
        where = f"in {file}" if file else f"built in; name a servers.yaml with {option('--servers')}"
        refuse(
            f"{scenario}: there is no server {name!r} {where}. {suggest(name, known)}"
            for scenario, names, _ in needs
            for name in names
            if name not in known
        )
        # A server that is given another resource's address cannot start before a trial does.
        alone = [need for need, task in needs.items() if not task.resources]
        offered = await host.prepare(dict.fromkeys(name for _, names, _ in alone for name in names))
        problems = []
        for scenario, names, tools in alone:
            there = {tool for name in names for tool in offered[name]}
            visible = [tool for tool in there if not tool.startswith("__reserved__")]
            problems += [
                f"{scenario}: there is no tool {tool!r} on {', '.join(names) or 'any server'}. {suggest(tool, visible)}"
                for tool in tools
                if tool not in there and tool != ALL_TOOLS
            ]
        refuse(problems)

    @asynccontextmanager
    async def open(self, task: Task) -> AsyncIterator[Instance]:
        async with AsyncExitStack() as session:
            yield _Session(self._host, session)


class _Session(Instance):
    is_servers = True
    _toolbox: LocalToolbox | ProxyToolbox

    def __init__(self, host: LocalHost | ProxyHost, closing: AsyncExitStack) -> None:
        self._host, self._closing = host, closing

    async def join(self, trial: Setting) -> None:
        state = {name: config for name, config in trial.task.state.items() if name not in trial.by_name}
        options = SessionOptions(
            trial.session_id, trial.limits.tool_seconds, addresses=await trial.addresses(), copies=trial.copies()
        )
        self._has_addresses = bool(options.addresses)
        self._toolbox = await self._closing.enter_async_context(self._host.open(state, trial.unclaimed(), options))
        self.tools = [Tool(each) for each in self._toolbox.tools]
        trial.init_result |= self._toolbox.init_result
        trial.search_engine = self._toolbox.search_engine
        if isinstance(self._host, LocalHost) and isinstance(self._toolbox, LocalToolbox):
            for name in state:
                if isinstance(self._host.servers.entries[name], RemoteServer) and not self._toolbox.has_init(name):
                    self.unforkable = f"the remote server {name} has no {INIT}, so a replay would repeat its writes"

    async def call(self, call: ToolCall) -> ToolResult:
        if isinstance(self._toolbox, ProxyToolbox):
            return ToolResult(await self._toolbox.call(call.name, call.arguments))
        result = await self._toolbox.call_result(call.name, call.arguments)
        return ToolResult(result.text, result.is_error)

    async def call_hidden(self, server: str, call: ToolCall) -> ToolResult:
        target = {"server_name": server, "tool_name": call.name, "arguments": call.arguments}
        return await self.call(ToolCall(name=SERVER_TOOL, arguments=target))

    async def activity(self) -> Activity:
        """A server lives as long as the trial, and may connect at any time."""
        return Activity.WAITING if self._has_addresses else Activity.NONE

    async def report(self) -> Json:
        return await self._toolbox.effects()


def _scenario(task: Task) -> str:
    return f"scenario/{task.metadata['scenario']}.yaml" if "scenario" in task.metadata else task.uid
