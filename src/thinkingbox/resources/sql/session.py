"""One private copy of a world, and tool calls on it. Everything here blocks; `instance` keeps it off the event loop."""

import contextlib
import traceback
from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import Self

from thinkingbox.core import jsonio
from thinkingbox.core.errors import Fault, InputError
from thinkingbox.core.jsonio import Json
from thinkingbox.core.secrets import redact
from thinkingbox.diff.schema import Place
from thinkingbox.diff.values import instant, loaded, plain
from thinkingbox.resources.base import ToolResult, refusal
from thinkingbox.resources.faults import TIMED_OUT, UNAVAILABLE, FaultSchedule, emptied
from thinkingbox.resources.sql.engine import Copy, Image
from thinkingbox.resources.sql.errors import Refusal, SqlError
from thinkingbox.resources.sql.seeds.loading import load_rows
from thinkingbox.resources.sql.state import WorldState
from thinkingbox.resources.sql.world import World

LONGEST_ANSWER = 256 << 20


class Session(contextlib.AbstractContextManager["Session"]):
    def __init__(self, world: World, image: Image, now: datetime) -> None:
        self.schema = image.schema
        self.copy = image.copy()
        self.state = WorldState(self.copy, image.schema, world.ids, now)
        self.abandoned = False
        """Nobody waits for the call in progress, so it must not commit."""
        self._tools = world.tools

    @classmethod
    def scratch(cls, world: World, rows: Json | None = None, now: datetime | str | None = None) -> Self:
        """A copy to try calls on while writing or generating a task. It issues the ids that a trial would."""
        return cls(world, seeded(world, rows or {}), clock_time(now or world.now))

    def __exit__(self, *error: object) -> None:
        self.copy.close()

    @contextlib.contextmanager
    def transaction(self, *, for_tool: bool = False) -> Iterator[WorldState]:
        issued = dict(self.state._issued)
        try:
            with self.copy.transaction(for_tool=for_tool):
                yield self.state
                if self.abandoned:
                    raise Refusal(TIMED_OUT)
        except BaseException:
            self.state._issued = issued
            raise

    def call(self, name: str, arguments: Json, faults: FaultSchedule | None = None) -> ToolResult:
        """A refusal is an answer. Any other exception of the tool's is a `Fault`."""
        wrote, fault = False, None
        try:
            if name not in self._tools:
                raise Refusal(f"There is no tool {name}.")
            with self.transaction(for_tool=True) as state:
                result = plain(self._tools[name].run(state, arguments))
                has_written = self.copy.has_written()
                fault = faults.draw(name, wrote=has_written) if faults else None
                if fault == "transient":
                    raise Refusal(UNAVAILABLE)
            wrote = has_written
            if fault == "timeout":
                raise Refusal(TIMED_OUT)
        except Refusal as reason:
            return refusal(reason, wrote, fault)
        except (Exception, SystemExit) as error:
            if isinstance(error, SqlError) and self._is_wrecked():
                return refusal(error, False, None)
            problem = f"The tool {name} raised {type(error).__name__}: {error}{_place(error)}"
            raise Fault("tool_server", redact(problem)) from error
        is_done = result is None and (wrote or self.state._beside)
        result = emptied(result) if fault == "empty" else {"status": "ok"} if is_done else result
        text = result if isinstance(result, str) else jsonio.dumps(result).decode()
        if len(text) > LONGEST_ANSWER:
            problem = f"The tool {name} returned over {LONGEST_ANSWER >> 20} MB. Make it return less at a time."
            raise Fault("tool_server", problem)
        return ToolResult(text, False, wrote, fault)

    def carry_on(self, copy: Copy, issued: Mapping[str, int]) -> None:
        """From a fork of another session's copy, and from the keys that it has issued."""
        unused, self.copy = self.copy, copy
        self.state._copy, self.state._issued = copy, dict(issued)
        unused.close()

    def move_counters(self, jumps: Mapping[Place, int]) -> None:
        """New keys in these columns will be far from the usual ones."""
        if jumps:
            self.copy.move_counters(jumps)
        for (table, name), jump in jumps.items():
            if self.schema[table].key == (name,):
                self.state[table]._skip_keys(jump)

    def _is_wrecked(self) -> bool:
        """A statement that fails on a database which the agent has wrecked is no bug of the tool's."""
        if self.abandoned:
            return False
        try:
            delta = self.copy.delta(())
        except (SqlError, Fault):
            return False
        altered = [*delta.reshaped.values(), *delta.redefined.values()]
        return bool(delta.damage) or any(before is not None for before, _ in altered)


def seeded(world: World, rows: Json) -> Image:
    """The world's image with a task's own rows added."""
    image = world.image()
    if not rows:
        return image
    with contextlib.closing(image.copy()) as copy:
        load_rows(copy, image.schema, rows)
        return copy.freeze(image.schema)


def clock_time(written: datetime | str) -> datetime:
    if (moment := instant(loaded(str(written), "timestamp"))) is None:
        raise InputError(f"`now` is {written!r}. Write a time such as 2026-01-15T09:30:00Z.")
    return moment


def _place(error: BaseException) -> str:
    """The last line of the user's own code that the error passed through."""
    ours = __file__.rpartition("/")[0], contextlib.__file__
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if not frame.filename.startswith(ours)]
    return f" ({frames[-1].filename}:{frames[-1].lineno})" if frames else ""
