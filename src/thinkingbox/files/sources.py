"""The source files of a user's program, found by reading its imports. Nothing is run.

The standard library, installed libraries and our own package are left out.
"""

import hashlib
import importlib.util
import os
import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

# Parsing takes some fifty times as long, and fails on the syntax of a later Python, which a server may run in.
_IMPORT = re.compile(r"import\b[ \t]*(\((?:[^)#]|#.*)*|(?:\\\n|[^\n;#])*)")
_BEFORE_IMPORT = re.compile(r"(?:[^#]*[;:])?\s*(?:from\s+([\w.]+)\s*)?")
_IMPORTED = re.compile(r"#.*|\bas\s+\w+|([\w.]+)")
_COMPUTED_IMPORTS = ("import_module(", "__import__(")
_LIBRARIES = {"site-packages", "dist-packages"}


class _File(NamedTuple):
    digest: str
    imports: list[str]
    computes_imports: bool


def imports_in(code: str) -> list[str]:
    """Dotted names that may be a user's modules. A relative one starts with its dots."""
    names = []
    for found in _IMPORT.finditer(code):
        if before := _BEFORE_IMPORT.fullmatch(code, code.rfind("\n", 0, found.start()) + 1, found.start()):
            listed = list(filter(None, _IMPORTED.findall(found[1])))
            start = before[1] + "." * (before[1][-1] != ".") if before[1] else ""
            names += [start + name for name in listed] or [start]
    return [name for name in names if may_be_own(name)]


def may_be_own(module: str) -> bool:
    top = module.partition(".")[0]
    return bool(module) and top not in ("thinkingbox", "__main__") and top not in sys.stdlib_module_names


class Sources:
    """Reads each file once, so its answers hold for the code as it was when first asked about."""

    def __init__(self) -> None:
        self._digests: dict[object, str] = {}
        self._files: dict[str, _File | None] = {}
        self._modules: dict[tuple[str, ...], str | None] = {}
        self._installed: dict[str, list[str]] = {}
        self._packages: dict[str, list[str]] = {}

    def digest(self, files: Sequence[Path], modules: Sequence[str], folders: Sequence[Path]) -> str:
        """Of the content of these files and modules, and of all that they import. Empty if none is found.

        A module is looked for beside the `files`, then in `folders`, and then where this interpreter would find it.
        """
        if (key := (*files, None, *modules, *folders)) not in self._digests:
            found = "".join(sorted(set(self.reached(files, modules, folders).values())))
            self._digests[key] = found and hashlib.sha256(found.encode()).hexdigest()
        return self._digests[key]

    def reached(self, files: Sequence[Path], modules: Sequence[str], folders: Sequence[Path]) -> dict[str, str]:
        """The digest of each of those files, by its path."""
        waiting = [path for path in map(os.path.realpath, files) if not _is_library(path)]
        roots = [*map(os.path.dirname, waiting), *map(os.path.realpath, folders)]
        roots = [root for root in dict.fromkeys(roots) if not _is_library(root)]
        waiting += [file for name in modules if may_be_own(name) for file in self._files_of(name, "", roots)]
        found: dict[str, _File | None] = {}
        while waiting:
            if (path := waiting.pop()) not in found and (file := found.setdefault(path, self._read(path))):
                waiting += [each for name in file.imports for each in self._files_of(name, path, roots)]
                waiting += self._package_of(path) if file.computes_imports else ()
        return {path: file.digest for path, file in found.items() if file}

    def _read(self, path: str) -> _File | None:
        if path not in self._files:
            try:
                with open(path, "rb") as file:
                    data = file.read().replace(b"\r\n", b"\n")
            except OSError:
                # That is for whatever runs the file to report.
                self._files[path] = None
            else:
                code = data.decode("utf-8-sig", "replace") if path.endswith(".py") else ""
                computes = any(call in code for call in _COMPUTED_IMPORTS)
                self._files[path] = _File(hashlib.sha256(data).hexdigest(), imports_in(code), computes)
        return self._files[path]

    def _files_of(self, name: str, importer: str, roots: Sequence[str]) -> Iterator[str]:
        """Those of the module and of the packages above it. The last part of a name may be no module."""
        parts = list(filter(None, name.split(".")))
        if dots := len(name) - len(name.lstrip(".")):
            places = [os.path.normpath(importer + "/.." * dots)] if importer else []
        else:
            top = parts.pop(0)
            places = [*(f"{root}/{top}" for root in roots), *self._installed_at(top)]
        for depth in range(len(parts) + 1):
            if file := self._module(*("/".join([place, *parts[:depth]]) for place in places)):
                yield file

    def _module(self, *stems: str) -> str | None:
        if stems not in self._modules:
            files = (stem + ending for stem in stems for ending in ("/__init__.py", ".py"))
            self._modules[stems] = next(filter(os.path.isfile, files), None)
        return self._modules[stems]

    def _installed_at(self, top: str) -> list[str]:
        """Where an editable install or `sys.path` has it, without any `.py`."""
        if top not in self._installed:
            try:
                spec = importlib.util.find_spec(top)
            except (ImportError, ValueError):
                spec = None
            places = (spec.submodule_search_locations or [spec.origin or ""]) if spec else []
            self._installed[top] = [place.removesuffix(".py") for place in places if place and not _is_library(place)]
        return self._installed[top]

    def _package_of(self, path: str) -> list[str]:
        """Every module of the outermost package that holds the file, if one does."""
        package = ""
        while (folder := os.path.dirname(package or path)) != package and os.path.isfile(f"{folder}/__init__.py"):
            package = folder
        if package and package not in self._packages:
            self._packages[package] = found = []
            for folder, inner, names in os.walk(package):
                inner[:] = [name for name in inner if name.isidentifier() and name not in ("tests", "__pycache__")]
                found += [f"{folder}/{name}" for name in names if name.endswith(".py") and name[0] != "."]
        return self._packages.get(package, [])


def _is_library(path: str) -> bool:
    return not _LIBRARIES.isdisjoint(path.split("/"))
