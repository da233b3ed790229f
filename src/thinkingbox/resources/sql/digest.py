"""A digest of what makes a world behave as it does. It covers content, and never where that is kept."""

import hashlib
import inspect
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from thinkingbox.core import jsonio
from thinkingbox.diff.values import plain
from thinkingbox.resources.sql.seeds.csv_files import Csv
from thinkingbox.resources.sql.sqlite.files import held_open


class Database(NamedTuple):
    """A user's SQLite file."""

    path: Path


def digest(ingredients: Iterable[object]) -> str:
    """A path stands for its file's content, and a function for its source."""
    whole = hashlib.sha256()
    for each in ingredients:
        # What cannot be read is for the first trial to report.
        with suppress(OSError):
            whole.update(hashlib.sha256(_content(each)).digest())
    return whole.hexdigest()[:16]


def functions_digest(things: Iterable[object]) -> str:
    """Of the functions' own source, and not of their files, which may hold other tasks."""
    return "".join(_of_function(thing) for thing in things if inspect.isfunction(thing))


@lru_cache(1024)
def _of_function(function: object) -> str:
    return digest([function])


def _content(ingredient: object) -> bytes:
    if isinstance(ingredient, Csv):
        options = repr(replace(ingredient, path=Path(ingredient.path).name))
        return _content(Path(ingredient.path)) + options.replace(", null=None", "").encode()
    if isinstance(ingredient, Path | Database):
        # Reading by lines bounds the memory, and lets a checkout with CRLF equal one without.
        content = hashlib.sha256()
        with ingredient.open("rb") if isinstance(ingredient, Path) else held_open(ingredient.path) as lines:
            for line in lines:
                content.update(line.rstrip(b"\r\n") + b"\n")
        return content.digest()
    return inspect.getsource(ingredient).encode() if inspect.isfunction(ingredient) else jsonio.dumps(plain(ingredient))
