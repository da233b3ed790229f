"""Where each of a program's connections goes: straight on, or through a listener of ours that looks at its start."""

import asyncio
import errno
import functools
import ipaddress
import os
import re
import secrets
import socket
import struct
import sys
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress

from thinkingbox.processes.guard.calls import Call, Refused
from thinkingbox.processes.guard.hosts import WEB_PORTS, Hosts
from thinkingbox.processes.guard.logins import Logins, Place
from thinkingbox.processes.guard.services import Services, listeners
from thinkingbox.processes.guard.streams import Stream

Handler = Callable[[Stream], Awaitable[None]]

_DATABASE_SOCKET = re.compile(r"/.*(\.s\.PGSQL\.\d+|mysql|mariadb)[^/]*")
"""No other is diverted, since descriptors may be sent through it."""
_DNS = 53


class Network:
    def __init__(
        self,
        hosts: Hosts,
        logins: Logins | None,
        services: Services | None,
        own_ports: Iterable[int],
        on_error: Callable[[Exception], object],
    ) -> None:
        """`own_ports` are those of the trial's other services on this machine."""
        self._hosts, self._logins, self._own_ports = hosts, logins, set(own_ports)
        self._services, self._on_error = services, on_error
        self._diverted: dict[bytes, bytes] = {}
        self._servers: list[asyncio.Server] = []
        self._attending: set[asyncio.Task[None]] = set()
        self.has_left_the_database = False

    async def listen(self, handle: Handler, place: str = "127.0.0.1") -> int:
        """On a port of that host, or else under that abstract name."""

        async def attend(client: Stream) -> None:
            try:
                await handle(client)
            except (OSError, ValueError, EOFError) as problem:
                self._on_error(problem)

        def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            # asyncio would let go of the task once the client had gone.
            self._attending.add(task := asyncio.create_task(attend(Stream(reader, writer))))
            task.add_done_callback(self._attending.discard)
            task.add_done_callback(lambda _: writer.close())

        if place.startswith("\0"):
            self._servers.append(await asyncio.start_unix_server(serve, place, backlog=socket.SOMAXCONN))
            return 0
        self._servers.append(await asyncio.start_server(serve, place, 0, backlog=socket.SOMAXCONN))
        self._own_ports.add(port := self._servers[-1].sockets[0].getsockname()[1])
        return int(port)

    async def close(self) -> None:
        for server in self._servers:
            server.close()
        while others := asyncio.all_tasks() - {asyncio.current_task()}:
            for task in others:
                task.cancel()
            await asyncio.wait(others)
        # For the connections that were closed to let go of their sockets.
        await asyncio.sleep(0)

    async def route(self, call: Call) -> bytes | None:
        """The `sockaddr` to use in place of its own. It stays good, as the program may use its memory again."""
        address = call.address()
        family = int.from_bytes(address[:2], sys.byteorder)
        if family == socket.AF_UNIX:
            name = os.fsdecode(address[2:].partition(b"\0")[0])
            return await self._route_by_path(address, call.located(name)) if name else None
        if family not in (socket.AF_INET, socket.AF_INET6):
            return None
        given = ipaddress.ip_address(address[4:8] if family == socket.AF_INET else address[8:24])
        host = getattr(given, "ipv4_mapped", None) or given
        if not (handle := await self._handler(str(host), int.from_bytes(address[2:4]))):
            return None
        if address not in self._diverted:
            port = (await self.listen(handle, "127.0.0.1" if host.version == 4 else "::1")).to_bytes(2)
            loopback = "127.0.0.1" if family == socket.AF_INET else "::1" if host.version == 6 else "::ffff:127.0.0.1"
            flow = bytes(4 * (family == socket.AF_INET6))
            self._diverted[address] = address[:2] + port + flow + socket.inet_pton(family, loopback)
        return self._diverted[address]

    async def _handler(self, host: str, port: int) -> Handler | None:
        logins, is_local = self._logins, _is_local(host)
        if port == _DNS or (is_local and port in self._own_ports):
            return None
        is_own = bool(logins and port in logins.ports)
        self.has_left_the_database |= not is_own
        if is_local:
            is_watched = _is_listening(host, port)
        elif name := await self._hosts.name_of(host):
            host, is_watched = name, is_own
        elif self._hosts.allows_all:
            is_watched, is_own = port not in WEB_PORTS, False
        else:
            return functools.partial(self._hosts.pass_if_allowed, host, port)
        if not (logins and is_watched) or f"{host}:{port}" in logins.others:
            return None

        def admits() -> bool:
            return not (is_local and self._services) or self._services.allows_port(port)

        async def log_in(client: Stream) -> None:
            server = Stream(*await asyncio.open_connection(host, port))
            await logins.pass_on(client, server, Place(f"{host}:{port}", is_own, is_local, admits))

        return log_in

    async def _route_by_path(self, address: bytes, path: str) -> bytes | None:
        if not ((logins := self._logins) and os.path.exists(path)):
            return None
        if not _DATABASE_SOCKET.fullmatch(path):
            if self._services and not self._services.allows_socket(path):
                raise Refused(errno.ECONNREFUSED)
            return None

        async def log_in(client: Stream) -> None:
            # Any user may connect to an abstract name, and the server would take them for us.
            credentials = client.writer.get_extra_info("socket").getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
            if struct.unpack("iII", credentials)[1] == os.geteuid():
                server = Stream(*await asyncio.open_unix_connection(path))
                await logins.pass_on(client, server, Place(path, bool(logins.ports), is_local=True))

        if address not in self._diverted:
            # The call's length cannot be changed.
            await self.listen(log_in, name := f"\0{secrets.token_hex(64)}"[: len(address) - 2])
            self._diverted[address] = address[:2] + name.encode()
        return self._diverted[address]


def _is_local(host: str) -> bool:
    if (address := ipaddress.ip_address(host)).is_loopback or address.is_unspecified:
        return True
    with suppress(OSError), _socket_for(host, socket.SOCK_DGRAM) as probe:
        # It sends nothing, and only looks the route up.
        probe.connect((host, 9))
        return bool(probe.getsockname()[0] == host)
    return False


def _is_listening(host: str, port: int) -> bool:
    """If not, the program must be refused as usual, so that it tries again or tries another address."""
    try:
        with _socket_for(host, socket.SOCK_STREAM) as probe:
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            probe.bind((host, port))
    except OSError as error:
        # Only root may try a low port.
        return bool(listeners(port)) if error.errno == errno.EACCES else error.errno == errno.EADDRINUSE
    return False


def _socket_for(host: str, kind: int) -> socket.socket:
    return socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET, kind)
