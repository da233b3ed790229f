"""Checks that are valid Python but cannot fail, so that a wrong answer would pass.

They get a warning and no error, since upstream runs such tests.
"""

import ast
import logging
from collections.abc import Callable, Iterator

log = logging.getLogger(__name__)

_VERDICTS = {"text_yesno", "text_yesno_legacy", "yesno", "compare_yesno", "no_repeat", "evaluate_bool", "all", "any"}


def warn_of_ineffective_checks(code: ast.AST, where: Callable[[int], str]) -> None:
    """`where` names a line of `code`."""
    for line, problem in sorted(_ineffective_checks(code)):
        log.warning("%s: %s", where(line), problem)


def statements(code: ast.AST) -> list[ast.AST]:
    """`ast.walk`, without the expressions, which are most of a file."""
    found = [code]
    for node in found:
        for block in ("body", "orelse", "finalbody", "handlers", "cases"):
            found += getattr(node, block, ())
    return found


def _ineffective_checks(code: ast.AST) -> Iterator[tuple[int, str]]:
    for node in statements(code):
        match node:
            case ast.Assert() if why := _always_true(node.test):
                yield node.lineno, f"this assert cannot tell right from wrong: {why}"
            case ast.Assert(test=ast.Call(func=ast.Name(id="len")), msg=ast.Constant(value=int())):
                yield node.lineno, "the number after the comma is only this assert's message. Compare with `==`."
            case ast.Expr() if isinstance(node.value, ast.Compare) or _called(node.value) in _VERDICTS:
                yield node.lineno, "the answer of this check is thrown away. Put `assert` in front."


def _always_true(condition: ast.expr) -> str | None:
    match condition:
        case ast.Tuple(elts=[_, *_]):
            return "a tuple is always true. Write `assert condition, message`, with no brackets around both."
        case ast.GeneratorExp():
            return "a generator is always true. Put it in `all(...)` or `any(...)`."
        case ast.ListComp(elt=ast.Compare()):
            return "a list of answers is true even if all are false. Put it in `all(...)` or `any(...)`."
        case ast.Constant(value=str(text)) if text:
            return f"the text {text[:40]!r} is always true. Compare it with something."
        case ast.BoolOp():
            return next(filter(None, map(_always_true, condition.values)), None)
        case ast.Call() if _called(condition) == "text_yesno_with_motivation":
            return 'the method returns a dict, which is always true. Add `["answer"]`.'
    return None


def _called(node: ast.expr) -> str | None:
    match node:
        case ast.Call(func=ast.Attribute(attr=name) | ast.Name(id=name)):
            return name
    return None
