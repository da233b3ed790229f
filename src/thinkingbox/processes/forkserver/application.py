"""An application, which reads its trial's addresses as it is imported, and so cannot be warmed as a whole.

Children report what they import. Each such import is tried in a throwaway fork, and is done ahead only if it leaves
nothing behind, reads nothing that differs between trials, and loads none of the application's own code.
"""

from __future__ import annotations

import functools
import importlib
import os
import select
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

from .descendants import kill, shut_down
from .django_project import DjangoProject, setup_under_way
from .patterns import Patterns
from .program import Program
from .watch import Impure

Step = Callable[[], None]

_SCOUTING_SECONDS = 60
_LONGEST_PATTERN = 5000
_STANDARD: Any = getattr(sys, "stdlib_module_names", ())


class _Arguments(list):  # type: ignore[type-arg]
    """Notes a look at anything but the program's name."""

    note: Callable[[], object]

    def __getitem__(self, at: Any) -> Any:
        if at != 0:
            self.note()
        return super().__getitem__(at)

    def __iter__(self) -> Iterator[str]:
        self.note()
        return super().__iter__()


class Application(Program):
    runs_leading_imports = False

    def __init__(self, mode: str, target: str, arguments: list[str]) -> None:
        super().__init__(mode, target, arguments)
        self.tried: set[str] = set()
        self.changed: set[str] = set()
        """Variables that children set before an import, such as those of a `.env` file."""
        self.patterns = Patterns()
        # It copies the environment as it is imported, which would leave every server built on it to the forks.
        self.wsgi = importlib.import_module("wsgiref.handlers")
        self.django: DjangoProject | None = None
        self.arguments = sys.argv = _Arguments(sys.argv)
        self.arguments.note = lambda: self.watch.side_effects.extend(["reads its arguments"] * self.watch.active)
        self.watch.keep_from_imports(self.changed)

    def is_own(self, module: dict[str, Any]) -> bool:
        # With `python -m uvicorn`, the package is a library.
        name, path = str(module.get("__name__")), module.get("__file__")
        return bool(path) and super().is_own({"__file__": path}) and name.partition(".")[0] != "thinkingbox"

    def learn(self, request: dict[str, Any]) -> None:
        self.check_sources()
        self.listen()
        hints, self.hints = self.hints, []
        steps: list[Step] = []
        for kind, name, *details in hints:
            if kind == "pattern":
                self.patterns.make(name, *details)
            elif name not in self.tried:
                path, changed = details
                self.tried.add(name)
                self.changed.update(changed.keys() - {"DJANGO_SETTINGS_MODULE"} if kind == "django" else changed)
                if kind == "django":
                    steps.append(functools.partial(self.set_django_up, path, changed, request["env"]))
                else:
                    steps.append(functools.partial(self.import_library, name, path))
        steps += [lambda: self.django.fill_caches() if self.django else None] if steps else []
        while steps:
            safe = self.count_safe(steps)
            if safe:
                with self.warming():
                    for step in steps[:safe]:
                        step()
            del steps[: safe + 1]

    def count_safe(self, steps: list[Step]) -> int:
        """How many of them a throwaway fork gets through."""
        (ours, theirs), run = os.pipe(), os.getppid()
        if not (scout := os.fork()):
            try:
                self.scout(steps, theirs)
            finally:
                os._exit(0)
        os.close(theirs)
        safe, deadline = 0, time.monotonic() + _SCOUTING_SECONDS
        while os.getppid() == run and time.monotonic() < deadline:
            if select.select([ours], [], [], 0.5)[0]:
                if not (marks := os.read(ours, len(steps))):
                    break
                safe += len(marks)
            elif os.waitid(os.P_PID, scout, os.WEXITED | os.WNOHANG | os.WNOWAIT):
                deadline = min(deadline, time.monotonic() + 0.1)
        kill(scout)
        os.waitpid(scout, 0)
        os.close(ours)
        if os.getppid() != run:
            shut_down()
        return safe

    def scout(self, steps: list[Step], marks: int) -> None:
        def held() -> list[int]:
            return [len(os.listdir(f"/proc/self/{kind}")) for kind in ("fd", "task")]

        def stop_short(event: str, args: tuple[Any, ...]) -> None:
            """Before it happens, since no guard is here, and these files are the user's own."""
            before = set(watch.made)
            watch.audit(event, args)
            for path in watch.made - before:
                is_temporary = os.path.dirname(path) in (temporary, *before) and not os.path.lexists(path)
                if not is_temporary and event != "os.mkdir":
                    os._exit(0)
                if not is_temporary:
                    # Such as the folder for logs, which a trial made only in its overlay.
                    watch.made.remove(path)
            if effects or any(each.startswith("deletes") for each in watch.side_effects):
                os._exit(0)

        watch, effects, temporary = self.watch, self.watch.side_effects, os.environ.get("TMPDIR", "/tmp").rstrip("/")
        watch.listen_with(stop_short)
        with self.warming():
            # An import that waits for its database would do so for ever here.
            signal.signal(signal.SIGALRM, lambda *_: effects and os._exit(0))
            before = held()
            for step in steps:
                step()
                if effects or held() != before or any(map(os.path.lexists, self.watch.made)):
                    os._exit(0)
                os.write(marks, b".")

    def import_library(self, name: str, path: list[str]) -> None:
        if name in sys.modules:
            return
        before = set(sys.modules)
        self.import_ahead(name, path)
        if self.django:
            self.django.check()
        elif any(self.is_own(getattr(sys.modules[each], "__dict__", {})) for each in sys.modules.keys() - before):
            raise Impure("loads the application's own code", name)

    def set_django_up(self, path: list[str], first: dict[str, str], second: dict[str, str]) -> None:
        sys.path[:] = path
        self.django = DjangoProject(self.watch, self.is_own, first, first | second)
        importlib.import_module("django").setup()
        self.django.check()

    def report_hints(self) -> None:
        bootstrap = sys.modules["importlib._bootstrap"]
        load, stacks = bootstrap._find_and_load, threading.local()
        variables = vars(os.environ)["_data"]
        at_the_start, is_set_up = dict(variables), bool(self.django)

        def find_and_load(name: str, *args: Any) -> Any:
            nonlocal is_set_up
            # gevent must patch the standard library before anything else imports it.
            if name in sys.modules or "gevent" in sys.modules or "eventlet" in sys.modules:
                return load(name, *args)
            if not is_set_up and (is_set_up := setup_under_way()):
                self.tell("django", False, "django.setup()", list(sys.path), self.given | changes())
            package, importers = name.partition(".")[0], vars(stacks).setdefault("importers", [""])
            is_news = importers[-1] != package and importers[-1] not in _STANDARD
            setting = (list(sys.path), dict.fromkeys(changes().keys() - {"DJANGO_SETTINGS_MODULE"})) if is_news else ()
            importers.append(package)
            try:
                module = load(name, *args)
            finally:
                importers.pop()
            is_own = self.is_own(getattr(module, "__dict__", {}))
            if is_news and package not in ("gevent", "eventlet") and (is_set_up or not is_own):
                self.tell("import", False, name, *setting)
            return module

        def compiling(text: str, flags: int) -> None:
            # In a cold start, most are those of imports that will be done ahead.
            if len(text) < _LONGEST_PATTERN and (self.tried or len(vars(stacks).get("importers", ())) < 2):
                self.tell("pattern", False, text, flags)

        def changes() -> dict[str, str]:
            return {os.fsdecode(name): os.fsdecode(text) for name, text in variables.items() - at_the_start.items()}

        # Python then leaves it out of an ImportError's traceback, by whose depth Flask tells that a module is missing.
        find_and_load.__code__ = find_and_load.__code__.replace(co_filename=load.__code__.co_filename)
        vars(bootstrap)["_find_and_load"] = find_and_load
        self.patterns.offer(compiling)

    def begin(self, request: dict[str, Any]) -> None:
        self.given: dict[str, str] = request["env"]
        words = request["words"]
        # In place too, for a module that has imported the list.
        self.arguments[1:] = words[len(words) - len(self.arguments) + 1 :]
        sys.argv = list(self.arguments)
        # A reloader, such as Flask's, runs this again.
        sys.orig_argv = list(words)
        if tempfile := sys.modules.get("tempfile"):
            vars(tempfile)["tempdir"] = None
        self.wsgi.BaseHandler.os_environ = self.wsgi.read_environ()
        if self.django:
            self.django.bind_afresh()
