"""Compiling tests so that their asserts always run and, on failing, show the values involved.

Each operand is wrapped in a call that notes its value and hands it on. The expression keeps its shape, so
evaluation order, short-circuiting and line numbers are Python's own.
"""

import ast
import builtins
import io
from collections.abc import Sequence
from types import CodeType
from typing import TypeVar

from thinkingbox.grading.explain import Operands

# Not identifiers, so no test can collide with them. As a builtin, the class needs no import in rewritten modules.
_CLASS, _LOCAL = "@Operands", "@operands"
setattr(builtins, _CLASS, Operands)

_SYMBOLS = {
    ast.Eq: "==",
    ast.NotEq: "!=",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.Is: "is",
    ast.IsNot: "is not",
    ast.In: "in",
    ast.NotIn: "not in",
}
_Node = TypeVar("_Node", bound=ast.AST)


def source_lines(source: str) -> list[str]:
    """Lines as the compiler counts them; `str.splitlines` also breaks at form feeds and the like."""
    lines = source.splitlines(keepends=True)
    if "\r" not in source and len(lines) == source.count("\n") and source.endswith("\n"):
        return lines
    return io.StringIO(source, newline=None).readlines()


def compile_checked(tree: ast.Module, lines: Sequence[str], filename: str) -> CodeType:
    """Rewrite the asserts of `tree`, in place, and compile it."""
    _rewrite_within(tree, lines, in_class=False)
    return compile(tree, filename, "exec", dont_inherit=True, optimize=0)


def _rewrite_within(node: ast.AST, lines: Sequence[str], *, in_class: bool) -> None:
    # A helper variable in a class body would become a member of an Enum, so asserts there stay plain.
    if isinstance(node, ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef):
        in_class = isinstance(node, ast.ClassDef)
    for field in ("body", "orelse", "finalbody", "handlers", "cases"):
        block = []
        for child in getattr(node, field, ()):
            if isinstance(child, ast.Assert) and not in_class:
                block += _Rewrite(child, lines).statements()
            else:
                _rewrite_within(child, lines, in_class=in_class)
                block.append(child)
        if block:
            setattr(node, field, block)


class _Rewrite:
    """Turns `assert a == b, message` into:

    @operands = @Operands("{0} == {1}", ("a", "b"), ((0, 1),))
    if not @operands(0, a) == @operands(1, b):
        raise @operands.failure(message)
    del @operands
    """

    def __init__(self, statement: ast.Assert, lines: Sequence[str]) -> None:
        self._statement = statement
        self._lines = lines
        self._labels: list[str] = []
        self._equalities: list[tuple[int, int]] = []

    def statements(self) -> list[ast.stmt]:
        at = self._at
        test, template = self._condition(self._statement.test)
        plan = [at(ast.Constant(each)) for each in (template, tuple(self._labels), tuple(self._equalities))]  # type: ignore[arg-type]
        start = at(ast.Call(at(ast.Name(_CLASS, ast.Load())), list(plan), []))
        failure = at(ast.Attribute(at(ast.Name(_LOCAL, ast.Load())), "failure", ast.Load()))
        message = [self._statement.msg] if self._statement.msg else []
        fail = at(ast.Raise(at(ast.Call(failure, message, []))))
        if test.lineno != fail.lineno:
            # Formatters leave only `assert (` on the first line.
            ast.copy_location(fail, test)
        return [
            at(ast.Assign([at(ast.Name(_LOCAL, ast.Store()))], start)),
            at(ast.If(at(ast.UnaryOp(ast.Not(), test)), [fail], [])),
            at(ast.Delete([at(ast.Name(_LOCAL, ast.Del()))])),
        ]

    def _condition(self, node: ast.expr) -> tuple[ast.expr, str]:
        """Only leaves are wrapped: noting the value of `a or b` would test the truth of `a` twice."""
        match node:
            case ast.BoolOp():
                parts = [self._condition(value) for value in node.values]
                node.values = [value for value, _ in parts]
                texts = [f"({text})" if isinstance(value, ast.BoolOp) else text for value, text in parts]
                return node, (" and " if isinstance(node.op, ast.And) else " or ").join(texts)
            case ast.UnaryOp(op=ast.Not()):
                node.operand, text = self._condition(node.operand)
                return node, f"not ({text})" if isinstance(node.operand, ast.BoolOp | ast.Compare) else f"not {text}"
            case ast.IfExp():
                (node.test, test), (node.body, body) = self._condition(node.test), self._condition(node.body)
                node.orelse, orelse = self._condition(node.orelse)
                return node, f"({body} if {test} else {orelse})"
            case ast.Compare():
                node.left, left = self._noted(node.left)
                text = f"{{{left}}}"
                for position, operator in enumerate(node.ops):
                    node.comparators[position], right = self._noted(node.comparators[position])
                    text += f" {_SYMBOLS[type(operator)]} {{{right}}}"
                    if isinstance(operator, ast.Eq):
                        self._equalities.append((left, right))
                    left = right
                return node, text
        noted, index = self._noted(node)
        return noted, f"{{{index}}}"

    def _noted(self, node: ast.expr) -> tuple[ast.expr, int]:
        index = len(self._labels)
        self._labels.append("" if _is_literal(node) else self._source(node))
        match node:
            case ast.Call():
                if isinstance(node.func, ast.Attribute):
                    node.func.value = self._part(node.func.value)
                node.args = [self._part(argument) for argument in node.args]
                for keyword in node.keywords:
                    keyword.value = self._part(keyword.value)
            case ast.BinOp():
                node.left, node.right = self._part(node.left), self._part(node.right)
        call = ast.Call(self._at(ast.Name(_LOCAL, ast.Load())), [self._at(ast.Constant(index)), node], [])
        return ast.copy_location(call, node), index

    def _part(self, node: ast.expr) -> ast.expr:
        dull = isinstance(node, ast.Starred | ast.GeneratorExp | ast.Lambda) or _is_literal(node)
        return node if dull else self._noted(node)[0]

    def _source(self, node: ast.expr) -> str:
        if node.lineno != node.end_lineno:
            return ast.unparse(node)
        return self._lines[node.lineno - 1].encode()[node.col_offset : node.end_col_offset].decode(errors="replace")

    def _at(self, node: _Node) -> _Node:
        return ast.copy_location(node, self._statement)


def _is_literal(node: ast.expr | None) -> bool:
    match node:
        case ast.List() | ast.Tuple() | ast.Set():
            return all(map(_is_literal, node.elts))
        case ast.Dict():
            return all(map(_is_literal, node.keys + node.values))
        case ast.UnaryOp():
            return _is_literal(node.operand)
    return isinstance(node, ast.Constant)
