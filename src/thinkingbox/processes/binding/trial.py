"""What a bound process knows of its trial."""

from __future__ import annotations

import json
import os
from typing import Any, NamedTuple, NoReturn
from urllib.parse import parse_qsl, unquote, urlsplit

from .variables import BINDING, REFUSAL, REPORT

_NOWHERE = "sqlite:////dev/null/this_trial_has_no_such_database"
_CONNECTING = (
    *("host", "port", "user", "passw", "passfile", "db", "database", "dsn", "service", "unix_socket", "read_default"),
    *("ssl", "require", "channel_binding", "target_session_attrs", "assume_role", "uri", "auth_plugin"),
)

replaced: set[str] = set()
"""The databases that this process has been led away from. Empty text stands for one that the trial knows."""


class Database(NamedTuple):
    engine: str
    """`sqlite`, `postgresql`, `mysql` or another's name."""
    name: str
    host: str = ""
    port: int | None = None
    user: str = ""
    password: str = ""
    options: tuple[tuple[str, str], ...] = ()

    @classmethod
    def named(cls, engine: str, name: object) -> Database:
        """`engine` is a URL's scheme or a backend's name."""
        for known, words in (
            ("sqlite", ("sqlite", "spatialite")),
            ("postgresql", ("postg",)),
            ("mysql", ("mysql", "maria")),
        ):
            engine = known if any(word in engine for word in words) else engine
        text = str(name or "")
        if engine != "sqlite":
            return cls(engine, text)
        path = text.removeprefix("file:").partition("?")[0]
        return cls(engine, "" if path in ("", ":memory:") or "mode=memory" in text else os.path.realpath(path))

    @classmethod
    def at(cls, address: str) -> Database:
        if address.startswith("sqlite:///") or "://" not in address:
            return cls.named("sqlite", address.removeprefix("sqlite:///"))
        url = urlsplit(address)
        options = dict(parse_qsl(url.query))
        host, port = options.pop("host", unquote(url.hostname or "")), options.pop("port", url.port)
        login = unquote(url.username or ""), unquote(url.password or "")
        engine, name = cls.named(url.scheme, unquote(url.path[1:]))[:2]
        return cls(engine, name, host, int(port) if port else None, *login, tuple(options.items()))

    @property
    def is_in_memory(self) -> bool:
        return self.engine == "sqlite" and not self.name

    @property
    def address(self) -> str:
        """With no host, since one server goes by many names, and no login."""
        return self.name if self.engine == "sqlite" else f"{self.engine}:///{self.name}"

    def kept(self, old: Database, options: Any) -> dict[str, Any]:
        """Those of a driver's options for the `old` database that suit this one."""
        same = self.engine == old.engine
        return {key: value for key, value in dict(options or {}).items() if same and not key.startswith(_CONNECTING)}


class Trial:
    def __init__(self, text: str) -> None:
        # While a fork server imports, there is no trial yet.
        given: Any = json.loads(text) if text.startswith("{") else {"addresses": {"database_url": _NOWHERE}}
        self.addresses: dict[str, str] = given["addresses"]
        self.is_app: bool = given.get("is_app", True)
        self.nowhere = Database.at(_NOWHERE)
        self.database = Database.at(url) if (url := self.addresses.get("database_url")) else None
        copies = {Database.at(source).address: Database.at(url) for source, url in given.get("copies", {}).items()}
        own = [
            Database.at(url)
            for url in self.addresses.values()
            if url.startswith(("sqlite:", "postg", "mysql")) and "://" in url
        ]
        self._copies = copies | {each.address: each for each in (*own, *copies.values(), self.database) if each}

    def copy_of(self, database: Database) -> Database | None:
        """If it is one of the trial's, or one that those stand in for."""
        return self._copies.get(database.address)

    def leave(self, name: str, text: str = "") -> None:
        """For the trial to find."""
        if folder := self.addresses.get("temp_path"):
            with open(os.path.join(folder, name), "w", errors="replace") as file:
                file.write(text)

    def refuse(self, problem: str) -> NoReturn:
        """The program may swallow the error."""
        self.leave(REFUSAL, problem)
        raise ConnectionRefusedError(problem)

    def note_bound(self, old: Database) -> None:
        replaced.add(old.address if old.name and not self.copy_of(old) else "")
        report({"bound": None if self.copy_of(old) or not old.name else old.address})


def current() -> Trial | None:
    return Trial(text) if (text := os.environ.get(BINDING)) else None


def report(fact: dict[str, Any]) -> None:
    if path := os.environ.get(REPORT):
        with open(path, "ab", buffering=0) as file:
            file.write(json.dumps(fact).encode() + b"\n")
