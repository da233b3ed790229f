"""Has the kernel hold up a child's connections and changes to files until `guard/` has seen them: seccomp_unotify(2).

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
    files: dict[int, str]
    """Each that opens or changes a file, with a letter for each argument: `d` is the folder of the next path, which is
    `o`pened with the flags that follow it, `w`ritten, `r`emoved or `n`amed anew. A `-` is any other argument."""


_X86 = {
    2: "o",
    76: "w",
    82: "rn",
    85: "w",
    86: "-n",
    87: "r",
    257: "do",
    263: "dr",
    264: "drdn",
    265: "--dn",
    316: "drdn-",
}
CALLS = {
    "x86_64": Calls(0xC000003E, 317, 42, _X86),
    "aarch64": Calls(0xC00000B7, 277, 203, {35: "dr", 37: "--dn", 38: "drdn", 45: "w", 56: "do", 276: "drdn-"}),
}.get(os.uname().machine)
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC

_LOAD, _IF_EQUAL, _IF_ANY_BIT, _RETURN = 0x20, 0x15, 0x45, 0x06
_ALLOW, _NOTIFY, _FAIL = 0x7FFF0000, 0x7FC00000, 0x50000
_IO_URING_SETUP = 425
"""Calls through it would pass us by. Docker refuses it too, so programs do without."""
_SET_MODE_FILTER, _PR_SET_NO_NEW_PRIVS = 1, 38
_NEW_LISTENER, _WAIT_KILLABLE_RECV = 1 << 3, 1 << 5
"""With the second, of Linux 5.19, no signal lets a call go on while its arguments are being rewritten."""


def hand_over(channel: int, *, with_reads: bool) -> None:
    """Sends the descriptor on which the calls arrive, unless this machine cannot have that."""
    with socket.socket(fileno=channel) as guard:
        if CALLS and (listener := _filtered(CALLS, with_reads)) >= 0:
            socket.send_fds(guard, [b"%d" % os.getpid()], [listener])
            os.close(listener)


def gains_privileges(program: str) -> bool:
    """As `sudo` does. Under a filter it could not."""
    paths = (os.path.realpath(os.path.join(folder, program)) for folder in os.get_exec_path())
    path = next(filter(os.path.isfile, paths), None)
    return bool(path and (os.stat(path).st_mode & stat.S_ISUID or os.path.basename(path) in ("snap", "podman")))


def _filtered(calls: Calls, with_reads: bool) -> int:
    # Each step is an operation, how many steps to skip if it holds and if not, and its operand.
    notify, allow = (_RETURN, 0, 0, _NOTIFY), (_RETURN, 0, 0, _ALLOW)
    steps = [(_LOAD, 0, 0, 4), (_IF_EQUAL, 1, 0, calls.architecture), allow, (_LOAD, 0, 0, 0)]
    steps += [(_IF_EQUAL, 0, 1, _IO_URING_SETUP), (_RETURN, 0, 0, _FAIL | errno.ENOSYS)]
    for number, letters in {calls.connect: "", **calls.files}.items():
        if_writing = [(_LOAD, 0, 0, 16 + 8 * len(letters)), (_IF_ANY_BIT, 0, 1, _WRITING), notify, allow]
        then = if_writing if "o" in letters and not with_reads else [notify]
        # Whoever asks for reads looks only at what is opened.
        then = [allow] if with_reads and letters and "o" not in letters else then
        steps += [(_IF_EQUAL, 0, len(then), number), *then]
    steps.append(allow)
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *each) for each in steps))
    libc, program = ctypes.CDLL(None, use_errno=True), struct.pack("HP", len(steps), ctypes.addressof(code))
    arguments = calls.seccomp, _SET_MODE_FILTER, _NEW_LISTENER | _WAIT_KILLABLE_RECV, program
    listener: int = libc.syscall(*arguments)
    if listener < 0 and ctypes.get_errno() == errno.EACCES:
        libc.prctl(_PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
        listener = libc.syscall(*arguments)
    return listener
