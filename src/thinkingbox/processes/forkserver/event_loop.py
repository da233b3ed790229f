"""Lets asyncio's own loop go on running in a fork, which would otherwise share its poller and its wake-up socket."""

from __future__ import annotations

import os
import select
import selectors
import socket
import sys
from typing import Any

from .watch import Impure


def descriptors_of(loop: Any) -> set[int]:
    """Raises `Impure` unless `renew` can replace them, and nothing in the loop depends on when it runs."""
    if (
        type(loop) is not sys.modules["asyncio"].SelectorEventLoop
        or type(loop._selector) is not selectors.EpollSelector
    ):
        raise Impure("runs an event loop other than asyncio's")
    if loop._signal_handlers or not all(timer.cancelled() for timer in loop._scheduled):
        raise Impure("waits for a timer or a signal")
    return {loop._selector.fileno(), loop._ssock.fileno(), loop._csock.fileno()}


def renew(loop: Any) -> None:
    """Call this last, since the poller is given each descriptor as it then is."""
    for old, new in zip((loop._ssock, loop._csock), socket.socketpair()):  # noqa: B905
        with new:
            new.setblocking(False)
            os.dup2(new.fileno(), old.fileno(), False)
    with select.epoll() as poller:
        for key in loop._selector.get_map().values():
            reads, writes = key.events & selectors.EVENT_READ, key.events & selectors.EVENT_WRITE
            poller.register(key.fd, (select.EPOLLIN if reads else 0) | (select.EPOLLOUT if writes else 0))
        os.dup2(poller.fileno(), loop._selector.fileno(), False)
    asyncio = sys.modules["asyncio"]
    asyncio.set_event_loop(loop)
    asyncio._set_running_loop(loop)
