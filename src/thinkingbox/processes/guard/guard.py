"""The guard of one process and of all that it starts.

It has a thread of its own, since an agent may hold up the trial's loop while it waits for the app.
"""

import asyncio
import errno
import os
import re
import socket
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from thinkingbox.core.background import BackgroundLoop
from thinkingbox.processes import open_files
from thinkingbox.processes.binding.trial import Database
from thinkingbox.processes.binding.variables import BINDING
from thinkingbox.processes.guard.calls import Call, Refused
from thinkingbox.processes.guard.files import SqliteFiles
from thinkingbox.processes.guard.hosts import Hosts
from thinkingbox.processes.guard.logins import Logins
from thinkingbox.processes.guard.network import Network
from thinkingbox.processes.guard.plain_files import PlainFiles
from thinkingbox.processes.guard.renames import renamed
from thinkingbox.processes.guard.services import Services

_DATABASE_URL = re.compile(r"(?:postg|mysql|maria)[\w+]*://\S+")
_HOST = re.compile(r"[\w.:-]+")
_SHORTAGES = (errno.EMFILE, errno.ENFILE, errno.ENOMEM, errno.EADDRINUSE)


class Guard:
    def __init__(
        self,
        hosts: Hosts,
        *,
        addresses: Mapping[str, str],
        words: Iterable[str],
        chosen: Mapping[str, str],
        cwd: Path,
        sources: Collection[str] = (),
        tables: Collection[str] = (),
        services: Services | None = None,
        plain_files: PlainFiles | None = None,
        on_open: Callable[[str, int], None] | None = None,
    ) -> None:
        """A database whose URL is among the command's `words` or its `chosen` variables is allowed, unless it is one
        of the `sources`. `on_open` is given each path that is about to be opened, and the flags.
        """
        # Each connection in an app's pool takes two of ours.
        open_files.allow_many()
        self.hosts, self.services, self.on_open = hosts, services, on_open
        self.refused: list[str] = []
        """The databases that it tried to reach."""
        self.shortage: OSError | None = None
        """What kept us from looking at a call or passing a connection on, which then failed."""
        self._database = tuple(
            url.removeprefix("sqlite:///") for url in addresses.values() if url.startswith("sqlite:")
        )
        """Most calls are about the trial's own SQLite file and its journals."""
        self._files = self._logins = self.plain_files = None
        if chosen.get(BINDING) != "":
            users = {each.address for each in _databases_in(sources)}
            named = _databases_in([*addresses.values(), *words, *chosen.values()])
            allowed = [each for each in named if each.address not in users]
            hosts.allow([each.host for each in allowed if _HOST.fullmatch(each.host)])
            self.plain_files = plain_files
            self._logins = Logins(allowed, self._refuse)
            self._files = SqliteFiles(list(addresses.values()), sources, tables, cwd, self._refuse)
        self.network = Network(hosts, self._logins, services, _other_ports(addresses.values()), self._note_shortage)
        self._loop = BackgroundLoop("thinkingbox-guard")
        self._channel, self._theirs = socket.socketpair()
        self._listeners: list[int] = []
        self._answering: set[asyncio.Task[None]] = set()

    @property
    def is_undecided(self) -> bool:
        """Whether something may be about to be refused."""
        return bool(self.hosts.undecided or (self._logins and self._logins.undecided))

    @property
    def has_refused(self) -> bool:
        return any(each and each.refused for each in (self, self.hosts, self.services, self.plain_files))

    def lack_of_tls(self) -> str:
        """If that has kept it from its database, what to say after its name."""
        if not (self._logins and (place := self._logins.lacking_tls)):
            return ""
        return (
            f"could not log in at {place} without TLS, which the guard declines. Turn TLS off in its settings, or "
            "end the URL of the world's server with ?sslmode=require."
        )

    async def open(self) -> dict[str, str]:
        """Returns variables for the process."""
        return await self._loop.run(self._open())

    def channel(self) -> int | None:
        """For `system_calls.hand_over`, if there is anything to guard. The caller closes it."""
        return self._theirs.detach() if self._files or not self.hosts.allows_all else None

    def close(self) -> None:
        """Once the process has gone, since its calls would fail from now on."""
        self._loop.finish(self._close())
        self._channel.close()
        self._theirs.close()
        if self.plain_files:
            self.plain_files.close()

    async def _open(self) -> dict[str, str]:
        asyncio.get_running_loop().add_reader(self._channel, self._take_listener)
        return {} if self.hosts.allows_all else self.hosts.variables(await self.network.listen(self.hosts.act_as_proxy))

    async def _close(self) -> None:
        for listener in self._listeners:
            asyncio.get_running_loop().remove_reader(listener)
            os.close(listener)
        await self.network.close()

    def _take_listener(self) -> None:
        (loop := asyncio.get_running_loop()).remove_reader(self._channel)
        pid, self._listeners, _, _ = socket.recv_fds(self._channel, 16, 1)
        if self.services and pid:
            self.services.leader = int(pid)
        for listener in self._listeners:
            os.set_inheritable(listener, False)
            loop.add_reader(listener, self._receive, listener)

    def _receive(self, listener: int) -> None:
        if Call.have_ended(listener):
            asyncio.get_running_loop().remove_reader(listener)
            return
        with suppress(OSError):
            self._answering.add(answering := asyncio.create_task(self._answer(Call(listener))))
            answering.add_done_callback(self._answering.discard)

    async def _answer(self, call: Call) -> None:
        error = 0
        try:
            if not call.is_connect:
                paths = list(call.paths())
                error = 0 if all(self._allows(call, *each) for each in paths) else errno.EACCES
                call.is_made = not error and self._has_renamed(call, paths)
            elif address := await self.network.route(call):
                call.divert(address)
        except Refused as refusal:
            (error,) = refusal.args
        except (OSError, ValueError) as problem:
            # Any other is the kernel's to report, or means that the process is closed to us.
            error = self._note_shortage(problem)
        except asyncio.CancelledError:
            error = errno.ECONNREFUSED
            raise
        finally:
            call.answer(error)

    def _note_shortage(self, problem: Exception) -> int:
        """Its number, if it is one."""
        if not (isinstance(problem, OSError) and problem.errno in _SHORTAGES):
            return 0
        self.shortage = problem
        return problem.errno

    def _allows(self, call: Call, path: str, flags: int) -> bool:
        if self.on_open:
            self.on_open(path, flags)
        if path.startswith(self._database):
            return True
        path = call.resolved(path, flags) if self.plain_files else path
        if flags & os.O_RDWR and self._files and not self._files.allows(path):
            return False
        return not self.plain_files or self.plain_files.allows(path, flags, call.view)

    def _has_renamed(self, call: Call, named: list[tuple[str, int]]) -> bool:
        if not (self.plain_files and call.is_rename_among_mounts()):
            return False
        paths = [call.resolved(*each) for each in named]
        return any(map(self.plain_files.is_mounted, paths)) and renamed(call.view, *paths)

    def _refuse(self, what: str) -> None:
        if what not in self.refused:
            self.refused.append(what)


def _databases_in(texts: Iterable[str]) -> Iterator[Database]:
    for url in (each for text in texts for each in _DATABASE_URL.findall(text)):
        with suppress(ValueError):
            yield Database.at(url)


def _other_ports(addresses: Iterable[str]) -> Iterator[int]:
    for url in addresses:
        with suppress(ValueError):
            if not _DATABASE_URL.search(url) and (port := urlsplit(url).port):
                yield port
