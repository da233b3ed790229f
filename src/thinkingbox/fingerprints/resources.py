"""What tells one version of a task's worlds, other resources and checks from another."""

import inspect
from contextlib import suppress
from pathlib import Path

from thinkingbox.core.errors import ThinkingBoxError
from thinkingbox.core.locate import find, folders_of
from thinkingbox.core.task import WORLD, Task
from thinkingbox.resources.sql.digest import functions_digest
from thinkingbox.resources.sql.resource import world_of


def digests_of(task: Task, *, with_sources: bool) -> tuple[str, str, str, list[Path]]:
    """Of its worlds, of the databases that they start from and of its checks; and the files of its tools.

    Nothing for what cannot be loaded here, or is ours, whose suite's version says what it is.
    """
    worlds, sources, checks, files = "", "", "", []
    with suppress(ThinkingBoxError, TypeError):
        for name, kind in task.resources.items():
            if _is_users(task.state[name].get(WORLD)):
                world = world_of(task, name)
                files += [each for each in world.tool_code if isinstance(each, Path)]
                worlds += world.fingerprint
                sources += world.content_digest if with_sources else ""
            elif _is_users(kind) and not kind.startswith("memory:"):
                files.append(Path(inspect.getfile(find(kind, folders_of(task)))))
        if isinstance(expect := task.expect, dict) and isinstance(names := expect.get("checks"), list):
            checks = functions_digest(find(name, folders_of(task)) for name in names if _is_users(name))
        if _is_users(task.reference_function):
            checks += functions_digest([find(str(task.reference_function), folders_of(task))])
    return worlds, sources, checks, files


def _is_users(address: object) -> bool:
    return ":" in str(address) and not str(address).startswith("thinkingbox.")
