"""A trial's world as a `Toolbox`, in this process. Operations run one after another, in the order asked."""

import asyncio
import threading
import uuid
from collections.abc import Callable, Sequence
from typing import TypeVar

from thinkingbox.core import jsonio
from thinkingbox.core.background import Overdue, apart
from thinkingbox.core.errors import Fault, Party
from thinkingbox.core.jsonio import Json
from thinkingbox.core.messages import ToolDef
from thinkingbox.core.toolbox import SERVER_TOOL
from thinkingbox.diff.values import plain
from thinkingbox.resources.sql.errors import SqlError
from thinkingbox.resources.sql.session import Answer, Session
from thinkingbox.resources.sql.setup import Setup
from thinkingbox.resources.sql.sqlite.copies import LARGEST_IN_MEMORY
from thinkingbox.resources.sql.state import WorldState

T = TypeVar("T")

QUERY, EFFECTS = "__reserved__query", "__reserved__geteffects"
SETUP_SECONDS = 120.0
"""The least that our own work is given, however short the limit on a tool."""


class WorldToolbox:
    search_engine = None

    def __init__(self, server: str, setup: Setup, tools: Sequence[ToolDef], timeout: float) -> None:
        self.server = server
        self.tools = tools
        self.session_id = str(uuid.uuid4())
        self.init_result: Json = {server: {}}
        self._visible = {tool.name for tool in tools}
        self._setup = setup
        self._timeout = timeout
        self._inline = setup.world.quick and setup.image.size <= LARGEST_IN_MEMORY
        self._session: Session | None = None
        self._turn = asyncio.Lock()
        self._guard = threading.Lock()
        self._busy = self._closed = False

    @property
    def source(self) -> str | None:
        return self._setup.world.source_address

    @property
    def ends_at_once(self) -> bool:
        """Neither grading nor closing runs a user's code or waits for anything."""
        return self._inline and not self._setup.has_checks

    async def start(self) -> None:
        await self._run(lambda session: None, "Copying the database")

    async def call(self, name: str, arguments: Json) -> str:
        return (await self.answer(name, arguments)).text

    async def answer(self, name: str, arguments: Json) -> Answer:
        """Like `call`, and says whether the call failed."""
        if name == SERVER_TOOL:
            server, name, arguments = (arguments.get(key) for key in ("server_name", "tool_name", "arguments"))  # type: ignore[assignment]
            if server != self.server or name not in (QUERY, EFFECTS, *self._setup.world.tools):
                raise Fault("tool_server", f"Tool {server} > {name} does not exist", retryable=False)
            if name == EFFECTS:
                return Answer(jsonio.dumps((await self.effects())[self.server]).decode())
            if name == QUERY:
                return await self._run(lambda session: query(session, arguments), "A test's query", "test")
        elif name not in self._visible:
            raise Fault("tool_server", f"Tool {name} does not exist", retryable=False)
        return await self._run(lambda session: session.call(name, arguments), name, seconds=self._timeout)

    async def effects(self) -> Json:
        return {self.server: await self._run(self._setup.effects, "Reading the database")}

    async def database_url(self) -> str:
        """For an agent with its own connections: `sqlite:///` and a path, or `postgresql://`."""
        self._inline = False
        return await self._run(Session.url, "Sharing the database")

    def wait_for(self, has_workers: Callable[[], bool], seconds: float) -> None:
        """Before the state is read, what the agent has left running gets time to finish."""
        assert self._session
        self._session.has_workers, self._session.settle_seconds = has_workers, seconds

    async def inspect(self, look: Callable[[WorldState], T], seconds: float, *, quick: bool = False) -> T:
        """Run a test's function on the state as it is now, which it cannot change."""

        def work(session: Session) -> T:
            with session.copy.transaction(read_only=True):
                return look(session.state)

        return await self._run(work, "A check", "test", seconds, threaded=not quick)

    async def close(self) -> None:
        """Work that is still running drops the copy when it ends, and so does the end of the process."""
        with self._guard:
            self._closed, session = True, None if self._busy else self._session
        if session and self._inline:
            session.copy.close()
        elif session:
            await apart(session.copy.close)

    async def _run(
        self,
        work: Callable[[Session], T],
        what: str,
        party: Party = "tool_server",
        seconds: float | None = None,
        *,
        threaded: bool = False,
    ) -> T:
        seconds = seconds or max(self._timeout, SETUP_SECONDS)
        async with self._turn:
            if self._closed or (self._session and self._session.abandoned) or self._busy:
                raise Fault("tool_server", f"The world {self.server} is closed, or an earlier call never finished.")
            self._busy = True
            try:
                if self._inline and not threaded:
                    return self._work(work)
                return await apart(lambda: self._work(work), seconds)
            except SqlError as error:
                raise Fault(
                    party, f"{what} failed in the world {self.server}: {error}", retryable=party != "test"
                ) from None
            except (Overdue, asyncio.CancelledError) as error:
                if self._session:
                    self._session.abandoned = True
                    self._session.copy.interrupt()
                if not isinstance(error, Overdue):
                    raise
                setting = "grading_seconds" if party == "test" else "tool_seconds"
                problem = f"{what} in the world {self.server} timed out after {seconds:g} seconds."
                raise Fault(party, f"{problem} If it needs longer, raise limits.{setting}.") from None

    def _work(self, work: Callable[[Session], T]) -> T:
        try:
            self._session = self._session or self._setup.open()
            return work(self._session)
        finally:
            with self._guard:
                self._busy, late = False, self._closed
            if late and self._session:
                self._session.copy.close()


def query(session: Session, arguments: Json) -> Answer:
    """The rows that `sql` selects, given `parameters`, as a JSON list."""
    with session.copy.transaction(read_only=True):
        rows = session.state.sql(str(arguments.get("sql")), *arguments.get("parameters") or ())
    return Answer(jsonio.dumps(plain(rows)).decode())
