"""Patches each framework as it is imported. A patch reads no address until it is used, which is after a warm fork."""

from __future__ import annotations

import importlib
import os
import sys
from collections.abc import Callable, Mapping
from typing import Any

from .variables import REPORT

Patch = Callable[[Any], None]

_PATCHES = {
    "django.conf": ".django_settings",
    "sqlalchemy.engine": ".sqlalchemy_engines",
    "smtplib": ".smtp_connections",
    "os": ".signals",
    **dict.fromkeys(["socket", "uvloop"], ".outside_connections"),
    **dict.fromkeys(["sqlite3.dbapi2", "psycopg", "psycopg2", "pymysql.connections"], ".driver_connections"),
}


def install() -> None:
    when_imported(dict.fromkeys(_PATCHES, _patch))
    if report := os.environ.get(REPORT):
        importlib.import_module(".inputs", __package__).Inputs(report).watch()


def when_imported(patches: Mapping[str, Patch]) -> None:
    """Apply each to the module of that name, now or as soon as there is one."""
    sys.meta_path.insert(0, _Finder(patches))
    for name in patches.keys() & sys.modules.keys():
        patches[name](sys.modules[name])


def _patch(module: Any) -> None:
    importlib.import_module(_PATCHES[module.__name__], __package__).patch(module)


class _Finder:
    def __init__(self, patches: Mapping[str, Patch]) -> None:
        self._patches = patches
        self._finding: set[str] = set()

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        # A tracer's finder may ask all the others in its turn, as we do.
        if name not in self._patches or name in self._finding:
            return None
        self._finding.add(name)
        try:
            finders = [each for each in sys.meta_path if hasattr(each, "find_spec")]
            spec = next(filter(None, (each.find_spec(name, path, target) for each in finders)), None)
        finally:
            self._finding.discard(name)
        if spec and spec.loader:
            spec.loader = _Loader(spec.loader, self._patches[name])  # type: ignore[assignment]
        return spec


class _Loader:
    def __init__(self, original: Any, patch: Patch) -> None:
        self._original, self._patch = original, patch

    def __getattr__(self, name: str) -> Any:
        return getattr(self._original, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._original
        self._original.exec_module(module)
        self._patch(module)
