"""A command that each trial starts for itself. Its environment leads to that trial's resources alone."""

import asyncio
import os
import re
import shutil
import sys
from collections.abc import AsyncIterator, Callable, Collection, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager, nullcontext, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from thinkingbox.core.background import together
from thinkingbox.core.errors import NotFoundError
from thinkingbox.processes.binding.variables import binding
from thinkingbox.processes.child import Child
from thinkingbox.processes.database_variables import NOWHERE, DatabaseVariables, in_dotenv_files
from thinkingbox.processes.guard.guard import Guard
from thinkingbox.processes.guard.hosts import Hosts
from thinkingbox.processes.guard.plain_files import PlainFiles
from thinkingbox.processes.guard.services import Services
from thinkingbox.processes.launcher import Launcher
from thinkingbox.processes.mail_variables import leading_to_mailbox, mail_variables
from thinkingbox.processes.placeholders import filled, with_parts

_PYTHON_SCRIPT = re.compile(rb"#! *(?:\S*/env +)?(\S*python[\d.]*)\s*\n")


class TrialCommand:
    def __init__(
        self,
        command: Sequence[str],
        *,
        name: str,
        cwd: Path,
        env: Mapping[str, str] | None = None,
        secrets: Collection[str] = (),
        is_app: bool = False,
        warm: bool = True,
    ) -> None:
        """Inherited variables that hold one of `secrets` are withheld. An app is kept from every database and mail
        server but its trial's.

        With an `env`, it and the command may hold placeholders, and programs are looked for beside our Python first.
        """
        self.name = name
        self.has_started = False
        self.starts_in_turn = False
        """It has a pid file that all trials see, and would not start while that names another."""
        self.shared_folder = ""
        """The first of the user's in which it was seen to keep temporary files."""
        self.database_files: set[str] = set()
        """Those that it has turned out to take for its database."""
        self._cwd, self._env, self._secrets, self._is_app, self._warm = cwd.absolute(), env, secrets, is_app, warm
        self._path = os.pathsep.join([*([] if env is None else [os.path.dirname(sys.executable)]), *os.get_exec_path()])
        self._command = self._resolved(list(command))
        files = [self._cwd / word for word in command[1:] if os.path.isfile(self._cwd / word)]
        self._folders = [self._cwd, *(each.parent for each in files)]
        self.dotenv = dict(in_dotenv_files(self._folders)) if is_app else {}
        """What an app may read for itself, and so print."""
        self._environment = {**self.dotenv, **os.environ}
        self._mail = mail_variables(self._folders)
        self._variables: dict[tuple[str, ...], DatabaseVariables] = {}
        self._launchers: dict[object, Launcher] = {}
        self._first_start = asyncio.Lock()

    def _resolved(self, words: list[str]) -> list[str]:
        path = (self._env or {}).get("PATH", self._path)
        if (program := shutil.which(self._cwd / words[0] if "/" in words[0] else words[0], path=path)) is None:
            raise NotFoundError(
                f"{self.name.capitalize()} cannot start: there is no program {words[0]} that can be run."
            )
        # Such as uvicorn, which can then be forked warm.
        with suppress(OSError), open(program, "rb") as file:
            if self._is_app and (script := _PYTHON_SCRIPT.match(file.read(512))):
                return [os.fsdecode(script[1]), os.fspath(program), *words[1:]]
        return words

    @property
    def is_warm(self) -> bool:
        return any(each.is_warm for each in self._launchers.values())

    @asynccontextmanager
    async def starting(self) -> AsyncIterator[None]:
        """The first start has the machine to itself, so that the others can be forks of what it imported."""
        async with nullcontext() if self.has_started and not self.starts_in_turn else self._first_start:
            if is_alone := self.starts_in_turn or not self.has_started:
                yield
                self.has_started = True
        if not is_alone:
            yield

    def guard(
        self,
        addresses: Mapping[str, str],
        sources: Collection[str],
        hosts: Sequence[str],
        tables: Collection[str],
        *,
        folders: Mapping[str, str],
        urls: Callable[[], Iterable[str]],
        pids: Callable[[], Iterable[int]],
    ) -> Guard:
        """For one `spawn`. `folders` maps the user's to their copies. `urls` and `pids` give all the trial's so far."""
        chosen, inherited = self._env or {}, self._environment
        given = [*hosts, *self._command, *addresses.values(), *map("=".join, chosen.items())]
        return Guard(
            Hosts(hosts, addresses.values(), chosen, inherited),
            services=Services(lambda: [*given, *urls()], pids, inherited),
            plain_files=PlainFiles(self._cwd, addresses, folders, {**inherited, **chosen}, pids),
            addresses=addresses,
            words=self._command,
            chosen=chosen,
            cwd=self._cwd,
            sources=sources,
            tables=tables,
        )

    async def spawn(
        self,
        addresses: Mapping[str, str],
        copies: Mapping[str, str],
        *,
        linger: float = 0,
        logs_only: bool = False,
        guard: Guard | None = None,
    ) -> Child:
        """`copies` has each of the user's databases, and the trial's copy of it if that may be used."""
        if (sources := tuple(copies)) not in self._variables:
            self._variables[sources] = DatabaseVariables(self._folders, sources)
        variables, url, words = self._variables[sources], addresses.get("database_url", ""), self._command
        if url:
            own = variables.leading_to(url, copies, addresses, is_app=self._is_app)
        else:
            own = (
                binding({**addresses, "database_url": f"sqlite:///{NOWHERE}"}, {}, is_app=True) if self._is_app else {}
            )
        if self._is_app or "smtp_url" in addresses:
            own |= leading_to_mailbox(self._mail, addresses.get("smtp_url"))
        if guard:
            own |= await guard.open()
        own = {name: value for name, value in own.items() if not name.startswith("THINKINGBOX_")}
        fixed: dict[str, str] = {}
        if self._env is not None:
            addresses = with_parts(addresses)
            words = [filled(word, addresses, self.name) for word in words]
            own |= {"PORT": addresses["port"]} if "port" in addresses else {}
            chosen = {name: filled(value, addresses, self.name) for name, value in self._env.items()}
            fixed = {name: value for name, value in chosen.items() if value == self._env[name]}
            own = {name: value for name, value in (own | chosen).items() if name not in fixed}
        if (key := (sources, url.partition(":")[0], *own)) not in self._launchers:
            self._launchers[key] = Launcher(
                self._command,
                name=self.name,
                env=self._inherited(variables) | dict.fromkeys(own, NOWHERE) | fixed,
                cwd=str(self._cwd),
                own=list(own),
                warm=self._warm,
                is_application=self._is_app,
            )
        if "temp_path" in addresses and "TMPDIR" not in (self._env or {}):
            # Not among those that keep an import from being done ahead, since many libraries look at it.
            own["TMPDIR"] = addresses["temp_path"]
        return await self._launchers[key].spawn(env=own, linger=linger, words=words, logs_only=logs_only, guard=guard)

    def _inherited(self, variables: DatabaseVariables) -> dict[str, str]:
        kept = {
            name: value
            for name, value in os.environ.items()
            if name not in variables.inherited and value.strip() not in self._secrets
            if not name.startswith(("THINKINGBOX_", "PYTEST_CURRENT_TEST"))
        }
        return kept | variables.dead_ends() | {"PATH": self._path}

    async def go_cold(self, reason: str) -> None:
        self._warm = False
        await together(each.go_cold(reason) for each in self._launchers.values() if each.is_warm)

    async def close(self) -> None:
        await together(each.close() for each in self._launchers.values())


class Commands:
    """Those of one run, or of several on one event loop, which then share their warm imports."""

    def __init__(self) -> None:
        self._made: dict[str, TrialCommand] = {}

    def get(self, command: Sequence[str], **options: Any) -> TrialCommand:
        environment = [each for each in os.environ.items() if each[0] != "PYTEST_CURRENT_TEST"]
        if (key := repr([command, options, os.getcwd(), environment])) not in self._made:
            self._made[key] = TrialCommand(command, **options)
        return self._made[key]

    async def close(self) -> None:
        made, self._made = self._made, {}
        await together(each.close() for each in made.values())


lasting: ContextVar[Commands | None] = ContextVar("lasting", default=None)
"""Set by a caller that makes several runs, and closes these after the last."""
