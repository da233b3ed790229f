"""A task's apps and hooks as one resource. It has no tables: what an app does shows in the other resources'."""

import asyncio
import inspect
import os
import re
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from types import SimpleNamespace
from typing import Any, cast

from thinkingbox.core.background import Overdue, apart, together
from thinkingbox.core.errors import Fault, InputError, ThinkingBoxError
from thinkingbox.core.locate import find, folders_of
from thinkingbox.core.task import Task
from thinkingbox.diff.delta import Delta
from thinkingbox.net.masking import protect_environment
from thinkingbox.processes.trial_command import Commands, TrialCommand, lasting
from thinkingbox.resources.app.app import AppSettings, Entry, is_route
from thinkingbox.resources.app.ports import reserved_port
from thinkingbox.resources.app.probes import answers, listening_host
from thinkingbox.resources.app.process import TrialProcess
from thinkingbox.resources.app.temp_folder import TempFolder
from thinkingbox.resources.base import Activity, Instance, Resource, Setting
from thinkingbox.resources.instances import Instances

_SERVICE_URL = re.compile(r"(rediss?|valkeys?|(py)?amqps?|sqs|nats|kafka|(py)?memcached?|mongodb)(\+\w+)?://")
_SERVICE_HOST = re.compile(r"(\w+_)?(REDIS|VALKEY|RABBITMQ|AMQP|MEMCACHED|MONGO(DB)?)_HOST")


class Apps(Resource):
    needs_addresses = True

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._own = Commands()
        self._source = lasting.get() or self._own
        self._commands: dict[str, TrialCommand] = {}
        self._first_starts: dict[bytes, Delta] = {}

    async def prepare(self, tasks: Sequence[Task]) -> None:
        for task in tasks:
            try:
                entry = Entry.parse(task.state[self.name])
                checks = [check for app in entry.apps for check in (app.ready, app.idle) if check]
                for hook in filter(None, [entry.setup, entry.teardown, *(c for c in checks if not is_route(c))]):
                    find(hook, folders_of(task))
                for app in entry.apps:
                    self._command(app, task)
            except ThinkingBoxError as error:
                raise InputError(f"{task.uid}: {error}") from None

    @asynccontextmanager
    async def open(self, task: Task) -> AsyncIterator[Instance]:
        entry = Entry.parse(task.state[self.name])
        async with AsyncExitStack() as closing:
            yield _Running(entry, [self._command(app, task) for app in entry.apps], closing, self._first_starts)

    async def close(self) -> None:
        await self._own.close()

    def _command(self, app: AppSettings, task: Task) -> TrialCommand:
        cwd = app.folder(task)
        if (key := repr([app, cwd])) not in self._commands:
            if not cwd.is_dir():
                raise InputError(f"the {_called(app)} is to run in {cwd}, which is no folder. Check its `cwd`.")
            # Django's and Flask's reloaders would poll every source file, and start the app a second time.
            command = app.command + ["--noreload"] * ("runserver" in app.command and "--noreload" not in app.command)
            made = self._source.get(
                command,
                name=f"the {_called(app)}",
                env={"PYTHONUNBUFFERED": "1", "FLASK_RUN_RELOAD": "false", **app.env},
                cwd=cwd,
                is_app=True,
                warm=app.warm,
            )
            protect_environment(made.dotenv)
            _refuse_shared_services(app, {**made.dotenv, **os.environ})
            self._commands[key] = made
        return self._commands[key]


class _Running(Instance):
    unforkable = "it has an app or its hooks, whose memory and work in progress can be neither copied nor replayed"

    def __init__(
        self, entry: Entry, commands: Sequence[TrialCommand], closing: AsyncExitStack, first_starts: dict[bytes, Delta]
    ) -> None:
        self._entry, self._commands, self._closing = entry, commands, closing
        self._first_starts = first_starts
        self._ports = {app.name: closing.enter_context(reserved_port()) for app in entry.apps}
        self._hosts = {app.name: "127.0.0.1" for app in entry.apps if app.is_server}
        """Of the servers. Those that were only found to listen on PORT come last."""
        self._running: list[tuple[AppSettings, TrialProcess]] = []
        self._extra: dict[str, str] = {}

    async def join(self, trial: Setting) -> None:
        await super().join(trial)
        self._trial, entry = cast(Instances, trial), self._entry
        self._others = await trial.addresses() | ({"model_url": trial.relay.url} if trial.relay else {})
        trial.is_shared |= bool(entry.apps)
        trial.hosts = entry.hosts
        trial.urls += [f"http://localhost:{port}" for port in self._ports.values()]
        if entry.setup or entry.teardown:
            # It lasts while something holds it.
            self._closing.callback(lambda held: held.remove(), TempFolder.of(trial.session_id))
        async with self._trial.starting("The app", is_first=True, usual=self._first_starts):
            if entry.setup:
                more = await self._call(entry.setup)
                self._extra = {str(k): str(v) for k, v in more.items()} if isinstance(more, Mapping) else {}
            if entry.teardown:
                self._closing.push_async_callback(self._call, entry.teardown)
            self._closing.push_async_callback(self.halt)
            # In turn, as a worker may need the server.
            for app, command in zip(entry.apps, self._commands, strict=True):
                await self._launch(app, command)

    @property
    def addresses(self) -> Mapping[str, str]:  # type: ignore[override]
        found: dict[str, str] = {}
        for name, host in self._hosts.items():
            url = f"http://{host}:{self._ports[name]}"
            found = {"app_url": url, **found, f"{name}_url": url}
        return found | self._extra

    async def _launch(self, app: AppSettings, command: TrialCommand) -> None:
        port = self._ports[app.name]

        async def is_ready() -> bool | str:
            if app.is_server:
                if not (host := await listening_host(port)):
                    return f"nothing listens on its port, {port}. Give it {{port}}, or have it read PORT"
                self._hosts[app.name] = host
            return not app.ready or await self._holds(app, app.ready)

        process = TrialProcess(command, self._trial, app.name)
        self._running.append((app, process))
        await process.start({**self._others, **self.addresses, "port": str(port)}, is_ready)
        if not app.is_server and (host := await listening_host(port)):
            self._hosts[app.name] = host

    async def activity(self) -> Activity:
        found = Activity.NONE
        for app, process in self._running:
            now = await process.activity()
            if not self._hosts and await listening_host(self._ports[app.name]):
                problem = f"The {_called(app)} began to listen after the trial had begun, so the agent had no app_url."
                raise Fault("test", f'{problem} To have it waited for, give it env={{"PORT": "{{port}}"}}.')
            if app.idle:
                now = Activity.NONE if await self._holds(app, app.idle) is True else Activity.WORKING
            found = max(found, now)
        return found

    @property
    def knows_when_idle(self) -> bool:  # type: ignore[override]
        return bool(self._running) and all(app.idle for app, _ in self._running)

    async def halt(self) -> None:
        running, self._running = self._running, []
        await together(process.stop() for _, process in running)

    async def _holds(self, app: AppSettings, check: str) -> bool | str:
        """True, or why not."""
        if is_route(check):
            return await answers(f"http://{self._hosts[app.name]}:{self._ports[app.name]}", check)
        with suppress(_NotThere):
            return bool(await self._call(check)) or f"{check} returned False"
        return f"{check} could not connect"

    async def _call(self, hook: str) -> Any:
        function, seconds = find(hook, folders_of(self._trial.task)), self._trial.limits.app_seconds
        folder = TempFolder.of(self._trial.session_id)
        addresses = {**self._others, **self.addresses, "temp_path": str(folder.path)}
        given = SimpleNamespace(conversation_id=self._trial.session_id, **addresses)
        try:
            result = await apart(lambda: function(given), seconds)
            return await asyncio.wait_for(result, seconds) if inspect.isawaitable(result) else result
        except (Overdue, TimeoutError):
            raise Fault("test", f"{hook} did not return within {seconds:g} seconds (limits.app_seconds).") from None
        except (Exception, SystemExit) as error:
            kind = _NotThere if isinstance(error, OSError) else Fault
            raise kind("test", f"{hook} raised {type(error).__name__}: {error}", retryable=False) from error


class _NotThere(Fault):
    """For a check that is asked again, as a refused connection is no more than a no."""


def _refuse_shared_services(app: AppSettings, variables: Mapping[str, str]) -> None:
    """A trial's job would reach the user's own workers, and its cached rows the next trial."""
    shared = [
        name
        for name, value in variables.items()
        if name not in app.env and (_SERVICE_URL.match(value) or (value and _SERVICE_HOST.fullmatch(name)))
    ]
    if shared:
        raise InputError(
            f"the {_called(app)} would get {', '.join(shared)} from the environment or a .env file, so trials would "
            "share that service with each other and with your own workers. Give each in the app's `env`: an address "
            'that a `setup` hook makes for the trial, "" if the app needs none, or the same value if that is safe.'
        )


def _called(app: AppSettings) -> str:
    return app.name if app.name.startswith("app") else f"app {app.name}"
