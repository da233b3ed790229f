"""Decides whether imports left anything that forks would share, and gives each fork its own randomness."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import os
import random
import signal
import sys
import threading
import time
import traceback
import weakref
from collections.abc import Callable, Collection, Iterator
from typing import Any

from .descendants import children
from .inputs import LISTED, READ, SOUGHT, noting_sought_paths

_FILE_RELAYS = ("os", "genericpath", "posixpath", "pathlib", "glob", "shutil", "contextlib", __name__.partition(".")[0])
_NOTHING: dict[str, object] = {}
_SERVING = ("asyncio", "fastmcp", "mcp")
_DRAWS = "draws a random value"
_FILES = "an open file or socket"
_MAKES, _LINKS = ("os.mkdir", "sqlite3.connect"), ("os.rename", "os.link", "os.symlink")
_DELETES = ("os.remove", "os.rmdir", "os.truncate", "shutil.rmtree")
_CONNECTS = ("socket.connect", "socket.sendto")
_STARTS = ("subprocess.Popen", "os.system", "os.posix_spawn", "os.fork", "os.forkpty")
EFFECTS = frozenset(("open", "os.listdir", "os.scandir", *_MAKES, *_LINKS, *_DELETES, *_CONNECTS, *_STARTS))
"""The audit events that we look into."""


class Impure(Exception):
    """Warming left something that forks would share."""

    def __init__(self, effect: str, doer: str = "one of its imports") -> None:
        super().__init__(f"{doer} {effect}")
        self.effect = effect


def open_files() -> dict[int, str]:
    files = {}
    for descriptor in os.listdir("/proc/self/fd"):
        with contextlib.suppress(OSError):
            files[int(descriptor)] = os.readlink(f"/proc/self/fd/{descriptor}")
    return files


def holdings() -> dict[str, Any]:
    """What this process has that a fork would share or lose."""
    if len(os.listdir("/proc/self/task")) > 1 and threading.active_count() == 1:
        # Fork-safe native pools, such as OpenBLAS's, stop their threads at a fork.
        pid = os.fork()
        if pid == 0:
            os._exit(0)
        os.waitpid(pid, 0)
    with open("/proc/self/maps") as maps:
        shared = [line for line in maps if line.split()[1] == "rw-s"]
    return {"a thread": len(os.listdir("/proc/self/task")), _FILES: open_files(), "shared memory": shared}


def unseeded_numpy() -> Any:
    numpy = sys.modules.get("numpy.random")
    # numpy.random.seed(n) drops the seed sequence.
    return numpy if numpy and getattr(numpy.mtrand._rand._bit_generator, "_seed_seq", True) is not None else None


def is_the_time(seed: Any) -> bool:
    """In seconds, or in thousandths, millionths or billionths of one."""
    now = time.time()
    return isinstance(seed, (int, float)) and any((now - 600) * 1000**n < seed < (now + 1) * 1000**n for n in range(4))


def sqlite_reseeder() -> Callable[[], object] | None:
    """SQLite has one generator for the process, which a database in memory never reseeds."""
    with contextlib.suppress(OSError, AttributeError):
        library = ctypes.CDLL(getattr(sys.modules["_sqlite3"], "__file__", None))
        return functools.partial(library.sqlite3_randomness, 0, None)
    return None


class Watch:
    """Notices what imports do beyond defining things, and how they set up randomness."""

    def __init__(self, is_own: Callable[[dict[str, Any]], bool]) -> None:
        self.is_own = is_own
        self.active = False
        self.made: set[str] = set()
        self.inputs: set[tuple[str, str]] = set()
        self.reseed_sqlite: Callable[[], object] | None = None
        self.libraries: set[str] = set()
        """Those that the program has loaded with `ctypes`."""
        self.side_effects: list[str] = []
        self.drawn: list[bytes] | None = None
        """Before a checkpoint: random bytes that may be names, which are judged later."""
        self.seeded = False
        self.unseeded: weakref.WeakSet[random.Random] = weakref.WeakSet()
        self.hook: Any = functools.partial(self.audit)
        sys.addaudithook(self.hook)
        vars(os)["urandom"] = vars(random)["_urandom"] = functools.partial(self.urandom, os.urandom)
        self.spy(os, "getpid", lambda: self.drew("reads its process id"))
        for name in ("random", "getrandbits"):
            self.spy(random, name, lambda *_: self.drawing(vars(random)["_inst"]))
        self.spy(random, "seed", lambda a=None, *_, **__: setattr(self, "seeded", a is not None and not is_the_time(a)))
        with contextlib.suppress(ImportError, AttributeError):
            self.spy(__import__("_uuid"), "generate_time_safe", lambda: self.drew(_DRAWS))
        for name in ("alarm", "setitimer"):
            self.spy(signal, name, lambda *_: self.side_effects.append("sets a timer"))
        self.spy(random.Random, "seed", self.seeding)

    def spy(self, owner: Any, name: str, note: Callable[..., object]) -> None:
        original = getattr(owner, name)

        @functools.wraps(original)
        def noted(*args: Any, **kwargs: Any) -> Any:
            if self.active:
                note(*args, **kwargs)
            return original(*args, **kwargs)

        setattr(owner, name, noted)

    def urandom(self, draw: Callable[[int], bytes], size: int) -> bytes:
        value = draw(size)
        if self.active:
            self.drew(_DRAWS, value)
        return value

    def keep_from_imports(self, variables: Collection[str]) -> None:
        """Each fork has its own values of these."""

        def read(_: object, name: str) -> None:
            if name in variables:
                self.side_effects.append(f"reads {name}")

        self.spy(type(os.environ), "__getitem__", read)

    def seeding(self, generator: random.Random, a: Any = None, *_: Any, **__: Any) -> None:
        (self.unseeded.add if a is None or is_the_time(a) else self.unseeded.discard)(generator)

    def drawing(self, generator: random.Random, *_: Any) -> None:
        if generator in self.unseeded or (generator is vars(random)["_inst"] and not self.seeded):
            self.drew(_DRAWS)

    def drew(self, effect: str, value: bytes = b"") -> None:
        """A library's private entropy is harmless; the program's own may name a trial's resources.

        Before a checkpoint, what a library draws for the program may be a part of the trial's state, and counts too.
        The SDK draws only for itself.
        """
        for frame, _ in traceback.walk_stack(sys._getframe()):
            module = frame.f_globals.get("__name__", "")
            relays = module in ("uuid", "secrets", "random", "tempfile") or module.startswith("numpy.random")
            if self.drawn is not None and effect == _DRAWS and not self.is_own(frame.f_globals):
                relays = module.partition(".")[0] not in _SERVING
            # Finding the temporary folder draws a name, and throws it away.
            if frame.f_globals is not globals() and (not relays or frame.f_code.co_name == "_get_default_tempdir"):
                if self.is_own(frame.f_globals) and self.drawn is not None and len(value) >= 16:
                    self.drawn.append(value)
                elif self.is_own(frame.f_globals):
                    self.side_effects.append(f"{effect} (in {module})")
                return

    def audit(self, event: str, args: tuple[Any, ...]) -> None:
        if event in EFFECTS and self.active:
            self.note(event, args)
        elif event == "ctypes.dlopen" and args[0] and "_sqlite3" not in str(args[0]):
            self.libraries.add(str(args[0]))

    def listen_with(self, hook: Callable[[str, tuple[Any, ...]], object]) -> None:
        """An audit hook cannot be removed, only made to call something else."""
        self.hook.__setstate__((hook, (), None, None))

    def reaches_outside(self, event: str, args: tuple[Any, ...]) -> bool:
        """Whether what is about to happen can be seen by another process."""
        before = len(self.side_effects), len(self.made)
        self.note(event, args)
        return before != (len(self.side_effects), len(self.made))

    def note(self, event: str, args: tuple[Any, ...]) -> None:
        if event == "open":
            if (args[2] or 0) & (os.O_WRONLY | os.O_RDWR | os.O_CREAT):
                self.touched(args[0], made=True)
            elif args[0] in ("/dev/urandom", "/dev/random"):
                self.drew(_DRAWS)
            elif not isinstance(args[0], int):
                self.inputs.add((READ, os.path.abspath(os.fsdecode(args[0]))))
        elif event in ("os.listdir", "os.scandir"):
            self.looked(LISTED, args[0] or ".")
        elif event == "os.mkdir":
            self.touched(args[0], made=True)
        elif event == "sqlite3.connect":
            self.touched(args[0], made=True)
            self.reseed_sqlite = sqlite_reseeder()
            if not self.reseed_sqlite:
                self.side_effects.append("opens a database")
        elif event in _LINKS:
            self.touched(args[1], made=True)
        elif event in _DELETES:
            self.touched(args[0], made=False)
        elif event in _CONNECTS:
            self.side_effects.append("opens a connection")
        elif event in _STARTS:
            callers = {frame.f_globals.get("__name__") for frame, _ in traceback.walk_stack(sys._getframe())}
            # These two only ask the system about itself.
            if not callers & {"ctypes.util", "platform"}:
                self.side_effects.append("starts a subprocess")

    def looked(self, use: str, target: Any) -> None:
        """Only for the program's own code: libraries look all over the working directory, which a run fills."""
        frame: Any = sys._getframe() if self.active and isinstance(target, (str, bytes, os.PathLike)) else None
        while frame and str(frame.f_globals.get("__name__")).partition(".")[0] in _FILE_RELAYS:
            frame = frame.f_back
        if frame and self.is_own(frame.f_globals):
            self.inputs.add((use, os.path.abspath(os.fsdecode(target))))

    def touched(self, target: Any, made: bool) -> None:
        if isinstance(target, int):
            return
        name = os.fsdecode(target)
        if name in ("", ":memory:", os.devnull) or "__pycache__" in name or ".pyc" in name:
            return
        path = os.path.abspath(name)
        if name.startswith("file:") and "memory" not in name:
            self.side_effects.append(f"opens the database {name}")
        elif made and not os.path.isdir(path):
            self.made.add(path)
        elif not made and path not in self.made:
            self.side_effects.append(f"deletes {path}")

    @contextlib.contextmanager
    def imports(self, renewed: Callable[[], set[int]] = set) -> Iterator[None]:
        """`renewed` gives the descriptors that may be left, since each fork will have its own."""
        before, processes = holdings(), children()
        # Every other way to draw goes through these two.
        for name in ("random", "getrandbits"):
            self.spy(random.Random, name, self.drawing)
        self.active = True
        try:
            with noting_sought_paths(functools.partial(self.looked, SOUGHT)):
                yield
        finally:
            self.active = False
            for name in ("random", "getrandbits"):
                delattr(random.Random, name)
        # An untouched MT19937 starts with this word, at this position.
        state = numpy.get_state(legacy=False)["state"] if (numpy := unseeded_numpy()) else {}
        if "key" in state and (state["key"][0], state["pos"]) != (1 << 31, 623):
            self.side_effects.append("draws a random value from numpy")
        self.side_effects += [f"writes {path}" for path in sorted(self.made) if os.path.lexists(path)]
        after = holdings()
        for descriptor in renewed():
            before[_FILES][descriptor] = after[_FILES][descriptor]
        self.side_effects += [f"leaves {what}" for what, held in after.items() if held != before[what]]
        if children() - processes:
            self.side_effects.append("starts a subprocess")
        if self.side_effects:
            raise Impure(self.side_effects[0])

    def fork(self, *, keep_watching: bool) -> int:
        """Give the child fresh randomness, except where an import chose a seed."""
        state = random.getstate() if self.seeded else None
        pid = os.fork()
        if pid == 0 and state:
            random.setstate(state)
        if pid == 0 and not keep_watching:
            # Every id() calls the hook, so it becomes a no-op written in C.
            self.listen_with(_NOTHING.get)
            for generator in self.unseeded:
                generator.seed()
            if numpy := unseeded_numpy():
                numpy.seed()
            if self.reseed_sqlite:
                self.reseed_sqlite()
        return pid
