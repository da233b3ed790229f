"""Giving the modules that a test imports the same asserts as the test itself."""

import ast
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import decode_source
from types import CodeType, ModuleType

from thinkingbox.grading.asserts import compile_checked, source_lines

_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep


class _Loader(SourceFileLoader):
    def get_code(self, fullname: str) -> CodeType | None:
        data = self.get_data(self.path)
        if b"assert" not in data:
            return super().get_code(fullname)
        source = decode_source(data)
        return compile_checked(ast.parse(source, self.path), source_lines(source), self.path)


class _Finder:
    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        for finder in sys.meta_path:
            find = getattr(finder, "find_spec", None)
            spec: ModuleSpec | None = find(name, path, target) if find and finder is not self else None
            if spec is not None:
                if type(spec.loader) is SourceFileLoader and spec.origin and _needs_rewriting(spec.origin):
                    spec.loader = _Loader(name, spec.origin)
                return spec
        return None


def _needs_rewriting(path: str) -> bool:
    # Libraries are large and their bytecode is cached, so they are left alone unless `-O` would drop their asserts.
    if "site-packages" in path or "dist-packages" in path:
        return bool(sys.flags.optimize)
    return not path.startswith(_STANDARD_LIBRARY)


@contextmanager
def checked_imports() -> Iterator[None]:
    """Also makes the working directory importable, as it is for `python -m`."""
    finder, here = _Finder(), os.getcwd()
    added = here not in sys.path and "" not in sys.path
    if added:
        sys.path.insert(0, here)
    sys.meta_path.insert(0, finder)
    try:
        yield
    finally:
        sys.meta_path.remove(finder)
        if added and here in sys.path:
            sys.path.remove(here)
