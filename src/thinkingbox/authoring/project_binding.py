"""The world and the app that suit a project, found by trying each guess on private databases."""

import asyncio
import logging
from collections.abc import Iterator
from contextlib import AsyncExitStack
from dataclasses import dataclass
from typing import Any

from thinkingbox.authoring.frameworks import Project
from thinkingbox.core.errors import InputError, ThinkingBoxError
from thinkingbox.core.task import Task
from thinkingbox.resources.app.app import App, with_app
from thinkingbox.resources.app.probes import answers
from thinkingbox.resources.kinds import Resources
from thinkingbox.resources.sql.engines import ENGINES
from thinkingbox.resources.sql.folders import Folder
from thinkingbox.resources.sql.migrate.commands import Migrate, steps_of
from thinkingbox.resources.sql.migrate.running import run
from thinkingbox.resources.sql.world import World
from thinkingbox.worlds.world import world_task

log = logging.getLogger(__name__)

_READY = ("/health", "/healthz", "/health/", "/api/health", "/ping", "/", "/docs", "/admin/login/")


@dataclass(frozen=True)
class Binding:
    world: World
    commands: list[str]
    options: dict[str, Any]
    """The world's others."""
    server: str | None = None
    ready: str | None = None
    harmless: str | None = None
    """A path that the stand-in agent can ask for, changing nothing."""


def binding_for(project: Project) -> Binding:
    problems: list[ThinkingBoxError] = []
    for options in _world_options(project):
        for commands in ([project.migrate, *project.seeds], [project.migrate]):
            world = World("db", migrate=Migrate(*commands, cwd=project.folder, env=project.env), **options)
            try:
                world.image()
            except InputError as error:
                if not any(seed in str(error) for seed in commands[1:]):
                    problems.append(error)
                    break
                log.warning("The world has no rows from `%s`, which failed.", *project.seeds)
            else:
                return Binding(world, commands, options, *_server(project, world))
    raise InputError(
        f"This {project.framework} project's database could not be built, so nothing was written. Run tb init where "
        f"`{project.migrate}` works: with the project's packages and variables.\n{problems[0]}"
    )


def _world_options(project: Project) -> Iterator[dict[str, Any]]:
    """Its mail and uploads stay in the trial."""
    [probe] = steps_of(Migrate(project.probe, env=project.env), project.folder)
    scratch = Folder()
    said = run(probe, f"sqlite:///{scratch.path / 'probe.db'}")
    scratch.remove()
    if (certain := said.engine or project.configured_engine) and certain not in ENGINES:
        raise InputError(f"This project's database is {certain}. Worlds run on {', '.join(ENGINES)}.")
    options: dict[str, Any] = {"timezone": said.timezone, "mail": True, "files": project.framework == "Django"}
    for engine in [certain] if certain else dict.fromkeys([project.installed_engine or "sqlite", "sqlite"]):
        server = {engine: "private"} if ENGINES[engine].is_a_server else {}
        yield server | {name: value for name, value in options.items() if value}


def _server(project: Project, world: World) -> tuple[str | None, ...]:
    problems = []
    for command in project.servers:
        task = with_app(world_task(world, ""), App(command, cwd=project.folder, env=project.env), None, None)
        try:
            return command, *asyncio.run(_paths(task))
        except ThinkingBoxError as error:
            problems.append(f"`{command}` did not work. {str(error).removeprefix(f'{task.uid}: ')}")
    log.warning("The tests start no app. Add a tb.App if your agent needs one. %s", "".join(problems[:1]))
    return ()


async def _paths(task: Task) -> tuple[str | None, str | None]:
    """One that succeeds, and one to ask anyway. They are asked in every trial, so asking must change nothing."""
    async with AsyncExitStack() as opened:
        opened.push_async_callback((resources := Resources()).close)
        await resources.prepare([task])
        trial = await opened.enter_async_context(resources.open(task))
        origin = (await trial.addresses())["app_url"]
        ready = await anext((path for path in _READY if await answers(origin, path) is True), None)
        return (None, None) if (await trial.changes())[0] else (ready, ready or "/")
