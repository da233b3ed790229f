"""SQLAlchemy's engines, and so Alembic's, connect to the trial's database wherever their URL came from.

In an agent, which may keep a database of its own, only those do that name one which the trial stands in for.
"""

from __future__ import annotations

import functools
import importlib.util
import sys
from typing import Any

from .trial import Database, current

_DRIVERS = {
    False: {"sqlite": ["pysqlite"], "postgresql": ["psycopg2", "psycopg", "pg8000"], "mysql": ["mysqldb", "pymysql"]},
    True: {"sqlite": ["aiosqlite"], "postgresql": ["asyncpg", "psycopg"], "mysql": ["aiomysql", "asyncmy"]},
}
_OWN_CONNECTIONS = ("creator", "async_creator", "pool")


def patch(engine: Any) -> None:
    original = engine.create_engine

    @functools.wraps(original)
    def create_engine(url: Any, **options: Any) -> Any:
        return original(_led(engine.url, url, options), **options)

    # Before the rest of SQLAlchemy has imported the name.
    for module in filter(None, (engine, sys.modules.get("sqlalchemy.engine.create"))):
        vars(module)["create_engine"] = create_engine


def _led(urls: Any, given: Any, options: dict[str, Any]) -> Any:
    """The URL to use. The `options` change to suit it."""
    url = urls.make_url(given)
    old = Database.named(url.get_backend_name(), url.database)
    if (old.is_in_memory and "creator" not in options) or not (trial := current()):
        return given
    if not (new := trial.copy_of(old) or (trial.database if trial.is_app else None)):
        return given
    trial.note_bound(old)
    for name in _OWN_CONNECTIONS:
        options.pop(name, None)
    options["connect_args"] = new.kept(old, options.get("connect_args"))
    driver = url.drivername
    if old.engine != new.engine or ("+" not in driver and new.engine != "sqlite"):
        driver = _installed_driver(url, new.engine, is_async=options.get("_is_async", False))
    query = new.kept(old, url.query if new.engine != "sqlite" else {}) | dict(new.options)
    host = new.host or None
    if new.host.startswith("/"):
        host, query = None, query | {"host": new.host}
    make = getattr(urls.URL, "create", urls.URL)
    return make(driver, new.user or None, new.password or None, host, new.port, new.name, query)


def _installed_driver(url: Any, engine: str, *, is_async: bool) -> str:
    """The URL's usual one if it can be had, since an address in a variable names none."""
    drivers = _DRIVERS[is_async][engine]
    if url.drivername == engine:
        drivers = sorted(drivers, key=lambda each: each != url.get_driver_name())
    found = (each for each in drivers if importlib.util.find_spec({"mysqldb": "MySQLdb"}.get(each, each)))
    return f"{engine}+{next(found, drivers[0])}"
