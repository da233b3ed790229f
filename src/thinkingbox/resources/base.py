"""A resource is something of which each trial gets a private instance: a database, an MCP server, a cache.

A new kind needs `Resource.open`, and whichever of `addresses`, `tools`, `call`, `settle` and `state` it has.
"""

import uuid
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from datetime import timedelta
from enum import IntEnum
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Protocol, Self, TypeVar

from thinkingbox.core import jsonio
from thinkingbox.core.errors import Fault
from thinkingbox.core.jsonio import Json
from thinkingbox.core.messages import ToolCall, ToolDef
from thinkingbox.core.task import Task
from thinkingbox.diff.clock import Clock
from thinkingbox.diff.delta import Delta
from thinkingbox.diff.schema import Place, Schema
from thinkingbox.resources.tables import EditableRows, Snapshot, State

if TYPE_CHECKING:
    from thinkingbox.processes.child import Child
    from thinkingbox.resources.faults import FaultSchedule

T = TypeVar("T")
Owner = Literal["agent", "user"]


class Tool(NamedTuple):
    definition: ToolDef
    owner: Owner = "agent"
    """The agent neither sees nor can call a tool of the user's."""


class ToolResult(NamedTuple):
    text: str
    failed: bool = False
    wrote: bool | None = None
    """None if the instance does not know."""
    fault: str | None = None
    """The planned fault that the call met."""


def refusal(reason: object, wrote: bool | None, fault: str | None) -> ToolResult:
    return ToolResult(jsonio.dumps({"error": str(reason)}).decode(), True, wrote, fault)


@dataclass(frozen=True)
class Limits:
    tool_seconds: float = 120.0
    settle_seconds: float = 1.0
    app_seconds: float = 60.0


class Activity(IntEnum):
    """Of what could still change a trial's state."""

    NONE = 0
    WAITING = 1
    """Something is connected or running, and may yet write."""
    WORKING = 2


async def _no_activity() -> Activity:
    return Activity.NONE


@dataclass(frozen=True)
class Conditions:
    """How a run of a task's reference is to differ from a trial. An instance heeds those that mean something to it."""

    as_outsider: bool = False
    """With the settings that an agent's own connection starts with."""
    shift: tuple[timedelta, timedelta] | None = None
    """How far the seed's times and the world's clock are moved on, and how far its dates."""


class Instance:
    """One trial's own. Each part may be empty: a mailbox has no tools, and a calculator no state."""

    addresses: Mapping[str, str] = {}
    """For processes of the trial, such as `database_url`."""
    tools: Sequence[Tool] = ()

    async def call(self, call: ToolCall) -> ToolResult:
        """Run one of its `tools`. A refusal is a result; an exception denies the trial a verdict."""
        raise NotImplementedError

    async def settle(self) -> None:
        """Return when work in the background is done."""

    async def state(self) -> State:
        return {}

    # The rest is worked out from `state`. An instance that is too large for that has ways of its own.

    schema: Schema = {}
    ignored: Sequence[str] = ()
    clock: Clock | None = None
    is_quick = False
    """Nothing that it does ever waits."""
    origin: object = None
    """One object for all the instances that started with the same rows, where that is known."""
    is_servers = False
    """It stands for all of the task's MCP servers, which have no tables and report under names of their own."""
    knows_its_writes = has_triggers = has_outside_settings = False
    routes: Sequence[str] = ()
    """What it answers besides tools, by the names that `faults` may use."""
    faults: "FaultSchedule | None" = None
    """For its `routes`, and for its tools if it `undoes_calls`. Other tools meet theirs outside the instance."""
    undoes_calls = False

    async def join(self, trial: "Setting") -> None:
        """Before anything else. The trial holds the instances that were opened earlier."""
        self._start = self._edited = Snapshot(await self.state())
        self.schema = self._start.schema

    async def share(self) -> Mapping[str, str]:
        """Its addresses, which other processes will now use."""
        return self.addresses

    async def is_connected_to(self) -> bool:
        return False

    async def activity(self) -> Activity:
        """Of its processes, which may change other instances."""
        return Activity.NONE

    knows_when_idle = False
    """Its `activity` also accounts for every connection to the others."""

    async def halt(self) -> None:
        """Stop those processes."""

    unforkable: str | None = None
    """Why neither a copy nor a replay of its calls would be faithful and safe."""

    async def can_be_copied(self) -> bool:
        """Whether `copy_from` would take all that it now holds. If not, a fork makes the trial's calls again."""
        return False

    async def copy_from(self, original: Self) -> None:
        """Take on the state of another trial's instance. What this one started as stays its start."""
        raise NotImplementedError

    async def delta(self, skip: Collection[str]) -> Delta:
        end = Snapshot(await self.state()) if self._edited is self._start else self._edited
        return end.since(self._start, skip)

    async def report(self) -> Json:
        """By server name, what tests are shown besides the changes."""
        return {}

    async def call_hidden(self, server: str, call: ToolCall) -> ToolResult:
        """For a test, which may call any tool."""
        if all(tool.definition.name != call.name for tool in self.tools):
            raise Fault("tool_server", f"Tool {server} > {call.name} does not exist", retryable=False)
        return await self.call(call)

    async def inspect(self, look: Callable[[Any], T], what: str, seconds: float | None = None, *, quick: bool) -> T:
        """Run a check, which is given the state as its `world`."""
        return look(await self.state())

    def meant(self, table: str, values: Json, *, is_new: bool) -> Json:
        """A declared change's values, in the form that its table has. It `is_new` if it inserts with no `rest`."""
        return values

    async def edit(self, work: Callable[[Callable[[str], EditableRows]], None]) -> None:
        """Make the changes that a task declares. `work` is given each table by its name."""
        self._edited = Snapshot(await self.state()) if self._edited is self._start else self._edited
        work(self._edited.table)

    async def run_script(self, statements: str) -> None:
        raise Fault("test", "`expect` has `sql`, and is not in the entry of a SQL world.", retryable=False)

    async def experiment(self, move: Mapping[Place, int], watch: Collection[str]) -> set[tuple[str, Any]]:
        """Move these columns' counters on. The result will gain each key that is freed in the tables to `watch`."""
        return set()

    def seed_reader(self) -> Callable[[Place], Collection[Any]]:
        """Gives a column's values at the start. It may block, and works after the instance has closed."""
        return self._start.column


class Relayed(Protocol):
    """A trial's part of the model relay."""

    @property
    def url(self) -> str: ...

    @property
    def is_waiting(self) -> bool: ...


class Setting:
    """What an instance may know of its trial, and tell it."""

    def __init__(self, task: Task, limits: Limits, conditions: Conditions | None) -> None:
        self.task, self.limits, self.conditions = task, limits, conditions
        self.session_id = str(uuid.uuid4())
        self.by_name: dict[str, Instance] = {}
        self.brought: list[Instance] = []
        """Those that came with a world: its folder, mailbox and stub. Any tool may write to them."""
        self.running_tools = 0
        self.init_result: Json = {}
        self.search_engine: str | None = None
        self.sources: dict[str, Instance] = {}
        """The addresses of the user's own databases, and the instance that is a copy of each."""
        self.folders: dict[str, str] = {}
        """The user's own folders, and the path of the copy of each."""
        self.is_shared = False
        """The agent or an app has the database's address."""
        self.hosts: Sequence[str] = ()
        """The outside hosts, and the servers on this machine, that its apps may call for real."""
        self.urls: list[str] = []
        """Its own that are among no instance's addresses, or not yet."""
        self.agent_activity: Callable[[], Awaitable[Activity]] = _no_activity
        self.relay: Relayed | None = None
        self.processes: dict[str, Child] = {}
        """Its apps and its agent's process, by name, once each has been started."""
        self.on_started: list[Callable[[], None]] = []
        """Each is called whenever the starting state has been added to."""
        self.on_settled: list[Callable[[], None]] = []
        """Each raises if the state that is about to be graded is not all that the trial changed."""

    def pids(self) -> list[int]:
        """Of its processes that are running. Guards ask from their own threads."""
        return [each.pid for each in list(self.processes.values()) if not each.exited.done()]

    def unclaimed(self) -> list[str]:
        """The task's tools that no instance so far has."""
        offered = {tool.definition.name for each in self.by_name.values() for tool in each.tools}
        return [name for name in self.task.tool_names if name not in offered]

    def copies(self) -> dict[str, str]:
        """The address of each source's copy, which is empty until that is shared."""
        return {source: each.addresses.get("database_url", "") for source, each in self.sources.items()}

    async def addresses(self, *, share: bool = True) -> dict[str, str]:
        """Each as `resource.address`, and bare for the first resource that has it."""
        found: dict[str, str] = {}
        for name, instance in self.by_name.items():
            own = await instance.share() if share else instance.addresses
            found = {**own, **found, **{f"{name}.{key}": value for key, value in own.items()}}
        return found


class Resource:
    """Prepared once for a run. A task's settings for it are `task.state[self.name]`."""

    needs_addresses = False
    """It is opened after those that do not."""

    def __init__(self, name: str) -> None:
        self.name = name

    def brings(self, task: Task) -> Mapping[str, Sequence[Any]]:
        """The kinds that come with it, and its settings for each."""
        return {}

    async def prepare(self, tasks: Sequence[Task]) -> None:
        """Do what trials can share, and raise `InputError` for a task that cannot run."""

    def open(self, task: Task) -> AbstractAsyncContextManager[Instance]:
        raise NotImplementedError

    async def close(self) -> None:
        """At the end of the run."""
