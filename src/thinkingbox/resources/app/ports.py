"""Ports for apps. No other trial, run or outgoing connection can take one before its app has bound it."""

import secrets
import socket
from collections.abc import Iterator
from contextlib import contextmanager

from thinkingbox.core.errors import Fault

_BELOW_THE_KERNELS = range(20_000, 32_768)
_TRIES = 200


@contextmanager
def reserved_port() -> Iterator[int]:
    for _ in range(_TRIES):
        port = secrets.choice(_BELOW_THE_KERNELS)
        with socket.socket(socket.AF_UNIX) as claim:
            try:
                # An abstract name is a lock for the whole machine, which no crash leaves behind.
                claim.bind(f"\0thinkingbox-port-{port}")
                with socket.socket() as probe:
                    probe.bind(("", port))
            except OSError:
                continue
            yield port
            return
    raise Fault("harness", "No port is free for the app. Lower the concurrency.")
