"""What a worker is told: the tasks, the servers, and the config without its models.

On another machine the worker also points the names of files at its copies of them. An absolute path to anything that
was not sent, and any installed package, means that machine's own.
"""

import os
import sys
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from thinkingbox.config import Config
from thinkingbox.core.errors import InputError
from thinkingbox.core.secrets import protect_setting, secret_variables
from thinkingbox.core.task import Task
from thinkingbox.core.trial import Trial
from thinkingbox.fingerprints.inputs import FILE, TEST_FILE
from thinkingbox.models.outside import OutsideSettings
from thinkingbox.resources.mcp.host import LocalHost
from thinkingbox.resources.mcp.servers import DATA_VARIABLE, RemoteServer, Servers, protect_secrets
from thinkingbox.run.cluster.relay import without_models
from thinkingbox.run.cluster.shipment import home_of, receive
from thinkingbox.sandbox import Sandbox

_TEST_FILE = "test_case_file"

Fetch = Callable[[], Awaitable[bytes]]


def servers_used(servers: Servers, tasks: Sequence[Task]) -> list[str]:
    """With no `tasks` known beforehand, any may be."""
    named = {name for task in tasks for name in task.servers}
    return [name for name in servers.entries if name in named or not tasks]


@dataclass(frozen=True)
class Setup:
    config: Config
    servers: Servers
    servers_python: str | None
    tasks: list[Task]
    import_folders: list[str]
    secret_variables: list[str]

    @staticmethod
    def of(sandbox: Sandbox, tasks: Sequence[Task]) -> "Setup":
        if not isinstance(host := sandbox.host, LocalHost):
            raise InputError("With an mcp_proxy the tools run there, so workers have nothing to do. Leave one out.")
        if isinstance(sandbox.config.agent_model, OutsideSettings):
            raise InputError("An agent with its own loop needs no workers. Leave out --workers and --ray.")
        if any(
            "{model_url}" in str(task.state[name])
            for task in tasks
            for name, kind in task.resources.items()
            if kind == "app"
        ):
            raise InputError("Workers reach no model, and an app has {model_url}. Leave out --workers and --ray.")
        for name in servers_used(host.servers, tasks):
            if isinstance(entry := host.servers.entries[name], RemoteServer) and entry.credential:
                raise InputError(f"Server {name} has someone sign in, and workers cannot ask. Give it `headers`.")
        secret = secret_variables(os.environ)
        return Setup(without_models(sandbox.config), host.servers, host.python, list(tasks), list(sys.path), secret)

    async def sandbox_here(self, fetch: Fetch, **options: Any) -> Sandbox:
        """Make this process see what the driver does."""
        sys.path[:] = self.import_folders
        return self._sandbox(self.config, self.servers, options)

    def task_here(self, task: Task) -> Task:
        return task

    def for_driver(self, trial: Trial) -> Trial:
        return trial

    def _sandbox(self, config: Config, servers: Servers, options: dict[str, Any]) -> Sandbox:
        protect_setting(*(os.environ.get(name, "") for name in self.secret_variables))
        for entry in servers.entries.values():
            protect_secrets(entry)
        return Sandbox(config, servers, servers_python=self.servers_python, **options)


@dataclass(frozen=True)
class ShippedSetup(Setup):
    builtin: list[str]
    """These are left out of `servers`, because their commands name the driver's interpreter."""
    cwd: str
    data_variable: str | None
    digest: str
    paths: frozenset[str]

    @cached_property
    def _home(self) -> str:
        return str(home_of(self.digest))

    async def sandbox_here(self, fetch: Fetch, **options: Any) -> Sandbox:
        home = self._home
        await receive(self.digest, fetch)
        os.makedirs(cwd := f"{home}{self.cwd}", exist_ok=True)
        os.chdir(cwd)
        sys.path[:0] = folders = [f"{home}{folder}" for folder in self.import_folders]
        if folders:
            os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [*folders, os.environ.get("PYTHONPATH")]))
        if self.data_variable:
            os.environ[DATA_VARIABLE] = self._moved(self.data_variable)
        if self.servers_python and not os.access(self.servers_python, os.X_OK):
            raise InputError(f"It has no {self.servers_python}. Without --servers-python, each node builds its own.")
        config = self.config.model_copy(deep=True)
        config.search.model = self._moved(config.search.model)
        for role, file in config.prompts:
            setattr(config.prompts, role, file and Path(f"{home}{file}"))
        entries = {name: entry for name, entry in Servers().entries.items() if name in self.builtin}
        for name, entry in self.servers.entries.items():
            entries[name] = type(entry).model_validate(self._moved(entry.model_dump()))
        file, root = (Path(f"{home}{path}") if path else None for path in (self.servers.file, self.servers.data_root))
        return self._sandbox(config, Servers(entries, file, root), options)

    def task_here(self, task: Task) -> Task:
        scenario = task.scenario.model_copy(update={"world_state": self._moved(task.scenario.world_state)})
        fixtures = {name: each.model_copy(update=self._moved(dict(each))) for name, each in task.fixtures.items()}
        origin = {_TEST_FILE: self._home + file} if os.path.isabs(file := task.metadata.get(_TEST_FILE, "")) else {}
        moved = {"init": self._moved(task.init), "fixtures": fixtures, "metadata": task.metadata | origin}
        return task.model_copy(update=moved | {"scenario": scenario})

    def for_driver(self, trial: Trial) -> Trial:
        """The trial with the driver's paths in place of those of our copies."""
        if isinstance(file := trial.metadata.get(_TEST_FILE), str):
            trial.metadata[_TEST_FILE] = file.removeprefix(self._home)
        # The node's variables and libraries cannot be compared with the driver's.
        inputs = trial.thinkingbox.inputs.items()
        trial.thinkingbox.inputs = {name: digest for name, digest in inputs if name.startswith((FILE, TEST_FILE))}
        if trial.test_result:
            trial.test_result.tb = trial.test_result.tb.replace(self._home, "")
        return trial

    def _moved(self, value: Any, depth: int = 4) -> Any:
        """Deeper than `depth` lie a task's rows, whose text is data."""
        if isinstance(value, str):
            is_sent = value.startswith("/") and not self.paths.isdisjoint([value.rstrip("/"), value.rpartition(":")[0]])
            return self._home + value if is_sent else value
        if depth and isinstance(value, dict):
            return {key: self._moved(item, depth - 1) for key, item in value.items()}
        if depth and isinstance(value, list):
            return [self._moved(item, depth - 1) for item in value]
        return value
