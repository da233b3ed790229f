"""The libraries that run an embedding model. Few users search, so they are installed on first use, in our cache."""

import fcntl
import hashlib
import importlib.metadata
import re
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Callable, Sequence
from pathlib import Path

from thinkingbox.core.errors import ThinkingBoxError
from thinkingbox.core.paths import cache_dir

REQUIREMENTS = ("huggingface-hub>=0.34,<3", "numpy>=1.26,<3", "tokenizers>=0.20,<1")
FOR_ONNX = ("onnxruntime>=1.20,<2",)
"""The default model does without it. Together they are the extra `search`."""


def provide(requirements: Sequence[str] = REQUIREMENTS, on_install: Callable[[], object] = lambda: None) -> None:
    """Make them importable in this process, which must be one of our own: they may hide the user's versions."""
    if all(map(_is_met, requirements)):
        return
    recipe = repr([sysconfig.get_config_var("SOABI"), sysconfig.get_platform(), requirements])
    home = cache_dir("environments") / f"search-{hashlib.sha256(recipe.encode()).hexdigest()[:16]}"
    try:
        if not home.exists():
            on_install()
            _install(requirements, home)
    except (OSError, subprocess.CalledProcessError) as error:
        reason = error.stderr.strip()[-1000:] if isinstance(error, subprocess.CalledProcessError) else error
        raise ThinkingBoxError(
            f"Cannot install the libraries that search needs into {home}:\n{reason}\n"
            "This needs the network once. Behind a package mirror, set UV_DEFAULT_INDEX to its URL. "
            "Or install them yourself: pip install 'thinkingbox[search]'."
        ) from None
    sys.path.insert(0, str(home))


def _is_met(requirement: str) -> bool:
    name, least, beyond = re.split(r">=|,<", requirement)
    try:
        return _numbers(least) <= _numbers(importlib.metadata.version(name)) < _numbers(beyond)
    except importlib.metadata.PackageNotFoundError:
        return False


def _numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)]


def _install(requirements: Sequence[str], home: Path) -> None:
    """`home` appears whole or not at all."""
    from uv import find_uv_bin

    home.parent.mkdir(parents=True, exist_ok=True)
    with home.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if home.exists():
            return
        shutil.rmtree(partial := home.with_suffix(".partial"), ignore_errors=True)
        words = ["pip", "install", "--python", sys.executable, "--target", str(partial), "--compile-bytecode"]
        # uv holds the lock too, since it finishes even if we are killed.
        subprocess.run(
            [find_uv_bin(), "--quiet", "--color", "never", *words, *requirements],
            cwd=home.parent,
            pass_fds=[lock.fileno()],
            capture_output=True,
            text=True,
            check=True,
        )
        partial.rename(home)
