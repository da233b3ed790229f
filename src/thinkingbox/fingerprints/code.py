"""Digests of the user's own code behind a run: that of tool servers, an outside agent and tests."""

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
from thinkingbox.fingerprints.data import named_in, scripts_behind
from thinkingbox.fingerprints.helpers import used_by
from thinkingbox.fingerprints.inputs import Inputs
from thinkingbox.fingerprints.variables import deciding, deciding_arguments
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
    settings: str = ""
    """A server's variables and arguments."""


def joined(parts: Iterable[Found]) -> Found:
    return Found(*map("".join, zip(Found(), *parts, strict=True)))


class Code:
    def __init__(self, sandbox: Sandbox, inputs: Inputs) -> None:
        self._sandbox, self._inputs = sandbox, inputs
        self._sources = Sources()
        self._searched: dict[bool, set[str]] = {False: set(), True: set()}
        self._servers: dict[str, Found] = {}
        self._of_program = cache(self._read_program)
        self._of_test = lru_cache(4096)(self._read_test)
        self._of_functions = lru_cache(1024)(self._read_functions)

    def of_agent(self) -> Found:
        if isinstance(agent := self._sandbox.config.agent_model, FunctionSettings):
            self._inputs.add_our_libraries()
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
        servers = sorted(map(self._of_server, task.servers))
        return joined([*servers, *of_apps])._replace(settings="".join(sorted(each.settings for each in servers)))

    def of_test(self, task: Task) -> Found:
        """Of its fixtures and of what it imports, and not of the test's own file, which holds other tests."""
        if not (task.test_code or task.fixtures):
            return Found()
        from thinkingbox.core.locate import folders_of

        fixtures = task.fixtures.values()
        given, types = str([each.model_dump() for each in fixtures]), tuple(each.type for each in fixtures)
        return self._of_test(task.test_code, given, types, (Path(), *folders_of(task)))

    def _read_test(self, code: str, given: str, fixtures: tuple[str, ...], folders: tuple[Path, ...]) -> Found:
        self._inputs.add(named_in(f"{code}\n{given}", folders), by_a_test=True)
        return self._of_program((), (*imports_in(code), *filter(may_be_own, fixtures)), folders, is_a_test=True)

    def of_files(self, files: Iterable[Path]) -> Found:
        return self._of_program(tuple(files), (), ())

    def of_functions(self, things: Iterable[object]) -> Found:
        """Without `code`, which is their own source."""
        functions = tuple(filter(inspect.isfunction, things))
        return self._of_functions(functions) if functions else Found()

    def _read_functions(self, functions: tuple[object, ...]) -> Found:
        used = used_by(functions)
        folders = (*dict.fromkeys(used.folders), Path())
        self._inputs.add(named_in("\n".join(used.texts), folders))
        imported = self._of_program((), (*used.modules, *imports_in("\n".join(used.texts))), folders)
        return Found("", hashlib.sha256(ascii(used.texts).encode()).hexdigest() + imported.code)

    def _read_program(
        self, files: tuple[Path, ...], modules: tuple[str, ...], folders: tuple[Path, ...], is_a_test: bool = False
    ) -> Found:
        scripts, searched = scripts_behind(files), self._searched[is_a_test]
        for path in self._sources.reached([*files, *scripts], modules, folders).keys() - searched:
            searched.add(path)
            file = Path(path)
            named = named_in(file.read_text(errors="replace"), [file.parent, *folders[:1], file.parent.parent])
            self._inputs.add(named, by_a_test=is_a_test)
        return Found(self._sources.digest(files, modules, folders), self._sources.digest(scripts, (), ()))

    def _of_server(self, name: str) -> Found:
        host = self._sandbox.host
        if not isinstance(host, LocalHost) or not isinstance(entry := host.servers.entries.get(name), ProcessServer):
            return Found()
        if name not in self._servers:
            environment = host.servers.environment()
            packages = find_packages(host.servers.file.parent) if host.servers.file else []
            words, variables = entry.words(sys.executable, environment), entry.environment(environment)
            settings = deciding({each: variables[each] for each in entry.env}), deciding_arguments(words)
            self._servers[name] = self._of_command(
                words,
                Path(entry.cwd or ""),
                environment,
                entry.env,
                [folder for package in packages for folder in (package, package / "src")],
            )._replace(settings=ascii(settings))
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
        self._inputs.add(named_in(" ".join(f"'{each}'" for each in given if os.path.isfile(cwd / each)), [cwd]))
        return self._of_program(tuple(files), tuple(modules), (cwd, *path, *folders))
