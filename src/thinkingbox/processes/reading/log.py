"""Our end of the log. There is one to a process, since an app's fork server may serve several runs."""

import ast
import fcntl
import os
import tempfile
import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import cache

from thinkingbox.processes.reading.spies import LOG, Spies, identity_of

_STARTUP = os.path.join(os.path.dirname(__file__), "startup")
_listening: list["Reads"] = []
_installed, _lock = ExitStack(), threading.Lock()
_spies = cache(Spies)


@cache
def _log() -> int:
    with tempfile.TemporaryFile() as file:
        fcntl.fcntl(file, fcntl.F_SETFL, os.O_APPEND)
        return os.dup(file.fileno())


def watched(env: Mapping[str, str] | None) -> Mapping[str, str] | None:
    """The environment in which Python adds to the log, if a run is listening."""
    if not _listening:
        return env
    env = os.environ if env is None else env
    others = [each for each in env.get("PYTHONPATH", "").split(os.pathsep) if each != _STARTUP]
    path = os.pathsep.join([_STARTUP, *(others if others != [""] else [])])
    return {**env, "PYTHONPATH": path, LOG: f"/proc/{os.getpid()}/fd/{_log()} {identity_of(_log())}"}


def descriptors() -> list[int]:
    """What a process that is `watched` should inherit."""
    return [_log()] if _listening else []


class Reads:
    """What this process and those that it starts have used."""

    def __init__(self) -> None:
        self._offset: int | None = None
        self._lines: set[bytes] = set()

    @contextmanager
    def listening(self, *, us_too: bool) -> Iterator[None]:
        with _lock:
            self._offset = os.fstat(_log()).st_size
            if us_too:
                _installed.callback(_spies().turn_on(_log()))
            _listening.append(self)
        try:
            yield
        finally:
            with _lock:
                _listening.remove(self)
                if not _listening:
                    _installed.close()

    def news(self) -> Iterator[tuple[str, str, str, str]]:
        """The kind, name, stamp and reader of each use that has not been given before."""
        if self._offset is None or not (size := os.fstat(_log()).st_size - self._offset):
            return
        *lines, torn = os.pread(_log(), size, self._offset).split(b"\n")
        self._offset += size - len(torn)
        for line in lines:
            if line not in self._lines:
                self._lines.add(line)
                with suppress(ValueError, SyntaxError):
                    yield ast.literal_eval(line.decode())
