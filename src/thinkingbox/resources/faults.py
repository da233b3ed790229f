"""Planned failures of tools and HTTP routes: which call meets which, and what the caller then sees."""

import random
from collections import Counter
from collections.abc import Awaitable, Callable, Collection, Iterable
from contextlib import suppress
from typing import Any, Literal

from pydantic import Field

from thinkingbox.core import jsonio
from thinkingbox.core.errors import InputError
from thinkingbox.core.task import Task
from thinkingbox.core.text import suggest
from thinkingbox.files.validation import Strict
from thinkingbox.resources.base import ToolResult

FaultKind = Literal["transient", "empty", "timeout"]

UNAVAILABLE = "The service is temporarily unavailable. Nothing was changed."
TIMED_OUT = "The request timed out. It may or may not have been carried out."


class PlannedFault(Strict):
    tool: str
    """A tool's name, or a route such as `POST /v1/refunds`."""
    kind: FaultKind
    call: int = Field(default=1, ge=1)
    """Which of its accepted calls."""


class Faults(Strict):
    """Failures that the agent should recover from. The same calls always meet the same ones."""

    at: list[PlannedFault] = Field(default_factory=list)
    rate: float = Field(default=0, ge=0, le=1)
    seed: int | str = 0
    kinds: list[FaultKind] = Field(default=["transient", "empty", "timeout"])


class _Entry(Strict):
    faults: Faults | None


class FaultSchedule:
    """One instance's way through its `Faults`."""

    def __init__(self, faults: Faults) -> None:
        self.faults = faults
        self._planned = {(each.tool, each.call): each.kind for each in reversed(faults.at)}
        self._accepted: Counter[str] = Counter()
        self._last: dict[str, FaultKind | None] = {}

    def draw(self, name: str, *, wrote: bool | None = None, by_chance: bool = True) -> FaultKind | None:
        """What a call meets. One that cannot be undone draws before it is made, and then has the fault `fitted`."""
        self._accepted[name] += 1
        faults, number = self.faults, self._accepted[name]
        fault = self._planned.get((name, number))
        kinds = [kind for kind in faults.kinds if wrote is None or kind != ("empty" if wrote else "timeout")]
        dice = random.Random(f"{faults.seed} {name} {number}")
        # Never twice running, so that an agent which tries again gets through.
        if fault is None and by_chance and kinds and not self._last.get(name) and dice.random() < faults.rate:
            fault = dice.choice(kinds)
        self._last[name] = fault
        return fault

    def fitted(self, name: str, fault: FaultKind | None, *, failed: bool, wrote: bool) -> FaultKind | None:
        """A refused call meets none and does not count. By chance, only a lookup is empty."""
        if failed:
            self._accepted[name] -= 1
            return None
        if fault == "empty" and wrote and (name, self._accepted[name]) not in self._planned:
            return "timeout" if "timeout" in self.faults.kinds else None
        return fault


def schedules_of(task: Task, instances: Iterable[str], known: Collection[str]) -> dict[str, FaultSchedule]:
    """An instance whose entry has no `faults` has the first resource's. `known` is the trial's tools and routes."""
    state, names = task.state, list(task.resources)
    given = {name: _Entry.parse({"faults": state[name].get("faults")}).faults for name in names}
    planned = [each for faults in given.values() if faults for each in faults.at]
    for each in planned:
        if each.tool not in known:
            raise InputError(f"`faults` names no tool: {each.tool!r}. {suggest(each.tool, known)}")
    chosen = {name: given.get(name) or given[names[0]] or Faults() for name in instances}
    return {name: FaultSchedule(faults.model_copy(update={"at": planned})) for name, faults in chosen.items()}


async def meeting(schedule: FaultSchedule, name: str, call: Callable[[], Awaitable[ToolResult]]) -> ToolResult:
    """For a call that cannot be undone."""
    if (fault := schedule.draw(name)) == "transient":
        return refusal(UNAVAILABLE, False, fault)
    result = await call()
    fault = schedule.fitted(name, fault, failed=result.failed, wrote=result.wrote is not False)
    if fault == "empty":
        answer = None
        with suppress(ValueError):
            answer = jsonio.loads(result.text)
        return result._replace(text=jsonio.dumps(emptied(answer)).decode(), fault=fault)
    return refusal(TIMED_OUT, result.wrote, fault) if fault else result


def refusal(reason: object, wrote: bool | None, fault: str | None) -> ToolResult:
    return ToolResult(jsonio.dumps({"error": str(reason)}).decode(), True, wrote, fault)


def emptied(result: Any) -> Any:
    if isinstance(result, dict):
        return {key: [] for key, value in result.items() if isinstance(value, list)}
    return []
