"""One trial's copy of a world. Its session blocks, so unless the world is quick each operation gets a thread."""

import asyncio
import threading
from collections.abc import Callable, Collection, Mapping
from datetime import datetime
from typing import Any, Self, TypeVar, cast

from thinkingbox.core import jsonio
from thinkingbox.core.background import Overdue, apart
from thinkingbox.core.errors import Fault, InputError, Party, ThinkingBoxError
from thinkingbox.core.messages import ToolCall
from thinkingbox.diff.clock import Clock
from thinkingbox.diff.delta import Delta
from thinkingbox.diff.schema import Place
from thinkingbox.diff.values import plain
from thinkingbox.resources.base import Instance, Setting, ToolResult
from thinkingbox.resources.sql.engine import Image
from thinkingbox.resources.sql.errors import SqlError
from thinkingbox.resources.sql.orm_lock import check_orm_lock
from thinkingbox.resources.sql.session import Session
from thinkingbox.resources.sql.sqlite.baseline import LARGEST_IN_MEMORY
from thinkingbox.resources.sql.state import WorldState
from thinkingbox.resources.sql.world import World
from thinkingbox.resources.tables import EditableRows

T = TypeVar("T")

QUERY = "__reserved__query"
_OWN_WORK_SECONDS = 120.0
"""The least that our own work is given, however short the limit on a tool."""


class WorldInstance(Instance):
    knows_its_writes = undoes_calls = True

    def __init__(self, name: str, world: World, start: Callable[[Any], tuple[Image, datetime]]) -> None:
        """`start` gives the seeded image and the task's time, moved on by the `shift` of `Conditions`."""
        self.tools, self.ignored, self.is_quick = (
            [each.offered for each in world.tools.values()],
            world.ignore,
            world.quick,
        )
        self._name, self._world, self._seeded = name, world, start
        self._session: Session | None = None
        self._turn = asyncio.Lock()
        self._guard = threading.Lock()
        self._busy = self._closed = False

    async def join(self, trial: Setting) -> None:
        # Not the trial itself, which holds us: only the garbage collector could then free it.
        self._limits, self._is_reference = trial.limits, bool(trial.conditions)
        conditions, world = trial.conditions, self._world

        def start(no_session_yet: object) -> None:
            try:
                image, now = self._seeded(conditions and conditions.shift)
            except ThinkingBoxError as error:
                if isinstance(error, Fault):
                    raise
                problem = f"The task cannot be set up in the world {world.name}. {error}"
                raise Fault("test", problem, retryable=False) from error
            self._check_source()
            self._session = Session(world, image, now)
            self._session.state._beside, self.origin = trial.brought, image
            self.schema, self.clock = image.schema, Clock.start(now, world.zone, image.clock_ahead)
            self.is_quick = world.quick and image.size <= LARGEST_IN_MEMORY
            self.has_triggers = any(what.startswith(("trigger", "rule")) for _, what in image.definitions)
            self.has_outside_settings = bool(image.outside_settings) and any(t.links for t in self.schema.values())
            if conditions and conditions.as_outsider and image.outside_settings:
                self._session.copy.execute(image.outside_settings)

        await self._run(start, "Copying the database")
        trial.sources |= dict.fromkeys(
            [world.source_address] if world.source_address else world.migrated.replaced, self
        )

    async def call(self, call: ToolCall) -> ToolResult:
        seconds = None if self._is_reference else self._limits.tool_seconds
        faults = self.faults if self.undoes_calls else None
        return await self._run(lambda own: own.call(call.name, call.arguments, faults), call.name, seconds=seconds)

    async def call_hidden(self, server: str, call: ToolCall) -> ToolResult:
        """`QUERY` gives the rows that `sql` selects, given `parameters`, as a JSON list."""
        if call.name != QUERY:
            return await super().call_hidden(server, call)
        sql, parameters = str(call.arguments.get("sql")), call.arguments.get("parameters") or ()
        rows = await self.inspect(lambda world: world.sql(sql, *parameters), "A test's query", quick=True)
        return ToolResult(jsonio.dumps(plain(rows)).decode())

    async def inspect(
        self, look: Callable[[WorldState], T], what: str, seconds: float | None = None, *, quick: bool = False
    ) -> T:
        """Run a test's function on the state as it is now, which it cannot change."""

        def work(session: Session) -> T:
            with session.copy.transaction(read_only=True):
                return look(session.state)

        return await self._run(work, what, "test", seconds, threaded=not quick)

    async def share(self) -> Mapping[str, str]:
        if not self.addresses and self.schema:
            self.is_quick = False
            url = await self._run(lambda session: session.copy.url(), "Sharing the database")
            path = url.removeprefix("sqlite:///")
            self.addresses = {"database_url": url} | ({} if path == url else {"database_path": path})
            if url.startswith("postgresql"):
                self.addresses |= {"database_timezone": str(self._world.zone or "UTC")}
        return self.addresses

    async def is_connected_to(self) -> bool:
        return bool(self.addresses and await self._run(lambda session: session.copy.activity(), "Listing connections"))

    async def delta(self, skip: Collection[str]) -> Delta:
        def read(session: Session) -> Delta:
            delta = session.copy.delta(skip)
            self._check_source()
            return delta

        return await self._run(read, "Reading the database")

    async def can_be_copied(self) -> bool:
        return not self.addresses and await self._run(lambda session: session.copy.can_fork(), "Reading the database")

    async def copy_from(self, original: Self) -> None:
        copy, issued = await original._run(lambda theirs: (theirs.copy.fork(), theirs.state._issued), "Forking")
        await self._run(lambda session: session.carry_on(copy, issued), "Forking")

    async def edit(self, work: Callable[[Callable[[str], EditableRows]], None]) -> None:
        await self.write(lambda state: work(state.__getitem__))

    async def write(self, work: Callable[[WorldState], object]) -> None:
        def in_one_transaction(session: Session) -> None:
            with session.transaction() as state:
                work(state)

        await self._expected(in_one_transaction)

    async def run_script(self, statements: str) -> None:
        await self._expected(lambda session: session.copy.script(statements))

    async def experiment(self, move: Mapping[Place, int], watch: Collection[str]) -> set[tuple[str, Any]]:
        def prepare(session: Session) -> set[tuple[str, Any]]:
            session.move_counters(move)
            return session.copy.watch_deletes(watch)

        return await self._run(prepare, "Moving the counters")

    def seed_reader(self) -> Callable[[Place], Collection[Any]]:
        world, seeded = self._world, self._seeded

        def read(place: Place) -> set[Any]:
            with Session(world, *seeded(None)) as session, session.copy.transaction(read_only=True):
                column = session.copy.syntax.quote(place[1])
                found = session.copy.execute(f"SELECT {column} FROM {session.schema[place[0]].sql}")
                return {cell for (cell,) in found.rows}

        return read

    async def close(self) -> None:
        """Work that is still running drops the copy when it ends, and so does the end of the process."""
        with self._guard:
            self._closed, session = True, None if self._busy else self._session
        if session and self.is_quick:
            session.copy.close()
        elif session:
            await apart(session.copy.close)

    def _check_source(self) -> None:
        if source := self._world.source():
            source.check()
        check_orm_lock(self._world.migrated.replaced)

    async def _expected(self, work: Callable[[Session], None]) -> None:
        def explained(session: Session) -> None:
            try:
                work(session)
            except SqlError as error:
                raise InputError(f"The database rejected the expected changes: {error}.") from None

        await self._run(explained, "Making the expected changes", "test")

    async def _run(
        self,
        work: Callable[[Session], T],
        what: str,
        party: Party = "tool_server",
        seconds: float | None = None,
        *,
        threaded: bool = False,
    ) -> T:
        """Operations run one after another, in the order asked."""
        seconds = seconds or max(self._limits.tool_seconds, _OWN_WORK_SECONDS)
        async with self._turn:
            if self._closed or (self._session and self._session.abandoned) or self._busy:
                raise Fault("tool_server", f"The world {self._name} is closed, or an earlier call never finished.")
            self._busy = True
            try:
                if self.is_quick and not threaded:
                    return self._work(work)
                return await apart(lambda: self._work(work), seconds)
            except SqlError as error:
                problem = f"{what} failed in the world {self._name}: {error}"
                raise Fault(party, problem, retryable=party != "test") from None
            except (Overdue, asyncio.CancelledError) as error:
                if self._session:
                    self._session.abandoned = True
                    self._session.copy.interrupt()
                if not isinstance(error, Overdue):
                    raise
                setting = "grading_seconds" if party == "test" else "tool_seconds"
                problem = f"{what} in the world {self._name} timed out after {seconds:g} seconds."
                raise Fault(party, f"{problem} If it needs longer, raise limits.{setting}.") from None

    def _work(self, work: Callable[[Session], T]) -> T:
        try:
            return work(cast(Session, self._session))
        finally:
            with self._guard:
                self._busy, late = False, self._closed
            if late and self._session:
                self._session.copy.close()
