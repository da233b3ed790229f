"""What a function uses of the script, notebook or test file that holds it, which is too changeable to count whole."""

import inspect
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from decimal import Decimal
from pathlib import Path, PurePath
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

from thinkingbox.files.sources import may_be_own

_OF_THE_RUN = re.compile(
    r"(?:^|_)(?:KEY|TOKEN|SECRET|PASSWORD|URL|HOST|PORT|RUN|START|STARTED|CALL|LOG|SEEN|CACHE)S?(?:_|$)"
)
"""Addresses, keys and tallies differ between runs, and change no result."""


class Used(NamedTuple):
    texts: list[str]
    """The source of the functions and of their helpers, and the values of their constants."""
    modules: list[str]
    paths: list[str]
    """Those that constants hold."""
    folders: list[Path]
    """Where the functions are defined."""


def used_by(things: Iterable[object]) -> Used:
    """A constant is a name in capitals. Any other may hold what the trials have done so far."""
    functions, used = [each for each in things if inspect.isfunction(each)], Used([], [], [], [])
    for function in functions:
        with suppress(OSError):
            used.texts.append(inspect.getsource(function))
        used.folders.append(Path(function.__code__.co_filename).parent)
        for name, value in _names_in(function):
            home = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", None)
            if name.isupper() and isinstance(value, PurePath):
                used.paths.append(str(value))
            elif name.isupper() and not _OF_THE_RUN.search(name) and (text := _spelt(value)):
                used.texts.append(f"{name} = {text}")
            elif callable(value) and home == function.__module__:
                inner = vars(value).values() if inspect.isclass(value) else [inspect.unwrap(value)]
                functions += [each for each in inner if inspect.isfunction(each) and each not in functions]
            elif (callable(value) or isinstance(value, ModuleType)) and home in sys.modules and may_be_own(str(home)):
                used.modules.append(str(home))
    return used


def _names_in(function: FunctionType) -> Iterator[tuple[str, Any]]:
    codes = [function.__code__]
    for code in codes:
        codes += [each for each in code.co_consts if isinstance(each, CodeType)]
        yield from ((name, function.__globals__[name]) for name in code.co_names if name in function.__globals__)
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):
            yield name, cell.cell_contents


def _spelt(value: Any) -> str:
    """The same in every process. Empty for an object that is not plain data."""
    if isinstance(value, dict):
        return f"{{{', '.join(map(_spelt, value.items()))}}}"
    if isinstance(value, list | tuple | set | frozenset):
        items = list(map(_spelt, value))
        return f"[{', '.join(items if isinstance(value, list | tuple) else sorted(items))}]"
    return repr(value) if isinstance(value, str | int | float | Decimal) else ""
