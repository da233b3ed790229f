"""`tb` and `pytest` as forks of an interpreter that has done their imports already.

Each run is still a process of its own, with its own streams, folder and environment.
Tests of start-up, exit, signals or a terminal start a real command instead.
"""

import atexit
import collections
import contextlib
import gc
import importlib
import json
import os
import pkgutil
import runpy
import selectors
import signal
import socket
import subprocess
import sys
import tempfile
import threading

LIBRARIES = ["genai_prices", "jinja2", "psycopg", "pytest", "rich.table", "zstandard"]
# Programs, what only other processes import, and what needs a large library.
LEFT_OUT = (
    "cli.main",
    "example",
    "grading.warm",
    "grading.worker",
    "processes.",
    "pytest_plugin",
    "run.cluster",
    "search",
    "tau2.bridge",
    "train",
)


def _read_at_start(env):
    prefixes = ("PYTHON", "LANG", "LC_", "TZ", "SSL_", "HOME")
    return {name: value for name, value in env.items() if name.startswith(prefixes)}


class Interpreters:
    """Two take turns, so that consecutive commands hash strings differently, as separate programs do."""

    def __init__(self, env):
        self._env = dict(env)
        self._idle = collections.deque([None, None])

    def run(self, module, words, cwd, env, stdin=None):
        command = [sys.executable, "-m", module, *map(str, words)]
        if not self._idle or _read_at_start(env) != _read_at_start(self._env):
            return subprocess.run(command, cwd=cwd, env=env, input=stdin, capture_output=True, text=True)
        interpreter = self._idle.popleft() or _Interpreter(self._env)
        try:
            done = interpreter.run(command, cwd, env, stdin)
        except BaseException:
            self._idle.append(None)
            interpreter.close()
            raise
        self._idle.append(interpreter)
        return done

    def close(self):
        for interpreter in filter(None, self._idle):
            interpreter.close()


class _Interpreter:
    def __init__(self, env):
        self._control, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs:
            # Pipes, like each fork's, for which Python's stream objects are then right.
            self._process = subprocess.Popen(
                [sys.executable, "-P", __file__, str(theirs.fileno())],
                env=env,
                pass_fds=[theirs.fileno()],
                process_group=0,
                **dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE),
            )

    def run(self, command, cwd, env, stdin):
        request = {"command": command, "cwd": os.path.abspath(cwd), "env": {k: str(v) for k, v in env.items()}}
        (given, to_child), (out, stdout), (err, stderr) = os.pipe(), os.pipe(), os.pipe()
        with open(to_child, "wb", 0) as to_child, open(out, "rb", 0) as out, open(err, "rb", 0) as err:
            try:
                streams = [0 if stdin is None else given, stdout, stderr]
                socket.send_fds(self._control, [json.dumps(request).encode()], streams)
            finally:
                for descriptor in (given, stdout, stderr):
                    os.close(descriptor)
            said = _communicate(to_child, (stdin or "").encode(), out, err)
        with contextlib.suppress(ConnectionError):
            if status := self._control.recv(16):
                return subprocess.CompletedProcess(command, int(status), *said)
        raise RuntimeError(f"The warm interpreter stopped. {self._process.stderr.read().decode()}")

    def close(self):
        with self._process, self._control:
            os.killpg(self._process.pid, signal.SIGKILL)


def _communicate(to_child, data, *outputs):
    said = {output: bytearray() for output in outputs}
    with selectors.DefaultSelector() as selector:
        selector.register(to_child, selectors.EVENT_WRITE)
        for output in outputs:
            selector.register(output, selectors.EVENT_READ)
        while selector.get_map():
            for key, _ in selector.select():
                if key.fileobj is to_child:
                    try:
                        more = data = data[to_child.write(data[:4096]) :]
                    except BrokenPipeError:
                        more = b""
                else:
                    said[key.fileobj] += (more := key.fileobj.read(1 << 16))
                if not more:
                    selector.unregister(key.fileobj)
                    key.fileobj.close()
    return [each.decode().replace("\r\n", "\n").replace("\r", "\n") for each in said.values()]


def _import_all(package):
    for found in pkgutil.iter_modules(package.__path__, f"{package.__name__}."):
        if not (found.name.partition(".")[2].startswith(LEFT_OUT) or found.name.endswith("__main__")):
            module = importlib.import_module(found.name)
            if found.ispkg:
                _import_all(module)


def _build_all(model):
    for subclass in model.__subclasses__():
        if subclass.__module__.startswith("thinkingbox."):
            subclass.model_rebuild(raise_errors=False)
            _build_all(subclass)


def _serve(control):
    """Returns only in a fork, with what that should run."""
    gc.disable()
    for name in LIBRARIES:
        importlib.import_module(name)
    _import_all(importlib.import_module("thinkingbox"))
    _build_all(sys.modules["pydantic"].BaseModel)
    tempfile.tempdir = None
    gc.freeze()
    gc.enable()
    while True:
        request, streams, _, _ = socket.recv_fds(control, 1 << 20, 3)
        if not request:
            os.killpg(0, signal.SIGKILL)
        if not (pid := os.fork()):
            break
        for stream in streams:
            os.close(stream)
        control.send(b"%d" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
    control.close()
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    return json.loads(request)


def _become(command, cwd, env):
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    sys.path.insert(0, os.getcwd())
    sys.argv = command[2:]
    status = 0
    try:
        runpy.run_module(command[2], run_name="__main__", alter_sys=True)
    except SystemExit as leaving:
        if not isinstance(leaving.code, int | None):
            raise
        status = leaving.code or 0
    # An ordinary exit, less the freeing of every module, which takes longer than most commands.
    for finish in (threading._shutdown, atexit._run_exitfuncs, gc.collect, sys.stdout.flush, sys.stderr.flush):
        finish()
    os._exit(status)


if __name__ == "__main__":
    _become(**_serve(socket.socket(fileno=int(sys.argv[1]))))
