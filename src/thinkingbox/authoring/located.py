"""How a test module that we write finds a Python object of the user's."""

import os
import sys
from pathlib import Path
from typing import NamedTuple

from thinkingbox.core.errors import InputError
from thinkingbox.core.locate import find
from thinkingbox.resources.sql.world import World


class Located(NamedTuple):
    folder: str
    """From which its module is imported, as seen from the test's."""
    module: str
    name: str

    @classmethod
    def of(cls, option: str, address: str, seen_from: Path) -> "Located":
        place, _, name = address.rpartition(":")
        if not place or not name.isidentifier():
            raise InputError(
                f"{option}: {address!r} names no Python object. Write file.py:name or package.module:name."
            )
        root, module = (Path(place).parent, Path(place).stem) if place.endswith(".py") else (Path(), place)
        return cls(os.path.relpath(root.resolve(), seen_from.resolve()), module, name)


def world_at(address: str) -> World:
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    if not isinstance(world := find(address), World):
        raise InputError(f"--world: {address} is a {type(world).__name__}, not a World.")
    return world
