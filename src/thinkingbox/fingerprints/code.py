"""Digests of the user's own code behind a run: tool servers, an outside agent, and what tests import."""

import itertools
import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from thinkingbox.core.task import Task
from thinkingbox.files.sources import Sources, imports_in, may_be_own
from thinkingbox.models.outside import CommandSettings, FunctionSettings
from thinkingbox.resources.app.app import Entry
from thinkingbox.resources.mcp.environment import find_packages
from thinkingbox.resources.mcp.host import LocalHost
from thinkingbox.resources.mcp.servers import ProcessServer
from thinkingbox.sandbox import Sandbox

_SCRIPTS = (".py", ".js", ".mjs", ".cjs", ".ts", ".sh", ".rb")


class Code:
    """Each digest is of content alone, and is empty where no code is found."""

    def __init__(self, sandbox: Sandbox) -> None:
        self._sandbox = sandbox
        self._sources = Sources()
        self._servers: dict[str, str] = {}

    def of_agent(self) -> str:
        agent = self._sandbox.config.agent_model
        if isinstance(agent, FunctionSettings) and agent.function.startswith("memory:"):
            from thinkingbox.core.locate import find
            from thinkingbox.resources.sql.digest import functions_digest

            return functions_digest([find(agent.function)])
        if isinstance(agent, FunctionSettings):
            return self._of_command([agent.function], Path(), os.environ)
        return self._of_command(agent.command, Path(), os.environ) if isinstance(agent, CommandSettings) else ""

    def of_servers(self, task: Task) -> str:
        """And of its apps."""
        apps = [
            app for name, kind in task.resources.items() if kind == "app" for app in Entry.parse(task.state[name]).apps
        ]
        of_apps = (self._of_command(app.command, app.folder(task), {**os.environ, **app.env}) for app in apps)
        return "".join([*sorted(map(self._of_server, task.servers)), *of_apps])

    def of_test(self, task: Task) -> str:
        """Of its fixtures and of what it imports, and not of the test's own file, which holds other tests."""
        modules = [*imports_in(task.test_code), *filter(may_be_own, (each.type for each in task.fixtures.values()))]
        if not modules:
            return ""
        from thinkingbox.core.locate import folders_of

        return self._sources.digest((), modules, [Path(), *folders_of(task)])

    def of_files(self, files: Sequence[Path]) -> str:
        return self._sources.digest(files, (), ())

    def _of_server(self, name: str) -> str:
        host = self._sandbox.host
        if not isinstance(host, LocalHost) or not isinstance(entry := host.servers.entries.get(name), ProcessServer):
            return ""
        if name not in self._servers:
            environment = host.servers.environment()
            packages = find_packages(host.servers.file.parent) if host.servers.file else []
            self._servers[name] = self._of_command(
                entry.words(sys.executable, environment),
                Path(entry.cwd or ""),
                environment | entry.env,
                [folder for package in packages for folder in (package, package / "src")],
            )
        return self._servers[name]

    def _of_command(
        self, words: Sequence[str], cwd: Path, environment: Mapping[str, str], folders: Sequence[Path] = ()
    ) -> str:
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
        path = [cwd / folder for folder in environment.get("PYTHONPATH", "").split(os.pathsep)]
        return self._sources.digest(files, modules, [cwd, *path, *folders])
