"""Costs that most Python tool servers pay at every start, avoided without changing what they compute."""

from __future__ import annotations

import abc
import contextlib
import functools
import os
import sys
import types
from collections.abc import Callable
from typing import Any

_BUNDLE_BYTES = 50_000
_MOST_SUBCLASS_VISITS = 200_000


def defer_certificates() -> None:
    """Parse a client's CA bundle at its first TLS connection. HTTP clients do it when made, and most never need it."""
    ssl = sys.modules.get("ssl")
    if ssl is None:
        return
    certifi = sys.modules.get("certifi")
    for usual in (os.environ.get("SSL_CERT_FILE"), certifi and certifi.where()):
        _large_bundle(usual)
    if "load_verify_locations" in vars(ssl.SSLContext):
        return
    # OpenSSL sets itself up for the first context. It reseeds its generator in a fork by itself.
    ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    load = ssl.SSLContext.load_verify_locations

    def load_verify_locations(context: Any, cafile: Any = None, capath: Any = None, cadata: Any = None) -> None:
        if not (capath or cadata) and context.protocol == ssl.PROTOCOL_TLS_CLIENT and (pem := _large_bundle(cafile)):
            vars(context).setdefault("_deferred", []).append(pem)
        else:
            load(context, cafile, capath, cadata)

    def loading_first(method: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(method)
        def loaded(context: Any, *args: Any, **kwargs: Any) -> Any:
            # Forgotten only once loaded, so that a second thread never finds an empty store.
            for pem in vars(context).get("_deferred", ()):
                load(context, None, None, pem.decode("ascii", "ignore"))
            vars(context).pop("_deferred", None)
            return method(context, *args, **kwargs)

        return loaded

    ssl.SSLContext.load_verify_locations = load_verify_locations
    for name in ("_wrap_socket", "_wrap_bio", "get_ca_certs", "cert_store_stats"):
        setattr(ssl.SSLContext, name, loading_first(getattr(ssl.SSLContext, name)))


def _large_bundle(path: Any) -> bytes | None:
    try:
        found = os.stat(path)
        return _bundle(path, found.st_ino, found.st_ctime_ns) if found.st_size > _BUNDLE_BYTES else None
    except (OSError, TypeError):
        return None


@functools.lru_cache(4)
def _bundle(path: Any, *version: int) -> bytes | None:
    with open(path, "rb") as file:
        pem = file.read()
    # Only as a file can it hold revocation lists or trust settings.
    is_plain = 0 < pem.count(b"-BEGIN ") == pem.count(b"-BEGIN CERTIFICATE-")
    return pem if is_plain else None


def cache_subclass_checks(modules: list[types.ModuleType]) -> None:
    """Programs find their plug-ins by asking which classes in their modules derive from an abstract one.

    Python caches each answer, but a first "no" visits every subclass, and in a fork that copies their pages.
    """
    classes = {id(each): each for module in modules for each in vars(module).values() if issubclass(type(each), type)}
    own, visits = {module.__name__ for module in modules}, 0
    for base in classes.values():
        if type(base) is abc.ABCMeta and base.__module__ in own and base.__abstractmethods__:
            family: list[type] = [base]
            for member in family:
                family += type.__subclasses__(member)
            # A hook or a metaclass could answer by the program's state.
            hooked = any("__subclasshook__" in vars(each) for member in family for each in member.__mro__[:-1])
            visits += len(family) * len(classes)
            if not hooked and {*map(type, family)} == {abc.ABCMeta} and visits < _MOST_SUBCLASS_VISITS:
                for candidate in classes.values():
                    with contextlib.suppress(TypeError):
                        issubclass(candidate, base)


class Schemas:
    """The JSON schemas of warm pydantic models that a program asks for as it starts.

    A warm-up child reports each request, and the fork server makes the schema. A child takes each one once, so that
    whatever it asks for later, when a trial may have changed something, is made afresh.
    """

    def __init__(self) -> None:
        self.ready: dict[Any, list[Any]] = {}

    def make(self, module: str, name: str, options: dict[str, Any]) -> None:
        model = getattr(sys.modules.get(module), name, None)
        if model is not None and getattr(model, "__pydantic_complete__", False):
            schema = sys.modules["pydantic.main"].model_json_schema(model, **options)
            self.ready.setdefault(self.key(model, options), []).append(schema)

    def key(self, model: Any, options: dict[str, Any]) -> Any:
        # A model that is rebuilt gets a new validator.
        return model, model.__pydantic_validator__, repr(options)

    def offer(self, report: Callable[[str, str, dict[str, Any]], None] | None) -> None:
        """In a child. Only a warm-up child has a way to `report`."""
        main = vars(sys.modules.get("pydantic.main", sys))
        if "model_json_schema" not in main:
            return
        generate, usual = main["model_json_schema"], main["GenerateJsonSchema"]

        def model_json_schema(model: Any, **given: Any) -> Any:
            options = {name: value for name, value in given.items() if value is not usual}
            if waiting := self.ready.get(self.key(model, options)):
                return waiting.pop()
            module, name = model.__module__, model.__name__
            if report and getattr(sys.modules.get(module), name, None) is model:
                report(module, name, options)
            return generate(model, **given)

        main["model_json_schema"] = model_json_schema
