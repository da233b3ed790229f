"""Requests and events, as JSON packets on a socket. `client.py` is the other end."""

from __future__ import annotations

import atexit
import contextlib
import ctypes
import functools
import json
import os
import resource
import select
import signal
import socket
import sys
import traceback
from collections.abc import Callable
from typing import Any, NoReturn

from . import overlay
from .application import Application
from .checkpoint import Checkpoint
from .descendants import children, kill, outlast, shut_down
from .program import Program, Stale
from .system_calls import gains_privileges, hand_over
from .watch import Impure

PR_SET_PDEATHSIG = 1
PR_SET_CHILD_SUBREAPER = 36

prctl = ctypes.CDLL(None).prctl


class Server:
    def __init__(self, control: socket.socket, program: Program | None) -> None:
        self.control = control
        self.parent = os.getppid()
        self.spec = json.loads(control.recv(1 << 20))
        self.is_package = self.spec["mode"] == "package"
        self.program = program
        self.refusal: dict[str, Any] | None = None
        self.running: set[int] = set()
        self.wake, self.waker = socket.socketpair()
        self.waker.setblocking(False)

    def warm(self, step: Callable[[], Any]) -> None:
        try:
            step()
        except Stale:
            self.refusal = {"refused": "stale"}
        except Impure as reason:
            self.refusal = {"refused": "impure", "reason": str(reason)}
        except BaseException:
            # A cold start will show the error, or else work.
            self.refusal = {"refused": "broken"}

    def load(self) -> None:
        target, *arguments = self.spec["words"]
        kind = Application if self.spec.get("is_application") else Program
        self.program = self.program or kind(self.spec["mode"], target, arguments)
        if not self.is_package:
            if self.spec.get("own"):
                self.program.watch.keep_from_imports(self.spec["own"])
            self.program.load(target)

    def serve(self) -> None:
        if self.spec["mode"] != "exec":
            self.warm(self.load)
        self.on_child = signal.signal(signal.SIGCHLD, lambda *_: None)
        signal.set_wakeup_fd(self.waker.fileno(), warn_on_full_buffer=False)
        reports = [self.program.reports] if self.program and not (self.is_package or self.refusal) else []
        while os.getppid() == self.parent:
            ready = select.select([self.control, self.wake, *reports], [], [], 1)[0]
            if self.program and reports and reports[0] in ready:
                self.program.listen()
            if self.wake in ready:
                self.wake.recv(4096)
                self.reap()
            if self.control in ready:
                data, streams, _, _ = socket.recv_fds(self.control, 1 << 16, 4)
                if not data:
                    return
                self.handle(json.loads(data), streams)

    def handle(self, request: dict[str, Any], streams: list[int]) -> None:
        news = {}
        if self.program and self.is_package:
            self.warm(self.program.check_sources)
        elif self.program and not self.refusal:
            self.warm(functools.partial(self.program.learn, request))
            if not (self.program.settled or request["warm_up"] or self.spec.get("is_application")):
                self.program.settled = True
                news["imports"] = [name for name in sys.modules if "." not in name]
        pid = self.spawn(streams, request) if not self.refusal else None
        for stream in streams:
            os.close(stream)
        self.send(self.refusal or {"pid": pid, **news})

    def spawn(self, streams: list[int], request: dict[str, Any]) -> int:
        me = os.getpid()
        pauses = request.get("pauses", False)
        view = request["overlay"] if request.get("overlay") and overlay.is_possible() else None
        pid = self.program.watch.fork(keep_watching=self.is_package or pauses) if self.program else os.fork()
        if pid:
            self.running.add(pid)
            return pid
        try:
            self.become_child(streams[:3], me)
            os.environ.update(request.get("env") or {})
            if request.get("guarded") and gains_privileges(self.spec["words"][0]):
                os.close(streams[3])
            elif request.get("guarded"):
                if view:
                    overlay.enter(**view)
                hand_over(streams[3], with_reads=request["with_reads"])
            if request.get("linger"):
                outlast(request["linger"])
            if self.is_package:
                serve(streams[3], self.program)
            if self.program:
                self.program.begin(request)
                self.program.reports.close()
                if pauses:
                    Checkpoint(self.program, serve_paused).head_for(streams[3])
                self.program.run()
            for number in (signal.SIGPIPE, signal.SIGXFSZ):
                signal.signal(number, signal.SIG_DFL)
            os.execvp(self.spec["words"][0], request.get("words") or self.spec["words"])
        except BaseException as error:
            os.write(2, f"Cannot run {self.spec['words'][0]}: {error}\n".encode(errors="replace"))
        finally:
            os._exit(127)

    def become_child(self, streams: list[int], server: int) -> None:
        os.setsid()
        prctl(PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)
        # Its own orphans then reach us only once it has died, which is when they must be killed.
        prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
        if os.getppid() != server:
            os._exit(1)
        signal.set_wakeup_fd(-1)
        signal.signal(signal.SIGCHLD, self.on_child)
        for ours in (self.control, self.wake, self.waker):
            ours.close()
        for number, stream in enumerate(streams):
            os.dup2(stream, number)
            os.close(stream)
        if self.spec["memory_mb"]:
            resource.setrlimit(resource.RLIMIT_DATA, (self.spec["memory_mb"] << 20,) * 2)

    def reap(self) -> None:
        with contextlib.suppress(ChildProcessError):
            while True:
                pid, status = os.waitpid(-1, os.WNOHANG)
                if not pid:
                    break
                if pid in self.running:
                    self.running.remove(pid)
                    self.send({"exited": pid, "status": os.waitstatus_to_exitcode(status)})
        for orphan in children() - self.running:
            kill(orphan)

    def send(self, event: dict[str, Any]) -> None:
        self.control.send(json.dumps(event).encode())


class Resumed(Exception):
    """Leaves a paused server's loop, in a fork of it."""


class PausedServer(Server):
    """A child that stands at a checkpoint. Its forks go on from there."""

    def __init__(self, control: socket.socket, paused: Program) -> None:
        super().__init__(control, None)
        self.paused = paused

    def handle(self, request: dict[str, Any], streams: list[int]) -> None:
        self.warm(self.paused.check_sources)
        super().handle(request, streams)

    def spawn(self, streams: list[int], request: dict[str, Any]) -> int:
        me = os.getpid()
        if pid := self.paused.watch.fork(keep_watching=request["pauses"]):
            self.running.add(pid)
            return pid
        self.become_child([], me)
        raise Resumed(request, streams)


def serve_paused(control: int, program: Program) -> tuple[dict[str, Any], list[int]]:
    try:
        with contextlib.suppress(ConnectionError):
            PausedServer(socket.socket(fileno=control), program).serve()
        shut_down()
    except Resumed as resumed:
        return resumed.args[0], resumed.args[1]


def main() -> None:
    prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    serve(int(sys.argv[1]), None)


def serve(control: int, program: Program | None) -> NoReturn:
    try:
        server = Server(socket.socket(fileno=control), program)
        with contextlib.suppress(ConnectionError):
            server.serve()
        if server.refusal and not server.running:
            # Lets an import remove the temporary folder that made us refuse.
            atexit._run_exitfuncs()
    except Exception:
        traceback.print_exc()
    finally:
        shut_down()
