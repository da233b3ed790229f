"""What tells one version of a task's worlds, other resources and checks from another."""

import inspect
from contextlib import suppress
from pathlib import Path

from thinkingbox.core.errors import ThinkingBoxError
from thinkingbox.core.locate import find, folders_of
from thinkingbox.core.task import WORLD, Task
from thinkingbox.resources.sql.resource import world_of


def digests_of(task: Task, *, with_sources: bool) -> tuple[str, str, list[object], list[object]]:
    """Of its worlds and of the databases that they start from; its checks; and its tools' files or functions.

    Nothing for what cannot be loaded here, or is ours, whose suite's version says what it is.
    """
    worlds, sources = "", ""
    checks: list[object] = []
    tools: list[object] = []
    with suppress(ThinkingBoxError, TypeError):
        for name, kind in task.resources.items():
            if _is_users(task.state[name].get(WORLD)):
                world = world_of(task, name)
                tools += world.tool_code
                worlds += world.fingerprint
                sources += world.content_digest if with_sources else ""
            elif _is_users(kind) and not kind.startswith("memory:"):
                tools.append(Path(inspect.getfile(find(kind, folders_of(task)))))
        if isinstance(expect := task.expect, dict) and isinstance(names := expect.get("checks"), list):
            checks = [find(name, folders_of(task)) for name in names if _is_users(name)]
        if _is_users(task.reference_function):
            checks.append(find(str(task.reference_function), folders_of(task)))
    return worlds, sources, checks, tools


def _is_users(address: object) -> bool:
    return ":" in str(address) and not str(address).startswith("thinkingbox.")
