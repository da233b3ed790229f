"""The environment variables from which drivers and frameworks learn where their database is.

A variable that is set wins over a `.env` file, so one that the file would supply is always given a value.
"""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from urllib.parse import parse_qsl, quote, unquote, urlencode, urlsplit

from thinkingbox.processes.binding.variables import binding

NOWHERE = "/dev/null/this_trial_has_no_database"

_ADDRESS = re.compile(
    r"(A?SYNC_|JDBC_|PRIMARY_|SQLALCHEMY_|TEST_)?(DATABASE|DB|POSTGRES(QL)?|PG|SQLITE)(_PRISMA|_DIRECT)?"
    r"_(URL|URI|DSN|PATH|FILE|CONNECTION_STRING)(_NON_POOLING|_UNPOOLED)?|DIRECT_URL|SPRING_DATASOURCE_URL"
)
_PART = re.compile(
    r"(?:PG|(?:DB|DATABASE|POSTGRES|SPRING_DATASOURCE)_)(HOST|PORT|DATABASE|DB|NAME|USER|USERNAME|PASSWORD|PASS)"
)
_LIBPQ = ("PGHOST", "PGPORT", "PGDATABASE", "PGUSER", "PGPASSWORD")
_OVERRIDING = ("PGHOSTADDR", "PGSERVICE", "PGTZ")
_FILE_PREFIX = re.compile(r"(?:jdbc:)?sqlite[\w+]*:(?:///?)?|file:|")


class DatabaseVariables:
    """Those that a program would find, in our environment or in `.env` files at or above the `folders`."""

    def __init__(self, folders: Iterable[Path], sources: Sequence[str] = ()) -> None:
        """Any variable that names one of the `sources`, each a file or a URL, is one too."""

        def among(variables: Iterable[tuple[str, str]]) -> dict[str, str]:
            return {
                name: value for name, value in variables if _is_usual(name) or any(_names(value, s) for s in sources)
            }

        self._sources = sources
        self._in_files, self.inherited = among(_in_dotenv_files(folders)), among(os.environ.items())

    def dead_ends(self) -> dict[str, str]:
        """For a program that has no database in the trial, and does not get the `inherited` ones."""
        is_file = {
            name: "postgres" not in value and not name.startswith("PG") for name, value in self._in_files.items()
        }
        nowhere = {True: f"sqlite:///{NOWHERE}", False: f"postgresql://{quote(NOWHERE, safe='')}/none"}
        return {
            name: _value(name, value, nowhere[is_file[name]]) or NOWHERE
            for name, value in self._in_files.items()
            if name not in _OVERRIDING
        }

    def leading_to(
        self, url: str, copies: Mapping[str, str], addresses: Mapping[str, str] | None = None, *, is_app: bool = False
    ) -> dict[str, str]:
        """Each keeps its form, and so any driver named in it. One that named a source leads to that source's copy.

        One more binds Django and SQLAlchemy to the trial's `addresses`, in a child of a `Launcher` that `own`s it.
        """
        addresses = {**(addresses or {}), "database_url": url}
        bound = binding(addresses, dict.fromkeys(self._sources, url) | dict(copies), is_app=is_app)
        always = dict.fromkeys(["DATABASE_URL", *(() if url.startswith("sqlite") else _LIBPQ)], "")
        return bound | {
            name: _value(name, old, next((copies[each] for each in copies if _names(old, each)), url)) or NOWHERE
            for name, old in (always | self._in_files | self.inherited).items()
            if name not in _OVERRIDING
        }


def _in_dotenv_files(folders: Iterable[Path]) -> Iterable[tuple[str, str]]:
    for folder in dict.fromkeys(
        each for start in folders for each in reversed([start.absolute(), *start.absolute().parents])
    ):
        for file in sorted(folder.glob(".env*"), reverse=True):
            if not file.name.endswith(("example", "sample", "template", "dist")):
                # Here, because it is slow to import and few folders have such a file.
                from dotenv import dotenv_values

                with suppress(OSError, ValueError):
                    values = dotenv_values(file, encoding="utf-8-sig") if file.is_file() else {}
                    yield from ((name, value or "") for name, value in values.items())


def _is_usual(name: str) -> bool:
    return bool(_ADDRESS.fullmatch(name) or _PART.fullmatch(name) or name in _OVERRIDING)


def _names(value: str, source: str) -> bool:
    with suppress(OSError, ValueError):
        if "://" not in source:
            return os.path.samefile(value[len(_file_prefix(value)) :].partition("?")[0], source)
        if "postgres" in value.partition("://")[0]:
            return urlsplit(value.removeprefix("jdbc:")).path == urlsplit(source).path
    return False


def _file_prefix(value: str) -> str:
    return found[0] if (found := _FILE_PREFIX.match(value)) else ""


def _value(name: str, old: str, url: str) -> str | None:
    """None for a part that this database's address does not have."""
    if url.startswith("sqlite:///"):
        path = url.removeprefix("sqlite:///")
        if part := _PART.fullmatch(name):
            return path if part[1] in ("DATABASE", "NAME") else "1" if part[1] == "PORT" else None
        is_bare = name.endswith(("_PATH", "_FILE")) or (old and ":" not in old)
        return f"{prefix}{path}" if (prefix := _file_prefix(old)) or is_bare else url
    address = urlsplit(url)
    parts: Mapping[str, str] = {
        "host": unquote(address.hostname or ""),
        "port": str(address.port or 5432),
        "user": unquote(address.username or ""),
        "password": unquote(address.password or ""),
        "dbname": unquote(address.path[1:]),
    } | dict(parse_qsl(address.query))
    if part := _PART.fullmatch(name):
        kind = part[1].lower()
        return parts[
            "user" if "user" in kind else "password" if "pass" in kind else kind if kind in parts else "dbname"
        ]
    if old.startswith("jdbc:") or name.startswith(("JDBC_", "SPRING_")):
        login = urlencode({each: parts[each] for each in ("user", "password")})
        return f"jdbc:postgresql://{address.netloc.rpartition('@')[2]}{address.path}?{login}"
    scheme = old.partition("://")[0]
    return scheme + url[url.index("://") :] if scheme.startswith("postg") and "://" in old else url
