"""The system calls that the kernel holds up for us. `forkserver/system_calls.py` is the other end."""

import ctypes
import fcntl
import os
import select
import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from thinkingbox.processes.forkserver.system_calls import CALLS

_RECEIVE, _SEND, _IS_VALID = 0xC0502100, 0xC0182101, 0x40082102
_NOTIFICATION = struct.Struct("QI4xi12x6Q")
_CONTINUE, _AT_FDCWD = 1, -100
_LONGEST_PATH, _MOST_LINKS = 4096, 40
REMOVES = os.O_TRUNC | os.O_NOFOLLOW
_AS_FLAGS = {"w": os.O_TRUNC | os.O_CREAT, "r": REMOVES, "n": REMOVES | os.O_CREAT}


class Refused(Exception):
    """Its argument is the number of the error with which the call fails."""


class Call:
    """Its methods raise `OSError` once the caller has died, or if its memory is closed to us."""

    def __init__(self, listener: int) -> None:
        self._listener, found = listener, bytearray(_NOTIFICATION.size)
        fcntl.ioctl(listener, _RECEIVE, found)
        self._id, thread, number, *arguments = _NOTIFICATION.unpack(found)
        assert CALLS
        self._proc, self.is_connect = f"/proc/{thread}", number == CALLS.connect
        self._letters = CALLS.files.get(number, "")
        self._arguments: list[int] = arguments
        self.is_made = False
        self.view = f"{self._proc}/root"
        """Where we see the root folder as the caller does."""

    @staticmethod
    def have_ended(listener: int) -> bool:
        """A listener is also ready once its last process has gone, and receiving could then block for ever."""
        (poll := select.poll()).register(listener, select.POLLIN)
        return any(events & select.POLLHUP for _, events in poll.poll(0))

    def paths(self) -> Iterator[tuple[str, int]]:
        """Each with the flags of `open` that say what is done to it."""
        folder = _AT_FDCWD
        for at, (letter, argument) in enumerate(zip(self._letters, self._arguments, strict=False)):
            if letter == "d":
                folder = ctypes.c_int(argument).value
            elif letter != "-":
                with self._memory() as memory:
                    name = os.fsdecode(os.pread(memory, _LONGEST_PATH, argument).partition(b"\0")[0])
                yield self.located(name, folder), _AS_FLAGS.get(letter, self._arguments[at + 1] % 2**32)

    def is_rename_among_mounts(self) -> bool:
        """Whether it is a plain rename, with no flags, by a process that has mounts of its own."""
        is_plain = self._letters in ("rn", "drdn") or (self._letters == "drdn-" and not self._arguments[4] % 2**32)
        return is_plain and os.readlink(f"{self._proc}/ns/mnt") != os.readlink("/proc/self/ns/mnt")

    def located(self, name: str, descriptor: int = _AT_FDCWD) -> str:
        folder = "cwd" if descriptor == _AT_FDCWD else f"fd/{descriptor}"
        return name if os.path.isabs(name) else os.path.join(os.readlink(f"{self._proc}/{folder}"), name)

    def resolved(self, path: str, flags: int) -> str:
        """As `realpath` would, with the links that the caller sees. Those in /dev and /proc would lead to our files."""
        real, left, links = "/", path.rstrip("/").split("/"), 0
        while left:
            real = os.path.normpath(os.path.join(real, left.pop(0)))
            if (left or not flags & os.O_NOFOLLOW) and links < _MOST_LINKS and not real.startswith(("/dev/", "/proc/")):
                with suppress(OSError):
                    left[:0] = (target := os.readlink(self.view + real)).split("/")
                    real, links = "/" if os.path.isabs(target) else os.path.dirname(real), links + 1
        return real

    def address(self) -> bytes:
        """Empty unless it is of a stream in our own network."""
        descriptor, pointer, length = self._arguments[:3]
        protocol = os.getxattr(f"{self._proc}/fd/{descriptor % 2**32}", "system.sockprotoname")
        is_ours = os.readlink(f"{self._proc}/ns/net") == os.readlink("/proc/self/ns/net")
        with self._memory() as memory:
            is_stream = protocol.startswith((b"TCP", b"MPTCP", b"UNIX-STREAM"))
            return os.pread(memory, min(length % 2**32, 128), pointer) if is_ours and is_stream else b""

    def divert(self, address: bytes) -> None:
        with self._memory() as memory:
            os.pwrite(memory, address, self._arguments[1])

    def answer(self, error: int) -> None:
        """With no `error`, the kernel makes the call, unless it `is_made`."""
        flags = 0 if error or self.is_made else _CONTINUE
        with suppress(OSError):
            fcntl.ioctl(self._listener, _SEND, struct.pack("QqiI", self._id, 0, -error, flags))

    @contextmanager
    def _memory(self) -> Iterator[int]:
        memory = os.open(f"{self._proc}/mem", os.O_RDWR)
        try:
            # Or else its id may be another process's by now.
            fcntl.ioctl(self._listener, _IS_VALID, struct.pack("Q", self._id))
            yield memory
        finally:
            os.close(memory)
