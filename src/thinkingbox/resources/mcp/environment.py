"""A cached Python environment for the server packages that lie beside a `servers.yaml`.

They are installed editable, because wheels often omit a server's data files, and resolved as of the
dataset's last commit, because unpinned dependencies move on. Many package mirrors do not say when a file was
uploaded. There, the MCP SDKs are held to the major versions of that day, and the rest is current.
"""

import asyncio
import fcntl
import hashlib
import logging
import shutil
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path

from thinkingbox.core.background import apart
from thinkingbox.core.errors import ThinkingBoxError
from thinkingbox.core.paths import cache_dir
from thinkingbox.core.wording import option
from thinkingbox.processes.launcher import Launcher

log = logging.getLogger(__name__)

_MANIFESTS = ("pyproject.toml", "setup.py", "setup.cfg")
_SDK_RELEASES = {
    "mcp": {2: "2026-07-28T13:45"},
    "fastmcp": {2: "2025-04-11T16:07", 3: "2026-02-18T21:25", 4: "2026-08-31T18:20"},
}
"""When each major version came out, in UTC. Each broke servers that were written for the one before."""


def find_packages(folder: Path) -> list[Path]:
    def is_package(path: Path) -> bool:
        return (path / "pyproject.toml").is_file() or (path / "setup.py").is_file()

    return sorted(filter(is_package, folder.iterdir())) or list(filter(is_package, [folder]))


def manifests_of(packages: list[Path]) -> list[Path]:
    return [path for package in packages for name in _MANIFESTS if (path := package / name).is_file()]


async def build_environment(packages: list[Path], server: str, *, base: str = "", extras: str = "") -> str:
    """Return the environment's interpreter, building it unless an earlier or concurrent run has.

    `base` may be a range of versions, of which uv finds or fetches one. `extras` is written `[one,two]`.
    """
    manifests = manifests_of(packages)
    as_of = resolution_date(manifests)
    recipe = repr([sys.version, sys.base_prefix, as_of, [(str(path), path.read_bytes()) for path in manifests]])
    home = cache_dir("environments") / hashlib.sha256(recipe.encode()).hexdigest()[:16]
    python, ready = home / "bin/python", home / "ready"
    home.parent.mkdir(parents=True, exist_ok=True)
    with home.with_suffix(".lock").open("w") as lock:
        await apart(lambda: fcntl.flock(lock, fcntl.LOCK_EX))
        if ready.exists() and python.exists():
            log.info("Tool servers run in %s.", home)
            return str(python)
        log.info(
            "This Python cannot import server %s. Building an environment for %s, with dependencies as of %s, in %s.",
            *(server, ", ".join(package.name for package in packages), as_of[:10], home),
        )
        shutil.rmtree(home, ignore_errors=True)
        wanted = base or python_as_of(as_of)
        try:
            await _uv(home.parent, "venv", "--python", wanted, str(home))
        except ThinkingBoxError:
            if wanted in (base, sys.executable):
                raise
            # No older Python is to be had, and servers whose dependencies are pure Python need none.
            await _uv(home.parent, "venv", "--python", sys.executable, str(home))
        await _install(home, [f"{package}{extras}" for package in packages], as_of)
        ready.touch()
    return str(python)


def python_as_of(as_of: str, ours: int = sys.version_info.minor) -> str:
    """This Python, unless it came out after that day, when nothing had wheels for it. One comes out each October."""
    day = datetime.fromisoformat(as_of)
    newest = max(11, day.year - 2011 - (day.month <= 10))
    return sys.executable if ours <= newest else f">=3.11,<3.{newest + 1}"


async def _install(home: Path, packages: list[str], as_of: str) -> None:
    editable = [word for package in packages for word in ("--editable", package)]
    install = ["pip", "install", "--python", str(home / "bin/python"), "--compile-bytecode", *editable]
    try:
        await _uv(home.parent, *install, "--exclude-newer", as_of)
    except ThinkingBoxError as error:
        if "is missing an upload date" not in str(error):
            raise
        ceilings = _sdk_ceilings(as_of)
        held = f", apart from {' and '.join(ceilings)}" if ceilings else ""
        log.warning("The package index gives no upload dates, so the servers get current dependencies%s.", held)
        (constraints := home / "constraints.txt").write_text("\n".join(ceilings))
        # uv splits this option's value at spaces, which a URL has none of.
        await _uv(home.parent, *install, *(["--constraint", constraints.as_uri()] if ceilings else []))


def _sdk_ceilings(as_of: str) -> list[str]:
    later = {name: [major for major, at in majors.items() if at > as_of] for name, majors in _SDK_RELEASES.items()}
    return [f"{name}<{min(majors)}" for name, majors in later.items() if majors]


def resolution_date(manifests: list[Path]) -> str:
    """The last commit's date. For manifests that no commit holds (an archive, or an edit), when they last changed."""

    def git(*words: str | Path) -> str:
        return subprocess.run(
            ["git", *words], cwd=manifests[0].parent, capture_output=True, text=True, check=True
        ).stdout

    try:
        git("ls-files", "--error-unmatch", "--", *manifests)
        git("diff", "--quiet", "HEAD", "--", *manifests)
        moment = float(git("log", "-1", "--format=%ct"))
    except (OSError, ValueError, subprocess.CalledProcessError):
        moment = max(path.stat().st_mtime for path in manifests)
    return datetime.fromtimestamp(moment, UTC).isoformat(timespec="seconds")


async def _uv(folder: Path, *words: str) -> None:
    from uv import find_uv_bin

    launcher = Launcher([find_uv_bin(), "--no-progress", "--color", "never", *words], name="uv", cwd=str(folder))
    try:
        child = await launcher.spawn()
        await asyncio.wait([child.exited])
        if await child.stop():
            raise ThinkingBoxError(
                f"Could not build the tool servers' environment:\n{child.stderr_tail()}\n"
                "Behind a package mirror, set UV_DEFAULT_INDEX to its URL. "
                f"Or install the servers yourself and pass {option('--servers-python')}."
            )
    finally:
        await launcher.close()
