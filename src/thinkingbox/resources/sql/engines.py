"""The SQL engines. Each is a package whose `copies` module has `start` and `source`, loaded when a world needs it."""

import importlib
import re
from contextlib import AbstractContextManager
from dataclasses import dataclass
from types import ModuleType
from typing import Protocol, cast

from thinkingbox.core.errors import InputError
from thinkingbox.resources.sql.engine import Copy, Source
from thinkingbox.resources.sql.reader import Reader

_START_OF_A_SCRIPT = 1 << 18


class Databases(Protocol):
    def start(self, server: str, role: str | None, *, timezone: str) -> Copy:
        """An empty database on the server with this URL, or on a `"private"` one."""

    def source(self, address: str, role: str | None, *, timezone: str) -> Source: ...


@dataclass(frozen=True)
class Engine:
    package: str
    """It is also the name of the extra, and of a world's option for the server."""
    title: str
    address: str
    """A pattern for the start of a database's address."""
    is_a_server: bool = False
    needs: str = ""
    has_roles: bool = False
    marks: str = "(?!)"
    """A pattern for what only a script written for it would say."""

    def load(self) -> Databases:
        return cast(Databases, self._module("copies"))

    def reading(self, address: str) -> AbstractContextManager[Reader]:
        return cast(AbstractContextManager[Reader], self._module("reader").reading(address))

    def _module(self, name: str) -> ModuleType:
        try:
            return importlib.import_module(f"{__package__}.{self.package}.{name}")
        except ImportError:
            advice = f"Install thinkingbox[{self.package}]."
            raise InputError(f"A world on {self.title} needs {self.needs}. {advice}") from None

    def has_marked(self, script: str) -> bool:
        return bool(re.search(self.marks, script[:_START_OF_A_SCRIPT]))


ENGINES = {
    "sqlite": Engine("sqlite", "SQLite", r"sqlite:///|(?!.*://)"),
    "postgres": Engine("postgres", "PostgreSQL", r"postgres(ql)?(\+\w+)?://", True, "psycopg and sqlglot", True),
    "mysql": Engine(
        "mysql",
        "MySQL",
        r"(mysql2?|mariadb|trilogy)(\+\w+)?://",
        True,
        "PyMySQL and sqlglot",
        marks=r"(?im)/\*M?!\d|\)\s*ENGINE\s*=|\bAUTO_INCREMENT\b|^DELIMITER |^USE \S+;|CREATE TABLE (IF NOT EXISTS )?`"
        r"|INT(\(\d+\))? UNSIGNED|ON UPDATE CURRENT_TIMESTAMP|(?<!\bAS) ENUM ?\('",
    ),
}


def engine_at(address: str) -> Engine | None:
    return next((each for each in ENGINES.values() if re.match(each.address, address)), None)
