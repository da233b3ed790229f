"""Tasks that a user's Python file makes, such as a pytest module with a gate."""

import importlib
import sys
from collections.abc import Iterator
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

from thinkingbox.core.errors import InputError, NotFoundError, ThinkingBoxError
from thinkingbox.core.task import Task


def tasks_in_module(path: Path) -> list[Task]:
    """Those that its top-level names hold: alone, in a list, tuple or dict, or in a gate, which a class may hold."""
    tasks: dict[str, Task] = {}
    values = _values_in(_imported(path))
    gates = [vars(value) for value in values if isinstance(value, FunctionType)]
    # A gate's own version of a task has its app and hooks.
    gated = {id(task) for gate in gates for task in gate.get("unbound_tasks", ())}
    for task in _held_by(values, gated):
        if tasks.setdefault(task.uid, task) != task:
            raise InputError(f"{path}: two different tasks are called {task.uid!r}. Give each its own `uid`.")
    if not tasks:
        advice = "For a dataset's test file, use --dataset and --inputs."
        raise InputError(f"{path}: no top-level name holds a task, a list of tasks or a gate. {advice}")
    return list(tasks.values())


def _values_in(module: ModuleType) -> list[Any]:
    values = list(vars(module).values())
    classes = [value for value in values if isinstance(value, type)]
    members = [member for each in classes for base in each.__mro__ for member in vars(base).values()]
    return values + [member for member in members if isinstance(member, FunctionType)]


def _held_by(values: list[Any], gated: set[int]) -> Iterator[Task]:
    for value in values:
        held = vars(value).get("tasks") if (is_gate := isinstance(value, FunctionType)) else value
        if isinstance(held, dict):
            held = list(held.values())
        for each in held if isinstance(held, list | tuple) else [held]:
            if isinstance(each, Task) and (is_gate or id(each) not in gated):
                yield each


def _imported(path: Path) -> ModuleType:
    """Under the name that pytest gives it, which is part of its tasks and so of their trials' fingerprints."""
    if not path.is_file():
        raise NotFoundError(f"{path}: there is no such file.")
    file = path.resolve()
    root, names = file.parent, [file.stem]
    while (root / "__init__.py").is_file() and root.name.isidentifier():
        root, names = root.parent, [root.name, *names]
    # The working directory too, as `python -m pytest` has it.
    sys.path[:0] = [folder for folder in dict.fromkeys([str(root), str(Path.cwd())]) if folder not in sys.path]
    try:
        module = importlib.import_module(".".join(names))
    except ThinkingBoxError as error:
        raise InputError(f"{path}: {error}") from error
    except KeyboardInterrupt:
        raise
    except BaseException as error:  # Neither an exit nor pytest's skip is an `Exception`.
        raise InputError(f"{path}: importing it failed. {type(error).__name__}: {error}") from error
    if Path(getattr(module, "__file__", None) or "").resolve() != file:
        raise InputError(f"{path}: another module is already called {module.__name__}. Rename the file.")
    return module
