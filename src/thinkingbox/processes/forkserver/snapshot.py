"""What an import may depend on. If the program changed any of it first, that import cannot be done ahead."""

from __future__ import annotations

import gc
import os
import sys
import types
from collections.abc import Callable
from typing import Any


def surroundings() -> tuple[Any, ...]:
    # The bytes behind `os.environ`, which each fork would otherwise decode one by one.
    return dict(getattr(os.environ, "_data", os.environ)), os.getcwd(), list(sys.argv)


def settings_in(names: dict[str, Any]) -> list[Any]:
    """The rest is machinery, such as pydantic's schemas, and large."""
    return [value for name, value in list(names.items()) if not name.startswith("__")]


class ModuleSnapshot:
    """Enough of a warm-up child's modules to see one being configured between two imports."""

    def __init__(self, is_own: Callable[[dict[str, Any]], bool], main: types.ModuleType) -> None:
        self.is_own = is_own
        self.main = main
        self.own: dict[str, dict[str, Any]] = {}
        self.libraries: dict[str, list[int]] = {}
        self.known: set[str] = set()
        self.retake()

    def retake(self) -> None:
        for name in (set(sys.modules) - self.known) | self.named():
            self.known.add(name)
            module = sys.modules.get(name)
            if type(module) is types.ModuleType and module is not self.main:
                if self.is_own(vars(module)):
                    self.own[name] = vars(module)
                else:
                    self.libraries[name] = self.shallow(name)
        self.inside = self.deep()

    def still_holds(self) -> bool:
        named = self.named() & self.libraries.keys()
        return all(self.libraries[name] == self.shallow(name) for name in named) and self.inside == self.deep()

    def named(self) -> set[str]:
        """Libraries fill caches all the time, so only those that the main module names are compared."""
        return {value.__name__ for value in list(vars(self.main).values()) if type(value) is types.ModuleType}

    def shallow(self, name: str) -> list[int]:
        values = list(getattr(sys.modules.get(name), "__dict__", {}).values())
        return [id(value) for value in values if type(value) is not types.ModuleType]

    def deep(self) -> list[int]:
        ids: list[int] = []
        seen: set[int] = set()
        level = [value for module in self.own.values() for value in settings_in(module)]
        while level:
            ids += map(id, level)
            # Sorted out by type, because this runs twice for each import and a program has many values.
            kinds = set(map(type, level))
            containers = {kind for kind in kinds if issubclass(kind, (dict, list, set, tuple))}
            # Classes with a metaclass, such as enums and pydantic models, are declarations and not settings.
            opened = containers | {kind for kind in kinds if kind is type or kind.__module__ in self.own}
            fresh = {id(value): value for value in level if type(value) in opened and id(value) not in seen}
            seen.update(fresh)
            level = gc.get_referents(*(value for value in fresh.values() if type(value) in containers))
            for value in fresh.values():
                if (value if issubclass(type(value), type) else type(value)).__module__ in self.own:
                    level += settings_in(getattr(value, "__dict__", {}))
        return ids
