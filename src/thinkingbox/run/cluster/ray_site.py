"""All that touches Ray: joining a cluster, listing its nodes, and a stream of bytes to a process on one of them.

The actor only starts that process and moves its bytes. Trials run outside Ray's worker, because Ray kills an actor's
children outright, and the warm pools must live long enough to end their own.
"""

import asyncio
import atexit
import contextlib
import logging
import math
import os
import socket
import subprocess
import sys
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from importlib import import_module, metadata, util
from typing import Any
from urllib.parse import urlsplit

from thinkingbox.core.background import apart
from thinkingbox.core.errors import InputError, ThinkingBoxError
from thinkingbox.core.task import Task
from thinkingbox.run.cluster.gathering import gather
from thinkingbox.run.cluster.setup import Setup
from thinkingbox.run.cluster.site import Machine
from thinkingbox.sandbox import Sandbox

_CPUS_A_WORKER = 4
# Ray sends up to 100 KB within a call. More would go through its object store.
_CHUNK = 96_000
_KNOCK_SECONDS, _JOIN_SECONDS, _START_SECONDS = 5, 45, 180
_HTTP2_GREETING = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\4\0\0\0\0\0"
_WHERE = "Give the HOST:PORT that `ray start --head` printed, and run this on a machine of that cluster."


class RaySite:
    logs = "Ray's worker-*.err logs there say why."
    setup: Setup

    def __init__(self, address: str, sandbox: Sandbox, tasks: Sequence[Task]) -> None:
        self._where = "on this machine" if address == "auto" else f"at {address}"
        self.name = f"The Ray cluster {self._where}"
        self.setup, shipment = gather(sandbox, tasks)
        self.files = shipment.packed
        self._address = address

    @contextlib.asynccontextmanager
    async def joined(self) -> AsyncIterator[None]:
        """`auto` is the cluster that this process has joined already, or else the one on this machine."""
        address = self._address
        if util.find_spec("ray") is None:
            raise InputError("Running on a cluster needs Ray, here and on each node: pip install 'thinkingbox[ray]'")
        if address != "auto":
            await apart(lambda: _knock(address))
        # Ray would take SIGTERM for a crash, and print a stack.
        os.environ.setdefault("RAY_DISABLE_FAILURE_SIGNAL_HANDLER", "1")
        # Under `uv run` it would upload the working directory, with any .env in it.
        os.environ.setdefault("RAY_ENABLE_UV_RUN_RUNTIME_ENV", "0")
        ray = await apart(lambda: import_module("ray"))
        if ray.is_initialized():
            yield
            return
        try:
            # Off the main thread, Ray leaves our signal handlers alone.
            joining = apart(lambda: ray.init(address, logging_level=logging.CRITICAL, log_to_driver=False))
            await asyncio.wait_for(joining, _JOIN_SECONDS)
        except BaseException as error:
            # It would wait for `init`, which keeps trying for many minutes.
            atexit.unregister(ray.shutdown)
            if not isinstance(error, Exception):
                raise
            why = str(error).strip() or f"No answer in {_JOIN_SECONDS} seconds."
            if address == "auto" and "any running Ray instance" in why:
                why = "None is running."
            raise ThinkingBoxError(f"Cannot join the Ray cluster {self._where}. {why}\n{_WHERE}") from None
        try:
            yield
        finally:
            atexit.unregister(ray.shutdown)
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(apart(ray.shutdown), _KNOCK_SECONDS)

    async def machines(self) -> Mapping[str, Machine]:
        found = {}
        for node in await apart(import_module("ray").nodes):
            if node["Alive"]:
                name, cpus = f"{node['NodeManagerHostname']} ({node['NodeID'][:8]})", node["Resources"].get("CPU", 0)
                found[node["NodeID"]] = Machine(f"the node {name}", math.ceil(cpus / _CPUS_A_WORKER), cpus)
        return found

    def pipe(self, machine: str) -> "_ActorPipe":
        return _ActorPipe(machine)


def _knock(address: str) -> None:
    if address.startswith("ray://"):
        raise InputError(f"Ray Client addresses, such as {address}, are not supported. {_WHERE}")
    try:
        parts = urlsplit(f"//{address}")
        if not (parts.hostname and parts.port) or parts.path:
            raise ValueError
    except ValueError:
        raise InputError(f"{address!r} is not a Ray address. {_WHERE}") from None
    try:
        with socket.create_connection((parts.hostname, parts.port), _KNOCK_SECONDS) as connection:
            if os.environ.get("RAY_USE_TLS", "0").lower() in ("0", "false"):
                connection.sendall(_HTTP2_GREETING)
                if connection.recv(9, socket.MSG_WAITALL)[3:4] != b"\4":
                    raise OSError("something else listens there")
    except (OSError, UnicodeError) as error:
        why = getattr(error, "strerror", None) or error
        raise ThinkingBoxError(f"No Ray cluster answers at {address}: {why}. {_WHERE}") from None


def _actor_class() -> type:
    # Made in a function, so that Ray sends the class itself, and a node without our package can say so.
    class ThinkingBoxWorker:
        def start(self, wanted: str) -> str | None:
            """Returns the node's version of us. Only the `wanted` one is started."""
            try:
                found = metadata.version("thinkingbox")
            except metadata.PackageNotFoundError:
                return None
            if found == wanted:
                self.ours, theirs = socket.socketpair()
                with theirs:
                    command = [sys.executable, "-P", "-m", "thinkingbox.run.cluster.node", str(theirs.fileno())]
                    self.process = subprocess.Popen(
                        command, pass_fds=[theirs.fileno()], stdin=subprocess.DEVNULL, start_new_session=True
                    )
            return found

        def push(self, data: bytes) -> None:
            self.ours.sendall(data)

        def pull(self) -> bytes:
            return self.ours.recv(_CHUNK)

    return ThinkingBoxWorker


class _ActorPipe:
    """Ray ends the actor when this process dies, and the worker ends when its stream does."""

    def __init__(self, node_id: str) -> None:
        self._node_id = node_id
        self._actor: Any = None
        self._unsent = bytearray()
        self._waiting = asyncio.Event()

    async def open(self) -> None:
        ray, strategies = import_module("ray"), import_module("ray.util.scheduling_strategies")
        here = strategies.NodeAffinitySchedulingStrategy(self._node_id, soft=False)
        # It reserves no CPU, so that it also starts beside a trainer that holds them all.
        options = {"num_cpus": 0, "max_concurrency": 2, "scheduling_strategy": here, "enable_task_events": False}
        self._actor = await apart(ray.remote(**options)(_actor_class()).remote)
        ours = metadata.version("thinkingbox")
        theirs = await asyncio.wait_for(self._actor.start.remote(ours), _START_SECONDS)
        if theirs != ours:
            has = f"thinkingbox {theirs}" if theirs else "no thinkingbox"
            raise InputError(f"It has {has}, and this is {ours}. Install the same version where Ray runs.")

    def write(self, data: bytes) -> None:
        self._unsent += data
        self._waiting.set()

    async def pump(self, feed: Callable[[bytes], None]) -> None:
        """What gathers during one call goes in the next."""
        async with asyncio.TaskGroup() as group:
            pushing = group.create_task(self._push())
            while data := await self._actor.pull.remote():
                feed(data)
            pushing.cancel()

    async def _push(self) -> None:
        while await self._waiting.wait():
            chunk = bytes(self._unsent[:_CHUNK])
            del self._unsent[:_CHUNK]
            if not self._unsent:
                self._waiting.clear()
            await self._actor.push.remote(chunk)

    async def close(self) -> None:
        if actor := self._actor:
            self._actor = None
            with contextlib.suppress(Exception):
                await asyncio.wait_for(apart(lambda: import_module("ray").kill(actor)), _KNOCK_SECONDS)
