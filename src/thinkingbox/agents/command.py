"""A command as the agent: a process for each turn, with one line of JSON as its input and its reply as its output.

Its environment leads to the trial's database, or to none, and never to the user's own.
"""

import asyncio
import copy
import os
import shutil
from collections.abc import Collection, Mapping
from pathlib import Path

from thinkingbox.agents.driver import LONGEST_REPLY, bad_reply, crashed
from thinkingbox.agents.turn import Turn, as_json
from thinkingbox.core import jsonio
from thinkingbox.core.background import together
from thinkingbox.core.errors import Fault, NotFoundError
from thinkingbox.models.outside import CommandSettings
from thinkingbox.processes.child import Child, describe_exit
from thinkingbox.processes.database_variables import NOWHERE, DatabaseVariables
from thinkingbox.processes.launcher import Launcher


class CommandDriver:
    def __init__(
        self, settings: CommandSettings, secrets: Collection[str], linger: float, sources: tuple[str, ...] = ()
    ) -> None:
        """Variables that hold one of `secrets`, or the address of one of the `sources`, are withheld.

        Processes that the agent leaves behind may go on for `linger` seconds, if they have a database to write to.
        """
        self._linger = linger
        if shutil.which(settings.command[0]) is None:
            raise NotFoundError(f"{settings.name}: there is no program {settings.command[0]} that can be run.")
        folders = [Path(), *(Path(word).parent for word in settings.command[1:] if os.path.isfile(word))]
        self._variables = DatabaseVariables(folders, sources)
        self._env = {
            name: value
            for name, value in os.environ.items()
            if name not in self._variables.inherited and value.strip() not in secrets
            if not name.startswith(("THINKINGBOX_", "PYTEST_CURRENT_TEST"))
        } | self._variables.dead_ends()
        self._settings, self._secrets, self._name, self._cwd = settings, secrets, settings.name, os.getcwd()
        self._launchers: dict[tuple[str, ...], Launcher] = {}
        self._others: dict[tuple[str, ...], CommandDriver] = {}
        self._copies: Mapping[str, str] = {}
        self._has_started = False

    def kept_from(self, sources: tuple[str, ...]) -> "CommandDriver":
        """The same agent, for worlds that start from these databases of the user's."""
        if sources and sources not in self._others:
            self._others[sources] = CommandDriver(self._settings, self._secrets, self._linger, sources)
        return self._others[sources] if sources else self

    def with_copies(self, copies: Mapping[str, str]) -> "CommandDriver":
        """For one trial that has several databases."""
        own = copy.copy(self)
        own._copies = copies
        return own

    async def _spawn(self, database_url: str | None) -> Child:
        own = self._variables.leading_to(database_url, self._copies) if database_url else {}
        own = {name: value for name, value in own.items() if not name.startswith("THINKINGBOX_")}
        if (names := tuple(own)) not in self._launchers:
            env = self._env | dict.fromkeys(names, NOWHERE)
            self._launchers[names] = Launcher(
                self._settings.command, name="the agent", env=env, cwd=self._cwd, own=names
            )
        return await self._launchers[names].spawn(env=own, linger=self._linger if database_url else 0)

    async def answer(self, turn: Turn) -> str:
        child = await self._spawn(turn.database_url)
        sending = asyncio.ensure_future(child.send_last(jsonio.dumps(as_json(turn)) + b"\n"))
        try:
            output = bytearray()
            while chunk := await child.stdout.read(1 << 16):
                output += chunk
                if len(output) > LONGEST_REPLY:
                    raise bad_reply(f"The agent printed over {LONGEST_REPLY >> 20} MB. Its log belongs on stderr.")
            status, was_read = await asyncio.shield(child.exited), await sending
        finally:
            sending.cancel()
            await child.stop(grace=0)
        self._has_started |= was_read
        if status == 0:
            return output.decode(errors="replace").strip()
        ending = f"{describe_exit(status)}.\n{child.stderr_tail()}".rstrip()
        if status == os.EX_TEMPFAIL:
            raise Fault("provider", f"The agent is unavailable: it {ending}")
        if not was_read:
            problem = f"{self._name} did not start: before reading its input, it {ending}"
            raise Fault("provider", problem, fatal=not self._has_started)
        raise crashed(f"The agent {ending}")

    async def close(self) -> None:
        await together(each.close() for each in self._launchers.values())
        await together(each.close() for each in self._others.values())
