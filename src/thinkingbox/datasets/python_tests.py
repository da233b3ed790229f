"""Tests written as Python functions with YAML headers. The file is parsed once and never run.

Headers are most of a large file, so only those of the tests that are asked for are read as YAML.
"""

import ast
import itertools
import logging
import re
import textwrap
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from thinkingbox.core.errors import InputError
from thinkingbox.core.text import suggest
from thinkingbox.datasets.definition import Definition, Fields, describe_syntax_error, syntax_error
from thinkingbox.datasets.lint import statements, warn_of_ineffective_checks
from thinkingbox.files.text import read_text
from thinkingbox.files.validation import kind_of, refuse
from thinkingbox.files.yaml import Document, parse_yaml

log = logging.getLogger(__name__)

_MODULE_KEYS = frozenset(Fields.model_fields)
_FUNCTION_KEYS = _MODULE_KEYS - {"metadata"}
_HAS_KEY = re.compile(r"^!?[ \t]*\w+:", re.MULTILINE)
_LOOKS_LIKE_HEADER = re.compile(r"\s+!\s*\n|\s*(query|scenario):")


def read_python_tests(path: Path) -> list[Definition]:
    text = read_text(path)
    tree = _parse(text, path)
    source = _Source(text.split("\n"), compiles=syntax_error(tree) is None)
    tests: dict[str, Definition] = {}
    defaults: tuple[Document, ...] = ()
    for node in tree.body:
        if header := _header(node):
            defaults += (_read_defaults(header, path),)
        _warn_of_nested_tests(node, path)
        if not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            _lint(node, path)
            continue
        if node.name in tests:
            message = "%s:%d: `%s` is defined again, which hides the test above. Rename one."
            log.warning(message, path, node.lineno, node.name)
        header = _header(node.body[0])
        if header is None or isinstance(node, ast.AsyncFunctionDef):
            _warn_if_meant_as_test(node, path, tree)
            _lint(node, path)
        elif _HAS_KEY.search(str(header.value)) or _read_header(header, path).data is not None:
            span = _span(node, source.lines)
            source.blank(span)
            tests[node.name] = _Function(path, node.name, source, node, span, header, defaults)
    return list(tests.values())


class _Source:
    def __init__(self, lines: list[str], *, compiles: bool) -> None:
        self.lines, self.compiles = lines, compiles
        self.shared = list(lines)
        """The lines with every test's left empty."""

    def blank(self, span: slice) -> None:
        self.shared[span] = [""] * (span.stop - span.start)

    def with_only(self, span: slice) -> list[str]:
        return self.shared[: span.start] + self.lines[span] + self.shared[span.stop :]


@dataclass
class _Merged(Document):
    """Headers laid over each other. A key is reported in the header that set it."""

    layers: tuple[Document, ...] = ()

    def line(self, *keys: Any) -> int:
        return self._layer(keys).line(*keys)

    def warn_of_lookalikes(self, *keys: Any) -> None:
        self._layer(keys).warn_of_lookalikes(*keys)

    def _layer(self, keys: tuple[Any, ...]) -> Document:
        return next((layer for layer in reversed(self.layers) if keys and keys[0] in layer.data), self.layers[-1])


@dataclass
class _Function(Definition):
    source: _Source
    node: ast.FunctionDef
    span: slice
    header: ast.Constant
    defaults: tuple[Document, ...]
    merged: _Merged | None = None

    def document(self) -> _Merged:
        if self.merged is None:
            own = _as_mapping(_read_header(self.header, self.path))
            inherited = {key: value for layer in self.defaults for key, value in layer.data.items()}
            data = inherited | own.data
            if isinstance(inherited.get("tags"), list) and isinstance(own.data.get("tags"), list):
                data["tags"] = inherited["tags"] + own.data["tags"]
            self.merged = _Merged(data, own.origin, layers=(*self.defaults, own))
        return self.merged

    def fields(self, *, strict: bool) -> Fields:
        document = self.document()
        own = document.layers[-1]
        if strict:
            refuse(_not_allowed(own, key) for key in own.data if key not in _FUNCTION_KEYS)
        return document.validate(Fields)

    def code(self) -> str:
        code = "\n".join([*self.source.with_only(self.span), f"__tb_test_fn = {self.name}\n"])
        # The fault may lie in another test, which this one does not include.
        if not self.source.compiles and (error := syntax_error(code)):
            raise InputError(f"{self.path}:{error[0]}: {error[1]}")
        _lint(self.node, self.path)
        return code


def _parse(text: str, path: Path) -> ast.Module:
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        line, problem = describe_syntax_error(error)
        raise InputError(f"{path}:{line}: {problem}") from None
    for first, second in itertools.pairwise(tree.body):
        if first.end_lineno == second.lineno:
            raise InputError(f"{path}:{second.lineno}: two top-level statements share this line. Give each its own.")
    return tree


def _string(node: ast.stmt) -> ast.Constant | None:
    if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant) and isinstance(node.value.value, str):
        return node.value
    return None


def _header(node: ast.stmt) -> ast.Constant | None:
    string = _string(node)
    return string if string and str(string.value).startswith("!") else None


def _read_header(header: ast.Constant, path: Path) -> Document:
    return parse_yaml(textwrap.dedent(str(header.value)[1:]), path, header.lineno)


def _as_mapping(header: Document) -> Document:
    if not isinstance(header.data, dict):
        raise InputError(f"{header.where()}: a header holds `key: value` lines, but this is {kind_of(header.data)}.")
    return header


def _read_defaults(header: ast.Constant, path: Path) -> Document:
    document = _read_header(header, path)
    if document.data is None:
        document.data = {}
    for key in [key for key in _as_mapping(document).data if key not in _MODULE_KEYS]:
        advice = suggest(str(key), _MODULE_KEYS)
        log.warning("%s: `%s` is not a known key, so it is ignored. %s", document.where(key), key, advice)
        del document.data[key]
    return document


def _not_allowed(header: Document, key: Any) -> str:
    advice = "Move it to a module header." if key in _MODULE_KEYS else suggest(str(key), _FUNCTION_KEYS)
    return f"{header.where(key)}: `{key}` is not a key of a test's header. {advice}"


def _span(node: ast.FunctionDef, lines: list[str]) -> slice:
    start = (node.decorator_list[0] if node.decorator_list else node).lineno - 1
    # A decorator in brackets can start below its `@`.
    while node.decorator_list and not lines[start].lstrip().startswith("@"):
        start -= 1
    return slice(start, node.end_lineno)


def _warn_if_meant_as_test(node: ast.FunctionDef | ast.AsyncFunctionDef, path: Path, tree: ast.Module) -> None:
    """A test that is passed over in silence is missing from every score."""
    string = _string(node.body[0])
    takes_x = any(each.arg == "x" for each in node.args.args)
    is_named_so = node.name.startswith("test")
    if _header(node.body[0]):
        problem = "is async, so it is not a test. Use a plain def."
    elif string and (takes_x or is_named_so) and _LOOKS_LIKE_HEADER.match(str(string.value)):
        problem = 'is not a test, because its header does not start with """!'
    elif takes_x and is_named_so and not _is_used(node.name, tree):
        problem = 'is not a test. Make a header its first statement: a plain string that starts with """!'
    else:
        return
    log.warning("%s:%d: `%s` %s", path, node.lineno, node.name, problem)


def _is_used(name: str, tree: ast.Module) -> bool:
    return any(isinstance(node, ast.Name) and node.id == name for node in ast.walk(tree))


def _warn_of_nested_tests(statement: ast.stmt, path: Path) -> None:
    for node in statements(statement):
        if node is not statement and isinstance(node, ast.FunctionDef) and _header(node.body[0]):
            log.warning("%s:%d: `%s` is not a test. Move it to the top level.", path, node.lineno, node.name)


def _lint(statement: ast.stmt, path: Path) -> None:
    warn_of_ineffective_checks(statement, lambda line: f"{path}:{line}")
