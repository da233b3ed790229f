"""Has the kernel hold up a child's `connect` and `open` calls until `guard/` has seen them: see seccomp_unotify(2).

It holds for all that the child starts, in any language. It keeps an honest program from accidents, and is no sandbox.
"""

from __future__ import annotations

import ctypes
import errno
import os
import socket
import stat
import struct
from typing import NamedTuple


class Calls(NamedTuple):
    architecture: int
    seccomp: int
    connect: int
    openat: int
    open: int


CALLS = {
    "x86_64": Calls(0xC000003E, 317, 42, 257, 2),
    "aarch64": Calls(0xC00000B7, 277, 203, 56, 0xFFFFFFFF),
}.get(os.uname().machine)

_LOAD, _IF_EQUAL, _IF_ANY_BIT, _RETURN = 0x20, 0x15, 0x45, 0x06
_ALLOW, _NOTIFY = 0x7FFF0000, 0x7FC00000
_SET_MODE_FILTER, _PR_SET_NO_NEW_PRIVS = 1, 38
_NEW_LISTENER, _WAIT_KILLABLE_RECV = 1 << 3, 1 << 5
"""With the second, of Linux 5.19, no signal lets a call go on while its arguments are being rewritten."""


def hand_over(channel: int, program: str, *, with_reads: bool) -> None:
    """Sends the descriptor on which the calls arrive, unless this machine or this program cannot have that."""
    with socket.socket(fileno=channel) as guard:
        if CALLS and not _gains_privileges(program) and (listener := _filtered(CALLS, with_reads)) >= 0:
            socket.send_fds(guard, [b"%d" % os.getpid()], [listener])
            os.close(listener)


def _gains_privileges(program: str) -> bool:
    """As `sudo` does. Under a filter it could not."""
    paths = (os.path.realpath(os.path.join(folder, program)) for folder in os.get_exec_path())
    path = next(filter(os.path.isfile, paths), None)
    return bool(path and (os.stat(path).st_mode & stat.S_ISUID or os.path.basename(path) in ("snap", "podman")))


def _filtered(calls: Calls, with_reads: bool) -> int:
    # Each step is an operation, how many steps to skip if it holds and if not, and its operand.
    steps = [
        (_LOAD, 0, 0, 4),
        (_IF_EQUAL, 0, 9, calls.architecture),
        (_LOAD, 0, 0, 0),
        (_IF_EQUAL, 6, 0, calls.connect),
        (_IF_EQUAL, 0, 2, calls.openat),
        (_LOAD, 0, 0, 32),
        (_IF_ANY_BIT, 3, 3 if with_reads else 4, os.O_RDWR),
        (_IF_EQUAL, 0, 3, calls.open),
        (_LOAD, 0, 0, 24),
        (_IF_ANY_BIT, 0, 0 if with_reads else 1, os.O_RDWR),
        (_RETURN, 0, 0, _NOTIFY),
        (_RETURN, 0, 0, _ALLOW),
    ]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *each) for each in steps))
    libc, program = ctypes.CDLL(None, use_errno=True), struct.pack("HP", len(steps), ctypes.addressof(code))
    arguments = calls.seccomp, _SET_MODE_FILTER, _NEW_LISTENER | _WAIT_KILLABLE_RECV, program
    listener: int = libc.syscall(*arguments)
    if listener < 0 and ctypes.get_errno() == errno.EACCES:
        libc.prctl(_PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
        listener = libc.syscall(*arguments)
    return listener
