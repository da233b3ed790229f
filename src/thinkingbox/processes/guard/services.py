"""The servers on this machine that a program may use. Any other, such as the developer's Redis, holds their data."""

import os
import re
import socket
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from thinkingbox.processes.activity import family

_HOLDING_NO_DATA = (514, 601, 4317, 4318, 8126, 24224, 11434)
"""Syslog, OpenTelemetry, Datadog, Fluentd and Ollama."""
_SYSTEMS_SOCKET = re.compile(
    r"/dev/log|(/var)?/(run|lib)/(user/\d+/)?(systemd|dbus|nscd|\.nscd|nslcd|sss|avahi|samba|datadog|gnupg|bus$).*"
    r"|/tmp/(\.X11-unix|ssh-).*|.*/(docker|podman)\.sock"
)
_USUAL_PORTS = {
    "redis": 6379,
    "valkey": 6379,
    "mongo": 27017,
    "memcache": 11211,
    "amqp": 5672,
    "rabbit": 5672,
    "elastic": 9200,
    "kafka": 9092,
    "nats": 4222,
}
_PORT = re.compile(r"(?i)(?:^|port=|(?:^|[/@=,])(?:[\w-]*|[\d.]+|\[[\w:]+\]|[\w.-]+\.localhost):)(\d{2,5})(?![\w.@])")
_SOCKET = re.compile(r"(?:^|[:=])/*(/[^\s?&,]+)")
_LOCAL = re.compile(r"localhost|127\.0\.0\.1|::1")
_WEB = re.compile(rf"http(s?)://(?:{_LOCAL.pattern})(?:/|$)")
_OF_A_MODEL = re.compile(r"(?i)(.*_)?(openai|anthropic|ollama|\w*llm|model)_(.*_)?(url|base|host|endpoint)|\w+_proxy")
_LISTENING = "0A"


class Services:
    def __init__(
        self, given: Callable[[], Iterable[str]], pids: Callable[[], Iterable[int]], inherited: Mapping[str, str]
    ) -> None:
        """`given` has the trial's addresses and all that the user has told this program, and `pids` the trial's
        processes. Both may grow. Of the `inherited` variables, only those that name a model's server count.
        """
        self._given, self._pids, self._inherited = given, pids, inherited
        self.leader = 0
        """The program's own first process, which may connect before the trial has heard of it."""
        self.refused: list[str] = []
        """Each as `hosts` or `env` would allow it."""

    def allows_port(self, port: int) -> bool:
        models = [value for name, value in self._inherited.items() if _OF_A_MODEL.fullmatch(name)]
        if port in _HOLDING_NO_DATA or port in _ports_in([*self._given(), *models]):
            return True
        return bool(listeners(port) & self._sockets()) or self._refuse(f"localhost:{port}")

    def named_sockets(self) -> list[str]:
        paths = (os.path.realpath(each) for text in self._given() for each in _SOCKET.findall(text))
        return [each for each in paths if os.path.exists(each) and Path(each).is_socket()]

    def allows_socket(self, path: str) -> bool:
        real = os.path.realpath(path)
        if _SYSTEMS_SOCKET.fullmatch(path) or real in self.named_sockets():
            return True
        own = self._sockets()
        # The kernel has each name as it was written, which may be from the server's own folder.
        names = (row[7] for row in _table("unix", 7) if len(row) > 7 and row[6] in own)
        if any(os.path.realpath(each) == real or real.endswith(f"/{os.path.normpath(each)}") for each in names):
            return True
        with socket.socket(socket.AF_UNIX, socket.SOCK_STREAM | socket.SOCK_NONBLOCK) as probe:
            try:
                probe.connect(path)
            except BlockingIOError:
                pass
            except OSError:
                # It will fail as it would without us.
                return True
        return self._refuse(path)

    def _sockets(self) -> set[str]:
        """The inodes of those that the trial's processes hold."""
        found: set[str] = set()
        for process in {each for root in {self.leader, *self._pids()} for each in family(root)}:
            with suppress(OSError):
                for descriptor in os.listdir(f"/proc/{process}/fd"):
                    with suppress(OSError):
                        found.update(re.findall(r"^socket:\[(\d+)", os.readlink(f"/proc/{process}/fd/{descriptor}")))
        return found

    def _refuse(self, address: str) -> bool:
        if address not in self.refused:
            self.refused.append(address)
        return False


def listeners(port: int) -> set[str]:
    """The inodes of the sockets that listen on it."""
    rows = (row for name in ("tcp", "tcp6") for row in _table(name))
    return {row[9] for row in rows if row[3] == _LISTENING and row[1].endswith(f":{port:04X}")}


def _table(name: str, splits: int = -1) -> Iterator[list[str]]:
    with suppress(FileNotFoundError), open(f"/proc/net/{name}", errors="surrogateescape") as table:
        yield from (line.rstrip("\n").split(None, splits) for line in table)


def _ports_in(texts: Sequence[str]) -> Iterator[int]:
    """Such as `REDIS_PORT=6380` or `localhost:6380`. `redis://localhost` has the usual one, unless another is given."""
    yield from (int(port) for text in texts for port in _PORT.findall(text))
    yield from (443 if secure else 80 for text in texts for secure in _WEB.findall(text))
    for word, port in _USUAL_PORTS.items():
        about = [each for each in map(str.lower, texts) if word in each]
        if any(map(_LOCAL.search, about)) and not any("{" in each or _PORT.search(each) for each in about):
            yield port
