"""Names for Python objects, so that a task that uses one is still plain data.

`package.module:attribute` and `path/file.py:attribute` work anywhere. `memory:...` names an object that has no such
name, as in a notebook, and works only in the process that made it.
"""

import hashlib
import importlib
import importlib.util
import sys
import threading
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

from thinkingbox.core.errors import InputError, NotFoundError
from thinkingbox.core.task import Task
from thinkingbox.core.text import suggest

_FROM_FILE = "_tb_world_"
_in_memory: dict[str, Any] = {}
_names: dict[int, str] = {}
_importing = threading.RLock()


def name_of(thing: Any, module_name: str | None, label: str) -> str:
    module = sys.modules.get(module_name or "") if module_name != "__main__" else None
    for attribute, value in vars(module).items() if module else ():
        if value is thing:
            assert module and module_name
            return f"{module.__file__ if module_name.startswith(_FROM_FILE) else module_name}:{attribute}"
    if id(thing) not in _names:
        name = _names[id(thing)] = f"memory:{label.replace(':', '_')}-{len(_in_memory) + 1}"
        _in_memory[name] = thing
    return _names[id(thing)]


def find(name: str, folders: Sequence[Path] = ()) -> Any:
    """A relative path is looked for in `folders`, and then in the working directory."""
    place, _, attribute = name.rpartition(":")
    if place == "memory":
        if name not in _in_memory:
            raise NotFoundError(f"{name} existed only in the process that made this task. Define it in a module.")
        return _in_memory[name]
    if not place or not attribute:
        raise InputError(f"{name!r} does not name a Python object. Write file.py:name or package.module:name.")
    path = None
    if place.endswith(".py"):
        path = next((found for folder in [*folders, Path()] if (found := folder / place).is_file()), None)
        if path is None:
            raise NotFoundError(f"{name}: there is no file {place} in the dataset or the working directory.")
    try:
        with _importing:
            module = _load(path.resolve()) if path else _imported(place, attribute)
    except (Exception, SystemExit) as error:
        raise InputError(f"{name}: importing {place} failed. {type(error).__name__}: {error}") from error
    if not hasattr(module, attribute):
        public = [each for each in vars(module) if not each.startswith("_")]
        raise NotFoundError(f"{name}: {place} defines no {attribute!r}. {suggest(attribute, public)}")
    return getattr(module, attribute)


def _imported(name: str, attribute: str) -> ModuleType:
    """A module whose top level calls `evaluate` is waiting for us, so importing it again would never return."""
    module = sys.modules.get(name)
    return module if module and attribute in vars(module) else importlib.import_module(name)


def _load(path: Path) -> ModuleType:
    name = _FROM_FILE + hashlib.sha256(bytes(path)).hexdigest()[:16]
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, path)
        assert spec and spec.loader
        sys.modules[name] = importlib.util.module_from_spec(spec)
        # Last, so that it can import its neighbours and they can replace nothing.
        if str(path.parent) not in sys.path:
            sys.path.append(str(path.parent))
        try:
            spec.loader.exec_module(sys.modules[name])
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


def folders_of(task: Task) -> list[Path]:
    """Where a task's relative paths start: beside its test file, and then upwards to its dataset."""
    if not (file := task.metadata.get("test_case_file")):
        return []
    folders = list(Path(file).parents)
    top = next((at for at, folder in enumerate(folders) if folder.name == "test_case"), -1)
    return folders[: top + 2]
