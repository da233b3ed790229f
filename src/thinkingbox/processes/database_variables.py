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
    r"(A?SYNC_|JDBC_|PRIMARY_|SQLALCHEMY_|TEST_)?(DATABASE|DB|POSTGRES(QL)?|PG|MYSQL|MARIADB|SQLITE)(_PRISMA|_DIRECT)?"
    r"_(URL|URI|DSN|PATH|FILE|CONNECTION_STRING)(_NON_POOLING|_UNPOOLED)?|DIRECT_URL|SPRING_DATASOURCE_URL"
)
_PART = re.compile(
    r"(?:PG|MYSQL(?:_TCP_|_ROOT_|_)?|MARIADB_(?:ROOT_)?|(?:DB|DATABASE|POSTGRES|SPRING_DATASOURCE)_)"
    r"(HOST|HOSTNAME|SERVER|PORT|DATABASE|DB|NAME|USER|USERNAME|PASSWORD|PASS|PWD)"
)
_PREFIXED_PART = re.compile(rf"(\w+?_)({_PART.pattern})")
_SOCKET = re.compile(r"(MYSQL|MARIADB|DB|DATABASE)_(UNIX_PORT|SOCKET|SOCKET_PATH)")
_OVERRIDING = ("PGHOSTADDR", "PGSERVICE", "PGTZ")
_SCHEMES = {"postgresql": re.compile("(jdbc:)?postg"), "mysql": re.compile("(jdbc:)?(mysql|maria|trilogy)")}
_ALWAYS = {
    "postgresql": ("PGHOST", "PGPORT", "PGDATABASE", "PGUSER", "PGPASSWORD"),
    "mysql": (
        "MYSQL_HOST",
        "MYSQL_TCP_PORT",
        "MYSQL_PORT",
        "MYSQL_DATABASE",
        "MYSQL_USER",
        "MYSQL_PASSWORD",
        "MYSQL_PWD",
    ),
}
_GO_ADDRESS = re.compile(r"[^/]*@(?:tcp|unix)\(.*\)(/[^?]*)(\?.*)?")
"""As the MySQL driver for Go takes it."""
_SESSION_OPTION = re.compile(r"(?i)(charset|collation|encoding|sql_mode|time_?zone|serverVersion)=")
"""What a MySQL URL says of the application's sessions, and not of where they go."""
_FILE_PREFIX = re.compile(r"(?:jdbc:)?sqlite[\w+]*:(?:///?)?|file:|")


class DatabaseVariables:
    """Those that a program would find, in our environment or in `.env` files at or above the `folders`."""

    def __init__(self, folders: Iterable[Path], sources: Sequence[str] = ()) -> None:
        """Any variable that names one of the `sources`, each a file or a URL, is one too.

        So are `DEV_DB_HOST` and the like, if `DEV_DB_NAME` is a source's name.
        """
        in_files = list(in_dotenv_files(folders))
        self._prefixed = _parts_of(sources, [*in_files, *os.environ.items()])

        def among(variables: Iterable[tuple[str, str]]) -> dict[str, str]:
            return {
                name: value
                for name, value in variables
                if _is_usual(name) or name in self._prefixed or any(_names(value, s) for s in sources)
            }

        self._sources = sources
        self._in_files, self.inherited = among(in_files), among(os.environ.items())

    @property
    def found(self) -> dict[str, str]:
        return self._in_files | self.inherited

    def dead_ends(self) -> dict[str, str]:
        """For a program that has no database in the trial, and does not get the `inherited` ones."""
        nowhere = {"": f"sqlite:///{NOWHERE}", "postgresql": f"postgresql://{quote(NOWHERE, safe='')}/none"}
        nowhere["mysql"] = f"mysql://none:none@127.0.0.1:1/none?unix_socket={NOWHERE}"
        return {
            name: _value(name, value, nowhere[_engine(value) or "postgresql" * name.startswith("PG")])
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
        if zone := addresses.get("database_timezone"):
            # JDBC gives each session the JVM's zone, in place of the database's.
            bound["JAVA_TOOL_OPTIONS"] = f"{os.environ.get('JAVA_TOOL_OPTIONS', '')} -Duser.timezone={zone}".strip()
        always = dict.fromkeys(["DATABASE_URL", *_ALWAYS.get(_engine(url), ())], "")
        return bound | {
            name: _value(
                name, old, next((copies[s] for s in copies if _names(old, s) or self._prefixed.get(name) == s), url)
            )
            for name, old in (always | self._in_files | self.inherited).items()
            if name not in _OVERRIDING
        }


def in_dotenv_files(folders: Iterable[Path]) -> Iterable[tuple[str, str]]:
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
    return any(each.fullmatch(name) for each in (_ADDRESS, _PART, _SOCKET)) or name in _OVERRIDING


def _parts_of(sources: Sequence[str], variables: Sequence[tuple[str, str]]) -> dict[str, str]:
    """The source of whose address each variable with a prefix of the application's own holds a part."""
    named = {unquote(urlsplit(each).path[1:]): each for each in sources if "://" in each}
    parts = [(found, value) for name, value in variables if (found := _PREFIXED_PART.fullmatch(name))]
    groups = {
        part[1]: named[value] for part, value in parts if part[3] in ("DATABASE", "DB", "NAME") and value in named
    }
    return {part[0]: groups[part[1]] for part, _ in parts if part[1] in groups}


def _engine(address: str) -> str:
    """Empty for a file."""
    by_scheme = (engine for engine, scheme in _SCHEMES.items() if "://" in address and scheme.match(address))
    return "mysql" if _GO_ADDRESS.fullmatch(address) else next(by_scheme, "")


def _names(value: str, source: str) -> bool:
    with suppress(OSError, ValueError):
        if "://" not in source:
            return os.path.samefile(value[len(_file_prefix(value)) :].partition("?")[0], source)
        if _engine(value) == _engine(source):
            path = found[1] if (found := _GO_ADDRESS.fullmatch(value)) else urlsplit(value.removeprefix("jdbc:")).path
            return path == urlsplit(source).path
    return False


def _file_prefix(value: str) -> str:
    return found[0] if (found := _FILE_PREFIX.match(value)) else ""


def _value(name: str, old: str, url: str) -> str:
    prefixed = None if "://" in old else _PREFIXED_PART.fullmatch(name)
    part = _PART.fullmatch(name) or (prefixed and _PART.fullmatch(prefixed[2]))
    if url.startswith("sqlite:///"):
        path = url.removeprefix("sqlite:///")
        if part:
            return path if part[1] in ("DATABASE", "NAME") else "1" if part[1] == "PORT" else NOWHERE
        is_bare = name.endswith(("_PATH", "_FILE")) or (old and ":" not in old)
        return (
            NOWHERE
            if _SOCKET.fullmatch(name)
            else f"{prefix}{path}"
            if (prefix := _file_prefix(old)) or is_bare
            else url
        )
    address, engine = urlsplit(url), _engine(url)
    parts: Mapping[str, str] = {
        "host": unquote(address.hostname or ""),
        "port": str(address.port or 5432),
        "user": unquote(address.username or ""),
        "password": unquote(address.password or ""),
        "dbname": unquote(address.path[1:]),
    } | dict(parse_qsl(address.query))
    if _SOCKET.fullmatch(name):
        # Empty, it makes a driver go by the host.
        return next((value for key, value in parts.items() if "socket" in key.lower()), "")
    if part:
        kind = re.sub("server|hostname", "host", part[1].lower()).replace("pwd", "pass")
        key = "user" if "user" in kind else "password" if "pass" in kind else kind if kind in parts else "dbname"
        return parts[key] or NOWHERE
    place, scheme = address.netloc.rpartition("@")[2], old.partition("://")[0] if _engine(old) == engine else engine
    if (found := _GO_ADDRESS.fullmatch(old)) and engine == "mysql":
        return f"{parts['user']}:{parts['password']}@tcp({place}){address.path}{found[2] or ''}"
    if old.startswith("jdbc:") or name.startswith(("JDBC_", "SPRING_")):
        login = urlencode({each: parts[each] for each in ("user", "password")})
        return f"jdbc:{scheme[5:] if scheme.startswith('jdbc:') else engine}://{place}{address.path}?{login}"
    kept = [pair for pair in old.partition("?")[2].split("&") if _SESSION_OPTION.match(pair) and engine == "mysql"]
    return (
        scheme
        + url[url.index("://") :]
        + "".join(f"{'&' if at or address.query else '?'}{pair}" for at, pair in enumerate(kept))
    )
