"""Declared changes as their author would type them, in Python or in YAML."""

import keyword
import math
import textwrap
from collections.abc import Sequence
from typing import Any, cast

import yaml

from thinkingbox.core.jsonio import Json
from thinkingbox.core.literals import literal
from thinkingbox.core.task import Task
from thinkingbox.diff.from_now import FromNow
from thinkingbox.diff.matchers import FROM_NOW, TEXT, test_of
from thinkingbox.diff.schema import Schema
from thinkingbox.files.yaml import OneLine, dump_yaml
from thinkingbox.grading.expectation.expect import Declared


def spelt(changes: Sequence[Declared], schema: Schema, task: Task) -> str:
    """The whole of `changes`, in the language that the task was written in."""
    if task.metadata.get("test_case_file"):
        flat = (each.model_dump(exclude_none=True) for each in changes)
        lines = (yaml.safe_dump(each, default_flow_style=True, sort_keys=False, width=math.inf) for each in flat)
        return "changes:\n" + "".join(f"- {line}" for line in lines)
    return "changes=[\n" + "".join(f"    {_call(each, schema)},\n" for each in changes) + "]\n"


def as_yaml(changes: Sequence[Declared]) -> str:
    """For a file of its own, with a line for each column, so that a change to one shows as a change to that line."""
    order = ("insert", "update", "delete", "refresh", "where", "values", "set")
    parts = ({name: part for name in order if (part := getattr(each, name)) is not None} for each in changes)
    return dump_yaml({"changes": [{name: _part(name, part) for name, part in each.items()} for each in parts]})


def with_alternatives(texts: Sequence[str]) -> str:
    """One file from several, each of which holds one outcome."""
    first, *others = texts
    items = ("- " + textwrap.indent(each, "  ", lambda line: line != "\n")[2:] for each in others)
    return first + ("alternatives:\n" + "".join(items) if others else "")


def _part(name: str, part: Any) -> Any:
    if name == "where" or not isinstance(part, dict):
        return _flowing(part)
    return {column: _flowing(value) for column, value in part.items()}


def _flowing(value: Any) -> Any:
    """On one line, if that is short."""
    if not isinstance(value, dict | list):
        return value
    if len(shown := repr(value)) <= 100 and "\\n" not in shown:
        return OneLine(value)
    if test_of(value) == TEXT:
        lines = (
            each.splitlines(keepends=True) if isinstance(each, str) else [each] for each in cast(Json, value)[TEXT]
        )
        return {TEXT: [OneLine(line) for each in lines for line in each]}
    return {k: _flowing(v) for k, v in value.items()} if isinstance(value, dict) else list(map(_flowing, value))


def _call(declared: Declared, schema: Schema) -> str:
    if declared.refresh:
        return f"tb.refresh({_python(declared.refresh)})"
    given = dict(declared.values or declared.set or {}) if not declared.delete else dict(declared.where or {})
    has_its_own = declared.rest and "rest" in schema[declared.table].columns
    odd = {
        name: given.pop(name)
        for name in list(given)
        if not name.isidentifier() or keyword.iskeyword(name) or (has_its_own and name == "rest")
    }
    named = [f"{name}={_python(value)}" for name, value in given.items()]
    if declared.insert:
        parts = [*([_python(odd)] if odd or has_its_own else []), *named, *["rest=tb.anything()"] * bool(declared.rest)]
    else:
        parts = [
            *([_python(declared.where)] if declared.update else []),
            *named,
            *([f"**{_python(odd)}"] if odd else []),
        ]
    verb = "insert" if declared.insert else "update" if declared.update else "delete"
    return f"tb.{verb}({', '.join([_python(declared.table), *parts])})"


def _python(value: Any) -> str:
    return literal(value, spell=_matcher)


def _matcher(value: Any) -> str | None:
    if (test := test_of(value)) == FROM_NOW:
        return f"tb.from_now({', '.join(_distance(value[test]))})"
    if test:
        operands = [] if value[test] is True else value[test] if isinstance(value[test], list) else [value[test]]
        return f"tb.{'anything' if test == '$any' else test[1:]}({', '.join(map(_python, operands))})"
    return None


def _distance(operand: Any) -> list[str]:
    given: Json = operand if isinstance(operand, dict) else {}
    within = [f"within=timedelta(seconds={FromNow.parse(given).within:g})"] if given.get("within") else []
    return [*(f"{unit}={_python(amount)}" for unit, amount in given.items() if unit != "within"), *within]
