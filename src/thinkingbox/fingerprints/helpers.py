"""What a function uses of the script, notebook or test file that holds it, which is too changeable to count whole."""

import ast
import inspect
import linecache
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

from thinkingbox.files.sources import may_be_own
from thinkingbox.fingerprints.variables import OF_THE_RUN


class Used(NamedTuple):
    texts: list[str]
    """The source of the functions, of their helpers and of their constants."""
    modules: list[str]
    folders: list[Path]
    """Where the functions are defined."""


def used_by(things: Iterable[object]) -> Used:
    """A constant is a name in capitals. It counts as it is written: its value may be a time, or a tally of trials."""
    functions, used = [each for each in things if inspect.isfunction(each)], Used([], [], [])
    for function in functions:
        with suppress(OSError):
            used.texts.append(inspect.getsource(function))
        used.folders.append(Path(function.__code__.co_filename).parent)
        constants = []
        for name, value in _names_in(function):
            home = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", None)
            if callable(value) and home == function.__module__:
                inner = vars(value).values() if inspect.isclass(value) else [inspect.unwrap(value)]
                functions += [each for each in inner if inspect.isfunction(each) and each not in functions]
            elif (callable(value) or isinstance(value, ModuleType)) and home in sys.modules and may_be_own(str(home)):
                used.modules.append(str(home))
            elif name.isupper():
                constants.append(name)
        used.texts.extend(_definitions(constants, function) if constants else ())
    return used


def _names_in(function: FunctionType) -> Iterator[tuple[str, Any]]:
    codes = [function.__code__]
    for code in codes:
        codes += [each for each in code.co_consts if isinstance(each, CodeType)]
        yield from ((name, function.__globals__[name]) for name in code.co_names if name in function.__globals__)
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):
            yield name, cell.cell_contents


def _definitions(constants: list[str], function: FunctionType) -> Iterator[str]:
    """And those of the constants that they use. In a notebook, the last cell that defines one counts."""
    cells = function.__globals__.get("_ih") or ["".join(linecache.getlines(function.__code__.co_filename))]
    written = {name: nodes for cell in cells for name, nodes in _constants_in(cell).items()}
    for name in constants:
        for node in written.get(name, ()) if not OF_THE_RUN.search(name) else ():
            yield ast.unparse(node)
            names = (each.id for each in ast.walk(node) if isinstance(each, ast.Name))
            constants += [each for each in dict.fromkeys(names) if each not in constants]


@lru_cache(256)
def _constants_in(code: str) -> dict[str, list[ast.AST]]:
    """What each is assigned or imported by. `A, B = 1, 2` is two assignments."""
    found: dict[str, list[ast.AST]] = {}
    with suppress(SyntaxError, ValueError, RecursionError):
        for node in ast.walk(ast.parse(code)):
            if isinstance(node, ast.ImportFrom):
                for each in node.names:
                    found.setdefault(each.asname or each.name, []).append(ast.ImportFrom(node.module, [each], 0))
            elif isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
                target, value = node.targets[0] if isinstance(node, ast.Assign) else node.target, node.value
                targets = target.elts if isinstance(target, ast.Tuple) else [target]
                values = value.elts if isinstance(value, ast.Tuple) and len(targets) > 1 else [value] * len(targets)
                for one, its in zip(targets, values, strict=False):
                    if isinstance(one, ast.Name):
                        found.setdefault(one.id, []).append(ast.Assign([one], its, lineno=0))
    return {name: nodes for name, nodes in found.items() if name.isupper()}
