"""Tasks by name, for trainers that pass a task's name around in its place."""

from collections.abc import Collection

from thinkingbox.core.errors import InputError
from thinkingbox.core.task import Task


def by_uid(tasks: Collection[Task]) -> dict[str, Task]:
    if not (isinstance(tasks, Collection) and tasks and all(isinstance(task, Task) for task in tasks)):
        raise InputError("Give a list of one or more tasks, as from `load_tasks` or `list(generate(count=1000))`.")
    named: dict[str, Task] = {}
    for task in tasks:
        if named.setdefault(task.uid, task) is not task:
            raise InputError(f"Two tasks are called {task.uid!r}. Give each a `uid` of its own.")
    return named
