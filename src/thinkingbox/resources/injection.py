"""Gives a trial's instances their faults, and strikes the calls that no instance can undo."""

from collections.abc import Awaitable, Callable, Collection, Iterable

from thinkingbox.core import jsonio
from thinkingbox.core.errors import InputError
from thinkingbox.core.task import Task
from thinkingbox.core.text import suggest
from thinkingbox.files.validation import Strict
from thinkingbox.resources.base import ToolResult, refusal
from thinkingbox.resources.faults import TIMED_OUT, UNAVAILABLE, Faults, FaultSchedule, emptied


class _Entry(Strict):
    faults: Faults | None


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
        answer = jsonio.loads_or(result.text)
        return result._replace(text=jsonio.dumps(emptied(answer)).decode(), fault=fault)
    return refusal(TIMED_OUT, result.wrote, fault) if fault else result
