"""Keeps Django and SQLAlchemy in this process from the databases that a world's `migrate` would have used.

Nothing binds an application that an agent or a tool imports here, so it would work on the user's own data.
"""

import functools
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from typing import Any

from thinkingbox.core.errors import Fault
from thinkingbox.processes.binding.hooks import when_imported
from thinkingbox.processes.binding.trial import Database

_locked: list[str] = []
_refused: set[str] = set()


@contextmanager
def orm_locked(addresses: Collection[str]) -> Iterator[None]:
    _patch_once()
    _locked.extend(addresses)
    try:
        yield
    finally:
        for address in addresses:
            _locked.remove(address)
        _refused.intersection_update(_locked)


def check_orm_lock(addresses: Collection[str]) -> None:
    """The agent may have swallowed the error."""
    for address in _refused.intersection(addresses):
        raise Fault(
            "harness",
            f"Something in this process tried to use your own database, {address}, and was stopped. "
            'Give an agent that imports the application by name, as "python:agent:respond", with process=True.',
            fatal=True,
        )


@functools.cache
def _patch_once() -> None:
    def django(module: Any) -> None:
        _guard(module.BaseDatabaseWrapper, "ensure_connection", lambda db: (db.vendor, db.settings_dict["NAME"]))

    def sqlalchemy(module: Any) -> None:
        _guard(module.Engine, "raw_connection", lambda engine: (engine.url.get_backend_name(), engine.url.database))

    when_imported({"django.db.backends.base.base": django, "sqlalchemy.engine.base": sqlalchemy})


def _guard(owner: type, method: str, database_of: Callable[[Any], tuple[str, object]]) -> None:
    original = getattr(owner, method)

    @functools.wraps(original)
    def guarded(self: Any, *args: Any, **kwargs: Any) -> Any:
        if _locked and (address := Database.named(*database_of(self)).address) in _locked:
            _refused.add(address)
            check_orm_lock([address])
        return original(self, *args, **kwargs)

    setattr(owner, method, guarded)
