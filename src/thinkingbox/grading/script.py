"""A test's source: where it came from, and how a failure in it is shown."""

import ast
import linecache
import marshal
import os
import traceback
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from types import CodeType
from typing import NamedTuple

from thinkingbox.grading.asserts import compile_checked, source_lines

ENTRY = "__tb_test_fn"
_NO_LINE = "<no line of the test file>"

_PACKAGE = os.path.dirname(os.path.dirname(__file__))
_OURS = (*(os.path.join(_PACKAGE, part, "") for part in ("grading", "fixtures", "common")), "<frozen importlib")


class Compiled(NamedTuple):
    """The code, and what the test function's `def` says before any of it has run."""

    code: CodeType
    lineno: int = -1
    parameters: tuple[str, ...] = ()
    takes_any_keyword: bool = True


@dataclass(frozen=True)
class Script:
    source: str
    filename: str
    function: str = ENTRY
    is_file: bool = False
    """It is the test file itself, so it has a `__file__` and prints to the terminal."""

    @cached_property
    def lines(self) -> list[str]:
        return source_lines(self.source)

    def compile(self) -> Compiled:
        tree = ast.parse(self.source, self.filename)
        found = _find_definition(tree, self.function)
        code = compile_checked(tree, self.lines, self.filename)
        if found is None:
            return Compiled(code)
        names = tuple(each.arg for each in found.args.posonlyargs + found.args.args)
        return Compiled(code, found.lineno, names, found.args.kwarg is not None)

    def register(self) -> None:
        """Make tracebacks, `inspect` and debuggers show this source, whatever the file holds by now."""
        linecache.cache[self.filename] = (len(self.source), None, self.lines, self.filename)

    def line(self, number: int) -> str:
        return self.lines[number - 1].rstrip("\n") if 0 < number <= len(self.lines) else _NO_LINE

    def is_beside(self, module: str) -> bool:
        path = os.path.join(os.path.dirname(self.filename), module)
        return os.path.isfile(f"{path}.py") or os.path.isfile(os.path.join(path, "__init__.py"))

    def deepest_line(self, frames: Iterable[traceback.FrameSummary]) -> int:
        return next((f.lineno or -1 for f in reversed(list(frames)) if f.filename == self.filename), -1)

    def explain(self, error: BaseException) -> tuple[str, int]:
        """The traceback without our own frames, and the deepest line of the test in it, or -1."""
        self.register()
        shown = traceback.TracebackException.from_exception(error, compact=True, lookup_lines=False)
        lineno = self.deepest_line(shown.stack)
        if isinstance(error, SyntaxError) and error.filename == self.filename:
            lineno = error.lineno or -1
        linked = [shown]
        for each in linked:
            each.stack = theirs(each.stack)
            linked += [other for other in (each.__cause__, each.__context__, *(each.exceptions or ())) if other]
        return "".join(shown.format()), lineno


@lru_cache(maxsize=1024)
def precompile(source: str, filename: str) -> bytes:
    """The marshalled `Compiled`, made once for all trials of a task. Empty if the grading must meet the error."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return marshal.dumps(tuple(Script(source, filename).compile()))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return b""


def _find_definition(tree: ast.Module, name: str) -> ast.FunctionDef | ast.AsyncFunctionDef | None:
    for statement in reversed(tree.body):
        match statement:
            case ast.FunctionDef() | ast.AsyncFunctionDef() if statement.name == name:
                return statement
            case ast.Assign(targets=[ast.Name(id=target)], value=value) if target == name:
                if not isinstance(value, ast.Name):
                    return None
                name = value.id
    return None


def theirs(frames: Iterable[traceback.FrameSummary]) -> traceback.StackSummary:
    return traceback.StackSummary(frame for frame in frames if not frame.filename.startswith(_OURS))
