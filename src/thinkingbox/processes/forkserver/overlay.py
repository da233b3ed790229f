"""Gives a trial's processes a view of the application's folder in which what they write is theirs alone.

That is an overlay in a mount namespace. Where there can be none, nothing happens, and `guard/` finds that out itself.
"""

from __future__ import annotations

import contextlib
import ctypes
import functools
import os
import re
from typing import Any

_NEW_MOUNTS, _NEW_USER = 0x20000, 0x10000000
_BIND, _RECURSIVE, _FOLLOW_ONLY = 0x1000, 0x4000, 0x80000
_SOURCE = b"thinkingbox"
_libc = ctypes.CDLL(None, use_errno=True)


@functools.cache
def is_possible() -> bool:
    """Tried in a fork, since Ubuntu lets a process into a namespace in which it is then nobody."""
    if not (pid := os.fork()):
        with contextlib.suppress(OSError):
            _unshare()
            os._exit(0)
        os._exit(1)
    return not os.waitpid(pid, 0)[1]


def enter(root: str | None, layer: str, binds: dict[str, str], peers: list[int]) -> None:
    """Changes under `root`, if any, go to `layer`. Each path in `binds` shows the real one that it maps to.

    The `peers` are the trial's other processes, whose view this one shares.
    """
    cwd = os.getcwd()
    with contextlib.suppress(OSError), contextlib.ExitStack() as then:
        then.callback(os.chdir, cwd)
        if not any(map(_join, peers)):
            _unshare()
        real = {}
        for path, source in binds.items():
            with contextlib.suppress(OSError):
                real[path] = os.open(source, os.O_PATH)
                then.callback(os.close, real[path])
        with contextlib.suppress(OSError):
            if root:
                _cover(root, layer)
        for path, descriptor in real.items():
            if not (os.path.exists(path) and os.path.samefile(path, descriptor)):
                _libc.mount(b"/proc/self/fd/%d" % descriptor, os.fsencode(path), None, _BIND | _RECURSIVE, None)


def _unshare() -> None:
    user, group = os.geteuid(), os.getegid()
    # In a namespace of users, root would lose its rights.
    _call("unshare", _NEW_MOUNTS | (_NEW_USER if user else 0))
    maps = {"setgroups": "deny", "uid_map": f"{user} {user} 1", "gid_map": f"{group} {group} 1"} if user else {}
    for name, text in maps.items():
        with open(f"/proc/self/{name}", "w") as file:
            file.write(text)
    _call("mount", None, b"/", None, _FOLLOW_ONLY | _RECURSIVE, None)


def _join(peer: int) -> bool:
    kinds = [
        each for each in ("user", "mnt") if not os.path.samefile(f"/proc/{peer}/ns/{each}", f"/proc/self/ns/{each}")
    ]
    for kind in kinds:
        with open(f"/proc/{peer}/ns/{kind}", "rb") as namespace:
            _call("setns", namespace.fileno(), 0)
    return bool(kinds)


def _cover(root: str, layer: str) -> None:
    folder = os.fsencode(os.path.join(root, ""))
    with open("/proc/self/mounts", "rb") as mounts:
        for source, written, *_ in map(bytes.split, mounts):
            at = re.sub(rb"\\(\d{3})", lambda found: bytes([int(found[1], 8)]), written) + b"/"
            # A peer has covered it, or it holds a mount or our own folders, which an overlay would hide.
            if (source == _SOURCE and folder.startswith(at)) or (at != folder and at.startswith(folder)):
                return
    if not os.fsencode(os.path.realpath(layer)).startswith(folder):
        for name in ("upper", "work"):
            os.makedirs(os.path.join(layer, name))
        os.chdir(root)
        options = f"lowerdir=.,upperdir={layer}/upper,workdir={layer}/work,volatile"
        # With the second, folders can be renamed. Only root may have it.
        options += ",userxattr" if os.geteuid() else ",redirect_dir=on"
        _call("mount", _SOURCE, folder, b"overlay", 0, os.fsencode(options))


def _call(name: str, *arguments: Any) -> None:
    if getattr(_libc, name)(*arguments):
        raise OSError(ctypes.get_errno(), name)
