"""Real servers for the tests of tools, processes and the proxy."""

import asyncio
import contextlib
import fcntl
import functools
import hashlib
import json
import os
import shutil
import subprocess
import sys
import sysconfig
import textwrap
import time
from pathlib import Path

from uv import find_uv_bin

from thinkingbox.resources.mcp.host import LocalHost
from thinkingbox.resources.mcp.servers import ProcessServer, Servers
from thinkingbox.resources.mcp.toolbox import SessionOptions

PROGRAMS = Path(__file__).with_name("programs")
PLAIN = [sys.executable, str(PROGRAMS / "plain.py")]

_REQUIREMENTS = {
    "mcp1": ["fastmcp>=3,<4", "mcp>=1.30,<2"],
    "fastmcp3": ["fastmcp>=3,<4", "mcp>=1.30,<2"],
    "fastmcp4": ["fastmcp>=4,<5"],
}


@functools.cache
def python_with(sdk):
    """An interpreter that has `sdk`. Their pins collide, so all but ours are built once and kept."""
    return sys.executable if sdk == "mcp2" else python_having(*_REQUIREMENTS[sdk])


def python_having(*requirements):
    name = hashlib.sha256(repr([list(requirements), sys.version, sys.base_prefix]).encode()).hexdigest()[:12]
    home = Path(__file__).parents[2] / ".pytest_cache/environments" / name
    home.parent.mkdir(parents=True, exist_ok=True)
    python, uv = home / "bin/python", [find_uv_bin(), "--quiet"]
    with home.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not ((home / "ready").exists() and python.exists()):
            shutil.rmtree(home, ignore_errors=True)
            subprocess.run([*uv, "venv", "--python", sys.executable, home], check=True)
            subprocess.run([*uv, "pip", "install", "--python", python, *requirements], check=True)
            borrow_bytecode(home)
            (home / "ready").touch()
    return str(python)


def borrow_bytecode(home):
    """Saves an environment compiling the packages that ours has too. Python ignores bytecode of any other source."""
    ours, theirs = sysconfig.get_path("purelib"), sysconfig.get_path("purelib", "venv", {"base": home})
    for folder, _, _ in os.walk(theirs):
        compiled = Path(ours, os.path.relpath(folder, theirs), "__pycache__")
        with contextlib.suppress(OSError):
            shutil.copytree(compiled, Path(folder, "__pycache__"), copy_function=os.link)


def host_of(command=PLAIN, *, memory_mb=None, **entry):
    """A host with one server, called `s`."""
    return LocalHost(Servers({"s": ProcessServer(command=command, **entry)}), memory_mb=memory_mb)


def trial(host, *tools, config=None, **options):
    return host.open({"s": config or {}}, tools, SessionOptions(**options))


def write_server(folder, top="", probe="None", **modules):
    """A server that starts with the code `top`, beside `modules`. Its tool `probe` evaluates an expression."""
    shutil.copy(PROGRAMS / "wire.py", folder)
    for name, source in modules.items():
        (folder / f"{name}.py").write_text(textwrap.dedent(source))
    main = f"import wire\n{textwrap.dedent(top)}\nwire.serve({{'probe': lambda: {probe}}})\n"
    (folder / "server.py").write_text(main)
    return [sys.executable, "-B", str(folder / "server.py")]


async def probes(host, count=3):
    """What `probe` gives in each of `count` trials that are open at once."""
    async with contextlib.AsyncExitStack() as trials:
        boxes = [await trials.enter_async_context(trial(host, "probe")) for _ in range(count)]
        return [json.loads(await box.call("probe", {})) for box in boxes]


def children_of(*parents):
    return [int(pid) for each in parents for pid in Path(f"/proc/{each}/task/{each}/children").read_text().split()]


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


async def eventually(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "It never happened."
        await asyncio.sleep(0.01)


async def killing_it_ends_what_it_names(run):
    """`run` prints a JSON list of process ids."""
    with run:
        try:
            pids = json.loads(run.stdout.readline())
            assert all(map(is_running, pids))
        finally:
            run.kill()
    await eventually(lambda: not any(map(is_running, pids)))
