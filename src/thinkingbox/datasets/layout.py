"""Where a dataset keeps its files, and how names lead to them."""

import os
from pathlib import Path

from thinkingbox.core.errors import InputError, NotFoundError
from thinkingbox.core.text import suggest

_YAML = (".yaml", ".yml")


def yaml_named(folder: Path, name: str) -> Path | None:
    return next((path for suffix in _YAML if os.path.isfile(path := folder / f"{name}{suffix}")), None)


def yaml_names(folder: Path) -> list[str]:
    found = (path for path in folder.rglob("*") if path.suffix in _YAML)
    return sorted({path.relative_to(folder).with_suffix("").as_posix() for path in found})


def test_files(folder: Path) -> list[Path]:
    """Every file under `folder` that may hold tests, sorted."""
    # Hidden ones are copies, such as Jupyter's `.ipynb_checkpoints` and the `._name` that macOS leaves beside a file.
    shown = (path for path in folder.rglob("*") if not any(part[0] == "." for part in path.relative_to(folder).parts))
    return sorted(path for path in shown if path.is_file() and _may_hold_tests(path))


def is_python(path: Path) -> bool:
    return path.suffix.lower() == ".py"


def _may_hold_tests(path: Path) -> bool:
    if path.suffix.lower() not in _YAML or path.stem == "conftest" or path.stem.endswith(".meta"):
        return is_python(path)
    # Upstream passes over `.yml`, so datasets keep other things under that suffix.
    return path.suffix == ".yaml" or b"test_cases" in path.read_bytes().replace(b"\0", b"")


def split_name(name: str) -> tuple[str, str]:
    file, _, test = name.partition(":")
    if not file or not test or ":" in test:
        raise InputError(f"{name!r} is not a test's name. Write it as file:test, such as loans.py:test_renew.")
    return file, test


def look_up(root: Path, file: str) -> Path | None:
    """`a_b_c.py` is in `root`, or else in its folder `a_b`, or else in `a`."""
    words = file.split("_")
    folders = ["", *("_".join(words[:size]) for size in range(len(words) - 1, 0, -1))]
    return next((path for folder in folders if os.path.isfile(path := root / folder / file)), None)


def no_such_file(root: Path, file: str) -> NotFoundError:
    files = test_files(root)
    alike = [path for path in files if path.name == Path(file).name] or files
    return NotFoundError(
        f"there is no test file {file!r} in {root}. {suggest(file, (name_of(root, p) for p in alike))}"
    )


def name_of(root: Path, path: Path) -> str:
    """The shortest file part of a test's name that leads back to `path`."""
    if (found := look_up(root, path.name)) and found.samefile(path):
        return path.name
    return str(inside(root, path) or path.absolute())


def inside(root: Path, path: Path) -> Path | None:
    """`path` relative to `root`, whether or not either is reached through a link."""
    for locate in (os.path.abspath, os.path.realpath):
        if (located := Path(locate(path))).is_relative_to(locate(root)):
            return located.relative_to(locate(root))
    return None
