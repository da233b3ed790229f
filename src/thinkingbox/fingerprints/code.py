"""Digests of the user's own code and data behind a run: those of tool servers, an outside agent and tests."""

import hashlib
import inspect
import itertools
import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

from thinkingbox.core.task import Task
from thinkingbox.files.sources import Sources, imports_in, may_be_own
from thinkingbox.fingerprints.data import Data, scripts_behind
from thinkingbox.fingerprints.helpers import used_by
from thinkingbox.models.outside import CommandSettings, FunctionSettings
from thinkingbox.resources.app.app import Entry
from thinkingbox.resources.mcp.environment import find_packages
from thinkingbox.resources.mcp.host import LocalHost
from thinkingbox.resources.mcp.servers import ProcessServer
from thinkingbox.sandbox import Sandbox

_SCRIPTS = (".py", ".js", ".mjs", ".cjs", ".ts", ".sh", ".rb")


class Found(NamedTuple):
    """Digests of content alone. Each is empty where nothing is found."""

    code: str = ""
    helpers: str = ""
    """Of the code that `code` does not reach."""
    data: tuple[tuple[str, str], ...] = ()
    """Each file or folder that the code names, and its digest."""


def joined(parts: Iterable[Found]) -> Found:
    code, helpers, data = zip(Found(), *parts, strict=True)
    return Found("".join(code), "".join(helpers), tuple(sorted(set(itertools.chain(*data)))))


class Code:
    def __init__(self, sandbox: Sandbox) -> None:
        self._sandbox = sandbox
        self._sources, self.data = Sources(), Data()
        self._servers: dict[str, Found] = {}
        self._of_program = cache(self._read_program)
        self._of_functions = lru_cache(1024)(self._read_functions)

    def of_agent(self) -> Found:
        agent = self._sandbox.config.agent_model
        if isinstance(agent, FunctionSettings) and agent.function.startswith("memory:"):
            from thinkingbox.core.locate import find
            from thinkingbox.resources.sql.digest import functions_digest

            function = find(agent.function)
            return self.of_functions([function])._replace(code=functions_digest([function]))
        if isinstance(agent, FunctionSettings):
            return self._of_command([agent.function], Path(), os.environ)
        return self._of_command(agent.command, Path(), os.environ) if isinstance(agent, CommandSettings) else Found()

    def of_servers(self, task: Task) -> Found:
        """And of its apps."""
        apps = [
            app for name, kind in task.resources.items() if kind == "app" for app in Entry.parse(task.state[name]).apps
        ]
        of_apps = (self._of_command(app.command, app.folder(task), os.environ, app.env) for app in apps)
        return joined([*sorted(map(self._of_server, task.servers)), *of_apps])

    def of_test(self, task: Task) -> Found:
        """Of its fixtures and of what it imports, and not of the test's own file, which holds other tests."""
        if not (task.test_code or task.fixtures):
            return Found()
        from thinkingbox.core.locate import folders_of

        modules = (*imports_in(task.test_code), *filter(may_be_own, (each.type for each in task.fixtures.values())))
        folders = (Path(), *folders_of(task))
        given = str([each.model_dump() for each in task.fixtures.values()])
        named = self.data.named_in(f"{task.test_code}\n{given}", folders)
        return joined([self._of_program((), modules, folders), Found(data=tuple(named.items()))])

    def of_files(self, files: Iterable[Path]) -> Found:
        return self._of_program(tuple(files), (), ())

    def of_functions(self, things: Iterable[object]) -> Found:
        """Without `code`, which is their own source."""
        functions = tuple(filter(inspect.isfunction, things))
        return self._of_functions(functions) if functions else Found()

    def _read_functions(self, functions: tuple[object, ...]) -> Found:
        used = used_by(functions)
        folders = (*dict.fromkeys(used.folders), Path())
        named = self.data.named_in("\n".join(used.texts), folders)
        imported = self._of_program((), (*used.modules, *imports_in("\n".join(used.texts))), folders)
        return Found(
            "",
            hashlib.sha256(ascii(used.texts).encode()).hexdigest() + imported.code,
            (*named.items(), *imported.data),
        )

    def _read_program(self, files: tuple[Path, ...], modules: tuple[str, ...], folders: tuple[Path, ...]) -> Found:
        scripts = scripts_behind(files)
        sources = self._sources.reached([*files, *scripts], modules, folders)
        named = (each for path in sources for each in self.data.named_by(path, next(iter(folders), Path())).items())
        return Found(self._sources.digest(files, modules, folders), self._sources.digest(scripts, (), ()), (*named,))

    def _of_server(self, name: str) -> Found:
        host = self._sandbox.host
        if not isinstance(host, LocalHost) or not isinstance(entry := host.servers.entries.get(name), ProcessServer):
            return Found()
        if name not in self._servers:
            environment = host.servers.environment()
            packages = find_packages(host.servers.file.parent) if host.servers.file else []
            self._servers[name] = self._of_command(
                entry.words(sys.executable, environment),
                Path(entry.cwd or ""),
                environment,
                entry.env,
                [folder for package in packages for folder in (package, package / "src")],
            )
        return self._servers[name]

    def _of_command(
        self,
        words: Sequence[str],
        cwd: Path,
        inherited: Mapping[str, str],
        env: Mapping[str, str] | None = None,
        folders: Sequence[Path] = (),
    ) -> Found:
        """Of each script that it names, and each module, as `-m module` or `module:name`."""
        files, modules = [], []
        for before, word in itertools.pairwise(["", *words]):
            place = word if word.endswith(_SCRIPTS) else word.rpartition(":")[0]
            if before == "-m":
                modules.append(f"{word}.__main__")
            elif place.endswith(_SCRIPTS):
                files.append(cwd / place)
            elif all(part.isidentifier() for part in place.split(".")):
                modules.append(place)
        path = [cwd / folder for folder in {**inherited, **(env or {})}.get("PYTHONPATH", "").split(os.pathsep)]
        given = (each.rpartition("=")[2] for each in [*words, *(env or {}).values()])
        named = self.data.among([each for each in given if os.path.isfile(cwd / each)], [cwd])
        program = self._of_program(tuple(files), tuple(modules), (cwd, *path, *folders))
        return joined([program, Found(data=tuple(named.items()))])
