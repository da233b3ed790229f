"""`servers.yaml`: how to start or reach each tool server."""

import os
import re
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from thinkingbox.core.errors import Fault, InputError
from thinkingbox.core.messages import Record
from thinkingbox.files.yaml import load_yaml
from thinkingbox.net.masking import protect_named
from thinkingbox.net.settings import Url
from thinkingbox.processes.database_variables import NOWHERE, DatabaseVariables

DATA_VARIABLE = "THINKINGBOX_DATA"
PROXY_KEY_VARIABLE = "THINKINGBOX_SESSION_PROXY_KEY"

_ADDRESS = re.compile(r"(?<!\{)\{((?:[\w-]+\.)?\w+_(?:url|path))\}")
_PASSED_ON = re.compile(r"\{env\[(\w+)\]\}")
_PLACEHOLDER = re.compile(r"\{(?:(?:[\w-]+\.)?[a-z]+(?:_[a-z]+)+|env\[\w+\])\}")
"""Also a misspelt one. It is no secret, and an error must be able to show it."""


class _Server(Record):
    keep_ref_siblings: bool = False
    """Keep a `description` or `default` that stands beside a `$ref`. It changes what the model sees."""


class ProcessServer(_Server):
    type: Literal["mcp-process"] = "mcp-process"
    command: list[str] = Field(min_length=1)
    env: dict[str, str] = Field(default_factory=dict)
    cwd: str | None = None
    transport: Literal["stdio"] = "stdio"
    isolation: Literal["warm", "cold"] = "warm"
    search: bool | None = None
    """Whether it expects Typesense. By default: if `env` has a `TYPESENSE_` variable or it imports `typesense`."""

    @property
    def uses_our_python(self) -> bool:
        return any("{python}" in word for word in self.command)

    def _variables(self, sources: Sequence[str] = ()) -> DatabaseVariables:
        folders = [Path(self.cwd or ""), *(Path(each).parent for each in self.command[1:] if os.path.isfile(each))]
        return DatabaseVariables(folders, sources)

    def environment(self, inherited: Mapping[str, str]) -> dict[str, str]:
        """No way to a database is inherited, since it would be the user's own."""
        variables = self._variables()
        kept = {name: value for name, value in inherited.items() if name not in variables.inherited}
        return kept | variables.dead_ends() | {n: _filled(value, inherited, {}) for n, value in self.env.items()}

    def own_environment(
        self, inherited: Mapping[str, str], addresses: Mapping[str, str], copies: Mapping[str, str]
    ) -> dict[str, str]:
        """The variables that lead to one trial's resources."""
        url = addresses.get("database_url")
        usual = self._variables(list(copies)).leading_to(url, copies, addresses) if url else {}
        chosen = {
            name: _filled(value, inherited, addresses) for name, value in self.env.items() if _ADDRESS.search(value)
        }
        return {name: value for name, value in usual.items() if name not in self.env} | chosen

    def words(
        self, python: str, environment: Mapping[str, str], addresses: Mapping[str, str] | None = None
    ) -> list[str]:
        def escaped(found: re.Match[str]) -> str:
            return _address(found, addresses or {}).replace("{", "{{").replace("}", "}}")

        return [
            _ADDRESS.sub(escaped, word).format(python=python, env=_Protecting(environment)) for word in self.command
        ]


def _filled(value: str, inherited: Mapping[str, str], addresses: Mapping[str, str]) -> str:
    value = _ADDRESS.sub(lambda found: _address(found, addresses), value)
    return _PASSED_ON.sub(lambda found: _Protecting(inherited)[found[1]], value)


def _address(placeholder: re.Match[str], addresses: Mapping[str, str]) -> str:
    """Outside a trial that has any, each leads nowhere."""
    if addresses and placeholder[1] not in addresses:
        problem = f"A server's entry has {placeholder[0]}, and the task's resources have only {', '.join(addresses)}."
        raise Fault("test", problem, retryable=False)
    return addresses.get(placeholder[1], NOWHERE)


class _Protecting:
    def __init__(self, environment: Mapping[str, str]) -> None:
        self._environment = environment

    def __getitem__(self, name: str) -> str:
        value = self._environment[name]
        protect_named(name, value)
        return value


class InteractiveCredential(Record):
    type: Literal["azure-interactive"] = "azure-interactive"
    scope: str
    purpose: str
    client_id: str | None = None
    tenant_id: str | None = None
    account_hint: str | None = None


class RemoteServer(_Server):
    type: Literal["mcp-remote"] = "mcp-remote"
    endpoint: Url
    headers: dict[str, str] = Field(default_factory=dict)
    timeout: float = 60.0
    transport: Literal["streamable-http", "sse"] = "streamable-http"
    credential: InteractiveCredential | None = None


def _typed(entry: Any) -> Any:
    if isinstance(entry, dict) and not entry.get("type"):
        return entry | {"type": "mcp-remote" if "endpoint" in entry else "mcp-process"}
    return entry


_Entry = Annotated[ProcessServer | RemoteServer, Field(discriminator="type"), BeforeValidator(_typed)]


class _ServersFile(Record):
    use_internal_servers: bool = True
    servers: dict[str, _Entry] = Field(default_factory=dict)


def _bundled() -> dict[str, ProcessServer | RemoteServer]:
    python = sys.executable.replace("{", "{{").replace("}", "}}")
    return {"cloud_drive": ProcessServer(command=[python, "-m", "thinkingbox.tools.mcp_cloud_drive"])}


@dataclass(frozen=True)
class Servers:
    entries: dict[str, ProcessServer | RemoteServer] = field(default_factory=_bundled)
    file: Path | None = None
    data_root: Path | None = None

    def environment(self) -> dict[str, str]:
        """What a process server's own environment and its placeholders are made from."""
        defaults = {"FASTMCP_LOG_LEVEL": "WARNING"} | ({DATA_VARIABLE: str(self.data_root)} if self.data_root else {})
        return defaults | {name: value for name, value in os.environ.items() if name != PROXY_KEY_VARIABLE}


def protect_secrets(entry: ProcessServer | RemoteServer) -> None:
    for name, value in (entry.headers if isinstance(entry, RemoteServer) else entry.env).items():
        if not _PLACEHOLDER.fullmatch(value):
            protect_named(name, value)


def load_servers(file: Path | None = None, dataset: Path | None = None) -> Servers:
    """Read `file`, or else the `servers/servers.yaml` beside `dataset`. With neither, only our own servers exist."""
    data_root = dataset.resolve().parent if dataset else None
    if file is None and data_root:
        file = next(
            (path for name in ("yaml", "yml") if (path := data_root / f"servers/servers.{name}").exists()), None
        )
    if file is None:
        return Servers(data_root=data_root)
    folder = file.resolve().parent
    document = load_yaml(file)
    parsed = document.validate(_ServersFile)
    servers = Servers(
        (_bundled() if parsed.use_internal_servers else {}) | parsed.servers,
        file.resolve(),
        data_root or (folder.parent if folder.name == "servers" else None),
    )
    for name, entry in parsed.servers.items():
        protect_secrets(entry)
        if isinstance(entry, RemoteServer):
            continue
        try:
            entry.words(sys.executable, servers.environment())
            entry.environment(servers.environment())
        except (LookupError, ValueError, AttributeError) as error:
            raise InputError(
                f"{document.where('servers', name, 'command')}: cannot fill in {error} in the entry of {name!r}. "
                "Placeholders are {python}, {database_url} and {env[NAME]}, where NAME must be set; "
                "write {{ and }} for braces."
            ) from None
    return servers
