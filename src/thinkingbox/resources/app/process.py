"""A process that lasts as long as its trial: an app, or an agent that imports one."""

import asyncio
import os
import time
from collections.abc import Awaitable, Callable, Mapping

from thinkingbox.core.errors import Fault
from thinkingbox.core.wording import warn_once
from thinkingbox.processes.activity import is_working
from thinkingbox.processes.child import Child, describe_exit
from thinkingbox.processes.guard.guard import Guard
from thinkingbox.processes.guard.plain_files import WRITABLE
from thinkingbox.processes.trial_command import TrialCommand
from thinkingbox.resources.app.temp_folder import TempFolder
from thinkingbox.resources.base import Activity, Setting
from thinkingbox.resources.settling import rest

_START_REST_SECONDS = 0.1


class TrialProcess:
    child: Child

    def __init__(self, command: TrialCommand, trial: Setting, name: str, *, talks: bool = False) -> None:
        """One that `talks` keeps its standard output for us, and logs to stderr alone."""
        self._command, self._trial, self._name, self._talks = command, trial, name, talks
        self._is_running = False
        worlds = (each.schema for each in trial.by_name.values() if "database_url" in each.addresses)
        self._tables = list(next(worlds, ()))
        self._guard: Guard | None = None
        self._folder: TempFolder | None = None
        self._refusal = ""
        trial.on_started.append(self._note_start)
        trial.on_settled.append(self._check_ungraded)

    async def start(self, addresses: Mapping[str, str], is_ready: Callable[[], Awaitable[bool | str]]) -> None:
        """Returns once it is ready and has come to rest. `is_ready` gives True, or why not."""
        command, self._url = self._command, addresses.get("database_url", "")
        is_mistaken = False
        async with command.starting():
            while True:
                was_warm = command.is_warm
                await self._spawn(addresses)
                problem = await self._problem(is_ready)
                if self._was_refused():
                    await command.go_cold("imports that are done ahead are not guarded")
                # If it has made the world's tables in what was taken for a cache, it starts again with that bound.
                # Not twice running, since the file may have a new name each time.
                is_mistaken = not is_mistaken and bool(self._new_database_files())
                if not (problem or is_mistaken):
                    break
                await self.stop()
                if is_mistaken:
                    continue
                self._check()
                if not was_warm:
                    said = self.child.stderr_tail() or "It printed nothing."
                    problem = f"{command.name.capitalize()} did not start: {problem}.\n{said}"
                    raise Fault("test", problem, retryable=command.has_started, fatal=not command.has_started)
                await command.go_cold(f"when it was forked, {problem}")
            if self._guard and self._guard.plain_files:
                command.starts_in_turn |= self._guard.plain_files.remove_pid_files(self.child.pid)
        self._check()

    async def _spawn(self, addresses: Mapping[str, str]) -> None:
        command, trial = self._command, self._trial
        self._folder = TempFolder.of(trial.session_id)
        addresses = {**addresses, "temp_path": str(self._folder.path)}
        self._copies = trial.copies() | dict.fromkeys(sorted(command.database_files), self._url)
        self._guard = command.guard(
            addresses, self._copies, trial.hosts, self._tables, folders=trial.folders, urls=self._urls, pids=trial.pids
        )
        self.child = await command.spawn(addresses, self._copies, logs_only=not self._talks, guard=self._guard)
        self._is_running, trial.processes[self._name] = True, self.child

    def _urls(self) -> list[str]:
        relay = self._trial.relay
        return [*self._trial.urls, *([relay.url] if relay else [])]

    def _was_refused(self) -> bool:
        return bool(self._guard and self._guard.has_refused)

    def _new_database_files(self) -> set[str]:
        found = self._folder.databases(self._tables) - self._copies.keys() if self._folder and self._url else set()
        self._command.database_files |= found
        return found

    async def _problem(self, is_ready: Callable[[], Awaitable[bool | str]]) -> str | None:
        seconds = self._trial.limits.app_seconds
        deadline, pause = time.monotonic() + seconds, 0.01
        while not self.child.exited.done():
            if (answer := await is_ready()) is True:
                # Of a worker, only its having stopped to wait shows that it has got through its imports.
                if not await rest(self._use_of_processor, _START_REST_SECONDS, self._trial.limits):
                    return None
            elif time.monotonic() > deadline or self._was_refused():
                return f"after {seconds:g} seconds (limits.app_seconds), {answer}"
            await asyncio.wait([self.child.exited], timeout=(pause := min(1.2 * pause, 0.25)))
        return f"it {describe_exit(self.child.exited.result())}"

    async def _use_of_processor(self) -> Activity:
        if self.child.exited.done():
            return Activity.NONE
        return Activity.WORKING if is_working(self.child.pid) else Activity.WAITING

    def _check(self) -> None:
        """What it would have done with an answer is not known, so there can be no verdict."""
        assert self._guard
        name, guard = self._command.name.capitalize(), self._guard
        if refusal := self._folder.refusal() if self._folder else self._refusal:
            raise Fault("test", f"{name} was refused a database. {refusal}", retryable=False)
        if guard.shortage:
            raise Fault("harness", f"{name} could not be guarded ({guard.shortage}). Lower the concurrency.")
        if guard.refused:
            raise Fault(
                "test",
                f"{name} tried to reach {guard.refused[0]}, which is not the trial's, and was refused. In its command "
                "or `env`, give it {database_url} or {database_path}, or for a cache a file in {temp_path}. To reach "
                "the real one, set TB_BINDING= in `env`.",
                retryable=False,
            )
        if guard.services and (refused := guard.services.refused):
            raise Fault(
                "test",
                f"{name} tried to reach the server at {', '.join(refused)}, which is not the trial's, and was refused. "
                'Start one for each trial, as in App("redis-server --port {port}", name="redis"), and give the app '
                f"{{redis_port}} in its `env`. To share the real one between trials, pass hosts={refused}.",
                retryable=False,
            )
        if guard.plain_files and (refused := guard.plain_files.refused):
            raise Fault(
                "test",
                f"{name} tried to write or delete {refused[0]}, which is not the trial's, and was refused. "
                f"{_where_to_write(refused[0])}",
                retryable=False,
            )
        if problem := guard.lack_of_tls():
            raise Fault("test", f"{name} {problem}", retryable=False)
        if refused := guard.hosts.refused:
            raise Fault(
                "test",
                f"{name} tried to reach {', '.join(refused)}, and was refused. Point it at "
                "{http_url} in a World(http=...), or turn that feature off in its `env`. To call it for real, pass "
                f"hosts={list(refused)}.",
                retryable=False,
            )

    def _note_start(self) -> None:
        if self._is_running and self._guard and self._guard.plain_files:
            self._guard.plain_files.note_start(f"/proc/{self.child.pid}/root")

    def _check_ungraded(self) -> None:
        files = self._guard.plain_files if self._is_running and self._guard else None
        if files and (path := files.changed(f"/proc/{self.child.pid}/root")):
            problem = f"{self._command.name.capitalize()} changed {path}, which nothing grades."
            raise Fault("test", f"{problem} {_where_to_write(path)}", retryable=False)
        if files and (left := files.new.left()):
            self._command.shared_folder = self._command.shared_folder or os.path.dirname(left[0])
            warn_once(
                f"{self._command.name.capitalize()} keeps files in {self._command.shared_folder}, "
                "which nothing grades and which trials that run at once can read. Give it a place in {temp_path}."
            )

    async def activity(self) -> Activity:
        if not self._guard:
            return Activity.NONE
        self._check()
        if not self._is_running:
            return Activity.NONE
        self._check_side_files()
        if not (found := await self._use_of_processor()):
            ending = describe_exit(await self.stop())
            problem = f"{self._command.name.capitalize()} {ending} during the trial. It must run until it is stopped."
            raise Fault("tool_server", f"{problem}\n{self.child.stderr_tail()}".strip())
        return Activity.WORKING if self._guard.is_undecided else found

    def _check_side_files(self) -> None:
        is_sqlite = self._url.startswith("sqlite:") and self._tables
        empty = self._folder.left_empty() if self._folder and is_sqlite else set()
        if path := min(self._new_database_files() or empty, default=None):
            problem = f"{self._command.name.capitalize()} used {path}, which was taken for a cache, as its database."
            raise Fault("test", f"{problem} Give it {{database_path}}, or make that file with the world's tables.")

    async def stop(self) -> int:
        is_running, self._is_running = self._is_running, False
        try:
            return await self.child.stop(grace=0) if is_running else 0
        finally:
            if self._guard:
                self._guard.close()
            if self._folder:
                self._refusal, self._folder = self._folder.refusal(), None


def _where_to_write(path: str) -> str:
    return (
        "In its command or `env`, give it a place in {temp_path}, or to have it graded, in the {files_path} of a "
        f"World(files=...). To let trials write there for real, set the variable {WRITABLE}={os.path.dirname(path)}."
    )
