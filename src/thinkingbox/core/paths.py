"""Where we keep what can be rebuilt, and where an interpreter is."""

import os
import shutil
from pathlib import Path

from thinkingbox.core.errors import NotFoundError
from thinkingbox.core.wording import option


def cache_dir(name: str) -> Path:
    """The folder `name` under `$THINKINGBOX_CACHE`, by default `~/.cache/thinkingbox`. It may not exist yet."""
    if chosen := os.environ.get("THINKINGBOX_CACHE"):
        return Path(chosen).expanduser().absolute() / name
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "thinkingbox" / name


def find_python(name: Path | str | None) -> str | None:
    """The interpreter that `name` stands for: a command, a path, or an environment's folder."""
    if name is None:
        return None
    path = os.path.expanduser(name)
    found = shutil.which(os.path.join(path, "bin", "python") if os.path.isdir(path) else path)
    if found is None:
        raise NotFoundError(f"{option('--servers-python')}: there is no interpreter {name}.")
    # Not resolved: an environment's interpreter is a link to the base one.
    return os.path.abspath(found)
