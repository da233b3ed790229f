"""The SQL engines. Each is a package whose `copies` module has `start` and `source`, loaded when a world needs it."""

import importlib
import re
from dataclasses import dataclass
from typing import Protocol, cast

from thinkingbox.core.errors import InputError
from thinkingbox.resources.sql.engine import Copy, Source


class Databases(Protocol):
    def start(self, server: str, role: str | None, *, timezone: str) -> Copy:
        """An empty database on the server with this URL, or on a `"private"` one."""

    def source(self, address: str, role: str | None, *, timezone: str) -> Source: ...


@dataclass(frozen=True)
class Engine:
    package: str
    address: str
    """A pattern for the start of a database's address."""
    is_a_server: bool = False
    needs: str = ""

    def load(self) -> Databases:
        try:
            return cast(Databases, importlib.import_module(f"{__package__}.{self.package}.copies"))
        except ImportError:
            raise InputError(f"A world on {self.needs}. Install thinkingbox[{self.package}].") from None


ENGINES = {
    "sqlite": Engine("sqlite", r"sqlite:///|(?!.*://)"),
    "postgres": Engine("postgres", r"postgres(ql)?(\+\w+)?://", True, "PostgreSQL needs psycopg and sqlglot"),
}


def engine_at(address: str) -> Engine | None:
    return next((each for each in ENGINES.values() if re.match(each.address, address)), None)
