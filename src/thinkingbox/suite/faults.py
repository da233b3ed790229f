"""Seeded tool faults for tasks that have a world or another resource."""

from thinkingbox.core.errors import InputError
from thinkingbox.core.task import Task
from thinkingbox.core.trial import Trial

TOOL_FAULTS = "tool_faults"
"""The key of a task's metadata that holds the rate."""

# An empty list can be a true answer, so without this no agent could know to ask again.
_NOTICE = "The tools are unreliable today. Repeat any lookup that comes back empty once, before you rely on it."


def with_tool_faults(task: Task, rate: float) -> Task:
    """That share of calls fails, comes back empty, or commits and then times out. Twins meet the same faults."""
    if not 0 <= rate <= 1:
        raise InputError(f"The rate of tool faults is {rate}. Give a share from 0 to 1, such as 0.2.")
    if task.is_tau2:
        raise InputError(f"{task.uid}: τ²-bench grades by making each call again, so its tools cannot have faults.")
    if not (kinds := task.resources):
        raise InputError(f"{task.uid}: tool faults need a world or another resource, and this task has none.")
    worlds = [name for at, name in enumerate(kinds) if at == 0 or kinds[name] == "sql"]
    faults = {"rate": rate, "seed": str(task.metadata.get("twin", task.uid))}
    changes = {
        "init": task.init | {server: task.init.get(server, {}) | {"faults": faults} for server in worlds},
        "bot_instructions": "\n".join(filter(None, [task.bot_instructions, _NOTICE])),
        "metadata": task.metadata | {TOOL_FAULTS: rate},
    }
    return task.model_copy(update=changes)


def as_run(task: Task, trial: Trial) -> Task:
    """The task with the faults that this trial of it met, if any."""
    rate = trial.metadata.get(TOOL_FAULTS)
    return with_tool_faults(task, rate) if isinstance(rate, float | int) else task
