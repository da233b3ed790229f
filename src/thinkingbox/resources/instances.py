"""One trial's instances together: one set of tools, and one set of tables.

The first resource's tables keep their names. Another's are called `resource.table`, unless they start with `@`.
"""

import asyncio
import re
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Iterable
from contextlib import asynccontextmanager, nullcontext
from dataclasses import replace
from typing import Any, NamedTuple

from thinkingbox.core import jsonio
from thinkingbox.core.background import worked_out
from thinkingbox.core.errors import Fault, InputError
from thinkingbox.core.jsonio import Json
from thinkingbox.core.messages import ToolCall, ToolDef
from thinkingbox.core.task import ALL_TOOLS, Task
from thinkingbox.core.text import suggest
from thinkingbox.core.toolbox import EFFECTS, SERVER_TOOL
from thinkingbox.diff.changes import Change, Ignored, changes_in
from thinkingbox.diff.clock import DEFAULT_NOW, Clock
from thinkingbox.diff.delta import Delta
from thinkingbox.diff.schema import Schema, Table
from thinkingbox.resources.base import Activity, Conditions, Instance, Limits, Owner, Setting, Tool, ToolResult
from thinkingbox.resources.outside_effects import OutsideEffects
from thinkingbox.resources.settling import settle
from thinkingbox.resources.starting_state import StartingState

MOST_CHANGES = 500
_REMEMBERED = 4000
_OF_A_DATABASE = re.compile(r"\bdatabase_(url|path)$")

Judge = Callable[["Instances", list[Change], Delta], Awaitable[Json]]


class Call(NamedTuple):
    tool: str
    arguments: Json
    result: ToolResult
    """With only the start of its text, and none unless it may have written."""


class Instances(Setting):
    """A `Toolbox`."""

    clock: Clock

    def __init__(self, task: Task, limits: Limits, conditions: Conditions | None) -> None:
        super().__init__(task, limits, conditions)
        self.schema: Schema = {}
        self.tools: list[ToolDef] = []
        self.user_tools: list[ToolDef] = []
        self.calls: list[Call] = []
        self.ignored = Ignored()
        self.judge: Judge | None = None
        """Adds its findings to the first resource's effects."""
        self.observes_writes = False
        """Whether to find out if a call wrote, where its instance does not say."""
        self._offered: dict[str, tuple[Instance, Tool]] = {}
        self._outside = OutsideEffects()
        self._homes: dict[str, tuple[str, str]] = {}
        self._start = StartingState(task)

    async def add(self, name: str, instance: Instance) -> None:
        await instance.join(self)
        self.by_name[name] = instance
        if name.startswith("@") and name not in self.task.resources:
            self.brought.append(instance)
        elif not instance.is_servers:
            self.init_result[name] = {}
        for tool in instance.tools:
            if (called := tool.definition.name) in self._offered:
                problem = f"{self.task.uid}: two of its resources have a tool called {called}. Rename one."
                raise Fault("test", problem, retryable=False)
            self._offered[called] = instance, tool

    def begin(self) -> None:
        """When all have been added."""
        if missing := [name for name in self.unclaimed() if name != ALL_TOOLS]:
            problem = f"{self.task.uid}: there is no tool {missing[0]!r}. {suggest(missing[0], self._offered)}"
            raise Fault("test", problem, retryable=False)
        named = self.task.tool_names
        # Servers have already put theirs in order, and left out those that the task does not name.
        shown = self._offered if ALL_TOOLS in named or not self.task.resources else named
        self.tools = [tool.definition for name in shown if (tool := self._offered[name][1]).owner == "agent"]
        self.user_tools = [tool.definition for _, tool in self._offered.values() if tool.owner == "user"]
        self._visible = {each.name for each in self.tools}
        self.clock = next((each.clock for each in self.by_name.values() if each.clock), None) or Clock.start(
            DEFAULT_NOW
        )
        first, *others = self.by_name
        self.schema = self.by_name[first].schema
        for name in others:
            self.schema = {**self.schema, **{t.name: t for t in self._renamed(name)}}
        entries = [*self.task.scenario.world_state.items(), *self.task.init.items()]
        if not self.conditions and any(isinstance(each, dict) and each.get("faults") for _, each in entries):
            self._plan_faults()

    def _plan_faults(self) -> None:
        from thinkingbox.resources.injection import schedules_of

        known = [*self._offered, *(route for each in self.by_name.values() for route in each.routes)]
        try:
            schedules = schedules_of(self.task, self.by_name, known) if self.task.resources else {}
        except InputError as error:
            raise Fault("test", f"{self.task.uid}: {error}", retryable=False) from None
        for name, schedule in schedules.items():
            self.by_name[name].faults = schedule
            # A mail that has been sent cannot be rolled back.
            self.by_name[name].undoes_calls &= not self.brought

    def _renamed(self, resource: str) -> Iterable[Table]:
        for table in self.by_name[resource].schema.values():
            self._homes[name := self.name_of(resource, table.name)] = resource, table.name
            links = {column: (self.name_of(resource, parent), key) for column, (parent, key) in table.links.items()}
            yield replace(table, name=name, links=links)

    def ignoring(self, names: Iterable[str]) -> Ignored:
        """These tables and columns, and those that the instances never want graded."""
        ignored = Ignored.parse(self.schema, names)
        for resource, instance in self.by_name.items():
            shared = {name: table for name, table in self.schema.items() if name.startswith("@")}
            listed = [name for name in instance.ignored if not (name.startswith("@files/") and "@files" in shared)]
            own = Ignored.parse({**shared, **instance.schema}, listed)
            ignored.tables |= {self.name_of(resource, table) for table in own.tables}
            ignored.columns |= {(self.name_of(resource, table), column) for table, column in own.columns}
        return ignored

    def name_of(self, resource: str, table: str) -> str:
        return table if resource == self.first or table.startswith("@") else f"{resource}.{table}"

    def home_of(self, table: str) -> tuple[str, str]:
        """The resource that has it, and what that calls it."""
        return self._homes.get(table) or (self.first, table)

    @property
    def first(self) -> str:
        return next(iter(self.by_name))

    @property
    def is_quick(self) -> bool:
        return all(each.is_quick for each in self.by_name.values())

    @property
    def ends_at_once(self) -> bool:
        """Neither grading nor closing runs a user's code or waits for anything."""
        return self.is_quick and not self.observes_writes

    async def database_url(self) -> str:
        """For an agent with its own connections."""
        return (await self.agents_addresses(with_databases=True))["database_url"]

    async def agents_addresses(self, *, with_databases: bool) -> dict[str, str]:
        found = await self.addresses(share=with_databases)
        self.is_shared |= with_databases and "database_url" in found
        return {name: each for name, each in found.items() if with_databases or not _OF_A_DATABASE.search(name)}

    @asynccontextmanager
    async def starting(
        self, who: str, *, is_first: bool = False, usual: dict[bytes, Delta] | None = None
    ) -> AsyncIterator[None]:
        """What the block changes is part of the trial's `StartingState`."""
        before = Delta() if is_first else await self.delta(())
        yield
        self._start.add(who, (await self.delta(())).since(before, ()), usual)
        for note in self.on_started:
            note()

    async def copy_from(self, original: "Instances") -> None:
        """Of the same task, and with instances that `can_be_copied`."""
        for name, instance in self.by_name.items():
            await instance.copy_from(theirs := original.by_name[name])
            if instance.faults and theirs.faults:
                instance.faults.copy_from(theirs.faults)
        self.calls, self._outside.seen = list(original.calls), original._outside.seen
        # The copied rows hold times from before this trial began.
        self.clock = original.clock

    async def halt(self) -> None:
        """Let the apps finish their work, and stop them."""
        if self.processes:
            if self.calls:
                await self.changes()
            for instance in self.by_name.values():
                await instance.halt()

    async def call(self, name: str, arguments: Json, by: Owner = "agent") -> str:
        if name == SERVER_TOOL:
            return await self._call_hidden(arguments)
        if name not in (self._visible if by == "agent" else [each.name for each in self.user_tools]):
            raise Fault("tool_server", f"Tool {name} does not exist", retryable=False)
        return (await self.answer(name, arguments)).text

    async def answer(self, name: str, arguments: Json) -> ToolResult:
        """From any tool, whoever owns it."""
        if name not in self._offered:
            return ToolResult(f"There is no tool {name}.", failed=True, wrote=False)
        instance, call = self._offered[name][0], ToolCall(name=name, arguments=arguments, id="")
        if instance.faults and not instance.undoes_calls:
            from thinkingbox.resources.injection import meeting

            result = await meeting(instance.faults, name, lambda: self._made(instance, call))
        else:
            result = await self._made(instance, call)
        if self.schema:
            text = "" if result.wrote is False else result.text[:_REMEMBERED]
            self.calls.append(Call(name, arguments, result._replace(text=text)))
        return result

    async def _made(self, instance: Instance, call: ToolCall) -> ToolResult:
        has_faults = instance.faults and not instance.is_servers
        is_watched = (self.observes_writes or has_faults) and not instance.knows_its_writes
        before = await self.delta() if is_watched else None
        effects = await self._outside.look(self, self.ignored.tables, is_a_tools=False)
        # Worlds and servers keep their own time.
        seconds = None if instance.knows_its_writes or instance.is_servers else self.limits.tool_seconds
        self.running_tools += 1
        try:
            async with asyncio.timeout(seconds) if seconds else nullcontext():
                result = await instance.call(call)
        except TimeoutError:
            problem = f"{call.name} timed out. If it needs longer, raise limits.tool_seconds."
            raise Fault("tool_server", problem) from None
        finally:
            self.running_tools -= 1
        if effects != await self._outside.look(self, self.ignored.tables, is_a_tools=True) and not result.wrote:
            return result._replace(wrote=True)
        if before is not None and result.wrote is None:
            return result._replace(wrote=before != await self.delta())
        return result

    async def _call_hidden(self, target: Json) -> str:
        server, tool, arguments = (target.get(key) for key in ("server_name", "tool_name", "arguments"))
        if not (isinstance(server, str) and isinstance(tool, str) and isinstance(arguments, dict)):
            raise Fault("tool_server", "Invalid input", retryable=False)
        if server in self.task.resources and tool == EFFECTS:
            return jsonio.dumps((await self.effects())[server]).decode()
        servers = (each for each in self.by_name.values() if each.is_servers)
        if (instance := self.by_name.get(server) or next(servers, None)) is None:
            raise Fault("tool_server", f"Tool {server} > {tool} does not exist", retryable=False)
        return (await instance.call_hidden(server, ToolCall(name=tool, arguments=arguments))).text

    async def delta(self, skip: Collection[str] | None = None) -> Delta:
        """Without `skip`, of the tables that are graded."""
        skip = self.ignored.tables if skip is None else skip
        homes, whole = [self.home_of(name) for name in skip], Delta()
        for name, instance in self.by_name.items():
            if not instance.is_servers:
                part = await instance.delta({table for resource, table in homes if resource == name})
                whole.rows |= {self.name_of(name, table): rows for table, rows in part.rows.items()}
                whole.reshaped |= {self.name_of(name, table): shapes for table, shapes in part.reshaped.items()}
                whole.redefined |= {(self.name_of(name, t), what): sql for (t, what), sql in part.redefined.items()}
                whole.damage = whole.damage or part.damage
        return self._start.taken_from(whole, skip, self.schema)

    async def _settled(self) -> Delta:
        for instance in self.by_name.values():
            await instance.settle()
        return await self.delta()

    async def _activity(self) -> Activity:
        if self.relay and self.relay.is_waiting:
            return Activity.WORKING
        instances = self.by_name.values()
        found = max([await self.agent_activity(), *[await each.activity() for each in instances]])
        if found or any(each.knows_when_idle for each in instances):
            return found
        return Activity.WAITING if any([await each.is_connected_to() for each in instances]) else Activity.NONE

    async def changes(self) -> tuple[list[Change], Delta]:
        """The rows that changed, and what else did, once every instance has settled."""
        is_open = self.sources or self.processes or any(each.addresses for each in self.by_name.values())
        delta = await (settle(self._activity, self._settled, self.limits, self.pids()) if is_open else self._settled())
        for check in self.on_settled:
            check()
        if self.calls:
            await self._outside.look(self, self.ignored.tables, is_a_tools=False)
        size = sum(len(went) + len(came) for went, came in delta.rows.values())
        return await worked_out(size, lambda: changes_in(delta, self.schema, self.ignored, self.clock.stopped())), delta

    async def effects(self) -> Json:
        """Small, however large the tables or the damage to them."""
        effects: dict[str, Any] = {}
        if self.task.resources:
            changes, delta = await self.changes()
            if delta.damage and not self.judge:
                raise Fault("tool_server", f"The trial left its database unreadable: {delta.damage}.")
            named = self.task.resources
            homes = [home if (home := self.home_of(c.table.name)[0]) in named else self.first for c in changes]
            for name in named:
                own = [change for change, home in zip(changes, homes, strict=True) if home == name]
                effects[name] = {"changes": [each.shown() for each in own[:MOST_CHANGES]], "change_count": len(own)}
            effects[self.first]["calls"] = [
                _shown(call) | ({"by": "user"} if self._offered[call.tool][1].owner == "user" else {})
                for call in self.calls
            ]
            effects[self.first] |= await self.judge(self, changes, delta) if self.judge else {}
        for instance in self.by_name.values():
            effects |= await instance.report()
        return effects


def _shown(call: Call) -> Json:
    _, failed, wrote, fault = call.result
    return {"tool": call.tool, "wrote": wrote, "failed": failed} | ({"fault": fault} if fault else {})
