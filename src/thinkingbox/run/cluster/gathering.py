"""Finding the files that a run's tasks, servers and config name, so that they can be sent to other machines."""

import dataclasses
import itertools
import os
import re
import sys
import sysconfig
from collections.abc import Iterator, Sequence
from datetime import datetime
from importlib.machinery import PathFinder
from pathlib import Path

from thinkingbox.core.locate import folders_of
from thinkingbox.core.task import WORLD, Task
from thinkingbox.files.sources import imports_in, may_be_own
from thinkingbox.resources.mcp.environment import find_packages, manifests_of, resolution_date
from thinkingbox.resources.mcp.servers import DATA_VARIABLE, ProcessServer, Servers
from thinkingbox.run.cluster.setup import Setup, ShippedSetup, servers_used
from thinkingbox.run.cluster.shipment import Shipment, pack
from thinkingbox.sandbox import Sandbox

_SCRIPTS = (".py", ".js", ".mjs", ".cjs", ".ts", ".sh")


def gather(sandbox: Sandbox, tasks: Sequence[Task]) -> tuple[ShippedSetup, Shipment]:
    here, needs = Setup.of(sandbox, tasks), _Needs()
    config, servers = here.config, here.servers
    builtin = [name for name, entry in Servers().entries.items() if servers.entries.get(name) == entry]
    own = {name: servers.entries[name] for name in servers_used(servers, tasks) if name not in builtin}
    programs = [entry for entry in own.values() if isinstance(entry, ProcessServer)]
    data = os.path.abspath(given) if (given := os.environ.get(DATA_VARIABLE)) else None
    dates: dict[Path, float] = {}
    if data or (programs and servers.data_root):
        needs.places.add(Path(data or servers.data_root or ""))
    if programs and servers.file:
        needs.places.add(servers.file.parent)
        # Without .git, a node takes the date to resolve dependencies at from these files.
        if manifests := manifests_of(find_packages(servers.file.parent)):
            dates = dict.fromkeys(manifests, datetime.fromisoformat(resolution_date(manifests)).timestamp())
    for program in programs:
        needs.of_program(program)
    for task in tasks:
        needs.of_task(task)
    for role, file in config.prompts:
        if file:
            setattr(config.prompts, role, file.absolute())
            needs.places.add(file.absolute())
    if config.search.model and os.path.isdir(folder := os.path.expanduser(config.search.model)):
        config.search.model = os.path.abspath(folder)
        needs.places.add(Path(config.search.model))
    shipment = pack({Path(os.path.abspath(place)) for place in needs.places}, dates)
    setup = ShippedSetup(
        config=config,
        servers=dataclasses.replace(servers, entries=own, file=servers.file if programs else None),
        builtin=builtin,
        servers_python=here.servers_python,
        tasks=here.tasks,
        secret_variables=[],
        cwd=os.getcwd(),
        import_folders=[folder for folder in needs.own_folders if folder in needs.import_folders],
        data_variable=data,
        digest=shipment.digest,
        paths=shipment.paths,
    )
    return setup, shipment


class _Needs:
    def __init__(self) -> None:
        self.places: set[Path] = set()
        self.import_folders: set[str] = set()
        library = sysconfig.get_path("stdlib")
        self.own_folders = [
            folder
            for folder in dict.fromkeys(map(os.path.abspath, ["", *sys.path]))
            if not folder.startswith(library) and not folder.endswith(("site-packages", "dist-packages"))
        ]
        self._modules: set[str] = set()

    def of_program(self, server: ProcessServer) -> None:
        start = Path(server.cwd or "")
        if server.cwd and not start.is_absolute():
            self.places.add(start)
        for before, word in itertools.pairwise(server.command):
            if before == "-m":
                self._module(word)
        for word in (*server.command, *server.env.values()):
            if word.endswith(_SCRIPTS) and os.path.isfile(start / word):
                self._script(start / word)
            elif not os.path.isabs(word) and os.path.isfile(start / word):
                self.places.add(start / word)

    def of_task(self, task: Task) -> None:
        self._imports(task.test_code)
        if "__file__" in task.test_code:
            self.places.update(filter(Path.is_dir, folders_of(task)[-1:]))
        configs = [*task.scenario.world_state.values(), *task.init.values(), *map(dict, task.fixtures.values())]
        for fixture in task.fixtures.values():
            self._module(fixture.type)
        for value in (value for config in configs if isinstance(config, dict) for value in config.values()):
            # Elsewhere, a path is more likely a simulated one that happens to exist here too.
            if isinstance(value, str) and os.path.isfile(value) and Path(value).resolve().is_relative_to(Path.cwd()):
                self.places.add(Path(value))
        for name in _objects_of(task):
            place = name.rpartition(":")[0]
            if not place.endswith(".py"):
                self._module(place, neighbours=True)
            elif found := [folder / place for folder in [*folders_of(task), Path()] if (folder / place).is_file()]:
                self._script(found[0])

    def _script(self, file: Path) -> None:
        """A program finds its modules, schema and seeds beside itself."""
        if file not in self.places:
            self.places |= {file, file.parent}
            if file.suffix == ".py":
                self._imports(file.read_text(errors="replace"))

    def _imports(self, source: str) -> None:
        for name in imports_in(source):
            self._module(name)

    def _module(self, name: str, *, neighbours: bool = False) -> None:
        top = re.split(r"[.:]", name)[0]
        if (key := top + "/" * neighbours) in self._modules or not (top.isidentifier() and may_be_own(top)):
            return
        self._modules.add(key)
        if spec := PathFinder.find_spec(top, self.own_folders):
            for place in map(Path, spec.submodule_search_locations or [spec.origin or ""]):
                sources = list(place.rglob("*.py")) if place.is_dir() else [place]
                if sources:
                    self.import_folders.add(str(place.parent))
                    self.places.add(place.parent if neighbours and place.is_file() else place)
                for source in filter(Path.is_file, sources):
                    self._imports(source.read_text(errors="replace"))


def _objects_of(task: Task) -> Iterator[str]:
    """The names of the task's worlds, other resources and checks."""
    for name, kind in task.resources.items():
        yield from filter(lambda each: ":" in each, [kind, str(task.state[name].get(WORLD))])
    if isinstance(expect := task.expect, dict) and isinstance(checks := expect.get("checks"), list):
        yield from map(str, checks)
