"""A Python program, imported once and run afresh in each fork."""

from __future__ import annotations

import ast
import atexit
import contextlib
import gc
import importlib
import importlib.util
import itertools
import json
import os
import signal
import site
import socket
import sys
import sysconfig
import threading
import traceback
import types
from collections.abc import Iterator
from typing import Any, NoReturn

from .descendants import shut_down
from .first_use import warm_fastmcp
from .inputs import READ, state_of
from .shortcuts import Schemas, cache_subclass_checks, defer_certificates
from .snapshot import ModuleSnapshot, surroundings
from .stdio import serve_without_threads
from .watch import Impure, Watch

LIBRARY_ROOTS = tuple(
    os.path.join(folder, "")
    for folder in (
        os.path.dirname(os.path.dirname(__file__)),
        sysconfig.get_path("stdlib"),
        *site.getsitepackages(),
        site.getusersitepackages(),
    )
)


class Stale(Exception):
    """A file that was read while warming has changed since."""


class Program:
    """A Python module or script whose imports are warm.

    Its leading import statements run first. The rest are learned from children, which report what they had to
    import. While only warm-up children have run, that includes the program's own modules; later, only libraries.
    """

    runs_leading_imports = True

    def __init__(self, mode: str, target: str, arguments: list[str]) -> None:
        """With the mode `package`, only that is imported, and each fork then goes on to `load` one of its modules."""
        self.package = target.partition(".")[0] if mode != "script" else None
        self.settled = False
        self.stamps: dict[tuple[str, str], object] = {}
        self.hints: list[list[Any]] = []
        self.schemas = Schemas()
        self.watch = Watch(self.is_own)
        self.has_fastmcp = False
        self.retained = sys.modules["__main__"]
        self.main = sys.modules["__main__"] = types.ModuleType("__main__")
        sys.argv = [target, *arguments]
        if not getattr(sys.flags, "safe_path", False):
            sys.path[0] = os.getcwd() if self.package else os.path.dirname(os.path.realpath(target))
        if mode == "package":
            with self.warming():
                importlib.import_module(target)

    def load(self, target: str) -> None:
        self.reports, self.report = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self.reports.setblocking(False)
        self.report.setblocking(False)
        with self.warming():
            path = self.find(target) if self.package else os.path.abspath(target)
            self.main.__file__ = path
            with open(path, "rb") as file:
                tree = ast.parse(file.read(), path)
            self.code = compile(tree, path, "exec", dont_inherit=True)
            for node in tree.body if self.runs_leading_imports else ():
                if isinstance(node, (ast.Import, ast.ImportFrom)):
                    exec(compile(ast.Module([node], []), path, "exec", dont_inherit=True), dict(vars(self.main)))
                elif not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)):
                    break

    def find(self, name: str) -> str:
        spec = importlib.util.find_spec(name)
        if spec and spec.submodule_search_locations is not None:
            spec = importlib.util.find_spec(f"{name}.__main__")
        if not spec or not spec.origin:
            raise ImportError(f"No module named {name}")
        vars(self.main).update(__spec__=spec, __package__=spec.parent, __loader__=spec.loader)
        sys.argv[0] = spec.origin
        return spec.origin

    def is_own(self, module: dict[str, Any]) -> bool:
        path = module.get("__file__")
        if str(module.get("__name__")).partition(".")[0] == self.package:
            return True
        if not path:
            return "__path__" in module
        return not path.startswith(LIBRARY_ROOTS)

    @contextlib.contextmanager
    def warming(self) -> Iterator[None]:
        parent = os.getppid()
        # An import may block for ever, and must still not outlive the run.
        earlier = signal.signal(signal.SIGALRM, lambda *_: os.getppid() == parent or shut_down())
        signal.setitimer(signal.ITIMER_REAL, 1, 1)
        gc.disable()
        try:
            with self.watch.imports():
                yield
            defer_certificates()
            if "fastmcp" in sys.modules and not self.has_fastmcp:
                self.has_fastmcp = True
                warm_fastmcp(self.watch)
            self.stamp_sources()
            serve_without_threads()
            cache_subclass_checks(self.own_modules())
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
            signal.signal(signal.SIGALRM, earlier)
            gc.freeze()
            gc.enable()
            sys.stdout.flush()
            sys.stderr.flush()

    def own_modules(self, since: int = 0) -> list[types.ModuleType]:
        """Of those imported since there were so many."""
        latest = list(itertools.islice(reversed(sys.modules.values()), max(0, len(sys.modules) - since)))
        modules = [module for module in reversed(latest) if type(module) is types.ModuleType]
        return [module for module in modules if self.is_own(vars(module))]

    def stamp_sources(self, since: int = 0) -> None:
        sources = {(READ, vars(module).get("__file__") or "") for module in self.own_modules(since)}
        elsewhere = ("/proc/", "/sys/", "/dev/", *LIBRARY_ROOTS)
        for use, path in self.watch.inputs:
            if not path.startswith(elsewhere) and "__pycache__" not in path:
                sources.add((use, path))
        self.stamps.update({source: state_of(*source) for source in sources - self.stamps.keys()})

    def listen(self) -> None:
        with contextlib.suppress(BlockingIOError):
            while True:
                kind, own, *hint = json.loads(self.reports.recv(1 << 16))
                if not (own and self.settled) and not (kind == "import" and hint[0] in sys.modules):
                    self.hints.append([kind, *hint])

    def tell(self, kind: str, own: bool, *hint: Any) -> None:
        # A hint that is lost only leaves something cold.
        with contextlib.suppress(OSError, TypeError):
            self.report.send(json.dumps([kind, own, *hint]).encode())

    def check_sources(self) -> None:
        if any(state_of(*source) != stamp for source, stamp in self.stamps.items()):
            raise Stale

    def learn(self, request: dict[str, Any]) -> None:
        self.check_sources()
        self.listen()
        hints, self.hints = self.hints, []
        if hints:
            with self.warming():
                for kind, *hint in hints:
                    if kind == "import":
                        self.import_ahead(*hint)
                    else:
                        self.schemas.make(*hint)

    def import_ahead(self, name: str, path: list[str]) -> None:
        ours, sys.path[:] = list(sys.path), path
        importlib.import_module(name)
        if path != ours:
            if sys.path != path:
                raise Impure("changes sys.path", f"its import of {name}")
            sys.path[:] = ours

    def report_hints(self) -> None:
        """In a child: tell the fork server of each import that would have gone the same way there."""
        bootstrap = sys.modules["importlib._bootstrap"]
        load, busy = bootstrap._find_and_load, set()
        setting = surroundings()
        state = None if self.settled else ModuleSnapshot(self.is_own, self.main)

        def find_and_load(name: str, *args: Any) -> Any:
            nonlocal setting, state
            thread = threading.get_ident()
            if thread in busy or name in sys.modules:
                return load(name, *args)
            path, same_setting = list(sys.path), setting == surroundings()
            if state is not None and not state.still_holds():
                state = None
            busy.add(thread)
            try:
                module = load(name, *args)
            finally:
                busy.discard(thread)
            own = self.is_own(getattr(module, "__dict__", {}))
            if same_setting and (state is not None or not own):
                setting = surroundings()
                if state is not None:
                    state.retake()
                self.tell("import", own, name, path)
            return module

        def report_schema(*request: Any) -> None:
            if state is not None and setting == surroundings() and state.still_holds():
                self.tell("schema", True, *request)

        vars(bootstrap)["_find_and_load"] = find_and_load
        self.schemas.offer(None if self.settled else report_schema)

    def begin(self, request: dict[str, Any]) -> None:
        """In a child, before the program."""

    def run(self) -> NoReturn:
        self.report_hints()
        # Most of what a short-lived server allocates stays alive, so frequent collections find nothing.
        gc.set_threshold(max(100_000, gc.get_threshold()[0]))
        status = 0
        try:
            exec(self.code, vars(self.main))
        except SystemExit as leaving:
            status = leaving.code if isinstance(leaving.code, int) else int(leaving.code is not None)
            if not isinstance(leaving.code, (int, type(None))):
                print(leaving.code, file=sys.stderr)
        except BaseException as error:
            traceback.print_exception(type(error), error, error.__traceback__ and error.__traceback__.tb_next)
            status = 1
        # An ordinary exit, less the freeing of every object, which would copy each page we share.
        for finish in (vars(threading)["_shutdown"], atexit._run_exitfuncs, sys.stdout.flush, sys.stderr.flush):
            with contextlib.suppress(Exception):
                finish()
        os._exit(status & 0xFF)
