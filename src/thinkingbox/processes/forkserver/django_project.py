"""Django, set up ahead. Its settings are the one thing that each fork reads again, in its own environment.

They are loaded here for two trials, to learn which differ. An import that reads one of those is not done ahead.
"""

from __future__ import annotations

import gc
import importlib
import os
import re
import sys
import traceback
import types
from collections.abc import Callable
from typing import Any

from .inputs import READ
from .watch import Impure, Watch

_MODULE = "DJANGO_SETTINGS_MODULE"
_NOWHERE = "/dev/null/not_a_trial"


def setup_under_way() -> bool:
    registry = getattr(sys.modules.get("django.apps.registry"), "apps", None)
    return bool(getattr(registry, "loading", False) and os.environ.get(_MODULE))


class DjangoProject:
    def __init__(
        self, watch: Watch, is_own: Callable[[dict[str, Any]], bool], first: dict[str, str], second: dict[str, str]
    ) -> None:
        """`first` and `second` are the variables of two trials."""
        self.watch, self.is_own = watch, is_own
        self.conf: Any = importlib.import_module("django.conf")
        self.module = os.environ[_MODULE] = first.get(_MODULE) or os.environ[_MODULE]
        if package := self.module.rpartition(".")[0]:
            importlib.import_module(package)
        self.own_variables = {name for name in second if first.get(name) != second[name]}
        other, self.settings = _values(self.load(first)), self.load(second)
        self.loaded = _values(self.settings)
        self.plain = {name: _plain(value) for name, value in self.loaded.items()}
        self.varying = {name for name in {*other, *self.plain} if _plain(other.get(name)) != self.plain.get(name)}
        self.read: set[str] = set()
        self.undo: list[tuple[Any, str, Any]] = []
        self.hide_databases(other["DATABASES"])
        self.conf.settings._wrapped = self.settings
        self.spy(self.conf.LazySettings, "__getattribute__", self.reading)
        wrapper = importlib.import_module("django.db.backends.base.base").BaseDatabaseWrapper
        self.spy(wrapper, "connect", lambda: watch.side_effects.append("connects to its database"))

    def load(self, variables: dict[str, str]) -> Any:
        """As a fork will again, so whatever this reads or draws is no fault, unless a library's import reads it."""
        modules, lazy = set(sys.modules), self.conf.LazySettings()
        effects, self.watch.side_effects = self.watch.side_effects, []
        environment, read = os.environ.copy(), type(os.environ).__getitem__
        os.environ.update(variables)

        def reading(_: object, name: str) -> None:
            frame: Any = sys._getframe()
            while frame is not here and frame.f_code.co_name != "<module>":
                frame = frame.f_back
            if name in self.own_variables and frame is not here and not self.is_loaded_afresh(frame.f_globals):
                effects.append(f"reads {name} in {frame.f_code.co_filename}")

        here = sys._getframe()
        self.watch.spy(type(os.environ), "__getitem__", reading)
        lazy._setup()
        type(os.environ).__getitem__ = read  # type: ignore[method-assign]
        os.environ.clear()
        os.environ.update(environment)
        self.watch.side_effects = effects
        for name in sys.modules.keys() - modules:
            names = getattr(sys.modules[name], "__dict__", {})
            if self.is_loaded_afresh({"__name__": name, **names}):
                self.watch.inputs.add((READ, names.get("__file__") or ""))
                parent, _, child = name.rpartition(".")
                getattr(sys.modules.get(parent), "__dict__", {}).pop(child, None)
                del sys.modules[name]
        return lazy._wrapped

    def is_loaded_afresh(self, module: dict[str, Any]) -> bool:
        return self.is_own(module) or str(module.get("__name__")).partition(".")[0] == self.module.partition(".")[0]

    def hide_databases(self, other: dict[str, Any]) -> None:
        """Django and its apps ask which engine there is as they define their models, which is harmless."""
        effects = self.watch.side_effects

        class Entry(dict):  # type: ignore[type-arg]
            def __getitem__(self, key: str) -> Any:
                value = super().__getitem__(key)
                if value is _NOWHERE and not _caller().startswith("django.db."):
                    effects.append(f"reads its database's {key}")
                return value

            def get(self, key: str, default: Any = None) -> Any:
                return self[key] if key in self else default  # noqa: SIM401

            def items(self) -> Any:
                return {key: self[key] for key in self}.items()

        self.varying.discard("DATABASES")
        self.settings.DATABASES = self.loaded["DATABASES"] = {
            alias: Entry({key: value if value == other[alias].get(key) else _NOWHERE for key, value in entry.items()})
            for alias, entry in self.settings.DATABASES.items()
        }

    def spy(self, owner: Any, name: str, note: Callable[..., None]) -> None:
        original = getattr(owner, name)

        def noted(instance: Any, *args: Any) -> Any:
            note(*args)
            return original(instance, *args)

        self.undo.append((owner, name, original))
        setattr(owner, name, noted)

    def reading(self, name: str) -> None:
        if name in self.varying:
            self.watch.side_effects.append(f"reads settings.{name}")
        elif name in self.plain and name != "DATABASES":
            self.read.add(name)

    def check(self) -> None:
        if self.module in sys.modules:
            raise Impure("imports its settings module itself", "it")

    def fill_caches(self) -> None:
        """What Django works out from its models, routes, commands and template tags at their first use."""
        for model in sys.modules["django.apps"].apps.get_models(include_auto_created=True):
            for name in ("fields_map", "_forward_fields_map", "concrete_fields", "related_objects", "default_manager"):
                getattr(model._meta, name, None)
        importlib.import_module("django.utils.translation").gettext("")
        if getattr(self.settings, "ROOT_URLCONF", None) in sys.modules:
            importlib.import_module("django.urls").get_resolver()._populate()
        importlib.import_module("django.core.management").get_commands()
        if templates := sys.modules.get("django.template.backends.django"):
            vars(templates)["get_installed_libraries"] = templates.get_installed_libraries().copy

    def bind_afresh(self) -> None:
        """In a fork. The program's first use of a setting loads them, as in a cold start."""
        for owner, name, original in self.undo:
            setattr(owner, name, original)
        lazy, kind, load = self.conf.settings, self.conf.LazySettings, self.conf.LazySettings._setup
        # With what imports have added to them.
        kept = {n: v for n, v in _values(self.settings).items() if n in self.read or v is not self.loaded.get(n, self)}

        def load_and_keep(instance: Any, *args: Any) -> None:
            kind._setup = load
            load(instance, *args)
            for name in self.read:
                if _plain(getattr(instance._wrapped, name, None)) != self.plain[name]:
                    os.write(2, f"settings.{name} was read by an import, and differs between trials.\n".encode())
                    os._exit(1)
            vars(instance._wrapped).update(kept)

        kind._setup, lazy._wrapped = load_and_keep, sys.modules["django.utils.functional"].empty
        connections = sys.modules["django.db"].connections
        vars(connections).clear()
        type(connections).__init__(connections)
        # The cold start has made these checks, which only print.
        if runserver := sys.modules.get("django.core.management.commands.runserver"):
            runserver.Command.check = runserver.Command.check_migrations = lambda *_, **__: None


def _caller() -> str:
    names = (str(frame.f_globals.get("__name__")) for frame, _ in traceback.walk_stack(sys._getframe()))
    return next(name for name in names if name != __name__)


def _values(settings: Any) -> dict[str, Any]:
    return {name: value for name, value in vars(settings).items() if name.isupper()}


def _plain(value: Any, seen: set[int] | None = None) -> Any:
    """What can be compared without evaluating anything lazy. An object, such as an API's client, is what it holds."""
    kind, seen = type(value), set() if seen is None else seen
    if issubclass(kind, (str, bytes, int, float, os.PathLike, type(None))):
        return str(value)
    if id(value) in seen or issubclass(kind, (type, types.ModuleType)) or kind.__module__ == "django.utils.functional":
        return kind.__name__
    seen.add(id(value))
    if issubclass(kind, dict):
        return {repr(key): _plain(each, seen) for key, each in value.items()}
    if issubclass(kind, (list, tuple)):
        return [_plain(each, seen) for each in value]
    held = [value.__defaults__, value.__closure__] if kind is types.FunctionType else gc.get_referents(value)
    parts = sorted(repr(_plain(each, seen)) for each in held if each is not kind)
    return hash(tuple(parts)) if parts else re.sub("0x[0-9a-f]+", "", repr(value))
