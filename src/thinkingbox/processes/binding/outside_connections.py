"""An application's TCP connections go only to this machine and to the hosts that its trial allows.

Unlike `guard/`, this needs nothing of the kernel, and knows each host by name. It tells the guard's proxy that name.
"""

from __future__ import annotations

import contextlib
import functools
import os
import sys
from typing import Any

from .signals import held_back
from .variables import OUTSIDE

_names: dict[str, str] = {}
"""For each address that has been looked up, the name that led to it."""


def is_allowed(host: str, allowed: list[str]) -> bool:
    """As in NO_PROXY, a name covers its subdomains."""
    # Here, because every bound process imports this module.
    import ipaddress

    name = host.lower().rstrip(".")
    with contextlib.suppress(ValueError):
        address = ipaddress.ip_address(name)
        address = getattr(address, "ipv4_mapped", None) or address
        return address.is_loopback or address.is_unspecified or name in allowed
    is_listed = any(f".{name}".endswith(f".{each}") for each in ("localhost", *allowed))
    return is_listed or name in ("", os.uname().nodename.lower())


def patch(module: Any) -> None:
    (_patch_sockets if module.__name__ == "socket" else _patch_uvloop)(module)


def _patch_sockets(socket: Any) -> None:
    look_up, look_up_one = socket.getaddrinfo, socket.gethostbyname

    @functools.wraps(look_up)
    def getaddrinfo(host: Any, port: Any, family: int = 0, type: int = 0, *args: Any, **options: Any) -> Any:
        # Before the lookup, so that a machine with no network reports the attempt too.
        if port and type == socket.SOCK_STREAM:
            _check(host, port)
        found = look_up(host, port, family, type, *args, **options)
        _names.update({each[4][0]: _text(host) for each in found})
        return found

    @functools.wraps(look_up_one)
    def gethostbyname(host: Any) -> Any:
        _names[found := look_up_one(host)] = _text(host)
        return found

    def checked(original: Any) -> Any:
        def connect(self: Any, address: Any) -> Any:
            is_tcp = self.family in (socket.AF_INET, socket.AF_INET6) and self.type == socket.SOCK_STREAM
            if is_tcp and isinstance(address, tuple):
                _check(*address[:2])
            with held_back():
                return original(self, address)

        return connect

    socket.getaddrinfo, socket.gethostbyname = getaddrinfo, gethostbyname
    for name in ("connect", "connect_ex"):
        setattr(socket.socket, name, checked(getattr(socket.socket, name)))


def _patch_uvloop(uvloop: Any) -> None:
    """It looks names up and connects without Python's `socket`."""
    look_up, connect = uvloop.Loop.getaddrinfo, uvloop.Loop.create_connection

    async def getaddrinfo(self: Any, host: Any, port: Any, **options: Any) -> Any:
        if port and options.get("type") == sys.modules["socket"].SOCK_STREAM:
            _check(host, port)
        found = await look_up(self, host, port, **options)
        _names.update({each[4][0]: _text(host) for each in found})
        return found

    async def create_connection(self: Any, factory: Any, host: Any = None, port: Any = None, **options: Any) -> Any:
        _check(host, port)
        return await connect(self, factory, host, port, **options)

    uvloop.Loop.getaddrinfo, uvloop.Loop.create_connection = getaddrinfo, create_connection


def _text(host: Any) -> str:
    return os.fsdecode(host or "")


def _check(host: Any, port: Any) -> None:
    if is_allowed(host := _text(host), []) or not (setting := os.environ.get(OUTSIDE)):
        return
    proxy, *allowed = setting.split(",")
    name = host if is_allowed(host, allowed) else _names.get(host, host)
    may_pass = is_allowed(name, allowed)
    # On the web's ports, a connection names its own host to the guard.
    if may_pass and port in (80, 443):
        return
    # While a fork server imports, there is no trial to tell.
    with contextlib.suppress(OSError, ValueError), sys.modules["socket"].socket() as line:
        line.connect(("127.0.0.1", int(proxy)))
        target = f"[{name}]:{port}" if ":" in name else f"{name}:{port}"
        line.sendall(f"{'ALLOWED' if may_pass else 'CONNECT'} {target} HTTP/1.1\r\n\r\n".encode())
        line.recv(1)
    if not may_pass:
        raise ConnectionRefusedError(f"A trial may not connect to {name}. To allow that, add it to `hosts`.")
